//! Growing one tree on one bootstrap sample. The rows that were not drawn are routed alongside.

use std::ops::Range;

use rand::RngExt;

use super::ForestSettings;
use super::columns::Columns;
use super::cut::{Cut, Marks};
use super::draws::ColumnDraws;
use super::search::{Candidate, NodeSummary, Search};
use crate::Result;
use crate::data::Sample;
use crate::predictor::tree::Tree;
use crate::runtime::{Context, Generator};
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
    draws: ColumnDraws,
    /// How often each row is drawn; later, its leaf.
    by_row: Vec<u32>,
    marks: Marks,
    /// A split moves a node's rows to the same places in the other of two buffers, so its depth says which.
    cases: [Vec<ScaledRow>; 2],
    undrawn: [Vec<u32>; 2],
    /// Each node's buffer of `undrawn`, and its range there.
    undrawn_at: Vec<(usize, Range<usize>)>,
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
            draws: ColumnDraws::default(),
            by_row: vec![0; n_rows],
            marks: Marks::default(),
            cases: std::array::from_fn(|_| vec![ScaledRow::default(); n_rows + 1]),
            undrawn: std::array::from_fn(|_| vec![0; n_rows + 1]),
            undrawn_at: Vec::new(),
            values: vec![0.0; settings.task.n_outputs()],
        }
    }

    pub fn grow(&mut self, random: &mut Generator) -> Result<GrownTree> {
        let n_columns = self.columns.edges.len();
        let n_drawn = self.draw_rows(random)?;
        self.draws.start_tree(self.settings, self.columns, random);
        let (mut tree, mut gains) = (Tree::new(self.values.len()), vec![0.0; n_columns]);
        let mut frontier = Frontier::new(self.settings.limits);
        let summary = NodeSummary::of(&self.cases[0][..n_drawn]);
        self.set_leaf(&mut tree, 0, 0..n_drawn, 0, summary);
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
        for (node, (buffer, rows)) in
            tree.nodes().iter().zip(&self.undrawn_at).filter(|(node, _)| node.is_leaf())
        {
            self.undrawn[*buffer][rows.clone()]
                .iter()
                .for_each(|&row| leaves[row as usize] = node.leaf() as u32);
        }
        let (mut found, mut len) = (vec![(0, 0); self.undrawn_at[0].1.len() + 1], 0);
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
            self.cases[0][n_drawn] = ScaledRow { weight: case.weight * f64::from(draws), ..case };
            self.undrawn[0][row - n_drawn] = case.row;
            n_drawn += usize::from(draws > 0);
        }
        self.undrawn_at.clear();
        self.undrawn_at.push((0, 0..self.by_row.len() - n_drawn));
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
        let (column, mut cut, (buffer, others)) = (split.column, split.cut, self.undrawn_at[node].clone());
        let (cases, parted) = from_and_to(&mut self.cases, buffer, rows.clone());
        let marks = cut.mark(columns, column, cases.iter().map(|case| case.row), &mut self.marks);
        let n_left = partition(cases, marks, cut.last_left(), parted);
        let summaries = [NodeSummary::of(&parted[..n_left]), NodeSummary::of(&parted[n_left..])];
        let left_is_larger = is_larger(summaries[0].weight, summaries[0].weight + summaries[1].weight);
        cut.settle(marks, left_is_larger);

        let (undrawn, parted) = from_and_to(&mut self.undrawn, buffer, others.clone());
        let marks = cut.mark(columns, column, undrawn.iter().copied(), &mut self.marks);
        let others_middle = others.start + partition(undrawn, marks, cut.last_left(), parted);
        self.undrawn_at
            .extend([(1 - buffer, others.start..others_middle), (1 - buffer, others_middle..others.end)]);

        let (test, missing_left) = cut.test(&columns.edges[column]);
        let (left, middle) = (tree.split(node, column, test, missing_left), rows.start + n_left);
        for (side, rows) in [rows.start..middle, middle..rows.end].into_iter().enumerate() {
            self.set_leaf(tree, left + side, rows.clone(), depth + 1, summaries[side]);
            self.open(left + side, rows, depth + 1, summaries[side], frontier, random);
        }
    }

    #[inline]
    fn set_leaf(
        &mut self,
        tree: &mut Tree,
        node: usize,
        rows: Range<usize>,
        depth: u32,
        summary: NodeSummary,
    ) {
        if let [value] = &mut self.values[..] {
            *value = summary.mean;
        } else {
            self.values.fill(0.0);
            self.cases[depth as usize % 2][rows]
                .iter()
                .for_each(|case| self.values[case.target as usize] += case.weight);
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
        let cases = &self.cases[depth as usize % 2][rows.clone()];
        if cases.len() < 2 * self.least_cases {
            return;
        }
        let counts_rows = self.search.start(cases, summary, self.least_weight, self.least_cases);
        self.draws.start_node(cases, self.columns, random);
        while let Some(drawn) = self.draws.next(random) {
            while let Some(split) = self.search.best(cases, drawn) {
                // One row can have the weight of several.
                let least =
                    if counts_rows || matches!(split.cut, Cut::Levels(_)) { 1 } else { self.least_cases };
                match short_side(cases, &split, least, self.columns, &mut self.marks) {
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
    marks: &mut Marks,
) -> Option<f64> {
    if least < 2 {
        return None;
    }
    let (mut n_seen, mut n_right) = (0, 0);
    for block in cases.chunks(32) {
        let marks = split.cut.mark(columns, split.column, block.iter().map(|case| case.row), marks);
        n_right += marks.iter().filter(|&&mark| mark > split.cut.last_left()).count();
        n_seen += block.len();
        if n_right.min(n_seen - n_right) >= least {
            return None;
        }
    }
    let marks = split.cut.mark(columns, split.column, cases.iter().map(|case| case.row), marks);
    let is_short = |mark: u8| (mark > split.cut.last_left()) == (n_right < least);
    Some(cases.iter().zip(marks).filter(|(_, mark)| is_short(**mark)).map(|(case, _)| case.weight).sum())
}

#[inline(always)]
fn from_and_to<T>([first, second]: &mut [Vec<T>; 2], from: usize, rows: Range<usize>) -> (&[T], &mut [T]) {
    let (from, to) = if from == 0 { (first, second) } else { (second, first) };
    (&from[rows.clone()], &mut to[rows])
}

/// Fills `parted` from the front with the items marked at most `last_left`, and from the back with the
/// others, with one store each and no branch. Counts the left.
#[inline(never)]
fn partition<T: Copy>(items: &[T], marks: &[u8], last_left: u8, parted: &mut [T]) -> usize {
    let (mut n_left, n_items) = (0, items.len());
    let (marks, parted) = (&marks[..n_items], &mut parted[..n_items]);
    for at in 0..n_items {
        let is_left = marks[at] <= last_left;
        parted[n_left + std::hint::select_unpredictable(is_left, 0, n_items - 1 - at)] = items[at];
        n_left += usize::from(is_left);
    }
    n_left
}
