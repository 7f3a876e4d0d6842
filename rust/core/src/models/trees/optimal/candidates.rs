//! Which splits to search, and the tree to start from.
//!
//! Every choice here follows from the data and the parameters, never from the clock.

use std::collections::BTreeMap;

use super::splits::{Coded, Coverage, Suggested};
use super::stumps::LANES;
use super::{Params, Thresholds};
use crate::Result;
use crate::data::bins::{Edges, learn_edges};
use crate::data::{Kind, Layout, Sample, Table, Weights};
use crate::models::trees::cart;
use crate::predictor::ensemble::TreeEnsemble;
use crate::predictor::tree::{Node, Test, Tree};
use crate::runtime::{Context, chunks, zeros};
use crate::solve::splits::task::Limits;

/// Rough seconds that CART, the boosted model and the sorted lists take for a cell of a large table.
const PREPARING_A_CELL: f64 = 3e-7;
/// Preparing may overrun a short limit up to these seconds.
const ALWAYS_PREPARED: f64 = 0.2;
const LEAST_SAMPLE: usize = 1000;
/// The seconds that "auto" may expect to spend on all thresholds: for a row, at least, at most.
const BUDGET: (f64, f64, f64) = (1e-4, 0.1, 5.0);
/// A set of levels needs a sorted list to itself, and so counts as this many thresholds.
const PRICE_OF_A_SET: usize = 4;
/// The fewest and the most bins of a column in the search for alternatives.
const SPREAD_BINS: (usize, usize) = (10, 32);

pub struct Candidates {
    pub start: Tree,
    /// The columns that have splits to search.
    pub columns: Vec<Coded>,
    /// For every column.
    pub coverage: Vec<Coverage>,
    pub is_rushed: bool,
}

/// Fits a model of many trees, whose splits are the guesses where there are too many to search.
pub type Reference<'a> = &'a dyn Fn() -> Result<TreeEnsemble>;

pub fn choose(
    sample: Sample,
    params: &Params,
    reference: Reference,
    context: &Context,
) -> Result<Candidates> {
    let (n_rows, n_columns) = (sample.n_rows(), sample.table.n_columns());
    let preparing = n_rows as f64 * n_columns as f64 * PREPARING_A_CELL;
    let short_limit = params.time_limit.filter(|&limit| limit.max(ALWAYS_PREPARED) < preparing);
    let start = match short_limit {
        Some(limit) => {
            let n_sampled = (n_rows as f64 * limit / preparing) as usize;
            grow_on_sample(sample, n_sampled.max(LEAST_SAMPLE).min(n_rows), params, context)?
        }
        None => grow(sample, params, context)?,
    };
    let mut suggested = splits_of(&start, sample.table);
    let is_rushed = short_limit.is_some();
    let every = match params.thresholds {
        Thresholds::All | Thresholds::Auto if !is_rushed => every(sample, params, &suggested, context)?,
        _ => None,
    };
    if let Some(columns) = every {
        let coverage = columns.iter().map(|coded| coded.coverage.clone()).collect();
        return Ok(Candidates { start, columns, coverage, is_rushed });
    }
    if !is_rushed {
        guess(sample, params, &reference()?, &mut suggested);
    }
    let used = suggested.iter().enumerate().filter(|(_, splits)| !splits.is_empty());
    let columns = context.map(used, |(column, splits)| Ok(Coded::suggested(sample, column, splits)))?;
    let mut coverage = vec![Coverage::Nothing; n_columns];
    columns.iter().for_each(|coded| coverage[coded.column] = coded.coverage.clone());
    Ok(Candidates { start, columns, coverage, is_rushed })
}

