//! Optimal trees.

use glassfit_core::models::boosting;
use glassfit_core::models::trees::optimal;
use glassfit_core::predictor::ensemble;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, raise};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

#[pyfunction]
pub fn fit_optimal_tree<'py>(
    py: Python<'py>,
    sample: &Sample,
    params: Plain<optimal::Params>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (sample, params) = (sample.view(), &params.0);
    let fit = runner.run(py, |context| {
        let min_leaf_rows = params.min_samples_leaf as f64;
        let reference =
            || boosting::fit_shallow(sample, params.task.n_classes, params.max_depth, min_leaf_rows, context);
        optimal::fit(sample, params, &reference, context)
    })?;
    let model = ensemble::TreeEnsemble::mean_of(sample.table.n_columns(), vec![fit.tree]).map_err(raise)?;
    let fields = PyDict::new(py);
    fields.set_item("model", TreeEnsemble::from(model))?;
    fields.set_item("loss", fit.loss)?;
    fields.set_item("objective", fit.objective)?;
    fields.set_item("lower_bound", fit.lower_bound)?;
    fields.set_item("is_optimal", fit.is_optimal)?;
    fields.set_item("start_objective", fit.start_objective)?;
    fields.set_item("is_rushed", fit.is_rushed)?;
    fields.set_item("coverage", pythonize::pythonize(py, &fit.coverage)?)?;
    Ok(fields)
}
