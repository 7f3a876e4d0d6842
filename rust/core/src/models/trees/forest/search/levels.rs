//! The best set of a column's levels in one node.

use super::chance::{Variation, credit};
use super::{Candidate, Counts, ROUNDER, Search, Word};
use crate::data::bins::Codes;
use crate::models::trees::forest::cut::Cut;
use crate::runtime::simd::vectorised;
use crate::solve::splits::criterion::beats;
use crate::solve::splits::levels::{Effort, MISSING};
use crate::solve::splits::task::ScaledRow;

/// A level's rows, and the sum of their squared weights. Its words follow, one for each output.
pub const LEVEL_HEAD: usize = 2;

impl Search<'_> {
    /// The column's split, unless it cannot gain as much as `rival`.
    #[inline(never)]
    pub(super) fn try_levels(
        &mut self,
        cases: &[ScaledRow],
        column: usize,
        n_levels: u32,
        rival: f64,
    ) -> Option<Candidate> {
        let n_seen = match self.columns.binned.column(column) {
            Codes::Bytes(codes) => {
                let codes = &codes[..];
                self.sum_levels(cases, move |row| usize::from(codes[row]))
            }
            codes => self.sum_levels(cases, |row| codes.get(row)),
        };
        let (n_outputs, counts) = (self.cuts.sums.len(), self.counts);
        self.levels.clear(n_outputs);
        self.squares.clear();
        for &code in &self.seen[..n_seen] {
            let cells =
                &mut self.by_level[code as usize * (LEVEL_HEAD + n_outputs)..][..LEVEL_HEAD + n_outputs];
            let (rows, squares) = (std::mem::take(&mut cells[0]), std::mem::take(&mut cells[1]));
            let sums = cells[LEVEL_HEAD..].iter_mut().map(|word| counts.unpack(std::mem::take(word)));
            self.levels.push(if code == n_levels { MISSING } else { code }, rows as usize, sums);
            self.squares.push(squares as i64 as f64);
        }
        if n_seen < 2 {
            return None;
        }
        let node = &self.cuts.node;
        let variation = Variation::of(&self.levels, &self.squares, node.weight, &node.sums);
        let most = self
            .most_gain_a_variation
            .map_or(f64::INFINITY, |factor| factor * variation.most_between(node.weight));
        if most < rival {
            return None;
        }
        let squared_targets =
            || *self.squared_targets.get_or_insert_with(|| squared_targets(&self.words, counts));
        let credit = credit(variation, n_seen, squared_targets, node.weight, &node.sums)
            .filter(|credit| most * credit >= rival)?;
        let gain = credit * self.levels.search(&mut self.cuts, self.least_rows, Effort::Quick)?;
        (!beats(rival, gain)).then(|| Candidate {
            gain,
            column,
            cut: Cut::Levels(self.levels.chosen_set(n_levels)),
        })
    }

    /// Fills `by_level`, lists the codes in `seen` as they first occur, and counts them.
    #[inline(always)]
    fn sum_levels(&mut self, cases: &[ScaledRow], code_of: impl Fn(usize) -> usize + Copy) -> usize {
        let rows = cases.iter().zip(&self.words).map(move |(case, &word)| (code_of(case.row as usize), word));
        let (by_level, seen, counts) = (&mut self.by_level[..], &mut self.seen[..], self.counts);
        match self.cuts.sums.len() {
            1 => add_rows(by_level, seen, counts, || 1, rows.map(|row| (row, 0))),
            n => add_rows(by_level, seen, counts, move || n, rows.zip(self.outputs.iter().copied())),
        }
    }
}

/// Each row is a code, a word and an output. A closure gives `n_outputs`, so that 1 can be a constant.
#[inline(never)]
fn add_rows(
    by_level: &mut [u64],
    seen: &mut [u32],
    counts: Counts,
    n_outputs: impl Fn() -> usize,
    rows: impl Iterator<Item = ((usize, Word), u32)>,
) -> usize {
    let (stride, mut n_seen) = (LEVEL_HEAD + n_outputs(), 0);
    for ((code, word), output) in rows {
        let (cells, weight) =
            (&mut by_level[code * stride..code * stride + stride], u64::from(counts.weight(word)));
        seen[n_seen] = code as u32;
        n_seen += usize::from(cells[0] == 0);
        cells[0] += 1;
        cells[1] += weight * weight;
        cells[LEVEL_HEAD + output as usize] += word;
    }
    n_seen
}

/// Σ w·y², in fixed point so that the sum vectorises. No target is above 1, and so no term above 2³⁰.
fn squared_targets(words: &[Word], counts: Counts) -> f64 {
    const UNIT: f64 = (1 << 20) as f64;
    vectorised!(|| {
        let mut total = 0u64;
        for &word in words {
            let row = counts.unpack(word);
            total += (row.sum * row.sum * UNIT / row.weight + ROUNDER).to_bits() - ROUNDER.to_bits();
        }
        total as f64 / UNIT
    })
}
