//! Proximal Newton steps over a working set of coordinates.
//!
//! Gradients are always exact. The Hessian is reused between steps and between values of α, and is recomputed
//! once the extra steps that this has caused cost as much as a new one. Along a path, the error in the old
//! Hessian's predicted gradient is extrapolated to the next α.

use std::ops::Range;

use super::columns::Columns;
use super::descent::{CoordinateCurvature, Descent};
use super::hessian::{Curvature, cost_in_passes};
use super::model_errors::ModelErrors;
use super::passes::ModelPass;
use super::penalty::Coordinate;
use super::response::{BlockLoss, RelativeWeights};
use super::{Fit, PenaltySettings, backtrack};
use crate::models::linear::generalised::NO_VALID_START;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, chunks, zeros};
use crate::solve::active_set::{ActiveSet, CoordinatePenalty, StoppingRule, retain, steepest, total};
use crate::{Result, ensure};

const MOST_NEWTON_STEPS: usize = 200;
const MOST_SHORTENINGS: usize = 60;
const USUAL_PASSES: usize = 100;
/// Scores that move this far in one step, although the gradient is 0, are diverging.
pub const DIVERGING_STEP: f64 = 0.3;

pub struct Newton<'a> {
    pub columns: Columns<'a>,
    pub coordinates: Vec<Coordinate>,
    pub values: Vec<f64>,
    /// Of the mean loss.
    pub gradient: Vec<f64>,
    settings: &'a PenaltySettings,
    response: BlockLoss<'a>,
    shares: RelativeWeights<'a>,
    /// The rows that are only scored, and their least loss.
    held_out: Option<(RelativeWeights<'a>, f64)>,
    least_loss: f64,
    spread: f64,
    /// They are stored one block of rows after another.
    scores: Vec<f64>,
    loss: f64,
    curvature: Curvature,
    matrix: ActiveSet,
    axes: Vec<CoordinateCurvature>,
    /// The steps that fresh curvature would have saved.
    wasted_steps: usize,
    /// The most passes that descent has needed for one α. A matrix that costs no more is formed.
    most_passes: usize,
    has_diverged: bool,
    model_errors: ModelErrors,
    /// The α of the two latest fits.
    latest_alphas: [f64; 2],
}

impl<'a> Newton<'a> {
    /// Starts from the intercepts alone.
    pub fn new(
        columns: Columns<'a>,
        response: BlockLoss<'a>,
        shares: RelativeWeights<'a>,
        held_out: Option<RelativeWeights<'a>>,
        settings: &'a PenaltySettings,
        context: &Context,
    ) -> Result<Self> {
        let values = if settings.fit_intercept { response.start.clone() } else { Vec::new() };
        let term = columns.penalty.n_terms();
        let mut newton = Self {
            coordinates: (0..values.len()).map(|output| Coordinate { term, output }).collect(),
            values,
            gradient: Vec::new(),
            settings,
            shares,
            held_out: held_out.map(|shares| (shares, response.least_loss(shares))),
            least_loss: response.least_loss(shares),
            spread: 0.0,
            scores: zeros(columns.n_rows(), settings.family.n_outputs(), "the scores of the classes")?,
            loss: 0.0,
            curvature: Curvature::default(),
            matrix: ActiveSet::default(),
            axes: Vec::new(),
            wasted_steps: 0,
            most_passes: USUAL_PASSES,
            has_diverged: false,
            model_errors: ModelErrors::default(),
            latest_alphas: [f64::INFINITY; 2],
            columns,
            response,
        };
        newton.evaluate(true, context)?;
        ensure!(newton.loss.is_finite(), "{NO_VALID_START}");
        newton.renew_curvature();
        let mut squares = 0.0;
        newton.each_slope(|rows, _, slopes| {
            let counted = slopes.iter().zip(shares.of(rows)).filter(|&(_, share)| share > 0.0);
            squares += counted.map(|(slope, share)| slope / share * slope).sum::<f64>();
        });
        newton.spread = (squares / newton.n_outputs() as f64).sqrt().max(1e-2 * newton.response.slope_size);
        Ok(newton)
    }

