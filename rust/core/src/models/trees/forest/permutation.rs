//! Out-of-bag permutation importance (Breiman 2001), measured while each tree is at hand.

use rand::seq::IndexedRandom;

use super::grow::GrownTree;
use crate::data::Sample;
use crate::runtime::Generator;
use crate::solve::splits::task::{Task, Units};

/// Each tree is tried on at most this many rows, so that the cost does not grow with the table.
const MOST_ROWS: usize = 512;

/// For each column, the rise in one tree's squared error when its rows exchange that cell.
pub fn rises(
    sample: Sample,
    task: Task,
    units: Units,
    grown: &GrownTree,
    random: &mut Generator,
) -> Option<Vec<f64>> {
    let rows: Vec<_> = grown.out_of_bag.sample(random, MOST_ROWS).copied().collect();
    if rows.len() < 2 {
        return None;
    }
    let (tree, columns, nodes) = (&grown.tree, sample.table.columns(), grown.tree.nodes());
    let child = |at: usize, row: u32| {
        let cell = columns[nodes[at].column()].get(row as usize);
        nodes[at].left() + usize::from(!tree.goes_left(&nodes[at], cell))
    };
    let (mut rises, mut weight) = (vec![0.0; columns.len()], 0.0);
    // The last row that each column has sent off its path.
    let mut diverted = vec![u32::MAX; columns.len()];
    for (&(row, leaf), &(donor, _)) in rows.iter().zip(rows.iter().cycle().skip(1)) {
        let case = units.case(sample, row as usize);
        let error = |leaf: usize| task.squared_error(case.target, tree.leaf_values(leaf));
        let mut at = 0;
        while !nodes[at].is_leaf() {
            let (column, next, mut other) = (nodes[at].column(), child(at, row), child(at, donor));
            if other != next && diverted[column] != row {
                diverted[column] = row;
                while !nodes[other].is_leaf() {
                    other = child(other, if nodes[other].column() == column { donor } else { row });
                }
                rises[column] += case.weight * (error(nodes[other].leaf()) - error(leaf as usize));
            }
            at = next;
        }
        weight += case.weight;
    }
    Some(rises.into_iter().map(|rise| rise / weight).collect())
}

/// Each column's running mean and sum of squared deviations, over trees.
pub struct RunningMoments {
    pub n_trees: f64,
    columns: Vec<(f64, f64)>,
}

impl RunningMoments {
    pub fn new(n_columns: usize) -> Self {
        Self { n_trees: 0.0, columns: vec![(0.0, 0.0); n_columns] }
    }

    pub fn add(&mut self, rises: &[f64]) {
        self.n_trees += 1.0;
        for ((mean, squares), rise) in self.columns.iter_mut().zip(rises) {
            let step = rise - *mean;
            *mean += step / self.n_trees;
            *squares += step * (rise - *mean);
        }
    }

    /// Takes in `n_trees` further trees, as [`Self::finish`] gave them for `unit`.
    pub fn absorb(&mut self, n_trees: f64, finished: &[(f64, f64)], unit: f64) {
        let (earlier, share) = (self.n_trees, n_trees / (self.n_trees + n_trees).max(1.0));
        self.n_trees += n_trees;
        for ((mean, squares), (their_mean, deviation)) in self.columns.iter_mut().zip(finished) {
            let gap = their_mean / unit - *mean;
            *mean += share * gap;
            *squares += (deviation / unit).powi(2) * (n_trees - 1.0).max(0.0) + earlier * share * gap * gap;
        }
    }

    /// Means and standard deviations, times `unit`.
    pub fn finish(self, unit: f64) -> Vec<(f64, f64)> {
        let freedom = (self.n_trees - 1.0).max(1.0);
        self.columns
            .into_iter()
            .map(|(mean, squares)| (mean * unit, (squares / freedom).sqrt() * unit))
            .collect()
    }
}
