//! Bins laid out row after row, which is how histograms are summed fastest.
//!
//! A sum costs one store for each byte of a row, so columns of few bins share a byte.

use crate::Result;
use crate::data::bins::{Binned, Codes};
use crate::runtime::Context;

/// The histograms of this many bytes about fit the fastest cache.
pub const TILE_BYTES: usize = 32;
const CACHE_LINE: usize = 64;
const TRANSPOSED_ROWS: usize = 1 << 11;
/// Parting a shared byte's sums again must cost far less than the rows that it saves.
const ROWS_A_SHARED_CODE: usize = 128;

/// Columns whose bins are the digits of one code, the lowest digit first.
#[derive(Clone)]
pub struct Bundle {
    /// Each column, with the number of its bins up to the last that holds a row.
    pub members: Vec<(usize, usize)>,
}

impl Bundle {
    pub fn n_codes(&self) -> usize {
        self.members.iter().map(|&(_, n_bins)| n_bins).product()
    }
}

pub struct Tile {
    pub bundles: Vec<Bundle>,
    /// A power of two from an aligned start, so that no row straddles two cache lines.
    pub stride: usize,
    start: usize,
    bytes: Vec<u8>,
}

impl Tile {
    pub fn rows_from(&self, row: usize) -> &[u8] {
        &self.bytes[self.start + row * self.stride..]
    }

    fn filled(&self, binned: &Binned, context: &Context) -> Result<Self> {
        let (bundles, stride) = (self.bundles.clone(), self.stride);
        let mut bytes = vec![0u8; binned.n_rows() * stride + CACHE_LINE];
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let blocks = bytes[start..][..binned.n_rows() * stride].chunks_mut(TRANSPOSED_ROWS * stride);
        context.map(blocks.enumerate(), |(block, rows)| {
            for (place, bundle) in bundles.iter().enumerate() {
                for &(column, n_bins) in bundle.members.iter().rev() {
                    let Codes::Bytes(bins) = binned.column(column) else { continue };
                    for (row, &bin) in rows.chunks_exact_mut(stride).zip(&bins[block * TRANSPOSED_ROWS..]) {
                        row[place] = (usize::from(row[place]) * n_bins) as u8 + bin;
                    }
                }
            }
            Ok(())
        })?;
        Ok(Self { bundles, stride, start, bytes })
    }
}

#[derive(Default)]
pub struct Tiles {
    pub tiles: Vec<Tile>,
    /// The columns that are in no tile, because their levels overflow a byte.
    pub wide_columns: Vec<usize>,
}

impl Tiles {
    /// Which columns go where, without any row.
    pub fn plan(binned: &Binned) -> Self {
        let (mut narrow, mut wide_columns) = (Vec::new(), Vec::new());
        for (column, codes) in binned.columns().iter().enumerate() {
            match codes {
                Codes::Bytes(bins) => {
                    narrow.push((column, usize::from(bins.iter().fold(0, |top, &bin| bin.max(top))) + 1))
                }
                Codes::Wide(_) => wide_columns.push(column),
                Codes::Sparse(_) => {}
            }
        }
        let mut bundles = bundle(narrow, (binned.n_rows() / ROWS_A_SHARED_CODE).min(256));
        let mut tiles = Vec::new();
        while !bundles.is_empty() {
            let last = bundles.split_off(bundles.len().saturating_sub(TILE_BYTES));
            tiles.push(Tile {
                stride: last.len().next_power_of_two(),
                bundles: last,
                start: 0,
                bytes: Vec::new(),
            });
        }
        Self { tiles, wide_columns }
    }

    /// With the rows of `binned`, which are those of the plan or some of them.
    pub fn filled(&self, binned: &Binned, context: &Context) -> Result<Self> {
        let tiles = self.tiles.iter().map(|tile| tile.filled(binned, context)).collect::<Result<_>>()?;
        Ok(Self { tiles, wide_columns: self.wide_columns.clone() })
    }
}

/// Gives the column of most bins those of fewest, for as long as they fit in `most_codes`.
fn bundle(mut columns: Vec<(usize, usize)>, most_codes: usize) -> Vec<Bundle> {
    columns.sort_by_key(|&(_, n_bins)| n_bins);
    let (mut bundles, mut rest) = (Vec::new(), &columns[..]);
    while let Some(&largest) = rest.split_off_last() {
        let (mut members, mut n_codes) = (vec![largest], largest.1);
        while let Some(&smallest) = rest.first()
            && n_codes * smallest.1 <= most_codes
        {
            members.push(smallest);
            (n_codes, rest) = (n_codes * smallest.1, &rest[1..]);
        }
        bundles.push(Bundle { members });
    }
    bundles
}
