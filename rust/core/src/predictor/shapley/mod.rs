//! Attribution: the share of each column in a prediction.

mod edges;
mod path;
mod quadrature;
pub mod tree_shapley;
