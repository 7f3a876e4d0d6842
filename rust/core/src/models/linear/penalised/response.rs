//! The target and its loss, a block of rows at a time. A block's scores lie output after output.

use std::borrow::Cow;
use std::ops::Range;

use super::{PenaltySettings, Problem};
use crate::data::Weights;
use crate::family::{Likelihood, TargetTotals, softmax_by_class};
use crate::runtime::chunks;
use crate::runtime::simd::{add_scaled, dot, vectorised};

const BLOCK_ROWS: usize = 1024;

pub struct BlockLoss<'a> {
    likelihood: Likelihood,
    target: Cow<'a, [f64]>,
    offsets: Option<&'a [f64]>,
    /// Taken off a squared-error target, so that a large level costs no digits.
    pub level: f64,
    /// The intercepts of a model without terms; with offsets, near them.
    pub start: Vec<f64>,
    /// The sizes of the numbers whose differences are a row's loss and its slope, which bound their rounding.
    pub loss_size: f64,
    pub slope_size: f64,
    /// As [`crate::family::Link::unit`]. It is infinite where no change in a score changes the curvature.
    score_unit: f64,
}

/// Row weights that sum to 1.
#[derive(Clone, Copy)]
pub struct RelativeWeights<'a> {
    weights: Weights<'a>,
    pub total: f64,
}

impl<'a> RelativeWeights<'a> {
    pub fn new(weights: Weights<'a>, n_rows: usize) -> Self {
        Self { weights, total: weights.0.map_or(n_rows as f64, |weights| weights.iter().sum()) }
    }

    pub fn of(&self, rows: Range<usize>) -> Vec<f64> {
        let unit = self.total.recip();
        match self.weights.0 {
            Some(weights) => weights[rows].iter().map(|weight| weight * unit).collect(),
            None => vec![unit; rows.len()],
        }
    }

    fn mean(&self, n_rows: usize, value: impl Fn(usize) -> f64) -> f64 {
        (0..n_rows).map(|row| self.weights.get(row) * value(row)).sum::<f64>() / self.total
    }
}

impl<'a> BlockLoss<'a> {
    pub fn new(problem: Problem<'a>, settings: &PenaltySettings, shares: RelativeWeights) -> Self {
        let (target, offsets, likelihood) = (problem.sample.target, problem.offsets, settings.family);
        let mut response = Self {
            likelihood,
            target: Cow::Borrowed(target),
            offsets,
            level: 0.0,
            start: Vec::new(),
            loss_size: 1.0,
            slope_size: 0.0,
            score_unit: 1.0,
        };
        let Likelihood::Single(family) = likelihood else {
            let share =
                |class: usize| shares.mean(target.len(), |row| f64::from(target[row] == class as f64));
            let logs =
                Vec::from_iter((0..likelihood.n_outputs()).map(|k| share(k).max(f64::MIN_POSITIVE).ln()));
            return Self { start: logs.iter().map(|log| log - logs[logs.len() - 1]).collect(), ..response };
        };
        let totals = TargetTotals::of(target, shares.weights, offsets);
        if settings.is_quadratic() {
            if settings.fit_intercept {
                let first = (0..target.len())
                    .find(|&row| shares.weights.get(row) > 0.0)
                    .map_or(0.0, |row| target[row]);
                response.level = first + shares.mean(target.len(), |row| target[row] - first);
                response.target = target.iter().map(|y| y - response.level).collect();
            }
            let start = vec![-totals.offset / totals.weight];
            return Self { start, loss_size: 0.0, score_unit: f64::INFINITY, ..response };
        }
        let size = totals.size / totals.weight;
        let (mean, slope, _) = family.link().at(family.start(&totals.without_offsets()));
        let room = (family.description().targets.high - size).max(0.0);
        let per_variance = size.min(room) / family.variance(mean);
        Self {
            start: vec![family.start(&totals)],
            loss_size: size * per_variance + f64::from(family.description().is_discrete),
            slope_size: slope.abs() * per_variance,
            score_unit: family.link().unit(size),
            ..response
        }
    }

    /// The mean loss of a perfect fit, from which a deviance counts.
    pub fn least_loss(&self, shares: RelativeWeights) -> f64 {
        let Likelihood::Single(family) = self.likelihood else { return 0.0 };
        let of_block = |rows: Range<usize>| {
            let mut losses = vec![0.0; rows.len()];
            family.least_losses(&self.target[rows.clone()], &mut losses);
            dot(&losses, &shares.of(rows))
        };
        chunks(0..self.target.len(), BLOCK_ROWS).map(of_block).sum()
    }

    /// The largest change in a score that bears on the curvature, in its unit. For classes, only gaps do.
    pub fn largest_change(&self, before: &[f64], after: &[f64]) -> f64 {
        let n_rows = before.len() / self.likelihood.n_outputs();
        let larger = |most: f64, change: f64| if change.abs() > most { change.abs() } else { most };
        let changes = || after.iter().zip(before).map(|(new, old)| new - old);
        match self.likelihood {
            Likelihood::Single(_) if self.score_unit.is_infinite() => 0.0,
            Likelihood::Single(_) => changes().fold(0.0, larger) / self.score_unit,
            Likelihood::Multinomial(_) => changes()
                .zip(changes().take(n_rows).cycle())
                .map(|(own, first)| own - first)
                .fold(0.0, larger),
        }
    }

    /// The block's share of the mean loss. `slopes` gets its derivative in each score.
    pub fn loss(&self, rows: Range<usize>, shares: &[f64], scores: &[f64], slopes: &mut [f64]) -> f64 {
        if let Likelihood::Single(family) = self.likelihood {
            let mut buffer = vec![0.0; 2 * rows.len()];
            let (losses, hessians) = buffer.split_at_mut(rows.len());
            let scores = self.with_offsets(rows.clone(), scores);
            family.derivatives(&scores, &self.target[rows], [losses, slopes, hessians]);
            return vectorised!(|| {
                slopes.iter_mut().zip(shares).for_each(|(slope, share)| *slope *= share);
                dot(losses, shares)
            });
        }
        let mut losses = softmax_by_class(rows.len(), scores, slopes);
        for (i, &class) in self.target[rows.clone()].iter().enumerate() {
            let own = class as usize * rows.len() + i;
            losses[i] -= scores[own];
            slopes[own] -= 1.0;
        }
        for slopes in slopes.chunks_mut(rows.len()) {
            slopes.iter_mut().zip(shares).for_each(|(slope, share)| *slope *= share);
        }
        dot(&losses, shares)
    }

    /// The second derivative of each row's loss; for classes, the probabilities that it is made of.
    pub fn curvatures(&self, rows: Range<usize>, scores: &[f64], out: &mut [f64]) {
        match self.likelihood {
            Likelihood::Single(family) => {
                let (mut losses, mut slopes) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
                let scores = self.with_offsets(rows.clone(), scores);
                family.derivatives(&scores, &self.target[rows], [&mut losses, &mut slopes, out]);
            }
            Likelihood::Multinomial(_) => drop(softmax_by_class(rows.len(), scores, out)),
        }
    }

    fn with_offsets<'s>(&self, rows: Range<usize>, scores: &'s [f64]) -> Cow<'s, [f64]> {
        let mut scores = Cow::Borrowed(scores);
        if let Some(offsets) = self.offsets {
            add_scaled(scores.to_mut(), 1.0, &offsets[rows]);
        }
        scores
    }
}
