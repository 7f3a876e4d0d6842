//! A penalised likelihood of rows that the fit does not hold: one pass for each proximal Newton step.

use super::active_set::ActiveSet;
use super::newton::DIVERGING_STEP;
use super::penalty::{Coordinate, Penalty, StoppingRule, steepest, total};
use super::{Fit, Path, PenaltySettings};
use crate::family::{Dispersion, Likelihood};
use crate::linalg::moments::Moments;
use crate::linalg::statistics::Source;
use crate::models::linear::generalised::{Batches, NO_VALID_START, Objective, Observations, Task, Totals};
use crate::runtime::Context;
use crate::solve::secants::difference;
use crate::{Result, ensure};

const MOST_PASSES: usize = 200;

/// The mean loss near some values of the coordinates.
struct Quadratic {
    loss: f64,
    /// The mean of the rows' Hessians.
    curvature: f64,
    /// Of the loss's rounding.
    scale: f64,
    gradient: Vec<f64>,
    matrix: Vec<Vec<f64>>,
    /// The largest change in a score on the way here.
    moved: f64,
}

struct Passes<'a> {
    objective: Objective<'a>,
    penalty: &'a Penalty,
    coordinates: Vec<Coordinate>,
    total_weight: f64,
    context: &'a Context,
}

impl Passes<'_> {
    /// The passes' parameters that a coordinate adds to, each with its factor. They score every
    /// later class against the first, where the penalty has a score for each class.
    fn parameters_of(&self, Coordinate { term, output }: Coordinate) -> Vec<(usize, f64)> {
        let (gain, width) = (self.penalty.gains[term], self.penalty.n_terms() + 1);
        match (self.objective.likelihood, output) {
            (Likelihood::Multinomial(n_classes), 0) => {
                (0..n_classes - 1).map(|k| (k * width + term, -gain)).collect()
            }
            (Likelihood::Multinomial(_) | Likelihood::Single(_), _) => {
                vec![(output.saturating_sub(1) * width + term, gain)]
            }
        }
    }

    fn parameters(&self, values: &[f64]) -> Vec<f64> {
        let mut parameters = vec![0.0; self.objective.n_parameters()];
        for (&at, value) in self.coordinates.iter().zip(values) {
            self.parameters_of(at)
                .into_iter()
                .for_each(|(place, factor)| parameters[place] += factor * value);
        }
        parameters
    }

    fn mean_deviance(&self, values: &[f64]) -> Result<f64> {
        Ok(self.objective.sums(Task::Residuals, &self.parameters(values), self.context)?.added[0]
            / self.total_weight)
    }

    fn at(&self, values: &[f64], earlier: &[f64]) -> Result<Quadratic> {
        let maps: Vec<_> = self.coordinates.iter().map(|&at| self.parameters_of(at)).collect();
        let (parameters, step) = (self.parameters(values), self.parameters(&difference(values, earlier)));
        let found = self.objective.derivatives(&parameters, true, Some(&step), None, self.context)?;
        let (hessian, unit) =
            (found.hessian(&Vec::from_iter(0..parameters.len())), self.total_weight.recip());
        let (width, n_scores) = (self.objective.width(), self.objective.likelihood.n_scores());
        let curvature: f64 = (1..=n_scores).map(|k| hessian[(k * width - 1, k * width - 1)]).sum();
        let along = |map: &Vec<(usize, f64)>, slope: &dyn Fn(usize) -> f64| {
            map.iter().map(|&(place, factor)| factor * slope(place)).sum::<f64>()
        };
        let entry = |first, second| unit * along(first, &|i| along(second, &|j| hessian[(i, j)]));
        Ok(Quadratic {
            loss: unit * found.loss,
            curvature: unit * curvature / n_scores as f64,
            scale: unit * found.scale,
            gradient: maps.iter().map(|map| unit * along(map, &|i| found.gradient[i])).collect(),
            matrix: maps
                .iter()
                .map(|first| maps.iter().map(|second| entry(first, second)).collect())
                .collect(),
            moved: found.margins[0].max(found.margins[1]),
        })
    }
}

