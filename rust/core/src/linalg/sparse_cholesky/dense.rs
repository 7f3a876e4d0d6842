//! The factor and the inverse of the dense corner, by panels whose strips of rows run in parallel.

use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use crate::Result;
use crate::linalg::products::{by_strips, update_panel};
use crate::runtime::{Context, chunks};

const PANEL: usize = 96;
const STRIP: usize = 48;

/// Replaces the lower triangle by L. False if the matrix is not positive definite.
pub fn factor(mut cells: MatMut<f64>, context: &Context) -> Result<bool> {
    for panel in chunks(0..cells.nrows(), PANEL) {
        update_panel(cells.rb_mut(), panel.clone(), STRIP, context)?;
        let columns = cells.rb_mut().get_mut(panel.start.., panel.clone());
        let (mut top, below) = columns.split_at_row_mut(panel.len());
        let Ok(root) = top.rb().llt(Side::Lower) else { return Ok(false) };
        top.copy_from(root.L());
        by_strips(below, STRIP, context, |_, strip| {
            root.L().solve_lower_triangular_in_place(strip.transpose_mut())
        })?;
    }
    Ok(true)
}

/// Writes both triangles of (LL')⁻¹, from the last panel to the first.
pub fn invert(lower: MatRef<f64>, mut inverse: MatMut<f64>, context: &Context) -> Result<()> {
    for panel in Vec::from_iter(chunks(0..lower.nrows(), PANEL)).into_iter().rev() {
        let size = panel.len();
        let mut reciprocal = Mat::<f64>::identity(size, size);
        lower.get(panel.clone(), panel.clone()).solve_lower_triangular_in_place(reciprocal.as_mut());
        let mut slopes = Mat::zeros(lower.nrows() - panel.end, size);
        by_strips(slopes.as_mut(), STRIP, context, |first, strip| {
            let rows = lower.submatrix(panel.end + first, panel.start, strip.nrows(), size);
            matmul(strip, Accum::Replace, rows, &reciprocal, 1.0, Par::Seq);
        })?;
        let corner = inverse.rb_mut().get_mut(panel.start.., panel.start..);
        let (mut own, mut right, mut below, later) = corner.split_at_mut(size, size);
        let later = later.rb();
        by_strips(below.rb_mut(), STRIP, context, |first, strip| {
            let rows = later.subrows(first, strip.nrows());
            matmul(strip, Accum::Replace, rows, &slopes, -1.0, Par::Seq);
        })?;
        let below = below.rb();
        context.join(
            || own.copy_from(reciprocal.transpose() * &reciprocal - slopes.transpose() * below),
            || right.copy_from(below.transpose()),
        );
    }
    Ok(())
}
