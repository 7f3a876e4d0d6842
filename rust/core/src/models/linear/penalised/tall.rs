//! Squared-error fits from the moments alone.

use super::active_set::ActiveSet;
use super::penalty::{Coordinate, Penalty, StoppingRule, steepest};
use super::{AlphaRange, Fit, PenaltySettings, Solver};
use crate::linalg::moments::Moments;
use crate::runtime::Context;
use crate::runtime::simd::{dot, vectorised};
use crate::{Result, ensure};

pub struct MomentSolver<'a> {
    settings: &'a PenaltySettings,
    held_out: Option<&'a Moments>,
    penalty: Penalty,
    coordinates: Vec<Coordinate>,
    quadratic: ActiveSet,
    values: Vec<f64>,
    gradient: Vec<f64>,
    /// The gradient and the mean squared error where every value is 0.
    origin: (Vec<f64>, f64),
    level: f64,
    null_fit: Fit,
    alpha_range: AlphaRange,
}

impl<'a> MomentSolver<'a> {
    pub fn new(
        moments: &Moments,
        settings: &'a PenaltySettings,
        held_out: Option<&'a Moments>,
        context: &Context,
    ) -> Result<Self> {
        let Moments { weight, means, scatter } = moments;
        let target = means.len() - 1;
        settings.check(target)?;
        ensure!(settings.is_quadratic(), "only a squared-error model can be fitted from moments");
        ensure!(*weight > 0.0, "there are no rows to fit");
        let deviations: Vec<f64> = (0..target).map(|j| (scatter[(j, j)] / weight).sqrt()).collect();
        let penalty = Penalty::new(settings, (&means[..target], &deviations), *weight, |_| false);
        let terms: Vec<usize> = (0..target).filter(|&j| penalty.can_enter(j)).collect();

        let uncentred = f64::from(!settings.fit_intercept);
        let product = |i: usize, j: usize| scatter[(i, j)] / weight + uncentred * (means[i] * means[j]);
        let column =
            |j: usize, gain: f64| terms.iter().map(|&i| product(i, j) * penalty.gains[i] * gain).collect();
        let gradient: Vec<f64> = column(target, -1.0);
        let mut solver = Self {
            settings,
            held_out,
            coordinates: terms.iter().map(|&term| Coordinate { term, output: 0 }).collect(),
            quadratic: ActiveSet::new(terms.iter().map(|&j| column(j, penalty.gains[j])).collect()),
            values: vec![0.0; terms.len()],
            origin: (gradient.clone(), product(target, target)),
            gradient,
            level: if settings.fit_intercept { means[target] } else { 0.0 },
            penalty,
            null_fit: Fit::default(),
            alpha_range: AlphaRange::default(),
        };
        solver.null_fit = solver.fit_one(f64::INFINITY, context)?;
        solver.alpha_range = solver.penalty.alpha_range(terms.into_iter().zip(solver.gradient.clone()), 1.0);
        Ok(solver)
    }

    fn fit_one(&mut self, alpha: f64, context: &Context) -> Result<Fit> {
        let penalties = self.penalty.of_coordinates(&self.coordinates, alpha);
        let (origin_gradient, origin_error) = &self.origin;
        let stopping = StoppingRule::new(self.settings, origin_error.sqrt(), &penalties);
        let n_steps =
            self.quadratic.minimise(&penalties, &mut self.values, &mut self.gradient, stopping, context)?;
        let fit = self.penalty.fit(alpha, &self.coordinates, &self.values, &[self.level]);
        let change = dot(&self.values, origin_gradient) + dot(&self.values, &self.gradient);
        Ok(Fit {
            deviance: (origin_error + change).max(0.0),
            held_out_deviance: self.held_out.map_or(f64::NAN, |moments| mean_squared_error(&fit, moments)),
            converged: steepest(&penalties, &self.values, &self.gradient) <= stopping.slope,
            n_steps,
            ..fit
        })
    }
}

fn mean_squared_error(fit: &Fit, moments: &Moments) -> f64 {
    let target = moments.means.len() - 1;
    let mut residual = vec![0.0; target + 1];
    fit.coefficients.iter().for_each(|&(j, value)| residual[j] = value);
    residual[target] = -1.0;
    vectorised(
        #[inline(always)]
        || {
            let mut scatter = 0.0;
            for (j, &value) in residual.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                let column = moments.scatter.col_as_slice(j);
                scatter += value * (value * column[j] + 2.0 * dot(&column[..j], &residual));
            }
            scatter.max(0.0) / moments.weight + (fit.intercepts[0] + dot(&residual, &moments.means)).powi(2)
        },
    )
}

impl Solver for MomentSolver<'_> {
    fn null_fit(&self) -> &Fit {
        &self.null_fit
    }

    fn alpha_range(&self) -> AlphaRange {
        self.alpha_range
    }

    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>> {
        alphas.iter().map(|&alpha| self.fit_one(alpha, context).inspect(|_| context.advance(1))).collect()
    }

    fn deviations(&self) -> &[f64] {
        &self.penalty.deviations
    }
}
