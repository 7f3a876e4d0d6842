//! Histogram gradient boosting.
//!
//! Rows live in shards, which turn them into histograms and follow the splits that they are told
//! of. The grower sees only the histograms' sum, and never a row.

mod booster;
mod constraints;
mod derivatives;
mod fit;
mod grower;
mod histogram;
mod objective;
mod partition;
mod rows;
mod settings;
mod shard;
mod split;
mod tally;
mod tiles;

pub use constraints::Interactions;
pub use fit::{Boosted, Validation, fit};
pub use objective::Objective;
pub use settings::{Schedule, Settings};
