//! Attribution: the share of each column in a prediction.

mod path;
mod quadrature;
mod tour;
pub mod tree_shapley;
