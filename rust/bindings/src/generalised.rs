//! Generalised linear models by maximum likelihood.

use std::ops::Range;

use crate::large::Observed;
use glassfit_core::data::Weights;
use glassfit_core::family::{Family, Link};
use glassfit_core::linalg::statistics::Source;
use glassfit_core::models::linear::generalised::{
    self, Crossing, Fit, LikelihoodSettings, Model, Observations, RowsInMemory, effects,
};
use glassfit_core::runtime::Context;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::asking::asking;
use crate::convert::{Array, Plain, array, optional, set_fields};
use crate::least_squares::estimate_fields;
use crate::linear::Coefficients;
use crate::runner::Runner;
use crate::table::Table;

const USUAL_STEPS: usize = 500;
const FITS_A_PROFILE: usize = 1000;

type Vector<'py> = Option<PyReadonlyArray1<'py, f64>>;

/// The rows with their offsets and trials, or the sums of squares of batches.
#[derive(FromPyObject)]
pub struct Given<'py>(Observed<'py>, Vector<'py>, Vector<'py>);

impl Given<'_> {
    fn rows(&self) -> PyResult<RowsInMemory<'_>> {
        let Source::Rows(sample) = self.0.view() else {
            return Err(PyValueError::new_err("a likelihood needs rows, or a function that asks batches"));
        };
        Ok(RowsInMemory { sample, offsets: optional(&self.1)?, trials: optional(&self.2)? })
    }
}

/// With the settings, and for batches a function from a question to their answers.
#[derive(FromPyObject)]
pub struct Problem<'py>(Given<'py>, Plain<LikelihoodSettings>, Option<Py<PyAny>>);

impl Problem<'_> {
    /// Fits, and goes on to `then`. That makes about `n_fits` in all.
    fn fit<T: Send>(
        &self,
        py: Python,
        runner: &Runner,
        n_fits: usize,
        then: impl FnOnce(&Model, Fit, &Context) -> glassfit_core::Result<T> + Send,
    ) -> PyResult<T> {
        let (source, settings) = (self.0.0.view(), self.1.0);
        let job = |observations: Observations, context: &Context| {
            let mut model = Model::new(observations, settings, context)?;
            let fit = model.fit(context)?;
            then(&model, fit, context)
        };
        if let Some(ask) = &self.2 {
            return asking(py, ask, |batches| {
                job(Observations::Batches(source, batches), &Context::serial())
            });
        }
        let rows = self.0.rows()?;
        let width = (source.n_terms() + 1).saturating_mul(settings.family.n_scores());
        // A job on this thread cannot be interrupted, so one that may take very many steps counts as long.
        let factors = [width, width, n_fits, settings.max_iter.div_ceil(USUAL_STEPS)];
        let work = factors.into_iter().fold(source.n_units(), usize::saturating_mul);
        runner.run_sized(py, work, |context| job(Observations::Memory(rows), context))
    }
}

#[pyfunction]
pub fn fit_generalised<'py>(
    py: Python<'py>,
    problem: Problem,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (estimates, measures, likelihood, fit) = problem.fit(py, runner, 1, |model, fit, context| {
        Ok((model.estimates(&fit, context)?, model.measure(&fit, context)?, model.likelihood(), fit))
    })?;
    let fields = estimate_fields(py, estimates)?;
    fields.set_item("measures", pythonize::pythonize(py, &measures)?)?;
    fields.set_item("shape", likelihood.family().and_then(Family::shape))?;
    set_fields!(fields, fit, [n_iterations, converged, separating]);
    fields.set_item("uses_firth", fit.firth.is_some())?;
    Ok(fields)
}

#[pyfunction]
pub fn answer_generalised(
    py: Python,
    batch: Given,
    parts: Vec<(PyReadonlyArray1<u32>, Vector)>,
    question: &[u8],
    runner: &Runner,
) -> PyResult<Vec<u8>> {
    let rows = batch.rows()?;
    let parts = parts.iter().map(|(own, weights)| Ok((own.as_slice()?, optional(weights)?)));
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    runner.run(py, |context| generalised::answer(question, rows, &parts, context))
}

#[pyfunction]
pub fn profile_generalised<'py>(
    py: Python<'py>,
    problem: Problem,
    coefficients: Vec<usize>,
    critical: f64,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let found =
        problem.fit(py, runner, FITS_A_PROFILE * (coefficients.len() + 1), |model, fit, context| {
            model.profile(&fit, &coefficients, critical, context)
        })?;
    array(py, found.into_flattened(), &[coefficients.len(), 3])
}

#[pyfunction]
pub fn invert_generalised(
    py: Python,
    problem: Problem,
    crossing: Plain<Crossing>,
    critical: f64,
    runner: &Runner,
) -> PyResult<[f64; 4]> {
    problem.fit(py, runner, FITS_A_PROFILE, |model, fit, context| {
        model.invert(&fit, &crossing.0, critical, context)
    })
}

#[pyfunction]
pub fn marginal_effects<'py>(
    py: Python<'py>,
    terms: &Table,
    model: Coefficients,
    link: Plain<Link>,
    weights: Option<PyReadonlyArray1<f64>>,
    switches: Vec<(usize, usize)>,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (model, weights) = (model.view()?, Weights(optional(&weights)?));
    let switches: Vec<Range<usize>> = switches.into_iter().map(|(start, end)| start..end).collect();
    let found = runner.run(py, |context| {
        effects::marginal_effects(model, link.0, terms.view(), weights, &switches, context)
    })?;
    array(py, found, &[model.intercepts.len(), terms.view().n_columns()])
}
