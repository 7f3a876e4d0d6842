//! Small trees, laid out for one row at a time (after QuickScorer, Lucchese et al. 2015).
//!
//! Every leaf has a bit, from left to right. A split that would send the row right clears the bits of the
//! leaves on its left, whether or not the row reaches it, and the row's leaf is the first that is
//! left. A column's splits are sorted by threshold, so a cell applies a prefix of them. They
//! come in stages, and the joint effect up to each is kept, so only one stage goes split by split.
//! The joint effect of the tests on a column's levels is kept for each level.

use std::ops::Range;

use crate::predictor::ensemble::{Member, TestedColumns};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::prefetch;
use crate::runtime::simd::vectorised;

const WORD: usize = u64::BITS as usize;
/// The words in a cache line.
const LINE: usize = 8;
const COLUMNS_AHEAD: usize = 32;
/// The bits of models up to this size are kept on the stack.
const USUAL_LINES: usize = 32;
/// Beyond so many leaves and values, the layout does not stay in the cache.
const MOST_CELLS: usize = 1 << 16;
/// A split has a mask for every word of its left side, which in larger trees are too many.
const MOST_LEAVES: usize = 16 * WORD;
/// The most lines that a column keeps for its levels: 8 MB.
const MOST_LEVEL_LINES: usize = 1 << 17;
/// Roughly the processor's cycles for a level of a walk, a column and a mask.
const LEVEL_COST: f64 = 12.0;
const COLUMN_COST: f64 = 20.0;
const MASK_COST: f64 = 2.0;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Words([u64; LINE]);

impl Words {
    const FULL: Self = Self([u64::MAX; LINE]);
}

/// What a split leaves of one word of the bits.
#[derive(Debug, Clone, Copy)]
struct Mask {
    /// NaN for a test on levels.
    threshold: f64,
    kept: u64,
    word: u32,
    /// Where the split is.
    member: u16,
    node: u16,
}

impl Mask {
    const NONE: Self = Self { threshold: f64::NAN, kept: u64::MAX, word: 0, member: 0, node: 0 };

    #[inline(always)]
    fn apply(&self, goes_left: bool, words: &mut [Words]) {
        let word = self.word as usize;
        words[word / LINE].0[word % LINE] &= std::hint::select_unpredictable(goes_left, u64::MAX, self.kept);
    }

    #[inline(always)]
    fn apply_test(&self, cell: f64, members: &[Member], words: &mut [Words]) {
        let tree = &members[usize::from(self.member)].tree;
        self.apply(tree.goes_left(&tree.nodes()[usize::from(self.node)], cell), words);
    }

    /// The codes that its test tells apart.
    fn n_levels(&self, members: &[Member]) -> usize {
        let tree = &members[usize::from(self.member)].tree;
        match tree.test(&tree.nodes()[usize::from(self.node)]) {
            Test::InLevels(words) => WORD * words.len(),
            Test::Below(_) => 0,
        }
    }
}

#[derive(Debug, Clone)]
struct ColumnSplits {
    /// By threshold, padded to whole stages.
    ordered: Vec<Mask>,
    /// The tests on levels, unless there are few enough levels for `by_level`.
    on_levels: Vec<Mask>,
    /// Levels × lines: what those tests leave. The last two stand for any further level and a missing one.
    by_level: Vec<Words>,
    /// The last threshold of each stage but the last, padded with NaN to whole lines.
    stage_ends: Vec<f64>,
    /// Stages × lines: what the stages before each one leave.
    before_stages: Vec<Words>,
}

/// One of a tree's outputs.
#[derive(Debug, Clone, Copy)]
struct Term {
    first_bit: u32,
    first_value: u32,
}

#[derive(Debug, Clone)]
pub struct QuickScorer {
    /// For each tested column.
    columns: Vec<ColumnSplits>,
    n_lines: usize,
    /// The masks in a stage.
    stride: usize,
    /// For each output, in the trees' order.
    terms: Vec<Vec<Term>>,
    values: Vec<f64>,
}

