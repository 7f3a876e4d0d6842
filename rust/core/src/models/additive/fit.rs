//! From a sample to the fitted tables.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::averaging::Sums;
use super::axis::Axis;
use super::bag::{Learner, Shapes, add_up, sum_cells};
use super::bands::{Correction, Residuals};
use super::boost::Booster;
use super::curve::Curve;
use super::pairs::add_pairs;
use super::surface::{PairAxis, Surface};
use super::target::Target;
use crate::data::bins::{Binned, learn_edges};
use crate::data::{Kind, Sample};
use crate::predictor::additive::{Additive, Term};
use crate::runtime::simd::dot;
use crate::runtime::{Context, ensure_memory};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};
use crate::{Result, ensure};

/// The rounds for which a fit waits for held-out loss to fall.
const PATIENCE: usize = 12;
/// Pairs are sought among this many of the most important columns.
const MOST_SIDES: usize = 64;
/// A column of more levels is in no pair that is not asked for: nobody could read the surface.
const MOST_LEVELS: usize = 64;

#[derive(Debug, Clone, Deserialize)]
pub struct AdditiveParams {
    pub loss: BoostingLoss,
    /// A family's dispersion is estimated from the residuals, but is at least this.
    pub least_dispersion: f64,
    pub max_bins: usize,
    pub max_interaction_bins: usize,
    /// Pairs that the model must have, and the most that it may find.
    pub given_pairs: Vec<[usize; 2]>,
    pub max_found_pairs: usize,
    /// For each column: 1 to rise, -1 to fall, or 0. Such a column is in no pair.
    pub directions: Vec<i8>,
    pub has_labels: Vec<bool>,
    /// That of the first round.
    pub learning_rate: f64,
    pub max_rounds: usize,
    /// The model is the mean of this many of the last splits' models.
    pub n_averaged: usize,
    /// A band reaches this many standard errors either way.
    pub critical_value: f64,
    /// What the weights in a term's cells add up to.
    pub n_observations: f64,
    pub seed: u64,
}

/// Each row's weight in one bag, and among its validation rows, if it has any.
#[derive(Debug, Clone, Copy)]
pub struct BagWeights<'a> {
    pub train: &'a [f64],
    pub held_out: Option<&'a [f64]>,
}

/// How a fit went. Losses are means: of the log loss, or of the deviance in the user's units.
#[derive(Debug, Clone, Serialize)]
pub struct FitReport {
    pub n_rounds: usize,
    pub converged: bool,
    pub training_loss: f64,
    pub held_out_loss: f64,
    /// The same two without any term.
    pub null_loss: f64,
    pub held_out_null_loss: f64,
    /// The share of held-out loss that each found pair took away as it joined.
    pub pair_gains: Vec<f64>,
}

