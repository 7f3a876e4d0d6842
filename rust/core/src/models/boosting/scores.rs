//! A shard's scores, and the loss and its derivatives at them.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

/// The trees of one round's outputs may grow at once, and each then locks only its own scores.
pub struct Scores<'a> {
    pub targets: Targets<'a>,
    loss: BoostingLoss,
    units: TargetScale,
    by_output: Vec<Mutex<Vec<f64>>>,
    /// With several outputs, a round and each row's ln Σ exp(score) as it began.
    normalisers: Mutex<Option<(usize, Arc<Vec<f64>>)>>,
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
        let starting_at =
            |score: &f64| Vec::from_iter(targets.in_training(units).map(|(.., offset)| score + offset));
        let by_output = base.iter().map(starting_at).map(Mutex::new).collect();
        Self { targets, loss, units, by_output, normalisers: Mutex::default(), fixed }
    }

    pub fn n_rows(&self) -> usize {
        self.targets.target.len()
    }

    pub fn of_output(&self, output: usize) -> MutexGuard<'_, Vec<f64>> {
        self.by_output[output].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn residuals(&self) -> Vec<f64> {
        let (mut residuals, units) = (self.of_output(0).clone(), self.units);
        vectorised!(|| {
            for (residual, &y) in residuals.iter_mut().zip(self.targets.target) {
                *residual = units.of(y) - *residual;
            }
        });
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
        &self,
        round: usize,
        output: usize,
        mut take: impl FnMut(Range<usize>, &[f64], &[f64]),
    ) -> Totals {
        let (normalisers, all_scores) = (self.normalisers(round), self.of_output(output));
        let (normalisers, all_scores) = (&normalisers[..], &all_scores[..]);
        let mut totals = if output == 0 { self.fixed } else { Totals::default() };
        let mut blocks = [[0.0; BLOCK_ROWS]; 6];
        // Each has a partial sum for every place in a block.
        let [mut held_out_losses, mut training_losses, mut curvature, mut squared_slopes] =
            [[0.0; BLOCK_ROWS]; 4];
        for rows in chunks(0..self.n_rows(), BLOCK_ROWS) {
            let [losses, slopes, curvatures, shifted, target, weights] = &mut blocks;
            let (losses, slopes) = (&mut losses[..rows.len()], &mut slopes[..rows.len()]);
            let curvatures = &mut curvatures[..rows.len()];
            prefetch_all(&all_scores[rows.end..]);
            prefetch_all(&self.targets.target[rows.end..]);
            prefetch_all(normalisers.get(rows.end..).unwrap_or_default());
            let mut scores = &all_scores[rows.clone()];
            if let Some(normalisers) = normalisers.get(rows.clone()) {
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

    /// Empty for a single output. The round's first caller finds them, before any of its trees is added.
    #[inline(always)]
    fn normalisers(&self, round: usize) -> Arc<Vec<f64>> {
        let mut known = self.normalisers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, normalisers)) =
            known.as_ref().filter(|(of, _)| *of == round || self.by_output.len() == 1)
        {
            return normalisers.clone();
        }
        let mut all = known.take().map(|(_, earlier)| Arc::unwrap_or_clone(earlier)).unwrap_or_default();
        all.resize(if self.by_output.len() > 1 { self.n_rows() } else { 0 }, 0.0);
        let by_output = Vec::from_iter((0..self.by_output.len()).map(|output| self.of_output(output)));
        for (rows, tops) in chunks(0..all.len(), BLOCK_ROWS).zip(all.chunks_mut(BLOCK_ROWS)) {
            let mut totals = [0.0; BLOCK_ROWS];
            tops.fill(f64::NEG_INFINITY);
            for scores in &by_output {
                prefetch_all(&scores[rows.end..]);
                tops.iter_mut().zip(&scores[rows.clone()]).for_each(|(top, score)| *top = top.max(*score));
            }
            for scores in &by_output {
                for ((total, top), score) in totals.iter_mut().zip(&*tops).zip(&scores[rows.clone()]) {
                    *total += exp(score - top);
                }
            }
            tops.iter_mut().zip(&totals).for_each(|(top, &total)| *top += LN_2 * log2(total));
        }
        known.insert((round, Arc::new(all))).1.clone()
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
