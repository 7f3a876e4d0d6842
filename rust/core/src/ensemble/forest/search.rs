//! The best split of one node among some binned columns.
//!
//! Each row's weight and weighted target are rounded, relative to its node, to two integers in one
//! word. Adding a row is then one instruction, and equal sets of rows have equal sums in any order.
//! Only the choice of a split sees the rounding; leaves are averaged from the rows themselves.

use super::chance::{Squares, credit};
use super::columns::{Columns, MISSING_BIN};
use crate::data::bins::Edges;
use crate::runtime::simd::vectorised;
use crate::tree::criterion::{Sums, beats};
use crate::tree::cuts::Cuts;
use crate::tree::levels::{Effort, LevelSet, LevelTable, MISSING};
use crate::tree::task::{Case, Task, unit_of};

/// A sum in the high half and a weight in the low half.
type Word = u64;
type Histogram = [Word; 256];

/// Up to this many rows, comparing every pair in vectors is faster than walking 256 bins.
const FEW_ROWS: usize = 64;
const LANES: usize = 8;
/// Histograms that one pass over the rows fills.
const TOGETHER: usize = 5;
/// A node's weight, and the mean weight of its rows, are scaled to at most these.
const NODE_WEIGHT: f64 = (1 << 30) as f64;
const ROW_WEIGHT: f64 = (1 << 20) as f64;
/// Adding 2⁵² rounds a number to an integer, and leaves it in the low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;
const ROUNDED_GAIN: f64 = 1e-14;
const MISSING_LEFT: u64 = 1 << 8;
const UNSEEN: u32 = u32::MAX;

#[derive(Debug, Clone)]
pub enum Cut {
    /// The last bin on the left.
    After {
        bin: u8,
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

/// A node's weight and the range of its targets.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub weight: f64,
    pub low: f64,
    pub high: f64,
}

pub struct Search<'a> {
    columns: &'a Columns,
    cuts: Cuts,
    words: Vec<Word>,
    /// The output that each row adds to, where there are several.
    outputs: Vec<u32>,
    /// Turns a gain in rounded numbers into one in the cases' units.
    gain_unit: f64,
    /// Outputs × `TOGETHER`, and zero between uses.
    histograms: Vec<[Histogram; TOGETHER]>,
    ordered: Vec<usize>,
    levels: LevelTable,
    squares: Squares,
    /// Where each code is in `levels`; `UNSEEN` between uses.
    positions: Vec<u32>,
}

impl<'a> Search<'a> {
    pub fn new(columns: &'a Columns, task: Task) -> Self {
        Self {
            columns,
            cuts: Cuts::new(task.criterion, task.n_outputs()),
            words: Vec::new(),
            outputs: Vec::new(),
            gain_unit: 1.0,
            histograms: vec![[[0; 256]; TOGETHER]; task.n_outputs()],
            ordered: Vec::new(),
            levels: LevelTable::default(),
            squares: Squares::default(),
            positions: vec![UNSEEN; columns.edges.iter().map(Edges::n_bins).max().unwrap_or(0)],
        }
    }

    /// Rounds the rows of a node whose targets differ.
    #[inline]
    pub fn start(&mut self, cases: &[Case], Extent { weight, low, high }: Extent, least_weight: f64) {
        // A power of two, so that whole weights stay exact.
        let scale = unit_of(&[NODE_WEIGHT.min(ROW_WEIGHT * cases.len() as f64) / weight]);
        let round = |x: f64| (x + ROUNDER).to_bits() as u32 as Word;
        let (node, mut range) = (&mut self.cuts.node, high - low);
        self.words.clear();
        if node.sums.len() == 1 {
            let (to_share, mut total) = (1.0 / range, 0);
            self.words.extend(cases.iter().map(|case| {
                let weight = (case.weight * scale).max(1.0);
                let word = round(weight * ((case.target - low) * to_share)) << 32 | round(weight);
                total += word;
                word
            }));
            (node.weight, node.sums[0]) = (unpack(total).weight, unpack(total).sum);
        } else {
            self.words.extend(cases.iter().map(|case| round((case.weight * scale).max(1.0)) * (1 << 32 | 1)));
            self.outputs.clear();
            self.outputs.extend(cases.iter().map(|case| case.target as u32));
            node.sums.fill(0.0);
            self.words
                .iter()
                .zip(&self.outputs)
                .for_each(|(&word, &k)| node.sums[k as usize] += unpack(word).sum);
            (node.weight, range) = (node.sums.iter().sum(), 1.0);
        }
        node.least_weight = (least_weight * scale).max(1.0);
        node.least_gain = ROUNDED_GAIN * node.weight;
        self.gain_unit = range * range / scale;
    }

