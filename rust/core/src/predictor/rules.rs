//! A sum of rules: each adds a constant, or a straight line in one column, where its conditions hold.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::{Condition, Region, Rows, Table};
use crate::persist::{Saved, are_moderate};
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, chunks, zeros};
use crate::{Result, ensure};

const BLOCK_ROWS: usize = 1024;

/// slope × (cell − origin), with the cell limited to `low..=high`. A missing cell counts as the origin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    #[serde(rename = "column")]
    pub column: usize,
    #[serde(rename = "origin")]
    pub origin: f64,
    #[serde(rename = "low")]
    pub low: f64,
    #[serde(rename = "high")]
    pub high: f64,
    /// Whether the search chose each limit. Otherwise it only marks where the training rows ended.
    #[serde(rename = "knots")]
    pub knots: [bool; 2],
    /// For each score.
    #[serde(rename = "slopes")]
    pub slopes: Vec<f64>,
}

impl Line {
    /// What the slopes multiply.
    #[inline]
    pub fn distance(&self, cell: f64) -> f64 {
        if cell.is_nan() { 0.0 } else { cell.max(self.low).min(self.high) - self.origin }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rule {
    /// On different columns. A rule without any holds in every row.
    #[serde(rename = "conditions")]
    pub conditions: Vec<Condition>,
    /// For each score, the constant; with a line, its value at the origin.
    #[serde(rename = "values")]
    pub values: Vec<f64>,
    #[serde(rename = "line")]
    pub line: Option<Line>,
    /// For each score, the mean of what the rule adds, over all training rows.
    #[serde(rename = "means")]
    pub means: Vec<f64>,
    /// The standard deviation of what it adds; with several scores, their root mean square.
    #[serde(rename = "importance")]
    pub importance: f64,
    /// The training rows in which it holds.
    #[serde(rename = "n_rows")]
    pub n_rows: f64,
}

/// The two functions of the rows that a rule's values and slopes multiply.
#[derive(Default)]
pub struct Basis {
    /// 1 where the conditions hold, and 0 elsewhere.
    pub holds: Vec<f64>,
    /// The limited cell less the origin where they hold, and 0 elsewhere.
    pub distances: Vec<f64>,
}

impl Basis {
    pub fn read(&mut self, rule: &Rule, table: &Table, rows: Rows) {
        let Self { holds, distances: cells } = self;
        holds.clear();
        holds.resize(rows.len(), 1.0);
        cells.resize(rows.len(), 0.0);
        for condition in &rule.conditions {
            table.column(condition.column).read(rows.clone(), cells);
            vectorised!(|| holds
                .iter_mut()
                .zip(&*cells)
                .for_each(|(all, &x)| *all *= f64::from(condition.holds(x))));
        }
        let Some(line) = &rule.line else { return cells.fill(0.0) };
        table.column(line.column).read(rows, cells);
        cells.iter_mut().zip(holds).for_each(|(cell, holds)| *cell = *holds * line.distance(*cell));
    }

    /// What `rule` adds to one score of each row.
    pub fn effects(&self, rule: &Rule, score: usize) -> impl Iterator<Item = f64> {
        let (value, slope) = (rule.values[score], rule.line.as_ref().map_or(0.0, |line| line.slopes[score]));
        self.holds.iter().zip(&self.distances).map(move |(holds, distance)| value * holds + slope * distance)
    }
}

impl Rule {
    /// Those that it reads, in ascending order.
    pub fn columns(&self) -> Vec<usize> {
        let tested = self.conditions.iter().map(|condition| condition.column);
        let mut columns = Vec::from_iter(tested.chain(self.line.iter().map(|line| line.column)));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn is_valid(&self, n_columns: usize, n_scores: usize) -> bool {
        let is_by_score = |values: &[f64]| values.len() == n_scores && are_moderate(values);
        let is_valid_region = |condition: &Condition| match &condition.region {
            Region::Between(low, high) => !low.is_nan() && !high.is_nan(),
            Region::Levels(codes) => codes.is_sorted_by(|a, b| a < b),
        };
        let is_valid_line = |&Line { origin, low, high, ref slopes, .. }: &Line| {
            let reaches = Vec::from_iter(slopes.iter().map(|slope| slope * (high - low)));
            (low..=high).contains(&origin) && are_moderate(&[low, high]) && is_by_score(&reaches)
        };
        self.columns().last().is_some_and(|&last| last < n_columns)
            && self.conditions.is_sorted_by(|a, b| a.column < b.column)
            && self.conditions.iter().all(is_valid_region)
            && self.line.iter().all(is_valid_line)
            && is_by_score(&self.values)
            && is_by_score(&self.means)
            && [self.importance, self.n_rows].iter().all(|size| (0.0..f64::MAX).contains(size))
    }
}

/// score = intercept + Σ rules. With two classes the one score is the log-odds of the second.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RuleSet {
    #[serde(rename = "n_columns")]
    pub n_columns: usize,
    #[serde(rename = "intercepts")]
    pub intercepts: Vec<f64>,
    #[serde(rename = "rules")]
    pub rules: Vec<Rule>,
}

impl Saved for RuleSet {
    fn check(&self) -> Result<()> {
        let n_scores = self.intercepts.len();
        ensure!(
            n_scores > 0
                && self.n_columns > 0
                && are_moderate(&self.intercepts)
                && self.rules.iter().all(|rule| rule.is_valid(self.n_columns, n_scores)),
            "the rules do not match their columns and scores"
        );
        Ok(())
    }
}

impl RuleSet {
    /// For scoring alone: the rules that read any of `columns`.
    pub fn using(&self, columns: &[usize]) -> Self {
        let reads = |rule: &&Rule| rule.columns().iter().any(|column| columns.contains(column));
        let rules = self.rules.iter().filter(reads).cloned().collect();
        Self { intercepts: vec![0.0; self.intercepts.len()], rules, ..*self }
    }

    /// Rows × scores.
    pub fn scores(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        let n_scores = self.intercepts.len();
        self.fill_rows(table, &self.intercepts, context, |rule, basis, out| {
            for score in 0..n_scores {
                let cells = out[score..].iter_mut().step_by(n_scores);
                cells.zip(basis.effects(rule, score)).for_each(|(cell, effect)| *cell += effect);
            }
        })
    }

    /// Rows × columns × scores. A rule's columns share equally what it adds beyond its training mean.
    pub fn shares(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        let n_scores = self.intercepts.len();
        let start = zeros(table.n_columns(), n_scores, "the explanation")?;
        self.fill_rows(table, &start, context, |rule, basis, out| {
            let columns = rule.columns();
            for (score, mean) in rule.means.iter().enumerate() {
                for (row, effect) in out.chunks_mut(start.len()).zip(basis.effects(rule, score)) {
                    let share = (effect - mean) / columns.len() as f64;
                    columns.iter().for_each(|column| row[column * n_scores + score] += share);
                }
            }
        })
    }

    /// Rows × rules: 1 where the rule holds, and 0 elsewhere.
    pub fn coverage(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        ensure!(table.n_columns() == self.n_columns, "X does not have {} columns", self.n_columns);
        let width = self.rules.len();
        let mut all = zeros(table.n_rows(), width, "the result")?;
        context.map(blocks(table, &mut all, width.max(1)), |(rows, out)| {
            let mut basis = Basis::default();
            for (at, rule) in self.rules.iter().enumerate() {
                basis.read(rule, table, rows.clone().into());
                out[at..]
                    .iter_mut()
                    .step_by(width)
                    .zip(&basis.holds)
                    .for_each(|(cell, holds)| *cell = *holds);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// Each row of the result begins as `start`, and `add` changes a block of them for one rule after another.
    fn fill_rows(
        &self,
        table: &Table,
        start: &[f64],
        context: &Context,
        add: impl Fn(&Rule, &Basis, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        ensure!(table.n_columns() == self.n_columns, "X does not have {} columns", self.n_columns);
        let mut all = zeros(table.n_rows(), start.len(), "the result")?;
        context.map(blocks(table, &mut all, start.len()), |(rows, out)| {
            out.iter_mut().zip(start.iter().cycle()).for_each(|(cell, start)| *cell = *start);
            let mut basis = Basis::default();
            for rule in &self.rules {
                basis.read(rule, table, rows.clone().into());
                add(rule, &basis, out);
            }
            Ok(())
        })?;
        Ok(all)
    }
}

fn blocks<'a>(
    table: &Table,
    all: &'a mut [f64],
    width: usize,
) -> impl Iterator<Item = (Range<usize>, &'a mut [f64])> + use<'a> {
    chunks(0..table.n_rows(), BLOCK_ROWS).zip(all.chunks_mut(BLOCK_ROWS * width))
}
