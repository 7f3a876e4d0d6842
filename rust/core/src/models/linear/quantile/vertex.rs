//! From a point that is nearly optimal to a vertex: a fit through as many rows as it has coefficients.

use faer::{Col, ColRef, Mat};

use super::Solution;
use super::interior_point::InteriorPoint;
use super::program::{Program, loss};
use crate::Result;
use crate::data::Rows;
use crate::linalg::design::{BLOCK_ROWS, Block};
use crate::runtime::simd::{dot, stepped};

/// With more coefficients, the interior point's eight or so digits stay.
const MOST_COEFFICIENTS: usize = 1000;
/// A vector depends on others if less than this share of its length is left beside them.
const DEPENDENT: f64 = 1e-7;
/// The relative rounding error that is allowed in the loss.
const SLACK: f64 = 1e-12;

/// The rows that the fit goes through, in whitened coordinates.
struct VertexRows {
    /// Orthonormal columns that span them.
    span: Mat<f64>,
    count: usize,
    /// The change in the coefficients so far.
    shift: Col<f64>,
}

impl VertexRows {
    fn is_complete(&self) -> bool {
        self.count == self.span.ncols()
    }

    /// The part of a vector that is orthogonal to the rows; None if it lies in their span.
    fn beside(&self, vector: ColRef<f64>) -> Option<Col<f64>> {
        let (span, mut left) = (self.span.subcols(0, self.count), vector.to_owned());
        for _ in 0..2 {
            left -= span * (span.transpose() * &left);
        }
        (left.norm_l2() > DEPENDENT * vector.norm_l2()).then_some(left)
    }

    /// `residual` is the row's before any shift.
    fn add(&mut self, row: ColRef<f64>, residual: f64) {
        if let Some(left) = self.beside(row).filter(|_| !self.is_complete()) {
            let length = left.norm_l2();
            self.shift += &left * ((residual - row.transpose() * &self.shift) / (length * length));
            self.span.col_mut(self.count).copy_from(left / length);
            self.count += 1;
        }
    }
}

/// Where many fits are equally good it takes the lowest on average, as a quantile by inverse distribution.
pub fn nearest_vertex(program: &Program, quantile: f64, point: InteriorPoint) -> Result<Solution> {
    let (problem, InteriorPoint { coefficients, slacks, converged }) = (program.problem, point);
    let (whitening, n_rows, rank) =
        (problem.whitening.as_ref(), program.rows.len(), problem.whitening.nrows());
    if !converged || rank > MOST_COEFFICIENTS {
        return Ok(Solution { coefficients, converged, is_unique: true });
    }
    let residuals = program.residuals(&coefficients)?;
    let add_rows = |basis: &mut VertexRows, places: &[usize]| -> Result<()> {
        let rows = Vec::from_iter(places.iter().map(|&place| program.rows[place]));
        let add = |images: &mut Vec<Mat<f64>>, block: &mut Block| images.push(block.mapped(whitening));
        let images =
            problem.terms.design.pass(&Rows::Listed(&rows), problem.context, Vec::new, add, Vec::extend)?;
        for (row, &place) in images.iter().flat_map(Mat::col_iter).zip(places) {
            basis.add(row, residuals[place] / program.weights[place]);
        }
        Ok(())
    };
    let unwhitened = |change: &Col<f64>| Vec::from_iter((whitening.transpose() * change).iter().copied());

    let typical = residuals[..n_rows].iter().map(|residual| residual.abs()).sum::<f64>() / n_rows as f64;
    let is_exact = |&place: &usize| residuals[place].abs() <= typical * slacks[place];
    let mut on_fit = Vec::from_iter((0..n_rows).filter(is_exact));
    on_fit.sort_by(|&a, &b| slacks[b].total_cmp(&slacks[a]));
    let mut basis = VertexRows { span: Mat::zeros(rank, rank), count: 0, shift: Col::zeros(rank) };
    for places in on_fit.chunks_mut(rank.min(BLOCK_ROWS)) {
        if !basis.is_complete() {
            places.sort_unstable();
            add_rows(&mut basis, places)?;
        }
    }

    let (is_unique, downwards) = (basis.is_complete(), -(whitening * ColRef::from_slice(&problem.total)));
    for _ in basis.count..rank {
        let axes = (0..whitening.ncols()).map(|j| whitening.col(j));
        let Some(direction) =
            [downwards.as_ref()].into_iter().chain(axes).find_map(|vector| basis.beside(vector))
        else {
            break;
        };
        let (moved, changes) =
            (program.scores(&unwhitened(&basis.shift))?, program.scores(&unwhitened(&direction))?);
        let least = DEPENDENT * dot(&changes[..n_rows], &changes[..n_rows]).sqrt() / n_rows as f64;
        let steps = (0..n_rows)
            .filter(|&i| changes[i].abs() > least)
            .map(|i| (i, (residuals[i] - moved[i]) / changes[i]));
        let Some((place, step)) = steps.filter(|&(_, step)| step >= 0.0).min_by(|a, b| a.1.total_cmp(&b.1))
        else {
            break;
        };
        basis.shift += direction * step;
        add_rows(&mut basis, &[place])?;
    }

    let vertex = stepped(&coefficients, 1.0, &unwhitened(&basis.shift));
    let is_as_good =
        loss(&program.residuals(&vertex)?, quantile) <= (1.0 + SLACK) * loss(&residuals, quantile);
    Ok(Solution {
        coefficients: if is_as_good { vertex } else { coefficients },
        converged,
        is_unique: is_unique || !is_as_good,
    })
}
