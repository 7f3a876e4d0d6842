//! What is to be predicted, and each row's loss and residual.

use std::ops::Range;

use super::AdditiveParams;
use super::averaging::{ResidualScale, Sums};
use crate::data::Sample;
use crate::family::elementary::exp;
use crate::runtime::chunks;
use crate::runtime::simd::{add_scaled, sum, vectorised};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};

const BLOCK_ROWS: usize = 512;

/// A rescaled number, or a class code.
#[derive(Debug, Clone)]
pub struct Target {
    pub loss: BoostingLoss,
    pub units: TargetScale,
    pub values: Vec<f64>,
    /// The scores before any term, and what each row adds to them.
    pub start: Vec<f64>,
    pub offsets: Vec<f64>,
    pub least_dispersion: f64,
    least_losses: Vec<f64>,
}

impl Target {
    pub fn new(sample: Sample, offsets: Option<&[f64]>, params: &AdditiveParams) -> Self {
        let (loss, all) = (params.loss, 0..sample.n_rows());
        let units = loss.scale(sample.target, sample.weights);
        let values = Vec::from_iter(sample.target.iter().map(|&y| units.of(y)));
        let offsets =
            Vec::from_iter(all.clone().map(|row| offsets.map_or(0.0, |all| all[row] / units.score_factor)));
        let start = loss.best_constant(all.map(|row| (values[row], sample.weights.get(row), offsets[row])));
        let mut least_losses = vec![0.0; values.len()];
        loss.least_losses(&values, &mut least_losses);
        // A dispersion has the units of the deviance.
        let least_dispersion = (2.0 * params.least_dispersion / units.loss_factor).max(1e-20);
        let least_dispersion = if let BoostingLoss::Classes(_) = loss { 1.0 } else { least_dispersion };
        Self { loss, units, values, start, offsets, least_dispersion, least_losses }
    }

    /// Whether scores are in the target's units, where the loss is quadratic.
    pub fn is_quadratic(&self) -> bool {
        self.loss.longest_step().is_infinite()
    }

    /// Each row's loss, from scores × rows.
    pub fn losses(&self, scores: &[f64], losses: &mut Vec<f64>) {
        losses.clear();
        losses.extend(self.least_losses.iter().map(|least| -least));
        if let Some(Softmax { tops, totals }) = self.softmax(scores) {
            for (row, (loss, &class)) in losses.iter_mut().zip(&self.values).enumerate() {
                *loss = totals[row].ln() + (tops[row] - scores[class as usize * tops.len() + row]);
            }
            return;
        }
        self.evaluate(
            scores,
            #[inline(always)]
            |rows, [values, ..]| losses[rows].iter_mut().zip(values).for_each(|(loss, value)| *loss += value),
        );
    }

    /// None for a single score.
    pub fn softmax(&self, scores: &[f64]) -> Option<Softmax> {
        (self.start.len() > 1).then(|| Softmax::of(scores, self.values.len()))
    }

    /// Each row's weighted residual and Hessian in one score. `softmax` is that of `scores`.
    pub fn residuals(
        &self,
        scores: &[f64],
        softmax: Option<&Softmax>,
        score: usize,
        weights: &[f64],
        rows: &mut Vec<Sums>,
    ) -> ResidualScale {
        let n_rows = self.values.len();
        rows.resize(n_rows, Sums::default());
        if let Some(softmax) = softmax {
            self.class_residuals(&scores[score * n_rows..][..n_rows], softmax, score, weights, rows);
        } else {
            self.evaluate(
                scores,
                #[inline(always)]
                |block, [_, gradients, hessians]| {
                    let points = gradients.iter().zip(hessians).zip(&weights[block.clone()]);
                    for (row, ((gradient, &hessian), &weight)) in rows[block].iter_mut().zip(points) {
                        *row = Sums::of_row(-gradient, hessian, weight);
                    }
                },
            );
        }
        let all = Sums::total(rows);
        let estimate =
            if let BoostingLoss::Classes(_) = self.loss { 0.0 } else { all.variance / all.hessian };
        let dispersion = estimate.max(self.least_dispersion);
        let share_of_gain = if self.is_quadratic() { 2.0 / (dispersion * all.hessian) } else { 0.0 };
        ResidualScale { dispersion, row_hessian: all.hessian / sum(weights), share_of_gain }
    }

    /// For a single score: hands `take` the losses, gradients and Hessians of one block of rows after another.
    #[inline(always)]
    fn evaluate(&self, scores: &[f64], mut take: impl FnMut(Range<usize>, &[[f64; BLOCK_ROWS]; 3])) {
        let mut points = [[0.0; BLOCK_ROWS]; 3];
        for rows in chunks(0..self.values.len(), BLOCK_ROWS) {
            let out = points.each_mut().map(|block| &mut block[..rows.len()]);
            self.loss.evaluate(0, &scores[rows.clone()], &self.values[rows.clone()], out);
            vectorised(
                #[inline(always)]
                || take(rows, &points),
            );
        }
    }

    fn class_residuals(
        &self,
        own: &[f64],
        softmax: &Softmax,
        score: usize,
        weights: &[f64],
        rows: &mut [Sums],
    ) {
        let mut chances = softmax.exponentials(own);
        vectorised(
            #[inline(always)]
            || {
                // Rounding in a total that was kept up to date may leave it below one of its terms.
                chances.iter_mut().zip(&softmax.totals).for_each(|(p, total)| *p /= total.max(*p));
                for (((row, &p), &class), &weight) in
                    rows.iter_mut().zip(&chances).zip(&self.values).zip(weights)
                {
                    *row = Sums::of_row(f64::from(class == score as f64) - p, p * (1.0 - p), weight);
                }
            },
        );
    }
}

/// Each row's Σ exp(score − top) over the classes, found once so that a class costs the same among any number.
pub struct Softmax {
    tops: Vec<f64>,
    totals: Vec<f64>,
}

impl Softmax {
    fn of(scores: &[f64], n_rows: usize) -> Self {
        let mut softmax = Self { tops: scores[..n_rows].to_vec(), totals: vec![0.0; n_rows] };
        for scores in scores.chunks(n_rows) {
            for (top, &score) in softmax.tops.iter_mut().zip(scores) {
                *top = if score > *top { score } else { *top };
            }
        }
        scores.chunks(n_rows).for_each(|scores| softmax.add(1.0, scores));
        softmax
    }

    /// Adds one class's `scores` to the totals, or with a `sign` of -1 takes them out.
    pub fn add(&mut self, sign: f64, scores: &[f64]) {
        let exponentials = self.exponentials(scores);
        add_scaled(&mut self.totals, sign, &exponentials);
    }

    fn exponentials(&self, scores: &[f64]) -> Vec<f64> {
        let mut all = scores.to_vec();
        vectorised(
            #[inline(always)]
            || {
                for (value, top) in all.iter_mut().zip(&self.tops) {
                    *value = exp(*value - top);
                }
            },
        );
        all
    }
}
