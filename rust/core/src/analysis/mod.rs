//! Questions about a fitted predictor.

pub mod proof;
