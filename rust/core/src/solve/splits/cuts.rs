//! Scoring candidate splits in vectors. Searches only list what would go left.

use super::criterion::{Criterion, Impurity, Sums, beats, with_criterion};
use crate::runtime::simd::vectorised;

/// Candidates that are scored together.
pub const BLOCK: usize = 512;
/// Loops run to a multiple of this, so that they have no scalar tail.
pub const PADDING: usize = 16;

/// One number for each candidate of a block, with room to pad the last vector.
#[derive(Clone)]
#[repr(align(64))]
pub struct Lane<T>(pub [T; BLOCK + PADDING]);

impl<T: Copy + Default> Default for Lane<T> {
    fn default() -> Self {
        Self([T::default(); _])
    }
}

/// The node that is being split.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    pub weight: f64,
    /// One for each output.
    pub sums: Vec<f64>,
    /// The least weight of a side, above 0.
    pub least_weight: f64,
    /// Smaller gains are rounding, and tie.
    pub least_gain: f64,
}

/// A candidate's gain, and whatever its search needs to know it again.
#[derive(Debug, Clone, Copy)]
pub struct Scored {
    pub gain: f64,
    pub tag: u64,
}

/// A stream of candidates, and the best so far. To add some, call [`Self::reserve`], write them
/// from that position on, and set `len`.
pub struct Cuts {
    pub node: Totals,
    pub len: usize,
    pub weights: Box<Lane<f64>>,
    /// One for each output.
    pub sums: Vec<Lane<f64>>,
    pub tags: Box<Lane<u64>>,
    criterion: Impurity,
    gains: Box<Lane<f64>>,
    right_scores: Box<Lane<f64>>,
    best: Option<Scored>,
}

impl Cuts {
    pub fn new(criterion: Impurity, n_outputs: usize) -> Self {
        Self {
            node: Totals { sums: vec![0.0; n_outputs], ..Totals::default() },
            len: 0,
            weights: Box::default(),
            sums: vec![Lane::default(); n_outputs],
            tags: Box::default(),
            criterion,
            gains: Box::default(),
            right_scores: Box::default(),
            best: None,
        }
    }

    /// Makes room for at most [`BLOCK`] candidates, and returns where they start.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize) -> usize {
        if self.len + count > BLOCK {
            self.score_block();
        }
        self.len
    }

    #[inline]
    pub fn push(&mut self, weight: f64, sums: &[f64], tag: u64) {
        let at = self.reserve(1);
        (self.weights.0[at], self.tags.0[at]) = (weight, tag);
        self.sums.iter_mut().zip(sums).for_each(|(lane, &sum)| lane.0[at] = sum);
        self.len += 1;
    }

    /// The best candidate since the last call, or the first of those that tie.
    #[inline]
    pub fn take_best(&mut self) -> Option<Scored> {
        if self.len > 0 {
            self.score_block();
        }
        self.best.take()
    }

    #[inline(never)]
    fn score_block(&mut self) {
        with_criterion!(self.criterion, |criterion| vectorised!(|| self.score_with(criterion)))
    }

    #[inline(always)]
    fn score_with(&mut self, criterion: impl Criterion) {
        let len = std::mem::take(&mut self.len);
        self.weights.0[len..][..PADDING].fill(0.0);
        let padded = len.next_multiple_of(PADDING);
        let Totals { weight: total, least_weight, least_gain, .. } = self.node;
        let (weights, gains) = (&self.weights.0[..padded], &mut self.gains.0[..padded]);
        // Gains are positive, so their bits order as they do; an integer maximum vectorises.
        let mut top = 0;
        let mut settle = |gain: f64, weight: f64| {
            let gain = if gain > least_gain { gain } else { least_gain };
            let gain = if (weight >= least_weight) & (total - weight >= least_weight) { gain } else { -1.0 };
            top = top.max(gain.to_bits() as i64);
            gain
        };
        if let ([sums], [sum]) = (&self.sums[..], &self.node.sums[..]) {
            let node = Sums { weight: total, sum: *sum };
            for ((gain, &weight), &sum) in gains.iter_mut().zip(weights).zip(&sums.0[..padded]) {
                let left = Sums { weight, sum };
                *gain = settle(criterion.gain(left, node - left), weight);
            }
        } else {
            let right_scores = &mut self.right_scores.0[..padded];
            gains.fill(0.0);
            right_scores.fill(0.0);
            let mut node_score = 0.0;
            for (sums, &sum) in self.sums.iter().zip(&self.node.sums).filter(|(_, sum)| **sum > 0.0) {
                let (node, sums) = (Sums { weight: total, sum }, &sums.0[..padded]);
                node_score = criterion.merge(node_score, criterion.term(node));
                for i in 0..padded {
                    let left = Sums { weight: weights[i], sum: sums[i] };
                    gains[i] = criterion.merge(gains[i], criterion.term(left));
                    right_scores[i] = criterion.merge(right_scores[i], criterion.term(node - left));
                }
            }
            for i in 0..padded {
                gains[i] = settle(gains[i] + right_scores[i] - node_score, weights[i]);
            }
        }
        let gain = f64::from_bits(top as u64);
        if top > 0 && self.best.is_none_or(|best| beats(gain, best.gain)) {
            let mut first = u32::MAX;
            for (i, &other) in (0..).zip(&*gains) {
                first = first.min(if beats(gain, other) { u32::MAX } else { i });
            }
            self.best = Some(Scored { gain, tag: self.tags.0[first as usize] });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solve::splits::criterion::Entropy;

    #[test]
    fn the_best_of_many_blocks_is_that_of_a_plain_search() {
        let node = Sums { weight: 2000.0, sum: 900.0 };
        let left =
            |i: u64| Sums { weight: i as f64, sum: (0.45 * i as f64 + (i as f64).sin() * 9.0).round() };
        let mut cuts = Cuts::new(Impurity::Entropy, 1);
        cuts.node =
            Totals { weight: node.weight, sums: vec![node.sum], least_weight: 50.0, least_gain: 1e-12 };
        (30..1970).for_each(|i| cuts.push(left(i).weight, &[left(i).sum], i));
        let gain = |i: &u64| Entropy.gain(left(*i), node - left(*i));
        let expected = (50..=1950).max_by(|a, b| gain(a).total_cmp(&gain(b))).unwrap();
        let best = cuts.take_best().unwrap();
        assert_eq!((best.tag, best.gain), (expected, gain(&expected)));
        assert!(cuts.take_best().is_none());
    }
}
