//! The state of one penalised likelihood along a sequence of α, fitted by proximal Newton steps over all
//! coordinates.
//!
//! It reads no rows itself. It requests one pass at a time, so that several paths can share each pass.

use super::model_errors::ModelErrors;
use super::newton::DIVERGING_STEP;
use super::penalty::{Coordinate, Penalty};
use super::{AlphaRange, Fit, PenaltySettings, backtrack};
use crate::family::Likelihood;
use crate::models::linear::generalised::{Derivatives, NO_VALID_START, Task, Totals};
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::solve::active_set::{ActiveSet, CoordinatePenalty, steepest, total};
use crate::solve::secants::difference;
use crate::{Result, ensure};

const MOST_PASSES: usize = 200;
/// With a slope below this share of the residual's spread, the next step changes the curvature little.
const NEAR: f64 = 1e-3;

/// The training rows of one fit, and the standardised coordinates of its penalty.
pub struct Training<'a> {
    pub units: Option<&'a [u32]>,
    pub penalty: Penalty,
    pub totals: Totals,
    likelihood: Likelihood,
    coordinates: Vec<Coordinate>,
    /// The passes' parameters that each coordinate adds to, with its factors. They score every later
    /// class against the first, where the penalty has a score for each class.
    maps: Vec<Vec<(usize, f64)>>,
}

impl<'a> Training<'a> {
    /// The centres of `penalty` are the origin of the passes.
    pub fn new(units: Option<&'a [u32]>, penalty: Penalty, totals: Totals, likelihood: Likelihood) -> Self {
        let width = penalty.n_terms() + 1;
        let all = (0..likelihood.n_outputs())
            .flat_map(|output| (0..width).map(move |term| Coordinate { term, output }));
        let coordinates: Vec<_> = all.filter(|at| penalty.can_enter(at.term)).collect();
        let map = |&Coordinate { term, output }: &Coordinate| match (likelihood, output) {
            (Likelihood::Multinomial(n_classes), 0) => {
                (0..n_classes - 1).map(|k| (k * width + term, -penalty.gains[term])).collect()
            }
            (Likelihood::Multinomial(_) | Likelihood::Single(_), _) => {
                vec![(output.saturating_sub(1) * width + term, penalty.gains[term])]
            }
        };
        let maps = coordinates.iter().map(map).collect();
        Self { units, penalty, totals, likelihood, coordinates, maps }
    }

    /// The intercepts alone. The first of several classes starts at 0.
    pub fn start(&self) -> Vec<f64> {
        let n_first = self.likelihood.n_outputs() - self.likelihood.n_scores();
        let scores = [vec![0.0; n_first], self.totals.start(self.likelihood)].concat();
        let of = |at: &Coordinate| if at.term == self.penalty.n_terms() { scores[at.output] } else { 0.0 };
        self.coordinates.iter().map(of).collect()
    }

    pub fn parameters(&self, values: &[f64]) -> Vec<f64> {
        let mut parameters = vec![0.0; self.likelihood.n_scores() * (self.penalty.n_terms() + 1)];
        for (map, value) in self.maps.iter().zip(values) {
            map.iter().for_each(|&(place, factor)| parameters[place] += factor * value);
        }
        parameters
    }

    /// The mean over the rows of each coordinate's part in `sums`, which are by parameter.
    fn means(&self, sums: &[f64]) -> Vec<f64> {
        let of =
            |map: &Vec<(usize, f64)>| map.iter().map(|&(place, factor)| factor * sums[place]).sum::<f64>();
        self.maps.iter().map(|map| of(map) / self.totals.target.weight).collect()
    }

