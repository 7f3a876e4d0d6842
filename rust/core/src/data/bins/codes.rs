//! Rows sorted into bins.

use std::borrow::Cow;

use super::{BYTE_BINS, Edges};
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
}

impl Codes<'_> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> usize {
        match self {
            Self::Bytes(codes) => usize::from(codes[row]),
            Self::Wide(codes) => codes[row] as usize,
        }
    }
}

enum CodesPart<'a> {
    Bytes(&'a mut [u8]),
    Wide(&'a mut [u32]),
    Done,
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
        let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
        ensure!(n_columns == edges.len(), "X has {n_columns} columns, not {}", edges.len());
        ensure_memory(n_rows as f64 * n_columns as f64, "binning X")?;
        let blank = |(column, edges): (&Column<'a>, &Edges)| match column.codes_in(edges) {
            Some(codes) => Codes::Bytes(codes.into()),
            None if edges.missing_bin() <= BYTE_BINS => Codes::Bytes(sparse_codes(column, edges).into()),
            None => Codes::Wide(vec![0; n_rows]),
        };
        let mut columns: Vec<Codes> =
            context.map(table.columns().iter().zip(edges), |pair| Ok(blank(pair)))?;
        let mut tasks: Vec<_> = chunks(0..n_rows, TASK_ROWS).map(|rows| (rows, Vec::new())).collect();
        for (codes, column) in columns.iter_mut().zip(table.columns()) {
            let parts: Vec<_> = match codes {
                Codes::Bytes(codes) if column.as_sparse().is_some() || matches!(codes, Cow::Borrowed(_)) => {
                    tasks.iter().map(|_| CodesPart::Done).collect()
                }
                Codes::Bytes(codes) => codes.to_mut().chunks_mut(TASK_ROWS).map(CodesPart::Bytes).collect(),
                Codes::Wide(codes) => codes.chunks_mut(TASK_ROWS).map(CodesPart::Wide).collect(),
            };
            tasks.iter_mut().zip(parts).for_each(|((_, all), part)| all.push(part));
        }
        context.map(tasks, |(rows, mut parts)| {
            let (mut cells, mut bins) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
            for block in chunks(0..rows.len(), BLOCK_ROWS) {
                context.check()?;
                for ((column, edges), part) in table.columns().iter().zip(edges).zip(&mut parts) {
                    if matches!(part, CodesPart::Done) {
                        continue;
                    }
                    column.read(rows.start + block.start..rows.start + block.end, &mut cells);
                    find_bins(edges, &cells[..block.len().next_multiple_of(SEARCHES)], &mut bins);
                    match part {
                        CodesPart::Done => {}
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

/// The finished codes of a sparse column, and blanks for any other.
fn sparse_codes(column: &Column, edges: &Edges) -> Vec<u8> {
    let Some(cells) = column.as_sparse() else { return vec![0; column.n_rows] };
    let mut codes = vec![edges.bin(0.0) as u8; column.n_rows];
    cells.within(0..column.n_rows).for_each(|(row, value)| codes[row] = edges.bin(value) as u8);
    codes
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