    pub fn n_outputs(&self) -> usize {
        self.settings.family.n_outputs()
    }

    pub fn mean_curvature(&self) -> f64 {
        self.curvature.weights.iter().flatten().sum::<f64>() / self.n_outputs() as f64
    }

    pub fn stopping(&self, penalties: &[CoordinatePenalty]) -> StoppingRule {
        self.settings.stopping_rule(self.spread, penalties)
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<usize>, &[f64])> {
        let block_rows = self.columns.block_rows();
        chunks(0..self.columns.n_rows(), block_rows).zip(self.scores.chunks(block_rows * self.n_outputs()))
    }

    /// Visits the mean loss's slope in the scores: some rows of one output at a time.
    pub fn each_slope(&self, mut visit: impl FnMut(Range<usize>, usize, &[f64])) {
        for (rows, scores) in self.blocks() {
            let mut slopes = vec![0.0; scores.len()];
            self.response.loss(rows.clone(), &self.shares.of(rows.clone()), scores, &mut slopes);
            slopes
                .chunks(rows.len())
                .enumerate()
                .for_each(|(output, slopes)| visit(rows.clone(), output, slopes));
        }
    }

    /// Keeps the coordinates that are `kept`, adds `joining` at 0, and evaluates the loss afresh.
    pub fn change_working_set(
        &mut self,
        kept: Option<&[bool]>,
        joining: &[Coordinate],
        context: &Context,
    ) -> Result<()> {
        if let Some(kept) = kept {
            retain(&mut self.coordinates, kept);
            retain(&mut self.values, kept);
            retain(&mut self.axes, kept);
            self.model_errors.retain(kept);
            self.matrix.retain(kept);
        }
        self.coordinates.extend(joining);
        self.values.resize(self.coordinates.len(), 0.0);
        self.columns.copy_strided(joining, context)?;
        self.evaluate(true, context).map(drop)
    }

    /// Brings the scores and the loss up to `values`. Returns the largest change in a score.
    fn evaluate(&mut self, with_gradient: bool, context: &Context) -> Result<f64> {
        let (n_rows, n_outputs, block_rows) =
            (self.columns.n_rows(), self.n_outputs(), self.columns.block_rows());
        let size = if with_gradient { self.coordinates.len() } else { 0 };
        let task_rows =
            (n_rows / 32).max((1 << 16) / (self.coordinates.len() + 16)).max(1).next_multiple_of(block_rows);
        let pass = ModelPass::new(&self.columns, &self.coordinates, &self.values, n_outputs);
        let tasks = chunks(0..n_rows, task_rows).zip(self.scores.chunks_mut(task_rows * n_outputs));
        let parts = context.map(tasks, |(rows, scores)| {
            let (mut loss, mut moved, mut gradient) = (0.0, 0.0f64, vec![0.0; size]);
            for (rows, scores) in chunks(rows, block_rows).zip(scores.chunks_mut(block_rows * n_outputs)) {
                context.check()?;
                let (mut slopes, shares) = (scores.to_vec(), self.shares.of(rows.clone()));
                pass.scores(rows.clone(), scores);
                moved = self.response.largest_change(&slopes, scores).max(moved);
                loss += self.response.loss(rows.clone(), &shares, scores, &mut slopes);
                if with_gradient {
                    pass.add_gradient(rows, &slopes, &mut gradient, context)?;
                }
            }
            Ok((loss, moved, gradient))
        })?;
        self.loss = parts.iter().map(|part| part.0).sum();
        if with_gradient {
            self.gradient = vec![0.0; size];
            parts.iter().for_each(|part| add_scaled(&mut self.gradient, 1.0, &part.2));
        }
        Ok(parts.iter().map(|part| part.1).fold(0.0, f64::max))
    }

