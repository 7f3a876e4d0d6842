//! The factored Hessian of a likelihood.

use faer::{Mat, Scale};

use crate::Result;
use crate::linalg::factor::absorbed::AbsorbedLevels;
use crate::linalg::factor::reduced::{Reduced, invert_lower, solve};
use crate::runtime::Context;

/// The Hessian of the loss, factored over the parameters in which it has curvature.
#[derive(Clone)]
pub struct Information {
    pub parameters: Vec<usize>,
    lower: Mat<f64>,
    /// Further parameters, which were eliminated before those.
    absorbed: Option<AbsorbedLevels>,
    /// It has curvature in every free parameter.
    pub is_complete: bool,
}

impl Information {
    /// From the Hessian of the `free` parameters. One is skipped if the earlier ones leave it less than
    /// `least_pivot` of its curvature.
    pub fn new(hessian: Mat<f64>, free: &[usize], least_pivot: f64, context: &Context) -> Result<Self> {
        Ok(Self::of(Reduced::of_products(hessian, free.len(), least_pivot, context)?, free, None))
    }

    pub fn of(reduced: Reduced, candidates: &[usize], absorbed: Option<AbsorbedLevels>) -> Self {
        let parameters: Vec<usize> = reduced.kept.iter().map(|&k| candidates[k]).collect();
        let is_complete =
            parameters.len() == candidates.len() && absorbed.as_ref().is_none_or(AbsorbedLevels::is_complete);
        Self { parameters, lower: reduced.into_lower(), absorbed, is_complete }
    }

    /// The information whose Hessian is `factor` times this one.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.lower *= Scale(factor.sqrt());
        self.absorbed.iter_mut().flat_map(|levels| &mut levels.variances).for_each(|cell| *cell /= factor);
        self
    }

    /// ½ ln det(Hessian).
    pub fn half_ln_determinant(&self) -> f64 {
        let of_levels: f64 = self.absorbed.iter().flat_map(|levels| &levels.variances).map(|x| x.ln()).sum();
        (0..self.lower.nrows()).map(|k| self.lower[(k, k)].ln()).sum::<f64>() - 0.5 * of_levels
    }

    /// Hessian⁻¹ · vector.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        if let Some(levels) = &self.absorbed {
            return levels.solve(self.lower.as_ref(), &self.parameters, vector);
        }
        let mut cells: Vec<f64> = self.parameters.iter().map(|&index| vector[index]).collect();
        solve(self.lower.as_ref(), &mut cells);
        let mut solution = vec![0.0; vector.len()];
        self.parameters.iter().zip(cells).for_each(|(&index, cell)| solution[index] = cell);
        solution
    }

    /// F, where Hessian⁻¹ is F'F plus [`Self::diagonal`]. Without absorbed levels, its first k rows are the F of
    /// the first k parameters, given the others.
    pub fn covariance_factor(&self, n_parameters: usize, context: &Context) -> Result<Mat<f64>> {
        let inverse = invert_lower(self.lower.as_ref(), context)?;
        let mut covariance_factor = Mat::zeros(inverse.nrows(), n_parameters);
        for (k, &index) in self.parameters.iter().enumerate() {
            covariance_factor.col_mut(index).copy_from(inverse.col(k));
        }
        self.absorbed.iter().for_each(|levels| levels.complete(&inverse, &mut covariance_factor));
        Ok(covariance_factor)
    }

    /// None unless levels are absorbed.
    pub fn diagonal(&self, length: usize) -> Option<Vec<f64>> {
        self.absorbed.as_ref().map(|levels| levels.diagonal(length))
    }
}
