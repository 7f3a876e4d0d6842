//! The matrix products that several factorisations and fits share.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};

use crate::Result;
use crate::runtime::{Context, chunks};

/// sum += left · right, on this thread.
pub fn add_product(sum: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>) {
    matmul(sum, Accum::Add, left, right, 1.0, Par::Seq);
}

/// As [`add_product`], for the lower triangle alone.
pub fn add_lower_product(sum: MatMut<f64>, left: MatRef<f64>, right: MatRef<f64>) {
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(sum, lower, Accum::Add, left, whole, right, whole, 1.0, Par::Seq);
}

/// Runs `task` in parallel on each strip of `height` rows, with the strip's first row.
pub fn by_strips(
    mut rest: MatMut<f64>,
    height: usize,
    context: &Context,
    task: impl Fn(usize, MatMut<f64>) + Sync,
) -> Result<()> {
    let mut strips = Vec::new();
    for rows in chunks(0..rest.nrows(), height) {
        let strip;
        (strip, rest) = rest.split_at_row_mut(rows.len());
        strips.push((rows.start, strip));
    }
    context.for_each(strips, |(first, strip)| task(first, strip))
}

/// The update of a left-looking Cholesky factorisation: takes the finished columns off those of `panel`.
pub fn update_panel(cells: MatMut<f64>, panel: Range<usize>, height: usize, context: &Context) -> Result<()> {
    if panel.start == 0 {
        return Ok(());
    }
    let (done, rest) = cells.get_mut(panel.start.., ..).split_at_col_mut(panel.start);
    let (done, top) = (done.as_ref(), done.as_ref().subrows(0, panel.len()).transpose());
    by_strips(rest.subcols_mut(0, panel.len()), height, context, |first, strip| {
        let own = done.subrows(first, strip.nrows());
        matmul(strip, Accum::Add, own, top, -1.0, Par::Seq);
    })
}
