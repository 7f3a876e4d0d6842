//! Additive models: a curve for each column and a surface for each of a few pairs.
//!
//! They are boosted in bags. A step on a term looks at many simple shapes, from a sharp step to a
//! straight line, and moves by their average, weighted by the evidence for each in the residuals.
//! A curve therefore jumps only where the data clearly do, and a column of noise hardly moves.

mod averaging;
mod axis;
mod bag;
mod bands;
mod boost;
mod curve;
mod fit;
mod pairs;
mod surface;
mod target;

pub use fit::{AdditiveParams, BagWeights, FitReport, fit};
