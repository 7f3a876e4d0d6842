//! The loss's curvature, frozen at one fit, and its matrix over the coordinates in use.

use std::ops::Range;

use faer::Mat;

use super::columns::Columns;
use super::penalty::Coordinate;
use crate::Result;
use crate::linalg::products::{add_lower_product, add_product};
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, chunks};

/// The side of the largest matrix that is formed.
pub const MOST_COORDINATES: usize = 4096;
const TILE: usize = 512;
const BLOCK_ROWS: usize = 256;

/// In the scores of outputs k and m of a row: weights[k] · ([k = m] − probabilities[m]).
#[derive(Default)]
pub struct Curvature {
    /// Outputs × rows.
    pub weights: Vec<Vec<f64>>,
    /// Classes × rows; empty with a single output.
    pub probabilities: Vec<Vec<f64>>,
}

impl Curvature {
    fn between(&self, first: usize, second: usize, rows: Range<usize>) -> Vec<f64> {
        let (mut factors, own) = (self.weights[first][rows.clone()].to_vec(), f64::from(first == second));
        if let Some(probabilities) = self.probabilities.get(second) {
            factors.iter_mut().zip(&probabilities[rows]).for_each(|(factor, p)| *factor *= own - p);
        }
        factors
    }

    /// Fills the rows and columns of `matrix` from `known` on.
    pub fn complete(
        &self,
        matrix: &mut [Vec<f64>],
        known: usize,
        columns: &Columns,
        coordinates: &[Coordinate],
        context: &Context,
    ) -> Result<()> {
        let mut tiles = tiles_of(coordinates, 0..known);
        let n_known = tiles.len();
        tiles.extend(tiles_of(coordinates, known..coordinates.len()));
        for (index, right) in tiles.iter().enumerate().skip(n_known) {
            let products = context.map(&tiles[..=index], |left| {
                let part = |rows| self.product([left, right], rows, columns, coordinates, context);
                context.reduce(0..columns.n_rows(), 16 * BLOCK_ROWS, &part, &|a, b| a + b)
            })?;
            for (left, product) in tiles.iter().zip(products) {
                for (b, &j) in right.iter().enumerate() {
                    left.iter().zip(product.col_as_slice(b)).for_each(|(&i, &cell)| matrix[j][i] = cell);
                }
                for (a, &i) in left.iter().enumerate() {
                    right.iter().enumerate().for_each(|(b, &j)| matrix[i][j] = product[(a, b)]);
                }
            }
        }
        Ok(())
    }

    fn product(
        &self,
        tiles: [&Vec<usize>; 2],
        rows: Range<usize>,
        columns: &Columns,
        coordinates: &[Coordinate],
        context: &Context,
    ) -> Result<Mat<f64>> {
        let [first, second] = tiles.map(|tile| coordinates[tile[0]].output);
        let mut blocks = tiles.map(|tile| Mat::<f64>::zeros(rows.len().min(BLOCK_ROWS), tile.len()));
        let (mut product, mut buffer) = (Mat::zeros(tiles[0].len(), tiles[1].len()), Vec::new());
        let is_symmetric = tiles[0] == tiles[1];
        let add = if is_symmetric { add_lower_product } else { add_product };
        for rows in chunks(rows, BLOCK_ROWS) {
            context.check()?;
            let factors = self.between(first, second, rows.clone());
            vectorised!(|| {
                for ((tile, block), factors) in tiles.iter().zip(&mut blocks).zip([None, Some(&factors[..])])
                {
                    for (j, term) in tile.iter().map(|&at| coordinates[at].term).enumerate() {
                        if let Some(&later) = tile.get(j + 2) {
                            columns.prefetch(coordinates[later].term, rows.clone());
                        }
                        let cells = &mut block.col_as_slice_mut(j)[..rows.len()];
                        cells.fill(0.0);
                        let values = columns.rows_of(term, rows.clone(), &mut buffer);
                        values.add_to(cells, columns.penalty.gains[term], factors);
                    }
                }
            });
            let [left, right] = blocks.each_ref().map(|block| block.subrows(0, rows.len()));
            add(product.as_mut(), left.transpose(), right);
        }
        if is_symmetric {
            for j in 0..product.ncols() {
                (0..j).for_each(|i| product[(i, j)] = product[(j, i)]);
            }
        }
        Ok(product)
    }
}

/// Groups of the coordinates at `positions`, each of one output.
fn tiles_of(coordinates: &[Coordinate], positions: Range<usize>) -> Vec<Vec<usize>> {
    let mut sorted: Vec<usize> = positions.collect();
    sorted.sort_by_key(|&at| coordinates[at].output);
    let outputs = sorted.chunk_by(|&a, &b| coordinates[a].output == coordinates[b].output);
    outputs
        .flat_map(|all| all.chunks(all.len().div_ceil(all.len().div_ceil(TILE))).map(<[usize]>::to_vec))
        .collect()
}

/// The passes over the terms' stored cells that cost as much as forming their matrix does.
pub fn cost_in_passes(columns: &Columns, coordinates: &[Coordinate]) -> usize {
    /// The products that a matrix kernel takes while a pass visits one cell.
    const SPEED: f64 = 48.0;
    if coordinates.len() > MOST_COORDINATES {
        return usize::MAX;
    }
    let stored: usize = coordinates.iter().map(|at| columns.stored_cells(at.term)).sum();
    (columns.n_rows() as f64 * (coordinates.len() as f64).powi(2) / (SPEED * stored as f64)) as usize
}
