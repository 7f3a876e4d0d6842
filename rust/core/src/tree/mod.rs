//! Decision trees: the flat tree, the split criteria and the growers.

pub mod criterion;
mod flat;

pub use flat::{Node, Test, Tree};
