//! What an unpenalised fit knows of its coefficients.

use faer::Mat;

use crate::runtime::simd::dot;

pub struct Estimates {
    /// For each score: those of the terms, then the intercept. An aliased term has 0.
    pub coefficients: Vec<f64>,
    pub origin: Vec<f64>,
    /// F, where F'F is the covariance, at a dispersion of 1, of the coefficients of [x − origin, 1].
    pub covariance_factor: Mat<f64>,
    /// Added to the diagonal of the terms' covariance. It is 0 wherever the origin is not.
    pub diagonal: Option<Vec<f64>>,
    /// Each term's variance inflation factor; 0 if it is aliased.
    pub inflation: Vec<f64>,
    /// As from [`crate::linalg::factor::Factor::aliases`].
    pub aliases: Vec<f64>,
}

/// Turns one score's coefficients of [x − origin, 1] into those of [x, 1].
pub fn about_zero(mut coefficients: Vec<f64>, origin: &[f64]) -> Vec<f64> {
    let p = coefficients.len() - 1;
    coefficients[p] -= dot(&coefficients[..p], origin);
    coefficients
}
