//! Models whose score is a weighted sum of terms.

pub mod collinearity;
pub mod generalised;
pub mod least_squares;
pub mod ordinal;
pub mod penalised;
pub mod quantile;
pub mod sandwich;
pub mod selection;
