//! The cells of sparse columns, row after row, and their sums by tail.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::bin_sums::Batch;
use super::derivatives::Cell;
use super::histogram::{Block, LANES, set};
use super::tails::{GROUP_COLUMNS, Tails};
use crate::data::Buckets;
use crate::data::bins::{Binned, Codes, Edges};
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, prefetch};
use crate::{Result, ensure};

/// Each band pays for every row of a node, so a row must have about this many cells in it.
const LEAST_CELLS_A_ROW: usize = 4;
/// A slot costs about as much over a tree as this many cells.
const CELLS_A_SLOT: usize = 8;
/// How many rows ahead memory is asked for.
const LOOKAHEAD: usize = 8;

/// The columns that one thread sums. A slot's sum is the same whichever band it is in.
struct Band {
    slots: Range<usize>,
    /// For each row, the slots that its cells start in, counted from the band's first.
    rows: Buckets,
}

pub struct StoredCells {
    pub tails: Arc<Tails>,
    bands: Vec<Band>,
}

impl StoredCells {
    /// None if no column is sparse.
    pub fn new(binned: &Binned, edges: &[Edges], context: &Context) -> Result<Option<Self>> {
        let mut columns = Vec::new();
        for (column, (codes, edges)) in binned.columns().iter().zip(edges).enumerate() {
            if let Codes::Sparse(codes) = codes {
                columns.push((column, codes, edges.n_bins()));
            }
        }
        if columns.is_empty() {
            return Ok(None);
        }
        // Random draws go by this order, which follows from the columns' content as far as it can.
        columns.sort_by_key(|&(_, codes, n_bins)| Reverse((codes.rows.len(), n_bins)));
        let (n_rows, mut tails, mut cells) = (binned.n_rows(), Tails::default(), Vec::new());
        // The columns, slots and cost before each group, and after the last.
        let (mut marks, mut n_cells) = (vec![(0, 0, 0)], 0);
        for group in columns.chunks(GROUP_COLUMNS) {
            for &(column, codes, _) in group {
                cells.push((codes, tails.push(column, codes, &edges[column], n_rows)));
                n_cells += codes.rows.len();
            }
            tails.pad();
            marks.push((cells.len(), tails.slots.len(), n_cells + CELLS_A_SLOT * tails.slots.len()));
        }
        ensure!(u32::try_from(tails.slots.len()).is_ok(), "X has too many bins; lower max_bins");
        let cost = marks[marks.len() - 1].2;
        let n_bands = (cost / n_rows / LEAST_CELLS_A_ROW).clamp(1, context.threads());
        let end = |band: usize| marks[marks.partition_point(|mark| mark.2 * n_bands < cost * band)];
        let bands = context.map(0..n_bands, |band| {
            let ((first_column, first_slot, _), (end_column, end_slot, _)) = (end(band), end(band + 1));
            let pairs = cells[first_column..end_column].iter().flat_map(|(codes, slots_of)| {
                codes.rows.iter().zip(&codes.bins).flat_map(move |(&row, &bin)| {
                    let slots = slots_of[usize::from(bin)].into_iter().flatten();
                    slots.map(move |slot| (row, slot - first_slot as u32))
                })
            });
            Ok(Band { slots: first_slot..end_slot, rows: Buckets::new(n_rows, pairs) })
        })?;
        Ok(Some(Self { tails: Arc::new(tails), bands }))
    }

    /// Writes the sums of each tail over `batches`, which count in `units`. `cells` is scratch space,
    /// and zero between uses.
    pub fn sum(
        &self,
        batches: &[Batch],
        units: Cell,
        cells: &mut Vec<Cell>,
        mut blocks: &mut [Block],
        context: &Context,
    ) -> Result<()> {
        cells.resize(self.tails.slots.len(), Cell::default());
        let mut cells = &mut cells[..];
        let tasks = self.bands.iter().filter_map(|band| {
            Some((
                band,
                cells.split_off_mut(..band.slots.len())?,
                blocks.split_off_mut(..band.slots.len() / LANES)?,
            ))
        });
        context.map(tasks, |(band, cells, blocks)| {
            vectorised!(|| {
                for batch in batches {
                    band.add_rows(batch, cells);
                }
                let slots = self.tails.slots[band.slots.clone()].as_chunks::<LANES>().0;
                let mut tail = Cell::default();
                for ((block, cells), slots) in
                    blocks.iter_mut().zip(cells.as_chunks_mut::<LANES>().0).zip(slots)
                {
                    for (lane, (cell, slot)) in cells.iter_mut().zip(slots).enumerate() {
                        let kept = u64::from(!slot.is_first).wrapping_neg();
                        tail = Cell(tail.0.map(|sum| f64::from_bits(sum.to_bits() & kept)));
                        tail += std::mem::take(cell);
                        set(block, lane, tail.times(units));
                    }
                }
            });
            Ok(())
        })?;
        Ok(())
    }
}

impl Band {
    #[inline(always)]
    fn add_rows(&self, &Batch { first_row, rows, derivatives, .. }: &Batch, cells: &mut [Cell]) {
        for (place, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(place + LOOKAHEAD) {
                let slots = self.rows.of(first_row + ahead as usize).as_ptr();
                prefetch(slots);
                prefetch(slots.wrapping_add(16));
            }
            let amount = derivatives.cell(row as usize);
            for &slot in self.rows.of(first_row + row as usize) {
                cells[slot as usize] += amount;
            }
        }
    }
}
