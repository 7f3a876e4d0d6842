//! An additive model: tables of values, looked up and added.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::bins::Edges;
use crate::data::{Table, UNKNOWN_LEVEL};
use crate::persist::{Saved, are_moderate};
use crate::runtime::{Context, chunks, zeros};
use crate::{Result, ensure};

const BLOCK_ROWS: usize = 512;

/// A value for each bin of one column, or for each cell of two. Its training mean is 0.
///
/// Cells run through the bins of the last column first. Each column's last bin is for missing values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Term {
    #[serde(rename = "columns")]
    pub columns: Vec<usize>,
    /// For each of `columns`. A pair's thresholds are among those of the columns' own terms.
    #[serde(rename = "edges")]
    pub edges: Vec<Edges>,
    /// Scores × cells.
    #[serde(rename = "values")]
    pub values: Vec<f64>,
    /// Scores × cells: how far `values` lie above a debiased estimate. Empty stands for 0.
    #[serde(rename = "biases", default)]
    pub biases: Vec<f64>,
    /// Scores × cells, of the debiased estimate. Empty if the term has no band.
    #[serde(rename = "std_errors")]
    pub std_errors: Vec<f64>,
    /// The training weight in each cell.
    #[serde(rename = "weights")]
    pub weights: Vec<f64>,
    /// For each score, the value where one of `columns` has a label that training did not.
    #[serde(rename = "at_new_label")]
    pub at_new_label: Vec<f64>,
}

impl Term {
    pub fn n_cells(&self) -> usize {
        self.weights.len()
    }

    /// `None` stands for a new label.
    pub fn value(&self, cell: Option<usize>, score: usize) -> f64 {
        cell.map_or(self.at_new_label[score], |cell| self.values[score * self.n_cells() + cell])
    }

    /// The lower and the upper end of the band, which is widened where needed to hold `values`.
    pub fn band(&self, critical_value: f64) -> [Vec<f64>; 2] {
        let end = |sign: f64| {
            let cells = self.values.iter().zip(&self.std_errors).enumerate();
            let ends = cells.map(|(at, (value, std_error))| {
                let reach = critical_value * std_error - sign * self.biases.get(at).unwrap_or(&0.0);
                value + sign * reach.max(0.0)
            });
            ends.collect()
        };
        [-1.0, 1.0].map(end)
    }

    fn is_whole(&self, n_columns: usize, n_scores: usize) -> bool {
        let n_cells = self.edges.iter().try_fold(1usize, |n, edges| n.checked_mul(edges.n_bins()));
        let ascends = |edges: &Edges| match edges {
            Edges::Thresholds(thresholds) => {
                thresholds.is_sorted() && thresholds.iter().all(|t| t.is_finite())
            }
            Edges::Levels(_) => true,
        };
        (self.columns.len() == 1 || matches!(self.columns[..], [first, second] if first != second))
            && self.columns.iter().all(|&column| column < n_columns)
            && self.edges.len() == self.columns.len()
            && self.edges.iter().all(ascends)
            && n_cells == Some(self.n_cells())
            && Some(self.values.len()) == n_scores.checked_mul(self.n_cells())
            && [&self.biases, &self.std_errors]
                .iter()
                .all(|part| [0, self.values.len()].contains(&part.len()))
            && self.at_new_label.len() == n_scores
            && [&self.values, &self.at_new_label, &self.weights].into_iter().all(|part| are_moderate(part))
            && self.weights.iter().all(|&weight| weight >= 0.0)
            && self.weights.iter().any(|&weight| weight > 0.0)
    }
}

/// score = intercept + Σ terms. With two classes the one score is the log-odds of the second.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Additive {
    #[serde(rename = "intercepts")]
    pub intercepts: Vec<f64>,
    /// One for each column, in order, and then the pairs.
    #[serde(rename = "terms")]
    pub terms: Vec<Term>,
    /// For each column, whether its cells are codes of labels, and so may be [`UNKNOWN_LEVEL`].
    #[serde(rename = "has_labels")]
    pub has_labels: Vec<bool>,
    /// A band reaches this many standard errors either way.
    #[serde(rename = "critical_value", default = "two")]
    pub critical_value: f64,
}

