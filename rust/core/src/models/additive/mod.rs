//! Additive models: a curve for each column and a surface for each of a few pairs.
//!
//! A fit has two stages. The first is a smooth model: linear splines and random effects, whose prior
//! variances maximise the marginal likelihood. The second approximates each of its terms by a few pieces,
//! and keeps a piece only if it is worth a row of the tables. The pieces thereby inherit the shrinkage of
//! the smooth model, which a direct search for a few pieces would lose.

mod axis;
mod bands;
mod basis;
mod fit;
mod grid;
mod knots;
mod pairs;
mod pieces;
mod prior;
mod simplify;
mod smooth;
mod system;
mod tables;
mod target;

pub use fit::{AdditiveParams, FitReport, Split, fit};
