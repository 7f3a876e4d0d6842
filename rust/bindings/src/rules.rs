//! Fitting a rule set, and reading its rules.

use glassfit_core::models::rules::{self, RuleParams};
use glassfit_core::persist::Saved;
use glassfit_core::predictor::rules as form;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Plain, array, optional, raise};
use crate::runner::Runner;
use crate::table::{Sample, Table};

#[pyfunction]
pub fn fit_rules<'py>(
    py: Python<'py>,
    sample: &Sample,
    offsets: Option<PyReadonlyArray1<f64>>,
    counts: Option<PyReadonlyArray1<f64>>,
    params: Plain<RuleParams>,
    runner: &Runner,
) -> PyResult<(RuleSet, Bound<'py, PyAny>)> {
    let (offsets, counts) = (optional(&offsets)?, optional(&counts)?);
    let (model, report) =
        runner.run(py, |context| rules::fit(sample.view(), offsets, counts, &params.0, context))?;
    Ok((RuleSet(model), pythonize::pythonize(py, &report)?))
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct RuleSet(pub form::RuleSet);

impl RuleSet {
    fn work(&self, table: &Table) -> usize {
        4 * table.view().n_rows() * self.0.rules.len()
    }
}

#[pymethods]
impl RuleSet {
    /// From plain values, laid out as `state` gives them.
    #[new]
    fn new(state: Plain<form::RuleSet>) -> PyResult<Self> {
        state.0.check().map_err(raise)?;
        Ok(Self(state.0))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }

    fn using(&self, columns: Vec<usize>) -> Self {
        Self(self.0.using(&columns))
    }

    fn scores<'py>(&self, py: Python<'py>, table: &Table, runner: &Runner) -> PyResult<Array<'py>> {
        let scores =
            runner.run_sized(py, self.work(table), |context| self.0.scores(table.view(), context))?;
        array(py, scores, &[table.view().n_rows(), self.0.intercepts.len()])
    }

    fn shares<'py>(&self, py: Python<'py>, table: &Table, runner: &Runner) -> PyResult<Array<'py>> {
        let shares =
            runner.run_sized(py, self.work(table), |context| self.0.shares(table.view(), context))?;
        array(py, shares, &[table.view().n_rows(), self.0.n_columns, self.0.intercepts.len()])
    }

    fn coverage<'py>(&self, py: Python<'py>, table: &Table, runner: &Runner) -> PyResult<Array<'py>> {
        let held =
            runner.run_sized(py, self.work(table), |context| self.0.coverage(table.view(), context))?;
        array(py, held, &[table.view().n_rows(), self.0.rules.len()])
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raise)
    }
}
