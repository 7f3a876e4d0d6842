//! Logistic and Poisson regression by maximum likelihood, with Firth's correction where it has none.

mod distant;
pub mod effects;
mod family;
mod likelihood;
mod newton;
mod profile;
mod separation;

use faer::{ColRef, Mat};
use rand::RngExt;
use serde::Deserialize;

use super::estimates::{Estimates, about_zero};
use crate::data::{Rows, Sample};
use crate::linalg::design::{Design, near_means};
use crate::linalg::factor::reduced::invert_lower;
use crate::linalg::factor::{Factor, precisions};
use crate::linalg::moments::Moments;
use crate::runtime::{Context, chunks, generator};
use crate::{Result, ensure};
pub use distant::{Answer, Distant, Question};
pub use family::Family;
use likelihood::Likelihood;
use newton::{Newton, Outcome};
pub use profile::Crossing;

/// A tall fit starts on one run of rows from each stretch.
const RUN_ROWS: usize = 16;
const STRETCH_ROWS: usize = 256;
/// The start is worth its cost from this many of its rows for each parameter.
const ROWS_A_PARAMETER: usize = 50;
const MOST_STARTING_STEPS: usize = 20;
/// Firth's gradient passes through an inverse, and so has fewer digits than the likelihood's.
const FINEST_FIRTH_TOL: f64 = 1e-8;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Settings {
    pub family: Family,
    pub has_intercept: bool,
    /// None uses Firth's correction only under separation.
    pub firth: Option<bool>,
    pub tol: f64,
    pub max_iter: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// Every weight is positive.
    pub sample: Sample<'a>,
    /// Added to each row's score.
    pub offsets: Option<&'a [f64]>,
    pub settings: Settings,
}

/// A problem with its aliased terms set aside, and in a basis where the rest keep their digits.
pub struct Model<'a> {
    problem: Problem<'a>,
    likelihood: Likelihood<'a>,
    /// The positions in [terms, 1] that have a coefficient, with the intercept's first.
    kept: Vec<usize>,
    free: Vec<usize>,
    inflation: Vec<f64>,
    starting_rows: Option<Vec<u32>>,
}

pub struct Fit {
    outcome: Outcome,
    pub uses_firth: bool,
    /// The terms to blame, if the likelihood has no maximum.
    pub separating: Option<Vec<usize>>,
}

impl Fit {
    /// The negative log-likelihood, without the constant of counts and without Firth's penalty.
    pub fn loss(&self) -> f64 {
        self.outcome.point.loss
    }

    pub fn n_iterations(&self) -> usize {
        self.outcome.n_iterations
    }

    pub fn converged(&self) -> bool {
        self.outcome.converged
    }
}

impl<'a> Model<'a> {
    pub fn new(problem: Problem<'a>, context: &Context) -> Result<Self> {
        let Problem { sample, offsets, settings: Settings { family, has_intercept, .. } } = problem;
        let (n_rows, p, m) = (sample.n_rows(), sample.table.n_columns(), family.n_scores());
        ensure!(m > 0 && sample.target.iter().all(|&y| family.allows(y)), "y is outside the model's range");
        ensure!(
            offsets.is_none_or(|offsets| offsets.len() == n_rows),
            "exposure needs one value for each row"
        );
        let mut origin =
            if has_intercept { near_means(sample, &Rows::Span(0..n_rows)) } else { vec![0.0; p] };
        origin.truncate(p);
        let mut design = Design::new(sample.table, None, origin)?;
        design.ensure_room(n_rows, m, context)?;

        let starting_rows = starting_rows(n_rows, m * design.width());
        let factor = factor(sample, starting_rows.as_deref(), has_intercept, context)?;
        let kept: Vec<usize> = factor.kept().collect();
        let mut free = kept.clone();
        if !factor.is_well_conditioned() {
            let mut basis = factor.whitening().about(design.origin().to_vec()).matrix;
            basis.resize_with(p + 1, p + 1, |_, _| 0.0);
            (design, free) = (design.in_basis(basis), (0..free.len()).collect());
        }
        let free = (0..m).flat_map(|score| free.iter().map(move |index| score * (p + 1) + index)).collect();
        let likelihood = Likelihood { design, sample, offsets, family, distant: None };
        Ok(Self { problem, likelihood, kept, free, inflation: factor.inflation(), starting_rows })
    }

    pub fn fit(&self, context: &Context) -> Result<Fit> {
        let mut outcome = self.maximise_likelihood(context)?;
        let blame =
            |direction: Vec<f64>| separation::separating_terms(self, &self.coefficients(&direction), context);
        let separating = outcome.separation.take().map(blame).transpose()?;
        let uses_firth = self.problem.settings.firth.unwrap_or(separating.is_some());
        if uses_firth {
            let start = if outcome.converged { outcome.point.parameters } else { self.null_parameters() };
            outcome = self.newton(true).minimise(start, context)?;
        }
        Ok(Fit { outcome, uses_firth, separating })
    }