/// `clusters` numbers some sets of rows that are independent of each other, for the bands' variance.
pub fn fit(
    sample: Sample,
    offsets: Option<&[f64]>,
    splits: &[BagWeights],
    clusters: Option<&[u32]>,
    params: &AdditiveParams,
    context: &Context,
) -> Result<(Additive, FitReport)> {
    check(sample, splits, params)?;
    params.loss.check(sample.target, offsets)?;
    ensure!(clusters.is_none_or(|all| all.len() == sample.n_rows()), "every row needs a cluster");
    let weights = sample.row_weights();
    let target = Target::new(sample, offsets, params);
    let TargetScale { score_shift: centre, score_factor: scale, loss_factor: unit, .. } = target.units;
    let edges = learn_edges(sample.table, sample.weights, params.max_bins, context)?;
    let binned = Binned::new(sample.table, &edges, context)?;
    let axes = context.map(edges.into_iter().enumerate(), |(j, edges)| {
        Ok(Axis::new(sample.table.column(j), edges, binned.column(j), sample.weights))
    })?;
    let curves = axes.iter().zip(&params.directions).map(|(axis, &direction)| Learner {
        shapes: Shapes::Curve(Curve::new(axis, direction)),
        codes: Cow::Borrowed(&axis.codes),
        n_cells: axis.n_bins(),
    });
    let mut booster = Booster::new(curves.collect(), splits, &target, params, context)?;
    let mut active: Vec<usize> = (0..axes.len()).filter(|&j| axes[j].varies()).collect();
    // Terms are visited in random orders, which must not depend on where a column stands in the table.
    let association = associations(&axes, &target, &weights, context)?;
    active.sort_by(|&a, &b| association[b].total_cmp(&association[a]));
    let mut outcome = booster.run(&active, params.learning_rate, PATIENCE, context)?;

    let curves = booster.average();
    let side = |j: usize| PairAxis::new(j, &axes[j], &curves[j], params.max_interaction_bins);
    let given: Vec<[PairAxis; 2]> = params.given_pairs.iter().map(|pair| pair.map(side)).collect();
    let sides =
        context.map(pairable(by_importance(&active, &axes, &curves), &axes, params), |j| Ok(side(j)))?;
    booster.learners.extend(given.iter().map(|[first, second]| Surface(first, second).into()));
    let pair_gains = add_pairs(&mut booster, &sides, &active, &weights, params.max_found_pairs, context)?;
    if booster.learners.len() > axes.len() {
        // The curves have fitted part of what the pairs explain, so all start again together.
        active.extend(axes.len()..booster.learners.len());
        booster.restore(&[], context)?;
        outcome = booster.run(&active, params.learning_rate, PATIENCE, context)?;
    }

    let held_weight: f64 = splits.iter().filter_map(|split| split.held_out).flatten().sum();
    booster.bags.drain(..splits.len() - params.n_averaged);
    let training_loss = |tables| {
        let mut losses = Vec::new();
        target.losses(&add_up(&tables, &booster.learners, &target), &mut losses);
        unit * dot(&losses, &weights) / sample.total_weight()
    };
    let report = FitReport {
        n_rounds: outcome.n_rounds,
        converged: outcome.converged,
        training_loss: training_loss(booster.average()),
        held_out_loss: unit * outcome.loss / held_weight,
        null_loss: training_loss(Vec::new()),
        held_out_null_loss: unit * booster.null_loss / held_weight,
        pair_gains,
    };
    let mut intercepts: Vec<f64> = target.start.iter().map(|start| start * scale).collect();
    let mean = booster.average();
    let tables = mean.iter().enumerate();
    let mut terms = Vec::from_iter(
        tables.map(|(j, table)| term(&booster, j, table, &axes, &weights, scale, &mut intercepts)),
    );
    intercepts.iter_mut().for_each(|intercept| *intercept += centre);

    active.retain(|&term| term < axes.len());
    let ranked = by_importance(&active, &axes, &mean);
    let in_bags = |j: usize| booster.bags.iter().map(|bag| &bag.tables[j][..]).collect();
    let curves = Vec::from_iter(ranked.iter().map(|&j| (&axes[j], in_bags(j))));
    let scores = add_up(&mean, &booster.learners, &target);
    let residuals =
        Residuals::new(&target, &weights, clusters, &scores, &booster.out_of_bag(&scores, &weights));
    for (&j, Correction { shifts, variances }) in ranked.iter().zip(residuals.corrections(&curves, context)?)
    {
        let is_seen = |at: usize| f64::from(axes[j].weights[at % axes[j].n_bins()] > 0.0);
        terms[j].biases = (0..shifts.len()).map(|at| -scale * shifts[at] * is_seen(at)).collect();
        terms[j].std_errors =
            (0..shifts.len()).map(|at| scale * variances[at].sqrt() * is_seen(at)).collect();
    }
    let AdditiveParams { ref has_labels, critical_value, .. } = *params;
    Ok((Additive { intercepts, terms, has_labels: has_labels.clone(), critical_value }, report))
}

/// For each column, the sum over its thresholds or levels of a score statistic against the target.
/// Single precision hides the order in which rows were summed.
fn associations(axes: &[Axis], target: &Target, weights: &[f64], context: &Context) -> Result<Vec<f32>> {
    let (start, mut rows) = (add_up(&Vec::new(), &[], target), Vec::new());
    let (mut totals, softmax) = (vec![0.0; axes.len()], target.softmax(&start));
    for score in 0..target.start.len() {
        let dispersion = target.residuals(&start, softmax.as_ref(), score, weights, &mut rows).dispersion;
        context.map(axes.iter().zip(&mut totals), |(axis, total)| {
            let (mut bins, mut cumulative) = (vec![Sums::default(); axis.n_bins()], Sums::default());
            sum_cells(&rows, axis.codes.iter().copied(), &mut bins);
            for (at, bin) in bins.into_iter().enumerate() {
                cumulative = if at < axis.positions.len() { cumulative.plus(bin) } else { bin };
                *total += cumulative.residual.powi(2) / (dispersion * cumulative.hessian + 1e-9);
            }
            Ok(())
        })?;
    }
    Ok(totals.into_iter().map(|total| total as f32).collect())
}

