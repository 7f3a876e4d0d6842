//! Accelerated failure time models by maximum likelihood, as R's `survreg`.

use serde::Deserialize;

use super::likelihood::{Lifetimes, Likelihood};
pub use super::posterior::Posterior;
use crate::data::{Rows, Sample};
use crate::linalg::design::Design;
use crate::linalg::terms::Terms;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::solve::newton::{Minimum, Newton, Outcome};
use crate::{Result, ensure};

/// A tall fit starts on the first rows of each stretch, if those hold enough failures for each parameter.
const RUN_ROWS: usize = 16;
const STRETCH_ROWS: usize = 256;
const FAILURES_A_PARAMETER: usize = 50;
/// The start keeps every z within this many scales of 0.
const STARTING_REACH: f64 = 4.0;
/// A scale that falls below this share of its start is converging to 0.
const VANISHING: f64 = 1e-7;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct ParametricSettings {
    /// None estimates it.
    pub scale: Option<f64>,
    pub has_intercept: bool,
    pub tol: f64,
    pub max_iter: usize,
}

pub struct ParametricFit {
    /// Of [terms − origin, 1].
    pub coefficients: Vec<f64>,
    pub origin: Vec<f64>,
    pub scale: f64,
    /// F, row after row, where F'F is the covariance of the coefficients and ln(scale). If the scale
    /// has a variance, only the last row holds it.
    pub covariance_factor: Vec<f64>,
    pub inflation: Vec<f64>,
    pub aliases: Vec<f64>,
    pub outcome: Outcome,
    /// The terms fit every failure exactly, so that the scale has no estimate above 0.
    pub is_exact: bool,
    pub posterior: Posterior,
}

pub fn fit(
    sample: Sample,
    mut lifetimes: Lifetimes,
    settings: ParametricSettings,
    context: &Context,
) -> Result<ParametricFit> {
    let (n_rows, weights) = (sample.n_rows(), sample.weights);
    ensure!(lifetimes.values.len() == n_rows, "every row needs a lifetime");
    let total =
        |term: &dyn Fn(usize) -> f64| (0..n_rows).map(|row| weights.get(row) * term(row)).sum::<f64>();
    let n_failures = total(&|row| f64::from(lifetimes.has_ended(row)));
    let change_of_scale = total(&|row| lifetimes.change_of_scale(row));
    ensure!(n_failures > 0.0, "a fit needs a failure");
    let first = lifetimes.values[0];
    let mean = first + total(&|row| lifetimes.values[row] - first) / sample.total_weight();
    let centre = if settings.has_intercept { mean } else { 0.0 };
    lifetimes.values.iter_mut().for_each(|value| *value -= centre);

    let (terms, no_terms) = (Terms::new(sample, settings.has_intercept, context)?, sample.table.terms(&[])?);
    let likelihood = Likelihood { design: &terms.design, lifetimes: &lifetimes, weights };
    let (width, least_decrement) = (terms.design.width(), settings.tol.powi(2) * n_failures);
    let maximise = |likelihood: Likelihood, kept: &[usize], start: Vec<f64>| {
        let free =
            Vec::from_iter(kept.iter().copied().chain(settings.scale.is_none().then_some(start.len() - 1)));
        let newton = Newton { free: &free, least_decrement, max_iter: settings.max_iter };
        maximise(likelihood, newton, start, context)
    };
    let (first_gamma, first_alpha) = start(&lifetimes, settings.scale);
    let null_design = Design::new(&no_terms, None, Vec::new())?;
    let null =
        maximise(Likelihood { design: &null_design, ..likelihood }, &[0], vec![first_gamma, first_alpha])?;
    let mut from = vec![0.0; width + 1];
    from[width - 1..].copy_from_slice(&match (
        settings.has_intercept,
        null.converged && null.unbounded.is_none(),
    ) {
        (true, true) => [null.parameters[0], null.parameters[1]],
        (true, false) => [first_gamma, first_alpha],
        (false, _) => [0.0, first_alpha],
    });
    let best = maximise(likelihood, &terms.kept, from)?;

    let alpha = best.parameters[width];
    let lacks_scale = best.information.parameters.last() != Some(&width) || VANISHING * alpha > first_alpha;
    let is_exact = settings.scale.is_none() && lacks_scale;
    let factor = best.information.covariance_factor(width + 1, context)?;
    let is_regular = best.converged && best.unbounded.is_none() && !is_exact;
    let posterior = match is_regular {
        true => Posterior::of(likelihood, &terms, &best, &factor, n_failures, context)?,
        false => Posterior::normal(width),
    };
    let mut coefficients =
        Vec::from_iter(terms.coefficients(&best.parameters)[..width].iter().map(|c| c / alpha));
    let mut covariance_factor = terms.coefficient_rows(&factor);
    for row in covariance_factor.chunks_mut(width + 1) {
        let (of_gamma, of_alpha) = row.split_at_mut(width);
        of_gamma
            .iter_mut()
            .zip(&coefficients)
            .for_each(|(cell, beta)| *cell = (*cell - beta * of_alpha[0]) / alpha);
        of_alpha[0] /= -alpha;
    }
    coefficients[width - 1] += centre;
    Ok(ParametricFit {
        coefficients,
        origin: terms.design.origin().to_vec(),
        scale: settings.scale.unwrap_or(alpha.recip()),
        covariance_factor,
        outcome: best.outcome(&terms, [best.loss, null.loss].map(|loss| -loss - change_of_scale)),
        is_exact,
        posterior,
        inflation: terms.inflation,
        aliases: terms.aliases,
    })
}

/// The intercept's γ, and α. From a large z, Newton's method on an exponential would take many steps.
fn start(lifetimes: &Lifetimes, scale: Option<f64>) -> (f64, f64) {
    let values = &lifetimes.values;
    let (high, reach) = values.iter().fold((0.0, 0.0), |(high, reach), y| (y.max(high), y.abs().max(reach)));
    let deviation = (dot(values, values) / values.len() as f64).sqrt().max(reach / STARTING_REACH);
    let alpha = scale.unwrap_or(if deviation > 0.0 { deviation } else { 1.0 }).recip();
    ((alpha * high - STARTING_REACH).max(0.0), alpha)
}

fn maximise(likelihood: Likelihood, newton: Newton, start: Vec<f64>, context: &Context) -> Result<Minimum> {
    let on = |rows: Rows, newton: Newton, start: Vec<f64>| {
        newton.minimise(&mut |parameters| likelihood.derivatives(parameters, &rows, context), start, context)
    };
    let n_rows = likelihood.all_rows().len();
    let runs = (0..n_rows).step_by(STRETCH_ROWS).flat_map(|first| first..n_rows.min(first + RUN_ROWS));
    let some = Vec::from_iter(runs.map(|row| row as u32));
    let n_failures = some.iter().filter(|&&row| likelihood.lifetimes.has_ended(row as usize)).count();
    if n_failures >= FAILURES_A_PARAMETER * start.len() {
        // Stopping within the sampling error keeps a level without failures in these rows from diverging.
        let rough = on(Rows::Listed(&some), Newton { least_decrement: 1.0, ..newton }, start.clone())?;
        if rough.converged {
            let best = on(likelihood.all_rows(), newton, rough.parameters)?;
            if best.converged && best.information.parameters.len() == newton.free.len() {
                return Ok(best);
            }
        }
    }
    on(likelihood.all_rows(), newton, start)
}
