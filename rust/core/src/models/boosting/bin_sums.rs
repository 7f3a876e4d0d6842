//! Sums of rows by bin: the inner loop of boosting.

use std::num::Wrapping;
use std::ops::AddAssign;

use super::binned_rows::BinnedRows;
use super::derivatives::{Cell, Derivatives, PACKED_ROWS, unpack};
use super::tiles::{Bundle, TILE_BYTES, Tile};
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, prefetch};

/// Room for any byte, and padding that keeps the columns' first bins out of one cache set.
const SLOTS: usize = 256 + 24;
/// How many rows ahead memory is asked for.
const LOOKAHEAD: usize = 48;
/// Tiles are shared among threads from this many cells on.
const SHARED_CELLS: usize = 1 << 16;

/// Some rows of a shard, numbered from its first one.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub data: &'a BinnedRows<'a>,
    pub first_row: usize,
    pub rows: &'a [u32],
    pub derivatives: &'a Derivatives,
}

/// One tile's sums. Packed rows gather in `words`, which are moved to `cells` before they overflow.
struct TileSums {
    cells: Vec<[Cell; SLOTS]>,
    words: Vec<[Wrapping<u64>; SLOTS]>,
    /// The rows that `words` hold.
    n_packed: usize,
}

/// A [`Cell`] for each code of each bundle, and for each bin of each wide column.
pub struct BinSums {
    tiles: Vec<TileSums>,
    wide: Vec<Vec<Cell>>,
}

impl BinSums {
    pub const BYTES_A_COLUMN: usize = SLOTS * (size_of::<Cell>() + size_of::<u64>());

    pub fn new(data: &BinnedRows) -> Self {
        let for_tile = |tile: &Tile| TileSums {
            cells: vec![[Cell::default(); SLOTS]; tile.bundles.len()],
            words: Vec::new(),
            n_packed: 0,
        };
        let for_wide = |&column: &usize| vec![Cell::default(); data.edges[column].n_bins()];
        Self {
            tiles: data.by_row.tiles.iter().map(for_tile).collect(),
            wide: data.by_row.wide_columns.iter().map(for_wide).collect(),
        }
    }

    /// A batch without rows may come from other data, such as validation rows.
    pub fn add_rows(&mut self, batch: Batch, context: &Context) {
        if batch.rows.is_empty() {
            return;
        }
        add_tiles(&mut self.tiles, &batch.data.by_row.tiles, batch, context);
        for (cells, &column) in self.wide.iter_mut().zip(&batch.data.by_row.wide_columns) {
            let codes = batch.data.by_column.column(column);
            for row in batch.rows.iter().map(|&row| row as usize) {
                cells[codes.get(batch.first_row + row)] += batch.derivatives.cell(row);
            }
        }
    }

    /// Completes the sums, after the last rows.
    pub fn flush(&mut self, data: &BinnedRows) {
        self.tiles.iter_mut().zip(&data.by_row.tiles).for_each(|(sums, tile)| sums.flush(&tile.bundles));
    }

    /// Hands `take` each column with the cells of its first bins, which it must empty. Any further
    /// bins hold no row.
    #[inline(always)]
    pub fn drain(&mut self, data: &BinnedRows, mut take: impl FnMut(usize, &mut [Cell])) {
        let mut digits = [Cell::default(); 256];
        for (tile, sums) in data.by_row.tiles.iter().zip(&mut self.tiles) {
            for (bundle, cells) in tile.bundles.iter().zip(&mut sums.cells) {
                let mut n_codes = bundle.n_codes();
                for &(column, n_bins) in &bundle.members {
                    if bundle.members.last() == Some(&(column, n_bins)) {
                        take(column, &mut cells[..n_bins]);
                    } else {
                        n_codes /= n_bins;
                        peel(cells, n_codes, &mut digits[..n_bins]);
                        take(column, &mut digits[..n_bins]);
                    }
                }
            }
        }
        for (&column, cells) in data.by_row.wide_columns.iter().zip(&mut self.wide) {
            take(column, cells);
        }
    }

    /// Adds `other`, and leaves it empty.
    pub fn absorb(&mut self, other: &mut Self, data: &BinnedRows) {
        vectorised!(|| {
            for ((sums, others), tile) in self.tiles.iter_mut().zip(&mut other.tiles).zip(&data.by_row.tiles)
            {
                for ((cells, others), bundle) in
                    sums.cells.iter_mut().zip(&mut others.cells).zip(&tile.bundles)
                {
                    absorb(&mut cells[..bundle.n_codes()], others);
                }
            }
            self.wide.iter_mut().zip(&mut other.wide).for_each(|(cells, others)| absorb(cells, others));
        });
    }
}

