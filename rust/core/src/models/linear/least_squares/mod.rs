//! Least squares: near the cost of X'X on well-conditioned data, and accurate on any.

pub mod groups;
mod refine;

use super::estimates::{Estimates, about_zero};
use crate::Result;
use crate::data::Sample;
use crate::linalg::design::Transform;
use crate::linalg::factor::Factor;
use crate::linalg::statistics::Source;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;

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
        let factor = source.factor(has_intercept, context)?;
        let mut fit = Self::solve(&factor);
        let Source::Rows(sample) = source else { return Ok(fit) };
        let is_ill_conditioned =
            fit.estimates.inflation.iter().any(|&inflation| inflation > REFINED_INFLATION);
        let is_close = fit.residual_squares < REFINED_SHARE * fit.total_squares;
        for _ in 0..usize::from(is_ill_conditioned) + usize::from(is_close) {
            fit.refine(&factor, sample, context)?;
        }
        Ok(fit)
    }

    /// The fit from statistics alone.
    pub fn solve(factor: &Factor) -> Self {
        let (p, origin) = (factor.n_terms(), factor.origin());
        let mut coefficients = about_zero(factor.regression(p), origin);
        coefficients[p] += origin[p];
        let Transform { origin, matrix: root } = factor.whitening();
        Self {
            estimates: Estimates { coefficients, origin, root, inflation: factor.inflation() },
            residual_squares: factor.leftover(p),
            total_squares: factor.squares(p),
        }
    }

    fn refine(&mut self, factor: &Factor, sample: Sample, context: &Context) -> Result<()> {
        let coefficients = &mut self.estimates.coefficients;
        let (squares, sums) = refine::residual_sums(sample, coefficients, factor.origin(), context)?;
        let (correction, gain) = factor.solve(&sums);
        add_scaled(coefficients, 1.0, &about_zero(correction, factor.origin()));
        self.residual_squares = (squares - gain).max(0.0);
        Ok(())
    }
}
