//! Counts whose variance is mean + mean² / θ.

use super::binomial::Logistic;
use super::poisson::Poisson;
use crate::family::distribution::{Description, Dispersion, Distribution, Range, Shape};
use crate::family::special::{stirling_gap, x_ln_ratio};
use crate::family::{Link, Loss, Mean, Point, Points};

pub struct NegativeBinomial;

impl Distribution for NegativeBinomial {
    fn description(&self) -> &'static Description {
        &Description {
            name: "negative_binomial",
            title: "negative binomial regression",
            links: &[Link::Log, Link::Identity, Link::Inverse],
            targets: Range::NON_NEGATIVE,
            noun: "a count",
            mean: "mean",
            ratio: "rate_ratio",
            is_discrete: true,
            dispersion: Dispersion::One,
            shape: Some(Shape { name: "theta", range: Range::POSITIVE, default: 1.0, is_estimated: true }),
        }
    }

    fn derivatives(&self, theta: f64, scores: &[f64], targets: &[f64], points: Points) {
        LogLink { theta, ln_theta: theta.ln() }.evaluate(scores, targets, points);
    }

    fn variance(&self, theta: f64, mean: Mean) -> (f64, f64) {
        (mean.value * (1.0 + mean.value / theta), 1.0 + 2.0 * mean.value / theta)
    }

    fn variance_power(&self, _: f64) -> Option<f64> {
        None
    }

    #[inline(always)]
    fn deviance(&self, theta: f64, y: f64, Mean { value: mean, .. }: Mean) -> f64 {
        2.0 * (x_ln_ratio(y, mean) - (y + theta) * ((y - mean) / (mean + theta)).ln_1p())
    }

    fn saturated_log_likelihood(&self, theta: f64, target: f64, precision: f64) -> f64 {
        let (count, size) = (precision * target, precision * theta);
        stirling_gap(count + size) - stirling_gap(count) - stirling_gap(size) - (count / size).ln_1p()
    }

    fn cdf(&self, theta: f64, value: f64, mean: f64, dispersion: f64, trials: f64) -> f64 {
        Poisson.cdf(0.0, value, mean, dispersion * (1.0 + mean / theta), trials)
    }
}

/// The likelihood is that of y successes in y + θ trials, at the log-odds score − ln θ.
#[derive(Clone, Copy)]
struct LogLink {
    theta: f64,
    ln_theta: f64,
}

impl Loss for LogLink {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let trials = target + self.theta;
        let Point { value, gradient, hessian } = Logistic.at(score - self.ln_theta, target / trials);
        Point { value: trials * value, gradient: trials * gradient, hessian: trials * hessian }
    }
}
