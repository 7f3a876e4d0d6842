//! The exact minimum of a penalised quadratic with an explicit matrix, by an active-set method.
//!
//! With the signs fixed, the objective is smooth and one solve minimises it. Each round lets the
//! steepest zero coordinates join, then solves, dropping every coordinate that reaches 0 on the way.

mod factor;
mod penalty;

use crate::Result;
use crate::linalg::column_group::{GROUP_SIZE, Group, padded};
use crate::runtime::{Context, chunks};
use factor::{Factor, JOINING};
pub use penalty::{CoordinatePenalty, StoppingRule, steepest, total};

/// Coordinates that cost less to try than a round does.
const FEW: usize = 8;
/// The fewest cells of the matrix that are worth a separate task.
const TASK_CELLS: usize = 1 << 17;

#[derive(Default)]
pub struct ActiveSet {
    /// Symmetric, as whole columns.
    matrix: Vec<Vec<f64>>,
    factor: Factor,
    /// What the penalty added to the diagonal when each member was factored.
    squares: Vec<f64>,
}

impl ActiveSet {
    pub fn new(matrix: Vec<Vec<f64>>) -> Self {
        Self { matrix, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.matrix.len()
    }

    pub fn entry(&self, i: usize, j: usize) -> f64 {
        self.matrix[j][i]
    }

    /// Makes room for further coordinates, whose entries the caller then sets.
    pub fn grow(&mut self, size: usize) -> &mut [Vec<f64>] {
        self.matrix.resize(size, Vec::new());
        self.matrix.iter_mut().for_each(|column| column.resize(size, 0.0));
        &mut self.matrix
    }

    pub fn retain(&mut self, kept: &[bool]) {
        retain(&mut self.matrix, kept);
        self.matrix.iter_mut().for_each(|column| retain(column, kept));
        self.factor.clear();
    }

    /// Moves `values` to the minimum and `gradient` (the quadratic's) with them. Returns the rounds.
    pub fn minimise(
        &mut self,
        penalties: &[CoordinatePenalty],
        values: &mut [f64],
        gradient: &mut [f64],
        stopping: StoppingRule,
        context: &Context,
    ) -> Result<usize> {
        self.activate(penalties, values, context)?;
        let threshold = stopping.rounding.max(1e-4 * stopping.slope);
        let (mut slope, mut is_settled) = (steepest(penalties, values, gradient), false);
        for round in 0..stopping.max_steps {
            if slope <= threshold || slope.is_nan() {
                return Ok(round);
            }
            let mut joining = self.most_violating(penalties, values, gradient, threshold);
            if !is_settled && joining.len() > FEW {
                // Most of these would stay at 0 once the active coordinates have moved.
                joining.retain(|&j| penalties[j].absolute == 0.0);
            }
            // Only at the members' own minimum does a dependent coordinate's slope say that it helps.
            let forced = joining.first().copied().filter(|_| is_settled);
            self.join(&joining, penalties, forced, context)?;
            let before = values.to_vec();
            self.descend(penalties, values, gradient, context)?;
            self.add_changes(values, &before, gradient, context)?;
            let earlier = std::mem::replace(&mut slope, steepest(penalties, values, gradient));
            let has_same_members = values.iter().zip(&before).all(|(&a, &b)| (a == 0.0) == (b == 0.0));
            if is_settled && has_same_members && slope > 0.9 * earlier {
                return Ok(round + 1);
            }
            is_settled = true;
        }
        Ok(stopping.max_steps)
    }

    /// gradient += matrix · (values − before).
    pub fn add_changes(
        &self,
        values: &[f64],
        before: &[f64],
        gradient: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let moved: Vec<usize> = (0..self.len()).filter(|&j| values[j] != before[j]).collect();
        let changes: Vec<f64> = moved.iter().map(|&j| values[j] - before[j]).collect();
        let n_tasks = (moved.len() * self.len() / TASK_CELLS).clamp(1, self.len().div_ceil(1024).max(2));
        let task_rows = self.len().div_ceil(n_tasks).max(1).next_multiple_of(GROUP_SIZE);
        context.for_each(gradient.chunks_mut(task_rows).enumerate(), |(task, gradient)| {
            let column = |&j: &usize| &self.matrix[j][task * task_rows..];
            for part in chunks(0..moved.len(), GROUP_SIZE) {
                let group = Group::of(part.len(), |k| column(&moved[part.start + k]));
                group.before(moved[part.end..].iter().map(column)).add_to(padded(&changes[part]), gradient);
            }
        })
    }

    /// Makes the members the coordinates that are not 0. One that is linearly dependent on the others keeps
    /// its value.
    fn activate(&mut self, penalties: &[CoordinatePenalty], values: &[f64], context: &Context) -> Result<()> {
        self.squares.resize(penalties.len(), 0.0);
        if self.factor.members().iter().any(|&j| self.squares[j] != penalties[j].square) {
            self.factor.clear();
        }
        for position in (0..self.factor.members().len()).rev() {
            if values[self.factor.members()[position]] == 0.0 {
                self.factor.remove(position);
            }
        }
        let joining: Vec<usize> = self.excluded().filter(|&j| values[j] != 0.0).collect();
        self.join(&joining, penalties, None, context)
    }

    fn excluded(&self) -> impl Iterator<Item = usize> + use<> {
        let mut is_member = vec![false; self.len()];
        self.factor.members().iter().for_each(|&j| is_member[j] = true);
        (0..self.len()).filter(move |&j| !is_member[j])
    }

    /// Coordinates without an L1 penalty all join, in their order, so that the later of two aliased ones
    /// stays 0.
    fn most_violating(
        &self,
        penalties: &[CoordinatePenalty],
        values: &[f64],
        gradient: &[f64],
        threshold: f64,
    ) -> Vec<usize> {
        let excess = |j: usize| penalties[j].slope(values[j], gradient[j]).abs();
        let steep = self.excluded().filter(|&j| excess(j) > threshold);
        let (mut joining, mut penalised): (Vec<_>, Vec<_>) =
            steep.partition(|&j| penalties[j].absolute == 0.0);
        // Rounded, so that of repeated columns the first joins.
        penalised.sort_by(|&a, &b| (excess(b) as f32).total_cmp(&(excess(a) as f32)));
        joining.extend(penalised.iter().take(FEW + self.factor.members().len() / 4));
        joining
    }

    fn join(
        &mut self,
        joining: &[usize],
        penalties: &[CoordinatePenalty],
        forced: Option<usize>,
        context: &Context,
    ) -> Result<()> {
        joining.iter().for_each(|&j| self.squares[j] = penalties[j].square);
        let entry = |i: usize, j: usize| self.matrix[j][i] + if i == j { penalties[j].square } else { 0.0 };
        for part in joining.chunks(JOINING) {
            context.check()?;
            self.factor.extend(part, entry, forced);
        }
        Ok(())
    }

    /// Minimises over the members, none of which may change sign.
    fn descend(
        &mut self,
        penalties: &[CoordinatePenalty],
        values: &mut [f64],
        gradient: &[f64],
        context: &Context,
    ) -> Result<()> {
        let downhill = |&j: &usize| -penalties[j].slope(values[j], gradient[j]);
        let mut pulls: Vec<f64> = self.factor.members().iter().map(downhill).collect();
        loop {
            context.check()?;
            let mut step = pulls.clone();
            self.factor.solve(&mut step);
            if !step.iter().all(|change| change.is_finite()) {
                return Ok(());
            }
            let members = self.factor.members();
            let has_wrong_sign = |&i: &usize| {
                let j = members[i];
                values[j] == 0.0 && penalties[j].absolute > 0.0 && step[i] * gradient[j].signum() >= 0.0
            };
            let mut leaving: Vec<usize> = (0..members.len()).filter(has_wrong_sign).collect();
            if leaving.is_empty() {
                let moves = members.iter().zip(&step).enumerate();
                let blocked = moves.filter(|&(_, (&j, &change))| penalties[j].blocks(values[j], change));
                let reaches = blocked.map(|(i, (&j, change))| (i, -values[j] / change));
                let first = reaches.min_by(|a, b| a.1.total_cmp(&b.1));
                let share = first.map_or(1.0, |(_, share)| share);
                for (i, (&j, change)) in members.iter().zip(&step).enumerate() {
                    if first.is_some_and(|(at, _)| at == i) || penalties[j].blocks(values[j], share * change)
                    {
                        values[j] = 0.0;
                        leaving.push(i);
                    } else {
                        values[j] += share * change;
                    }
                    pulls[i] *= 1.0 - share;
                }
            }
            if leaving.is_empty() {
                return Ok(());
            }
            for &position in leaving.iter().rev() {
                self.factor.remove(position);
                pulls.remove(position);
            }
        }
    }
}

pub fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut flags = kept.iter();
    items.retain(|_| flags.next() == Some(&true));
}
