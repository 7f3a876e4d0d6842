//! A penalised likelihood of rows that the fit does not hold: one pass for each proximal Newton step.

use super::active_set::ActiveSet;
use super::newton::RUNAWAY;
use super::penalty::{Coordinate, Goal, Penalty, steepest, total};
use super::response::{Response, Shares};
use super::{Family, Fit, Path, Problem, Settings};
use crate::Result;
use crate::models::linear::generalised::{Distant, Question};
use crate::runtime::Context;

const MOST_PASSES: usize = 200;

/// The mean loss near some values of the coordinates.
struct Quadratic {
    loss: f64,
    curvature: f64,
    gradient: Vec<f64>,
    matrix: Vec<Vec<f64>>,
    /// The largest change in a score on the way here.
    moved: f64,
}

struct Passes<'a> {
    distant: &'a dyn Distant,
    penalty: &'a Penalty,
    coordinates: Vec<Coordinate>,
    family: Family,
    total_weight: f64,
}

impl Passes<'_> {
    /// The passes' parameters that a coordinate adds to, each with its factor. They score every
    /// later class against the first, where the penalty has a score for each class.
    fn parameters_of(&self, Coordinate { term, output }: Coordinate) -> Vec<(usize, f64)> {
        let (gain, width) = (self.penalty.gains[term], self.penalty.n_terms() + 1);
        match (self.family, output) {
            (Family::Multinomial(n_classes), 0) => {
                (0..n_classes - 1).map(|k| (k * width + term, -gain)).collect()
            }
            _ => vec![(output.saturating_sub(1) * width + term, gain)],
        }
    }

    fn at(&self, values: &[f64], earlier: &[f64]) -> Result<Quadratic> {
        let maps: Vec<_> = self.coordinates.iter().map(|&at| self.parameters_of(at)).collect();
        let (n_terms, n_scores) = (self.penalty.n_terms(), (self.family.n_outputs() - 1).max(1));
        let [mut parameters, mut step] = [(); 2].map(|()| vec![0.0; n_scores * (n_terms + 1)]);
        for ((map, value), earlier) in maps.iter().zip(values).zip(earlier) {
            for &(place, factor) in map {
                parameters[place] += factor * value;
                step[place] += factor * (value - earlier);
            }
        }
        let question = Question::new(&self.penalty.centres[..n_terms], &parameters, Some(&step));
        let (found, unit) = (question.derivatives(self.distant)?, self.total_weight.recip());
        let hessian = found.hessian(&Vec::from_iter(0..parameters.len()), n_terms + 1);
        let along = |map: &Vec<(usize, f64)>, slope: &dyn Fn(usize) -> f64| {
            map.iter().map(|&(place, factor)| factor * slope(place)).sum::<f64>()
        };
        let entry = |first, second| unit * along(first, &|i| along(second, &|j| hessian[(i, j)]));
        Ok(Quadratic {
            loss: unit * found.loss,
            curvature: unit * found.curvature / n_scores as f64,
            gradient: maps.iter().map(|map| unit * along(map, &|i| found.gradient[i])).collect(),
            matrix: maps
                .iter()
                .map(|first| maps.iter().map(|second| entry(first, second)).collect())
                .collect(),
            moved: found.margins.1.max(-found.margins.0),
        })
    }
}

/// The fit at one α. The rows of `problem` need only have the moments of the terms and the totals of
/// the target. `least_loss` is the mean loss of a perfect fit.
pub fn fit_distant(
    problem: Problem,
    settings: &Settings,
    (alpha, least_loss): (f64, f64),
    distant: &dyn Distant,
) -> Result<Path> {
    problem.check(settings)?;
    let (context, &Settings { family, fit_intercept, .. }) = (&Context::serial(), settings);
    let penalty = &problem.columns(settings, context)?.penalty;
    let (n_terms, shares) = (penalty.n_terms(), Shares::new(problem.sample.weights, problem.sample.n_rows()));
    let all =
        (0..family.n_outputs()).flat_map(|output| (0..=n_terms).map(move |term| Coordinate { term, output }));
    let coordinates = all.filter(|at| penalty.can_enter(at.term)).collect();
    let passes = Passes { distant, penalty, coordinates, family, total_weight: shares.total };
    let null_scores = Response::new(problem, family, shares, fit_intercept).null_scores(shares);
    let start_of = |at: &Coordinate| if at.term == n_terms { null_scores[at.output] } else { 0.0 };
    let mut start: Vec<f64> = passes.coordinates.iter().map(start_of).collect();

    let (prices, mut here) = (penalty.prices(&passes.coordinates, alpha), passes.at(&start, &start)?);
    let goal = Goal::new(settings, here.curvature.sqrt(), &prices);
    let is_level = |here: &Quadratic, values: &[f64]| steepest(&prices, values, &here.gradient) <= goal.slope;
    let (mut values, mut n_steps) = (start.clone(), 0);
    while !is_level(&here, &start) && n_steps < MOST_PASSES.min(settings.max_iter) {
        if values == start {
            let (mut quadratic, mut gradient) = (ActiveSet::new(here.matrix.clone()), here.gradient.clone());
            quadratic.minimise(&prices, &mut values, &mut gradient, goal, context)?;
        }
        let (there, before) = (passes.at(&values, &start)?, here.loss + total(&prices, &start));
        if there.loss + total(&prices, &values) <= before + 1e-13 * (1.0 + before.abs() + here.curvature) {
            (here, start) = (there, values.clone());
        } else {
            values.iter_mut().zip(&start).for_each(|(value, start)| *value = start + 0.3 * (*value - start));
        }
        n_steps += 1;
    }
    let has_free_term = passes.coordinates.iter().any(|at| at.term < n_terms && penalty.is_free(at.term));
    let fit = Fit {
        deviance: 2.0 * (here.loss - least_loss).max(0.0),
        converged: is_level(&here, &start) && !(has_free_term && here.moved >= RUNAWAY),
        n_steps,
        ..penalty.fit(alpha, &passes.coordinates, &start, &vec![0.0; family.n_outputs()])
    };
    Path::new(&[fit], &penalty.deviations)
}