impl QuickScorer {
    /// None if walking the trees is as quick.
    pub fn of(members: &[Member], n_outputs: usize, tested: &TestedColumns) -> Option<Self> {
        let trees = || members.iter().map(|member| &member.tree);
        let n_cells: usize = trees().map(|tree| tree.n_leaves() * (1 + tree.n_outputs())).sum();
        if n_cells > MOST_CELLS || trees().any(|tree| tree.n_leaves() > MOST_LEAVES) {
            return None;
        }
        let (mut terms, mut values) = (vec![Vec::new(); n_outputs], Vec::new());
        let (mut splits, mut n_bits, mut walk_cost) = (vec![Vec::new(); tested.columns.len()], 0usize, 0.0);
        for (Member { tree, first_output }, member) in members.iter().zip(0..) {
            if n_bits % WORD + tree.n_leaves() > WORD {
                n_bits = n_bits.next_multiple_of(WORD);
            }
            let (spans, covers, first_value) = (leaf_spans(tree), tree.node_covers(), values.len());
            values.resize(first_value + tree.n_leaves() * tree.n_outputs(), 0.0);
            for (at, node) in tree.nodes().iter().enumerate() {
                if node.is_leaf() {
                    let places = values[first_value + spans[at].start..].iter_mut().step_by(tree.n_leaves());
                    places.zip(tree.leaf_values(node.leaf())).for_each(|(place, &value)| *place = value);
                    continue;
                }
                let threshold = match tree.test(node) {
                    Test::Below(threshold) => threshold,
                    Test::InLevels(_) => f64::NAN,
                };
                let Range { start, end } = spans[node.left()];
                let masks = clearing(n_bits + start..n_bits + end).map(|(word, kept)| Mask {
                    threshold,
                    kept,
                    word,
                    member,
                    node: at as u16,
                });
                splits[tested.place(node.column())].extend(masks);
                walk_cost += LEVEL_COST * covers[at] / covers[0];
            }
            for (output, terms) in terms[*first_output..][..tree.n_outputs()].iter_mut().enumerate() {
                let first_value = (first_value + output * tree.n_leaves()) as u32;
                terms.push(Term { first_bit: n_bits as u32, first_value });
            }
            n_bits += tree.n_leaves();
        }
        let n_lines = n_bits.div_ceil(WORD * LINE);
        let stride = (n_lines / 2).max(4);
        let cost = splits.len() as f64 * (COLUMN_COST + MASK_COST * (stride + n_lines) as f64);
        if cost > walk_cost {
            return None;
        }
        let columns: Vec<_> =
            splits.into_iter().map(|masks| ColumnSplits::new(masks, members, n_lines, stride)).collect();
        let n_on_levels: usize = columns.iter().map(|column| column.on_levels.len()).sum();
        let is_quicker = cost + 2.0 * MASK_COST * n_on_levels as f64 <= walk_cost;
        is_quicker.then_some(Self { columns, n_lines, stride, terms, values })
    }

    /// Writes each output's sum for the row that has `cell(place)` in each tested column.
    pub fn sum(&self, members: &[Member], cell: impl Fn(usize) -> f64, sums: &mut [f64]) {
        // Whole lines and single words are masked apart, or each would wait for the other's stores.
        let (mut near, mut far) = ([Words::FULL; 2 * USUAL_LINES], Vec::new());
        let both = near.get_mut(..2 * self.n_lines).unwrap_or_else(|| {
            far.resize(2 * self.n_lines, Words::FULL);
            &mut far
        });
        let (lines, words) = both.split_at_mut(self.n_lines);
        vectorised!(|| {
            // The stages of many columns are on their way from memory before the first is applied.
            for (first, columns) in (0..).step_by(COLUMNS_AHEAD).zip(self.columns.chunks(COLUMNS_AHEAD)) {
                let mut stages = [0; COLUMNS_AHEAD];
                for (k, column) in columns.iter().enumerate() {
                    stages[k] = column.stage_of(cell(first + k), self.stride, self.n_lines);
                }
                for (k, column) in columns.iter().enumerate() {
                    column.apply(cell(first + k), stages[k], self.stride, members, lines, words);
                }
            }
            intersect(lines, words);
            for (sum, terms) in sums.iter_mut().zip(&self.terms) {
                let value = |&Term { first_bit, first_value }: &Term| {
                    self.values[first_value as usize + first_set(lines, first_bit as usize)]
                };
                *sum = terms.iter().fold(0.0, |sum, term| sum + value(term));
            }
        });
    }
}

