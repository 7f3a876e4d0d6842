//! Grows one tree, best leaf first, from the histograms that its rows supply.
//!
//! Remote rows are asked at once about every split that may yet be taken. The tree
//! is the same, and takes one call for each level in place of one for each leaf.

use std::sync::Arc;

use super::BoostingParams;
use super::histogram::{Histogram, Layout};
use super::rows::{Cut, Rows};
use super::split::{LeftBins, Split};
use super::splitter::{Leaf, Splitter};
use crate::Result;
use crate::data::bins::Edges;
use crate::predictor::tree::{Test, Tree};
use crate::runtime::{Context, Generator};
use crate::solve::splits::criterion::beats;

/// Beyond this, a leaf forgets its histogram, and both of its children are summed from rows.
const KEPT_HISTOGRAM_BYTES: usize = 256 << 20;
/// One call asks for no more than this, or than one split needs.
const ASKED_HISTOGRAM_BYTES: usize = 32 << 20;

/// A tree, and the gain of each of its splits with the split's column.
pub struct GrownTree {
    pub tree: Tree,
    pub gains: Vec<(usize, f64)>,
}

/// The cuts that the rows were told of, which may go beyond the tree.
pub struct CutLog {
    pub cuts: Vec<Cut>,
    /// For each of their nodes, the tree's node that it is or lies beneath.
    pub owners: Vec<usize>,
}

/// A node of the rows.
struct Node {
    leaf: Leaf,
    split: Option<Split>,
    histogram: Option<Histogram>,
    /// The first of its two children, once the rows have been cut.
    left: Option<usize>,
}

pub struct Grower<'a> {
    params: &'a BoostingParams,
    edges: &'a [Edges],
    layout: Arc<Layout>,
    splitter: Splitter<'a>,
    nodes: Vec<Node>,
    cuts: Vec<Cut>,
    n_kept_histograms: usize,
    spare_histograms: Vec<Histogram>,
}

impl<'a> Grower<'a> {
    pub fn new(
        params: &'a BoostingParams,
        edges: &'a [Edges],
        layout: Arc<Layout>,
        random: Generator,
    ) -> Self {
        Self {
            params,
            edges,
            layout,
            splitter: Splitter::new(params, edges, random),
            nodes: Vec::new(),
            cuts: Vec::new(),
            n_kept_histograms: 0,
            spare_histograms: Vec::new(),
        }
    }

    /// One that will draw the same random numbers for each later tree.
    pub fn twin(&self) -> Self {
        Self {
            layout: self.layout.clone(),
            splitter: self.splitter.clone(),
            nodes: Vec::new(),
            cuts: Vec::new(),
            spare_histograms: Vec::new(),
            ..*self
        }
    }

    /// Passes over a tree that a twin grows.
    pub fn skip_tree(&mut self) {
        self.splitter.next_seed();
    }

    pub fn blank_histogram(&mut self) -> Histogram {
        self.spare_histograms.pop().unwrap_or_else(|| Histogram::new(&self.layout))
    }

    /// Leaves hold Newton steps. `chance_gain` is as in [`Splitter::root`].
    pub fn grow(
        &mut self,
        root: Histogram,
        rows: &mut dyn Rows<'a>,
        chance_gain: f64,
        context: &Context,
    ) -> Result<(GrownTree, CutLog)> {
        let leaf = self.splitter.root((&root, &self.layout), chance_gain);
        self.nodes.push(Node { leaf, split: None, histogram: None, left: None });
        self.consider(0, root, context)?;
        let (mut grown, mut places) = (GrownTree { tree: Tree::new(1), gains: Vec::new() }, vec![Some(0)]);
        self.write(0, 0, &mut grown.tree);
        let mut candidates = Vec::from_iter(self.nodes[0].split.as_ref().map(|split| (0, split.noisy_gain)));
        let mut room = self.params.max_leaves.map_or(usize::MAX, |most| most.saturating_sub(1));
        while room > 0
            && let Some(node) = self.take_best(&mut candidates)
        {
            context.check()?;
            room -= 1;
            if self.nodes[node].left.is_none() {
                let mut batch = vec![node];
                if rows.is_remote() {
                    self.add_likely(candidates.clone(), room.saturating_sub(1), &mut batch);
                }
                self.explore(&batch, room > 0, rows, context)?;
            }
            self.accept(node, &mut places, &mut grown);
            self.queue_children(node, &mut candidates);
        }
        self.spare_histograms.extend(self.nodes.drain(..).filter_map(|node| node.histogram));
        self.n_kept_histograms = 0;
        let (cuts, mut owners) = (std::mem::take(&mut self.cuts), vec![0]);
        for (node, place) in places.into_iter().enumerate().skip(1) {
            owners.push(place.unwrap_or(owners[cuts[(node - 1) / 2].node]));
        }
        Ok((grown, CutLog { cuts, owners }))
    }

    /// `candidates` are nodes with their splits' noisy gains. Without a limit on leaves any order will do,
    /// and the newest keeps few histograms alive.
    fn take_best(&self, candidates: &mut Vec<(usize, f64)>) -> Option<usize> {
        let best = match self.params.max_leaves {
            None => candidates.len().checked_sub(1),
            Some(_) => (0..candidates.len())
                .reduce(|best, next| if beats(candidates[next].1, candidates[best].1) { next } else { best }),
        };
        best.map(|best| candidates.remove(best).0)
    }

