//! The splits that a search may use, all in one form: cuts in an order of a column's codes.
//!
//! A numeric column has one order, or two if it has missing values (first and last). A column of
//! levels has enough orders that every allowed set of levels starts one of them.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::Result;
use crate::data::bins::Edges;
use crate::data::{Kind, Sample};
use crate::models::trees::cart::sorted::{rank, row, sort_columns};
use crate::runtime::Context;
use crate::solve::splits::criterion::{Sums, order_levels};
use crate::solve::splits::levels::MISSING;
use crate::solve::splits::task::Task;

/// Up to this many levels (missing counts as one), every set of them can be searched.
const MOST_LEVELS: usize = 10;

/// Splits of one column that another model has used.
#[derive(Debug, Clone, Default)]
pub struct Suggested {
    pub thresholds: Vec<f64>,
    /// For each level, and last for a missing value, whether it goes left.
    pub level_sets: BTreeSet<Vec<bool>>,
}

impl Suggested {
    pub fn is_empty(&self) -> bool {
        self.thresholds.is_empty() && self.level_sets.is_empty()
    }
}

/// The splits of a column that a search may use, and so that its proof covers.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", content = "splits", rename_all = "snake_case")]
pub enum Coverage {
    Every,
    /// With missing values on either side, or alone.
    Thresholds(Vec<f64>),
    /// As in [`Suggested::level_sets`].
    Sets(BTreeSet<Vec<bool>>),
    /// These sets, and the cuts of the levels in the order of their mean target or of a class's share.
    Ranked(BTreeSet<Vec<bool>>),
    Nothing,
}

/// One column as the search sees it.
pub struct Coded {
    pub column: usize,
    /// For each row.
    pub codes: Vec<u32>,
    pub n_codes: usize,
    /// Each gives a rank to every code.
    pub orders: Vec<Vec<u32>>,
    pub coverage: Coverage,
}

impl Coded {
    /// Every split, unless the column has too many levels.
    pub fn every(sample: Sample, column: usize, task: Task, suggested: &Suggested) -> Result<Self> {
        let Kind::Levels(n_levels) = sample.table.column(column).kind() else {
            let (codes, n_values) = value_ranks(sample, column)?;
            return Ok(Self::ordered(column, codes, n_values, Coverage::Every));
        };
        let mut coded = Self::levels(column, &sample.table.column(column).values(), n_levels, suggested);
        let present = coded.present();
        if present.len() <= MOST_LEVELS {
            return Ok(Self { orders: chains(&present, coded.n_codes), coverage: Coverage::Every, ..coded });
        }
        for output in 0..task.n_outputs() {
            coded.orders.push(coded.order_by_mean(sample, &present, |y| task.outcome(y, output)));
        }
        Ok(Self { coverage: Coverage::Ranked(suggested.level_sets.clone()), ..coded })
    }

    /// The suggested splits alone, with missing values on either side of each threshold.
    pub fn suggested(sample: Sample, column: usize, suggested: &Suggested) -> Self {
        let cells = sample.table.column(column).values();
        if let Kind::Levels(n_levels) = sample.table.column(column).kind() {
            return Self::levels(column, &cells, n_levels, suggested);
        }
        let edges = Edges::Thresholds(suggested.thresholds.clone());
        let codes = cells.iter().map(|&cell| edges.bin(cell) as u32).collect();
        Self::ordered(column, codes, edges.missing_bin(), Coverage::Thresholds(suggested.thresholds.clone()))
    }

    /// The code `n_values` is a missing value.
    fn ordered(column: usize, codes: Vec<u32>, n_values: usize, coverage: Coverage) -> Self {
        let missing = n_values as u32;
        let mut orders = vec![(0..=missing).collect()];
        if codes.contains(&missing) {
            orders.push((1..=missing).chain([0]).collect());
        }
        Self { column, codes, n_codes: n_values + 1, orders, coverage }
    }

