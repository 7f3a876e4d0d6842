//! A whole fit: binning, rounds, and the choice of how many to keep.

use super::Settings;
use super::booster::Booster;
use super::objective::Units;
use super::rows::BinnedRows;
use super::shard::Part;
use super::tally::Tally;
use crate::data::bins::learn_edges;
use crate::data::{Fold, Sample, Weights};
use crate::ensemble::{Member, TreeEnsemble};
use crate::runtime::{Context, chunks, ensure_memory};
use crate::{Result, ensure};

/// Rounds that each model runs between two looks at the held-out loss.
const ROUNDS_A_LOOK: usize = 10;
/// Progress is a fall by these shares of the present held-out loss and of the first.
const PROGRESS: (f64, f64) = (1e-3, 1e-6);
/// Patience grows to this share of the rounds so far, as progress slows.
const PATIENCE_SHARE: f64 = 0.15;

/// The rows that decide how many rounds to keep.
#[derive(Clone, Copy)]
pub enum Validation<'a> {
    /// A model is trained on each fold, apart from the one on all rows. Without folds, all rounds count.
    Folds(&'a [Fold<'a>]),
    Rows(Sample<'a>),
}

pub struct Boosted {
    pub model: TreeEnsemble,
    /// The mean loss after 0, 1, ... rounds, including those that were tried and not kept.
    pub training_loss: Vec<f64>,
    /// Empty without validation.
    pub held_out_loss: Vec<f64>,
    /// Whether the held-out loss had stopped falling.
    pub has_settled: bool,
    /// The gain of the kept splits on each column.
    pub gains: Vec<f64>,
}

pub fn fit(
    sample: Sample,
    validation: Validation,
    settings: &Settings,
    context: &Context,
) -> Result<Boosted> {
    let (folds, given) = match validation {
        Validation::Folds(folds) => (folds, None),
        Validation::Rows(rows) => (&[][..], Some(rows)),
    };
    settings.check(sample.table.n_columns())?;
    ensure!(sample.total_weight() > 0.0, "every sample_weight is zero");
    [sample].iter().chain(&given).try_for_each(|rows| settings.objective.check(rows.target))?;
    ensure_memory(bytes_needed(sample, folds.len() + 1, settings), "boosting")?;

    let units = settings.objective.units(sample.target, sample.weights);
    let edges = learn_edges(sample.table, sample.weights, settings.max_bins, context)?;
    let data = BinnedRows::new(sample, &edges, units, context)?;
    let given_data = given.map(|rows| BinnedRows::new(rows, &edges, units, context)).transpose()?;
    let no_weights = vec![0.0; given.map_or(0, |rows| rows.n_rows())];
    let fold_weights: Vec<_> =
        folds.iter().map(|fold| [fold.train, fold.test].map(|rows| sample.weights_within(rows))).collect();

    let mut parts = vec![Part { data: &data, training: sample.weights, held_out: None }];
    parts.extend(given.zip(given_data.as_ref()).map(|(rows, data)| Part {
        data,
        training: Weights(Some(&no_weights)),
        held_out: Some(rows.weights),
    }));
    let mut boosters = Vec::new();
    for [training, held_out] in &fold_weights {
        let (training, held_out) = (Weights(Some(training)), Some(Weights(Some(held_out))));
        boosters.push(Booster::new(
            settings,
            &[Part { data: &data, training, held_out }],
            1 + boosters.len(),
        ));
    }
    // Short data gives threads little to share, so its models run side by side. Long data saves the memory.
    let is_in_step = folds.is_empty() || data.shard_spans().count() == 1;
    if is_in_step {
        boosters.push(Booster::new(settings, &parts, 0));
    }
    let has_settled = train(&mut boosters, settings.n_rounds, settings.patience, context)?;
    let held_out_loss = held_out_loss(&boosters);
    if !is_in_step {
        boosters.clear();
        boosters.push(Booster::new(settings, &parts, 0));
        train(&mut boosters, held_out_loss.len().saturating_sub(1).max(1), settings.patience, context)?;
    }
    assemble(boosters.swap_remove(boosters.len() - 1), held_out_loss, has_settled, settings, units)
}

fn bytes_needed(sample: Sample, n_models: usize, settings: &Settings) -> f64 {
    const STATE_A_ROW: f64 = 60.0;
    let (n_rows, n_columns) = (sample.n_rows() as f64, sample.table.n_columns() as f64);
    let scores = 8.0 * settings.objective.n_outputs() as f64;
    let a_model = n_rows * (STATE_A_ROW + scores) + n_columns * Tally::BYTES_A_COLUMN as f64;
    2.0 * n_rows * n_columns + n_models as f64 * a_model
}

/// Runs all models in step, and says whether the held-out loss settled before the last round.
fn train(boosters: &mut [Booster], n_rounds: usize, patience: usize, context: &Context) -> Result<bool> {
    // A last pass only measures the loss.
    context.plan(n_rounds + 1);
    for rounds in chunks(0..n_rounds + 1, ROUNDS_A_LOOK) {
        context.map(boosters.iter_mut(), |booster| {
            rounds.clone().try_for_each(|round| booster.round(round < n_rounds, context))
        })?;
        context.advance(rounds.len());
        if has_settled(&held_out_loss(boosters), patience) {
            context.advance(n_rounds + 1 - rounds.end);
            return Ok(true);
        }
    }
    Ok(false)
}

/// The mean over every model's held-out rows, round by round.
fn held_out_loss(boosters: &[Booster]) -> Vec<f64> {
    let weight: f64 = boosters.iter().map(|booster| booster.weights[1]).sum();
    let n_rounds = if weight > 0.0 { boosters[0].losses.len() } else { 0 };
    (0..n_rounds)
        .map(|round| boosters.iter().map(|booster| booster.losses[round][1]).sum::<f64>() / weight)
        .collect()
}

fn has_settled(losses: &[f64], patience: usize) -> bool {
    let patience = patience.max((PATIENCE_SHARE * losses.len() as f64) as usize);
    if losses.len() <= patience {
        return false;
    }
    let (earlier, recent) = losses.split_at(losses.len() - patience);
    let least = |losses: &[f64]| losses.iter().copied().fold(f64::INFINITY, f64::min);
    least(earlier) - least(recent) <= PROGRESS.0 * least(earlier) + PROGRESS.1 * losses[0]
}

fn assemble(
    booster: Booster,
    held_out_loss: Vec<f64>,
    has_settled: bool,
    settings: &Settings,
    units: Units,
) -> Result<Boosted> {
    let (objective, n_columns) = (settings.objective, settings.directions.len());
    let best = (1..held_out_loss.len()).min_by(|&a, &b| held_out_loss[a].total_cmp(&held_out_loss[b]));
    let n_trees = best.unwrap_or(settings.n_rounds) * objective.n_outputs();
    let (mut members, mut gains) = (Vec::new(), vec![0.0; n_columns]);
    for (place, grown) in booster.trees.into_iter().take(n_trees).enumerate() {
        grown.gains.iter().for_each(|&(column, gain)| gains[column] += gain);
        members.push(Member { tree: grown.tree, first_output: place % objective.n_outputs() });
    }
    let ((offset, scale), factor) = (objective.score_units(units), objective.loss_factor(units));
    let base = booster.base.iter().map(|score| offset + scale * score).collect();
    Ok(Boosted {
        model: TreeEnsemble::new(n_columns, base, scale, members)?,
        training_loss: booster.losses.iter().map(|loss| factor * (loss[0] / booster.weights[0])).collect(),
        held_out_loss: held_out_loss.iter().map(|loss| factor * loss).collect(),
        has_settled,
        gains,
    })
}
