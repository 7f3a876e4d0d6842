//! Sums of rows by bin: the inner loop of boosting.

use std::num::Wrapping;
use std::ops::AddAssign;

use super::derivatives::{Cell, Derivatives, PACKED_ROWS, unpack};
use super::rows::{BinnedRows, Tile};
use crate::data::Weights;
use crate::data::bins::Edges;
use crate::runtime::Context;
use crate::runtime::simd::vectorised;

/// Room for any byte, and padding that keeps the columns' first bins out of one cache set.
const SLOTS: usize = 256 + 24;
/// How many rows ahead memory is asked for.
const LOOKAHEAD: usize = 24;
/// Tiles are shared among threads from this many cells on.
const SHARED_CELLS: usize = 1 << 16;

/// Some rows of a shard, numbered from its first one.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub data: &'a BinnedRows<'a>,
    pub first_row: usize,
    pub rows: &'a [u32],
    pub derivatives: &'a Derivatives,
    pub weights: Weights<'a>,
}

/// One tile's sums. `words` is scratch space, and zero between uses.
struct TileSums {
    cells: Vec<[Cell; SLOTS]>,
    words: Vec<[Wrapping<u64>; SLOTS]>,
}

/// A [`Cell`] for each bin of each column.
pub struct Tally {
    tiles: Vec<TileSums>,
    wide: Vec<Vec<Cell>>,
}

impl Tally {
    pub const BYTES_A_COLUMN: usize = SLOTS * (size_of::<Cell>() + size_of::<u64>());

    pub fn new(data: &BinnedRows) -> Self {
        let for_tile = |tile: &Tile| TileSums {
            cells: vec![[Cell::default(); SLOTS]; tile.columns.len()],
            words: Vec::new(),
        };
        let for_wide = |&column: &usize| vec![Cell::default(); data.edges[column].n_bins()];
        Self {
            tiles: data.tiles.iter().map(for_tile).collect(),
            wide: data.wide_columns.iter().map(for_wide).collect(),
        }
    }

    pub fn add_rows(&mut self, batch: Batch, context: &Context) {
        add_tiles(&mut self.tiles, &batch.data.tiles, batch, context);
        for (cells, &column) in self.wide.iter_mut().zip(&batch.data.wide_columns) {
            let codes = batch.data.by_column.column(column);
            for row in batch.rows.iter().map(|&row| row as usize) {
                cells[codes.get(batch.first_row + row)] += batch.derivatives.cell(row, batch.weights);
            }
        }
    }

    /// Each column with its cells.
    #[inline(always)]
    pub fn columns<'a>(&'a mut self, data: &'a BinnedRows) -> impl Iterator<Item = (usize, &'a mut [Cell])> {
        let tiled = data
            .tiles
            .iter()
            .zip(&mut self.tiles)
            .flat_map(|(tile, sums)| tile.columns.iter().zip(&mut sums.cells));
        let tiled = tiled.map(|(&column, cells)| (column, &mut cells[..data.edges[column].n_bins()]));
        tiled.chain(
            data.wide_columns.iter().zip(&mut self.wide).map(|(&column, cells)| (column, &mut cells[..])),
        )
    }

    /// Adds `other`, and leaves it empty.
    pub fn absorb(&mut self, other: &mut Self, data: &BinnedRows) {
        vectorised(
            #[inline(always)]
            || {
                for ((_, cells), (_, others)) in self.columns(data).zip(other.columns(data)) {
                    for (cell, other) in cells.iter_mut().zip(others) {
                        *cell += std::mem::take(other);
                    }
                }
            },
        );
    }
}

fn add_tiles(sums: &mut [TileSums], tiles: &[Tile], batch: Batch, context: &Context) {
    if tiles.len() > 1 && batch.rows.len() * tiles.len() * tiles[0].columns.len() >= SHARED_CELLS {
        let half = tiles.len() / 2;
        let (first, second) = sums.split_at_mut(half);
        context.join(
            || add_tiles(first, &tiles[..half], batch, context),
            || add_tiles(second, &tiles[half..], batch, context),
        );
        return;
    }
    for (sums, tile) in sums.iter_mut().zip(tiles) {
        let bins = &tile.bins[batch.first_row * tile.columns.len()..];
        match batch.derivatives.steps {
            Some(steps) => sums.add_packed(bins, batch, steps, &tile.columns),
            None => vectorised(
                #[inline(always)]
                || {
                    let Batch { rows, derivatives, weights, .. } = batch;
                    scatter(&mut sums.cells, bins, rows, &derivatives.slopes, |row| {
                        derivatives.cell(row, weights)
                    });
                },
            ),
        }
    }
}

impl TileSums {
    fn add_packed(&mut self, bins: &[u8], batch: Batch, steps: Cell, columns: &[usize]) {
        self.words.resize(columns.len(), [Wrapping(0); SLOTS]);
        let words = &batch.derivatives.words[..];
        for rows in batch.rows.chunks(PACKED_ROWS) {
            scatter(&mut self.words, bins, rows, words, |row| Wrapping(words[row]));
            vectorised(
                #[inline(always)]
                || self.flush(steps, columns, batch.data.edges),
            );
        }
    }

    #[inline(always)]
    fn flush(&mut self, steps: Cell, columns: &[usize], edges: &[Edges]) {
        for ((cells, words), &column) in self.cells.iter_mut().zip(&mut self.words).zip(columns) {
            for (cell, word) in cells[..edges[column].n_bins()].iter_mut().zip(words) {
                *cell += unpack(std::mem::take(word).0, steps);
            }
        }
    }
}

/// Adds each row's `amount`, which is read from `source`, to its bin in every column.
#[inline(always)]
fn scatter<T: Copy + AddAssign, S>(
    sums: &mut [[T; SLOTS]],
    bins: &[u8],
    rows: &[u32],
    source: &[S],
    amount: impl Fn(usize) -> T,
) {
    const UNROLLED: usize = 8;
    let width = sums.len();
    let (groups, rest) = sums.as_chunks_mut::<UNROLLED>();
    for (place, &row) in rows.iter().enumerate() {
        if let Some(&ahead) = rows.get(place + LOOKAHEAD) {
            let first = bins.as_ptr().wrapping_add(ahead as usize * width);
            prefetch(first);
            prefetch(first.wrapping_add(width - 1));
            prefetch(source.as_ptr().wrapping_add(ahead as usize));
        }
        let amount = amount(row as usize);
        let (bin_groups, bin_rest) = bins[row as usize * width..][..width].as_chunks::<UNROLLED>();
        for (group, bins) in groups.iter_mut().zip(bin_groups) {
            for (sums, &bin) in group.iter_mut().zip(bins) {
                sums[usize::from(bin)] += amount;
            }
        }
        for (sums, &bin) in rest.iter_mut().zip(bin_rest) {
            sums[usize::from(bin)] += amount;
        }
    }
}

#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
