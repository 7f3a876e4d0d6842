//! Positive amounts whose standard deviation is proportional to their mean.

use crate::family::distribution::{Description, Dispersion, Distribution, Range};
use crate::family::elementary::{exp, ln};
use crate::family::special::{gamma_cdf, stirling_gap};
use crate::family::{Link, Loss, Mean, Point, Points};
use crate::runtime::simd::vectorised;

#[derive(Clone, Copy)]
pub struct Gamma;

impl Distribution for Gamma {
    fn description(&self) -> &'static Description {
        &Description {
            name: "gamma",
            title: "gamma regression",
            links: &[Link::Log, Link::Inverse, Link::Identity],
            targets: Range::POSITIVE,
            noun: "an amount",
            mean: "mean",
            ratio: "mean_ratio",
            is_discrete: false,
            dispersion: Dispersion::Estimated,
            shape: None,
        }
    }

    fn derivatives(&self, _: f64, scores: &[f64], targets: &[f64], points: Points) {
        self.evaluate(scores, targets, points);
    }

    fn variance(&self, _: f64, mean: Mean) -> (f64, f64) {
        (mean.value * mean.value, 2.0 * mean.value)
    }

    fn variance_power(&self, _: f64) -> Option<f64> {
        Some(2.0)
    }

    #[inline(always)]
    fn deviance(&self, _: f64, target: f64, mean: Mean) -> f64 {
        let ratio = target / mean.value;
        2.0 * (ratio - 1.0 - ln(ratio))
    }

    fn saturated_log_likelihood(&self, _: f64, target: f64, precision: f64) -> f64 {
        (precision / target).ln() - stirling_gap(precision)
    }

    /// Most rows have the precision of the row before.
    fn saturated_log_likelihoods(&self, _: f64, targets: &[f64], precisions: &mut [f64]) {
        let mut latest = (f64::NAN, 0.0);
        for precision in precisions.iter_mut() {
            if *precision != latest.0 {
                latest = (*precision, self.saturated_log_likelihood(0.0, 1.0, *precision));
            }
            *precision = latest.1;
        }
        vectorised!(|| precisions.iter_mut().zip(targets).for_each(|(cell, &target)| *cell -= ln(target)));
    }

    fn cdf(&self, _: f64, value: f64, mean: f64, dispersion: f64, _: f64) -> f64 {
        gamma_cdf(dispersion.recip(), value / (mean * dispersion))
    }
}

impl Loss for Gamma {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let ratio = target * exp(-score);
        Point { value: score + ratio, gradient: 1.0 - ratio, hessian: ratio }
    }
}
