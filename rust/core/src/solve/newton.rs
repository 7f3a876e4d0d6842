//! Newton's method with a line search, for a smooth convex loss whose Hessian fits in memory.

use faer::Mat;

use super::information::Information;
use crate::Result;
use crate::linalg::terms::Terms;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, stepped};

/// A direction with less than this share of its curvature left is lost in rounding.
const LEAST_PIVOT: f64 = 1e-12;
/// The relative rounding error that is allowed in the loss.
const SLACK: f64 = 1e-12;
const MOST_HALVINGS: usize = 60;
/// Near a minimum the decrement falls quadratically. One that is this small and has only fallen by
/// a constant factor for [`SLOW_STEPS`] steps is that of an asymptote.
const FLAT_DECREMENT: f64 = 1e-7;
const SLOW_STEPS: usize = 4;

/// A negative log-likelihood at some parameters. Outside its domain the loss is not finite.
pub struct Derivatives {
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// Only its lower triangle is read.
    pub hessian: Mat<f64>,
}

impl Derivatives {
    pub fn outside_domain(n_parameters: usize) -> Self {
        let hessian = Mat::zeros(n_parameters, n_parameters);
        Self { loss: f64::INFINITY, gradient: vec![0.0; n_parameters], hessian }
    }
}

pub type Objective<'a> = dyn FnMut(&[f64]) -> Result<Derivatives> + 'a;

/// The information of the `free` parameters, from the lower triangle of the whole Hessian.
pub fn information(hessian: &Mat<f64>, free: &[usize], context: &Context) -> Result<Information> {
    let cell = |a: usize, b: usize| hessian[(free[a].max(free[b]), free[a].min(free[b]))];
    Information::new(Mat::from_fn(free.len(), free.len(), cell), free, LEAST_PIVOT, context)
}

pub struct Minimum {
    pub parameters: Vec<f64>,
    pub loss: f64,
    pub information: Information,
    pub n_iterations: usize,
    pub converged: bool,
    /// A direction in which the loss falls without end. The other parameters have then converged.
    pub unbounded: Option<Vec<f64>>,
}

/// How a maximum-likelihood fit ended.
#[derive(Default)]
pub struct Outcome {
    /// Of the fit, and of the model without terms.
    pub log_likelihoods: [f64; 2],
    pub n_iterations: usize,
    pub converged: bool,
    /// The terms that cause it, if the likelihood has no maximum.
    pub unbounded: Option<Vec<usize>>,
}

impl Minimum {
    pub fn outcome(&self, terms: &Terms, log_likelihoods: [f64; 2]) -> Outcome {
        let unbounded = self.unbounded.as_ref().map(|direction| terms.moved_by(direction));
        Outcome { log_likelihoods, n_iterations: self.n_iterations, converged: self.converged, unbounded }
    }
}

#[derive(Clone, Copy)]
pub struct Newton<'a> {
    /// The parameters that may move.
    pub free: &'a [usize],
    /// It stops when a step would lower the loss by less than half of this.
    pub least_decrement: f64,
    pub max_iter: usize,
}

impl Newton<'_> {
    pub fn minimise(&self, objective: &mut Objective, start: Vec<f64>, context: &Context) -> Result<Minimum> {
        let found = objective(&start)?;
        self.descend(objective, start, found, context)
    }

    /// As [`Self::minimise`], from parameters whose derivatives are known already.
    pub fn descend(
        &self,
        objective: &mut Objective,
        mut parameters: Vec<f64>,
        mut found: Derivatives,
        context: &Context,
    ) -> Result<Minimum> {
        let (mut earlier_decrement, mut n_slow, mut n_iterations) = (f64::INFINITY, 0, 0);
        loop {
            n_iterations += 1;
            context.advance(1);
            let information = information(&found.hessian, self.free, context)?;
            let step = Vec::from_iter(information.solve(&found.gradient).into_iter().map(|cell| -cell));
            let decrement = -dot(&step, &found.gradient);
            n_slow = if (0.1..0.9).contains(&(decrement / earlier_decrement)) { n_slow + 1 } else { 0 };
            let is_unbounded = n_slow >= SLOW_STEPS && decrement <= FLAT_DECREMENT;
            let is_at_floor = decrement >= earlier_decrement && decrement <= SLACK * found.loss.abs();
            let converged =
                found.loss.is_finite() && (is_unbounded || is_at_floor || decrement <= self.least_decrement);
            let next = match !converged && found.loss.is_finite() && n_iterations < self.max_iter {
                true => line_search(objective, &parameters, found.loss, &step, decrement)?,
                false => None,
            };
            let Some(next) = next else {
                if converged {
                    add_scaled(&mut parameters, 1.0, &step);
                    found.loss -= decrement / 2.0;
                }
                let (loss, unbounded) = (found.loss, is_unbounded.then_some(step));
                return Ok(Minimum { parameters, loss, information, n_iterations, converged, unbounded });
            };
            ((parameters, found), earlier_decrement) = (next, decrement);
        }
    }
}

/// A backtracking line search with Armijo's condition.
pub fn line_search(
    objective: &mut Objective,
    from: &[f64],
    loss: f64,
    step: &[f64],
    decrement: f64,
) -> Result<Option<(Vec<f64>, Derivatives)>> {
    let mut length = 1.0;
    for _ in 0..MOST_HALVINGS {
        let parameters = stepped(from, length, step);
        let found = objective(&parameters)?;
        if found.loss <= loss - 1e-4 * length * decrement + SLACK * (loss.abs() + 1.0) {
            return Ok(Some((parameters, found)));
        }
        // An exponential can overshoot by many orders of magnitude.
        length *= if found.loss - loss < 1e3 * decrement { 0.5 } else { 0.2 };
    }
    Ok(None)
}
