//! Optimisers and split searches that several families of models share.

pub mod boosting_loss;
pub(crate) mod secants;
pub mod splits;
