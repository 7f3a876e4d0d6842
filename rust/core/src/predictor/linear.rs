//! A fitted linear model's scores, and each column's share of them.

use crate::data::{Indicators, Table};
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::runtime::{Context, chunks, zeros};
use crate::{Result, ensure};

const BLOCK_ROWS: usize = 1024;
const BAND_ROWS: usize = 16;

/// score = intercept + Σ coefficient · term, for each of several outputs.
#[derive(Debug, Clone, Copy)]
pub struct Linear<'a> {
    pub intercepts: &'a [f64],
    /// Outputs × terms.
    pub coefficients: &'a [f64],
}

impl Linear<'_> {
    fn check(&self, terms: &Table) -> Result<()> {
        let expected = self.intercepts.len() * terms.n_columns();
        ensure!(
            !self.intercepts.is_empty() && self.coefficients.len() == expected,
            "the model's coefficients do not match the {} terms of X",
            terms.n_columns()
        );
        Ok(())
    }

    fn output(&self, index: usize) -> &[f64] {
        let n_terms = self.coefficients.len() / self.intercepts.len();
        &self.coefficients[index * n_terms..][..n_terms]
    }

    /// Outputs × rows.
    pub fn scores(&self, terms: &Table, context: &Context) -> Result<Vec<f64>> {
        self.check(terms)?;
        let n_rows = terms.n_rows();
        let mut scores = zeros(n_rows, self.intercepts.len(), "the prediction")?;
        // A sparse column is searched once a block, so its blocks are long.
        let block_rows = if terms.is_sparse() { 64 * BLOCK_ROWS } else { BLOCK_ROWS };
        let (labels, numbers) = if terms.has_whole_rows() { Default::default() } else { terms.indicators() };
        for (output, scores) in scores.chunks_mut(n_rows.max(1)).enumerate() {
            context.map(scores.chunks_mut(block_rows).enumerate(), |(block, scores)| {
                vectorised!(|| sum_terms(
                    terms,
                    (&labels, &numbers),
                    self.output(output),
                    block * block_rows,
                    scores
                ));
                scores.iter_mut().for_each(|score| *score += self.intercepts[output]);
                Ok(())
            })?;
        }
        Ok(scores)
    }

    /// Rows × columns × outputs: coefficient · (term − its training mean), summed over the terms
    /// that `owners` assigns to each of the user's `n_columns`.
    pub fn contributions(
        &self,
        terms: &Table,
        means: &[f64],
        owners: &[usize],
        n_columns: usize,
        context: &Context,
    ) -> Result<Vec<f64>> {
        self.check(terms)?;
        ensure!(
            means.len() == terms.n_columns()
                && owners.len() == means.len()
                && owners.iter().all(|&j| j < n_columns),
            "the model's terms do not match its columns"
        );
        let n_outputs = self.intercepts.len();
        let width = n_columns * n_outputs;
        let mut values = zeros(terms.n_rows(), width, "the explanation")?;
        let blocks = chunks(0..terms.n_rows(), 256).zip(values.chunks_mut((256 * width).max(1)));
        let (labels, numbers) = terms.indicators();
        context.map(blocks, |(rows, values)| {
            let (mut cells, mut slots) = (vec![0.0; rows.len()], Vec::new());
            for label in &labels {
                label.read(rows.clone().into(), &mut slots);
                for output in 0..n_outputs {
                    let (own, coefficients) = (label.terms.clone(), self.output(output));
                    let (by_slot, place) =
                        (label.scores_by_slot(coefficients), owners[own.start] * n_outputs + output);
                    let at_means = dot(&coefficients[own.clone()], &means[own]);
                    for (row, &slot) in values.chunks_mut(width).zip(&slots) {
                        row[place] += by_slot[slot as usize] - at_means;
                    }
                }
            }
            for &term in &numbers {
                terms.column(term).read(rows.clone(), &mut cells);
                for output in 0..n_outputs {
                    let (coefficient, place) = (self.output(output)[term], owners[term] * n_outputs + output);
                    for (row, cell) in values.chunks_mut(width).zip(&cells) {
                        row[place] += coefficient * (cell - means[term]);
                    }
                }
            }
            Ok(())
        })?;
        Ok(values)
    }
}

#[inline(always)]
fn sum_terms(
    terms: &Table,
    (labels, numbers): (&[Indicators], &[usize]),
    coefficients: &[f64],
    first_row: usize,
    sums: &mut [f64],
) {
    let (rows, width) = (first_row..first_row + sums.len(), coefficients.len());
    if terms.has_whole_rows() {
        let mut room = Vec::new();
        for (band, sums) in chunks(rows, BAND_ROWS).zip(sums.chunks_mut(BAND_ROWS)) {
            let cells = terms.whole_rows(band, &mut room).unwrap_or_default();
            for (row, sum) in sums.iter_mut().enumerate() {
                *sum = dot(coefficients, &cells[row * width..]);
            }
        }
        return;
    }
    let (mut cells, mut slots) = (vec![0.0; sums.len()], Vec::new());
    for label in labels {
        label.read(rows.clone().into(), &mut slots);
        label.add_scores(&slots, coefficients, sums);
    }
    for (column, coefficient) in numbers.iter().map(|&term| (terms.column(term), coefficients[term])) {
        if coefficient == 0.0 {
            continue;
        }
        if let Some(sparse) = column.as_sparse() {
            for (row, value) in sparse.within(rows.clone()) {
                sums[row - first_row] += coefficient * value;
            }
        } else {
            column.read(rows.clone(), &mut cells);
            add_scaled(sums, coefficient, &cells);
        }
    }
}
