//! The candidate values of every column, and regions of them.

use std::ops::Range;

use serde::Deserialize;

use crate::solve::splits::levels::set_of;
use crate::{Result, ensure};

/// The values that a column may take. One value pins it.
#[derive(Debug, Clone, Deserialize)]
pub struct Candidates {
    pub values: Vec<f64>,
    /// The values ascend, none is missing, and the model only compares them with thresholds.
    pub ordered: bool,
}

/// A position among the candidates of each column.
pub type Point = Vec<u32>;

/// The positions that each column may still take: a span if it is ordered, else a set of bits.
pub(super) type Region = Vec<u64>;

/// A test of the position in one column.
#[derive(Debug, Clone, Copy)]
pub(super) enum Condition<'a> {
    Below(u32),
    From(u32),
    Within(&'a [u64]),
    Only(u32),
}

impl Condition<'_> {
    #[inline]
    pub fn holds(self, position: u32) -> bool {
        match self {
            Self::Below(cut) => position < cut,
            Self::From(cut) => position >= cut,
            Self::Within(set) => set[position as usize / 64] >> (position % 64) & 1 == 1,
            Self::Only(only) => position == only,
        }
    }
}

#[derive(Debug)]
pub struct Grid {
    columns: Vec<Candidates>,
    /// Where each column's words are in a region.
    words: Vec<Range<usize>>,
}

impl Grid {
    pub fn new(columns: Vec<Candidates>) -> Result<Self> {
        let mut words = Vec::<Range<usize>>::new();
        for Candidates { values, ordered } in &columns {
            let ascends = values.is_sorted_by(|a, b| a < b) && !values.iter().any(|value| value.is_nan());
            ensure!(
                !values.is_empty() && (ascends || !ordered),
                "a column's candidates are empty or out of order"
            );
            let start = words.last().map_or(0, |last| last.end);
            words.push(start..start + if *ordered { 2 } else { values.len().div_ceil(64) });
        }
        Ok(Self { columns, words })
    }

    pub fn n_columns(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn values(&self, column: usize) -> &[f64] {
        &self.columns[column].values
    }

    pub(super) fn is_ordered(&self, column: usize) -> bool {
        self.columns[column].ordered
    }

    pub(super) fn whole(&self) -> Region {
        let words = |column: &Candidates| match column.ordered {
            true => vec![0, column.values.len() as u64],
            false => set_of(column.values.len(), |_| true),
        };
        self.columns.iter().flat_map(words).collect()
    }

    #[inline]
    pub(super) fn words<'r>(&self, region: &'r [u64], column: usize) -> &'r [u64] {
        &region[self.words[column].clone()]
    }

    /// Whether some point of the region passes.
    #[inline]
    pub(super) fn meets(&self, region: &[u64], column: usize, condition: Condition) -> bool {
        let words = self.words(region, column);
        match condition {
            Condition::Below(cut) => words[0] < u64::from(cut),
            Condition::From(cut) => words[1] > u64::from(cut),
            Condition::Within(set) => words.iter().zip(set).any(|(a, b)| a & b != 0),
            Condition::Only(only) => Condition::Within(words).holds(only),
        }
    }

    /// Keeps the points that pass, or those that fail.
    #[inline]
    pub(super) fn narrow(&self, region: &mut [u64], column: usize, condition: Condition, passing: bool) {
        let words = &mut region[self.words[column].clone()];
        let flip = if passing { 0 } else { u64::MAX };
        match (condition, passing) {
            (Condition::Below(cut), true) | (Condition::From(cut), false) => {
                words[1] = words[1].min(cut.into())
            }
            (Condition::From(cut), true) | (Condition::Below(cut), false) => {
                words[0] = words[0].max(cut.into())
            }
            (Condition::Within(set), _) => {
                words.iter_mut().zip(set).for_each(|(word, set)| *word &= set ^ flip)
            }
            (Condition::Only(only), _) => {
                for (at, word) in words.iter_mut().enumerate() {
                    *word &= u64::from(at == only as usize / 64) << (only % 64) ^ flip;
                }
            }
        }
    }

    /// The positions that a column may take, ascending.
    #[inline]
    pub(super) fn positions<'r>(
        &self,
        region: &'r [u64],
        column: usize,
    ) -> impl Iterator<Item = u32> + use<'r> {
        let (words, ordered) = (self.words(region, column), self.is_ordered(column));
        let span =
            if ordered { words[0] as u32..words[1] as u32 } else { 0..self.values(column).len() as u32 };
        span.filter(move |&position| ordered || Condition::Within(words).holds(position))
    }

    /// A condition that `wanted` passes and `other` fails, halfway between them where there is an order.
    pub(super) fn parting(&self, column: usize, wanted: u32, other: u32) -> Condition<'static> {
        let cut = (wanted + other).div_ceil(2);
        match (self.is_ordered(column), wanted < other) {
            (false, _) => Condition::Only(wanted),
            (true, true) => Condition::Below(cut),
            (true, false) => Condition::From(cut),
        }
    }
}
