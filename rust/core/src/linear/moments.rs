//! Means and centred cross-products of [X, y]: all that a squared-error fit needs of its rows.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatMut, Par};

use crate::Result;
use crate::data::{Layout, Rows, Sample};
use crate::runtime::{Context, chunks};

const BLOCK_ROWS: usize = 512;
const TASK_ROWS: usize = 8192;

/// Indices `0..p` are the columns and `p` is the target. Moments of disjoint rows merge.
#[derive(Debug, Clone)]
pub struct Moments {
    pub weight: f64,
    pub means: Vec<f64>,
    /// Σ weight · (z − means)(z − means)', both triangles.
    pub scatter: Mat<f64>,
}

impl Moments {
    pub fn empty(n_columns: usize) -> Self {
        Self {
            weight: 0.0,
            means: vec![0.0; n_columns + 1],
            scatter: Mat::zeros(n_columns + 1, n_columns + 1),
        }
    }

    pub fn of<'r>(sample: Sample, rows: impl Into<Rows<'r>>, context: &Context) -> Result<Self> {
        let rows = rows.into();
        let part = |positions| {
            let mut moments = Self::empty(sample.table.n_columns());
            for block in chunks(positions, BLOCK_ROWS) {
                context.check()?;
                moments.merge(&Self::of_block(sample, rows.part(block)));
            }
            Ok(moments)
        };
        context.reduce(0..rows.len(), TASK_ROWS, &part, &|mut first: Self, second| {
            first.merge(&second);
            first
        })
    }

    fn of_block(sample: Sample, rows: Rows) -> Self {
        let (n, p) = (rows.len(), sample.table.n_columns());
        let mut cells = vec![0.0; n * (p + 1)];
        sample.table.read_block(rows.clone(), Layout::ColumnMajor, n, &mut cells);
        (0..n).for_each(|i| cells[p * n + i] = sample.target[rows.get(i)]);
        let weights: Vec<f64> = (0..n).map(|i| sample.weights.get(rows.get(i))).collect();
        let mut moments = Self::empty(p);
        moments.weight = weights.iter().sum();
        if moments.weight == 0.0 {
            return moments;
        }
        for (column, mean) in cells.chunks_mut(n).zip(&mut moments.means) {
            *mean = crate::runtime::simd::dot(column, &weights) / moments.weight;
            for (cell, weight) in column.iter_mut().zip(&weights) {
                *cell = (*cell - *mean) * weight.sqrt();
            }
        }
        let block = MatMut::from_column_major_slice_mut(&mut cells, n, p + 1);
        let whole = BlockStructure::Rectangular;
        let scatter = moments.scatter.as_mut();
        matmul(
            scatter,
            whole,
            Accum::Replace,
            block.as_ref().transpose(),
            whole,
            block.as_ref(),
            whole,
            1.0,
            Par::Seq,
        );
        moments
    }

    pub fn merge(&mut self, other: &Self) {
        if other.weight == 0.0 {
            return;
        }
        let share = other.weight / (self.weight + other.weight);
        let gaps: Vec<f64> = other.means.iter().zip(&self.means).map(|(b, a)| b - a).collect();
        for (j, gap) in gaps.iter().enumerate() {
            let column = self.scatter.col_as_slice_mut(j).iter_mut();
            for ((cell, added), other_gap) in column.zip(other.scatter.col_as_slice(j)).zip(&gaps) {
                *cell += added + self.weight * share * (gap * other_gap);
            }
            self.means[j] += gap * share;
        }
        self.weight += other.weight;
    }
}
