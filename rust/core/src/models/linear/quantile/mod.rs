//! Exact quantile regression: the least weighted sum of max(τ·r, (τ − 1)·r) over the residuals r.
//!
//! A tall table is reduced as by Portnoy and Koenker (1997). A fit to a sample shows which rows surely lie
//! above the answer and which below, and each side is merged into one row. The loss of the reduced program
//! is never above the true one, so where its solution leaves every merged row on its side, it is exact.

mod interior_point;
mod program;
mod vertex;

use faer::{Mat, Scale};
use rand::RngExt;

use crate::data::{Rows, Sample};
use crate::linalg::design::{BLOCK_ROWS, Block};
use crate::linalg::estimates::about_zero;
use crate::linalg::terms::Terms;
use crate::runtime::simd::{add_scaled, dot};
use crate::runtime::{Context, generator};
use crate::{Result, ensure};
use program::{MergedRow, Program};

/// A sample has one row in so many, and at least so many rows for each coefficient.
const THINNING: f64 = 8.0;
const ROWS_A_COEFFICIENT: f64 = 15.0;
/// The rows within so many standard errors of a rough fit stay as they are.
const BAND_ERRORS: f64 = 3.7;
/// Reducing a program is not worth its passes if the band has more than this share of the rows.
const WIDEST_BAND: f64 = 0.4;
/// About so many rows set the band's width.
const SAMPLED_ROWS: usize = 8192;
/// A residual is 0 but for rounding within this share of the typical one.
const ROUNDING: f64 = 1e-9;

#[derive(Clone)]
pub struct Solution {
    pub coefficients: Vec<f64>,
    pub converged: bool,
    /// False where other coefficients were seen to be as good.
    pub is_unique: bool,
}

/// Coefficients of [x, 1] at each quantile. The later quantiles start from the first, and should be near it.
pub fn fit(
    sample: Sample,
    has_intercept: bool,
    quantiles: &[f64],
    context: &Context,
) -> Result<Vec<Solution>> {
    ensure!(!quantiles.is_empty(), "a fit needs a quantile");
    let terms = Terms::new(sample, has_intercept, context)?;
    let problem = Problem::new(&terms, sample, has_intercept, context)?;
    let all = Part { rows: Rows::Span(0..sample.n_rows()), size: None, merged: Vec::new() };
    let mut solutions = problem.solve(&all, quantiles)?;
    for solution in &mut solutions {
        let mut coefficients = terms.coefficients(&solution.coefficients);
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= problem.scale);
        coefficients[sample.table.n_columns()] += problem.centre;
        solution.coefficients = about_zero(coefficients, terms.design.origin());
    }
    Ok(solutions)
}

pub struct Problem<'a> {
    terms: &'a Terms<'a>,
    sample: Sample<'a>,
    /// Taken off the target, so that a large level costs no digits.
    centre: f64,
    /// Divides the target, so that no curvature overflows.
    scale: f64,
    /// The mean weight, which counts as 1.
    unit: f64,
    /// Maps rows to coordinates in which their weighted products are the identity.
    whitening: Mat<f64>,
    /// The weighted sum of the rows.
    total: Vec<f64>,
    /// Each row's whitened length, to which the standard error of its score is about proportional.
    lengths: Vec<f64>,
    context: &'a Context,
}

/// All rows, or a sample that was drawn to have about `size`.
struct Part<'r> {
    rows: Rows<'r>,
    size: Option<f64>,
    /// If the rows are those near a fit: the others below it, and those above.
    merged: Vec<MergedRow>,
}

/// The rows near a fit, and the others merged by their side of it.
struct Division {
    near: Vec<u32>,
    sides: [MergedRow; 2],
}

