//! The target and its loss, a block of rows at a time. A block's scores lie output after output.

use std::ops::Range;

use super::{Family, Problem};
use crate::data::Weights;
use crate::family::elementary::exp;
use crate::family::{Logistic, Loss, Poisson, Squared};
use crate::runtime::simd::{dot, vectorised};

pub struct Response<'a> {
    pub family: Family,
    target: &'a [f64],
    offsets: Option<&'a [f64]>,
    /// Taken off a squared-error target, so that a large level costs no digits.
    pub level: f64,
}

/// Row weights that sum to 1.
#[derive(Clone, Copy)]
pub struct Shares<'a> {
    weights: Weights<'a>,
    pub total: f64,
}

impl<'a> Shares<'a> {
    pub fn new(weights: Weights<'a>, n_rows: usize) -> Self {
        Self { weights, total: weights.0.map_or(n_rows as f64, |weights| weights.iter().sum()) }
    }

    pub fn of(&self, rows: Range<usize>) -> Vec<f64> {
        let unit = self.total.recip();
        match self.weights.0 {
            Some(weights) => weights[rows].iter().map(|weight| weight * unit).collect(),
            None => vec![unit; rows.len()],
        }
    }

    fn mean(&self, n_rows: usize, value: impl Fn(usize) -> f64) -> f64 {
        (0..n_rows).map(|row| self.weights.get(row) * value(row)).sum::<f64>() / self.total
    }
}

impl<'a> Response<'a> {
    pub fn new(problem: Problem<'a>, family: Family, shares: Shares, fit_intercept: bool) -> Self {
        let target = problem.sample.target;
        let mut level = 0.0;
        if family == Family::Gaussian && fit_intercept {
            let first =
                (0..target.len()).find(|&row| shares.weights.get(row) > 0.0).map_or(0.0, |row| target[row]);
            level = first + shares.mean(target.len(), |row| target[row] - first);
        }
        Self { family, target, offsets: problem.offsets, level }
    }

    /// The intercepts of a model without terms.
    pub fn null_scores(&self, shares: Shares) -> Vec<f64> {
        let mean =
            |value: &dyn Fn(usize) -> f64| shares.mean(self.target.len(), value).max(f64::MIN_POSITIVE);
        let log_share = |class: usize| mean(&|row| f64::from(self.target[row] == class as f64)).ln();
        match self.family {
            Family::Gaussian => vec![0.0],
            Family::Binomial => vec![log_share(1) - log_share(0)],
            Family::Multinomial(n_classes) => {
                let last = log_share(n_classes - 1);
                (0..n_classes).map(|class| log_share(class) - last).collect()
            }
            Family::Poisson => {
                let exposure = self.offsets.map_or(1.0, |offsets| mean(&|row| offsets[row].exp()));
                vec![mean(&|row| self.target[row]).ln() - exposure.ln()]
            }
        }
    }

    /// The mean loss of a perfect fit, from which a deviance counts.
    pub fn least_loss(&self, shares: Shares) -> f64 {
        let at = |y: f64| if y > 0.0 { y - y * y.ln() } else { 0.0 };
        match self.family {
            Family::Poisson => shares.mean(self.target.len(), |row| at(self.target[row])),
            _ => 0.0,
        }
    }

    /// The size of the numbers whose difference a residual is, apart from the residual itself.
    pub fn magnitude(&self, shares: Shares) -> f64 {
        match self.family {
            Family::Poisson => shares.mean(self.target.len(), |row| self.target[row]),
            _ => 0.0,
        }
    }

    /// The largest change in a score that bears on the curvature. For classes, only gaps do.
    pub fn largest_change(&self, before: &[f64], after: &[f64]) -> f64 {
        let n_rows = before.len() / self.family.n_outputs();
        let larger = |most: f64, change: f64| if change.abs() > most { change.abs() } else { most };
        let changes = || after.iter().zip(before).map(|(new, old)| new - old);
        match self.family {
            Family::Gaussian => 0.0,
            Family::Multinomial(_) => changes()
                .zip(changes().take(n_rows).cycle())
                .map(|(own, first)| own - first)
                .fold(0.0, larger),
            _ => changes().fold(0.0, larger),
        }
    }

