//! Training, scoring and explaining a network.

use glassfit_core::data::{Rows, Weights};
use glassfit_core::models::neural::{self, NetworkParams};
use glassfit_core::persist::Saved;
use glassfit_core::predictor::network::{self, Sampling, Scaling};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Array, Plain, Splits, array, folds, optional, raise, row_major};
use crate::runner::Runner;
use crate::table::Table;

#[derive(FromPyObject)]
pub struct TrainingSet<'py> {
    terms: Bound<'py, Table>,
    targets: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    has_classes: bool,
    inputs: Plain<Scaling>,
    outputs: Plain<Scaling>,
    input_order: Vec<usize>,
}

impl TrainingSet<'_> {
    fn view(&self) -> PyResult<neural::TrainingSet<'_>> {
        Ok(neural::TrainingSet {
            terms: self.terms.get().view(),
            targets: row_major(&self.targets)?,
            weights: Weights(optional(&self.weights)?),
            has_classes: self.has_classes,
            inputs: &self.inputs.0,
            outputs: &self.outputs.0,
            input_order: &self.input_order,
        })
    }
}

#[pyfunction]
pub fn fit_network<'py>(
    py: Python<'py>,
    training_set: TrainingSet,
    order: PyReadonlyArray1<u32>,
    splits: Splits,
    params: Plain<NetworkParams>,
    runner: &Runner,
) -> PyResult<(Network, Bound<'py, PyAny>)> {
    let training_set = training_set.view()?;
    let order = order.as_slice()?;
    let folds = folds(&splits, training_set.terms.n_rows())?;
    let (network, history) =
        runner.run(py, |context| neural::fit(&training_set, order, &folds, &params.0, context))?;
    Ok((Network(network), pythonize::pythonize(py, &history)?))
}

#[pyfunction]
pub fn fit_network_further(
    py: Python,
    network: Option<&Network>,
    optimiser: Option<&Optimiser>,
    training_set: TrainingSet,
    params: Plain<NetworkParams>,
    runner: &Runner,
) -> PyResult<Option<(Network, Optimiser, f64)>> {
    let (network, optimiser, training_set) =
        (network.map(|n| &n.0), optimiser.map(|o| &o.0), training_set.view()?);
    let outcome = runner
        .run(py, |context| neural::fit_further(network, optimiser, &training_set, &params.0, context))?;
    Ok(outcome.map(|(network, optimiser, loss)| (Network(network), Optimiser(optimiser), loss)))
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Network(network::Network);

#[pymethods]
impl Network {
    #[getter]
    fn sizes(&self) -> Vec<usize> {
        self.0.sizes().to_vec()
    }

    fn layers<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Array<'py>, Array<'py>)>> {
        let each = self.0.unscaled_layers().into_iter().zip(self.0.sizes().windows(2));
        each.map(|((weights, biases), sizes)| {
            Ok((array(py, weights, sizes)?, array(py, biases, &sizes[1..])?))
        })
        .collect()
    }

    fn scores<'py>(&self, py: Python<'py>, terms: &Table, runner: &Runner) -> PyResult<Array<'py>> {
        let n_rows = terms.view().n_rows();
        let job = |context: &_| self.0.scores(terms.view(), context);
        array(
            py,
            runner.run_sized(py, n_rows * self.0.n_parameters() / 8, job)?,
            &[n_rows, self.0.n_scores()],
        )
    }

    fn shares<'py>(
        &self,
        py: Python<'py>,
        terms: &Table,
        rows: Option<Vec<u32>>,
        sampling: Plain<Sampling>,
        runner: &Runner,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let n_rows = terms.view().n_rows();
        if rows.iter().flatten().any(|&row| row as usize >= n_rows) {
            return Err(PyValueError::new_err("a row to explain is beyond the table"));
        }
        let rows = rows.as_deref().map_or(Rows::Span(0..n_rows), Rows::Listed);
        let shape = [rows.len(), sampling.0.n_columns, self.0.n_scores()];
        let (base, values) =
            runner.run(py, |context| self.0.shares(terms.view(), rows, &sampling.0, context))?;
        Ok((array(py, values, &shape)?, array(py, base, &shape[2..])?))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raise)
    }
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Optimiser(neural::Optimiser);

#[pymethods]
impl Optimiser {
    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Saved::from_bytes(bytes).map(Self).map_err(raise)
    }
}
