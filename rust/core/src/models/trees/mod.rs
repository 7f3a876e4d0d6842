//! Greedy trees, optimal trees and forests.

pub mod cart;
pub mod forest;
pub mod optimal;
pub mod pruning;
