//! Rule sets: a sum of a few rules, found by fully corrective boosting and local search.

mod climb;
mod columns;
mod conditions;
mod finish;
mod gain;
mod lines;
mod link;
mod pattern;
mod problem;
mod ridge;
mod scales;
mod search;
mod statement;
mod sums;
mod target;

use serde::{Deserialize, Serialize};

use crate::data::{Sample, Table, Weights};
use crate::predictor::rules::RuleSet;
use crate::runtime::{Context, Deadline, ensure_memory};
use crate::solve::boosting_loss::BoostingLoss;
use crate::{Result, ensure};
use columns::search_columns;
use problem::Problem;
use search::{Search, with_spares};
use target::Target;

/// The rules of a longer table are sought in a sample of about this many rows.
const MOST_SEARCHED_ROWS: usize = 40_000;
const FEWEST_SEARCHED_ROWS: usize = 1000;
/// About as many patterns are grown side by side.
const MOST_THREADS: usize = 8;

#[derive(Debug, Clone, Deserialize)]
pub struct RuleParams {
    pub loss: BoostingLoss,
    /// The Poisson loss, if it may take the place of squared error where effects clearly multiply.
    pub alternative: Option<BoostingLoss>,
    /// The variance is taken to be at least this many times what the loss implies.
    pub least_dispersion: f64,
    pub max_rules: usize,
    pub max_conditions: usize,
    /// The fewest observations in which a rule may hold, or that one of its conditions may exclude.
    pub least_rows: f64,
    /// For each column, whether it may carry a line.
    pub takes_line: Vec<bool>,
    /// How many times each observation is entered, on average. Its copies are no further evidence.
    pub repeats: f64,
    pub seconds: Option<f64>,
    pub bytes: f64,
    pub seed: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RuleReport {
    pub uses_alternative: bool,
    /// Whether the search came to its end within the time.
    pub is_finished: bool,
    /// The rows in which the rules were sought, and those that their coefficients were fitted to.
    pub n_searched_rows: usize,
    pub n_fitted_rows: usize,
    /// The mean deviance or log loss of the fitted rows, with the rules and without any.
    pub loss: f64,
    pub null_loss: f64,
}

/// `counts` has the number of observations that each row stands for, if that is not 1.
pub fn fit(
    sample: Sample,
    offsets: Option<&[f64]>,
    counts: Option<&[f64]>,
    params: &RuleParams,
    context: &Context,
) -> Result<(RuleSet, RuleReport)> {
    let (deadline, table) = (Deadline::after(params.seconds), sample.table);
    ensure!(
        params.takes_line.len() == table.n_columns(),
        "X does not have {} columns",
        params.takes_line.len()
    );
    Weights(counts).check(table.n_rows())?;
    let losses = Vec::from_iter([params.loss].into_iter().chain(params.alternative));
    losses.iter().try_for_each(|loss| loss.check(sample.target, offsets))?;
    let [n_searched, n_fitted] = affordable_rows(table, params)?;
    let targets = Vec::from_iter(losses.iter().map(|&loss| Target::new(sample, offsets, counts, loss)));
    let drawn = targets[0].subsample(n_searched, params.seed);
    let thinned = Vec::from_iter(drawn.iter().flat_map(|drawn| targets.iter().map(|all| all.taken(drawn))));
    let searched = if drawn.is_some() { &thinned } else { &targets };
    let columns = search_columns(table, &searched[0], &params.takes_line, context)?;
    let problems =
        Vec::from_iter(searched.iter().map(|own| Problem::new(own, &columns, params, deadline, context)));
    let (search, chosen) = context.in_short_steps(MOST_THREADS, || -> Result<_> {
        let mut searches = context.map(&problems, Search::begin)?;
        let chosen =
            usize::from(matches!(&searches[..], [adding, other] if link::effects_multiply(adding, other)));
        let mut search = searches.swap_remove(chosen);
        search.complete()?;
        Ok((search, chosen))
    })?;
    let is_finished = !deadline.has_passed();
    let drawn = targets[chosen].subsample(n_fitted, params.seed);
    let fitted = drawn.as_ref().unwrap_or(&targets[chosen]);
    let (mut model, fit) = finish::refit(&search, table, fitted, context)?;
    finish::describe(&mut model, table, &targets[chosen], context)?;
    let report = RuleReport {
        uses_alternative: chosen > 0,
        is_finished,
        n_searched_rows: searched[0].n_rows(),
        n_fitted_rows: fitted.n_rows(),
        loss: fitted.mean_loss(&fit.at),
        null_loss: fitted.mean_loss(&fitted.expand_constant()),
    };
    Ok((model, report))
}

/// How many rows the search, and the last fit, can hold if each has half of the memory.
fn affordable_rows(table: &Table, params: &RuleParams) -> Result<[usize; 2]> {
    let (n_features, n_scores) =
        (2.0 * with_spares(params.max_rules) as f64 + 4.0, params.loss.n_outputs() as f64);
    let fitted = 8.0 * (n_features + 12.0 * n_scores + 5.0);
    let searched = 2.0 * (fitted + 8.0 * n_scores * (n_features + 4.0)) + 5.0 * table.n_columns() as f64;
    let rows = |bytes_a_row: f64| ((0.5 * params.bytes / bytes_a_row) as usize).min(table.n_rows());
    let (counts, fewest) =
        ([rows(searched).min(MOST_SEARCHED_ROWS), rows(fitted)], FEWEST_SEARCHED_ROWS.min(table.n_rows()));
    let [n_searched, n_fitted] = counts.map(|count| count.max(fewest) as f64);
    ensure_memory(n_searched * searched + n_fitted * fitted, "the search for rules")?;
    ensure!(
        counts[0] >= fewest,
        "the search for rules needs {:.0} MB of memory, which is more than memory_limit",
        (2.0 * searched * fewest as f64 / 1e6).ceil()
    );
    Ok(counts)
}
