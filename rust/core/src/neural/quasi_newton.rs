//! L-BFGS on all rows at once, which takes a network without hidden layers to its exact optimum.

use std::collections::VecDeque;

use super::objective::Objective;
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};

pub const MEMORY: usize = 20;
/// A promised fall of the objective below this is rounding: the loss is of order 1.
const SMALLEST_FALL: f64 = 1e-15;

struct Point {
    loss: f64,
    value: f64,
    gradient: Vec<f64>,
}

impl Point {
    fn at(parameters: &[f64], objective: &mut Objective, rows: &[u32], context: &Context) -> Result<Self> {
        let penalty = objective.penalty_at(parameters);
        let (loss, gradient) = objective.gradient(parameters, rows, context)?;
        Ok(Self { loss, value: loss + penalty, gradient: gradient.to_vec() })
    }
}

#[derive(Default)]
pub struct QuasiNewton {
    here: Option<Point>,
    /// Recent steps, each with the change in the gradient and the product of the two.
    history: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    pub has_arrived: bool,
}

impl QuasiNewton {
    /// Moves `parameters` downhill, and returns the mean loss there.
    pub fn step(
        &mut self,
        parameters: &mut [f64],
        objective: &mut Objective,
        rows: &[u32],
        context: &Context,
    ) -> Result<f64> {
        let mut here =
            self.here.take().map_or_else(|| Point::at(parameters, objective, rows, context), Ok)?;
        let mut step = self.direction(&here.gradient);
        self.has_arrived = true;
        while (SMALLEST_FALL..f64::MAX).contains(&-dot(&step, &here.gradient)) {
            let trial: Vec<f64> = parameters.iter().zip(&step).map(|(x, step)| x + step).collect();
            let there = Point::at(&trial, objective, rows, context)?;
            if there.value < here.value + 1e-4 * dot(&step, &here.gradient) {
                let change = there.gradient.iter().zip(&here.gradient).map(|(new, old)| new - old).collect();
                self.remember(step, change);
                parameters.copy_from_slice(&trial);
                (here, self.has_arrived) = (there, false);
                break;
            }
            step.iter_mut().for_each(|step| *step *= 0.3);
        }
        Ok(self.here.insert(here).loss)
    }

    fn remember(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let curvature = dot(&step, &change);
        if curvature > 1e-10 * dot(&change, &change) {
            self.history.truncate(MEMORY - 1);
            self.history.push_front((step, change, curvature));
        } else {
            self.history.clear();
        }
    }

    fn direction(&self, gradient: &[f64]) -> Vec<f64> {
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::new();
        for (step, change, curvature) in &self.history {
            let share = dot(step, &direction) / curvature;
            add_scaled(&mut direction, -share, change);
            shares.push(share);
        }
        let scale =
            self.history.front().map_or(1.0, |(_, change, curvature)| curvature / dot(change, change));
        direction.iter_mut().for_each(|entry| *entry *= scale);
        for ((step, change, curvature), share) in self.history.iter().zip(shares).rev() {
            let correction = share - dot(change, &direction) / curvature;
            add_scaled(&mut direction, correction, step);
        }
        direction
    }
}
