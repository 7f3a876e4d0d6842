//! Intervals for quantiles, chances of survival and new lives, from a [`Posterior`].

use faer::Mat;
use serde::Deserialize;

use super::Distribution;
use super::posterior::Posterior;
use crate::data::{Rows, Table};
use crate::family::special::normal_cdf;
use crate::linalg::design::{Block, Transform};
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::solve::roots::{invert, normal_score};
use crate::{Result, ensure};

/// A new life's own spread smooths the integral, so that it needs only every third node, and a coarse
/// grid of shifts in standard deviations.
const NODE_STRIDE: usize = 3;
const SHIFT_STEP: f64 = 0.7;
const SHIFT_STEPS: i32 = 14;

/// Each row comes with a value, and gets limits. A t is a time as a z at the estimates.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// The t at which the true z is the value.
    Quantile,
    /// The true z where t is the value.
    Survival,
    /// The t of a new life. The value only has to be finite.
    NewLife(Distribution),
}

pub struct Uncertainty<'a> {
    pub posterior: &'a Posterior,
    /// With `ratio_factor` as a further column, the factor of the covariance of shift and ratio about a node.
    pub shift_factor: Transform,
    pub ratio_factor: &'a [f64],
}

impl Uncertainty<'_> {
    /// For each row, the limits that leave the probability `tail` on either side.
    pub fn limits(
        self,
        table: &Table,
        question: Question,
        (values, tail): (&[f64], f64),
        context: &Context,
    ) -> Result<Vec<[f64; 2]>> {
        let (Self { posterior, shift_factor: Transform { origin, matrix }, ratio_factor }, n_rows) =
            (self, table.n_rows());
        let (rank, width, n_nodes) = (matrix.nrows(), matrix.ncols(), posterior.weights.len());
        ensure!(
            values.len() == n_rows
                && ratio_factor.len() == rank
                && posterior.ratios.len() == n_nodes
                && posterior.shifts.len() == n_nodes * width
                && [0, rank.pow(3)].contains(&posterior.skew.len()),
            "the model's uncertainty does not match its terms"
        );
        let cell =
            |i: usize, j| if i < rank { matrix[(i, j)] } else { posterior.shifts[(i - rank) * width + j] };
        let (design, map) =
            Transform { origin, matrix: Mat::from_fn(rank + n_nodes, width, cell) }.design(table)?;
        let add = |limits: &mut Vec<[f64; 2]>, block: &mut Block| {
            let images = block.mapped(map.as_ref());
            limits.extend((0..images.ncols()).take_while(|_| context.check().is_ok()).map(|i| {
                let (image, shifts) = images.col_as_slice(i).split_at(rank);
                RowPosterior::new(posterior, image, shifts, ratio_factor).limits(
                    question,
                    values[block.rows().get(i)],
                    tail,
                )
            }));
        };
        let limits = design.pass(&Rows::Span(0..n_rows), context, Vec::new, add, Vec::extend)?;
        context.check().map(|()| limits)
    }
}

/// The distribution of one row's true z. About each node it is a log-gamma of the right skewness.
struct RowPosterior<'a> {
    posterior: &'a Posterior,
    shifts: &'a [f64],
    /// The variance about a node, as a polynomial in t.
    variance: [f64; 3],
    /// Minus the skewness of the shift: for a log-gamma, one over the root of its shape.
    skew: f64,
}

impl<'a> RowPosterior<'a> {
    fn new(posterior: &'a Posterior, image: &[f64], shifts: &'a [f64], ratio_factor: &[f64]) -> Self {
        let (rank, square) = (image.len(), dot(image, image));
        let variance = [square, -2.0 * dot(image, ratio_factor), dot(ratio_factor, ratio_factor)];
        let lines = posterior.skew.chunks(rank.max(1)).enumerate();
        let cube: f64 =
            lines.map(|(pair, line)| image[pair / rank] * image[pair % rank] * dot(line, image)).sum();
        let skew = if square > 0.0 { (cube / square.powf(1.5)).clamp(-1.0, 1.0) } else { 0.0 };
        // The formulas divide by it.
        Self { posterior, shifts, variance, skew: if skew.abs() < 1e-4 { 1e-4 } else { skew } }
    }

    fn deviation(&self, t: f64) -> f64 {
        (self.variance[0] + t * (self.variance[1] + t * self.variance[2])).max(1e-200).sqrt()
    }

    /// Each node's probability, and its mean of the true z.
    fn nodes(&self, t: f64) -> impl Iterator<Item = (f64, f64)> {
        let means =
            self.posterior.ratios.iter().zip(self.shifts).map(move |(ratio, shift)| ratio * t - shift);
        self.posterior.weights.iter().copied().zip(means)
    }

    /// The probability that the true z at t is above `z`, by Wilson and Hilferty's cube root.
    fn chance_above(&self, t: f64, z: f64) -> f64 {
        let (deviation, skew) = (self.deviation(t), self.skew);
        let of_node = |(weight, mean): (f64, f64)| {
            let from_mode = (mean - z) / deviation - skew / 2.0;
            weight * normal_cdf(3.0 * (skew * from_mode / 3.0).exp_m1() / skew + skew / 3.0)
        };
        self.nodes(t).map(of_node).sum()
    }

    /// The probability that a new unit has failed by t. `grid` has the density at some standard shifts.
    fn chance_failed(&self, t: f64, distribution: Distribution, grid: &[(f64, f64)]) -> f64 {
        let (deviation, mut failed, mut total) = (self.deviation(t), 0.0, 0.0);
        for (weight, mean) in self.nodes(t).step_by(NODE_STRIDE) {
            for (density, shift) in grid {
                let hazard = distribution.cumulative_hazard(mean - deviation * shift).value;
                failed -= weight * density * (-hazard).exp_m1();
                total += weight * density;
            }
        }
        failed / total
    }

    fn limits(&self, question: Question, value: f64, tail: f64) -> [f64; 2] {
        let (tails, deviation) = ([tail, 1.0 - tail], self.deviation(value).max(1e-9));
        let near_value = |chance: &dyn Fn(f64) -> f64| {
            tails.map(|p| invert(chance, p, value + normal_score(p) * deviation, deviation))
        };
        match question {
            _ if !value.is_finite() => [value; 2],
            Question::Quantile => near_value(&|t| self.chance_above(t, value)),
            Question::Survival => near_value(&|z| 1.0 - self.chance_above(value, z)),
            Question::NewLife(distribution) => {
                let (skew, steps) =
                    (self.skew, (-SHIFT_STEPS..=SHIFT_STEPS).map(|k| f64::from(k) * SHIFT_STEP));
                let grid =
                    steps.map(|v| (((skew * v - (skew * v).exp_m1()) / (skew * skew)).exp(), v + skew / 2.0));
                let grid = Vec::from_iter(grid.filter(|&(density, _)| density > 1e-7));
                // The search starts from the quantile at the estimates.
                let known = |t| -(-distribution.cumulative_hazard(t).value).exp_m1();
                let chance = |t| self.chance_failed(t, distribution, &grid);
                tails.map(|p| invert(chance, p, invert(known, p, normal_score(p), 1.0), 1.0))
            }
        }
    }
}
