//! The best split of one node, from its sorted lists.

use std::ops::Range;

use super::lists::Ordered;
use super::sorted::{Entry, rank, row};
use crate::runtime::chunks;
use crate::solve::splits::criterion::{Sums, beats};
use crate::solve::splits::cuts::{BLOCK, Cuts, Lane, Totals};
use crate::solve::splits::levels::{Effort, LevelSet, LevelTable};
use crate::solve::splits::task::Task;

const MISSING_LEFT: u64 = 1 << 31;

#[derive(Debug, Clone)]
pub enum Cut {
    /// The column's list is cut after this position.
    After {
        position: usize,
        missing_left: bool,
    },
    Levels(LevelSet),
}

#[derive(Debug, Clone)]
pub struct Candidate {
    pub gain: f64,
    pub column: usize,
    pub cut: Cut,
}

/// The tie rule, for candidates that come in the order of their columns.
pub fn better(earlier: Option<Candidate>, later: Option<Candidate>) -> Option<Candidate> {
    match (&earlier, &later) {
        (Some(a), Some(b)) if !beats(b.gain, a.gain) => earlier,
        _ => later.or(earlier),
    }
}

/// A node's rows, by the numbers that its lists give them.
#[derive(Clone, Copy)]
pub struct NodeRows<'a> {
    pub sums: &'a [Sums],
    /// The output that each row adds to; empty where there is one.
    pub outputs: &'a [u32],
    pub least_rows: usize,
}

impl NodeRows<'_> {
    #[inline(always)]
    fn output(&self, entry: Entry) -> usize {
        self.outputs.get(row(entry)).map_or(0, |&output| output as usize)
    }
}

pub struct Search {
    cuts: Cuts,
    levels: LevelTable,
    /// Of the rows on the left so far: their weight, and their sum in each output.
    weight: f64,
    sums: Vec<f64>,
    gathered: Box<[Sums; BLOCK]>,
    best: Option<Candidate>,
}

impl Search {
    pub fn new(task: Task) -> Self {
        Self {
            cuts: Cuts::new(task.criterion, task.n_outputs()),
            levels: LevelTable::default(),
            weight: 0.0,
            sums: vec![0.0; task.n_outputs()],
            gathered: Box::new([Sums::default(); _]),
            best: None,
        }
    }

    pub fn start(&mut self, node: &Totals) {
        self.cuts.node = node.clone();
    }

    pub fn finish(&mut self) -> Option<Candidate> {
        self.settle_thresholds();
        self.best.take()
    }

    #[inline]
    pub fn scan_thresholds(&mut self, column: usize, list: Ordered, rows: NodeRows) {
        let (tag, least) = ((column as u64) << 32, rows.least_rows);
        let (n_present, n_missing) = (list.n_present(), list.missing.len());
        self.scan(list, least - 1..n_present.min(n_present + n_missing - least), rows, tag);
        if n_missing > 0 {
            let positions = least.saturating_sub(n_missing + 1)..n_present.saturating_sub(least);
            self.scan(list, positions, rows, tag | MISSING_LEFT);
        }
    }

    /// Offers a cut after each of `positions` where the value changes.
    #[inline(always)]
    fn scan(&mut self, list: Ordered, positions: Range<usize>, rows: NodeRows, tag: u64) {
        if positions.is_empty() {
            return;
        }
        let (also_left, also_right) =
            if tag & MISSING_LEFT != 0 { (list.missing, &[][..]) } else { (&[][..], list.missing) };
        self.weight = 0.0;
        self.sums.iter_mut().for_each(|sum| *sum = 0.0);
        self.add(also_left, 1.0, rows);
        self.pass(list.lower, 0, &positions, rows, tag);
        let first_upper = list.lower.len() + list.n_zeros;
        if list.n_zeros > 0 && first_upper <= positions.end {
            self.weight = self.cuts.node.weight;
            self.sums.copy_from_slice(&self.cuts.node.sums);
            self.add(list.upper, -1.0, rows);
            self.add(also_right, -1.0, rows);
            self.offer(first_upper - 1, &positions, tag);
            self.pass(list.upper, first_upper, &positions, rows, tag);
        }
    }

    #[inline(always)]
    fn add(&mut self, entries: &[Entry], sign: f64, rows: NodeRows) {
        for &entry in entries {
            self.weight += sign * rows.sums[row(entry)].weight;
            self.sums[rows.output(entry)] += sign * rows.sums[row(entry)].sum;
        }
    }

    #[inline(always)]
    fn offer(&mut self, position: usize, positions: &Range<usize>, tag: u64) {
        if positions.contains(&position) {
            self.cuts.push(self.weight, &self.sums, tag + position as u64);
        }
    }

