//! The sums of trees' values, for one row or for millions.
//!
//! Many rows are coded as bytes and pass the tops of the trees in vectors ([`TreeTops`]). A few rows
//! pass small trees one by one ([`QuickScorer`]). All else is walked ([`Traversal`]). In every case
//! a row's values are added in the trees' order, so its prediction has the same bits alone and in
//! any batch.

mod lanes;
mod lookup;
mod quick_scorer;
mod ranks;
mod tops;
mod values;
mod walk;

use std::ops::Range;
use std::sync::OnceLock;

use lanes::{Lane, TILE_ROWS};
use quick_scorer::QuickScorer;
use tops::TreeTops;
use values::{TOGETHER, Values};
use walk::Traversal;

use super::Member;
use super::columns::TestedColumns;
use crate::Result;
use crate::data::Table;
use crate::runtime::simd::has_widest_vectors;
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
    tops: OnceLock<TreeTops>,
    quick_scorer: OnceLock<Option<QuickScorer>>,
}

impl Layouts {
    pub fn quick_scorer(
        &self,
        members: &[Member],
        n_outputs: usize,
        tested: &TestedColumns,
    ) -> Option<&QuickScorer> {
        self.quick_scorer.get_or_init(|| QuickScorer::of(members, n_outputs, tested)).as_ref()
    }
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
            && let Some(quick_scorer) = self.layouts.quick_scorer(self.members, self.n_outputs, self.tested)
        {
            for (row, out) in out.chunks_mut(self.n_outputs).enumerate() {
                let cell = |place: usize| match (table.as_row_major(), self.tested.columns[place]) {
                    (Some(all), column) => all[row * table.n_columns() + column],
                    (None, column) => table.column(column).get(row),
                };
                quick_scorer.sum(self.members, cell, out);
                out.iter_mut().enumerate().for_each(|(output, sum)| *sum = finish(output, *sum));
            }
            return Ok(());
        }
        let tops = (!is_few).then(|| self.layouts.tops.get_or_init(|| TreeTops::of(self.members)));
        let block_rows = self.block_rows(table, tops.is_some_and(TreeTops::hold_every_split), context);
        let tops = tops.filter(|tops| tops.pay_off(self.trees.clone(), block_rows));
        let blocks = chunks(0..table.n_rows(), block_rows).zip(out.chunks_mut(block_rows * self.n_outputs));
        context.map(blocks, |(rows, out)| {
            let (n_rows, width) = (rows.len(), table.n_columns());
            let mut sums = vec![0.0; self.n_outputs * n_rows];
            if let (None, Some(all)) = (tops, table.as_row_major()) {
                let cells = &all[rows.start * width..rows.end * width];
                self.walk(|row, column| cells[row * width + column], &mut sums, context)?;
            } else {
                // Columns a power of two apart would fight for the same lines of the cache.
                let stride = n_rows + 8;
                let cells = self.tested.read(table, rows, stride);
                let cell = |row, column| cells[self.tested.place(column) * stride + row];
                match tops {
                    None => self.walk(cell, &mut sums, context)?,
                    Some(tops) => {
                        let lanes = tops.code(n_rows, |column| &cells[self.tested.place(column) * stride..]);
                        self.route(tops, &lanes, cell, &mut sums, context)?;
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
        let (n_rows, mut traversal) = (sums.len() / self.n_outputs, Traversal::default());
        for members in self.members[self.trees.clone()].chunks(WALKS_AT_ONCE.div_ceil(n_rows)) {
            context.check()?;
            traversal.add_leaves(members, n_rows, |_| 0, &cell, sums);
        }
        Ok(())
    }

    /// As [`Self::walk`], but through the tops first.
    fn route(
        &self,
        tops: &TreeTops,
        lanes: &[Lane],
        cell: impl Fn(usize, usize) -> f64,
        sums: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let (n_rows, mut traversal) = (sums.len() / self.n_outputs, Traversal::default());
        let mut exits = vec![Lane::ZERO; n_rows.div_ceil(TILE_ROWS)];
        let (mut trees, mut together) = (self.trees.clone(), [Lane::ZERO; TOGETHER]);
        if self.n_outputs == 1 && n_rows <= TILE_ROWS && !has_widest_vectors() {
            while trees.len() >= TOGETHER
                && let [Some(a), Some(b), Some(c), Some(d)] =
                    std::array::from_fn(|k| tops.of_tree(trees.start + k).only_values())
            {
                context.check()?;
                for (exits, tree) in together.chunks_mut(1).zip(&mut trees) {
                    tops.of_tree(tree).route(lanes, exits);
                }
                Values::add_together([a, b, c, d], &together, sums);
            }
        }
        for tree in trees {
            context.check()?;
            let (member, top) = (&self.members[tree], tops.of_tree(tree));
            top.route(lanes, &mut exits);
            if top.holds_every_split() {
                top.add_values(&exits, n_rows, &mut sums[member.first_output * n_rows..]);
            } else {
                let start = |row: usize| top.node(exits[row / TILE_ROWS].0[row % TILE_ROWS]);
                traversal.add_leaves(std::slice::from_ref(member), n_rows, start, &cell, sums);
            }
        }
        Ok(())
    }
}
