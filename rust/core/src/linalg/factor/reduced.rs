//! Triangular factors that skip every column which the earlier ones already span.

use faer::{ColMut, Mat, MatRef};

use crate::Result;
use crate::linalg::products::{by_strips, update_panel};
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::runtime::{Context, chunks};

const PANEL_COLUMNS: usize = 48;
const TASK_ROWS: usize = 256;

/// Columns, written in an orthonormal basis that grows with each kept one.
pub struct Reduced {
    pub kept: Vec<usize>,
    /// Columns × kept. A column that was skipped has coordinates only along earlier ones.
    pub coordinates: Mat<f64>,
    /// The squared length that each column has outside the span of the kept ones before it.
    pub leftover: Vec<f64>,
}

impl Reduced {
    /// Cholesky's factor of the columns' products, of which the lower triangle is read. One of the
    /// first `n_candidates` is kept if more than the share `least` of its squared length is left.
    pub fn of_products(
        mut cells: Mat<f64>,
        n_candidates: usize,
        least: f64,
        context: &Context,
    ) -> Result<Self> {
        let side = cells.nrows();
        let lengths: Vec<f64> = (0..side).map(|j| cells[(j, j)]).collect();
        let (mut kept, mut leftover) = (Vec::new(), Vec::new());
        for panel in chunks(0..side, PANEL_COLUMNS) {
            update_panel(cells.as_mut(), panel.clone(), TASK_ROWS, context)?;
            for j in panel.clone() {
                let mut column = cells.col_as_slice(j)[j..].to_vec();
                vectorised!(|| {
                    (panel.start..j)
                        .for_each(|k| add_scaled(&mut column, -cells[(j, k)], &cells.col_as_slice(k)[j..]))
                });
                leftover.push(column[0].max(0.0));
                let stored = cells.col_as_slice_mut(j);
                stored.fill(0.0);
                if j < n_candidates && column[0] > least * lengths[j].max(0.0) {
                    let length = column[0].sqrt();
                    stored[j..].iter_mut().zip(column).for_each(|(stored, cell)| *stored = cell / length);
                    kept.push(j);
                }
            }
        }
        for (k, &j) in kept.iter().enumerate().filter(|&(k, &j)| k < j) {
            let (mut to, from) = cells.as_mut().two_cols_mut(k, j);
            to.copy_from(from);
        }
        cells.truncate(side, kept.len());
        Ok(Self { kept, coordinates: cells, leftover })
    }

    /// From the upper triangle of the columns' QR factorisation. Each candidate has the length of
    /// its rounding errors in `noise`, and is kept if errors could not account for what is left.
    pub fn of_triangle(mut upper: Mat<f64>, noise: &[f64], context: &Context) -> Result<Self> {
        let side = upper.ncols();
        let (mut kept, mut leftover) = (Vec::<usize>::new(), Vec::new());
        for j in 0..side {
            context.check()?;
            let rank = kept.len();
            let mut column = upper.col_as_slice(j)[..=j].to_vec();
            let (inside, outside) = column.split_at_mut(rank);
            leftover.push(dot(outside, outside));
            let mut bound = noise.get(j).copied().unwrap_or(f64::INFINITY);
            for (k, &earlier) in kept.iter().enumerate().rev() {
                let coefficient = inside[k] / upper[(k, earlier)];
                add_scaled(&mut inside[..k], -coefficient, upper.col_as_slice(earlier));
                bound += coefficient.abs() * noise[earlier];
            }
            upper.col_as_slice_mut(j)[rank..].fill(0.0);
            if leftover[j].sqrt() > bound {
                let (head, tail) = outside.split_at_mut(1);
                if let Some(reflection) = Reflection::onto(&mut head[0], tail) {
                    for later in j + 1..side {
                        let (head, tail) = upper.col_as_slice_mut(later)[rank..=j].split_at_mut(1);
                        reflection.apply(&mut head[0], tail);
                    }
                }
                upper[(rank, j)] = head[0];
                kept.push(j);
            }
        }
        let coordinates = upper.subrows(0, kept.len()).transpose().to_owned();
        Ok(Self { kept, coordinates, leftover })
    }

    /// L, where LL' is the products of the kept columns.
    pub fn lower(&self) -> Mat<f64> {
        Mat::from_fn(self.kept.len(), self.kept.len(), |i, k| self.coordinates[(self.kept[i], k)])
    }

    pub fn into_lower(self) -> Mat<f64> {
        if self.kept.len() == self.coordinates.nrows() { self.coordinates } else { self.lower() }
    }
}

pub fn invert_lower(lower: MatRef<f64>, context: &Context) -> Result<Mat<f64>> {
    let side = lower.nrows();
    let mut inverse = Mat::<f64>::identity(side, side);
    by_strips(inverse.as_mut().transpose_mut(), PANEL_COLUMNS, context, |first, columns| {
        let columns = columns.transpose_mut().subrows_mut(first, side - first);
        lower.get(first.., first..).solve_lower_triangular_in_place(columns);
    })?;
    Ok(inverse)
}

/// Solves LL'x = b in place.
pub fn solve(lower: MatRef<f64>, b: &mut [f64]) {
    lower.solve_lower_triangular_in_place(ColMut::from_slice_mut(b).as_mat_mut());
    lower.transpose().solve_upper_triangular_in_place(ColMut::from_slice_mut(b).as_mat_mut());
}

/// Householder's I − strength · vv', with v = [1, tail].
pub struct Reflection<'a> {
    strength: f64,
    tail: &'a [f64],
}

impl<'a> Reflection<'a> {
    /// The reflection that moves the length of `tail` into `head`; None if there is none to move.
    #[inline(always)]
    pub fn onto(head: &mut f64, tail: &'a mut [f64]) -> Option<Self> {
        // Scaled first, so that no square vanishes.
        let largest = tail.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        if largest < f64::MIN_POSITIVE {
            return None;
        }
        tail.iter_mut().for_each(|x| *x /= largest);
        let length = head.hypot(largest * dot(tail, tail).sqrt()).copysign(*head);
        let (strength, scale) = (1.0 + *head / length, largest / (*head + length));
        tail.iter_mut().for_each(|x| *x *= scale);
        *head = -length;
        Some(Self { strength, tail })
    }

    #[inline(always)]
    pub fn apply(&self, head: &mut f64, tail: &mut [f64]) {
        let amount = self.strength * (*head + dot(self.tail, tail));
        *head -= amount;
        add_scaled(tail, -amount, self.tail);
    }
}
