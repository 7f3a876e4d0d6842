//! Rows sorted into bins.

use std::borrow::Cow;

use super::sparse::{FEW_SPARSE_COLUMNS, is_few};
use super::{BYTE_BINS, Edges, SparseCodes};
use crate::data::{Column, Table};
use crate::runtime::{Context, chunks, ensure_memory};
use crate::{Result, ensure};

const TASK_ROWS: usize = 1 << 14;
/// Few enough that a block of a row-major table stays in cache while its columns are read.
const BLOCK_ROWS: usize = 256;
/// Searches that run side by side, to hide each one's wait for its next threshold.
const SEARCHES: usize = 8;

/// The bin of each row in one column.
#[derive(Debug, Clone, PartialEq)]
pub enum Codes<'a> {
    /// For up to [`BYTE_BINS`] bins of values.
    Bytes(Cow<'a, [u8]>),
    Wide(Vec<u32>),
    /// Only from [`Binned::compact`].
    Sparse(SparseCodes),
}

impl Codes<'_> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> usize {
        match self {
            Self::Bytes(codes) => usize::from(codes[row]),
            Self::Wide(codes) => codes[row] as usize,
            Self::Sparse(codes) => usize::from(codes.get(row)),
        }
    }

    fn make_dense(&mut self, n_rows: usize) {
        if let Self::Sparse(codes) = self {
            *self = Self::Bytes(codes.to_bytes(n_rows).into());
        }
    }
}

enum CodesPart<'a> {
    Bytes(&'a mut [u8]),
    Wide(&'a mut [u32]),
}

/// A table's rows as bins, column by column.
#[derive(Debug, Clone, PartialEq)]
pub struct Binned<'a> {
    n_rows: usize,
    columns: Vec<Codes<'a>>,
}

impl<'a> Binned<'a> {
    /// `edges` may come from other rows with the same columns.
    pub fn new(table: &Table<'a>, edges: &[Edges], context: &Context) -> Result<Self> {
        ensure_memory(table.n_rows() as f64 * table.n_columns() as f64, "binning X")?;
        Self::filled(table, edges, false, context)
    }

    /// As [`Self::new`], but if many columns are nearly all one value, they are [`Codes::Sparse`]. That depends
    /// on the cells, and not on how they were stored. At least one column stays dense.
    pub fn compact(table: &Table<'a>, edges: &[Edges], context: &Context) -> Result<Self> {
        let n_rows = table.n_rows();
        ensure_memory(n_rows as f64 * Self::compact_size(table).0 as f64, "binning X")?;
        if table.n_columns() <= FEW_SPARSE_COLUMNS {
            return Self::filled(table, edges, false, context);
        }
        let mut columns = Self::filled(table, edges, true, context)?.columns;
        let thinned = context.map(columns.iter().zip(edges), |pair| {
            Ok(match pair {
                (Codes::Bytes(codes), edges @ Edges::Thresholds(_)) => SparseCodes::of_bytes(codes, edges),
                _ => None,
            })
        })?;
        let is_sparse = |codes: &Codes| matches!(codes, Codes::Sparse(_));
        let n_sparse =
            thinned.iter().flatten().count() + columns.iter().filter(|codes| is_sparse(codes)).count();
        if n_sparse <= FEW_SPARSE_COLUMNS {
            columns.iter_mut().for_each(|codes| codes.make_dense(n_rows));
            return Ok(Self { n_rows, columns });
        }
        for (codes, thinned) in columns.iter_mut().zip(thinned) {
            thinned.into_iter().for_each(|thinned| *codes = Codes::Sparse(thinned));
        }
        let fullness =
            |codes: &&mut Codes| if let Codes::Sparse(codes) = codes { codes.rows.len() } else { n_rows };
        columns.iter_mut().max_by_key(fullness).into_iter().for_each(|codes| codes.make_dense(n_rows));
        Ok(Self { n_rows, columns })
    }

    /// About how many columns [`Self::compact`] holds in full at some time, and the stored cells of the others.
    pub fn compact_size(table: &Table) -> (usize, usize) {
        let stored = table.columns().iter().filter_map(Column::as_sparse).map(|cells| cells.rows.len());
        let few = stored.filter(|&n_cells| is_few(n_cells, table.n_rows()));
        match few.fold((0, 0), |(count, all), n_cells| (count + 1, all + n_cells)) {
            (..=FEW_SPARSE_COLUMNS, _) => (table.n_columns(), 0),
            (count, n_cells) => (table.n_columns() - count + 1, n_cells),
        }
    }

