//! The minimum of a penalised quadratic whose matrix is too large to form.
//!
//! Coordinate descent finds which coordinates are not 0. Where it then converges slowly, conjugate gradients
//! solve for those. A move touches only a term's stored cells.

use super::columns::{AHEAD, Columns};
use super::hessian::Curvature;
use super::penalty::Coordinate;
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::solve::active_set::{CoordinatePenalty, StoppingRule};

/// A sweep counts as slow if it leaves more than this share of the slope.
const SLOW_RATE: f64 = 0.6;

/// The entries of the Hessian that one coordinate's update needs.
#[derive(Debug, Clone, Copy)]
pub struct CoordinateCurvature {
    curvature: f64,
    /// Its Hessian entry with the intercept, where that is updated along with it.
    coupling: f64,
}

/// The changes that the updates so far have made in the rows' scores.
struct ScoreChanges {
    /// Outputs × rows: the change in score, times the curvature's weight.
    weighted: Vec<Vec<f64>>,
    /// With classes, each row's expected change in score.
    expected: Vec<f64>,
    intercept: f64,
    buffer: Vec<f64>,
}

pub struct Descent<'a> {
    columns: &'a Columns<'a>,
    curvature: &'a Curvature,
    coordinates: &'a [Coordinate],
    axes: &'a [CoordinateCurvature],
    /// A lone intercept, which is the first coordinate, is minimised again after every update. That
    /// does for sparse terms what centring does for dense ones.
    intercept_curvature: Option<f64>,
    /// The weight of every row, if they are alike, which saves a look-up for each stored cell.
    even_weight: Option<f64>,
}

impl<'a> Descent<'a> {
    /// Adds to `axes` those of the coordinates that have none yet.
    pub fn new(
        columns: &'a Columns<'a>,
        curvature: &'a Curvature,
        coordinates: &'a [Coordinate],
        axes: &'a mut Vec<CoordinateCurvature>,
    ) -> Self {
        let follows = curvature.probabilities.is_empty() && coordinates[0].term == columns.penalty.n_terms();
        let mut buffer = Vec::new();
        for at in &coordinates[axes.len()..] {
            let cells = columns.rows_of(at.term, 0..columns.n_rows(), &mut buffer);
            let (weights, gain) = (&curvature.weights[at.output], columns.penalty.gains[at.term]);
            let curvature = match curvature.probabilities.get(at.output) {
                Some(p) => cells.sum(weights, p, |x, w, p| (x * gain).powi(2) * w * (1.0 - p)),
                None => cells.sum(weights, weights, |x, w, _| (x * gain).powi(2) * w),
            };
            let coupling = if follows { gain * cells.dot(weights) } else { 0.0 };
            let followed = axes.first().map_or(0.0, |intercept| coupling * coupling / intercept.curvature);
            let curvature = (curvature - followed).max(1e-12 * curvature).max(f64::MIN_POSITIVE);
            axes.push(CoordinateCurvature { curvature, coupling });
        }
        let first = curvature.weights[0][0];
        let even_weight = curvature.weights.iter().flatten().all(|&weight| weight == first).then_some(first);
        Self {
            columns,
            curvature,
            coordinates,
            axes,
            intercept_curvature: follows.then(|| axes[0].curvature),
            even_weight,
        }
    }

    fn no_changes(&self) -> ScoreChanges {
        let n_rows = self.columns.n_rows();
        ScoreChanges {
            weighted: vec![vec![0.0; n_rows]; self.curvature.weights.len()],
            expected: vec![0.0; self.curvature.probabilities.first().map_or(0, Vec::len)],
            intercept: 0.0,
            buffer: Vec::new(),
        }
    }

