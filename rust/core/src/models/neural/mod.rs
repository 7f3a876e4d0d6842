//! A multilayer perceptron: the opaque model against which the readable ones are measured.
//!
//! It works in 64 bits throughout. Training magnifies rounding, and in 32 bits a change of units
//! would change the fit.

mod objective;
mod optimiser;
mod quasi_newton;
mod stored;
mod train;

pub use objective::TrainingSet;
pub use optimiser::{Optimiser, Solver};
pub use train::{History, NetworkParams, StopReason, fit, fit_further};
