//! Logistic and Poisson regression by maximum likelihood.

use std::ops::Range;

use glassfit_core::data::Weights;
use glassfit_core::models::linear::generalised::{
    Answer, Crossing, Fit, Model, Problem, Question, Settings, effects,
};
use glassfit_core::runtime::Context;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::asking::asking;
use crate::convert::{Array, Plain, array, optional};
use crate::least_squares::estimate_fields;
use crate::linear::Coefficients;
use crate::runner::Runner;
use crate::table::{Sample, Table};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_generalised, module)?)?;
    module.add_function(wrap_pyfunction!(answer_generalised, module)?)?;
    module.add_function(wrap_pyfunction!(profile_generalised, module)?)?;
    module.add_function(wrap_pyfunction!(invert_generalised, module)?)?;
    module.add_function(wrap_pyfunction!(marginal_effects, module)?)
}

/// A sample, its offsets, the settings, and a function that takes the passes if the sample only stands in.
#[derive(FromPyObject)]
struct Posed<'py>(Bound<'py, Sample>, Option<PyReadonlyArray1<'py, f64>>, Plain<Settings>, Option<Py<PyAny>>);

impl Posed<'_> {
    fn view(&self) -> PyResult<Problem<'_>> {
        Ok(Problem { sample: self.0.get().view(), offsets: optional(&self.1)?, settings: self.2.0 })
    }

    /// Fits, and goes on to `then`.
    fn fit<T: Send>(
        &self,
        runner: &Runner,
        then: impl FnOnce(&Model, Fit, &Context) -> glassfit_core::Result<T> + Send,
    ) -> PyResult<T> {
        let problem = self.view()?;
        if let Some(ask) = &self.3 {
            return asking(self.0.py(), ask, |distant| {
                let context = &Context::serial();
                let model = Model::new(problem, context)?.asking(distant);
                then(&model, model.fit(context)?, context)
            });
        }
        runner.run(self.0.py(), |context| {
            let model = Model::new(problem, context)?;
            then(&model, model.fit(context)?, context)
        })
    }
}

#[pyfunction]
fn fit_generalised<'py>(py: Python<'py>, problem: Posed, runner: &Runner) -> PyResult<Bound<'py, PyDict>> {
    let (estimates, fit) =
        problem.fit(runner, |model, fit, context| Ok((model.estimates(&fit, context)?, fit)))?;
    let fields = estimate_fields(py, estimates)?;
    fields.set_item("loss", fit.loss())?;
    fields.set_item("n_iterations", fit.n_iterations())?;
    fields.set_item("converged", fit.converged())?;
    fields.set_item("uses_firth", fit.uses_firth)?;
    fields.set_item("separating", fit.separating)?;
    Ok(fields)
}

#[pyfunction]
fn answer_generalised(
    py: Python,
    problem: Posed,
    question: Plain<Question>,
    runner: &Runner,
) -> PyResult<Answer> {
    let problem = problem.view()?;
    runner.run(py, |context| question.0.answer(problem, context))
}

#[pyfunction]
fn profile_generalised<'py>(
    py: Python<'py>,
    problem: Posed,
    coefficients: Vec<usize>,
    critical: f64,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let found =
        problem.fit(runner, |model, fit, context| model.profile(&fit, &coefficients, critical, context))?;
    array(py, found.into_flattened(), &[coefficients.len(), 3])
}

#[pyfunction]
fn invert_generalised(
    problem: Posed,
    crossing: Plain<Crossing>,
    critical: f64,
    runner: &Runner,
) -> PyResult<[f64; 4]> {
    problem.fit(runner, |model, fit, context| model.invert(&fit, &crossing.0, critical, context))
}

#[pyfunction]
fn marginal_effects<'py>(
    py: Python<'py>,
    terms: &Table,
    model: Coefficients,
    weights: Option<PyReadonlyArray1<f64>>,
    switches: Vec<(usize, usize)>,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (model, weights) = (model.view()?, Weights(optional(&weights)?));
    let switches: Vec<Range<usize>> = switches.into_iter().map(|(start, end)| start..end).collect();
    let found = runner
        .run(py, |context| effects::marginal_effects(model, terms.view(), weights, &switches, context))?;
    array(py, found, &[model.intercepts.len(), terms.view().n_columns()])
}
