//! The best split of one node among some binned columns.
//!
//! Each row's weight and weighted target are rounded, relative to its node, to two integers in one
//! word. Adding a row is then one instruction, and equal sets of rows have equal sums in any order.
//! Only the choice of a split sees the rounding; leaves are averaged from the rows themselves.

mod chance;
mod histograms;
mod levels;
mod pairs;

use self::histograms::Slots;
use self::levels::LEVEL_HEAD;
use self::pairs::sums_up_to;
use super::columns::{Columns, Exceptions};
use super::cut::Cut;
use crate::data::bins::Edges;
use crate::runtime::simd::vectorised;
use crate::solve::splits::criterion::{Impurity, Sums};
use crate::solve::splits::cuts::{BLOCK, Cuts, Lane, PADDING};
use crate::solve::splits::levels::LevelTable;
use crate::solve::splits::task::{ScaledRow, Task, unit_of};

/// A sum in the high half and a weight in the low half.
type Word = u64;

/// Up to this many rows, comparing every pair in vectors is faster than walking 256 bins.
const FEW_ROWS: usize = 64;
/// A node's weight, and the mean weight of its rows, are scaled to at most these.
const NODE_WEIGHT: f64 = (1 << 30) as f64;
const ROW_WEIGHT: f64 = (1 << 20) as f64;
/// Adding 2⁵² rounds a number to an integer, and leaves it in the low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;
const ROUNDED_GAIN: f64 = 1e-14;
/// A tag is a column's place in the high half and a bin in the low byte. Under this flag the byte is the
/// bin plus one, which wraps the missing values round to the front.
const MISSING_LEFT: u64 = 1 << 8;
/// The words of a node of at most this many rows can count them in these bits of the weight.
const COUNT_BITS: u32 = 127;

/// How a node's words count its rows.
#[derive(Debug, Clone, Copy, Default)]
struct Counts {
    /// [`COUNT_BITS`], or 0 if they do not.
    bits: u32,
    /// The least count on the left, and how many more it may have.
    least: u32,
    slack: u32,
}

impl Counts {
    #[inline(always)]
    fn weight(self, word: Word) -> u32 {
        word as u32 & !self.bits
    }

    #[inline(always)]
    fn unpack(self, word: Word) -> Sums {
        Sums { weight: f64::from(self.weight(word) as i32), sum: f64::from((word >> 32) as i32) }
    }

    #[inline(always)]
    fn allows(self, left: Word) -> bool {
        (left as u32 & self.bits).wrapping_sub(self.least) <= self.slack
    }
}

#[derive(Debug, Clone)]
pub struct Candidate {
    pub gain: f64,
    pub column: usize,
    pub cut: Cut,
}

/// A node's weight, and the mean and range of its targets.
#[derive(Debug, Clone, Copy)]
pub struct NodeSummary {
    pub weight: f64,
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl NodeSummary {
    #[inline]
    pub fn of(cases: &[ScaledRow]) -> Self {
        let first = cases[0].target;
        let (mut weight, mut excess, mut low, mut high) = (0.0, 0.0, first, first);
        for case in cases {
            weight += case.weight;
            excess += case.weight * (case.target - first);
            low = if case.target < low { case.target } else { low };
            high = if case.target > high { case.target } else { high };
        }
        Self { weight, mean: (first + excess / weight).clamp(low, high), low, high }
    }
}

pub struct Search<'a> {
    columns: &'a Columns<'a>,
    cuts: Cuts,
    words: Vec<Word>,
    counts: Counts,
    /// The sum of `words`, with one output.
    total: Word,
    least_rows: usize,
    /// The output that each row adds to, where there are several.
    outputs: Vec<u32>,
    /// Turns a gain in rounded numbers into one in the cases' units.
    gain_unit: f64,
    /// Turns a weight into a rounded one.
    weight_scale: f64,
    /// For each output, and zero between uses.
    histograms: Vec<Slots>,
    /// Where each of the node's rows is among its cases, if `has_places`. Other rows hold anything.
    places: Vec<u32>,
    has_places: bool,
    ordered: Vec<usize>,
    sparse: Vec<usize>,
    /// For each column, one more than its place in `sparse`, and zero between uses.
    ranks: Vec<u32>,
    /// The node's stored cells: the rank, the bin and the row's place, from the high bits to the low.
    cells: Vec<u128>,
    /// Tags without their bins: one for each column, and another if it has missing values.
    runs: Vec<u64>,
    class_words: Vec<Word>,
    lefts: Box<Lane<Word>>,
    levels: LevelTable,
    /// For each code, as [`LEVEL_HEAD`] says, and zero between uses.
    by_level: Vec<u64>,
    seen: Vec<u32>,
    squares: Vec<f64>,
    squared_targets: Option<f64>,
    /// The most that the criterion gains for a unit of squared error, if there is a most.
    most_gain_a_variation: Option<f64>,
}

