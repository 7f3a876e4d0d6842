//! Models whose score is a weighted sum of terms.

pub mod collinearity;
pub mod estimates;
pub mod generalised;
pub mod least_squares;
pub mod penalised;
pub mod sandwich;
pub mod selection;
