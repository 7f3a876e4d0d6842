//! From a sample to the fitted tables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::bands::add_bands;
use super::basis::Basis;
use super::grid::Grid;
use super::knots::refine_curves;
use super::pairs::{Screen, add_found, add_given};
use super::simplify::{pooled, simplify};
use super::smooth::{MOST_UNKNOWNS, Smooth};
use super::tables::table;
use super::target::Target;
use crate::data::{Kind, Sample};
use crate::family::{Family, Link};
use crate::predictor::additive::Additive;
use crate::runtime::simd::{add_scaled, dot, sum};
use crate::runtime::{Context, Deadline, ensure_memory};
use crate::solve::boosting_loss::BoostingLoss;
use crate::{Result, ensure};

/// Pairs are sought among this many of the most important columns.
const MOST_SIDES: usize = 64;
/// Pairs join in batches, of which the first has up to this many.
const FIRST_PAIRS: usize = 5;
/// The log link is chosen if it lowers the held-out loss to less than this share.
const LOG_LINK_RATIO: f64 = 0.99;
/// The tolerances of the smooth model between searches, and at the end.
const SEARCH_TOLERANCE: f64 = 1e-3;
const FINAL_TOLERANCE: f64 = 1e-5;

#[derive(Debug, Clone, Deserialize)]
pub struct AdditiveParams {
    pub loss: BoostingLoss,
    /// For the squared error of a positive target: whether to use the log link. None lets validation decide.
    pub has_log_link: Option<bool>,
    /// A family's dispersion is estimated from the residuals, but is at least this.
    pub least_dispersion: f64,
    /// The most rows in all tables of one score, with the intercept.
    pub max_rows: usize,
    /// The fewest observations in a piece of a curve.
    pub min_samples: f64,
    pub max_bins: usize,
    pub max_interaction_bins: usize,
    /// Pairs that the model must have, and the most that it may find.
    pub given_pairs: Vec<[usize; 2]>,
    pub max_found_pairs: usize,
    /// For each column: 1 to rise, -1 to fall, or 0. Such a column is in no pair.
    pub directions: Vec<i8>,
    pub has_labels: Vec<bool>,
    /// Whether the clusters are groups or runs of periods, within which errors may be correlated.
    pub are_rows_dependent: bool,
    /// The share of each step of the log-variances that is taken.
    pub learning_rate: f64,
    /// The most rounds in each estimation of the variances.
    pub max_rounds: usize,
    pub time_limit: Option<f64>,
    /// A band reaches this many standard errors either way.
    pub critical_value: f64,
    /// What the weights in a term's cells add up to.
    pub n_observations: f64,
}

/// Each row's weight in training and in validation.
#[derive(Debug, Clone, Copy)]
pub struct Split<'a> {
    pub train: &'a [f64],
    pub held_out: &'a [f64],
}

/// How a fit went. Losses are means: of the log loss, or of the deviance in the user's units.
#[derive(Debug, Clone, Serialize)]
pub struct FitReport {
    pub n_rounds: usize,
    pub converged: bool,
    pub timed_out: bool,
    pub is_at_row_limit: bool,
    pub has_log_link: bool,
    /// The held-out loss of the curves under the log link, over that under the identity, if both were fitted.
    pub log_link_ratio: Option<f64>,
    pub training_loss: f64,
    pub held_out_loss: f64,
    /// The same two without any term.
    pub null_loss: f64,
    pub held_out_null_loss: f64,
}

/// What all stages of a fit share.
pub struct Setting<'a> {
    pub params: &'a AdditiveParams,
    pub splits: &'a [Split<'a>],
    /// Each row's cluster. Clusters are independent of each other.
    pub clusters: Option<&'a [u32]>,
    pub n_clusters: usize,
    pub least_rows: f64,
    pub deadline: Deadline,
}