impl ColumnSplits {
    fn new(masks: Vec<Mask>, members: &[Member], n_lines: usize, stride: usize) -> Self {
        let (mut on_levels, mut ordered): (Vec<_>, Vec<_>) =
            masks.into_iter().partition(|mask| mask.threshold.is_nan());
        ordered.sort_unstable_by(|a, b| a.threshold.total_cmp(&b.threshold));
        ordered.resize(ordered.len().max(1).next_multiple_of(stride), Mask::NONE);
        let mut left = vec![Words::FULL; n_lines];
        let (mut stage_ends, mut before_stages) = (Vec::new(), left.clone());
        for stage in ordered[..ordered.len() - stride].chunks(stride) {
            stage.iter().for_each(|mask| mask.apply(false, &mut left));
            before_stages.extend_from_slice(&left);
            stage_ends.push(stage[stride - 1].threshold);
        }
        stage_ends.resize(stage_ends.len().next_multiple_of(LINE), f64::NAN);
        let n_levels = on_levels.iter().map(|mask| mask.n_levels(members)).max();
        let mut by_level = Vec::new();
        if let Some(n_levels) = n_levels.filter(|n_levels| (n_levels + 2) * n_lines <= MOST_LEVEL_LINES) {
            by_level.resize((n_levels + 2) * n_lines, Words::FULL);
            let cells = (0..=n_levels).map(|code| code as f64).chain([f64::NAN]);
            for (cell, left) in cells.zip(by_level.chunks_mut(n_lines)) {
                on_levels.iter().for_each(|mask| mask.apply_test(cell, members, left));
            }
            on_levels = Vec::new();
        }
        Self { ordered, on_levels, by_level, stage_ends, before_stages }
    }

    #[inline(always)]
    fn stage_of(&self, cell: f64, stride: usize, n_lines: usize) -> usize {
        let stage = self.stage_ends.iter().filter(|&&end| end <= cell).count();
        prefetch(&self.before_stages[stage * n_lines]);
        prefetch(&self.ordered[stage * stride]);
        stage
    }

    /// No branch depends on a cell that is present.
    #[inline(always)]
    fn apply(
        &self,
        cell: f64,
        stage: usize,
        stride: usize,
        members: &[Member],
        lines: &mut [Words],
        words: &mut [Words],
    ) {
        intersect(lines, &self.before_stages[stage * lines.len()..]);
        if !self.by_level.is_empty() {
            let missing = self.by_level.len() / lines.len() - 1;
            let level = if cell.is_nan() { missing } else { (cell as usize).min(missing - 1) };
            intersect(lines, &self.by_level[level * lines.len()..]);
        }
        if cell.is_nan() {
            self.ordered
                .iter()
                .take_while(|mask| !mask.threshold.is_nan())
                .for_each(|mask| mask.apply_test(cell, members, words));
        } else {
            for mask in &self.ordered[stage * stride..][..stride] {
                mask.apply(cell < mask.threshold, words);
            }
        }
        self.on_levels.iter().for_each(|mask| mask.apply_test(cell, members, words));
    }
}

#[inline(always)]
fn intersect(lines: &mut [Words], others: &[Words]) {
    for (line, other) in lines.iter_mut().zip(others) {
        *line = Words(std::array::from_fn(|k| line.0[k] & other.0[k]));
        // Or the compiler would vectorise across lines, with gathers.
        std::hint::black_box(());
    }
}

/// The leaves under each node, numbered from left to right.
fn leaf_spans(tree: &Tree) -> Vec<Range<usize>> {
    let mut spans = vec![0..1; tree.nodes().len()];
    let splits = || tree.nodes().iter().enumerate().filter(|(_, node)| !node.is_leaf());
    for (at, node) in splits().rev() {
        spans[at].end = spans[node.left()].end + spans[node.left() + 1].end;
    }
    for (at, node) in splits() {
        let Range { start, end } = spans[at];
        let middle = start + spans[node.left()].len();
        (spans[node.left()], spans[node.left() + 1]) = (start..middle, middle..end);
    }
    spans
}

/// Each word that holds some of `bits`, with its other bits.
fn clearing(bits: Range<usize>) -> impl Iterator<Item = (u32, u64)> {
    (bits.start / WORD..bits.end.div_ceil(WORD)).map(move |word| {
        let (low, high) = (bits.start.saturating_sub(word * WORD), (bits.end - word * WORD).min(WORD));
        (word as u32, !(u64::MAX >> (WORD - (high - low)) << low))
    })
}

/// The distance from `first` to the next bit that is set. No split clears a tree's last leaf.
#[inline(always)]
fn first_set(lines: &[Words], first: usize) -> usize {
    let mut at = first;
    loop {
        match lines[at / WORD / LINE].0[at / WORD % LINE] >> (at % WORD) {
            0 => at = (at / WORD + 1) * WORD,
            rest => return at - first + rest.trailing_zeros() as usize,
        }
    }
}
