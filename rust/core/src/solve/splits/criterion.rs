//! What makes one split better than another, for every kind of tree.
//!
//! A group of rows is known by its weight and, for each output, the weighted sum of its targets.
//! A number is one output; two classes are one output, the second class; more classes are one
//! output each. In boosting the weight is the sum of Hessians and the sum that of gradients.

use std::f64::consts::LOG2_E;
use std::ops::{Add, AddAssign, Sub};

use serde::Deserialize;

use crate::data::sort_key;
use crate::family::elementary::ln_1p;

/// A group of rows, in one output.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sums {
    pub weight: f64,
    pub sum: f64,
}

impl Add for Sums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { weight: self.weight + other.weight, sum: self.sum + other.sum }
    }
}

impl AddAssign for Sums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { weight: self.weight - other.weight, sum: self.sum - other.sum }
    }
}

/// A group's score is minus its loss as a leaf, plus an amount that adds up over rows and so
/// cancels in a gain. With several outputs it is their [`Self::term`]s, [`Self::merge`]d.
pub trait Criterion: Copy + Send + Sync {
    fn term(self, group: Sums) -> f64;

    /// Starts from 0.
    #[inline(always)]
    fn merge(self, score: f64, term: f64) -> f64 {
        score + term
    }

    /// The score where there is one output. By default, the rest of the weight is the first class.
    #[inline(always)]
    fn score(self, group: Sums) -> f64 {
        self.merge(self.term(group), self.term(Sums { sum: group.weight - group.sum, ..group }))
    }

    /// The loss that a split removes, where there is one output. Both sides must have weight.
    #[inline(always)]
    fn gain(self, left: Sums, right: Sums) -> f64 {
        self.score(left) + self.score(right) - self.score(left + right)
    }
}

/// Σ w·(y − value)² + `l2`·value². The score is sum²/(weight + `l2`), which is Newton's G²/(H + λ).
#[derive(Debug, Clone, Copy, Default)]
pub struct SquaredError {
    pub l2: f64,
}

impl Criterion for SquaredError {
    #[inline(always)]
    fn term(self, group: Sums) -> f64 {
        group.sum * group.sum / (group.weight + self.l2)
    }

    #[inline(always)]
    fn score(self, group: Sums) -> f64 {
        self.term(group)
    }

    /// The three scores over one denominator: a single division, and no large terms that cancel.
    #[inline(always)]
    fn gain(self, left: Sums, right: Sums) -> f64 {
        let (a, b) = (left.weight + self.l2, right.weight + self.l2);
        let (by_left, by_right) = (left.sum * b, right.sum * a);
        let shrinkage = self.l2 * (left.sum * by_left + right.sum * by_right);
        ((by_left - by_right) * (by_left - by_right) - shrinkage) / (a * b * (a + b - self.l2))
    }
}

/// Weight × (1 − Σ share²): the squared error of the class indicators.
#[derive(Debug, Clone, Copy)]
pub struct Gini;

impl Criterion for Gini {
    #[inline(always)]
    fn term(self, group: Sums) -> f64 {
        SquaredError::default().term(group)
    }

    #[inline(always)]
    fn gain(self, left: Sums, right: Sums) -> f64 {
        2.0 * SquaredError::default().gain(left, right)
    }
}

/// Weight × entropy, in bits.
#[derive(Debug, Clone, Copy)]
pub struct Entropy;

impl Criterion for Entropy {
    #[inline(always)]
    fn term(self, group: Sums) -> f64 {
        if group.sum > 0.0 { group.sum * log2(group.sum / group.weight) } else { 0.0 }
    }
}

/// For positive x, as arithmetic that vectorises.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    let exponent = (x.to_bits() >> 52) as i32 - 1023;
    let mantissa = f64::from_bits(x.to_bits() & FRACTION | 1f64.to_bits());
    f64::from(exponent) + LOG2_E * ln_1p(mantissa - 1.0)
}

