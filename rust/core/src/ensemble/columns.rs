//! The columns that a model's trees test. No other column is ever read.

use std::ops::Range;

use super::Member;
use crate::data::Table;
use crate::runtime::chunks;

/// Cells that may lie row after row are read in bands, so that memory is passed over once, in order.
const BAND_ROWS: usize = 16;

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
        let is_contiguous = |&column: &usize| table.column(column).as_slice().is_some();
        let in_one_go = table.is_sparse() || self.columns.iter().any(is_contiguous);
        for band in chunks(rows.clone(), if in_one_go { stride } else { BAND_ROWS }) {
            for (&column, out) in self.columns.iter().zip(cells.chunks_mut(stride)) {
                table.column(column).read(band.clone(), &mut out[band.start - rows.start..]);
            }
        }
        cells
    }
}
