//! What boosting minimises, and the units in which it works.

use serde::{Deserialize, Serialize};

use crate::data::Weights;
use crate::family::elementary::exp;
use crate::family::{Gamma, Logistic, Loss, Point, Poisson, Quantile, Squared};
use crate::{Result, ensure};

/// A fold that lacks a class starts as if it had this many rows of it.
const ABSENT_CLASS_WEIGHT: f64 = 0.5;
/// A fold without counts starts from this share of the whole sample's mean.
const LEAST_MEAN: f64 = 1e-3;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    Squared,
    Absolute,
    Quantile(f64),
    Poisson,
    Gamma,
    /// Log loss over this many classes. Two classes share one output.
    Classes(usize),
}

/// Trees learn (y − centre)/scale, so that no setting or tolerance depends on the target's units.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TargetScale {
    centre: f64,
    scale: f64,
}

impl TargetScale {
    #[inline(always)]
    pub fn of(self, target: f64) -> f64 {
        (target - self.centre) / self.scale
    }
}

impl Objective {
    pub fn n_outputs(self) -> usize {
        match self {
            Self::Classes(n_classes) if n_classes > 2 => n_classes,
            _ => 1,
        }
    }

    /// The quantile that a loss without curvature predicts.
    pub(super) fn level(self) -> Option<f64> {
        match self {
            Self::Absolute => Some(0.5),
            Self::Quantile(level) => Some(level),
            _ => None,
        }
    }

    /// A fitted quantile follows its training rows, and so lies too near the median of new ones.
    pub(super) fn level_to_calibrate(self) -> Option<f64> {
        self.level().filter(|&level| level != 0.5)
    }

    pub(super) fn check(self, target: &[f64]) -> Result<()> {
        match self {
            Self::Squared | Self::Absolute => {}
            Self::Quantile(level) => ensure!(level > 0.0 && level < 1.0, "quantile must be between 0 and 1"),
            Self::Poisson => {
                ensure!(target.iter().all(|&y| y >= 0.0), "the Poisson loss needs y of 0 or more")
            }
            Self::Gamma => ensure!(target.iter().all(|&y| y > 0.0), "the gamma loss needs y above 0"),
            Self::Classes(n) => ensure!(target.iter().all(|&y| (y as usize) < n), "y has an unknown class"),
        }
        Ok(())
    }

    pub(super) fn units(self, target: &[f64], weights: Weights) -> TargetScale {
        let weighted = target.iter().enumerate().map(|(row, &y)| (y, weights.get(row)));
        match self {
            Self::Classes(_) => TargetScale { centre: 0.0, scale: 1.0 },
            Self::Poisson | Self::Gamma => TargetScale { centre: 0.0, scale: mean(weighted).max(1e-150) },
            Self::Squared | Self::Absolute | Self::Quantile(_) => {
                let centre = self.best_constant(weighted)[0];
                let reach = target.iter().fold(0.0, |reach, y| (y - centre).abs().max(reach));
                TargetScale { centre, scale: if reach > 0.0 { reach } else { 1.0 } }
            }
        }
    }

    /// The scores of a model without trees, for (target, weight) pairs.
    pub(super) fn best_constant(self, weighted: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
        match self {
            Self::Squared => vec![mean(weighted)],
            Self::Absolute => Self::Quantile(0.5).best_constant(weighted),
            Self::Quantile(level) => vec![quantile(&mut weighted.collect::<Vec<_>>(), level)],
            Self::Poisson | Self::Gamma => vec![mean(weighted).max(LEAST_MEAN).ln()],
            Self::Classes(n_classes) => {
                let mut totals = vec![0.0; n_classes];
                weighted.for_each(|(class, weight)| totals[class as usize] += weight);
                let present = |total: f64| if total > 0.0 { total } else { ABSENT_CLASS_WEIGHT };
                let logs: Vec<f64> = totals.into_iter().map(|total| present(total).ln()).collect();
                let middle = logs.iter().sum::<f64>() / n_classes as f64;
                match logs[..] {
                    [first, second] => vec![second - first],
                    _ => logs.iter().map(|log| log - middle).collect(),
                }
            }
        }
    }

    /// The offset and the factor that take a score back to the user's units.
    pub(super) fn score_units(self, units: TargetScale) -> (f64, f64) {
        match self {
            Self::Poisson | Self::Gamma => (units.scale.ln(), 1.0),
            _ => (units.centre, units.scale),
        }
    }

