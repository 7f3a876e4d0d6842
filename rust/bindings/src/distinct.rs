//! Columns of labels, from the ways in which Python holds them to positions among their distinct values.

use glassfit_core::data::distinct::{self, Distinct, Positions, Recent, position_of};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::{optional, raise};

/// Beyond so many addresses, equal cells are seldom the same object, and the table leaves the cache.
const MOST_ADDRESSES: usize = 1 << 16;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
/// Each cell's position, and the first row at each position.
type Found<'py> = (Vector<'py, isize>, Vector<'py, isize>);

fn found(py: Python, Distinct { positions, rows }: Distinct) -> Found {
    (positions.into_pyarray(py), PyArray1::from_iter(py, rows.iter().map(|&row| row as isize)))
}

#[pyfunction]
pub fn distinct_integers<'py>(cells: PyReadonlyArray1<'py, i64>) -> PyResult<Found<'py>> {
    let (py, cells) = (cells.py(), cells.as_slice()?);
    Ok(found(py, py.detach(|| Distinct::of_integers(cells))))
}

#[pyfunction]
pub fn distinct_texts<'py>(
    offsets: PyReadonlyArray1<'py, i64>,
    text: PyReadonlyArray1<u8>,
    are_missing: Option<PyReadonlyArray1<bool>>,
) -> PyResult<Found<'py>> {
    let (py, offsets, text, flags) =
        (offsets.py(), offsets.as_slice()?, text.as_slice()?, optional(&are_missing)?);
    Ok(found(py, py.detach(|| Distinct::of_texts(offsets, text, flags)).map_err(raise)?))
}

/// Cells share a position if they are one object, or equal strings.
#[pyfunction]
pub fn distinct_objects<'py>(cells: PyReadonlyArray1<'py, Py<PyAny>>) -> PyResult<Found<'py>> {
    let (py, cells) = (cells.py(), cells.as_slice()?);
    let (mut by_address, mut texts, mut others, mut rows) =
        (Positions::default(), Positions::default(), Positions::default(), Vec::new());
    let mut find = |row: usize, address| {
        if by_address.len() < MOST_ADDRESSES
            && let Some(&position) = by_address.get(&address)
        {
            return position;
        }
        let position =
            match cells[row].bind(py).cast_exact::<PyString>().ok().and_then(|text| text.to_str().ok()) {
                Some(text) => position_of(text, row, &mut texts, &mut rows),
                None => position_of(address, row, &mut others, &mut rows),
            };
        if by_address.len() < MOST_ADDRESSES {
            by_address.insert(address, position);
        }
        position
    };
    let mut recent = Recent::default();
    let each = cells.iter().enumerate().map(|(row, cell)| {
        let address = cell.as_ptr().addr() as u64;
        recent.position(address, || find(row, address))
    });
    Ok(found(py, Distinct { positions: each.collect(), rows }))
}

#[pyfunction]
pub fn count_positions<'py>(
    positions: PyReadonlyArray1<'py, isize>,
    n_values: usize,
) -> PyResult<Vector<'py, isize>> {
    Ok(distinct::count(positions.as_slice()?, n_values).into_pyarray(positions.py()))
}
