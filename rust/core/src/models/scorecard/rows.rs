//! Every pass over the rows: which meet a condition, their patterns, and sums by candidate.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::candidates::Candidates;
use super::patterns::Patterns;
use crate::Result;
use crate::data::Sample;
use crate::data::bins::Binned;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, chunks};

const BLOCK_ROWS: usize = 1024;
/// How many sums one pass over the rows forms.
pub const WIDTH: usize = 8;

#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Sums(pub [f64; WIDTH]);

impl Sums {
    #[inline(always)]
    fn plus(self, scale: f64, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] + scale * other.0[lane]))
    }
}

/// For each of some rows, the slots of its cells that are not in their column's commonest bin.
struct Block {
    ends: Vec<usize>,
    slots: Vec<u32>,
}

/// What does not depend on the targets.
pub struct Index {
    blocks: Vec<Block>,
    /// A bit for each row, for as many of the first candidates as memory allows.
    members: Vec<OnceLock<Vec<u64>>>,
}

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Its targets may lie between 0 and 1.
    pub sample: Sample<'a>,
    pub total_weight: f64,
    pub bins: &'a Binned<'a>,
    pub candidates: &'a Candidates,
    pub index: &'a Index,
}

/// The rows in groups that meet the same ones of some conditions.
pub struct Groups {
    of_row: Vec<u32>,
    /// For each group, a bit for each condition.
    pub masks: Vec<u64>,
    /// For each group, the weights of the two classes.
    weights: Vec<[f64; 2]>,
}

impl Groups {
    pub fn patterns(&self) -> Patterns {
        Patterns::new(self.masks.iter().copied().zip(self.weights.iter().copied()))
    }
}

impl Index {
    pub fn new(bins: &Binned, candidates: &Candidates, spare_bytes: f64, context: &Context) -> Result<Self> {
        let used = candidates.columns.iter().zip(bins.columns());
        let used = Vec::from_iter(used.filter(|(column, _)| !column.candidates.is_empty()));
        let blocks = context.map(chunks(0..bins.n_rows(), BLOCK_ROWS), |rows| {
            let (mut ends, mut slots, mut own) = (Vec::new(), Vec::new(), vec![0; used.len()]);
            for row in rows {
                let mut count = 0;
                for (column, codes) in &used {
                    let bin = codes.get(row);
                    own[count] = (column.first_slot + bin) as u32;
                    count += usize::from(bin != column.commonest);
                }
                slots.extend_from_slice(&own[..count]);
                ends.push(slots.len());
            }
            slots.shrink_to_fit();
            Ok(Block { ends, slots })
        })?;
        let n_kept = candidates.all.len().min((8.0 * spare_bytes / bins.n_rows() as f64) as usize);
        Ok(Self { blocks, members: vec![OnceLock::new(); n_kept] })
    }
}

impl Rows<'_> {
    pub fn n_rows(&self) -> usize {
        self.sample.n_rows()
    }

    fn for_each_member(&self, index: usize, mut visit: impl FnMut(usize)) {
        let find = || {
            let (passes, codes) =
                (self.candidates.passes(index), self.bins.column(self.candidates.all[index].column));
            let words = chunks(0..self.n_rows(), 64)
                .map(|rows| rows.fold(0, |word, row| word | u64::from(passes[codes.get(row)]) << (row % 64)));
            words.collect::<Vec<u64>>()
        };
        let words = match self.index.members.get(index) {
            Some(kept) => Cow::Borrowed(kept.get_or_init(find)),
            None => Cow::Owned(find()),
        };
        for (at, mut word) in words.iter().copied().enumerate() {
            while word != 0 {
                visit(64 * at + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    #[inline(always)]
    fn add_row(&self, row: usize, weights: &mut [f64; 2]) {
        let (weight, target) = (self.sample.weights.get(row), self.sample.target[row]);
        *weights = [weights[0] + weight * (1.0 - target), weights[1] + weight * target];
    }

    pub fn group(&self, conditions: &[usize]) -> Groups {
        let (mut of_row, mut masks) = (vec![0; self.n_rows()], vec![0]);
        for (bit, &index) in conditions.iter().enumerate() {
            // The first group meets no condition, so 0 can stand for a child that has no number yet.
            let mut children = vec![0; masks.len()];
            self.for_each_member(index, |row| {
                let parent = of_row[row] as usize;
                if children[parent] == 0 {
                    children[parent] = masks.len() as u32;
                    masks.push(masks[parent] | 1 << bit);
                }
                of_row[row] = children[parent];
            });
        }
        let mut weights = vec![[0.0; 2]; masks.len()];
        of_row.iter().enumerate().for_each(|(row, &group)| self.add_row(row, &mut weights[group as usize]));
        Groups { of_row, masks, weights }
    }

    /// The patterns of `groups` with one more condition, which takes the given bit.
    pub fn split(&self, groups: &Groups, index: usize, bit: usize) -> Patterns {
        let mut inside = vec![[0.0; 2]; groups.weights.len()];
        self.for_each_member(index, |row| self.add_row(row, &mut inside[groups.of_row[row] as usize]));
        Patterns::new(groups.masks.iter().zip(&groups.weights).zip(inside).flat_map(
            |((&mask, all), inside)| {
                [(mask, [0, 1].map(|class| (all[class] - inside[class]).max(0.0))), (mask | 1 << bit, inside)]
            },
        ))
    }

    /// For each candidate, the weighted sum over its rows of the `values` of their groups. With
    /// `has_gradient`, each row's target is taken from the first of them.
    pub fn sums(&self, groups: &Groups, values: &[Sums], has_gradient: bool) -> Vec<Sums> {
        let of_target = Sums(std::array::from_fn(|lane| -f64::from(has_gradient && lane == 0)));
        let mut by_slot = vec![Sums::default(); self.candidates.n_slots];
        let Sample { weights, target, .. } = self.sample;
        vectorised!(|| {
            let by_slot = &mut by_slot[..];
            for (block, first_row) in self.index.blocks.iter().zip((0..).step_by(BLOCK_ROWS)) {
                let mut start = 0;
                for (&end, row) in block.ends.iter().zip(first_row..) {
                    let value = values[groups.of_row[row] as usize].plus(target[row], of_target);
                    let own = Sums::default().plus(weights.get(row), value);
                    for &slot in &block.slots[start..end] {
                        by_slot[slot as usize] = by_slot[slot as usize].plus(1.0, own);
                    }
                    start = end;
                }
            }
        });
        let pairs = groups.weights.iter().zip(values);
        let total = pairs.fold(Sums::default(), |sum, (&[negative, positive], &value)| {
            sum.plus(negative + positive, value).plus(positive, of_target)
        });
        let (mut found, mut running) = (Vec::with_capacity(self.candidates.all.len()), Vec::new());
        for column in self.candidates.columns.iter().filter(|column| !column.candidates.is_empty()) {
            let bins = &mut by_slot[column.first_slot..][..column.edges.n_bins()];
            bins[column.commonest] = bins.iter().fold(total, |rest, &bin| rest.plus(-1.0, bin));
            running.clear();
            running.push(Sums::default());
            for (at, &bin) in column.order.iter().enumerate() {
                running.push(running[at].plus(1.0, bins[bin]));
            }
            found.extend(self.candidates.all[column.candidates.clone()].iter().map(|candidate| {
                let present = running[candidate.span.end].plus(-1.0, running[candidate.span.start]);
                present.plus(candidate.missing.into(), bins[column.edges.missing_bin()])
            }));
        }
        found
    }
}
