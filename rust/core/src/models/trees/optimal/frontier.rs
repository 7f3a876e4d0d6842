//! Which cuts of a node are still worth trying.
//!
//! As a cut moves right, the best left subtree can only cost more and the best right one less,
//! each by no more than the slack of the points that change sides. So what is known at two cuts
//! bounds every cut between them (Brita, van der Linden and Demirović 2025, ConTree). Spans of
//! cuts are bisected, the one with the lowest bound first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::measure::{Cost, UNBOUNDED};
use super::solution::Solution;

/// The best tree of a node so far, and what is known of the cuts that were rejected.
pub struct Incumbent {
    pub best: Solution,
    /// None for a shallower tree, which wins ties.
    cut: Option<usize>,
    /// The caller has no use for this cost or more.
    ceiling: Cost,
    /// The least that a cut which was not solved in full could cost.
    pub rejected: Cost,
}

impl Incumbent {
    pub fn new(shallower: Solution, ceiling: Cost) -> Self {
        Self { best: shallower, cut: None, ceiling, rejected: UNBOUNDED }
    }

    /// A cut is of use only if it costs less than this.
    pub fn limit(&self, cut: usize) -> Cost {
        self.ceiling.min(self.best.cost + Cost::from(Some(cut) < self.cut))
    }

    pub fn offer(&mut self, cut: usize, sides: [Solution; 2]) {
        if (sides[0].cost + sides[1].cost, Some(cut)) < (self.best.cost, self.cut) {
            (self.best, self.cut) = (Solution::split(cut, sides), Some(cut));
        }
    }

    pub fn reject(&mut self, lower: Cost) {
        self.rejected = self.rejected.min(lower);
    }
}

/// Lower bounds on the two subtrees at a cut, and the slack on its left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CutBounds {
    pub left: Cost,
    pub right: Cost,
    pub slack: Cost,
}

/// Untried cuts between two known ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    lower: Cost,
    start: usize,
    end: usize,
    before: CutBounds,
    after: CutBounds,
}

impl Span {
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn bounds_at(&self, slack: Cost) -> [Cost; 2] {
        let Self { before, after, .. } = self;
        [
            before.left.max(after.left - (after.slack - slack)),
            after.right.max(before.right - (slack - before.slack)),
        ]
    }
}

/// A cut to try. Whoever tries it raises the `bounds` of its left and right subtree.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub cut: usize,
    pub bounds: [Cost; 2],
    /// Proving the cut this much worse than the limit would rule out its neighbours too.
    pub margin: Cost,
}

pub struct Frontier<'a> {
    /// The slack on the left of each cut.
    slacks: &'a [Cost],
    /// No cut that could win costs less.
    least: Cost,
    open: BinaryHeap<Reverse<Span>>,
    /// The spans being probed, each with its number of probes.
    taken: Vec<(Span, usize)>,
}

impl<'a> Frontier<'a> {
    pub fn new(slacks: &'a [Cost], least: Cost) -> Self {
        Self { slacks, least, open: BinaryHeap::new(), taken: Vec::new() }
    }

    pub fn add(&mut self, cuts: Range<usize>, before: CutBounds, after: CutBounds) {
        if !cuts.is_empty() {
            let lower =
                (before.left + after.right).max(after.left + before.right - (after.slack - before.slack));
            self.open.push(Reverse(Span { lower, start: cuts.start, end: cuts.end, before, after }));
        }
    }

    /// Takes up to `most` spans, and spreads at least `wanted` probes over them if they have as
    /// many cuts. No probes means that the node is done.
    pub fn take(&mut self, incumbent: &mut Incumbent, wanted: usize, most: usize, probes: &mut Vec<Probe>) {
        while self.taken.len() < most
            && let Some(Reverse(span)) = self.open.pop()
        {
            self.taken.extend(self.narrow(span, incumbent).map(|span| (span, 1)));
        }
        let mut spare = wanted.saturating_sub(self.taken.len());
        let mut room: usize = self.taken.iter().map(|(span, _)| span.len() - 1).sum();
        probes.clear();
        for (span, count) in &mut self.taken {
            let extra = (spare * (span.len() - 1)).div_ceil(room.max(1)).min(span.len() - 1);
            (*count, spare, room) = (1 + extra, spare - extra, room - (span.len() - 1));
            let reach = (self.slacks[span.end - 1] - self.slacks[span.start]) / (*count as Cost + 1);
            probes.extend((1..=*count).map(|step| {
                let cut = span.start + step * (span.len() + 1) / (*count + 1) - 1;
                Probe { cut, bounds: span.bounds_at(self.slacks[cut]), margin: reach }
            }));
        }
    }

    /// What is left of a span once the cuts that cannot win are rejected.
    fn narrow(&self, span: Span, incumbent: &mut Incumbent) -> Option<Span> {
        let (limit, Span { before, after, .. }) = (incumbent.limit(span.start), span);
        let lower = span.lower.max(self.least);
        let slacks = if lower < limit { &self.slacks[span.start..span.end] } else { &[] };
        let start =
            slacks.partition_point(|&slack| before.left + before.right - (slack - before.slack) >= limit);
        let end = slacks.partition_point(|&slack| after.left + after.right - (after.slack - slack) < limit);
        if start > 0 || end < span.len() {
            incumbent.reject(lower.max(limit));
        }
        (start < end).then_some(Span { start: span.start + start, end: span.start + end, ..span })
    }

    /// Splits the taken spans at their probes.
    pub fn record(&mut self, mut probes: &[Probe]) {
        let mut taken = std::mem::take(&mut self.taken);
        for (span, count) in taken.drain(..) {
            let (mut start, mut before) = (span.start, span.before);
            for &Probe { cut, bounds: [left, right], .. } in &probes[..count] {
                let known = CutBounds { left, right, slack: self.slacks[cut] };
                self.add(start..cut, before, known);
                (start, before) = (cut + 1, known);
            }
            self.add(start..span.end, before, span.after);
            probes = &probes[count..];
        }
        self.taken = taken;
    }

    /// The least that an untried cut could cost.
    pub fn lower(&self) -> Cost {
        self.open.peek().map_or(UNBOUNDED, |span| span.0.lower)
    }

    pub fn n_open_cuts(&self) -> usize {
        self.open.iter().map(|span| span.0.len()).sum()
    }
}
