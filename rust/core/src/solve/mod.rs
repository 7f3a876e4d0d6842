//! Optimisers and split searches that several families of models share.

pub(crate) mod secants;
pub mod splits;
