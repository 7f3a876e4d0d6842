//! Confidence bands for the curves, which allow for the bias of shrinking and of using few pieces.
//!
//! No interval about a shrunk curve holds its level for every true curve. The band is therefore about a
//! debiased curve: the fit plus one Newton step on a generous spline for each column, with almost no penalty.
//! The step is joint, so that correlated columns widen each other's bands, and its variance is a sandwich.

use faer::{ColRef, Mat, MatRef};

use super::axis::Axis;
use super::basis::Basis;
use super::prior::Prior;
use super::smooth::{Smooth, sums};
use super::system::{Block, Square, System};
use crate::Result;
use crate::linalg::factor::reduced::invert_lower;
use crate::predictor::additive::{BandBins, Term};
use crate::runtime::Context;
use crate::runtime::simd::sum;

/// A spline has this many pieces, times the cube root of the number of rows.
const PIECES: f64 = 1.75;
/// The prior variance of a correction, as a multiple of the target's unit. It keeps the bands of
/// collinear columns finite.
const PRIOR_VARIANCE: f64 = 4.0;
/// A sandwich variance is averaged with the model-based one, which counts as this many rows.
const MODEL_BASED_ROWS: f64 = 20.0;
const MOST_UNKNOWNS: usize = 512;

/// Gives a band to each curve among `terms`, whose scores are `scores`.
pub fn add_bands(smooth: &Smooth, scores: &[f64], terms: &mut [Term], context: &Context) -> Result<()> {
    let (target, setting) = (smooth.target, smooth.setting);
    let (n_rows, n_scores, at) = (target.n_rows(), target.n_scores(), target.at(scores));
    let mut order =
        Vec::from_iter((0..smooth.bases.len()).filter(|&term| smooth.bases[term].axes.len() == 1));
    order.sort_by(|&a, &b| smooth.variance_of(b).total_cmp(&smooth.variance_of(a)));
    // A class or a rare event says less than a measured number does.
    let information =
        if target.is_quadratic() { f64::MAX } else { 2.0 * sum(&at.hessians) / smooth.dispersion };
    let n_pieces =
        (PIECES * target.n_observations().min(information).cbrt()).round().clamp(1.0, 48.0) as usize;
    let generous = context.map(&order, |&term| {
        let axis = &smooth.bases[term].axes[0];
        let mut knots = axis.knots.clone();
        if axis.is_sloped {
            knots.extend(
                axis.grid.first_cuts(n_pieces, 1.0).into_iter().filter(|bin| !axis.knots.contains(bin)),
            );
            knots.sort_unstable();
        }
        let is_finer = knots.len() > axis.knots.len();
        Ok(is_finer.then(|| Basis::new(vec![Axis::ordered(axis.grid, knots, true)], target.weights)))
    })?;
    let bases = Vec::from_iter(
        generous.iter().zip(order).map(|(own, term)| own.as_ref().unwrap_or(&smooth.bases[term])),
    );
    let priors =
        Vec::from_iter(bases.iter().map(|basis| Prior::vague(basis.size, PRIOR_VARIANCE * target.unit)));
    let precisions = Vec::from_iter(priors.iter().map(|prior| &prior.precision));
    // With nearly as many unknowns as rows, the step would say nothing about any curve.
    let most = MOST_UNKNOWNS.min((n_scores * target.n_observations() as usize / 2).max(64));
    let dispersion = target.dispersion(&at, smooth.degrees);
    let hessian = System::layout(&precisions, n_scores, most).hessian(&bases, target, &at, None, context)?;
    let factor = hessian.factor(&precisions, dispersion, context)?;
    let shifts = factor.solve(&sums(&bases, &at.residuals, target, context)?);
    let (inflation, ridge) = (target.inflation(smooth.degrees), dispersion / (PRIOR_VARIANCE * target.unit));
    let row_hessian = (sum(&at.hessians) / (n_scores as f64 * target.n_observations())).max(1.0);

    // For each term and score of a block, the variance in each bin of the column's grid.
    let variances = |block: &Block| {
        let of_bins = |term: usize, variance: &dyn Fn([(usize, f64); 2]) -> f64| {
            let axis = &bases[term].axes[0];
            Vec::from_iter((0..axis.nodes.len()).map(|bin| variance(axis.shares(bin))))
        };
        let lower = match &block.matrix {
            Square::Dense(lower) => lower,
            Square::Diagonal(all) => {
                let term = block.terms[0].0;
                return Ok(vec![(
                    term,
                    block.scores.start,
                    of_bins(term, &|[(node, _), _]| dispersion / all[node]),
                )]);
            }
        };
        let root = invert_lower(lower.as_ref(), context)?;
        let by_cluster =
            context.map(block.parts().filter(|_| setting.clusters.is_some()), |(term, score, ..)| {
                let (residuals, clusters) =
                    (&at.residuals[score * n_rows..][..n_rows], setting.clusters.unwrap_or(&[]));
                Ok(bases[term].sums_by(residuals, setting.n_clusters, |row| clusters[row] as usize))
            })?;
        let by_cluster = by_cluster.concat();
        let by_cluster = MatRef::from_row_major_slice(&by_cluster, block.size, setting.n_clusters);
        context.map(block.parts(), |(term, score, start, size)| {
            // The contrasts are each node less the curve's mean, and less the mean of the block's scores.
            let (first, width) = (start - (score - block.scores.start) * size, block.scores.len());
            let mut half = root.subcols(start, size).to_owned();
            for other in (0..width).filter(|_| width > 1) {
                half -= root.subcols(first + other * size, size) * faer::Scale(1.0 / width as f64);
            }
            let mean = &half * ColRef::from_slice(&bases[term].masses[0]);
            half.col_iter_mut().for_each(|mut column| column -= &mean);
            let (model, influence) = (half.transpose() * &half, root.transpose() * &half);
            let moves = influence.transpose() * by_cluster;
            let sandwich = &moves * moves.transpose() * faer::Scale(inflation)
                + influence.transpose() * &influence * faer::Scale(dispersion * ridge);
            let hessians = &at.hessians[score * n_rows..][..n_rows];
            let own_dispersion = match setting.n_clusters {
                0 => dispersion,
                _ => {
                    let expected =
                        bases[term].products(bases[term], hessians, None).diagonal().column_vector().sum();
                    inflation * by_cluster.subrows(start, size).squared_norm_l2() / (expected + ridge)
                }
            };
            let variance = |[(a, u), (b, v)]: [(usize, f64); 2]| {
                let form =
                    |m: &Mat<f64>| (u * u * m[(a, a)] + 2.0 * u * v * m[(a, b)] + v * v * m[(b, b)]).max(0.0);
                // The sandwich rests on about 1 / `form(model)` rows, or events if those are rarer.
                let trust =
                    f64::from(setting.n_clusters > 0) / (1.0 + MODEL_BASED_ROWS * row_hessian * form(&model));
                trust * form(&sandwich)
                    + (1.0 - trust) * own_dispersion.max(target.least_dispersion) * form(&model)
            };
            Ok((term, score, of_bins(term, &variance)))
        })
    };
    let scale = target.units.score_factor;
    for (own, score, variances) in context.map(&factor.blocks, variances)?.into_iter().flatten() {
        let (basis, axis) = (bases[own], &bases[own].axes[0]);
        let (term, n_bins) = (&mut terms[axis.grid.index], variances.len());
        if term.band.is_none() {
            let unit = sum(&term.weights) / target.n_observations();
            let weights = axis.grid.weights.iter().map(|weight| unit * weight).collect();
            term.band = Some(BandBins { edges: axis.grid.edges.clone(), weights });
            (term.biases, term.std_errors) = (vec![0.0; n_scores * n_bins], vec![0.0; n_scores * n_bins]);
        }
        let common = |node: usize| match n_scores {
            1 => 0.0,
            _ => shifts[own][node..].iter().step_by(basis.size).sum::<f64>() / n_scores as f64,
        };
        let shift = |node: usize| shifts[own][score * basis.size + node] - common(node);
        let mean: f64 = basis.masses[0].iter().enumerate().map(|(node, mass)| mass * shift(node)).sum();
        for bin in (0..n_bins).filter(|&bin| axis.grid.weights[bin] > 0.0) {
            let shift: f64 = axis.shares(bin).iter().map(|&(node, share)| share * shift(node)).sum();
            term.biases[score * n_bins + bin] = scale * (mean - shift);
            term.std_errors[score * n_bins + bin] = scale * variances[bin].sqrt();
        }
    }
    Ok(())
}
