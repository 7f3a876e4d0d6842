//! The fit of the linear start, by Nesterov's accelerated gradient descent with early stopping.
//!
//! Stopping after t steps shrinks the coefficients much as a ridge penalty in proportion to 1/t² does, so
//! one run passes every penalty, and held-out rows choose among them. All models take steps of one fixed
//! size. Unlike those of a line search, such steps do not magnify rounding errors.
//!
//! A ridge penalty suits many weak columns, but not a few strong ones among many unrelated ones. So the run
//! is repeated with each column's steps in proportion to the size of its last effect, which tends towards
//! the lasso, for as long as the held-out loss falls.

use super::basis::{Basis, add_effects, sum_by_bin, weights_by_bin};
use crate::Result;
use crate::models::boosting::rows::{RowParams, Totals};
use crate::models::boosting::scores::Scores;
use crate::models::boosting::shards::Part;
use crate::runtime::Context;
use crate::runtime::simd::{sum, vectorised};
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};

/// The steps after which the held-out loss is read. Each about halves the penalty.
const CHECKS: [usize; 14] = [2, 4, 6, 9, 13, 19, 27, 38, 54, 76, 108, 152, 215, 304];
/// Progress is a fall by this share of the held-out loss, within this many checks.
const PROGRESS: (f64, usize) = (3e-4, 2);
/// Momentum makes the training loss ripple by less than this share of its fall. More means divergence.
const RIPPLE: f64 = 0.1;
const MOST_HALVINGS: i32 = 20;
const MOST_RUNS: usize = 4;
/// A further run counts if it removes this share of the held-out loss.
const LEAST_GAIN_OF_A_RUN: f64 = 0.005;

/// One model's rows, and how far its descent has come.
pub struct Descent<'a> {
    basis: &'a Basis,
    /// With their scores, and the values of those before any effect, by output.
    parts: Vec<(&'a Part<'a>, Scores<'a>, Vec<Vec<f64>>)>,
    n_outputs: usize,
    n_evaluations: usize,
    /// Multiplies each column's steps.
    scales: Vec<f64>,
    /// The present effects, and the last ones without momentum.
    effects: Vec<f64>,
    previous: Vec<f64>,
    /// Both at the present effects.
    totals: Totals,
    slopes: Vec<f64>,
    /// In training.
    first_loss: f64,
    least_loss: f64,
}

