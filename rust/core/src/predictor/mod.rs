//! The forms that a fitted model takes: its scores, and their attribution to columns.

pub mod additive;
pub mod ensemble;
pub mod linear;
pub mod network;
pub mod rules;
mod shapley;
pub mod tree;