/// The weights of `sample` add up to its effective number of observations.
pub fn fit(
    sample: Sample,
    offsets: Option<&[f64]>,
    splits: &[Split],
    clusters: Option<&[u32]>,
    params: &AdditiveParams,
    context: &Context,
) -> Result<(Additive, FitReport)> {
    check(sample, splits, params)?;
    params.loss.check(sample.target, offsets)?;
    ensure!(clusters.is_none_or(|all| all.len() == sample.n_rows()), "every row needs a cluster");
    let setting = Setting {
        params,
        splits,
        clusters,
        n_clusters: clusters.and_then(|all| all.iter().max()).map_or(0, |&last| last as usize + 1),
        // The margin keeps a piece of exactly so many rows from turning on rounding.
        least_rows: params.min_samples * (1.0 - 1e-6),
        deadline: Deadline::after(params.time_limit),
    };
    context.in_short_steps(context.threads(), || fit_checked(sample, offsets, &setting, context))
}

fn fit_checked(
    sample: Sample,
    offsets: Option<&[f64]>,
    setting: &Setting,
    context: &Context,
) -> Result<(Additive, FitReport)> {
    let (params, weights) = (setting.params, sample.row_weights());
    let grids = context.map(sample.table.columns().iter().enumerate(), |(j, column)| {
        Ok(Grid::new(j, column, params.has_labels[j], &weights, params.max_bins))
    })?;
    let plain = Target::new(sample, &weights, offsets, params.loss, params.least_dispersion);
    // The Poisson quasi-likelihood fits the mean, as the squared error does, with a variance that grows with it.
    let poisson = BoostingLoss::Family(Family::new("poisson", None, None)?);
    let logged =
        (params.has_log_link != Some(false)).then(|| Target::new(sample, &weights, None, poisson, 0.0));
    let judge = Judge { plain: &plain };

    let first = logged.as_ref().filter(|_| params.has_log_link == Some(true)).unwrap_or(&plain);
    let (mut smooth, mut log_link_ratio) = (fit_curves(first, setting, &grids, context)?, None);
    if let Some(logged) = logged.as_ref().filter(|_| params.has_log_link.is_none() && is_convex(&smooth)) {
        let other = fit_curves(logged, setting, &grids, context)?;
        let ratio = judge.held_out_loss(&other, &other.scores, context)?
            / judge.held_out_loss(&smooth, &smooth.scores, context)?;
        if ratio < LOG_LINK_RATIO {
            smooth = other;
        }
        log_link_ratio = Some(ratio);
    }
    add_pairs(&mut smooth, &grids, context)?;
    let converged = smooth.fit(FINAL_TOLERANCE, context)?;
    let (timed_out, target) = (!converged && setting.deadline.has_passed(), smooth.target);

    let pooled = context.map(0..smooth.bases.len(), |term| Ok(pooled(&smooth, term)))?;
    let parts = pooled.iter().enumerate().map(|(term, own)| match own {
        Some((basis, values)) => (basis, &values[..]),
        None => (&smooth.bases[term], &smooth.coefficients[term][..]),
    });
    let short = simplify(&smooth, &Vec::from_iter(parts), context)?;
    let intercept =
        |(score, start): (usize, &f64)| target.units.score_factor * (start + short.terms[0].values(score)[0]);
    let mut intercepts = Vec::from_iter(target.start.iter().enumerate().map(intercept));
    let found = short.terms.iter().filter(|term| term.sides.len() == 2 && !term.is_null());
    let pairs: Vec<Vec<usize>> = match params.given_pairs.is_empty() {
        true => found.map(|term| term.basis.columns()).collect(),
        false => params.given_pairs.iter().map(|pair| pair.to_vec()).collect(),
    };
    let by_columns = BTreeMap::from_iter(short.terms.iter().map(|term| (term.basis.columns(), term)));
    let mut terms = Vec::new();
    for columns in (0..grids.len()).map(|j| vec![j]).chain(pairs) {
        context.check()?;
        let own = Vec::from_iter(columns.iter().map(|&j| &grids[j]));
        terms.push(table(
            &own,
            by_columns.get(&columns).copied(),
            target,
            params.n_observations,
            &mut intercepts,
        ));
    }
    intercepts.iter_mut().for_each(|intercept| *intercept += target.units.score_shift);
    add_bands(&smooth, &short.scores, &mut terms, context)?;
    // A constant column has no effect, and no doubt about that.
    for term in terms[..grids.len()].iter_mut().filter(|term| term.band.is_none()) {
        term.std_errors = vec![0.0; term.values.len()];
    }

    let mut null = Smooth::new(&plain, setting, Vec::new());
    null.fit(1e-9, context)?;
    let report = FitReport {
        n_rounds: smooth.n_rounds,
        converged,
        timed_out,
        is_at_row_limit: short.is_at_limit,
        has_log_link: target.loss != plain.loss,
        log_link_ratio,
        training_loss: judge.loss(target, &short.scores, &weights) / sum(&weights),
        held_out_loss: judge.held_out_loss(&smooth, &short.scores, context)?,
        null_loss: judge.loss(&plain, &null.scores, &weights) / sum(&weights),
        held_out_null_loss: judge.held_out_loss(&null, &null.scores, context)?,
    };
    let AdditiveParams { ref has_labels, critical_value, .. } = *params;
    Ok((Additive { intercepts, terms, has_labels: has_labels.clone(), critical_value }, report))
}

