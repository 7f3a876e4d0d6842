//! Generalised linear models by maximum likelihood, with Firth's correction where it has none.

mod block;
pub mod effects;
mod measures;
mod newton;
mod objective;
mod passes;
mod profile;
mod separation;
mod start;
mod tables;
mod terms;

use faer::{ColRef, Mat};
use serde::Deserialize;

use crate::Result;
use crate::family::Likelihood;
use crate::linalg::estimates::{Estimates, about_zero};
use crate::linalg::factor::absorbed::inflations;
use crate::linalg::factor::reduced::invert_lower;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
pub use measures::{Measures, Totals};
pub use newton::NO_VALID_START;
use newton::{Newton, Outcome, Point};
pub use objective::{
    Batches, Derivatives, Objective, Observations, Part, Request, RowsInMemory, Sums, Task, answer,
};
pub use profile::Crossing;
use start::starting_rows;
use terms::{PreparedTerms, with_absorbed_levels, with_factor};

const MOST_STARTING_STEPS: usize = 20;
const MOST_NEAR_STEPS: usize = 40;
/// Firth's gradient passes through an inverse, and so has fewer digits than the likelihood's.
const FINEST_FIRTH_TOL: f64 = 1e-8;
/// The coefficients and the shape are fitted in turn, until the shape changes by less than this share.
const SHAPE_TOL: f64 = 1e-6;
pub const MOST_SHAPE_ROUNDS: usize = 50;
/// A mean has met the end of its range if it is within this share of the mean target.
const EDGE: f64 = 1e-6;

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct LikelihoodSettings {
    pub family: Likelihood,
    /// Whether the family's shape is only a start.
    pub estimates_shape: bool,
    pub has_intercept: bool,
    pub has_frequency_weights: bool,
    /// None uses Firth's correction only under separation.
    pub firth: Option<bool>,
    /// Goes on under separation, towards the limit of the deviance.
    #[serde(default)]
    pub ignores_separation: bool,
    pub tol: f64,
    pub max_iter: usize,
}

/// A problem with its aliased terms set aside, and in a basis where the rest keep their digits.
pub struct Model<'a> {
    observations: Observations<'a>,
    settings: LikelihoodSettings,
    objective: Objective<'a>,
    totals: Totals,
    /// The positions in [terms, 1] that have a coefficient, with the intercept's first.
    kept: Vec<usize>,
    free: Vec<usize>,
    inflation: Vec<f64>,
    aliases: Vec<f64>,
    starting_rows: Option<Vec<u32>>,
}

pub struct Fit {
    point: Point,
    pub n_iterations: usize,
    pub converged: bool,
    /// The strength of Firth's penalty, if it was used.
    pub firth: Option<f64>,
    /// The terms that cause separation, if the likelihood has no maximum.
    pub separating: Option<Vec<usize>>,
}

impl<'a> Model<'a> {
    pub fn new(
        observations: Observations<'a>,
        settings: LikelihoodSettings,
        context: &Context,
    ) -> Result<Self> {
        let m = settings.family.n_scores();
        let starting_rows = match observations {
            Observations::Memory(rows) => starting_rows(rows.sample.table, m, context)?,
            Observations::Batches(..) => None,
        };
        let PreparedTerms { objective, kept, inflation, aliases } =
            match with_absorbed_levels(observations, settings, context)? {
                Some(found) => found,
                None => with_factor(observations, settings, starting_rows.as_deref(), context)?,
            };
        objective.ensure_room(context)?;
        let of_score = if objective.basis.is_some() { Vec::from_iter(0..kept.len()) } else { kept.clone() };
        let width = objective.width();
        let free = (0..m).flat_map(|score| of_score.iter().map(move |index| score * width + index)).collect();
        let totals = Totals::new(&objective, context)?;
        Ok(Self { observations, settings, objective, totals, kept, free, inflation, aliases, starting_rows })
    }

    pub fn likelihood(&self) -> Likelihood {
        self.objective.likelihood
    }

