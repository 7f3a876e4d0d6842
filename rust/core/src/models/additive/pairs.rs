//! Finding the few pairs that clearly lower held-out loss.

use super::averaging::{CandidateShapes, Sums};
use super::bag::{add_up, sum_cells};
use super::boost::Booster;
use super::surface::{PairAxis, Surface};
use crate::Result;
use crate::runtime::Context;

/// After the first ranking, only this many pairs are ranked again as others join the model.
const SHORTLIST: usize = 64;
/// The search ends when this many pairs have been tried in vain.
const MOST_FAILURES: usize = 6;
/// A trial only has to show a gain, so it takes larger steps and stops sooner than the fit.
const TRIAL_RATE: f64 = 0.5;
const TRIAL_PATIENCE: usize = 5;
/// A pair that takes away a smaller share of the loss is not worth reading, however certain.
const LEAST_GAIN: f64 = 0.002;

/// Adds up to `most` pairs to a boosted model, one at a time, and returns the share of held-out
/// loss that each took away. `order` lists the columns as they are boosted.
pub fn add_pairs<'a>(
    booster: &mut Booster<'a>,
    sides: &'a [PairAxis],
    order: &[usize],
    weights: &[f64],
    most: usize,
    context: &Context,
) -> Result<Vec<f64>> {
    let later = |(index, first)| sides[index + 1..].iter().map(move |second| Surface(first, second));
    let mut candidates: Vec<Surface> = sides.iter().enumerate().flat_map(later).collect();
    // The best of many pairs of noise also lowers the loss of the rows that chose it, so more
    // candidates need more evidence.
    let least_evidence = 0.5 * (candidates.len() as f64).ln();
    let (mut gains, mut n_failures) = (Vec::new(), 0);
    while gains.len() < most && n_failures < MOST_FAILURES {
        let mut ranked = rank(booster, &candidates, weights, context)?;
        ranked.truncate(SHORTLIST);
        let Some(&(_, surface)) = ranked.first().filter(|(evidence, _)| *evidence > least_evidence) else {
            break;
        };
        candidates = ranked[1..].iter().map(|&(_, surface)| surface).collect();
        match try_pair(booster, surface, order, context)? {
            Some(gain) => gains.push(gain),
            None => n_failures += 1,
        }
    }
    Ok(gains)
}

/// The pairs by the evidence for them in the model's residuals, strongest first.
fn rank<'a>(
    booster: &Booster,
    candidates: &[Surface<'a>],
    weights: &[f64],
    context: &Context,
) -> Result<Vec<(f64, Surface<'a>)>> {
    let scores = add_up(&booster.average(), &booster.learners, booster.target);
    let (mut ranked, mut rows) =
        (Vec::from_iter(candidates.iter().map(|&surface| (f64::NEG_INFINITY, surface))), Vec::new());
    let softmax = booster.target.softmax(&scores);
    for score in 0..booster.target.start.len() {
        let noise = booster.target.residuals(&scores, softmax.as_ref(), score, weights, &mut rows);
        context.map(ranked.chunks_mut(8), |ranked| {
            let mut candidate_shapes = CandidateShapes::default();
            for (best, surface) in ranked {
                let mut sums = vec![Sums::default(); surface.n_cells()];
                sum_cells(&rows, surface.codes(), &mut sums);
                *best = best.max(surface.evidence(&sums, noise, &mut candidate_shapes));
            }
            Ok(())
        })?;
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(ranked)
}

/// Boosts a pair with its two curves, and keeps it if held-out loss clearly falls.
fn try_pair<'a>(
    booster: &mut Booster<'a>,
    surface: Surface<'a>,
    order: &[usize],
    context: &Context,
) -> Result<Option<f64>> {
    let (without, target) = (booster.snapshot(), booster.target);
    let before: Vec<Vec<f64>> = booster.bags.iter_mut().map(|bag| bag.losses(target).to_vec()).collect();
    let mut active = [surface.0.column, surface.1.column, booster.learners.len()];
    active[..2].sort_by_key(|column| order.iter().position(|other| other == column));
    booster.learners.push(surface.into());
    booster.restore(&without, context)?;
    let outcome = booster.run(&active, TRIAL_RATE, TRIAL_PATIENCE, context)?;

    let (mut fall, mut squares, mut weight) = (0.0, 0.0, 0.0);
    for (bag, before) in booster.bags.iter_mut().zip(&before) {
        let weights = bag.split.held_out.unwrap_or_default();
        for ((row_weight, before), after) in weights.iter().zip(before).zip(bag.losses(target)) {
            fall += row_weight * (before - after);
            squares += row_weight * (before - after).powi(2);
            weight += row_weight;
        }
    }
    let std_error = (squares - fall * fall / weight).max(0.0).sqrt();
    let gain = fall / (outcome.loss + fall);
    if fall > 2.0 * std_error && fall > LEAST_GAIN * booster.reference_loss(outcome.loss) {
        return Ok(Some(gain));
    }
    booster.learners.pop();
    booster.restore(&without, context)?;
    Ok(None)
}