    fn queue_children(&self, node: usize, candidates: &mut Vec<(usize, f64)>) {
        let children = self.nodes[node].left.into_iter().flat_map(|left| self.larger_first(left));
        candidates
            .extend(children.filter_map(|child| Some((child, self.nodes[child].split.as_ref()?.noisy_gain))));
    }

    fn larger_first(&self, left: usize) -> [usize; 2] {
        let count = |node: usize| self.nodes[node].leaf.group.count;
        if beats(count(left), count(left + 1)) { [left, left + 1] } else { [left + 1, left] }
    }

    /// The nodes not yet cut that the next `n_splits` would take if no better ones turned up.
    fn add_likely(&self, mut candidates: Vec<(usize, f64)>, n_splits: usize, batch: &mut Vec<usize>) {
        for _ in 0..n_splits {
            let has_space = (batch.len() + 1) * self.layout.bytes() <= ASKED_HISTOGRAM_BYTES;
            let Some(node) = self.take_best(&mut candidates).filter(|_| has_space) else { return };
            batch.extend(self.nodes[node].left.is_none().then_some(node));
            self.queue_children(node, &mut candidates);
        }
    }

    /// Cuts each node and, if the tree `goes_on`, finds its children's splits.
    fn explore(
        &mut self,
        batch: &[usize],
        goes_on: bool,
        rows: &mut dyn Rows<'a>,
        context: &Context,
    ) -> Result<()> {
        let (mut wanted, mut remainders) = (Vec::new(), Vec::new());
        for &node in batch {
            let ([large, small], parent) = (self.cut(node), self.nodes[node].histogram.take());
            self.n_kept_histograms -= usize::from(parent.is_some());
            if !(goes_on && self.splitter.may_split(&self.nodes[large].leaf)) {
                self.spare_histograms.extend(parent);
                continue;
            }
            wanted.push((small, self.blank_histogram()));
            match parent {
                Some(parent) => remainders.push((large, parent, wanted.len() - 1)),
                None => wanted.push((large, self.blank_histogram())),
            }
        }
        if !wanted.is_empty() {
            rows.sum(&self.cuts, &mut wanted, context)?;
        }
        for (large, mut histogram, sibling) in remainders {
            histogram.subtract(&wanted[sibling].1, context);
            self.consider(large, histogram, context)?;
        }
        wanted.into_iter().try_for_each(|(node, histogram)| self.consider(node, histogram, context))
    }

    /// Returns the children, the larger first.
    fn cut(&mut self, node: usize) -> [usize; 2] {
        let (left, Node { leaf, split, .. }) = (self.nodes.len(), &self.nodes[node]);
        let split = split.as_ref().expect(CANDIDATE);
        let Split { column, missing_left, .. } = *split;
        self.cuts.push(Cut { node, column, left_bins: split.left_bins.clone(), missing_left });
        let children = self.splitter.children(leaf, split);
        self.nodes.extend(children.map(|leaf| Node { leaf, split: None, histogram: None, left: None }));
        self.nodes[node].left = Some(left);
        self.larger_first(left)
    }

    fn consider(&mut self, node: usize, histogram: Histogram, context: &Context) -> Result<()> {
        let node = &mut self.nodes[node];
        node.split = self.splitter.choose(&node.leaf, (&histogram, &self.layout), context)?;
        if node.split.is_some() && self.n_kept_histograms * self.layout.bytes() <= KEPT_HISTOGRAM_BYTES {
            node.histogram = Some(histogram);
            self.n_kept_histograms += 1;
        } else {
            self.spare_histograms.push(histogram);
        }
        Ok(())
    }

    /// Writes a node's split and its children. `places` has the tree's node for each that it has taken.
    fn accept(&self, node: usize, places: &mut Vec<Option<usize>>, grown: &mut GrownTree) {
        let Node { split, left, .. } = &self.nodes[node];
        let ((split, left), place) =
            (split.as_ref().zip(*left).expect(CANDIDATE), places[node].expect(CANDIDATE));
        let left_place = add_split(&mut grown.tree, place, &self.cuts[left / 2], self.edges);
        grown.gains.push((split.column, split.gain));
        places.resize(self.nodes.len(), None);
        for side in [0, 1] {
            places[left + side] = Some(left_place + side);
            self.write(left + side, left_place + side, &mut grown.tree);
        }
    }

    fn write(&self, node: usize, place: usize, tree: &mut Tree) {
        let (leaf, longest) = (&self.nodes[node].leaf, self.params.loss.longest_step());
        // A root is empty where sampling drew no row.
        let cover = if leaf.group.count > 0.0 { leaf.group.count } else { 1.0 };
        tree.set_leaf(place, cover, &[leaf.value.clamp(-longest, longest)]);
    }
}

const CANDIDATE: &str = "a candidate is a leaf of the tree that has a split";

/// Writes a cut of bins as a split of values, and returns its left child.
pub fn add_split(tree: &mut Tree, place: usize, cut: &Cut, edges: &[Edges]) -> usize {
    if let (LeftBins::Through(bin), Edges::Thresholds(thresholds)) = (&cut.left_bins, &edges[cut.column]) {
        let threshold = thresholds.get(*bin).copied().unwrap_or(f64::INFINITY);
        return tree.split(place, cut.column, Test::Below(threshold), cut.missing_left);
    }
    let word = |flags: &[bool]| flags.iter().rev().fold(0, |word, &flag| word << 1 | u64::from(flag));
    let words: Vec<u64> =
        cut.goes_left(edges)[..edges[cut.column].missing_bin()].chunks(64).map(word).collect();
    tree.split(place, cut.column, Test::InLevels(&words), cut.missing_left)
}
