//! An additive model: tables of values, looked up and added.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::bins::Edges;
use crate::data::{Table, UNKNOWN_LEVEL};
use crate::persist::{Saved, are_moderate};
use crate::runtime::{Context, chunks, zeros};
use crate::{Result, ensure};

const BLOCK_ROWS: usize = 512;

/// A value and slopes for each bin of one column, or for each cell of two. Its training mean is 0.
///
/// Cells run through the bins of the last column first. Each column's last bin is for missing values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Term {
    #[serde(rename = "columns")]
    pub columns: Vec<usize>,
    /// For each of `columns`.
    #[serde(rename = "edges")]
    pub edges: Vec<Edges>,
    /// Scores × cells: the value at the start of each cell.
    #[serde(rename = "values")]
    pub values: Vec<f64>,
    /// Parts × scores × cells, or empty if all are 0. A curve has one part. A pair has its slope along each
    /// column, and then that along their product. The first and the last bin of values are level.
    #[serde(rename = "slopes", default)]
    pub slopes: Vec<f64>,
    /// The bins of a curve's band, if they are not those of the curve.
    #[serde(rename = "band", default)]
    pub band: Option<BandBins>,
    /// Scores × bins of the band: how far the curve lies above a debiased estimate. Empty stands for 0.
    #[serde(rename = "biases", default)]
    pub biases: Vec<f64>,
    /// Scores × bins of the band, of the debiased estimate. Empty if the term has no band.
    #[serde(rename = "std_errors")]
    pub std_errors: Vec<f64>,
    /// The training weight in each cell.
    #[serde(rename = "weights")]
    pub weights: Vec<f64>,
    /// The mean size of the term over the training rows, if that does not follow from `values` and `weights`.
    #[serde(rename = "importance", default)]
    pub importance: Option<f64>,
    /// For each score, the value where one of `columns` has a label that training did not.
    #[serde(rename = "at_new_label")]
    pub at_new_label: Vec<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BandBins {
    #[serde(rename = "edges")]
    pub edges: Edges,
    /// The training weight in each bin.
    #[serde(rename = "weights")]
    pub weights: Vec<f64>,
}

/// A cell of a table, and how far along each column a row lies from the cell's start.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    cell: usize,
    distances: [f64; 2],
}

impl Term {
    pub fn n_cells(&self) -> usize {
        self.weights.len()
    }

    /// The value at a place; `None` stands for a new label.
    #[inline]
    pub fn value(&self, place: Option<Place>, score: usize) -> f64 {
        let Some(Place { cell, distances: [first, second] }) = place else { return self.at_new_label[score] };
        let at = score * self.n_cells() + cell;
        let slope = |part: usize| self.slopes[part * self.values.len() + at];
        match self.columns.len() {
            _ if self.slopes.is_empty() => self.values[at],
            1 => self.values[at] + slope(0) * first,
            _ => self.values[at] + slope(0) * first + (slope(1) + slope(2) * first) * second,
        }
    }

    /// Where the cells of `columns` lie in the table.
    #[inline]
    pub fn place(&self, cells: [f64; 2]) -> Place {
        let mut place = Place { cell: 0, distances: [0.0; 2] };
        for ((edges, value), distance) in self.edges.iter().zip(cells).zip(&mut place.distances) {
            let bin = edges.bin(value);
            place.cell = place.cell * edges.n_bins() + bin;
            if let Edges::Thresholds(thresholds) = edges
                && (1..thresholds.len()).contains(&bin)
            {
                *distance = value - thresholds[bin - 1];
            }
        }
        place
    }

    /// The bins of `biases` and `std_errors`, with their training weights.
    pub fn band_bins(&self) -> (&Edges, &[f64]) {
        self.band.as_ref().map_or((&self.edges[0], &self.weights), |band| (&band.edges, &band.weights))
    }

    /// A curve's value at `cell`, and the lower and the upper end of its band, which is widened where
    /// needed to hold the value.
    pub fn with_band(&self, cell: f64, score: usize, critical_value: f64) -> [f64; 3] {
        let (value, (edges, _)) = (self.value(Some(self.place([cell, 0.0])), score), self.band_bins());
        let at = score * edges.n_bins() + edges.bin(cell);
        let (reach, bias) = (critical_value * self.std_errors[at], self.biases.get(at).unwrap_or(&0.0));
        [value, value - (reach + bias).max(0.0), value + (reach - bias).max(0.0)]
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
            && [0, (2 * self.columns.len() - 1) * self.values.len()].contains(&self.slopes.len())
            && self.slopes.iter().all(|slope| slope.is_finite())
            && self
                .band
                .as_ref()
                .is_none_or(|band| ascends(&band.edges) && band.edges.n_bins() == band.weights.len())
            && [&self.biases, &self.std_errors]
                .iter()
                .all(|part| [0, n_scores * self.band_bins().1.len()].contains(&part.len()))
            && are_moderate(self.importance.as_slice())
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
            self.look_up(table, rows, |term, row, place, _| {
                (0..n_scores).for_each(|score| out[row * n_scores + score] += term.value(place, score));
            });
        })
    }

    /// Rows × columns × scores. A pair's columns take half of it each, unless one has a new label.
    pub fn shares(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        let (n_columns, n_scores) = (self.n_columns(), self.intercepts.len());
        self.fill_rows(table, n_columns * n_scores, context, |rows, out| {
            self.look_up(table, rows, |term, row, place, is_new| {
                let parts = match (term.columns.len(), is_new) {
                    (1, _) | (_, [false, true]) => [1.0, 0.0],
                    (_, [true, false]) => [0.0, 1.0],
                    _ => [0.5, 0.5],
                };
                for (column, part) in term.columns.iter().zip(parts) {
                    let shares = &mut out[(row * n_columns + column) * n_scores..][..n_scores];
                    (0..n_scores).for_each(|score| shares[score] += part * term.value(place, score));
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

    /// Calls `visit` with each term, a row's position in `rows`, its place, and which of the term's
    /// columns has a new label.
    fn look_up(
        &self,
        table: &Table,
        rows: Range<usize>,
        mut visit: impl FnMut(&Term, usize, Option<Place>, [bool; 2]),
    ) {
        let mut values = [vec![0.0; rows.len()], vec![0.0; rows.len()]];
        for term in &self.terms {
            for (&column, values) in term.columns.iter().zip(&mut values) {
                table.column(column).read(rows.clone(), values);
            }
            for (row, (&first, &second)) in values[0].iter().zip(&values[1]).enumerate() {
                let (cells, mut is_new) = ([first, second], [false; 2]);
                for ((&column, cell), is_new) in term.columns.iter().zip(cells).zip(&mut is_new) {
                    *is_new = self.is_new_label(column, cell);
                }
                visit(term, row, (is_new == [false; 2]).then(|| term.place(cells)), is_new);
            }
        }
    }
}
