//! The highest value of a score on a grid.

use super::compile::Score;
use super::grid::{Grid, Point, Region};
use super::search::{Budget, Problem, search};
use super::sum::{Branch, Shortfalls, Sum};
use crate::Result;

#[derive(Debug, Clone)]
pub struct Extreme {
    /// The best point that was found.
    pub point: Point,
    /// No point is higher.
    pub bound: f64,
    /// The point attains the bound.
    pub is_exact: bool,
}

pub fn maximum(score: Score, grid: &Grid, budget: Budget) -> Result<Extreme> {
    let sum = score.compile(grid, budget.context)?;
    let mut extreme = Extreme { point: vec![0; grid.n_columns()], bound: sum.constant, is_exact: true };
    for part in independent_parts(&sum, grid.n_columns()) {
        let mut maximiser = MaximumSearch::new(&sum, grid, part, None);
        let open = search(grid, &mut maximiser, budget)?;
        extreme.bound += open.map_or(maximiser.highest, |bound| bound.max(maximiser.highest));
        extreme.is_exact &= open.is_none();
        maximiser.part.columns.iter().for_each(|&column| extreme.point[column] = maximiser.point[column]);
    }
    Ok(extreme)
}

#[derive(Debug, Clone, Default)]
pub(super) struct Part {
    pub columns: Vec<usize>,
    pub roots: Vec<u32>,
}

/// Columns that no chain of trees joins are searched apart, so that their searches add and do not multiply.
fn independent_parts(sum: &Sum, n_columns: usize) -> Vec<Part> {
    let mut leaders: Vec<usize> = (0..n_columns).collect();
    let leader_of = |leaders: &[usize], mut column: usize| {
        while leaders[column] != column {
            column = leaders[column];
        }
        column
    };
    let first_column = |root: u32| sum.node(sum.node(root).children).column as usize;
    let ends = sum.roots.iter().skip(1).map(|&next| next as usize).chain([sum.nodes.len()]);
    for (&root, end) in sum.roots.iter().zip(ends) {
        for node in &sum.nodes[root as usize + 1..end] {
            let [a, b] = [first_column(root), node.column as usize].map(|column| leader_of(&leaders, column));
            leaders[a.max(b)] = a.min(b);
            leaders[node.column as usize] = a.min(b);
        }
    }
    let mut parts = vec![Part::default(); n_columns];
    (0..n_columns).for_each(|column| parts[leader_of(&leaders, column)].columns.push(column));
    sum.roots.iter().for_each(|&root| parts[leader_of(&leaders, first_column(root))].roots.push(root));
    parts.retain(|part| {
        !part.roots.is_empty() || part.columns.iter().any(|&column| !sum.curves[column].is_empty())
    });
    parts
}

/// A region's bound takes every term at its own best. Its trial point follows as many of those as agree.
pub(super) struct MaximumSearch<'a> {
    sum: &'a Sum,
    grid: &'a Grid,
    part: Part,
    /// If given, the search is only for any point above it.
    enough: Option<f64>,
    pub highest: f64,
    pub point: Point,
    stack: Vec<(u32, f64)>,
    leaves: Vec<u32>,
}

impl<'a> MaximumSearch<'a> {
    /// Values leave out the sum's constant.
    pub fn new(sum: &'a Sum, grid: &'a Grid, part: Part, enough: Option<f64>) -> Self {
        let (highest, point) = (f64::NEG_INFINITY, vec![0; grid.n_columns()]);
        Self { sum, grid, part, enough, highest, point, stack: Vec::new(), leaves: Vec::new() }
    }

    fn top_of_curve(&self, region: &[u64], column: usize) -> u32 {
        let mut positions = self.grid.positions(region, column);
        let first = positions.next().expect("a region is never empty");
        let curve = &self.sum.curves[column];
        match curve.is_empty() {
            true => first,
            false => positions
                .fold(first, |top, at| if curve[at as usize] > curve[top as usize] { at } else { top }),
        }
    }
}

impl<'a> Problem<'a> for MaximumSearch<'a> {
    fn to_beat(&self) -> f64 {
        self.enough.map_or(self.highest, |enough| if self.highest > enough { f64::INFINITY } else { enough })
    }

    fn examine(&mut self, region: &mut Region) -> Result<Option<(f64, Branch<'a>)>> {
        let (sum, grid) = (self.sum, self.grid);
        let tops: Vec<u32> =
            self.part.columns.iter().map(|&column| self.top_of_curve(region, column)).collect();
        let mut bound: f64 =
            self.part.columns.iter().zip(&tops).map(|(&column, &top)| sum.curve(column, top)).sum();
        self.leaves.clear();
        for &root in &self.part.roots {
            let leaf = sum.best_leaf(root, (grid, region), &mut self.stack, |_, total| Some(total));
            bound += sum.node(leaf).best;
            self.leaves.push(leaf);
        }
        if bound <= self.to_beat() {
            return Ok(None);
        }

        let mut agreed = region.clone();
        for &leaf in &self.leaves {
            let tests = || sum.path(leaf).map(|at| sum.test(at));
            if tests().all(|(column, condition)| grid.meets(&agreed, column, condition)) {
                tests().for_each(|(column, condition)| grid.narrow(&mut agreed, column, condition, true));
            }
        }
        let (mut point, mut value) = (vec![0; grid.n_columns()], 0.0);
        let mut shortfalls = Shortfalls::new(grid.n_columns());
        for (&column, &top) in self.part.columns.iter().zip(&tops) {
            point[column] = self.top_of_curve(&agreed, column);
            let reached = sum.curve(column, point[column]);
            shortfalls
                .add(sum.curve(column, top) - reached, (column, grid.parting(column, top, point[column])));
            value += reached;
        }
        for (&root, &leaf) in self.part.roots.iter().zip(&self.leaves) {
            value += shortfalls.add_tree(sum, root, leaf, &point);
        }
        if value > self.highest {
            (self.highest, self.point) = (value, point);
        }
        Ok(shortfalls.branch().map(|branch| (bound, branch)))
    }
}
