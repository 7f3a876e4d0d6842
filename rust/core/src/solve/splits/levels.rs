//! The best set of levels to send left.

use super::criterion::{Sums, beats, order_levels};
use super::cuts::Cuts;

/// The code under which missing values compete as one more level.
pub const MISSING: u32 = u32::MAX;
/// Up to this many levels, beside missing values, every set can be tried.
const MOST_ENUMERATED: usize = 12;
const POWER_STEPS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Level {
    pub code: u32,
    pub rows: usize,
    pub weight: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    /// Every set is tried wherever sorting the levels could miss the best, and that is affordable.
    Exact,
    /// The levels are sorted once.
    Quick,
}

/// Where the levels of a node go.
#[derive(Debug, Clone, Default)]
pub struct LevelSet {
    pub words: Vec<u64>,
    pub missing_left: bool,
}

impl LevelSet {
    #[inline]
    pub fn goes_left(&self, code: u32) -> bool {
        match self.words.get(code as usize / 64) {
            Some(word) => word >> (code % 64) & 1 == 1,
            None => self.missing_left,
        }
    }
}

/// The levels that a node holds in one column.
#[derive(Debug, Default)]
pub struct LevelTable {
    pub levels: Vec<Level>,
    /// Levels × outputs.
    pub sums: Vec<f64>,
    n_outputs: usize,
    order: Vec<u32>,
    keys: Vec<i128>,
    running: Vec<f64>,
    /// The best set so far, as positions in `levels`.
    chosen: Vec<u32>,
}

impl LevelTable {
    pub fn clear(&mut self, n_outputs: usize) {
        self.levels.clear();
        self.sums.clear();
        self.n_outputs = n_outputs;
    }

    /// Adds a level without rows, and returns its position.
    #[inline]
    pub fn open(&mut self, code: u32) -> usize {
        self.levels.push(Level { code, rows: 0, weight: 0.0 });
        self.sums.resize(self.sums.len() + self.n_outputs, 0.0);
        self.levels.len() - 1
    }

    /// Adds a level with all its rows, and their sums in each output.
    #[inline(always)]
    pub fn push(&mut self, code: u32, rows: usize, by_output: impl Iterator<Item = Sums>) {
        let mut weight = 0.0;
        for sums in by_output {
            weight += sums.weight;
            self.sums.push(sums.sum);
        }
        self.levels.push(Level { code, rows, weight });
    }

    #[inline]
    pub fn add(&mut self, position: usize, output: usize, row: Sums) {
        self.levels[position].rows += 1;
        self.levels[position].weight += row.weight;
        self.sums[position * self.n_outputs + output] += row.sum;
    }

    /// The gain of the best set that leaves `least_rows` on each side. `cuts` must be empty.
    pub fn search(&mut self, cuts: &mut Cuts, least_rows: usize, effort: Effort) -> Option<f64> {
        if self.levels.len() < 2 {
            return None;
        }
        let n_present = self.levels.iter().filter(|level| level.code != MISSING).count();
        let is_small = |level: &Level| level.rows < least_rows || level.weight < cuts.node.least_weight;
        let sorting_suffices = self.n_outputs == 1 && !self.levels.iter().any(is_small);
        if effort == Effort::Exact && !sorting_suffices && n_present <= MOST_ENUMERATED {
            return self.try_every_set(cuts, least_rows);
        }
        if self.n_outputs == 1 {
            self.sort_along(&[1.0]);
            return self.try_prefixes(cuts, least_rows, None);
        }
        self.sort_along(&self.principal_axis(cuts));
        let mut best = self.try_prefixes(cuts, least_rows, None);
        for class in (0..self.n_outputs).filter(|_| effort == Effort::Exact) {
            if cuts.node.sums[class] > 0.0 {
                self.sort_along(&(0..self.n_outputs).map(|k| f64::from(k == class)).collect::<Vec<_>>());
                best = self.try_prefixes(cuts, least_rows, best);
            }
        }
        best
    }

    /// The set that [`Self::search`] found. Levels that the node lacks follow the larger child, as
    /// do missing values if it has none.
    pub fn chosen_set(&self, n_levels: u32) -> LevelSet {
        let weight: f64 = self.levels.iter().map(|level| level.weight).sum();
        let chosen = || self.chosen.iter().map(|&position| &self.levels[position as usize]);
        let left_is_larger = is_larger(chosen().map(|level| level.weight).sum(), weight);
        let words = vec![if left_is_larger { u64::MAX } else { 0 }; n_levels.div_ceil(64) as usize];
        let mut set = LevelSet { words, missing_left: left_is_larger };
        let mut send = |level: &Level, left: bool| match set.words.get_mut(level.code as usize / 64) {
            Some(word) => *word = *word & !(1 << (level.code % 64)) | u64::from(left) << (level.code % 64),
            None => set.missing_left = left,
        };
        self.levels.iter().for_each(|level| send(level, false));
        chosen().for_each(|level| send(level, true));
        set
    }