    /// Takes `entries`, which start at the position `first`, to the left as far as `positions` reach.
    #[inline(always)]
    fn pass(&mut self, entries: &[Entry], first: usize, positions: &Range<usize>, rows: NodeRows, tag: u64) {
        let Some(last) = entries.len().checked_sub(1) else { return };
        let [start, end] = [positions.start, positions.end].map(|at| at.saturating_sub(first).min(last));
        self.add(&entries[..start], 1.0, rows);
        for block in chunks(start..end, BLOCK) {
            self.pass_block(&entries[block.start..=block.end], rows, tag + (first + block.start) as u64);
        }
        if first + last < positions.end {
            self.add(&entries[last..], 1.0, rows);
            self.offer(first + last, positions, tag);
        }
    }

    /// Takes all entries but the last to the left, and offers a cut wherever the next one differs.
    #[inline(always)]
    fn pass_block(&mut self, entries: &[Entry], rows: NodeRows, first_tag: u64) {
        let gathered = &mut self.gathered[..entries.len() - 1];
        gathered.iter_mut().zip(entries).for_each(|(sums, &entry)| *sums = rows.sums[row(entry)]);
        let start = self.cuts.reserve(gathered.len());
        let Cuts { weights, sums: lanes, tags, len, node, .. } = &mut self.cuts;
        if let ([lane], [sum]) = (&mut lanes[..], &mut self.sums[..]) {
            let mut left = *sum;
            *len = list_cuts(
                entries,
                gathered,
                (start, first_tag),
                &mut self.weight,
                (weights, tags),
                |slot, _, row| {
                    left += row;
                    lane.0[slot] = left;
                },
            );
            *sum = left;
            return;
        }
        // Each row is added to its own class alone, and the classes then run up their sums.
        for (lane, _) in lanes.iter_mut().zip(&node.sums).filter(|(_, total)| **total > 0.0) {
            lane.0[start..][..entries.len()].fill(0.0);
        }
        *len = list_cuts(
            entries,
            gathered,
            (start, first_tag),
            &mut self.weight,
            (weights, tags),
            |slot, entry, row| {
                lanes[rows.output(entry)].0[slot] += row;
            },
        );
        for ((lane, sum), _) in
            lanes.iter_mut().zip(&mut self.sums).zip(&node.sums).filter(|(_, total)| **total > 0.0)
        {
            *sum = lane.0[start..*len + 1].iter_mut().fold(*sum, |left, place| {
                *place += left;
                *place
            });
        }
    }

    fn settle_thresholds(&mut self) {
        let found = self.cuts.take_best().map(|best| {
            let (position, missing_left) = ((best.tag % MISSING_LEFT) as usize, best.tag & MISSING_LEFT != 0);
            Candidate {
                gain: best.gain,
                column: (best.tag >> 32) as usize,
                cut: Cut::After { position, missing_left },
            }
        });
        self.best = better(self.best.take(), found);
    }

    pub fn scan_levels(&mut self, column: usize, n_levels: u32, list: &[Entry], rows: NodeRows) {
        self.settle_thresholds();
        self.levels.clear(self.sums.len());
        for run in list.chunk_by(|a, b| rank(*a) == rank(*b)) {
            let level = self.levels.open(rank(run[0]));
            run.iter().for_each(|&entry| self.levels.add(level, rows.output(entry), rows.sums[row(entry)]));
        }
        if let Some(gain) = self.levels.search(&mut self.cuts, rows.least_rows, Effort::Exact)
            && self.best.as_ref().is_none_or(|best| beats(gain, best.gain))
        {
            self.best = Some(Candidate { gain, column, cut: Cut::Levels(self.levels.chosen_set(n_levels)) });
        }
    }
}

/// Writes the weight and tag of each cut from the slot `start` on, and returns the slot after them.
/// `add` gets each row's slot, entry and sum.
#[inline(always)]
fn list_cuts(
    entries: &[Entry],
    gathered: &[Sums],
    (start, first_tag): (usize, u64),
    weight: &mut f64,
    (weights, tags): (&mut Lane<f64>, &mut Lane<u64>),
    mut add: impl FnMut(usize, Entry, f64),
) -> usize {
    let (mut at, mut left) = (start, *weight);
    for ((pair, row), tag) in entries.windows(2).zip(gathered).zip(first_tag..) {
        let slot = at % BLOCK;
        left += row.weight;
        (weights.0[slot], tags.0[slot]) = (left, tag);
        add(slot, pair[0], row.sum);
        at += usize::from(rank(pair[0]) != rank(pair[1]));
    }
    *weight = left;
    at
}
