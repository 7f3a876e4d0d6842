//! Models that add up many trees.

pub mod boosting;
pub mod forest;
mod model;

pub use model::{Member, TreeEnsemble};
