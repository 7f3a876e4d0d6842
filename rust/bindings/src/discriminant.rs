//! Linear discriminant analysis.

use glassfit_core::models::discriminant::Discriminant;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::array;
use crate::runner::Runner;
use crate::table::Sample;

#[pyfunction]
pub fn fit_discriminant<'py>(
    py: Python<'py>,
    sample: &Sample,
    priors: Vec<f64>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = runner.run(py, |context| Discriminant::fit(sample.view(), &priors, context))?;
    let fields = PyDict::new(py);
    for (name, matrix) in
        [("coefficients", &fit.coefficients), ("means", &fit.means), ("scalings", &fit.scalings)]
    {
        let cells = matrix.row_iter().flat_map(|row| row.iter().copied()).collect();
        fields.set_item(name, array(py, cells, &[matrix.nrows(), matrix.ncols()])?)?;
    }
    fields.set_item("intercepts", array(py, fit.intercepts, &[priors.len()])?)?;
    fields.set_item("between", array(py, fit.between, &[fit.scalings.nrows()])?)?;
    fields.set_item("aliased", fit.aliased)?;
    fields.set_item("is_separated", fit.is_separated)?;
    Ok(fields)
}
