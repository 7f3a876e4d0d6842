//! The standardised terms, read from the table as they are needed.

use std::ops::Range;

use super::penalty::{Coordinate, Penalty};
use crate::Result;
use crate::data::{SparseCells, Table};
use crate::linalg::column_group::{GROUP_SIZE, Group, LINE};
use crate::runtime::simd::sum_pairs;
use crate::runtime::{Context, chunks, prefetch_far};

/// A sparse term is fetched while so many earlier ones are read.
pub const AHEAD: usize = 3;

/// Some rows of a term, before its gain. The methods are for use inside `vectorised`, and their
/// slices hold the same rows.
#[derive(Clone, Copy)]
pub enum TermRows<'a> {
    Dense { cells: &'a [f64], centre: f64 },
    Sparse { cells: SparseCells<'a>, first_row: usize },
}

impl TermRows<'_> {
    #[inline(always)]
    pub fn dot(self, vector: &[f64]) -> f64 {
        match self {
            Self::Dense { cells, centre } => sum_pairs(cells, vector, |x, v| (x - centre) * v),
            Self::Sparse { cells, first_row } => {
                let at = |row: u32| vector[row as usize - first_row];
                let ((rows, last_rows), (values, last_values)) =
                    (cells.rows.as_chunks::<4>(), cells.values.as_chunks::<4>());
                let mut sums = [0.0; 4];
                for (rows, values) in rows.iter().zip(values) {
                    (0..4).for_each(|k| sums[k] += values[k] * at(rows[k]));
                }
                let rest: f64 = last_rows.iter().zip(last_values).map(|(&row, value)| value * at(row)).sum();
                (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest
            }
        }
    }

    /// Σ term(x, a, b), where `term` is 0 at x = 0.
    #[inline(always)]
    pub fn sum(self, a: &[f64], b: &[f64], term: impl Fn(f64, f64, f64) -> f64) -> f64 {
        match self {
            Self::Dense { cells, centre } => {
                cells.iter().zip(a).zip(b).map(|((x, &a), &b)| term(x - centre, a, b)).sum()
            }
            Self::Sparse { cells, first_row } => {
                let rows = cells.rows.iter().map(|&row| row as usize - first_row);
                rows.zip(cells.values).map(|(i, &x)| term(x, a[i], b[i])).sum()
            }
        }
    }

    /// out += scale · x, each row times its factor if there are any.
    #[inline(always)]
    pub fn add_to(self, out: &mut [f64], scale: f64, factors: Option<&[f64]>) {
        match (self, factors) {
            (Self::Dense { cells, centre }, None) => {
                for (out, x) in out.iter_mut().zip(cells) {
                    *out += scale * (x - centre);
                }
            }
            (Self::Dense { cells, centre }, Some(factors)) => {
                for ((out, x), factor) in out.iter_mut().zip(cells).zip(factors) {
                    *out += scale * (x - centre) * factor;
                }
            }
            (Self::Sparse { cells, first_row }, _) => {
                for (&row, x) in cells.rows.iter().zip(cells.values) {
                    let i = row as usize - first_row;
                    out[i] += scale * x * factors.map_or(1.0, |factors| factors[i]);
                }
            }
        }
    }
}

pub struct Columns<'a> {
    table: &'a Table<'a>,
    pub penalty: Penalty,
    /// Contiguous copies of terms in use that the table holds in another form; else empty.
    copies: Vec<Vec<f64>>,
    /// The terms that may still be copied.
    room: usize,
}

impl<'a> Columns<'a> {
    pub fn new(table: &'a Table<'a>, penalty: Penalty) -> Self {
        let (n_rows, n_terms) = (table.n_rows(), table.n_columns());
        let is_tall = n_rows > 8 * n_terms && n_rows * n_terms > 1 << 18;
        let room = if is_tall { n_terms / 8 } else { n_terms };
        let copies = vec![Vec::new(); if table.is_sparse() { 0 } else { n_terms }];
        Self { table, penalty, copies, room }
    }

    pub fn n_rows(&self) -> usize {
        self.table.n_rows()
    }

    /// Dense blocks stay in cache between two readings. A sparse term is searched once a block.
    pub fn block_rows(&self) -> usize {
        if self.table.is_sparse() { 1 << 16 } else { 1024 }
    }

