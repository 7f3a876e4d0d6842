//! Columns of equal length, borrowed from the caller.

use std::ops::Range;

use super::{Cells, Column, Kind, Reading, Rows, SparseCells};
use crate::{Result, ensure};

/// How a block of cells lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    RowMajor,
    ColumnMajor,
}

/// Dense or sparse, 32 or 64 bit, in any order: algorithms read blocks of it as 64-bit numbers.
#[derive(Debug, Clone)]
pub struct Table<'a> {
    n_rows: usize,
    columns: Vec<Column<'a>>,
    row_major: Option<RowMajor<'a>>,
    is_sparse: bool,
}

/// All cells, where they lie row after row.
#[derive(Debug, Clone, Copy)]
enum RowMajor<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
}

impl<'a> Table<'a> {
    /// Checks that the cells cover `n_rows`. Every column starts as [`Kind::Ordered`].
    pub fn new(n_rows: usize, cells: impl IntoIterator<Item = Cells<'a>>) -> Result<Self> {
        ensure!(n_rows <= i32::MAX as usize, "X has {n_rows} rows; the limit is {}", i32::MAX);
        let column =
            |cells: Cells<'a>| Column { n_rows, cells, reading: Reading::Plain, kind: Kind::Ordered };
        let columns: Vec<_> = cells.into_iter().map(column).collect();
        ensure!(
            columns.iter().all(|column| covers(column.cells, n_rows)),
            "a column of X does not hold {n_rows} rows in order"
        );
        let row_major = narrow_rows(&columns, n_rows).map(RowMajor::F32);
        Ok(Self { n_rows, is_sparse: has_sparse(&columns), columns, row_major })
    }

    /// A contiguous matrix.
    pub fn dense(values: &'a [f64], n_rows: usize, layout: Layout) -> Result<Self> {
        let n_columns = values.len().checked_div(n_rows).unwrap_or(0);
        let (step, stride) = match layout {
            Layout::RowMajor => (1, n_columns),
            Layout::ColumnMajor => (n_rows, 1),
        };
        let cells = (0..n_columns).map(|j| Cells::F64 { values: &values[j * step..], stride });
        let mut table = Self::new(n_rows, cells)?;
        table.row_major = (layout == Layout::RowMajor).then_some(RowMajor::F64(values));
        Ok(table)
    }

    /// A matrix in compressed sparse column form.
    pub fn sparse(n_rows: usize, starts: &[usize], rows: &'a [u32], values: &'a [f64]) -> Result<Self> {
        ensure!(
            starts.is_sorted() && starts.last() <= Some(&rows.len().min(values.len())),
            "the sparse matrix X has invalid column pointers"
        );
        let cells = starts.windows(2).map(|span| {
            let (rows, values) = (&rows[span[0]..span[1]], &values[span[0]..span[1]]);
            Cells::Sparse(SparseCells { rows, values })
        });
        Self::new(n_rows, cells)
    }

    /// The columns of several tables, in order.
    pub fn beside(tables: &[&Self]) -> Result<Self> {
        let n_rows = tables.first().map_or(0, |table| table.n_rows);
        ensure!(tables.iter().all(|table| table.n_rows == n_rows), "the tables differ in their rows");
        let columns: Vec<_> = tables.iter().flat_map(|table| &table.columns).copied().collect();
        Ok(Self { n_rows, is_sparse: has_sparse(&columns), columns, row_major: None })
    }

    pub fn with_kinds(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        for (column, kind) in self.columns.iter_mut().zip(kinds) {
            column.kind = kind;
        }
        self
    }

    pub(super) fn set_sparse(&mut self, index: usize, cells: SparseCells<'a>) {
        (self.columns[index].cells, self.columns[index].reading) = (Cells::Sparse(cells), Reading::Plain);
        self.is_sparse = true;
    }