/// The weight outside the commonest class.
#[derive(Debug, Clone, Copy)]
pub struct ErrorRate;

impl Criterion for ErrorRate {
    #[inline(always)]
    fn term(self, group: Sums) -> f64 {
        group.sum
    }

    #[inline(always)]
    fn merge(self, score: f64, term: f64) -> f64 {
        if term > score { term } else { score }
    }
}

/// A criterion by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Impurity {
    SquaredError,
    Gini,
    Entropy,
    Error,
}

/// Evaluates the expression with the [`Criterion`] that an [`Impurity`] names, so that the choice
/// is made outside any loop in it.
macro_rules! with_criterion {
    ($impurity:expr, |$criterion:ident| $body:expr) => {{
        use $crate::solve::splits::criterion::{Entropy, ErrorRate, Gini, Impurity, SquaredError};
        match $impurity {
            Impurity::SquaredError => with_criterion!(@ $criterion, SquaredError::default(), $body),
            Impurity::Gini => with_criterion!(@ $criterion, Gini, $body),
            Impurity::Entropy => with_criterion!(@ $criterion, Entropy, $body),
            Impurity::Error => with_criterion!(@ $criterion, ErrorRate, $body),
        }
    }};
    (@ $criterion:ident, $value:expr, $body:expr) => {{
        let $criterion = $value;
        $body
    }};
}
pub(crate) use with_criterion;

/// Gains within this fraction of each other differ by rounding alone.
pub const TIE: f64 = 1e-10;

/// The tie rule: a later candidate must gain clearly more, so ties go to the first column and
/// the lowest threshold, in any units. `best` may be −∞.
#[inline(always)]
pub fn beats(gain: f64, best: f64) -> bool {
    gain - TIE * gain.abs() > best
}

/// Sorts levels by sum/(weight + `smoothing`), and equal ones by code. `keys` is scratch space.
///
/// With one output and no smoothing, the best set of levels is a prefix of this order under every
/// criterion here (Fisher 1958; Breiman et al. 1984, theorem 4.5).
#[inline]
pub fn order_levels(levels: &mut [u32], smoothing: f64, keys: &mut Vec<i128>, sums_of: impl Fn(u32) -> Sums) {
    keys.clear();
    keys.extend(levels.iter().map(|&level| {
        let Sums { weight, sum } = sums_of(level);
        i128::from(sort_key(sum / (weight + smoothing) + 0.0)) << 64 | i128::from(level)
    }));
    keys.sort_unstable();
    levels.iter_mut().zip(keys).for_each(|(level, key)| *level = *key as u32);
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEFT: Sums = Sums { weight: 4.0, sum: 1.0 };
    const RIGHT: Sums = Sums { weight: 6.0, sum: 6.0 };

    #[test]
    fn gains_are_the_fall_in_each_impurity() {
        let bits = |p: f64| -p * p.log2() - (1.0 - p) * (1.0 - p).log2();
        assert!((Gini.gain(LEFT, RIGHT) - (10.0 * 0.42 - 4.0 * 0.375)).abs() < 1e-14);
        assert!((Entropy.gain(LEFT, RIGHT) - (10.0 * bits(0.7) - 4.0 * bits(0.25))).abs() < 1e-14);
        assert_eq!(ErrorRate.gain(LEFT, RIGHT), 2.0);
    }

    #[test]
    fn the_newton_gain_is_the_difference_of_scores() {
        let expected = 1.0 / 6.0 + 36.0 / 8.0 - 49.0 / 12.0;
        assert!((SquaredError { l2: 2.0 }.gain(LEFT, RIGHT) - expected).abs() < 1e-14);
    }

    #[test]
    fn rounding_does_not_break_a_tie() {
        assert!(!beats(0.1 + 0.2, 0.3) && beats(3.001e-30, 3e-30) && beats(0.0, f64::NEG_INFINITY));
    }
}
