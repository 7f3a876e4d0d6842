//! Newton's method on the likelihood or on Firth's, freely or under one linear constraint.
//!
//! Its Hessian is the expected one. Secants supply the curvature that this leaves out: that of Firth's
//! penalty, and that of the residuals under a link that is not canonical.

use super::Totals;
use super::objective::{Derivatives, Objective, Task, cells};
use super::separation::{Existence, SeparationDetector};
use crate::family::Family;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, stepped};
use crate::solve::information::Information;
use crate::solve::secants::{Secants, difference};
use crate::{Error, Result};

/// The relative rounding error that is allowed in the objective.
const SLACK: f64 = 1e-12;
/// A relative decrement below this that no longer falls has reached the rounding floor.
const FLOOR: f64 = 1e-12;
const MOST_HALVINGS: usize = 50;
const MOST_DOUBLINGS: usize = 30;
pub const NO_VALID_START: &str = "With this link, no start was found at which every row has a valid mean. \
    Fit an intercept, or use the family's default link.";
const REMEMBERED_STEPS: usize = 12;
/// A Hessian serves again after a step that changes the scores by less than this, in root mean square,
/// and for as long as it shrinks each step to less than this share of the one before.
const SHORT_STEP: f64 = 0.05;
const QUICK_RATE: f64 = 0.1;

#[derive(Clone)]
pub struct Point {
    pub parameters: Vec<f64>,
    /// The negative log-likelihood.
    pub loss: f64,
    /// The loss, with Firth's penalty where that is used.
    pub value: f64,
    pub information: Information,
    /// Whether `information` is of all the rows at these parameters.
    is_fresh: bool,
    gradient: Vec<f64>,
    scale: f64,
}

impl Point {
    /// Twice the fall in the objective that Newton's step promises.
    pub fn decrement(&self) -> f64 {
        dot(&self.gradient, &self.information.solve(&self.gradient))
    }
}

pub struct Outcome {
    pub point: Point,
    pub n_iterations: usize,
    pub converged: bool,
    /// A direction in which the likelihood rises without end, if one was looked for and found.
    pub separation: Option<Vec<f64>>,
}

#[derive(Clone)]
pub struct Newton<'a> {
    pub objective: &'a Objective<'a>,
    /// The parameters that may move.
    pub free: &'a [usize],
    /// By default all.
    pub rows: Option<&'a [u32]>,
    /// Subtracts this multiple of ½ ln det(Hessian) from the loss.
    pub firth: Option<f64>,
    /// Keeps this combination of the parameters at its starting value.
    pub held: Option<&'a [f64]>,
    pub detects_separation: bool,
    /// It stops when a step would change the scores by less than this, in root mean square.
    pub tol: f64,
    pub max_iter: usize,
}

