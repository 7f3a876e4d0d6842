//! Grows one tree, best leaf first, from the histograms that shards supply.

use rand::seq::SliceRandom;

use super::Settings;
use super::constraints::Bounds;
use super::histogram::{Group, Histogram, Layout};
use super::rows::BinnedRows;
use super::shard::Shards;
use super::split::{Judge, LeftBins, Noise, Split};
use crate::Result;
use crate::data::bins::Edges;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Generator};
use crate::tree::criterion::beats;
use crate::tree::{Test, Tree};

/// Beyond this, a leaf forgets its histogram, and both of its children are summed from rows.
const KEPT_HISTOGRAM_BYTES: usize = 256 << 20;
/// Columns that one task scans.
const TASK_COLUMNS: usize = 128;

/// A tree, and the gain of each of its splits with the split's column.
pub struct Grown {
    pub tree: Tree,
    pub gains: Vec<(usize, f64)>,
}

struct Leaf {
    node: usize,
    depth: usize,
    group: Group,
    bounds: Bounds,
    value: f64,
    /// The distinct columns of the splits above.
    path: Vec<usize>,
}

/// A leaf that has a split to offer.
struct Offer {
    leaf: Leaf,
    split: Split,
    histogram: Option<Histogram>,
}

pub struct Grower<'a> {
    settings: &'a Settings,
    data: &'a BinnedRows<'a>,
    layout: Layout,
    noise: Noise,
    random: Generator,
    chance_gain: f64,
    offers: Vec<Offer>,
    spare_histograms: Vec<Histogram>,
    columns: Vec<usize>,
}

impl<'a> Grower<'a> {
    pub fn new(settings: &'a Settings, data: &'a BinnedRows<'a>, mut random: Generator) -> Self {
        Self {
            settings,
            data,
            layout: Layout::new(data.edges),
            noise: Noise::new(&mut random),
            random,
            chance_gain: 0.0,
            offers: Vec::new(),
            spare_histograms: Vec::new(),
            columns: Vec::new(),
        }
    }

    /// Leaves hold Newton steps. `chance_gain` is the mean gain of a split that is
    /// unrelated to the target.
    pub fn grow(&mut self, shards: &mut Shards, chance_gain: f64, context: &Context) -> Result<Grown> {
        self.chance_gain = chance_gain;
        let mut grown = Grown { tree: Tree::new(1), gains: Vec::new() };
        let histogram = self.sum_rows(shards, 0, context);
        let group = histogram.column(&self.layout, 0).total();
        let value = self.judge(Bounds::NONE).value(group.sums);
        let root = Leaf { node: 0, depth: 0, group, bounds: Bounds::NONE, value, path: Vec::new() };
        self.write(&root, &mut grown.tree);
        self.consider(root, histogram, context)?;
        while self.has_room(&grown.tree)
            && let Some(offer) = self.take_best_offer()
        {
            context.check()?;
            self.accept(offer, &mut grown, shards, context)?;
        }
        self.spare_histograms.extend(self.offers.drain(..).filter_map(|offer| offer.histogram));
        Ok(grown)
    }

    fn accept(
        &mut self,
        offer: Offer,
        grown: &mut Grown,
        shards: &mut Shards,
        context: &Context,
    ) -> Result<()> {
        let Offer { leaf, split, histogram: parent } = offer;
        let goes_left = split.goes_left(&self.data.edges[split.column]);
        let left_node =
            add_split(&mut grown.tree, leaf.node, &split, &self.data.edges[split.column], &goes_left);
        grown.gains.push((split.column, split.gain));
        let [mut small, mut large] = self.children(&leaf, &split, left_node);
        if beats(small.group.count, large.group.count) {
            std::mem::swap(&mut small, &mut large);
        }
        self.write(&small, &mut grown.tree);
        self.write(&large, &mut grown.tree);
        let goes_on = self.has_room(&grown.tree) && self.may_split(&large);
        let tally = shards.visit(leaf.node, context, |shard, tally| {
            shard.split(leaf.node, split.column, &goes_left);
            if goes_on {
                shard.tally(small.node, tally, context);
            }
        });
        if !goes_on {
            self.spare_histograms.extend(parent);
            return Ok(());
        }
        let mut of_small = self.blank_histogram();
        of_small.drain(tally, self.data, &self.layout);
        let of_large = match parent {
            Some(mut parent) => {
                parent.subtract(&of_small);
                parent
            }
            None => self.sum_rows(shards, large.node, context),
        };
        self.consider(large, of_large, context)?;
        self.consider(small, of_small, context)
    }

    fn children(&self, parent: &Leaf, split: &Split, left_node: usize) -> [Leaf; 2] {
        let judge = self.judge(parent.bounds);
        let values = split.sides.map(|side| {
            let trust = side.count / (side.count + self.settings.smoothing);
            trust * judge.value(side.sums) + (1.0 - trust) * parent.value
        });
        let bounds =
            parent.bounds.divide(self.settings.directions[split.column], values[0].midpoint(values[1]));
        let mut path = parent.path.clone();
        if !path.contains(&split.column) {
            path.push(split.column);
        }
        [0, 1].map(|side| Leaf {
            node: left_node + side,
            depth: parent.depth + 1,
            group: split.sides[side],
            bounds: bounds[side],
            value: values[side],
            path: path.clone(),
        })
    }

