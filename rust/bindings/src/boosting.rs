//! Gradient boosting.

use glassfit_core::ensemble::boosting::{self, Settings, Validation};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, Splits, folds};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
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
    let boosted = runner.run(py, |context| boosting::fit(sample, validation, &settings.0, context))?;
    let fields = PyDict::new(py);
    fields.set_item("model", TreeEnsemble::from(boosted.model))?;
    fields.set_item("training_loss", boosted.training_loss.into_pyarray(py))?;
    fields.set_item("held_out_loss", boosted.held_out_loss.into_pyarray(py))?;
    fields.set_item("has_settled", boosted.has_settled)?;
    fields.set_item("gains", boosted.gains.into_pyarray(py))?;
    Ok(fields)
}