    /// Moves coordinate `j` by what `choose` makes of the change that `shift` has made in its gradient.
    #[inline(always)]
    fn visit(&self, j: usize, shift: &mut ScoreChanges, reads: bool, choose: impl FnOnce(f64) -> f64) {
        let Coordinate { term, output } = self.coordinates[j];
        let cells = self.columns.rows_of(term, 0..self.columns.n_rows(), &mut shift.buffer);
        let (gain, weights) = (self.columns.penalty.gains[term], &self.curvature.weights[output]);
        let probabilities = self.curvature.probabilities.get(output);
        let mut product = if reads { cells.dot(&shift.weighted[output]) } else { 0.0 };
        if reads && probabilities.is_some() {
            product -= cells.sum(weights, &shift.expected, |x, w, expected| x * w * expected);
        }
        let change = choose(gain * product + shift.intercept * self.axes[j].coupling);
        if change == 0.0 {
            return;
        }
        match self.even_weight {
            Some(weight) => cells.add_to(&mut shift.weighted[output], change * gain * weight, None),
            None => cells.add_to(&mut shift.weighted[output], change * gain, Some(weights)),
        }
        if let Some(probabilities) = probabilities {
            cells.add_to(&mut shift.expected, change * gain, Some(probabilities));
        }
        if let Some(curvature) = self.intercept_curvature {
            shift.intercept -= change * self.axes[j].coupling / curvature;
        }
    }

    fn apply(&self, members: &[usize], changes: &[f64], shift: &mut ScoreChanges) {
        vectorised!(|| {
            for (&j, &change) in members.iter().zip(changes) {
                self.visit(j, shift, false, |_| change);
            }
        });
    }

    fn gradient_changes(&self, members: &[usize], shift: &mut ScoreChanges) -> Vec<f64> {
        let mut changes = vec![0.0; members.len()];
        vectorised!(|| {
            for (&j, out) in members.iter().zip(&mut changes) {
                self.visit(j, shift, true, |change| {
                    *out = change;
                    0.0
                });
            }
        });
        changes
    }

    /// Moves `values`, at which the quadratic has `gradient`, to the minimum. Returns the passes made.
    pub fn minimise(
        &self,
        penalties: &[CoordinatePenalty],
        values: &mut [f64],
        gradient: &[f64],
        stopping: StoppingRule,
        context: &Context,
    ) -> Result<usize> {
        let mut shift = self.no_changes();
        shift.intercept = self.intercept_curvature.map_or(0.0, |curvature| -gradient[0] / curvature);
        let all: Vec<usize> = (usize::from(self.intercept_curvature.is_some())..values.len()).collect();
        let (mut members, mut is_whole) = (all.clone(), true);
        let (mut n_passes, mut earlier, mut n_slow) = (0, f64::INFINITY, 0);
        while n_passes < stopping.max_steps {
            let mut slope: f64 = 0.0;
            for part in members.chunks(256) {
                context.check()?;
                slope = slope.max(self.sweep(part, penalties, values, gradient, &mut shift));
            }
            n_passes += 1;
            // A sweep sees each slope before its move, so the slope after it is smaller by the rate of
            // convergence.
            let rate = if earlier.is_finite() { (slope / earlier).min(1.0) } else { 1.0 };
            earlier = slope;
            if slope * rate <= stopping.slope || !slope.is_finite() {
                break;
            }
            if is_whole {
                members.retain(|&j| values[j] != 0.0);
            }
            n_slow = if rate > SLOW_RATE { n_slow + 1 } else { 0 };
            is_whole = n_slow == 3;
            if is_whole {
                members.retain(|&j| values[j] != 0.0);
                let rest = StoppingRule { max_steps: stopping.max_steps - n_passes, ..stopping };
                n_passes +=
                    self.solve_by_cg(&members, penalties, values, gradient, &mut shift, rest, context)?;
                (members, earlier, n_slow) = (all.clone(), f64::INFINITY, 0);
            }
        }
        if self.intercept_curvature.is_some() {
            values[0] += shift.intercept;
        }
        Ok(n_passes)
    }

