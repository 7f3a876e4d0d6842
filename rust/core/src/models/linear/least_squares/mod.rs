//! Least squares: near the cost of X'X on well-conditioned data, and accurate on any.

pub(super) mod absorbed;
pub mod groups;
mod refine;

use crate::Result;
use crate::data::Sample;
use crate::linalg::design::Transform;
use crate::linalg::estimates::{Estimates, about_zero};
use crate::linalg::factor::Factor;
use crate::linalg::statistics::Source;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};

/// Beyond this variance inflation, a coefficient that is small beside the others lacks digits.
const REFINED_INFLATION: f64 = 1e3;
/// Below this share of the total squares, the factor gives too few digits of the residual squares.
const REFINED_SHARE: f64 = 1e-6;

pub struct LeastSquares {
    pub estimates: Estimates,
    pub residual_squares: f64,
    /// About the mean, or about 0 without an intercept.
    pub total_squares: f64,
}

impl LeastSquares {
    pub fn fit(source: Source, has_intercept: bool, context: &Context) -> Result<Self> {
        let absorbed = match source {
            Source::Rows(sample) if has_intercept => absorbed::fit(sample, context)?,
            Source::Rows(_) | Source::Parts(_) => None,
        };
        let mut fit = match absorbed {
            Some(fit) => fit,
            None => Self::solve(&source.factor(has_intercept, context)?),
        };
        let Source::Rows(sample) = source else { return Ok(fit) };
        let is_ill_conditioned =
            fit.estimates.inflation.iter().any(|&inflation| inflation > REFINED_INFLATION);
        let is_close = fit.residual_squares < REFINED_SHARE * fit.total_squares;
        for _ in 0..usize::from(is_ill_conditioned) + usize::from(is_close) {
            fit.refine(sample, context)?;
        }
        Ok(fit)
    }

    /// The fit from statistics alone.
    pub fn solve(factor: &Factor) -> Self {
        let (p, origin) = (factor.n_terms(), factor.origin());
        let mut coefficients = about_zero(factor.regression(p), origin);
        coefficients[p] += origin[p];
        let Transform { origin, matrix: covariance_factor } = factor.whitening();
        Self {
            estimates: Estimates {
                coefficients,
                origin,
                covariance_factor,
                diagonal: None,
                inflation: factor.inflation(),
                aliases: factor.aliases(),
            },
            residual_squares: factor.leftover(p),
            total_squares: factor.squares(p),
        }
    }

    /// The covariance times `sums`, which are those of [x − origin, 1].
    fn solve_normal_equations(&self, sums: &[f64]) -> Vec<f64> {
        let covariance_factor = &self.estimates.covariance_factor;
        let mut coordinates = vec![0.0; covariance_factor.nrows()];
        sums.iter()
            .enumerate()
            .for_each(|(j, &sum)| add_scaled(&mut coordinates, sum, covariance_factor.col_as_slice(j)));
        let own = |j: usize| {
            self.estimates.diagonal.as_ref().and_then(|cells| cells.get(j)).map_or(0.0, |cell| cell * sums[j])
        };
        (0..sums.len()).map(|j| dot(&coordinates, covariance_factor.col_as_slice(j)) + own(j)).collect()
    }

    fn refine(&mut self, sample: Sample, context: &Context) -> Result<()> {
        let Estimates { coefficients, origin, .. } = &self.estimates;
        let (squares, sums) = refine::residual_sums(sample, coefficients, origin, context)?;
        let correction = self.solve_normal_equations(&sums);
        self.residual_squares = (squares - dot(&correction, &sums)).max(0.0);
        let correction = about_zero(correction, origin);
        add_scaled(&mut self.estimates.coefficients, 1.0, &correction);
        Ok(())
    }
}
