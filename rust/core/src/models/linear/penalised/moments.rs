//! Squared-error fits from the moments alone.

use faer::Mat;

use super::penalty::{Coordinate, Penalty};
use super::{AlphaRange, Fit, PenaltySettings, Solver};
use crate::linalg::eigen::eigenpairs;
use crate::linalg::moments::Moments;
use crate::runtime::Context;
use crate::runtime::simd::{dot, vectorised};
use crate::solve::active_set::{ActiveSet, steepest};
use crate::{Result, ensure};

const MANY_ALPHAS: usize = 20;
const MANY_TERMS: usize = 100;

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
        let penalty = Penalty::of_moments(settings, moments);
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
            alpha_range: AlphaRange::default(),
        };
        solver.fit_one(f64::INFINITY, false, context)?;
        solver.alpha_range = solver.penalty.alpha_range(terms.into_iter().zip(solver.gradient.clone()), 1.0);
        Ok(solver)
    }

    /// Coordinates × alphas. Every α of a ridge penalty would need a factor of its own, where one
    /// eigendecomposition serves them all.
    fn ridge_path(&self, alphas: &[f64], context: &Context) -> Result<Option<Mat<f64>>> {
        let (size, is_free) = (self.coordinates.len(), |at: &Coordinate| self.penalty.is_free(at.term));
        let is_long = alphas.len() >= MANY_ALPHAS && size >= MANY_TERMS && !alphas.contains(&0.0);
        if self.settings.l1_ratio > 0.0 || !is_long || self.coordinates.iter().any(is_free) {
            return Ok(None);
        }
        let scales = Vec::from_iter(
            self.penalty.of_coordinates(&self.coordinates, 1.0).iter().map(|own| own.square.sqrt().recip()),
        );
        let products = Mat::from_fn(size, size, |i, j| scales[i] * self.quadratic.entry(i, j) * scales[j]);
        let (values, vectors) = eigenpairs(products, context)?;
        let steps = Mat::from_fn(size, values.len(), |i, k| scales[i] * vectors[(i, k)]);
        let pulls = Vec::from_iter((0..values.len()).map(|k| -dot(steps.col_as_slice(k), &self.origin.0)));
        Ok(Some(steps * Mat::from_fn(values.len(), alphas.len(), |k, a| pulls[k] / (values[k] + alphas[a]))))
    }

    fn fit_one(&mut self, alpha: f64, is_guessed: bool, context: &Context) -> Result<Fit> {
        let penalties = self.penalty.of_coordinates(&self.coordinates, alpha);
        let (origin_gradient, origin_error) = &self.origin;
        let stopping = self.settings.stopping_rule(origin_error.sqrt(), &penalties);
        let n_steps =
            match is_guessed && steepest(&penalties, &self.values, &self.gradient) <= 1e-3 * stopping.slope {
                true => 1,
                false => self.quadratic.minimise(
                    &penalties,
                    &mut self.values,
                    &mut self.gradient,
                    stopping,
                    context,
                )?,
            };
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
    vectorised!(|| {
        let mut scatter = 0.0;
        for (j, &value) in residual.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            let column = moments.scatter.col_as_slice(j);
            scatter += value * (value * column[j] + 2.0 * dot(&column[..j], &residual));
        }
        scatter.max(0.0) / moments.weight + (fit.intercepts[0] + dot(&residual, &moments.means)).powi(2)
    })
}

impl Solver for MomentSolver<'_> {
    fn alpha_range(&self) -> AlphaRange {
        self.alpha_range
    }

    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>> {
        let guesses = self.ridge_path(alphas, context)?;
        let fit = |(k, &alpha): (usize, &f64)| {
            if let Some(guesses) = &guesses {
                self.values.copy_from_slice(guesses.col_as_slice(k));
                self.gradient.clone_from(&self.origin.0);
                self.quadratic.add_changes(
                    &self.values,
                    &vec![0.0; self.values.len()],
                    &mut self.gradient,
                    context,
                )?;
            }
            context.advance(1);
            self.fit_one(alpha, guesses.is_some(), context)
        };
        alphas.iter().enumerate().map(fit).collect()
    }

    fn deviations(&self) -> &[f64] {
        &self.penalty.deviations
    }
}
