//! How a score becomes a mean, and back.

use serde::{Deserialize, Serialize};

use super::elementary::exp;
use super::special::{normal_cdf, normal_density, normal_quantile};
use crate::runtime::simd::vectorised;

/// No probability comes closer to 0 or 1, so that logarithms and ratios stay finite.
const LEAST_PROBABILITY: f64 = 1e-300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Identity,
    Log,
    Logit,
    Probit,
    Cloglog,
    Inverse,
}

/// A mean, with 1 − mean to full precision.
#[derive(Debug, Clone, Copy)]
pub struct Mean {
    pub value: f64,
    pub complement: f64,
}

impl From<f64> for Mean {
    fn from(value: f64) -> Self {
        Self { value, complement: 1.0 - value }
    }
}

impl Mean {
    fn probability(value: f64, complement: f64) -> Self {
        let least = LEAST_PROBABILITY;
        Self { value: value.clamp(least, 1.0), complement: complement.clamp(least, 1.0) }
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct LinkDescription {
    pub name: Link,
    /// Of a regression, where the link names it whatever the family.
    pub title: Option<&'static str>,
    /// What a score is, where `{mean}` stands for the family's word for its mean.
    pub score: &'static str,
    /// What the exponential of a coefficient is, where `{ratio}` stands for a ratio of the family's means.
    pub ratio: Option<&'static str>,
    /// Whether the logarithm of an exposure can be added to the score.
    pub takes_exposure: bool,
    /// Whether the mean rises with the score.
    pub is_increasing: bool,
}

impl Link {
    pub const ALL: [Self; 6] =
        [Self::Identity, Self::Log, Self::Logit, Self::Probit, Self::Cloglog, Self::Inverse];

    pub fn description(self) -> LinkDescription {
        let (title, score, ratio, takes_exposure) = match self {
            Self::Identity => (None, "prediction", None, false),
            Self::Log => (None, "log-{mean}", Some("{ratio}"), true),
            Self::Logit => (Some("logistic regression"), "log-odds", Some("odds_ratio"), false),
            Self::Probit => (Some("probit regression"), "probit", None, false),
            Self::Cloglog => (None, "complementary log-log", Some("hazard_ratio"), true),
            Self::Inverse => (None, "inverse {mean}", None, false),
        };
        let is_increasing = self.at(1.0).1 > 0.0;
        LinkDescription { name: self, title, score, ratio, takes_exposure, is_increasing }
    }

    /// The link itself. It is infinite at the ends of its range.
    pub fn score(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Log => mean.ln(),
            Self::Logit => mean.ln() - (-mean).ln_1p(),
            Self::Probit => normal_quantile(mean),
            Self::Cloglog => (-(-mean).ln_1p()).ln(),
            Self::Inverse => mean.recip(),
        }
    }

    /// The inverse link.
    #[inline(always)]
    pub fn mean(self, score: f64) -> f64 {
        match self {
            Self::Identity => score,
            Self::Log => exp(score),
            Self::Logit => {
                let odds = exp(-score.abs());
                (if score < 0.0 { odds } else { 1.0 }) / (1.0 + odds)
            }
            Self::Probit => normal_cdf(score),
            Self::Cloglog => -(-exp(score)).exp_m1(),
            Self::Inverse => score.recip(),
        }
    }

    /// Turns a block of scores into their means.
    pub fn means(self, scores: &mut [f64]) {
        vectorised!(|| match self {
            Self::Identity => {}
            Self::Log => scores.iter_mut().for_each(|score| *score = Self::Log.mean(*score)),
            Self::Logit => scores.iter_mut().for_each(|score| *score = Self::Logit.mean(*score)),
            Self::Probit | Self::Cloglog | Self::Inverse => {
                scores.iter_mut().for_each(|score| *score = self.mean(*score));
            }
        });
    }

    /// The mean, its derivative in the score, and the derivative of the logarithm of that derivative.
    pub fn at(self, score: f64) -> (Mean, f64, f64) {
        let value = self.mean(score);
        match self {
            Self::Identity => (value.into(), 1.0, 0.0),
            Self::Log if score.abs() < 1e-3 => (Mean { value, complement: -score.exp_m1() }, value, 1.0),
            Self::Log => (value.into(), value, 1.0),
            Self::Logit => {
                let mean = Mean::probability(value, self.mean(-score));
                (mean, mean.value * mean.complement, mean.complement - mean.value)
            }
            Self::Probit => (Mean::probability(value, self.mean(-score)), normal_density(score), -score),
            Self::Cloglog => {
                let (hazard, survival) = (exp(score), (-exp(score)).exp());
                (Mean::probability(value, survival), hazard * survival, 1.0 - hazard)
            }
            Self::Inverse => (value.into(), -value * value, -2.0 * value),
        }
    }

    /// The change in a score that changes a mean of about `size` by a like share of itself.
    pub fn unit(self, size: f64) -> f64 {
        match self {
            Self::Identity | Self::Inverse if size > 0.0 => self.score(size),
            Self::Identity | Self::Inverse | Self::Log | Self::Logit | Self::Probit | Self::Cloglog => 1.0,
        }
    }

    /// The most that one unit of score changes the logarithm of a mean, or of its complement, that is
    /// not yet lost in rounding. None if no mean is reached only at an infinite score.
    pub fn tail_steepness(self) -> Option<f64> {
        match self {
            Self::Log | Self::Logit => Some(1.0),
            Self::Probit => Some(8.0),
            Self::Cloglog => Some(40.0),
            Self::Identity | Self::Inverse => None,
        }
    }
}
