//! Trees that provably minimise error rate (or RSS/TSS) + penalty × leaves within a depth.
//!
//! `candidates` chooses the splits to search and `splits` puts them in one form. `search`
//! solves sets of rows by dynamic programming: `frontier` rules out cuts by their neighbours,
//! `stumps` solves the last two levels, and `cache` remembers. `convert` reads CART's tree
//! as the start and writes the result as a flat tree. `alternatives` lists the trees that are nearly as good.

mod alternatives;
mod cache;
mod candidates;
mod clock;
mod convert;
mod frontier;
mod lists;
mod measure;
mod part;
mod problem;
mod search;
mod solution;
mod splits;
mod stumps;
#[cfg(test)]
mod tests;

pub use alternatives::{Request, alternatives};
use serde::Deserialize;
pub use splits::Coverage;

use self::cache::Cache;
use self::candidates::Candidates;
use self::clock::Clock;
use self::lists::Lists;
use self::measure::{Errors, Measure, Squares};
use self::part::Part;
use self::problem::{Merged, Problem};
use self::search::Search;
use self::splits::Coded;
use crate::data::Sample;
use crate::predictor::tree::Tree;
use crate::runtime::{Context, ensure_memory, memory_limit};
use crate::solve::splits::task::Task;
use crate::{Error, Result, ensure};

const MEGABYTE: f64 = 1e6;
/// Rough seconds that writing the tree takes for a cell, after the search has stopped.
const FINISHING_A_CELL: f64 = 1e-8;
/// The search recurses once for each level.
const MOST_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thresholds {
    All,
    /// Those that a boosted model gains most from, and CART's.
    Guess,
    /// All, if the shape of the problem promises a short search.
    Auto,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Params {
    /// Its criterion grows the tree that the search starts from.
    pub task: Task,
    pub max_depth: usize,
    pub leaf_penalty: f64,
    pub min_samples_leaf: u64,
    pub thresholds: Thresholds,
    /// In seconds.
    pub time_limit: Option<f64>,
    /// The part of the limit that the caller has used already.
    pub time_spent: f64,
    /// In megabytes.
    pub memory_limit: f64,
}

#[derive(Debug)]
pub struct Fit {
    pub tree: Tree,
    /// The error rate, or RSS/TSS.
    pub loss: f64,
    pub objective: f64,
    /// No tree made of the covered splits has a lower objective.
    pub lower_bound: f64,
    pub is_optimal: bool,
    /// The objective of CART's tree, pruned at the same penalty.
    pub start_objective: f64,
    pub coverage: Vec<Coverage>,
    /// Whether the time limit was too short to prepare more splits than the start's own.
    pub is_rushed: bool,
}

pub fn fit(
    sample: Sample,
    params: &Params,
    reference: candidates::Reference,
    context: &Context,
) -> Result<Fit> {
    check(sample, params)?;
    let n_cells = sample.n_rows() as f64 * sample.table.n_columns() as f64;
    let finishing = n_cells * FINISHING_A_CELL;
    let clock = Clock::start(params.time_limit.map(|limit| limit - params.time_spent - finishing), context);
    let candidates = candidates::choose(sample, params, reference, context)?;
    match params.task.n_classes {
        0 => fit_by::<Squares>(sample, params, candidates, &clock, context),
        _ => fit_by::<Errors>(sample, params, candidates, &clock, context),
    }
}

fn check(sample: Sample, params: &Params) -> Result<()> {
    params.task.check(sample)?;
    ensure!((1..=MOST_DEPTH).contains(&params.max_depth), "max_depth must be from 1 to {MOST_DEPTH}");
    ensure!(params.leaf_penalty >= 0.0, "leaf_penalty must not be negative");
    ensure!(
        (0..sample.n_rows()).all(|row| sample.weights.get(row) > 0.0),
        "every row needs a weight above 0"
    );
    let n_cells = sample.n_rows() as f64 * sample.table.n_columns() as f64;
    ensure_memory(4.0 * n_cells, "an optimal tree, which ranks every cell of X,")
}

fn fit_by<M: Measure>(
    sample: Sample,
    params: &Params,
    candidates: Candidates,
    clock: &Clock,
    context: &Context,
) -> Result<Fit> {
    let Candidates { start, columns, coverage, is_rushed } = candidates;
    let merged = Merged::new::<M>(sample, &columns, context)?;
    let (threads, cache_bytes) = share_memory(&columns, merged.n_points(), params, context)?;
    let problem = Problem::<M>::new(sample, columns, merged, params, context)?;
    let lists = Lists::of_all(&problem, context)?;
    let root = Part::whole(&problem, &lists);
    let start = convert::from_tree(&problem, &root, sample, &start, 0);
    let start_cost = start.cost;
    let search = Search { problem: &problem, cache: Cache::new(cache_bytes), clock, context, threads };
    let outcome = search.run(&root, start, params.max_depth);
    context.check()?;

    let (tree, loss) = convert::to_tree(&problem, &root, sample, params.task, &outcome.best);
    let objective = loss + params.leaf_penalty * tree.n_leaves() as f64;
    let in_objective = |cost| objective + (cost - outcome.best.cost) as f64 / problem.measure.scale();
    // A rushed search has seen too few splits to prove anything about those that were asked for.
    let lower = if is_rushed { problem.penalty } else { outcome.lower };
    Ok(Fit {
        tree,
        loss,
        objective,
        lower_bound: in_objective(lower).max(params.leaf_penalty),
        is_optimal: lower == outcome.best.cost,
        start_objective: in_objective(start_cost),
        coverage,
        is_rushed,
    })
}

/// The threads that the memory limit has room for, and the bytes that they leave for the cache.
fn share_memory(
    columns: &[Coded],
    n_points: usize,
    params: &Params,
    context: &Context,
) -> Result<(usize, f64)> {
    let cuts: Vec<usize> = columns.iter().flat_map(Coded::cuts).collect();
    let entries = n_points as f64 * cuts.len() as f64;
    let lists =
        entries * Lists::BYTES_PER_ENTRY as f64 + (cuts.iter().sum::<usize>() * Lists::BYTES_PER_CUT) as f64;
    let shared = lists + 4.0 * entries + (n_points * problem::BYTES_PER_POINT) as f64;
    // A thread holds the lists of the nodes on one path, and of their siblings, which are smaller.
    let per_thread = lists * params.max_depth.saturating_sub(2) as f64 + 4.0 * n_points as f64;
    let (least, limit) = (shared + per_thread, params.memory_limit * MEGABYTE);
    if least > limit {
        return Err(Error::TooLarge(format!(
            "The search needs up to {:.0} MB for these rows and splits, and memory_limit is {} MB. \
             Raise memory_limit, lower max_depth, or fit to fewer rows or columns.",
            (least / MEGABYTE).ceil(),
            params.memory_limit
        )));
    }
    ensure_memory(least, "the search for an optimal tree")?;
    // The cache fills whatever it is given, and a small container has less than the default limit.
    let limit = memory_limit().map_or(limit, |machine| limit.min(machine as f64 / 2.0).max(least));
    let threads = context.threads().min(1 + ((limit - least) / 2.0 / per_thread) as usize);
    Ok((threads, limit - shared - threads as f64 * per_thread))
}
