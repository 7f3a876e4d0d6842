//! What is to be predicted, and each row's loss and residual.

use super::averaging::{ResidualScale, Sums};
use crate::data::standardise;
use crate::family::elementary::exp;
use crate::family::{Logistic, Loss, Squared};
use crate::runtime::simd::{sum, vectorised};

/// A standardised number, or a class code.
#[derive(Debug, Clone)]
pub struct Target {
    pub values: Vec<f64>,
    pub has_classes: bool,
    /// The scores before any term.
    pub start: Vec<f64>,
}

impl Target {
    /// With the centre and the scale that give the user's units back.
    pub fn standardised(values: &[f64], weights: &[f64], n_classes: Option<usize>) -> (Self, f64, f64) {
        let Some(n_classes) = n_classes else {
            let (values, centre, scale) = standardise(values, weights);
            return (Self { values, has_classes: false, start: vec![0.0] }, centre, scale);
        };
        let total: f64 = weights.iter().sum();
        let mut shares = vec![0.0; n_classes];
        values.iter().zip(weights).for_each(|(&class, weight)| shares[class as usize] += weight / total);
        let logs: Vec<f64> = shares.iter().map(|share| share.max(1e-12).ln()).collect();
        let start = if n_classes == 2 { vec![logs[1] - logs[0]] } else { logs };
        (Self { values: values.to_vec(), has_classes: true, start }, 0.0, 1.0)
    }

    pub fn least_dispersion(&self) -> f64 {
        f64::from(self.has_classes)
    }

    /// Each row's loss, from scores × rows.
    pub fn losses(&self, scores: &[f64], losses: &mut Vec<f64>) {
        let n_rows = self.values.len();
        losses.resize(n_rows, 0.0);
        vectorised(
            #[inline(always)]
            || {
                let each = losses.iter_mut().zip(scores).zip(&self.values);
                match (self.has_classes, self.start.len()) {
                    (false, _) => each.for_each(|((loss, &score), &y)| *loss = Squared.at(score, y).value),
                    (_, 1) => each.for_each(|((loss, &score), &y)| *loss = Logistic.at(score, y).value),
                    _ => {
                        for (row, ((loss, _), &class)) in each.enumerate() {
                            let own = scores[class as usize * n_rows + row];
                            *loss =
                                scores.chunks(n_rows).map(|scores| exp(scores[row] - own)).sum::<f64>().ln();
                        }
                    }
                }
            },
        );
    }

    /// Each row's weighted residual and Hessian in one score.
    pub fn residuals(
        &self,
        scores: &[f64],
        score: usize,
        weights: &[f64],
        rows: &mut Vec<Sums>,
    ) -> ResidualScale {
        let n_rows = self.values.len();
        rows.resize(n_rows, Sums::default());
        let own = &scores[score * n_rows..][..n_rows];
        vectorised(
            #[inline(always)]
            || match (self.has_classes, self.start.len()) {
                (false, _) => fill(Squared, own, &self.values, weights, rows),
                (_, 1) => fill(Logistic, own, &self.values, weights, rows),
                _ => {
                    let mut against = vec![0.0; n_rows];
                    for others in scores.chunks(n_rows) {
                        against
                            .iter_mut()
                            .zip(others)
                            .zip(own)
                            .for_each(|((total, other), own)| *total += exp(other - own));
                    }
                    for (((row, against), &class), &weight) in
                        rows.iter_mut().zip(against).zip(&self.values).zip(weights)
                    {
                        let chance = 1.0 / against;
                        *row = Sums::of_row(
                            f64::from(class == score as f64) - chance,
                            chance * (1.0 - chance),
                            weight,
                        );
                    }
                }
            },
        );
        let all = Sums::total(rows);
        let dispersion = if self.has_classes { 1.0 } else { (all.variance / all.hessian).max(1e-20) };
        let share_of_gain = if self.has_classes { 0.0 } else { 2.0 / (dispersion * all.hessian) };
        ResidualScale { dispersion, row_hessian: all.hessian / sum(weights), share_of_gain }
    }
}

#[inline(always)]
fn fill(loss: impl Loss, scores: &[f64], targets: &[f64], weights: &[f64], rows: &mut [Sums]) {
    for (((row, &score), &target), &weight) in rows.iter_mut().zip(scores).zip(targets).zip(weights) {
        let point = loss.at(score, target);
        *row = Sums::of_row(-point.gradient, point.hessian, weight);
    }
}
