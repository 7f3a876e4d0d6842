//! All fitting, prediction and attribution of glassfit. Nothing here knows of Python.
//!
//! Four seams carry every model: the column view ([`data::Table`]), the loss ([`loss::Loss`]),
//! the split criterion and the flat tree (both in [`tree`]).

pub mod additive;
pub mod data;
pub mod ensemble;
pub mod error;
mod explain;
pub mod large;
pub mod linear;
pub mod loss;
pub mod neural;
pub mod optimal;
pub mod persist;
pub mod proof;
pub mod runtime;
mod secants;
pub mod tree;

pub use error::{Error, Result};
