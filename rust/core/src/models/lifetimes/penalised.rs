//! Proximal Newton steps for a smooth loss under an elastic net.

use faer::Mat;

use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::solve::newton::{Derivatives, Objective, information, line_search};
use crate::solve::secants::difference;

const MOST_SWEEPS: usize = 2000;
/// Coordinate descent crawls along correlated terms, so after so many sweeps the active set is solved.
const SWEEPS_A_SOLVE: usize = 10;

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
        let (mut at, mut slopes) = (from.to_vec(), gradient.clone());
        for sweep in 1..=MOST_SWEEPS {
            context.check()?;
            let mut decrement = 0.0;
            for &j in self.free.iter().filter(|&&j| hessian[(j, j)] > 0.0) {
                let pull = hessian[(j, j)] * at[j] - slopes[j];
                let best = if pull.abs() > self.l1[j] {
                    (pull - self.l1[j].copysign(pull)) / hessian[(j, j)]
                } else {
                    0.0
                };
                decrement += hessian[(j, j)] * (best - at[j]).powi(2);
                move_to(j, best, &mut at, &mut slopes, hessian);
            }
            if decrement <= 1e-4 * least_decrement {
                return Ok((at, true));
            }
            if sweep % SWEEPS_A_SOLVE == 0 {
                self.solve_active_set(&mut at, &mut slopes, hessian, context)?;
            }
        }
        Ok((at, false))
    }

    /// Newton's step in the parameters that are not 0, as far as the first change of sign.
    fn solve_active_set(
        &self,
        at: &mut [f64],
        slopes: &mut [f64],
        hessian: &Mat<f64>,
        context: &Context,
    ) -> Result<()> {
        let active = Vec::from_iter(self.free.iter().copied().filter(|&j| at[j] != 0.0));
        let descent = Vec::from_iter((0..at.len()).map(|j| -slopes[j] - self.l1[j].copysign(at[j])));
        let step = information(hessian, &active, context)?.solve(&descent);
        let crossings = active.iter().filter(|&&j| self.l1[j] > 0.0 && at[j] * step[j] < 0.0);
        let length = crossings.map(|&j| -at[j] / step[j]).fold(1.0, f64::min);
        active.iter().for_each(|&j| move_to(j, at[j] + length * step[j], at, slopes, hessian));
        Ok(())
    }
}

fn move_to(j: usize, value: f64, at: &mut [f64], slopes: &mut [f64], hessian: &Mat<f64>) {
    if value != at[j] {
        add_scaled(slopes, value - at[j], hessian.col_as_slice(j));
        at[j] = value;
    }
}
