//! A multilayer perceptron: the opaque model against which the readable ones are measured.
//!
//! It works in 64 bits throughout. Training magnifies rounding, and in 32 bits a change of units
//! would change the fit.

mod attribution;
mod layers;
mod network;
mod objective;
mod optimiser;
mod product;
mod quasi_newton;
mod train;

pub use attribution::Sampling;
pub use layers::Activation;
pub use network::{Network, Scaling};
pub use objective::Lesson;
pub use optimiser::{Optimiser, Solver};
pub use train::{Ending, History, Settings, fit, fit_further};
