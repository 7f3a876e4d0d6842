//! A step on the surface of two columns.
//!
//! Its shapes are products of one shape of each column, both with a training mean of 0. So a surface
//! averages to 0 along either column, and each curve stays its column's whole average effect.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::averaging::{CandidateShapes, ResidualScale, Sums};
use super::axis::{Axis, ramps};

/// One column as a side of pairs: its coarser bins, and its shapes on them.
#[derive(Debug)]
pub struct PairAxis {
    pub column: usize,
    pub axis: Axis,
    /// Shapes × bins, and their squares.
    shapes: Mat<f64>,
    squares: Mat<f64>,
    priors: Vec<f64>,
}

impl PairAxis {
    /// `curves` are the column's own, one for each score. They are shapes too, since effects often
    /// multiply, and they put unordered levels in an order.
    pub fn new(column: usize, fine: &Axis, curves: &[f64], max_bins: usize) -> Self {
        let (axis, new_bins) = fine.coarsened(max_bins);
        let (n_bins, missing) = (axis.n_bins(), axis.edges.missing_bin());
        let curves: Vec<_> =
            curves.chunks(fine.n_bins()).map(|curve| fine.merged_means(&new_bins, curve)).collect();
        let single = |bin: usize| Vec::from_iter((0..n_bins).map(|other| f64::from(other == bin)));
        let mut shapes = vec![(1.0, single(missing))];
        for ramp in ramps(axis.positions.len()) {
            shapes.push((ramp.prior, (0..missing).map(|bin| ramp.at(&axis.positions, bin)).collect()));
        }
        if axis.positions.is_empty() {
            let levels = 0..if missing == 2 { 1 } else { missing };
            shapes.extend(levels.map(|level| (1.0 / missing as f64, single(level)[..missing].to_vec())));
            if let ([curve], 4..) = (&curves[..], missing) {
                let above = |cut: &f64| curve[..missing].iter().map(|value| f64::from(value > cut)).collect();
                shapes.extend(curve[..missing].iter().map(|cut| (1.0 / missing as f64, above(cut))));
            }
        }
        if missing > 2 {
            shapes.extend(curves.iter().map(|curve| (1.0 / curves.len() as f64, curve.clone())));
        }
        shapes.retain_mut(|(_, shape)| standardise(shape, &axis.weights));
        let cell = |shape: usize, bin: usize| shapes[shape].1.get(bin).copied().unwrap_or(0.0);
        Self {
            column,
            shapes: Mat::from_fn(shapes.len(), n_bins, cell),
            squares: Mat::from_fn(shapes.len(), n_bins, |shape, bin| cell(shape, bin).powi(2)),
            priors: shapes.iter().map(|(prior, _)| *prior).collect(),
            axis,
        }
    }
}

/// Gives a shape a mean of 0 and a range of 1, and 0 in empty bins. False if it is flat.
fn standardise(shape: &mut [f64], weights: &[f64]) -> bool {
    let filled = || shape.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
    let (low, high) = filled().fold((f64::MAX, f64::MIN), |(low, high), (&x, _)| (low.min(x), high.max(x)));
    let mean =
        filled().map(|(x, weight)| x * weight).sum::<f64>() / filled().map(|(_, weight)| weight).sum::<f64>();
    for (x, &weight) in shape.iter_mut().zip(weights) {
        *x = if weight > 0.0 { (*x - mean) / (high - low) } else { 0.0 };
    }
    high - low > 1e-12
}

#[derive(Debug, Clone, Copy)]
pub struct Surface<'a>(pub &'a PairAxis, pub &'a PairAxis);

impl Surface<'_> {
    pub fn n_cells(&self) -> usize {
        self.0.axis.n_bins() * self.1.axis.n_bins()
    }

    /// The cell of each row.
    pub fn codes(&self) -> impl Iterator<Item = u32> {
        let width = self.1.axis.n_bins() as u32;
        self.0.axis.codes.iter().zip(&self.1.axis.codes).map(move |(first, second)| first * width + second)
    }

    /// The log of the odds that the residuals hold an interaction.
    pub fn evidence(
        &self,
        sums: &[Sums],
        noise: ResidualScale,
        candidate_shapes: &mut CandidateShapes,
    ) -> f64 {
        let Self(first, second) = self;
        let (height, width) = (first.axis.n_bins(), second.axis.n_bins());
        let against = |shapes: [&Mat<f64>; 2], part: fn(&Sums) -> f64| {
            let cells = Mat::from_fn(width, height, |j, i| part(&sums[i * width + j]));
            sandwich(shapes[1].as_ref(), cells.as_ref(), shapes[0].transpose())
        };
        let residuals = against([&first.shapes, &second.shapes], |sums| sums.residual);
        let hessians = against([&first.squares, &second.squares], |sums| sums.hessian);
        let variances = against([&first.squares, &second.squares], |sums| sums.variance);
        candidate_shapes.clear();
        for (i, first_prior) in first.priors.iter().enumerate() {
            let all =
                residuals.col_as_slice(i).iter().zip(hessians.col_as_slice(i)).zip(variances.col_as_slice(i));
            let shapes = second.priors.iter().zip(all).map(|(prior, ((&residual, &hessian), &variance))| {
                (first_prior * prior, Sums { residual, hessian, variance, padding: 0.0 }, f64::MIN)
            });
            candidate_shapes.add(noise, shapes);
        }
        candidate_shapes.average()
    }

    pub fn step(
        &self,
        sums: &[Sums],
        noise: ResidualScale,
        candidate_shapes: &mut CandidateShapes,
        step: &mut [f64],
    ) {
        let Self(first, second) = self;
        self.evidence(sums, noise, candidate_shapes);
        let sizes =
            MatRef::from_column_major_slice(&candidate_shapes.sizes, second.priors.len(), first.priors.len());
        MatMut::from_column_major_slice_mut(step, second.axis.n_bins(), first.axis.n_bins())
            .copy_from(sandwich(second.shapes.transpose(), sizes, first.shapes.as_ref()));
    }
}

fn sandwich(left: MatRef<f64>, middle: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let product = |left: MatRef<f64>, right: MatRef<f64>| {
        let mut out = Mat::zeros(left.nrows(), right.ncols());
        matmul(out.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
        out
    };
    product(product(left, middle).as_ref(), right)
}
