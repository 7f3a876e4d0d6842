//! The Cholesky factor of a sparse matrix with a dense corner, and the inverse on the factor's cells.
//!
//! faer's sparse factorisations give no part of the inverse, which exact gradients of a determinant need.

pub mod dense;
mod ordering;

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use crate::Result;
use crate::data::Buckets;
use crate::runtime::simd::{add_scaled_few, vectorised};
use crate::runtime::{Context, chunks, ensure_memory};

const COLUMNS_BETWEEN_CHECKS: usize = 256;
/// Cells in a cache line. Each dense column starts one.
const LINE: usize = 8;
/// Scattered cells are read in batches before any is written, so that the reads need not wait.
const BATCH: usize = 4;

/// Which cells the factor has. The sparse columns come first, each starting with its diagonal, and then
/// the square of the dense corner, column after column.
pub struct Pattern {
    /// The unknown in each column, and the column of each unknown.
    unknowns: Vec<u32>,
    columns: Vec<u32>,
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Pattern {
    /// Node k has the unknowns `firsts[k]..firsts[k + 1]`. They are joined to each other, and to those of
    /// its neighbours in the symmetric `graph`.
    pub fn new(firsts: &[u32], graph: Buckets, context: &Context) -> Result<Self> {
        let (order, fill) = ordering::eliminate(graph, context)?;
        let of_node = |&node: &u32| firsts[node as usize]..firsts[node as usize + 1];
        let unknowns = Vec::from_iter(order.iter().flat_map(of_node));
        let mut columns = vec![0; unknowns.len()];
        (0..).zip(&unknowns).for_each(|(column, &unknown)| columns[unknown as usize] = column);
        let (mut starts, mut rows, mut joined) = (vec![0], Vec::new(), Vec::new());
        for (turn, node) in order[..fill.spans().len()].iter().enumerate() {
            joined.clear();
            joined.extend(
                [node].into_iter().chain(fill.of(turn)).flat_map(of_node).map(|at| columns[at as usize]),
            );
            joined.sort_unstable();
            for own in 0..of_node(node).len() {
                rows.extend(&joined[own..]);
                starts.push(rows.len());
            }
        }
        rows.resize(rows.len().next_multiple_of(LINE), 0);
        let pattern = Self { unknowns, columns, starts, rows };
        let purpose = format!("a fit with {} crossed random effects", pattern.n_dense());
        ensure_memory(16.0 * pattern.n_cells() as f64, &purpose)?;
        Ok(pattern)
    }

    fn n_sparse(&self) -> usize {
        self.starts.len() - 1
    }

    fn n_dense(&self) -> usize {
        self.unknowns.len() - self.n_sparse()
    }

    pub fn n_cells(&self) -> usize {
        self.rows.len() + self.n_dense() * self.stride()
    }

    /// One column of aligned room for the cells.
    pub fn room(&self) -> Mat<f64> {
        Mat::zeros(self.n_cells(), 1)
    }

    fn stride(&self) -> usize {
        self.n_dense().next_multiple_of(LINE)
    }

    /// Of the cell of two unknowns that are joined.
    pub fn position(&self, first: usize, second: usize) -> usize {
        let (first, second) = (self.columns[first], self.columns[second]);
        let (row, column) = (first.max(second), first.min(second) as usize);
        match column < self.n_sparse() {
            true => self.starts[column] + self.rows_of(column).partition_point(|&other| other < row),
            false => self.dense_start(column) + row as usize,
        }
    }

    #[inline(always)]
    fn rows_of(&self, column: usize) -> &[u32] {
        &self.rows[self.starts[column]..self.starts[column + 1]]
    }

    /// Where the cell in row 0 of a dense column would be.
    #[inline(always)]
    fn dense_start(&self, column: usize) -> usize {
        self.rows.len() - self.n_sparse() + (column - self.n_sparse()) * self.stride()
    }

    /// The positions of `rows` in the column `rows[0]`, which has them all: a start, and offsets from it.
    #[inline(always)]
    fn locate<'a>(&self, rows: &'a [u32], room: &'a mut Vec<u32>) -> (usize, &'a [u32]) {
        let column = rows[0] as usize;
        if column >= self.n_sparse() {
            return (self.dense_start(column), rows);
        }
        if rows.len() == 1 {
            return (self.starts[column], &[0]);
        }
        let mut own = self.rows_of(column).iter().zip(0..);
        room.clear();
        room.extend(rows.iter().filter_map(|row| own.find(|(own, _)| *own == row)).map(|(_, offset)| offset));
        (self.starts[column], room)
    }

