//! Residuals and their products with the terms, in twice the working precision.

use std::ops::Range;

use crate::Result;
use crate::data::{Column, Indicators, Sample};
use crate::runtime::Context;
use crate::runtime::simd::vectorised;

const TASK_CELLS: usize = 1 << 16;

/// A sum that keeps its rounding errors (Ogita, Rump and Oishi's Dot2).
#[derive(Debug, Clone, Copy, Default)]
struct LongSum {
    high: f64,
    low: f64,
}

impl LongSum {
    #[inline(always)]
    fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        let high = self.high + product;
        let absorbed = high - self.high;
        self.low += (self.high - (high - absorbed)) + (product - absorbed) + a.mul_add(b, -product);
        self.high = high;
    }

    fn add_scaled(&mut self, scale: f64, other: Self) {
        self.add_product(scale, other.high);
        self.low += scale * other.low;
    }

    fn value(self) -> f64 {
        self.high + self.low
    }
}

/// Σ weight · residual², and Σ weight · residual · [x − origin, 1].
pub fn residual_sums(
    sample: Sample,
    coefficients: &[f64],
    origin: &[f64],
    context: &Context,
) -> Result<(f64, Vec<f64>)> {
    let p = sample.table.n_columns();
    let (labels, numbers) = sample.table.indicators();
    let width = numbers.len() + labels.len() + 1;
    // A sparse column is searched once a task, so its tasks are long.
    let grain = if sample.table.is_sparse() { TASK_CELLS } else { (TASK_CELLS / width).max(256) };
    let part = |rows| {
        Ok(vectorised(
            #[inline(always)]
            || sums_within(sample, (&labels, &numbers), coefficients, rows),
        ))
    };
    let (squares, mut sums) =
        context.reduce(0..sample.n_rows(), grain, &part, &|(squares, mut sums), more| {
            sums.iter_mut().zip(more.1).for_each(|(sum, more)| sum.add_scaled(1.0, more));
            (squares + more.0, sums)
        })?;
    let total = sums[p];
    sums[..p].iter_mut().zip(origin).for_each(|(sum, origin)| sum.add_scaled(-origin, total));
    Ok((squares, sums.into_iter().map(LongSum::value).collect()))
}

#[inline(always)]
fn sums_within(
    sample: Sample,
    (labels, numbers): (&[Indicators], &[usize]),
    coefficients: &[f64],
    rows: Range<usize>,
) -> (f64, Vec<LongSum>) {
    let (columns, mut cells) = (sample.table.columns(), vec![0.0; rows.len()]);
    let mut residuals: Vec<_> =
        sample.target[rows.clone()].iter().map(|&high| LongSum { high, low: 0.0 }).collect();
    for &j in numbers {
        let coefficient = coefficients[j];
        each_cell(&columns[j], &rows, &mut cells, &mut residuals, |residual, x| {
            residual.add_product(x, -coefficient)
        });
    }
    for label in labels {
        label.each_cell(rows.clone().into(), |i, j, x| residuals[i].add_product(x, -coefficients[j]));
    }
    let (mut squares, mut sums) = (0.0, vec![LongSum::default(); columns.len() + 1]);
    let mut weighted = Vec::with_capacity(rows.len());
    for (row, mut residual) in rows.clone().zip(residuals) {
        residual.add_product(1.0, -coefficients[columns.len()]);
        let product = sample.weights.get(row) * residual.value();
        squares += product * residual.value();
        sums[columns.len()].add_product(1.0, product);
        weighted.push(product);
    }
    for &j in numbers {
        let sum = &mut sums[j];
        each_cell(&columns[j], &rows, &mut cells, &mut weighted, |residual, x| sum.add_product(x, *residual));
    }
    for label in labels {
        label.each_cell(rows.clone().into(), |i, j, x| sums[j].add_product(x, weighted[i]));
    }
    (squares, sums)
}

/// Visits each row's item with the column's cell, except where a sparse column stores none.
#[inline(always)]
fn each_cell<T>(
    column: &Column,
    rows: &Range<usize>,
    cells: &mut [f64],
    items: &mut [T],
    mut visit: impl FnMut(&mut T, f64),
) {
    if let Some(sparse) = column.as_sparse() {
        return sparse.within(rows.clone()).for_each(|(row, x)| visit(&mut items[row - rows.start], x));
    }
    column.read(rows.clone(), cells);
    for (item, &x) in items.iter_mut().zip(&*cells) {
        visit(item, x);
    }
}
