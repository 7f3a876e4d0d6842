//! Epochs, and when to stop them.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::objective::{Examples, MOST_PARTS, Objective, TrainingSet, n_parts};
use super::optimiser::{Optimiser, Solver};
use super::quasi_newton::{self, QuasiNewton};
use crate::data::Fold;
use crate::persist::Saved;
use crate::predictor::network::layers::{Activation, Architecture};
use crate::predictor::network::{Network, Scaling, all_finite};
use crate::runtime::{Context, Generator, ensure_memory, generator};
use crate::{Result, ensure};

/// A loss this many times that of the random start has diverged.
const EXPLOSION: f64 = 1e6;

#[derive(Debug, Clone, Deserialize)]
pub struct NetworkParams {
    pub hidden_layer_sizes: Vec<usize>,
    pub activation: Activation,
    pub solver: Solver,
    pub alpha: f64,
    pub batch_size: usize,
    pub learning_rate: f64,
    pub momentum: f64,
    pub max_iter: usize,
    /// Training ends after `patience` epochs in which the loss has not fallen by `tol`.
    pub tol: f64,
    pub patience: usize,
    pub seed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Converged,
    OutOfEpochs,
    Diverged,
}

/// Losses are weighted means, of scaled targets, by epoch. An epoch that diverged has none.
#[derive(Debug, Clone, Serialize)]
pub struct History {
    pub training: Vec<f64>,
    pub validation: Vec<f64>,
    /// The epochs that the network has had.
    pub best_epoch: usize,
    pub stop_reason: StopReason,
}

/// One network in training.
struct Trainer<'a> {
    objective: Objective<'a>,
    rows: Vec<u32>,
    held_out: &'a [u32],
    parameters: Vec<f64>,
    optimiser: Optimiser,
    quasi_newton: QuasiNewton,
    random: Generator,
}

impl<'a> Trainer<'a> {
    fn new(
        examples: &'a Examples,
        start: &'a Network,
        rows: Vec<u32>,
        held_out: &'a [u32],
        alpha: f64,
        random: Generator,
    ) -> Self {
        let objective = Objective::new(examples, &start.architecture, &rows, alpha);
        let (parameters, optimiser) = (start.parameters.clone(), Optimiser::new(&start.parameters));
        Self {
            objective,
            rows,
            held_out,
            parameters,
            optimiser,
            quasi_newton: QuasiNewton::default(),
            random,
        }
    }

    /// The mean loss during one pass over the rows, or infinity if the weights have overflowed.
    fn epoch(&mut self, params: &NetworkParams, context: &Context) -> Result<f64> {
        if params.solver == Solver::Lbfgs {
            return self.quasi_newton.step(&mut self.parameters, &mut self.objective, &self.rows, context);
        }
        // Batches are of equal size: a short last one would take a full step on little evidence.
        let (n_rows, mut total) = (self.rows.len(), 0.0);
        let n_batches = n_rows.div_ceil(params.batch_size);
        if n_batches > 1 {
            self.rows.shuffle(&mut self.random);
        }
        context.in_short_steps(n_parts(n_rows / n_batches, self.parameters.len()), || -> Result<()> {
            for index in 0..n_batches {
                let batch = &self.rows[index * n_rows / n_batches..(index + 1) * n_rows / n_batches];
                let (loss, gradient) = self.objective.gradient(&self.optimiser.position, batch, context)?;
                self.optimiser.step(gradient, params, &mut self.parameters, n_batches);
                total += loss * batch.len() as f64;
            }
            Ok(())
        })?;
        Ok(if all_finite(&self.parameters) { total / n_rows as f64 } else { f64::INFINITY })
    }

    fn validation_loss(&mut self, context: &Context) -> Result<f64> {
        match self.held_out.is_empty() {
            true => Ok(0.0),
            false => self.objective.total_loss(&self.parameters, self.held_out, context),
        }
    }

    /// The mean loss of some rows at `parameters`, for the scale of the losses to come.
    fn sampled_loss(&mut self, parameters: &[f64], examples: &Examples, context: &Context) -> Result<f64> {
        let rows: Vec<u32> = self.rows.iter().copied().step_by(self.rows.len().div_ceil(4096)).collect();
        Ok(self.objective.total_loss(parameters, &rows, context)? / examples.total_weight(&rows))
    }
}

fn check(training_set: &TrainingSet, params: &NetworkParams) -> Result<()> {
    ensure!(params.batch_size > 0, "batch_size must be 1 or more");
    training_set.weights.check(training_set.terms.n_rows())
}

