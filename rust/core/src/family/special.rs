//! The special functions that densities and their integrals are made of.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

pub use libm::lgamma as ln_gamma;

/// From here on, four terms of Stirling's series are exact to rounding.
const STIRLING_FROM: f64 = 30.0;
/// From this shape on, a gamma variable's cube root is normal to 1e-10, and the series grows long.
const NEARLY_NORMAL_FROM: f64 = 1e8;
const MOST_TERMS: u32 = 100_000;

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
#[inline(always)]
pub fn x_ln_ratio(x: f64, y: f64) -> f64 {
    let product = x * super::elementary::ln(x / y);
    if x > 0.0 { product } else { 0.0 }
}

/// ln Γ(x + 1) − (x ln x − x), which stays small where both parts are large.
pub fn stirling_gap(x: f64) -> f64 {
    static OF_COUNTS: LazyLock<[f64; STIRLING_FROM as usize]> =
        LazyLock::new(|| std::array::from_fn(|k| directly(k as f64)));
    fn directly(x: f64) -> f64 {
        ln_gamma(x + 1.0) - x_ln_ratio(x, 1.0) + x
    }
    if x < STIRLING_FROM {
        return if x as usize as f64 == x { OF_COUNTS[x as usize] } else { directly(x) };
    }
    let square = (x * x).recip();
    let series = 1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square / 1680.0));
    0.5 * (TAU * x).ln() + series / x
}

/// The chance that a gamma variable of this shape and a scale of 1 is at most x.
pub fn gamma_cdf(shape: f64, x: f64) -> f64 {
    if x <= 0.0 || x == f64::INFINITY {
        return f64::from(x > 0.0);
    }
    if shape > NEARLY_NORMAL_FROM {
        let spread = 1.0 / (3.0 * shape.sqrt());
        return normal_cdf((((x - shape) / shape).ln_1p() / 3.0).exp_m1() / spread + spread);
    }
    let factor = (shape - x - x_ln_ratio(shape, x) - stirling_gap(shape)).exp();
    if x < shape + 1.0 {
        let terms = (1..).scan(1.0, |term, k| {
            *term *= x / (shape + f64::from(k));
            Some(*term)
        });
        return factor * (1.0 + terms.take_while(|&term| term > f64::EPSILON).sum::<f64>());
    }
    1.0 - shape * factor
        / continued_fraction(x + 1.0 - shape, |k| (k * (shape - k), x + 1.0 - shape + 2.0 * k))
}

/// The chance that a beta variable is at most x.
pub fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    let lower = |a: f64, b: f64, x: f64| {
        let numerator = |k: f64| match (k / 2.0).floor() {
            m if 2.0 * m == k => m * (b - m) * x / ((a + k - 1.0) * (a + k)),
            m => -(a + m) * (a + b + m) * x / ((a + k - 1.0) * (a + k)),
        };
        let factor = (a * x.ln() + b * (-x).ln_1p() - ln_beta(a, b)).exp() / a;
        factor / continued_fraction(1.0, |k| (numerator(k), 1.0))
    };
    if x < (a + 1.0) / (a + b + 2.0) { lower(a, b, x) } else { 1.0 - lower(b, a, 1.0 - x) }
}

pub fn ln_beta(a: f64, b: f64) -> f64 {
    ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b)
}

/// first + a₁ / (b₁ + a₂ / (b₂ + ...)), by Lentz's method, where `terms` gives aₖ and bₖ.
fn continued_fraction(first: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |x: f64| if x == 0.0 { 1e-300 } else { x };
    let (mut value, mut above, mut below) = (nonzero(first), nonzero(first), 0.0);
    for k in 1..MOST_TERMS {
        let (a, b) = terms(f64::from(k));
        (above, below) = (nonzero(b + a / above), nonzero(b + a * below).recip());
        value *= above * below;
        if (above * below - 1.0).abs() < 1e-15 || value.is_nan() {
            break;
        }
    }
    value
}