    fn levels(column: usize, cells: &[f64], n_levels: u32, suggested: &Suggested) -> Self {
        let code = |&cell: &f64| if cell.is_nan() { n_levels } else { (cell as u32).min(n_levels) };
        let order = |set: &Vec<bool>| set.iter().map(|&is_left| u32::from(!is_left)).collect();
        Self {
            column,
            codes: cells.iter().map(code).collect(),
            n_codes: n_levels as usize + 1,
            orders: suggested.level_sets.iter().map(order).collect(),
            coverage: Coverage::Sets(suggested.level_sets.clone()),
        }
    }

    fn present(&self) -> Vec<u32> {
        let mut seen = vec![false; self.n_codes];
        self.codes.iter().for_each(|&code| seen[code as usize] = true);
        (0..self.n_codes as u32).filter(|&code| seen[code as usize]).collect()
    }

    fn order_by_mean(&self, sample: Sample, present: &[u32], outcome: impl Fn(f64) -> f64) -> Vec<u32> {
        let mut sums = vec![Sums::default(); self.n_codes];
        for (row, (&code, &y)) in self.codes.iter().zip(sample.target).enumerate() {
            let weight = sample.weights.get(row);
            sums[code as usize] += Sums { weight, sum: weight * outcome(y) };
        }
        let (mut sorted, mut order) = (present.to_vec(), vec![0; self.n_codes]);
        order_levels(&mut sorted, 0.0, &mut Vec::new(), |code| sums[code as usize]);
        sorted.iter().zip(0..).for_each(|(&code, rank)| order[code as usize] = rank);
        order
    }

    /// The number of cuts in each order.
    pub fn cuts(&self) -> impl Iterator<Item = usize> {
        let present = self.present();
        self.orders.iter().map(move |order| {
            let mut seen = vec![false; self.n_codes + 1];
            present.iter().for_each(|&code| seen[order[code as usize] as usize] = true);
            seen.iter().filter(|&&seen| seen).count() - 1
        })
    }
}

/// Each cell's place among the distinct values, and their number, which missing cells get.
fn value_ranks(sample: Sample, column: usize) -> Result<(Vec<u32>, usize)> {
    let alone = sample.table.select([column])?;
    let sorted = sort_columns(&alone, &Context::serial())?.remove(0);
    let n_values = sorted.iter().rfind(|&&entry| rank(entry) != MISSING).map_or(0, |&last| rank(last) + 1);
    let mut ranks = vec![0; sorted.len()];
    sorted.into_iter().for_each(|entry| ranks[row(entry)] = rank(entry).min(n_values));
    Ok((ranks, n_values as usize))
}

/// The fewest orders in which every set of the `present` codes, or its complement, comes first:
/// the symmetric chains of de Bruijn, Tengbergen and Kruyswijk (1951) on all codes but the last.
fn chains(present: &[u32], n_codes: usize) -> Vec<Vec<u32>> {
    let mut chains = vec![vec![0u32]];
    for bit in (1..present.len()).map(|place| 1 << (place - 1)) {
        let extend = |mut chain: Vec<u32>| {
            let last = chain.len() - 1;
            let shorter = chain[..last].iter().map(|set| set | bit).collect();
            chain.push(chain[last] | bit);
            [chain, shorter]
        };
        chains = chains.into_iter().flat_map(extend).filter(|chain| !chain.is_empty()).collect();
    }
    let order = |chain: &Vec<u32>| {
        let mut order = vec![0; n_codes];
        for (place, &code) in present.iter().enumerate() {
            order[code as usize] = chain.partition_point(|set| set >> place & 1 == 0) as u32;
        }
        order
    };
    chains.iter().map(order).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_give_every_set_of_levels_once() {
        for n in 1..=MOST_LEVELS {
            let present: Vec<u32> = (0..n as u32).collect();
            let mut sets = Vec::new();
            for order in chains(&present, n) {
                let below = |rank| (0..n).filter(|&code| order[code] < rank).map(|code| 1 << code).sum();
                let cuts: BTreeSet<u32> = order.iter().map(|&rank| below(rank)).collect();
                sets.extend(cuts.into_iter().filter(|&set| set != 0));
            }
            sets.sort_unstable();
            assert_eq!(sets, (1..1 << (n - 1)).collect::<Vec<u32>>());
        }
    }
}
