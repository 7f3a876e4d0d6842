//! Scorecards: log-odds = intercept + slope × the whole points of a few conditions.
//!
//! The objective is the weighted log loss, plus a penalty for each condition and a slight ridge.
//! `candidates` lists the conditions, and `rows` groups the rows by those that they meet. `beam`
//! looks for good sets of conditions with real coefficients, `points` finds a set's best whole
//! points, and `search` combines the two. `smoothing` takes some of the luck out of the thresholds.

mod beam;
mod candidates;
mod patterns;
mod points;
mod rows;
mod search;
mod smoothing;

use serde::Deserialize;

use self::candidates::Candidates;
use self::points::Card;
use self::rows::{Index, Rows};
use self::search::Search;
use crate::data::bins::Binned;
use crate::data::{Region, Sample};
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::{Context, Deadline, ensure_memory};
use crate::solve::splits::levels::set_of;
use crate::{Error, Result, ensure};

/// A pattern of conditions is a mask of 64 bits, and the search tries one more than it keeps.
const MOST_CONDITIONS: usize = 63;
const MEGABYTE: f64 = 1e6;

#[derive(Debug, Clone, Deserialize)]
pub struct Params {
    pub max_conditions: usize,
    /// Without this and without `slope`, the fit takes the smallest limit that loses next to nothing.
    pub max_points: Option<i32>,
    /// The log-odds of one point, unless the fit is to estimate it.
    pub slope: Option<f64>,
    /// For each column, whether the score may only rise (1) or only fall (-1) with it, or 0.
    pub directions: Vec<i32>,
    /// By default it grows with the number of conditions that a column offers.
    pub condition_penalty: Option<f64>,
    pub min_samples_leaf: f64,
    /// Whether `min_samples_leaf` counts weight, and not rows.
    pub weights_are_counts: bool,
    /// Whether a search that is not exhaustive may choose the card on smoothed targets.
    pub smoothing: bool,
    pub max_bins: Option<usize>,
    /// Whether to try every set of conditions; by default, if that is quick.
    pub exhaustive: Option<bool>,
    /// In seconds.
    pub time_limit: Option<f64>,
    /// In megabytes.
    pub memory_limit: f64,
    pub alternatives: Option<Alternatives>,
}

/// Asks for the cards whose log loss exceeds the best card's by at most the share `tolerance`.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Alternatives {
    pub tolerance: f64,
    pub max_models: usize,
}

#[derive(Debug)]
pub struct Fit {
    /// Each card with its mean log loss, the best first. A card has a stump for each condition, whose
    /// leaves hold 0 and the points.
    pub cards: Vec<(TreeEnsemble, f64)>,
    pub max_points: Option<i32>,
    pub n_candidates: usize,
    pub is_smoothed: bool,
    /// Whether every card was tried or ruled out.
    pub is_exact: bool,
    /// Whether the search ended within the time limit.
    pub is_finished: bool,
}

pub fn fit(sample: Sample, params: &Params, context: &Context) -> Result<Fit> {
    let (table, deadline) = (sample.table, Deadline::after(params.time_limit));
    ensure!(params.max_conditions <= MOST_CONDITIONS, "max_conditions must be at most {MOST_CONDITIONS}");
    ensure!(params.directions.len() == table.n_columns(), "monotonic_cst does not match the columns of X");
    ensure!(sample.target.iter().all(|&y| y == 0.0 || y == 1.0), "a scorecard needs two classes");
    let spare_bytes = spare_bytes(sample, params, context)?;
    let edges = candidates::edges(sample, params, context)?;
    let bins = Binned::new(table, &edges, context)?;
    let candidates = Candidates::new(sample, &bins, edges, params, context)?;
    let index = Index::new(&bins, &candidates, spare_bytes, context)?;
    let rows = Rows {
        sample,
        total_weight: sample.total_weight(),
        bins: &bins,
        candidates: &candidates,
        index: &index,
    };
    let found = Search { rows: &rows, params, deadline, context }.run()?;
    let finish = |card: &Card| Ok((to_trees(card, &rows)?, card.loss / rows.total_weight));
    Ok(Fit {
        cards: found.cards.iter().map(finish).collect::<Result<_>>()?,
        max_points: found.max_points,
        n_candidates: candidates.all.len(),
        is_smoothed: found.is_smoothed,
        is_exact: found.is_exact,
        is_finished: found.is_finished,
    })
}

/// What the memory limit leaves for remembering which rows meet each condition.
fn spare_bytes(sample: Sample, params: &Params, context: &Context) -> Result<f64> {
    let n_rows = sample.n_rows() as f64;
    let n_stored = |cells: Option<usize>| cells.map_or(n_rows, |count| count as f64);
    let columns = sample.table.columns().iter();
    let cells = columns.map(|column| n_rows + 4.0 * n_stored(column.as_sparse().map(|own| own.rows.len())));
    let needed = cells.sum::<f64>() + n_rows * (8 + 8 * context.threads().min(beam::BATCH)) as f64;
    if needed > params.memory_limit * MEGABYTE {
        return Err(Error::TooLarge(format!(
            "The search needs up to {:.0} MB for this table, and memory_limit is {} MB. Raise memory_limit, \
             or fit to fewer rows or columns.",
            (needed / MEGABYTE).ceil(),
            params.memory_limit
        )));
    }
    ensure_memory(needed, "the search for a scorecard")?;
    Ok(params.memory_limit * MEGABYTE - needed)
}

/// The sum of the stumps is the exact total, so rows with the same total get the same score.
fn to_trees(card: &Card, rows: &Rows) -> Result<TreeEnsemble> {
    let stumps = card.conditions.iter().zip(&card.points).map(|(&index, &points)| {
        let (condition, weight) = (rows.candidates.condition(index), rows.candidates.all[index].weight);
        let words;
        let (test, holds_left) = match condition.region {
            Region::Between(f64::NEG_INFINITY, high) => (Test::Below(high), true),
            Region::Between(low, _) => (Test::Below(low), false),
            Region::Levels(codes) => {
                let n_levels = rows.candidates.columns[condition.column].edges.missing_bin();
                words = set_of(n_levels, |code| codes.contains(&(code as u32)));
                (Test::InLevels(&words), true)
            }
        };
        let mut tree = Tree::new(1);
        let left = tree.split(0, condition.column, test, condition.missing == holds_left);
        let rest = (rows.total_weight - weight).max(f64::EPSILON * weight);
        tree.set_leaf(left + usize::from(!holds_left), weight, &[f64::from(points)]);
        tree.set_leaf(left + usize::from(holds_left), rest, &[0.0]);
        Member::from(tree)
    });
    TreeEnsemble::new(rows.candidates.columns.len(), vec![card.intercept], card.slope, stumps.collect())
}
