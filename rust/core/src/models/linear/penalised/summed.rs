//! Penalised likelihoods from the sums of passes: of batches, which the fit does not hold, and of tall
//! tables of labels, whose whole Hessian costs little more than their gradient.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use super::path_state::{PathState, Training};
use super::penalty::Penalty;
use super::validation::{CrossValidation, Curve, Validation};
use super::{AlphaRange, Alphas, Fit, Path, PenaltySettings, Solver};
use crate::Result;
use crate::data::{Rows, Sample, SortedRows, Table, Weights};
use crate::family::Dispersion;
use crate::linalg::design::origin_of_terms;
use crate::linalg::moments::Moments;
use crate::linalg::statistics::Source;
use crate::models::linear::generalised::{
    Derivatives, Objective, Observations, Request, RowsInMemory, Task, Totals,
};
use crate::runtime::Context;

const FEWEST_ROWS: usize = 4096;
const MOST_NUMBERS: usize = 32;
const MOST_COORDINATES: usize = 1024;
/// From this many α on, a sorted copy of the rows saves more time than it takes.
const MANY_ALPHAS: usize = 8;
/// A pass over batches has a fixed cost, so runs of `STRETCH` values of α are fitted in the same passes, as
/// long as the Hessians of one fold's runs have at most `MOST_CELLS` cells.
const STRETCH: usize = 20;
const MOST_CELLS: usize = 1 << 18;

/// Whether the table has labels, and so many rows that a pass costs more than factoring its Hessian.
pub fn suits(table: &Table, settings: &PenaltySettings) -> bool {
    let (n_coordinates, n_numbers) =
        (table.n_columns() * settings.family.n_outputs(), table.indicators().1.len());
    let is_tall = table.n_rows() >= FEWEST_ROWS.max(n_coordinates.saturating_pow(2) / 8);
    let has_labels = !table.is_sparse() && n_numbers <= MOST_NUMBERS && 2 * n_numbers < table.n_columns();
    is_tall && has_labels && n_coordinates <= MOST_COORDINATES && !settings.is_quadratic()
}

struct Passes<'a> {
    observations: Observations<'a>,
    objective: Objective<'a>,
    source: Source<'a>,
    settings: &'a PenaltySettings,
    /// Of all the rows.
    moments: Moments,
}

fn request(task: Task, parameters: Vec<f64>, units: Option<&[u32]>) -> Request<'_> {
    Request { task, parameters, units: units.map(Cow::Borrowed) }
}

impl<'a> Passes<'a> {
    fn new(observations: Observations<'a>, settings: &'a PenaltySettings, context: &Context) -> Result<Self> {
        let source = match observations {
            Observations::Memory(rows) => Source::Rows(rows.sample),
            Observations::Batches(source, _) => source,
        };
        settings.check(source.n_terms())?;
        let moments = source.moments(0..source.n_units(), context)?;
        let origin = match source {
            Source::Rows(sample) => origin_of_terms(sample, settings.fit_intercept),
            Source::Parts(_) if settings.fit_intercept => moments.means[..source.n_terms()].to_vec(),
            Source::Parts(_) => vec![0.0; source.n_terms()],
        };
        let objective = Objective::new(observations, settings.family, origin, None)?;
        Ok(Self { observations, objective, source, settings, moments })
    }

