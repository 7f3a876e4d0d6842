//! A fitted network, and its scores in the user's units.

mod attribution;
pub(crate) mod layers;
pub(crate) mod product;

use serde::{Deserialize, Serialize};

use crate::data::{Layout, Rows, Table};
use crate::persist::Saved;
use crate::runtime::{Context, chunks, ensure_memory, zeros};
use crate::{Result, ensure};
pub use attribution::Sampling;
use layers::{Architecture, BLOCK_ROWS, Pass};
use product::Strided;

/// Inside the network a value is (value − centre) / spread, or 0 where the spread is 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scaling {
    #[serde(rename = "centres")]
    pub centres: Vec<f64>,
    #[serde(rename = "spreads")]
    pub spreads: Vec<f64>,
}

impl Scaling {
    /// Values this many spreads from the centre are held there, so that no score overflows.
    const FARTHEST: f64 = 1e100;

    pub(crate) fn standardise(&self, values: &mut [f64]) {
        for ((value, centre), &spread) in values.iter_mut().zip(&self.centres).zip(&self.spreads) {
            let scaled = ((*value - centre) / spread).clamp(-Self::FARTHEST, Self::FARTHEST);
            *value = if spread > 0.0 { scaled } else { 0.0 };
        }
    }

    pub(crate) fn restore(&self, index: usize, score: f64) -> f64 {
        self.centres[index] + self.spreads[index] * score
    }

    fn covers(&self, n_values: usize) -> bool {
        [&self.centres, &self.spreads].iter().all(|part| part.len() == n_values && all_finite(part))
    }
}

pub(crate) fn all_finite(values: &[f64]) -> bool {
    values.iter().all(|value| value.is_finite())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Network {
    #[serde(rename = "architecture")]
    pub(crate) architecture: Architecture,
    #[serde(rename = "parameters")]
    pub(crate) parameters: Vec<f64>,
    #[serde(rename = "inputs")]
    pub(crate) inputs: Scaling,
    #[serde(rename = "outputs")]
    pub(crate) outputs: Scaling,
}

impl Saved for Network {
    fn check(&self) -> Result<()> {
        let sizes = &self.architecture.sizes;
        ensure!(sizes.len() >= 2 && !sizes[1..].contains(&0), "a layer of the network has no units");
        ensure!(
            self.architecture.n_parameters() == self.parameters.len() as f64
                && all_finite(&self.parameters)
                && self.inputs.covers(sizes[0])
                && self.outputs.covers(sizes[sizes.len() - 1]),
            "the network's weights do not match its layers"
        );
        Ok(())
    }
}

impl Network {
    /// The inputs, the units of each hidden layer, and the scores.
    pub fn sizes(&self) -> &[usize] {
        &self.architecture.sizes
    }

    pub fn n_scores(&self) -> usize {
        self.outputs.centres.len()
    }

    pub fn n_parameters(&self) -> usize {
        self.parameters.len()
    }

    /// Each layer's weights (inputs × units) and biases, for inputs and scores in the user's units.
    pub fn unscaled_layers(&self) -> Vec<(Vec<f64>, Vec<f64>)> {
        let last = self.sizes().len() - 2;
        let each = self.architecture.layers().enumerate().map(|(l, layer)| {
            let rows = self.parameters[layer.weights()].chunks(layer.width);
            let mut weights: Vec<f64> = rows.flat_map(|row| &row[..layer.n_units]).copied().collect();
            let mut biases = self.parameters[layer.biases()][..layer.n_units].to_vec();
            for (at, weight) in weights.iter_mut().enumerate() {
                let (input, unit) = (at / layer.n_units, at % layer.n_units);
                if l == 0 {
                    let spread = self.inputs.spreads[input];
                    *weight = if spread > 0.0 { *weight / spread } else { 0.0 };
                    biases[unit] -= *weight * self.inputs.centres[input];
                }
                if l == last {
                    *weight *= self.outputs.spreads[unit];
                }
            }
            if l == last {
                biases
                    .iter_mut()
                    .enumerate()
                    .for_each(|(unit, bias)| *bias = self.outputs.restore(unit, *bias));
            }
            (weights, biases)
        });
        each.collect()
    }

    pub(crate) fn check_terms(&self, terms: &Table) -> Result<()> {
        let (given, needed) = (terms.n_columns(), self.architecture.n_inputs());
        ensure!(given == needed, "X has {given} terms, but the network has {needed} inputs");
        ensure_memory(self.architecture.pass_bytes(), "a pass through this network")
    }

    /// Writes the chosen rows' standardised inputs to `out`, a row every `stride` cells.
    pub(crate) fn read_inputs(&self, terms: &Table, rows: Rows, stride: usize, out: &mut [f64]) {
        terms.read_block(rows, Layout::RowMajor, stride, out);
        out.chunks_mut(stride.max(1)).for_each(|row| self.inputs.standardise(row));
    }

    /// Rows × scores.
    pub fn scores(&self, terms: &Table, context: &Context) -> Result<Vec<f64>> {
        const TASK_ROWS: usize = 8 * BLOCK_ROWS;
        self.check_terms(terms)?;
        let (n_inputs, n_scores) = (terms.n_columns(), self.n_scores());
        let mut all = zeros(terms.n_rows(), n_scores, "the predictions")?;
        let tasks = chunks(0..terms.n_rows(), TASK_ROWS).zip(all.chunks_mut(TASK_ROWS * n_scores));
        context.map(tasks, |(rows, out)| {
            let (mut pass, mut inputs) = (Pass::new(&self.architecture), Vec::new());
            for (rows, out) in chunks(rows, BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * n_scores)) {
                context.check()?;
                inputs.resize(rows.len() * n_inputs, 0.0);
                self.read_inputs(terms, rows.clone().into(), n_inputs, &mut inputs);
                pass.forward(&self.parameters, Strided::rows(&inputs, n_inputs), rows.len());
                for (out, scores) in out.chunks_mut(n_scores).zip(pass.scores()) {
                    (0..n_scores).for_each(|k| out[k] = self.outputs.restore(k, scores[k]));
                }
            }
            Ok(())
        })?;
        Ok(all)
    }
}
