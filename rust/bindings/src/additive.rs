//! Fitting an additive model, and reading its tables.

use glassfit_core::data::bins::Edges;
use glassfit_core::models::additive::{self, AdditiveParams, Split};
use glassfit_core::persist::Saved;
use glassfit_core::predictor::additive as tables;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, Plain, array, optional, raise};
use crate::runner::Runner;
use crate::table::{Sample, Table};

#[pyfunction]
pub fn fit_additive<'py>(
    py: Python<'py>,
    sample: &Sample,
    offsets: Option<PyReadonlyArray1<f64>>,
    splits: Vec<(PyReadonlyArray1<f64>, PyReadonlyArray1<f64>)>,
    clusters: Option<PyReadonlyArray1<u32>>,
    params: Plain<AdditiveParams>,
    runner: &Runner,
) -> PyResult<(Additive, Bound<'py, PyAny>)> {
    let splits = splits
        .iter()
        .map(|(train, held_out)| Ok(Split { train: train.as_slice()?, held_out: held_out.as_slice()? }));
    let splits = splits.collect::<PyResult<Vec<_>>>()?;
    let offsets = optional(&offsets)?;
    let clusters = optional(&clusters)?;
    let (model, report) = runner
        .run(py, |context| additive::fit(sample.view(), offsets, &splits, clusters, &params.0, context))?;
    Ok((Additive(model), pythonize::pythonize(py, &report)?))
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Additive(pub tables::Additive);

impl Additive {
    fn work(&self, table: &Table) -> usize {
        8 * table.view().n_rows() * self.0.terms.len()
    }
}

#[pymethods]
impl Additive {
    #[getter]
    fn intercepts<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array(py, self.0.intercepts.clone(), &[self.0.intercepts.len()])
    }

    #[getter]
    fn n_columns(&self) -> usize {
        self.0.n_columns()
    }

    fn terms<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let each = self.0.terms.iter().map(|term| {
            let mut shape = vec![self.0.intercepts.len()];
            shape.extend(term.edges.iter().map(Edges::n_bins));
            let thresholds = |edges: &Edges| match edges {
                Edges::Thresholds(thresholds) => array(py, thresholds.clone(), &[thresholds.len()]).map(Some),
                Edges::Levels(_) => Ok(None),
            };
            let fields = PyDict::new(py);
            fields.set_item("columns", &term.columns)?;
            fields
                .set_item("thresholds", term.edges.iter().map(thresholds).collect::<PyResult<Vec<_>>>()?)?;
            fields.set_item("values", array(py, term.values.clone(), &shape)?)?;
            let parts = [&[2 * term.columns.len() - 1], &shape[..]].concat();
            let slopes = (!term.slopes.is_empty()).then(|| array(py, term.slopes.clone(), &parts));
            fields.set_item("slopes", slopes.transpose()?)?;
            let (edges, weights) = term.band_bins();
            fields.set_item(
                "histogram",
                (thresholds(edges)?, array(py, weights.to_vec(), &[weights.len()])?),
            )?;
            // Only the pairs of the first release have a band.
            let reach = Vec::from_iter(term.std_errors.iter().map(|error| self.0.critical_value * error));
            let reach = (term.columns.len() == 2 && !reach.is_empty()).then(|| array(py, reach, &shape));
            fields.set_item("pair_reach", reach.transpose()?)?;
            fields.set_item("importance", term.importance)?;
            fields.set_item("weights", array(py, term.weights.clone(), &shape[1..])?)?;
            fields.set_item("at_new_label", array(py, term.at_new_label.clone(), &shape[..1])?)?;
            Ok(fields)
        });
        each.collect()
    }

    /// The curve of a column at `cells`, and the ends of its band, as 3 × scores × cells.
    fn curve<'py>(&self, py: Python<'py>, column: usize, cells: Vec<f64>) -> PyResult<Array<'py>> {
        let n_scores = self.0.intercepts.len();
        let term = self.0.terms.iter().find(|term| term.columns == [column]);
        let term = term.ok_or_else(|| PyIndexError::new_err(format!("there is no curve {column}")))?;
        let at = |score| cells.iter().map(move |&cell| term.with_band(cell, score, self.0.critical_value));
        let points = Vec::from_iter((0..n_scores).flat_map(at));
        let parts = (0..3).flat_map(|part| points.iter().map(move |point| point[part]));
        array(py, parts.collect(), &[3, n_scores, cells.len()])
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
        array(py, shares, &[table.view().n_rows(), self.0.n_columns(), self.0.intercepts.len()])
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raise)
    }
}
