//! Mixed models.

use glassfit_core::data::Weights;
use glassfit_core::linalg::cells_by_row;
use glassfit_core::models::mixed::{Grouping, MixedFit, MixedSettings, RandomEffects};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Plain, array, optional, set_fields};
use crate::least_squares::estimate_fields;
use crate::runner::Runner;
use crate::table::{Sample, Table};

/// The fields of a [`Grouping`], in their order. Its effects are tables, each with an intercept or without.
type GivenGrouping<'py> =
    (String, PyReadonlyArray1<'py, u32>, usize, Vec<(bool, Bound<'py, Table>)>, Vec<usize>);

#[pyfunction]
pub fn fit_mixed<'py>(
    py: Python<'py>,
    sample: &Sample,
    offsets: Option<PyReadonlyArray1<f64>>,
    trials: Option<PyReadonlyArray1<f64>>,
    groupings: Vec<GivenGrouping>,
    settings: Plain<MixedSettings>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (offsets, trials, mut views) = (optional(&offsets)?, Weights(optional(&trials)?), Vec::new());
    for (name, codes, n_levels, tables, blocks) in &groupings {
        let mut effects = Vec::new();
        for (has_intercept, table) in tables {
            let table = table.get().view();
            if table.n_rows() != sample.view().n_rows() {
                return Err(PyValueError::new_err("the random effects need a value for each row"));
            }
            effects.extend(has_intercept.then_some(None));
            effects.extend(table.columns().iter().copied().map(Some));
        }
        let (name, codes) = (name.clone(), codes.as_slice()?);
        views.push(Grouping { name, codes, n_levels: *n_levels, effects, blocks: blocks.clone() });
    }
    let fit = runner
        .run(py, |context| MixedFit::new(sample.view(), offsets, trials, &views, &settings.0, context))?;
    let (rank, fields) = (fit.estimates.covariance_factor.nrows(), estimate_fields(py, fit.estimates)?);
    let errors = fit.variance_errors.iter().flat_map(cells_by_row).collect();
    fields.set_item("variance_errors", array(py, errors, &[fit.variance_errors.len(), rank, rank])?)?;
    set_fields!(fields, fit, [dispersion, log_likelihood, pearson, effective_df, has_converged]);
    let each = fit.random_effects.into_iter().map(|effects| random_effects(py, effects, fit.n_shared));
    fields.set_item("random_effects", each.collect::<PyResult<Vec<_>>>()?)?;
    Ok(fields)
}

fn random_effects(py: Python, effects: RandomEffects, n_shared: usize) -> PyResult<Bound<PyDict>> {
    let (fields, size) = (PyDict::new(py), effects.factor.nrows());
    let (n_levels, mut covariances) = (effects.values.len() / size, Vec::new());
    for with in effects.covariances {
        let shape = [n_levels, with.blocks.len() / effects.values.len(), size];
        covariances.push((with.grouping, with.levels.into_pyarray(py), array(py, with.blocks, &shape)?));
    }
    fields.set_item("factor", array(py, cells_by_row(&effects.factor), &[size, size])?)?;
    fields.set_item("rank", effects.rank)?;
    fields.set_item("values", array(py, effects.values, &[n_levels, size])?)?;
    fields.set_item("loadings", array(py, effects.loadings, &[n_levels, size, n_shared])?)?;
    fields.set_item("covariances", covariances)?;
    Ok(fields)
}
