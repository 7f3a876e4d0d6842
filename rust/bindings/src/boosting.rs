//! Gradient boosting.

use glassfit_core::models::boosting::{self, Boosted, Settings, Station, Validation};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::asking::asking;
use crate::convert::{Plain, Splits, folds, raise};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Stations>()?;
    module.add_function(wrap_pyfunction!(fit_boosting_at_stations, module)?)?;
    module.add_function(wrap_pyfunction!(fit_boosting, module)?)
}

/// `held_out` takes the place of `splits`. With neither, every round is kept.
#[pyfunction]
fn fit_boosting<'py>(
    py: Python<'py>,
    sample: &Sample,
    splits: Splits,
    held_out: Option<&Sample>,
    settings: Plain<Settings>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let sample = sample.view();
    let folds = folds(&splits, sample.n_rows())?;
    let validation = held_out.map_or(Validation::Folds(&folds), |rows| Validation::Rows(rows.view()));
    fields_of(py, runner.run(py, |context| boosting::fit(sample, validation, &settings.0, context))?)
}

/// `ask` takes a question to every [`Stations`], and adds up their answers.
#[pyfunction]
fn fit_boosting_at_stations<'py>(
    py: Python<'py>,
    stand_ins: &Sample,
    n_folds: usize,
    settings: Plain<Settings>,
    ask: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let stand_ins = stand_ins.view();
    fields_of(
        py,
        asking(py, &ask, |distant| boosting::fit_distant(stand_ins, n_folds, distant, &settings.0))?,
    )
}

fn fields_of(py: Python<'_>, boosted: Boosted) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("model", TreeEnsemble::from(boosted.model))?;
    fields.set_item("training_loss", boosted.training_loss.into_pyarray(py))?;
    fields.set_item("held_out_loss", boosted.held_out_loss.into_pyarray(py))?;
    fields.set_item("has_settled", boosted.has_settled)?;
    fields.set_item("gains", boosted.gains.into_pyarray(py))?;
    Ok(fields)
}

/// The parts of a table that one worker holds.
#[pyclass(module = "glassfit._core")]
struct Stations {
    /// They borrow from `_samples`, and are dropped first.
    all: Vec<Station<'static>>,
    _samples: Vec<Py<Sample>>,
}

#[pymethods]
impl Stations {
    /// Each part is its rows, their folds and its number.
    #[new]
    fn new(parts: Vec<(Py<Sample>, PyReadonlyArray1<u32>, u64)>) -> PyResult<Self> {
        let mut stations = Self { all: Vec::new(), _samples: Vec::new() };
        for (owner, fold_of, number) in parts {
            // SAFETY: a frozen class stays in place, and `_samples` keeps it alive for longer than `all`.
            let sample: &'static Sample = unsafe { &*std::ptr::from_ref(owner.get()) };
            stations._samples.push(owner);
            stations
                .all
                .push(Station::new(sample.view(), fold_of.as_array().to_vec(), number).map_err(raise)?);
        }
        Ok(stations)
    }

    fn answer<'py>(
        &mut self,
        py: Python<'py>,
        question: &[u8],
        runner: &Runner,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let sums = runner.run(py, |context| boosting::answer(&mut self.all, question, context))?;
        Ok(sums.map(|sums| sums.into_pyarray(py)))
    }
}
