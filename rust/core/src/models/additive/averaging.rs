//! Bayesian model averaging: a step is the mean of candidate shapes, weighted by their evidence.

use crate::family::elementary::exp;
use crate::runtime::simd::{sum, vectorised};

/// The prior odds that the residuals hold no shape at all.
const NULL_PRIOR_ODDS: f64 = 10.0;
/// Every shape is sized as if this many more rows had said that it is 0.
const RIDGE_ROWS: f64 = 1.0;

/// Weighted sums over the rows of one cell, or over all rows of their products with a shape.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Sums {
    /// Of the residual, which is the negative gradient.
    pub residual: f64,
    /// Of the Hessian.
    pub hessian: f64,
    /// Of the squared residual: the empirical variance of `residual`.
    pub variance: f64,
    /// Fills a vector register, so that a sum takes one store.
    pub padding: f64,
}

impl Sums {
    #[inline(always)]
    pub fn of_row(row_residual: f64, row_hessian: f64, weight: f64) -> Self {
        Self {
            residual: weight * row_residual,
            hessian: weight * row_hessian,
            variance: weight * row_residual * row_residual,
            padding: 0.0,
        }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            residual: self.residual + other.residual,
            hessian: self.hessian + other.hessian,
            variance: self.variance + other.variance,
            padding: self.padding + other.padding,
        }
    }

    pub fn total(all: &[Self]) -> Self {
        all.iter().copied().fold(Self::default(), Self::plus)
    }
}

/// What a bag's residuals are like.
#[derive(Debug, Clone, Copy)]
pub struct ResidualScale {
    /// The variance of a sum of residuals, for each unit of Hessian.
    pub dispersion: f64,
    /// The Hessian of an average row.
    pub row_hessian: f64,
    /// The share of `dispersion` that a unit of lowered loss takes away.
    pub share_of_gain: f64,
}

/// The shapes that are averaged into one step.
#[derive(Debug, Default)]
pub struct CandidateShapes {
    priors: Vec<f64>,
    /// The log of each shape's evidence.
    log_evidences: Vec<f64>,
    /// Each shape's own best size, and after [`Self::average`] its part of the step.
    pub sizes: Vec<f64>,
}

impl CandidateShapes {
    pub fn clear(&mut self) {
        [&mut self.priors, &mut self.sizes, &mut self.log_evidences].into_iter().for_each(Vec::clear);
    }

    /// Adds shapes, each by its prior, its sums and the least size that it may take.
    ///
    /// Evidence is judged by the noise of the rows that a shape moves, if that is above the
    /// average, so that a few wild rows cannot earn a bump.
    #[inline(always)]
    pub fn add(&mut self, noise: ResidualScale, shapes: impl ExactSizeIterator<Item = (f64, Sums, f64)>) {
        let (start, end) = (self.sizes.len(), self.sizes.len() + shapes.len());
        [&mut self.priors, &mut self.sizes, &mut self.log_evidences]
            .into_iter()
            .for_each(|all| all.resize(end, 0.0));
        let ridge = RIDGE_ROWS * noise.row_hessian;
        let entries = self.priors[start..]
            .iter_mut()
            .zip(&mut self.sizes[start..])
            .zip(&mut self.log_evidences[start..]);
        vectorised(
            #[inline(always)]
            || {
                for (((weight, size), log_evidence), (prior, sums, floor)) in entries.zip(shapes) {
                    let hessian = sums.hessian.max(0.0);
                    let inverse = 1.0 / (hessian + ridge);
                    let dispersion =
                        ((sums.variance + ridge * noise.dispersion) * inverse).max(noise.dispersion);
                    *size = (sums.residual * inverse).max(floor);
                    let gain = *size * (sums.residual - 0.5 * *size * (hessian + ridge));
                    // What the shape explains is not noise.
                    *log_evidence = gain / (dispersion * (1.0 - gain * noise.share_of_gain).max(1e-3));
                    *weight = prior * hessian * inverse;
                }
            },
        );
    }

    /// Adds a whole step, of size 1, whose evidence the caller has found.
    pub fn add_with_evidence(&mut self, prior: f64, log_evidence: f64) {
        self.priors.push(prior);
        self.sizes.push(1.0);
        self.log_evidences.push(log_evidence);
    }

    /// Weighs every size by the shape's share of the evidence, against the null hypothesis of no
    /// shape. Returns the log of the odds against that hypothesis.
    pub fn average(&mut self) -> f64 {
        let Self { priors, sizes, log_evidences } = self;
        vectorised(
            #[inline(always)]
            || {
                // The bits of numbers above 0 sort as they do, and an integer maximum vectorises.
                let top = f64::from_bits(
                    log_evidences.iter().fold(0, |top, log_evidence| top.max(log_evidence.to_bits() as i64))
                        as u64,
                );
                for (log_evidence, prior) in log_evidences.iter_mut().zip(priors.iter()) {
                    *log_evidence = prior * exp((*log_evidence - top).max(-200.0));
                }
                let (total_prior, support) = (sum(priors), sum(log_evidences));
                let whole = support + total_prior * NULL_PRIOR_ODDS * exp((-top).max(-200.0));
                let scale = if whole > 0.0 { 1.0 / whole } else { 0.0 };
                sizes.iter_mut().zip(log_evidences.iter()).for_each(|(size, weight)| *size *= weight * scale);
                if support > 0.0 { top + (support / total_prior).ln() } else { f64::NEG_INFINITY }
            },
        )
    }
}