/// The splits of a tree, and others spread evenly over every column, so that any column can stand in.
pub fn around(tree: &Tree, sample: Sample, params: &Params, context: &Context) -> Result<Vec<Coded>> {
    let max_bins =
        (n_guesses(params.max_depth) / sample.table.n_columns()).clamp(SPREAD_BINS.0, SPREAD_BINS.1);
    let edges = learn_edges(sample.table, sample.weights, max_bins, context)?;
    let columns = splits_of(tree, sample.table).into_iter().zip(edges).enumerate();
    context.map(columns, |(column, (mut suggested, edges))| match edges {
        Edges::Thresholds(spread) if params.thresholds != Thresholds::All => {
            spread.into_iter().for_each(|own| SplitTest::Below(own.to_bits()).add_to(&mut suggested));
            Ok(Coded::suggested(sample, column, &suggested))
        }
        _ => Coded::every(sample, column, params.task, &suggested),
    })
}

/// By column.
fn splits_of(tree: &Tree, table: &Table) -> Vec<Suggested> {
    let mut suggested = vec![Suggested::default(); table.n_columns()];
    for split in tree.nodes().iter().filter(|node| !node.is_leaf()) {
        SplitTest::of(tree, split, table).add_to(&mut suggested[split.column()]);
    }
    suggested
}

fn grow(sample: Sample, params: &Params, context: &Context) -> Result<Tree> {
    let limits = Limits {
        max_depth: Some(params.max_depth as u32),
        max_leaf_nodes: None,
        min_samples_leaf: params.min_samples_leaf,
        min_samples_split: 2,
    };
    cart::grow(sample, params.task, limits, context)
}

/// CART on evenly spaced rows.
fn grow_on_sample(sample: Sample, n_rows: usize, params: &Params, context: &Context) -> Result<Tree> {
    let rows: Vec<u32> = (0..n_rows).map(|step| (step * sample.n_rows() / n_rows) as u32).collect();
    let mut cells = zeros(n_rows, sample.table.n_columns(), "a sample of X")?;
    sample.table.read_block(&rows[..], Layout::ColumnMajor, n_rows, &mut cells);
    let kinds = sample.table.columns().iter().map(|column| column.kind());
    let table = Table::dense(&cells, n_rows, Layout::ColumnMajor)?.with_kinds(kinds);
    let target: Vec<f64> = rows.iter().map(|&row| sample.target[row as usize]).collect();
    let weights: Vec<f64> = rows.iter().map(|&row| sample.weights.get(row as usize)).collect();
    grow(Sample::new(&table, &target, Weights(Some(&weights)))?, params, context)
}

/// Every column with all its splits, unless "auto" finds them too many.
fn every(
    sample: Sample,
    params: &Params,
    suggested: &[Suggested],
    context: &Context,
) -> Result<Option<Vec<Coded>>> {
    let (mut columns, mut cuts, bisects) = (Vec::new(), Vec::new(), !has_outlier(sample, params));
    for block in chunks(0..sample.table.n_columns(), 2 * context.threads()) {
        let coded = |column: usize| Coded::every(sample, column, params.task, &suggested[column]);
        columns.extend(context.map(block.clone(), coded)?);
        if params.thresholds == Thresholds::Auto {
            cuts.extend(columns[block].iter().flat_map(Coded::cuts).filter(|&n_cuts| n_cuts > 0));
            if !is_affordable(&cuts, sample.n_rows(), params, bisects) {
                return Ok(None);
            }
        }
    }
    Ok(Some(columns))
}

/// Whether a row would be worth a leaf that it may not have. Bounds come from trees with leaves of any
/// size, and then rule out few cuts.
fn has_outlier(sample: Sample, params: &Params) -> bool {
    let rows = || sample.target.iter().enumerate().map(|(row, &y)| (sample.weights.get(row), y));
    let mean = rows().map(|(weight, y)| weight * y).sum::<f64>() / sample.total_weight();
    let squares = || rows().map(|(weight, y)| weight * (y - mean).powi(2));
    params.task.n_classes == 0
        && params.min_samples_leaf > 1
        && squares().fold(0.0, f64::max) > 2.0 * params.leaf_penalty * squares().sum::<f64>()
}

