//! Growing a single tree, and reading any fitted one.

use glassfit_core::models::trees::cart;
use glassfit_core::models::trees::pruning::split_gains;
use glassfit_core::predictor::ensemble;
use glassfit_core::predictor::tree::{Node, Test, Tree};
use glassfit_core::runtime::chunks;
use glassfit_core::solve::splits::task::Task;
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, Splits, array, folds};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::{Sample, Table};

/// Simple operations that growing spends on a cell, and routing on a row.
const CELL_WORK: usize = 20;
const ROW_WORK: usize = 50;

/// The tree, the price of a leaf, and the columns of the pruning table.
#[pyfunction]
pub fn fit_cart<'py>(
    py: Python<'py>,
    sample: &Sample,
    splits: Splits,
    settings: Plain<cart::CartSettings>,
    runner: &Runner,
) -> PyResult<(TreeEnsemble, f64, Bound<'py, PyDict>)> {
    let sample = sample.view();
    let (folds, n_columns) = (folds(&splits, sample.n_rows())?, sample.table.n_columns());
    let work = sample.n_rows() * n_columns * (folds.len() + 1) * CELL_WORK;
    let (model, ccp_alpha, steps, validated) = runner.run_sized(py, work, |context| {
        let fit = cart::fit(sample, &folds, settings.0, context)?;
        Ok((
            ensemble::TreeEnsemble::mean_of(n_columns, vec![fit.tree])?,
            fit.ccp_alpha,
            fit.steps,
            fit.validated,
        ))
    })?;
    let table = PyDict::new(py);
    table.set_item("leaves", PyArray1::from_iter(py, steps.iter().map(|step| step.leaves as i64)))?;
    table.set_item("alpha", PyArray1::from_iter(py, steps.iter().map(|step| step.alpha)))?;
    table.set_item("impurity", PyArray1::from_iter(py, steps.iter().map(|step| step.impurity)))?;
    if !validated.is_empty() {
        table.set_item("cv_loss", PyArray1::from_iter(py, validated.iter().map(|step| step.loss)))?;
        table
            .set_item("cv_std_error", PyArray1::from_iter(py, validated.iter().map(|step| step.std_error)))?;
    }
    Ok((model.into(), ccp_alpha, table))
}

pub fn only_tree(model: &TreeEnsemble) -> PyResult<&Tree> {
    match model.model().members() {
        [only] => Ok(&only.tree),
        _ => Err(PyValueError::new_err("the model is not a single tree")),
    }
}

/// Arrays by node. A leaf has the column and the left child -1.
#[pyfunction]
pub fn tree_nodes<'py>(py: Python<'py>, model: &TreeEnsemble) -> PyResult<Bound<'py, PyDict>> {
    let (tree, fields, level_sets) = (only_tree(model)?, PyDict::new(py), PyDict::new(py));
    let nodes = tree.nodes();
    let of_splits = |read: fn(&Node) -> usize| {
        PyArray1::from_iter(
            py,
            nodes.iter().map(|node| if node.is_leaf() { -1 } else { read(node) as isize }),
        )
    };
    let mut thresholds = vec![f64::NAN; nodes.len()];
    for (at, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
        match tree.test(node) {
            Test::Below(threshold) => thresholds[at] = threshold,
            Test::InLevels(words) => level_sets.set_item(at, PyArray1::from_slice(py, words))?,
        }
    }
    fields.set_item("column", of_splits(Node::column))?;
    fields.set_item("left", of_splits(Node::left))?;
    fields.set_item("threshold", thresholds.into_pyarray(py))?;
    fields.set_item("level_sets", level_sets)?;
    fields.set_item("missing_left", PyArray1::from_iter(py, nodes.iter().map(Node::missing_left)))?;
    fields.set_item("depth", tree.node_depths().into_pyarray(py))?;
    fields.set_item("weight", tree.node_covers().into_pyarray(py))?;
    fields.set_item("values", array(py, tree.node_values(), &[nodes.len(), tree.n_outputs()])?)?;
    Ok(fields)
}

/// The impurity that each column's splits remove, for each unit of weight.
#[pyfunction]
pub fn tree_gains<'py>(
    py: Python<'py>,
    model: &TreeEnsemble,
    task: Plain<Task>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (tree, mut gains) = (only_tree(model)?, vec![0.0; model.model().n_columns()]);
    for (node, gain) in tree.nodes().iter().zip(split_gains(tree, task.0)).filter(|(node, _)| !node.is_leaf())
    {
        gains[node.column()] += gain;
    }
    Ok(gains.into_pyarray(py))
}

/// The node at which each row ends.
#[pyfunction]
pub fn tree_leaves<'py>(
    py: Python<'py>,
    model: &TreeEnsemble,
    table: &Table,
    runner: &Runner,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let (tree, table) = (only_tree(model)?, table.view());
    if table.n_columns() != model.model().n_columns() {
        return Err(PyValueError::new_err("X does not have the model's columns"));
    }
    let leaf = |row| tree.descend(|column| table.column(column).get(row)) as isize;
    let leaves = runner.run_sized(py, table.n_rows() * ROW_WORK, |context| {
        let blocks = chunks(0..table.n_rows(), 1 << 12);
        Ok(context.map(blocks, |rows| Ok(rows.map(leaf).collect::<Vec<_>>()))?.concat())
    })?;
    Ok(leaves.into_pyarray(py))
}
