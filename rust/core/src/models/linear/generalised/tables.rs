//! Tells a table of counts, whose weights are trials, from rows whose weights are only relative.
//!
//! The weights' values cannot tell them apart, but the rows can. A table splits the trials at one row
//! of X into a row for each class, so the classes have equally many rows there, whatever their
//! probabilities, and the residuals of those rows cancel.

use super::Model;
use super::newton::Point;
use super::objective::Task;
use crate::Result;
use crate::runtime::Context;

/// The distinct rows of X of a longer table are sampled, so that about this many rows are looked at.
const MOST_ROWS: f64 = 4096.0;
/// The most chance that independent rows would look so much like a table. Where most rows of X are
/// split among the classes, less evidence will do.
const CHANCE: f64 = 0.01;
const CHANCE_IF_MOSTLY_SPLIT: f64 = 0.06;
/// A table that has lost some columns has up to this many rows for each class at one row of X.
const MOST_REPEATS: usize = 16;
const LEAST_DF: f64 = 3.0;

/// The factor by which the weights make the variance of the gradient exceed the information: Kish's
/// Σw²/Σw, with each row counted by its squared residual. None if the rows are a table of counts.
pub fn design_effect(
    model: &Model,
    point: &Point,
    may_be_table: bool,
    context: &Context,
) -> Result<Option<f64>> {
    let (objective, n_rows) = (&model.objective, model.totals.n_rows);
    // A sum of independent combinations of the terms, in which every term has a like part.
    let covariance_factor = point.information.covariance_factor(point.parameters.len(), context)?;
    let (diagonal, rank) = (point.information.diagonal(objective.width()), covariance_factor.nrows());
    let share_of = |k: usize| (k as f64 + 2.0).sin();
    let mix = |j: usize| {
        let own = diagonal.as_ref().map_or(0.0, |diagonal| diagonal[j].sqrt() * share_of(rank + j));
        own + covariance_factor.col(j).iter().enumerate().map(|(k, cell)| cell * share_of(k)).sum::<f64>()
    };
    let key = (0..objective.width()).map(mix).collect();
    let share = if may_be_table { MOST_ROWS / n_rows } else { 0.0 };
    let sums = objective.sums(Task::Cells { key, share }, &point.parameters, context)?;
    let rows = sums.listed.chunks(2 + objective.likelihood.n_scores()).collect();
    let [squares, over_weights] = sums.first();
    Ok((!is_table(rows, model.free.len())).then_some(squares / over_weights))
}

/// Each of `rows` is a hash of its X, its class, and its gradient.
fn is_table(mut rows: Vec<&[f64]>, n_parameters: usize) -> bool {
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let cells = || rows.chunk_by(|a, b| a[0] == b[0]);
    let split: Vec<_> = cells().filter(|cell| cell.len() > 1).collect();
    if split.is_empty() {
        return false;
    }
    let is_mostly_split = 2 * split.len() >= cells().count();
    if is_mostly_split && rows.windows(2).all(|pair| pair[0][..2] != pair[1][..2]) {
        return true;
    }
    let ln_chance: Option<f64> = split.iter().map(|cell| ln_chance_of_even_classes(cell)).sum();
    if ln_chance.is_some_and(|ln| ln.exp() < if is_mostly_split { CHANCE_IF_MOSTLY_SPLIT } else { CHANCE }) {
        return true;
    }
    // Independent rows give each cell about 1 here.
    let uncancelled = |cell: &&[&[f64]]| {
        let of_score = |k: usize| cell.iter().map(move |row| row[k]);
        let net: f64 = (2..cell[0].len()).map(|k| of_score(k).sum::<f64>().powi(2)).sum();
        net / (2..cell[0].len()).flat_map(of_score).map(|slope| slope * slope).sum::<f64>()
    };
    let df = split.len() as f64 - (n_parameters / (rows[0].len() - 2)) as f64;
    let ratio = split.iter().map(uncancelled).sum::<f64>() / df;
    // Chernoff's bound on the lower tail of χ².
    df >= LEAST_DF && ratio < 1.0 && 0.5 * df * (ratio.ln() + 1.0 - ratio) < CHANCE.ln()
}

/// If the classes share the rows of `cell` as evenly as they can: the logarithm of the chance of that,
/// for independent rows of equally likely classes.
fn ln_chance_of_even_classes(cell: &[&[f64]]) -> Option<f64> {
    let (n_rows, n_classes) = (cell.len(), cell[0].len() - 1);
    let (each, n_larger) = (n_rows / n_classes, n_rows % n_classes);
    let sizes = || cell.chunk_by(|a, b| a[1] == b[1]).map(<[_]>::len);
    let is_even =
        sizes().filter(|&size| size > each).count() == n_larger && sizes().all(|size| size <= each + 1);
    let ln_factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let orders = ln_factorial(n_rows) - sizes().map(ln_factorial).sum::<f64>();
    let choices = ln_factorial(n_classes) - ln_factorial(n_larger) - ln_factorial(n_classes - n_larger);
    (is_even && each <= MOST_REPEATS).then(|| orders + choices - n_rows as f64 * (n_classes as f64).ln())
}
