//! The binned table, laid out for deep trees.

use crate::Result;
use crate::data::Sample;
use crate::data::bins::{BYTE_BINS, Binned, Codes, Edges, learn_edges};
use crate::runtime::{Context, chunks, ensure_memory};

/// The byte of a missing value in every ordered column.
pub const MISSING_BIN: u8 = BYTE_BINS as u8;
const CACHE_LINE: usize = 64;
const BLOCK_ROWS: usize = 1024;

/// The few rows of a column that are not in its commonest bin.
pub struct Exceptions {
    pub common_bin: u8,
    /// Rows and their bins.
    pub cells: Vec<(u32, u8)>,
}

impl Exceptions {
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
    /// The ordered columns row after row, so that a small node touches few cache lines.
    /// Rows begin at `start` and are padded to `width`, so that none straddles a line needlessly.
    bytes: Vec<u8>,
    start: usize,
    width: usize,
}

impl<'a> Columns<'a> {
    pub fn new(sample: Sample<'a>, context: &Context) -> Result<Self> {
        let (n_rows, n_columns) = (sample.n_rows(), sample.table.n_columns());
        let width = n_columns.next_power_of_two().min(n_columns.next_multiple_of(CACHE_LINE));
        let purpose = format!("A forest on {n_rows} × {n_columns} cells");
        ensure_memory(n_rows as f64 * (n_columns + width) as f64, &purpose)?;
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
        let exceptions = context.map(ordered(), |(codes, missing)| Ok(Exceptions::of(codes, missing)))?;
        Ok(Self { edges, binned, has_missing, exceptions, bytes, start, width })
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
