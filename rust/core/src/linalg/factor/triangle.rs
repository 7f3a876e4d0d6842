//! The triangle of a QR factorisation of [1, X, y]: what the moments hold, with twice the digits.

use faer::Mat;

use super::reduced::Reflection;
use crate::Result;
use crate::data::{Rows, Sample};
use crate::linalg::design::{Block, Design, near_means};
use crate::runtime::Context;
use crate::runtime::simd::vectorised;

/// R'R = Σ weight · zz' for z = [1, x − origin, y − origin].
#[derive(Debug, Clone)]
pub struct Triangle {
    pub origin: Vec<f64>,
    pub upper: Mat<f64>,
}

impl Triangle {
    pub fn of<'r>(sample: Sample, rows: impl Into<Rows<'r>>, context: &Context) -> Result<Self> {
        let rows = rows.into();
        let design = Design::new(sample.table, Some(sample.target), near_means(sample, &rows))?;
        let width = design.width();
        design.ensure_room(rows.len(), 1, context)?;
        let empty = || Self { origin: design.origin().to_vec(), upper: Mat::zeros(width, width) };
        let add = |triangle: &mut Self, block: &mut Block| {
            let (z, rows) = (block.to_matrix(), block.rows());
            let roots: Vec<f64> = (0..rows.len()).map(|i| sample.weights.get(rows.get(i)).sqrt()).collect();
            let with_ones_first =
                |i: usize, j: usize| roots[i] * z[(j.checked_sub(1).unwrap_or(width - 1), i)];
            triangle.absorb(Mat::from_fn(rows.len(), width, with_ones_first), |_| rows.len(), context);
        };
        let triangle = design.pass(&rows, context, empty, add, |own, other| own.merge(other, context))?;
        context.check().map(|()| triangle)
    }

    /// Of any matrix whose products are those of z. An upper triangle is taken as it is.
    pub fn of_rows(origin: Vec<f64>, rows: Mat<f64>, context: &Context) -> Self {
        let (side, n_rows) = (rows.ncols(), rows.nrows());
        if n_rows == side && (0..side).all(|j| rows.col_as_slice(j)[j + 1..].iter().all(|&x| x == 0.0)) {
            return Self { origin, upper: rows };
        }
        let mut triangle = Self { origin, upper: Mat::zeros(side, side) };
        triangle.absorb(rows, |_| n_rows, context);
        triangle
    }

    /// Adds the rows of `other`. Stops short if the job is cancelled.
    pub fn merge(&mut self, other: Self, context: &Context) {
        self.absorb(other.about(self.origin.clone()).upper, |column| column + 1, context);
    }

    /// The same rows about another origin, which changes only the triangle's first row.
    pub fn about(mut self, origin: Vec<f64>) -> Self {
        for (j, (new, old)) in origin.iter().zip(&self.origin).enumerate() {
            self.upper[(0, j + 1)] += (old - new) * self.upper[(0, 0)];
        }
        Self { origin, ..self }
    }

    pub fn means(&self) -> Vec<f64> {
        let mean = |(j, origin): (usize, &f64)| origin + self.upper[(0, j + 1)] / self.upper[(0, 0)];
        self.origin.iter().enumerate().map(mean).collect()
    }

    /// Adds `rows`, in which a column has cells only down to its `depth`. Stops short if the job is cancelled.
    fn absorb(&mut self, mut rows: Mat<f64>, depth: impl Fn(usize) -> usize, context: &Context) {
        let upper = &mut self.upper;
        vectorised!(|| {
            for j in (0..upper.ncols()).take_while(|_| context.check().is_ok()) {
                let mut tail = rows.col_as_slice(j)[..depth(j)].to_vec();
                let Some(reflection) = Reflection::onto(&mut upper[(j, j)], &mut tail) else { continue };
                for later in j + 1..upper.ncols() {
                    reflection.apply(&mut upper[(j, later)], rows.col_as_slice_mut(later));
                }
            }
        });
    }
}
