//! Least squares with a column of very many levels, in memory that grows only with their number.
//!
//! The products of its indicators are a diagonal matrix, so they are eliminated first. The other
//! terms are solved from the Schur complement: their products within the levels.

use faer::Mat;

use super::LeastSquares;
use crate::Result;
use crate::data::{Rows, Sample};
use crate::linalg::design::{Design, near_means};
use crate::linalg::factor::reduced::{Reduced, invert_lower};
use crate::linalg::factor::{MOST_INFLATION, SUSPECT_SHARE, precisions};
use crate::models::linear::estimates::{Estimates, about_zero};
use crate::runtime::{Context, ensure_memory};

/// With fewer levels, the whole matrix of products costs less than a pass over the rows.
const MANY_LEVELS: usize = 200;
/// Errors of storage may move a coefficient by this share of its standard error at a dispersion of 1.
const MOST_NOISE: f64 = 1e-3;

/// The fit with an intercept. None if no column has very many levels, if some of its labels are
/// missing, or if terms nearly depend on each other.
pub fn fit(sample: Sample, context: &Context) -> Result<Option<LeastSquares>> {
    let (p, rows) = (sample.table.n_columns(), Rows::Span(0..sample.n_rows()));
    let largest =
        sample.table.indicators().0.into_iter().map(|label| label.terms).max_by_key(|own| own.len());
    let Some(levels) = largest.filter(|levels| levels.len() >= MANY_LEVELS) else { return Ok(None) };
    // In the order of elimination: the ones, the other terms, and the target.
    let others: Vec<usize> = [p + 1].into_iter().chain((0..=p).filter(|j| !levels.contains(j))).collect();
    let rank = others.len() - 1;
    ensure_memory(48.0 * p as f64 * others.len() as f64, &format!("an unpenalised fit of {p} terms"))?;

    let mut origin = near_means(sample, &rows);
    origin[levels.clone()].fill(0.0);
    let design = Design::new(sample.table, Some(sample.target), origin.clone())?;
    let products = design.weighted_products(sample.weights, &rows, context)?;
    let Some(border) = design.border(&products, &levels, &others) else { return Ok(None) };
    let of_levels = border.get(levels.clone(), ..);
    let level_means = Mat::from_fn(levels.len(), others.len(), |l, k| of_levels[(l, k)] / of_levels[(l, 0)]);
    let within = Mat::from_fn(others.len(), others.len(), |i, k| border[(others[i], k)])
        - of_levels.transpose() * &level_means;
    let reduced = Reduced::of_products(within, rank, SUSPECT_SHARE, context)?;
    if reduced.kept.len() < rank {
        return Ok(None);
    }

    let inverse = invert_lower(reduced.lower().as_ref(), context)?;
    let (mut covariance_factor, mut diagonal) = (Mat::zeros(rank, p + 1), vec![0.0; p]);
    others[..rank]
        .iter()
        .enumerate()
        .for_each(|(k, &j)| covariance_factor.col_mut(j.min(p)).copy_from(inverse.col(k)));
    covariance_factor
        .get_mut(.., levels.clone())
        .copy_from(-(&inverse * level_means.get(.., ..rank).transpose()));
    levels.clone().for_each(|j| diagonal[j] = border[(j, 0)].recip());

    let weight = border[(p + 1, 0)];
    let centred_squares = |j: usize| {
        let own = others.iter().position(|&other| other == j).unwrap_or(0);
        border[(j, own)] - border[(j, 0)].powi(2) / weight
    };
    let variances: Vec<f64> =
        (0..p).map(|j| diagonal[j] + covariance_factor.col(j).squared_norm_l2()).collect();
    let inflation: Vec<f64> = (0..p).map(|j| centred_squares(j) * variances[j]).collect();
    let is_clear = |(j, precision): (usize, f64)| {
        inflation[j] <= MOST_INFLATION
            && precision * origin[j].abs() * (weight * variances[j]).sqrt() <= MOST_NOISE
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
            inflation,
            aliases: Vec::new(),
        },
        diagonal: Some(diagonal),
        residual_squares: reduced.leftover[rank],
        total_squares: centred_squares(p).max(0.0),
    };
    let with_target: Vec<f64> = (0..p).chain([p + 1]).map(|j| border[(j, rank)]).collect();
    fit.estimates.coefficients = about_zero(fit.solve_normal_equations(&with_target), &fit.estimates.origin);
    fit.estimates.coefficients[p] += level;
    Ok(Some(fit))
}
