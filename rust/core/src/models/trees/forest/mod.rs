//! Bagging and random forests: trees on bootstrap samples of binned rows, averaged.

mod columns;
mod cut;
mod draws;
mod grow;
mod merging;
mod out_of_bag;
mod permutation;
mod search;
mod shrinkage;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use merging::Merger;
pub use out_of_bag::Errors;
use serde::{Deserialize, Serialize};
pub use shrinkage::shrink;

use self::columns::Columns;
use self::grow::Grower;
use crate::data::Sample;
use crate::predictor::ensemble::TreeEnsemble;
use crate::predictor::tree::Tree;
use crate::runtime::{Context, ensure_memory, generator};
use crate::solve::splits::task::{Limits, Task};
use crate::{Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    Split,
    Tree,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ForestSettings {
    pub task: Task,
    pub limits: Limits,
    pub n_trees: usize,
    /// The number of the first tree, where these are part of a larger forest.
    pub first_tree: usize,
    /// Rows drawn for each tree, with replacement.
    pub n_draws: usize,
    /// The columns to draw from.
    pub columns: Vec<usize>,
    /// Columns drawn for each split or each tree.
    pub max_features: usize,
    pub feature_sampling: Sampling,
    pub seed: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Fit {
    pub model: TreeEnsemble,
    /// Rows × outputs, from the trees that did not draw the row; NaN where every tree did.
    pub oob_prediction: Vec<f64>,
    /// For each row, the trees that did not draw it.
    pub oob_counts: Vec<u32>,
    /// After each tree.
    pub oob_errors: Vec<Errors>,
    /// For each column, its share of the impurity that all splits remove.
    pub impurity_shares: Vec<f64>,
    /// The logarithm of that impurity, which weighs the shares of several forests.
    pub log_impurity: f64,
    /// For each column, how much a tree's out-of-bag squared error rises when it is shuffled: the
    /// mean and the standard deviation over trees.
    pub permutation_rises: Vec<(f64, f64)>,
    /// The trees that had out-of-bag rows to shuffle.
    pub n_permuted: f64,
}

/// Every row must have weight. Rows with the same number in `clusters` are drawn together.
pub fn fit(
    sample: Sample,
    clusters: Option<&[u32]>,
    settings: &ForestSettings,
    context: &Context,
) -> Result<Fit> {
    let ForestSettings { task, n_trees, .. } = *settings;
    let merger = Merger::new(sample, settings)?;
    ensure!(n_trees > 0 && settings.n_draws > 0, "a forest needs at least one tree and one row for it");
    ensure!(settings.max_features > 0, "max_features must be at least 1");
    ensure!(settings.columns.iter().all(|&column| column < sample.table.n_columns()), "X lacks a column");
    let are_numbered =
        |of: &[u32]| of.len() == sample.n_rows() && of.iter().all(|&k| (k as usize) < of.len());
    ensure!(clusters.is_none_or(are_numbered), "every row needs a cluster");
    let (columns, units) = (Columns::new(sample, context)?, merger.units);
    context.plan(n_trees);

    let (next, forest) = (AtomicUsize::new(0), Mutex::new(merger));
    context.map(0..context.threads().min(n_trees), |_| {
        let mut grower = Grower::new(sample, clusters, &columns, units, settings, context);
        while let index = next.fetch_add(1, Relaxed)
            && index < n_trees
        {
            let mut random = generator(settings.seed, (settings.first_tree + index) as u64);
            let grown = grower.grow(&mut random)?;
            let rises = permutation::rises(sample, task, units, &grown, &mut random);
            forest.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).add_tree(index, grown, rises);
            context.advance(1);
        }
        Ok(())
    })?;
    forest.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()).finish()
}

/// Fails if the trees would not fit in memory. Full ones have about a leaf for every third row.
fn ensure_room(
    &ForestSettings { task, limits, n_trees, n_draws, .. }: &ForestSettings,
    n_rows: usize,
) -> Result<()> {
    let by_rows = n_draws.min(n_rows) as f64 / 3.0 / limits.min_samples_leaf.max(1) as f64;
    let by_depth = limits.max_depth.map_or(f64::INFINITY, |depth| f64::from(depth).exp2());
    let leaves = by_rows.min(by_depth).min(limits.max_leaf_nodes.map_or(f64::INFINITY, |most| most as f64));
    let bytes = n_trees as f64 * (size_of::<Tree>() as f64 + leaves * (40.0 + 8.0 * task.n_outputs() as f64));
    ensure_memory(bytes, &format!("A forest of n_estimators={n_trees}"))
}
