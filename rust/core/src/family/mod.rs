//! Families and links, shared by linear, penalised, additive and boosted models.
//!
//! A model produces a score; the [`Link`] turns it into a mean; the [`Family`] says how likely the
//! target is at that mean. A family is one file in [`distributions`].

mod classes;
mod distribution;
mod distributions;
pub mod elementary;
mod likelihood;
mod link;
mod loss;
mod shape;
pub mod special;
#[cfg(test)]
mod tests;
mod totals;

use serde::{Deserialize, Serialize};

use crate::runtime::simd::vectorised;
use crate::{Error, Result, ensure};
pub use classes::{probabilities, softmax, softmax_by_class};
use distribution::Distribution;
pub use distribution::{Description, Dispersion, Range, Shape};
use distributions::REGISTERED;
pub use distributions::binomial::Logistic;
pub use distributions::gaussian::Squared;
pub use distributions::poisson::Poisson;
pub use likelihood::Likelihood;
pub use link::{Link, LinkDescription, Mean};
pub use loss::{Loss, Point, Points, Quantile};
pub use totals::TargetTotals;

/// A distribution with its link and its shape. It is read from a name, or from a [`Specification`].
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Specification")]
pub struct Family {
    distribution: &'static dyn Distribution,
    link: Link,
    shape: f64,
}

/// A link or shape that is left out is the family's default.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Specification {
    pub name: String,
    pub link: Option<Link>,
    pub shape: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Name(String),
    InFull(Specification),
}

impl Family {
    pub const GAUSSIAN: Self =
        Self { distribution: &distributions::gaussian::Gaussian, link: Link::Identity, shape: 0.0 };
    pub const BINOMIAL: Self =
        Self { distribution: &distributions::binomial::Binomial, link: Link::Logit, shape: 0.0 };

