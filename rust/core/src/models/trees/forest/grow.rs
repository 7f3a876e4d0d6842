//! Growing one tree on one bootstrap sample. The rows that were not drawn are routed alongside.

use std::ops::Range;

use rand::RngExt;

use super::columns::Columns;
use super::search::{Candidate, NodeSummary, Search};
use super::{ForestSettings, Sampling};
use crate::Result;
use crate::data::Sample;
use crate::predictor::tree::Tree;
use crate::runtime::{Context, Generator, chunks};
use crate::solve::splits::frontier::Frontier;
use crate::solve::splits::levels::is_larger;
use crate::solve::splits::task::{ScaledRow, Units, has_whole_weights};

/// A tree whose values are in [`Units`].
pub struct GrownTree {
    pub tree: Tree,
    /// Each row that was not drawn, and the number of its leaf.
    pub out_of_bag: Vec<(u32, u32)>,
    /// For each column, the impurity that its splits remove.
    pub gains: Vec<f64>,
}

/// A leaf with the split that it would take.
struct OpenLeaf {
    node: usize,
    rows: Range<usize>,
    depth: u32,
    split: Candidate,
}

pub struct Grower<'a> {
    sample: Sample<'a>,
    /// Each row's cluster, and how often each cluster is drawn.
    clusters: Option<(&'a [u32], Vec<u32>)>,
    columns: &'a Columns<'a>,
    units: Units,
    settings: &'a ForestSettings,
    context: &'a Context,
    /// The weight that counts as one row in a size, and the least weight of a leaf.
    row_weight: f64,
    least_weight: f64,
    /// The fewest different rows in a leaf, however often each is drawn.
    least_cases: usize,
    search: Search<'a>,
    /// The columns that this tree may use.
    allowed: Vec<usize>,
    /// How often each row is drawn; later, its leaf.
    by_row: Vec<u32>,
    marks: Vec<u8>,
    cases: Vec<ScaledRow>,
    right_cases: Vec<ScaledRow>,
    undrawn: Vec<u32>,
    right_undrawn: Vec<u32>,
    /// Each node's range of `undrawn`.
    undrawn_at: Vec<Range<usize>>,
    values: Vec<f64>,
}

impl<'a> Grower<'a> {
    pub fn new(
        sample: Sample<'a>,
        clusters: Option<&'a [u32]>,
        columns: &'a Columns<'a>,
        units: Units,
        settings: &'a ForestSettings,
        context: &'a Context,
    ) -> Self {
        let (n_rows, least_rows) = (sample.n_rows(), settings.limits.min_samples_leaf as f64);
        // Fractional weights are no counts, so a size is in rows of average weight, rounded up.
        let are_whole = has_whole_weights(sample);
        let (row_weight, least_rows) = match are_whole {
            true => (1.0 / units.weight, least_rows),
            false => (sample.total_weight() / units.weight / n_rows as f64, (least_rows - 1.0) * 1.0001),
        };
        Self {
            sample,
            clusters: clusters.map(|of| (of, vec![0; of.iter().max().map_or(0, |&last| last as usize + 1)])),
            columns,
            units,
            settings,
            context,
            row_weight,
            least_weight: least_rows * row_weight,
            least_cases: match are_whole && sample.weights.0.is_some() {
                true => 1,
                false => settings.limits.min_samples_leaf as usize,
            },
            search: Search::new(columns, settings.task),
            allowed: Vec::new(),
            by_row: vec![0; n_rows],
            marks: Vec::new(),
            cases: vec![ScaledRow::default(); n_rows + 1],
            right_cases: vec![ScaledRow::default(); n_rows],
            undrawn: vec![0; n_rows + 1],
            right_undrawn: vec![0; n_rows],
            undrawn_at: Vec::new(),
            values: vec![0.0; settings.task.n_outputs()],
        }
    }

