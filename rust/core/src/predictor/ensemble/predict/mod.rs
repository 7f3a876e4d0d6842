//! The sums of trees' values, for one row or for millions.
//!
//! Many rows are coded as bytes and pass the tops of the trees in vectors ([`Crowns`]). A few rows
//! pass small trees one by one ([`Sieve`]). All else is walked ([`Walkers`]). In every case
//! a row's values are added in the trees' order, so its prediction has the same bits alone and in
//! any batch.

mod crowns;
mod lanes;
mod pages;
mod ranks;
mod sieve;
mod values;
mod walk;

use std::ops::Range;
use std::sync::OnceLock;

use crowns::Crowns;
use lanes::{Lane, TILE_ROWS};
use sieve::Sieve;
use walk::Walkers;

use super::Member;
use super::columns::TestedColumns;
use crate::Result;
use crate::data::Table;
use crate::runtime::{Context, chunks};

/// The more rows go through a large tree in one go, the more of its nodes are found in the cache.
const MOST_BLOCK_ROWS: usize = 8 * TILE_ROWS;
const MOST_BLOCK_CELLS: usize = 1 << 20;
const FEWEST_BLOCK_ROWS: usize = 32;
/// Trees are walked together until there are this many walks to hide each other's waits for memory.
const WALKS_AT_ONCE: usize = 256;
/// Fewer rows never pay for a tile that is mostly empty.
const FEWEST_ROWS_IN_VECTORS: usize = 32;

/// Other layouts of a model's trees, each built when it is first needed.
#[derive(Debug, Clone, Default)]
pub struct Layouts {
    crowns: OnceLock<Crowns>,
    sieve: OnceLock<Option<Sieve>>,
}

pub struct Prediction<'a> {
    pub members: &'a [Member],
    pub trees: Range<usize>,
    pub n_outputs: usize,
    pub tested: &'a TestedColumns,
    pub layouts: &'a Layouts,
}

impl Prediction<'_> {
    /// Fills `out`, rows × outputs, with `finish(output, sum)`.
    pub fn run(
        &self,
        table: &Table,
        out: &mut [f64],
        finish: impl Fn(usize, f64) -> f64 + Sync,
        context: &Context,
    ) -> Result<()> {
        let is_few = table.n_rows() < FEWEST_ROWS_IN_VECTORS;
        if is_few
            && self.trees.len() == self.members.len()
            && let Some(sieve) =
                self.layouts.sieve.get_or_init(|| Sieve::of(self.members, self.n_outputs, self.tested))
        {
            for (row, out) in out.chunks_mut(self.n_outputs).enumerate() {
                let cell = |place: usize| match (table.as_row_major(), self.tested.columns[place]) {
                    (Some(all), column) => all[row * table.n_columns() + column],
                    (None, column) => table.column(column).get(row),
                };
                sieve.sum(self.members, cell, out);
                out.iter_mut().enumerate().for_each(|(output, sum)| *sum = finish(output, *sum));
            }
            return Ok(());
        }
        let crowns = (!is_few).then(|| self.layouts.crowns.get_or_init(|| Crowns::of(self.members)));
        let block_rows = self.block_rows(table, crowns.is_some_and(Crowns::hold_every_split), context);
        let crowns = crowns.filter(|crowns| crowns.pay_off(self.trees.clone(), block_rows));
        let blocks = chunks(0..table.n_rows(), block_rows).zip(out.chunks_mut(block_rows * self.n_outputs));
        context.map(blocks, |(rows, out)| {
            let (n_rows, width) = (rows.len(), table.n_columns());
            let mut sums = vec![0.0; self.n_outputs * n_rows];
            if let (None, Some(all)) = (crowns, table.as_row_major()) {
                let cells = &all[rows.start * width..rows.end * width];
                self.walk(|row, column| cells[row * width + column], &mut sums, context)?;
            } else {
                // Columns a power of two apart would fight for the same lines of the cache.
                let stride = n_rows + 8;
                let cells = self.tested.read(table, rows, stride);
                let cell = |row, column| cells[self.tested.place(column) * stride + row];
                match crowns {
                    None => self.walk(cell, &mut sums, context)?,
                    Some(crowns) => {
                        let lanes =
                            crowns.code(n_rows, |column| &cells[self.tested.place(column) * stride..]);
                        self.route(crowns, &lanes, cell, &mut sums, context)?;
                    }
                }
            }
            for (output, sums) in sums.chunks(n_rows).enumerate() {
                for (cell, &sum) in out[output..].iter_mut().step_by(self.n_outputs).zip(sums) {
                    *cell = finish(output, sum);
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    fn block_rows(&self, table: &Table, is_shallow: bool, context: &Context) -> usize {
        let most = if is_shallow { TILE_ROWS } else { MOST_BLOCK_ROWS };
        let fitting = MOST_BLOCK_CELLS / (self.tested.columns.len() + self.n_outputs);
        let rows = table.n_rows().div_ceil(context.threads()).min(fitting).clamp(FEWEST_BLOCK_ROWS, most);
        if rows > TILE_ROWS { rows.next_multiple_of(TILE_ROWS) } else { rows }
    }

    /// Adds every tree to `sums`, which is outputs × rows, given the cell at a row and column.
    fn walk(&self, cell: impl Fn(usize, usize) -> f64, sums: &mut [f64], context: &Context) -> Result<()> {
        let (n_rows, mut walkers) = (sums.len() / self.n_outputs, Walkers::default());
        for members in self.members[self.trees.clone()].chunks(WALKS_AT_ONCE.div_ceil(n_rows)) {
            context.check()?;
            walkers.add_leaves(members, n_rows, |_| 0, &cell, sums);
        }
        Ok(())
    }

    /// As [`Self::walk`], but through the crowns first.
    fn route(
        &self,
        crowns: &Crowns,
        lanes: &[Lane],
        cell: impl Fn(usize, usize) -> f64,
        sums: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let (n_rows, mut walkers) = (sums.len() / self.n_outputs, Walkers::default());
        let mut exits = vec![Lane::ZERO; n_rows.div_ceil(TILE_ROWS)];
        for tree in self.trees.clone() {
            context.check()?;
            let (member, crown) = (&self.members[tree], crowns.of_tree(tree));
            crown.route(lanes, &mut exits);
            if crown.holds_every_split() {
                crown.add_values(&exits, n_rows, &mut sums[member.first_output * n_rows..]);
            } else {
                let start = |row: usize| crown.node(exits[row / TILE_ROWS].0[row % TILE_ROWS]);
                walkers.add_leaves(std::slice::from_ref(member), n_rows, start, &cell, sums);
            }
        }
        Ok(())
    }
}