    fn renew_curvature(&mut self) {
        let Curvature { mut weights, mut probabilities } = std::mem::take(&mut self.curvature);
        let (n_rows, has_classes) = (self.columns.n_rows(), self.settings.family.family().is_none());
        weights.resize_with(self.n_outputs(), || vec![0.0; n_rows]);
        probabilities.resize_with(if has_classes { self.n_outputs() } else { 0 }, || vec![0.0; n_rows]);
        for (rows, scores) in self.blocks() {
            let (mut block, shares) = (vec![0.0; scores.len()], self.shares.of(rows.clone()));
            self.response.curvatures(rows.clone(), scores, &mut block);
            for (output, block) in block.chunks(rows.len()).enumerate() {
                let cells = weights[output][rows.clone()].iter_mut().zip(block).zip(&shares);
                cells.for_each(|((weight, curvature), share)| *weight = curvature * share);
                if has_classes {
                    probabilities[output][rows.clone()].copy_from_slice(block);
                }
            }
        }
        self.curvature = Curvature { weights, probabilities };
        (self.matrix, self.wasted_steps) = (ActiveSet::default(), 0);
        self.axes.clear();
        self.model_errors.clear();
    }

    /// The minimum over the working set.
    pub fn fit(&mut self, alpha: f64, context: &Context) -> Result<Fit> {
        let penalties = self.columns.penalty.of_coordinates(&self.coordinates, alpha);
        let [earlier, latest] = self.latest_alphas;
        self.latest_alphas = [latest, alpha];
        // The quadratic model's error repeats only if α falls by a similar ratio.
        let stride = (latest / alpha).ln() / (earlier / latest).ln();
        if !(0.8..1.25).contains(&stride) {
            self.model_errors.clear();
        }
        let (converged, n_steps) = self.minimise(&penalties, context)?;
        let level = vec![self.response.level; self.n_outputs()];
        let held_out_deviance = self.held_out.map_or(f64::NAN, |(shares, least)| {
            let losses = self.blocks().map(|(rows, scores)| {
                self.response.loss(rows.clone(), &shares.of(rows), scores, &mut vec![0.0; scores.len()])
            });
            2.0 * (losses.sum::<f64>() - least)
        });
        Ok(Fit {
            deviance: 2.0 * (self.loss - self.least_loss).max(0.0),
            held_out_deviance,
            converged: converged && !self.has_diverged,
            n_steps,
            ..self.columns.penalty.fit(alpha, &self.coordinates, &self.values, &level)
        })
    }

