//! A linear map of rows, and the sums of its squares: leverages, sandwiches, residuals.

use faer::{Mat, MatRef};

use super::{Block, Design};
use crate::data::{Rows, Table, Weights};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::{Result, ensure};

/// Maps a row x to matrix · [x − origin, 1].
#[derive(Debug, Clone)]
pub struct Transform {
    pub origin: Vec<f64>,
    pub matrix: Mat<f64>,
}

impl Transform {
    pub fn from_rows(origin: Vec<f64>, cells: &[f64]) -> Result<Self> {
        let width = origin.len() + 1;
        ensure!(cells.len().is_multiple_of(width), "the model's covariance does not match its terms");
        Ok(Self {
            origin,
            matrix: MatRef::from_row_major_slice(cells, cells.len() / width, width).to_owned(),
        })
    }

    /// The same map, written about another origin.
    pub fn about(mut self, origin: Vec<f64>) -> Self {
        let ones = origin.len();
        for (j, (new, old)) in origin.iter().zip(&self.origin).enumerate() {
            for i in 0..self.matrix.nrows() {
                self.matrix[(i, ones)] += (new - old) * self.matrix[(i, j)];
            }
        }
        Self { origin, ..self }
    }

    /// The squared length of each row's image, plus Σ diagonal · term².
    pub fn row_squares(self, table: &Table, diagonal: Option<&[f64]>, context: &Context) -> Result<Vec<f64>> {
        let ((design, matrix), all) = (self.design(table)?, Rows::Span(0..table.n_rows()));
        let add = |squares: &mut Vec<f64>, block: &mut Block| {
            let images = block.mapped(matrix.as_ref());
            squares.extend((0..images.ncols()).map(|i| dot(images.col_as_slice(i), images.col_as_slice(i))));
        };
        let mut squares = design.pass(&all, context, Vec::new, add, Vec::extend)?;
        let Some(diagonal) = diagonal else { return Ok(squares) };
        ensure!(diagonal.len() == table.n_columns(), "the model's covariance does not match its terms");
        let mut add_square = |i: usize, j: usize, x: f64| squares[i] += diagonal[j] * x * x;
        let (labels, numbers) = table.indicators();
        labels.iter().for_each(|label| label.each_cell(all.clone(), &mut add_square));
        for j in numbers {
            table.column(j).values().iter().enumerate().for_each(|(i, &x)| add_square(i, j, x));
        }
        Ok(squares)
    }

    /// For each output, the weighted sum of its squares over the rows.
    pub fn output_squares(self, table: &Table, weights: Weights, context: &Context) -> Result<Vec<f64>> {
        weights.check(table.n_rows())?;
        let ((design, matrix), all) = (self.design(table)?, Rows::Span(0..table.n_rows()));
        let add = |sums: &mut Vec<f64>, block: &mut Block| {
            let (rows, images) = (block.rows(), block.mapped(matrix.as_ref()));
            for i in 0..rows.len() {
                let weight = weights.get(rows.get(i));
                sums.iter_mut().zip(images.col_as_slice(i)).for_each(|(sum, x)| *sum += weight * x * x);
            }
        };
        design.pass(
            &all,
            context,
            || vec![0.0; matrix.nrows()],
            add,
            |sums, more| add_scaled(sums, 1.0, &more),
        )
    }

    /// A design that keeps the table's zeros, and the matrix that maps its rows.
    pub fn design<'a>(self, table: &'a Table<'a>) -> Result<(Design<'a>, Mat<f64>)> {
        let (n_rows, n_terms) = (table.n_rows(), table.n_columns());
        ensure!(
            self.origin.len() == n_terms && self.matrix.ncols() == n_terms + 1,
            "the model's covariance does not match the {n_terms} terms of X"
        );
        let keeping_zeros = table.columns().iter().zip(&self.origin).map(|(column, &origin)| {
            if column.as_sparse().is_some_and(|cells| 2 * cells.rows.len() < n_rows) { 0.0 } else { origin }
        });
        let origin = keeping_zeros.collect();
        let Self { origin, matrix } = self.about(origin);
        Ok((Design::new(table, None, origin)?, matrix))
    }
}
