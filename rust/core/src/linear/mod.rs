//! Models whose score is a weighted sum of terms.

pub mod collinearity;
pub mod design;
pub mod estimates;
pub mod factor;
pub mod generalised;
pub mod least_squares;
pub mod moments;
pub mod penalised;
pub mod scores;
pub mod selection;