    /// The block's share of the mean loss. `slopes` gets its derivative in each score.
    pub fn assess(&self, rows: Range<usize>, shares: &[f64], scores: &[f64], slopes: &mut [f64]) -> f64 {
        if !matches!(self.family, Family::Multinomial(_)) {
            return self.single::<false>(rows, shares, scores, slopes);
        }
        let mut losses = softmax_by_class(rows.len(), scores, slopes);
        for (i, &class) in self.target[rows.clone()].iter().enumerate() {
            let own = class as usize * rows.len() + i;
            losses[i] -= scores[own];
            slopes[own] -= 1.0;
        }
        for slopes in slopes.chunks_mut(rows.len()) {
            slopes.iter_mut().zip(shares).for_each(|(slope, share)| *slope *= share);
        }
        dot(&losses, shares)
    }

    /// The second derivative of each row's loss; for classes, the probabilities that it is made of.
    pub fn curvatures(&self, rows: Range<usize>, scores: &[f64], out: &mut [f64]) {
        if let Family::Multinomial(_) = self.family {
            softmax_by_class(rows.len(), scores, out);
        } else {
            self.single::<true>(rows.clone(), &vec![1.0; rows.len()], scores, out);
        }
    }

    fn single<const SECOND: bool>(
        &self,
        rows: Range<usize>,
        shares: &[f64],
        scores: &[f64],
        out: &mut [f64],
    ) -> f64 {
        let mut values = scores.to_vec();
        if let Some(offsets) = self.offsets {
            values.iter_mut().zip(&offsets[rows.clone()]).for_each(|(score, offset)| *score += offset);
        }
        let target = &self.target[rows];
        match self.family {
            Family::Gaussian => self.derive::<SECOND>(Squared, target, shares, &mut values, out),
            Family::Poisson => self.derive::<SECOND>(Poisson, target, shares, &mut values, out),
            _ => self.derive::<SECOND>(Logistic, target, shares, &mut values, out),
        }
    }

    /// `values` come as scores and leave as losses.
    fn derive<const SECOND: bool>(
        &self,
        loss: impl Loss,
        target: &[f64],
        shares: &[f64],
        values: &mut [f64],
        out: &mut [f64],
    ) -> f64 {
        let level = self.level;
        vectorised(
            #[inline(always)]
            || {
                for (((value, out), y), share) in values.iter_mut().zip(out).zip(target).zip(shares) {
                    let point = loss.at(*value, y - level);
                    (*value, *out) =
                        (point.value, share * if SECOND { point.hessian } else { point.gradient });
                }
                dot(values, shares)
            },
        )
    }
}

/// Writes the probabilities of scores that lie class after class, so that rows fill the vectors.
/// Returns each row's ln Σ exp(score).
fn softmax_by_class(n_rows: usize, scores: &[f64], probabilities: &mut [f64]) -> Vec<f64> {
    let (mut tops, mut totals) = (scores[..n_rows].to_vec(), vec![0.0; n_rows]);
    vectorised(
        #[inline(always)]
        || {
            for scores in scores.chunks(n_rows) {
                for (top, &score) in tops.iter_mut().zip(scores) {
                    *top = if score > *top { score } else { *top };
                }
            }
            for (scores, out) in scores.chunks(n_rows).zip(probabilities.chunks_mut(n_rows)) {
                for (((out, total), score), top) in out.iter_mut().zip(&mut totals).zip(scores).zip(&tops) {
                    *out = exp(score - top);
                    *total += *out;
                }
            }
            for out in probabilities.chunks_mut(n_rows) {
                for (out, total) in out.iter_mut().zip(&totals) {
                    *out /= total;
                }
            }
        },
    );
    tops.iter().zip(totals).map(|(top, total)| top + total.ln()).collect()
}
