//! Histogram gradient boosting.
//!
//! The grower sees histograms, and never a row. It gets them from [`rows::Rows`]: shards in this
//! process, or remote workers that hold shards.

mod bin_sums;
mod binned_rows;
mod booster;
mod constraints;
mod derivatives;
mod distributed;
mod fit;
mod grower;
mod histogram;
mod params;
mod partition;
mod request;
mod rows;
mod scores;
mod shard;
mod shards;
mod split;
mod splitter;
mod start;
mod stored_cells;
mod tails;
mod tiles;
mod training;
mod worker;

pub use constraints::Interactions;
pub use distributed::{Answer, Transport, fit_distributed};
pub use fit::{Validation, fit, fit_shallow};
pub use params::{BoostingParams, Schedule};
pub use training::BoostingFit;
pub use worker::{Worker, answer};