impl<'a> Search<'a> {
    pub fn new(columns: &'a Columns<'a>, task: Task) -> Self {
        let most_codes = columns.edges.iter().map(Edges::n_bins).max().unwrap_or(0);
        Self {
            columns,
            cuts: Cuts::new(task.criterion, task.n_outputs()),
            words: Vec::new(),
            counts: Counts::default(),
            total: 0,
            least_rows: 1,
            outputs: Vec::new(),
            gain_unit: 1.0,
            weight_scale: 1.0,
            histograms: vec![[[0; _]; _]; task.n_outputs()],
            places: vec![0; columns.binned.n_rows()],
            has_places: false,
            ordered: Vec::new(),
            sparse: Vec::new(),
            ranks: vec![0; columns.edges.len()],
            cells: Vec::new(),
            runs: Vec::new(),
            class_words: Vec::new(),
            lefts: Box::default(),
            levels: LevelTable::default(),
            by_level: vec![0; most_codes * (LEVEL_HEAD + task.n_outputs())],
            seen: vec![0; most_codes + 1],
            squares: Vec::new(),
            squared_targets: None,
            most_gain_a_variation: match task.criterion {
                Impurity::Gini if task.n_outputs() == 1 => Some(2.0),
                Impurity::Gini | Impurity::SquaredError => Some(1.0),
                Impurity::Entropy | Impurity::Error => None,
            },
        }
    }

    /// Rounds the rows of a node whose targets differ. Returns whether cuts of ordered columns will leave
    /// `least_rows` on each side, as those of levels always do.
    #[inline]
    pub fn start(
        &mut self,
        cases: &[ScaledRow],
        NodeSummary { weight, low, high, .. }: NodeSummary,
        least_weight: f64,
        least_rows: usize,
    ) -> bool {
        // A power of two, so that whole weights stay exact.
        let scale = unit_of(&[NODE_WEIGHT.min(ROW_WEIGHT * cases.len() as f64) / weight]);
        let round = |x: f64| (x + ROUNDER).to_bits() as u32 as Word;
        let (node, mut range) = (&mut self.cuts.node, high - low);
        (self.has_places, self.squared_targets, self.least_rows) = (false, None, least_rows);
        self.counts = Counts::default();
        if node.sums.len() == 1 {
            if least_rows > 1 && cases.len() <= COUNT_BITS as usize {
                let slack = cases.len().saturating_sub(2 * least_rows) as u32;
                self.counts = Counts { bits: COUNT_BITS, least: least_rows as u32, slack };
            }
            // Weights are then rounded to multiples of `step`.
            let (step, count) = (f64::from(self.counts.bits + 1), u64::from(self.counts.bits & 1));
            let (to_share, rounder) = (1.0 / range, if count == 0 { 0.0 } else { ROUNDER * step });
            self.words.resize(cases.len(), 0);
            let words = &mut self.words[..];
            let total = vectorised!(move || {
                let mut total = 0;
                for (word, case) in words.iter_mut().zip(cases) {
                    let weight = case.weight * scale;
                    let weight = if weight > step { weight } else { step } + rounder - rounder;
                    *word = round(weight * ((case.target - low) * to_share)) << 32 | round(weight) | count;
                    total += *word;
                }
                total
            });
            let Sums { weight, sum } = self.counts.unpack(total);
            (node.weight, node.sums[0], self.total) = (weight, sum, total);
        } else {
            self.words.clear();
            self.words.extend(cases.iter().map(|case| round((case.weight * scale).max(1.0)) * (1 << 32 | 1)));
            self.outputs.clear();
            self.outputs.extend(cases.iter().map(|case| case.target as u32));
            node.sums.fill(0.0);
            self.words
                .iter()
                .zip(&self.outputs)
                .for_each(|(&word, &k)| node.sums[k as usize] += self.counts.unpack(word).sum);
            (node.weight, range) = (node.sums.iter().sum(), 1.0);
        }
        node.least_weight = (least_weight * scale).max(1.0);
        node.least_gain = ROUNDED_GAIN * node.weight;
        (self.gain_unit, self.weight_scale) = (range * range / scale, scale);
        self.counts.bits != 0
    }

