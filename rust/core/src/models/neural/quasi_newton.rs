//! L-BFGS on all rows at once, which takes a network without hidden layers to its exact optimum.

use super::objective::Objective;
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{dot, stepped};
use crate::solve::secants::{Secants, difference};

pub const MEMORY: usize = 20;
/// A predicted decrease of the objective below this is rounding: the loss is of order 1.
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
    secants: Secants<MEMORY>,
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
        let mut step = self.secants.step(&here.gradient, <[f64]>::to_vec);
        self.has_arrived = true;
        while (SMALLEST_FALL..f64::MAX).contains(&-dot(&step, &here.gradient)) {
            let trial = stepped(parameters, 1.0, &step);
            let there = Point::at(&trial, objective, rows, context)?;
            if there.value < here.value + 1e-4 * dot(&step, &here.gradient) {
                let change = difference(&there.gradient, &here.gradient);
                let least_curvature = 1e-10 * dot(&change, &change);
                self.secants.remember(step, change, least_curvature);
                parameters.copy_from_slice(&trial);
                (here, self.has_arrived) = (there, false);
                break;
            }
            step.iter_mut().for_each(|step| *step *= 0.3);
        }
        Ok(self.here.insert(here).loss)
    }
}
