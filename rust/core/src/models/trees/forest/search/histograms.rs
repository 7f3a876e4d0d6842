//! The cuts of a node of many rows, from its sums in each bin.

use super::{MISSING_LEFT, Search, Word, unpack_all};
use crate::models::trees::forest::columns::{Exceptions, MISSING_BIN, RowBins};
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
        let (all, places) = (&self.columns.exceptions, &self.columns.places);
        let exceptions =
            |column: usize| all[column].as_ref().filter(|few| 2 * few.cells.len() <= cases.len());
        let (mut by_rows, mut slot) =
            (columns.iter().copied().filter(|&column| exceptions(column).is_none()), 0);
        for &column in columns {
            if let Some(exceptions) = exceptions(column) {
                self.offer_exceptions(cases, column, exceptions);
                continue;
            }
            if slot == 0 {
                match std::array::from_fn::<_, TOGETHER, _>(|_| by_rows.next().map(|column| places[column])) {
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
        let (n_bins, tag) =
            (self.columns.edges[column].missing_bin(), (self.columns.places[column] as u64) << 32);
        self.offer_bins(slot, n_bins, tag);
        if self.histograms.iter().any(|output| output[slot][usize::from(MISSING_BIN)] != 0) {
            self.offer_bins(slot, n_bins, (tag | MISSING_LEFT) + 1);
        }
        for histogram in self.histograms.iter_mut().map(|output| &mut output[slot]) {
            histogram[..n_bins].fill(0);
            histogram[usize::from(MISSING_BIN)] = 0;
        }
    }

    /// Offers the cuts of the columns in `sparse`, from their cells or from the node's, whichever are fewer.
    #[inline(never)]
    pub(super) fn count_stored(&mut self, cases: &[ScaledRow]) {
        let (all, columns) = (self.columns, std::mem::take(&mut self.sparse));
        let drawn = || columns.iter().filter_map(|&column| Some((column, all.exceptions[column].as_ref()?)));
        let n_cells: usize = drawn().map(|(_, exceptions)| exceptions.cells.len()).sum();
        // A row's cell costs a look at its column, and a sort if that was drawn.
        let by_rows = all.n_stored(cases.len()) + 8 * n_cells * cases.len() / all.binned.n_rows();
        if let Some(stored) = all.stored.as_ref().filter(|_| by_rows < n_cells) {
            let mut cells = std::mem::take(&mut self.cells);
            cells.clear();
            columns.iter().zip(1..).for_each(|(&column, rank)| self.ranks[column] = rank);
            for (place, case) in cases.iter().enumerate() {
                for &(column, bin) in stored.of(case.row as usize) {
                    if let rank @ 1.. = self.ranks[column as usize] {
                        cells.push(u128::from(rank) << 64 | u128::from(bin) << 32 | place as u128);
                    }
                }
            }
            columns.iter().for_each(|&column| self.ranks[column] = 0);
            cells.sort_unstable();
            for cells in cells.chunk_by(|a, b| a >> 64 == b >> 64) {
                let column = columns[(cells[0] >> 64) as usize - 1];
                let common_bin =
                    all.exceptions[column].as_ref().map_or(0, |exceptions| exceptions.common_bin);
                self.offer_apart(
                    column,
                    common_bin,
                    cells.iter().map(|&cell| (cell as u32, (cell >> 32) as u8)),
                );
            }
            self.cells = cells;
        } else {
            drawn().for_each(|(column, exceptions)| self.offer_exceptions(cases, column, exceptions));
        }
        self.sparse = columns;
    }

    fn offer_exceptions(
        &mut self,
        cases: &[ScaledRow],
        column: usize,
        Exceptions { common_bin, cells }: &Exceptions,
    ) {
        let mut places = std::mem::take(&mut self.places);
        if !std::mem::replace(&mut self.has_places, true) {
            (0..).zip(cases).for_each(|(place, case)| places[case.row as usize] = place);
        }
        let in_node = |&(row, bin): &(u32, u8)| {
            let place = places[row as usize];
            cases.get(place as usize).is_some_and(|case| case.row == row).then_some((place, bin))
        };
        self.offer_apart(column, *common_bin, cells.iter().filter_map(in_node));
        self.places = places;
    }

    /// `cells` are the places and bins of the node's exceptions. The common bin gets what they leave.
    #[inline(always)]
    fn offer_apart(&mut self, column: usize, common_bin: u8, cells: impl Iterator<Item = (u32, u8)>) {
        let (common_bin, mut has_any) = (usize::from(common_bin), false);
        for (place, bin) in cells {
            let place = place as usize;
            let histogram = &mut self.histograms[self.outputs.get(place).map_or(0, |&k| k as usize)][APART];
            histogram[usize::from(bin)] += self.words[place];
            histogram[common_bin] += self.words[place];
            has_any = true;
        }
        if has_any {
            let sums = &self.cuts.node.sums;
            for (output, &sum) in self.histograms.iter_mut().zip(sums) {
                let total = if sums.len() == 1 { self.total } else { sum as Word * (1 << 32 | 1) };
                output[APART][common_bin] = total - output[APART][common_bin];
            }
            self.offer_column(APART, column);
        }
    }

    /// `columns` are given by their places.
    #[inline(never)]
    fn fill<const N: usize>(&mut self, cases: &[ScaledRow], columns: [usize; N]) {
        let (bins, words) = (self.columns.rows(), &self.words[..cases.len()]);
        match &mut self.histograms[..] {
            [only] => (0..cases.len()).for_each(|i| add_row(only, bins, columns, &cases[i..], words[i])),
            all => {
                for (i, &k) in self.outputs.iter().enumerate() {
                    add_row(&mut all[k as usize], bins, columns, &cases[i..], words[i]);
                }
            }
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
            unpack_all(
                &self.lefts.0,
                self.counts,
                &mut weights.0[start..],
                &mut sums.0[start..],
                n_bins,
                is_first,
            );
            is_first = false;
        }
        let tags = &mut tags.0[start..][..n_bins.next_multiple_of(PADDING)];
        vectorised!(|| tags.iter_mut().zip(first_tag..).for_each(|(place, tag)| *place = tag));
    }
}

/// Adds the first of `cases`, and asks for a later one's bins.
#[inline(always)]
fn add_row<const N: usize>(
    histograms: &mut Slots,
    bins: RowBins,
    places: [usize; N],
    cases: &[ScaledRow],
    word: Word,
) {
    if let Some(later) = cases.get(AHEAD) {
        prefetch(bins.cell(later.row, places[0]));
    }
    let row = bins.of(cases[0].row);
    for (histogram, place) in histograms.iter_mut().zip(places) {
        histogram[usize::from(row[place])] += word;
    }
}
