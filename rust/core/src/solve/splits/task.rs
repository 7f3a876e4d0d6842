//! What a tree that averages its leaves is asked to fit, and how large it may grow.

use serde::Deserialize;

use super::criterion::{Criterion, Impurity, Sums, with_criterion};
use crate::data::Sample;
use crate::{Result, ensure};

/// Sizes count a whole-number weight as that many rows.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Limits {
    pub max_depth: Option<u32>,
    /// With a limit here, the leaf that gains most is split first.
    pub max_leaf_nodes: Option<usize>,
    pub min_samples_leaf: u64,
    pub min_samples_split: u64,
}

impl Limits {
    pub fn allows_split(&self, size: f64, depth: u32) -> bool {
        size >= (self.min_samples_split as f64).max(2.0 * self.min_samples_leaf as f64)
            && self.max_depth.is_none_or(|most| depth < most)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Task {
    pub criterion: Impurity,
    /// 0 for a number.
    pub n_classes: usize,
}

impl Task {
    pub fn check(&self, sample: Sample) -> Result<()> {
        let is_numeric = self.criterion == Impurity::SquaredError;
        ensure!(is_numeric == (self.n_classes == 0), "the criterion does not suit the target");
        let classes = 0.0..self.n_classes as f64;
        let is_valid = |y: &f64| if is_numeric { y.is_finite() } else { classes.contains(y) };
        ensure!(sample.target.iter().all(is_valid), "y holds a value that is no number or no class");
        ensure!(sample.total_weight() > 0.0, "no row has any weight");
        Ok(())
    }

    pub fn n_outputs(&self) -> usize {
        if self.n_classes > 2 { self.n_classes } else { 1 }
    }

    /// What a row's target is in one output.
    #[inline(always)]
    pub fn outcome(&self, target: f64, output: usize) -> f64 {
        if self.n_classes > 2 { f64::from(target == output as f64) } else { target }
    }

    /// Squared error, which for classes is the Brier score.
    #[inline]
    pub fn squared_error(&self, target: f64, predicted: &[f64]) -> f64 {
        predicted.iter().enumerate().map(|(k, value)| (self.outcome(target, k) - value).powi(2)).sum()
    }

    /// Whether the likeliest class, or the first of several, is another than the row's.
    pub fn is_wrong(&self, target: f64, shares: &[f64]) -> bool {
        let class = match shares {
            [second] => usize::from(*second > 0.5),
            _ => (0..shares.len()).fold(0, |best, k| if shares[k] > shares[best] { k } else { best }),
        };
        class as f64 != target
    }

    /// The impurity of all rows together, for each unit of weight.
    pub fn impurity(&self, sample: Sample) -> f64 {
        let total = sample.total_weight();
        let rows = || sample.target.iter().enumerate().map(|(row, &y)| (y, sample.weights.get(row) / total));
        if self.n_classes == 0 {
            let first = sample.target[0];
            let shift: f64 = rows().map(|(y, share)| share * (y - first)).sum();
            return rows().map(|(y, share)| share * (y - first - shift).powi(2)).sum();
        }
        let mut shares = vec![0.0; self.n_classes];
        rows().for_each(|(class, share)| shares[class as usize] += share);
        let shares = &shares[self.n_classes - self.n_outputs()..];
        self.score(1.0, &[1.0]) - self.score(1.0, shares)
    }

    /// The loss that parting two groups removes, from the weight and the mean outcomes of each.
    pub fn gain(&self, (left_weight, left): (f64, &[f64]), (right_weight, right): (f64, &[f64])) -> f64 {
        let weight = left_weight + right_weight;
        if self.n_classes == 0 {
            return left_weight / weight * right_weight * (left[0] - right[0]).powi(2);
        }
        let both: Vec<f64> =
            left.iter().zip(right).map(|(a, b)| a + (b - a) * (right_weight / weight)).collect();
        self.score(left_weight, left) + self.score(right_weight, right) - self.score(weight, &both)
    }

    fn score(&self, weight: f64, shares: &[f64]) -> f64 {
        let group = |&sum| Sums { weight: 1.0, sum };
        weight
            * with_criterion!(self.criterion, |criterion| match shares {
                [second] => criterion.score(group(second)),
                _ => shares
                    .iter()
                    .fold(0.0, |score, share| criterion.merge(score, criterion.term(group(share)))),
            })
    }
}

/// A training row, in [`Units`].
#[derive(Debug, Clone, Copy, Default)]
pub struct ScaledRow {
    pub target: f64,
    pub weight: f64,
    /// In the table.
    pub row: u32,
}

/// What targets and weights are divided by while a tree grows.
#[derive(Debug, Clone, Copy)]
pub struct Units {
    pub target: f64,
    pub weight: f64,
}

impl Units {
    pub fn of(sample: Sample, task: Task) -> Self {
        let target = if task.n_classes == 0 { unit_of(sample.target) } else { 1.0 };
        Self { target, weight: sample.weights.0.map_or(1.0, unit_of) }
    }

    #[inline]
    pub fn case(&self, sample: Sample, row: usize) -> ScaledRow {
        let target = sample.target[row] * self.target.recip();
        let weight = sample.weights.get(row) * self.weight.recip();
        ScaledRow { target, weight: weight.max(f64::MIN_POSITIVE), row: row as u32 }
    }
}

/// Whether the weights stand for copies of rows.
pub fn has_whole_weights(sample: Sample) -> bool {
    // From here on every float is whole, so being whole says nothing.
    const UNCOUNTABLE: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    sample.weights.0.is_none_or(|weights| weights.iter().all(|&w| w.fract() == 0.0 && w < UNCOUNTABLE))
}

/// The power of two at or below the largest size among `values`, or 1. Dividing by it is exact,
/// and keeps products of sums from overflowing or vanishing.
pub fn unit_of(values: &[f64]) -> f64 {
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    if largest.is_normal() { f64::from_bits(largest.to_bits() >> 52 << 52) } else { 1.0 }
}
