//! Binned rows with their target.

use std::ops::Range;

use super::objective::Units;
use super::tiles::Tiles;
use crate::Result;
use crate::data::Sample;
use crate::data::bins::{Binned, Edges};
use crate::runtime::{Context, chunks};

pub struct BinnedRows<'a> {
    pub edges: &'a [Edges],
    /// Splitting rows reads one column; summing them reads whole rows.
    pub by_column: Binned<'a>,
    pub by_row: Tiles,
    pub target: Vec<f64>,
}

impl<'a> BinnedRows<'a> {
    pub fn new(sample: Sample<'a>, edges: &'a [Edges], units: Units, context: &Context) -> Result<Self> {
        let by_column = Binned::new(sample.table, edges, context)?;
        let by_row = Tiles::new(&by_column, context)?;
        let target = sample.target.iter().map(|y| (y - units.centre) / units.scale).collect();
        Ok(Self { edges, by_column, by_row, target })
    }

    /// The rows of each shard. They depend on the number of rows alone, and never on threads.
    pub fn shard_spans(&self) -> impl Iterator<Item = Range<usize>> {
        let n_rows = self.target.len();
        let n_shards = (n_rows >> 14).clamp(1, 8).max(n_rows >> 17);
        chunks(0..n_rows, n_rows.div_ceil(1 << n_shards.ilog2()))
    }
}
