//! Penalised paths and their cross-validation.

use glassfit_core::linalg::statistics::Source;
use glassfit_core::models::linear::generalised::Observations;
use glassfit_core::models::linear::penalised::{
    self, Alphas, Choice, CrossValidation, Path, PenaltySettings, Problem,
};
use glassfit_core::runtime::Context;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::asking::{Asked, asking};
use crate::convert::{Plain, Splits, Vector, array, folds, optional, set_arrays, set_fields};
use crate::large::Observed;
use crate::runner::Runner;

const USUAL_FITS: usize = 100;
const USUAL_STEPS: usize = 10_000;

/// The rows or their sums, the rows' offsets, and the means and deviations of their terms.
#[derive(FromPyObject)]
pub struct Given<'py>(Observed<'py>, Option<Vector<'py>>, Option<(Vector<'py>, Vector<'py>)>);

impl Given<'_> {
    /// None for sums, from which only squared error is fitted.
    fn view(&self) -> PyResult<Option<Problem<'_>>> {
        let Source::Rows(sample) = self.0.view() else { return Ok(None) };
        let spreads = match &self.2 {
            Some((means, deviations)) => Some((means.as_slice()?, deviations.as_slice()?)),
            None => None,
        };
        Ok(Some(Problem { sample, offsets: optional(&self.1)?, spreads }))
    }
}

fn path_fields(py: Python<'_>, path: Path) -> PyResult<Bound<'_, PyDict>> {
    let (n_alphas, n_terms) = (path.alphas.len(), path.deviations.len());
    let n_outputs = path.intercepts.len() / n_alphas;
    let fields = PyDict::new(py);
    set_arrays!(fields, path, [alphas, deviations, deviances]);
    fields.set_item("intercepts", array(py, path.intercepts, &[n_alphas, n_outputs])?)?;
    fields.set_item("coefs", array(py, path.coefficients, &[n_alphas, n_outputs, n_terms])?)?;
    set_fields!(fields, path, [converged, n_steps, shape]);
    Ok(fields)
}

#[pyfunction]
pub fn penalised_path<'py>(
    py: Python<'py>,
    problem: Given,
    settings: Plain<PenaltySettings>,
    alphas: Plain<Alphas>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (source, settings, alphas) = (problem.0.view(), settings.0, alphas.0);
    let Some(problem) = problem.view()? else {
        let job = |context: &_| penalised::path_of_moments(source, &settings, &alphas, context);
        return path_fields(py, runner.run(py, job)?);
    };
    let n_fits = if let Alphas::Given(given) = &alphas { given.len() } else { USUAL_FITS };
    let width = (problem.sample.table.n_columns() + 1).saturating_mul(settings.family.n_outputs());
    // A job on this thread cannot be interrupted, so one that may take very many steps counts as long.
    let factors = [width, width, n_fits, settings.max_iter.div_ceil(USUAL_STEPS)];
    let work = factors.into_iter().fold(problem.sample.n_rows(), usize::saturating_mul);
    path_fields(
        py,
        runner.run_sized(py, work, |context| penalised::path(problem, &settings, &alphas, context))?,
    )
}

/// A path of one alpha, whose passes `ask` takes.
#[pyfunction]
pub fn penalised_in_passes<'py>(
    py: Python<'py>,
    source: Observed,
    settings: Plain<PenaltySettings>,
    alpha: f64,
    ask: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (source, alphas, context) = (source.view(), Alphas::Given(vec![alpha]), &Context::serial());
    let job = |batches: &Asked| {
        penalised::path_in_passes(Observations::Batches(source, batches), &settings.0, &alphas, context)
    };
    path_fields(py, asking(py, &ask, job)?)
}

/// With `ask`, batches take the passes.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn penalised_validation<'py>(
    py: Python<'py>,
    problem: Given,
    settings: Plain<PenaltySettings>,
    alphas: Plain<Alphas>,
    splits: Splits,
    choice: Plain<Choice>,
    ask: Option<Py<PyAny>>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (source, problem) = (problem.0.view(), problem.view()?);
    let folds = folds(&splits, source.n_units())?;
    let request =
        CrossValidation { settings: &settings.0, alphas: &alphas.0, folds: &folds, choice: choice.0 };
    let in_passes =
        |batches: &Asked| request.in_passes(Observations::Batches(source, batches), &Context::serial());
    let validation = match (&ask, problem) {
        (Some(ask), _) => asking(py, ask, in_passes)?,
        (None, Some(problem)) => runner.run(py, |context| request.of_rows(problem, context))?,
        (None, None) => runner.run(py, |context| request.of_moments(source, context))?,
    };
    let fields = PyDict::new(py);
    set_fields!(fields, validation, [alphas, deviances, std_errors, n_terms, least, one_standard_error]);
    set_fields!(fields, validation, [n_folds, folds_converged]);
    fields.set_item("chosen", path_fields(py, validation.chosen)?)?;
    Ok(fields)
}
