//! The splits of sparse columns, as one flat list.
//!
//! Every threshold of such a column parts a tail of its stored cells from all other rows, zeros
//! included. A histogram holds the sums of each tail, so the zeros are never read, and a vector
//! scans the tails of several columns at once.

use rand::RngExt;

use super::derivatives::scramble;
use super::histogram::{Block, LANES, NodeSums, group_at};
use super::split::{
    GumbelNoise, LeftBins, NOISE_SPAN, PRIOR_STRENGTH, ROUNDING, Split, SplitCriterion, is_larger,
};
use super::{BoostingParams, Interactions};
use crate::Result;
use crate::data::bins::{Edges, SparseCodes};
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Generator};
use crate::solve::splits::criterion::beats;

/// After so many columns, the slots are padded to a whole block. Threads part the columns there.
pub const GROUP_COLUMNS: usize = 16;
/// Spans of noise that one task scans.
const TASK_SPANS: usize = 16;
/// A column's prior odds are those of a dense one times this times its share of stored rows, so
/// that thousands of rare columns do not outbid a telling one by their number alone.
const ODDS_A_SHARE: f64 = 16.0;

/// A tail. It has the rows of the slot before it and those of one more bin, unless it `is_first`.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub is_first: bool,
    is_left: bool,
    has_missing: bool,
    last_left: u8,
}

#[derive(Default)]
pub struct Tails {
    /// The sparse columns, in the order of their slots.
    pub columns: Vec<usize>,
    pub slots: Vec<Slot>,
    /// For each slot, its column's place in `columns`, and the logarithm of its prior odds.
    places: Vec<u32>,
    priors: Vec<f32>,
    /// For each column, the slot of its missing values alone.
    missing_slots: Vec<Option<u32>>,
}

impl Tails {
    /// The share of the usual noise that splits get. The largest of n draws grows as ln n, and a rare
    /// column has few thresholds for noise to average, so on such tables much of it only wastes splits.
    pub fn noise_share(&self) -> f64 {
        const USUAL_COLUMNS: f64 = 32.0;
        (USUAL_COLUMNS.ln() / (self.columns.len() as f64).ln()).min(1.0).powi(2)
    }

    /// Adds a column's slots, and returns for each bin those that its rows start in.
    pub fn push(
        &mut self,
        column: usize,
        codes: &SparseCodes,
        edges: &Edges,
        n_rows: usize,
    ) -> Vec<[Option<u32>; 2]> {
        let (common, missing) = (usize::from(codes.common_bin), edges.missing_bin());
        let (mut slots_of, has_missing) =
            (vec![[None; 2]; missing + 1], codes.bins.contains(&(missing as u8)));
        let (first_slot, mut missing_slots) = (self.slots.len(), [None; 2]);
        for version in [0, 1].into_iter().take(1 + usize::from(has_missing)) {
            // The right tail with missing values starts from those alone; the left one from its first bin.
            let runs = [Vec::from_iter(0..common), Vec::from_iter((common + 1..missing + version).rev())];
            for (side, bins) in runs.into_iter().enumerate() {
                for (at, bin) in bins.into_iter().enumerate() {
                    slots_of[bin][version] = Some(self.slots.len() as u32);
                    if at == 0 && version == 1 {
                        missing_slots[side] = slots_of[bin][version];
                    }
                    let last_left = (bin - side) as u8;
                    self.slots.push(Slot {
                        is_first: at == 0,
                        is_left: side == 0,
                        has_missing: version == 1,
                        last_left,
                    });
                }
            }
        }
        slots_of[missing] = missing_slots;
        let odds = (ODDS_A_SHARE * codes.rows.len() as f64 / n_rows as f64).min(1.0);
        let prior = odds.ln() - PRIOR_STRENGTH * ((self.slots.len() - first_slot) as f64).ln();
        self.places.resize(self.slots.len(), self.columns.len() as u32);
        self.priors.resize(self.slots.len(), prior as f32);
        self.columns.push(column);
        self.missing_slots.push(missing_slots[1]);
        slots_of
    }

    /// Fills the last block with tails of no rows.
    pub fn pad(&mut self) {
        let length = self.slots.len().next_multiple_of(LANES);
        self.slots.resize(length, Slot { is_first: true, ..Slot::default() });
        self.places.resize(length, 0);
        self.priors.resize(length, 0.0);
    }
}

