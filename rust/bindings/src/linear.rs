//! Prediction and attribution, for every linear model.

use glassfit_core::predictor::linear::Linear;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, array, row_major};
use crate::runner::Runner;
use crate::table::Table;

/// Intercepts, and coefficients as a row-major array of outputs × terms.
#[derive(FromPyObject)]
pub struct Coefficients<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

impl Coefficients<'_> {
    pub fn view(&self) -> PyResult<Linear<'_>> {
        Ok(Linear { intercepts: self.0.as_slice()?, coefficients: row_major(&self.1)? })
    }
}

#[pyfunction]
pub fn linear_scores<'py>(
    py: Python<'py>,
    terms: &Table,
    model: Coefficients,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let model = model.view()?;
    let n_outputs = model.intercepts.len();
    let scores =
        runner.run_sized(py, terms.n_cells() * n_outputs, |context| model.scores(terms.view(), context))?;
    array(py, scores, &[n_outputs, terms.view().n_rows()])
}

#[pyfunction]
pub fn linear_contributions<'py>(
    py: Python<'py>,
    terms: &Table,
    model: Coefficients,
    means: PyReadonlyArray1<f64>,
    owners: Vec<usize>,
    n_columns: usize,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (model, means) = (model.view()?, means.as_slice()?);
    let job = |context: &_| model.contributions(terms.view(), means, &owners, n_columns, context);
    let values = runner.run_sized(py, terms.n_cells(), job)?;
    array(py, values, &[terms.view().n_rows(), n_columns, model.intercepts.len()])
}

#[pyfunction]
pub fn probabilities<'py>(
    py: Python<'py>,
    scores: PyReadonlyArray2<f64>,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (n_rows, n_scores, scores) = (scores.shape()[0], scores.shape()[1], row_major(&scores)?);
    let job = |context: &_| glassfit_core::family::probabilities(scores, n_scores, context);
    array(py, runner.run_sized(py, 8 * scores.len(), job)?, &[n_rows, n_scores.max(2)])
}
