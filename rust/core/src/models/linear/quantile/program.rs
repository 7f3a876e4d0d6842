//! The linear program of some rows, each multiplied by its weight, and then of any merged rows.

use faer::Mat;

use super::{Part, Problem, Solution, interior_point, vertex};
use crate::Result;
use crate::data::Rows;
use crate::linalg::design::{BLOCK_ROWS, Block, Products};
use crate::runtime::simd::{add_scaled, dot};

/// A weighted sum of rows.
pub struct MergedRow {
    pub cells: Vec<f64>,
    pub target: f64,
}

impl MergedRow {
    pub fn zeros(width: usize) -> Self {
        Self { cells: vec![0.0; width], target: 0.0 }
    }

    pub fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.cells, 1.0, &other.cells);
        self.target += other.target;
    }
}

/// Vectors that go with it have an entry for each of `rows`, and then for each merged row.
pub struct Program<'a> {
    pub problem: &'a Problem<'a>,
    /// Ascending.
    pub rows: &'a [u32],
    pub weights: Vec<f64>,
    merged: &'a [MergedRow],
}

impl<'a> Program<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, part: &'a Part, rows: &'a [u32]) -> Self {
        let weights = rows.iter().map(|&row| problem.weight(row as usize, part)).collect();
        Self { problem, rows, weights, merged: &part.merged }
    }

    pub fn solve(&self, quantile: f64, start: &[f64]) -> Result<Solution> {
        vertex::nearest_vertex(self, quantile, interior_point::minimise(self, quantile, start)?)
    }

    pub fn scores(&self, coefficients: &[f64]) -> Result<Vec<f64>> {
        let add = |scores: &mut Vec<f64>, block: &mut Block| {
            let first = scores.len();
            scores.resize(first + block.rows().len(), 0.0);
            block.scores(coefficients, &mut scores[first..]);
        };
        let (design, context) = (&self.problem.terms.design, self.problem.context);
        let mut scores = design.pass(&Rows::Listed(self.rows), context, Vec::new, add, Vec::extend)?;
        scores.iter_mut().zip(&self.weights).for_each(|(score, weight)| *score *= weight);
        scores.extend(self.merged.iter().map(|row| dot(&row.cells, coefficients)));
        Ok(scores)
    }

    pub fn residuals(&self, coefficients: &[f64]) -> Result<Vec<f64>> {
        let own = self
            .rows
            .iter()
            .zip(&self.weights)
            .map(|(&row, weight)| weight * self.problem.target(row as usize));
        let targets = own.chain(self.merged.iter().map(|row| row.target));
        Ok(targets.zip(self.scores(coefficients)?).map(|(target, score)| target - score).collect())
    }

    /// Σ factor · row; and if there are `curvatures`, the lower triangle of Σ curvature · row · row'.
    pub fn sums(&self, factors: &[f64], curvatures: Option<&[f64]>) -> Result<(Vec<f64>, Option<Mat<f64>>)> {
        let (design, n_rows) = (&self.problem.terms.design, self.rows.len());
        let add = |(sums, products): &mut (Vec<f64>, Option<Products>), block: &mut Block| {
            let (first, n) =
                (self.rows.partition_point(|&row| (row as usize) < block.rows().get(0)), block.rows().len());
            let (weights, mut own) = (&self.weights[first..][..n], [0.0; BLOCK_ROWS]);
            (0..n).for_each(|i| own[i] = weights[i] * factors[first + i]);
            block.add_sums(&own[..n], sums);
            if let (Some(products), Some(curvatures)) = (products, curvatures) {
                (0..n).for_each(|i| own[i] = weights[i] * weights[i] * curvatures[first + i]);
                block.add_products(Some(&own[..n]), products);
            }
        };
        let merge = |all: &mut (Vec<f64>, Option<Products>),
                     (sums, products): (Vec<f64>, Option<Products>)| {
            add_scaled(&mut all.0, 1.0, &sums);
            all.1.iter_mut().zip(products).for_each(|(all, products)| all.merge(products));
        };
        let start = || (vec![0.0; design.width()], curvatures.map(|_| design.products()));
        let (mut sums, products) =
            design.pass(&Rows::Listed(self.rows), self.problem.context, start, add, merge)?;
        let mut lower = products.map(|products| design.lower_triangle(products));
        for (k, row) in self.merged.iter().enumerate() {
            add_scaled(&mut sums, factors[n_rows + k], &row.cells);
            if let (Some(lower), Some(curvatures)) = (&mut lower, curvatures) {
                for (j, cell) in row.cells.iter().enumerate() {
                    add_scaled(lower.col_as_slice_mut(j), curvatures[n_rows + k] * cell, &row.cells);
                }
            }
        }
        Ok((sums, lower))
    }
}

pub fn loss(residuals: &[f64], quantile: f64) -> f64 {
    residuals.iter().map(|residual| (quantile * residual).max((quantile - 1.0) * residual)).sum()
}