    fn write(&self, leaf: &Leaf, tree: &mut Tree) {
        let longest = self.settings.objective.longest_step();
        let step = leaf.value.clamp(-longest, longest);
        // A root is empty where sampling drew no row.
        let cover = if leaf.group.count > 0.0 { leaf.group.count } else { 1.0 };
        tree.set_leaf(leaf.node, cover, &[step]);
    }

    fn judge(&self, bounds: Bounds) -> Judge {
        Judge::new(self.settings, self.chance_gain, bounds)
    }

    fn has_room(&self, tree: &Tree) -> bool {
        self.settings.max_leaves.is_none_or(|most| tree.n_leaves() < most)
    }

    fn may_split(&self, leaf: &Leaf) -> bool {
        self.settings.max_depth.is_none_or(|most| leaf.depth < most)
            && self.judge(leaf.bounds).may_split(leaf.group)
    }

    /// Without a limit on leaves any order will do, and the newest keeps few histograms alive.
    fn take_best_offer(&mut self) -> Option<Offer> {
        if self.settings.max_leaves.is_none() {
            return self.offers.pop();
        }
        let merit = |place: usize| self.offers[place].split.merit;
        let best = (0..self.offers.len())
            .reduce(|best, next| if beats(merit(next), merit(best)) { next } else { best })?;
        Some(self.offers.remove(best))
    }

    fn blank_histogram(&mut self) -> Histogram {
        self.spare_histograms.pop().unwrap_or_else(|| Histogram::new(&self.layout))
    }

    fn sum_rows(&mut self, shards: &mut Shards, node: usize, context: &Context) -> Histogram {
        let mut histogram = self.blank_histogram();
        let tally = shards.visit(node, context, |shard, tally| shard.tally(node, tally, context));
        histogram.drain(tally, self.data, &self.layout);
        histogram
    }

    fn consider(&mut self, leaf: Leaf, histogram: Histogram, context: &Context) -> Result<()> {
        let split = if self.may_split(&leaf) { self.choose_split(&leaf, &histogram, context)? } else { None };
        let mut histogram = Some(histogram);
        if split.is_none() || self.offers.len() * self.layout.bytes() > KEPT_HISTOGRAM_BYTES {
            self.spare_histograms.extend(histogram.take());
        }
        self.offers.extend(split.map(|split| Offer { leaf, split, histogram }));
        Ok(())
    }

    fn choose_split(
        &mut self,
        leaf: &Leaf,
        histogram: &Histogram,
        context: &Context,
    ) -> Result<Option<Split>> {
        let (settings, edges, judge) = (self.settings, self.data.edges, self.judge(leaf.bounds));
        settings.interactions.allowed_after(&leaf.path, edges.len(), &mut self.columns);
        let n_drawn = (settings.column_share * self.columns.len() as f64).ceil().max(1.0) as usize;
        if n_drawn < self.columns.len() {
            self.columns.shuffle(&mut self.random);
        }
        // Further columns are drawn only while none has a split.
        for columns in self.columns.chunks_mut(n_drawn) {
            columns.sort_unstable();
            let drawn: Vec<_> =
                columns.iter().map(|&column| (column, self.noise.draw(&mut self.random))).collect();
            let scan = |places: std::ops::Range<usize>| {
                Ok(vectorised(
                    #[inline(always)]
                    || {
                        let mut best = None;
                        for &(column, noise) in &drawn[places] {
                            let running = histogram.column(&self.layout, column);
                            best = better(
                                best,
                                judge.split(
                                    column,
                                    &edges[column],
                                    settings.directions[column],
                                    running,
                                    noise,
                                ),
                            );
                        }
                        best
                    },
                ))
            };
            if let Some(split) = context.reduce(0..drawn.len(), TASK_COLUMNS, &scan, &better)? {
                return Ok(Some(split));
            }
        }
        Ok(None)
    }
}

#[inline(always)]
fn better(first: Option<Split>, second: Option<Split>) -> Option<Split> {
    match (first, second) {
        (Some(first), Some(second)) => Some(if beats(second.merit, first.merit) { second } else { first }),
        (first, second) => first.or(second),
    }
}

/// Writes a split of bins as one of values, and returns its left child.
fn add_split(tree: &mut Tree, node: usize, split: &Split, edges: &Edges, goes_left: &[bool]) -> usize {
    if let (LeftBins::Through(bin), Edges::Thresholds(thresholds)) = (&split.left_bins, edges) {
        let threshold = thresholds.get(*bin).copied().unwrap_or(f64::INFINITY);
        return tree.split(node, split.column, Test::Below(threshold), split.missing_left);
    }
    let word = |flags: &[bool]| flags.iter().rev().fold(0, |word, &flag| word << 1 | u64::from(flag));
    let words: Vec<u64> = goes_left[..edges.missing_bin()].chunks(64).map(word).collect();
    tree.split(node, split.column, Test::InLevels(&words), split.missing_left)
}