    /// Later searches of this node offer only splits whose sides are both heavier than `weight`.
    pub fn exclude_sides_up_to(&mut self, weight: f64) {
        let least = &mut self.cuts.node.least_weight;
        *least = least.max(weight * self.weight_scale) * 1.001 + 1.0;
    }

    #[inline]
    pub fn best(&mut self, cases: &[ScaledRow], columns: &[usize]) -> Option<Candidate> {
        let (mut ordered, all) = (std::mem::take(&mut self.ordered), self.columns);
        ordered.clear();
        self.sparse.clear();
        for &column in columns.iter().filter(|&&column| matches!(all.edges[column], Edges::Thresholds(_))) {
            if all.is_sparse(column) { self.sparse.push(column) } else { ordered.push(column) }
        }
        match cases.len() <= FEW_ROWS {
            true => self.compare_rows(cases, &ordered),
            false => self.count_bins(cases, &ordered),
        }
        self.ordered = ordered;
        if !self.sparse.is_empty() {
            self.count_stored(cases);
        }
        let mut best = self.cuts.take_best().map(|found| {
            let missing_left = found.tag & MISSING_LEFT != 0;
            let cut = Cut::After { bin: (found.tag as u8).wrapping_sub(missing_left.into()), missing_left };
            Candidate { gain: found.gain, column: all.at_place[(found.tag >> 32) as usize], cut }
        });
        // Levels win a tie with a threshold, and so does the first drawn with a later one.
        for &column in columns.iter().rev() {
            if let Edges::Levels(n_levels) = all.edges[column] {
                let rival = best.as_ref().map_or(0.0, |best| best.gain);
                best = self.try_levels(cases, column, n_levels, rival).or(best);
            }
        }
        best.map(|best| Candidate { gain: best.gain * self.gain_unit, ..best })
    }

    /// Offers a cut after each row's bin. Within a column, the tags order as the bins do.
    fn compare_rows(&mut self, cases: &[ScaledRow], columns: &[usize]) {
        let (n_rows, bins) = (cases.len(), self.columns.rows());
        self.runs.clear();
        for &column in columns {
            let place = self.columns.places[column];
            if let Some(Exceptions { common_bin, .. }) = &self.columns.exceptions[column]
                && cases.iter().all(|case| bins.cell(case.row, place) == common_bin)
            {
                continue;
            }
            self.runs.push((place as u64) << 32);
            if self.columns.has_missing[column] {
                self.runs.push((place as u64) << 32 | MISSING_LEFT);
            }
        }
        for runs in self.runs.chunks(BLOCK / n_rows) {
            let start = self.cuts.reserve(runs.len() * n_rows);
            let Cuts { weights, sums, tags, node, len, .. } = &mut self.cuts;
            *len += runs.len() * n_rows;
            let tags = &mut tags.0;
            for (first, case) in (start..).zip(cases) {
                let row = bins.of(case.row);
                for (run, &tag) in runs.iter().enumerate() {
                    let bin = row[(tag >> 32) as usize].wrapping_add((tag / MISSING_LEFT) as u8);
                    tags[(first + run * n_rows) % BLOCK] = tag | u64::from(bin);
                }
            }
            let (mut is_first, is_single) = (true, sums.len() == 1);
            for (output, sums) in
                sums.iter_mut().enumerate().filter(|(k, _)| is_single || node.sums[*k] > 0.0)
            {
                let mut words = &self.words;
                if !is_single {
                    let own = |(&word, &k): (&Word, &u32)| word * u64::from(k as usize == output);
                    self.class_words.clear();
                    self.class_words.extend(words.iter().zip(&self.outputs).map(own));
                    words = &self.class_words;
                }
                let lefts = &mut self.lefts.0;
                sums_up_to(&tags[start..], runs.len(), words, lefts);
                unpack_all(
                    lefts,
                    self.counts,
                    &mut weights.0[start..],
                    &mut sums.0[start..],
                    *len - start,
                    is_first,
                );
                is_first = false;
            }
        }
    }
}