    fn filled(table: &Table<'a>, edges: &[Edges], keeps_sparse: bool, context: &Context) -> Result<Self> {
        let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
        ensure!(n_columns == edges.len(), "X has {n_columns} columns, not {}", edges.len());
        let blank =
            |(column, edges): (&Column<'a>, &Edges)| match (column.codes_in(edges), column.as_sparse()) {
                (Some(codes), _) => Codes::Bytes(codes.into()),
                _ if edges.missing_bin() > BYTE_BINS => Codes::Wide(vec![0; n_rows]),
                (None, None) => Codes::Bytes(vec![0; n_rows].into()),
                (None, Some(cells)) => {
                    let codes = SparseCodes::of_cells(cells, edges);
                    match keeps_sparse
                        && is_few(codes.rows.len(), n_rows)
                        && matches!(edges, Edges::Thresholds(_))
                    {
                        true => Codes::Sparse(codes),
                        false => Codes::Bytes(codes.to_bytes(n_rows).into()),
                    }
                }
            };
        let mut columns: Vec<Codes> =
            context.map(table.columns().iter().zip(edges), |pair| Ok(blank(pair)))?;
        let mut tasks: Vec<_> = chunks(0..n_rows, TASK_ROWS).map(|rows| (rows, Vec::new())).collect();
        for ((codes, column), edges) in columns.iter_mut().zip(table.columns()).zip(edges) {
            let parts: Vec<_> = match codes {
                Codes::Bytes(Cow::Owned(codes)) if column.as_sparse().is_none() => {
                    codes.chunks_mut(TASK_ROWS).map(CodesPart::Bytes).collect()
                }
                Codes::Wide(codes) => codes.chunks_mut(TASK_ROWS).map(CodesPart::Wide).collect(),
                Codes::Bytes(_) | Codes::Sparse(_) => continue,
            };
            tasks.iter_mut().zip(parts).for_each(|((_, all), part)| all.push((column, edges, part)));
        }
        context.map(tasks, |(rows, mut parts)| {
            let (mut cells, mut bins) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
            for block in chunks(0..rows.len(), BLOCK_ROWS) {
                context.check()?;
                for (column, edges, part) in &mut parts {
                    column.read(rows.start + block.start..rows.start + block.end, &mut cells);
                    find_bins(edges, &cells[..block.len().next_multiple_of(SEARCHES)], &mut bins);
                    match part {
                        CodesPart::Wide(codes) => codes[block.clone()].copy_from_slice(&bins[..block.len()]),
                        CodesPart::Bytes(codes) => {
                            codes[block.clone()]
                                .iter_mut()
                                .zip(bins)
                                .for_each(|(code, bin)| *code = bin as u8);
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(Self { n_rows, columns })
    }

    /// A copy of `rows`, which count from `first_row`.
    pub fn excerpt(&self, first_row: usize, rows: &[u32]) -> Binned<'static> {
        fn taken<T: Copy>(codes: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| codes[row as usize]).collect()
        }
        let columns = self.columns.iter().map(|codes| match codes {
            Codes::Bytes(codes) => Codes::Bytes(taken(&codes[first_row..], rows).into()),
            Codes::Wide(codes) => Codes::Wide(taken(&codes[first_row..], rows)),
            Codes::Sparse(codes) => {
                Codes::Bytes(rows.iter().map(|&row| codes.get(first_row + row as usize)).collect())
            }
        });
        Binned { n_rows: rows.len(), columns: columns.collect() }
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn columns(&self) -> &[Codes<'a>] {
        &self.columns
    }

    pub fn column(&self, index: usize) -> &Codes<'a> {
        &self.columns[index]
    }
}

/// [`Edges::bin`] of a whole number of [`SEARCHES`] cells, without branches.
fn find_bins(edges: &Edges, cells: &[f64], bins: &mut [u32]) {
    let thresholds = match edges {
        Edges::Thresholds(thresholds) if !thresholds.is_empty() => thresholds,
        _ => return bins.iter_mut().zip(cells).for_each(|(bin, &cell)| *bin = edges.bin(cell) as u32),
    };
    for (cells, bins) in cells.as_chunks::<SEARCHES>().0.iter().zip(bins.as_chunks_mut::<SEARCHES>().0) {
        let (mut firsts, mut remaining) = ([0; SEARCHES], thresholds.len());
        while remaining > 1 {
            let half = remaining / 2;
            for (first, &cell) in firsts.iter_mut().zip(cells) {
                let middle = *first + half;
                *first = std::hint::select_unpredictable(thresholds[middle] <= cell, middle, *first);
            }
            remaining -= half;
        }
        for ((bin, first), &cell) in bins.iter_mut().zip(firsts).zip(cells) {
            let of_value = first + usize::from(thresholds[first] <= cell);
            *bin = if cell.is_nan() { edges.missing_bin() } else { of_value } as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::Layout;
    use crate::runtime::generator;

    #[test]
    fn blocks_agree_with_single_cells() {
        let thresholds = |n: u32| Edges::Thresholds((0..n).map(f64::from).collect());
        let edges: Vec<_> = [0, 1, 2, 7, 254, 255]
            .map(thresholds)
            .into_iter()
            .chain([3, 255, 300].map(Edges::Levels))
            .collect();
        let (n_rows, mut random) = (TASK_ROWS + 301, generator(0, 0));
        let mut cell =
            || Some(f64::from(random.random_range(-1..310))).filter(|&x| x < 305.0).unwrap_or(f64::NAN);
        let cells: Vec<f64> = (0..n_rows * edges.len()).map(|_| cell()).collect();
        let table = Table::dense(&cells, n_rows, Layout::RowMajor).unwrap();
        let binned = Binned::new(&table, &edges, &Context::serial()).unwrap();
        for (at, &cell) in cells.iter().enumerate() {
            let (row, column) = (at / edges.len(), at % edges.len());
            assert_eq!(binned.column(column).get(row), edges[column].bin(cell));
        }
    }
}
