//! Decision trees: the flat tree, the split criteria and the growers.

pub mod cart;
pub mod criterion;
pub(crate) mod cuts;
mod flat;
pub(crate) mod frontier;
pub(crate) mod levels;
pub mod pruning;
pub mod task;

pub use flat::{Node, Test, Tree};
