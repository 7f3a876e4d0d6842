//! A table's bins, in the two layouts that boosting reads.

use std::ops::Range;
use std::sync::Arc;

use super::stored_cells::StoredCells;
use super::tiles::Tiles;
use crate::Result;
use crate::data::bins::{Binned, Edges};
use crate::runtime::{Context, chunks};

/// A tree that sees at most this share of the rows learns from a copy of just those. That costs a
/// pass for each tree, and saves the second layout of the whole table and most state of its rows.
const MOST_COPIED_SHARE: f64 = 0.25;

pub struct BinnedRows<'a> {
    pub edges: Arc<[Edges]>,
    /// Splitting rows reads one column; summing them reads whole rows.
    pub by_column: Binned<'a>,
    /// Empty, but for its plan, unless `is_summed_in_place`.
    pub by_row: Tiles,
    /// Of the sparse columns, which are in no tile.
    pub stored: Option<StoredCells>,
    pub is_summed_in_place: bool,
}

impl<'a> BinnedRows<'a> {
    /// Each tree will learn from `row_share` of the rows.
    pub fn new(
        by_column: Binned<'a>,
        edges: Arc<[Edges]>,
        row_share: f64,
        context: &Context,
    ) -> Result<Self> {
        let stored = StoredCells::new(&by_column, &edges, context)?;
        let (plan, is_summed_in_place) =
            (Tiles::plan(&by_column), stored.is_some() || Self::sums_in_place(row_share));
        let by_row = if is_summed_in_place { plan.filled(&by_column, context)? } else { plan };
        Ok(Self { edges, by_column, by_row, stored, is_summed_in_place })
    }

    /// For rows that follow trees and are never summed.
    pub fn held_out(by_column: Binned<'a>, edges: Arc<[Edges]>) -> Self {
        Self { edges, by_column, by_row: Tiles::default(), stored: None, is_summed_in_place: false }
    }

    pub fn sums_in_place(row_share: f64) -> bool {
        row_share > MOST_COPIED_SHARE
    }

    /// A copy of `rows`, which count from `first_row`.
    pub fn excerpt(&self, first_row: usize, rows: &[u32], context: &Context) -> Result<BinnedRows<'static>> {
        let by_column = self.by_column.excerpt(first_row, rows);
        let by_row = self.by_row.filled(&by_column, context)?;
        Ok(BinnedRows {
            edges: self.edges.clone(),
            by_column,
            by_row,
            stored: None,
            is_summed_in_place: true,
        })
    }

    /// The rows of each shard. They depend on the number of rows alone, and never on threads.
    pub fn shard_spans(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let n_rows = self.by_column.n_rows();
        let n_shards = (n_rows >> 14).clamp(1, 8).max(n_rows >> 17);
        chunks(0..n_rows, n_rows.div_ceil(1 << n_shards.ilog2()))
    }
}
