//! Predicting each row from the trees that did not draw it.

use serde::{Deserialize, Serialize};

use super::grow::GrownTree;
use crate::data::Sample;
use crate::solve::splits::task::{Task, Units};

/// Weighted means over the rows that have a prediction so far; NaN while none has.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Errors {
    pub squared: f64,
    /// The share of rows whose likeliest class is wrong.
    pub wrong: f64,
}

#[derive(Debug, Clone, Copy, Default)]
struct RowErrors {
    n_trees: u32,
    is_wrong: bool,
    squared_error: f64,
}

pub struct OutOfBag<'a> {
    sample: Sample<'a>,
    task: Task,
    units: Units,
    /// Rows × outputs.
    means: Vec<f64>,
    rows: Vec<RowErrors>,
    weight: f64,
    totals: Errors,
}

impl<'a> OutOfBag<'a> {
    pub fn new(sample: Sample<'a>, task: Task, units: Units) -> Self {
        Self {
            sample,
            task,
            units,
            means: vec![0.0; sample.n_rows() * task.n_outputs()],
            rows: vec![RowErrors::default(); sample.n_rows()],
            weight: 0.0,
            totals: Errors::default(),
        }
    }

    /// Returns the errors with this tree.
    pub fn add(&mut self, grown: &GrownTree) -> Errors {
        let values = |leaf: u32| grown.tree.leaf_values(leaf as usize);
        self.add_means(grown.out_of_bag.iter().map(|&(row, leaf)| (row, values(leaf), 1)))
    }

    /// Each entry is a row, the mean of some trees that did not draw it, and their number.
    pub fn add_means<'v>(&mut self, entries: impl Iterator<Item = (u32, &'v [f64], u32)>) -> Errors {
        let (task, k) = (self.task, self.task.n_outputs());
        let (mut weight, mut totals) = (self.weight, self.totals);
        for (row, values, count) in entries {
            let (case, before) = (self.units.case(self.sample, row as usize), self.rows[row as usize]);
            let (means, n_trees) = (&mut self.means[row as usize * k..][..k], before.n_trees + count);
            for (mean, value) in means.iter_mut().zip(values) {
                *mean += (value - *mean) * f64::from(count) / f64::from(n_trees);
            }
            let is_wrong = task.n_classes > 0 && task.is_wrong(case.target, means);
            let squared_error = task.squared_error(case.target, means);
            self.rows[row as usize] = RowErrors { n_trees, is_wrong, squared_error };
            weight += case.weight * f64::from(before.n_trees == 0);
            totals.squared += case.weight * (squared_error - before.squared_error);
            totals.wrong += case.weight * (f64::from(is_wrong) - f64::from(before.is_wrong));
        }
        (self.weight, self.totals) = (weight, totals);
        let squared = totals.squared.max(0.0) / weight * self.units.target * self.units.target;
        Errors { squared, wrong: totals.wrong.max(0.0) / weight }
    }

    /// The predictions, and how many trees are behind each.
    pub fn finish(mut self) -> (Vec<f64>, Vec<u32>) {
        for (means, row) in self.means.chunks_mut(self.task.n_outputs()).zip(&self.rows) {
            let unit = if row.n_trees == 0 { f64::NAN } else { self.units.target };
            means.iter_mut().for_each(|mean| *mean *= unit);
        }
        (self.means, self.rows.iter().map(|row| row.n_trees).collect())
    }
}
