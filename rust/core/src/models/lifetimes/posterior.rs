//! The posterior of the coefficients and the scale, summarised so that intervals need no training rows.
//!
//! In a location-scale family, the posterior under the prior dβ·dσ/σ gives exact confidence intervals
//! where censoring is by number of failures, and nearly exact ones otherwise (Lawless 1978). The
//! scale is integrated on a grid. At each of its nodes the coefficients get Laplace's approximation,
//! corrected by the likelihood's third derivatives.

use faer::Mat;

use super::likelihood::Likelihood;
use crate::Result;
use crate::linalg::design::{BLOCK_ROWS, Block};
use crate::linalg::terms::Terms;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, stepped};
use crate::solve::newton::{Minimum, Newton};
use crate::solve::secants::difference;

/// With more failures, and ln(scale) known to within this error, the posterior is as good as normal.
const MANY_FAILURES: f64 = 300.0;
const SMALL_ERROR: f64 = 0.06;
/// The grid's step in standard errors of ln(scale), and the fall in the log-density at which it ends.
const SPACING: f64 = 0.2;
const NEGLIGIBLE: f64 = 11.0;
const MOST_NODES_A_SIDE: usize = 150;
/// All third derivatives are kept for up to so many coefficients. More share the skew among them.
const MOST_SKEWED: usize = 8;
const DIFFERENCE: f64 = 1e-3;

/// A unit whose z is t at the estimates has a true z of ratio · t − shift · [terms − origin, 1].
pub struct Posterior {
    /// For each node: its probability, the estimated scale over its own, and its mean shift.
    pub weights: Vec<f64>,
    pub ratios: Vec<f64>,
    pub shifts: Vec<f64>,
    /// The loss's third derivatives in the coordinates of the covariance factor's rows, if they are kept.
    pub skew: Vec<f64>,
}

impl Posterior {
    /// One node, at the estimates. The whole covariance then lies about it.
    pub fn normal(width: usize) -> Self {
        Self { weights: vec![1.0], ratios: vec![1.0], shifts: vec![0.0; width], skew: Vec::new() }
    }

    /// `factor` is that of the covariance of the parameters at `best`.
    pub fn of(
        likelihood: Likelihood,
        terms: &Terms,
        best: &Minimum,
        factor: &Mat<f64>,
        n_failures: f64,
        context: &Context,
    ) -> Result<Self> {
        let (width, alpha) = (terms.design.width(), best.parameters[terms.design.width()]);
        let free = Vec::from_iter(best.information.parameters.iter().copied().filter(|&place| place < width));
        let mut along_alpha = vec![0.0; width + 1];
        along_alpha[width] = 1.0;
        let covariances = best.information.solve(&along_alpha);
        let error = covariances[width].sqrt() / alpha;
        let is_small = n_failures <= MANY_FAILURES || error > SMALL_ERROR;
        let (bias, skew) = match is_small {
            true => third_derivatives(likelihood, &best.parameters, factor, free.len(), context)?,
            false => (vec![0.0; width + 1], Vec::new()),
        };
        let nodes = match is_small && error > 0.0 {
            true => grid(likelihood, best, &free, &covariances, SPACING * error.min(1.0), context)?,
            false => {
                // The prior shifts the mode of α.
                let length = (free.len() as f64 + 1.0).min(0.5 / error.powi(2)) / alpha;
                vec![(0.0, stepped(&best.parameters, -length, &covariances))]
            }
        };
        let peak = nodes.iter().map(|node| node.0).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = nodes.iter().map(|node| (node.0 - peak).exp()).sum();
        let mut posterior = Self { weights: Vec::new(), ratios: Vec::new(), shifts: Vec::new(), skew };
        for (log_density, mut parameters) in nodes {
            let ratio = parameters[width] / alpha;
            add_scaled(&mut parameters, -ratio, &best.parameters);
            add_scaled(&mut parameters, 1.0, &bias);
            posterior.weights.push((log_density - peak).exp() / total);
            posterior.ratios.push(ratio);
            posterior.shifts.extend(&terms.coefficients(&parameters)[..width]);
        }
        Ok(posterior)
    }
}

/// At evenly spaced values of ln α, in order: its log-density, and the best parameters there.
fn grid(
    likelihood: Likelihood,
    best: &Minimum,
    free: &[usize],
    covariances: &[f64],
    spacing: f64,
    context: &Context,
) -> Result<Vec<(f64, Vec<f64>)>> {
    let (last, rows) = (covariances.len() - 1, likelihood.all_rows());
    let newton = Newton { free, least_decrement: 1e-4, max_iter: 30 };
    let (mut nodes, mut peak) = (Vec::new(), f64::NEG_INFINITY);
    for (sign, first) in [(-1.0, 0), (1.0, 1)] {
        nodes.reverse();
        let (mut parameters, mut tangent) = (best.parameters.clone(), covariances.to_vec());
        for step in first..MOST_NODES_A_SIDE {
            let alpha = best.parameters[last] * (sign * spacing * step as f64).exp();
            let guess = stepped(&parameters, (alpha - parameters[last]) / tangent[last], &tangent);
            let found =
                newton.minimise(&mut |at| likelihood.derivatives(at, &rows, context), guess, context)?;
            let log_density =
                -found.loss - found.information.half_ln_determinant() - free.len() as f64 * alpha.ln();
            let is_regular = found.converged && found.information.parameters.len() == free.len();
            if step > 0 && (!is_regular || log_density < peak - NEGLIGIBLE) {
                break;
            }
            if step > 0 {
                tangent = difference(&found.parameters, &parameters);
            }
            (peak, parameters) = (peak.max(log_density), found.parameters);
            nodes.push((log_density, parameters.clone()));
        }
    }
    Ok(nodes)
}

/// How far the mean of γ lies from its mode at a fixed α, and [`Posterior::skew`].
fn third_derivatives(
    likelihood: Likelihood,
    parameters: &[f64],
    factor: &Mat<f64>,
    rank: usize,
    context: &Context,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (width, side) = (parameters.len() - 1, if rank <= MOST_SKEWED { rank } else { 0 });
    let add = |sums: &mut Vec<f64>, block: &mut Block| {
        let (rows, mut scores) = (block.rows(), [0.0; BLOCK_ROWS]);
        block.scores(&parameters[..width], &mut scores);
        let [below, above] = [-DIFFERENCE, DIFFERENCE].map(|step| {
            likelihood.lifetimes.evaluate(&rows, &scores.map(|score| score + step), parameters[width]).hessian
        });
        let images = block.mapped(factor.get(..rank, ..width));
        let (traces, cube) = sums.split_at_mut(rank);
        for i in 0..rows.len() {
            let third = likelihood.weights.get(rows.get(i)) * (above[i] - below[i]) / (2.0 * DIFFERENCE);
            let u = images.col_as_slice(i);
            add_scaled(traces, third * dot(u, u), u);
            for (pair, line) in cube.chunks_mut(side.max(1)).enumerate() {
                add_scaled(line, third * u[pair / side] * u[pair % side], u);
            }
        }
    };
    let start = || vec![0.0; rank + side.pow(3)];
    let mut sums = likelihood
        .design
        .pass(&likelihood.all_rows(), context, start, add, |sums, more| add_scaled(sums, 1.0, &more))?;
    let skew = sums.split_off(rank);
    Ok(((0..=width).map(|j| -0.5 * dot(&sums, factor.col_as_slice(j))).collect(), skew))
}
