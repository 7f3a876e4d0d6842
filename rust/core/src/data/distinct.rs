//! The distinct values of a column of labels, numbered in the order in which they first occur.

use std::hash::Hash;

use foldhash::HashMap;

use crate::{Result, ensure};

#[derive(Debug, Default)]
pub struct Distinct {
    /// Of each cell's value.
    pub positions: Vec<isize>,
    /// The first that holds each value.
    pub rows: Vec<usize>,
}

/// The positions of the values seen so far, by one kind of key.
pub type Positions<K> = HashMap<K, isize>;

/// The position of the value `key`, which `row` holds. A new value adds its row to `rows`.
#[inline(always)]
pub fn position_of<K: Hash + Eq>(
    key: K,
    row: usize,
    known: &mut Positions<K>,
    rows: &mut Vec<usize>,
) -> isize {
    #[cold]
    fn add<K: Hash + Eq>(key: K, row: usize, known: &mut Positions<K>, rows: &mut Vec<usize>) -> isize {
        rows.push(row);
        *known.entry(key).or_insert(rows.len() as isize - 1)
    }
    known.get(&key).copied().unwrap_or_else(|| add(key, row, known, rows))
}

const RECENT_BITS: u32 = 13;

/// The positions of recent keys, each in the one slot that it may have: far quicker than a full map.
pub struct Recent(Box<[(u64, isize); 1 << RECENT_BITS]>);

impl Default for Recent {
    fn default() -> Self {
        let mut slots = Box::new([(0, 0); 1 << RECENT_BITS]);
        // An empty slot holds a key that belongs in another.
        slots[Self::slot(0)].0 = 1;
        Self(slots)
    }
}

impl Recent {
    #[inline(always)]
    fn slot(key: u64) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        ((key ^ key >> 11).wrapping_mul(GOLDEN) >> (u64::BITS - RECENT_BITS)) as usize
    }

    #[inline(always)]
    pub fn position(&mut self, key: u64, find: impl FnOnce() -> isize) -> isize {
        #[cold]
        #[inline(never)]
        fn missed(find: impl FnOnce() -> isize) -> isize {
            find()
        }
        let slot = &mut self.0[Self::slot(key)];
        if slot.0 != key {
            *slot = (key, missed(find));
        }
        slot.1
    }
}

impl Distinct {
    pub fn of_integers(cells: &[i64]) -> Self {
        let (mut recent, mut known, mut rows) = (Recent::default(), Positions::default(), Vec::new());
        let each = (cells.iter().enumerate()).map(|(row, &cell)| {
            recent.position(cell as u64, || position_of(cell, row, &mut known, &mut rows))
        });
        Self { positions: each.collect(), rows }
    }

    /// Of text in Arrow's layout. Missing cells count as one more value.
    pub fn of_texts(offsets: &[i64], bytes: &[u8], are_missing: Option<&[bool]>) -> Result<Self> {
        let is_inside = |offset: &i64| (0..=bytes.len() as i64).contains(offset);
        ensure!(
            offsets.first().is_some_and(is_inside)
                && offsets.last().is_some_and(is_inside)
                && offsets.is_sorted()
                && are_missing.is_none_or(|flags| flags.len() + 1 == offsets.len()),
            "a column of text has invalid offsets"
        );
        let (mut recent, (mut short, mut long, mut rows)) = (Recent::default(), Default::default());
        let each = offsets.windows(2).enumerate().map(|(row, ends)| {
            let (start, length) = (ends[0] as usize, (ends[1] - ends[0]) as usize);
            let key = match length {
                _ if are_missing.is_some_and(|flags| flags[row]) => u64::MAX,
                ..8 => packed(&bytes[start..], length),
                _ => return position_of(&bytes[start..][..length], row, &mut long, &mut rows),
            };
            recent.position(key, || position_of(key, row, &mut short, &mut rows))
        });
        Ok(Self { positions: each.collect(), rows })
    }
}

/// The first `length` bytes, which are fewer than eight, and that length.
#[inline(always)]
fn packed(bytes: &[u8], length: usize) -> u64 {
    let word = match bytes.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word & !(u64::MAX << (8 * length)) | (length as u64) << 56
}

/// The rows at each of `n_values` positions.
pub fn count(positions: &[isize], n_values: usize) -> Vec<isize> {
    let mut counts = vec![0; n_values + 1];
    positions.iter().for_each(|&position| counts[(position as usize).min(n_values)] += 1);
    counts.truncate(n_values);
    counts
}
