//! The sorted lists that a tree grows on. A column that is mostly zeros lists only its other rows,
//! however it is stored, and the zeros' sums are what those leave of the node's.

use super::sorted::{Entry, rank, row, sort_columns, with_row};
use crate::Result;
use crate::data::{Column, Kind, Layout, Sample, Table};
use crate::runtime::{Context, ensure_memory};
use crate::solve::splits::levels::MISSING;

/// The rows, evenly spaced, that tell whether a column is mostly zeros.
const SAMPLED_ROWS: usize = 48;

pub struct List {
    pub column: usize,
    pub entries: Vec<Entry>,
    /// Zeros that are not listed come before the entries of this rank and above.
    pub rank_after_zeros: u32,
}

/// A list for each column, in their order. `copies` of them and `more_bytes` must fit in memory.
pub fn sort_lists(table: &Table, copies: usize, more_bytes: f64, context: &Context) -> Result<Vec<List>> {
    let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
    let sampled: Vec<u32> = (0..n_rows as u32).step_by(n_rows.div_ceil(SAMPLED_ROWS).max(1)).collect();
    let (thin, full): (Vec<_>, Vec<_>) =
        (0..n_columns).partition(|&j| is_mostly_zeros(table.column(j), &sampled));
    let listed = |&j: &usize| table.column(j).as_sparse().map_or(n_rows / 3, |cells| cells.rows.len());
    let n_entries = full.len() as f64 * n_rows as f64 + thin.iter().map(listed).sum::<usize>() as f64;
    let bytes = (copies * size_of::<Entry>()) as f64 * n_entries + more_bytes;
    ensure_memory(bytes, &format!("An exact tree on {n_rows} × {n_columns} cells"))?;

    let sorted = full.iter().copied().zip(sort_columns(&table.select(full.iter().copied())?, context)?);
    let mut lists = context.map(thin, |column| without_zeros(table, column))?;
    lists.extend(sorted.map(|(column, entries)| List { column, entries, rank_after_zeros: MISSING }));
    lists.sort_unstable_by_key(|list| list.column);
    Ok(lists)
}

fn is_mostly_zeros(column: &Column, sampled: &[u32]) -> bool {
    let mut cells = [1.0; SAMPLED_ROWS];
    column.read(sampled, &mut cells);
    column.kind() == Kind::Ordered
        && 3 * cells.iter().filter(|&&cell| cell == 0.0).count() > 2 * sampled.len()
}

fn without_zeros(table: &Table, column: usize) -> Result<List> {
    let is_listed = |&(_, cell): &(u32, f64)| cell != 0.0;
    let (rows, cells): (Vec<u32>, Vec<f64>) = match table.column(column).as_sparse() {
        Some(stored) => {
            stored.rows.iter().copied().zip(stored.values.iter().copied()).filter(is_listed).unzip()
        }
        None => (0..).zip(table.column(column).values().iter().copied()).filter(is_listed).unzip(),
    };
    let alone = Table::dense(&cells, cells.len(), Layout::ColumnMajor)?;
    let mut entries = sort_columns(&alone, &Context::serial())?.pop().unwrap_or_default();
    let n_negative = entries.partition_point(|&entry| cells[row(entry)] < 0.0);
    let rank_after_zeros = entries.get(n_negative).map_or(MISSING, |&entry| rank(entry));
    entries.iter_mut().for_each(|entry| *entry = with_row(*entry, rows[row(*entry)]));
    Ok(List { column, entries, rank_after_zeros })
}

/// The lists of the rows that have weight, which are numbered anew.
pub fn lists_of(sample: Sample, lists: &[List], context: &Context) -> Result<Vec<List>> {
    const ABSENT: u32 = u32::MAX;
    let mut n_kept = 0;
    let number = |row| match sample.weights.get(row) > 0.0 {
        true => {
            n_kept += 1;
            n_kept - 1
        }
        false => ABSENT,
    };
    let numbers: Vec<u32> = (0..sample.n_rows()).map(number).collect();
    context.map(lists, |list| {
        let (mut entries, mut len) = (vec![0; list.entries.len().min(n_kept as usize) + 1], 0);
        for &entry in &list.entries {
            entries[len] = with_row(entry, numbers[row(entry)]);
            len += usize::from(numbers[row(entry)] != ABSENT);
        }
        entries.truncate(len);
        Ok(List { entries, ..*list })
    })
}

/// A node's rows in one column's order. Positions count the zeros that are not listed.
#[derive(Clone, Copy)]
pub struct Ordered<'a> {
    /// The entries before those zeros, after them, and of missing cells.
    pub lower: &'a [Entry],
    pub n_zeros: usize,
    pub upper: &'a [Entry],
    pub missing: &'a [Entry],
}

impl<'a> Ordered<'a> {
    /// `entries` is the part of a list that a node of `n_rows` has.
    #[inline(always)]
    pub fn new(entries: &'a [Entry], rank_after_zeros: u32, n_rows: usize) -> Self {
        let split = |entries: &'a [Entry], first_rank: u32| match entries.last() {
            Some(&last) if rank(last) >= first_rank => {
                entries.split_at(entries.partition_point(|&entry| rank(entry) < first_rank))
            }
            _ => (entries, &[][..]),
        };
        let ((present, missing), n_zeros) = (split(entries, MISSING), n_rows - entries.len());
        let (lower, upper) = split(present, if n_zeros > 0 { rank_after_zeros } else { MISSING });
        Self { lower, n_zeros, upper, missing }
    }

    #[inline(always)]
    pub fn n_present(&self) -> usize {
        self.lower.len() + self.n_zeros + self.upper.len()
    }

    /// None for a zero that is not listed.
    pub fn entry(&self, position: usize) -> Option<Entry> {
        match position.checked_sub(self.lower.len() + self.n_zeros) {
            Some(later) => self.upper.iter().chain(self.missing).nth(later).copied(),
            None => self.lower.get(position).copied(),
        }
    }
}

/// Whether a node of `n_rows` that has these entries of a list holds a single value there.
#[inline(always)]
pub fn is_constant(entries: &[Entry], n_rows: usize) -> bool {
    entries.is_empty() || (entries.len() == n_rows && rank(entries[0]) == rank(entries[n_rows - 1]))
}
