//! A shard's scores, and the loss and its derivatives at them.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::rows::{RowParams, Totals};
use crate::data::{Sample, Weights};
use crate::family::elementary::exp;
use crate::runtime::simd::{add_scaled, sum, vectorised};
use crate::runtime::{chunks, prefetch};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};
use crate::solve::splits::criterion::log2;

pub const BLOCK_ROWS: usize = 128;
const TRAINING: usize = 0;
const HELD_OUT: usize = 1;

/// How often a row counts in training, and among the held-out rows.
pub type RowCounts = [u16; 2];

/// Some rows' targets, and how much each counts.
pub struct Targets<'a> {
    pub target: &'a [f64],
    pub weights: Weights<'a>,
    offsets: Option<&'a [f64]>,
    /// If empty, every row trains once.
    pub copies: Vec<RowCounts>,
}

impl<'a> Targets<'a> {
    pub fn of(sample: Sample<'a>, offsets: Option<&'a [f64]>, copies: Vec<RowCounts>) -> Self {
        Self { target: sample.target, weights: sample.weights, offsets, copies }
    }

    pub fn within(&self, rows: Range<usize>) -> Self {
        Self {
            target: &self.target[rows.clone()],
            weights: Weights(self.weights.0.map(|weights| &weights[rows.clone()])),
            offsets: self.offsets.map(|offsets| &offsets[rows.clone()]),
            copies: self.copies.get(rows).unwrap_or_default().to_vec(),
        }
    }

    #[inline(always)]
    pub fn training_weight(&self, row: usize) -> f64 {
        self.weight(row, TRAINING)
    }

    /// Each row's scaled target, its weight in training, and its scaled offset.
    pub fn in_training(&self, units: TargetScale) -> impl Iterator<Item = (f64, f64, f64)> {
        let offset = move |row: usize| self.offsets.map_or(0.0, |offsets| offsets[row] / units.score_factor);
        self.target
            .iter()
            .enumerate()
            .map(move |(row, &y)| (units.of(y), self.training_weight(row), offset(row)))
    }

    #[inline(always)]
    fn weight(&self, row: usize, side: usize) -> f64 {
        self.weights.get(row) * f64::from(self.copies.get(row).unwrap_or(&[1, 0])[side])
    }

    /// One side's weights, unless they are all 1. The held-out side needs `copies`.
    #[inline(always)]
    fn block<'s>(&'s self, rows: Range<usize>, side: usize, buffer: &'s mut [f64]) -> Option<&'s [f64]> {
        let weights = self.weights.0.map(|weights| &weights[rows.clone()]);
        let Some(copies) = self.copies.get(rows) else { return weights };
        buffer.iter_mut().zip(copies).for_each(|(cell, copies)| *cell = f64::from(copies[side]));
        buffer.iter_mut().zip(weights.unwrap_or_default()).for_each(|(cell, weight)| *cell *= weight);
        Some(&buffer[..copies.len()])
    }
}

pub struct Scores<'a> {
    pub targets: Targets<'a>,
    loss: BoostingLoss,
    units: TargetScale,
    /// Outputs × rows.
    scores: Vec<f64>,
    /// With several outputs, each row's ln Σ exp(score) as the round `normalised_round` began.
    normalisers: Vec<f64>,
    normalised_round: Option<usize>,
    /// The part of the first output's totals that no score changes.
    fixed: Totals,
}

impl<'a> Scores<'a> {
    pub fn new(targets: Targets<'a>, row_params: &RowParams) -> Self {
        let (&RowParams { loss, units, ref base, .. }, n_rows) = (row_params, targets.target.len());
        let mut fixed = Totals::default();
        for rows in chunks(0..n_rows, BLOCK_ROWS) {
            let scaled = Vec::from_iter(targets.target[rows.clone()].iter().map(|&y| units.of(y)));
            let mut least_losses = vec![0.0; rows.len()];
            loss.least_losses(&scaled, &mut least_losses);
            for (row, least_loss) in rows.zip(least_losses) {
                for side in [TRAINING, HELD_OUT] {
                    fixed.weights[side] += targets.weight(row, side);
                    fixed.losses[side] -= targets.weight(row, side) * least_loss;
                }
            }
        }
        let mut scores = Vec::with_capacity(base.len() * n_rows);
        base.iter()
            .for_each(|&score| scores.extend(targets.in_training(units).map(|(.., offset)| score + offset)));
        let normalisers = vec![0.0; if base.len() > 1 { n_rows } else { 0 }];
        Self { targets, loss, units, scores, normalisers, normalised_round: None, fixed }
    }

    pub fn n_rows(&self) -> usize {
        self.targets.target.len()
    }

    pub fn of_output(&mut self, output: usize) -> &mut [f64] {
        let n_rows = self.n_rows();
        &mut self.scores[output * n_rows..][..n_rows]
    }