    /// A view whose columns are readings of these: the design matrix of a linear model, or a
    /// choice of columns. [`Reading::Plain`] keeps a column as it is.
    pub fn terms(&self, terms: &[(usize, Reading)]) -> Result<Self> {
        let mut columns = Vec::with_capacity(terms.len());
        for &(index, reading) in terms {
            ensure!(index < self.n_columns(), "X has no column {index}");
            let mut column = self.columns[index];
            if reading != Reading::Plain {
                ensure!(column.reading == Reading::Plain, "column {index} is a term already");
                (column.reading, column.kind) = (reading, Kind::Ordered);
            }
            columns.push(column);
        }
        let unchanged = (0..self.n_columns()).map(|j| (j, Reading::Plain));
        Ok(Self {
            n_rows: self.n_rows,
            is_sparse: has_sparse(&columns),
            columns,
            row_major: self.row_major.filter(|_| unchanged.eq(terms.iter().copied())),
        })
    }

    /// A view of some of the columns, as they are.
    pub fn select(&self, columns: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.terms(&Vec::from_iter(columns.into_iter().map(|index| (index, Reading::Plain))))
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_columns(&self) -> usize {
        self.columns.len()
    }

    pub fn columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    pub fn column(&self, index: usize) -> &Column<'a> {
        &self.columns[index]
    }

    /// Whether any column is.
    pub fn is_sparse(&self) -> bool {
        self.is_sparse
    }

    /// All cells, if they lie row after row as 64-bit numbers.
    pub fn as_row_major(&self) -> Option<&'a [f64]> {
        match self.row_major {
            Some(RowMajor::F64(values)) => Some(values),
            _ => None,
        }
    }

    /// Whether [`Self::whole_rows`] has the rows.
    pub fn has_whole_rows(&self) -> bool {
        self.row_major.is_some()
    }

    /// Some rows of a table that lies row after row: in place, or widened from 32 bits into `room`.
    #[inline(always)]
    pub fn whole_rows<'s>(&'s self, rows: Range<usize>, room: &'s mut Vec<f64>) -> Option<&'s [f64]> {
        let cells = rows.start * self.n_columns()..rows.end * self.n_columns();
        match self.row_major? {
            RowMajor::F64(values) => Some(&values[cells]),
            RowMajor::F32(values) => {
                room.resize(cells.len(), 0.0);
                room.iter_mut().zip(&values[cells]).for_each(|(wide, &cell)| *wide = cell.into());
                Some(room)
            }
        }
    }

    /// Copies the chosen rows of every column to `out`. `stride` is the distance from one row
    /// (or one column, by `layout`) of `out` to the next, so that a caller can pad or add columns.
    pub fn read_block<'r>(&self, rows: impl Into<Rows<'r>>, layout: Layout, stride: usize, out: &mut [f64]) {
        let (rows, width) = (rows.into(), self.n_columns());
        match (layout, self.as_row_major()) {
            (Layout::ColumnMajor, _) => {
                for (j, column) in self.columns.iter().enumerate() {
                    column.read(rows.clone(), &mut out[j * stride..]);
                }
            }
            (Layout::RowMajor, Some(values)) => {
                for i in 0..rows.len() {
                    out[i * stride..][..width].copy_from_slice(&values[rows.get(i) * width..][..width]);
                }
            }
            (Layout::RowMajor, None) => {
                let mut cells = [0.0; 64];
                for part in crate::runtime::chunks(0..rows.len(), cells.len()) {
                    for (j, column) in self.columns.iter().enumerate() {
                        column.read(rows.part(part.clone()), &mut cells);
                        for (i, &cell) in part.clone().zip(&cells) {
                            out[i * stride + j] = cell;
                        }
                    }
                }
            }
        }
    }
}

fn has_sparse(columns: &[Column]) -> bool {
    columns.iter().any(|column| matches!(column.cells, Cells::Sparse(_)))
}