    /// The mean loss's matrix, and the mean of the rows' Hessians.
    fn curvature(&self, found: &Derivatives) -> (Vec<Vec<f64>>, f64) {
        let (n, width) = (found.gradient.len(), self.penalty.n_terms() + 1);
        let lower = found.hessian(&Vec::from_iter(0..n));
        let column = |map: &Vec<(usize, f64)>| {
            let mut sums = vec![0.0; n];
            for &(j, factor) in map {
                sums.iter_mut().zip(lower.get(j, ..j).iter()).for_each(|(sum, cell)| *sum += factor * cell);
                add_scaled(&mut sums[j..], factor, &lower.col_as_slice(j)[j..]);
            }
            self.means(&sums)
        };
        let of_ones: f64 = (width - 1..n).step_by(width).map(|j| lower[(j, j)]).sum();
        (self.maps.iter().map(column).collect(), of_ones / (n / width) as f64 / self.totals.target.weight)
    }
}

/// The mean loss at some values of the coordinates.
#[derive(Default)]
struct Point {
    values: Vec<f64>,
    loss: f64,
    /// The size that the loss's rounding error is relative to.
    scale: f64,
    gradient: Vec<f64>,
    /// The largest change in a score on the way here, if it was watched.
    moved: f64,
}

/// A trial point, whose loss the next pass will compute.
struct Trial {
    values: Vec<f64>,
    with_hessian: bool,
    /// The gradient that the quadratic model predicts.
    predicted: Vec<f64>,
}

pub struct PathState<'a> {
    pub training: &'a Training<'a>,
    settings: &'a PenaltySettings,
    /// The null model's dispersion, or 1 where the family fixes it.
    pub dispersion: f64,
    null_curvature: f64,
    /// None before the first pass.
    here: Option<Point>,
    matrix: ActiveSet,
    trial: Option<Trial>,
    /// The α to fit next, each from the one before.
    pub alphas: Vec<f64>,
    /// Each with its parameters. Their deviances are twice the mean loss.
    fits: Vec<(Fit, Vec<f64>)>,
    /// The passes for the current α, and for the one before.
    n_passes: [usize; 2],
    model_errors: ModelErrors,
    can_diverge: bool,
}

impl<'a> PathState<'a> {
    pub fn new(training: &'a Training<'a>, settings: &'a PenaltySettings, dispersion: f64) -> Self {
        let Training { penalty, coordinates, likelihood, .. } = training;
        let has_free_term =
            coordinates.iter().any(|at| at.term < penalty.n_terms() && penalty.is_free(at.term));
        Self {
            training,
            settings,
            dispersion,
            null_curvature: 0.0,
            here: None,
            matrix: ActiveSet::default(),
            trial: Some(Trial { values: training.start(), with_hessian: true, predicted: Vec::new() }),
            alphas: Vec::new(),
            fits: Vec::new(),
            n_passes: [0, usize::MAX],
            model_errors: ModelErrors::default(),
            can_diverge: has_free_term
                && likelihood.family().is_none_or(|family| family.link().tail_steepness().is_some()),
        }
    }

    pub fn take_fits(&mut self) -> Vec<(Fit, Vec<f64>)> {
        self.alphas.clear();
        std::mem::take(&mut self.fits)
    }

    /// It is valid only after a fit at an infinite α.
    pub fn alpha_range(&self) -> AlphaRange {
        let terms = self.training.coordinates.iter().map(|at| at.term);
        let slopes = self.here.iter().flat_map(|here| here.gradient.iter().copied());
        self.training.penalty.alpha_range(terms.zip(slopes), self.null_curvature)
    }

    fn spread(&self) -> f64 {
        (self.dispersion * self.null_curvature).sqrt()
    }

    fn penalties(&self) -> Vec<CoordinatePenalty> {
        self.training.penalty.of_coordinates(&self.training.coordinates, self.alphas[self.fits.len()])
    }

    fn may_diverge(&self) -> bool {
        self.can_diverge || self.alphas[self.fits.len()] == 0.0
    }

    /// The pass that it needs, and the parameters of that; None once every α is fitted.
    pub fn request(&mut self, context: &Context) -> Result<Option<(Task, Vec<f64>)>> {
        while self.fits.len() < self.alphas.len() {
            self.advance(context)?;
            if let Some(Trial { values, with_hessian, .. }) = &self.trial {
                let from = self.here.as_ref().filter(|_| self.may_diverge());
                let watched_step =
                    from.map(|here| self.training.parameters(&difference(values, &here.values)));
                let task = Task::Derivatives { with_hessian: *with_hessian, watched_step };
                return Ok(Some((task, self.training.parameters(values))));
            }
        }
        Ok(None)
    }

