//! The likelihood of censored lifetimes in a location-scale family.
//!
//! Its parameters are γ = coefficients / scale and then α = 1 / scale. In these, z = α·y − γ'x is
//! linear and the loss is convex (Burridge 1981), so that Newton's method needs no good start.

use super::Distribution;
use crate::data::{Rows, Weights};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products};
use crate::runtime::simd::{add_scaled, dot, sum, vectorised};
use crate::runtime::{Context, chunks};
use crate::solve::newton::Derivatives;
use crate::{Result, ensure};

pub type PerRow = [f64; BLOCK_ROWS];
/// Each row's lower bound, event and upper bound.
pub type Bounds<'a> = (&'a [f64], &'a [f64], Option<&'a [f64]>);
const TASK_ROWS: usize = 1 << 15;
/// Bounds that are nearer than this share of their size are one time.
const NARROWEST: f64 = 1e-9;

/// What is known of each life, on the scale where its distribution has a location.
pub struct Lifetimes {
    pub distribution: Distribution,
    is_log: bool,
    /// The time of failure or of censoring, or the lower bound; the upper bound if there is no other.
    pub values: Vec<f64>,
    /// 1 for a failure at a known time, and otherwise 0.
    pub exact: Vec<f64>,
    /// Empty without upper bounds. An interval's width; −∞ without a lower bound, and 0 for no interval.
    pub widths: Vec<f64>,
}

/// For each row, the loss with its derivatives in z, and those in α at a fixed z.
pub struct Evaluation {
    pub z: PerRow,
    pub loss: PerRow,
    pub gradient: PerRow,
    pub hessian: PerRow,
    alpha_gradient: PerRow,
    mixed_hessian: PerRow,
    alpha_hessian: PerRow,
}

impl Lifetimes {
    /// A life with an `event` of 1 ended between `lower` and `upper`, or by default at `lower`.
    pub fn new(
        (distribution, is_log): (Distribution, bool),
        (lower, event, upper): Bounds,
        context: &Context,
    ) -> Result<Self> {
        let n_rows = lower.len();
        ensure!(
            event.len() == n_rows && upper.is_none_or(|upper| upper.len() == n_rows),
            "event and upper need a value for each row"
        );
        let (scaled, mut values) = (|time: f64| if is_log { time.ln() } else { time }, lower.to_vec());
        context.for_each(values.chunks_mut(TASK_ROWS), |part| {
            part.iter_mut().for_each(|time| *time = scaled(*time));
        })?;
        let (mut exact, mut widths) = (event.to_vec(), vec![0.0; upper.map_or(0, <[f64]>::len)]);
        for (row, &high) in upper.unwrap_or_default().iter().enumerate() {
            if event[row] > 0.0 && high - lower[row] > NARROWEST * high.abs() {
                (exact[row], widths[row]) = (0.0, scaled(high) - values[row]);
                if values[row] == f64::NEG_INFINITY {
                    (values[row], widths[row]) = (scaled(high), f64::NEG_INFINITY);
                }
            }
        }
        ensure!(values.iter().all(|value| value.is_finite()), "every lifetime needs a finite bound above 0");
        Ok(Self { distribution, is_log, values, exact, widths })
    }

    pub fn has_ended(&self, row: usize) -> bool {
        self.exact[row] > 0.0 || self.widths.get(row).is_some_and(|&width| width != 0.0)
    }

    /// What a density in time has beyond that of the values, as a loss.
    pub fn change_of_scale(&self, row: usize) -> f64 {
        if self.is_log { self.exact[row] * self.values[row] } else { 0.0 }
    }

    /// At z = α · value − score.
    #[inline(always)]
    pub fn evaluate(&self, rows: &Rows, scores: &[f64], alpha: f64) -> Evaluation {
        let (n, zeros) = (rows.len(), [0.0; BLOCK_ROWS]);
        let (z, exact) = (read(&self.values, rows), read(&self.exact, rows));
        let mut found = Evaluation {
            z,
            loss: zeros,
            gradient: zeros,
            hessian: zeros,
            alpha_gradient: exact.map(|exact| -exact / alpha),
            mixed_hessian: zeros,
            alpha_hessian: exact.map(|exact| exact / (alpha * alpha)),
        };
        found.z.iter_mut().zip(&scores[..n]).for_each(|(z, score)| *z = alpha * *z - score);
        let points = [&mut found.loss[..n], &mut found.gradient[..n], &mut found.hessian[..n]];
        self.distribution.evaluate(&found.z[..n], &exact[..n], points);
        add_scaled(&mut found.loss, -alpha.ln(), &exact);
        for i in (0..n).filter(|_| !self.widths.is_empty()) {
            let width = self.widths[rows.get(i)];
            if width != 0.0 {
                let (point, width) = (self.distribution.interval(found.z[i], alpha * width), width.max(0.0));
                (found.loss[i], found.gradient[i]) = (point.in_z.value, point.in_z.gradient);
                (found.hessian[i], found.alpha_gradient[i]) =
                    (point.in_z.hessian, width * point.width_gradient);
                found.mixed_hessian[i] = width * point.mixed_hessian;
                found.alpha_hessian[i] = width * width * point.width_hessian;
            }
        }
        found
    }

