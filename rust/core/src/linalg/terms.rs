//! The terms of a likelihood with the aliased ones set aside, in a basis where the rest keep their digits.

use faer::Mat;

use super::design::{Design, origin_of_terms};
use super::factor::Factor;
use crate::Result;
use crate::data::Sample;
use crate::runtime::Context;
use crate::runtime::simd::dot;

/// A term takes part in a direction if it moves the scores by this share of what the foremost does.
const NOTABLE_SHARE: f64 = 0.01;

/// Parameters are the coefficients of the design's rows, and any further ones follow. In every basis
/// the last of the design's is the intercept, and each term keeps its place.
pub struct Terms<'a> {
    pub design: Design<'a>,
    /// The places that have a coefficient, with the intercept's first.
    pub kept: Vec<usize>,
    /// Each term's variance inflation factor; 0 if it is aliased.
    pub inflation: Vec<f64>,
    /// As [`Factor::aliases`].
    pub aliases: Vec<f64>,
    /// Maps the design's rows to coordinates in which their weighted products are the identity.
    pub whitening: Mat<f64>,
    /// Each term's root sum of squares about its mean.
    lengths: Vec<f64>,
}

impl<'a> Terms<'a> {
    pub fn new(sample: Sample<'a>, has_intercept: bool, context: &Context) -> Result<Self> {
        let (factor, p) = (Factor::of(sample, has_intercept, context)?, sample.table.n_columns());
        let origin = origin_of_terms(sample, has_intercept);
        let (mut design, kept) = (Design::new(sample.table, None, origin)?, Vec::from_iter(factor.kept()));
        let mut whitening = factor.whitening().about(design.origin().to_vec()).matrix;
        if !factor.is_well_conditioned() {
            let mut basis = Mat::zeros(p + 1, p + 1);
            basis[(p, p)] = 1.0;
            for (mut row, &place) in whitening.row_iter_mut().zip(&kept).filter(|&(_, &place)| place < p) {
                basis.row_mut(place).copy_from(&row);
                row.fill(0.0);
                row[place] = 1.0;
            }
            design = design.in_basis(basis);
        }
        design.ensure_room(sample.n_rows(), 1, context)?;
        let lengths = (0..p).map(|term| factor.squares(term).sqrt()).collect();
        Ok(Self {
            design,
            kept,
            inflation: factor.inflation(),
            aliases: factor.aliases(),
            whitening,
            lengths,
        })
    }

    /// With the design's parameters turned into the coefficients of [terms − origin, 1].
    pub fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        let mut coefficients = parameters.to_vec();
        if let Some(basis) = self.design.basis() {
            for (j, coefficient) in coefficients[..basis.ncols()].iter_mut().enumerate() {
                *coefficient = dot(basis.col_as_slice(j), parameters);
            }
        }
        coefficients
    }

    /// [`Self::coefficients`] of each row of a matrix, row after row.
    pub fn coefficient_rows(&self, matrix: &Mat<f64>) -> Vec<f64> {
        matrix.row_iter().flat_map(|row| self.coefficients(&Vec::from_iter(row.iter().copied()))).collect()
    }

    /// The terms that a direction of the parameters moves.
    pub fn moved_by(&self, direction: &[f64]) -> Vec<usize> {
        let coefficients = self.coefficients(direction);
        let sizes =
            Vec::from_iter(coefficients.iter().zip(&self.lengths).map(|(c, length)| c.abs() * length));
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        (0..sizes.len()).filter(|&term| sizes[term] > NOTABLE_SHARE * largest).collect()
    }
}