    /// Replaces the matrix in `cells` by L, and gives the logarithm of its determinant. None if it is not
    /// positive definite. The diagonals of the sparse columns hold their reciprocals.
    pub fn factor(&self, cells: &mut [f64], context: &Context) -> Result<Option<f64>> {
        let (mut log_determinant, mut product, mut room) = (0.0, 1.0_f64, Vec::new());
        for columns in chunks(0..self.n_sparse(), COLUMNS_BETWEEN_CHECKS) {
            context.check()?;
            for column in columns {
                let (rows, end) = (&self.rows_of(column)[1..], self.starts[column + 1]);
                let (earlier, later) = cells.split_at_mut(end);
                let (pivot, own) = earlier[self.starts[column]..].split_at_mut(1);
                product *= pivot[0];
                if !(1e-100..1e100).contains(&product) {
                    log_determinant += std::mem::replace(&mut product, 1.0).ln();
                }
                pivot[0] = pivot[0].sqrt().recip();
                own.iter_mut().for_each(|cell| *cell *= pivot[0]);
                for first in 0..rows.len() {
                    let ((start, offsets), scale) = (self.locate(&rows[first..], &mut room), own[first]);
                    let at = |offset: u32| start + offset as usize - end;
                    let (offsets, own) = (offsets.as_chunks::<BATCH>(), own[first..].as_chunks::<BATCH>());
                    for (offsets, own) in offsets.0.iter().zip(own.0) {
                        let cells: [f64; BATCH] =
                            std::array::from_fn(|k| later[at(offsets[k])] - scale * own[k]);
                        (0..BATCH).for_each(|k| later[at(offsets[k])] = cells[k]);
                    }
                    offsets.1.iter().zip(own.1).for_each(|(&offset, own)| later[at(offset)] -= scale * own);
                }
            }
        }
        let is_definite = dense::factor(self.corner_mut(cells), context)?;
        let roots = self.corner(cells).diagonal().column_vector();
        log_determinant += product.ln() + roots.iter().map(|root| 2.0 * root.ln()).sum::<f64>();
        Ok((is_definite && log_determinant.is_finite()).then_some(log_determinant))
    }

    /// Writes the inverse's cells in the pattern, by Takahashi's recurrence.
    pub fn invert(&self, factor: &[f64], inverse: &mut [f64], context: &Context) -> Result<()> {
        dense::invert(self.corner(factor), self.corner_mut(inverse), context)?;
        let mut room = Vec::new();
        for column in (0..self.n_sparse()).rev() {
            if column % COLUMNS_BETWEEN_CHECKS == 0 {
                context.check()?;
            }
            let (start, end) = (self.starts[column], self.starts[column + 1]);
            let (rows, reciprocal, own) =
                (&self.rows[start + 1..end], factor[start], &factor[start + 1..end]);
            let (earlier, later) = inverse.split_at_mut(end);
            let (diagonal, sums) = earlier[start..].split_at_mut(1);
            let mut total = 1.0;
            for first in (0..rows.len()).rev() {
                let ((start, offsets), scale) = (self.locate(&rows[first..], &mut room), own[first]);
                let cell = |offset: u32| later[start + offset as usize - end];
                let (offsets, own) = (offsets.as_chunks::<BATCH>(), own[first..].as_chunks::<BATCH>());
                let ((batches, rest), mut sum) = (sums[first..].as_chunks_mut::<BATCH>(), 0.0);
                for ((offsets, own), sums) in offsets.0.iter().zip(own.0).zip(batches) {
                    let cells = offsets.map(cell);
                    sum += (0..BATCH).map(|k| cells[k] * own[k]).sum::<f64>();
                    *sums = std::array::from_fn(|k| sums[k] + scale * cells[k]);
                }
                for ((&offset, own), total) in offsets.1.iter().zip(own.1).zip(rest) {
                    sum += cell(offset) * own;
                    *total += cell(offset) * scale;
                }
                sums[first] = sum;
            }
            for (sum, own) in sums.iter_mut().zip(own) {
                total += *sum * own;
                *sum *= -reciprocal;
            }
            diagonal[0] = total * reciprocal * reciprocal;
        }
        Ok(())
    }