    #[inline]
    pub fn best(&mut self, cases: &[Case], columns: &[usize]) -> Option<Candidate> {
        let (mut ordered, mut best) = (std::mem::take(&mut self.ordered), None);
        ordered.clear();
        for &column in columns {
            match self.columns.edges[column] {
                Edges::Thresholds(_) => ordered.push(column),
                Edges::Levels(n_levels) => self.try_levels(cases, column, n_levels, &mut best),
            }
        }
        match cases.len() <= FEW_ROWS {
            true => vectorised(
                #[inline(always)]
                || self.compare_rows(cases, &ordered),
            ),
            false => ordered.chunks(TOGETHER).for_each(|columns| self.count_bins(cases, columns)),
        }
        self.ordered = ordered;
        if let Some(found) = self.cuts.take_best()
            && best.as_ref().is_none_or(|best| beats(found.gain, best.gain))
        {
            let cut = Cut::After { bin: found.tag as u8, missing_left: found.tag & MISSING_LEFT != 0 };
            best = Some(Candidate { gain: found.gain, column: (found.tag >> 32) as usize, cut });
        }
        best.map(|best| Candidate { gain: best.gain * self.gain_unit, ..best })
    }

    /// Offers a cut after each row's bin, by adding up the rows whose bins are no higher.
    #[inline(always)]
    fn compare_rows(&mut self, cases: &[Case], columns: &[usize]) {
        let (n_rows, mut bins) = (cases.len(), [0; FEW_ROWS]);
        for &column in columns {
            for (bin, case) in bins.iter_mut().zip(cases) {
                *bin = i64::from(self.columns.bin(case.row, column));
            }
            self.offer_rows(&bins, (column as u64) << 32);
            if self.columns.has_missing[column] && bins[..n_rows].contains(&i64::from(MISSING_BIN)) {
                bins.iter_mut().filter(|bin| **bin == i64::from(MISSING_BIN)).for_each(|bin| *bin = -1);
                self.offer_rows(&bins, (column as u64) << 32 | MISSING_LEFT);
            }
        }
    }

    #[inline(always)]
    fn offer_rows(&mut self, bins: &[i64; FEW_ROWS], tag: u64) {
        let n_rows = self.words.len();
        let start = self.cuts.reserve(n_rows);
        let Cuts { weights, sums, tags, node, len, .. } = &mut self.cuts;
        *len += n_rows;
        for (limits, at) in bins.as_chunks::<LANES>().0.iter().zip((start..*len).step_by(LANES)) {
            *lanes(&mut tags.0, at) = limits.map(|bin| tag | bin as u8 as u64);
            let mut all = [0; LANES];
            if let [sums] = &mut sums[..] {
                all = sum_up_to(limits, bins, self.words.iter().copied());
                *lanes(&mut sums.0, at) = all.map(|word| unpack(word).sum);
            } else {
                for (output, sums) in sums.iter_mut().enumerate().filter(|(k, _)| node.sums[*k] > 0.0) {
                    let words = self.words.iter().zip(&self.outputs);
                    let left = sum_up_to(
                        limits,
                        bins,
                        words.map(|(&word, &k)| word * u64::from(k as usize == output)),
                    );
                    *lanes(&mut sums.0, at) = left.map(|word| unpack(word).sum);
                    all = std::array::from_fn(|lane| all[lane] + left[lane]);
                }
            }
            *lanes(&mut weights.0, at) = all.map(|word| unpack(word).weight);
        }
    }

    /// Offers a cut after each bin of up to `TOGETHER` columns.
    fn count_bins(&mut self, cases: &[Case], columns: &[usize]) {
        match *columns {
            [a] => self.fill(cases, [a]),
            [a, b] => self.fill(cases, [a, b]),
            [a, b, c] => self.fill(cases, [a, b, c]),
            [a, b, c, d] => self.fill(cases, [a, b, c, d]),
            _ => self.fill::<TOGETHER>(cases, std::array::from_fn(|i| columns[i])),
        }
        vectorised(
            #[inline(always)]
            || {
                for (slot, &column) in columns.iter().enumerate() {
                    let (n_bins, tag) = (self.columns.edges[column].missing_bin(), (column as u64) << 32);
                    self.offer_bins(slot, n_bins, tag);
                    if self.histograms.iter().any(|output| output[slot][usize::from(MISSING_BIN)] != 0) {
                        self.offer_bins(slot, n_bins, tag | MISSING_LEFT);
                    }
                    for histogram in self.histograms.iter_mut().map(|output| &mut output[slot]) {
                        histogram[..n_bins].fill(0);
                        histogram[usize::from(MISSING_BIN)] = 0;
                    }
                }
            },
        )
    }

