//! Models that add up many trees.

mod columns;
mod model;
mod predict;
#[cfg(test)]
mod tests;

pub use columns::TestedColumns;
pub use model::{Member, TreeEnsemble};