    /// Each set of `units` is standardised by its own means and deviations.
    fn trainings<'u>(&self, units: &[Option<&'u [u32]>], context: &Context) -> Result<Vec<Training<'u>>> {
        let requests = units.iter().map(|&units| request(Task::Totals, Vec::new(), units)).collect();
        context.map(units.iter().zip(self.objective.sums_of_each(requests, context)?), |(&units, sums)| {
            let own = units.map(|units| self.source.moments(units, context)).transpose()?;
            let mut penalty = Penalty::of_moments(self.settings, own.as_ref().unwrap_or(&self.moments));
            penalty.centres[..self.source.n_terms()].copy_from_slice(&self.objective.origin);
            Ok(Training::new(units, penalty, Totals::of(&sums, self.settings.family), self.settings.family))
        })
    }

    /// The null model's dispersion, or 1 where the family fixes it.
    fn dispersion(&self, whole: &Training, context: &Context) -> Result<f64> {
        if self
            .settings
            .family
            .family()
            .is_none_or(|family| family.description().dispersion != Dispersion::Estimated)
        {
            return Ok(1.0);
        }
        let start = whole.parameters(&whole.start());
        let scale = self.objective.derivatives(&start, false, None, None, context)?.scale;
        Ok(self.objective.sums(Task::Residuals, &start, context)?.added[0].max(1e-12 * scale)
            / whole.totals.target.weight)
    }

    /// Runs `job` on an objective whose rows are a copy of `units`, sorted for many passes.
    fn sorted<T>(
        &self,
        rows: RowsInMemory,
        units: Option<&[u32]>,
        job: impl FnOnce(&Objective) -> Result<T>,
    ) -> Result<T> {
        let (sample, origin) = (rows.sample, self.objective.origin.clone());
        let sorted = SortedRows::of(sample.table, units.map_or(Rows::Span(0..sample.n_rows()), Rows::Listed));
        let take = |values: &[f64]| Rows::Listed(&sorted.order).take(values);
        let (table, target, [weights, offsets, trials]) = (
            sorted.table()?,
            take(sample.target),
            [sample.weights.0, rows.offsets, rows.trials].map(|each| each.map(take)),
        );
        let sample = Sample::new(&table, &target, Weights(weights.as_deref()))?;
        let rows = RowsInMemory { sample, offsets: offsets.as_deref(), trials: trials.as_deref() };
        job(&Objective::new(Observations::Memory(rows), self.settings.family, origin, None)?)
    }

    /// Fits the α that each path lists.
    fn run(&self, states: &mut [PathState], context: &Context) -> Result<()> {
        let Observations::Memory(rows) = self.observations else {
            return run_together(&self.objective, states, true, context);
        };
        let run = |state: &mut [PathState]| match state[0].alphas.len() < MANY_ALPHAS {
            true => run_together(&self.objective, state, true, context),
            false => {
                self.sorted(rows, state[0].training.units, |own| run_together(own, state, false, context))
            }
        };
        // No more copies are alive than there are threads.
        let queue = Mutex::new(states.chunks_mut(1));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        context.map(0..context.threads(), |_| std::iter::from_fn(next).try_for_each(run)).map(drop)
    }

    /// The fits to all rows, with their deviances.
    fn measured(&self, fits: Vec<(Fit, Vec<f64>)>, whole: &Training, context: &Context) -> Result<Vec<Fit>> {
        let Some((last, parameters)) = fits.last() else { return Ok(Vec::new()) };
        let deviance =
            self.objective.sums(Task::Residuals, parameters, context)?.added[0] / whole.totals.target.weight;
        let least = last.deviance;
        Ok(fits
            .into_iter()
            .map(|(fit, _)| Fit { deviance: (deviance + (fit.deviance - least)).max(0.0), ..fit })
            .collect())
    }

    /// The held-out deviances of each fold's fits, on its `tests`.
    fn curves(
        &self,
        fits: &[Vec<(Fit, Vec<f64>)>],
        tests: &[Option<&[u32]>],
        context: &Context,
    ) -> Result<Vec<Curve>> {
        let requests = |fits: &[(Fit, Vec<f64>)], test| {
            let losses = fits.iter().map(|(_, parameters)| request(Task::Loss, parameters.clone(), test));
            let first =
                [request(Task::Totals, Vec::new(), test), request(Task::Residuals, fits[0].1.clone(), test)];
            Vec::from_iter(first.into_iter().chain(losses))
        };
        let folds = fits.iter().zip(tests);
        let sums =
            match self.observations {
                Observations::Memory(rows) => context.map(folds, |(fits, &test)| {
                    self.sorted(rows, test, |own| own.sums_of_each(requests(fits, None), context))
                })?,
                Observations::Batches(..) => {
                    vec![self.objective.sums_of_each(
                        folds.flat_map(|(fits, &test)| requests(fits, test)).collect(),
                        context,
                    )?]
                }
            };
        let mut sums = sums.into_iter().flatten().map(|sums| sums.added[0]);
        let curve = |fits: &Vec<(Fit, Vec<f64>)>| {
            let own = Vec::from_iter(sums.by_ref().take(2 + fits.len()));
            let (weight, first_deviance, losses) = (own[0], own[1], &own[2..]);
            let deviances =
                losses.iter().map(|loss| (first_deviance + 2.0 * (loss - losses[0])) / weight).collect();
            Curve { deviances, weight, converged: fits.iter().all(|(fit, _)| fit.converged) }
        };
        Ok(fits.iter().map(curve).filter(|curve| curve.weight > 0.0).collect())
    }
}

