//! Linear models with an elastic-net penalty, for any family and for several classes.
//!
//! A fit minimises the mean loss + α · Σ factor · (ρ·|b| + (1 − ρ)·b²/2). Every loss is reduced to
//! penalised quadratics, which the active-set solver solves exactly where their matrix is worth forming
//! and [`descent`] solves where it is not. [`moments`] has one quadratic, from the moments; [`newton`]
//! makes them from the rows, over the few terms that [`screening`] lets in; [`summed`] makes them from
//! the sums of passes, over all terms.

mod alphas;
mod columns;
mod descent;
mod hessian;
mod model_errors;
mod moments;
mod newton;
mod passes;
mod path_state;
mod penalty;
mod response;
mod rotation;
mod screening;
mod summed;
mod validation;

use serde::Deserialize;

use crate::data::{RowsByLevel, Sample, Table, profile};
use crate::family::{Family, Likelihood};
use crate::linalg::statistics::Source;
use crate::models::linear::generalised::{MOST_SHAPE_ROUNDS, Objective, Observations, RowsInMemory};
use crate::runtime::{Context, zeros};
use crate::{Result, ensure};
use alphas::AlphaRange;
pub use alphas::Alphas;
use columns::Columns;
use penalty::Penalty;
use rotation::Rotation;
use screening::Screened;
pub use summed::path_in_passes;
pub use validation::{Choice, CrossValidation, Validation};

/// The coefficients and the shape are fitted in turn, until the shape changes by less than this share.
const SHAPE_TOL: f64 = 1e-5;

#[derive(Debug, Clone, Deserialize)]
pub struct PenaltySettings {
    pub family: Likelihood,
    /// Whether the family's shape is only a start. A path estimates it at its lightest penalty.
    pub estimates_shape: bool,
    pub l1_ratio: f64,
    /// Whether the penalty is on the coefficients of terms scaled to variance 1.
    pub standardize: bool,
    pub fit_intercept: bool,
    /// One for each term: 0 frees it and infinity leaves it out.
    pub penalty_factors: Option<Vec<f64>>,
    /// Whether α is weighed against the summed loss, as in ridge regression, or the mean.
    pub summed_loss: bool,
    /// The largest slope left in any standardised term, as a share of the null residual's spread.
    pub tol: f64,
    /// The most solver steps for one α.
    pub max_iter: usize,
}

impl PenaltySettings {
    /// Whether the loss is the squared error.
    fn is_quadratic(&self) -> bool {
        self.family == Likelihood::Single(Family::GAUSSIAN)
    }

    /// The search for a budget's α needs a tighter tolerance, so that the fits respond to very small changes
    /// in α.
    fn for_alphas(&self, alphas: &Alphas) -> Self {
        let tol = if matches!(alphas, Alphas::Budget(_)) { self.tol.min(1e-11) } else { self.tol };
        Self { tol, ..self.clone() }
    }

    fn check(&self, n_terms: usize) -> Result<()> {
        ensure!((0.0..=1.0).contains(&self.l1_ratio), "l1_ratio must be from 0 to 1");
        ensure!(self.tol > 0.0 && self.max_iter > 0, "tol and max_iter must be above 0");
        ensure!(self.family.n_outputs() > 0, "a multinomial model needs classes");
        let fits = |factors: &Vec<f64>| factors.len() == n_terms && factors.iter().all(|&f| f >= 0.0);
        ensure!(
            self.penalty_factors.as_ref().is_none_or(fits),
            "penalty_factor needs a number, 0 or more, for each of the {n_terms} terms"
        );
        Ok(())
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// Its columns are the terms.
    pub sample: Sample<'a>,
    /// Added to each row's score.
    pub offsets: Option<&'a [f64]>,
    /// The terms' weighted means and standard deviations, which save a pass if they are known.
    pub spreads: Option<(&'a [f64], &'a [f64])>,
}

impl<'a> Problem<'a> {
    fn check(&self, settings: &PenaltySettings) -> Result<()> {
        let (n_terms, target) = (self.sample.table.n_columns(), self.sample.target);
        settings.check(n_terms)?;
        let fits = |offsets: &[f64]| settings.family.family().is_some() && offsets.len() == target.len();
        ensure!(self.offsets.is_none_or(fits), "offsets are for a single score, with one value for each row");
        ensure!(
            self.spreads.is_none_or(|(means, deviations)| [means.len(), deviations.len()] == [n_terms; 2]),
            "the means and deviations do not match the terms"
        );
        settings.family.check(target)
    }