/// The matrix of 32-bit cells that the columns interleave to, if they do.
fn narrow_rows<'a>(columns: &[Column<'a>], n_rows: usize) -> Option<&'a [f32]> {
    let Cells::F32 { values: all, .. } = columns.first()?.cells else { return None };
    let follows = |(j, column): (usize, &Column)| {
        matches!(column.cells, Cells::F32 { values, stride }
            if stride == columns.len() && values.as_ptr() == all.as_ptr().wrapping_add(j))
    };
    all.get(..n_rows.checked_mul(columns.len())?).filter(|_| columns.iter().enumerate().all(follows))
}

fn covers(cells: Cells, n_rows: usize) -> bool {
    let reaches = |len: usize, stride: usize| n_rows == 0 || (n_rows - 1).saturating_mul(stride) < len;
    match cells {
        Cells::F64 { values, stride } => reaches(values.len(), stride),
        Cells::F32 { values, stride } => reaches(values.len(), stride),
        Cells::I64(values) => reaches(values.len(), 1),
        Cells::Coded(cells) => reaches(cells.codes.len(), 1),
        Cells::Sparse(SparseCells { rows, values }) => {
            rows.len() == values.len()
                && rows.is_sorted_by(|a, b| a < b)
                && rows.last().is_none_or(|&row| (row as usize) < n_rows)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row_major_copy(table: &Table, rows: Rows) -> Vec<f64> {
        let mut out = vec![0.0; rows.len() * table.n_columns()];
        table.read_block(rows, Layout::RowMajor, table.n_columns(), &mut out);
        out
    }

    #[test]
    fn every_storage_reads_alike() {
        let by_rows = [1.0, 0.0, 0.0, 2.0, 3.0, 4.0];
        let narrow = by_rows.map(|cell| cell as f32);
        let narrow_column = |j| Cells::F32 { values: &narrow[j..], stride: 2 };
        let tables = [
            Table::dense(&by_rows, 3, Layout::RowMajor),
            Table::dense(&[1.0, 0.0, 3.0, 0.0, 2.0, 4.0], 3, Layout::ColumnMajor),
            Table::new(3, (0..2).map(narrow_column)),
            Table::sparse(3, &[0, 2, 4], &[0, 2, 1, 2], &[1.0, 3.0, 2.0, 4.0]),
        ];
        for table in tables.map(Result::unwrap) {
            assert_eq!(row_major_copy(&table, Rows::Span(1..3)), by_rows[2..]);
            assert_eq!(row_major_copy(&table, Rows::Listed(&[2, 0])), [3.0, 4.0, 1.0, 0.0]);
            assert_eq!(*table.column(1).values(), [0.0, 2.0, 4.0]);
        }
    }

    #[test]
    fn narrow_cells_are_whole_rows_only_if_every_column_is_in_its_place() {
        let cells = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
        let of = |columns: &[usize], stride| {
            Table::new(2, columns.iter().map(|&j| Cells::F32 { values: &cells[j..], stride })).unwrap()
        };
        assert_eq!(of(&[0, 1, 2], 3).whole_rows(1..2, &mut Vec::new()), Some(&[4.0, 5.0, 6.0][..]));
        assert!(
            [of(&[0, 2, 1], 3), of(&[0, 1], 3), of(&[0, 2], 2)].iter().all(|table| !table.has_whole_rows())
        );
    }

    #[test]
    fn terms_code_levels_and_missing_values() {
        let table = Table::dense(&[1.0, 0.0, -1.0, f64::NAN], 4, Layout::RowMajor).unwrap();
        let level = Reading::Level { code: 1, share: 0.4, fill: 0.5 };
        let terms = table.terms(&[(0, level), (0, Reading::IsMissing)]).unwrap();
        assert_eq!(*terms.column(0).values(), [1.0, 0.0, 0.4, 0.5]);
        assert_eq!(*terms.column(1).values(), [0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn cells_that_do_not_cover_the_rows_are_refused() {
        assert!(Table::new(3, [Cells::F64 { values: &[0.0; 4], stride: 2 }]).is_err());
        assert!(Table::sparse(3, &[0, 2], &[2, 1], &[1.0, 1.0]).is_err());
        assert!(Table::sparse(3, &[0, 1], &[3], &[1.0]).is_err());
    }
}
