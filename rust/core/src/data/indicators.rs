//! The indicator terms of a column of labels, read together from its codes.

use std::ops::Range;

use super::{Cells, Column, Reading, Rows, Table};
use crate::runtime::chunks;
use crate::runtime::simd::{add_scaled, dot, sum};

/// A value for each of so many slots lies on the stack.
const FEW_SLOTS: usize = 256;
/// Rows are summed so many at a time where they share a slot, as they do in a sorted table.
pub const RUN: usize = 16;

/// The slot of a whole run of rows, if they share it.
#[inline(always)]
pub fn common_slot(slots: &[u32]) -> Option<usize> {
    let run: &[u32; RUN] = slots.try_into().ok()?;
    (run.iter().fold(0, |differences, slot| differences | (slot ^ run[0])) == 0).then_some(run[0] as usize)
}

/// Adds each row's factor to the sum of its slot.
#[inline(always)]
pub fn add_by_slot(slots: &[u32], factors: &[f64], by_slot: &mut [f64]) {
    for (slots, factors) in slots.chunks(RUN).zip(factors.chunks(RUN)) {
        match common_slot(slots).zip(factors.first_chunk::<RUN>()) {
            Some((slot, run)) => {
                let quarters: [f64; 4] =
                    std::array::from_fn(|k| (run[k] + run[k + 8]) + (run[k + 4] + run[k + 12]));
                by_slot[slot] += (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
            }
            None => slots.iter().zip(factors).for_each(|(&slot, factor)| by_slot[slot as usize] += factor),
        }
    }
}

/// Neighbouring terms that read the levels of one column.
///
/// Each row has a slot: the place of its level among the terms or, after those, one for a level
/// without a term, one for a missing label and one for an unknown label.
pub struct Indicators<'a> {
    pub terms: Range<usize>,
    codes: Column<'a>,
    /// Of an unknown label, of each code, of any later code, and of a missing label.
    slots: Vec<u32>,
    /// The code of the first term, if those of the others follow without a gap.
    first_code: Option<u32>,
    /// The terms of a row whose label is missing, and of one whose label is unknown.
    substitutes: [Vec<f64>; 2],
}

/// The code of a level's term, and its values at a missing and at an unknown label.
fn level(column: &Column) -> Option<(usize, [f64; 2])> {
    match column.reading {
        Reading::Level { code, share, fill } => Some((code as usize, [fill, share])),
        Reading::Plain | Reading::Filled(_) | Reading::IsMissing => None,
    }
}

fn continues(first: &Column, second: &Column) -> bool {
    let place = |column: &Column| match column.cells {
        Cells::F64 { values, stride } => Some((values.as_ptr().addr(), stride)),
        Cells::F32 { values, stride } => Some((values.as_ptr().addr(), stride)),
        Cells::I64(_) | Cells::Sparse(_) | Cells::Coded(_) => None,
    };
    level(first).zip(level(second)).is_some_and(|(a, b)| a.0 < b.0)
        && place(first).is_some_and(|cells| Some(cells) == place(second))
}

impl<'a> Table<'a> {
    /// The runs of two or more indicators, and the positions of all other terms.
    pub fn indicators(&self) -> (Vec<Indicators<'a>>, Vec<usize>) {
        let (mut runs, mut others, mut start) = (Vec::new(), Vec::new(), 0);
        for columns in self.columns().chunk_by(continues) {
            match columns.len() {
                1 => others.push(start),
                _ => runs.push(Indicators::new(start, columns)),
            }
            start += columns.len();
        }
        (runs, others)
    }
}

impl<'a> Indicators<'a> {
    fn new(start: usize, columns: &[Column<'a>]) -> Self {
        let levels: Vec<_> = columns.iter().filter_map(level).collect();
        let (n_terms, n_codes) = (levels.len() as u32, levels[levels.len() - 1].0 + 1);
        let mut slots = [vec![n_terms + 2], vec![n_terms; n_codes + 1], vec![n_terms + 1]].concat();
        (0..).zip(&levels).for_each(|(slot, (code, _))| slots[code + 1] = slot);
        Self {
            terms: start..start + columns.len(),
            codes: Column { reading: Reading::Plain, ..columns[0] },
            slots,
            first_code: (n_codes - levels[0].0 == levels.len()).then_some(levels[0].0 as u32),
            substitutes: [0, 1].map(|kind| levels.iter().map(|(_, values)| values[kind]).collect()),
        }
    }

    pub fn n_slots(&self) -> usize {
        self.terms.len() + 3
    }

    /// Replaces `slots` with those of `rows`.
    #[inline(always)]
    pub fn read(&self, rows: Rows, slots: &mut Vec<u32>) {
        /// Adding this leaves a small whole number in the lowest bits, which vectorises as a cast does not.
        const TO_BITS: f64 = (1u64 << 52) as f64;
        let last = (self.slots.len() - 1) as f64;
        let place = |code: f64| {
            let place = if code.is_nan() { last } else { (code + 1.0).clamp(0.0, last - 1.0) };
            (place + TO_BITS).to_bits() as u32
        };
        slots.resize(rows.len(), 0);
        if let (Cells::F32 { values, stride: 1 }, Rows::Span(span)) = (self.codes.cells, &rows) {
            slots.iter_mut().zip(&values[span.clone()]).for_each(|(slot, &code)| *slot = place(code.into()));
        } else {
            let mut codes = [0.0; FEW_SLOTS];
            for (part, slots) in chunks(0..rows.len(), FEW_SLOTS).zip(slots.chunks_mut(FEW_SLOTS)) {
                self.codes.read(rows.part(part), &mut codes);
                slots.iter_mut().zip(&codes).for_each(|(slot, &code)| *slot = place(code));
            }
        }
        let Some(first_code) = self.first_code else {
            return slots.iter_mut().for_each(|slot| *slot = self.slots[*slot as usize]);
        };
        let (n_terms, last) = (self.terms.len() as u32, last as u32);
        for slot in slots {
            let own = slot.wrapping_sub(first_code + 1).min(n_terms);
            *slot = own + u32::from(*slot == last) + 2 * u32::from(*slot == 0);
        }
    }

    pub fn codes(&self) -> &Column<'a> {
        &self.codes
    }