/// Whether searching axes with so many `cuts` is quick, or no slower than searching a guess.
fn is_affordable(cuts: &[usize], n_rows: usize, params: &Params, bisects: bool) -> bool {
    if params.max_depth == 1 || cuts.iter().sum::<usize>() <= n_guesses(params.max_depth) {
        return true;
    }
    // On noisy data, bisection tries about this many of an axis's cuts.
    let tried = |n_cuts: f64| if bisects { n_cuts.min(4.0 * n_cuts.sqrt()) } else { n_cuts };
    let probes: f64 = cuts.iter().map(|&n_cuts| tried(n_cuts as f64)).sum();
    let seconds_a_step = match params.task.n_classes {
        0 => 3e-9,
        2 => 0.3e-9,
        _ => 0.8e-9,
    };
    let passes = probes.powi(params.max_depth as i32 - 2) * (probes / LANES as f64 + 1.0) * cuts.len() as f64;
    let (seconds_a_row, n_rows) = (passes * seconds_a_step, n_rows as f64);
    seconds_a_row * n_rows <= (BUDGET.0 * n_rows).clamp(BUDGET.1, BUDGET.2)
}

/// Each further level multiplies the work by the number of splits.
fn n_guesses(max_depth: usize) -> usize {
    match max_depth {
        ..=2 => 512,
        3 => 128,
        _ => 64,
    }
}

/// Adds the splits that a small boosted model gains most from (McTavish et al. 2022).
fn guess(sample: Sample, params: &Params, reference: &TreeEnsemble, suggested: &mut [Suggested]) {
    let mut gains = BTreeMap::new();
    for tree in reference.members().iter().map(|member| &member.tree) {
        let (covers, values) = (tree.node_covers(), tree.node_values());
        for (at, split) in tree.nodes().iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            let (left, right) = (split.left(), split.left() + 1);
            let gain = covers[left] / covers[at] * covers[right] * (values[left] - values[right]).powi(2);
            *gains.entry((split.column(), SplitTest::of(tree, split, sample.table))).or_insert(0.0) += gain;
        }
    }
    let mut ranked: Vec<_> = gains.into_iter().collect();
    ranked.sort_by(|a, b| f64::total_cmp(&b.1, &a.1));
    let mut room = n_guesses(params.max_depth);
    for ((column, test), _) in ranked {
        let price = if matches!(test, SplitTest::Among(_)) { PRICE_OF_A_SET } else { 1 };
        let Some(rest) = room.checked_sub(price) else { break };
        test.add_to(&mut suggested[column]);
        room = rest;
    }
}

/// A split of some column, in a form that can be compared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SplitTest {
    /// The bits of a threshold.
    Below(u64),
    /// As in [`Suggested::level_sets`], with the first level on the left.
    Among(Vec<bool>),
}

impl SplitTest {
    fn of(tree: &Tree, split: &Node, table: &Table) -> Self {
        let n_levels = match (tree.test(split), table.column(split.column()).kind()) {
            (Test::Below(threshold), _) => return Self::Below(threshold.to_bits()),
            (_, Kind::Levels(n_levels)) => n_levels,
            (_, Kind::Ordered) => 0,
        };
        let cells = (0..n_levels).map(f64::from).chain([f64::NAN]);
        Self::Among(cells.map(|cell| tree.goes_left(split, cell) == tree.goes_left(split, 0.0)).collect())
    }

    fn add_to(self, suggested: &mut Suggested) {
        match self {
            Self::Among(set) => drop(suggested.level_sets.insert(set)),
            Self::Below(bits) => {
                let threshold = f64::from_bits(bits);
                if let Err(place) = suggested.thresholds.binary_search_by(|other| other.total_cmp(&threshold))
                {
                    suggested.thresholds.insert(place, threshold);
                }
            }
        }
    }
}
