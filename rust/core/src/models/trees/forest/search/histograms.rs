//! The cuts of a node of many rows, from its sums in each bin.

use super::{MISSING_LEFT, Search, Word, unpack_all};
use crate::models::trees::forest::columns::{Exceptions, MISSING_BIN};
use crate::runtime::prefetch;
use crate::runtime::simd::vectorised;
use crate::solve::splits::cuts::{Cuts, PADDING};
use crate::solve::splits::task::ScaledRow;

/// Histograms that one pass over the rows fills.
const TOGETHER: usize = 5;
/// The slot of a histogram that is filled from a column's exceptions.
const APART: usize = TOGETHER;
/// Rows between asking for one's bins and reading them.
const AHEAD: usize = 16;

/// One output's histograms.
pub type Slots = [[Word; 256]; TOGETHER + 1];

impl Search<'_> {
    /// Offers a cut after each bin. Columns with few exceptions are counted from those, and the
    /// others from the node's rows, `TOGETHER` at a time.
    pub(super) fn count_bins(&mut self, cases: &[ScaledRow], columns: &[usize]) {
        let all = &self.columns.exceptions;
        let exceptions =
            |column: usize| all[column].as_ref().filter(|few| 2 * few.cells.len() <= cases.len());
        let (mut by_rows, mut slot) =
            (columns.iter().copied().filter(|&column| exceptions(column).is_none()), 0);
        for &column in columns {
            if let Some(exceptions) = exceptions(column) {
                if self.fill_apart(cases, exceptions) {
                    self.offer_column(APART, column);
                }
                continue;
            }
            if slot == 0 {
                match std::array::from_fn::<_, TOGETHER, _>(|_| by_rows.next()) {
                    [Some(a), None, ..] => self.fill(cases, [a]),
                    [Some(a), Some(b), None, ..] => self.fill(cases, [a, b]),
                    [Some(a), Some(b), Some(c), None, ..] => self.fill(cases, [a, b, c]),
                    [Some(a), Some(b), Some(c), Some(d), None, ..] => self.fill(cases, [a, b, c, d]),
                    all => self.fill(cases, all.map(Option::unwrap_or_default)),
                }
            }
            self.offer_column(slot, column);
            slot = (slot + 1) % TOGETHER;
        }
    }

    /// Offers the cuts of the histograms in `slot`, and clears them.
    fn offer_column(&mut self, slot: usize, column: usize) {
        let (n_bins, tag) = (self.columns.edges[column].missing_bin(), (column as u64) << 32);
        self.offer_bins(slot, n_bins, tag);
        if self.histograms.iter().any(|output| output[slot][usize::from(MISSING_BIN)] != 0) {
            self.offer_bins(slot, n_bins, (tag | MISSING_LEFT) + 1);
        }
        for histogram in self.histograms.iter_mut().map(|output| &mut output[slot]) {
            histogram[..n_bins].fill(0);
            histogram[usize::from(MISSING_BIN)] = 0;
        }
    }

    /// The common bin gets what the exceptions leave of the node. False if the node has none.
    fn fill_apart(&mut self, cases: &[ScaledRow], Exceptions { common_bin, cells }: &Exceptions) -> bool {
        if !std::mem::replace(&mut self.has_places, true) {
            (0..).zip(cases).for_each(|(place, case)| self.places[case.row as usize] = place);
        }
        let (common_bin, mut has_any) = (usize::from(*common_bin), false);
        for &(row, bin) in cells {
            let place = self.places[row as usize] as usize;
            if cases.get(place).is_some_and(|case| case.row == row) {
                let histogram =
                    &mut self.histograms[self.outputs.get(place).map_or(0, |&k| k as usize)][APART];
                histogram[usize::from(bin)] += self.words[place];
                histogram[common_bin] += self.words[place];
                has_any = true;
            }
        }
        let node = &self.cuts.node;
        for (output, &sum) in self.histograms.iter_mut().zip(&node.sums).filter(|_| has_any) {
            let weight = if node.sums.len() == 1 { node.weight } else { sum };
            output[APART][common_bin] = ((sum as Word) << 32 | weight as Word) - output[APART][common_bin];
        }
        has_any
    }

    #[inline(never)]
    fn fill<const N: usize>(&mut self, cases: &[ScaledRow], columns: [usize; N]) {
        let (bins, words) = (self.columns.rows(), &self.words[..cases.len()]);
        let add = move |histograms: &mut Slots, i: usize| {
            if let Some(later) = cases.get(i + AHEAD) {
                prefetch(bins.cell(later.row, columns[0]));
            }
            let (row, word) = (bins.of(cases[i].row), words[i]);
            let mut bins = [0; N];
            bins.iter_mut().zip(columns).for_each(|(bin, column)| *bin = row[column]);
            for (histogram, bin) in histograms.iter_mut().zip(bins) {
                histogram[usize::from(bin)] += word;
            }
        };
        match &mut self.histograms[..] {
            [only] => (0..cases.len()).for_each(|i| add(only, i)),
            all => self.outputs.iter().enumerate().for_each(|(i, &k)| add(&mut all[k as usize], i)),
        }
    }

    fn offer_bins(&mut self, slot: usize, n_bins: usize, first_tag: u64) {
        let start = self.cuts.reserve(n_bins);
        let Cuts { weights, sums, tags, node, len, .. } = &mut self.cuts;
        *len += n_bins;
        let (mut is_first, is_single) = (true, sums.len() == 1);
        for (output, sums) in sums.iter_mut().enumerate().filter(|(k, _)| is_single || node.sums[*k] > 0.0) {
            let histogram = &self.histograms[output][slot];
            let mut left =
                if first_tag & MISSING_LEFT != 0 { histogram[usize::from(MISSING_BIN)] } else { 0 };
            for (place, word) in self.lefts.0.iter_mut().zip(&histogram[..n_bins]) {
                left += word;
                *place = left;
            }
            unpack_all(&self.lefts.0, &mut weights.0[start..], &mut sums.0[start..], n_bins, is_first);
            is_first = false;
        }
        let tags = &mut tags.0[start..][..n_bins.next_multiple_of(PADDING)];
        vectorised(
            #[inline(always)]
            || tags.iter_mut().zip(first_tag..).for_each(|(place, tag)| *place = tag),
        );
    }
}