#[inline(always)]
fn absorb(cells: &mut [Cell], others: &mut [Cell]) {
    for (cell, other) in cells.iter_mut().zip(others) {
        *cell += std::mem::take(other);
    }
}

/// Adds the sums by a code's lowest digit to `digits`, and leaves those by the rest of it in `cells`.
#[inline(always)]
fn peel(cells: &mut [Cell], n_higher: usize, digits: &mut [Cell]) {
    for higher in 0..n_higher {
        let mut sum = Cell::default();
        for (cell, digit) in cells[higher * digits.len()..].iter_mut().zip(&mut *digits) {
            *digit += *cell;
            sum += std::mem::take(cell);
        }
        cells[higher] = sum;
    }
}

fn add_tiles(sums: &mut [TileSums], tiles: &[Tile], batch: Batch, context: &Context) {
    if tiles.len() > 1 && batch.rows.len() * tiles.len() * tiles[0].bundles.len() >= SHARED_CELLS {
        let half = tiles.len() / 2;
        let (first, second) = sums.split_at_mut(half);
        context.join(
            || add_tiles(first, &tiles[..half], batch, context),
            || add_tiles(second, &tiles[half..], batch, context),
        );
        return;
    }
    for (sums, tile) in sums.iter_mut().zip(tiles) {
        let Batch { first_row, rows, derivatives, .. } = batch;
        if !derivatives.is_packed() {
            vectorised!(|| {
                scatter(&mut sums.cells, tile, first_row, rows, &derivatives.exact, |row| {
                    derivatives.exact_cell(row)
                })
            });
            continue;
        }
        sums.words.resize(tile.bundles.len(), [Wrapping(0); SLOTS]);
        let mut rest = rows;
        while let (rows @ [_, ..], later) = rest.split_at(rest.len().min(PACKED_ROWS - sums.n_packed)) {
            SCATTER_WORDS[tile.bundles.len() - 1](&mut sums.words, tile, first_row, rows, &derivatives.words);
            (sums.n_packed, rest) = (sums.n_packed + rows.len(), later);
            if sums.n_packed == PACKED_ROWS {
                sums.flush(&tile.bundles);
            }
        }
    }
}

impl TileSums {
    fn flush(&mut self, bundles: &[Bundle]) {
        if std::mem::take(&mut self.n_packed) == 0 {
            return;
        }
        vectorised!(|| {
            for ((cells, words), bundle) in self.cells.iter_mut().zip(&mut self.words).zip(bundles) {
                for (cell, word) in cells[..bundle.n_codes()].iter_mut().zip(words) {
                    *cell += unpack(std::mem::take(word).0);
                }
            }
        });
    }
}

type ScatterWords = fn(&mut [[Wrapping<u64>; SLOTS]], &Tile, usize, &[u32], &[u64]);

/// One for each number of bundles, so that a row's loop is unrolled in full.
const SCATTER_WORDS: [ScatterWords; TILE_BYTES] = {
    macro_rules! of_widths {
        ($($width:literal)*) => {
            [$(|sums, tile, first_row, rows, words| {
                scatter(&mut sums[..$width], tile, first_row, rows, words, |row| Wrapping(words[row]))
            }),*]
        };
    }
    of_widths!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
};

/// Adds each row's `amount`, which is read from `source`, to its code in every bundle.
#[inline(always)]
fn scatter<T: Copy + AddAssign, S>(
    sums: &mut [[T; SLOTS]],
    tile: &Tile,
    first_row: usize,
    rows: &[u32],
    source: &[S],
    amount: impl Fn(usize) -> T,
) {
    const UNROLLED: usize = 8;
    let (codes, width, stride) = (tile.rows_from(first_row), sums.len(), tile.stride);
    let (groups, rest) = sums.as_chunks_mut::<UNROLLED>();
    let ask_for = |&row: &u32| {
        prefetch(codes.as_ptr().wrapping_add(row as usize * stride));
        prefetch(source.as_ptr().wrapping_add(row as usize));
    };
    rows.iter().take(LOOKAHEAD).for_each(ask_for);
    for (place, &row) in rows.iter().enumerate() {
        if let Some(ahead) = rows.get(place + LOOKAHEAD) {
            ask_for(ahead);
        }
        let amount = amount(row as usize);
        let (code_groups, code_rest) = codes[row as usize * stride..][..width].as_chunks::<UNROLLED>();
        for (group, codes) in groups.iter_mut().zip(code_groups) {
            for (sums, &code) in group.iter_mut().zip(codes) {
                sums[usize::from(code)] += amount;
            }
        }
        for (sums, &code) in rest.iter_mut().zip(code_rest) {
            sums[usize::from(code)] += amount;
        }
    }
}
