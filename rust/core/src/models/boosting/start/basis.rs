//! The terms of the linear start, as functions of each column's bins.
//!
//! A model is held as its effects: for each output, a number for every bin of every column, and
//! then an intercept.

use std::ops::Range;
use std::sync::Arc;

use crate::data::bins::{Codes, Edges};
use crate::models::boosting::BoostingParams;
use crate::models::boosting::shards::Part;
use crate::runtime::simd::{add_scaled, dot, sum};

/// Values are winsorised at this share of the rows from either end.
const TAIL: f64 = 0.005;

enum Terms {
    /// An indicator of each bin.
    Indicators,
    /// Each term's value in each bin.
    Curves(Vec<Vec<f64>>),
}

pub struct Basis {
    pub edges: Arc<[Edges]>,
    /// The training weight in each bin, laid out as one output's effects.
    pub weights: Vec<f64>,
    /// Of each column's bins, and then of the intercept.
    starts: Vec<usize>,
    terms: Vec<Terms>,
}

impl Basis {
    pub fn new(rows: &Part, params: &BoostingParams) -> Self {
        let edges = rows.data.edges.clone();
        let (mut weights, mut starts, mut terms) = (Vec::new(), vec![0], Vec::new());
        for (column, edges) in edges.iter().enumerate() {
            let by_bin = weights_by_bin(rows, column);
            terms.push(match edges {
                Edges::Thresholds(thresholds) if thresholds.len() > 1 => {
                    Terms::Curves(curves(thresholds, &by_bin, params.directions[column] != 0))
                }
                Edges::Thresholds(_) | Edges::Levels(_) => Terms::Indicators,
            });
            weights.extend(by_bin);
            starts.push(weights.len());
        }
        weights.push(sum(&weights[..starts[1]]));
        Self { edges, weights, starts, terms }
    }

    pub fn bins(&self, column: usize, output: usize) -> Range<usize> {
        let first = output * self.weights.len();
        first + self.starts[column]..first + self.starts[column + 1]
    }

    pub fn intercept(&self, output: usize) -> usize {
        (output + 1) * self.weights.len() - 1
    }

    /// Each column's root mean square effect, as a share of the largest.
    pub fn relative_sizes(&self, effects: &[f64]) -> Vec<f64> {
        let sum_of_squares = |column: usize| {
            let bins = self.bins(column, 0);
            let by_bin = effects.chunks(self.weights.len()).flat_map(|own| own[bins.clone()].iter());
            by_bin.zip(self.weights[bins.clone()].iter().cycle()).map(|(x, weight)| weight * x * x).sum()
        };
        let squares: Vec<f64> = (0..self.edges.len()).map(sum_of_squares).collect();
        let largest = squares.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        squares.iter().map(|square| (square / largest).sqrt()).collect()
    }

    /// Moves `effects` as a gradient step on the coefficients does. `slopes` are summed by bin, and
    /// `scales` multiply each column's step.
    pub fn step(&self, effects: &mut [f64], size: f64, scales: &[f64], slopes: &[f64]) {
        let total_weight = self.weights[self.intercept(0)];
        for output in 0..effects.len() / self.weights.len() {
            let total_slope = slopes[self.intercept(output)];
            effects[self.intercept(output)] += size * total_slope;
            for (column, terms) in self.terms.iter().enumerate() {
                let (bins, size) = (self.bins(column, output), size * scales[column]);
                let (effects, slopes) = (&mut effects[bins.clone()], &slopes[bins]);
                match terms {
                    Terms::Curves(curves) => {
                        curves.iter().for_each(|curve| add_scaled(effects, size * dot(curve, slopes), curve));
                    }
                    Terms::Indicators => {
                        let weights = &self.weights[self.bins(column, 0)];
                        add_scaled(effects, size, slopes);
                        add_scaled(effects, -size * total_slope / total_weight, weights);
                        let mean = dot(effects, weights) / total_weight;
                        effects.iter_mut().for_each(|effect| *effect -= mean);
                    }
                }
            }
        }
    }
}

