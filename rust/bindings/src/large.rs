//! What a batch of rows contributes to a fit, and fits by group.

use glassfit_core::data::Rows;
use glassfit_core::data::bins::{Binned, Codes, Edges};
use glassfit_core::linalg::cells_by_row;
use glassfit_core::linalg::statistics::{self, Scatter, Source};
use glassfit_core::models::linear::least_squares::groups::{self, GroupFit};
use glassfit_core::runtime;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, array, optional, raise, row_major};
use crate::runner::Runner;
use crate::table::{Sample, Table};

#[pyfunction]
pub fn memory_limit() -> u64 {
    runtime::memory_limit().unwrap_or(0)
}

#[pyfunction]
pub fn ensure_memory(bytes: f64, purpose: &str) -> PyResult<()> {
    runtime::ensure_memory(bytes, purpose).map_err(raise)
}

type ScatterArrays<'py> = (f64, Array<'py>, Array<'py>);

fn scatter_arrays(py: Python<'_>, scatter: Scatter) -> PyResult<ScatterArrays<'_>> {
    let (side, cells) = (scatter.means.len(), cells_by_row(&scatter.factor));
    Ok((scatter.weight, array(py, scatter.means, &[side])?, array(py, cells, &[side, side])?))
}

/// The weight, the means of [X, y] and the factor of their scatter, over `rows` or over all.
#[pyfunction]
pub fn scatter<'py>(
    py: Python<'py>,
    sample: &Sample,
    rows: Option<PyReadonlyArray1<u32>>,
    runner: &Runner,
) -> PyResult<ScatterArrays<'py>> {
    let (sample, listed) = (sample.view(), optional(&rows)?);
    if listed.is_some_and(|rows| rows.iter().any(|&row| row as usize >= sample.n_rows())) {
        return Err(PyValueError::new_err("a fold names a row beyond the batch"));
    }
    let rows = listed.map_or(Rows::Span(0..sample.n_rows()), Rows::Listed);
    scatter_arrays(py, runner.run(py, |context| Scatter::of(sample, rows, context))?)
}

#[pyfunction]
pub fn merge_scatters<'py>(
    py: Python<'py>,
    statistics: &Statistics,
    runner: &Runner,
) -> PyResult<ScatterArrays<'py>> {
    scatter_arrays(py, runner.run(py, |context| statistics.0.merged(context))?)
}

/// The sums of parts of the rows, which squared-error fits take in place of a [`Sample`].
#[pyclass(frozen, module = "glassfit._core")]
pub struct Statistics(statistics::Statistics);

#[pymethods]
impl Statistics {
    #[new]
    fn new(
        parts: Vec<(f64, PyReadonlyArray1<f64>, PyReadonlyArray2<f64>)>,
        precisions: Vec<f64>,
    ) -> PyResult<Self> {
        let mut scatters = Vec::new();
        for (weight, means, factor) in &parts {
            scatters.push(Scatter::new(*weight, means.as_slice()?, row_major(factor)?).map_err(raise)?);
        }
        statistics::Statistics::new(scatters, precisions).map(Self).map_err(raise)
    }
}

#[derive(FromPyObject)]
pub enum Observed<'py> {
    Rows(Bound<'py, Sample>),
    Parts(Bound<'py, Statistics>),
}

impl Observed<'_> {
    pub fn view(&self) -> Source<'_> {
        match self {
            Self::Rows(sample) => Source::Rows(sample.get().view()),
            Self::Parts(statistics) => Source::Parts(&statistics.get().0),
        }
    }
}

/// The groups that were fitted, as `positions`, and arrays with a row for each of them.
#[pyfunction]
pub fn fit_groups<'py>(
    py: Python<'py>,
    sample: &Sample,
    groups: PyReadonlyArray1<u32>,
    n_groups: usize,
    has_intercept: bool,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (sample, groups) = (sample.view(), groups.as_slice()?);
    let fits =
        runner.run(py, |context| groups::fit_groups(sample, groups, n_groups, has_intercept, context))?;
    let (fields, side) = (PyDict::new(py), sample.table.n_columns() + 1);
    let positions: Vec<i64> =
        (0..n_groups).filter(|&group| fits[group].is_some()).map(|g| g as i64).collect();
    let set = |name: &str, shape: &[usize], read: fn(&GroupFit) -> &[f64]| {
        let cells = fits.iter().flatten().map(read).collect::<Vec<_>>().concat();
        fields.set_item(name, array(py, cells, &[&[positions.len()], shape].concat())?)
    };
    set("coefficients", &[side], |fit| &fit.coefficients)?;
    set("residual_squares", &[], |fit| std::slice::from_ref(&fit.residual_squares))?;
    set("total_squares", &[], |fit| std::slice::from_ref(&fit.total_squares))?;
    set("min", &[side], |fit| &fit.min)?;
    set("max", &[side], |fit| &fit.max)?;
    set("means", &[side], |fit| &fit.means)?;
    set("root", &[side, side], |fit| &fit.root)?;
    fields.set_item("positions", PyArray1::from_vec(py, positions))?;
    Ok(fields)
}

/// The thresholds of at most `max_bins` bins.
#[pyfunction]
pub fn cut_values(
    values: PyReadonlyArray1<f64>,
    weights: PyReadonlyArray1<f64>,
    max_bins: usize,
) -> PyResult<Vec<f64>> {
    let pairs = values.as_slice()?.iter().copied().zip(weights.as_slice()?.iter().copied());
    Ok(match Edges::of_values(pairs.filter(|(value, _)| !value.is_nan()).collect(), max_bins) {
        Edges::Thresholds(thresholds) => thresholds,
        Edges::Levels(_) => Vec::new(),
    })
}

/// Each column's bins, with missing cells in the one after the last.
#[pyfunction]
pub fn bin_rows<'py>(
    py: Python<'py>,
    table: &Table,
    thresholds: Vec<Vec<f64>>,
    runner: &Runner,
) -> PyResult<Vec<Bound<'py, PyArray1<u8>>>> {
    let edges: Vec<Edges> = thresholds.into_iter().map(Edges::Thresholds).collect();
    let binned = runner.run(py, |context| Binned::new(table.view(), &edges, context))?;
    let bytes = |codes: &Codes| match codes {
        Codes::Bytes(codes) => Ok(PyArray1::from_slice(py, codes)),
        Codes::Wide(_) | Codes::Sparse(_) => {
            Err(PyValueError::new_err("a column has more bins than fit a byte"))
        }
    };
    binned.columns().iter().map(bytes).collect()
}
