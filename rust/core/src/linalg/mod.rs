//! Products and factorisations of a design matrix.

pub(crate) mod column_group;
pub mod design;
pub mod eigen;
pub mod factor;
pub mod moments;
pub mod products;
pub mod sparse_cholesky;
pub mod statistics;
pub mod terms;