/// Writes one output's sums of `len` candidates. Their weights add up over the outputs.
#[inline(always)]
fn unpack_all(
    words: &[Word],
    counts: Counts,
    weights: &mut [f64],
    sums: &mut [f64],
    len: usize,
    is_first: bool,
) {
    vectorised!(|| {
        for ((weight, sum), &word) in
            weights.iter_mut().zip(sums).zip(&words[..len.next_multiple_of(PADDING)])
        {
            let left = counts.unpack(if counts.allows(word) { word } else { 0 });
            *weight = left.weight + if is_first { 0.0 } else { *weight };
            *sum = left.sum;
        }
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::{Kind, Layout, Sample, Table, Weights};
    use crate::models::trees::cart;
    use crate::models::trees::pruning::split_gains;
    use crate::runtime::{Context, generator};
    use crate::solve::splits::criterion::Impurity::{Entropy, Error, Gini, SquaredError};
    use crate::solve::splits::task::{Limits, Units};

    #[test]
    fn rounded_searches_gain_what_the_exact_one_does() {
        const WIDTH: usize = 12;
        let (mut random, context) = (generator(0, 0), Context::serial());
        let limits =
            Limits { max_depth: Some(1), max_leaf_nodes: None, min_samples_leaf: 4, min_samples_split: 2 };
        for (criterion, n_classes) in
            [(SquaredError, 0), (Gini, 2), (Gini, 4), (Entropy, 2), (Entropy, 3), (Error, 3)]
        {
            for n_rows in [9, 16, 33, FEW_ROWS, FEW_ROWS + 1, 500].repeat(5) {
                let mut draw = |n: usize| random.random_range(0..n) as f64;
                let mut cell = |at: usize| match !at.is_multiple_of(3) && draw(5) == 0.0 {
                    true => f64::NAN,
                    false if matches!(at % WIDTH, 3 | 9) && draw(12) > 0.0 => 30.0,
                    false => draw(if at.is_multiple_of(WIDTH) { 2 } else { 20 * (at % WIDTH) }),
                };
                let cells: Vec<f64> = (0..n_rows * WIDTH).map(&mut cell).collect();
                let table =
                    Table::dense(&cells, n_rows, Layout::RowMajor).unwrap().with_kinds([Kind::Levels(2)]);
                let mut target: Vec<f64> =
                    (0..n_rows).map(|_| draw(if n_classes > 0 { n_classes } else { 999 })).collect();
                target[..2].copy_from_slice(&[0.0, 1.0]);
                let weights: Vec<f64> = (0..n_rows).map(|_| 1.0 + draw(3)).collect();
                let (sample, task) = (
                    Sample::new(&table, &target, Weights(Some(&weights))).unwrap(),
                    Task { criterion, n_classes },
                );
                let exact = split_gains(&cart::grow(sample, task, limits, &context).unwrap(), task)[0];

                let units = Units { target: 1.0, weight: 1.0 };
                let cases: Vec<ScaledRow> = (0..n_rows).map(|row| units.case(sample, row)).collect();
                let columns = Columns::new(sample, &context).unwrap();
                let mut search = Search::new(&columns, task);
                search.start(&cases, NodeSummary::of(&cases), 4.0, 1);
                let found =
                    search.best(&cases, &Vec::from_iter(0..WIDTH)).unwrap().gain / sample.total_weight();
                assert!((found - exact).abs() <= 1e-4 * exact + 1e-12, "{found} is not {exact}");
            }
        }
    }
}
