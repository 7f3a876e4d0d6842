//! Linear discriminant analysis.

use glassfit_core::linalg::cells_by_row;
use glassfit_core::models::discriminant::Discriminant;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{array, set_arrays, set_fields};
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
        fields.set_item(name, array(py, cells_by_row(matrix), &[matrix.nrows(), matrix.ncols()])?)?;
    }
    set_arrays!(fields, fit, [intercepts, between]);
    set_fields!(fields, fit, [aliased, is_separated]);
    Ok(fields)
}
