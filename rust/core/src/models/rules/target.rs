//! What is to be predicted in some of the rows, and the derivatives of its loss.

use rand::RngExt;

use crate::data::{Rows, Sample};
use crate::family::softmax_by_class;
use crate::runtime::generator;
use crate::runtime::simd::{dot, sum};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};

/// Keeps a row's Hessian above 0 where its prediction is all but certain.
const LEAST_HESSIAN: f64 = 1e-10;

pub struct Target {
    pub loss: BoostingLoss,
    pub units: TargetScale,
    /// The rows of the table that the other vectors describe.
    pub rows: Vec<u32>,
    /// A rescaled number, or a class code.
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    /// The number of observations that each row stands for.
    pub counts: Vec<f64>,
    pub offsets: Vec<f64>,
}

/// The loss at some scores, with its derivatives. Each vector is scores × rows.
#[derive(Clone)]
pub struct Expansion {
    pub loss: f64,
    /// Without the offsets.
    pub scores: Vec<f64>,
    /// Minus the weighted gradient.
    pub residuals: Vec<f64>,
    /// The diagonal of the weighted Hessian.
    pub hessians: Vec<f64>,
    /// Empty for a single score.
    probabilities: Vec<f64>,
}

impl Target {
    pub fn new(sample: Sample, offsets: Option<&[f64]>, counts: Option<&[f64]>, loss: BoostingLoss) -> Self {
        let (units, weights) = (loss.scale(sample.target, sample.weights), sample.row_weights());
        let offset = |row: usize| offsets.map_or(0.0, |all| all[row] / units.score_factor);
        Self {
            loss,
            units,
            rows: (0..sample.n_rows() as u32).collect(),
            values: sample.target.iter().map(|&y| units.of(y)).collect(),
            counts: counts.map_or_else(|| vec![1.0; weights.len()], <[f64]>::to_vec),
            weights,
            offsets: (0..sample.n_rows()).map(offset).collect(),
        }
    }

    /// About `size` of the rows, or None if there are no more than that. Rows far from the average, such
    /// as those of a rare class, are drawn more often and weigh less.
    pub fn subsample(&self, size: usize, seed: u64) -> Option<Self> {
        let n_rows = self.n_rows();
        if n_rows <= size {
            return None;
        }
        let mut errors = vec![0.0; n_rows];
        for (residuals, hessians) in self.expand_constant().by_score(n_rows) {
            // Dividing by the curvature gives a rare class as many draws as a common one.
            let unit = sum(hessians);
            errors.iter_mut().zip(residuals).for_each(|(error, residual)| *error += residual.abs() / unit);
        }
        let (all_errors, all_weight) = (sum(&errors).max(f64::MIN_POSITIVE), sum(&self.weights));
        let (mut random, mut kept, mut weights) = (generator(seed, 0), Vec::new(), Vec::new());
        for (row, (error, weight)) in errors.iter().zip(&self.weights).enumerate() {
            let chance = (0.5 * size as f64 * (error / all_errors + weight / all_weight)).min(1.0);
            if random.random::<f64>() < chance {
                kept.push(row as u32);
                weights.push(weight / chance);
            }
        }
        Some(self.at_rows(kept, weights))
    }

    /// In the rows of `drawn`, which is a subsample of a target with the same rows as this.
    pub fn taken(&self, drawn: &Self) -> Self {
        self.at_rows(drawn.rows.clone(), drawn.weights.clone())
    }

    fn at_rows(&self, rows: Vec<u32>, weights: Vec<f64>) -> Self {
        let [values, counts, offsets] =
            [&self.values, &self.counts, &self.offsets].map(|all| Rows::from(&rows[..]).take(all));
        Self { rows, values, weights, counts, offsets, ..*self }
    }

    pub fn n_rows(&self) -> usize {
        self.rows.len()
    }

    pub fn n_scores(&self) -> usize {
        self.loss.n_outputs()
    }

    /// Whether scores are in the target's units, where the loss is quadratic.
    pub fn is_quadratic(&self) -> bool {
        self.loss.longest_step().is_infinite()
    }