    /// Visits the position in `rows`, the term and the value of each cell that may not be 0.
    #[inline(always)]
    pub fn each_cell(&self, rows: Rows, mut visit: impl FnMut(usize, usize, f64)) {
        let mut slots = Vec::new();
        self.read(rows, &mut slots);
        for (i, &slot) in slots.iter().enumerate() {
            match (slot as usize).checked_sub(self.terms.len()) {
                None => visit(i, self.terms.start + slot as usize, 1.0),
                Some(0) => {}
                Some(kind) => {
                    self.terms.clone().zip(&self.substitutes[kind - 1]).for_each(|(j, &x)| visit(i, j, x));
                }
            }
        }
    }

    /// The terms of a row whose label is missing, and of one whose label is unknown.
    pub fn substitutes(&self) -> &[Vec<f64>; 2] {
        &self.substitutes
    }

    /// Adds Σ coefficient · term to the score of each row. `coefficients` are those of all the table's terms.
    #[inline(always)]
    pub fn add_scores(&self, slots: &[u32], coefficients: &[f64], scores: &mut [f64]) {
        let (own, mut later) = (&coefficients[self.terms.clone()], [0.0; 3]);
        if slots.iter().fold(0, |last, &slot| slot.max(last)) as usize > own.len() {
            later = [0.0, dot(own, &self.substitutes[0]), dot(own, &self.substitutes[1])];
        }
        if self.n_slots() > FEW_SLOTS {
            for (score, &slot) in scores.iter_mut().zip(slots) {
                *score += own.get(slot as usize).unwrap_or_else(|| &later[slot as usize - own.len()]);
            }
            return;
        }
        let mut by_slot = [0.0; FEW_SLOTS];
        by_slot[..own.len()].copy_from_slice(own);
        by_slot[own.len()..][..3].copy_from_slice(&later);
        let (runs, _) = scores.as_chunks_mut::<RUN>();
        for (scores, slots) in runs.iter_mut().zip(slots.as_chunks::<RUN>().0) {
            let added = match common_slot(slots) {
                Some(slot) => [by_slot[slot]; RUN],
                None => std::array::from_fn(|i| by_slot[slots[i] as usize % FEW_SLOTS]),
            };
            *scores = std::array::from_fn(|i| scores[i] + added[i]);
        }
        (slots.len() / RUN * RUN..slots.len()).for_each(|i| scores[i] += by_slot[slots[i] as usize]);
    }

    /// Adds Σ factor · term over the rows to `sums`, which are those of all the table's terms.
    #[inline(always)]
    pub fn add_factors(&self, slots: &[u32], factors: &[f64], sums: &mut [f64]) {
        let (own, mut later) = (&mut sums[self.terms.clone()], [0.0; 3]);
        let n_terms = own.len();
        if self.n_slots() <= FEW_SLOTS {
            let mut by_slot = [0.0; FEW_SLOTS];
            add_by_slot(slots, factors, &mut by_slot);
            add_scaled(own, 1.0, &by_slot);
            later.copy_from_slice(&by_slot[n_terms..][..3]);
        } else {
            for (&slot, factor) in slots.iter().zip(factors) {
                *own.get_mut(slot as usize).unwrap_or_else(|| &mut later[slot as usize - n_terms]) += factor;
            }
        }
        self.add_substitutes(&later[1..], own);
    }

    /// One term in each slot.
    #[inline(always)]
    pub fn values_by_slot(&self, term: usize) -> Vec<f64> {
        let (own, mut values) = (term - self.terms.start, vec![0.0; self.terms.len() + 1]);
        values[own] = 1.0;
        values.extend(self.substitutes.iter().map(|values| values[own]));
        values
    }

    /// Σ coefficient · term in each slot. `coefficients` are those of all the table's terms.
    #[inline(always)]
    pub fn scores_by_slot(&self, coefficients: &[f64]) -> Vec<f64> {
        let (own, [missing, unknown]) = (&coefficients[self.terms.clone()], &self.substitutes);
        [own, &[0.0, dot(own, missing), dot(own, unknown)]].concat()
    }

    /// Adds Σ factor · (term − origin) to the sums of these terms, given Σ factor in each slot.
    /// `origin` is that of all the table's terms. A term that is always at its origin gets exactly 0.
    #[inline(always)]
    pub fn add_sums(&self, by_slot: &[f64], origin: &[f64], sums: &mut [f64]) {
        let (total, n_terms) = (sum(by_slot), self.terms.len());
        for ((sum, own), origin) in sums.iter_mut().zip(by_slot).zip(&origin[self.terms.clone()]) {
            *sum += own - origin * total;
        }
        self.add_substitutes(&by_slot[n_terms + 1..], sums);
    }

    #[inline(always)]
    fn add_substitutes(&self, factors: &[f64], sums: &mut [f64]) {
        for (&factor, values) in factors.iter().zip(&self.substitutes) {
            if factor != 0.0 {
                add_scaled(sums, factor, values);
            }
        }
    }
}
