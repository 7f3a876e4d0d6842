//! The ranks of rows by one column after another. A column costs only as much as the rows that still tie.

use std::ops::Range;

use super::{Buckets, key_with_nan_last};
use crate::{Result, ensure};

pub struct RowOrder {
    /// The rows, from the lowest up.
    order: Vec<u32>,
    /// The runs of two or more places in `order` whose rows tie.
    ties: Vec<Range<u32>>,
}

impl RowOrder {
    /// Each of the `first` ranks is below their number.
    pub fn new(first: &[isize]) -> Result<Self> {
        let n_rows = first.len();
        let top = first.iter().fold(0, |top, &rank| top.max(rank as usize));
        ensure!(top < n_rows && u32::try_from(n_rows).is_ok(), "the ranks do not match the rows");
        let sorted = Buckets::new(top + 1, first.iter().map(|&rank| rank as u32).zip(0..));
        let ties = sorted.spans().filter(|run| run.len() > 1).map(|run| run.start as u32..run.end as u32);
        Ok(Self { ties: ties.collect(), order: sorted.items })
    }

    pub fn has_ties(&self) -> bool {
        !self.ties.is_empty()
    }

    pub fn break_ties(&mut self, column: &[f64]) -> Result<()> {
        ensure!(column.len() == self.order.len(), "the column does not match the rows");
        let mut keyed = Vec::new();
        for run in std::mem::take(&mut self.ties) {
            let (rows, mut start) = (&mut self.order[run.start as usize..run.end as usize], run.start);
            keyed.clear();
            keyed.extend(rows.iter().map(|&row| (key_with_nan_last(column[row as usize]), row)));
            keyed.sort_unstable_by_key(|&(key, _)| key);
            rows.iter_mut().zip(&keyed).for_each(|(row, sorted)| *row = sorted.1);
            for alike in keyed.chunk_by(|a, b| a.0 == b.0) {
                let end = start + alike.len() as u32;
                self.ties.extend((alike.len() > 1).then_some(start..end));
                start = end;
            }
        }
        Ok(())
    }

    /// 0 for the lowest rows, 1 for the next, and so on.
    pub fn ranks(&self) -> Vec<isize> {
        let (mut rises, mut ranks, mut rank) = (vec![true; self.order.len()], vec![0; self.order.len()], -1);
        self.ties.iter().for_each(|run| rises[run.start as usize + 1..run.end as usize].fill(false));
        for (&row, rises) in self.order.iter().zip(rises) {
            rank += isize::from(rises);
            ranks[row as usize] = rank;
        }
        ranks
    }
}
