//! A table with its target and weights, and the folds that validate a fit on it.

use super::{Rows, Table};
use crate::runtime::Context;
use crate::{Result, ensure};

/// Row weights. A whole number stands for that many copies of the row, and 0 for no row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weights<'a>(pub Option<&'a [f64]>);

impl Weights<'_> {
    pub fn check(&self, n_rows: usize) -> Result<()> {
        let n_weights = self.0.map_or(n_rows, <[f64]>::len);
        ensure!(n_weights == n_rows, "X has {n_rows} rows but sample_weight has {n_weights}");
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> f64 {
        self.0.map_or(1.0, |weights| weights[row])
    }

    /// Writes the chosen rows' weights to the start of `out`.
    #[inline]
    pub fn read<'r>(&self, rows: impl Into<Rows<'r>>, out: &mut [f64]) {
        let rows = rows.into();
        for (i, out) in out[..rows.len()].iter_mut().enumerate() {
            *out = self.get(rows.get(i));
        }
    }
}

/// What a model is fitted to. Classes are the codes 0, 1, ... in `target`.
#[derive(Debug, Clone, Copy)]
pub struct Sample<'a> {
    pub table: &'a Table<'a>,
    pub target: &'a [f64],
    pub weights: Weights<'a>,
}

impl<'a> Sample<'a> {
    pub fn new(table: &'a Table<'a>, target: &'a [f64], weights: Weights<'a>) -> Result<Self> {
        let n_rows = table.n_rows();
        ensure!(n_rows > 0, "X has no rows");
        ensure!(target.len() == n_rows, "X has {n_rows} rows but y has {}", target.len());
        weights.check(n_rows)?;
        Ok(Self { table, target, weights })
    }

    pub fn n_rows(&self) -> usize {
        self.table.n_rows()
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.0.map_or(self.n_rows() as f64, |weights| weights.iter().sum())
    }

    pub fn row_weights(&self) -> Vec<f64> {
        self.weights.0.map_or_else(|| vec![1.0; self.n_rows()], <[f64]>::to_vec)
    }

    /// The weights of a fit to `rows` alone: 0 for every other row. This is how a fold trains
    /// without a copy of the table.
    pub fn weights_within(&self, rows: &[u32]) -> Vec<f64> {
        let mut weights = vec![0.0; self.n_rows()];
        for &row in rows {
            weights[row as usize] += self.weights.get(row as usize);
        }
        weights
    }

    pub fn with_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Weights(Some(weights)), ..self }
    }
}

/// The values at a weighted mean of 0 and variance of 1 (all 0 if they are constant), and the mean
/// and standard deviation that they had.
pub fn standardise(values: &[f64], weights: &[f64]) -> (Vec<f64>, f64, f64) {
    let total: f64 = weights.iter().sum();
    let mean = |values: &[f64], power| {
        values.iter().zip(weights).map(|(value, weight)| weight / total * value.powi(power)).sum::<f64>()
    };
    // Gaps from one of the values keep a large level from swamping small differences.
    let mut gaps: Vec<f64> = values.iter().map(|value| value - values[0]).collect();
    let shift = mean(&gaps, 1);
    gaps.iter_mut().for_each(|gap| *gap -= shift);
    let deviation = mean(&gaps, 2).sqrt();
    gaps.iter_mut().for_each(|gap| *gap = if deviation > 0.0 { *gap / deviation } else { 0.0 });
    (gaps, values[0] + shift, deviation)
}

/// One split of an inner validation. Folds may overlap, and need not cover the rows.
#[derive(Debug, Clone, Copy)]
pub struct Fold<'a> {
    pub train: &'a [u32],
    pub test: &'a [u32],
}

impl<'a> Fold<'a> {
    pub fn new(train: &'a [u32], test: &'a [u32], n_rows: usize) -> Result<Self> {
        ensure!(!train.is_empty() && !test.is_empty(), "cv has a split with an empty side");
        let last = train.iter().max().max(test.iter().max());
        ensure!(last.is_some_and(|&row| (row as usize) < n_rows), "cv names a row beyond the {n_rows} of X");
        Ok(Self { train, test })
    }
}

/// Whether every row is tested once, by a fold that trains on each of the other rows once.
pub fn is_partition(folds: &[Fold], n_rows: usize, context: &Context) -> Result<bool> {
    let covers = |sides: &mut dyn Iterator<Item = &[u32]>| {
        let (mut is_seen, mut count) = (vec![false; n_rows], 0);
        for rows in sides {
            rows.iter().for_each(|&row| is_seen[row as usize] = true);
            count += rows.len();
        }
        count == n_rows && !is_seen.contains(&false)
    };
    Ok(covers(&mut folds.iter().map(|fold| fold.test))
        && !context.map(folds, |fold| Ok(covers(&mut [fold.train, fold.test].into_iter())))?.contains(&false))
}
