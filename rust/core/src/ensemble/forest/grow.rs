//! Growing one tree on one bootstrap sample. The rows that were not drawn are routed alongside.

use std::ops::Range;

use rand::RngExt;

use super::columns::{Columns, MISSING_BIN};
use super::search::{Candidate, Cut, Extent, Search};
use super::{Sampling, Settings};
use crate::Result;
use crate::data::Sample;
use crate::data::bins::Edges;
use crate::runtime::{Context, Generator, chunks};
use crate::tree::frontier::Frontier;
use crate::tree::levels::is_larger;
use crate::tree::task::{Case, Units, has_whole_weights};
use crate::tree::{Test, Tree};

/// A tree whose values are in [`Units`].
pub struct Grown {
    pub tree: Tree,
    /// Each row that was not drawn, and the number of its leaf.
    pub out_of_bag: Vec<(u32, u32)>,
    /// For each column, the impurity that its splits remove.
    pub gains: Vec<f64>,
}

/// A leaf with the split that it would take.
struct Open {
    node: usize,
    rows: Range<usize>,
    depth: u32,
    split: Candidate,
}

pub struct Grower<'a> {
    sample: Sample<'a>,
    columns: &'a Columns,
    units: Units,
    settings: &'a Settings,
    context: &'a Context,
    /// The weight that counts as one row in a size, and the least weight of a leaf.
    row_weight: f64,
    least_weight: f64,
    search: Search<'a>,
    /// The columns that this tree may use.
    allowed: Vec<usize>,
    draws: Vec<u32>,
    cases: Vec<Case>,
    right_cases: Vec<Case>,
    undrawn: Vec<u32>,
    right_undrawn: Vec<u32>,
    /// Each node's range of `undrawn`.
    undrawn_at: Vec<Range<usize>>,
    values: Vec<f64>,
}

impl<'a> Grower<'a> {
    pub fn new(
        sample: Sample<'a>,
        columns: &'a Columns,
        units: Units,
        settings: &'a Settings,
        context: &'a Context,
    ) -> Self {
        let (n_rows, least_rows) = (sample.n_rows(), settings.limits.min_samples_leaf as f64);
        // Fractional weights are no counts, so a size is in rows of average weight, rounded up.
        let (row_weight, least_rows) = match has_whole_weights(sample) {
            true => (1.0 / units.weight, least_rows),
            false => (sample.total_weight() / units.weight / n_rows as f64, (least_rows - 1.0) * 1.0001),
        };
        Self {
            sample,
            columns,
            units,
            settings,
            context,
            row_weight,
            least_weight: least_rows * row_weight,
            search: Search::new(columns, settings.task),
            allowed: Vec::new(),
            draws: vec![0; n_rows],
            cases: vec![Case::default(); n_rows + 1],
            right_cases: vec![Case::default(); n_rows],
            undrawn: vec![0; n_rows + 1],
            right_undrawn: vec![0; n_rows],
            undrawn_at: Vec::new(),
            values: vec![0.0; settings.task.n_outputs()],
        }
    }

    pub fn grow(&mut self, random: &mut Generator) -> Result<Grown> {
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
        let extent = self.make_leaf(&mut tree, 0, 0..n_drawn);
        self.open(0, 0..n_drawn, 0, extent, &mut frontier, random);
        while let Some(open) = frontier.pop(tree.n_leaves()) {
            self.context.check()?;
            gains[open.split.column] += open.split.gain;
            self.split(&mut tree, open, &mut frontier, random);
        }
        tree.shrink_to_fit();
        let mut out_of_bag = Vec::with_capacity(self.undrawn_at[0].len());
        for (node, rows) in tree.nodes().iter().zip(&self.undrawn_at).filter(|(node, _)| node.is_leaf()) {
            out_of_bag.extend(self.undrawn[rows.clone()].iter().map(|&row| (row, node.leaf() as u32)));
        }
        Ok(Grown { tree, out_of_bag, gains })
    }

    /// Fills `cases` and `undrawn`, and counts the cases.
    fn draw_rows(&mut self, random: &mut Generator) -> Result<usize> {
        self.context.check()?;
        let n_rows = self.draws.len() as u32;
        self.draws.fill(0);
        (0..self.settings.n_draws).for_each(|_| self.draws[random.random_range(0..n_rows) as usize] += 1);
        let mut n_drawn = 0;
        for (row, &draws) in self.draws.iter().enumerate() {
            let case = self.units.case(self.sample, row);
            self.cases[n_drawn] = Case { weight: case.weight * f64::from(draws), ..case };
            self.undrawn[row - n_drawn] = case.row;
            n_drawn += usize::from(draws > 0);
        }
        self.undrawn_at.clear();
        self.undrawn_at.push(0..self.draws.len() - n_drawn);
        Ok(n_drawn)
    }

