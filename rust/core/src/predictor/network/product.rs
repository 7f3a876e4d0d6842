//! The one matrix product of a network, tiled over vector registers.
//!
//! A general library spends longer packing matrices of this size than multiplying them, and gives
//! a row different bits alone than in a batch. Here every cell is summed in order.

use std::ops::{Deref, DerefMut, Range};

use pulp::Simd;

/// Rows of the right factor and of the result are padded to a multiple of this.
pub const PADDING: usize = 8;

/// Cells that start on a cache line. A vector that straddles two costs twice as much to move.
#[derive(Debug, Default)]
pub struct Aligned {
    storage: Vec<f64>,
    span: Range<usize>,
}

impl Aligned {
    /// The cells then hold any numbers.
    pub fn resize(&mut self, len: usize) {
        if self.storage.len() < len + PADDING {
            self.storage = vec![0.0; len + PADDING];
        }
        let start = self.storage.as_ptr().align_offset(8 * PADDING).min(PADDING);
        self.span = start..start + len;
    }
}

impl Deref for Aligned {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.storage[self.span.clone()]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.span.clone()]
    }
}

/// A matrix whose cell (i, k) is at `i * down + k * across`.
#[derive(Debug, Clone, Copy)]
pub struct Strided<'a> {
    pub cells: &'a [f64],
    pub down: usize,
    pub across: usize,
}

impl<'a> Strided<'a> {
    pub fn rows(cells: &'a [f64], stride: usize) -> Self {
        Self { cells, down: stride, across: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { cells: self.cells, down: self.across, across: self.down }
    }
}

/// `out = start + left · right`, where `right` and `out` have rows of `width` cells.
pub struct Product<'a> {
    pub left: Strided<'a>,
    pub right: &'a [f64],
    pub width: usize,
    /// The row that every row of the result starts from. Without it, the product is added to `out`.
    pub start: Option<&'a [f64]>,
    pub out: &'a mut [f64],
}

impl Product<'_> {
    pub fn run(self) {
        crate::runtime::simd::with_simd!(|simd| self.panels(simd));
    }

    #[inline(always)]
    fn panels<S: Simd>(mut self, simd: S) {
        let mut column = 0;
        while column < self.width {
            column += match (self.width - column) / S::F64_LANES {
                4.. if S::REGISTER_COUNT >= 32 => self.panel::<S, 4>(simd, column),
                2.. => self.panel::<S, 2>(simd, column),
                _ => self.panel::<S, 1>(simd, column),
            };
        }
    }

    #[inline(always)]
    fn panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) -> usize {
        let (mut row, n_rows) = (0, self.out.len() / self.width);
        let depth = self.right.len() / self.width;
        while row < n_rows {
            row += match n_rows - row {
                6.. => self.tile::<S, 6, VECTORS>(simd, row, column, depth),
                2.. => self.tile::<S, 2, VECTORS>(simd, row, column, depth),
                _ => self.tile::<S, 1, VECTORS>(simd, row, column, depth),
            };
        }
        VECTORS * S::F64_LANES
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        depth: usize,
    ) -> usize {
        let Strided { cells, down, across } = self.left;
        let width = self.width;
        assert!(depth == 0 || (row + ROWS - 1) * down + (depth - 1) * across < cells.len());
        let mut sums = [[simd.splat_f64s(0.0); VECTORS]; ROWS];
        for (i, sums) in sums.iter_mut().enumerate() {
            let start = self.start.unwrap_or(&self.out[(row + i) * width..]);
            sums.copy_from_slice(&S::as_simd_f64s(&start[column..]).0[..VECTORS]);
        }
        for k in 0..depth {
            let right = S::as_simd_f64s(&self.right[k * width + column..][..VECTORS * S::F64_LANES]).0;
            for (i, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the assertion above covers the largest i and k.
                let left = simd.splat_f64s(unsafe { *cells.get_unchecked((row + i) * down + k * across) });
                for v in 0..VECTORS {
                    sums[v] = simd.mul_add_e_f64s(left, right[v], sums[v]);
                }
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            let out = S::as_mut_simd_f64s(&mut self.out[(row + i) * width + column..]).0;
            out[..VECTORS].copy_from_slice(sums);
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tiling_matches_the_plain_sum() {
        let whole = |n: usize| (0..n).map(|i| (i * 7 % 11) as f64 - 5.0).collect::<Vec<_>>();
        for (n_rows, depth, width) in [(1, 0, 8), (1, 3, 8), (9, 5, 24), (17, 12, 56)] {
            let (cells, right, start) = (whole(n_rows * depth), whole(depth * width), whole(width));
            for left in [Strided::rows(&cells, depth), Strided::rows(&cells, n_rows).transposed()] {
                let mut out = vec![f64::NAN; n_rows * width];
                Product { left, right: &right, width, start: Some(&start), out: &mut out }.run();
                Product { left, right: &right, width, start: None, out: &mut out }.panels(pulp::Scalar);
                for (at, cell) in out.into_iter().enumerate() {
                    let (i, j) = (at / width, at % width);
                    let terms =
                        (0..depth).map(|k| cells[i * left.down + k * left.across] * right[k * width + j]);
                    assert_eq!(cell, start[j] + 2.0 * terms.sum::<f64>());
                }
            }
        }
    }
}
