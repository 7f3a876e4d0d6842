//! The columns that a model's trees test. No other column is ever read.

use std::ops::Range;

use super::Member;
use crate::data::Table;
use crate::runtime::{chunks, prefetch_far};

/// Cells that may lie row after row are read in bands, so that memory is passed over once, in order.
const BAND_ROWS: usize = 64;

#[derive(Debug, Clone)]
pub struct TestedColumns {
    /// In ascending order.
    pub columns: Vec<usize>,
    /// The position in `columns` of each column that is there.
    places: Vec<u32>,
}

impl TestedColumns {
    pub fn of(members: &[Member], n_columns: usize) -> Self {
        let mut places = vec![u32::MAX; n_columns];
        for split in members.iter().flat_map(|member| member.tree.nodes()).filter(|node| !node.is_leaf()) {
            places[split.column()] = 0;
        }
        let columns: Vec<usize> = (0..n_columns).filter(|&column| places[column] == 0).collect();
        columns.iter().zip(0..).for_each(|(&column, place)| places[column] = place);
        Self { columns, places }
    }

    #[inline(always)]
    pub fn place(&self, column: usize) -> usize {
        self.places[column] as usize
    }

    /// The cells of `rows`, column after column, each padded with zeros to `stride`.
    pub fn read(&self, table: &Table, rows: Range<usize>, stride: usize) -> Vec<f64> {
        let mut cells = vec![0.0; self.columns.len() * stride];
        if let Some(all) = table.as_row_major() {
            let width = table.n_columns();
            self.transpose(&all[rows.start * width..], width, rows.len(), stride, &mut cells);
            return cells;
        }
        let is_contiguous = |&column: &usize| table.column(column).as_slice().is_some();
        let in_one_go = table.is_sparse() || self.columns.iter().any(is_contiguous);
        for band in chunks(rows.clone(), if in_one_go { stride } else { BAND_ROWS }) {
            for (&column, out) in self.columns.iter().zip(cells.chunks_mut(stride)) {
                table.column(column).read(band.clone(), &mut out[band.start - rows.start..]);
            }
        }
        cells
    }

    /// Copies the first `n_rows` of `all`, a cache line of each column at a time.
    fn transpose(&self, all: &[f64], width: usize, n_rows: usize, stride: usize, cells: &mut [f64]) {
        const LINE: usize = 8;
        let n_banded = n_rows - n_rows % LINE;
        for first in (0..n_banded).step_by(LINE) {
            let band: [&[f64]; LINE] = std::array::from_fn(|row| &all[(first + row) * width..][..width]);
            let ahead = all.as_ptr().wrapping_add((first + 4 * LINE) * width);
            for (&column, out) in self.columns.iter().zip(cells.chunks_exact_mut(stride)) {
                // The processor does not foresee this order of reading.
                prefetch_far(ahead.wrapping_add(column * LINE));
                out[first..][..LINE].iter_mut().zip(band).for_each(|(out, row)| *out = row[column]);
            }
        }
        for (&column, out) in self.columns.iter().zip(cells.chunks_exact_mut(stride)) {
            (n_banded..n_rows).for_each(|row| out[row] = all[row * width + column]);
        }
    }
}
