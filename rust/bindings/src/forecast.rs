//! Forecasts of many series.

use glassfit_core::models::forecast::{self, N_METHODS, Panel, Settings};
use glassfit_core::persist::Saved;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::convert::{Array, Plain, array, raise, row_major};
use crate::runner::Runner;

/// Where each series starts, the values, and the drivers.
#[derive(FromPyObject)]
pub struct Cells<'py>(PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

impl Cells<'_> {
    fn panel(&self) -> PyResult<Panel<'_>> {
        Panel::new(self.0.as_slice()?, self.1.as_slice()?, row_major(&self.2)?, self.2.shape()[1])
            .map_err(raise)
    }
}

fn matrix(py: Python<'_>, cells: Vec<f64>, width: usize) -> PyResult<Array<'_>> {
    let shape = [cells.len() / width, width];
    array(py, cells, &shape)
}

#[pyfunction]
pub fn season_length(cells: Cells, candidates: Vec<usize>) -> PyResult<usize> {
    Ok(forecast::season_length(cells.panel()?, &candidates))
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Forecaster(forecast::Forecaster);

#[pymethods]
impl Forecaster {
    #[new]
    fn new(py: Python, cells: Cells, settings: Plain<Settings>, runner: &Runner) -> PyResult<Self> {
        let panel = cells.panel()?;
        runner.run(py, |context| forecast::Forecaster::fit(panel, settings.0, context)).map(Self)
    }

    fn updated(&self, py: Python, later: Cells, new: Cells, runner: &Runner) -> PyResult<Self> {
        let (later, new) = (later.panel()?, new.panel()?);
        runner.run(py, |context| self.0.updated(later, new, context)).map(Self)
    }

    fn only(&self, position: usize) -> PyResult<Self> {
        self.0.only(position).map(Self).map_err(raise)
    }

    fn forecasts<'py>(
        &self,
        py: Python<'py>,
        future: Cells,
        as_totals: bool,
        runner: &Runner,
    ) -> PyResult<Array<'py>> {
        let future = future.panel()?;
        matrix(
            py,
            runner.run(py, |context| self.0.forecasts(future, as_totals, context))?.into_flattened(),
            2,
        )
    }

    fn forecasts_by_method<'py>(
        &self,
        py: Python<'py>,
        future: Cells,
        runner: &Runner,
    ) -> PyResult<Array<'py>> {
        let future = future.panel()?;
        matrix(
            py,
            runner.run(py, |context| self.0.forecasts_by_method(future, context))?.into_flattened(),
            N_METHODS,
        )
    }

    fn parts<'py>(&self, py: Python<'py>, past: Cells, future: Cells) -> PyResult<Array<'py>> {
        matrix(py, self.0.parts(past.panel()?, future.panel()?).map_err(raise)?, self.0.n_parts())
    }

    fn estimates<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        matrix(py, self.0.estimates(), N_METHODS + 3 * self.0.n_drivers())
    }

    fn traits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.traits().map(|(name, values)| (name, values.into_pyarray(py))).into_py_dict(py)
    }

    fn settings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, self.0.settings())?)
    }

    #[getter]
    fn n_series(&self) -> usize {
        self.0.n_series()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raise)
    }
}
