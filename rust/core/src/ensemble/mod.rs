//! Models that add up many trees.

pub mod boosting;
pub mod forest;
