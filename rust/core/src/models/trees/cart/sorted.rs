//! Every column's rows in order, sorted once for a whole fit.

use std::ops::Range;

use crate::Result;
use crate::data::{Column, Kind, Table, key_with_nan_last};
use crate::runtime::{Context, chunks};
use crate::solve::splits::levels::MISSING;

/// A rank in the high half and a row in the low half. Equal cells have equal ranks, a level's rank
/// is its code, and a missing cell's is [`MISSING`].
pub type Entry = u64;

#[inline(always)]
pub fn rank(entry: Entry) -> u32 {
    (entry >> 32) as u32
}

#[inline(always)]
pub fn row(entry: Entry) -> usize {
    entry as u32 as usize
}

#[inline(always)]
pub fn with_row(entry: Entry, row: u32) -> Entry {
    entry >> 32 << 32 | u64::from(row)
}

/// Columns that are read together, as they share cache lines in a row-major table.
const NEIGHBOURS: usize = 8;
const DIGIT_BITS: usize = 11;
/// Fewer rows are sorted faster by comparison.
const RADIX_ROWS: usize = 1024;
const MISSING_KEY: u64 = u64::MAX;

pub fn sort_columns(table: &Table, context: &Context) -> Result<Vec<Vec<Entry>>> {
    let groups = context.map(table.columns().chunks(NEIGHBOURS), |columns| {
        let mut lists = read_keys(columns, table.n_rows());
        let mut spare = [vec![0; table.n_rows()], vec![0; table.n_rows()]];
        for (keys, column) in lists.iter_mut().zip(columns) {
            context.check()?;
            sort(keys, column.kind(), &mut spare);
        }
        Ok(lists)
    })?;
    Ok(groups.into_iter().flatten().collect())
}

fn read_keys(columns: &[Column], n_rows: usize) -> Vec<Vec<u64>> {
    let mut lists: Vec<_> = columns.iter().map(|_| Vec::with_capacity(n_rows)).collect();
    let mut cells = [0.0; 256];
    for rows in chunks(0..n_rows, cells.len()) {
        for (keys, column) in lists.iter_mut().zip(columns) {
            column.read(rows.clone(), &mut cells);
            let cells = cells[..rows.len()].iter();
            match column.kind() {
                Kind::Ordered => keys.extend(cells.map(|&cell| key_with_nan_last(cell))),
                Kind::Levels(n) => {
                    keys.extend(cells.map(|cell| {
                        if (0.0..f64::from(n)).contains(cell) { *cell as u64 } else { MISSING_KEY }
                    }))
                }
            }
        }
    }
    lists
}

/// Turns keys by row into sorted entries. The 32 leading bits that vary are sorted by radix, and
/// the few rows that they leave tied by their whole keys.
fn sort(keys: &mut Vec<u64>, kind: Kind, [entries, spare]: &mut [Vec<Entry>; 2]) {
    let present = keys.iter().filter(|&&key| key != MISSING_KEY);
    let (low, high) = present.fold((u64::MAX, 0), |(low, high), &key| (low.min(key), high.max(key)));
    let shift = 32u32.saturating_sub(high.saturating_sub(low).leading_zeros());
    let mut dropped_bits = 0;
    for ((entry, &key), row) in entries.iter_mut().zip(&*keys).zip(0..) {
        let head = if key == MISSING_KEY { u64::from(MISSING) } else { (key - low) >> shift };
        *entry = head << 32 | row;
        dropped_bits |= if key == MISSING_KEY { 0 } else { (key - low) & ((1 << shift) - 1) };
    }
    // Heads that order the rows in full, as those of small whole numbers do, spare a look at each key.
    let are_whole =
        kind == Kind::Ordered && dropped_bits == 0 && high.saturating_sub(low) >> shift < MISSING.into();
    if entries.len() < RADIX_ROWS {
        entries.sort_unstable();
    } else {
        radix_sort(entries, spare);
    }
    if are_whole {
        let (mut previous, mut count) = (0, 0);
        for entry in entries.iter_mut().take_while(|entry| rank(**entry) != MISSING) {
            count += u64::from(rank(*entry) != previous);
            (previous, *entry) = (rank(*entry), count << 32 | row(*entry) as u64);
        }
        return std::mem::swap(keys, entries);
    }
    let mut next_rank = 0;
    for tied in entries.chunk_by_mut(|a, b| rank(*a) == rank(*b)) {
        if tied.len() == 1 && kind == Kind::Ordered && rank(tied[0]) != MISSING {
            tied[0] = next_rank << 32 | row(tied[0]) as u64;
            next_rank += 1;
            continue;
        }
        let mut previous = keys[row(tied[0])];
        if tied.iter().any(|&entry| keys[row(entry)] != previous) {
            tied.sort_unstable_by_key(|&entry| (keys[row(entry)], entry));
            previous = keys[row(tied[0])];
        }
        for entry in tied {
            let key = keys[row(*entry)];
            next_rank += u64::from(key != previous);
            previous = key;
            let rank = if kind == Kind::Ordered && key != MISSING_KEY { next_rank } else { key };
            *entry = rank << 32 | row(*entry) as u64;
        }
        next_rank += 1;
    }
    std::mem::swap(keys, entries);
}

fn radix_sort(entries: &mut Vec<Entry>, spare: &mut Vec<Entry>) {
    const PASSES: Range<usize> = 0..32usize.div_ceil(DIGIT_BITS);
    let digit =
        |entry: Entry, pass: usize| rank(entry) as usize >> (pass * DIGIT_BITS) & ((1 << DIGIT_BITS) - 1);
    let mut counts = [[0u32; 1 << DIGIT_BITS]; PASSES.end];
    for &entry in &*entries {
        PASSES.for_each(|pass| counts[pass][digit(entry, pass)] += 1);
    }
    for (pass, starts) in counts.iter_mut().enumerate() {
        if starts[digit(entries[0], pass)] as usize == entries.len() {
            continue;
        }
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &entry in &*entries {
            let start = &mut starts[digit(entry, pass)];
            spare[*start as usize] = entry;
            *start += 1;
        }
        std::mem::swap(entries, spare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Layout;

    #[test]
    fn ranks_order_as_the_cells_do() {
        let awkward = [0.0, -0.0, f64::NAN, -1e300, 1e300, 1.0, 1.0 + f64::EPSILON, 5e-324];
        for n_rows in [40, 5000] {
            let cell =
                |i: usize| awkward.get(i % 20).copied().unwrap_or(1e9 + (i * 7919 % 1000) as f64 * 1e-6);
            let cells: Vec<f64> = (0..n_rows).map(cell).collect();
            let table = Table::dense(&cells, n_rows, Layout::ColumnMajor).unwrap();
            let list = sort_columns(&table, &Context::serial()).unwrap().remove(0);
            assert_eq!(list.iter().map(|&entry| row(entry)).sum::<usize>(), n_rows * (n_rows - 1) / 2);
            assert!(list.is_sorted());
            for pair in list.windows(2) {
                let (a, b) = (cells[row(pair[0])], cells[row(pair[1])]);
                assert_eq!(b.is_nan(), rank(pair[1]) == MISSING);
                assert!(b.is_nan() || a.partial_cmp(&b) == Some(rank(pair[0]).cmp(&rank(pair[1]))));
            }
        }
    }
}