    pub fn sums_of(&self, position: usize) -> &[f64] {
        &self.sums[position * self.n_outputs..][..self.n_outputs]
    }

    fn sort_along(&mut self, axis: &[f64]) {
        let along = |sums: &[f64]| sums.iter().zip(axis).map(|(sum, step)| sum * step).sum::<f64>();
        self.running.clear();
        self.running.extend(self.sums.chunks_exact(self.n_outputs).map(along));
        self.order.clear();
        self.order.extend(0..self.levels.len() as u32);
        let (levels, sums) = (&self.levels, &self.running);
        order_levels(&mut self.order, 0.0, &mut self.keys, |at| Sums {
            weight: levels[at as usize].weight,
            sum: sums[at as usize],
        });
    }

    /// The direction in which the levels' class shares differ most (Coppersmith, Hong and Hosking 1999).
    fn principal_axis(&self, cuts: &Cuts) -> Vec<f64> {
        let excess = |position: usize| {
            let share = self.levels[position].weight / cuts.node.weight;
            self.sums_of(position).iter().zip(&cuts.node.sums).map(move |(sum, total)| sum - share * total)
        };
        // Any start will do that no symmetry of the classes makes orthogonal to the answer.
        let mut axis: Vec<f64> = (0..self.n_outputs).map(|k| ((k + 2) as f64).sqrt().fract()).collect();
        let mut next = axis.clone();
        for _ in 0..POWER_STEPS {
            next.fill(0.0);
            for (position, level) in self.levels.iter().enumerate() {
                let along = excess(position).zip(&axis).map(|(a, b)| a * b).sum::<f64>() / level.weight;
                next.iter_mut().zip(excess(position)).for_each(|(next, excess)| *next += along * excess);
            }
            let size = next.iter().fold(f64::MIN_POSITIVE, |size, step| size.max(step.abs()));
            axis.iter_mut().zip(&next).for_each(|(step, next)| *step = next / size);
        }
        axis
    }

    fn try_prefixes(&mut self, cuts: &mut Cuts, least_rows: usize, best: Option<f64>) -> Option<f64> {
        let order = std::mem::take(&mut self.order);
        self.walk(cuts, least_rows, (1..order.len()).map(|count| (order[count - 1] as usize, true, count)));
        let better = cuts.take_best().filter(|new| best.is_none_or(|old| beats(new.gain, old)));
        if let Some(better) = better {
            self.chosen.clear();
            self.chosen.extend(&order[..better.tag as usize]);
        }
        self.order = order;
        better.map(|better| better.gain).or(best)
    }

    /// In Gray code, so that each set differs from the last by one level. The last level stays right.
    fn try_every_set(&mut self, cuts: &mut Cuts, least_rows: usize) -> Option<f64> {
        let n_levels = self.levels.len();
        let steps = (1usize..1 << (n_levels - 1)).map(|step| {
            let (set, moved) = (step ^ step >> 1, step.trailing_zeros() as usize);
            (moved, set >> moved & 1 == 1, set)
        });
        self.walk(cuts, least_rows, steps);
        let best = cuts.take_best()?;
        self.chosen.clear();
        self.chosen.extend((0..n_levels as u32).filter(|position| best.tag >> position & 1 == 1));
        Some(best.gain)
    }

    /// Offers a candidate after each step: a level, whether it joins the left or leaves it, and a tag.
    fn walk(
        &mut self,
        cuts: &mut Cuts,
        least_rows: usize,
        steps: impl Iterator<Item = (usize, bool, usize)>,
    ) {
        let all_rows: usize = self.levels.iter().map(|level| level.rows).sum();
        let (mut rows, mut weight, k) = (0, 0.0, self.n_outputs);
        self.running.clear();
        self.running.resize(k, 0.0);
        for (position, joins, tag) in steps {
            let (level, sign) = (self.levels[position], if joins { 1.0 } else { -1.0 });
            rows = if joins { rows + level.rows } else { rows - level.rows };
            weight += sign * level.weight;
            self.running
                .iter_mut()
                .zip(&self.sums[position * k..])
                .for_each(|(left, sum)| *left += sign * sum);
            if rows.min(all_rows - rows) >= least_rows {
                cuts.push(weight, &self.running, tag as u64);
            }
        }
    }
}

/// The codes below `n_codes` that `includes` accepts, as the bits of [`crate::predictor::tree::Test::InLevels`].
pub fn set_of(n_codes: usize, includes: impl Fn(usize) -> bool) -> Vec<u64> {
    let mut words = vec![0; n_codes.div_ceil(64)];
    for code in (0..n_codes).filter(|&code| includes(code)) {
        words[code / 64] |= 1 << (code % 64);
    }
    words
}

/// Whether the left child is the larger one. Of equal children the right one counts as larger.
#[inline]
pub fn is_larger(left_weight: f64, node_weight: f64) -> bool {
    beats(2.0 * left_weight, node_weight)
}
