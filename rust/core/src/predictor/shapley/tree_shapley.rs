//! Path-dependent Shapley values of trees, by quadrature.
//!
//! For a column on the path to a leaf, let z be the product of its splits' cover fractions, and s
//! be 1 if the row passes all of them, else 0. With f = (1 − t)·z + t·s and g = (s − z)/f, the leaf
//! gives that column its value times the integral of g·Πf over [0, 1]. Every f is in (0, 1], so no
//! depth makes this unstable.
//!
//! Πf is carried down, with a repeated column's factor replaced, and Σ value·Πf is carried up. Each
//! edge credits its column with that sum times its change in g, so the cost is edges × points. Rows
//! lie side by side in vectors, and a row's values do not depend on its neighbours.

use pulp::Simd;

use super::edges::EdgeList;
pub use super::edges::mean_values;
use super::path::Path;
use crate::Result;
use crate::data::Table;
use crate::predictor::ensemble::{Member, TestedColumns};
use crate::runtime::{Context, chunks, ensure_memory};

/// Vectors that go through a tree together, unless there are only a few rows.
const VECTORS: usize = 8;
/// The rows in that many of the widest vectors. Columns are padded to a multiple of it.
const GROUP_ROWS: usize = 8 * VECTORS;
const MOST_BLOCK_ROWS: usize = 1024;
const MOST_BLOCK_CELLS: usize = 1 << 19;

/// Fills `out`, rows × columns × outputs, with `scale` times the sum of the trees' values.
pub fn shapley_values(
    members: &[Member],
    scale: f64,
    tested: &TestedColumns,
    table: &Table,
    out: &mut [f64],
    context: &Context,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let width = out.len() / table.n_rows();
    let n_outputs = width / table.n_columns();
    let fitting = MOST_BLOCK_CELLS / (tested.columns.len() * (n_outputs + 1)).max(1);
    let block_rows = table.n_rows().div_ceil(context.threads()).min(fitting).clamp(1, MOST_BLOCK_ROWS);
    let block_rows = block_rows.next_multiple_of(GROUP_ROWS);
    let block_cells = block_rows as f64 * tested.columns.len() as f64 * (n_outputs + 1) as f64;
    ensure_memory(16.0 * block_cells, "explaining so many columns and classes")?;
    context.plan(table.n_rows().div_ceil(block_rows) * members.len());
    let blocks = chunks(0..table.n_rows(), block_rows).zip(out.chunks_mut(block_rows * width));
    context.map(blocks, |(rows, out)| {
        let (n_rows, stride) = (rows.len(), rows.len().next_multiple_of(GROUP_ROWS));
        let cells = tested.read(table, rows, stride);
        let block = Block { members, tested, cells, n_rows, stride, n_outputs, context };
        let credits = crate::runtime::simd::with_simd!(|simd| block.all_credits(simd))?;
        for (row, out) in out.chunks_mut(width).enumerate() {
            for (place, &column) in tested.columns.iter().enumerate() {
                for output in 0..n_outputs {
                    out[column * n_outputs + output] =
                        scale * credits[(place * n_outputs + output) * stride + row];
                }
            }
        }
        Ok(())
    })?;
    Ok(())
}

struct Block<'a> {
    members: &'a [Member],
    tested: &'a TestedColumns,
    /// Tested columns × `stride`.
    cells: Vec<f64>,
    n_rows: usize,
    stride: usize,
    n_outputs: usize,
    context: &'a Context,
}

impl Block<'_> {
    /// Tested columns × outputs × `stride`.
    #[inline(always)]
    fn all_credits<S: Simd>(self, simd: S) -> Result<Vec<f64>> {
        match self.n_rows > 2 * S::F64_LANES {
            true => self.credits::<S, VECTORS>(simd),
            false => self.credits::<S, 1>(simd),
        }
    }

    #[inline(always)]
    fn credits<S: Simd, const V: usize>(&self, simd: S) -> Result<Vec<f64>> {
        // As vectors, the numbers are aligned.
        let mut cells = vec![simd.splat_f64s(0.0); self.cells.len() / S::F64_LANES];
        bytemuck::cast_slice_mut(&mut cells).copy_from_slice(&self.cells);
        let cells = cells.as_chunks::<V>().0;
        let mut credits = vec![[simd.splat_f64s(0.0); V]; cells.len() * self.n_outputs];
        let (mut path, mut latest) = (Path::<S, V>::new(simd), vec![0; self.tested.columns.len()]);
        let step = self.stride / (V * S::F64_LANES);
        for Member { tree, first_output } in self.members {
            if tree.n_leaves() == 1 {
                self.context.advance(1);
                continue;
            }
            let list = EdgeList::of(tree, self.tested, &mut latest);
            path.prepare(&list)?;
            for group in 0..self.n_rows.div_ceil(V * S::F64_LANES) {
                let credits = &mut credits[first_output * step + group..];
                path.traverse(&list, &cells[group..], credits, (step, self.n_outputs), self.context)?;
            }
            self.context.advance(1);
        }
        Ok(bytemuck::cast_slice(credits.as_flattened()).to_vec())
    }
}
