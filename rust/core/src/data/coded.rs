//! A column that was cut into bins as it was read, and takes a byte a cell.

use super::bins::Edges;
use super::{Cells, Column, Reading, Rows};

#[derive(Debug, Clone, Copy)]
pub struct CodedCells<'a> {
    /// Each row's bin, with missing cells in the one after the last.
    pub codes: &'a [u8],
    /// What each code reads as: a value in its bin; NaN from the bin of missing cells on.
    pub values: &'a [f64; 256],
    /// Between the bins, ascending.
    pub thresholds: &'a [f64],
}

impl CodedCells<'_> {
    pub(super) fn read(&self, rows: Rows, out: &mut [f64]) {
        for (position, out) in out.iter_mut().enumerate() {
            *out = self.values[usize::from(self.codes[rows.get(position)])];
        }
    }
}

impl<'a> Column<'a> {
    /// Of a coded column, the only cuts that route a row as they would its original cell.
    pub(super) fn fixed_thresholds(&self) -> Option<&'a [f64]> {
        match (self.cells, self.reading) {
            (Cells::Coded(cells), Reading::Plain) => Some(cells.thresholds),
            _ => None,
        }
    }

    /// The column's own codes, if they are its bins under `edges`.
    pub(super) fn codes_in(&self, edges: &Edges) -> Option<&'a [u8]> {
        let (Cells::Coded(cells), Edges::Thresholds(thresholds)) = (self.cells, edges) else { return None };
        let codes = &cells.codes[..self.n_rows];
        let are_bins =
            || usize::from(codes.iter().fold(0, |top, &code| code.max(top))) <= edges.missing_bin();
        (self.fixed_thresholds() == Some(thresholds) && are_bins()).then_some(codes)
    }
}
