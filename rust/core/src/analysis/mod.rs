//! Questions about a fitted predictor, and plans for the runs of a test.

pub mod planning;
pub mod proof;
pub mod ranking;