fn check(sample: Sample, splits: &[BagWeights], params: &AdditiveParams) -> Result<()> {
    let (n_rows, n_columns) = (sample.n_rows(), sample.table.n_columns());
    let is_whole =
        |split: &BagWeights| split.train.len() == n_rows && split.held_out.is_none_or(|w| w.len() == n_rows);
    ensure!(
        splits.iter().all(is_whole) && (1..=splits.len()).contains(&params.n_averaged),
        "cv does not match X"
    );
    ensure!(
        n_columns > 0 && params.directions.len() == n_columns && params.has_labels.len() == n_columns,
        "monotonic_cst does not match the {n_columns} columns of X"
    );
    ensure!(params.max_interaction_bins >= 2, "max_interaction_bins must be at least 2");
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
    let of_pair =
        |pair: &[usize; 2]| pair.iter().map(|&j| n_bins(j, params.max_interaction_bins)).sum::<f64>().powi(2);
    let cells =
        (0..n_columns).map(|j| n_bins(j, params.max_bins)).chain(params.given_pairs.iter().map(of_pair));
    let per_score = splits.len() as f64 * (6.0 * n_rows as f64 + 5.0 * cells.sum::<f64>());
    let bytes = 5.0 * n_rows as f64 * n_columns as f64 + 8.0 * per_score * params.loss.n_outputs() as f64;
    ensure_memory(bytes, "an additive model of this table")
}

/// `columns` by the mean size of their curves, the largest first.
fn by_importance(columns: &[usize], axes: &[Axis], curves: &[Vec<f64>]) -> Vec<usize> {
    let size = |j: usize| -> f64 {
        let weights = &axes[j].weights;
        let spread = |curve: &[f64]| {
            let mean = dot(curve, weights) / weights.iter().sum::<f64>();
            curve.iter().zip(weights).map(|(value, weight)| weight * (value - mean).abs()).sum::<f64>()
        };
        curves[j].chunks(weights.len()).map(spread).sum()
    };
    let mut sized = Vec::from_iter(columns.iter().map(|&j| (size(j), j)));
    sized.sort_by(|a, b| b.0.total_cmp(&a.0));
    sized.into_iter().map(|(_, j)| j).collect()
}

/// The `ranked` columns among which pairs are sought, ascending.
fn pairable(mut ranked: Vec<usize>, axes: &[Axis], params: &AdditiveParams) -> Vec<usize> {
    let is_readable = |axis: &Axis| !axis.positions.is_empty() || axis.edges.missing_bin() <= MOST_LEVELS;
    ranked.retain(|&j| params.max_found_pairs > 0 && params.directions[j] == 0 && is_readable(&axes[j]));
    ranked.truncate(MOST_SIDES);
    ranked.sort_unstable();
    ranked
}

/// One term from the mean of its bags' tables, without a band. Its own mean moves to `intercepts`.
fn term(
    booster: &Booster,
    index: usize,
    table: &[f64],
    axes: &[Axis],
    row_weights: &[f64],
    scale: f64,
    intercepts: &mut [f64],
) -> Term {
    let Learner { shapes, codes, n_cells } = &booster.learners[index];
    let (columns, edges) = match shapes {
        Shapes::Curve(_) => (vec![index], vec![axes[index].edges.clone()]),
        Shapes::Surface(Surface(a, b)) => {
            (vec![a.column, b.column], vec![a.axis.edges.clone(), b.axis.edges.clone()])
        }
    };
    let mut weights = vec![0.0; *n_cells];
    codes.iter().zip(row_weights).for_each(|(&cell, weight)| weights[cell as usize] += weight);
    let (total, mut values, mut at_new_label) = (weights.iter().sum::<f64>(), table.to_vec(), Vec::new());
    if intercepts.len() > 1 {
        // Only the differences between classes matter, so the classes are shown about their mean.
        for cell in 0..*n_cells {
            let common = values[cell..].iter().step_by(*n_cells).sum::<f64>() / intercepts.len() as f64;
            values[cell..].iter_mut().step_by(*n_cells).for_each(|value| *value -= common);
        }
    }
    for (values, intercept) in values.chunks_mut(*n_cells).zip(intercepts) {
        let mean = dot(values, &weights) / total;
        values.iter_mut().for_each(|value| *value = scale * (*value - mean));
        *intercept += scale * mean;
        at_new_label.push(if columns.len() == 1 { 0.0 } else { -scale * mean });
        if columns.len() == 1 && weights[n_cells - 1] == 0.0 {
            values[n_cells - 1] = 0.0;
        }
    }
    let direction = f64::from(booster.params.directions.get(index).copied().unwrap_or(0));
    for bin in 1..n_cells - 1 {
        // Steps keep the direction up to rounding, and the promise is exact.
        if direction * (values[bin] - values[bin - 1]) < 0.0 {
            values[bin] = values[bin - 1];
        }
    }
    weights.iter_mut().for_each(|weight| *weight *= booster.params.n_observations / total);
    let std_errors = vec![0.0; if columns.len() == 1 { values.len() } else { 0 }];
    Term { columns, edges, values, biases: Vec::new(), std_errors, weights, at_new_label }
}
