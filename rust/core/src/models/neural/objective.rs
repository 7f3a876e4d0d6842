//! What training minimises: the weighted mean loss, plus alpha · Σ weight² / (2 · total weight).

use super::stored::StoredRows;
use crate::data::{Table, Weights};
use crate::family::{Logistic, Loss, Squared, softmax};
use crate::predictor::network::layers::{Architecture, BLOCK_ROWS, Layer, Pass};
use crate::predictor::network::product::{Aligned, Strided};
use crate::predictor::network::{Network, Scaling};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::{Result, ensure};

/// Below this many products, a part of a batch is not worth handing to a thread.
const PART_WORK: usize = 1 << 18;
pub const MOST_PARTS: usize = 8;

/// Rows to learn from.
#[derive(Debug, Clone)]
pub struct TrainingSet<'a> {
    pub terms: &'a Table<'a>,
    /// Rows × outputs, or one class code for each row.
    pub targets: &'a [f64],
    pub weights: Weights<'a>,
    pub has_classes: bool,
    /// The terms' and the scores' scaling, as these rows suggest it.
    pub inputs: &'a Scaling,
    pub outputs: &'a Scaling,
    /// The order in which the terms draw their first weights.
    pub input_order: &'a [usize],
}

/// Standardised rows: inputs, targets, weight.
pub struct Examples {
    rows: StoredRows,
    stride: usize,
    n_inputs: usize,
    has_classes: bool,
}

impl Examples {
    pub fn new(training_set: &TrainingSet, network: &Network, context: &Context) -> Result<Self> {
        network.check_terms(training_set.terms)?;
        let (n_rows, n_inputs) = (training_set.terms.n_rows(), training_set.terms.n_columns());
        let n_targets = if training_set.has_classes { 1 } else { network.n_scores() };
        let is_class = |code: &f64| (0.0..network.n_scores().max(2) as f64).contains(code);
        ensure!(
            n_rows > 0
                && training_set.targets.len() == n_rows * n_targets
                && (!training_set.has_classes || training_set.targets.iter().all(is_class)),
            "y does not match the {n_rows} rows of X and the network's {n_targets} outputs"
        );
        let stride = n_inputs + n_targets + 1;
        let mut usual = vec![0.0; stride];
        network.inputs.standardise(&mut usual);
        usual[stride - 1] = 1.0;
        let write = |rows: std::ops::Range<usize>, cells: &mut [f64]| {
            network.read_inputs(training_set.terms, rows.clone().into(), stride, cells);
            for (row, cells) in rows.zip(cells.chunks_mut(stride)) {
                let targets = &mut cells[n_inputs..stride - 1];
                targets.copy_from_slice(&training_set.targets[row * n_targets..][..n_targets]);
                if !training_set.has_classes {
                    network.outputs.standardise(targets);
                }
                cells[stride - 1] = training_set.weights.get(row);
            }
        };
        let rows = StoredRows::new(n_rows, usual, write, context)?;
        Ok(Self { rows, stride, n_inputs, has_classes: training_set.has_classes })
    }

    pub fn total_weight(&self, rows: &[u32]) -> f64 {
        rows.iter().map(|&row| self.rows.last_cell(row)).sum()
    }

    /// One row's weighted loss. Its scores become that loss's gradient, times `factor`.
    #[inline(always)]
    fn loss_and_gradient(&self, example: &[f64], scores: &mut [f64], factor: f64) -> f64 {
        let (targets, weight) = (&example[self.n_inputs..self.stride - 1], example[self.stride - 1]);
        let mut loss = 0.0;
        if self.has_classes && scores.len() > 1 {
            let class = targets[0] as usize;
            loss = -scores[class] + softmax(scores);
            scores[class] -= 1.0;
        } else {
            for (score, &target) in scores.iter_mut().zip(targets) {
                let point =
                    if self.has_classes { Logistic.at(*score, target) } else { Squared.at(*score, target) };
                loss += point.value;
                *score = point.gradient;
            }
        }
        scores.iter_mut().for_each(|score| *score *= weight * factor);
        weight * loss
    }
}

/// How many threads can share a batch: a power of two, which they mostly divide evenly.
pub fn n_parts(n_rows: usize, n_parameters: usize) -> usize {
    1 << (n_rows * n_parameters / PART_WORK).min(n_rows / 48).clamp(1, MOST_PARTS).ilog2()
}

struct Worker {
    pass: Pass,
    block: Vec<f64>,
    gradient: Aligned,
}

pub struct Objective<'a> {
    examples: &'a Examples,
    architecture: &'a Architecture,
    layers: Vec<Layer>,
    mean_weight: f64,
    penalty: f64,
    workers: Vec<Worker>,
}

impl<'a> Objective<'a> {
    pub fn new(examples: &'a Examples, architecture: &'a Architecture, rows: &[u32], alpha: f64) -> Self {
        let total = examples.total_weight(rows);
        let (mean_weight, penalty) = (total / rows.len() as f64, alpha / total);
        let layers = architecture.layers().collect();
        Self { examples, architecture, layers, mean_weight, penalty, workers: Vec::new() }
    }

    /// The weighted sum of the rows' losses.
    pub fn total_loss(&mut self, parameters: &[f64], rows: &[u32], context: &Context) -> Result<f64> {
        self.visit(parameters, rows, false, context)
    }

