//! The binned table, laid out for deep trees.

use crate::Result;
use crate::data::bins::{BYTE_BINS, Binned, Codes, Edges, SparseCodes, learn_edges};
use crate::data::{Buckets, Sample};
use crate::runtime::{Context, chunks, ensure_memory};

/// The byte of a missing value in every ordered column.
pub const MISSING_BIN: u8 = BYTE_BINS as u8;
const CACHE_LINE: usize = 64;
const BYTES_A_STORED_CELL: f64 = 21.0;
const BLOCK_ROWS: usize = 1024;

/// The few rows of a column that are not in its commonest bin.
pub struct Exceptions {
    pub common_bin: u8,
    /// Rows and their bins.
    pub cells: Vec<(u32, u8)>,
}

impl Exceptions {
    fn of_sparse(SparseCodes { common_bin, rows, bins }: &SparseCodes, missing: u8) -> Self {
        let bins = bins.iter().map(|&bin| if bin == missing { MISSING_BIN } else { bin });
        Self { common_bin: *common_bin, cells: rows.iter().copied().zip(bins).collect() }
    }

    /// None if they are more than an eighth of the rows.
    fn of(codes: &[u8], missing: u8) -> Option<Self> {
        let bin = |code: u8| if code == missing { MISSING_BIN } else { code };
        let mut sampled: Vec<u8> = codes.iter().copied().step_by(codes.len() / 16 + 1).collect();
        sampled.sort_unstable();
        let common = *sampled.get(sampled.len() / 2)?;
        let others = || (0..).zip(codes).filter(|(_, code)| **code != common);
        (codes.iter().filter(|&&code| code != common).count() <= codes.len() / 8).then(|| Self {
            common_bin: bin(common),
            cells: others().map(|(row, &code)| (row, bin(code))).collect(),
        })
    }
}

pub struct Columns<'a> {
    pub edges: Vec<Edges>,
    /// By column. Unordered levels are read here, since they need not fit a byte.
    pub binned: Binned<'a>,
    pub has_missing: Vec<bool>,
    pub exceptions: Vec<Option<Exceptions>>,
    /// The column and the bin of each row's cells in the sparse columns, if there are any.
    pub stored: Option<Buckets<(u32, u8)>>,
    /// Each column's place, and the column at each place. The dense ones come first.
    pub places: Vec<usize>,
    pub at_place: Vec<usize>,
    /// The dense, ordered columns row after row, by their places, so that a small node touches few cache lines.
    /// Rows begin at `start` and are padded to `width`, so that none straddles a line needlessly.
    bytes: Vec<u8>,
    start: usize,
    width: usize,
}

impl<'a> Columns<'a> {
    pub fn new(sample: Sample<'a>, context: &Context) -> Result<Self> {
        let (n_rows, n_columns) = (sample.n_rows(), sample.table.n_columns());
        let (n_dense, n_stored) = Binned::compact_size(sample.table);
        let width_for =
            |n_dense: usize| n_dense.next_power_of_two().min(n_dense.next_multiple_of(CACHE_LINE));
        let purpose = format!("A forest on {n_rows} × {n_columns} cells");
        let bytes = n_rows as f64 * (n_dense + width_for(n_dense)) as f64;
        ensure_memory(bytes + n_stored as f64 * BYTES_A_STORED_CELL, &purpose)?;
        let edges = learn_edges(sample.table, sample.weights, BYTE_BINS, context)?;
        let binned = Binned::compact(sample.table, &edges, context)?;
        let (sparse, mut at_place): (Vec<_>, Vec<_>) =
            (0..n_columns).partition(|&column| matches!(binned.column(column), Codes::Sparse(_)));
        let (n_dense, width) = (at_place.len(), width_for(at_place.len()));
        at_place.extend(&sparse);
        let mut places = vec![0; n_columns];
        at_place.iter().enumerate().for_each(|(place, &column)| places[column] = place);
        let ordered = |column: usize| match (binned.column(column), &edges[column]) {
            (Codes::Bytes(codes), edges @ Edges::Thresholds(_)) => (&codes[..], edges.missing_bin() as u8),
            _ => (&[][..], MISSING_BIN),
        };
        let mut bytes = vec![0; n_rows * width + CACHE_LINE];
        let start = bytes.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        let blocks = chunks(0..n_rows, BLOCK_ROWS).zip(bytes[start..].chunks_mut(BLOCK_ROWS * width));
        context.for_each(blocks, |(rows, block)| {
            for (place, (codes, missing)) in at_place[..n_dense].iter().copied().map(ordered).enumerate() {
                for (row, &code) in
                    block.chunks_exact_mut(width).zip(codes.get(rows.clone()).unwrap_or_default())
                {
                    row[place] = if code == missing { MISSING_BIN } else { code };
                }
            }
        })?;
        let has_missing =
            (0..n_columns).map(ordered).map(|(codes, missing)| codes.contains(&missing)).collect();
        let exceptions = context.map(0..n_columns, |column| {
            let (codes, missing) = (ordered(column).0, edges[column].missing_bin() as u8);
            Ok(match binned.column(column) {
                Codes::Sparse(codes) => Some(Exceptions::of_sparse(codes, missing)),
                _ => Exceptions::of(codes, missing),
            })
        })?;
        let sparse_cells = sparse.iter().flat_map(|&column| {
            let cells = exceptions[column].iter().flat_map(|exceptions| &exceptions.cells);
            cells.map(move |&(row, bin)| (row, (column as u32, bin)))
        });
        let stored = (!sparse.is_empty()).then(|| Buckets::new(n_rows, sparse_cells));
        Ok(Self { edges, binned, has_missing, exceptions, stored, places, at_place, bytes, start, width })
    }

    #[inline(always)]
    pub fn is_sparse(&self, column: usize) -> bool {
        matches!(self.binned.column(column), Codes::Sparse(_))
    }

    /// About how many cells so many rows have in the sparse columns.
    pub fn n_stored(&self, n_rows: usize) -> usize {
        let n_cells = self.stored.as_ref().map_or(0, |stored| stored.items.len());
        (n_cells as f64 * n_rows as f64 / self.binned.n_rows() as f64) as usize
    }

    #[inline(always)]
    pub fn rows(&self) -> RowBins<'_> {
        RowBins { bytes: &self.bytes[self.start..], width: self.width }
    }
}

/// A copy for a loop to keep in registers.
#[derive(Clone, Copy)]
pub struct RowBins<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> RowBins<'a> {
    #[inline(always)]
    pub fn of(self, row: u32) -> &'a [u8] {
        &self.bytes[row as usize * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn cell(self, row: u32, place: usize) -> &'a u8 {
        &self.bytes[row as usize * self.width + place]
    }
}