    #[inline(never)]
    fn fill<const N: usize>(&mut self, cases: &[Case], columns: [usize; N]) {
        let table = self.columns;
        assert!(columns.iter().all(|&column| column < table.edges.len()));
        let add = |histograms: &mut [Histogram; TOGETHER], case: &Case, word: Word| {
            let row = table.row(case.row);
            for (histogram, column) in histograms.iter_mut().zip(columns) {
                histogram[usize::from(row[column])] += word;
            }
        };
        let rows = cases.iter().zip(&self.words);
        match &mut self.histograms[..] {
            [only] => rows.for_each(|(case, &word)| add(only, case, word)),
            all => {
                rows.zip(&self.outputs).for_each(|((case, &word), &k)| add(&mut all[k as usize], case, word))
            }
        }
    }

    #[inline(always)]
    fn offer_bins(&mut self, slot: usize, n_bins: usize, tag: u64) {
        let start = self.cuts.reserve(n_bins);
        let Cuts { weights, sums, tags, node, len, .. } = &mut self.cuts;
        *len += n_bins;
        let (weights, is_single) = (&mut weights.0[start..*len], sums.len() == 1);
        tags.0[start..*len].iter_mut().zip(tag..).for_each(|(place, tag)| *place = tag);
        weights.fill(0.0);
        let mut lefts: Histogram = [0; _];
        for ((sums, histograms), &total) in sums.iter_mut().zip(&self.histograms).zip(&node.sums) {
            if is_single || total > 0.0 {
                let histogram = &histograms[slot];
                let mut left = if tag & MISSING_LEFT != 0 { histogram[usize::from(MISSING_BIN)] } else { 0 };
                for (place, word) in lefts.iter_mut().zip(&histogram[..n_bins]) {
                    left += word;
                    *place = left;
                }
                for ((weight, sum), &left) in weights.iter_mut().zip(&mut sums.0[start..*len]).zip(&lefts) {
                    (*weight, *sum) = (*weight + unpack(left).weight, unpack(left).sum);
                }
            }
        }
    }

    #[inline(never)]
    fn try_levels(&mut self, cases: &[Case], column: usize, n_levels: u32, best: &mut Option<Candidate>) {
        let (codes, levels, squares) =
            (self.columns.binned.column(column), &mut self.levels, &mut self.squares);
        levels.clear(self.cuts.sums.len());
        squares.weights.clear();
        squares.targets = 0.0;
        for (i, (case, &word)) in cases.iter().zip(&self.words).enumerate() {
            let (code, row) = (codes.get(case.row as usize), unpack(word));
            if self.positions[code] == UNSEEN {
                self.positions[code] =
                    levels.open(if code as u32 == n_levels { MISSING } else { code as u32 }) as u32;
                squares.weights.push(0.0);
            }
            let position = self.positions[code] as usize;
            levels.add(position, self.outputs.get(i).map_or(0, |&output| output as usize), row);
            squares.weights[position] += row.weight * row.weight;
            squares.targets += row.sum * row.sum / row.weight;
        }
        levels.levels.iter().for_each(|level| self.positions[level.code.min(n_levels) as usize] = UNSEEN);
        if let Some(credit) = credit(levels, squares, self.cuts.node.weight, &self.cuts.node.sums)
            && let Some(gain) = levels.search(&mut self.cuts, 1, Effort::Quick).map(|gain| gain * credit)
            && best.as_ref().is_none_or(|best| beats(gain, best.gain))
        {
            *best = Some(Candidate { gain, column, cut: Cut::Levels(levels.chosen_set(n_levels)) });
        }
    }
}

#[inline(always)]
fn unpack(word: Word) -> Sums {
    Sums { weight: f64::from(word as i32), sum: f64::from((word >> 32) as i32) }
}

#[inline(always)]
fn lanes<T>(all: &mut [T], start: usize) -> &mut [T; LANES] {
    all[start..].first_chunk_mut().expect("a block has room for its last vector")
}

/// For each limit, the sum of the words whose bins are at most that.
#[inline(always)]
fn sum_up_to(limits: &[i64; LANES], bins: &[i64], words: impl Iterator<Item = Word>) -> [Word; LANES] {
    let mut sums = [0; LANES];
    for (&bin, word) in bins.iter().zip(words) {
        for lane in 0..LANES {
            sums[lane] += if bin <= limits[lane] { word } else { 0 };
        }
    }
    sums
}
