//! The rounds of a fit, and the choice of how many to keep.

use super::BoostingParams;
use super::booster::Booster;
use crate::Result;
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::runtime::{Context, chunks};
use crate::solve::boosting_loss::{TargetScale, quantile};

/// Rounds that each model runs between two looks at the held-out loss.
const ROUNDS_PER_CHECK: usize = 10;
/// Progress is a fall by these shares of the present held-out loss and of the first.
const PROGRESS: (f64, f64) = (1e-3, 1e-6);
/// Patience grows to this share of the rounds so far, as progress slows.
const PATIENCE_SHARE: f64 = 0.15;

pub struct BoostingFit {
    pub model: TreeEnsemble,
    /// The rounds that were kept. Their trees follow those of the linear start.
    pub n_rounds: usize,
    /// The mean loss after 0, 1, ... rounds, including those that were tried and not kept.
    pub training_loss: Vec<f64>,
    /// Empty without validation.
    pub held_out_loss: Vec<f64>,
    /// Whether the held-out loss had stopped falling.
    pub has_converged: bool,
    /// The gain of the kept splits on each column.
    pub gains: Vec<f64>,
    /// What calibration added to every prediction of a quantile.
    pub shift: Option<f64>,
}

/// What the held-out rows decided.
pub struct Selection {
    pub held_out_loss: Vec<f64>,
    has_converged: bool,
    n_rounds: usize,
    shift: Option<f64>,
}

/// Some rounds of one model.
pub type RunRounds<'s> = dyn Fn(&mut Booster) -> Result<()> + Sync + 's;

/// Runs all models in step, until the held-out loss converges. `in_parallel` runs a job on every model.
pub fn train(
    boosters: &mut [Booster],
    n_rounds: usize,
    params: &BoostingParams,
    context: &Context,
    in_parallel: impl Fn(&mut [Booster], &RunRounds) -> Result<()>,
) -> Result<Selection> {
    let mut selection = Selection { held_out_loss: Vec::new(), has_converged: false, n_rounds, shift: None };
    // A last pass only measures the loss.
    context.plan(n_rounds + 1);
    for rounds in chunks(0..n_rounds + 1, ROUNDS_PER_CHECK) {
        in_parallel(boosters, &|booster| {
            rounds.clone().try_for_each(|round| booster.round(round < n_rounds, context))
        })?;
        context.advance(rounds.len());
        selection.held_out_loss = held_out_loss(boosters);
        if params.patience.is_some_and(|patience| has_converged(&selection.held_out_loss, patience)) {
            context.advance(n_rounds + 1 - rounds.end);
            selection.has_converged = true;
            break;
        }
    }
    let losses = &selection.held_out_loss;
    let best = (1..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
    selection.n_rounds = params.patience.and(best).unwrap_or(n_rounds);
    if let Some(level) = params.loss.level_to_calibrate() {
        in_parallel(boosters, &|booster| {
            booster.find_residuals(selection.n_rounds, best.is_some(), context)
        })?;
        let mut residuals =
            Vec::from_iter(boosters.iter_mut().flat_map(|booster| booster.residuals.drain(..)));
        // A new residual falls below the k-th of n with probability k / (n + 1).
        let n: f64 = boosters.iter().map(|booster| booster.weights[usize::from(best.is_some())]).sum();
        selection.shift = Some(quantile(&mut residuals, (level + (level - 0.5) / n).clamp(0.0, 1.0)));
    }
    Ok(selection)
}

/// The mean over every model's held-out rows, round by round.
fn held_out_loss(boosters: &[Booster]) -> Vec<f64> {
    let weight: f64 = boosters.iter().map(|booster| booster.weights[1]).sum();
    let n_rounds = if weight > 0.0 { boosters[0].losses.len() } else { 0 };
    (0..n_rounds)
        .map(|round| boosters.iter().map(|booster| booster.losses[round][1]).sum::<f64>() / weight)
        .collect()
}

fn has_converged(losses: &[f64], patience: usize) -> bool {
    let patience = patience.max((PATIENCE_SHARE * losses.len() as f64) as usize);
    if losses.len() <= patience {
        return false;
    }
    let (earlier, recent) = losses.split_at(losses.len() - patience);
    let least = |losses: &[f64]| losses.iter().copied().fold(f64::INFINITY, f64::min);
    least(earlier) - least(recent) <= PROGRESS.0 * least(earlier) + PROGRESS.1 * losses[0]
}

pub fn assemble(
    booster: Booster,
    Selection { held_out_loss, has_converged, n_rounds, shift }: Selection,
    params: &BoostingParams,
    units: TargetScale,
) -> Result<BoostingFit> {
    let (loss, n_columns) = (params.loss, params.directions.len());
    let n_trees = n_rounds * loss.n_outputs();
    let (mut members, mut gains) = (Vec::new(), vec![0.0; n_columns]);
    let boosted = (0..loss.n_outputs()).cycle().zip(booster.trees).take(n_trees);
    for (first_output, grown) in booster.start_trees.into_iter().chain(boosted) {
        grown.gains.iter().for_each(|&(column, gain)| gains[column] += gain);
        members.push(Member { tree: grown.tree, first_output });
    }
    let TargetScale { score_shift: offset, score_factor: scale, loss_factor: factor, .. } = units;
    let base = booster.base.iter().map(|score| offset + scale * (score + shift.unwrap_or(0.0))).collect();
    Ok(BoostingFit {
        model: TreeEnsemble::new(n_columns, base, scale, members)?,
        n_rounds,
        training_loss: booster.losses.iter().map(|loss| factor * (loss[0] / booster.weights[0])).collect(),
        held_out_loss: held_out_loss.iter().map(|loss| factor * loss).collect(),
        has_converged,
        gains,
        shift: shift.map(|shift| scale * shift),
    })
}
