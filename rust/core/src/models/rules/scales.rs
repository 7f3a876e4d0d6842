//! The noise and the prior that rules are judged by, estimated from the rules so far (empirical Bayes).

use std::ops::Range;

use super::problem::Problem;
use super::ridge::{Feature, Ridge};
use crate::Result;
use crate::runtime::simd::{dot, sum};
use crate::solve::boosting_loss::BoostingLoss;

/// A rule must gain this much for each of its choices, and for each free coefficient, in dispersions.
const COST_OF_CHOICE: f64 = 0.7;
const COST_OF_COEFFICIENT: f64 = 0.4;
/// A factor on that cost moves from the first to the last of these, and is halfway after `FEW_RULES`. As in
/// the control of false discoveries, a table that has given many rules is likely to hold another.
const FIRST_STRICTNESS: f64 = 1.75;
const LAST_STRICTNESS: f64 = 0.7;
const FEW_RULES: f64 = 3.0;
/// Classes are judged one at a time, which counts a move from one to another up to twice.
const SHARE_OF_CLASS_GAINS: f64 = 0.7;
/// The training loss of classes that are nearly separated understates what a rule gains on new rows.
/// Their costs therefore fall with this power of the share of the loss that is left.
const SEPARATION_POWER: f64 = 0.35;
/// Before any rule is found, effects are expected to have this deviation, on the scale of the link or in
/// deviations of the target. That belief weighs as much as `PRIOR_COEFFICIENTS` fitted ones.
const PRIOR_DEVIATION: f64 = 0.5;
const PRIOR_COEFFICIENTS: f64 = 3.0;
/// Of Student's t, which the effects are taken to follow, so that a strong rule is shrunk less.
const TAIL_DEGREES_OF_FREEDOM: f64 = 10.0;
/// The effects of rules that were chosen for their size overstate the prior's variance by about this factor.
const SELECTION_BIAS: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub struct Scales {
    pub dispersion: f64,
    /// The ridge penalty on the mean square of what a rule adds where it holds.
    pub penalty: f64,
    /// The loss, as a share of that without rules.
    pub unexplained: f64,
    /// Turns the sum of each score's gain into the gain of all together.
    pub gain_share: f64,
    /// The factor in the penalty that allows for selection.
    pub bias: f64,
    strictness: f64,
    /// The share of the coefficients that is free, since those of several classes add up to 0.
    free_share: f64,
    null_loss: f64,
    prior_variance: f64,
}

/// Of one rule in a fit.
#[derive(Clone, Copy, Default)]
pub struct Measures {
    /// How much the objective would rise without it.
    pub gain: f64,
    /// Of its coefficients, after shrinkage.
    degrees_of_freedom: f64,
}

impl Scales {
    /// From the fit without rules. They are of use only after an [`Self::update`].
    pub fn new(problem: &Problem, fit: &Ridge) -> Self {
        let (target, n_scores) = (problem.target, problem.target.n_scores() as f64);
        let variance = if target.is_quadratic() { 2.0 * fit.at.loss / sum(&target.weights) } else { 1.0 };
        Self {
            dispersion: 1.0,
            penalty: 1.0,
            unexplained: 1.0,
            gain_share: if n_scores > 1.0 { SHARE_OF_CLASS_GAINS } else { 1.0 },
            bias: 1.0,
            strictness: 1.0,
            free_share: if n_scores > 1.0 { 1.0 - 1.0 / n_scores } else { 1.0 },
            null_loss: target.mean_loss(&fit.at),
            prior_variance: PRIOR_DEVIATION.powi(2) * variance.max(1e-60),
        }
    }

    /// What a rule must gain. Where its own rows show a `dispersion` above the general one, it pays for half
    /// of the difference, since some of that is the effect that it would explain.
    #[inline(always)]
    pub fn cost(&self, choices: f64, degrees_of_freedom: f64, dispersion: f64) -> f64 {
        let size = COST_OF_CHOICE * choices + COST_OF_COEFFICIENT * self.free_share * degrees_of_freedom;
        self.strictness * size * 0.5 * (self.dispersion + dispersion.max(self.dispersion))
    }

