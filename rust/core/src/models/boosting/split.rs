//! The choice of a node's split from its histogram.
//!
//! The best split of noisy data is partly an accident, and boosting would repeat that accident in
//! tree after tree. So a split is drawn, with odds of exp(gain / temperature), by adding Gumbel
//! noise to the gains. Columns have about the same prior odds, however many thresholds they offer. The
//! temperature follows the gain that chance alone gives, so a clear split always wins, and doubtful
//! ones average out to a smooth curve.

use std::f64::consts::FRAC_2_PI;

use rand::RngExt;
use rand::distr::Open01;
use serde::{Deserialize, Serialize};

use super::BoostingParams;
use super::constraints::Bounds;
use super::histogram::{Block, CumulativeSums, LANES, NodeSums, group_at};
use crate::data::bins::Edges;
use crate::runtime::Generator;
use crate::solve::splits::criterion::{Criterion, SquaredError, Sums, TIE, beats, order_levels};

/// Keeps a value finite where the loss has no curvature left.
const LEAST_L2: f64 = 1e-12;
/// A count below this share of another is what subtraction left of nothing.
pub const ROUNDING: f64 = 1e-11;
/// At 1, every column would have the same odds; a little more is due to one that candidates more.
pub const PRIOR_STRENGTH: f64 = 0.85;
/// A scan reads its noise from one of this many places in a table.
const NOISE_STARTS: usize = 2048;
pub const NOISE_SPAN: usize = 512;

/// Standard Gumbel draws, made once for a model.
#[derive(Clone)]
pub struct GumbelNoise(Vec<f64>);

impl GumbelNoise {
    pub fn new(random: &mut Generator) -> Self {
        Self((0..NOISE_STARTS + NOISE_SPAN).map(|_| -(-random.sample::<f64, _>(Open01).ln()).ln()).collect())
    }

    /// A start for [`Self::from`].
    pub fn draw(random: &mut Generator) -> usize {
        random.random_range(0..NOISE_STARTS)
    }

