//! Sampled Shapley values against the average training row.
//!
//! A walk changes the average row into the explained one, a column at a time, and credits each
//! column with the change in the score. Any walk's credits add up exactly; sampling only decides
//! how interactions are shared.

use std::ops::Range;

use rand::seq::SliceRandom;
use serde::Deserialize;

use super::Network;
use super::layers::{BLOCK_ROWS, Pass};
use crate::data::{Rows, Table};
use crate::runtime::simd::{add_scaled, vectorised};
use crate::runtime::{Context, chunks, generator, zeros};
use crate::{Result, ensure};

#[derive(Debug, Clone, Deserialize)]
pub struct Sampling {
    /// The user's column of each term, ascending.
    pub owners: Vec<usize>,
    pub n_columns: usize,
    /// Random orders of the columns. Each is also walked backwards, which makes the values exact
    /// for interactions of two.
    pub n_orders: usize,
    pub seed: u64,
}

impl Network {
    /// The scores of the average row, and rows × columns × scores of shares.
    pub fn shares(
        &self,
        terms: &Table,
        rows: Rows,
        sampling: &Sampling,
        context: &Context,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        const TASK_ROWS: usize = 16;
        self.check_terms(terms)?;
        let Sampling { owners, n_columns, .. } = sampling;
        ensure!(
            owners.len() == terms.n_columns() && owners.is_sorted() && owners.last() < Some(n_columns),
            "the model's terms do not match its columns"
        );
        let terms_of =
            |column| owners.partition_point(|&j| j < column)..owners.partition_point(|&j| j <= column);
        let mut order: Vec<_> = (0..*n_columns).map(|column| (column, terms_of(column))).collect();
        let (mut walks, mut random) = (Vec::new(), generator(sampling.seed, 0));
        for _ in 0..sampling.n_orders {
            order.shuffle(&mut random);
            walks.extend([order.clone(), order.iter().rev().cloned().collect()]);
        }

        let mut pass = Pass::new(&self.architecture);
        let first = self.architecture.first_layer();
        pass.first_sums(1).copy_from_slice(&self.parameters[first.biases()]);
        pass.finish(&self.parameters);
        let base = pass.scores().next().expect("there is a row").to_vec();

        let width = n_columns * base.len();
        let mut all = zeros(rows.len(), width, "the explanation")?;
        context.map(
            chunks(0..rows.len(), TASK_ROWS).zip(all.chunks_mut(TASK_ROWS * width.max(1))),
            |(part, out)| {
                let (mut pass, mut inputs) = (Pass::new(&self.architecture), vec![0.0; owners.len()]);
                for (position, shares) in part.zip(out.chunks_mut(width)) {
                    self.read_inputs(terms, rows.part(position..position + 1), owners.len(), &mut inputs);
                    for walk in &walks {
                        context.check()?;
                        self.walk(walk, &inputs, &base, &mut pass, shares);
                    }
                    for (share, spread) in shares.iter_mut().zip(self.outputs.spreads.iter().cycle()) {
                        *share *= spread / walks.len() as f64;
                    }
                }
                Ok(())
            },
        )?;
        Ok((base.iter().enumerate().map(|(k, &score)| self.outputs.restore(k, score)).collect(), all))
    }

    /// Each step changes the first layer's sums by one column's terms, so a step costs no more
    /// for a wide table.
    fn walk(
        &self,
        order: &[(usize, Range<usize>)],
        inputs: &[f64],
        base: &[f64],
        pass: &mut Pass,
        shares: &mut [f64],
    ) {
        let first = self.architecture.first_layer();
        let weights = &self.parameters[first.weights()];
        let (mut sums, mut previous) = (self.parameters[first.biases()].to_vec(), base.to_vec());
        for steps in order.chunks(BLOCK_ROWS) {
            let block = pass.first_sums(steps.len());
            vectorised!(|| {
                for ((_, terms), row) in steps.iter().zip(block.chunks_mut(first.width)) {
                    for term in terms.clone() {
                        add_scaled(&mut sums, inputs[term], &weights[term * first.width..]);
                    }
                    row.copy_from_slice(&sums);
                }
            });
            pass.finish(&self.parameters);
            for ((column, _), scores) in steps.iter().zip(pass.scores()) {
                for (k, &score) in scores.iter().enumerate() {
                    shares[column * base.len() + k] += score - std::mem::replace(&mut previous[k], score);
                }
            }
        }
    }
}
