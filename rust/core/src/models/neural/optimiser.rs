//! Steps on mini-batches: gradient descent with momentum, and Adam.

use serde::{Deserialize, Serialize};

use super::NetworkParams;
use crate::persist::Saved;
use crate::predictor::network::all_finite;
use crate::runtime::simd::vectorised;
use crate::{Result, ensure};

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solver {
    Adam,
    Sgd,
    Lbfgs,
}

/// All that is needed to go on training. The network itself is a running average of `position`,
/// which is free of the noise of the last few batches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Optimiser {
    #[serde(rename = "position")]
    pub(super) position: Vec<f64>,
    #[serde(rename = "steps")]
    pub(super) steps: u64,
    /// Running means of the gradient and of its square.
    #[serde(rename = "first")]
    first: Vec<f64>,
    #[serde(rename = "second")]
    second: Vec<f64>,
}

impl Saved for Optimiser {
    fn check(&self) -> Result<()> {
        let fits = |part: &Vec<f64>| part.len() == self.position.len() && all_finite(part);
        let is_whole = [&self.position, &self.first, &self.second].into_iter().all(fits);
        ensure!(is_whole && self.steps < 1 << 62, "the optimiser's state is not whole");
        Ok(())
    }
}

/// What belongs to a dead unit decays for ever, and arithmetic on subnormal numbers is very slow.
#[inline(always)]
fn flushed(x: f64) -> f64 {
    if x.abs() < 1e-100 { 0.0 } else { x }
}

impl Optimiser {
    pub(super) fn new(position: &[f64]) -> Self {
        let zeros = vec![0.0; position.len()];
        Self { position: position.to_vec(), steps: 0, first: zeros.clone(), second: zeros }
    }

    /// Takes one step, and moves `average` to cover about `span` steps, or the last tenth of all.
    pub(super) fn step(
        &mut self,
        gradient: &[f64],
        params: &NetworkParams,
        average: &mut [f64],
        span: usize,
    ) {
        self.steps += 1;
        let (steps, rate, momentum) = (self.steps as f64, params.learning_rate, params.momentum);
        let adam_rate = rate * (1.0 - SECOND_DECAY.powf(steps)).sqrt() / (1.0 - FIRST_DECAY.powf(steps));
        let pull = (10.0 / (steps + 9.0)).max(1.0 / span as f64);
        let Self { position, first, second, .. } = self;
        vectorised!(|| {
            let each = position.iter_mut().zip(first).zip(gradient);
            if params.solver == Solver::Sgd {
                for ((position, first), gradient) in each {
                    *first = flushed(momentum * *first + gradient);
                    *position = flushed(*position - rate * (momentum * *first + gradient));
                }
            } else {
                for (((position, first), gradient), second) in each.zip(second) {
                    *first = flushed(FIRST_DECAY * *first + (1.0 - FIRST_DECAY) * gradient);
                    *second = flushed(SECOND_DECAY * *second + (1.0 - SECOND_DECAY) * gradient * gradient);
                    *position = flushed(*position - adam_rate * *first / (second.sqrt() + EPSILON));
                }
            }
            for (average, position) in average.iter_mut().zip(position) {
                *average = flushed(*average + pull * (*position - *average));
            }
        });
    }
}
