//! The eigenpairs of a matrix of products.

use faer::{Mat, Side};

use crate::runtime::Context;
use crate::{Error, Result};

/// Eigenvalues below this share of the largest are rounding.
const NEGLIGIBLE: f64 = 1e-14;

/// From the largest down, without the negligible ones. Each vector is a column.
pub fn eigenpairs(products: Mat<f64>, context: &Context) -> Result<(Vec<f64>, Mat<f64>)> {
    let size = products.nrows();
    if products.norm_max() == 0.0 {
        return Ok((Vec::new(), Mat::zeros(size, 0)));
    }
    let work = 10.0 * (size as f64).powi(3);
    let eigen = context.outwait(work, move || products.self_adjoint_eigen(Side::Lower))?;
    let eigen = eigen.map_err(|_| Error::Invalid("the eigenvalues of X did not converge".into()))?;
    let descending = (0..size).rev().map(|k| eigen.S()[k]);
    let values: Vec<f64> = descending.take_while(|&value| value > NEGLIGIBLE * eigen.S()[size - 1]).collect();
    let vectors = Mat::from_fn(size, values.len(), |i, k| eigen.U()[(i, size - 1 - k)]);
    Ok((values, vectors))
}
