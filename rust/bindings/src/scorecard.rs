//! Scorecards.

use glassfit_core::models::scorecard;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::Plain;
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

#[pyfunction]
pub fn fit_scorecard<'py>(
    py: Python<'py>,
    sample: &Sample,
    params: Plain<scorecard::Params>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = runner.run(py, |context| scorecard::fit(sample.view(), &params.0, context))?;
    let cards = fit.cards.into_iter().map(|(trees, loss)| (TreeEnsemble::from(trees), loss));
    let fields = PyDict::new(py);
    fields.set_item("cards", cards.collect::<Vec<_>>())?;
    fields.set_item("max_points", fit.max_points)?;
    fields.set_item("n_candidates", fit.n_candidates)?;
    fields.set_item("is_smoothed", fit.is_smoothed)?;
    fields.set_item("is_exact", fit.is_exact)?;
    fields.set_item("is_finished", fit.is_finished)?;
    Ok(fields)
}
