//! The conditions that a card may use.

use std::ops::Range;

use super::Params;
use crate::Result;
use crate::data::bins::{Binned, Codes, Edges, round_edges};
use crate::data::{Condition, Sample, roundest};
use crate::runtime::Context;

/// A threshold may pass this share of the rows to reach a rounder number, in a long table.
const ROUNDING_SLACK: f64 = 0.1;
/// The most rows of a short table.
const SHORT_TABLE: f64 = 200.0;
/// By default, in a long table.
const BINS: usize = 32;
/// The most labels that one condition lists.
const MOST_LABELS: usize = 8;
/// Of very many labels, only so many at each end of the order by risk get a condition to themselves.
const MOST_SINGLE_LABELS: usize = 32;
/// Labels are ordered as if each had this many further rows at the overall rate.
const PRIOR_WEIGHT: f64 = 10.0;

/// Some neighbouring bins of one column, and perhaps its missing cells.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub column: usize,
    /// Positions in [`ColumnBins::order`].
    pub span: Range<usize>,
    pub missing: bool,
    /// The sign that its points must have, or 0.
    pub sign: i32,
    pub penalty: f64,
    /// Whether it is among every second threshold of a column that has many, which smooth risks do not need.
    pub is_fine: bool,
    /// Of the rows that meet it.
    pub weight: f64,
}

pub struct ColumnBins {
    pub edges: Edges,
    /// The bins of values: ascending, or for labels by their share of positive rows.
    pub order: Vec<usize>,
    /// The bin with most rows, whose sums follow from the others'.
    pub commonest: usize,
    /// Of each bin.
    pub weights: Vec<f64>,
    /// The mean square of the bins' shares of positive rows, which grows with the column's own effect.
    pub strength: f64,
    /// Where its bins start among those of all columns.
    pub first_slot: usize,
    pub candidates: Range<usize>,
}

pub struct Candidates {
    pub columns: Vec<ColumnBins>,
    /// In the order of their columns.
    pub all: Vec<Candidate>,
    pub n_slots: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Totals {
    n_rows: f64,
    weight: f64,
    positive: f64,
}

/// Round thresholds. In a short table they pass no cell, and so do not depend on the units.
pub fn edges(sample: Sample, params: &Params, context: &Context) -> Result<Vec<Edges>> {
    let n_rows = if params.weights_are_counts { sample.total_weight() } else { sample.n_rows() as f64 };
    let is_short = n_rows.round() <= SHORT_TABLE;
    let max_bins = params.max_bins.unwrap_or(if is_short { 2 * BINS } else { BINS });
    let slack = if is_short { 0.0 } else { ROUNDING_SLACK };
    let mut all = round_edges(sample.table, sample.weights, max_bins, slack, context)?;
    for edges in all.iter_mut().filter(|_| !is_short) {
        // A column with far fewer thresholds has one between each two values, and keeps them all.
        if let Edges::Thresholds(cuts) = edges
            && 4 * cuts.len() > 3 * max_bins
        {
            *cuts = rounder(cuts);
        }
    }
    Ok(all)
}

/// The roundest number in each bin, so that 50 is not missed for lying in the middle of one. A number is
/// left out if a rounder one lies close by, as 100 does to 101.
fn rounder(cuts: &[f64]) -> Vec<f64> {
    let moved =
        Vec::from_iter([cuts[0]].into_iter().chain(cuts.windows(2).map(|bin| roundest(bin[0], bin[1]))));
    let is_round = |near: &&[f64]| {
        let reach = (near[2] - near[0]) / 4.0;
        roundest(near[1] - reach, near[1] + reach) == near[1]
    };
    let inner = moved.windows(3).filter(is_round).map(|near| near[1]);
    [moved[0]].into_iter().chain(inner).chain([moved[moved.len() - 1]]).collect()
}

impl Candidates {
    pub fn new(
        sample: Sample,
        bins: &Binned,
        edges: Vec<Edges>,
        params: &Params,
        context: &Context,
    ) -> Result<Self> {
        let listed = context.map(edges.into_iter().enumerate(), |(column, edges)| {
            let totals = totals(sample, bins.column(column), edges.n_bins());
            let order = order(&edges, &totals);
            let own = of_column(column, &edges, &order, &totals, params);
            Ok((edges, order, totals, own))
        })?;
        let (mut columns, mut all, mut n_slots) = (Vec::new(), Vec::new(), 0);
        for (edges, order, totals, own) in listed {
            let (first_slot, candidates) = (n_slots, all.len()..all.len() + own.len());
            let commonest = (0..totals.len()).max_by_key(|&bin| totals[bin].n_rows as u64).unwrap_or(0);
            let squares = totals
                .iter()
                .filter(|bin| bin.weight > 0.0)
                .map(|bin| bin.positive / bin.weight * bin.positive);
            let strength = squares.sum::<f64>() / sum(&totals).weight;
            let weights = totals.iter().map(|bin| bin.weight).collect();
            n_slots += edges.n_bins();
            all.extend(own);
            columns.push(ColumnBins { edges, order, commonest, weights, strength, first_slot, candidates });
        }
        Ok(Self { columns, all, n_slots })
    }

    /// For each bin of its column, whether a candidate holds there.
    pub fn passes(&self, index: usize) -> Vec<bool> {
        let candidate = &self.all[index];
        let ColumnBins { edges, order, .. } = &self.columns[candidate.column];
        let mut passes = vec![false; edges.n_bins()];
        order[candidate.span.clone()].iter().for_each(|&bin| passes[bin] = true);
        passes[edges.missing_bin()] = candidate.missing;
        passes
    }

