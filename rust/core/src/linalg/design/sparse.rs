//! The stored cells of a sparse design, row after row.

use faer::{Mat, MatRef, unzip, zip};

use crate::Result;
use crate::data::{Rows, Table};
use crate::runtime::ensure_memory;

pub struct SparseRows {
    starts: Vec<usize>,
    /// Ascending within each row.
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// Visits the cells of [columns − origin, 1] that may not be 0, column after column.
fn each_cell(
    table: &Table,
    target: Option<&[f64]>,
    origin: &[f64],
    mut visit: impl FnMut(usize, usize, f64),
) {
    for (j, &shift) in origin.iter().enumerate() {
        let column = table.columns().get(j);
        if let Some(cells) = column.and_then(|column| column.as_sparse()).filter(|_| shift == 0.0) {
            cells.within(0..table.n_rows()).for_each(|(row, value)| visit(row, j, value));
            continue;
        }
        let values = column.map_or(target.unwrap_or_default().into(), |column| column.values());
        for (row, &value) in values.iter().enumerate().filter(|(_, value)| **value != shift) {
            visit(row, j, value - shift);
        }
    }
    (0..table.n_rows()).for_each(|row| visit(row, origin.len(), 1.0));
}

impl SparseRows {
    pub fn new(table: &Table, target: Option<&[f64]>, origin: &[f64]) -> Result<Self> {
        let n_rows = table.n_rows();
        let mut starts = vec![0; n_rows + 1];
        each_cell(table, target, origin, |row, _, _| starts[row + 1] += 1);
        (0..n_rows).for_each(|row| starts[row + 1] += starts[row]);
        let n_cells = starts[n_rows];
        ensure_memory(12.0 * n_cells as f64, "a copy of the sparse X by rows")?;
        let (mut next, mut columns, mut values) = (starts.clone(), vec![0; n_cells], vec![0.0; n_cells]);
        each_cell(table, target, origin, |row, column, value| {
            (columns[next[row]], values[next[row]]) = (column as u32, value);
            next[row] += 1;
        });
        Ok(Self { starts, columns, values })
    }

    /// The squared length of an average row; at least 1.
    pub fn products_per_row(&self) -> usize {
        (self.values.len() / self.starts.len() + 1).pow(2)
    }

    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let cells = self.starts[row]..self.starts[row + 1];
        self.columns[cells.clone()].iter().zip(&self.values[cells]).map(|(&j, &value)| (j as usize, value))
    }

    pub fn to_matrix(&self, rows: &Rows, width: usize) -> Mat<f64> {
        let mut matrix = Mat::zeros(width, rows.len());
        for i in 0..rows.len() {
            self.row(rows.get(i)).for_each(|(j, value)| matrix[(j, i)] = value);
        }
        matrix
    }

    pub fn mapped(&self, rows: &Rows, matrix: MatRef<f64>) -> Mat<f64> {
        let mut images = Mat::zeros(matrix.nrows(), rows.len());
        for i in 0..rows.len() {
            for (j, value) in self.row(rows.get(i)) {
                zip!(images.col_mut(i), matrix.col(j)).for_each(|unzip!(sum, cell)| *sum += value * cell);
            }
        }
        images
    }

    pub fn scores(&self, rows: &Rows, coefficients: &[f64], scores: &mut [f64]) {
        for (i, score) in scores[..rows.len()].iter_mut().enumerate() {
            *score = self.row(rows.get(i)).map(|(j, value)| coefficients[j] * value).sum();
        }
    }

    pub fn add_sums(&self, rows: &Rows, factors: &[f64], sums: &mut [f64]) {
        for (i, factor) in factors[..rows.len()].iter().enumerate() {
            self.row(rows.get(i)).for_each(|(j, value)| sums[j] += factor * value);
        }
    }

    pub fn add_products(&self, rows: &Rows, weights: Option<&[f64]>, lower: &mut Mat<f64>) {
        for i in 0..rows.len() {
            let (weight, mut rest) = (weights.map_or(1.0, |weights| weights[i]), self.row(rows.get(i)));
            while let Some((j, value)) = rest.next() {
                let (column, factor) = (lower.col_as_slice_mut(j), weight * value);
                column[j] += factor * value;
                rest.clone().for_each(|(k, other)| column[k] += factor * other);
            }
        }
    }
}