    /// The mean loss and the objective's gradient. On a batch of the rows, both are unbiased estimates.
    pub fn gradient(
        &mut self,
        parameters: &[f64],
        batch: &[u32],
        context: &Context,
    ) -> Result<(f64, &[f64])> {
        let loss = self.visit(parameters, batch, true, context)? / (self.mean_weight * batch.len() as f64);
        let gradient = &mut self.workers[0].gradient;
        for layer in &self.layers {
            vectorised!(|| add_scaled(
                &mut gradient[layer.weights()],
                self.penalty,
                &parameters[layer.weights()]
            ));
        }
        Ok((loss, gradient))
    }

    pub fn penalty_at(&self, parameters: &[f64]) -> f64 {
        let weights = self.layers.iter().map(|layer| &parameters[layer.weights()]);
        0.5 * self.penalty * weights.map(|weights| dot(weights, weights)).sum::<f64>()
    }

    fn visit(&mut self, parameters: &[f64], rows: &[u32], backward: bool, context: &Context) -> Result<f64> {
        let parts = rows.chunks(rows.len().div_ceil(n_parts(rows.len(), parameters.len())));
        let (n_parts, examples) = (parts.len(), self.examples);
        while self.workers.len() < n_parts {
            let pass = Pass::new(self.architecture);
            self.workers.push(Worker { pass, block: Vec::new(), gradient: Aligned::default() });
        }
        let factor = 1.0 / (self.mean_weight * rows.len() as f64);
        let work = |(rows, worker): (&[u32], &mut Worker)| {
            let Worker { pass, block, gradient } = worker;
            gradient.resize(if backward { parameters.len() } else { 0 });
            gradient.fill(0.0);
            let mut loss = 0.0;
            for rows in rows.chunks(BLOCK_ROWS) {
                context.check()?;
                examples.rows.gather(rows, block);
                let inputs = Strided::rows(block, examples.stride);
                pass.forward(parameters, inputs, rows.len());
                for (example, scores) in block.chunks_exact(examples.stride).zip(pass.scores()) {
                    loss += examples.loss_and_gradient(example, scores, factor);
                }
                if backward {
                    pass.backward(parameters, inputs, gradient);
                }
            }
            Ok(loss)
        };
        if n_parts == 1 {
            return work((rows, &mut self.workers[0]));
        }
        let losses = context.map(parts.zip(&mut self.workers), work)?;
        let (first, others) = self.workers[..n_parts].split_at_mut(1);
        others.iter().for_each(|other| add_scaled(&mut first[0].gradient, 1.0, &other.gradient));
        Ok(losses.iter().sum())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::predictor::network::layers::Activation::{Relu, Sigmoid, Tanh};
    use crate::runtime::generator;

    /// Returns the largest gap between the gradient and central differences, over some parameters.
    fn gradient_error(architecture: &Architecture, has_classes: bool, n_rows: u32, seed: u64) -> f64 {
        const STEP: f64 = 1e-6;
        let (mut random, context) = (generator(seed, 0), &Context::serial());
        let (n_inputs, n_scores) = (architecture.n_inputs(), architecture.output_layer().n_units);
        let stride = n_inputs + if has_classes { 1 } else { n_scores } + 1;
        let mut cells: Vec<f64> =
            (0..n_rows as usize * stride).map(|_| random.random_range(-2.0..2.0)).collect();
        for row in cells.chunks_mut(stride) {
            row[stride - 1] = random.random_range(0.1..3.0);
            if has_classes {
                row[n_inputs] = random.random_range(0..n_scores.max(2)) as f64;
            }
        }
        let (examples, rows) = (
            Examples { rows: StoredRows::Whole { cells, stride }, stride, n_inputs, has_classes },
            Vec::from_iter(0..n_rows),
        );
        let mut objective = Objective::new(&examples, architecture, &rows, 0.7);
        let parameters = architecture.random_parameters(&mut random);
        let gradient = objective.gradient(&parameters, &rows, context).unwrap().1.to_vec();
        let mut value = |at: usize, step: f64| {
            let mut moved = parameters.clone();
            moved[at] += step;
            let loss = objective.total_loss(&moved, &rows, context).unwrap();
            loss / examples.total_weight(&rows) + objective.penalty_at(&moved)
        };
        let checked = (0..parameters.len()).step_by(1 + parameters.len() / 1000 * 50);
        let gaps = checked.map(|at| (value(at, STEP) - value(at, -STEP)) / (2.0 * STEP) - gradient[at]);
        gaps.fold(0.0, |largest, gap| largest.max(gap.abs()))
    }

    #[test]
    fn gradients_match_finite_differences() {
        for seed in 0..72 {
            let mut random = generator(seed, 1);
            let mut sizes: Vec<usize> = (0..=seed % 4).map(|_| random.random_range(1..12)).collect();
            sizes.push(random.random_range(1..5));
            let architecture = Architecture { sizes, activation: [Relu, Tanh, Sigmoid][seed as usize % 3] };
            let error = gradient_error(&architecture, seed / 12 % 2 == 0, random.random_range(1..30), seed);
            // Rounding in the differences is about 1e-16 / 1e-6 of the loss.
            assert!(error < 1e-7, "{architecture:?}: {error}");
        }
    }

    #[test]
    fn so_do_those_of_a_batch_in_several_blocks_and_parts() {
        let architecture = Architecture { sizes: vec![20, 60, 40, 3], activation: Tanh };
        assert!(gradient_error(&architecture, true, 900, 0) < 1e-7);
    }
}
