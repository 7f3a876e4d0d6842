//! Columns cut once into bins, for the models that learn from histograms.
//!
//! [`learn_edges`] decides where the bins lie; [`Binned::new`] sorts any rows into them.

mod codes;
mod edges;
mod sparse;

pub use codes::{Binned, Codes};
pub use edges::{BYTE_BINS, BinLimit, Edges, learn_edges, round_edges};
pub use sparse::SparseCodes;
