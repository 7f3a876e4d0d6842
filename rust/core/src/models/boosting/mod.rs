//! Histogram gradient boosting.
//!
//! The grower sees histograms, and never a row. It gets them from [`rows::Rows`]: shards in this
//! process, or stations that hold shards elsewhere.

mod binned_rows;
mod booster;
mod chooser;
mod constraints;
mod derivatives;
mod distant;
mod fit;
mod grower;
mod histogram;
mod objective;
mod partition;
mod question;
mod rows;
mod scores;
mod settings;
mod shard;
mod shards;
mod split;
mod station;
mod tally;
mod tiles;
mod training;

pub use constraints::Interactions;
pub use distant::{Answer, Distant, fit_distant};
pub use fit::{Validation, fit};
pub use objective::Objective;
pub use settings::{Schedule, Settings};
pub use station::{Station, answer};
pub use training::Boosted;