    fn observations(&self) -> Observations<'a> {
        Observations::Memory(RowsInMemory { sample: self.sample, offsets: self.offsets, trials: None })
    }

    /// Whether one matrix of all products costs less than the passes that screening would make.
    fn suits_moments(&self, settings: &PenaltySettings) -> bool {
        let (table, n_terms) = (self.sample.table, self.sample.table.n_columns());
        let is_dense_ridge = settings.l1_ratio == 0.0 && 2 * table.indicators().1.len() > n_terms;
        let most_terms = if is_dense_ridge { hessian::MOST_COORDINATES } else { 1024 };
        let is_tall = || n_terms <= most_terms && n_terms * n_terms <= stored_cells(table);
        settings.is_quadratic() && self.offsets.is_none() && (n_terms <= screening::FEW_TERMS || is_tall())
    }

    /// Whether a lasso at one α is likely to leave out enough terms that passes cost less than all products.
    fn is_worth_screening(&self, settings: &PenaltySettings, alphas: &Alphas) -> bool {
        let table = self.sample.table;
        let fewest = if table.has_whole_rows() { 640 } else { 400 };
        let is_single = matches!(alphas, Alphas::Given(given) if given.len() == 1 && given[0] > 0.0);
        is_single && settings.l1_ratio > 0.0 && table.n_columns() > fewest && table.indicators().0.is_empty()
    }

    fn solve<T>(
        &self,
        settings: &PenaltySettings,
        held_out: Option<&[f64]>,
        context: &Context,
        job: impl FnOnce(&mut dyn Solver) -> Result<T>,
    ) -> Result<T> {
        let by_level = RowsByLevel::of(self.sample.table);
        let problem = Problem { sample: Sample { table: &by_level.table(), ..self.sample }, ..*self };
        let columns = problem.columns(settings, context)?;
        if rotation::may_pay(problem.sample.table, settings)
            && let Some(rotation) = Rotation::new(&columns, context)?
        {
            return rotation.solve(problem, settings, held_out, context, job);
        }
        job(&mut Screened::new(columns, problem, settings, held_out, context)?)
    }

    fn columns(&self, settings: &PenaltySettings, context: &Context) -> Result<Columns<'a>> {
        let Sample { table, weights, .. } = self.sample;
        let measured: (Vec<f64>, Vec<f64>) = match self.spreads {
            Some(_) => Default::default(),
            None => {
                profile(table, weights, context)?.iter().map(|term| (term.mean, term.deviation())).unzip()
            }
        };
        let spreads = self.spreads.unwrap_or((&measured.0, &measured.1));
        let is_sparse = |j| table.column(j).as_sparse().is_some();
        Ok(Columns::new(table, Penalty::new(settings, spreads, self.sample.total_weight(), is_sparse)))
    }
}

fn stored_cells(table: &Table) -> usize {
    let each = table.columns().iter().map(|column| column.as_sparse());
    each.map(|cells| cells.map_or(table.n_rows(), |cells| cells.rows.len())).sum()
}

/// Shortens the step from `start` to `values`, after it has failed to lower the objective.
fn backtrack(values: &mut [f64], start: &[f64]) {
    values.iter_mut().zip(start).for_each(|(value, start)| *value = start + 0.3 * (*value - start));
}

/// The solution at one α, in the user's units.
#[derive(Debug, Clone, Default)]
struct Fit {
    alpha: f64,
    intercepts: Vec<f64>,
    /// The coefficients that are not 0, by their place in outputs × terms.
    coefficients: Vec<(usize, f64)>,
    /// The penalty before α multiplies it.
    penalty: f64,
    /// The mean deviance; for squared loss, the mean squared error.
    deviance: f64,
    held_out_deviance: f64,
    converged: bool,
    n_steps: usize,
}

trait Solver: Send {
    fn alpha_range(&self) -> AlphaRange;

    /// Each fit starts from the one before, so `alphas` should descend. An infinite α fits the intercept
    /// and the free terms alone.
    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>>;