    pub fn estimates(&self, fit: &Fit, context: &Context) -> Result<Estimates> {
        let (point, design) = (&fit.outcome.point, &self.likelihood.design);
        let (origin, width) = (design.origin().to_vec(), design.width());
        let mut root = point.information.root(point.parameters.len(), context)?;
        if let Some(basis) = design.basis() {
            for first in (0..root.ncols()).step_by(width) {
                let of_score = root.subcols(first, width) * basis;
                root.subcols_mut(first, width).copy_from(of_score);
            }
        }
        let about_origin = self.coefficients(&point.parameters);
        let coefficients =
            about_origin.chunks(width).flat_map(|score| about_zero(score.to_vec(), &origin)).collect();
        let inflation = match point.information.is_complete {
            true => self.inflation_in_fit(&root, context)?,
            false => self.inflation.clone(),
        };
        Ok(Estimates { coefficients, origin, root, inflation })
    }

    /// With each row weighted by its curvature in the first score, so that terms which go together
    /// only in rows that the fit is sure of do not count as collinear.
    fn inflation_in_fit(&self, root: &Mat<f64>, context: &Context) -> Result<Vec<f64>> {
        let (rank, first_term) = (self.kept.len(), usize::from(self.problem.settings.has_intercept));
        let inverse = Mat::from_fn(rank, rank, |i, k| root[(i, self.kept[k])]);
        let lower = invert_lower(inverse.as_ref(), context)?;
        let mut inflation = vec![0.0; self.inflation.len()];
        for (k, &term) in self.kept.iter().enumerate().skip(first_term) {
            inflation[term] = (inverse.col(k).norm_l2() * lower.get(k, first_term..).norm_l2()).powi(2);
        }
        Ok(inflation)
    }

    fn newton(&self, firth: bool) -> Newton<'_> {
        let Settings { tol, max_iter, .. } = self.problem.settings;
        let tol = if firth { tol.max(FINEST_FIRTH_TOL) } else { tol };
        let (likelihood, free, rows) =
            (&self.likelihood, &self.free, Rows::Span(0..self.problem.sample.n_rows()));
        Newton { likelihood, free, rows, firth, held: None, detects_separation: false, tol, max_iter }
    }

    fn maximise_likelihood(&self, context: &Context) -> Result<Outcome> {
        let (start, newton) = (self.null_parameters(), self.newton(false));
        let watchful = Newton { detects_separation: true, ..newton.clone() };
        if let Some(rows) = &self.starting_rows {
            // Stopping within the sampling error keeps a level that is pure in these rows from running off.
            let tol = (rows.len() as f64).sqrt().recip();
            let rough = Newton { rows: Rows::Listed(rows), tol, max_iter: MOST_STARTING_STEPS, ..newton };
            let outcome = rough.minimise(start.clone(), context)?;
            if outcome.converged {
                return watchful.minimise_after(outcome.point, context);
            }
        }
        watchful.minimise(start, context)
    }

    /// The best fit that has no terms.
    fn null_parameters(&self) -> Vec<f64> {
        let Problem { sample, offsets, settings } = self.problem;
        let (mut parameters, width) =
            (vec![0.0; self.likelihood.n_parameters()], self.likelihood.design.width());
        if settings.has_intercept {
            // The first row of a basis is a multiple of the ones.
            let (place, unit) =
                self.likelihood.design.basis().map_or((width - 1, 1.0), |basis| (0, basis[(0, width - 1)]));
            for (score, intercept) in
                parameters.chunks_mut(width).zip(settings.family.null_scores(sample, offsets))
            {
                score[place] = intercept / unit;
            }
        }
        parameters
    }

    /// Of [x − origin, 1], for each score.
    fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        self.through_basis(parameters.to_vec(), true)
    }

    /// A combination of [`Self::coefficients`] as one of the parameters.
    fn in_parameters(&self, combination: Vec<f64>) -> Vec<f64> {
        self.through_basis(combination, false)
    }

    fn through_basis(&self, mut vector: Vec<f64>, transposed: bool) -> Vec<f64> {
        if let Some(basis) = self.likelihood.design.basis() {
            for score in vector.chunks_mut(basis.ncols()) {
                let image =
                    if transposed { basis.transpose() } else { basis.as_ref() } * ColRef::from_slice(score);
                score.iter_mut().zip(image.iter()).for_each(|(cell, mapped)| *cell = *mapped);
            }
        }
        vector
    }
}

/// Runs of rows from all through a tall table. They only speed a fit up, so their seed is fixed.
fn starting_rows(n_rows: usize, n_parameters: usize) -> Option<Vec<u32>> {
    if n_rows / STRETCH_ROWS * RUN_ROWS < ROWS_A_PARAMETER * n_parameters.max(20) {
        return None;
    }
    let mut random = generator(0, 0);
    let runs = chunks(0..n_rows, STRETCH_ROWS).flat_map(|stretch| {
        let first = stretch.start + RUN_ROWS * random.random_range(0..STRETCH_ROWS / RUN_ROWS);
        first as u32..stretch.end.min(first + RUN_ROWS) as u32
    });
    Some(runs.collect())
}

/// Terms that are clearly independent in some of the rows are so in all.
fn factor(
    sample: Sample,
    some_rows: Option<&[u32]>,
    has_intercept: bool,
    context: &Context,
) -> Result<Factor> {
    if let Some(rows) = some_rows {
        let factor = Factor::of_moments(
            &Moments::of(sample, rows, context)?,
            &precisions(sample),
            has_intercept,
            context,
        )?;
        if factor.is_well_conditioned() && factor.aliased().next().is_none() {
            return Ok(factor);
        }
    }
    Factor::of(sample, has_intercept, context)
}