impl<'a> Problem<'a> {
    fn new(
        terms: &'a Terms<'a>,
        sample: Sample<'a>,
        has_intercept: bool,
        context: &'a Context,
    ) -> Result<Self> {
        let (design, all) = (&terms.design, Rows::Span(0..sample.n_rows()));
        let unit = sample.total_weight() / sample.n_rows() as f64;
        let whitening = &terms.whitening * Scale(unit.sqrt());
        let add = |(lengths, total): &mut (Vec<f64>, Vec<f64>), block: &mut Block| {
            let (images, mut weights) = (block.mapped(whitening.as_ref()), [0.0; BLOCK_ROWS]);
            lengths.extend(
                (0..images.ncols()).map(|i| dot(images.col_as_slice(i), images.col_as_slice(i)).sqrt()),
            );
            sample.weights.read(block.rows(), &mut weights);
            block.add_sums(&weights[..images.ncols()], total);
        };
        let merge = |sums: &mut (Vec<f64>, Vec<f64>), (lengths, total): (Vec<f64>, Vec<f64>)| {
            sums.0.extend(lengths);
            add_scaled(&mut sums.1, 1.0, &total);
        };
        let (lengths, mut total) =
            design.pass(&all, context, || (Vec::new(), vec![0.0; design.width()]), add, merge)?;
        total.iter_mut().for_each(|cell| *cell /= unit);
        let mut some = Vec::from_iter(sample.target.iter().copied().step_by(sample.n_rows().isqrt()));
        some.sort_by(f64::total_cmp);
        let centre = if has_intercept { some[some.len() / 2] } else { 0.0 };
        let reach = sample.target.iter().fold(0.0, |reach, value| (value - centre).abs().max(reach));
        let scale = if reach > 0.0 { reach.log2().floor().exp2() } else { 1.0 };
        Ok(Self { terms, sample, centre, scale, unit, whitening, total, lengths, context })
    }

    fn rank(&self) -> f64 {
        self.whitening.nrows() as f64
    }

    fn target(&self, row: usize) -> f64 {
        (self.sample.target[row] - self.centre) * self.scale.recip()
    }

    /// That of being in a sample. Half of it goes by leverage, so that a rare level keeps its rows.
    fn chance(&self, row: usize, size: Option<f64>) -> f64 {
        size.map_or(1.0, |size| {
            let share = 1.0 / self.lengths.len() as f64 + self.lengths[row].powi(2) / self.rank();
            (size * share / 2.0 * self.sample.weights.get(row) / self.unit).min(1.0)
        })
    }

    fn weight(&self, row: usize, part: &Part) -> f64 {
        self.sample.weights.get(row) / self.unit / self.chance(row, part.size)
    }

    fn solve(&self, part: &Part, quantiles: &[f64]) -> Result<Vec<Solution>> {
        let (size, spread) = (part.rows.len() as f64 / THINNING, quantiles[0] * (1.0 - quantiles[0]));
        let share = 2.0 * BAND_ERRORS * (spread * self.rank() / size).sqrt();
        if !(share < WIDEST_BAND && 4.0 * spread * size > ROWS_A_COEFFICIENT * self.rank()) {
            return self.solve_whole(part, quantiles, &vec![0.0; self.terms.design.width()]);
        }
        // The sample only speeds the fit up, so its seed is fixed.
        let mut random = generator(0, part.rows.len() as u64);
        let is_drawn = |&row: &usize| {
            random.random::<f64>() * self.chance(row, part.size) < self.chance(row, Some(size))
        };
        let rows = Vec::from_iter(
            (0..part.rows.len()).map(|i| part.rows.get(i)).filter(is_drawn).map(|row| row as u32),
        );
        let sample = Part { rows: Rows::Listed(&rows), size: Some(size), merged: Vec::new() };
        let rough = self.solve(&sample, &quantiles[..1])?.remove(0);
        self.refine(part, quantiles, rough.coefficients, share)
    }

    /// The exact solutions. The first is expected to leave all but a `share` of the rows on their side of `start`.
    fn refine(
        &self,
        part: &Part,
        quantiles: &[f64],
        mut start: Vec<f64>,
        mut share: f64,
    ) -> Result<Vec<Solution>> {
        let widest_gap = quantiles.iter().fold(0.0, |gap, quantile| (quantile - quantiles[0]).abs().max(gap));
        let mut has_narrowed = false;
        while share + 2.0 * widest_gap < WIDEST_BAND {
            let (reach, rounding) = self.reach(part, &start, share + 2.0 * widest_gap)?;
            let Division { near, mut sides } = self.divide(part, &start, reach + rounding)?;
            sides.iter_mut().zip(&part.merged).for_each(|(side, farther)| side.merge(farther));
            let band = Part { rows: Rows::Listed(&near), size: part.size, merged: sides.into() };
            let mut solutions = self.solve_whole(&band, quantiles, &start)?;
            let n_crossed = self.count_crossed(part, &start, &solutions, (reach + rounding, rounding))?;
            let converged = solutions.iter().all(|solution| solution.converged);
            if n_crossed == 0 && converged {
                return Ok(solutions);
            }
            // A solution that only a few rows contradict is far closer than its start was.
            let is_close = 20 * n_crossed < near.len() && converged;
            share *= if is_close && !has_narrowed { 0.4 } else { 2.0 };
            has_narrowed |= is_close;
            start = if is_close { solutions.remove(0).coefficients } else { start };
        }
        self.solve_whole(part, quantiles, &start)
    }