    fn split(&mut self, tree: &mut Tree, open: Open, frontier: &mut Frontier<Open>, random: &mut Generator) {
        let (Open { node, rows, depth, split }, columns) = (open, self.columns);
        let (cases, column) = (&mut self.cases[rows.clone()], split.column);
        let others = self.undrawn_at[node].clone();
        let undrawn = &mut self.undrawn[others.clone()];
        let (n_left, n_others_left, test, missing_left) = match (&split.cut, &columns.edges[column]) {
            (Cut::Levels(set), edges) => {
                let goes_left = |row: u32| match columns.binned.column(column).get(row as usize) {
                    code if code == edges.missing_bin() => set.missing_left,
                    code => set.goes_left(code as u32),
                };
                let n_left = partition(cases, &mut self.right_cases, |case| goes_left(case.row));
                (
                    n_left,
                    partition(undrawn, &mut self.right_undrawn, goes_left),
                    Test::InLevels(&set.words),
                    set.missing_left,
                )
            }
            (&Cut::After { bin, mut missing_left }, Edges::Thresholds(thresholds)) => {
                let (mut gap, mut highest) = (u8::MAX, 0);
                let n_left = partition(cases, &mut self.right_cases, |case| {
                    let found = columns.bin(case.row, column);
                    (gap, highest) = (gap.min(found.wrapping_sub(bin).wrapping_sub(1)), highest.max(found));
                    is_up_to(found, bin, missing_left)
                });
                if highest != MISSING_BIN {
                    missing_left = left_is_larger(cases, n_left);
                }
                // The threshold lies midway across the bins that the node leaves empty.
                let (bin, threshold) = match bin + gap + 1 {
                    MISSING_BIN => (MISSING_BIN - 1, f64::INFINITY),
                    _ => (bin + gap / 2, thresholds[usize::from(bin + gap / 2)]),
                };
                let goes_left = |row| is_up_to(columns.bin(row, column), bin, missing_left);
                (
                    n_left,
                    partition(undrawn, &mut self.right_undrawn, goes_left),
                    Test::Below(threshold),
                    missing_left,
                )
            }
            (Cut::After { .. }, Edges::Levels(_)) => unreachable!("levels are split by sets"),
        };
        let left = tree.split(node, column, test, missing_left);
        let (middle, others_middle) = (rows.start + n_left, others.start + n_others_left);
        self.undrawn_at.extend([others.start..others_middle, others_middle..others.end]);
        for (child, rows) in [(left, rows.start..middle), (left + 1, middle..rows.end)] {
            let extent = self.make_leaf(tree, child, rows.clone());
            self.open(child, rows, depth + 1, extent, frontier, random);
        }
    }

    #[inline]
    fn make_leaf(&mut self, tree: &mut Tree, node: usize, rows: Range<usize>) -> Extent {
        let cases = &self.cases[rows];
        let first = cases[0].target;
        let (mut weight, mut excess, mut low, mut high) = (0.0, 0.0, first, first);
        for case in cases {
            weight += case.weight;
            excess += case.weight * (case.target - first);
            low = if case.target < low { case.target } else { low };
            high = if case.target > high { case.target } else { high };
        }
        if let [value] = &mut self.values[..] {
            *value = (first + excess / weight).clamp(low, high);
        } else {
            self.values.fill(0.0);
            cases.iter().for_each(|case| self.values[case.target as usize] += case.weight);
            self.values.iter_mut().for_each(|value| *value /= weight);
        }
        tree.set_leaf(node, weight * self.units.weight, &self.values);
        Extent { weight, low, high }
    }

    /// Queues a leaf if it can be split. Where the columns drawn offer no split, more are drawn.
    #[inline]
    fn open(
        &mut self,
        node: usize,
        rows: Range<usize>,
        depth: u32,
        extent: Extent,
        frontier: &mut Frontier<Open>,
        random: &mut Generator,
    ) {
        let size = (extent.weight / self.row_weight).max(rows.len() as f64);
        if extent.high - extent.low < f64::MIN_POSITIVE || !self.settings.limits.allows_split(size, depth) {
            return;
        }
        let cases = &self.cases[rows.clone()];
        self.search.start(cases, extent, self.least_weight);
        for drawn in chunks(0..self.allowed.len(), self.settings.max_features) {
            draw_columns(&mut self.allowed, drawn.clone(), random);
            if let Some(split) = self.search.best(cases, &self.allowed[drawn]) {
                return frontier.push(split.gain, Open { node, rows, depth, split });
            }
        }
    }
}

/// Fills `places` with columns drawn from there on, in random order, so that ties favour none.
#[inline]
fn draw_columns(columns: &mut [usize], places: Range<usize>, random: &mut Generator) {
    for place in places {
        columns.swap(place, random.random_range(place as u32..columns.len() as u32) as usize);
    }
}

#[inline(always)]
fn is_up_to(bin: u8, last: u8, missing_left: bool) -> bool {
    bin.wrapping_add(missing_left.into()) <= last + u8::from(missing_left)
}

fn left_is_larger(cases: &[Case], n_left: usize) -> bool {
    let weight = |cases: &[Case]| cases.iter().map(|case| case.weight).sum();
    is_larger(weight(&cases[..n_left]), weight(cases))
}

/// Moves the items that go left to the front, keeps each side's order, and counts the left.
#[inline(always)]
fn partition<T: Copy>(items: &mut [T], right: &mut [T], mut goes_left: impl FnMut(T) -> bool) -> usize {
    let mut n_right = 0;
    for i in 0..items.len() {
        let item = items[i];
        (items[i - n_right], right[n_right]) = (item, item);
        n_right += usize::from(!goes_left(item));
    }
    let n_left = items.len() - n_right;
    items[n_left..].copy_from_slice(&right[..n_right]);
    n_left
}
