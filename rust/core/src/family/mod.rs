//! Losses, shared by linear models, boosting and networks.
//!
//! A model produces a score; the [`Link`] turns it into a prediction; the [`Loss`] prices it.

pub mod elementary;

use crate::runtime::simd::vectorised;
use crate::runtime::{Context, zeros};
use crate::{Result, ensure};
use elementary::{exp, ln_1p};

/// A loss with its first two derivatives in the score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub value: f64,
    pub gradient: f64,
    pub hessian: f64,
}

/// The loss of one score for one row. Weights are the caller's to multiply in.
///
/// `at` is inlined and free of branches, so a loop over rows vectorises and pays only for the
/// fields of [`Point`] that it reads.
pub trait Loss: Copy + Send + Sync {
    const LINK: Link;

    fn at(self, score: f64, target: f64) -> Point;
}

/// How a score becomes a prediction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Identity,
    Logit,
    Log,
}

impl Link {
    #[inline(always)]
    pub fn mean(self, score: f64) -> f64 {
        match self {
            Self::Identity => score,
            Self::Logit => {
                let odds = exp(-score.abs());
                (if score < 0.0 { odds } else { 1.0 }) / (1.0 + odds)
            }
            Self::Log => exp(score),
        }
    }
}

/// (score − y)² / 2.
#[derive(Debug, Clone, Copy)]
pub struct Squared;

impl Loss for Squared {
    const LINK: Link = Link::Identity;

    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let gradient = score - target;
        Point { value: 0.5 * gradient * gradient, gradient, hessian: 1.0 }
    }
}

/// The negative log-likelihood of y in {0, 1} at the log-odds `score`.
#[derive(Debug, Clone, Copy)]
pub struct Logistic;

impl Loss for Logistic {
    const LINK: Link = Link::Logit;

    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        // Written in the rarer class's probability, which keeps its digits at any score.
        let odds = exp(-score.abs());
        let commoner = 1.0 / (1.0 + odds);
        let rarer = odds * commoner;
        let (favoured, signed) = if score < 0.0 { (0.0, rarer) } else { (1.0, -rarer) };
        Point {
            value: ln_1p(odds) + (favoured - target) * score,
            gradient: (favoured - target) + signed,
            hessian: rarer * commoner,
        }
    }
}

/// The negative log-likelihood of a count at the log-mean `score`, without ln y!.
#[derive(Debug, Clone, Copy)]
pub struct Poisson;

impl Loss for Poisson {
    const LINK: Link = Link::Log;

    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let mean = exp(score);
        Point { value: mean - target * score, gradient: mean - target, hessian: mean }
    }
}

/// The negative log-likelihood of a positive amount at the log-mean `score`, up to a constant.
#[derive(Debug, Clone, Copy)]
pub struct Gamma;

impl Loss for Gamma {
    const LINK: Link = Link::Log;

    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let ratio = target * exp(-score);
        Point { value: score + ratio, gradient: 1.0 - ratio, hessian: ratio }
    }
}

/// The pinball loss of a quantile; at 0.5, half the absolute error. It has no curvature, and
/// reports a Hessian of 1 so that a Newton step is a gradient step.
#[derive(Debug, Clone, Copy)]
pub struct Quantile(pub f64);

impl Loss for Quantile {
    const LINK: Link = Link::Identity;

    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let slope = if score > target { 1.0 - self.0 } else { -self.0 };
        let gradient = if score == target { 0.0 } else { slope };
        Point { value: slope * (score - target), gradient, hessian: 1.0 }
    }
}

/// Turns one row's class scores into probabilities, and returns ln Σ exp(score).
///
/// The log loss of class c is that value less the score of c. Its gradient in score k is
/// pₖ − [k = c], and its Hessian diag(p) − pp'.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = exp(*score - top));
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
    top + total.ln()
}

/// Rows × classes, from rows × `n_scores`. A single score is the log-odds of the second of two.
pub fn probabilities(scores: &[f64], n_scores: usize, context: &Context) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1 << 14;
    ensure!(n_scores > 0, "a classifier needs at least one score");
    let n_classes = n_scores.max(2);
    let mut all = zeros(scores.len() / n_scores, n_classes, "the prediction")?;
    let blocks = scores.chunks(BLOCK_ROWS * n_scores).zip(all.chunks_mut(BLOCK_ROWS * n_classes));
    context.map(blocks, |(scores, out)| {
        vectorised(
            #[inline(always)]
            || {
                if n_scores == 1 {
                    for (pair, &score) in out.as_chunks_mut().0.iter_mut().zip(scores) {
                        *pair = [Link::Logit.mean(-score), Link::Logit.mean(score)];
                    }
                } else {
                    out.copy_from_slice(scores);
                    for row in out.chunks_mut(n_classes) {
                        softmax(row);
                    }
                }
            },
        );
        Ok(())
    })?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_derivatives(loss: impl Loss, targets: &[f64], curved: bool) {
        const STEP: f64 = 1e-5;
        for &target in targets {
            for score in [-7.3, -0.4, 0.2, 2.9] {
                let (below, at, above) = [-STEP, 0.0, STEP].map(|d| loss.at(score + d, target)).into();
                assert!(((above.value - below.value) / (2.0 * STEP) - at.gradient).abs() < 1e-7);
                let curvature = (above.gradient - below.gradient) / (2.0 * STEP);
                assert!(!curved || (curvature - at.hessian).abs() < 1e-7);
            }
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        assert_derivatives(Squared, &[-2.0, 5.0], true);
        assert_derivatives(Logistic, &[0.0, 1.0], true);
        assert_derivatives(Poisson, &[0.0, 4.0], true);
        assert_derivatives(Gamma, &[0.5, 1.5], true);
        assert_derivatives(Quantile(0.8), &[-2.0, 1.0], false);
    }

    #[test]
    fn logistic_loss_keeps_its_digits_in_the_tails() {
        let sure = Logistic.at(60.0, 1.0);
        assert!((sure.value / (-60.0f64).exp() - 1.0).abs() < 1e-14);
        assert!((sure.gradient / -(-60.0f64).exp() - 1.0).abs() < 1e-14);
        assert_eq!(Logistic.at(-2000.0, 1.0).value, 2000.0);
    }

    #[test]
    fn softmax_of_two_scores_is_the_logistic_function() {
        let mut scores = [1000.0, 1001.5];
        let log_total = softmax(&mut scores);
        assert!((scores[1] - Link::Logit.mean(1.5)).abs() < 1e-15);
        assert!((log_total - 1001.5 - Logistic.at(1.5, 1.0).value).abs() < 1e-12);
    }
}
