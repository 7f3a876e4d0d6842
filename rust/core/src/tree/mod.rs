//! Decision trees: the flat tree, the split criteria and the growers.

mod flat;

pub use flat::{Node, Test, Tree};