/// The fit at one α. `source` has the sums of squares of the batches' terms.
pub fn fit_in_batches(
    source: Source,
    batches: &dyn Batches,
    settings: &PenaltySettings,
    alpha: f64,
) -> Result<Path> {
    let (context, n_terms) = (&Context::serial(), source.n_terms());
    settings.check(n_terms)?;
    let Moments { weight, means, scatter } = source.moments(0..source.n_units(), context)?;
    let deviations: Vec<f64> = (0..n_terms).map(|j| (scatter[(j, j)] / weight).sqrt()).collect();
    let penalty = Penalty::new(settings, (&means[..n_terms], &deviations), weight, |_| false);
    let observations = Observations::Batches(source, batches);
    Path::with_shape(observations, settings, context, |settings| {
        fit(observations, &penalty, settings, alpha, context)
    })
}

fn fit(
    observations: Observations,
    penalty: &Penalty,
    settings: &PenaltySettings,
    alpha: f64,
    context: &Context,
) -> Result<Path> {
    let (likelihood, n_terms) = (settings.family, penalty.n_terms());
    let objective = Objective::new(observations, likelihood, penalty.centres[..n_terms].to_vec(), None)?;
    let totals = Totals::new(&objective, context)?;
    let all = (0..likelihood.n_outputs())
        .flat_map(|output| (0..=n_terms).map(move |term| Coordinate { term, output }));
    let coordinates = all.filter(|at| penalty.can_enter(at.term)).collect();
    let passes = Passes { objective, penalty, coordinates, total_weight: totals.target.weight, context };
    // The first of several classes starts at 0.
    let null_scores =
        [vec![0.0; likelihood.n_outputs() - likelihood.n_scores()], totals.start(likelihood)].concat();
    let start_of = |at: &Coordinate| if at.term == n_terms { null_scores[at.output] } else { 0.0 };
    let mut start: Vec<f64> = passes.coordinates.iter().map(start_of).collect();

    let (penalties, mut here) =
        (penalty.of_coordinates(&passes.coordinates, alpha), passes.at(&start, &start)?);
    ensure!(here.loss.is_finite(), "{NO_VALID_START}");
    let family = likelihood.family();
    let dispersion =
        match family.is_some_and(|family| family.description().dispersion == Dispersion::Estimated) {
            true => passes.mean_deviance(&start)?.max(1e-12 * here.scale),
            false => 1.0,
        };
    let stopping = StoppingRule::new(settings, (dispersion * here.curvature).sqrt(), &penalties);
    let is_level =
        |here: &Quadratic, values: &[f64]| steepest(&penalties, values, &here.gradient) <= stopping.slope;
    let (mut values, mut n_steps) = (start.clone(), 0);
    while !is_level(&here, &start) && n_steps < MOST_PASSES.min(settings.max_iter) {
        if values == start {
            let (mut quadratic, mut gradient) = (ActiveSet::new(here.matrix.clone()), here.gradient.clone());
            quadratic.minimise(&penalties, &mut values, &mut gradient, stopping, context)?;
        }
        let (there, before) = (passes.at(&values, &start)?, here.loss + total(&penalties, &start));
        if there.loss + total(&penalties, &values)
            <= before + 1e-13 * (before.abs() + here.scale + dispersion)
        {
            (here, start) = (there, values.clone());
        } else {
            values.iter_mut().zip(&start).for_each(|(value, start)| *value = start + 0.3 * (*value - start));
        }
        n_steps += 1;
    }
    let has_free_term = passes.coordinates.iter().any(|at| at.term < n_terms && penalty.is_free(at.term));
    let can_diverge = has_free_term && family.is_none_or(|family| family.link().tail_steepness().is_some());
    let fit = Fit {
        deviance: passes.mean_deviance(&start)?,
        converged: is_level(&here, &start) && !(can_diverge && here.moved >= DIVERGING_STEP),
        n_steps,
        ..penalty.fit(alpha, &passes.coordinates, &start, &vec![0.0; likelihood.n_outputs()])
    };
    Path::new(&[fit], &penalty.deviations)
}
