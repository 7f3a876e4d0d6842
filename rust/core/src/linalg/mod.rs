//! Products and factorisations of a design matrix.

pub(crate) mod column_group;
pub mod design;
pub mod eigen;
pub mod estimates;
pub mod factor;
pub mod moments;
pub mod products;
pub mod sparse_cholesky;
pub mod statistics;
pub mod terms;

/// The cells of a matrix, row after row.
pub fn cells_by_row(matrix: &faer::Mat<f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}