    /// Finishes the current α, or else makes sure that there is a trial point.
    fn advance(&mut self, context: &Context) -> Result<()> {
        let Some(here) = &self.here else { return Ok(()) };
        let (penalties, k, [n_passes, earlier_passes]) = (self.penalties(), self.fits.len(), self.n_passes);
        let stopping = self.settings.stopping_rule(self.spread(), &penalties);
        let slope = steepest(&penalties, &here.values, &here.gradient);
        if slope <= stopping.slope || n_passes >= MOST_PASSES.min(self.settings.max_iter) {
            let Training { penalty, coordinates, likelihood, .. } = self.training;
            let fit = Fit {
                deviance: 2.0 * here.loss,
                converged: slope <= stopping.slope && here.moved < DIVERGING_STEP,
                n_steps: n_passes,
                ..penalty.fit(self.alphas[k], coordinates, &here.values, &vec![0.0; likelihood.n_outputs()])
            };
            self.fits.push((fit, self.training.parameters(&here.values)));
            (self.trial, self.n_passes) = (None, [0, if k == 0 { usize::MAX } else { n_passes }]);
            context.advance(usize::from(self.alphas[k].is_finite()));
        } else if self.trial.is_none() {
            // The quadratic model's error repeats only if α falls by a similar ratio.
            let stride = |k: usize| (self.alphas[k - 1] / self.alphas[k]).ln();
            let is_on_path = k >= 2 && (0.8..1.25).contains(&(stride(k) / stride(k - 1)));
            let mut expected = if n_passes == 0 { self.model_errors.advance() } else { Vec::new() };
            expected.truncate(if is_on_path { usize::MAX } else { 0 });
            let (mut values, mut predicted) = (here.values.clone(), here.gradient.clone());
            add_scaled(&mut predicted, 1.0, &expected);
            self.matrix.minimise(&penalties, &mut values, &mut predicted, stopping, context)?;
            add_scaled(&mut predicted, -1.0, &expected);
            let with_hessian = match n_passes {
                0 => earlier_passes > 1,
                1 => slope > NEAR * self.spread(),
                _ => true,
            };
            self.trial = Some(Trial { values, with_hessian, predicted });
        }
        Ok(())
    }

    /// Takes the result of the latest request.
    pub fn receive(&mut self, found: &Derivatives) -> Result<()> {
        let Some(Trial { mut values, with_hessian, predicted }) = self.trial.take() else { return Ok(()) };
        let weight = self.training.totals.target.weight;
        let (loss, penalties) = (found.loss / weight, self.penalties());
        if let Some(here) = &self.here {
            self.n_passes[0] += 1;
            let before = here.loss + total(&penalties, &here.values);
            let rounding = 1e-13 * (before.abs() + here.scale + self.dispersion);
            let has_fallen = loss + total(&penalties, &values) <= before + rounding;
            if !has_fallen {
                // A first step includes an extrapolated error, so it need not be a descent direction.
                if self.n_passes[0] > 1 || self.fits.len() < 2 {
                    backtrack(&mut values, &here.values);
                    self.trial = Some(Trial { values, with_hessian: true, predicted: Vec::new() });
                }
                return Ok(());
            }
        }
        ensure!(loss.is_finite(), "{NO_VALID_START}");
        if with_hessian {
            let (matrix, curvature) = self.training.curvature(found);
            self.matrix = ActiveSet::new(matrix);
            self.null_curvature = if self.here.is_none() { curvature } else { self.null_curvature };
        }
        let gradient = self.training.means(&found.gradient);
        self.model_errors.add(&gradient, &predicted);
        let moved = found.margins[0].max(found.margins[1]);
        self.here = Some(Point { values, loss, scale: found.scale / weight, gradient, moved });
        Ok(())
    }
}
