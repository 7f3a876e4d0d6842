//! Fisher scoring for the variances, which gets near the optimum in a few steps from any scale.
//!
//! It works with a relative change D, where Λ becomes Λ(I + D). The information leaves out what
//! different levels share, which is exact for one grouping.

use faer::{Col, Mat, Side};

use super::structure::Parameter;
use super::system::{System, in_columns};
use crate::solve::quasi_newton::Curvatures;

/// A step multiplies no variance by less.
const LEAST_RATIO: f64 = 0.02;

pub struct Scoring<'a> {
    system: &'a System<'a>,
    /// Of the deviance in D, for each term and in its lower triangle.
    gradients: Vec<Mat<f64>>,
    information: Mat<f64>,
    /// The change in the logarithm of the residual variance that goes with each free cell of D.
    coupling: Col<f64>,
}

impl<'a> Scoring<'a> {
    /// For a `system` that is inverted at the θ of `gradient`. `df` is as in the criterion.
    pub fn new(system: &'a System<'a>, gradient: &Col<f64>, df: Option<f64>) -> Self {
        let structure = system.structure;
        let in_lambda = structure.matrices(gradient.iter().copied());
        let gradients =
            system.lambdas.iter().zip(in_lambda).map(|(lambda, own)| lambda.transpose() * own).collect();
        // I − M⁻¹ is the share of the variance of a level's effect that its rows determine.
        let (mut sums, mut squares) = (Vec::new(), Vec::new());
        for (term, inverse) in structure.terms.iter().zip(&system.inverse_blocks) {
            let (size, mut shares) = (term.size, Vec::from_iter(inverse.iter().map(|cell| -cell)));
            let mut sum = Mat::<f64>::zeros(size, size);
            for block in shares.chunks_exact_mut(size * size) {
                (0..size).for_each(|a| block[a * (size + 1)] += 1.0);
                (0..size).for_each(|a| {
                    crate::runtime::simd::add_scaled(sum.col_as_slice_mut(a), 1.0, &block[a * size..])
                });
            }
            squares.push(in_columns(&shares, size * size) * in_columns(&shares, size * size).transpose());
            sums.push(sum);
        }
        let traces = structure.free_cells(&sums) * 2.0;
        let coupling = &traces * df.map_or(0.0, |df| -df.recip());
        let cell = |i: usize, j: usize| {
            let (Parameter { term, row: a, column: b }, other) =
                (structure.parameters[i], structure.parameters[j]);
            let (c, d, size, squares) = (other.row, other.column, structure.terms[term].size, &squares[term]);
            let own = || squares[(a + size * c, b + size * d)] + squares[(a + size * d, b + size * c)];
            traces[i] * coupling[j] + if other.term == term { 2.0 * own() } else { 0.0 }
        };
        Self { system, gradients, information: Mat::from_fn(traces.nrows(), traces.nrows(), cell), coupling }
    }

    /// The next θ, and the largest relative change of a variance or covariance.
    pub fn step(&self) -> (Col<f64>, f64) {
        let structure = self.system.structure;
        let step: Col<f64> =
            -(Curvatures::of(&self.information).positive_inverse() * structure.free_cells(&self.gradients));
        let residual_ratio = (1.0 + self.coupling.transpose() * step.as_ref()).max(LEAST_RATIO);
        let halves = structure.matrices(step.iter().map(|cell| cell / residual_ratio));
        let moved = |(lambda, half): (&Mat<f64>, &Mat<f64>)| {
            let eigen = (half + half.transpose()).self_adjoint_eigen(Side::Lower).ok()?;
            let ratios: Col<f64> = eigen
                .S()
                .column_vector()
                .iter()
                .map(|change| (1.0 + change).clamp(LEAST_RATIO, 1e4))
                .collect();
            Some(
                lambda
                    * (eigen.U() * ratios.as_diagonal() * eigen.U().transpose()).llt(Side::Lower).ok()?.L(),
            )
        };
        let lambdas =
            self.system.lambdas.iter().zip(&halves).map(|pair| moved(pair).unwrap_or_else(|| pair.0.clone()));
        (structure.free_cells(&Vec::from_iter(lambdas)), 2.0 * step.norm_max() / residual_ratio)
    }

    /// A guess at the Hessian in θ. Near a variance of zero, most of it comes from the square in ΛΛ'.
    pub fn hessian(&self) -> Mat<f64> {
        let (parameters, mut relative) = (&self.system.structure.parameters, self.information.clone());
        let inverses = Vec::from_iter(self.system.lambdas.iter().map(|lambda| {
            let mut inverse = Mat::<f64>::identity(lambda.nrows(), lambda.nrows());
            lambda.solve_lower_triangular_in_place(inverse.as_mut());
            inverse
        }));
        for (k, at) in parameters.iter().enumerate() {
            relative[(k, k)] += self.gradients[at.term][(at.row, at.row)].max(0.0);
        }
        let jacobian = Mat::from_fn(parameters.len(), parameters.len(), |i, j| {
            let (of, by) = (parameters[i], parameters[j]);
            if (of.term, of.column) == (by.term, by.column) {
                inverses[of.term][(of.row, by.row)]
            } else {
                0.0
            }
        });
        jacobian.transpose() * relative * &jacobian
    }
}