/// The paths share each pass. With `choose_units`, each request names its own rows; otherwise the objective
/// holds only those rows.
fn run_together(
    objective: &Objective,
    states: &mut [PathState],
    choose_units: bool,
    context: &Context,
) -> Result<()> {
    loop {
        let (mut waiting, mut requests) = (Vec::new(), Vec::new());
        for state in states.iter_mut() {
            if let Some((task, parameters)) = state.request(context)? {
                requests.push(request(task, parameters, state.training.units.filter(|_| choose_units)));
                waiting.push(state);
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        for (state, sums) in waiting.into_iter().zip(objective.sums_of_each(requests, context)?) {
            state.receive(&Derivatives::new(sums, objective))?;
        }
    }
}

struct SummedSolver<'a> {
    passes: &'a Passes<'a>,
    state: PathState<'a>,
    alpha_range: AlphaRange,
}

impl<'a> SummedSolver<'a> {
    fn new(
        passes: &'a Passes<'a>,
        whole: &'a Training<'a>,
        alphas: &Alphas,
        context: &Context,
    ) -> Result<Self> {
        let state = PathState::new(whole, passes.settings, passes.dispersion(whole, context)?);
        let mut solver = Self { passes, state, alpha_range: AlphaRange::default() };
        // Given α need neither the null fit nor the range, which cost passes.
        if !matches!(alphas, Alphas::Given(_)) {
            solver.fit(&[f64::INFINITY], context)?;
            solver.alpha_range = solver.state.alpha_range();
        }
        Ok(solver)
    }
}

impl Solver for SummedSolver<'_> {
    fn alpha_range(&self) -> AlphaRange {
        self.alpha_range
    }

    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>> {
        self.state.alphas = alphas.to_vec();
        self.passes.run(std::slice::from_mut(&mut self.state), context)?;
        self.passes.measured(self.state.take_fits(), self.state.training, context)
    }

    fn deviations(&self) -> &[f64] {
        &self.state.training.penalty.deviations
    }
}

pub fn path_in_passes(
    observations: Observations,
    settings: &PenaltySettings,
    alphas: &Alphas,
    context: &Context,
) -> Result<Path> {
    Path::with_shape(observations, &settings.for_alphas(alphas), context, |settings| {
        let passes = Passes::new(observations, settings, context)?;
        let whole = passes.trainings(&[None], context)?.remove(0);
        let mut solver = SummedSolver::new(&passes, &whole, alphas, context)?;
        Path::of(&alphas.fit(&mut solver, context)?, &solver)
    })
}

impl CrossValidation<'_> {
    /// The folds list rows in memory, or the parts of batches. A fold whose training rows lack a class, or
    /// have no counts, is not scored.
    pub fn in_passes(self, observations: Observations, context: &Context) -> Result<Validation> {
        let Self { settings, alphas, folds, choice } = self;
        let passes = Passes::new(observations, settings, context)?;
        let units = Vec::from_iter([None].into_iter().chain(folds.iter().map(|fold| Some(fold.train))));
        let trainings = passes.trainings(&units, context)?;
        let solver = SummedSolver::new(&passes, &trainings[0], alphas, context)?;
        let alphas = alphas.descending(solver.alpha_range)?;
        let scored = trainings[1..]
            .iter()
            .zip(folds)
            .filter(|(training, _)| training.totals.can_learn(settings.family));
        let (of_folds, tests): (Vec<_>, Vec<_>) =
            scored.map(|(training, fold)| (training, Some(fold.test))).unzip();

        let n_stretches = match observations {
            Observations::Memory(_) => 1,
            Observations::Batches(..) => {
                (MOST_CELLS / passes.objective.n_parameters().pow(2)).clamp(1, alphas.len().div_ceil(STRETCH))
            }
        };
        let (stretches, mut states) = (alphas.chunks(alphas.len().div_ceil(n_stretches)), Vec::new());
        for training in [&trainings[0]].into_iter().chain(of_folds) {
            for stretch in stretches.clone() {
                let mut state = PathState::new(training, settings, solver.state.dispersion);
                state.alphas = stretch.to_vec();
                states.push(state);
            }
            context.plan(alphas.len());
        }
        passes.run(&mut states, context)?;
        let joined = |states: &mut [PathState]| states.iter_mut().flat_map(PathState::take_fits).collect();
        let mut fits: Vec<Vec<_>> = states.chunks_mut(stretches.len()).map(joined).collect();
        let whole = passes.measured(fits.remove(0), &trainings[0], context)?;
        Validation::new(&whole, &solver, &passes.curves(&fits, &tests, context)?, choice)
    }
}
