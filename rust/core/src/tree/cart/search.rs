//! The best split of one node, from its sorted lists.

use std::ops::Range;

use super::sorted::{Entry, rank, row};
use crate::data::Kind;
use crate::runtime::chunks;
use crate::tree::criterion::{Sums, beats};
use crate::tree::cuts::{BLOCK, Cuts, Totals};
use crate::tree::levels::{Effort, LevelSet, LevelTable, MISSING};
use crate::tree::task::Task;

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

pub struct Search {
    cuts: Cuts,
    levels: LevelTable,
    running: Vec<Sums>,
    gathered: Box<[Sums; BLOCK]>,
    best: Option<Candidate>,
}

impl Search {
    pub fn new(task: Task) -> Self {
        Self {
            cuts: Cuts::new(task.criterion, task.n_outputs()),
            levels: LevelTable::default(),
            running: vec![Sums::default(); task.n_outputs()],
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
    pub fn scan(&mut self, column: usize, kind: Kind, list: &[Entry], rows: NodeRows) {
        if is_constant(list) {
            return;
        }
        if let Kind::Levels(n_levels) = kind {
            return self.scan_levels(column, n_levels, list, rows);
        }
        let (tag, least, n_present) = ((column as u64) << 32, rows.least_rows, count_present(list));
        self.scan_thresholds(list, least - 1..n_present.min(list.len() - least), &[], rows, tag);
        if let missing @ [_, ..] = &list[n_present..] {
            let positions = least.saturating_sub(missing.len() + 1)..n_present.saturating_sub(least);
            self.scan_thresholds(list, positions, missing, rows, tag | MISSING_LEFT);
        }
    }

    /// Offers a cut after each of `positions` where the rank changes, with `also_left` on the left.
    #[inline(always)]
    fn scan_thresholds(
        &mut self,
        list: &[Entry],
        positions: Range<usize>,
        also_left: &[Entry],
        rows: NodeRows,
        tag: u64,
    ) {
        match rows.outputs {
            [] => self.accumulate(list, positions, also_left, tag, |row, _| rows.sums[row]),
            outputs => self.accumulate(list, positions, also_left, tag, |row, output| {
                let weight = rows.sums[row].weight;
                Sums { weight, sum: weight * f64::from(outputs[row] as usize == output) }
            }),
        }
    }

    #[inline(always)]
    fn accumulate(
        &mut self,
        list: &[Entry],
        positions: Range<usize>,
        also_left: &[Entry],
        tag: u64,
        sums_of: impl Fn(usize, usize) -> Sums,
    ) {
        if positions.is_empty() {
            return;
        }
        for (output, running) in self.running.iter_mut().enumerate() {
            let before = also_left.iter().chain(&list[..positions.start]);
            *running = before.fold(Sums::default(), |left, &entry| left + sums_of(row(entry), output));
        }
        for block in chunks(positions, BLOCK) {
            let start = self.cuts.reserve(block.len());
            let Cuts { weights, sums, tags, len, node, .. } = &mut self.cuts;
            let is_single = sums.len() == 1;
            for (output, (sums, running)) in sums.iter_mut().zip(&mut self.running).enumerate() {
                if !is_single && node.sums[output] == 0.0 {
                    continue;
                }
                let (mut at, mut left, list) = (start, *running, &list[block.start..=block.end]);
                let (weights, tags, gathered) =
                    (&mut **weights, &mut **tags, &mut self.gathered[..block.len()]);
                gathered.iter_mut().zip(list).for_each(|(sums, &entry)| *sums = sums_of(row(entry), output));
                for ((pair, &row), tag) in list.windows(2).zip(&*gathered).zip(tag + block.start as u64..) {
                    left += row;
                    let slot = at % BLOCK;
                    (weights.0[slot], sums.0[slot], tags.0[slot]) = (left.weight, left.sum, tag);
                    at += usize::from(rank(pair[0]) != rank(pair[1]));
                }
                (*len, *running) = (at, left);
            }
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

    fn scan_levels(&mut self, column: usize, n_levels: u32, list: &[Entry], rows: NodeRows) {
        self.settle_thresholds();
        self.levels.clear(self.running.len());
        for run in list.chunk_by(|a, b| rank(*a) == rank(*b)) {
            let level = self.levels.open(rank(run[0]));
            for row in run.iter().map(|&entry| row(entry)) {
                self.levels.add(
                    level,
                    rows.outputs.get(row).map_or(0, |&output| output as usize),
                    rows.sums[row],
                );
            }
        }
        if let Some(gain) = self.levels.search(&mut self.cuts, rows.least_rows, Effort::Exact)
            && self.best.as_ref().is_none_or(|best| beats(gain, best.gain))
        {
            self.best = Some(Candidate { gain, column, cut: Cut::Levels(self.levels.chosen_set(n_levels)) });
        }
    }
}

#[inline(always)]
pub fn is_constant(list: &[Entry]) -> bool {
    rank(list[0]) == rank(list[list.len() - 1])
}

#[inline(always)]
pub fn count_present(list: &[Entry]) -> usize {
    match rank(list[list.len() - 1]) {
        MISSING => list.partition_point(|&entry| rank(entry) != MISSING),
        _ => list.len(),
    }
}
