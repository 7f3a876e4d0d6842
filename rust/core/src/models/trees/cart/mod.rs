//! Exact CART: grow, prune by weakest link, and choose a size by cross-validation.

mod grow;
mod lists;
mod search;
mod sides;
pub(crate) mod sorted;
mod validation;

use serde::Deserialize;
pub use validation::Validated;

use self::lists::{List, lists_of, sort_lists};
use self::validation::{FoldTree, choose, validate};
use crate::Result;
use crate::data::{Fold, Sample};
use crate::models::trees::pruning::{Step, WeakestLinks};
use crate::predictor::tree::Tree;
use crate::runtime::Context;
use crate::solve::splits::criterion::Impurity;
use crate::solve::splits::task::{Limits, Task};

/// Above this many cells the folds take turns, since each copies the sorted lists.
const SHARED_CELLS: usize = 1 << 22;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct CartSettings {
    pub task: Task,
    pub limits: Limits,
    /// The loss that pruning prices leaves against.
    pub prune_criterion: Impurity,
    /// The price of a leaf where there are no folds. 0 prunes nothing.
    pub ccp_alpha: f64,
    /// How many standard errors above the least validation loss a smaller tree may be.
    pub standard_errors: f64,
}

#[derive(Debug)]
pub struct Fit {
    pub tree: Tree,
    pub ccp_alpha: f64,
    /// The subtrees that are best at some price, from the largest to the root alone.
    pub steps: Vec<Step>,
    /// For each step; empty without folds.
    pub validated: Vec<Validated>,
}

/// The unpruned tree.
pub fn grow(sample: Sample, task: Task, limits: Limits, context: &Context) -> Result<Tree> {
    let lists = prepare(sample, task, 1, context)?;
    let has_every_row = sample.weights.0.is_none_or(|weights| !weights.contains(&0.0));
    let lists = if has_every_row { lists } else { lists_of(sample, &lists, context)? };
    context.plan(sample.n_rows());
    grow::grow(sample, lists, task, limits, context)
}

/// With `folds`, they choose the price of a leaf.
pub fn fit(sample: Sample, folds: &[Fold], settings: CartSettings, context: &Context) -> Result<Fit> {
    let CartSettings { task, limits, .. } = settings;
    let pruning = Task { criterion: settings.prune_criterion, ..task };
    pruning.check(sample)?;
    let impurity = pruning.impurity(sample);
    if folds.is_empty() {
        let tree = grow(sample, task, limits, context)?;
        let (links, ccp_alpha) = (WeakestLinks::of(&tree, pruning, impurity), settings.ccp_alpha);
        let tree = if ccp_alpha > 0.0 { links.prune(&tree, ccp_alpha) } else { tree };
        return Ok(Fit { tree, ccp_alpha, steps: links.steps, validated: Vec::new() });
    }

    let lists = prepare(sample, task, 2, context)?;
    context.plan(sample.n_rows() + folds.iter().map(|fold| fold.train.len()).sum::<usize>());
    let grow_on = |sample: Sample| {
        let tree = grow::grow(sample, lists_of(sample, &lists, context)?, task, limits, context)?;
        Ok((WeakestLinks::of(&tree, pruning, impurity), tree))
    };
    let (links, tree) = grow_on(sample)?;
    let is_small = lists.iter().map(|list| list.entries.len()).sum::<usize>() <= SHARED_CELLS;
    let mut fold_trees = Vec::new();
    for folds in folds.chunks(if is_small { folds.len() } else { 1 }) {
        fold_trees.extend(context.map(folds, |fold| {
            let weights = sample.weights_within(fold.train);
            let training = sample.with_weights(&weights);
            task.check(training)?;
            let (links, tree) = grow_on(training)?;
            Ok(FoldTree { tree, links, test: fold.test })
        })?);
    }
    let validated = validate(sample, pruning, &links.steps, &fold_trees, context)?;
    let ccp_alpha = links.steps[choose(&validated, settings.standard_errors)].alpha;
    Ok(Fit { tree: links.prune(&tree, ccp_alpha), ccp_alpha, steps: links.steps, validated })
}

fn prepare(sample: Sample, task: Task, copies: usize, context: &Context) -> Result<Vec<List>> {
    task.check(sample)?;
    sort_lists(sample.table, copies, 8.0 * sample.n_rows() as f64 * task.n_outputs() as f64, context)
}
