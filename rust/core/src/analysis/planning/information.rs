//! The inverse of an information matrix, kept up to date as runs come and go.
//!
//! Matrices are small, symmetric and row-major. Every sum has a fixed order, so that a seed gives the
//! same plan on every processor although many plans tie.

use crate::runtime::simd::add_scaled;

/// A pivot below this share of its diagonal entry makes a matrix singular.
const LEAST_PIVOT: f64 = 1e-11;

/// Inverts a positive definite matrix in place, and gives the logarithm of its determinant.
#[inline(always)]
pub fn invert(matrix: &mut [f64], size: usize) -> Option<f64> {
    let diagonal = Vec::from_iter(matrix.iter().step_by(size + 1).copied());
    let (mut pivot_row, mut log_determinant) = (vec![0.0; size], 0.0);
    for k in 0..size {
        let pivot = matrix[k * size + k];
        if pivot.is_nan() || pivot <= LEAST_PIVOT * diagonal[k] {
            return None;
        }
        log_determinant += libm::log(pivot);
        matrix[k * size + k] = 1.0;
        pivot_row.fill(0.0);
        add_scaled(&mut pivot_row, pivot.recip(), &matrix[k * size..]);
        for row in matrix.chunks_exact_mut(size) {
            let factor = std::mem::take(&mut row[k]);
            add_scaled(row, -factor, &pivot_row);
        }
        matrix[k * size..][..size].copy_from_slice(&pivot_row);
    }
    Some(log_determinant)
}

/// Quicker than the runtime's for a few terms.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// product = vector' · matrix.
#[inline(always)]
pub fn multiply(vector: &[f64], matrix: &[f64], product: &mut [f64]) {
    product.fill(0.0);
    for (row, &scale) in matrix.chunks_exact(product.len()).zip(vector) {
        add_scaled(product, scale, row);
    }
}

/// matrix += scale · left · right'.
#[inline(always)]
pub fn add_outer(matrix: &mut [f64], scale: f64, left: &[f64], right: &[f64]) {
    for (row, &left) in matrix.chunks_exact_mut(right.len()).zip(left) {
        add_scaled(row, scale * left, right);
    }
}

/// The products f'Sf, f'Sg and g'Sg of a run f and its replacement g in a matrix S.
#[derive(Clone, Copy)]
pub struct Products {
    pub old: f64,
    pub cross: f64,
    pub new: f64,
}

impl Products {
    /// Where S is the inverse: what the exchange multiplies the determinant by.
    #[inline(always)]
    pub fn determinant_ratio(self) -> f64 {
        (1.0 + self.new) * (1.0 - self.old) + self.cross * self.cross
    }

    /// Where S is the inverse: by how much the exchange lowers the average variance.
    #[inline(always)]
    pub fn variance_drop(self, weighted: Self) -> f64 {
        let gain = (1.0 - self.old) * weighted.new + 2.0 * self.cross * weighted.cross;
        (gain - (1.0 + self.new) * weighted.old) / self.determinant_ratio()
    }
}

#[derive(Clone)]
pub struct Information {
    size: usize,
    pub inverse: Vec<f64>,
    /// inverse · moments · inverse. It is empty under the D criterion.
    pub weighted: Vec<f64>,
    pub log_determinant: f64,
    /// The trace of inverse · moments.
    pub average_variance: f64,
}

impl Information {
    #[inline(always)]
    pub fn new(mut matrix: Vec<f64>, size: usize, moments: Option<&[f64]>) -> Option<Self> {
        let log_determinant = invert(&mut matrix, size)?;
        let (mut weighted, mut average_variance) = (Vec::new(), 0.0);
        if let Some(moments) = moments {
            let mut half = vec![0.0; size];
            weighted.resize(size * size, 0.0);
            for (row, product) in matrix.chunks_exact(size).zip(weighted.chunks_exact_mut(size)) {
                multiply(row, moments, &mut half);
                multiply(&half, &matrix, product);
            }
            average_variance = dot(&matrix, moments);
        }
        Some(Self { size, inverse: matrix, weighted, log_determinant, average_variance })
    }

    /// The logarithm of the criterion, signed so that more is better, and on the scale of a number of runs.
    pub fn merit(&self) -> f64 {
        match self.weighted.is_empty() {
            true => self.log_determinant / self.size as f64,
            false => -libm::log(self.average_variance),
        }
    }

    /// Adds a run, or with a sign of -1 removes one. If that leaves too little information to keep the
    /// digits of the rest, it changes nothing and gives false. `scratch` holds two runs.
    #[inline(always)]
    pub fn update(&mut self, run: &[f64], sign: f64, scratch: &mut [f64]) -> bool {
        let (solved, weighted) = scratch.split_at_mut(self.size);
        multiply(run, &self.inverse, solved);
        let ratio = 1.0 + sign * dot(run, solved);
        if ratio < 1e-5 {
            return false;
        }
        let scale = sign / ratio;
        if !self.weighted.is_empty() {
            multiply(run, &self.weighted, weighted);
            let drop = scale * dot(run, weighted);
            self.average_variance -= drop;
            add_scaled(weighted, -0.5 * drop, solved);
            add_outer(&mut self.weighted, -scale, weighted, solved);
            add_outer(&mut self.weighted, -scale, solved, weighted);
        }
        add_outer(&mut self.inverse, -scale, solved, solved);
        self.log_determinant += libm::log(ratio);
        true
    }

    /// Whether every term has the variance 1 / runs and no covariance, which no plan can better.
    pub fn is_orthogonal(&self, n_runs: usize) -> bool {
        let identity = |at: usize| f64::from(at.is_multiple_of(self.size + 1));
        self.inverse.iter().enumerate().all(|(at, cell)| (cell * n_runs as f64 - identity(at)).abs() < 1e-9)
    }
}
