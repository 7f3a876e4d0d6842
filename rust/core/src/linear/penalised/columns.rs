//! The standardised terms, read from the table as they are needed.

use std::ops::Range;

use super::penalty::{Coordinate, Penalty};
use crate::Result;
use crate::data::{SparseCells, Table};
use crate::runtime::simd::{add_scaled, dot, sum_pairs, vectorised};
use crate::runtime::{Context, chunks};

/// The vectors that one pass multiplies with every term. A row of them is a cache line.
pub const BUNDLE: usize = 8;
pub type Line = [f64; BUNDLE];

/// Some rows of a term, before its gain. The methods are for use inside [`vectorised`], and their
/// slices hold the same rows.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Dense { cells: &'a [f64], centre: f64 },
    Sparse { cells: SparseCells<'a>, first_row: usize },
}

impl Piece<'_> {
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
        if self.table.is_sparse() { 1 << 16 } else { 512 }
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

    pub fn stored_cells(&self, term: usize) -> usize {
        self.sparse(term).map_or(self.n_rows(), |cells| cells.rows.len())
    }

    /// Copies the terms that are slow to read, if there is room for them all.
    pub fn keep_near(&mut self, coordinates: &[Coordinate], context: &Context) -> Result<()> {
        let is_far = |&term: &usize| term < self.copies.len() && self.contiguous(term).is_none();
        let mut terms: Vec<usize> = coordinates.iter().map(|at| at.term).filter(is_far).collect();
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
    pub fn piece<'s>(&'s self, term: usize, rows: Range<usize>, buffer: &'s mut Vec<f64>) -> Piece<'s> {
        if let Some(mut cells) = self.sparse(term) {
            if rows.len() < self.n_rows() {
                let [start, end] =
                    [rows.start, rows.end].map(|at| cells.rows.partition_point(|&row| (row as usize) < at));
                cells = SparseCells { rows: &cells.rows[start..end], values: &cells.values[start..end] };
            }
            return Piece::Sparse { cells, first_row: rows.start };
        }
        let centre = self.penalty.centres[term];
        if let Some(cells) = self.contiguous(term) {
            return Piece::Dense { cells: &cells[rows], centre };
        }
        buffer.resize(rows.len(), 0.0);
        match self.table.columns().get(term) {
            Some(column) => column.read(rows, buffer),
            None => buffer.fill(1.0),
        }
        Piece::Dense { cells: buffer, centre }
    }

    /// The table's rows, if they are the quicker way to `coordinates`.
    fn by_rows(&self, coordinates: &[Coordinate]) -> Option<&'a [f64]> {
        let n_terms = self.table.n_columns();
        let cells = self.table.as_row_major()?;
        let far = coordinates.iter().filter(|at| at.term < n_terms && self.contiguous(at.term).is_none());
        (far.count() * 8 >= n_terms).then_some(cells)
    }

    /// A block's scores, then what `respond` makes of them times each coordinate's term.
    pub fn sweep<'s>(&'s self, coordinates: &'s [Coordinate], values: &[f64], n_outputs: usize) -> Sweep<'s> {
        let scaled = coordinates.iter().zip(values).map(|(at, value)| value * self.penalty.gains[at.term]);
        let Some(cells) = self.by_rows(coordinates) else {
            return Sweep { columns: self, coordinates, coefficients: scaled.collect(), by_rows: None };
        };
        let width = self.table.n_columns() + 1;
        let mut coefficients = vec![0.0; width * n_outputs];
        coordinates
            .iter()
            .zip(scaled)
            .for_each(|(at, value)| coefficients[at.output * width + at.term] = value);
        Sweep { columns: self, coordinates, coefficients, by_rows: Some(cells) }
    }

    /// The product of each of `terms`, which ascend, with each of the vectors that `lines` interleaves.
    pub fn products(&self, terms: &[usize], lines: &[Line], context: &Context) -> Result<Vec<Line>> {
        let task_terms = (terms.len() / 16).clamp(32, 512).next_multiple_of(BUNDLE);
        let mut products = vec![[0.0; BUNDLE]; terms.len()];
        context.map(terms.chunks(task_terms).zip(products.chunks_mut(task_terms)), |(terms, sums)| {
            vectorised(
                #[inline(always)]
                || match self.table.as_row_major() {
                    Some(cells) => self.products_by_rows(cells, terms, lines, sums),
                    None => self.products_by_columns(terms, lines, sums),
                },
            );
            for (sum, &term) in sums.iter_mut().zip(terms) {
                *sum = sum.map(|value| value * self.penalty.gains[term]);
            }
            Ok(())
        })?;
        Ok(products)
    }

    #[inline(always)]
    fn products_by_rows(&self, cells: &[f64], terms: &[usize], lines: &[Line], sums: &mut [Line]) {
        const BAND: usize = 8;
        let width = self.table.n_columns();
        for (band, lines) in cells.chunks(BAND * width).zip(lines.chunks(BAND)) {
            for (stored, &term) in sums.iter_mut().zip(terms) {
                let (mut sum, centre) = (*stored, self.penalty.centres[term]);
                for (i, line) in lines.iter().enumerate() {
                    add_line(&mut sum, band[i * width + term] - centre, line);
                }
                *stored = sum;
            }
        }
    }

    #[inline(always)]
    fn products_by_columns(&self, terms: &[usize], lines: &[Line], sums: &mut [Line]) {
        const ABREAST: usize = 4;
        let mut buffers: [Vec<f64>; ABREAST] = Default::default();
        for rows in chunks(0..self.n_rows(), 8 * self.block_rows()) {
            let lines = &lines[rows.clone()];
            for (terms, sums) in terms.chunks(ABREAST).zip(sums.chunks_mut(ABREAST)) {
                let mut dense: [Option<(&[f64], f64)>; ABREAST] = [None; ABREAST];
                for (k, (&term, buffer)) in terms.iter().zip(&mut buffers).enumerate() {
                    match self.piece(term, rows.clone(), buffer) {
                        Piece::Dense { cells, centre } => dense[k] = Some((cells, centre)),
                        Piece::Sparse { cells, first_row } => {
                            let mut sum = sums[k];
                            for (&row, &x) in cells.rows.iter().zip(cells.values) {
                                add_line(&mut sum, x, &lines[row as usize - first_row]);
                            }
                            sums[k] = sum;
                        }
                    }
                }
                let Some(&filler) = dense.iter().flatten().next() else { continue };
                let sources = dense
                    .map(|source| source.unwrap_or(filler))
                    .map(|(x, centre)| (&x[..lines.len()], centre));
                let mut parts = [[0.0; BUNDLE]; ABREAST];
                for (i, line) in lines.iter().enumerate() {
                    for (part, (cells, centre)) in parts.iter_mut().zip(sources) {
                        add_line(part, cells[i] - centre, line);
                    }
                }
                for k in (0..ABREAST).filter(|&k| dense[k].is_some()) {
                    add_line(&mut sums[k], 1.0, &parts[k]);
                }
            }
        }
    }
}

