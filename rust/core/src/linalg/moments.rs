//! Means and centred cross-products of [X, y]: all that a squared-error fit needs of its rows.

use faer::Mat;

use super::design::{Design, near_means};
use crate::Result;
use crate::data::{Rows, Sample};
use crate::runtime::{Context, chunks};

/// So many columns stay in cache while their rows are copied across the diagonal.
const MIRRORED_COLUMNS: usize = 32;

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

    /// A column that is constant over the rows of positive weight has exactly no scatter.
    pub fn of<'r>(sample: Sample, rows: impl Into<Rows<'r>>, context: &Context) -> Result<Self> {
        let rows = rows.into();
        let design = Design::new(sample.table, Some(sample.target), near_means(sample, &rows))?;
        design.ensure_room(rows.len(), 1, context)?;
        let products = design.weighted_products(sample.weights, &rows, context)?;
        Ok(Self::about_means(design.lower_triangle(products), design.origin()))
    }

    fn about_means(mut scatter: Mat<f64>, origin: &[f64]) -> Self {
        let ones = origin.len();
        let weight = scatter[(ones, ones)];
        if weight == 0.0 {
            return Self::empty(ones - 1);
        }
        let offsets: Vec<f64> = (0..ones).map(|j| scatter[(ones, j)] / weight).collect();
        scatter.truncate(ones, ones);
        for (j, offset) in offsets.iter().enumerate() {
            let column = &mut scatter.col_as_slice_mut(j)[j..];
            column.iter_mut().zip(&offsets[j..]).for_each(|(cell, other)| *cell -= weight * (other * offset));
            column[0] = column[0].max(0.0);
        }
        for columns in chunks(0..ones, MIRRORED_COLUMNS) {
            for i in columns.start..ones {
                (columns.start..columns.end.min(i)).for_each(|j| scatter[(j, i)] = scatter[(i, j)]);
            }
        }
        let means = origin.iter().zip(&offsets).map(|(origin, offset)| origin + offset).collect();
        Self { weight, means, scatter }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Layout, Table, Weights};

    #[test]
    fn moments_match_two_plain_passes_in_every_layout() {
        let (n, p) = (3001, 11);
        let cell = |i: usize, j: usize| match (j, (i * 7 + j * j * 3 + i * j) % 23) {
            (0, _) => 0.1,
            (1, k) => 1e9 + k as f64,
            (_, k) if j.is_multiple_of(2) && k > 4 => 0.0,
            (_, k) => (k as f64).sqrt(),
        };
        let by_rows: Vec<f64> = (0..n * p).map(|k| cell(k / p, k % p)).collect();
        let by_columns: Vec<f64> = (0..n * p).map(|k| cell(k % n, k / n)).collect();
        let stored = || (0..n * p).filter(|&k| by_columns[k] != 0.0);
        let starts: Vec<usize> = (0..=p).map(|j| stored().filter(|k| k / n < j).count()).collect();
        let (places, values): (Vec<u32>, Vec<f64>) =
            stored().map(|k| ((k % n) as u32, by_columns[k])).unzip();
        let target: Vec<f64> = (0..n).map(|i| cell(i, p)).collect();
        let given: Vec<f64> = (0..n).map(|i| (i % 4) as f64 * 0.7).collect();
        let listed: Vec<u32> = (0..n as u32).rev().step_by(3).collect();
        let tables = [
            Table::dense(&by_rows, n, Layout::RowMajor),
            Table::dense(&by_columns, n, Layout::ColumnMajor),
            Table::sparse(n, &starts, &places, &values),
        ];
        for table in tables.map(Result::unwrap) {
            for (weights, rows) in [(None, Rows::Span(5..n)), (Some(&given[..]), Rows::Listed(&listed))] {
                let sample = Sample::new(&table, &target, Weights(weights)).unwrap();
                let found = Moments::of(sample, rows.clone(), &Context::serial()).unwrap();
                let sum = |term: &dyn Fn(usize) -> f64| -> f64 {
                    (0..rows.len()).map(|i| rows.get(i)).map(|i| sample.weights.get(i) * term(i)).sum()
                };
                let offset = |i, j| cell(i, j) - cell(0, j);
                let means: Vec<f64> = (0..=p).map(|j| sum(&|i| offset(i, j)) / sum(&|_| 1.0)).collect();
                for j in 0..=p {
                    assert!((found.means[j] / (cell(0, j) + means[j]) - 1.0).abs() < 1e-12);
                    for k in 0..=p {
                        let scatter = sum(&|i| (offset(i, j) - means[j]) * (offset(i, k) - means[k]));
                        let size = (found.scatter[(j, j)] * found.scatter[(k, k)]).sqrt();
                        assert!((found.scatter[(j, k)] - scatter).abs() <= 1e-12 * size);
                    }
                }
            }
        }
    }
}