/// The centred terms of a numeric column: its value, its rank and an indicator of missing cells. For a
/// monotone column, value and rank are one term, since with opposite signs they could make a turn.
fn curves(thresholds: &[f64], weights: &[f64], is_monotone: bool) -> Vec<Vec<f64>> {
    let (present, missing) = (&weights[..=thresholds.len()], weights[thresholds.len() + 1]);
    let total = sum(present);
    let ranks = Vec::from_iter(present.iter().scan(0.0, |below, weight| {
        *below += weight;
        Some((*below - weight / 2.0) / total)
    }));
    let mut values = bin_centres(thresholds);
    let reaches = |share: f64| (0..ranks.len()).find(|&bin| ranks[bin] + present[bin] / total / 2.0 > share);
    let [low, high] = [TAIL, 1.0 - TAIL].map(|share| values[reaches(share + 1e-9).unwrap_or(0)]);
    // Within 0 and 1, so that squares of any units stay finite.
    values.iter_mut().for_each(|value| *value = (value.max(low).min(high) - low) / (high - low));
    let mut curves = vec![standardised(values, present), standardised(ranks, present)];
    if is_monotone {
        let rank = curves.remove(1);
        add_scaled(&mut curves[0], 1.0, &rank);
    }
    if missing > 0.0 {
        let share = missing / (total + missing);
        curves.push([vec![-share; present.len()], vec![1.0 - share]].concat());
    }
    curves
}

/// Each outer bin is taken to be as wide as its neighbour.
fn bin_centres(thresholds: &[f64]) -> Vec<f64> {
    let inner = Vec::from_iter(thresholds.windows(2).map(|pair| pair[0].midpoint(pair[1])));
    let first = 2.0 * thresholds[0] - inner[0];
    let last = 2.0 * thresholds[thresholds.len() - 1] - inner[inner.len() - 1];
    [vec![first], inner, vec![last]].concat()
}

/// With mean 0 and variance ½, since a column has two such terms, or all 0 if they do not vary. The bin
/// of missing values gets 0.
fn standardised(mut values: Vec<f64>, weights: &[f64]) -> Vec<f64> {
    let mean = dot(&values, weights) / sum(weights);
    values.iter_mut().for_each(|value| *value -= mean);
    let squares: f64 = values.iter().zip(weights).map(|(value, weight)| weight * value * value).sum();
    let spread = (2.0 * squares / sum(weights)).sqrt();
    values.iter_mut().for_each(|value| *value = if spread > 1e-9 { *value / spread } else { 0.0 });
    values.push(0.0);
    values
}

/// The training weight in each of a column's bins.
pub fn weights_by_bin(rows: &Part, column: usize) -> Vec<f64> {
    let by_row = Vec::from_iter((0..rows.targets.target.len()).map(|row| rows.targets.training_weight(row)));
    let mut by_bin = vec![0.0; rows.data.edges[column].n_bins()];
    sum_by_bin(rows.data.by_column.column(column), &by_row, &mut by_bin);
    by_bin
}

/// Adds each row's amount to the sum of its bin.
pub fn sum_by_bin(codes: &Codes, amounts: &[f64], sums: &mut [f64]) {
    match codes {
        Codes::Bytes(codes) => codes.iter().zip(amounts).for_each(|(&bin, x)| sums[usize::from(bin)] += x),
        Codes::Wide(codes) => codes.iter().zip(amounts).for_each(|(&bin, x)| sums[bin as usize] += x),
        Codes::Sparse(codes) => {
            let mut rest = sum(amounts);
            for (row, bin) in codes.within(0..amounts.len()) {
                sums[usize::from(bin)] += amounts[row];
                rest -= amounts[row];
            }
            sums[usize::from(codes.common_bin)] += rest;
        }
    }
}

/// Adds the effect of each row's bin to its score.
pub fn add_effects(codes: &Codes, effects: &[f64], scores: &mut [f64]) {
    match codes {
        Codes::Bytes(codes) => codes.iter().zip(scores).for_each(|(&bin, s)| *s += effects[usize::from(bin)]),
        Codes::Wide(codes) => codes.iter().zip(scores).for_each(|(&bin, s)| *s += effects[bin as usize]),
        Codes::Sparse(codes) => {
            let common = effects[usize::from(codes.common_bin)];
            scores.iter_mut().for_each(|score| *score += common);
            for (row, bin) in codes.within(0..scores.len()) {
                scores[row] += effects[usize::from(bin)] - common;
            }
        }
    }
}
