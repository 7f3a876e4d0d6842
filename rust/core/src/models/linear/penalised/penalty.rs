//! The penalty, and the units in which the solvers see the terms.

use super::{AlphaRange, Fit, PenaltySettings};
use crate::linalg::moments::Moments;
use crate::solve::active_set::{CoordinatePenalty, StoppingRule};

/// Slopes below this share of the residual's spread are rounding.
const ROUNDING: f64 = 1e-13;

/// A term's coefficient for one output. The term after the last is the intercept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coordinate {
    pub term: usize,
    pub output: usize,
}

/// The solvers see (term − centre) · gain, which has mean square 1. The last entry of `centres`,
/// `gains` and the weights is the intercept's.
pub struct Penalty {
    pub centres: Vec<f64>,
    /// 0 for a term that cannot enter.
    pub gains: Vec<f64>,
    pub deviations: Vec<f64>,
    absolute_weights: Vec<f64>,
    square_weights: Vec<f64>,
    l1_ratio: f64,
    /// What turns the user's α into one for the mean loss.
    alpha_unit: f64,
}

impl Penalty {
    /// A term that `is_sparse` stays uncentred if its mean is no larger than its spread.
    pub fn new(
        settings: &PenaltySettings,
        (means, deviations): (&[f64], &[f64]),
        total_weight: f64,
        is_sparse: impl Fn(usize) -> bool,
    ) -> Self {
        let zeros = || vec![0.0; means.len() + 1];
        let mut penalty = Self {
            centres: zeros(),
            gains: zeros(),
            deviations: deviations.to_vec(),
            absolute_weights: zeros(),
            square_weights: zeros(),
            l1_ratio: settings.l1_ratio,
            alpha_unit: if settings.summed_loss { 1.0 / total_weight } else { 1.0 },
        };
        for (j, (&mean, &deviation)) in means.iter().zip(deviations).enumerate() {
            let is_centred = settings.fit_intercept && !(is_sparse(j) && mean.abs() <= deviation);
            let (centre, size) = if is_centred { (mean, deviation) } else { (0.0, deviation.hypot(mean)) };
            let factor = settings.penalty_factors.as_ref().map_or(1.0, |factors| factors[j]);
            let unit = if settings.standardize { deviation } else { 1.0 } / size;
            if size.recip().is_finite() && (factor * unit * unit).is_finite() {
                (penalty.centres[j], penalty.gains[j]) = (centre, size.recip());
                (penalty.absolute_weights[j], penalty.square_weights[j]) =
                    (factor * unit, factor * unit * unit);
            }
        }
        penalty.gains[means.len()] = f64::from(settings.fit_intercept);
        penalty
    }

    pub fn of_moments(settings: &PenaltySettings, Moments { weight, means, scatter }: &Moments) -> Self {
        let deviations = Vec::from_iter((0..means.len() - 1).map(|j| (scatter[(j, j)] / weight).sqrt()));
        Self::new(settings, (&means[..deviations.len()], &deviations), *weight, |_| false)
    }

    pub fn n_terms(&self) -> usize {
        self.deviations.len()
    }

    pub fn can_enter(&self, term: usize) -> bool {
        self.gains[term] > 0.0
    }

    pub fn is_free(&self, term: usize) -> bool {
        self.absolute_weights[term] == 0.0
    }

    /// What a standardised term is multiplied by for its squared penalty to be b²/2.
    pub fn ridge_scale(&self, term: usize) -> f64 {
        self.square_weights[term].sqrt().recip()
    }

    /// An infinite α holds every penalised term at 0.
    #[inline]
    pub fn of_term(&self, term: usize, alpha: f64) -> CoordinatePenalty {
        if alpha == f64::INFINITY {
            return CoordinatePenalty { absolute: if self.is_free(term) { 0.0 } else { alpha }, square: 0.0 };
        }
        let alpha = alpha * self.alpha_unit;
        CoordinatePenalty {
            absolute: alpha * self.l1_ratio * self.absolute_weights[term],
            square: (alpha * (1.0 - self.l1_ratio) * self.square_weights[term]).min(f64::MAX),
        }
    }

