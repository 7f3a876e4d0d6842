//! What one family's file supplies. Everything else about a family is derived from this.

use serde::Serialize;

use super::{Link, Mean, Points};
use crate::runtime::simd::vectorised;

/// `shape` is the value of the family's [`Shape`], and means nothing to a family without one.
pub trait Distribution: Sync {
    fn description(&self) -> &'static Description;

    /// For a block of rows under the default link: half the unit deviance, up to any function of the
    /// target alone, and its derivatives. It must be convex in the score.
    fn derivatives(&self, shape: f64, scores: &[f64], targets: &[f64], points: Points);

    /// The variance at a dispersion of 1, and its derivative in the mean.
    fn variance(&self, shape: f64, mean: Mean) -> (f64, f64);

    /// The power p, if the variance is meanᵖ. A change of the target's units then changes no fit.
    fn variance_power(&self, shape: f64) -> Option<f64>;

    /// The unit deviance.
    fn deviance(&self, shape: f64, target: f64, mean: Mean) -> f64;

    /// The log-likelihood of a target at a mean equal to it, where its variance is that of
    /// [`Self::variance`] divided by `precision`. For a count, the target is the mean of that many.
    fn saturated_log_likelihood(&self, shape: f64, target: f64, precision: f64) -> f64;

    /// [`Self::saturated_log_likelihood`] for a block of rows, in place of their precisions.
    fn saturated_log_likelihoods(&self, shape: f64, targets: &[f64], precisions: &mut [f64]) {
        for (cell, &target) in precisions.iter_mut().zip(targets) {
            *cell = self.saturated_log_likelihood(shape, target, *cell);
        }
    }

    /// For a block of rows, [`Self::deviance`] and [`Self::variance`]. It vectorises where they are inlined.
    fn deviances(
        &self,
        shape: f64,
        targets: &[f64],
        means: &[Mean],
        [deviances, variances]: [&mut [f64]; 2],
    ) {
        vectorised!(|| {
            for ((deviance, variance), (&y, &mean)) in
                deviances.iter_mut().zip(variances).zip(targets.iter().zip(means))
            {
                (*deviance, *variance) = (self.deviance(shape, y, mean), self.variance(shape, mean).0);
            }
        });
    }

    /// The chance that a new target is at most `value`, which is not below the range, where its variance
    /// is `dispersion` times that of the family. Only a share has `trials`, and `value` then counts successes.
    fn cdf(&self, shape: f64, value: f64, mean: f64, dispersion: f64, trials: f64) -> f64;
}

#[derive(Debug, Serialize)]
pub struct Description {
    pub name: &'static str,
    /// Of a regression, as it reads inside a sentence.
    pub title: &'static str,
    /// The default comes first.
    pub links: &'static [Link],
    /// The valid targets. Valid means lie strictly inside.
    pub targets: Range,
    /// What a target is, with its article.
    pub noun: &'static str,
    /// What the mean is called, and the ratio of two.
    pub mean: &'static str,
    pub ratio: &'static str,
    /// Whether a target is a count, or the mean of several.
    pub is_discrete: bool,
    pub dispersion: Dispersion,
    pub shape: Option<Shape>,
}

/// The factor on the variance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dispersion {
    /// A parameter of the likelihood.
    Estimated,
    /// 1 in the likelihood, while errors allow for more.
    AtLeastOne,
    One,
}

/// A parameter of the variance function.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Shape {
    pub name: &'static str,
    pub range: Range,
    pub default: f64,
    /// Whether a fit estimates it where it is not given, starting from `default`.
    pub is_estimated: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    /// Whether its finite ends belong to it.
    pub is_closed: bool,
}

impl Range {
    pub const REAL: Self = Self::open(f64::NEG_INFINITY, f64::INFINITY);
    pub const POSITIVE: Self = Self::open(0.0, f64::INFINITY);
    pub const NON_NEGATIVE: Self = Self { is_closed: true, ..Self::POSITIVE };

    pub const fn open(low: f64, high: f64) -> Self {
        Self { low, high, is_closed: false }
    }

    #[inline]
    pub fn contains(self, value: f64) -> bool {
        let is_within = self.low <= value && value <= self.high && value.is_finite();
        is_within && (self.is_closed || (value != self.low && value != self.high))
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { low, high, is_closed } = *self;
        match (low.is_finite(), high.is_finite(), is_closed) {
            (true, true, true) => write!(out, "from {low} to {high}"),
            (true, true, false) => write!(out, "between {low} and {high}"),
            (true, false, true) => write!(out, "{low} or more"),
            (true, false, false) => write!(out, "above {low}"),
            (false, true, true) => write!(out, "{high} or less"),
            (false, true, false) => write!(out, "below {high}"),
            (false, false, _) => write!(out, "finite"),
        }
    }
}
