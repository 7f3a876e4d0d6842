//! Optimisers and split searches that several families of models share.

pub(crate) mod active_set;
pub mod boosting_loss;
pub mod information;
pub mod mixture;
pub mod newton;
pub mod quasi_newton;
pub(crate) mod roots;
pub(crate) mod secants;
pub mod splits;