#[inline(always)]
fn add_line(sum: &mut Line, scale: f64, line: &Line) {
    *sum = std::array::from_fn(|lane| sum[lane] + scale * line[lane]);
}

/// One model on its way over the blocks of rows. A block's vectors lie output after output.
pub struct Sweep<'a> {
    columns: &'a Columns<'a>,
    coordinates: &'a [Coordinate],
    /// One for each coordinate; by rows, outputs × (terms and intercept).
    coefficients: Vec<f64>,
    by_rows: Option<&'a [f64]>,
}

impl Sweep<'_> {
    pub fn scores(&self, rows: Range<usize>, scores: &mut [f64]) {
        let n_terms = self.columns.table.n_columns();
        let mut buffer = vec![0.0; if self.by_rows.is_some() { n_terms } else { 0 }];
        scores.fill(0.0);
        vectorised(
            #[inline(always)]
            || {
                let Some(cells) = self.by_rows else {
                    for (at, &value) in
                        self.coordinates.iter().zip(&self.coefficients).filter(|(_, v)| **v != 0.0)
                    {
                        let scores = &mut scores[at.output * rows.len()..][..rows.len()];
                        self.columns.piece(at.term, rows.clone(), &mut buffer).add_to(scores, value, None);
                    }
                    return;
                };
                for (i, row) in rows.clone().enumerate() {
                    self.centre(&cells[row * n_terms..], &mut buffer);
                    for (output, coefficients) in self.coefficients.chunks(n_terms + 1).enumerate() {
                        scores[output * rows.len() + i] = dot(&buffer, coefficients) + coefficients[n_terms];
                    }
                }
            },
        );
    }

    /// Adds each coordinate's term times its output's `slopes` to `gradient`.
    pub fn add_gradient(&self, rows: Range<usize>, slopes: &[f64], gradient: &mut [f64]) {
        let (n_terms, gains) = (self.columns.table.n_columns(), &self.columns.penalty.gains);
        vectorised(
            #[inline(always)]
            || {
                let Some(cells) = self.by_rows else {
                    let mut buffer = Vec::new();
                    for (at, sum) in self.coordinates.iter().zip(gradient) {
                        let slopes = &slopes[at.output * rows.len()..][..rows.len()];
                        *sum += gains[at.term]
                            * self.columns.piece(at.term, rows.clone(), &mut buffer).dot(slopes);
                    }
                    return;
                };
                let (mut centred, mut sums) = (vec![1.0; n_terms + 1], vec![0.0; self.coefficients.len()]);
                for (i, row) in rows.clone().enumerate() {
                    self.centre(&cells[row * n_terms..], &mut centred[..n_terms]);
                    for (output, sums) in sums.chunks_mut(n_terms + 1).enumerate() {
                        add_scaled(sums, slopes[output * rows.len() + i], &centred);
                    }
                }
                for (at, sum) in self.coordinates.iter().zip(gradient) {
                    *sum += gains[at.term] * sums[at.output * (n_terms + 1) + at.term];
                }
            },
        );
    }

    #[inline(always)]
    fn centre(&self, row: &[f64], out: &mut [f64]) {
        for ((out, x), centre) in out.iter_mut().zip(row).zip(&self.columns.penalty.centres) {
            *out = x - centre;
        }
    }
}
