//! How much the residuals speak for each shape, and the share of a step that this earns it.

use crate::family::elementary::exp;
use crate::runtime::simd::{sum, vectorised};

/// The prior odds that the residuals hold no shape at all.
const DOUBT: f64 = 10.0;
/// Every shape is sized as if this many more rows had said that it is 0.
const RIDGE_ROWS: f64 = 1.0;

/// Weighted sums over the rows of one cell, or over all rows of their products with a shape.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sums {
    /// Of the residual, which is the negative gradient.
    pub pull: f64,
    /// Of the Hessian.
    pub mass: f64,
    /// Of the squared residual: the variance of `pull` by the rows' own account.
    pub scatter: f64,
}

impl Sums {
    #[inline(always)]
    pub fn of_row(residual: f64, hessian: f64, weight: f64) -> Self {
        Self { pull: weight * residual, mass: weight * hessian, scatter: weight * residual * residual }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            pull: self.pull + other.pull,
            mass: self.mass + other.mass,
            scatter: self.scatter + other.scatter,
        }
    }

    pub fn total(all: &[Self]) -> Self {
        all.iter().copied().fold(Self::default(), Self::plus)
    }
}

/// What a bag's residuals are like.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    /// The variance of a sum of residuals, for each unit of Hessian.
    pub dispersion: f64,
    /// The Hessian of an average row.
    pub row_hessian: f64,
    /// The share of `dispersion` that a unit of lowered loss takes away.
    pub share_of_gain: f64,
}

/// Shapes that compete for one step.
#[derive(Debug, Default)]
pub struct Contest {
    priors: Vec<f64>,
    /// The log of each shape's evidence.
    merits: Vec<f64>,
    /// Each shape's own best size, and after [`Self::settle`] its part of the step.
    pub sizes: Vec<f64>,
}

impl Contest {
    pub fn clear(&mut self) {
        [&mut self.priors, &mut self.sizes, &mut self.merits].into_iter().for_each(Vec::clear);
    }

    /// Enters shapes, each by its prior, its sums and the least size that it may take.
    ///
    /// Evidence is judged by the noise of the rows that a shape moves, if that is above the
    /// average, so that a few wild rows cannot earn a bump.
    #[inline(always)]
    pub fn enter(&mut self, noise: Noise, shapes: impl ExactSizeIterator<Item = (f64, Sums, f64)>) {
        let (start, end) = (self.sizes.len(), self.sizes.len() + shapes.len());
        [&mut self.priors, &mut self.sizes, &mut self.merits]
            .into_iter()
            .for_each(|all| all.resize(end, 0.0));
        let ridge = RIDGE_ROWS * noise.row_hessian;
        let entries =
            self.priors[start..].iter_mut().zip(&mut self.sizes[start..]).zip(&mut self.merits[start..]);
        vectorised(
            #[inline(always)]
            || {
                for (((weight, size), merit), (prior, sums, floor)) in entries.zip(shapes) {
                    let mass = sums.mass.max(0.0);
                    let inverse = 1.0 / (mass + ridge);
                    let dispersion =
                        ((sums.scatter + ridge * noise.dispersion) * inverse).max(noise.dispersion);
                    *size = (sums.pull * inverse).max(floor);
                    let gain = *size * (sums.pull - 0.5 * *size * (mass + ridge));
                    // What the shape explains is not noise.
                    *merit = gain / (dispersion * (1.0 - gain * noise.share_of_gain).max(1e-3));
                    *weight = prior * mass * inverse;
                }
            },
        );
    }

    /// Enters a whole step, of size 1, whose evidence the caller has found.
    pub fn enter_judged(&mut self, prior: f64, merit: f64) {
        self.priors.push(prior);
        self.sizes.push(1.0);
        self.merits.push(merit);
    }

    /// Weighs every size by the shape's share of the evidence, against the rival that nothing is
    /// there. Returns the log of the odds against that rival.
    pub fn settle(&mut self) -> f64 {
        let Self { priors, sizes, merits } = self;
        vectorised(
            #[inline(always)]
            || {
                // The bits of numbers above 0 sort as they do, and an integer maximum vectorises.
                let top = f64::from_bits(
                    merits.iter().fold(0, |top, merit| top.max(merit.to_bits() as i64)) as u64
                );
                for (merit, prior) in merits.iter_mut().zip(priors.iter()) {
                    *merit = prior * exp((*merit - top).max(-200.0));
                }
                let (total_prior, support) = (sum(priors), sum(merits));
                let whole = support + total_prior * DOUBT * exp((-top).max(-200.0));
                let scale = if whole > 0.0 { 1.0 / whole } else { 0.0 };
                sizes.iter_mut().zip(merits.iter()).for_each(|(size, weight)| *size *= weight * scale);
                if support > 0.0 { top + (support / total_prior).ln() } else { f64::NEG_INFINITY }
            },
        )
    }
}