    /// Turns a mean loss into the usual measure of its kind, in the user's units.
    pub(super) fn loss_factor(self, units: TargetScale) -> f64 {
        match self {
            Self::Squared => 2.0 * units.scale * units.scale,
            Self::Absolute | Self::Poisson => 2.0 * units.scale,
            Self::Gamma => 2.0,
            Self::Quantile(_) | Self::Classes(_) => units.scale,
        }
    }

    /// The loss of a perfect prediction.
    pub(super) fn least_loss(self, target: f64) -> f64 {
        match self {
            Self::Poisson if target > 0.0 => Poisson.at(target.ln(), target).value,
            Self::Gamma => 1.0 + target.max(f64::MIN_POSITIVE).ln(),
            _ => 0.0,
        }
    }

    /// Where the loss is nearly flat, a Newton step would overshoot by orders of magnitude.
    pub(super) fn longest_step(self) -> f64 {
        match self {
            Self::Squared | Self::Absolute | Self::Quantile(_) => f64::INFINITY,
            Self::Poisson | Self::Gamma => 3.0,
            Self::Classes(_) => 10.0,
        }
    }

    /// Each row's loss, its fall along the score, and its curvature. With more than two classes,
    /// `scores` are the log-probabilities of the class `output`, and losses add up over classes.
    #[inline(always)]
    pub(super) fn evaluate(self, output: usize, scores: &[f64], target: &[f64], out: [&mut [f64]; 3]) {
        match self {
            Self::Squared => evaluate(Squared, scores, target, out),
            Self::Absolute => evaluate(Quantile(0.5), scores, target, out),
            Self::Quantile(level) => evaluate(Quantile(level), scores, target, out),
            Self::Poisson => evaluate(Poisson, scores, target, out),
            Self::Gamma => evaluate(Gamma, scores, target, out),
            Self::Classes(..=2) => evaluate(Logistic, scores, target, out),
            Self::Classes(_) => evaluate(OneClass(output as f64), scores, target, out),
        }
    }
}

#[inline(always)]
fn evaluate(loss: impl Loss, scores: &[f64], target: &[f64], [values, slopes, curvatures]: [&mut [f64]; 3]) {
    let outputs = values.iter_mut().zip(slopes).zip(curvatures);
    for (((value, slope), curvature), (&score, &target)) in outputs.zip(scores.iter().zip(target)) {
        let point = loss.at(score, target);
        (*value, *slope, *curvature) = (point.value, -point.gradient, point.hessian);
    }
}

/// One class's part of the log loss, at its log-probability, with the diagonal of the Hessian.
#[derive(Clone, Copy)]
struct OneClass(f64);

impl Loss for OneClass {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let (probability, is_class) = (exp(score), f64::from(target == self.0));
        let hessian = probability * (1.0 - probability);
        Point { value: -is_class * score, gradient: probability - is_class, hessian }
    }
}

/// Exact for a constant.
fn mean(weighted: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut weighted, mut total, mut sum) = (weighted.peekable(), 0.0, 0.0);
    let first = weighted.peek().map_or(0.0, |&(value, _)| value);
    for (value, weight) in weighted {
        total += weight;
        sum += weight * (value - first);
    }
    first + sum / total
}

/// The number that minimises the pinball loss of (value, weight) pairs, or the middle of the range
/// that does. It reorders them, and takes linear time.
pub(super) fn quantile(pairs: &mut [(f64, f64)], level: f64) -> f64 {
    let total: f64 = pairs.iter().map(|&(_, weight)| weight).sum();
    let mut first_beyond = |mut weight: f64| {
        let mut rest = &mut *pairs;
        while rest.len() > 1 {
            let half = rest.len() / 2;
            rest.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
            let (low, high) = rest.split_at_mut(half);
            let low_weight: f64 = low.iter().map(|&(_, weight)| weight).sum();
            (rest, weight) = if low_weight > weight { (low, weight) } else { (high, weight - low_weight) };
        }
        rest.first().map_or(0.0, |&(value, _)| value)
    };
    let margin = 1e-12 * total * level.min(1.0 - level);
    first_beyond(level * total - margin).midpoint(first_beyond(level * total + margin))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_count_weights_as_copies() {
        let mut pairs = [(7.0, 1.0), (1.0, 3.0), (5.0, 0.0), (9.0, 4.0), (2.0, 2.0)];
        let found = [0.1, 0.3, 0.5, 0.55, 0.9].map(|level| quantile(&mut pairs, level));
        assert_eq!(found, [1.0, 1.5, 4.5, 7.0, 9.0]);
    }
}
