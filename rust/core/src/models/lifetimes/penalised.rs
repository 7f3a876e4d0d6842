//! Proximal Newton steps for a smooth loss under an elastic net.

use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::solve::active_set::{ActiveSet, CoordinatePenalty, StoppingRule, steepest};
use crate::solve::newton::{Derivatives, Objective, line_search};
use crate::solve::secants::difference;

const MOST_ROUNDS: usize = 2000;

/// Σ l1 · |b| + l2 · b² / 2.
pub struct ElasticNet {
    /// The other parameters stay at 0.
    pub free: Vec<usize>,
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
}

impl ElasticNet {
    /// From 0. Gives the parameters, the number of steps, and whether they converged.
    pub fn minimise(
        &self,
        smooth: &mut Objective,
        (least_decrement, max_iter): (f64, usize),
        context: &Context,
    ) -> Result<(Vec<f64>, usize, bool)> {
        // The loss has the whole penalty, and the derivatives that of the ridge.
        let mut objective = |parameters: &[f64]| {
            let mut found = smooth(parameters)?;
            found.loss += self.lasso(parameters);
            for (j, (&b, &l2)) in parameters.iter().zip(&self.l2).enumerate() {
                found.loss += 0.5 * l2 * b * b;
                found.gradient[j] += l2 * b;
                found.hessian[(j, j)] += l2;
                (0..j).for_each(|i| found.hessian[(i, j)] = found.hessian[(j, i)]);
            }
            Ok(found)
        };
        let mut parameters = vec![0.0; self.l1.len()];
        let mut found = objective(&parameters)?;
        for n_iterations in 1..=max_iter {
            context.advance(1);
            let (target, is_solved) =
                self.minimise_quadratic(&parameters, &found, least_decrement, context)?;
            let step = difference(&target, &parameters);
            let change = Vec::from_iter((0..step.len()).map(|j| dot(found.hessian.col_as_slice(j), &step)));
            let decrement = dot(&step, &change);
            if is_solved && decrement <= least_decrement {
                return Ok((target, n_iterations, true));
            }
            match line_search(&mut objective, &parameters, found.loss, &step, decrement)? {
                Some(next) => (parameters, found) = next,
                None => return Ok((parameters, n_iterations, false)),
            }
        }
        Ok((parameters, max_iter, false))
    }

    fn lasso(&self, parameters: &[f64]) -> f64 {
        parameters.iter().zip(&self.l1).map(|(b, l1)| l1 * b.abs()).sum()
    }

    /// The minimum of the lasso plus the expansion of the rest at `from`, and whether it was reached.
    fn minimise_quadratic(
        &self,
        from: &[f64],
        Derivatives { gradient, hessian, .. }: &Derivatives,
        least_decrement: f64,
        context: &Context,
    ) -> Result<(Vec<f64>, bool)> {
        // Each parameter is scaled to a curvature of 1, so that a squared slope is a decrement.
        let curved = self.free.iter().filter(|&&j| hessian[(j, j)] > 0.0);
        let units = Vec::from_iter(curved.map(|&j| (j, hessian[(j, j)].sqrt().recip())));
        let column = |&(j, unit): &(usize, f64)| {
            units.iter().map(|&(i, other)| hessian[(i, j)] * (unit * other)).collect()
        };
        let penalty =
            |&(j, unit): &(usize, f64)| CoordinatePenalty { absolute: self.l1[j] * unit, square: 0.0 };
        let (mut quadratic, penalties) =
            (ActiveSet::new(units.iter().map(column).collect()), Vec::from_iter(units.iter().map(penalty)));
        let (mut values, mut slopes): (Vec<f64>, Vec<f64>) =
            units.iter().map(|&(j, unit)| (from[j] / unit, gradient[j] * unit)).unzip();
        let slope = least_decrement.sqrt();
        let stopping = StoppingRule { slope, rounding: 1e-2 * slope, max_steps: MOST_ROUNDS };
        quadratic.minimise(&penalties, &mut values, &mut slopes, stopping, context)?;
        let mut minimum = from.to_vec();
        units.iter().zip(&values).for_each(|(&(j, unit), value)| minimum[j] = value * unit);
        Ok((minimum, steepest(&penalties, &values, &slopes) <= slope))
    }
}