    pub fn residuals(&self) -> Vec<f64> {
        let (mut residuals, units) = (self.scores[..self.n_rows()].to_vec(), self.units);
        vectorised(
            #[inline(always)]
            || {
                for (residual, &y) in residuals.iter_mut().zip(self.targets.target) {
                    *residual = units.of(y) - *residual;
                }
            },
        );
        residuals
    }

    /// Those of one side's rows, with their weights.
    pub fn all_residuals(&self, held_out: bool) -> impl Iterator<Item = (f64, f64)> {
        let side = if held_out { HELD_OUT } else { TRAINING };
        let all = self
            .residuals()
            .into_iter()
            .enumerate()
            .map(move |(row, residual)| (residual, self.targets.weight(row, side)));
        all.filter(|&(_, weight)| weight > 0.0)
    }

    /// Hands `take` the slopes and curvatures of one block of rows after another.
    #[inline(always)]
    pub fn differentiate(
        &mut self,
        round: usize,
        output: usize,
        mut take: impl FnMut(Range<usize>, &[f64], &[f64]),
    ) -> Totals {
        let is_new_round = self.normalised_round.replace(round) != Some(round);
        let mut totals = if output == 0 { self.fixed } else { Totals::default() };
        let mut blocks = [[0.0; BLOCK_ROWS]; 6];
        // Each has a partial sum for every place in a block.
        let [mut held_out_losses, mut training_losses, mut curvature, mut squared_slopes] =
            [[0.0; BLOCK_ROWS]; 4];
        for rows in chunks(0..self.n_rows(), BLOCK_ROWS) {
            let [losses, slopes, curvatures, shifted, target, weights] = &mut blocks;
            let (losses, slopes) = (&mut losses[..rows.len()], &mut slopes[..rows.len()]);
            let curvatures = &mut curvatures[..rows.len()];
            if is_new_round && !self.normalisers.is_empty() {
                self.normalise(rows.clone());
            }
            prefetch_all(&self.scores[output * self.n_rows() + rows.end..]);
            prefetch_all(&self.targets.target[rows.end..]);
            prefetch_all(self.normalisers.get(rows.end..).unwrap_or_default());
            let mut scores = &self.scores[output * self.n_rows()..][rows.clone()];
            if let Some(normalisers) = self.normalisers.get(rows.clone()) {
                for ((shifted, score), normaliser) in shifted.iter_mut().zip(scores).zip(normalisers) {
                    *shifted = score - normaliser;
                }
                scores = &shifted[..rows.len()];
            }
            for (target, &y) in target.iter_mut().zip(&self.targets.target[rows.clone()]) {
                *target = self.units.of(y);
            }
            self.loss.evaluate(output, scores, target, [losses, slopes, curvatures]);
            slopes.iter_mut().for_each(|gradient| *gradient = -*gradient);
            if !self.targets.copies.is_empty() {
                let held_out = self.targets.block(rows.clone(), HELD_OUT, weights);
                add_weighted(&mut held_out_losses, losses, held_out);
            }
            let training = self.targets.block(rows.clone(), TRAINING, weights);
            add_weighted(&mut training_losses, losses, training);
            add_weighted(&mut curvature, curvatures, training);
            losses.iter_mut().zip(&*slopes).for_each(|(square, slope)| *square = slope * slope);
            add_weighted(&mut squared_slopes, losses, training);
            take(rows, slopes, curvatures);
        }
        totals.losses[HELD_OUT] += sum(&held_out_losses);
        totals.losses[TRAINING] += sum(&training_losses);
        Totals { curvature: sum(&curvature), squared_slopes: sum(&squared_slopes), ..totals }
    }

    #[inline(always)]
    fn normalise(&mut self, rows: Range<usize>) {
        let n_rows = self.n_rows();
        let (tops, mut totals) = (&mut self.normalisers[rows.clone()], [0.0; BLOCK_ROWS]);
        tops.fill(f64::NEG_INFINITY);
        for scores in self.scores.chunks(n_rows) {
            prefetch_all(&scores[rows.end..]);
            tops.iter_mut().zip(&scores[rows.clone()]).for_each(|(top, score)| *top = top.max(*score));
        }
        for scores in self.scores.chunks(n_rows) {
            for ((total, top), score) in totals.iter_mut().zip(&*tops).zip(&scores[rows.clone()]) {
                *total += exp(score - top);
            }
        }
        tops.iter_mut().zip(&totals).for_each(|(top, &total)| *top += LN_2 * log2(total));
    }
}

#[inline(always)]
fn add_weighted(sums: &mut [f64], values: &[f64], weights: Option<&[f64]>) {
    match weights {
        Some(weights) => {
            for ((sum, value), weight) in sums.iter_mut().zip(values).zip(weights) {
                *sum += value * weight;
            }
        }
        None => add_scaled(sums, 1.0, values),
    }
}

/// Asks for the first block of `values`, to arrive while the present one is worked on.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    if let Some(block) = values.first_chunk::<BLOCK_ROWS>() {
        (0..size_of_val(block) / 64).for_each(|line| prefetch(block.as_ptr().wrapping_byte_add(64 * line)));
    }
}
