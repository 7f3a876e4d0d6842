//! The deviance, dispersion and likelihood of a fit, and what its weights stand for.

use serde::Serialize;

use super::newton::{Newton, Point};
use super::objective::{Objective, Sums, Task};
use super::{Model, tables};
use crate::Result;
use crate::family::{Dispersion, Likelihood, TargetTotals};
use crate::runtime::Context;

/// What the targets and weights are, whatever the terms.
pub struct Totals {
    pub target: TargetTotals,
    pub n_rows: f64,
    /// Of the weights without their trials.
    pub sample_weight: f64,
    is_weighted: bool,
    has_trials: bool,
    has_offsets: bool,
    has_whole_targets: bool,
    /// Whether every target times its weight is whole.
    has_whole_events: bool,
    class_weights: Vec<f64>,
}

impl Totals {
    pub fn new(objective: &Objective, context: &Context) -> Result<Self> {
        Ok(Self::of(&objective.sums(Task::Totals, &[], context)?, objective.likelihood))
    }

    /// From the sums of [`Task::Totals`].
    pub fn of(sums: &Sums, likelihood: Likelihood) -> Self {
        let [weight, target, size, offset, exposure, n_rows, sample_weight, counts @ ..] = sums.first::<12>();
        let [is_weighted, has_trials, has_offsets, has_fractions, has_fractional_events] =
            counts.map(|n| n > 0.0);
        Self {
            target: TargetTotals { weight, target, size, offset, exposure },
            n_rows,
            sample_weight,
            is_weighted,
            has_trials,
            has_offsets,
            has_whole_targets: !has_fractions,
            has_whole_events: !has_fractional_events,
            class_weights: match likelihood {
                Likelihood::Multinomial(_) => sums.added[12..].to_vec(),
                Likelihood::Single(_) => vec![weight - target, target],
            },
        }
    }

    /// Whether the model without terms has a finite estimate, as it has not if a class is lacking.
    pub fn can_learn(&self, likelihood: Likelihood) -> bool {
        match likelihood {
            Likelihood::Single(family) => {
                !family.unreachable_targets().contains(&(self.target.target / self.target.weight))
            }
            Likelihood::Multinomial(_) => !self.class_weights.contains(&0.0),
        }
    }

    /// The scores of the model without terms; with offsets, near them.
    pub fn start(&self, likelihood: Likelihood) -> Vec<f64> {
        match likelihood {
            Likelihood::Single(family) => vec![family.start(&self.target)],
            Likelihood::Multinomial(_) => self.class_weights[1..]
                .iter()
                .map(|weight| weight.ln() - self.class_weights[0].ln())
                .collect(),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Measures {
    pub log_likelihood: f64,
    pub deviance: f64,
    pub null_deviance: f64,
    /// Pearson's estimate. Classes have none, since their mean fixes their variance.
    pub dispersion: Option<f64>,
    /// The dispersion of counts that vary just as their family says. None unless the targets are counts.
    pub nominal_dispersion: Option<f64>,
    /// Whether the sample weights are copies or trials. Otherwise only their ratios mean anything.
    pub weights_are_counts: bool,
    /// The weight of one observation, against which Firth's penalty is set.
    #[serde(skip)]
    pub weight_unit: f64,
}

impl Model<'_> {
    pub(super) fn measures(&self, point: &Point, context: &Context) -> Result<Measures> {
        let (totals, family) = (&self.totals, self.objective.likelihood.family());
        let has_copies = self.settings.has_frequency_weights || !totals.is_weighted;
        let n = if has_copies { totals.sample_weight } else { totals.n_rows };
        let is_share = family.is_none_or(|family| family.description().targets.high == 1.0);
        let is_class = is_share && totals.has_whole_targets && !totals.has_trials;
        let is_count = family.is_none_or(|family| family.description().is_discrete)
            && (totals.has_whole_targets || totals.has_trials || (is_share && totals.has_whole_events));

        let (deviance, dispersion) = if is_class {
            (2.0 * point.loss, None)
        } else {
            let [deviance, pearson] =
                self.objective.sums(Task::Residuals, &point.parameters, context)?.first();
            let df = n - self.free.len() as f64;
            (deviance, Some(if df > 0.0 { pearson / df } else { f64::NAN }))
        };

        let mean_weight = totals.sample_weight / n;
        let (weights_are_counts, nominal) = if has_copies {
            (true, 1.0)
        } else if !is_count || totals.has_trials {
            (false, mean_weight)
        } else if !totals.has_whole_targets {
            (true, 1.0)
        } else {
            match tables::design_effect(self, point, is_class, context)? {
                None => (true, 1.0),
                Some(effect) => (false, if effect.is_normal() { effect } else { mean_weight }),
            }
        };
        let weight_unit = match (dispersion.filter(|phi| !is_count && phi.is_normal()), weights_are_counts) {
            (Some(dispersion), _) => dispersion,
            (None, true) => 1.0,
            (None, false) => mean_weight,
        };

        let has_scale = family.is_some_and(|family| family.description().dispersion == Dispersion::Estimated);
        let precision = if has_scale { n / deviance } else { 1.0 };
        let weights_are_copies = has_copies || totals.has_trials || (is_count && totals.has_whole_targets);
        let [null_deviance, saturated] = match is_class && self.settings.has_intercept && !totals.has_offsets
        {
            true => {
                let loss = |weight: &f64| -weight * (weight / totals.target.weight).ln();
                [2.0 * totals.class_weights.iter().map(loss).sum::<f64>(), 0.0]
            }
            false => self.null_model(Task::NullModel { precision, weights_are_copies }, context)?,
        };
        // Relative weights count as copies at a mean of 1, so that their scale decides no comparison.
        let copy = if weights_are_copies && !weights_are_counts { mean_weight } else { 1.0 };
        let lost = if has_scale { n } else { deviance };
        Ok(Measures {
            log_likelihood: if precision.is_finite() { (saturated - 0.5 * lost) / copy } else { precision },
            deviance,
            null_deviance,
            dispersion,
            nominal_dispersion: is_count.then_some(nominal),
            weights_are_counts,
            weight_unit,
        })
    }

    /// The sums of `task` at the best fit without terms. With offsets, that has to be searched for.
    fn null_model(&self, task: Task, context: &Context) -> Result<[f64; 2]> {
        let (likelihood, has_intercept) = (self.objective.likelihood, self.settings.has_intercept);
        Objective::of_terms(self.observations, likelihood, (Vec::new(), None), |objective| {
            let mut scores = self.totals.start(likelihood);
            if !has_intercept {
                scores.fill(0.0);
            } else if self.totals.has_offsets {
                let newton = Newton { objective, free: &[0], tol: 1e-6, ..self.newton(None) };
                scores = newton.minimise_near(scores, &self.totals, context)?.point.parameters;
            }
            Ok(objective.sums(task, &scores, context)?.first())
        })
    }
}