    /// Whether it converged, and the steps that it took.
    fn minimise(&mut self, penalties: &[CoordinatePenalty], context: &Context) -> Result<(bool, usize)> {
        let (stopping, is_quadratic) = (self.stopping(penalties), self.settings.is_quadratic());
        let matrix_cost = cost_in_passes(&self.columns, &self.coordinates);
        let is_unpenalised = |(at, term_penalty): (&Coordinate, &CoordinatePenalty)| {
            at.term < self.columns.penalty.n_terms() && term_penalty.of(1.0) == 0.0
        };
        let can_diverge = self.coordinates.iter().zip(penalties).any(is_unpenalised);
        let (mut n_steps, mut moved, mut earlier) = (0, 0.0, f64::INFINITY);
        for step in 0..MOST_NEWTON_STEPS {
            let (slope, is_diverging) =
                (steepest(penalties, &self.values, &self.gradient), can_diverge && moved >= DIVERGING_STEP);
            if slope <= stopping.slope && (!is_diverging || slope <= 10.0 * stopping.rounding) {
                self.has_diverged |= is_diverging;
                return Ok((true, n_steps));
            }
            if n_steps >= stopping.max_steps {
                break;
            }
            let has_matrix = matrix_cost <= self.most_passes;

            // Forming a matrix costs about one step for every so many coordinates.
            let renewal_cost = if has_matrix { self.coordinates.len() / 24 } else { 0 };
            self.wasted_steps += usize::from(step >= if renewal_cost == 0 { 1 } else { 2 });
            let is_slow = step >= 2 && slope > 0.5 * earlier;
            if !is_quadratic && (self.wasted_steps > renewal_cost || moved >= 1.0 || is_slow) {
                self.renew_curvature();
            }
            earlier = slope;

            let (start, rest) =
                (self.values.clone(), StoppingRule { max_steps: stopping.max_steps - n_steps, ..stopping });
            let expected = if step == 0 { self.model_errors.advance() } else { Vec::new() };
            let mut predicted = None;
            if has_matrix {
                let aim = StoppingRule { slope: stopping.slope.min(slope), ..rest };
                let (n_rounds, gradient) = self.step_by_matrix(penalties, &expected, aim, context)?;
                n_steps += n_rounds.max(1);
                if is_quadratic {
                    self.gradient = gradient;
                    self.evaluate(false, context)?;
                    continue;
                }
                predicted = Some((self.values.clone(), gradient));
            } else {
                // Unless the quadratic is the loss itself, its exact minimum is not worth finding.
                let aim =
                    (0.4 * stopping.slope.min(slope)).max(if is_quadratic { 0.0 } else { 0.02 * slope });
                let aim = if is_slow { 0.1 * aim } else { aim };
                let max_steps = rest.max_steps.min(matrix_cost.saturating_sub(n_steps).max(1));
                let descent = Descent::new(&self.columns, &self.curvature, &self.coordinates, &mut self.axes);
                n_steps += descent.minimise(
                    penalties,
                    &mut self.values,
                    &self.gradient,
                    StoppingRule { slope: aim, max_steps, ..stopping },
                    context,
                )?;
                self.most_passes = self.most_passes.max(n_steps);
            }
            match self.search(penalties, start, context)? {
                Some(change) => moved = change,
                // A step that includes an extrapolated error need not be a descent direction.
                None if !expected.is_empty() => {}
                None => break,
            }
            if let Some((_, predicted)) = predicted.filter(|(values, _)| *values == self.values) {
                self.model_errors.add(&self.gradient, &predicted);
            }
        }
        Ok((false, n_steps))
    }

    /// Corrects the gradient by the `expected` error of the quadratic model. Returns the rounds taken, and
    /// the gradient that the model alone predicts.
    fn step_by_matrix(
        &mut self,
        penalties: &[CoordinatePenalty],
        expected: &[f64],
        stopping: StoppingRule,
        context: &Context,
    ) -> Result<(usize, Vec<f64>)> {
        let known = self.matrix.len();
        if known < self.coordinates.len() {
            let matrix = self.matrix.grow(self.coordinates.len());
            self.curvature.complete(matrix, known, &self.columns, &self.coordinates, context)?;
        }
        let mut gradient = self.gradient.clone();
        add_scaled(&mut gradient, 1.0, expected);
        let n_rounds = self.matrix.minimise(penalties, &mut self.values, &mut gradient, stopping, context)?;
        add_scaled(&mut gradient, -1.0, expected);
        Ok((n_rounds, gradient))
    }

    /// A line search: moves `values` back towards `start` until the objective has fallen. Returns the largest
    /// change in a score, or nothing if no step helps.
    fn search(
        &mut self,
        penalties: &[CoordinatePenalty],
        start: Vec<f64>,
        context: &Context,
    ) -> Result<Option<f64>> {
        let before = self.loss + total(penalties, &start);
        let rounding = 1e-13 * (before.abs() + self.response.loss_size);
        let mut moved: f64 = 0.0;
        for shortenings in 0..MOST_SHORTENINGS {
            moved = moved.max(self.evaluate(true, context)?);
            if self.loss + total(penalties, &self.values) <= before + rounding {
                self.wasted_steps += shortenings;
                return Ok(Some(moved));
            }
            backtrack(&mut self.values, &start);
        }
        self.values = start;
        self.evaluate(true, context)?;
        Ok(None)
    }
}
