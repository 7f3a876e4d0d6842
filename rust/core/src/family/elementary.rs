//! Exponential and logarithm as plain arithmetic, which vectorises where a library call cannot.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

/// ln 2 in two parts. The first has trailing zeros, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding 1.5 · 2⁵² rounds a number to an integer, and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

const EXP_SERIES: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

const ATANH_SERIES: [f64; 12] = {
    let mut terms = [0.0; 12];
    let mut k = 0;
    while k < terms.len() {
        terms[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    terms
};

/// Even and odd powers run as two chains, which halves the latency. `N` is even.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, terms: &[f64; N]) -> f64 {
    let (square, mut even, mut odd) = (x * x, terms[N - 2], terms[N - 1]);
    for k in (0..N / 2 - 1).rev() {
        even = even * square + terms[2 * k];
        odd = odd * square + terms[2 * k + 1];
    }
    even + x * odd
}

/// eˣ to a few units in the last place. It stays finite and positive: x is held to ±708.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-708.0, 708.0);
    let shifted = x * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    polynomial(rest, &EXP_SERIES) * power
}

/// ln(1 + x) for x in [0, 1], to a few units in the last place.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let (above, below, offset) = match x > SQRT_2 - 1.0 {
        true => (x - 1.0, x + 3.0, LN_2),
        false => (x, x + 2.0, 0.0),
    };
    let ratio = above / below;
    offset + ratio * polynomial(ratio * ratio, &ATANH_SERIES)
}

/// ln x for x of 0 or more, to a few units in the last place.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const TWO_TO_54: f64 = (1u64 << 54) as f64;
    let (normal, scaling) = if x < f64::MIN_POSITIVE { (x * TWO_TO_54, 54.0) } else { (x, 0.0) };
    // The exponent of x · √2, which leaves a factor between 1/√2 and √2.
    let biased = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let factor = f64::from_bits(normal.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased) - ROUNDER - 1023.0 - scaling;
    let ratio = (factor - 1.0) / (factor + 1.0);
    let value =
        exponent * LN_2_HIGH + (exponent * LN_2_LOW + ratio * polynomial(ratio * ratio, &ATANH_SERIES));
    let beyond = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if x > 0.0 && x < f64::INFINITY { value } else { beyond }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_match_the_standard_library() {
        for k in -70_000..=70_000 {
            let x = f64::from(k) * 0.010_03;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            let small = (-x.abs()).exp();
            assert!((ln_1p(small) / small.ln_1p() - 1.0).abs() < 1e-15, "ln_1p({small})");
            for y in [x.exp(), 1.0 + small, small * 1e-10] {
                assert!((ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs(), "ln({y})");
            }
        }
        assert_eq!([0.0, f64::INFINITY].map(ln), [f64::NEG_INFINITY, f64::INFINITY]);
    }
}
