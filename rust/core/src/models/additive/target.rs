//! What is to be predicted, and the loss and its derivatives at some scores.

use crate::data::Sample;
use crate::family::softmax_by_class;
use crate::runtime::chunks;
use crate::runtime::simd::{dot, sum, sum_pairs};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};

const BLOCK_ROWS: usize = 512;
/// The least dispersion, as a share of that without any term. It keeps an exact fit well conditioned.
const LEAST_SHARE: f64 = 1e-9;

/// A rescaled number, or a class code.
pub struct Target<'a> {
    pub loss: BoostingLoss,
    pub units: TargetScale,
    pub values: Vec<f64>,
    pub weights: &'a [f64],
    /// The best constant for each score.
    pub start: Vec<f64>,
    /// Scores × rows, before any term: the start and the offsets.
    pub null_scores: Vec<f64>,
    pub least_dispersion: f64,
    /// A variance of scores that would be a large effect. Priors are stated as shares of it.
    pub unit: f64,
    least_losses: Vec<f64>,
}

/// The loss at some scores. All arrays are scores × rows, and include the rows' weights.
#[derive(Clone)]
pub struct Derivatives {
    pub loss: f64,
    /// The negative gradient.
    pub residuals: Vec<f64>,
    /// The diagonal of each row's Hessian.
    pub hessians: Vec<f64>,
    /// Without weights, and only with several scores.
    pub probabilities: Vec<f64>,
}

impl<'a> Target<'a> {
    pub fn new(
        sample: Sample,
        weights: &'a [f64],
        offsets: Option<&[f64]>,
        loss: BoostingLoss,
        least_dispersion: f64,
    ) -> Self {
        let (units, all) = (loss.scale(sample.target, sample.weights), 0..sample.n_rows());
        let values = Vec::from_iter(sample.target.iter().map(|&y| units.of(y)));
        let offset = |row: usize| offsets.map_or(0.0, |all| all[row] / units.score_factor);
        let start = loss.best_constant(all.clone().map(|row| (values[row], weights[row], offset(row))));
        let null_scores =
            start.iter().flat_map(|&start| all.clone().map(move |row| start + offset(row))).collect();
        let mut least_losses = vec![0.0; values.len()];
        loss.least_losses(&values, &mut least_losses);
        // A dispersion has the units of the deviance.
        let least_dispersion = (2.0 * least_dispersion / units.loss_factor).max(1e-30);
        let mut target = Self {
            loss,
            units,
            values,
            weights,
            start,
            null_scores,
            least_dispersion,
            unit: 1.0,
            least_losses,
        };
        let null = target.at(&target.null_scores);
        let dispersion = target.dispersion(&null, 0.0);
        let variance = dispersion * target.n_observations() / sum(&null.hessians);
        target.unit = if target.is_quadratic() { variance } else { variance.min(1.0) };
        target.least_dispersion = target.least_dispersion.max(LEAST_SHARE * dispersion);
        target
    }

    pub fn n_rows(&self) -> usize {
        self.values.len()
    }

    pub fn n_scores(&self) -> usize {
        self.start.len()
    }

    pub fn n_observations(&self) -> f64 {
        sum(self.weights)
    }

    pub fn has_classes(&self) -> bool {
        matches!(self.loss, BoostingLoss::Classes(_))
    }

    /// Whether scores are in the target's units, where the loss is quadratic.
    pub fn is_quadratic(&self) -> bool {
        self.loss.longest_step().is_infinite()
    }

    pub fn at(&self, scores: &[f64]) -> Derivatives {
        self.weighted_at(scores, self.weights)
    }

    pub fn weighted_at(&self, scores: &[f64], weights: &[f64]) -> Derivatives {
        let n_rows = self.n_rows();
        let (mut residuals, mut hessians) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let (mut loss, mut probabilities) = (0.0, Vec::new());
        if self.n_scores() > 1 {
            probabilities.resize(scores.len(), 0.0);
            let totals = softmax_by_class(n_rows, scores, &mut probabilities);
            for first in (0..scores.len()).step_by(n_rows) {
                for (at, weight) in (first..).zip(weights) {
                    residuals[at] = -weight * probabilities[at];
                    hessians[at] = -residuals[at] * (1.0 - probabilities[at]);
                }
            }
            for (row, (&class, weight)) in self.values.iter().zip(weights).enumerate() {
                residuals[class as usize * n_rows + row] += weight;
                loss += weight * (totals[row] - scores[class as usize * n_rows + row]);
            }
            return Derivatives { loss, residuals, hessians, probabilities };
        }
        let mut losses = [0.0; BLOCK_ROWS];
        for rows in chunks(0..n_rows, BLOCK_ROWS) {
            let (losses, weights) = (&mut losses[..rows.len()], &weights[rows.clone()]);
            let (residuals, hessians) = (&mut residuals[rows.clone()], &mut hessians[rows.clone()]);
            let points = [&mut *losses, &mut *residuals, &mut *hessians];
            self.loss.evaluate(0, &scores[rows.clone()], &self.values[rows.clone()], points);
            losses.iter_mut().zip(&self.least_losses[rows]).for_each(|(loss, least)| *loss -= least);
            residuals.iter_mut().zip(weights).for_each(|(gradient, weight)| *gradient *= -weight);
            hessians.iter_mut().zip(weights).for_each(|(hessian, weight)| *hessian *= weight);
            loss += dot(losses, weights);
        }
        Derivatives { loss, residuals, hessians, probabilities }
    }

    /// Each row's weighted square of its residual in one score.
    pub fn squares(&self, residuals: &[f64]) -> Vec<f64> {
        residuals.iter().zip(self.weights).map(|(&residual, &weight)| square(residual, weight)).collect()
    }

    /// Pearson's estimate, for a fit with this many effective degrees of freedom.
    pub fn dispersion(&self, at: &Derivatives, degrees: f64) -> f64 {
        if self.has_classes() {
            return 1.0;
        }
        let estimate = sum_pairs(&at.residuals, self.weights, square) / sum(&at.hessians);
        (estimate * self.inflation(degrees)).max(self.least_dispersion)
    }

    /// The factor by which squared residuals understate the noise.
    pub fn inflation(&self, degrees: f64) -> f64 {
        1.0 / (1.0 - degrees / (self.n_scores() as f64 * self.n_observations())).max(0.05)
    }

    /// The sum of the products of each row's Hessian with its `changes` of the scores, on both sides.
    pub fn curvature(&self, at: &Derivatives, changes: &[f64]) -> f64 {
        let n_rows = self.n_rows();
        if self.n_scores() == 1 {
            return sum_pairs(&at.hessians, changes, |hessian, change| hessian * change * change);
        }
        let variance = |row: usize| {
            let cells = || (row..changes.len()).step_by(n_rows).map(|k| (at.probabilities[k], changes[k]));
            let mean: f64 = cells().map(|(p, change)| p * change).sum();
            self.weights[row] * cells().map(|(p, change)| p * (change - mean).powi(2)).sum::<f64>()
        };
        (0..n_rows).map(variance).sum()
    }
}

#[inline(always)]
fn square(residual: f64, weight: f64) -> f64 {
    residual * residual / weight.max(f64::MIN_POSITIVE)
}
