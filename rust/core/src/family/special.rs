//! The special functions that densities are made of.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

pub use libm::lgamma as ln_gamma;

/// From here on, four terms of Stirling's series are exact to rounding.
const STIRLING_FROM: f64 = 30.0;

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub fn normal_density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

/// By Newton's method on the logarithm of the nearer tail, which is concave.
pub fn normal_quantile(probability: f64) -> f64 {
    let tail = probability.min(1.0 - probability);
    let mut x = -(-2.0 * (2.0 * tail).ln()).sqrt();
    for _ in 0..if tail > 0.0 { 6 } else { 0 } {
        let below = normal_cdf(x);
        x -= (below / tail).ln() * below / normal_density(x);
    }
    x.copysign(probability - 0.5)
}

/// x · ln(x / y), which is 0 at x = 0.
pub fn x_ln_ratio(x: f64, y: f64) -> f64 {
    if x > 0.0 { x * (x / y).ln() } else { 0.0 }
}

/// ln Γ(x + 1) − (x ln x − x), which stays small where both parts are large.
pub fn stirling_gap(x: f64) -> f64 {
    if x < STIRLING_FROM {
        return ln_gamma(x + 1.0) - x_ln_ratio(x, 1.0) + x;
    }
    let square = (x * x).recip();
    let series = 1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square / 1680.0));
    0.5 * (TAU * x).ln() + series / x
}
