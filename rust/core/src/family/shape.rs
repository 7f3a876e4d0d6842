//! The maximum-likelihood estimate of a family's shape, at given means.

use super::Family;
use crate::Result;
use crate::data::Weights;

/// The step of the central differences, in the logarithm of the shape.
const DIFFERENCE: f64 = 2e-4;
/// The part of the likelihood that no mean changes is worked out once for each count below this.
const SMALL_COUNTS: u32 = 64;
const LONGEST_STEP: f64 = 2.0;
const MOST_STEPS: usize = 100;
/// The search ends where a longest step would add less than this to a row's log-likelihood. The
/// likelihood may rise for ever towards a limit, as the negative binomial's does towards Poisson's.
const NEGLIGIBLE_GAIN: f64 = 1e-8;

impl Family {
    /// A function from a row's target and mean to the first two derivatives of its log-likelihood in the
    /// logarithm of the shape.
    pub fn shape_derivatives(self) -> impl Fn(f64, f64) -> [f64; 2] + Sync {
        let near = [-DIFFERENCE, 0.0, DIFFERENCE].map(|step| Self { shape: self.shape * step.exp(), ..self });
        let saturated = move |y: f64| near.map(|family| family.saturated_log_likelihood(y, 1.0));
        let of_small_counts: Vec<_> = (0..SMALL_COUNTS).map(|count| saturated(f64::from(count))).collect();
        move |y, mean| {
            let known = of_small_counts.get(y as usize).filter(|_| y as usize as f64 == y);
            let saturated = known.copied().unwrap_or_else(|| saturated(y));
            let [below, at, above] = [0, 1, 2].map(|k| saturated[k] - 0.5 * near[k].deviance(y, mean.into()));
            [(above - below) / (2.0 * DIFFERENCE), (above - 2.0 * at + below) / DIFFERENCE.powi(2)]
        }
    }

    /// Newton's method on the mean over the rows of [`Self::shape_derivatives`].
    pub fn maximise_shape(mut self, mut derivatives: impl FnMut(Self) -> Result<[f64; 2]>) -> Result<Self> {
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..MOST_STEPS {
            let ([slope, curvature], here) = (derivatives(self)?, self.shape.ln());
            let newton = if curvature < 0.0 { -slope / curvature } else { LONGEST_STEP.copysign(slope) };
            if !slope.is_finite() || (slope.abs() < NEGLIGIBLE_GAIN && newton.abs() > 1e-3) {
                break;
            }
            *(if slope > 0.0 { &mut low } else { &mut high }) = here;
            let next = here + newton.clamp(-LONGEST_STEP, LONGEST_STEP);
            let next = if low <= next && next <= high { next } else { low.midpoint(high) };
            self.shape = next.exp();
            // Newton's error is the square of its step.
            if (next - here).abs() < 1e-5 {
                break;
            }
        }
        Ok(self)
    }

    /// With the shape that suits these rows best, if the family has one that can be estimated.
    pub fn estimate_shape(self, targets: &[f64], means: &[f64], weights: Weights) -> Result<Self> {
        if !self.description().shape.is_some_and(|shape| shape.is_estimated) {
            return Ok(self);
        }
        self.maximise_shape(|family| {
            let (mut sums, mut total, derivatives) = ([0.0; 2], 0.0, family.shape_derivatives());
            for (row, (&target, &mean)) in targets.iter().zip(means).enumerate() {
                let (weight, [slope, curvature]) = (weights.get(row), derivatives(target, mean));
                (sums, total) = ([sums[0] + weight * slope, sums[1] + weight * curvature], total + weight);
            }
            Ok(sums.map(|sum| sum / total))
        })
    }
}
