//! Models that add up many trees.

pub mod boosting;
mod columns;
pub mod forest;
mod model;
mod predict;
#[cfg(test)]
mod tests;

pub use columns::TestedColumns;
pub use model::{Member, TreeEnsemble};
