//! One binned column, and the ramps from which curves along it are built.

use crate::data::bins::{Codes, Edges};
use crate::data::{Column, Weights};

#[derive(Debug, Clone)]
pub struct Axis {
    pub edges: Edges,
    /// The bin of each row.
    pub codes: Vec<u32>,
    /// The training weight in each bin.
    pub weights: Vec<f64>,
    /// Where each bin of an ordered column lies, ascending within [0, 1]. Levels have none.
    pub positions: Vec<f64>,
    /// The standard deviation within each ordered bin, as a share of the gap between its neighbours.
    pub spreads: Vec<f64>,
}

/// 0 up to the bin `low`, 1 from the bin `high`, and straight between. Neighbours make a step.
#[derive(Debug, Clone, Copy)]
pub struct Ramp {
    pub low: usize,
    pub high: usize,
    /// Where it is back at 0, if it falls again from `high` and so makes a bump.
    pub end: Option<usize>,
    /// The ramps of one width share a prior weight of 1, so the many sharp ones need more evidence.
    pub prior: f64,
}

impl Ramp {
    pub fn at(&self, positions: &[f64], bin: usize) -> f64 {
        let rise = |low: usize, high: usize| {
            ((positions[bin] - positions[low]) / (positions[high] - positions[low])).clamp(0.0, 1.0)
        };
        rise(self.low, self.high) - self.end.map_or(0.0, |end| rise(self.high, end))
    }
}

impl Axis {
    pub fn new(column: &Column, edges: Edges, codes: &Codes, row_weights: Weights) -> Self {
        let values = column.values();
        let codes: Vec<u32> = (0..values.len()).map(|row| codes.get(row) as u32).collect();
        let (mut weights, mut sums) = (vec![0.0; edges.n_bins()], vec![0.0; edges.n_bins()]);
        let origin = match &edges {
            Edges::Thresholds(thresholds) => Some(thresholds.first().copied().unwrap_or(0.0)),
            Edges::Levels(_) => None,
        };
        for (row, (&code, value)) in codes.iter().zip(values.iter()).enumerate() {
            weights[code as usize] += row_weights.get(row);
            sums[code as usize] += row_weights.get(row) * (value - origin.unwrap_or(0.0));
        }
        let Some(origin) = origin else {
            return Self { edges, codes, weights, positions: Vec::new(), spreads: Vec::new() };
        };
        let means = Vec::from_iter((0..edges.missing_bin()).map(|bin| sums[bin] / weights[bin]));
        let mut squares = vec![0.0; means.len()];
        for (row, (&code, value)) in codes.iter().zip(values.iter()).enumerate() {
            if let Some(mean) = means.get(code as usize) {
                squares[code as usize] += row_weights.get(row) * (value - origin - mean).powi(2);
            }
        }
        let spread = |bin: usize| {
            let gap = means[(bin + 1).min(means.len() - 1)] - means[bin.saturating_sub(1)];
            ((squares[bin] / weights[bin]).sqrt() / gap).min(1.0)
        };
        let spreads = (0..means.len()).map(spread).collect();
        Self { edges, codes, weights, positions: spread_out(means), spreads }
    }

    pub fn n_bins(&self) -> usize {
        self.weights.len()
    }

    pub fn varies(&self) -> bool {
        self.weights.iter().filter(|&&weight| weight > 0.0).count() > 1
    }

    /// The same column with neighbouring bins merged, and the new bin of each old one.
    pub fn coarsened(&self, max_bins: usize) -> (Self, Vec<usize>) {
        let (Edges::Thresholds(thresholds), missing) = (&self.edges, self.edges.missing_bin()) else {
            return (self.clone(), (0..self.n_bins()).collect());
        };
        let merged =
            Edges::of_values((0..missing).map(|bin| (bin as f64, self.weights[bin])).collect(), max_bins);
        let mut new_bins: Vec<usize> = (0..missing).map(|bin| merged.bin(bin as f64)).collect();
        new_bins.push(merged.missing_bin());
        let cuts = (1..missing).filter(|&bin| new_bins[bin] != new_bins[bin - 1]);
        let edges = Edges::Thresholds(cuts.map(|bin| thresholds[bin - 1]).collect());
        let mut positions = self.merged_means(&new_bins, &self.positions);
        positions.truncate(edges.missing_bin());
        let mut weights = vec![0.0; edges.n_bins()];
        new_bins.iter().zip(&self.weights).for_each(|(&bin, weight)| weights[bin] += weight);
        let codes = self.codes.iter().map(|&code| new_bins[code as usize] as u32).collect();
        (Self { edges, codes, weights, positions, spreads: Vec::new() }, new_bins)
    }

    /// The mean of `values` within each merged bin; 0 in an empty one.
    pub fn merged_means(&self, new_bins: &[usize], values: &[f64]) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); new_bins.last().map_or(0, |last| last + 1)];
        for ((&bin, weight), value) in new_bins.iter().zip(&self.weights).zip(values) {
            sums[bin] = (sums[bin].0 + weight * value, sums[bin].1 + weight);
        }
        sums.into_iter().map(|(sum, weight)| if weight > 0.0 { sum / weight } else { 0.0 }).collect()
    }
}

/// Scales ascending means to [0, 1] and mixes in their ranks, so that an outlier cannot press the
/// other bins together.
fn spread_out(means: Vec<f64>) -> Vec<f64> {
    const RANK_SHARE: f64 = 0.05;
    let last = means.len() - 1;
    let mut reached = 0.0f64;
    let position = |bin: usize| {
        reached = reached.max((means[bin] - means[0]) / (means[last] - means[0])).min(1.0);
        (1.0 - RANK_SHARE) * reached + RANK_SHARE * bin as f64 / last.max(1) as f64
    };
    (0..=last).map(position).collect()
}

/// Ramps over `n_bins` ordered bins: the straight line, overlapping ones of half the width each
/// time, and every step.
pub fn ramps(n_bins: usize) -> Vec<Ramp> {
    let last = n_bins.saturating_sub(1);
    let ramp = |low, high, n_alike: usize| Ramp { low, high, end: None, prior: 1.0 / n_alike as f64 };
    let mut all = Vec::from_iter((last > 1).then(|| ramp(0, last, 1)));
    for knots in knots(last, 4) {
        let ends = |i: usize| (knots[i.saturating_sub(1)], knots[(i + 1).min(knots.len() - 1)]);
        all.extend((0..knots.len()).map(ends).map(|(low, high)| ramp(low, high, knots.len())));
    }
    all.extend((0..last).map(|low| ramp(low, low + 1, last)));
    all
}

/// Narrow bumps, which mend what ramps leave. Wide ones would give a round hill a pointed top.
pub fn bumps(n_bins: usize) -> Vec<Ramp> {
    const PRIOR: f64 = 0.03;
    let of_width = |knots: Vec<usize>| {
        let prior = PRIOR / knots.len() as f64;
        Vec::from_iter(knots.windows(3).map(|at| Ramp { low: at[0], high: at[1], end: Some(at[2]), prior }))
    };
    knots(n_bins.saturating_sub(1), 8).flat_map(of_width).collect()
}

/// Evenly spaced bins from 0 to `last`: first with `fewest_spans` between them, then ever twice as many.
fn knots(last: usize, fewest_spans: usize) -> impl Iterator<Item = Vec<usize>> {
    let counts =
        (0..).map(move |power| fewest_spans << power).take_while(move |n_spans| 3 * n_spans <= 2 * last);
    counts.map(move |n_spans| (0..=n_spans).map(|index| (index * last + n_spans / 2) / n_spans).collect())
}
