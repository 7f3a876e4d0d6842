//! Numbers of constant variance.

use std::f64::consts::TAU;

use crate::family::distribution::{Description, Dispersion, Distribution, Range};
use crate::family::special::normal_cdf;
use crate::family::{Link, Loss, Mean, Point, Points};

pub struct Gaussian;

impl Distribution for Gaussian {
    fn description(&self) -> &'static Description {
        &Description {
            name: "gaussian",
            title: "regression",
            links: &[Link::Identity, Link::Log, Link::Inverse],
            targets: Range::REAL,
            noun: "a number",
            mean: "mean",
            ratio: "mean_ratio",
            is_discrete: false,
            dispersion: Dispersion::Estimated,
            shape: None,
        }
    }

    fn derivatives(&self, _: f64, scores: &[f64], targets: &[f64], points: Points) {
        Squared.evaluate(scores, targets, points);
    }

    fn variance(&self, _: f64, _: Mean) -> (f64, f64) {
        (1.0, 0.0)
    }

    fn variance_power(&self, _: f64) -> Option<f64> {
        Some(0.0)
    }

    fn deviance(&self, _: f64, target: f64, mean: Mean) -> f64 {
        (target - mean.value).powi(2)
    }

    fn saturated_log_likelihood(&self, _: f64, _: f64, precision: f64) -> f64 {
        0.5 * (precision / TAU).ln()
    }

    fn cdf(&self, _: f64, value: f64, mean: f64, dispersion: f64, _: f64) -> f64 {
        normal_cdf((value - mean) / dispersion.sqrt())
    }
}

/// (score − y)² / 2.
#[derive(Debug, Clone, Copy)]
pub struct Squared;

impl Loss for Squared {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let gradient = score - target;
        Point { value: 0.5 * gradient * gradient, gradient, hessian: 1.0 }
    }
}
