//! The loss of a leaf, as a whole number.
//!
//! Sums over rows are whole numbers below 2⁵³, so they are exact in any order. A tree's cost then
//! depends only on the rows in each leaf: ties are true ties, and bounds need no tolerance.

use super::stumps::{Batch, Losses};
use crate::data::{Sample, standardise};
use crate::runtime::simd::add_scaled;
use crate::solve::splits::task::has_whole_weights;

pub type Cost = i64;

/// Above every cost, and safe to add to one.
pub const UNBOUNDED: Cost = 1 << 61;

/// What the search knows of the target. A point stands for rows that no split can separate.
pub trait Measure: Sync + Sized {
    /// Each statistic of `N` groups of points.
    type Sums<const N: usize>: AsRef<[[f64; N]]> + AsMut<[[f64; N]]> + Clone + Sync;

    /// The least leaf penalty, which keeps a split from winning by rounding alone.
    const LEAST_PENALTY: Cost;

    fn new(sample: Sample, point_of_row: &[u32], n_points: usize) -> Self;

    /// Rows share a point only if they agree in this.
    fn kind(target: f64) -> u32;

    /// The cost that stands for an objective of 1.
    fn scale(&self) -> f64;

    fn zeros<const N: usize>(&self) -> Self::Sums<N>;

    /// Adds the point to the groups whose `share` is 1. Every other share is 0.
    fn add<const N: usize>(&self, sums: &mut Self::Sums<N>, point: usize, share: &[f64; N]);

    /// The loss of each group as a leaf, given `sum(statistic, group)`.
    fn loss<const N: usize>(&self, sum: impl Fn(usize, usize) -> f64) -> [f64; N];

    /// The most that a point can add to the loss of a tree that was fitted without it.
    fn slack(&self, point: usize) -> Cost;

    /// Shares among inseparable `points` a loss that every tree has.
    fn share_floor(&self, points: &[u32], floors: &mut [Cost]);

    /// The best stumps on both sides of a batch of cuts, with no limit on leaf size.
    fn stumps(&self, batch: &Batch) -> Losses {
        batch.by_sums(self, None)
    }
}

/// The power of two that brings `total` just below 2^`bits`.
fn scaling(total: f64, bits: i32) -> f64 {
    2f64.powi(bits - 1 - total.log2().floor() as i32)
}

/// Each row's weight. Fractional ones are divided by their largest, so that any can be scaled up.
fn weights(sample: Sample) -> (Vec<f64>, bool) {
    let mut weights = sample.row_weights();
    let are_whole = has_whole_weights(sample) && sample.total_weight() < 1e14;
    if !are_whole {
        let largest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= largest);
    }
    (weights, are_whole)
}

/// The weight outside the commonest class.
pub struct Errors {
    pub n_classes: usize,
    pub classes: Vec<u32>,
    /// Negative in class 0, so that with two classes one running sum tells which leads.
    pub signed_weights: Vec<i64>,
    /// The cost of an error of weight 1. Whole weights stay small, to fit narrow vector lanes.
    pub unit: Cost,
}

impl Errors {
    const BITS: i32 = 50;

    #[inline(always)]
    pub fn weight(&self, point: usize) -> i64 {
        self.signed_weights[point].abs()
    }
}

impl Measure for Errors {
    type Sums<const N: usize> = Vec<[f64; N]>;

    const LEAST_PENALTY: Cost = 0;

    fn new(sample: Sample, point_of_row: &[u32], n_points: usize) -> Self {
        let (weights, are_whole) = weights(sample);
        let scaling = scaling(weights.iter().sum(), Self::BITS);
        let (unit, per_weight) = if are_whole { (scaling, 1.0) } else { (1.0, scaling) };
        let (mut classes, mut signed_weights) = (vec![0; n_points], vec![0; n_points]);
        for ((&point, &class), weight) in point_of_row.iter().zip(sample.target).zip(weights) {
            let weight = (weight * per_weight).round() as i64;
            classes[point as usize] = class as u32;
            signed_weights[point as usize] += if class == 0.0 { -weight } else { weight };
        }
        let n_classes = classes.iter().max().map_or(0, |&last| last as usize + 1);
        Self { n_classes, classes, signed_weights, unit: unit as Cost }
    }

    fn kind(target: f64) -> u32 {
        target as u32
    }

    fn scale(&self) -> f64 {
        (0..self.classes.len()).map(|point| self.slack(point)).sum::<Cost>() as f64
    }

    #[inline(always)]
    fn zeros<const N: usize>(&self) -> Vec<[f64; N]> {
        vec![[0.0; N]; self.n_classes]
    }

