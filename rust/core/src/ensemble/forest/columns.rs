//! The binned table, laid out for deep trees.

use crate::Result;
use crate::data::Sample;
use crate::data::bins::{BYTE_BINS, Binned, Codes, Edges, learn_edges};
use crate::runtime::{Context, chunks};

/// The byte of a missing value in every ordered column.
pub const MISSING_BIN: u8 = BYTE_BINS as u8;
const CACHE_LINE: usize = 64;
const BLOCK_ROWS: usize = 1024;

pub struct Columns<'a> {
    pub edges: Vec<Edges>,
    /// By column. Unordered levels are read here, since they need not fit a byte.
    pub binned: Binned<'a>,
    pub has_missing: Vec<bool>,
    /// The ordered columns row after row, so that a small node touches few cache lines.
    /// Rows begin at `start` and are padded to `width`, so that none straddles a line needlessly.
    bytes: Vec<u8>,
    start: usize,
    width: usize,
}

impl<'a> Columns<'a> {
    pub fn new(sample: Sample<'a>, context: &Context) -> Result<Self> {
        let edges = learn_edges(sample.table, sample.weights, BYTE_BINS, context)?;
        let binned = Binned::new(sample.table, &edges, context)?;
        let ordered = || {
            binned.columns().iter().zip(&edges).map(|column| match column {
                (Codes::Bytes(codes), edges @ Edges::Thresholds(_)) => {
                    (&codes[..], edges.missing_bin() as u8)
                }
                _ => (&[][..], MISSING_BIN),
            })
        };
        let (n_rows, n_columns) = (sample.n_rows(), edges.len());
        let width = n_columns.next_power_of_two().min(n_columns.next_multiple_of(CACHE_LINE));
        let mut bytes = vec![0; n_rows * width + CACHE_LINE];
        let start = bytes.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        context.map(
            chunks(0..n_rows, BLOCK_ROWS).zip(bytes[start..].chunks_mut(BLOCK_ROWS * width)),
            |(rows, block)| {
                for (column, (codes, missing)) in ordered().enumerate() {
                    for (row, &code) in
                        block.chunks_exact_mut(width).zip(codes.get(rows.clone()).unwrap_or_default())
                    {
                        row[column] = if code == missing { MISSING_BIN } else { code };
                    }
                }
                Ok(())
            },
        )?;
        let has_missing = ordered().map(|(codes, missing)| codes.contains(&missing)).collect();
        Ok(Self { edges, binned, has_missing, bytes, start, width })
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
    pub fn cell(self, row: u32, column: usize) -> &'a u8 {
        &self.bytes[row as usize * self.width + column]
    }
}
