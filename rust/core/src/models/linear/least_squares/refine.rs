//! Residuals and their products with the terms, in twice the working precision.

use std::ops::Range;

use crate::Result;
use crate::data::{Indicators, Rows, Sample};
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::runtime::{Context, chunks};

const TASK_CELLS: usize = 1 << 16;
/// The sums that take the rows of a column in turn.
const LANES: usize = 16;
const BLOCK_ROWS: usize = 512;

/// A sum that keeps its rounding errors (Ogita, Rump and Oishi's Dot2).
#[derive(Debug, Clone, Copy, Default)]
struct LongSum {
    high: f64,
    low: f64,
}

impl LongSum {
    #[inline(always)]
    fn add(&mut self, value: f64) {
        let high = self.high + value;
        let absorbed = high - self.high;
        self.low += (self.high - (high - absorbed)) + (value - absorbed);
        self.high = high;
    }

    #[inline(always)]
    fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.low += a.mul_add(b, -(a * b));
    }

    #[inline(always)]
    fn add_scaled(&mut self, scale: f64, other: Self) {
        self.add_product(scale, other.high);
        self.low += scale * other.low;
    }

    #[inline(always)]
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
    let grain = if sample.table.is_sparse() {
        TASK_CELLS
    } else {
        (TASK_CELLS / width).max(BLOCK_ROWS).max(4 * (p - numbers.len()))
    };
    let part = |rows| Ok(vectorised!(|| sums_within(sample, (&labels, &numbers), coefficients, rows)));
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
    let (columns, p) = (sample.table.columns(), sample.table.n_columns());
    let block_rows = if sample.table.is_sparse() { rows.len() } else { BLOCK_ROWS };
    let (mut squares, mut sums) = (0.0, vec![LongSum::default(); p + 1]);
    let mut by_slot = Vec::from_iter(labels.iter().map(|label| vec![LongSum::default(); label.n_slots()]));
    let level_scores = Vec::from_iter(labels.iter().map(|label| label.scores_by_slot(coefficients)));
    let (mut cells, mut slots) = (vec![0.0; block_rows], vec![Vec::new(); labels.len()]);
    for rows in chunks(rows, block_rows) {
        let (mut highs, mut lows) = (sample.target[rows.clone()].to_vec(), vec![0.0; rows.len()]);
        let cells = &mut cells[..rows.len()];
        for &j in numbers {
            if let Some(sparse) = columns[j].as_sparse() {
                for (row, x) in sparse.within(rows.clone()) {
                    let own = row - rows.start..=row - rows.start;
                    add_products(&mut highs[own.clone()], &mut lows[own], &[x], &[-coefficients[j]]);
                }
                continue;
            }
            columns[j].read(rows.clone(), cells);
            subtract(&mut highs, &mut lows, coefficients[j], cells);
        }
        for ((label, slots), scores) in labels.iter().zip(&mut slots).zip(&level_scores) {
            label.read(Rows::Span(rows.clone()), slots);
            cells.iter_mut().zip(&*slots).for_each(|(cell, &slot)| *cell = scores[slot as usize]);
            subtract(&mut highs, &mut lows, 1.0, cells);
        }
        cells.fill(1.0);
        subtract(&mut highs, &mut lows, coefficients[p], cells);
        let (residuals, weighted) = (&mut highs, &mut lows);
        add_scaled(residuals, 1.0, weighted);
        sample.weights.read(rows.clone(), weighted);
        weighted.iter_mut().zip(&*residuals).for_each(|(weight, residual)| *weight *= residual);
        squares += dot(weighted, residuals);
        sums[p].add_scaled(1.0, long_dot(weighted, cells));
        for &j in numbers {
            if let Some(sparse) = columns[j].as_sparse() {
                sparse
                    .within(rows.clone())
                    .for_each(|(row, x)| sums[j].add_product(x, weighted[row - rows.start]));
                continue;
            }
            columns[j].read(rows.clone(), cells);
            sums[j].add_scaled(1.0, long_dot(weighted, cells));
        }
        for (slots, by_slot) in slots.iter().zip(&mut by_slot) {
            slots.iter().zip(&*weighted).for_each(|(&slot, &value)| by_slot[slot as usize].add(value));
        }
    }
    for (label, by_slot) in labels.iter().zip(by_slot) {
        let own = &mut sums[label.terms.clone()];
        own.copy_from_slice(&by_slot[..label.terms.len()]);
        for (values, &of_slot) in label.substitutes().iter().zip(&by_slot[label.terms.len() + 1..]) {
            own.iter_mut().zip(values).for_each(|(sum, &value)| sum.add_scaled(value, of_slot));
        }
    }
    (squares, sums)
}

/// Adds aᵢ · bᵢ to the i-th of some sums, whose two parts lie apart so that the loop vectorises.
#[inline(always)]
fn add_products<'a>(highs: &mut [f64], lows: &mut [f64], a: &[f64], b: impl IntoIterator<Item = &'a f64>) {
    for ((high, low), (&a, &b)) in highs.iter_mut().zip(lows).zip(a.iter().zip(b)) {
        let mut sum = LongSum { high: *high, low: *low };
        sum.add_product(a, b);
        (*high, *low) = (sum.high, sum.low);
    }
}

#[inline(always)]
fn subtract(highs: &mut [f64], lows: &mut [f64], coefficient: f64, cells: &[f64]) {
    add_products(highs, lows, cells, std::iter::repeat_n(&-coefficient, cells.len()));
}

#[inline(always)]
fn long_dot(a: &[f64], b: &[f64]) -> LongSum {
    let (mut highs, mut lows, mut sum) = ([0.0; LANES], [0.0; LANES], LongSum::default());
    let ((a_sets, a_rest), (b_sets, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    for (a, b) in a_sets.iter().zip(b_sets) {
        add_products(&mut highs, &mut lows, a, b);
    }
    a_rest.iter().zip(b_rest).for_each(|(&a, &b)| sum.add_product(a, b));
    for (high, low) in highs.into_iter().zip(lows) {
        sum.add(high);
        sum.low += low;
    }
    sum
}
