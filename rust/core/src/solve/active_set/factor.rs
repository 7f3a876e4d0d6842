//! A Cholesky factor that follows a changing set of coordinates.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, Par};

use crate::linalg::column_group::{GROUP_SIZE, Group};
use crate::runtime::simd::{add_scaled, vectorised};

/// A coordinate that the members explain to within this share of its curvature depends on them.
const DEPENDENT: f64 = 1e-12;
/// The most coordinates that join in one call.
pub const JOINING: usize = 48;

/// L with LL' = the matrix over `members`, in their order.
#[derive(Default)]
pub struct Factor {
    members: Vec<usize>,
    /// Column after column, each `capacity` long. Cells above the diagonal mean nothing.
    cells: Vec<f64>,
    capacity: usize,
}

impl Factor {
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn clear(&mut self) {
        self.members.clear();
    }

    /// From the diagonal down.
    #[inline(always)]
    fn column(&self, j: usize) -> &[f64] {
        &self.cells[j * self.capacity..][j..self.members.len()]
    }

    fn reserve(&mut self, size: usize) {
        if size <= self.capacity {
            return;
        }
        // An odd number of cache lines spreads a row over the cache's sets.
        let capacity = ((size + size / 2).div_ceil(8) | 1) * 8;
        let mut cells = vec![0.0; capacity * capacity];
        for j in 0..self.members.len() {
            cells[j * capacity..][j..self.members.len()].copy_from_slice(self.column(j));
        }
        (self.cells, self.capacity) = (cells, capacity);
    }

    /// Adds each of `joining` unless it depends on the members. The `forced` one joins anyway
    /// with a slight curvature, so that a solve runs far along the direction that has none.
    pub fn extend(&mut self, joining: &[usize], entry: impl Fn(usize, usize) -> f64, forced: Option<usize>) {
        let (size, count) = (self.members.len(), joining.len());
        self.reserve(size + count);
        let capacity = self.capacity;
        let mut across = Mat::from_fn(size, count, |i, j| entry(self.members[i], joining[j]));
        let lower = faer::MatRef::from_column_major_slice_with_stride(&self.cells, size, size, capacity);
        solve_lower_triangular_in_place(lower, across.as_mut(), Par::Seq);
        let mut rest = Mat::from_fn(count, count, |i, j| entry(joining[i], joining[j]));
        matmul(rest.as_mut(), Accum::Add, across.transpose(), across.as_ref(), -1.0, Par::Seq);

        let mut joined = Vec::with_capacity(count);
        for (j, &coordinate) in joining.iter().enumerate() {
            let least = (DEPENDENT * entry(coordinate, coordinate)).max(f64::MIN_POSITIVE);
            let pivot = rest[(j, j)];
            if pivot < least && forced != Some(coordinate) {
                continue;
            }
            let root = pivot.abs().max(least).sqrt();
            let mut column = [0.0; JOINING];
            (j + 1..count).for_each(|i| column[i] = rest[(i, j)] / root);
            column[j] = root;
            rest.col_as_slice_mut(j).copy_from_slice(&column[..count]);
            for i in j + 1..count {
                add_scaled(&mut rest.col_as_slice_mut(i)[i..], -column[i], &column[i..count]);
            }
            joined.push(j);
        }
        for column in 0..size + joined.len() {
            for (cell, &j) in self.cells[column * capacity + size..].iter_mut().zip(&joined) {
                *cell = if column < size { across[(column, j)] } else { rest[(j, joined[column - size])] };
            }
        }
        self.members.extend(joined.iter().map(|&j| joining[j]));
    }

    /// Drops a member's row, and rotates its column into the later ones.
    pub fn remove(&mut self, position: usize) {
        let (size, capacity) = (self.members.len(), self.capacity);
        let mut spare = self.column(position)[1..].to_vec();
        for column in self.cells.chunks_mut(capacity).take(position) {
            column.copy_within(position + 1..size, position);
        }
        vectorised!(|| {
            for j in position + 1..size {
                let (before, from) = self.cells.split_at_mut(j * capacity);
                let (old, new) = (&from[j..size], &mut before[(j - 1) * capacity..][j - 1..size - 1]);
                let spare = &mut spare[j - position - 1..];
                let length = old[0].hypot(spare[0]);
                let (cosine, sine) = (old[0] / length, spare[0] / length);
                for ((new, &old), spare) in new.iter_mut().zip(old).zip(spare) {
                    (*new, *spare) = (cosine * old + sine * *spare, cosine * *spare - sine * old);
                }
            }
        });
        self.members.remove(position);
    }

    /// Replaces `vector` by (LL')⁻¹ · vector.
    pub fn solve(&self, vector: &mut [f64]) {
        let (size, cell) = (vector.len(), |i: usize, j: usize| self.cells[j * self.capacity + i]);
        let blocks = || (0..size).step_by(GROUP_SIZE).map(|start| start..size.min(start + GROUP_SIZE));
        let below = |block: &Range<usize>| {
            Group::of(block.len(), |k| &self.cells[(block.start + k) * self.capacity..][block.end..size])
        };
        for block in blocks() {
            let mut scales = [0.0; GROUP_SIZE];
            for j in block.clone() {
                let solved = vector[j] / cell(j, j);
                (vector[j], scales[j - block.start]) = (solved, -solved);
                (j + 1..block.end).for_each(|i| vector[i] -= solved * cell(i, j));
            }
            below(&block).add_to(scales, &mut vector[block.end..]);
        }
        for block in blocks().rev() {
            let later = below(&block).dots(&vector[block.end..]);
            for j in block.clone().rev() {
                let within: f64 = (j + 1..block.end).rev().map(|i| cell(i, j) * vector[i]).sum();
                vector[j] = (vector[j] - later[j - block.start] - within) / cell(j, j);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_solves_its_matrix_after_joins_and_removals() {
        // Coordinate 70 repeats coordinate 3.
        let original = |i: usize| if i == 70 { 3 } else { i };
        let entry = |i: usize, j: usize| 0.8f64.powi(original(i).abs_diff(original(j)) as i32);
        let mut factor = Factor::default();
        for joining in (0..90).collect::<Vec<_>>().chunks(JOINING) {
            factor.extend(joining, entry, None);
        }
        assert!(factor.members().iter().copied().eq((0..90).filter(|&i| i != 70)));
        [88, 40, 0].into_iter().for_each(|position| factor.remove(position));
        factor.extend(&[40], entry, None);

        let members = factor.members();
        let product = |&i: &usize| members.iter().map(|&j| entry(i, j) * j as f64).sum();
        let mut vector: Vec<f64> = members.iter().map(product).collect();
        factor.solve(&mut vector);
        assert!(vector.iter().zip(members).all(|(found, &j)| (found - j as f64).abs() < 1e-10));
    }
}
