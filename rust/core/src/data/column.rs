//! One column: where its cells are, what they mean, and how they are read.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;

use super::CodedCells;
use crate::runtime::simd::vectorised;

/// The code of a label that training never saw, for models that tell it from a missing one.
pub const UNKNOWN_LEVEL: f64 = -1.0;

/// What a column's numbers mean. NaN is a missing value in both kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Numbers, dates, and the codes of ordered levels.
    Ordered,
    /// The codes `0..n` of levels that have no order.
    Levels(u32),
}

/// The stored cells of a sparse column. Rows ascend strictly; every other cell is zero.
#[derive(Debug, Clone, Copy)]
pub struct SparseCells<'a> {
    pub rows: &'a [u32],
    pub values: &'a [f64],
}

impl SparseCells<'_> {
    /// The stored (row, value) pairs in a span of rows.
    #[inline]
    pub fn within(&self, span: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let first = self.rows.partition_point(|&row| (row as usize) < span.start);
        let rows = self.rows[first..].iter().map(|&row| row as usize);
        let inside = rows.take_while(move |&row| row < span.end);
        inside.zip(self.values[first..].iter().copied())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Cells<'a> {
    /// Row `i` is at `values[i * stride]`.
    F64 {
        values: &'a [f64],
        stride: usize,
    },
    F32 {
        values: &'a [f32],
        stride: usize,
    },
    I64(&'a [i64]),
    Sparse(SparseCells<'a>),
    Coded(CodedCells<'a>),
}

/// How a cell becomes a number. Linear models get their terms this way, without a copy.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Plain,
    /// The cell, or this value where it is missing.
    Filled(f64),
    /// 1 where the cell is missing, else 0.
    IsMissing,
    /// 1 at the level `code`, else 0; `share` at an unknown label and `fill` at a missing one.
    Level {
        code: u32,
        share: f64,
        fill: f64,
    },
}

impl Reading {
    #[inline]
    pub fn apply(self, cells: &mut [f64]) {
        match self {
            Self::Plain => {}
            Self::Filled(fill) => replace(cells, |x| if x.is_nan() { fill } else { x }),
            Self::IsMissing => replace(cells, |x| f64::from(x.is_nan())),
            Self::Level { code, share, fill } => replace(cells, |x| match x {
                UNKNOWN_LEVEL => share,
                _ if x.is_nan() => fill,
                _ => f64::from(x == f64::from(code)),
            }),
        }
    }
}

#[inline]
fn replace(cells: &mut [f64], by: impl Fn(f64) -> f64) {
    cells.iter_mut().for_each(|cell| *cell = by(*cell));
}

/// A choice of rows, in the order in which they are read.
#[derive(Debug, Clone)]
pub enum Rows<'a> {
    Span(Range<usize>),
    Listed(&'a [u32]),
}

impl From<Range<usize>> for Rows<'_> {
    fn from(span: Range<usize>) -> Self {
        Self::Span(span)
    }
}

impl<'a> From<&'a [u32]> for Rows<'a> {
    fn from(rows: &'a [u32]) -> Self {
        Self::Listed(rows)
    }
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, position: usize) -> usize {
        match self {
            Self::Span(span) => span.start + position,
            Self::Listed(rows) => rows[position] as usize,
        }
    }

    /// These rows' entries in `values`.
    pub fn take(&self, values: &[f64]) -> Vec<f64> {
        match self {
            Self::Span(span) => values[span.clone()].to_vec(),
            Self::Listed(rows) => rows.iter().map(|&row| values[row as usize]).collect(),
        }
    }

    pub fn part(&self, positions: Range<usize>) -> Self {
        match self {
            Self::Span(span) => Self::Span(span.start + positions.start..span.start + positions.end),
            Self::Listed(rows) => Self::Listed(&rows[positions]),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    pub(super) n_rows: usize,
    pub(super) cells: Cells<'a>,
    pub(super) reading: Reading,
    pub(super) kind: Kind,
}

impl<'a> Column<'a> {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The relative error that storage may have put in a cell. For 64 bits it allows for a trip
    /// through text with 15 digits.
    pub fn precision(&self) -> f64 {
        let are_codes =
            self.kind != Kind::Ordered || matches!(self.reading, Reading::Level { .. } | Reading::IsMissing);
        match self.cells {
            Cells::F32 { .. } if !are_codes => f64::from(f32::EPSILON) / 2.0,
            _ => 1e-14,
        }
    }

    /// The cells themselves, if they are contiguous 64-bit numbers that need no reading.
    pub fn as_slice(&self) -> Option<&'a [f64]> {
        match (self.cells, self.reading) {
            (Cells::F64 { values, stride: 1 }, Reading::Plain) => Some(&values[..self.n_rows]),
            _ => None,
        }
    }

    /// Whether other columns' cells lie between this one's, so that they are best read in bands of rows.
    pub fn is_strided(&self) -> bool {
        matches!(self.cells, Cells::F64 { stride: 2.., .. } | Cells::F32 { stride: 2.., .. })
    }

    /// The stored cells, if the column is sparse and needs no reading.
    pub fn as_sparse(&self) -> Option<SparseCells<'a>> {
        match (self.cells, self.reading) {
            (Cells::Sparse(cells), Reading::Plain) => Some(cells),
            _ => None,
        }
    }

    /// The whole column, borrowed where its layout allows.
    pub fn values(&self) -> Cow<'a, [f64]> {
        if let Some(values) = self.as_slice() {
            return Cow::Borrowed(values);
        }
        let mut values = vec![0.0; self.n_rows];
        self.read(0..self.n_rows, &mut values);
        Cow::Owned(values)
    }

    /// One cell. [`Self::read`] is much faster for many.
    pub fn get(&self, row: usize) -> f64 {
        let mut cell = [0.0];
        self.read(&[row as u32][..], &mut cell);
        cell[0]
    }

    /// Writes the chosen rows to the start of `out`.
    #[inline]
    pub fn read<'r>(&self, rows: impl Into<Rows<'r>>, out: &mut [f64]) {
        let rows = rows.into();
        let out = &mut out[..rows.len()];
        match self.cells {
            Cells::F64 { values, stride } => read_dense(values, stride, rows, out, |cell| cell),
            Cells::F32 { values, stride } => read_dense(values, stride, rows, out, f64::from),
            Cells::I64(values) => read_dense(values, 1, rows, out, |cell| cell as f64),
            Cells::Sparse(cells) => read_sparse(cells, rows, out),
            Cells::Coded(cells) => cells.read(rows, out),
        }
        self.reading.apply(out);
    }
}

#[inline]
fn read_dense<T: Copy>(values: &[T], stride: usize, rows: Rows, out: &mut [f64], widen: impl Fn(T) -> f64) {
    match rows {
        Rows::Span(span) if stride == 1 => {
            vectorised!(|| out.iter_mut().zip(&values[span]).for_each(|(out, &value)| *out = widen(value)))
        }
        Rows::Span(span) => {
            for (out, row) in out.iter_mut().zip(span) {
                *out = widen(values[row * stride]);
            }
        }
        Rows::Listed(rows) => {
            for (out, &row) in out.iter_mut().zip(rows) {
                *out = widen(values[row as usize * stride]);
            }
        }
    }
}

fn read_sparse(cells: SparseCells, rows: Rows, out: &mut [f64]) {
    match rows {
        Rows::Span(span) => {
            out.fill(0.0);
            for (row, value) in cells.within(span.clone()) {
                out[row - span.start] = value;
            }
        }
        Rows::Listed(rows) => {
            for (out, row) in out.iter_mut().zip(rows) {
                *out = cells.rows.binary_search(row).map_or(0.0, |at| cells.values[at]);
            }
        }
    }
}