impl Newton<'_> {
    pub fn minimise(&self, start: Vec<f64>, context: &Context) -> Result<Outcome> {
        let (mut point, _) = self.evaluate(start, None, None, context)?;
        self.complete_gradient(&mut point, context)?;
        self.descend(point, context)
    }

    /// If some row has no valid mean at `start`, it starts where the terms come nearest to giving every
    /// row a multiple of the mean target's score. Doubling a score moves it away from the edge of the valid means.
    pub fn minimise_near(&self, start: Vec<f64>, totals: &Totals, context: &Context) -> Result<Outcome> {
        let outcome = self.minimise(start, context)?;
        let Some(family) = self.objective.likelihood.family().filter(|_| !outcome.point.loss.is_finite())
        else {
            return Ok(outcome);
        };
        let score = family.start(&totals.target.without_offsets());
        let found = self.objective.projection(score, context)?;
        let mut start = found.information(self.free, context)?.solve(&found.gradient);
        start.iter_mut().for_each(|cell| *cell = -*cell);
        for _ in 0..MOST_DOUBLINGS {
            if self.objective.derivatives(&start, false, None, None, context)?.loss.is_finite() {
                return self.minimise(start, context);
            }
            start.iter_mut().for_each(|cell| *cell *= 2.0);
        }
        Err(Error::Invalid(NO_VALID_START.into()))
    }

    /// Goes on from a fit of the likelihood to some of the rows, whose Hessian serves for a first step.
    pub fn minimise_after(&self, partial: Point, context: &Context) -> Result<Outcome> {
        let (mut point, _) = self.evaluate(partial.parameters, None, Some(&partial.information), context)?;
        point.information = point.information.scaled(point.scale / partial.scale);
        self.descend(point, context)
    }

    fn descend(&self, mut point: Point, context: &Context) -> Result<Outcome> {
        let likelihood = self.objective.likelihood;
        let mut detector =
            SeparationDetector::new(self.detects_separation.then_some(likelihood), point.scale);
        let is_exact = self.firth.is_none() && likelihood.family().is_none_or(Family::is_canonical);
        let has_cheap_gradients = self.firth.is_none()
            && self.held.is_none()
            && self.rows.is_none()
            && self.objective.has_cheap_gradients();
        let (mut secants, mut earlier_decrement) = (Secants::default(), f64::INFINITY);
        let (mut n_iterations, mut converged) = (0, false);
        while n_iterations < self.max_iter && point.value.is_finite() {
            n_iterations += 1;
            context.advance(1);
            let step = secants.step(&point.gradient, |vector| self.solve_within_constraint(&point, vector));
            let decrement = -dot(&step, &point.gradient);
            let is_at_floor =
                decrement <= FLOOR * point.scale && decrement >= earlier_decrement && secants.is_empty();
            if detector.existence == Existence::Finite
                && point.is_fresh
                && (decrement <= self.tol.powi(2) * point.scale || is_at_floor)
            {
                add_scaled(&mut point.parameters, 1.0, &step);
                converged = true;
                break;
            }
            // The last point needs its own Hessian, for the errors.
            let size = (decrement / point.scale).sqrt();
            let rate = if point.is_fresh && is_exact { size } else { (decrement / earlier_decrement).sqrt() };
            let keeps_hessian = has_cheap_gradients
                && n_iterations < self.max_iter
                && !detector.suspects()
                && size < SHORT_STEP
                && size * rate > self.tol
                && (point.is_fresh || (detector.existence == Existence::Finite && rate < QUICK_RATE));
            let next = self.search(&point, (&step, decrement), keeps_hessian, &mut detector, context)?;
            if next.is_none() && !point.is_fresh {
                point = self.evaluate(point.parameters, None, None, context)?.0;
                continue;
            }
            if next.is_none() && !secants.is_empty() {
                secants.clear();
                continue;
            }
            let Some(mut next) = next.filter(|_| detector.existence != Existence::Separated) else {
                converged = detector.existence == Existence::Finite && decrement <= FLOOR * point.scale;
                break;
            };
            self.complete_gradient(&mut next, context)?;
            if !is_exact && detector.existence == Existence::Finite {
                remember(&mut secants, &point, &next);
            }
            (point, earlier_decrement) = (next, decrement);
        }
        if !point.is_fresh && point.value.is_finite() {
            point = self.evaluate(point.parameters, None, None, context)?.0;
        }
        Ok(Outcome { point, n_iterations, converged, separation: detector.separation() })
    }

    /// Also gives the margins of the watched step. The gradient is still to be completed. An `earlier`
    /// Hessian stands in for the point's own.
    fn evaluate(
        &self,
        parameters: Vec<f64>,
        watched: Option<&[f64]>,
        earlier: Option<&Information>,
        context: &Context,
    ) -> Result<(Point, [f64; 2])> {
        let is_fresh = earlier.is_none();
        let found = self.objective.derivatives(&parameters, is_fresh, watched, self.rows, context)?;
        let information = earlier.cloned().map_or_else(|| found.information(self.free, context), Ok)?;
        let Derivatives { loss, gradient, scale, margins, .. } = found;
        let value = match (self.firth, information.is_complete) {
            (None, _) => loss,
            (Some(strength), true) => loss - strength * information.half_ln_determinant(),
            (Some(_), false) => f64::INFINITY,
        };
        Ok((Point { parameters, loss, value, information, is_fresh, gradient, scale }, margins))
    }

    /// Adds Firth's part, and removes the part that the Lagrange multiplier of the constraint balances.
    fn complete_gradient(&self, point: &mut Point, context: &Context) -> Result<()> {
        if let Some(strength) = self.firth {
            let (information, n) = (&point.information, point.parameters.len());
            let (covariance_factor, diagonal) =
                (cells(&information.covariance_factor(n, context)?), information.diagonal(n));
            let sums = self.objective.sums(
                Task::FirthGradient { covariance_factor, diagonal },
                &point.parameters,
                context,
            )?;
            add_scaled(&mut point.gradient, -strength, &sums.added);
        }
        if let Some(held) = self.held {
            let response = point.information.solve(held);
            let multiplier = dot(&response, &point.gradient) / dot(&response, held);
            add_scaled(&mut point.gradient, -multiplier, held);
        }
        Ok(())
    }

    fn solve_within_constraint(&self, point: &Point, vector: &[f64]) -> Vec<f64> {
        let mut solution = point.information.solve(vector);
        if let Some(held) = self.held {
            let (response, drift) = (point.information.solve(held), dot(held, &solution));
            add_scaled(&mut solution, -drift / dot(held, &response), &response);
        }
        solution
    }

    /// A backtracking line search with Armijo's condition.
    fn search(
        &self,
        from: &Point,
        (step, decrement): (&[f64], f64),
        keeps_hessian: bool,
        detector: &mut SeparationDetector,
        context: &Context,
    ) -> Result<Option<Point>> {
        let slack = SLACK * (from.value.abs() + from.scale);
        let mut length = 1.0;
        for attempt in 0..MOST_HALVINGS {
            let parameters = stepped(&from.parameters, length, step);
            let watched = (attempt == 0 && detector.existence == Existence::Unknown).then_some(step);
            let earlier = (keeps_hessian && attempt == 0).then_some(&from.information);
            let (point, margins) = self.evaluate(parameters, watched, earlier, context)?;
            if watched.is_some() {
                detector.observe(step, margins, decrement, from.is_fresh && from.information.is_complete);
                if let Some(length) = detector.extrapolation(margins, decrement) {
                    let farther =
                        self.evaluate(stepped(&from.parameters, length, step), None, None, context)?.0;
                    if farther.value < point.value.min(from.value) && farther.information.is_complete {
                        return Ok(Some(farther));
                    }
                }
            }
            if point.value <= from.value - 1e-4 * length * decrement + slack {
                let may_lengthen = self.firth.is_some() && attempt == 0;
                return Ok(Some(if may_lengthen {
                    self.lengthen(from, point, step, decrement, context)?
                } else {
                    point
                }));
            }
            // An exponential mean can overshoot by many orders of magnitude.
            length *= if point.value - from.value < 1e3 * decrement { 0.5 } else { 0.1 };
        }
        Ok(None)
    }

    /// Doubles a step for as long as the objective is nearly linear along it, which Firth's can be.
    fn lengthen(
        &self,
        from: &Point,
        mut best: Point,
        step: &[f64],
        decrement: f64,
        context: &Context,
    ) -> Result<Point> {
        let mut length = 1.0;
        while decrement > FLOOR.sqrt() * from.scale && from.value - best.value > 0.8 * length * decrement {
            match self.evaluate(stepped(&best.parameters, length, step), None, None, context)? {
                (longer, _) if longer.value < best.value => (best, length) = (longer, 2.0 * length),
                _ => break,
            }
        }
        Ok(best)
    }
}

/// Secants describe the curvature only while that stays much the same.
fn remember(secants: &mut Secants<REMEMBERED_STEPS>, from: &Point, to: &Point) {
    if !(0.8..1.25).contains(&(to.scale / from.scale)) {
        return secants.clear();
    }
    secants.remember(
        difference(&to.parameters, &from.parameters),
        difference(&to.gradient, &from.gradient),
        0.0,
    );
}
