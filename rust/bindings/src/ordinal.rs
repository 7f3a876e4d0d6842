//! Cumulative link models.

use glassfit_core::models::linear::ordinal::{self, Cumulative, OrdinalSettings};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, Plain, Vector, array, outcome};
use crate::least_squares::estimate_fields;
use crate::runner::Runner;
use crate::table::Sample;

#[pyfunction]
pub fn fit_ordinal<'py>(
    py: Python<'py>,
    sample: &Sample,
    settings: Plain<OrdinalSettings>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = runner.run(py, |context| ordinal::fit(sample.view(), settings.0, context))?;
    let fields = estimate_fields(py, fit.estimates)?;
    fields.set_item("outcome", outcome(fit.outcome))?;
    Ok(fields)
}

/// For each row: the two derivatives of its loss in its upper and lower threshold, the two second, and the mixed.
#[pyfunction]
pub fn ordinal_derivatives<'py>(
    py: Python<'py>,
    cumulative: Plain<Cumulative>,
    thresholds: Vec<f64>,
    ranks: Vector,
    scores: Vector,
) -> PyResult<Array<'py>> {
    let rows = ranks.as_slice()?.iter().zip(scores.as_slice()?).map(|(&rank, &score)| {
        let row = cumulative.0.row(&thresholds, rank as usize, score);
        [row.gradient[0], row.gradient[1], row.curvature[0], row.curvature[1], row.mixed]
    });
    let rows = Vec::from_iter(rows);
    let shape = [rows.len(), 5];
    array(py, rows.into_flattened(), &shape)
}
