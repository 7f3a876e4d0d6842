//! All fitting, prediction and attribution of glassfit. Nothing here knows of Python.
//!
//! A module uses only the layers below its own:
//! analysis > models > predictor | solve > family | linalg > data > runtime.

pub mod analysis;
pub mod data;
pub mod error;
pub mod family;
pub mod linalg;
pub mod models;
pub mod persist;
pub mod predictor;
pub mod runtime;
pub mod solve;

pub use error::{Error, Result};