/// The choice among the tails of one node.
pub struct TailSearch<'a> {
    pub params: &'a BoostingParams,
    pub criterion: SplitCriterion,
    pub total: NodeSums,
    pub noise: &'a GumbelNoise,
    /// Each column takes part with this probability.
    pub column_share: f64,
}

impl TailSearch<'_> {
    /// `path` has the distinct columns of the splits above the node.
    pub fn best(
        &self,
        tails: &Tails,
        sums: &[Block],
        path: &[usize],
        mut random: Generator,
        context: &Context,
    ) -> Result<Option<Split>> {
        let Self { params, criterion, total, .. } = *self;
        let (key, limit) = (random.random(), (self.column_share * f64::from(u32::MAX)) as u32);
        let spans = Vec::from_iter(
            sums.chunks(NOISE_SPAN / LANES).map(|span| (span, GumbelNoise::draw(&mut random))),
        );
        let (is_allowed, side_of) =
            (self.allowed(tails, path), |slot: usize| group_at(&sums[slot / LANES], slot % LANES));
        let direction = |slot: usize| {
            let direction = f64::from(params.directions[tails.columns[tails.places[slot] as usize]]);
            if tails.slots[slot].is_left { direction } else { -direction }
        };
        let breaks_constraint = |slot: usize| {
            !is_allowed[tails.columns[tails.places[slot] as usize]]
                || direction(slot) != 0.0 && criterion.gain(side_of(slot), total, direction(slot)) <= 0.0
        };
        let better = |a: (f64, usize), b: (f64, usize)| if beats(b.0, a.0) { b } else { a };
        let scan = |places: std::ops::Range<usize>| {
            Ok(vectorised!(|| {
                let (mut best, mut noises) = ((f64::NEG_INFINITY, 0), [0.0; NOISE_SPAN]);
                for place in places {
                    let ((span, start), first) = (spans[place], place * NOISE_SPAN);
                    let noises = &mut noises[..span.len() * LANES];
                    let slots = tails.places[first..].iter().zip(&tails.priors[first..]);
                    for ((noise, draw), (&column, &prior)) in
                        noises.iter_mut().zip(self.noise.from(start)).zip(slots)
                    {
                        let noisy = draw + f64::from(prior);
                        *noise = if scramble(column as usize, key) <= limit { noisy } else { f64::NAN };
                    }
                    if !is_allowed.is_empty() {
                        let barred =
                            noises.iter_mut().zip(first..).filter(|&(_, slot)| breaks_constraint(slot));
                        barred.for_each(|(noise, _)| *noise = f64::NAN);
                    }
                    let (noisy_gain, slot) = criterion.best_side(span, total, noises);
                    best = better(best, (noisy_gain, first.wrapping_add(slot)));
                }
                best
            }))
        };
        let (noisy_gain, slot) = context.reduce(0..spans.len(), TASK_SPANS, &scan, &better)?;
        Ok(noisy_gain.is_finite().then(|| {
            let (Slot { is_left, has_missing, last_left, .. }, place) =
                (tails.slots[slot], tails.places[slot] as usize);
            let side = side_of(slot);
            let sides = if is_left { [side, total - side] } else { [total - side, side] };
            let missing = tails.missing_slots[place].map_or(0.0, |slot| side_of(slot as usize).count);
            Split {
                column: tails.columns[place],
                left_bins: LeftBins::Through(last_left.into()),
                missing_left: match missing > ROUNDING * total.count {
                    true => has_missing == is_left,
                    false => is_larger(sides[0], sides[1]),
                },
                sides,
                gain: criterion.gain(side, total, 0.0),
                noisy_gain,
            }
        }))
    }

    /// Whether each column of the table may follow `path`; empty if the fit has no constraints at all.
    fn allowed(&self, tails: &Tails, path: &[usize]) -> Vec<bool> {
        let BoostingParams { interactions, directions, .. } = self.params;
        if matches!(interactions, Interactions::Any)
            && directions.iter().fold(0, |any, direction| any | direction) == 0
        {
            return Vec::new();
        }
        let (mut columns, mut flags) = (Vec::new(), vec![false; directions.len()]);
        interactions.allowed_after(path, &tails.columns, &mut columns);
        columns.into_iter().for_each(|column| flags[column] = true);
        flags
    }
}