    pub fn all() -> impl Iterator<Item = &'static Description> {
        REGISTERED.iter().map(|distribution| distribution.description())
    }

    pub fn new(name: &str, link: Option<Link>, shape: Option<f64>) -> Result<Self> {
        let found = REGISTERED.iter().find(|distribution| distribution.description().name == name);
        let &distribution = found.ok_or_else(|| Error::Invalid(format!("there is no family {name:?}")))?;
        let description = distribution.description();
        let link = link.unwrap_or(description.links[0]);
        ensure!(description.links.contains(&link), "the {name} family does not take the link {link:?}");
        let Some(Shape { name, range, default, .. }) = description.shape else {
            ensure!(shape.is_none(), "the {name} family has no shape");
            return Ok(Self { distribution, link, shape: 0.0 });
        };
        let shape = shape.unwrap_or(default);
        ensure!(range.contains(shape), "{name} must be {range}, but it is {shape}");
        Ok(Self { distribution, link, shape })
    }

    pub fn description(self) -> &'static Description {
        self.distribution.description()
    }

    pub fn link(self) -> Link {
        self.link
    }

    pub fn shape(self) -> Option<f64> {
        self.description().shape.map(|_| self.shape)
    }

    /// The power p, if the variance is meanᵖ. Dividing the target and the mean by c then divides the
    /// deviance by c²⁻ᵖ.
    pub fn variance_power(self) -> Option<f64> {
        self.distribution.variance_power(self.shape)
    }

    /// Whether the loss's own Hessian is the expected one, whatever the target.
    pub fn is_canonical(self) -> bool {
        let is_natural = |score: f64| {
            let (mean, slope, _) = self.link.at(score);
            (slope.abs() / self.variance(mean) - 1.0).abs() < 1e-12
        };
        [0.3, 0.7].into_iter().all(|mean| is_natural(self.link.score(mean)))
    }

    pub fn check(self, targets: &[f64]) -> Result<()> {
        let &Description { name, targets: range, .. } = self.description();
        ensure!(targets.iter().all(|&y| range.contains(y)), "y must be {range} in the {name} family");
        Ok(())
    }

    /// The valid targets, low and high, that only an infinite score fits perfectly; NaN for an end of the
    /// range that is not such.
    pub fn unreachable_targets(self) -> [f64; 2] {
        let range = self.description().targets;
        let is_unreachable = |end: f64| {
            self.link.tail_steepness().is_some() && range.contains(end) && self.link.score(end).is_infinite()
        };
        [range.low, range.high].map(|end| if is_unreachable(end) { end } else { f64::NAN })
    }

    /// The valid targets, low and high, that a finite score fits perfectly and cannot go beyond; NaN for an
    /// end of the range that is not such.
    pub fn reachable_ends(self) -> [f64; 2] {
        let range = self.description().targets;
        let is_reachable = |end: f64| range.contains(end) && self.link.score(end).is_finite();
        [range.low, range.high].map(|end| if is_reachable(end) { end } else { f64::NAN })
    }

    /// Whether some targets leave no finite estimate.
    pub fn can_be_separated(self) -> bool {
        self.unreachable_targets().iter().any(|end| !end.is_nan())
    }

    /// The score of the model without terms. With offsets it may be only near the best one. It is
    /// finite even if every target lies at one end of the range.
    pub fn start(self, totals: &TargetTotals) -> f64 {
        let (mean, size) = (totals.target / totals.weight, totals.size / totals.weight);
        // A Gaussian mean can be one that the link never gives.
        let score = [mean, size].map(|mean| self.link.score(mean));
        let score = score
            .into_iter()
            .find(|score| score.is_finite())
            .unwrap_or_else(|| self.link.score(mean.clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON)));
        match self.link.description().takes_exposure {
            true => score - (totals.exposure / totals.weight).ln(),
            false => score - totals.offset / totals.weight,
        }
    }

    /// For a block of rows: the loss, which is half the unit deviance plus [`Self::least_losses`], its
    /// gradient, and a Hessian that is never negative: the loss's own under the default link, and the
    /// expected one under any other. A score whose mean is not valid has an infinite loss.
    pub fn derivatives(self, scores: &[f64], targets: &[f64], points: Points) {
        if self.has_default_link() {
            return self.distribution.derivatives(self.shape, scores, targets, points);
        }
        let [values, gradients, hessians] = points;
        for (i, (&score, &target)) in scores.iter().zip(targets).enumerate() {
            let (mean, slope, _) = self.link.at(score);
            let per_variance = slope / self.variance(mean);
            (values[i], gradients[i], hessians[i]) = match is_valid(self.description().targets, mean) {
                true => {
                    let value = 0.5 * self.deviance(target, mean);
                    (value, -residual(target, mean) * per_variance, slope * per_variance)
                }
                false => (f64::INFINITY, 0.0, 0.0),
            };
        }
    }

    /// As [`Self::derivatives`], with the expected Hessian under every link.
    pub fn expected_derivatives(
        self,
        scores: &[f64],
        targets: &[f64],
        [values, gradients, hessians]: Points,
    ) {
        self.derivatives(scores, targets, [values, gradients, hessians]);
        if self.link == Link::Log && self.variance_power() == Some(2.0) {
            hessians[..scores.len()].fill(1.0);
        } else if self.has_default_link() && !self.is_canonical() {
            // The Hessian is linear in the target, so its expectation is its value at the mean.
            let mut room = [scores; 3].concat();
            let (means, unused) = room.split_at_mut(scores.len());
            let (values, gradients) = unused.split_at_mut(scores.len());
            self.link.means(means);
            self.derivatives(scores, means, [values, gradients, hessians]);
        }
    }

    /// For a block of rows, the loss of a perfect prediction.
    pub fn least_losses(self, targets: &[f64], losses: &mut [f64]) {
        if !self.has_default_link() {
            return losses.fill(0.0);
        }
        let score = |y: f64| self.link.score(y).clamp(-1e300, 1e300);
        // Most targets are one of these, and the link is slow beside the loss.
        let [at_0, at_1] = [0.0, 1.0].map(score);
        let scores = Vec::from_iter(targets.iter().map(|&y| {
            if y == 0.0 {
                at_0
            } else if y == 1.0 {
                at_1
            } else {
                score(y)
            }
        }));
        self.derivatives(&scores, targets, [losses, &mut scores.clone(), &mut scores.clone()]);
    }

    /// The expected Hessian at a score, and its derivative in the score.
    pub fn information(self, score: f64) -> (f64, f64) {
        let (mean, slope, bend) = self.link.at(score);
        let (variance, variance_slope) = self.distribution.variance(self.shape, mean);
        let per_variance = slope / variance;
        (slope * per_variance, slope * per_variance * (2.0 * bend - per_variance * variance_slope))
    }

    /// At a dispersion of 1.
    pub fn variance(self, mean: Mean) -> f64 {
        self.distribution.variance(self.shape, mean).0.max(f64::MIN_POSITIVE)
    }

    /// The unit deviance. It is infinite where the mean cannot give the target.
    pub fn deviance(self, target: f64, mean: Mean) -> f64 {
        let deviance = self.distribution.deviance(self.shape, target, mean);
        deviance_within(self.description().targets, target, mean, deviance)
    }

    /// For a block of rows: [`Self::deviance`], and the square of Pearson's residual.
    pub fn residual_squares(self, scores: &[f64], targets: &[f64], [deviances, pearsons]: [&mut [f64]; 2]) {
        let range = self.description().targets;
        let means: Vec<Mean> = if range.high.is_finite() {
            scores.iter().map(|&score| self.link.at(score).0).collect()
        } else {
            let mut values = scores.to_vec();
            self.link.means(&mut values);
            values.into_iter().map(Mean::from).collect()
        };
        self.distribution.deviances(self.shape, targets, &means, [deviances, pearsons]);
        vectorised!(|| {
            for ((deviance, pearson), (&y, &mean)) in
                deviances.iter_mut().zip(pearsons).zip(targets.iter().zip(&means))
            {
                *deviance = deviance_within(range, y, mean, *deviance);
                *pearson = residual(y, mean).powi(2) / pearson.max(f64::MIN_POSITIVE);
            }
        });
    }

    /// [`Self::saturated_log_likelihood`] for a block of rows, in place of their precisions.
    pub fn saturated_log_likelihoods(self, targets: &[f64], precisions: &mut [f64]) {
        self.distribution.saturated_log_likelihoods(self.shape, targets, precisions);
    }

    /// Less `precision` times half the unit deviance, this is the log-likelihood of a target whose
    /// variance is [`Self::variance`] divided by `precision`.
    pub fn saturated_log_likelihood(self, target: f64, precision: f64) -> f64 {
        self.distribution.saturated_log_likelihood(self.shape, target, precision)
    }

    /// The chance that a new target is at most `value`, where its variance is `dispersion` times
    /// [`Self::variance`]. For a share, `value` is a number of successes in `trials`. A mean beyond an
    /// end of the range counts as that end.
    pub fn cdf(self, value: f64, mean: f64, dispersion: f64, trials: f64) -> f64 {
        let Range { low, high, .. } = self.description().targets;
        if value.is_nan() || mean.is_nan() || dispersion.is_nan() {
            f64::NAN
        } else if value < low || value.is_infinite() {
            f64::from(value > low)
        } else if mean <= low || mean >= high || dispersion == 0.0 {
            f64::from(value >= trials * mean.clamp(low, high))
        } else {
            self.distribution.cdf(self.shape, value, mean, dispersion, trials).clamp(0.0, 1.0)
        }
    }

    fn has_default_link(self) -> bool {
        self.link == self.description().links[0]
    }
}

