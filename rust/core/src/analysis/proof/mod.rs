//! What a sum of trees does over a whole region, by branch and bound.
//!
//! The caller reduces each column to a few candidate values, at least one between each two of the
//! model's thresholds. Every question is then about a finite grid of points, and is answered
//! exactly or, when time runs out, with a bound that still holds.

mod compile;
mod extremes;
mod grid;
mod monotone;
mod nearest;
mod relaxation;
mod repair;
mod rules;
mod search;
mod sum;
mod tables;
#[cfg(test)]
mod tests;

pub use compile::{Score, thresholds};
pub use extremes::{Extreme, maximum};
pub use grid::{Candidates, Grid, Point};
pub use monotone::{Fall, find_fall};
pub use nearest::{Goal, Nearest, nearest};
pub use rules::trees_of_rules;
pub use search::Budget;
pub use tables::trees_of;
