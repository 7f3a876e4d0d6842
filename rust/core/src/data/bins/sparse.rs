//! The bins of a column that is nearly all one value, such as zero.

use std::ops::Range;

use super::Edges;
use crate::data::SparseCells;

/// Up to this many such columns, a byte for each of their cells costs little and is faster.
pub(super) const FEW_SPARSE_COLUMNS: usize = 64;

/// Whether a column with so many cells outside its common bin is better known by those alone.
pub(super) fn is_few(n_cells: usize, n_rows: usize) -> bool {
    n_cells <= n_rows / 16
}

/// The rows that are not in the common bin, ascending, with their bins.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseCodes {
    pub common_bin: u8,
    pub rows: Vec<u32>,
    pub bins: Vec<u8>,
}

impl SparseCodes {
    fn new(common_bin: u8, cells: impl Iterator<Item = (u32, u8)>) -> Self {
        let (rows, bins) = cells.filter(|&(_, bin)| bin != common_bin).unzip();
        Self { common_bin, rows, bins }
    }

    /// The bins must fit a byte.
    pub(super) fn of_cells(cells: SparseCells, edges: &Edges) -> Self {
        let bins = cells.values.iter().map(|&value| edges.bin(value) as u8);
        Self::new(edges.bin(0.0) as u8, cells.rows.iter().copied().zip(bins))
    }

    /// None unless few rows are outside one bin of values.
    pub(super) fn of_bytes(codes: &[u8], edges: &Edges) -> Option<Self> {
        // Such a bin fills more than half of any seventh of the rows.
        let majority = |(leader, lead): (u8, usize), &code: &u8| match lead {
            0 => (code, 1),
            _ => (leader, if code == leader { lead + 1 } else { lead - 1 }),
        };
        let common_bin = codes[..codes.len().div_ceil(7)].iter().fold((0, 0), majority).0;
        if usize::from(common_bin) == edges.missing_bin() {
            return None;
        }
        is_few(codes.iter().filter(|&&code| code != common_bin).count(), codes.len())
            .then(|| Self::new(common_bin, (0..).zip(codes.iter().copied())))
    }

    pub(super) fn to_bytes(&self, n_rows: usize) -> Vec<u8> {
        let mut codes = vec![self.common_bin; n_rows];
        self.within(0..n_rows).for_each(|(row, bin)| codes[row] = bin);
        codes
    }

    pub fn get(&self, row: usize) -> u8 {
        self.rows.binary_search(&(row as u32)).map_or(self.common_bin, |at| self.bins[at])
    }

    /// The (row, bin) pairs in a span of rows.
    #[inline]
    pub fn within(&self, span: Range<usize>) -> impl Iterator<Item = (usize, u8)> {
        let [first, end] =
            [span.start, span.end].map(|limit| self.rows.partition_point(|&row| (row as usize) < limit));
        self.rows[first..end].iter().zip(&self.bins[first..]).map(|(&row, &bin)| (row as usize, bin))
    }
}