fn untrained(training_set: &TrainingSet, params: &NetworkParams, n_runs: usize) -> Result<Network> {
    let (n_inputs, n_scores) = (training_set.terms.n_columns(), training_set.outputs.centres.len());
    let sizes = [&[n_inputs][..], &params.hidden_layer_sizes, &[n_scores]].concat();
    ensure!(!sizes[1..].contains(&0), "hidden_layer_sizes must be 1 or more");
    let architecture = Architecture { sizes, activation: params.activation };
    let copies = 16 + if params.solver == Solver::Lbfgs { 2 * quasi_newton::MEMORY } else { 0 };
    let bytes =
        8.0 * architecture.n_parameters() * copies as f64 + architecture.pass_bytes() * MOST_PARTS as f64;
    ensure_memory(bytes * n_runs as f64, "a network of these hidden_layer_sizes")?;
    let parameters = architecture.random_parameters(&mut generator(params.seed, u64::MAX));
    let mut network = Network {
        architecture,
        parameters,
        inputs: training_set.inputs.clone(),
        outputs: training_set.outputs.clone(),
    };
    network.check()?;

    let first = network.architecture.first_layer();
    let drawn = network.parameters[first.weights()].to_vec();
    ensure!(training_set.input_order.iter().all(|&input| input < n_inputs), "input_order does not match X");
    for (weights, input) in drawn.chunks(first.width).zip(training_set.input_order) {
        network.parameters[first.weights()][input * first.width..][..first.width].copy_from_slice(weights);
    }
    // What does not vary has no weights, so that it can start to vary without a jump.
    for (row, &spread) in
        network.parameters[first.weights()].chunks_mut(first.width).zip(&training_set.inputs.spreads)
    {
        if spread == 0.0 {
            row.fill(0.0);
        }
    }
    let last = network.architecture.output_layer();
    for row in network.parameters[last.weights()].chunks_mut(last.width) {
        row.iter_mut()
            .zip(&training_set.outputs.spreads)
            .filter(|(_, spread)| **spread == 0.0)
            .for_each(|(w, _)| *w = 0.0);
    }
    network.parameters[last.biases()].copy_from_slice(&average_scores(
        training_set,
        last.n_units,
        last.width,
    ));
    Ok(network)
}

/// The scores that suit every row best, padded to `width`. Half a row keeps an absent class finite.
fn average_scores(training_set: &TrainingSet, n_scores: usize, width: usize) -> Vec<f64> {
    let mut scores = vec![0.0; width];
    if training_set.has_classes {
        let mut weights = vec![0.5; n_scores.max(2)];
        for (row, &class) in training_set.targets.iter().enumerate().take(training_set.terms.n_rows()) {
            weights.get_mut(class as usize).into_iter().for_each(|sum| *sum += training_set.weights.get(row));
        }
        let scored = &weights[weights.len() - n_scores..];
        scores.iter_mut().zip(scored).for_each(|(score, weight)| *score = (weight / weights[0]).ln());
    }
    scores
}