    fn corner<'a>(&self, cells: &'a [f64]) -> MatRef<'a, f64> {
        let side = self.n_dense();
        MatRef::from_column_major_slice(&cells[self.rows.len()..], self.stride(), side).subrows(0, side)
    }

    fn corner_mut<'a>(&self, cells: &'a mut [f64]) -> MatMut<'a, f64> {
        let (cells, side) = (&mut cells[self.rows.len()..], self.n_dense());
        MatMut::from_column_major_slice_mut(cells, self.stride(), side).subrows_mut(0, side)
    }

    /// Solves LL'x = `values` in place, for right-hand sides of `width` numbers for each unknown.
    pub fn solve(&self, factor: &[f64], values: &mut [f64], width: usize) {
        vectorised!(|| match width {
            1 => self.solve_with(factor, values, 1),
            _ => self.solve_with(factor, values, width),
        });
    }

    #[inline(always)]
    fn solve_with(&self, factor: &[f64], values: &mut [f64], width: usize) {
        let span =
            |row: usize| self.unknowns[row] as usize * width..(self.unknowns[row] as usize + 1) * width;
        for column in 0..self.n_sparse() {
            let start = self.starts[column];
            // Until the way back, a sparse row stays multiplied by its diagonal.
            for at in start + 1..self.starts[column + 1] {
                let [to, from] = apart(values, span(self.rows[at] as usize), span(column));
                add_scaled_few(to, -factor[at] * factor[start], from);
            }
        }
        let dense = self.n_sparse()..self.unknowns.len();
        let mut gathered = Vec::from_iter(dense.clone().flat_map(|row| &values[span(row)]).copied());
        let (lower, side) = (self.corner(factor), dense.len());
        lower.solve_lower_triangular_in_place(MatMut::from_row_major_slice_mut(&mut gathered, side, width));
        lower.transpose().solve_upper_triangular_in_place(MatMut::from_row_major_slice_mut(
            &mut gathered,
            side,
            width,
        ));
        dense.zip(gathered.chunks(width)).for_each(|(row, solved)| values[span(row)].copy_from_slice(solved));
        for column in (0..self.n_sparse()).rev() {
            let start = self.starts[column];
            scale_few(&mut values[span(column)], factor[start] * factor[start]);
            for at in start + 1..self.starts[column + 1] {
                let [to, from] = apart(values, span(column), span(self.rows[at] as usize));
                add_scaled_few(to, -factor[at] * factor[start], from);
            }
        }
    }
}

#[inline(always)]
fn apart(values: &mut [f64], first: Range<usize>, second: Range<usize>) -> [&mut [f64]; 2] {
    values.get_disjoint_mut([first, second]).expect("each unknown has its own values")
}

#[inline(always)]
fn scale_few(values: &mut [f64], scale: f64) {
    let (pairs, rest) = values.as_chunks_mut::<2>();
    pairs.iter_mut().for_each(|pair| *pair = [pair[0] * scale, pair[1] * scale]);
    rest.iter_mut().for_each(|value| *value *= scale);
}