    #[inline(always)]
    fn add<const N: usize>(&self, sums: &mut Vec<[f64; N]>, point: usize, share: &[f64; N]) {
        let (sum, weight) = (&mut sums[self.classes[point] as usize], self.weight(point) as f64);
        add_scaled(sum, weight, share);
    }

    #[inline(always)]
    fn loss<const N: usize>(&self, sum: impl Fn(usize, usize) -> f64) -> [f64; N] {
        let (mut loss, mut largest) = ([0.0; N], [0.0; N]);
        for class in 0..self.n_classes {
            for lane in 0..N {
                let weight = sum(class, lane);
                loss[lane] += weight;
                largest[lane] = if weight > largest[lane] { weight } else { largest[lane] };
            }
        }
        for lane in 0..N {
            loss[lane] = (loss[lane] - largest[lane]) * self.unit as f64;
        }
        loss
    }

    fn slack(&self, point: usize) -> Cost {
        self.weight(point) * self.unit
    }

    fn share_floor(&self, points: &[u32], floors: &mut [Cost]) {
        let heaviest = points.iter().max_by_key(|&&point| self.weight(point as usize));
        for point in points.iter().filter(|&point| Some(point) != heaviest) {
            floors[*point as usize] = self.slack(*point as usize);
        }
    }

    fn stumps(&self, batch: &Batch) -> Losses {
        batch.by_counts(self)
    }
}

/// The residual sum of squares, in steps of about 2⁻³⁶ of the total.
pub struct Squares {
    /// Σw, Σwy and Σwy² of each point, for the standardised target.
    moments: Vec<[f64; 3]>,
    slacks: Vec<Cost>,
    scale: f64,
}

impl Squares {
    const BITS: i32 = 51;
    /// Far above the rounding of the moments, so that a pure leaf costs exactly 0.
    const STEP: f64 = (1 << 15) as f64;
    /// Adding and subtracting this rounds to a whole number, in any vector instructions.
    const ROUNDER: f64 = (1u64 << 52) as f64;
}

impl Measure for Squares {
    type Sums<const N: usize> = [[f64; N]; 3];

    const LEAST_PENALTY: Cost = 2;

    fn new(sample: Sample, point_of_row: &[u32], n_points: usize) -> Self {
        let (weights, _) = weights(sample);
        let total: f64 = weights.iter().sum();
        let (target, ..) = standardise(sample.target, &weights);
        let (low, high) = target.iter().fold((0.0, 0.0), |(low, high), &y| (y.min(low), y.max(high)));
        let scaling = scaling(total, Self::BITS);
        let scale = total * scaling / Self::STEP;
        let (mut moments, mut slacks) = (vec![[0.0; 3]; n_points], vec![0.0; n_points]);
        for ((&point, y), weight) in point_of_row.iter().zip(target).zip(weights) {
            let (point, weight) = (point as usize, weight * scaling);
            for (moment, term) in moments[point].iter_mut().zip([weight.ceil(), weight * y, weight * y * y]) {
                *moment += term.round();
            }
            // A leaf's mean lies within the target's range.
            slacks[point] += weight * (y - low).max(high - y).powi(2) / Self::STEP;
        }
        let slacks = slacks.iter().map(|slack| slack.min(scale) as Cost + 2).collect();
        Self { moments, slacks, scale }
    }

    fn kind(_: f64) -> u32 {
        0
    }

    fn scale(&self) -> f64 {
        self.scale
    }

    #[inline(always)]
    fn zeros<const N: usize>(&self) -> [[f64; N]; 3] {
        [[0.0; N]; 3]
    }

    #[inline(always)]
    fn add<const N: usize>(&self, sums: &mut [[f64; N]; 3], point: usize, share: &[f64; N]) {
        for (sum, moment) in sums.iter_mut().zip(self.moments[point]) {
            add_scaled(sum, moment, share);
        }
    }

    #[inline(always)]
    fn loss<const N: usize>(&self, sum: impl Fn(usize, usize) -> f64) -> [f64; N] {
        let mut losses = [0.0; N];
        for (lane, loss) in losses.iter_mut().enumerate() {
            let squares = (sum(2, lane) - sum(1, lane) * sum(1, lane) / sum(0, lane)) / Self::STEP;
            // An empty group gives NaN, which fails the comparison.
            *loss = (if squares > 0.0 { squares } else { 0.0 } + Self::ROUNDER) - Self::ROUNDER;
        }
        losses
    }

    fn slack(&self, point: usize) -> Cost {
        self.slacks[point]
    }

    fn share_floor(&self, points: &[u32], floors: &mut [Cost]) {
        for &point in points {
            let [loss] = self.loss(|statistic, _| self.moments[point as usize][statistic]);
            floors[point as usize] = (loss as Cost - 1).max(0);
        }
    }
}