impl<'a> Descent<'a> {
    pub fn new(basis: &'a Basis, parts: &'a [Part<'a>], loss: BoostingLoss, units: TargetScale) -> Self {
        let (base, n_outputs) = (loss.best_constant(parts[0].targets.in_training(units)), loss.n_outputs());
        let row_params = RowParams { loss, units, base, row_share: 1.0, seed: 0 };
        let with_scores = |part: &'a Part<'a>| {
            let scores = Scores::new(part.targets.within(0..part.targets.target.len()), &row_params);
            let first = (0..n_outputs).map(|output| scores.of_output(output).clone()).collect();
            (part, scores, first)
        };
        Self {
            basis,
            parts: parts.iter().map(with_scores).collect(),
            n_outputs,
            n_evaluations: 0,
            scales: vec![1.0; basis.edges.len()],
            effects: Vec::new(),
            previous: Vec::new(),
            totals: Totals::default(),
            slopes: Vec::new(),
            first_loss: 0.0,
            least_loss: 0.0,
        }
    }

    /// The totals at these effects, and the training rows' slopes summed by bin.
    pub fn evaluate(&mut self, effects: &[f64]) -> (Totals, Vec<f64>) {
        let (basis, mut totals, mut sums) = (self.basis, Totals::default(), vec![0.0; effects.len()]);
        self.n_evaluations += 1;
        for (part, scores, first) in &self.parts {
            let columns =
                || (0..basis.edges.len()).map(|column| (column, part.data.by_column.column(column)));
            for (output, first) in first.iter().enumerate() {
                let (mut scores, intercept) = (scores.of_output(output), effects[basis.intercept(output)]);
                scores.iter_mut().zip(first).for_each(|(score, first)| *score = first + intercept);
                for (column, codes) in columns() {
                    add_effects(codes, &effects[basis.bins(column, output)], &mut scores);
                }
            }
            let mut weighted = vec![0.0; scores.n_rows()];
            for output in 0..self.n_outputs {
                let mut keep = |rows: std::ops::Range<usize>, slopes: &[f64], _: &[f64]| {
                    for (row, slope) in rows.zip(slopes) {
                        weighted[row] = slope * part.targets.training_weight(row);
                    }
                };
                totals = totals + vectorised!(|| scores.differentiate(self.n_evaluations, output, &mut keep));
                sums[basis.intercept(output)] += sum(&weighted);
                for (column, codes) in columns() {
                    sum_by_bin(codes, &weighted, &mut sums[basis.bins(column, output)]);
                }
            }
        }
        (totals, sums)
    }

    /// Of the training rows.
    pub fn weights_by_bin(&self, column: usize) -> Vec<f64> {
        weights_by_bin(self.parts[0].0, column)
    }

    fn restart(&mut self) {
        self.previous = vec![0.0; self.basis.intercept(self.n_outputs - 1) + 1];
        self.move_to(self.previous.clone());
        (self.first_loss, self.least_loss) = (self.totals.losses[0], self.totals.losses[0]);
    }

    fn move_to(&mut self, effects: Vec<f64>) {
        (self.totals, self.slopes) = self.evaluate(&effects);
        self.effects = effects;
    }

    /// Takes step `number`, and says whether the descent is still stable.
    fn step(&mut self, number: usize, size: f64) -> bool {
        let (mut effects, momentum) =
            (std::mem::take(&mut self.effects), number as f64 / (number as f64 + 3.0));
        self.basis.step(&mut effects, size, &self.scales, &self.slopes);
        for (effect, previous) in effects.iter_mut().zip(&mut self.previous) {
            (*previous, *effect) = (*effect, *effect + momentum * (*effect - *previous));
        }
        self.move_to(effects);
        let loss = self.totals.losses[0];
        self.least_loss = self.least_loss.min(loss);
        loss <= self.least_loss + RIPPLE * (self.first_loss - self.least_loss) + 1e-9 * self.first_loss
    }
}

/// Each model's effects where the held-out loss was least, unless that was with no effects.
pub fn descend(descents: &mut [Descent], context: &Context) -> Result<Option<Vec<Vec<f64>>>> {
    let mut best: Option<Checkpoint> = None;
    for _ in 0..MOST_RUNS {
        let to_beat =
            best.as_ref().map_or(f64::INFINITY, |best| best.held_out_loss * (1.0 - LEAST_GAIN_OF_A_RUN));
        let Some(found) = run(descents, context)?.filter(|found| found.held_out_loss < to_beat) else {
            break;
        };
        for (descent, effects) in descents.iter_mut().zip(&found.effects) {
            descent.scales = descent.basis.relative_sizes(effects);
        }
        best = Some(found);
    }
    Ok(best.map(|best| best.effects))
}

struct Checkpoint {
    held_out_loss: f64,
    /// By model.
    effects: Vec<Vec<f64>>,
}

/// The best checkpoint of one run from no effects, if any is better than those.
fn run(descents: &mut [Descent], context: &Context) -> Result<Option<Checkpoint>> {
    let held_out_loss = |descents: &[Descent]| descents.iter().map(|each| each.totals.losses[1]).sum::<f64>();
    'sizes: for n_halvings in 0..MOST_HALVINGS {
        descents.iter_mut().for_each(Descent::restart);
        // This size would be right for the first model, if its terms were uncorrelated.
        let size = 0.5f64.powi(n_halvings) * descents[0].n_outputs as f64 / descents[0].totals.curvature;
        let (mut least_losses, mut best, mut n_taken) = (vec![held_out_loss(descents)], None, 0);
        for n_steps in CHECKS {
            let are_stable = context.map(&mut *descents, |descent| {
                Ok((n_taken..n_steps).all(|number| context.check().is_ok() && descent.step(number, size)))
            })?;
            context.check()?;
            if are_stable.contains(&false) {
                continue 'sizes;
            }
            let (loss, least) = (held_out_loss(descents), least_losses[least_losses.len() - 1]);
            if loss < least * (1.0 - 1e-9) {
                let effects = descents.iter().map(|descent| descent.effects.clone()).collect();
                best = Some(Checkpoint { held_out_loss: loss, effects });
            }
            least_losses.push(least.min(loss));
            n_taken = n_steps;
            let earlier = least_losses.iter().rev().nth(PROGRESS.1);
            if earlier.is_some_and(|earlier| least.min(loss) >= earlier * (1.0 - PROGRESS.0)) {
                break;
            }
        }
        return Ok(best);
    }
    Ok(None)
}
