//! The criteria of a split, and the search for the best one.

pub mod criterion;
pub(crate) mod cuts;
pub(crate) mod frontier;
pub(crate) mod levels;
pub mod task;
