//! The share of some trials that succeed. The number of trials is a row's weight.

use crate::family::distribution::{Description, Dispersion, Distribution, Range};
use crate::family::elementary::{exp, ln_1p};
use crate::family::special::{beta_cdf, ln_beta, stirling_gap, x_ln_ratio};
use crate::family::{Link, Loss, Mean, Point, Points};
use crate::runtime::simd::vectorised;

pub struct Binomial;

impl Distribution for Binomial {
    fn description(&self) -> &'static Description {
        &Description {
            name: "binomial",
            title: "binomial regression",
            links: &[Link::Logit, Link::Probit, Link::Cloglog, Link::Log, Link::Identity],
            targets: Range { low: 0.0, high: 1.0, is_closed: true },
            noun: "a share of successes",
            mean: "probability",
            ratio: "risk_ratio",
            is_discrete: true,
            dispersion: Dispersion::AtLeastOne,
            shape: None,
        }
    }

    fn derivatives(&self, _: f64, scores: &[f64], targets: &[f64], points: Points) {
        Logistic.evaluate(scores, targets, points);
    }

    fn variance(&self, _: f64, Mean { value, complement }: Mean) -> (f64, f64) {
        (value * complement, complement - value)
    }

    fn variance_power(&self, _: f64) -> Option<f64> {
        None
    }

    #[inline(always)]
    fn deviance(&self, _: f64, target: f64, mean: Mean) -> f64 {
        2.0 * (x_ln_ratio(target, mean.value) + x_ln_ratio(1.0 - target, mean.complement))
    }

    fn saturated_log_likelihood(&self, _: f64, target: f64, trials: f64) -> f64 {
        stirling_gap(trials) - stirling_gap(trials * target) - stirling_gap(trials * (1.0 - target))
    }

    /// Overdispersed successes are beta-binomial.
    fn cdf(&self, _: f64, value: f64, mean: f64, dispersion: f64, trials: f64) -> f64 {
        let successes = value.floor();
        if successes >= trials {
            return 1.0;
        }
        if trials == 1.0 {
            return 1.0 - mean;
        }
        if dispersion <= 1.0 + 1e-6 || trials <= 1.0 {
            return 1.0 - beta_cdf(successes + 1.0, trials - successes, mean);
        }
        // No dispersion exceeds the number of trials, at which they all succeed or fail together.
        let size = ((trials - dispersion) / (dispersion - 1.0)).max(1e-9);
        let (a, b) = (size * mean, size * (1.0 - mean));
        let mut ln_chance = ln_beta(a, trials + b) - ln_beta(a, b);
        let chances = (0..=successes as u64).map(|k| {
            let (chance, k) = (ln_chance.exp(), k as f64);
            ln_chance += ((trials - k) * (k + a) / ((k + 1.0) * (trials - k - 1.0 + b))).ln();
            chance
        });
        chances.sum()
    }
}

/// The negative log-likelihood of y from 0 to 1 at the log-odds `score`.
#[derive(Debug, Clone, Copy)]
pub struct Logistic;

impl Loss for Logistic {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        Self::at_odds(Self::rarer_odds(score), score, target)
    }

    /// In two loops, whose shorter chains of dependent steps the processor can overlap.
    fn evaluate(self, scores: &[f64], targets: &[f64], [values, gradients, hessians]: Points) {
        vectorised!(|| {
            for (value, &score) in values.iter_mut().zip(scores) {
                *value = Self::rarer_odds(score);
            }
            let points = values.iter_mut().zip(gradients).zip(hessians);
            for (((value, gradient), hessian), (&score, &y)) in points.zip(scores.iter().zip(targets)) {
                let point = Self::at_odds(*value, score, y);
                (*value, *gradient, *hessian) = (point.value, point.gradient, point.hessian);
            }
        });
    }
}

impl Logistic {
    #[inline(always)]
    fn rarer_odds(score: f64) -> f64 {
        exp(-score.abs())
    }

    /// Written in the rarer class's probability, which keeps its digits at any score.
    #[inline(always)]
    fn at_odds(odds: f64, score: f64, target: f64) -> Point {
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
