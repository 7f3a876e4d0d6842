//! The ranks of rows by several columns.

use glassfit_core::data::RowOrder;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::raise;

/// The iterator `columns` is read only for as long as some rows tie.
#[pyfunction]
pub fn joint_ranks<'py>(
    first: PyReadonlyArray1<'py, isize>,
    columns: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let (py, first, mut columns) = (columns.py(), first.as_slice()?, columns.try_iter()?);
    let mut order = py.detach(|| RowOrder::new(first)).map_err(raise)?;
    while order.has_ties()
        && let Some(column) = columns.next()
    {
        let column: PyReadonlyArray1<f64> = column?.extract()?;
        let cells = column.as_slice()?;
        py.detach(|| order.break_ties(cells)).map_err(raise)?;
    }
    Ok(order.ranks().into_pyarray(py))
}
