//! Cross-products without units, and the sweep operator that turns them into regressions.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};

use crate::linalg::moments::Moments;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, Deadline, chunks};
use crate::{Error, Result};

/// A term adds nothing if others leave less than this share of its variance.
pub const ALIASED: f64 = 1e-10;
/// Cross-products cannot tell smaller shares of the target's variance apart, so they all tie.
pub const EXACT_FIT: f64 = 1e-12;
/// Taking a term out of an inverse costs as many digits as its variance inflation factor has.
/// Beyond this one, the inverse is computed afresh.
pub const SAFE_INFLATION: f64 = 1e5;
/// A spread below this share of the mean is the rounding of a constant.
const CONSTANT: f64 = 32.0 * f64::EPSILON;
/// So many sweeps share one pass over a large matrix.
const PANEL: usize = 64;
/// From this many terms, sweeping them all takes long enough that a time limit must interrupt it.
pub const MANY_TERMS: usize = 256;

/// What ends a long operation early. Either gives [`Error::Cancelled`].
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub context: &'a Context,
    pub deadline: Deadline,
}

impl Limits<'_> {
    /// Before work on a matrix of `n_terms`. A small one ignores the deadline.
    #[inline(always)]
    pub fn check(self, n_terms: usize) -> Result<()> {
        match n_terms >= MANY_TERMS && self.deadline.has_passed() {
            true => Err(Error::Cancelled),
            false => self.context.check(),
        }
    }
}

/// The origin and units in which each of a training set's terms, and its target, has length 1.
#[derive(Debug, Clone)]
pub struct Scaling {
    pub centres: Vec<f64>,
    /// 1 for a constant.
    pub lengths: Vec<f64>,
    varies: Vec<bool>,
}

impl Scaling {
    pub fn of(train: &Moments, intercept: bool) -> Self {
        let centres: Vec<f64> = train.means.iter().map(|&mean| if intercept { mean } else { 0.0 }).collect();
        let measure = |(j, (mean, centre)): (usize, (&f64, &f64))| {
            let length = (train.scatter[(j, j)] + train.weight * (mean - centre).powi(2)).sqrt();
            let varies = length > CONSTANT * centre.abs() * train.weight.sqrt();
            (if varies { length } else { 1.0 }, varies)
        };
        let (lengths, varies) = train.means.iter().zip(&centres).enumerate().map(measure).unzip();
        Self { centres, lengths, varies }
    }

    /// What turns a scaled sum of squares of the target into the user's units.
    pub fn target_unit(&self) -> f64 {
        self.lengths[self.lengths.len() - 1].powi(2)
    }

    /// As [`Self::apply`], with exact zeros for the constants.
    pub fn training(&self, train: &Moments) -> Gram {
        let mut gram = self.apply(train);
        for j in (0..gram.size).filter(|&j| !self.varies[j]) {
            gram.set_line(j, &vec![0.0; gram.size]);
        }
        gram
    }

    pub fn apply(&self, moments: &Moments) -> Gram {
        let size = self.centres.len();
        let factors: Vec<f64> = self.lengths.iter().map(|length| length.recip()).collect();
        let gaps: Vec<f64> = (0..size).map(|j| (moments.means[j] - self.centres[j]) * factors[j]).collect();
        let mut cells = Vec::with_capacity(size * size);
        for i in 0..size {
            let line = moments.scatter.col_as_slice(i).iter().zip(&factors).zip(&gaps);
            cells.extend(
                line.map(|((x, factor), gap)| x * factor * factors[i] + moments.weight * gap * gaps[i]),
            );
        }
        Gram { size, cells }
    }
}

/// A symmetric matrix over some terms and, last, the target.
#[derive(Debug, Clone)]
pub struct Gram {
    size: usize,
    cells: Vec<f64>,
}

impl Gram {
    #[inline(always)]
    pub fn n_terms(&self) -> usize {
        self.size - 1
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.cells[i * self.size..][..self.size]
    }

    #[inline(always)]
    pub fn diagonal(&self, i: usize) -> f64 {
        self.cells[i * (self.size + 1)]
    }

    #[inline(always)]
    pub fn target_row(&self) -> &[f64] {
        self.row(self.n_terms())
    }

    /// The target's own cell: what the swept terms leave of its sum of squares.
    #[inline(always)]
    pub fn residual(&self) -> f64 {
        self.diagonal(self.n_terms())
    }

    #[inline(always)]
    fn set_line(&mut self, k: usize, line: &[f64]) {
        self.cells[k * self.size..][..self.size].copy_from_slice(line);
        for (row, &cell) in self.cells.chunks_exact_mut(self.size).zip(line) {
            row[k] = cell;
        }
    }

    /// The listed terms and the target.
    pub fn part(&self, terms: impl IntoIterator<Item = usize>) -> Self {
        let kept: Vec<usize> = terms.into_iter().chain([self.n_terms()]).collect();
        let mut cells = Vec::with_capacity(kept.len() * kept.len());
        for row in kept.iter().map(|&i| self.row(i)) {
            cells.extend(kept.iter().map(|&j| row[j]));
        }
        Self { size: kept.len(), cells }
    }

