//! One column in fine bins between round values. Every knot of a curve is at the start of such a bin.

use std::collections::BinaryHeap;
use std::ops::Range;

use crate::data::bins::Edges;
use crate::data::{Column, Kind, roundest, sort_key};

/// A column of up to this many values, which recur, has a bin for each.
const MOST_DISCRETE_VALUES: usize = 32;

pub struct Grid<'a> {
    pub index: usize,
    pub column: &'a Column<'a>,
    pub edges: Edges,
    /// Labels have no slope between them, even if they are ordered.
    pub has_labels: bool,
    /// Whether each bin holds one value.
    pub is_discrete: bool,
    /// The value in each bin of a discrete column. Otherwise, the start of each bin and the end of the last.
    pub positions: Vec<f64>,
    /// The bins at which the column was cut, from the first cut to the last. Early cuts are the roundest.
    pub cut_order: Vec<usize>,
    /// The bin of each row.
    pub codes: Vec<u32>,
    /// The training weight in each bin. The last bin is for missing values.
    pub weights: Vec<f64>,
}

impl<'a> Grid<'a> {
    pub fn new(
        index: usize,
        column: &'a Column<'a>,
        has_labels: bool,
        rows: &[f64],
        max_bins: usize,
    ) -> Self {
        let cells = column.values();
        let (mut positions, mut cut_order, mut is_discrete) = (Vec::new(), Vec::new(), true);
        let edges = match column.kind() {
            Kind::Levels(n_levels) => Edges::Levels(n_levels),
            Kind::Ordered => {
                let (values, below) = distinct(&cells, rows);
                let recur = values.len() <= 4 || 2.0 * values.len() as f64 <= below[values.len()];
                is_discrete = values.len() <= MOST_DISCRETE_VALUES.min(max_bins) && (recur || has_labels);
                let found = cuts(&values, &below, max_bins, is_discrete);
                let mut thresholds = found.clone();
                thresholds.sort_by(f64::total_cmp);
                cut_order = found.iter().map(|&cut| thresholds.partition_point(|&t| t <= cut)).collect();
                positions = match values[..] {
                    [] => vec![0.0],
                    [low, .., high] if !is_discrete => {
                        let [start, end] = rounded_outwards(low, high);
                        [&[start], &thresholds[..], &[end]].concat()
                    }
                    _ => values,
                };
                is_discrete |= positions.len() == 1;
                Edges::Thresholds(thresholds)
            }
        };
        let codes = Vec::from_iter(cells.iter().map(|&cell| edges.bin(cell) as u32));
        let mut weights = vec![0.0; edges.n_bins()];
        codes.iter().zip(rows).for_each(|(&code, weight)| weights[code as usize] += weight);
        Self { index, column, edges, has_labels, is_discrete, positions, cut_order, codes, weights }
    }

    pub fn is_ordered(&self) -> bool {
        !self.positions.is_empty()
    }

    pub fn missing_bin(&self) -> usize {
        self.weights.len() - 1
    }

    pub fn has_missing(&self) -> bool {
        self.weights[self.missing_bin()] > 0.0
    }

    pub fn varies(&self) -> bool {
        self.weights.iter().filter(|&&weight| weight > 0.0).count() > 1
    }

    pub fn weight_of(&self, bins: Range<usize>) -> f64 {
        self.weights[bins.start..bins.end.min(self.missing_bin())].iter().sum()
    }

    /// The middle of a bin of an ordered column.
    pub fn centre(&self, bin: usize) -> f64 {
        self.positions[bin].midpoint(self.positions[bin + usize::from(!self.is_discrete)])
    }

    /// Bin 0 and the first cuts that leave `least_rows` on either side, up to `most` in all, ascending.
    pub fn first_cuts(&self, most: usize, least_rows: f64) -> Vec<usize> {
        let mut starts = vec![0, self.missing_bin()];
        for &bin in &self.cut_order {
            if starts.len() > most {
                break;
            }
            let at = starts.partition_point(|&start| start < bin);
            if self.weight_of(starts[at - 1]..bin).min(self.weight_of(bin..starts[at])) >= least_rows {
                starts.insert(at, bin);
            }
        }
        starts.pop();
        starts
    }
}

/// The ascending distinct values, and the weight below each of them, followed by the total.
fn distinct(cells: &[f64], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let present = cells.iter().zip(weights).filter(|&(cell, &weight)| weight > 0.0 && !cell.is_nan());
    let mut pairs = Vec::from_iter(present.map(|(&cell, &weight)| (sort_key(cell + 0.0), weight)));
    pairs.sort_unstable_by_key(|pair| pair.0);
    let (mut values, mut below) = (Vec::new(), vec![0.0]);
    for run in pairs.chunk_by(|a, b| a.0 == b.0) {
        // The key is its own inverse.
        values.push(f64::from_bits(sort_key(f64::from_bits(run[0].0 as u64)) as u64));
        below.push(below[below.len() - 1] + run.iter().map(|pair| pair.1).sum::<f64>());
    }
    (values, below)
}

/// Halves the heaviest or widest span of values again and again, at the roundest number near its median.
fn cuts(values: &[f64], below: &[f64], max_bins: usize, is_discrete: bool) -> Vec<f64> {
    // The share of a span's weight that a cut may lie from the median.
    const SLACK: f64 = 0.1501;
    if values.len() < 2 {
        return Vec::new();
    }
    // Single precision hides the order in which the weights were summed.
    let ranked = |span: Range<usize>| {
        let weight = (below[span.end] - below[span.start]) / below[values.len()];
        let width = (values[span.end - 1] - values[span.start]) / (values[values.len() - 1] - values[0]);
        (span.len() > 1).then(|| (((weight + 0.5 * width) as f32).to_bits(), span.start, span.end))
    };
    let (mut spans, mut found) = (BinaryHeap::from_iter(ranked(0..values.len())), Vec::new());
    while let Some((_, start, end)) = spans.pop().filter(|_| found.len() + 1 < max_bins) {
        let (inner, weight) = (&below[start + 1..end], below[end] - below[start]);
        let middle = below[start] + 0.50001 * weight;
        let after = inner.partition_point(|&reached| reached < middle).min(inner.len() - 1);
        let before = after.saturating_sub(1);
        let nearest = if middle - inner[before] < inner[after] - middle { before } else { after };
        let first = inner.partition_point(|&reached| reached < inner[nearest] - SLACK * weight);
        let last =
            inner.partition_point(|&reached| reached <= inner[nearest] + SLACK * weight).max(nearest + 1);
        let mut cut = roundest(values[start + first], values[start + last]);
        let at = values.partition_point(|&value| value < cut);
        if !is_discrete && cut == values[values.len() - 1] {
            // The last bin needs a width.
            cut = roundest(values[at - 1], values[at - 1].midpoint(cut).max(values[at - 1].next_up()));
        }
        found.push(cut);
        spans.extend([start..at, at..end].into_iter().filter_map(ranked));
    }
    found
}

/// The ends of a range, moved outwards by less than a thirtieth of its length.
fn rounded_outwards(low: f64, high: f64) -> [f64; 2] {
    let exponent = ((high - low) / 30.001).log10().floor().max(-300.0) as i32;
    let step = 10f64.powi(exponent);
    let decimal = |count: f64| format!("{count}e{exponent}").parse().unwrap_or(f64::NAN) + 0.0;
    [decimal((low / step + 1e-9).floor()).min(low), decimal((high / step - 1e-9).ceil()).max(high)]
}