    /// The first quantile without a further reduction, and the others from there.
    fn solve_whole(&self, part: &Part, quantiles: &[f64], start: &[f64]) -> Result<Vec<Solution>> {
        let rows = Vec::from_iter((0..part.rows.len()).map(|i| part.rows.get(i) as u32));
        let first = Program::new(self, part, &rows).solve(quantiles[0], start)?;
        let others = self.context.map(&quantiles[1..], |&quantile| {
            let n_between = (quantile - quantiles[0]).abs() * self.lengths.len() as f64;
            let n_near = 2.0 * (1.5 * n_between + BAND_ERRORS * (n_between * self.rank()).sqrt());
            self.refine(part, &[quantile], first.coefficients.clone(), n_near / rows.len() as f64)
        })?;
        Ok([first].into_iter().chain(others.into_iter().flatten()).collect())
    }

    fn residuals(&self, block: &Block, coefficients: &[f64]) -> [f64; BLOCK_ROWS] {
        let (mut residuals, rows) = ([0.0; BLOCK_ROWS], block.rows());
        block.scores(coefficients, &mut residuals[..rows.len()]);
        (0..rows.len()).for_each(|i| residuals[i] = self.target(rows.get(i)) - residuals[i]);
        residuals
    }

    /// In units of a row's length: the residual that a `share` of the rows are within, and one of rounding.
    fn reach(&self, part: &Part, coefficients: &[f64], share: f64) -> Result<(f64, f64)> {
        let (n_rows, mut random) = (part.rows.len(), generator(0, 0));
        let step = n_rows.div_ceil(SAMPLED_ROWS);
        let rows = Vec::from_iter(
            (0..n_rows / step).map(|k| part.rows.get(k * step + random.random_range(0..step)) as u32),
        );
        let add = |sizes: &mut Vec<f64>, block: &mut Block| {
            let (residuals, rows) = (self.residuals(block, coefficients), block.rows());
            sizes.extend(
                (0..rows.len()).map(|i| (residuals[i] / self.lengths[rows.get(i)]).abs().min(f64::MAX)),
            );
        };
        let mut sizes =
            self.terms.design.pass(&Rows::Listed(&rows), self.context, Vec::new, add, Vec::extend)?;
        let mut at = |share: f64| {
            *sizes.select_nth_unstable_by((share * rows.len() as f64) as usize, f64::total_cmp).1
        };
        let (reach, typical) = (at(share), at(0.75));
        Ok((reach, ROUNDING * if typical < f64::MAX { typical } else { reach }))
    }

    fn divide(&self, part: &Part, coefficients: &[f64], reach: f64) -> Result<Division> {
        let start =
            || Division { near: Vec::new(), sides: [(); 2].map(|()| MergedRow::zeros(coefficients.len())) };
        let add = |division: &mut Division, block: &mut Block| {
            let (residuals, rows) = (self.residuals(block, coefficients), block.rows());
            let mut weights = [[0.0; BLOCK_ROWS]; 2];
            for i in 0..rows.len() {
                let (row, side) = (rows.get(i), usize::from(residuals[i] > 0.0));
                if residuals[i].abs() <= reach * self.lengths[row] {
                    division.near.push(row as u32);
                } else {
                    weights[side][i] = self.weight(row, part);
                    division.sides[side].target += weights[side][i] * self.target(row);
                }
            }
            for (side, weights) in division.sides.iter_mut().zip(&weights) {
                block.add_sums(&weights[..rows.len()], &mut side.cells);
            }
        };
        let merge = |division: &mut Division, more: Division| {
            division.near.extend(more.near);
            division.sides.iter_mut().zip(&more.sides).for_each(|(side, more)| side.merge(more));
        };
        self.terms.design.pass(&part.rows, self.context, start, add, merge)
    }

    /// The rows that were beyond the reach of one fit, and are on the other side of any of the next.
    fn count_crossed(
        &self,
        part: &Part,
        from: &[f64],
        to: &[Solution],
        (reach, rounding): (f64, f64),
    ) -> Result<usize> {
        let add = |count: &mut usize, block: &mut Block| {
            let (before, rows) = (self.residuals(block, from), block.rows());
            for after in to.iter().map(|solution| self.residuals(block, &solution.coefficients)) {
                let has_crossed = |&i: &usize| {
                    let length = || self.lengths[rows.get(i)];
                    before[i] * after[i] < 0.0
                        && before[i].abs() > reach * length()
                        && after[i].abs() > rounding * length()
                };
                *count += (0..rows.len()).filter(has_crossed).count();
            }
        };
        self.terms.design.pass(&part.rows, self.context, || 0, add, |count, more| *count += more)
    }
}