    /// The terms' standard deviations.
    fn deviations(&self) -> &[f64];
}

/// Fits at several α, in the user's units.
#[derive(Debug, Clone)]
pub struct Path {
    pub alphas: Vec<f64>,
    /// Alphas × outputs.
    pub intercepts: Vec<f64>,
    /// Alphas × outputs × terms.
    pub coefficients: Vec<f64>,
    /// The terms' standard deviations.
    pub deviations: Vec<f64>,
    /// The mean deviance of each fit; for squared loss, its mean squared error.
    pub deviances: Vec<f64>,
    pub converged: Vec<bool>,
    pub n_steps: Vec<usize>,
    /// The family's, if it was estimated.
    pub shape: Option<f64>,
}

impl Path {
    fn of(fits: &[Fit], solver: &dyn Solver) -> Result<Self> {
        let deviations = solver.deviations();
        let width = deviations.len() * fits.first().map_or(0, |fit| fit.intercepts.len());
        let mut coefficients = zeros(fits.len(), width, "the coefficients of the path")?;
        for (fit, row) in fits.iter().zip(coefficients.chunks_mut(width.max(1))) {
            fit.coefficients.iter().for_each(|&(place, value)| row[place] = value);
        }
        Ok(Self {
            alphas: fits.iter().map(|fit| fit.alpha).collect(),
            intercepts: fits.iter().flat_map(|fit| fit.intercepts.iter().copied()).collect(),
            coefficients,
            deviations: deviations.to_vec(),
            deviances: fits.iter().map(|fit| fit.deviance).collect(),
            converged: fits.iter().map(|fit| fit.converged).collect(),
            n_steps: fits.iter().map(|fit| fit.n_steps).collect(),
            shape: None,
        })
    }

    /// The result of `fit`; if the settings ask for it, at the shape that suits its lightest penalty best.
    fn with_shape(
        observations: Observations,
        settings: &PenaltySettings,
        context: &Context,
        fit: impl Fn(&PenaltySettings) -> Result<Self>,
    ) -> Result<Self> {
        let mut path = fit(settings)?;
        if !settings.estimates_shape {
            return Ok(path);
        }
        let n_terms = path.deviations.len();
        let mut objective = Objective::new(observations, settings.family, vec![0.0; n_terms], None)?;
        for _ in 0..MOST_SHAPE_ROUNDS {
            let lightest = (0..path.alphas.len()).min_by(|&a, &b| path.alphas[a].total_cmp(&path.alphas[b]));
            let at = lightest.unwrap_or(0);
            let parameters = [&path.coefficients[at * n_terms..][..n_terms], &[path.intercepts[at]]].concat();
            let change = objective.estimate_shape(&parameters, context)?;
            path = fit(&PenaltySettings { family: objective.likelihood, ..settings.clone() })?;
            path.shape = objective.likelihood.family().and_then(Family::shape);
            if change < SHAPE_TOL {
                return Ok(path);
            }
        }
        path.converged.fill(false);
        Ok(path)
    }
}

pub fn path(
    problem: Problem,
    settings: &PenaltySettings,
    alphas: &Alphas,
    context: &Context,
) -> Result<Path> {
    problem.check(settings)?;
    if problem.suits_moments(settings) && !problem.is_worth_screening(settings, alphas) {
        return path_of_moments(Source::Rows(problem.sample), settings, alphas, context);
    }
    if summed::suits(problem.sample.table, settings) {
        return path_in_passes(problem.observations(), settings, alphas, context);
    }
    Path::with_shape(problem.observations(), &settings.for_alphas(alphas), context, |settings| {
        problem.solve(settings, None, context, |solver| Path::of(&alphas.fit(solver, context)?, solver))
    })
}

/// A squared-error path, which needs no rows.
pub fn path_of_moments(
    source: Source,
    settings: &PenaltySettings,
    alphas: &Alphas,
    context: &Context,
) -> Result<Path> {
    let settings = &settings.for_alphas(alphas);
    let mut solver =
        moments::MomentSolver::new(&source.moments(0..source.n_units(), context)?, settings, None, context)?;
    Path::of(&alphas.fit(&mut solver, context)?, &solver)
}