    pub fn condition(&self, index: usize) -> Condition {
        let column = self.all[index].column;
        Condition::of_bins(column, &self.columns[column].edges, &self.passes(index))
    }

    /// Sets of conditions with the same columns differ only in their thresholds or labels.
    pub fn columns_of(&self, conditions: &[usize]) -> Vec<usize> {
        conditions.iter().map(|&index| self.all[index].column).collect()
    }

    pub fn penalty(&self, conditions: &[usize]) -> f64 {
        conditions.iter().map(|&index| self.all[index].penalty).sum()
    }
}

/// After the first, thresholds are taken in pairs, of which the less round one is fine.
fn is_fine(edges: &Edges, at: usize) -> bool {
    let Edges::Thresholds(cuts) = edges else { return false };
    let first = at.saturating_sub(1) / 2 * 2 + 1;
    if at == 0 || cuts.len() <= BINS / 2 || first + 1 == cuts.len() {
        return false;
    }
    let round = roundest(cuts[first].next_down(), cuts[first + 1]);
    (at == first) == (round - cuts[first] > cuts[first + 1] - round)
}

fn totals(sample: Sample, codes: &Codes, n_bins: usize) -> Vec<Totals> {
    // Neighbouring rows add to different copies, so that they need not wait for each other.
    const COPIES: usize = 4;
    let mut copies = vec![[Totals::default(); COPIES]; n_bins];
    for (row, &y) in sample.target.iter().enumerate() {
        let (own, weight) = (&mut copies[codes.get(row)][row % COPIES], sample.weights.get(row));
        own.n_rows += 1.0;
        own.weight += weight;
        own.positive += weight * y;
    }
    copies.iter().map(sum).collect()
}

fn sum<'a>(parts: impl IntoIterator<Item = &'a Totals>) -> Totals {
    parts.into_iter().fold(Totals::default(), |sum, part| Totals {
        n_rows: sum.n_rows + part.n_rows,
        weight: sum.weight + part.weight,
        positive: sum.positive + part.positive,
    })
}

fn order(edges: &Edges, totals: &[Totals]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..edges.missing_bin());
    if let Edges::Levels(_) = edges {
        let all = sum(totals);
        let prior = PRIOR_WEIGHT * all.positive / all.weight;
        // Rounding lets equal rates tie, whatever the order of the rows.
        let rate = |own: Totals| ((own.positive + prior) / (own.weight + PRIOR_WEIGHT) * 1e10).round() as i64;
        order.sort_by_key(|&bin| rate(totals[bin]));
    }
    order
}

/// A condition and its opposite make the same card, so only the one that is easier to read is listed.
/// Of a threshold, that is the side without the missing cells, and otherwise the side with fewer rows.
fn of_column(
    column: usize,
    edges: &Edges,
    order: &[usize],
    totals: &[Totals],
    params: &Params,
) -> Vec<Candidate> {
    let (n_bins, all, has_labels) = (order.len(), sum(totals), matches!(edges, Edges::Levels(_)));
    let size = |own: Totals| if params.weights_are_counts { own.weight } else { own.n_rows };
    let is_enough = |size: f64| size >= params.min_samples_leaf * (1.0 - 1e-9);
    let within = |span: &Range<usize>, missing: bool| {
        sum(order[span.clone()].iter().map(|&bin| &totals[bin]).chain(missing.then_some(&totals[n_bins])))
    };
    let has_missing = is_enough(size(totals[n_bins]));
    let mut sets = Vec::from_iter(has_missing.then_some((0..0, true, 0)));
    for cut in (1..n_bins).filter(|&cut| !has_labels || cut.min(n_bins - cut) <= MOST_LABELS) {
        for &missing_low in &[false, true][..1 + usize::from(has_missing)] {
            let sides = [(cut..n_bins, has_missing && !missing_low, 1), (0..cut, missing_low, -1)];
            sets.extend(sides.into_iter().min_by_key(|(span, missing, _)| {
                let n_labels = if has_labels { span.len() } else { 0 };
                let share = within(span, *missing).weight / all.weight;
                (n_labels > MOST_LABELS, *missing, n_labels, (share * 1e9).round() as i64)
            }));
        }
    }
    if has_labels {
        let inner = (1..n_bins.saturating_sub(1)).filter(|&at| at.min(n_bins - 1 - at) < MOST_SINGLE_LABELS);
        sets.extend(inner.map(|at| (at..at + 1, false, 0)));
    }
    sets.retain(|(span, missing, _)| {
        let inside = size(within(span, *missing));
        is_enough(inside) && is_enough(size(all) - inside)
    });
    // The best of many conditions gains by chance alone, and more so the best of all groups of labels.
    let chance = |n_labels: usize| {
        let ln_groups = (0..n_labels).map(|k| ((n_bins - k) as f64 / (k + 1) as f64).ln()).sum::<f64>();
        (sets.len() as f64).log2().max(if has_labels && n_labels > 1 { ln_groups } else { 0.0 })
    };
    let candidate = |(span, missing, side): &(Range<usize>, bool, i32)| Candidate {
        column,
        span: span.clone(),
        missing: *missing,
        sign: side * params.directions[column],
        penalty: params.condition_penalty.unwrap_or_else(|| chance(span.len())),
        is_fine: *side != 0 && is_fine(edges, if *side > 0 { span.start } else { span.end } - 1),
        weight: within(span, *missing).weight,
    };
    sets.iter().map(candidate).collect()
}
