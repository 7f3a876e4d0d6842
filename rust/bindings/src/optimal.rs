//! Optimal trees.

use glassfit_core::models::boosting;
use glassfit_core::models::trees::optimal;
use glassfit_core::predictor::ensemble;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, raise, set_fields};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;
use crate::tree::only_tree;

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
    set_fields!(fields, fit, [loss, objective, lower_bound, is_optimal, start_objective, is_rushed]);
    fields.set_item("coverage", pythonize::pythonize(py, &fit.coverage)?)?;
    Ok(fields)
}

/// Each tree with its loss, whether they are all that there are, and whether the search ended in time.
type Alternatives = (Vec<(TreeEnsemble, f64)>, bool, bool);

#[pyfunction]
pub fn tree_alternatives(
    py: Python,
    sample: &Sample,
    params: Plain<optimal::Params>,
    model: &TreeEnsemble,
    tolerance: f64,
    max_models: usize,
    runner: &Runner,
) -> PyResult<Alternatives> {
    let (sample, n_columns) = (sample.view(), sample.view().table.n_columns());
    if n_columns != model.model().n_columns() {
        return Err(PyValueError::new_err("X does not have the model's columns"));
    }
    let request = optimal::Request { reference: only_tree(model)?, tolerance, max_models };
    let found = runner.run(py, |context| optimal::alternatives(sample, &params.0, request, context))?;
    let models = found.trees.into_iter().map(|(tree, loss)| {
        Ok((ensemble::TreeEnsemble::mean_of(n_columns, vec![tree]).map_err(raise)?.into(), loss))
    });
    Ok((models.collect::<PyResult<_>>()?, found.is_complete, found.is_finished))
}
