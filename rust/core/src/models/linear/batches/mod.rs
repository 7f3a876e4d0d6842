//! Least squares on rows that come in parts: batches that merge, and groups that stay apart.

mod groups;

pub use groups::{GroupFit, fit_groups};

use crate::Result;
use crate::data::{Rows, Sample};
use crate::linalg::factor::Triangle;
use crate::linalg::factor::reduced::Reduced;
use crate::linalg::moments::Moments;
use crate::runtime::Context;

/// Products keep enough digits of a column that earlier ones leave this share of its squares.
const LEAST_SHARE: f64 = 1e-4;

/// The rows' triangle about their means, at the cost of their moments unless columns nearly repeat.
pub fn condense(sample: Sample, rows: Rows, context: &Context) -> Result<Triangle> {
    let Moments { weight, means, scatter } = Moments::of(sample, rows.clone(), context)?;
    let side = means.len();
    let n_varying = (0..side).filter(|&j| scatter[(j, j)] > 0.0).count();
    let Reduced { kept, coordinates, .. } = Reduced::of_products(scatter, side, LEAST_SHARE, context)?;
    if kept.len() < n_varying {
        let triangle = Triangle::of(sample, rows, context)?;
        let means = triangle.means();
        return Ok(triangle.about(means));
    }
    let mut upper = faer::Mat::zeros(side + 1, side + 1);
    upper[(0, 0)] = weight.sqrt();
    for (k, &row) in kept.iter().enumerate() {
        (row..side).for_each(|j| upper[(row + 1, j + 1)] = coordinates[(j, k)]);
    }
    Ok(Triangle { origin: means, upper })
}

/// Of a triangle about the means: the row-major R whose R'R is the scatter of [X, y].
pub fn scatter_root(triangle: &Triangle) -> Vec<f64> {
    let side = triangle.origin.len();
    (0..side * side).map(|cell| triangle.upper[(cell / side + 1, cell % side + 1)]).collect()
}
