//! Whether a score ever falls as one column rises.

use super::compile::{Score, Visit};
use super::extremes::{MaximumSearch, Part};
use super::grid::{Grid, Point};
use super::search::{Budget, search};
use super::sum::Sum;
use crate::predictor::ensemble::Member;
use crate::{Result, ensure};

/// Falls below this share of the trees' total range are rounding.
const ROUNDING: f64 = 1e-13;
const MOST_NODES: usize = 1 << 24;

#[derive(Debug, Clone, PartialEq)]
pub enum Fall {
    /// The score falls from this point to the next position in the column.
    Found(Point),
    Never,
    Unknown,
}

/// Takes each step between neighbouring candidates, and searches the other columns for a fall.
///
/// Only the trees that split at that step count, each as one function: its value before less its
/// value after. For a model that was fitted under the constraint, no leaf of those is positive, so
/// the first bound is already the proof.
pub fn find_fall(score: Score, grid: &Grid, column: usize, budget: Budget) -> Result<Fall> {
    score.check(grid)?;
    ensure!(
        column < grid.n_columns() && (grid.is_ordered(column) || grid.values(column).len() <= 2),
        "the column has no order"
    );
    let (members, values) = (score.model.members(), grid.values(column));
    // For each step, the trees and nodes whose split lies in it.
    let mut splits_at = vec![Vec::new(); values.len() + 1];
    let (mut parents, mut range) = (Vec::new(), 0.0);
    for (number, member) in members.iter().enumerate() {
        let (tree, mut largest) = (&member.tree, 0.0f64);
        let mut above = vec![0; tree.nodes().len()];
        for (at, node) in tree.nodes().iter().enumerate() {
            if node.is_leaf() {
                largest = largest.max(score.of_leaf(member, at).abs());
                continue;
            }
            above[node.left()..][..2].fill(at);
            if node.column() == column {
                let with_first =
                    |&value: &f64| tree.goes_left(node, value) == tree.goes_left(node, values[0]);
                splits_at[values.partition_point(with_first)].push((number, at));
            }
        }
        range += largest;
        parents.push(above);
    }

    let mut outcome = Fall::Never;
    'steps: for step in (1..values.len()).filter(|&step| !splits_at[step].is_empty()) {
        let mut sum = Sum::on(grid);
        for splits in splits_at[step].chunk_by(|a, b| a.0 == b.0) {
            if budget.is_spent()? {
                return Ok(Fall::Unknown);
            }
            let (member, above) = (&members[splits[0].0], &parents[splits[0].0]);
            let paths = splits
                .iter()
                .flat_map(|&(_, at)| std::iter::successors(Some(at), |&at| (at > 0).then(|| above[at])));
            let mut leading: Vec<usize> = paths.collect();
            leading.sort_unstable();
            let across =
                PairedWalk { score, member, column, values: [values[step - 1], values[step]], leading };
            if !sum.add(grid, &member.tree, [0, 0], MOST_NODES, |nodes| across.visit(nodes)) {
                outcome = Fall::Unknown;
                continue 'steps;
            }
        }
        let everything = Part { columns: (0..grid.n_columns()).collect(), roots: sum.roots.clone() };
        let enough = ROUNDING * range - sum.constant;
        let mut maximiser = MaximumSearch::new(&sum, grid, everything, Some(enough));
        let open = search(grid, &mut maximiser, budget)?;
        if maximiser.highest > enough {
            maximiser.point[column] = step as u32 - 1;
            return Ok(Fall::Found(maximiser.point));
        }
        outcome = if open.is_some() { Fall::Unknown } else { outcome };
    }
    Ok(outcome)
}

/// Two walks down one tree, for rows that differ only by a step in one column.
struct PairedWalk<'a> {
    score: Score<'a>,
    member: &'a Member,
    column: usize,
    values: [f64; 2],
    /// The nodes from which the walks can still part, ascending.
    leading: Vec<usize>,
}

impl PairedWalk<'_> {
    /// They go together until they part; then the first goes to its leaf, and then the second.
    fn visit(&self, nodes: [usize; 2]) -> Visit<[usize; 2]> {
        let (tree, together) = (&self.member.tree, nodes[0] == nodes[1]);
        if together && self.leading.binary_search(&nodes[0]).is_err() {
            return Visit::Leaf(0.0);
        }
        let Some(at) = nodes.into_iter().find(|&at| !tree.nodes()[at].is_leaf()) else {
            let [before, after] = nodes.map(|at| self.score.of_leaf(self.member, at));
            return Visit::Leaf(before - after);
        };
        let split = &tree.nodes()[at];
        let moved = |right: [bool; 2]| {
            [0, 1].map(
                |walk| if nodes[walk] == at { split.left() + usize::from(right[walk]) } else { nodes[walk] },
            )
        };
        match split.column() == self.column {
            true => Visit::Next(moved(self.values.map(|value| !tree.goes_left(split, value)))),
            false => Visit::Split(at, [moved([false; 2]), moved([true; 2])]),
        }
    }
}
