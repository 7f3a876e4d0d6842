//! Intervals from the profile of the likelihood, which hold where a normal approximation fails.

use serde::Deserialize;

use super::newton::{Newton, Point};
use super::{Fit, Model};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::{Result, ensure};

const MOST_TRIALS: usize = 60;
const MOST_STAGES: usize = 24;
/// Newton's steps for one constrained fit, and for all those of one limit.
const MOST_STAGE_STEPS: usize = 100;
const MOST_STEPS: usize = 1000;
const RELATIVE_ERROR: f64 = 1e-7;

/// Where a score reaches a value, as the terms move along a line.
#[derive(Debug, Clone, Deserialize)]
pub struct Crossing {
    /// Each term's value at the start of the line, and its change in one step.
    pub at: Vec<f64>,
    pub direction: Vec<f64>,
    pub score: f64,
}

impl Model<'_> {
    /// For each of the chosen `coefficients`: the limits at which the root of the likelihood-ratio
    /// statistic is `critical`, and that root at 0. A search that fails gives NaN, and ends those
    /// of its coefficient.
    pub fn profile(
        &self,
        fit: &Fit,
        coefficients: &[usize],
        critical: f64,
        context: &Context,
    ) -> Result<Vec<[f64; 3]>> {
        let (width, origin) = (self.objective.width(), &self.objective.origin);
        let n_parameters = self.objective.n_parameters();
        ensure!(coefficients.iter().all(|&index| index < n_parameters), "the model has no such coefficient");
        context.map(coefficients, |&index| {
            let mut weights = vec![0.0; n_parameters];
            weights[index] = 1.0;
            if index % width == width - 1 {
                add_scaled(&mut weights[index + 1 - width..], -1.0, origin);
            }
            let held = self.in_parameters(weights);
            let (estimate, error) = estimate_and_error(&fit.point, &held);
            let limit = |side: f64| {
                let mut path = Profile::new(self, fit, context);
                let distance = distance_to(critical, error, |d| path.root(&held, estimate + side * d));
                distance.map(|distance| estimate + side * distance)
            };
            let at_zero = Profile::new(self, fit, context).root(&held, 0.0)?;
            let lower = if at_zero.is_nan() { at_zero } else { limit(-1.0)? };
            let upper = if lower.is_nan() { lower } else { limit(1.0)? };
            Ok([lower, upper, at_zero.copysign(estimate)])
        })
    }

    /// In steps: the estimate, its delta-method standard error, and its profile limits. Those are infinite
    /// if the slope might be 0, since no bounded interval then holds every plausible value.
    pub fn invert(
        &self,
        fit: &Fit,
        crossing: &Crossing,
        critical: f64,
        context: &Context,
    ) -> Result<[f64; 4]> {
        let (origin, point) = (&self.objective.origin, &fit.point);
        ensure!(
            self.objective.likelihood.n_scores() == 1
                && crossing.at.len() == origin.len()
                && crossing.direction.len() == origin.len(),
            "the values to hold do not match the model's terms"
        );
        let row_at = |offset: f64| {
            let mut row: Vec<f64> =
                crossing.at.iter().zip(origin).map(|(x, origin)| x - origin).chain([1.0]).collect();
            add_scaled(&mut row[..origin.len()], offset, &crossing.direction);
            self.in_parameters(row)
        };
        let of_slope = self.in_parameters(crossing.direction.iter().copied().chain([0.0]).collect());
        let slope = dot(&of_slope, &point.parameters);
        let offset = (crossing.score - dot(&row_at(0.0), &point.parameters)) / slope;
        let error = estimate_and_error(point, &row_at(offset)).1 / slope.abs();
        let is_bounded = Profile::new(self, fit, context).root(&of_slope, 0.0)? > critical;
        let limit = |side: f64| -> Result<f64> {
            let mut path = Profile::new(self, fit, context);
            let root = |distance: f64| path.root(&row_at(offset + side * distance), crossing.score);
            let distance = if is_bounded { distance_to(critical, error, root)? } else { f64::INFINITY };
            Ok(offset + side * distance)
        };
        Ok([offset, error, limit(-1.0)?, limit(1.0)?])
    }
}

fn estimate_and_error(point: &Point, combination: &[f64]) -> (f64, f64) {
    (dot(combination, &point.parameters), dot(combination, &point.information.solve(combination)).sqrt())
}

/// Constrained fits, each of which starts from the one before.
struct Profile<'a> {
    model: &'a Model<'a>,
    fit: &'a Fit,
    last: Point,
    steps_left: usize,
    context: &'a Context,
}

impl<'a> Profile<'a> {
    fn new(model: &'a Model<'a>, fit: &'a Fit, context: &'a Context) -> Self {
        Self { model, fit, last: fit.point.clone(), steps_left: MOST_STEPS, context }
    }

    /// The root of the likelihood-ratio statistic for held · parameters = `value`.
    fn root(&mut self, held: &[f64], value: f64) -> Result<f64> {
        let free = self.model.newton(self.fit.firth);
        let newton = Newton { held: Some(held), tol: RELATIVE_ERROR, max_iter: MOST_STAGE_STEPS, ..free };
        // Where a fit fails from so far away, the path gets there in shorter stages.
        let mut share: f64 = 1.0;
        for _ in 0..MOST_STAGES {
            if self.steps_left == 0 {
                break;
            }
            let (mut start, response) = (self.last.parameters.clone(), self.last.information.solve(held));
            let gap = value - dot(held, &start);
            add_scaled(&mut start, share * gap / dot(held, &response), &response);
            let outcome = newton.minimise(start, self.context)?;
            self.steps_left = self.steps_left.saturating_sub(outcome.n_iterations.max(1));
            if !outcome.converged {
                share /= 4.0;
                continue;
            }
            self.last = outcome.point;
            if share == 1.0 {
                return Ok((2.0 * (self.last.value - self.fit.point.value)).max(0.0).sqrt());
            }
            share = (2.0 * share).min(1.0);
        }
        Ok(f64::NAN)
    }
}

/// Where `root`, which starts at 0 with a slope near 1 / `error`, reaches `critical`.
fn distance_to(critical: f64, error: f64, mut root: impl FnMut(f64) -> Result<f64>) -> Result<f64> {
    let (mut low, mut high) = (0.0, f64::INFINITY);
    // A fit that fails also turns the search back, but shows nothing of the height there.
    let mut is_bracketed = false;
    let (mut earlier, mut distance) = ((0.0, 0.0), critical * error);
    for _ in 0..MOST_TRIALS {
        let height = root(distance)?;
        let secant = distance + (critical - height) * (distance - earlier.0) / (height - earlier.1);
        if (height - critical).abs() <= RELATIVE_ERROR * critical {
            return Ok(distance);
        }
        if height < critical {
            low = distance;
        } else {
            (high, is_bracketed) = (distance, !height.is_nan());
        }
        if high - low <= RELATIVE_ERROR * low {
            return Ok(if is_bracketed { distance } else { f64::NAN });
        }
        earlier = (distance, height);
        let farthest = high.min(4.0 * distance);
        distance = if low < secant && secant < farthest { secant } else { low.midpoint(farthest) };
    }
    Ok(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_where_fits_start_to_fail_is_no_limit() {
        let failing_from =
            |edge: f64| distance_to(2.0, 3.0, |d| Ok(if d < edge { d } else { f64::NAN })).unwrap();
        assert!((failing_from(2.5) - 2.0).abs() < 1e-6);
        assert!(failing_from(1.5).is_nan());
    }
}