    #[inline(always)]
    pub fn from(&self, start: usize) -> &[f64] {
        &self.0[start..][..NOISE_SPAN]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum LeftBins {
    Through(usize),
    /// These levels, or all but these.
    Levels {
        listed: Vec<u32>,
        are_left: bool,
    },
}

#[derive(Debug, Clone)]
pub struct Split {
    pub column: usize,
    pub left_bins: LeftBins,
    pub missing_left: bool,
    pub sides: [NodeSums; 2],
    pub gain: f64,
    /// The gain plus its noise and its log prior.
    pub noisy_gain: f64,
}

/// What decides among the splits of one node.
#[derive(Clone, Copy)]
pub struct SplitCriterion {
    criterion: SquaredError,
    least_count: f64,
    /// The mean gain of a split that is unrelated to the target.
    chance_gain: f64,
    temperature: f64,
    bounds: Bounds,
}

impl SplitCriterion {
    pub fn new(params: &BoostingParams, chance_gain: f64, noise_share: f64, bounds: Bounds) -> Self {
        Self {
            criterion: SquaredError { l2: params.l2.max(LEAST_L2) },
            least_count: params.min_leaf_weight * (1.0 - 1e-9),
            chance_gain,
            temperature: noise_share * params.split_noise * chance_gain,
            bounds,
        }
    }

    /// A leaf's Newton step.
    #[inline(always)]
    pub fn value(&self, sums: Sums) -> f64 {
        self.bounds.clamp(sums.sum / (sums.weight.max(0.0) + self.criterion.l2))
    }

    pub fn may_split(&self, group: NodeSums) -> bool {
        group.count >= 2.0 * self.least_count
    }

    /// The gain where values are held to the bounds; 0 if they run against `direction`.
    #[inline(always)]
    fn bounded_gain(&self, left: Sums, right: Sums, direction: f64) -> f64 {
        let score =
            |sums: Sums, value: f64| value * (2.0 * sums.sum - (sums.weight + self.criterion.l2) * value);
        let (low, high) = (self.value(left), self.value(right));
        let whole = score(left + right, self.value(left + right));
        let gain = score(left, low) + score(right, high) - whole;
        if (direction * (high - low) >= 0.0) & (gain > TIE * whole.abs()) { gain } else { 0.0 }
    }

    #[inline(always)]
    fn allows(&self, left: NodeSums, right: NodeSums, gain: f64) -> bool {
        (left.count >= self.least_count) & (right.count >= self.least_count) & (gain > TIE * self.chance_gain)
    }

    /// Offsets the selection bias of having many choices.
    #[inline(always)]
    fn prior(&self, n_choices: usize) -> f64 {
        -PRIOR_STRENGTH * self.temperature * (n_choices as f64).ln()
    }

    /// The drawn split of one column, if any has a gain.
    #[inline(always)]
    pub fn split(
        &self,
        column: usize,
        edges: &Edges,
        direction: i8,
        cumulative: CumulativeSums,
        noise: &[f64],
    ) -> Option<Split> {
        let direction = f64::from(direction);
        match edges {
            Edges::Levels(n_levels) => self.by_levels(column, *n_levels, cumulative, noise),
            _ if direction == 0.0 && self.bounds == Bounds::NONE => self.by_threshold(
                column,
                edges.missing_bin(),
                cumulative,
                noise,
                #[inline(always)]
                |left, right| self.criterion.gain(left, right),
            ),
            _ => self.by_threshold(
                column,
                edges.missing_bin(),
                cumulative,
                noise,
                #[inline(always)]
                |left, right| self.bounded_gain(left, right, direction),
            ),
        }
    }

    #[inline(always)]
    fn by_threshold(
        &self,
        column: usize,
        missing_bin: usize,
        cumulative: CumulativeSums,
        noise: &[f64],
        gain: impl Fn(Sums, Sums) -> f64 + Copy,
    ) -> Option<Split> {
        let (total, missing) = (cumulative.total(), cumulative.within(missing_bin));
        let has_missing = missing.count > ROUNDING * total.count;
        let (mut noisy_gain, mut bin) = self.scan(cumulative.0, total, NodeSums::default(), noise, gain);
        let mut left = cumulative.through(bin);
        let mut missing_left = !has_missing && is_larger(left, total - left);
        if has_missing {
            let (other_gain, other_bin) =
                self.scan(cumulative.0, total, missing, &noise[NOISE_SPAN / 2..], gain);
            if beats(other_gain, noisy_gain) {
                (noisy_gain, bin, missing_left) = (other_gain, other_bin, true);
                left = cumulative.through(bin) + missing;
            }
        }
        let n_choices = if has_missing { 2 * missing_bin - 1 } else { missing_bin - 1 };
        noisy_gain.is_finite().then(|| Split {
            column,
            left_bins: LeftBins::Through(bin),
            missing_left,
            sides: [left, total - left],
            gain: gain(left.sums, (total - left).sums),
            noisy_gain: noisy_gain + self.prior(n_choices),
        })
    }

    /// The gain of parting `side` from the rest of `total`; 0 unless the rest's value lies in `direction`.
    #[inline(always)]
    pub fn gain(&self, side: NodeSums, total: NodeSums, direction: f64) -> f64 {
        match direction == 0.0 && self.bounds == Bounds::NONE {
            true => self.criterion.gain(side.sums, (total - side).sums),
            false => self.bounded_gain(side.sums, (total - side).sums, direction),
        }
    }

    /// As [`Self::scan`], for any sets of the rows of `total`. A set whose noise is NaN is passed over.
    #[inline(always)]
    pub fn best_side(&self, sides: &[Block], total: NodeSums, noise: &[f64]) -> (f64, usize) {
        let none = NodeSums::default();
        match self.bounds == Bounds::NONE {
            true => self.scan(
                sides,
                total,
                none,
                noise,
                #[inline(always)]
                |side, rest| self.criterion.gain(side, rest),
            ),
            false => self.scan(
                sides,
                total,
                none,
                noise,
                #[inline(always)]
                |side, rest| self.bounded_gain(side, rest, 0.0),
            ),
        }
    }

    /// The highest noisy gain and its bin, where `extra` joins the left side; −∞ if there is no split.
    #[inline(always)]
    fn scan(
        &self,
        lefts: &[Block],
        total: NodeSums,
        extra: NodeSums,
        noise: &[f64],
        gain: impl Fn(Sums, Sums) -> f64,
    ) -> (f64, usize) {
        let (mut noisy_gains, mut places) = ([f64::NEG_INFINITY; LANES], [0; LANES]);
        for (place, (block, noise)) in lefts.iter().zip(noise.as_chunks::<LANES>().0).enumerate() {
            for lane in 0..LANES {
                let left = group_at(block, lane) + extra;
                let right = total - left;
                let gain = gain(left.sums, right.sums);
                let noisy_gain = gain + self.temperature * noise[lane];
                let noisy_gain = if self.allows(left, right, gain) { noisy_gain } else { f64::NEG_INFINITY };
                // A plain maximum keeps the noisy gains in a register, where a masked store would stall.
                places[lane] = if beats(noisy_gain, noisy_gains[lane]) { place } else { places[lane] };
                noisy_gains[lane] =
                    if noisy_gain > noisy_gains[lane] { noisy_gain } else { noisy_gains[lane] };
            }
        }
        let (mut top, mut bin) = (f64::NEG_INFINITY, usize::MAX);
        for &noisy_gain in &noisy_gains {
            top = if noisy_gain > top { noisy_gain } else { top };
        }
        for lane in 0..LANES {
            bin =
                bin.min(if beats(top, noisy_gains[lane]) { usize::MAX } else { places[lane] * LANES + lane });
        }
        (top, bin)
    }

    /// Missing values count as a level. Levels that the node lacks follow the larger side.
    fn by_levels(
        &self,
        column: usize,
        n_levels: u32,
        cumulative: CumulativeSums,
        noise: &[f64],
    ) -> Option<Split> {
        let total = cumulative.total();
        let group = |level: u32| cumulative.within(level as usize);
        let mut levels = Vec::with_capacity(n_levels as usize + 1);
        levels.extend((0..=n_levels).filter(|&level| group(level).count > ROUNDING * total.count));
        if levels.len() < 2 {
            return None;
        }
        let centre = total.sums.sum / (total.sums.weight.max(0.0) + self.criterion.l2);
        // In single precision, so that levels with equal sums keep their order whatever the rounding.
        order_levels(&mut levels, self.criterion.l2, &mut Vec::new(), |level| {
            let Sums { weight, sum } = group(level).sums;
            Sums { weight: f64::from(weight.max(0.0) as f32), sum: f64::from((sum - centre * weight) as f32) }
        });
        let (mut left, mut best) = (NodeSums::default(), None::<(f64, f64, usize, NodeSums)>);
        for (place, (&level, noise)) in levels.iter().zip(noise.iter().rev().cycle()).enumerate() {
            left = left + group(level);
            let gain = self.gain(left, total, 0.0);
            let noisy_gain = gain + self.temperature * noise;
            if self.allows(left, total - left, gain) && best.is_none_or(|(most, ..)| beats(noisy_gain, most))
            {
                best = Some((noisy_gain, gain, place + 1, left));
            }
        }
        let (noisy_gain, gain, n_left, left) = best?;
        // Sorting levels by their targets gains from noise alone: on average, 2/π of this.
        let selection_bias = (levels.len() - 2) as f64 * self.chance_gain.min(self.temperature);
        let gain = Some(gain - FRAC_2_PI * selection_bias).filter(|&gain| gain > 0.0)?;
        let are_left = !is_larger(left, total - left);
        let mut listed = if are_left { levels[..n_left].to_vec() } else { levels[n_left..].to_vec() };
        let missing_left = listed.contains(&n_levels) == are_left;
        listed.retain(|&level| level != n_levels);
        Some(Split {
            column,
            left_bins: LeftBins::Levels { listed, are_left },
            missing_left,
            sides: [left, total - left],
            gain,
            noisy_gain: noisy_gain + self.prior(levels.len() - 1) - selection_bias,
        })
    }
}

/// A tie goes to the first.
pub fn is_larger(first: NodeSums, second: NodeSums) -> bool {
    !beats(second.count, first.count)
}
