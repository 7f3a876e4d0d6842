//! Counts whose variance is their mean.

use crate::family::distribution::{Description, Dispersion, Distribution, Range};
use crate::family::elementary::exp;
use crate::family::special::{beta_cdf, gamma_cdf, stirling_gap, x_ln_ratio};
use crate::family::{Link, Loss, Mean, Point, Points};

#[derive(Clone, Copy)]
pub struct Poisson;

impl Distribution for Poisson {
    fn description(&self) -> &'static Description {
        &Description {
            name: "poisson",
            title: "Poisson regression",
            links: &[Link::Log, Link::Identity, Link::Inverse],
            targets: Range::NON_NEGATIVE,
            noun: "a count",
            mean: "mean",
            ratio: "rate_ratio",
            is_discrete: true,
            dispersion: Dispersion::AtLeastOne,
            shape: None,
        }
    }

    fn derivatives(&self, _: f64, scores: &[f64], targets: &[f64], points: Points) {
        self.evaluate(scores, targets, points);
    }

    fn variance(&self, _: f64, mean: Mean) -> (f64, f64) {
        (mean.value, 1.0)
    }

    fn variance_power(&self, _: f64) -> Option<f64> {
        Some(1.0)
    }

    #[inline(always)]
    fn deviance(&self, _: f64, target: f64, mean: Mean) -> f64 {
        2.0 * (x_ln_ratio(target, mean.value) - (target - mean.value))
    }

    fn saturated_log_likelihood(&self, _: f64, target: f64, precision: f64) -> f64 {
        -stirling_gap(precision * target)
    }

    /// An overdispersed count is negative binomial.
    fn cdf(&self, _: f64, value: f64, mean: f64, dispersion: f64, _: f64) -> f64 {
        match dispersion > 1.0 + 1e-6 {
            true => beta_cdf(mean / (dispersion - 1.0), value.floor() + 1.0, dispersion.recip()),
            false => 1.0 - gamma_cdf(value.floor() + 1.0, mean),
        }
    }
}

impl Loss for Poisson {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let mean = exp(score);
        Point { value: mean - target * score, gradient: mean - target, hessian: mean }
    }
}
