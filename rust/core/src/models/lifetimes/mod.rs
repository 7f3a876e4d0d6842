//! Models of how long things last, where some are still running.

mod concordance;
pub mod cox;
mod distribution;
pub mod intervals;
mod likelihood;
pub mod parametric;
mod partial_likelihood;
mod penalised;
mod posterior;
mod risk_sets;

pub use concordance::concordance;
pub use distribution::Distribution;
pub use likelihood::{Bounds, Lifetimes};
pub use partial_likelihood::{Baseline, PartialLikelihood, Residuals};
pub use risk_sets::{Histories, Ties};