    /// One round of MacKay's (1992) updates, which also sets the penalty of each rule's features in `spans`.
    /// The search that made these `choices` has used up degrees of freedom too.
    pub fn update(
        &mut self,
        problem: &Problem,
        fit: &mut Ridge,
        spans: &[Range<usize>],
        choices: f64,
    ) -> Result<()> {
        let (target, params, measures) = (problem.target, problem.params, self.measure(problem, fit, spans)?);
        let free: f64 = measures.iter().map(|own| own.degrees_of_freedom).sum();
        let (n, has_classes) =
            (sum(&target.counts) / params.repeats, matches!(target.loss, BoostingLoss::Classes(_)));
        let estimate =
            target.dispersion(&fit.at) * (1.0 + (1.0 + (free + choices) / target.n_scores() as f64) / n);
        // A dispersion has the units of the deviance.
        let stated = params.least_dispersion * if has_classes { 1.0 } else { 2.0 / target.units.loss_factor };
        let rounding = 1e-10 * self.prior_variance * sum(&target.weights) / n;
        self.dispersion = params.repeats * estimate.max(stated).max(rounding);
        self.unexplained = target.mean_loss(&fit.at) / self.null_loss;
        self.strictness =
            LAST_STRICTNESS + (FIRST_STRICTNESS - LAST_STRICTNESS) / (1.0 + spans.len() as f64 / FEW_RULES);
        self.strictness *=
            if has_classes { self.unexplained.clamp(0.01, 1.0).powf(SEPARATION_POWER) } else { 1.0 };
        let n_contrasts = (target.n_scores().max(2) - 1) as f64;
        let squares = square(&fit.features[1..]) + PRIOR_COEFFICIENTS * self.prior_variance;
        let variance = squares / (free + PRIOR_COEFFICIENTS);
        // A search can have chosen a rule for only one of the contrasts between classes.
        self.bias = if spans.is_empty() { 1.0 } else { 1.0 + (SELECTION_BIAS - 1.0) / n_contrasts };
        self.penalty = self.bias * self.dispersion / variance;
        let tail = TAIL_DEGREES_OF_FREEDOM * n_contrasts;
        for (span, own) in spans.iter().zip(measures) {
            let features = &mut fit.features[span.clone()];
            let penalty =
                self.penalty * (own.degrees_of_freedom + tail) / (square(features) / variance + tail);
            features.iter_mut().for_each(|feature| feature.penalty = penalty);
        }
        Ok(())
    }

    /// Of the rule with each of these spans of features.
    pub fn measure(&self, problem: &Problem, fit: &Ridge, spans: &[Range<usize>]) -> Result<Vec<Measures>> {
        let (features, context, all) =
            (&fit.features, problem.context, Vec::from_iter(0..fit.features.len()));
        let mut measures = vec![Measures::default(); spans.len()];
        for score in 0..problem.target.n_scores() {
            let factor = fit.information(score, &all, context)?.covariance_factor(all.len(), context)?;
            let covariance = |a: usize, b: usize| dot(factor.col_as_slice(a), factor.col_as_slice(b));
            for (span, own) in spans.iter().zip(&mut measures) {
                let free = span.clone().map(|j| 1.0 - features[j].penalty * covariance(j, j));
                own.degrees_of_freedom += self.free_share * free.sum::<f64>();
                // Wald's statistic, of the first coefficient and of any second one given that.
                let (first, last) = (span.start, span.end - 1);
                let [a, b] = [first, last].map(|j| features[j].coefficients[score]);
                let variance = covariance(first, first);
                let slope = covariance(first, last) / variance;
                let rest = covariance(last, last) - slope * slope * variance;
                let second = if first < last { (b - slope * a).powi(2) / rest } else { 0.0 };
                own.gain += 0.5 * self.gain_share * (a * a / variance + second.max(0.0));
            }
        }
        Ok(measures)
    }
}

/// The sum of their squared coefficients.
pub fn square(features: &[Feature]) -> f64 {
    features.iter().map(|own| dot(&own.coefficients, &own.coefficients)).sum()
}