fn two() -> f64 {
    2.0
}

impl Saved for Additive {
    fn check(&self) -> Result<()> {
        let (n_columns, n_scores) = (self.n_columns(), self.intercepts.len());
        ensure!(
            n_scores > 0
                && n_columns > 0
                && are_moderate(&self.intercepts)
                && self.terms.len() >= n_columns
                && self.terms[..n_columns].iter().all(|term| !term.std_errors.is_empty())
                && self.terms.iter().all(|term| term.is_whole(n_columns, n_scores))
                && self.terms.iter().zip(0..n_columns).all(|(term, column)| term.columns == [column]),
            "the additive model's tables do not match its columns"
        );
        Ok(())
    }
}

impl Additive {
    pub fn n_columns(&self) -> usize {
        self.has_labels.len()
    }

    /// For scoring alone: the terms that read any of `columns`.
    pub fn using(&self, columns: &[usize]) -> Self {
        let reads = |term: &&Term| term.columns.iter().any(|column| columns.contains(column));
        Self {
            intercepts: vec![0.0; self.intercepts.len()],
            terms: self.terms.iter().filter(reads).cloned().collect(),
            has_labels: self.has_labels.clone(),
            ..*self
        }
    }

    fn is_new_label(&self, column: usize, value: f64) -> bool {
        self.has_labels[column] && value == UNKNOWN_LEVEL
    }

    /// Rows × scores.
    pub fn scores(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        let n_scores = self.intercepts.len();
        self.fill_rows(table, n_scores, context, |rows, out| {
            out.chunks_mut(n_scores).for_each(|row| row.copy_from_slice(&self.intercepts));
            self.look_up(table, rows, |term, row, cell, _| {
                (0..n_scores).for_each(|score| out[row * n_scores + score] += term.value(cell, score));
            });
        })
    }

    /// Rows × columns × scores. A pair's columns take half of it each, unless one has a new label.
    pub fn shares(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        let (n_columns, n_scores) = (self.n_columns(), self.intercepts.len());
        self.fill_rows(table, n_columns * n_scores, context, |rows, out| {
            self.look_up(table, rows, |term, row, cell, is_new| {
                let parts = match (term.columns.len(), is_new) {
                    (1, _) | (_, [false, true]) => [1.0, 0.0],
                    (_, [true, false]) => [0.0, 1.0],
                    _ => [0.5, 0.5],
                };
                for (column, part) in term.columns.iter().zip(parts) {
                    let shares = &mut out[(row * n_columns + column) * n_scores..][..n_scores];
                    (0..n_scores).for_each(|score| shares[score] += part * term.value(cell, score));
                }
            });
        })
    }

    fn fill_rows(
        &self,
        table: &Table,
        width: usize,
        context: &Context,
        fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        ensure!(table.n_columns() == self.n_columns(), "X does not have {} columns", self.n_columns());
        let mut all = zeros(table.n_rows(), width, "the result")?;
        context.map(
            chunks(0..table.n_rows(), BLOCK_ROWS).zip(all.chunks_mut(BLOCK_ROWS * width)),
            |(rows, out)| {
                fill(rows, out);
                Ok(())
            },
        )?;
        Ok(all)
    }

    /// Calls `visit` with each term, a row's position in `rows`, its cell, and which of the term's
    /// columns has a new label.
    fn look_up(
        &self,
        table: &Table,
        rows: Range<usize>,
        mut visit: impl FnMut(&Term, usize, Option<usize>, [bool; 2]),
    ) {
        let mut values = [vec![0.0; rows.len()], vec![0.0; rows.len()]];
        for term in &self.terms {
            for (&column, values) in term.columns.iter().zip(&mut values) {
                table.column(column).read(rows.clone(), values);
            }
            for row in 0..rows.len() {
                let (mut cell, mut is_new) = (0, [false; 2]);
                let sides = term.columns.iter().zip(&term.edges).zip(&values).zip(&mut is_new);
                for (((&column, edges), values), is_new) in sides {
                    cell = cell * edges.n_bins() + edges.bin(values[row]);
                    *is_new = self.is_new_label(column, values[row]);
                }
                visit(term, row, (is_new == [false; 2]).then_some(cell), is_new);
            }
        }
    }
}
