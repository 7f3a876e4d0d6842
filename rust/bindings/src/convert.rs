//! Errors, parameters and arrays across the boundary.

use glassfit_core::Error;
use glassfit_core::data::Fold;
use glassfit_core::solve::newton::Outcome;
use numpy::ndarray::ArrayD;
use numpy::{
    Element, IntoPyArray, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods, ToPyArray,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

/// The one place where the core's errors become Python's.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Invalid(_) | Error::TooLarge(_) => PyValueError::new_err(error.to_string()),
    }
}

/// An argument that arrives as plain Python values (a dict, say) and is a struct of the core.
pub struct Plain<T>(pub T);

impl<'py, T: DeserializeOwned> FromPyObject<'_, 'py> for Plain<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let value = pythonize::depythonize(&object);
        value.map(Self).map_err(|cause| PyValueError::new_err(cause.to_string()))
    }
}

const COPIED_CELLS: usize = 1024;

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;
pub type Array<'py> = Bound<'py, PyArrayDyn<f64>>;

/// Hands `values` to numpy as a row-major array; a long one without a copy.
pub fn array<'py>(py: Python<'py>, values: Vec<f64>, shape: &[usize]) -> PyResult<Array<'py>> {
    let shaped =
        ArrayD::from_shape_vec(shape, values).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    // The owner of a vector that numpy borrows is one more object for the garbage collector to track.
    Ok(if shaped.len() <= COPIED_CELLS { shaped.to_pyarray(py) } else { shaped.into_pyarray(py) })
}

/// Copies the named fields of a struct into a dict, under their own names.
macro_rules! set_fields {
    ($dict:expr, $source:expr, [$($name:ident),+ $(,)?]) => {
        $($dict.set_item(stringify!($name), $source.$name)?;)+
    };
}

/// As [`set_fields`], for vectors of numbers that become arrays.
macro_rules! set_arrays {
    ($dict:expr, $source:expr, [$($name:ident),+ $(,)?]) => {$(
        let shape = [$source.$name.len()];
        $dict.set_item(stringify!($name), $crate::convert::array($dict.py(), $source.$name, &shape)?)?;
    )+};
}
pub(crate) use {set_arrays, set_fields};

pub fn outcome(outcome: Outcome) -> ([f64; 2], usize, bool, Option<Vec<usize>>) {
    (outcome.log_likelihoods, outcome.n_iterations, outcome.converged, outcome.unbounded)
}

pub fn optional<'a, T: Element>(vector: &'a Option<PyReadonlyArray1<T>>) -> PyResult<Option<&'a [T]>> {
    Ok(vector.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

pub fn row_major<'a>(matrix: &'a PyReadonlyArray2<f64>) -> PyResult<&'a [f64]> {
    match matrix.is_c_contiguous() {
        true => Ok(matrix.as_slice()?),
        false => Err(PyValueError::new_err("the core needs a row-major matrix")),
    }
}

/// The training and test rows of each fold.
pub type Splits<'py> = Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>;

pub fn folds<'a>(splits: &'a Splits, n_rows: usize) -> PyResult<Vec<Fold<'a>>> {
    let each = splits
        .iter()
        .map(|(train, test)| Fold::new(train.as_slice()?, test.as_slice()?, n_rows).map_err(raise));
    each.collect()
}
