//! Exact quantile regression.

use glassfit_core::models::linear::quantile;
use pyo3::prelude::*;

use crate::runner::Runner;
use crate::table::Sample;

/// For each quantile: the coefficients, whether the fit converged, and whether it is the only best one.
#[pyfunction]
pub fn fit_quantiles(
    py: Python,
    sample: &Sample,
    has_intercept: bool,
    quantiles: Vec<f64>,
    runner: &Runner,
) -> PyResult<Vec<(Vec<f64>, bool, bool)>> {
    let fits = runner.run(py, |context| quantile::fit(sample.view(), has_intercept, &quantiles, context))?;
    Ok(fits.into_iter().map(|fit| (fit.coefficients, fit.converged, fit.is_unique)).collect())
}
