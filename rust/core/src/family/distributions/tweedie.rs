//! Amounts that may be 0, whose variance is meanᵖ for p between 1 and 2: the sum of a Poisson number of
//! gamma amounts, such as the total of a policy's claims.

use crate::family::distribution::{Description, Dispersion, Distribution, Range, Shape};
use crate::family::elementary::exp;
use crate::family::special::{gamma_cdf, stirling_gap, x_ln_ratio};
use crate::family::{Link, Loss, Mean, Point, Points};

/// A term of a series is left out if its logarithm is this far below that of the central one.
const NEGLIGIBLE: f64 = -36.0;
const MOST_TERMS: u32 = 10_000;

pub struct Tweedie;

impl Distribution for Tweedie {
    fn description(&self) -> &'static Description {
        const POWERS: Range = Range::open(1.0, 2.0);
        &Description {
            name: "tweedie",
            title: "Tweedie regression",
            links: &[Link::Log, Link::Identity, Link::Inverse],
            targets: Range::NON_NEGATIVE,
            noun: "an amount",
            mean: "mean",
            ratio: "mean_ratio",
            is_discrete: false,
            dispersion: Dispersion::Estimated,
            shape: Some(Shape { name: "power", range: POWERS, default: 1.5, is_estimated: false }),
        }
    }

    fn derivatives(&self, power: f64, scores: &[f64], targets: &[f64], points: Points) {
        LogLink { power }.evaluate(scores, targets, points);
    }

    fn variance(&self, power: f64, mean: Mean) -> (f64, f64) {
        let ratio = mean.value.powf(power - 1.0);
        (ratio * mean.value, power * ratio)
    }

    fn variance_power(&self, power: f64) -> Option<f64> {
        Some(power)
    }

    fn deviance(&self, power: f64, target: f64, mean: Mean) -> f64 {
        // Written in target / mean, which keeps its digits at a power near either end.
        let (ratio, size) = (target / mean.value, mean.value.powf(2.0 - power));
        let box_cox = |exponent: f64| (exponent * ratio.ln()).exp_m1() / exponent;
        let first = if ratio > 0.0 { ratio * box_cox(1.0 - power) } else { 0.0 };
        2.0 * size * (first - box_cox(2.0 - power))
    }

    /// A sum over the number of amounts, of its chance times the gamma density of their total.
    fn saturated_log_likelihood(&self, power: f64, target: f64, precision: f64) -> f64 {
        if target == 0.0 {
            return 0.0;
        }
        let sum = Sum::new(power, target, precision.recip());
        let ln_density =
            |n: f64| ln_poisson(n * sum.shape, sum.rate * sum.shape) + (n * sum.shape / target).ln();
        sum.ln_series(|n| ln_poisson(n, sum.rate) + ln_density(n), |_| 1.0)
    }

    fn cdf(&self, power: f64, value: f64, mean: f64, dispersion: f64, _: f64) -> f64 {
        let sum = Sum::new(power, mean, dispersion);
        let in_scales = value / mean * sum.rate * sum.shape;
        (-sum.rate).exp()
            + sum.ln_series(|n| ln_poisson(n, sum.rate), |n| gamma_cdf(n * sum.shape, in_scales)).exp()
    }
}

#[derive(Clone, Copy)]
struct LogLink {
    power: f64,
}

impl Loss for LogLink {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let (rise, fall) = (2.0 - self.power, self.power - 1.0);
        let (rising, falling) = (exp(rise * score), target * exp(-fall * score));
        Point {
            value: rising / rise + falling / fall,
            gradient: rising - falling,
            hessian: rise * rising + fall * falling,
        }
    }
}

/// The mean number of amounts in a sum, and the gamma shape of each.
struct Sum {
    rate: f64,
    shape: f64,
}

impl Sum {
    fn new(power: f64, mean: f64, dispersion: f64) -> Self {
        Self {
            rate: mean.powf(2.0 - power) / (dispersion * (2.0 - power)),
            shape: (2.0 - power) / (power - 1.0),
        }
    }

    /// ln Σ exp(`ln_term`) · `factor` over 1, 2, ... amounts, outwards from the likeliest number. Where the
    /// terms are a wide bell, two in each standard deviation give their sum to rounding.
    fn ln_series(&self, ln_term: impl Fn(f64) -> f64, factor: impl Fn(f64) -> f64) -> f64 {
        let centre = self.rate.round().max(1.0);
        let stride = (0.5 * (self.rate / (1.0 + self.shape)).sqrt()).floor().max(1.0);
        let top = [centre - 1.0, centre, centre + 1.0]
            .map(|n| ln_term(n.max(1.0)))
            .into_iter()
            .fold(f64::MIN, f64::max);
        let side = |first: f64, step: f64| -> f64 {
            let numbers = (0..MOST_TERMS).map(|k| first + step * f64::from(k)).take_while(|&n| n >= 1.0);
            let terms = numbers.map(|n| (n, ln_term(n) - top));
            let counted = terms.take_while(|&(n, ln)| ln > NEGLIGIBLE || n == centre);
            counted.map(|(n, ln)| ln.exp() * factor(n)).sum()
        };
        top + (stride * (side(centre, stride) + side(centre - stride, -stride))).ln()
    }
}

/// Of any `count` above 0, whole or not.
fn ln_poisson(count: f64, mean: f64) -> f64 {
    count - mean - x_ln_ratio(count, mean) - stirling_gap(count)
}