    pub fn fit(&mut self, context: &Context) -> Result<Fit> {
        let mut outcome = self.maximise_likelihood(context)?;
        let terms_of =
            |direction: Vec<f64>| separation::separating_terms(self, &self.coefficients(&direction), context);
        let separating = outcome.separation.clone().map(terms_of).transpose()?;
        let mut firth = None;
        if self.settings.firth.unwrap_or(separating.is_some()) {
            firth = Some(self.measures(&outcome.point, context)?.weight_unit);
            outcome =
                self.maximise_firths(outcome, separating.as_ref().map_or(0, Vec::len), firth, context)?;
        }
        let mut is_settled = !self.settings.estimates_shape;
        for _ in 0..MOST_SHAPE_ROUNDS {
            if is_settled || !outcome.converged {
                break;
            }
            is_settled = self.objective.estimate_shape(&outcome.point.parameters, context)? < SHAPE_TOL;
            let n_earlier = outcome.n_iterations;
            outcome = self.newton(firth).minimise(outcome.point.parameters, context)?;
            outcome.n_iterations += n_earlier;
        }
        outcome.converged &= is_settled && !self.is_at_edge(&outcome.point.parameters, context)?;
        let Outcome { point, n_iterations, converged, .. } = outcome;
        Ok(Fit { point, n_iterations, converged, firth, separating })
    }

    /// Whether the end of the valid means stopped the fit, so that its gradient is not 0 and no error holds.
    fn is_at_edge(&self, parameters: &[f64], context: &Context) -> Result<bool> {
        if self
            .likelihood()
            .family()
            .is_none_or(|family| family.reachable_ends().iter().all(|end| end.is_nan()))
        {
            return Ok(false);
        }
        let within = EDGE * self.totals.target.size / self.totals.target.weight;
        Ok(self.objective.sums(Task::MeansAtEdge { within }, parameters, context)?.added[0] > 0.0)
    }

    pub fn measure(&self, fit: &Fit, context: &Context) -> Result<Measures> {
        self.measures(&fit.point, context)
    }

    pub fn estimates(&self, fit: &Fit, context: &Context) -> Result<Estimates> {
        let (point, origin, width) = (&fit.point, self.objective.origin.clone(), self.objective.width());
        let mut covariance_factor = point.information.covariance_factor(point.parameters.len(), context)?;
        if let Some(basis) = &self.objective.basis {
            for first in (0..covariance_factor.ncols()).step_by(width) {
                let of_score = covariance_factor.subcols(first, width) * basis;
                covariance_factor.subcols_mut(first, width).copy_from(of_score);
            }
        }
        let about_origin = self.coefficients(&point.parameters);
        let coefficients =
            about_origin.chunks(width).flat_map(|score| about_zero(score.to_vec(), &origin)).collect();
        let diagonal = point.information.diagonal(origin.len());
        let inflation = match (point.information.is_complete, &diagonal) {
            (true, None) => self.inflation_in_fit(&covariance_factor, context)?,
            (true, Some(diagonal)) => {
                let found = self.objective.derivatives(&point.parameters, true, None, None, context)?;
                let (levels, border) = found.border().expect("a diagonal is of absorbed levels");
                inflations(border, &levels, &covariance_factor, diagonal)
            }
            (false, _) => self.inflation.clone(),
        };
        Ok(Estimates {
            coefficients,
            origin,
            covariance_factor,
            diagonal,
            inflation,
            aliases: self.aliases.clone(),
        })
    }

    /// With each row weighted by its curvature in the first score, so that terms which are correlated only in
    /// rows of almost certain outcome do not count as collinear.
    fn inflation_in_fit(&self, covariance_factor: &Mat<f64>, context: &Context) -> Result<Vec<f64>> {
        let (rank, first_term) = (self.kept.len(), usize::from(self.settings.has_intercept));
        let inverse = Mat::from_fn(rank, rank, |i, k| covariance_factor[(i, self.kept[k])]);
        let lower = invert_lower(inverse.as_ref(), context)?;
        let mut inflation = vec![0.0; self.inflation.len()];
        for (k, &term) in self.kept.iter().enumerate().skip(first_term) {
            inflation[term] = (inverse.col(k).norm_l2() * lower.get(k, first_term..).norm_l2()).powi(2);
        }
        Ok(inflation)
    }

