//! Questions about a fitted predictor.

pub mod proof;
pub mod ranking;