    pub fn of_coordinates(&self, coordinates: &[Coordinate], alpha: f64) -> Vec<CoordinatePenalty> {
        coordinates.iter().map(|at| self.of_term(at.term, alpha)).collect()
    }

    /// From each term's slope and the loss's mean curvature, both at the null fit.
    pub fn alpha_range(&self, slopes: impl Iterator<Item = (usize, f64)>, curvature: f64) -> AlphaRange {
        let mut alpha_range = AlphaRange { entry: 0.0, least_halving: f64::INFINITY, most_halving: 0.0 };
        for (term, slope) in slopes.filter(|&(term, _)| !self.is_free(term)) {
            let term_penalty = self.of_term(term, 1.0);
            let entry = if self.l1_ratio > 0.0 { slope.abs() / term_penalty.absolute } else { f64::INFINITY };
            alpha_range.entry = alpha_range.entry.max(entry);
            alpha_range.least_halving = alpha_range.least_halving.min(curvature / term_penalty.square);
            alpha_range.most_halving = alpha_range.most_halving.max(curvature / term_penalty.square);
        }
        alpha_range
    }

    /// The solvers' coefficients in the user's units. `level` was taken off the target.
    pub fn fit(&self, alpha: f64, coordinates: &[Coordinate], values: &[f64], level: &[f64]) -> Fit {
        let mut fit = Fit { alpha, intercepts: level.to_vec(), ..Fit::default() };
        for (at, &value) in coordinates.iter().zip(values).filter(|(_, value)| **value != 0.0) {
            if at.term == self.n_terms() {
                fit.intercepts[at.output] += value;
                continue;
            }
            let coefficient = value * self.gains[at.term];
            fit.coefficients.push((at.output * self.n_terms() + at.term, coefficient));
            fit.intercepts[at.output] -= coefficient * self.centres[at.term];
            fit.penalty += self.of_term(at.term, 1.0).of(value) / self.alpha_unit;
        }
        if level.len() > 1 {
            self.centre_classes(&mut fit);
        }
        fit
    }

    /// Class scores are set only up to a common shift. Where no penalty fixes that shift, they sum to 0.
    fn centre_classes(&self, fit: &mut Fit) {
        let (n_terms, n_classes) = (self.n_terms(), fit.intercepts.len());
        let mean = fit.intercepts.iter().sum::<f64>() / n_classes as f64;
        fit.intercepts.iter_mut().for_each(|intercept| *intercept -= mean);
        let mut unsettled = std::collections::BTreeMap::new();
        fit.coefficients.retain(|&(place, value)| {
            let is_settled = fit.alpha > 0.0 && !self.is_free(place % n_terms);
            if !is_settled {
                unsettled.entry(place % n_terms).or_insert_with(|| vec![0.0; n_classes])[place / n_terms] =
                    value;
            }
            is_settled
        });
        for (term, values) in unsettled {
            let mean = values.iter().sum::<f64>() / n_classes as f64;
            fit.coefficients
                .extend(values.iter().enumerate().map(|(k, value)| (k * n_terms + term, value - mean)));
        }
    }
}

impl PenaltySettings {
    /// `spread` is the null residual's. A small penalty tightens the tolerance, or the fit would stop before
    /// the penalty had any effect.
    pub(super) fn stopping_rule(&self, spread: f64, penalties: &[CoordinatePenalty]) -> StoppingRule {
        let strengths =
            penalties.iter().map(|term_penalty| term_penalty.absolute + term_penalty.square * spread);
        let lightest = strengths.filter(|&strength| strength > 0.0).fold(f64::INFINITY, f64::min);
        let rounding = ROUNDING * spread;
        let slope = (self.tol * spread.min(1e4 * lightest)).max(100.0 * rounding);
        StoppingRule { slope, rounding, max_steps: self.max_iter }
    }
}