    /// The scores of a model without rules.
    pub fn constant(&self) -> Vec<f64> {
        let row = |row: usize| (self.values[row], self.weights[row], self.offsets[row]);
        self.loss.best_constant((0..self.n_rows()).map(row))
    }

    /// The mean deviance or log loss, in the user's units.
    pub fn mean_loss(&self, at: &Expansion) -> f64 {
        let mut least = vec![0.0; self.n_rows()];
        self.loss.least_losses(&self.values, &mut least);
        (at.loss - dot(&least, &self.weights)) / sum(&self.weights) * self.units.loss_factor
    }

    pub fn expand_constant(&self) -> Expansion {
        self.expand(self.constant().iter().flat_map(|&score| vec![score; self.n_rows()]).collect())
    }

    pub fn expand(&self, scores: Vec<f64>) -> Expansion {
        let n_rows = self.n_rows();
        let [mut residuals, mut hessians] = [(); 2].map(|()| vec![0.0; scores.len()]);
        let (mut losses, mut probabilities) = (vec![0.0; n_rows], Vec::new());
        if self.n_scores() == 1 {
            let shifted =
                Vec::from_iter(scores.iter().zip(&self.offsets).map(|(score, offset)| score + offset));
            self.loss.evaluate(0, &shifted, &self.values, [&mut losses, &mut residuals, &mut hessians]);
        } else {
            probabilities.resize(scores.len(), 0.0);
            losses = softmax_by_class(n_rows, &scores, &mut probabilities);
            residuals.copy_from_slice(&probabilities);
            hessians.iter_mut().zip(&probabilities).for_each(|(hessian, p)| *hessian = p * (1.0 - p));
            for (row, (loss, &class)) in losses.iter_mut().zip(&self.values).enumerate() {
                *loss -= scores[class as usize * n_rows + row];
                residuals[class as usize * n_rows + row] -= 1.0;
            }
        }
        for (residuals, hessians) in residuals.chunks_mut(n_rows).zip(hessians.chunks_mut(n_rows)) {
            for ((residual, hessian), weight) in residuals.iter_mut().zip(hessians).zip(&self.weights) {
                (*residual, *hessian) = (-weight * *residual, weight * hessian.max(LEAST_HESSIAN));
            }
        }
        Expansion { loss: dot(&losses, &self.weights), scores, residuals, hessians, probabilities }
    }

    /// Multiplies a change in the scores by the whole Hessian, which couples the classes of a row.
    pub fn multiply_by_hessian(&self, at: &Expansion, changes: &mut [f64]) {
        if at.probabilities.is_empty() {
            return changes.iter_mut().zip(&at.hessians).for_each(|(change, hessian)| *change *= hessian);
        }
        let n_rows = self.n_rows();
        let mut means = vec![0.0; n_rows];
        for (changes, probabilities) in changes.chunks(n_rows).zip(at.probabilities.chunks(n_rows)) {
            means.iter_mut().zip(changes).zip(probabilities).for_each(|((mean, x), p)| *mean += p * x);
        }
        for (changes, probabilities) in changes.chunks_mut(n_rows).zip(at.probabilities.chunks(n_rows)) {
            for (((change, p), mean), weight) in
                changes.iter_mut().zip(probabilities).zip(&means).zip(&self.weights)
            {
                *change = weight * p * (*change - mean);
            }
        }
    }

    /// Pearson's estimate: the variance of the gradient for each unit of the Hessian.
    pub fn dispersion(&self, at: &Expansion) -> f64 {
        let variances = at.residuals.iter().zip(self.counts.iter().cycle()).map(|(r, count)| r * r / count);
        variances.sum::<f64>() / sum(&at.hessians)
    }
}

impl Expansion {
    /// The residuals and Hessians of each score.
    pub fn by_score(&self, n_rows: usize) -> impl Iterator<Item = (&[f64], &[f64])> {
        self.residuals.chunks(n_rows).zip(self.hessians.chunks(n_rows))
    }
}
