//! Bagging and random forests.

use glassfit_core::ensemble::forest;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, array};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_forest, module)?)
}

/// The forest, and what was measured while it grew.
#[pyfunction]
fn fit_forest<'py>(
    py: Python<'py>,
    sample: &Sample,
    settings: Plain<forest::Settings>,
    runner: &Runner,
) -> PyResult<(TreeEnsemble, Bound<'py, PyDict>)> {
    let (sample, measures) = (sample.view(), PyDict::new(py));
    let fit = runner.run(py, |context| forest::fit(sample, &settings.0, context))?;
    let (errors, rises) = (&fit.oob_errors, &fit.permutation_rises);
    measures
        .set_item("prediction", array(py, fit.oob_prediction, &[sample.n_rows(), fit.model.n_outputs()])?)?;
    measures
        .set_item("squared_error", PyArray1::from_iter(py, errors.iter().map(|errors| errors.squared)))?;
    measures.set_item("error_rate", PyArray1::from_iter(py, errors.iter().map(|errors| errors.wrong)))?;
    measures.set_item("impurity_share", fit.impurity_shares.into_pyarray(py))?;
    measures.set_item("rise", PyArray1::from_iter(py, rises.iter().map(|&(mean, _)| mean)))?;
    measures.set_item("rise_std", PyArray1::from_iter(py, rises.iter().map(|&(_, deviation)| deviation)))?;
    Ok((fit.model.into(), measures))
}
