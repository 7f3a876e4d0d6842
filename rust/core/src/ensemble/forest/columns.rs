//! The binned table, laid out for deep trees.

use crate::Result;
use crate::data::Sample;
use crate::data::bins::{BYTE_BINS, Binned, Codes, Edges, learn_edges};
use crate::runtime::{Context, chunks};

/// The byte of a missing value in every ordered column.
pub const MISSING_BIN: u8 = BYTE_BINS as u8;
const BLOCK_ROWS: usize = 1024;

pub struct Columns {
    pub edges: Vec<Edges>,
    /// By column. Unordered levels are read here, since they need not fit a byte.
    pub binned: Binned,
    pub has_missing: Vec<bool>,
    /// The ordered columns row after row, so that a small node touches few cache lines.
    bytes: Vec<u8>,
}

impl Columns {
    pub fn new(sample: Sample, context: &Context) -> Result<Self> {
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
        let (n_rows, width) = (sample.n_rows(), edges.len());
        let mut bytes = vec![0; n_rows * width];
        context.map(
            chunks(0..n_rows, BLOCK_ROWS).zip(bytes.chunks_mut(BLOCK_ROWS * width)),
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
        Ok(Self { edges, binned, has_missing, bytes })
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &[u8] {
        &self.bytes[row as usize * self.edges.len()..][..self.edges.len()]
    }

    #[inline(always)]
    pub fn bin(&self, row: u32, column: usize) -> u8 {
        self.bytes[row as usize * self.edges.len() + column]
    }
}
