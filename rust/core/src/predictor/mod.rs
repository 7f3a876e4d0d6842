//! The forms that a fitted model takes: its scores, and their attribution to columns.

pub mod ensemble;
pub mod linear;
mod shapley;
pub mod tree;