    pub fn grow(&mut self, random: &mut Generator) -> Result<GrownTree> {
        let n_columns = self.columns.edges.len();
        let n_drawn = self.draw_rows(random)?;
        self.allowed.clone_from(&self.settings.columns);
        if self.settings.feature_sampling == Sampling::Tree {
            let n_kept = self.settings.max_features.min(self.allowed.len());
            draw_columns(&mut self.allowed, 0..n_kept, random);
            self.allowed.truncate(n_kept);
        }
        let (mut tree, mut gains) = (Tree::new(self.values.len()), vec![0.0; n_columns]);
        let mut frontier = Frontier::new(self.settings.limits);
        let summary = NodeSummary::of(&self.cases[..n_drawn]);
        self.set_leaf(&mut tree, 0, 0..n_drawn, summary);
        self.open(0, 0..n_drawn, 0, summary, &mut frontier, random);
        while let Some(open) = frontier.pop(tree.n_leaves()) {
            self.context.check()?;
            gains[open.split.column] += open.split.gain;
            self.split(&mut tree, open, &mut frontier, random);
        }
        tree.shrink_to_fit();
        Ok(GrownTree { out_of_bag: self.leaves_of_undrawn(&tree), tree, gains })
    }

    /// In the order of the rows, which their predictions are kept in.
    fn leaves_of_undrawn(&mut self, tree: &Tree) -> Vec<(u32, u32)> {
        const DRAWN: u32 = u32::MAX;
        let leaves = &mut self.by_row;
        leaves.fill(DRAWN);
        for (node, rows) in tree.nodes().iter().zip(&self.undrawn_at).filter(|(node, _)| node.is_leaf()) {
            self.undrawn[rows.clone()].iter().for_each(|&row| leaves[row as usize] = node.leaf() as u32);
        }
        let (mut found, mut len) = (vec![(0, 0); self.undrawn_at[0].len() + 1], 0);
        for (row, &leaf) in (0..).zip(&*leaves) {
            found[len] = (row, leaf);
            len += usize::from(leaf != DRAWN);
        }
        found.truncate(len);
        found
    }

    /// Fills `cases` and `undrawn`, and counts the cases.
    fn draw_rows(&mut self, random: &mut Generator) -> Result<usize> {
        self.context.check()?;
        let n_rows = self.by_row.len();
        let draws = self.clusters.as_mut().map_or(&mut self.by_row, |(_, draws)| draws);
        draws.fill(0);
        let n_choices = draws.len() as u32;
        for _ in 0..(self.settings.n_draws * draws.len()).div_ceil(n_rows) {
            draws[random.random_range(0..n_choices) as usize] += 1;
        }
        if let Some((clusters, draws)) = &self.clusters {
            self.by_row.iter_mut().zip(*clusters).for_each(|(own, &cluster)| *own = draws[cluster as usize]);
        }
        let mut n_drawn = 0;
        for (row, &draws) in self.by_row.iter().enumerate() {
            let case = self.units.case(self.sample, row);
            self.cases[n_drawn] = ScaledRow { weight: case.weight * f64::from(draws), ..case };
            self.undrawn[row - n_drawn] = case.row;
            n_drawn += usize::from(draws > 0);
        }
        self.undrawn_at.clear();
        self.undrawn_at.push(0..self.by_row.len() - n_drawn);
        Ok(n_drawn)
    }

    fn split(
        &mut self,
        tree: &mut Tree,
        open: OpenLeaf,
        frontier: &mut Frontier<OpenLeaf>,
        random: &mut Generator,
    ) {
        let (OpenLeaf { node, rows, depth, split }, columns) = (open, self.columns);
        let (column, mut cut, others) = (split.column, split.cut, self.undrawn_at[node].clone());
        let cases = &mut self.cases[rows.clone()];
        let marks = cut.mark(columns, column, cases.iter().map(|case| case.row), &mut self.marks);
        let n_left = partition(cases, marks, cut.last_left(), &mut self.right_cases);
        let summaries = [&cases[..n_left], &cases[n_left..]].map(NodeSummary::of);
        let left_is_larger = is_larger(summaries[0].weight, summaries[0].weight + summaries[1].weight);
        cut.settle(marks, left_is_larger);

        let undrawn = &mut self.undrawn[others.clone()];
        let marks = cut.mark(columns, column, undrawn.iter().copied(), &mut self.marks);
        let others_middle =
            others.start + partition(undrawn, marks, cut.last_left(), &mut self.right_undrawn);
        self.undrawn_at.extend([others.start..others_middle, others_middle..others.end]);

        let (test, missing_left) = cut.test(&columns.edges[column]);
        let (left, middle) = (tree.split(node, column, test, missing_left), rows.start + n_left);
        for (side, rows) in [rows.start..middle, middle..rows.end].into_iter().enumerate() {
            self.set_leaf(tree, left + side, rows.clone(), summaries[side]);
            self.open(left + side, rows, depth + 1, summaries[side], frontier, random);
        }
    }