/// The smooth model without pairs.
fn fit_curves<'a>(
    target: &'a Target<'a>,
    setting: &'a Setting<'a>,
    grids: &'a [Grid<'a>],
    context: &Context,
) -> Result<Smooth<'a>> {
    let n_knots = (target.n_observations().cbrt() + 1e-6).clamp(5.0, 16.0) as usize;
    let curves = context.map(grids.iter().filter(|grid| grid.varies()), |grid| {
        // A monotone curve turns flat only at a knot, so it needs more of them.
        let needs_more = grid.has_labels || setting.params.directions[grid.index] != 0;
        let most = if grid.is_discrete { usize::MAX } else { n_knots * if needs_more { 3 } else { 1 } };
        Ok(Basis::new(vec![Axis::new(grid, most, setting.least_rows)], target.weights))
    })?;
    let mut smooth = Smooth::new(target, setting, curves);
    smooth.fit(SEARCH_TOLERANCE, context)?;
    for _ in 0..2 {
        if setting.deadline.has_passed() || !refine_curves(&mut smooth, context)? {
            break;
        }
        smooth.fit(SEARCH_TOLERANCE, context)?;
    }
    Ok(smooth)
}

fn add_pairs<'a>(smooth: &mut Smooth<'a>, grids: &'a [Grid<'a>], context: &Context) -> Result<()> {
    let (params, deadline) = (smooth.setting.params, smooth.setting.deadline);
    let mut ranked = Vec::from_iter(
        (1..smooth.bases.len()).map(|term| (smooth.variance_of(term), smooth.bases[term].axes[0].grid)),
    );
    for pair in &params.given_pairs {
        context.check()?;
        add_given(smooth, pair.map(|j| &grids[j]));
    }
    ranked.retain(|(_, grid)| params.max_found_pairs > 0 && params.directions[grid.index] == 0);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(MOST_SIDES);
    ranked.sort_by_key(|(_, grid)| grid.index);
    let sides = context.map(ranked, |(_, grid)| Ok(Screen::new(grid, smooth)))?;
    let mut n_left = params.max_found_pairs;
    while n_left > 0 && !deadline.has_passed() {
        let batch = n_left.min(FIRST_PAIRS + (params.max_found_pairs - n_left) / 2);
        let n_added = add_found(smooth, &sides, batch, context)?;
        if n_added == 0 {
            break;
        }
        n_left -= n_added;
        smooth.fit(SEARCH_TOLERANCE, context)?;
    }
    if n_left < params.max_found_pairs && !deadline.has_passed() {
        refine_curves(smooth, context)?;
    }
    Ok(())
}

/// Whether the residuals rise with the square of the fitted values, as they do if effects multiply.
/// This is Tukey's test for non-additivity, and it spares most targets a second fit.
fn is_convex(smooth: &Smooth) -> bool {
    const LEAST_Z: f64 = 1.5;
    let (weights, total) = (smooth.target.weights, smooth.target.n_observations());
    let product =
        |a: &[f64], b: &[f64]| a.iter().zip(b).zip(weights).map(|((a, b), w)| a * b * w).sum::<f64>();
    let centred = |mut values: Vec<f64>| {
        let mean = dot(&values, weights) / total;
        values.iter_mut().for_each(|value| *value -= mean);
        values
    };
    let fitted = centred(smooth.scores.clone());
    let mut squares = centred(fitted.iter().map(|value| value * value).collect());
    let trend = product(&squares, &fitted) / product(&fitted, &fitted);
    add_scaled(&mut squares, -trend, &fitted);
    let score = dot(&squares, &smooth.at.residuals);
    score > LEAST_Z * (smooth.dispersion * product(&squares, &squares)).sqrt()
}