    /// For each row: its log-likelihood; the loss's gradient in the location and in ln(scale); and the
    /// upper triangle C, row after row, where C'C is its part of the information in those two.
    pub fn by_row(&self, locations: &[f64], scale: f64, context: &Context) -> Result<Vec<[f64; 6]>> {
        ensure!(locations.len() == self.values.len(), "every lifetime needs a location");
        let (alpha, mut rows) = (scale.recip(), Vec::with_capacity(locations.len()));
        for block in chunks(0..locations.len(), BLOCK_ROWS) {
            context.check()?;
            let scores = Vec::from_iter(locations[block.clone()].iter().map(|location| alpha * location));
            let found = self.evaluate(&Rows::Span(block.clone()), &scores, alpha);
            rows.extend(block.enumerate().map(|(i, row)| {
                let (z, root) = (found.z[i], found.hessian[i].max(0.0).sqrt());
                let shared = if root > 0.0 { alpha * found.mixed_hessian[i] / root } else { 0.0 };
                [
                    -found.loss[i] - self.change_of_scale(row),
                    -alpha * found.gradient[i],
                    -z * found.gradient[i] - alpha * found.alpha_gradient[i],
                    alpha * root,
                    z * root + shared,
                    (alpha * alpha * found.alpha_hessian[i] - shared * shared).max(0.0).sqrt(),
                ]
            }));
        }
        Ok(rows)
    }
}

#[inline(always)]
fn read(values: &[f64], rows: &Rows) -> PerRow {
    let mut cells = [0.0; BLOCK_ROWS];
    match rows {
        Rows::Span(span) => cells[..span.len()].copy_from_slice(&values[span.clone()]),
        Rows::Listed(rows) => {
            cells.iter_mut().zip(*rows).for_each(|(cell, &row)| *cell = values[row as usize])
        }
    }
    cells
}

#[derive(Clone, Copy)]
pub struct Likelihood<'a> {
    pub design: &'a Design<'a>,
    pub lifetimes: &'a Lifetimes,
    pub weights: Weights<'a>,
}

impl Likelihood<'_> {
    pub fn all_rows(&self) -> Rows<'static> {
        Rows::Span(0..self.lifetimes.values.len())
    }

    pub fn derivatives(&self, parameters: &[f64], rows: &Rows, context: &Context) -> Result<Derivatives> {
        let (width, alpha) = (self.design.width(), parameters[self.design.width()]);
        if alpha <= 0.0 {
            return Ok(Derivatives::outside_domain(width + 1));
        }
        // The sums are the gradient, the Hessian's last row, and the loss.
        let add = |sums: &mut [f64], products: &mut Products, block: &mut Block| {
            let (rows, mut scores) = (block.rows(), [0.0; BLOCK_ROWS]);
            block.scores(&parameters[..width], &mut scores);
            let ([slopes, curvatures, mixed], [alpha_gradient, alpha_hessian, loss]) =
                vectorised!(|| self.weighted(&rows, self.lifetimes.evaluate(&rows, &scores, alpha)));
            block.add_sums(&slopes, &mut sums[..width]);
            block.add_sums(&mixed, &mut sums[width + 1..][..width]);
            block.add_products(Some(&curvatures), products);
            sums[width] += alpha_gradient;
            add_scaled(&mut sums[2 * width + 1..], 1.0, &[alpha_hessian, loss]);
        };
        let (sums, mut hessian) = self.design.sums_and_products(rows, 2 * width + 3, context, add)?;
        hessian.resize_with(width + 1, width + 1, |_, j| sums[width + 1 + j]);
        Ok(Derivatives { loss: sums[2 * width + 2], gradient: sums[..=width].to_vec(), hessian })
    }

    /// Each row's derivatives in its score, twice, and in that and α; then the sums of those in α alone
    /// and of the loss.
    #[inline(always)]
    fn weighted(&self, rows: &Rows, mut found: Evaluation) -> ([PerRow; 3], [f64; 3]) {
        let y = read(&self.lifetimes.values, rows);
        let weights = self.weights.0.map_or([1.0; BLOCK_ROWS], |weights| read(weights, rows));
        for i in 0..BLOCK_ROWS {
            let mixed = found.hessian[i] * y[i] + found.mixed_hessian[i];
            found.alpha_gradient[i] += found.gradient[i] * y[i];
            found.alpha_hessian[i] =
                weights[i] * (found.alpha_hessian[i] + (mixed + found.mixed_hessian[i]) * y[i]);
            found.mixed_hessian[i] = -weights[i] * mixed;
            found.gradient[i] *= -weights[i];
            found.hessian[i] *= weights[i];
        }
        let totals =
            [dot(&found.alpha_gradient, &weights), sum(&found.alpha_hessian), dot(&found.loss, &weights)];
        ([found.gradient, found.hessian, found.mixed_hessian], totals)
    }
}