#[inline(always)]
fn is_valid(Range { low, high, .. }: Range, Mean { value, complement }: Mean) -> bool {
    (value > low) & ((value < high) | ((value == high) & (complement > 0.0)))
}

/// A distribution's `deviance`, which holds only for a valid mean.
#[inline(always)]
fn deviance_within(range: Range, target: f64, mean: Mean, deviance: f64) -> f64 {
    let beyond = if target == mean.value { 0.0 } else { f64::INFINITY };
    if is_valid(range, mean) { deviance.max(0.0) } else { beyond }
}

/// target − mean, which keeps its digits where both are near 1.
#[inline(always)]
pub fn residual(target: f64, mean: Mean) -> f64 {
    if target == 1.0 { mean.complement } else { target - mean.value }
}

impl TryFrom<Written> for Family {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        match written {
            Written::Name(name) => Self::new(&name, None, None),
            Written::InFull(Specification { name, link, shape }) => Self::new(&name, link, shape),
        }
    }
}

impl From<Family> for Specification {
    fn from(family: Family) -> Self {
        Self { name: family.description().name.into(), link: Some(family.link), shape: family.shape() }
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        (self.description().name, self.link, self.shape)
            == (other.description().name, other.link, other.shape)
    }
}

impl std::fmt::Debug for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        Specification::from(*self).fmt(out)
    }
}