/// Measures every fit by the user's loss, whatever its link.
struct Judge<'a> {
    plain: &'a Target<'a>,
}

impl Judge<'_> {
    /// The weighted sum of the losses, in the user's units, of `scores` that were fitted to `target`.
    fn loss(&self, target: &Target, scores: &[f64], weights: &[f64]) -> f64 {
        let plain = self.plain;
        if target.loss == plain.loss {
            return plain.units.loss_factor * plain.weighted_at(scores, weights).loss;
        }
        let mean = |score: &f64| plain.units.of(Link::Log.mean(score + target.units.score_shift));
        self.loss(plain, &Vec::from_iter(scores.iter().map(mean)), weights)
    }

    /// The mean loss of held-out rows, whose `scores` move as those of `smooth` do when it is fitted without them.
    fn held_out_loss(&self, smooth: &Smooth, scores: &[f64], context: &Context) -> Result<f64> {
        let longest = smooth.target.loss.longest_step();
        let losses = smooth.map_splits(context, |split, mut moved| {
            moved
                .iter_mut()
                .zip(scores)
                .for_each(|(change, score)| *change = score + change.clamp(-longest, longest));
            self.loss(smooth.target, &moved, split.held_out)
        })?;
        Ok(sum(&losses) / smooth.setting.splits.iter().map(|split| sum(split.held_out)).sum::<f64>())
    }
}

fn check(sample: Sample, splits: &[Split], params: &AdditiveParams) -> Result<()> {
    let (n_rows, n_columns) = (sample.n_rows(), sample.table.n_columns());
    ensure!(
        splits.iter().all(|split| split.train.len() == n_rows && split.held_out.len() == n_rows),
        "cv does not match X"
    );
    ensure!(
        n_columns > 0 && params.directions.len() == n_columns && params.has_labels.len() == n_columns,
        "monotonic_cst does not match the {n_columns} columns of X"
    );
    ensure!(params.max_bins >= 2 && params.max_interaction_bins >= 2, "a column needs at least 2 bins");
    let is_free = |column: &usize| params.directions.get(*column) == Some(&0);
    ensure!(
        params.given_pairs.iter().flatten().all(is_free),
        "interactions needs columns that are not monotone"
    );
    ensure!(params.loss.level().is_none(), "an additive model cannot fit a quantile");

    let n_bins = |column: usize, most: usize| match sample.table.column(column).kind() {
        Kind::Levels(n_levels) => f64::from(n_levels) + 1.0,
        Kind::Ordered => most.min(n_rows) as f64 + 1.0,
    };
    let (n_rows, n_scores) = (n_rows as f64, params.loss.n_outputs() as f64);
    let of_pair =
        |pair: &[usize; 2]| pair.iter().map(|&j| n_bins(j, params.max_interaction_bins)).product::<f64>();
    let cells =
        (0..n_columns).map(|j| n_bins(j, params.max_bins)).chain(params.given_pairs.iter().map(of_pair));
    let n_pairs = (params.given_pairs.len() + params.max_found_pairs.min(n_columns * n_columns / 2)) as f64;
    let n_unknowns = (0..n_columns).map(|j| n_bins(j, 16).min(128.0)).sum::<f64>() + 50.0 * n_pairs;
    let per_score =
        16.0 * n_rows + 6.0 * cells.sum::<f64>() + 6.0 * n_unknowns * n_unknowns.min(MOST_UNKNOWNS as f64);
    let bytes = n_rows * (28.0 * n_columns as f64 + 60.0 * n_pairs) + 8.0 * n_scores * per_score;
    ensure_memory(bytes, "an additive model of this table")
}
