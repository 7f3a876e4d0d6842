//! Least squares with a column of very many levels, in memory that grows only with their number.

use super::LeastSquares;
use crate::Result;
use crate::data::Sample;
use crate::linalg::estimates::{Estimates, about_zero};
use crate::linalg::factor::absorbed::{
    AbsorbedLevels, border, centred_squares, inflations, many_levels, other_places,
};
use crate::linalg::factor::{MOST_INFLATION, SUSPECT_SHARE, precisions};
use crate::runtime::Context;
use crate::solve::information::Information;

/// Errors of storage may move a coefficient by this share of its standard error at a dispersion of 1.
const MOST_NOISE: f64 = 1e-3;

/// The fit with an intercept. None if no column has very many levels, if some of its labels are
/// missing, or if terms nearly depend on each other.
pub fn fit(sample: Sample, context: &Context) -> Result<Option<LeastSquares>> {
    let p = sample.table.n_columns();
    let Some(levels) = many_levels(sample.table) else { return Ok(None) };
    // The other terms and the ones, which the target follows in the border.
    let rank = p + 1 - levels.len();
    let Some((mut origin, border)) = border(sample, &levels, true, context)? else { return Ok(None) };
    let (absorbed, reduced) = AbsorbedLevels::new(border.as_ref(), levels, (rank, SUSPECT_SHARE), context)?;
    if reduced.kept.len() < rank || !absorbed.is_complete() {
        return Ok(None);
    }

    let (levels, diagonal, residual_squares) =
        (absorbed.levels.clone(), absorbed.diagonal(p), reduced.leftover[rank]);
    // Without the target, the ones come right after the terms.
    let information = Information::of(reduced, &other_places(&levels, p + 1), Some(absorbed));
    let covariance_factor = information.covariance_factor(p + 1, context)?;

    let inflation = inflations(border.as_ref(), &levels, &covariance_factor, &diagonal);
    let squares = |j: usize| centred_squares(border.as_ref(), &levels, j);
    let is_clear = |(j, precision): (usize, f64)| {
        let error = (border[(p + 1, 0)] * inflation[j] / squares(j)).sqrt();
        inflation[j] <= MOST_INFLATION && precision * origin[j].abs() * error <= MOST_NOISE
    };
    if !precisions(sample).into_iter().enumerate().all(is_clear) {
        return Ok(None);
    }
    let level = origin.remove(p);
    let mut fit = LeastSquares {
        estimates: Estimates {
            coefficients: Vec::new(),
            origin,
            covariance_factor,
            diagonal: Some(diagonal),
            inflation,
            aliases: Vec::new(),
        },
        residual_squares,
        total_squares: squares(p).max(0.0),
    };
    let with_target: Vec<f64> = (0..p).chain([p + 1]).map(|j| border[(j, rank)]).collect();
    fit.estimates.coefficients = about_zero(fit.solve_normal_equations(&with_target), &fit.estimates.origin);
    fit.estimates.coefficients[p] += level;
    Ok(Some(fit))
}