    fn newton(&self, firth: Option<f64>) -> Newton<'_> {
        let (LikelihoodSettings { tol, max_iter, .. }, objective, free) =
            (self.settings, &self.objective, &self.free);
        let tol = if firth.is_some() { tol.max(FINEST_FIRTH_TOL) } else { tol };
        Newton { objective, free, rows: None, firth, held: None, detects_separation: false, tol, max_iter }
    }

    fn maximise_likelihood(&self, context: &Context) -> Result<Outcome> {
        let (start, newton) = (self.null_parameters(), self.newton(None));
        let detecting = Newton { detects_separation: !self.settings.ignores_separation, ..newton.clone() };
        if let Some(rows) = &self.starting_rows {
            // Stopping within the sampling error keeps a level with only one outcome in these rows from
            // diverging.
            let tol = (rows.len() as f64).sqrt().recip();
            let rough = Newton { rows: Some(rows), tol, max_iter: MOST_STARTING_STEPS, ..newton };
            let outcome = rough.minimise(start.clone(), context)?;
            if outcome.converged {
                let outcome = detecting.minimise_after(outcome.point, context)?;
                // The other rows may have no valid mean there.
                if outcome.point.loss.is_finite() {
                    return Ok(outcome);
                }
            }
        }
        detecting.minimise_near(start, &self.totals, context)
    }

    /// After the search for the likelihood's maximum, in which `n_separating` terms diverged.
    fn maximise_firths(
        &self,
        plain: Outcome,
        n_separating: usize,
        firth: Option<f64>,
        context: &Context,
    ) -> Result<Outcome> {
        let (newton, Outcome { point, converged, separation, .. }) = (self.newton(firth), plain);
        // A small table's objective may have several maxima, of which the one nearest no effect is wanted.
        if let Some(step) = separation.filter(|_| self.objective.has_cheap_gradients()) {
            // Each step back raises the expected number of the missing outcomes e times. Firth's
            // correction adds half of one for each term.
            let wanted = 0.5 * firth.unwrap_or(1.0) * n_separating.max(1) as f64;
            let (mut start, n_steps) = (point.parameters.clone(), (wanted / point.decrement()).ln());
            add_scaled(&mut start, -n_steps.max(0.0), &step);
            let outcome = Newton { max_iter: newton.max_iter.min(MOST_NEAR_STEPS), ..newton }
                .minimise(start, context)?;
            if outcome.converged {
                return Ok(outcome);
            }
        }
        newton.minimise_near(
            if converged { point.parameters } else { self.null_parameters() },
            &self.totals,
            context,
        )
    }

    /// The best fit that has no terms.
    fn null_parameters(&self) -> Vec<f64> {
        let (mut parameters, width) = (vec![0.0; self.objective.n_parameters()], self.objective.width());
        if self.settings.has_intercept {
            // The first row of a basis is a multiple of the ones.
            let (place, unit) =
                self.objective.basis.as_ref().map_or((width - 1, 1.0), |basis| (0, basis[(0, width - 1)]));
            for (score, intercept) in parameters.chunks_mut(width).zip(self.totals.start(self.likelihood())) {
                score[place] = intercept / unit;
            }
        }
        parameters
    }

    /// Of [x − origin, 1], for each score.
    fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        self.through_basis(parameters.to_vec(), true)
    }

    /// A combination of [`Self::coefficients`] as one of the parameters.
    fn in_parameters(&self, combination: Vec<f64>) -> Vec<f64> {
        self.through_basis(combination, false)
    }

    fn through_basis(&self, mut vector: Vec<f64>, transposed: bool) -> Vec<f64> {
        if let Some(basis) = &self.objective.basis {
            for score in vector.chunks_mut(basis.ncols()) {
                let image =
                    if transposed { basis.transpose() } else { basis.as_ref() } * ColRef::from_slice(score);
                score.iter_mut().zip(image.iter()).for_each(|(cell, mapped)| *cell = *mapped);
            }
        }
        vector
    }
}