/// Trains on all rows. With `folds`, a network for each trains in step with it, and their
/// held-out loss chooses the epoch; otherwise the training loss does.
/// `order` lists the rows as batches are drawn from them.
pub fn fit(
    training_set: &TrainingSet,
    order: &[u32],
    folds: &[Fold],
    params: &NetworkParams,
    context: &Context,
) -> Result<(Network, History)> {
    check(training_set, params)?;
    let start = untrained(training_set, params, 1 + folds.len())?;
    let examples = Examples::new(training_set, &start, context)?;
    let mut ranks = vec![0; training_set.terms.n_rows()];
    ensure!(
        !order.is_empty() && order.iter().all(|&row| (row as usize) < ranks.len()),
        "order does not match X"
    );
    order.iter().enumerate().for_each(|(rank, &row)| ranks[row as usize] = rank);
    let in_order = |rows: &[u32]| {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| ranks[row as usize]);
        rows
    };
    let parts = [(order.to_vec(), &[][..])]
        .into_iter()
        .chain(folds.iter().map(|fold| (in_order(fold.train), fold.test)));
    let mut runs = Vec::from_iter(parts.zip(0..).map(|((rows, held_out), task)| {
        Trainer::new(&examples, &start, rows, held_out, params.alpha, generator(params.seed, task))
    }));
    let held_weight: f64 = folds.iter().map(|fold| examples.total_weight(fold.test)).sum();
    let starting_loss = runs[0].sampled_loss(&start.parameters, &examples, context)?.max(1.0);
    let is_convex =
        params.solver == Solver::Lbfgs && params.hidden_layer_sizes.is_empty() && folds.is_empty();

    // Until an epoch has ended well, the network predicts the average.
    let mut average = start.clone();
    average.parameters[start.architecture.output_layer().weights()].fill(0.0);
    let mut network = average.clone();
    let mut history =
        History { training: vec![], validation: vec![], best_epoch: 0, stop_reason: StopReason::OutOfEpochs };
    let (mut least, mut last_progress, mut progress_epoch) = (f64::INFINITY, f64::INFINITY, 0);
    context.plan(params.max_iter);
    for epoch in 1..=params.max_iter {
        let losses =
            context.map(&mut runs, |run| Ok((run.epoch(params, context)?, run.validation_loss(context)?)))?;
        context.advance(1);
        if !losses
            .iter()
            .all(|&(training, held_out)| training < EXPLOSION * starting_loss && held_out.is_finite())
        {
            history.stop_reason = StopReason::Diverged;
            break;
        }
        let mut watched = losses[0].0;
        history.training.push(watched);
        if !folds.is_empty() {
            watched = losses.iter().map(|loss| loss.1).sum::<f64>() / held_weight;
            history.validation.push(watched);
        }
        if watched < least || is_convex {
            (least, history.best_epoch) = (watched, epoch);
            network.parameters.copy_from_slice(&runs[0].parameters);
        }
        if watched < last_progress - params.tol || is_convex {
            (last_progress, progress_epoch) = (watched, epoch);
        }
        if epoch - progress_epoch >= params.patience || runs.iter().all(|run| run.quasi_newton.has_arrived) {
            history.stop_reason = StopReason::Converged;
            break;
        }
    }
    // Saturated units keep the loss finite even after the weights have diverged.
    let final_loss = runs[0].sampled_loss(&network.parameters, &examples, context)?;
    if final_loss > 2.0 * starting_loss || final_loss.is_nan() {
        (network, history.best_epoch, history.stop_reason) = (average, 0, StopReason::Diverged);
    }
    Ok((network, history))
}

/// One more epoch on new rows, and its loss; `None` if it diverged. Scaling stays as it is, but for
/// values that vary for the first time.
pub fn fit_further(
    network: Option<&Network>,
    optimiser: Option<&Optimiser>,
    training_set: &TrainingSet,
    params: &NetworkParams,
    context: &Context,
) -> Result<Option<(Network, Optimiser, f64)>> {
    check(training_set, params)?;
    ensure!(params.solver != Solver::Lbfgs, "partial_fit needs solver='adam' or 'sgd'");
    let mut network =
        network.map_or_else(|| untrained(training_set, params, 1), |network| Ok(network.clone()))?;
    adopt_spreads(&mut network.inputs, training_set.inputs);
    adopt_spreads(&mut network.outputs, training_set.outputs);
    let examples = Examples::new(training_set, &network, context)?;
    let rows = Vec::from_iter(0..training_set.terms.n_rows() as u32);
    let random = generator(params.seed, optimiser.map_or(0, |optimiser| optimiser.steps));
    let mut run = Trainer::new(&examples, &network, rows, &[], params.alpha, random);
    if let Some(optimiser) = optimiser {
        ensure!(optimiser.position.len() == network.parameters.len(), "the optimiser is of another network");
        run.optimiser = optimiser.clone();
    }
    let before = run.sampled_loss(&network.parameters, &examples, context)?.max(1.0);
    let loss = run.epoch(params, context)?;
    let Trainer { parameters, optimiser, mut objective, rows, .. } = run;
    let after = objective.total_loss(&parameters, &rows, context)? / examples.total_weight(&rows);
    network.parameters = parameters;
    Ok((loss + after < EXPLOSION * before).then_some((network, optimiser, loss)))
}

fn adopt_spreads(scaling: &mut Scaling, new: &Scaling) {
    let known = scaling.spreads.iter_mut().zip(&mut scaling.centres);
    for ((spread, centre), (new_spread, new_centre)) in known.zip(new.spreads.iter().zip(&new.centres)) {
        if *spread == 0.0 {
            (*spread, *centre) = (new_spread.hypot(new_centre - *centre), *new_centre);
        }
    }
}
