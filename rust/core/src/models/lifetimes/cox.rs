//! Proportional hazards by maximum partial likelihood, as R's `coxph`, or under an elastic net.

use faer::Mat;
use serde::Deserialize;

use super::partial_likelihood::{Baseline, PartialLikelihood};
use super::penalised::ElasticNet;
use super::risk_sets::{Histories, Ties};
use crate::data::Sample;
use crate::linalg::design::{Design, origin_of_terms};
use crate::linalg::moments::Moments;
use crate::linalg::terms::Terms;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::solve::information::Information;
use crate::solve::newton::{Newton, Outcome, information};
use crate::{Result, ensure};

/// A term is aliased if the risk sets and the earlier terms leave it less than this share of its squares.
const LEAST_SHARE: f64 = 1e-10;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct CoxSettings {
    pub ties: Ties,
    pub tol: f64,
    pub max_iter: usize,
}

/// alpha · Σ factor · (l1_ratio · |b| + (1 − l1_ratio) · b² / 2), beside the mean loss of a row.
#[derive(Debug, Clone, Deserialize)]
pub struct CoxPenalty {
    pub alpha: f64,
    pub l1_ratio: f64,
    /// Whether b is for terms of variance 1.
    pub standardize: bool,
    /// By term. An infinite one leaves its term out.
    pub factors: Vec<f64>,
}

/// Vectors are of [terms − origin, 1], and the 1 has no coefficient.
#[derive(Default)]
pub struct CoxFit {
    pub coefficients: Vec<f64>,
    pub origin: Vec<f64>,
    /// F, row after row, where F'F is the covariance. A penalised fit has none.
    pub covariance_factor: Vec<f64>,
    pub inflation: Vec<f64>,
    pub outcome: Outcome,
    /// Of the score test that every coefficient is 0.
    pub score_statistic: f64,
    pub baseline: Baseline,
}

pub fn fit(sample: Sample, histories: Histories, settings: CoxSettings, context: &Context) -> Result<CoxFit> {
    let terms = Terms::new(sample, true, context)?;
    let (likelihood, width) =
        (PartialLikelihood::new(&terms.design, histories, settings.ties)?, terms.design.width());
    ensure!(likelihood.n_failures() > 0.0, "a fit needs a failure");
    let at =
        |parameters: &[f64]| likelihood.derivatives(&likelihood.risks(parameters, context)?, None, context);
    let (null, mut baseline, squares) = at(&vec![0.0; width])?;
    let free = varying_within_risk_sets(&null.hessian, &squares, &terms.kept[1..], context)?;
    let score_statistic =
        dot(&information(&null.hessian, &free, context)?.solve(&null.gradient), &null.gradient);
    let (null_loss, least_decrement) = (null.loss, settings.tol.powi(2) * likelihood.n_failures());
    let mut objective = |parameters: &[f64]| {
        let found;
        baseline = Baseline::default();
        (found, baseline, _) = at(parameters)?;
        Ok(found)
    };
    let newton = Newton { free: &free, least_decrement, max_iter: settings.max_iter };
    let best = newton.descend(&mut objective, vec![0.0; width], null, context)?;
    // The last derivatives are those of the estimates, to within the tolerance, unless a search failed.
    if !best.converged {
        baseline = at(&best.parameters)?.1;
    }
    if let Some(basis) = terms.design.basis() {
        leave_basis(&mut baseline.drifts, basis, &terms.kept);
    }
    Ok(CoxFit {
        coefficients: terms.coefficients(&best.parameters),
        origin: terms.design.origin().to_vec(),
        covariance_factor: terms.coefficient_rows(&best.information.covariance_factor(width, context)?),
        inflation: (0..width - 1).map(|j| if free.contains(&j) { terms.inflation[j] } else { 0.0 }).collect(),
        outcome: best.outcome(&terms, [-best.loss, -null_loss]),
        score_statistic,
        baseline,
    })
}

/// A term that is constant within each stratum, say, has only rounding errors for its curvature.
fn varying_within_risk_sets(
    hessian: &Mat<f64>,
    squares: &[f64],
    terms: &[usize],
    context: &Context,
) -> Result<Vec<usize>> {
    let terms = Vec::from_iter(terms.iter().copied().filter(|&j| hessian[(j, j)] > LEAST_SHARE * squares[j]));
    let cells = Mat::from_fn(terms.len(), terms.len(), |a, b| hessian[(terms[a.max(b)], terms[a.min(b)])]);
    Ok(Information::new(cells, &terms, LEAST_SHARE, context)?.parameters)
}

/// Turns sums of the design's rows into sums of the terms. The basis is triangular in the order `kept`.
fn leave_basis(sums: &mut [f64], basis: &Mat<f64>, kept: &[usize]) {
    for sums in sums.chunks_mut(basis.ncols()) {
        for (k, &i) in kept.iter().enumerate() {
            sums[i] =
                (sums[i] - kept[..k].iter().map(|&j| basis[(i, j)] * sums[j]).sum::<f64>()) / basis[(i, i)];
        }
    }
}

pub fn fit_penalised(
    sample: Sample,
    histories: Histories,
    (settings, penalty): (CoxSettings, &CoxPenalty),
    context: &Context,
) -> Result<CoxFit> {
    let p = sample.table.n_columns();
    ensure!(penalty.factors.len() == p, "every term needs a penalty factor");
    let Moments { weight, scatter, .. } = Moments::of(sample, 0..sample.n_rows(), context)?;
    let design = Design::new(sample.table, None, origin_of_terms(sample, true))?;
    let likelihood = PartialLikelihood::new(&design, histories, settings.ties)?;
    ensure!(likelihood.n_failures() > 0.0, "a fit needs a failure");
    let at =
        |parameters: &[f64]| likelihood.derivatives(&likelihood.risks(parameters, context)?, None, context);
    let (null, _, squares) = at(&vec![0.0; p + 1])?;
    let mut net = ElasticNet { free: Vec::new(), l1: vec![0.0; p + 1], l2: vec![0.0; p + 1] };
    for j in
        (0..p).filter(|&j| penalty.factors[j].is_finite() && null.hessian[(j, j)] > LEAST_SHARE * squares[j])
    {
        let (price, variance) = (weight * penalty.alpha * penalty.factors[j], scatter[(j, j)] / weight);
        let unit = if penalty.standardize { variance } else { 1.0 };
        (net.l1[j], net.l2[j]) =
            (price * penalty.l1_ratio * unit.sqrt(), price * (1.0 - penalty.l1_ratio) * unit);
        net.free.push(j);
    }
    let limits = (settings.tol.powi(2) * likelihood.n_failures(), settings.max_iter);
    let (coefficients, n_iterations, converged) =
        net.minimise(&mut |parameters| Ok(at(parameters)?.0), limits, context)?;
    let (found, baseline, _) = at(&coefficients)?;
    Ok(CoxFit {
        coefficients,
        origin: design.origin().to_vec(),
        inflation: vec![1.0; p],
        outcome: Outcome {
            log_likelihoods: [-found.loss, -null.loss],
            n_iterations,
            converged,
            unbounded: None,
        },
        baseline,
        ..CoxFit::default()
    })
}