    /// Minimises in each coordinate in turn, and returns the steepest slope that it met.
    fn sweep(
        &self,
        members: &[usize],
        penalties: &[CoordinatePenalty],
        values: &mut [f64],
        gradient: &[f64],
        shift: &mut ScoreChanges,
    ) -> f64 {
        vectorised!(|| {
            let mut steepest: f64 = 0.0;
            for (k, &j) in members.iter().enumerate() {
                if let Some(&later) = members.get(k + AHEAD) {
                    self.columns.prefetch_stored(self.coordinates[later].term);
                }
                self.visit(j, shift, true, |change| {
                    let (term_penalty, old, curvature) = (penalties[j], values[j], self.axes[j].curvature);
                    steepest = steepest.max(term_penalty.slope(old, gradient[j] + change).abs());
                    let pull = curvature * old - (gradient[j] + change);
                    values[j] = (pull.abs() - term_penalty.absolute).max(0.0).copysign(pull)
                        / (curvature + term_penalty.square);
                    values[j] - old
                });
            }
            steepest
        })
    }

    /// Conjugate gradients over `members` with their signs fixed, then as much of that step as helps
    /// once every coordinate that would cross 0 is stopped there.
    #[expect(clippy::too_many_arguments)]
    fn solve_by_cg(
        &self,
        members: &[usize],
        penalties: &[CoordinatePenalty],
        values: &mut [f64],
        gradient: &[f64],
        shift: &mut ScoreChanges,
        stopping: StoppingRule,
        context: &Context,
    ) -> Result<usize> {
        let each = |of: &dyn Fn(usize, usize) -> f64| -> Vec<f64> {
            members.iter().enumerate().map(|(i, &j)| of(i, j)).collect()
        };
        let times_matrix = |vector: &[f64]| {
            let mut shift = self.no_changes();
            self.apply(members, vector, &mut shift);
            let product = self.gradient_changes(members, &mut shift);
            each(&|i, j| product[i] + penalties[j].square * vector[i])
        };
        let changes = self.gradient_changes(members, shift);
        let pulls = each(&|i, j| -penalties[j].slope(values[j], gradient[j] + changes[i]));
        let (mut step, mut direction) = (vec![0.0; members.len()], vec![0.0; members.len()]);
        let (mut residual, mut earlier, mut n_passes) = (pulls.clone(), f64::INFINITY, 0);
        let first_zero_crossing = |step: &[f64]| {
            let reaches = each(&|i, j| {
                if penalties[j].blocks(values[j], step[i]) { -values[j] / step[i] } else { 1.0 }
            });
            reaches.into_iter().fold(1.0, f64::min)
        };
        while n_passes < stopping.max_steps && residual.iter().any(|r| r.abs() > 0.5 * stopping.slope) {
            context.check()?;
            let preconditioned = each(&|i, j| residual[i] / (self.axes[j].curvature + penalties[j].square));
            let size = dot(&preconditioned, &residual);
            direction = each(&|i, _| preconditioned[i] + size / earlier * direction[i]);
            let product = times_matrix(&direction);
            let length = size / dot(&direction, &product);
            (earlier, n_passes) = (size, n_passes + 1);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut residual, -length, &product);
            if n_passes % 16 == 0 && first_zero_crossing(&step) < 1.0 {
                break;
            }
        }
        let (safe, mut share) = (first_zero_crossing(&step), 1.0);
        let changes = loop {
            context.check()?;
            let changes = each(&|i, j| {
                if penalties[j].blocks(values[j], share * step[i]) { -values[j] } else { share * step[i] }
            });
            if share <= safe || 0.5 * dot(&changes, &times_matrix(&changes)) < dot(&changes, &pulls) {
                break changes;
            }
            (share, n_passes) = ((0.3 * share).max(safe), n_passes + 1);
        };
        self.apply(members, &changes, shift);
        members.iter().zip(changes).for_each(|(&j, change)| values[j] += change);
        Ok(n_passes)
    }
}