    /// Without the terms of `span`.
    #[inline(always)]
    pub fn without(&self, span: Range<usize>) -> Self {
        let size = self.size - span.len();
        let mut cells = Vec::with_capacity(size * size);
        for i in (0..span.start).chain(span.end..self.size) {
            cells.extend_from_slice(&self.row(i)[..span.start]);
            cells.extend_from_slice(&self.row(i)[span.end..]);
        }
        Self { size, cells }
    }

    /// Brings term `k` into the regression, or takes it out again.
    ///
    /// With the set S swept, the block of S is −(X'X)⁻¹, its rows hold the coefficients of every
    /// other term on S, and the rest are the cross-products of those terms' residuals.
    #[inline(always)]
    pub fn sweep(&mut self, k: usize) {
        let mut line = self.row(k).to_vec();
        let inverse = line[k].recip();
        for (row, &cell) in self.cells.chunks_exact_mut(self.size).zip(&line) {
            add_scaled(row, -cell * inverse, &line);
        }
        line.iter_mut().for_each(|cell| *cell *= inverse.abs());
        line[k] = -inverse;
        self.set_line(k, &line);
    }

    /// Sweeps the terms of `span` in order, but for those whose pivot `is_aliased`, which it returns.
    #[inline(always)]
    pub fn sweep_all(
        &mut self,
        span: Range<usize>,
        is_aliased: fn(f64) -> bool,
        limits: Limits,
    ) -> Result<Vec<usize>> {
        let mut aliased = Vec::new();
        if span.len() < PANEL {
            for k in span {
                match is_aliased(self.diagonal(k)) {
                    true => aliased.push(k),
                    false => self.sweep(k),
                }
            }
            return Ok(aliased);
        }
        for panel in chunks(span, PANEL) {
            limits.check(self.n_terms())?;
            aliased.extend(self.sweep_panel(panel, is_aliased));
        }
        Ok(aliased)
    }

    /// Delays the sweeps' updates: throughout, the matrix is `cells` − `scaled` · `lines`'.
    fn sweep_panel(&mut self, panel: Range<usize>, is_aliased: fn(f64) -> bool) -> Vec<usize> {
        let mut lines = Mat::<f64>::zeros(self.size, panel.len());
        let (mut scaled, mut aliased) = (lines.clone(), Vec::new());
        for (step, k) in panel.enumerate() {
            let mut line = self.row(k).to_vec();
            (0..step).for_each(|j| add_scaled(&mut line, -scaled[(k, j)], lines.col_as_slice(j)));
            if is_aliased(line[k]) {
                aliased.push(k);
                continue;
            }
            let inverse = line[k].recip();
            lines.col_as_slice_mut(step).copy_from_slice(&line);
            add_scaled(scaled.col_as_slice_mut(step), inverse, &line);
            lines.row_mut(k).fill(0.0);
            scaled.row_mut(k).fill(0.0);
            line.iter_mut().for_each(|cell| *cell *= inverse.abs());
            line[k] = -inverse;
            self.set_line(k, &line);
        }
        let cells = MatMut::from_column_major_slice_mut(&mut self.cells, self.size, self.size);
        matmul(cells, Accum::Add, &scaled, lines.transpose(), -1.0, Par::Seq);
        aliased
    }

    /// Applies to held-out cross-products the change of basis that `train.sweep(k)` is about to
    /// make. [`Self::residual`] is then the held-out error of the training fit.
    #[inline(always)]
    pub fn follow(&mut self, train: &Self, k: usize) {
        let inverse = train.diagonal(k).recip();
        let slopes: Vec<f64> = train.row(k).iter().map(|cell| cell * inverse).collect();
        let before = self.row(k).to_vec();
        let mut after = before.clone();
        add_scaled(&mut after, -before[k], &slopes);
        for (i, row) in self.cells.chunks_exact_mut(self.size).enumerate() {
            for ((cell, slope), before) in row.iter_mut().zip(&slopes).zip(&before) {
                *cell -= slopes[i] * before + after[i] * slope;
            }
        }
        after.iter_mut().for_each(|cell| *cell *= inverse.abs());
        after[k] = before[k] * inverse * inverse;
        self.set_line(k, &after);
    }

    /// After the terms of `span` are swept, and without them.
    #[inline(always)]
    pub fn eliminated(mut self, span: Range<usize>, limits: Limits) -> Result<Self> {
        self.sweep_all(span.clone(), |_| false, limits)?;
        Ok(self.without(span))
    }

    /// Writes M⁻¹m to `solution[span]` and returns m'M⁻¹m, where M is the block of `span` and m is
    /// its part of the target's row: by how much sweeping `span` would lower [`Self::residual`].
    #[inline(always)]
    pub fn solve(&self, span: Range<usize>, solution: &mut [f64], limits: Limits) -> Result<f64> {
        let right = self.target_row();
        if span.len() == 1 {
            solution[span.start] = right[span.start] / self.diagonal(span.start);
        } else {
            let mut block = self.part(span.clone());
            block.sweep_all(0..span.len(), |_| false, limits)?;
            let sign = self.diagonal(span.start).signum();
            span.clone().zip(block.target_row()).for_each(|(j, cell)| solution[j] = sign * cell);
        }
        Ok(span.map(|j| solution[j] * right[j]).sum())
    }
}
