//! Models whose score is a weighted sum of terms.

pub mod design;
pub mod generalised;
pub mod least_squares;
pub mod moments;
pub mod penalised;
pub mod scores;
pub mod selection;
