//! The parameters of a fit.

use serde::Deserialize;

use super::Interactions;
use crate::data::Sample;
use crate::data::bins::BYTE_BINS;
use crate::runtime::ensure_memory;
use crate::solve::boosting_loss::BoostingLoss;
use crate::{Result, ensure};

/// A rate that may rise. Noisy data, which ends a fit early, then gets small steps, and data with
/// fine detail gets large ones once little is left to fit.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Schedule {
    pub first: f64,
    pub rise: f64,
    pub last: f64,
}

impl Schedule {
    pub(super) fn at(self, round: usize) -> f64 {
        (self.first + self.rise * round as f64).min(self.last)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct BoostingParams {
    pub loss: BoostingLoss,
    /// Each round adds one tree for each output. Validation may end the fit sooner.
    pub n_rounds: usize,
    /// Validation ends the fit after at least this many rounds without progress. With `None` all
    /// rounds are kept, and validation only calibrates a quantile.
    pub patience: Option<usize>,
    /// The share of a linear model from which boosting starts. It needs held-out rows in this process.
    pub start_share: f64,
    pub learning_rate: Schedule,
    pub max_leaves: Option<usize>,
    pub max_depth: Option<usize>,
    pub min_leaf_weight: f64,
    pub l2: f64,
    /// A node's value is averaged with its parent's, which counts as this many rows.
    pub smoothing: f64,
    /// How far a split may stray from the best, in gains that chance alone would give.
    pub split_noise: f64,
    /// The share of rows that each tree sees.
    pub row_share: f64,
    /// The share of columns that each split sees.
    pub column_share: f64,
    pub max_bins: usize,
    /// A column has a bin for about this many of the rows that lack its commonest value, or more.
    pub least_bin_weight: f64,
    /// For each column: 1 if the score may only rise with it, -1 if only fall, else 0.
    pub directions: Vec<i8>,
    pub interactions: Interactions,
    pub seed: u64,
}

impl BoostingParams {
    pub(super) fn check(&self, sample: Sample, offsets: Option<&[f64]>) -> Result<()> {
        let n_columns = sample.table.n_columns();
        ensure!(sample.total_weight() > 0.0, "every sample_weight is zero");
        ensure!(n_columns > 0, "X has no columns");
        ensure!(self.n_rounds > 0, "n_estimators must be at least 1");
        ensure!(self.min_leaf_weight > 0.0, "min_samples_leaf must be above 0");
        ensure!(self.max_bins <= BYTE_BINS, "max_bins must be at most {BYTE_BINS}");
        ensure!(self.directions.len() == n_columns, "monotonic_cst needs a value for each column");
        self.loss.check(sample.target, offsets)
    }

    /// Fails if the trees of all rounds would not fit in memory.
    pub(super) fn ensure_room_for_trees(&self, n_rows: usize) -> Result<()> {
        const BYTES_A_LEAF: f64 = 64.0;
        let by_depth = self.max_depth.map_or(f64::INFINITY, |depth| (depth as f64).exp2());
        let leaves = by_depth.min(self.max_leaves.unwrap_or(n_rows).min(n_rows) as f64);
        let bytes = self.n_rounds as f64 * self.loss.n_outputs() as f64 * (leaves + 2.0) * BYTES_A_LEAF;
        ensure_memory(bytes, &format!("boosting with n_estimators={}", self.n_rounds))
    }
}
