//! Inverting a distribution function that is costly to evaluate.

use std::f64::consts::FRAC_PI_2;

const MOST_STEPS: usize = 200;
/// In standard deviations. A quantile that lies further from its start is infinite.
const FARTHEST: f64 = 1e12;
/// In normal scores. The secant step that follows leaves an error of about the 1.6th power of this.
const TOLERANCE: f64 = 1e-8;

/// Pólya's approximation to the normal quantile. It is smooth, and within 11% of the true one.
pub fn normal_score(probability: f64) -> f64 {
    let (tail, centred) = (probability.clamp(1e-300, 1.0 - 1e-16), 2.0 * probability - 1.0);
    let logarithm = match centred.abs() < 0.5 {
        true => (-centred * centred).ln_1p(),
        false => (4.0 * tail * (1.0 - tail)).ln(),
    };
    (-FRAC_PI_2 * logarithm).sqrt().copysign(centred)
}

/// Where a rising `chance` is `probability`; infinite if it never is.
///
/// The secant method runs on normal scores, which are nearly straight with the slope 1 / `deviation`.
/// Steps at most double the distance from `start` until the root is bracketed, and then fall back on
/// bisection whenever they stop shrinking.
pub fn invert(chance: impl Fn(f64) -> f64, probability: f64, start: f64, deviation: f64) -> f64 {
    let target = normal_score(probability);
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    let (mut x, mut last, mut steps) = (start, None, [f64::INFINITY; 2]);
    for _ in 0..MOST_STEPS {
        let gap = normal_score(chance(x)) - target;
        if gap == 0.0 || gap.is_nan() {
            return x + gap;
        }
        *(if gap < 0.0 { &mut low } else { &mut high }) = x;
        let secant = x - gap * last.map_or(deviation, |(before, its_gap)| (x - before) / (gap - its_gap));
        let is_inside = low < secant && secant < high;
        if gap.abs() < TOLERANCE && (last.is_some() || !is_inside) {
            return if is_inside { secant } else { x };
        }
        let (is_bracketed, reach) = ((high - low).is_finite(), 2.0 * deviation + (x - start).abs());
        let next = match is_bracketed {
            true if is_inside && (secant - x).abs() < steps[0] / 2.0 => secant,
            true => low.midpoint(high),
            false if is_inside && (secant - x).abs() < reach => secant,
            false if reach > FARTHEST * deviation => return f64::INFINITY.copysign(-gap),
            false => x - reach.copysign(gap),
        };
        if next == low || next == high {
            break;
        }
        (last, steps, x) = (Some((x, gap)), [steps[1], (next - x).abs()], next);
    }
    x
}

/// The least whole number from 0 on at which a rising `chance` reaches `probability`.
pub fn invert_discrete(chance: impl Fn(f64) -> f64, probability: f64, start: f64) -> f64 {
    let (mut low, mut high) = (-1.0, f64::INFINITY);
    let (mut x, mut step) = (start.round().max(0.0), (start * f64::EPSILON).ceil().max(1.0));
    while low < x && x < high {
        let is_reached = chance(x) >= probability;
        *(if is_reached { &mut high } else { &mut low }) = x;
        let next = if is_reached { x - step } else { x + step };
        (x, step) = (if low < next && next < high { next } else { low.midpoint(high).floor() }, 2.0 * step);
    }
    high
}