    #[inline(always)]
    fn sparse(&self, term: usize) -> Option<SparseCells<'a>> {
        self.table.columns().get(term)?.as_sparse().filter(|_| self.penalty.centres[term] == 0.0)
    }

    #[inline(always)]
    fn contiguous(&self, term: usize) -> Option<&[f64]> {
        let copy = self.copies.get(term).filter(|copy| !copy.is_empty());
        copy.map(Vec::as_slice).or_else(|| self.table.columns().get(term)?.as_slice())
    }

    pub fn is_sparse(&self, term: usize) -> bool {
        self.sparse(term).is_some()
    }

    fn is_strided(&self, term: usize) -> bool {
        term < self.copies.len() && self.contiguous(term).is_none()
    }

    pub fn stored_cells(&self, term: usize) -> usize {
        self.sparse(term).map_or(self.n_rows(), |cells| cells.rows.len())
    }

    /// Copies the terms that are slow to read, if there is room for them all.
    pub fn copy_strided(&mut self, coordinates: &[Coordinate], context: &Context) -> Result<()> {
        let mut terms: Vec<usize> =
            coordinates.iter().map(|at| at.term).filter(|&term| self.is_strided(term)).collect();
        terms.sort_unstable();
        terms.dedup();
        if terms.len() > self.room {
            return Ok(());
        }
        self.room -= terms.len();
        let copied = context.map(terms.chunks(32), |terms| {
            let mut copies = vec![vec![0.0; self.n_rows()]; terms.len()];
            for rows in chunks(0..self.n_rows(), 128) {
                for (&term, copy) in terms.iter().zip(&mut copies) {
                    self.table.column(term).read(rows.clone(), &mut copy[rows.clone()]);
                }
            }
            Ok(copies)
        })?;
        terms.iter().zip(copied.into_iter().flatten()).for_each(|(&term, copy)| self.copies[term] = copy);
        Ok(())
    }

    #[inline(always)]
    pub fn rows_of<'s>(&'s self, term: usize, rows: Range<usize>, buffer: &'s mut Vec<f64>) -> TermRows<'s> {
        if let Some(mut cells) = self.sparse(term) {
            if rows.len() < self.n_rows() {
                let [start, end] =
                    [rows.start, rows.end].map(|at| cells.rows.partition_point(|&row| (row as usize) < at));
                cells = SparseCells { rows: &cells.rows[start..end], values: &cells.values[start..end] };
            }
            return TermRows::Sparse { cells, first_row: rows.start };
        }
        TermRows::Dense { cells: self.dense(term, rows, buffer), centre: self.penalty.centres[term] }
    }

    #[inline(always)]
    fn dense<'s>(&'s self, term: usize, rows: Range<usize>, buffer: &'s mut Vec<f64>) -> &'s [f64] {
        if let Some(cells) = self.contiguous(term) {
            return &cells[rows];
        }
        buffer.resize(rows.len(), 0.0);
        match self.table.columns().get(term) {
            Some(column) => column.read(rows, buffer),
            None => buffer.fill(1.0),
        }
        buffer
    }

    /// Prefetches some rows of a term, which are too few for the hardware prefetcher.
    #[inline(always)]
    pub fn prefetch(&self, term: usize, rows: Range<usize>) {
        if let Some(cells) = self.contiguous(term) {
            cells[rows].iter().step_by(LINE).for_each(|cell| prefetch_far(cell));
        }
    }

    /// Prefetches the first stored cells of a sparse term.
    #[inline(always)]
    pub fn prefetch_stored(&self, term: usize) {
        if let Some(cells) = self.sparse(term) {
            cells.values.iter().step_by(LINE).take(16).for_each(|cell| prefetch_far(cell));
            cells.rows.iter().step_by(2 * LINE).take(8).for_each(|cell| prefetch_far(cell));
        }
    }

    /// Visits `terms` a few at a time, with their positions in it.
    pub fn each_group(
        &self,
        terms: &[usize],
        rows: Range<usize>,
        mut visit: impl FnMut(Range<usize>, &Group),
    ) {
        let mut buffers: [Vec<f64>; GROUP_SIZE] = Default::default();
        for part in chunks(0..terms.len(), GROUP_SIZE) {
            let mut members = [(&[][..], 0.0); GROUP_SIZE];
            for ((member, &term), buffer) in members.iter_mut().zip(&terms[part.clone()]).zip(&mut buffers) {
                *member = (self.dense(term, rows.clone(), buffer), self.penalty.centres[term]);
            }
            let upcoming =
                terms[part.end..].iter().map_while(|&term| Some(&self.contiguous(term)?[rows.start..]));
            visit(part.clone(), &Group::new(&members[..part.len()]).before(upcoming));
        }
    }

    pub fn as_row_major(&self) -> Option<&'a [f64]> {
        self.table.as_row_major()
    }

    /// Whether so many of `coordinates` are slow to read that whole rows would be quicker.
    pub fn are_strided(&self, coordinates: &[Coordinate]) -> bool {
        coordinates.iter().filter(|at| self.is_strided(at.term)).count() * 8 >= self.table.n_columns()
    }
}
