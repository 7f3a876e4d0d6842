//! Gradient boosting.

use glassfit_core::models::boosting::{self, BoostingFit, BoostingParams, Validation, Worker};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::asking::asking;
use crate::convert::{Plain, Splits, folds, optional, raise};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

/// `held_out` takes the place of `splits`. With neither, every round is kept.
#[pyfunction]
pub fn fit_boosting<'py>(
    py: Python<'py>,
    sample: &Sample,
    offsets: Option<PyReadonlyArray1<f64>>,
    splits: Splits,
    held_out: Option<(Bound<Sample>, Option<PyReadonlyArray1<f64>>)>,
    params: Plain<BoostingParams>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let sample = sample.view();
    let folds = folds(&splits, sample.n_rows())?;
    let validation = match &held_out {
        Some((rows, offsets)) => Validation::Rows(rows.get().view(), optional(offsets)?),
        None => Validation::Folds(&folds),
    };
    let offsets = optional(&offsets)?;
    fields_of(py, runner.run(py, |context| boosting::fit(sample, offsets, validation, &params.0, context))?)
}

/// `ask` takes a request to every [`BoostingWorkers`], and adds up their answers.
#[pyfunction]
pub fn fit_boosting_distributed<'py>(
    py: Python<'py>,
    target_sketch: &Sample,
    n_folds: usize,
    params: Plain<BoostingParams>,
    ask: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let target_sketch = target_sketch.view();
    fields_of(
        py,
        asking(py, &ask, |transport| {
            boosting::fit_distributed(target_sketch, n_folds, transport, &params.0)
        })?,
    )
}

fn fields_of(py: Python<'_>, boosted: BoostingFit) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("model", TreeEnsemble::from(boosted.model))?;
    fields.set_item("n_rounds", boosted.n_rounds)?;
    fields.set_item("training_loss", boosted.training_loss.into_pyarray(py))?;
    fields.set_item("held_out_loss", boosted.held_out_loss.into_pyarray(py))?;
    fields.set_item("has_converged", boosted.has_converged)?;
    fields.set_item("gains", boosted.gains.into_pyarray(py))?;
    fields.set_item("shift", boosted.shift)?;
    Ok(fields)
}

/// The parts of a table that one worker holds.
#[pyclass(module = "glassfit._core")]
pub struct BoostingWorkers {
    /// They borrow from `_samples`, and are dropped first.
    all: Vec<Worker<'static>>,
    _samples: Vec<Py<Sample>>,
}

#[pymethods]
impl BoostingWorkers {
    /// Each part is its rows, their folds and its number.
    #[new]
    fn new(parts: Vec<(Py<Sample>, PyReadonlyArray1<u32>, u64)>) -> PyResult<Self> {
        let mut workers = Self { all: Vec::new(), _samples: Vec::new() };
        for (owner, fold_of, number) in parts {
            // SAFETY: a frozen class stays in place, and `_samples` keeps it alive for longer than `all`.
            let sample: &'static Sample = unsafe { &*std::ptr::from_ref(owner.get()) };
            workers._samples.push(owner);
            workers.all.push(Worker::new(sample.view(), fold_of.as_array().to_vec(), number).map_err(raise)?);
        }
        Ok(workers)
    }

    fn answer<'py>(
        &mut self,
        py: Python<'py>,
        request: &[u8],
        runner: &Runner,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let sums = runner.run(py, |context| boosting::answer(&mut self.all, request, context))?;
        Ok(sums.map(|sums| sums.into_pyarray(py)))
    }
}
