//! The linear mixed model, by restricted or full maximum likelihood.

use std::f64::consts::TAU;

use faer::{Col, Mat};

use super::profile::{Criterion, Products, Profile};
use super::scoring::Scoring;
use super::system::System;
use super::{Optimum, Problem, at_boundary, no_optimum};
use crate::Result;
use crate::linalg::factor::Factor;
use crate::runtime::Context;
use crate::solve::quasi_newton::{Curvatures, Minimum, minimise};

const MOST_SCORING_STEPS: usize = 15;
/// The likelihood of few groups can have several peaks, so a small fit starts from each of these.
const STARTS: [f64; 3] = [1.0, 0.05, 10.0];

pub fn fit(
    problem: &Problem,
    factor: &Factor,
    is_restricted: bool,
    system: &mut System,
    context: &Context,
) -> Result<Optimum> {
    let Problem { sample, ref whitening, n_observations, .. } = *problem;
    let (n_terms, rank) = (factor.n_terms(), whitening.matrix.nrows());
    let mut baseline = factor.regression(n_terms);
    baseline[n_terms] += factor.origin()[n_terms];
    let mut products = Products::of(system.structure, sample, whitening, &baseline, context)?;
    let df = n_observations - if is_restricted { rank as f64 } else { 0.0 };
    // Where the fixed terms leave only rounding errors, nothing is left for the groups.
    let size = factor.squares(n_terms) + 1e-4 * sample.total_weight() * baseline[n_terms].powi(2);
    let is_exact = products.corner[(rank, rank)] <= 1e-26 * size || n_observations <= rank as f64;
    let criterion = Criterion { df: (!is_exact).then_some(df), is_restricted };
    let is_small = system.structure.pattern.n_cells() + system.structure.n_effects * rank < 5_000;

    let n_parameters = system.structure.parameters.len();
    let (point, hessian) = (Col::zeros(n_parameters), Mat::zeros(n_parameters, n_parameters));
    let mut best = Minimum { point, value: f64::INFINITY, hessian, has_converged: true };
    for &scale in &STARTS[..if is_exact {
        0
    } else if is_small {
        STARTS.len()
    } else {
        1
    }] {
        let found = search(system.structure.uniform(scale), &products, criterion, is_small, system, context)?;
        best = found.filter(|found| found.value < best.value - 1e-7).unwrap_or(best);
    }
    if is_exact {
        products.corner[(rank, rank)] = 0.0;
    }
    let profile = Profile::at(at_boundary(&best, n_parameters), &products, criterion, system, context)?
        .ok_or_else(no_optimum)?;

    let mut deviance = profile.at.value + df * (1.0 + (TAU / df).ln());
    if is_restricted {
        deviance -=
            factor.kept().enumerate().map(|(k, at)| 2.0 * whitening.matrix[(k, at)].abs().ln()).sum::<f64>();
    }
    if let (Some(weights), false) = (sample.weights.0, problem.has_frequencies) {
        deviance -= weights.iter().map(|weight| weight.ln()).sum::<f64>();
    }
    let coefficients = whitening.matrix.transpose() * &profile.coefficients + Col::from_iter(baseline);
    Ok(Optimum {
        coefficients,
        root: profile.root.clone(),
        modes: profile.modes(),
        dispersion: if is_exact { 0.0 } else { profile.squares / df },
        df: Some(df),
        parameter_root: Curvatures::of(&best.hessian).inverse_root(),
        log_likelihood: if is_exact { f64::INFINITY } else { -0.5 * deviance },
        pearson: f64::NAN,
        has_converged: best.has_converged,
        profile,
    })
}

fn search(
    start: Col<f64>,
    products: &Products,
    criterion: Criterion,
    is_small: bool,
    system: &mut System,
    context: &Context,
) -> Result<Option<Minimum>> {
    let evaluate = |theta, system: &mut System| {
        Ok(Profile::at(theta, products, criterion, system, context)?.map(|profile| profile.at))
    };
    let Some(mut at) = evaluate(start, system)? else { return Ok(None) };
    let (mut gain, mut n_steps) = (f64::INFINITY, 0);
    let hessian = loop {
        let scoring = Scoring::new(system, &at.gradient, criterion.df);
        let ((theta, change), hessian) = (scoring.step(), scoring.hessian());
        if change < 0.01 || gain < 0.1 || n_steps == MOST_SCORING_STEPS {
            break hessian;
        }
        let Some(next) = evaluate(theta, system)?.filter(|next| next.value < at.value) else { break hessian };
        (gain, n_steps) = (at.value - next.value, n_steps + 1);
        at = next;
    };
    minimise(&mut |theta| evaluate(theta, system), at, hessian, is_small).map(Some)
}