    #[inline]
    fn set_leaf(&mut self, tree: &mut Tree, node: usize, rows: Range<usize>, summary: NodeSummary) {
        if let [value] = &mut self.values[..] {
            *value = summary.mean;
        } else {
            self.values.fill(0.0);
            self.cases[rows].iter().for_each(|case| self.values[case.target as usize] += case.weight);
            self.values.iter_mut().for_each(|value| *value /= summary.weight);
        }
        tree.set_leaf(node, summary.weight * self.units.weight, &self.values);
    }

    /// Queues a leaf if it can be split. Where the columns drawn offer no split, more are drawn.
    #[inline]
    fn open(
        &mut self,
        node: usize,
        rows: Range<usize>,
        depth: u32,
        summary: NodeSummary,
        frontier: &mut Frontier<OpenLeaf>,
        random: &mut Generator,
    ) {
        let size = (summary.weight / self.row_weight).max(rows.len() as f64);
        if summary.high - summary.low < f64::MIN_POSITIVE || !self.settings.limits.allows_split(size, depth) {
            return;
        }
        let cases = &self.cases[rows.clone()];
        if cases.len() < 2 * self.least_cases {
            return;
        }
        self.search.start(cases, summary, self.least_weight);
        for drawn in chunks(0..self.allowed.len(), self.settings.max_features) {
            draw_columns(&mut self.allowed, drawn.clone(), random);
            while let Some(split) = self.search.best(cases, &self.allowed[drawn.clone()]) {
                // The search sees only weights, and one row can have that of several.
                match short_side(cases, &split, self.least_cases, self.columns, &mut self.marks) {
                    Some(weight) => self.search.exclude_sides_up_to(weight),
                    None => return frontier.push(split.gain, OpenLeaf { node, rows, depth, split }),
                }
            }
        }
    }
}

/// The weight of a side of `split` that has fewer than `least` cases.
#[inline]
fn short_side(
    cases: &[ScaledRow],
    split: &Candidate,
    least: usize,
    columns: &Columns,
    marks: &mut Vec<u8>,
) -> Option<f64> {
    if least < 2 {
        return None;
    }
    let (mut is_enough, mut counts, mut weights) = (false, [0; 2], [0.0; 2]);
    for block in cases.chunks(64) {
        let marks = split.cut.mark(columns, split.column, block.iter().map(|case| case.row), marks);
        for (case, &mark) in block.iter().zip(marks.iter()) {
            let side = usize::from(mark > split.cut.last_left());
            counts[side] += 1;
            weights[side] += case.weight;
        }
        is_enough = counts[0].min(counts[1]) >= least;
        if is_enough {
            break;
        }
    }
    (!is_enough).then(|| weights[usize::from(counts[1] < least)])
}

/// Fills `places` with columns drawn from there on, in random order, so that ties favour none.
#[inline]
fn draw_columns(columns: &mut [usize], places: Range<usize>, random: &mut Generator) {
    for place in places {
        columns.swap(place, random.random_range(place as u32..columns.len() as u32) as usize);
    }
}

/// Moves the items marked at most `last_left` to the front, keeps each side's order, and counts the left.
#[inline(never)]
fn partition<T: Copy>(items: &mut [T], marks: &[u8], last_left: u8, right: &mut [T]) -> usize {
    let mut n_right = 0;
    for (i, &mark) in marks[..items.len()].iter().enumerate() {
        let item = items[i];
        (items[i - n_right], right[n_right]) = (item, item);
        n_right += usize::from(mark > last_left);
    }
    let n_left = items.len() - n_right;
    items[n_left..].copy_from_slice(&right[..n_right]);
    n_left
}
