//! The matrix M = Λ'Z'WZΛ + I of the penalised least squares for the spherical effects u, where b = Λu.

use std::mem::{replace, take};

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatMut, MatRef, Par};

use super::structure::{Crossing, Structure, with_sizes};
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled_few;

/// Up to this many numbers for a level, a dense product is quicker than one that skips zeros.
const MOST_AT_ONCE: usize = 32;

/// A column for each run of `height` values.
pub fn in_columns(values: &[f64], height: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, height, values.len() / height)
}

/// `matrix` times each run of values.
pub fn mapped(matrix: MatRef<f64>, values: &[f64]) -> Vec<f64> {
    let mut products = vec![0.0; values.len()];
    map_into(matrix, values, &mut products);
    products
}

fn map_into(matrix: MatRef<f64>, values: &[f64], products: &mut [f64]) {
    let size = matrix.nrows();
    if size > 2 {
        let out = MatMut::from_column_major_slice_mut(products, size, values.len() / size);
        return matmul(out, Accum::Replace, matrix, in_columns(values, size), 1.0, Par::Seq);
    }
    let [a, b, c, d] = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| matrix[(i % size, j % size)]);
    if size == 1 {
        return products.iter_mut().zip(values).for_each(|(product, value)| *product = a * value);
    }
    for (product, &[x, y]) in products.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
        *product = [a * x + b * y, c * x + d * y];
    }
}

pub struct System<'a> {
    pub structure: &'a Structure<'a>,
    pub lambdas: Vec<Mat<f64>>,
    factor: Mat<f64>,
    inverse: Mat<f64>,
    /// Those of M⁻¹ for each crossing, as of the last [`Self::invert`].
    pub inverse_blocks: Vec<Vec<f64>>,
}

impl<'a> System<'a> {
    pub fn new(structure: &'a Structure<'a>) -> Self {
        let cells = || structure.pattern.room();
        let inverse_blocks = structure.crossings.iter().map(|each| vec![0.0; each.positions.len()]).collect();
        Self { structure, lambdas: Vec::new(), factor: cells(), inverse: cells(), inverse_blocks }
    }

    /// Takes the parameters from the start of `point`.
    pub fn move_to(&mut self, point: &Col<f64>) {
        self.lambdas = self.structure.matrices(point.iter().copied());
    }

    /// It maps a block B, column after column, to ΛBΛ'.
    fn kronecker(&self, crossing: &Crossing) -> Mat<f64> {
        let [first, second] = crossing.terms.map(|term| &self.lambdas[term]);
        second.kron(first)
    }

    /// For the `blocks` of Z'WZ. It gives ln |M|, or None where M is too large to factor.
    pub fn factor(&mut self, blocks: &[Vec<f64>], context: &Context) -> Result<Option<f64>> {
        self.factor.col_as_slice_mut(0).fill(0.0);
        for (crossing, blocks) in self.structure.crossings.iter().zip(blocks) {
            let mut scaled = mapped(self.kronecker(crossing).transpose(), blocks);
            if crossing.is_diagonal() {
                let size = self.structure.pair(crossing)[0].size;
                for block in scaled.chunks_exact_mut(size * size) {
                    (0..size).for_each(|a| block[a * (size + 1)] += 1.0);
                }
            }
            let cells = self.factor.col_as_slice_mut(0);
            crossing.positions.iter().zip(scaled).for_each(|(&position, cell)| cells[position] = cell);
        }
        self.structure.pattern.factor(self.factor.col_as_slice_mut(0), context)
    }

    /// values ← M⁻¹ · values, with `width` numbers for each effect.
    pub fn solve(&self, values: &mut [f64], width: usize) {
        self.structure.pattern.solve(self.factor.col_as_slice(0), values, width);
    }

    /// Λ · values, or Λ' · values.
    pub fn scaled(&self, values: &[f64], width: usize, is_transposed: bool) -> Vec<f64> {
        let mut products = vec![0.0; values.len()];
        for (term, lambda) in self.structure.terms.iter().zip(&self.lambdas) {
            let (values, products) = (&values[term.span(width)], &mut products[term.span(width)]);
            if width * term.size <= MOST_AT_ONCE {
                let map = (if is_transposed { lambda.transpose() } else { lambda.as_ref() })
                    .kron(Mat::<f64>::identity(width, width));
                map_into(map.as_ref(), values, products);
                continue;
            }
            with_sizes!([term.size; 2], |size, _| {
                let levels = values.chunks_exact(size * width).zip(products.chunks_exact_mut(size * width));
                for (values, products) in levels {
                    for row in 0..size {
                        for (column, &cell) in lambda.row(row).iter().enumerate().take(row + 1) {
                            let (to, from) = if is_transposed { (column, row) } else { (row, column) };
                            add_scaled_few(
                                &mut products[to * width..][..width],
                                cell,
                                &values[from * width..],
                            );
                        }
                    }
                }
            });
        }
        products
    }

    /// Finds `inverse_blocks`, and gives the derivatives of ln |M| in each Λ at fixed `blocks`.
    /// `meanwhile` may use the factor.
    pub fn invert<T: Send>(
        &mut self,
        blocks: &[Vec<f64>],
        context: &Context,
        meanwhile: impl FnOnce(&Self) -> T + Send,
    ) -> Result<(Vec<Mat<f64>>, T)> {
        let (mut cells, mut inverse_blocks) =
            (replace(&mut self.inverse, Mat::new()), take(&mut self.inverse_blocks));
        let (gradients, other) = context.join(
            || self.gradients(blocks, cells.col_as_slice_mut(0), &mut inverse_blocks, context),
            || meanwhile(self),
        );
        (self.inverse, self.inverse_blocks) = (cells, inverse_blocks);
        Ok((gradients?, other))
    }

    fn gradients(
        &self,
        blocks: &[Vec<f64>],
        cells: &mut [f64],
        inverse_blocks: &mut [Vec<f64>],
        context: &Context,
    ) -> Result<Vec<Mat<f64>>> {
        self.structure.pattern.invert(self.factor.col_as_slice(0), cells, context)?;
        let mut gradients = self.structure.matrices([]);
        for ((crossing, blocks), inverse) in self.structure.crossings.iter().zip(blocks).zip(inverse_blocks) {
            inverse.iter_mut().zip(&crossing.positions).for_each(|(cell, &at)| *cell = cells[at]);
            let ([g, h], [m, n]) = (crossing.terms, self.structure.pair(crossing).map(|term| term.size));
            let sums = in_columns(blocks, m * n) * in_columns(inverse, m * n).transpose();
            for (i, j) in (0..m * n).flat_map(|i| (0..m * n).map(move |j| (i, j))) {
                let (first, second, sum) =
                    ((i % m, j % m), (i / m, j / m), crossing.multiplicity() * sums[(i, j)]);
                gradients[g][first] += sum * self.lambdas[h][second];
                gradients[h][second] += sum * self.lambdas[g][first];
            }
        }
        Ok(gradients)
    }

    /// The blocks of ΛM⁻¹Λ'.
    pub fn covariance_blocks(&self) -> Vec<Vec<f64>> {
        let each = self.structure.crossings.iter().zip(&self.inverse_blocks);
        each.map(|(crossing, inverse)| mapped(self.kronecker(crossing).as_ref(), inverse)).collect()
    }
}
