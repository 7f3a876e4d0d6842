//! Binned rows with their target, in the two layouts that boosting reads.

use std::ops::Range;

use super::objective::Units;
use crate::Result;
use crate::data::Sample;
use crate::data::bins::{Binned, Codes, Edges};
use crate::runtime::{Context, chunks};

/// The histograms of this many columns about fit the fastest cache.
pub const TILE_COLUMNS: usize = 32;
const TRANSPOSED_ROWS: usize = 1 << 12;

/// The bins of a few columns, row after row.
pub struct Tile {
    pub columns: Vec<usize>,
    pub bins: Vec<u8>,
}

pub struct BinnedRows<'a> {
    pub edges: &'a [Edges],
    /// Splitting rows reads one column; summing them reads tiles.
    pub by_column: Binned,
    pub tiles: Vec<Tile>,
    /// The columns that are in no tile, because their levels overflow a byte.
    pub wide_columns: Vec<usize>,
    pub target: Vec<f64>,
}

impl<'a> BinnedRows<'a> {
    pub fn new(sample: Sample, edges: &'a [Edges], units: Units, context: &Context) -> Result<Self> {
        let by_column = Binned::new(sample.table, edges, context)?;
        let (mut narrow, mut wide_columns) = (Vec::new(), Vec::new());
        for (column, codes) in by_column.columns().iter().enumerate() {
            match codes {
                Codes::Bytes(codes) => narrow.push((column, &codes[..])),
                Codes::Wide(_) => wide_columns.push(column),
            }
        }
        let width = narrow.len().div_ceil(narrow.len().div_ceil(TILE_COLUMNS).max(1)).max(1);
        let tiles = narrow.chunks(width).map(|columns| tile(columns, context)).collect::<Result<_>>()?;
        let target = sample.target.iter().map(|y| (y - units.centre) / units.scale).collect();
        Ok(Self { edges, by_column, tiles, wide_columns, target })
    }

    pub fn n_rows(&self) -> usize {
        self.target.len()
    }

    /// The rows of each shard. They depend on the number of rows alone, and never on threads.
    pub fn shard_spans(&self) -> impl Iterator<Item = Range<usize>> {
        let n_rows = self.n_rows();
        let n_shards = (n_rows >> 14).clamp(1, 8).max(n_rows >> 17);
        chunks(0..n_rows, n_rows.div_ceil(1 << n_shards.ilog2()))
    }
}

fn tile(columns: &[(usize, &[u8])], context: &Context) -> Result<Tile> {
    let width = columns.len();
    let mut bins = vec![0; columns[0].1.len() * width];
    context.map(bins.chunks_mut(TRANSPOSED_ROWS * width).enumerate(), |(block, bins)| {
        for (place, (_, codes)) in columns.iter().enumerate() {
            for (row, &code) in bins.chunks_exact_mut(width).zip(&codes[block * TRANSPOSED_ROWS..]) {
                row[place] = code;
            }
        }
        Ok(())
    })?;
    Ok(Tile { columns: columns.iter().map(|&(column, _)| column).collect(), bins })
}
