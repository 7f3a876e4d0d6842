//! Gauss-Legendre rules on [0, 1].

use std::f64::consts::PI;

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub t: f64,
    pub weight: f64,
    /// 1/(1 − t).
    pub pole: f64,
}

/// The rule for a product of fewer than `d` factors (1 − t)·a + t·b, with each a and b in [0, 1].
///
/// Half of d points are exact. But on the ellipse with foci 0 and 1 and axis cosh α the product is
/// at most exp(d·α²/2), so n points err by about exp(−2n²/d): below rounding once n² > 21·d.
pub fn rule_for_products_of(d: usize) -> Vec<Point> {
    let n = d.div_ceil(2).min((21 * d).isqrt() + 2);
    let point = |i: usize| {
        let mut x = (PI * (i as f64 + 0.75) / (n as f64 + 0.5)).cos();
        // Newton's method doubles the two digits of that guess each time.
        for _ in 0..4 {
            let (value, slope) = legendre(n, x);
            x -= value / slope;
        }
        let (t, weight) = ((1.0 - x) / 2.0, ((1.0 - x * x) * legendre(n, x).1.powi(2)).recip());
        Point { t, weight, pole: (1.0 - t).recip() }
    };
    (0..n).map(point).collect()
}

/// The value and slope of the Legendre polynomial of degree `n`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let (mut value, mut lower) = (1.0, 0.0);
    for k in (1..=n).map(|k| k as f64) {
        (value, lower) = (((2.0 * k - 1.0) * x * value - (k - 1.0) * lower) / k, value);
    }
    (value, n as f64 * (lower - x * value) / (1.0 - x * x))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_power_is_integrated_to_rounding() {
        for d in [1, 2, 3, 8, 31, 90, 200, 1000, 5000] {
            let integral: f64 =
                rule_for_products_of(d).iter().map(|point| point.weight * point.t.powi(d as i32 - 1)).sum();
            assert!((integral * d as f64 - 1.0).abs() < 1e-11, "{d} factors");
        }
    }
}
