//! Binomial and Poisson mixed models, by Laplace's approximation in θ and the coefficients together.
//!
//! Penalised quasi-likelihood gives the start. The gradient is exact: one more solve allows for how the
//! modes, and with them the working weights, move with the parameters.

use faer::{Col, ColRef, Mat};

use super::profile::{Criterion, Products, Profile, inverse_root};
use super::scoring::Scoring;
use super::structure::Parameter;
use super::system::{System, in_columns};
use super::{Optimum, Problem, at_boundary, no_optimum};
use crate::Result;
use crate::data::{Rows, Sample, Weights};
use crate::family::{Family, Mean};
use crate::linalg::design::{BLOCK_ROWS, Block, Design};
use crate::runtime::simd::{add_scaled, dot, sum, vectorised};
use crate::runtime::{Context, chunks};
use crate::solve::quasi_newton::{Curvatures, Evaluation, minimise};

const TASK_ROWS: usize = 1 << 13;
const MOST_NEWTON_STEPS: usize = 100;
const MOST_WORKING_STEPS: usize = 12;
/// A working weight is at least this, so that the working target stays finite.
const LEAST_WEIGHT: f64 = 1e-12;
const WORKING: Criterion = Criterion { df: None, is_restricted: false };

struct Laplace<'a, 'b> {
    problem: &'a Problem<'a>,
    family: Family,
    offsets: Option<&'a [f64]>,
    design: Design<'a>,
    system: &'a mut System<'b>,
    context: &'a Context,
    /// By row: the score without random effects, and the weighted derivatives of the loss.
    fixed: Vec<f64>,
    gradients: Vec<f64>,
    curvatures: Vec<f64>,
    /// Those of the best evaluation so far, from which the next starts, and its deviance.
    modes: Vec<f64>,
    least: f64,
}

/// The conditional modes at some parameters. The system is factored there.
struct Mode {
    modes: Vec<f64>,
    /// The Newton step that was too small to take.
    rest: Vec<f64>,
    /// Z' times the gradients, and the blocks of Z'WZ.
    sums: Vec<f64>,
    blocks: Vec<Vec<f64>>,
    deviance: f64,
}

pub fn fit(
    problem: &Problem,
    family: Family,
    offsets: Option<&[f64]>,
    system: &mut System,
    context: &Context,
) -> Result<Optimum> {
    let (sample, structure) = (problem.sample, system.structure);
    let (n_parameters, rank) = (structure.parameters.len(), problem.whitening.matrix.nrows());
    let by_row = || vec![0.0; sample.n_rows()];
    let mut laplace = Laplace {
        problem,
        family,
        offsets,
        design: Design::new(sample.table, None, problem.whitening.origin.clone())?,
        system,
        context,
        fixed: by_row(),
        gradients: by_row(),
        curvatures: by_row(),
        modes: vec![0.0; structure.n_effects],
        least: f64::INFINITY,
    };
    let (start, hessian) = laplace.start()?;
    let start = laplace.evaluate(start)?.ok_or_else(no_optimum)?;
    let is_small = sample.n_rows() + structure.pattern.n_cells() < 10_000;
    let best = minimise(&mut |point| laplace.evaluate(point), start, hessian, is_small)?;

    let point = at_boundary(&best, n_parameters);
    let mode = laplace.find_mode(&point)?.ok_or_else(no_optimum)?;
    let pearson =
        laplace.gradients.iter().zip(&laplace.curvatures).map(|(g, w)| g * g / w.max(LEAST_WEIGHT)).sum();
    let theta = point.subrows(0, n_parameters).to_owned();
    let profile = laplace.working_profile(theta, sample.target)?.ok_or_else(no_optimum)?;
    let (of_theta, _, between, of_terms) = best.hessian.split_at(n_parameters, n_parameters);
    let parameter_root = Curvatures::of(&of_theta.to_owned()).inverse_root();
    let shared = between * &parameter_root;
    // As in lme4, the coefficients' errors allow for the uncertain θ, unless that Hessian is not definite.
    let information = (of_terms - &shared * shared.transpose()) * 0.5;
    let root = inverse_root(information.as_ref()).unwrap_or_else(|| profile.root.clone());
    Ok(Optimum {
        coefficients: problem.whitening.matrix.transpose() * point.subrows(n_parameters, rank),
        root,
        modes: mode.modes,
        dispersion: 1.0,
        df: None,
        parameter_root,
        log_likelihood: constant(problem, family) - 0.5 * mode.deviance,
        pearson,
        has_converged: best.has_converged,
        profile,
    })
}

/// The log-likelihood less the sum of the negative losses.
fn constant(problem: &Problem, family: Family) -> f64 {
    let Sample { target, weights, .. } = problem.sample;
    let (mut least, mut total) = ([0.0; BLOCK_ROWS], 0.0);
    for rows in chunks(0..target.len(), BLOCK_ROWS) {
        family.least_losses(&target[rows.clone()], &mut least[..rows.len()]);
        for (row, least) in rows.zip(least) {
            let trials = problem.trials.get(row);
            total +=
                weights.get(row) * (least + family.saturated_log_likelihood(target[row], trials) / trials);
        }
    }
    total
}

impl Laplace<'_, '_> {
    /// A point near the optimum, and a guess at the Hessian.
    fn start(&mut self) -> Result<(Col<f64>, Mat<f64>)> {
        let (Sample { target, weights, .. }, structure) = (self.problem.sample, self.system.structure);
        let mean = (0..target.len()).map(|row| weights.get(row) * target[row]).sum::<f64>()
            / self.problem.sample.total_weight();
        // Each row starts near its own target, but inside the range.
        let prior = 0.5 * (mean + 0.5).min(1.0);
        for (row, score) in self.fixed.iter_mut().enumerate() {
            let trials = self.problem.trials.get(row);
            *score = self.family.link().score((trials * target[row] + prior) / (trials + 1.0));
        }
        let (mut theta, mut effects) = (structure.uniform(1.0), vec![0.0; structure.n_effects]);
        let (mut found, mut last_loss) = (None, f64::INFINITY);
        for step in 0..MOST_WORKING_STEPS {
            let loss = self.differentiate(&effects)?;
            // The working target reuses the gradients' memory.
            let mut working = std::mem::take(&mut self.gradients);
            for (row, working) in working.iter_mut().enumerate() {
                let offset = self.offsets.map_or(0.0, |offsets| offsets[row]);
                self.curvatures[row] = self.curvatures[row].max(LEAST_WEIGHT);
                *working = self.fixed[row] - offset - *working / self.curvatures[row];
            }
            structure.add_scores(&effects, 0..target.len(), &mut working);
            let profile = self.working_profile(theta.clone(), &working)?;
            self.gradients = working;
            let Some(profile) = profile else { break };
            let scoring = Scoring::new(self.system, &profile.at.gradient, None);
            let ((next, change), of_theta) = (scoring.step(), scoring.hessian());
            self.modes = profile.modes();
            effects = self.system.scaled(&self.modes, 1, false);
            self.set_coefficients(profile.coefficients.as_ref())?;
            found = Some((profile, of_theta));
            if step > 1 && (change < 0.1 || (loss - last_loss).abs() < 0.1) {
                break;
            }
            // The first weights are too rough to say anything of the variances.
            (theta, last_loss) = (if step == 0 { theta } else { next }, loss);
        }
        let (Profile { at, coefficients, mut root, .. }, of_theta) = found.ok_or_else(no_optimum)?;
        let (k, rank) = (of_theta.nrows(), root.nrows());
        let upper = std::mem::replace(&mut root, Mat::identity(rank, rank));
        upper.solve_upper_triangular_in_place(root.as_mut());
        let mut hessian = Mat::zeros(k + rank, k + rank);
        hessian.get_mut(..k, ..k).copy_from(of_theta);
        hessian.get_mut(k.., k..).copy_from(root.transpose() * &root * 2.0);
        Ok((at.point.iter().chain(coefficients.iter()).copied().collect(), hessian))
    }

    /// The linear mixed model of `target` at the present working weights.
    fn working_profile(&mut self, theta: Col<f64>, target: &[f64]) -> Result<Option<Profile>> {
        let Problem { sample, whitening, .. } = self.problem;
        let sample = Sample { table: sample.table, target, weights: Weights(Some(&self.curvatures)) };
        let baseline = vec![0.0; whitening.matrix.ncols()];
        let products = Products::of(self.system.structure, sample, whitening, &baseline, self.context)?;
        Profile::at(theta, &products, WORKING, self.system, self.context)
    }

    fn set_coefficients(&mut self, whitened: ColRef<f64>) -> Result<()> {
        let coefficients =
            Vec::from_iter((self.problem.whitening.matrix.transpose() * whitened).iter().copied());
        let tasks = chunks(0..self.fixed.len(), TASK_ROWS).zip(self.fixed.chunks_mut(TASK_ROWS));
        self.context.for_each(tasks, |(rows, scores)| {
            self.design.scores(rows.clone(), &coefficients, scores);
            self.offsets.inspect(|offsets| add_scaled(scores, 1.0, &offsets[rows]));
        })
    }

    /// Sets the rows' derivatives at these random `effects`, and gives twice the loss.
    fn differentiate(&mut self, effects: &[f64]) -> Result<f64> {
        let (Sample { target, weights, .. }, structure) = (self.problem.sample, self.system.structure);
        let outputs = self.gradients.chunks_mut(TASK_ROWS).zip(self.curvatures.chunks_mut(TASK_ROWS));
        let losses =
            self.context.map(chunks(0..target.len(), TASK_ROWS).zip(outputs), |(rows, outputs)| {
                let (mut scores, mut values, mut total) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS], 0.0);
                let blocks = outputs.0.chunks_mut(BLOCK_ROWS).zip(outputs.1.chunks_mut(BLOCK_ROWS));
                for (rows, (gradients, curvatures)) in chunks(rows, BLOCK_ROWS).zip(blocks) {
                    let (scores, values) = (&mut scores[..rows.len()], &mut values[..rows.len()]);
                    scores.copy_from_slice(&self.fixed[rows.clone()]);
                    structure.add_scores(effects, rows.clone(), scores);
                    self.family.derivatives(scores, &target[rows.clone()], [values, gradients, curvatures]);
                    if let Some(weights) = weights.0 {
                        for cells in [&mut *values, gradients, curvatures] {
                            cells
                                .iter_mut()
                                .zip(&weights[rows.clone()])
                                .for_each(|(cell, weight)| *cell *= weight);
                        }
                    }
                    total += sum(values);
                }
                Ok(total)
            })?;
        Ok(2.0 * losses.iter().sum::<f64>())
    }

    /// Newton's method, to a small share of the distance that the modes had to move.
    fn find_mode(&mut self, point: &Col<f64>) -> Result<Option<Mode>> {
        let (structure, context) = (self.system.structure, self.context);
        self.system.move_to(point);
        self.set_coefficients(point.get(structure.parameters.len()..))?;
        let (mut modes, mut rest) = (self.modes.clone(), vec![0.0; structure.n_effects]);
        let (mut before, mut last_size, mut tolerance) = (f64::INFINITY, f64::INFINITY, None);
        for _ in 0..MOST_NEWTON_STEPS {
            let penalised = self.differentiate(&self.system.scaled(&modes, 1, false))? + dot(&modes, &modes);
            if penalised > before + 1e-11 * before.abs() + 1e-9 {
                rest.iter_mut().for_each(|step| *step *= 0.5);
                add_scaled(&mut modes, -1.0, &rest);
                continue;
            }
            let weights = Weights(Some(&self.curvatures));
            let (sums, blocks) =
                context.join(|| structure.sums(&self.gradients), || structure.products(weights, context));
            let blocks = blocks?;
            let Some(log_determinant) = self.system.factor(&blocks, context)? else { break };
            rest = self.system.scaled(&sums, 1, true);
            rest.iter_mut().zip(&modes).for_each(|(step, mode)| *step = -(*step + mode));
            self.system.solve(&mut rest, 1);
            let size =
                self.system.scaled(&rest, 1, false).iter().fold(0.0, |size: f64, step| size.max(step.abs()));
            let is_rounding = size < 1e-8 && size > 0.5 * last_size;
            if size < *tolerance.get_or_insert((1e-5 * size).clamp(1e-13, 1e-6)) || is_rounding {
                let deviance = penalised + log_determinant;
                return Ok(deviance.is_finite().then_some(Mode { modes, rest, sums, blocks, deviance }));
            }
            add_scaled(&mut modes, 1.0, &rest);
            (before, last_size) = (penalised, size);
        }
        Ok(None)
    }

    fn evaluate(&mut self, point: Col<f64>) -> Result<Option<Evaluation>> {
        let Some(Mode { mut modes, rest, sums, blocks, deviance }) = self.find_mode(&point)? else {
            return Ok(None);
        };
        let (Sample { target, weights, .. }, structure) = (self.problem.sample, self.system.structure);
        let (direct, ()) = self.system.invert(&blocks, self.context, |_| ())?;

        // The derivative of ln |M| in each row's score takes the place of its fixed score. Both variance
        // functions are μ + bend · μ², and under the canonical link a weight's slope is V'(μ) times itself.
        let bend = 4.0 * self.family.variance(Mean { value: 0.5, complement: 0.5 }) - 2.0;
        let covariances = self.system.covariance_blocks();
        let tasks = chunks(0..target.len(), TASK_ROWS).zip(self.fixed.chunks_mut(TASK_ROWS));
        self.context.for_each(tasks, |(rows, slopes)| {
            slopes.fill(0.0);
            structure.add_forms(&covariances, rows.clone(), slopes);
            let own = target[rows.clone()]
                .iter()
                .zip(&self.gradients[rows.clone()])
                .zip(&self.curvatures[rows.clone()]);
            let slope = |((y, gradient), curvature): ((&f64, &f64), &f64), weight: f64| {
                curvature * (1.0 + 2.0 * bend * (y + gradient / weight))
            };
            vectorised!(|| match weights.0 {
                Some(all) => slopes
                    .iter_mut()
                    .zip(own)
                    .zip(&all[rows])
                    .for_each(|((form, own), &weight)| *form *= slope(own, weight)),
                None => slopes.iter_mut().zip(own).for_each(|(form, own)| *form *= slope(own, 1.0)),
            });
        })?;
        let mut totals = structure.sums(&self.fixed);
        let mut adjoint = self.system.scaled(&totals, 1, true);
        let value = deviance + dot(&adjoint, &rest);
        self.system.solve(&mut adjoint, 1);
        let shifts = self.system.scaled(&adjoint, 1, false);
        add_scaled(&mut totals, 2.0, &sums);
        structure.subtract_product(&blocks, &shifts, 1, &mut totals);
        let through_modes = Vec::from_iter(structure.terms.iter().map(|term| {
            let [totals, modes, sums, adjoint] =
                [&totals, &modes, &sums, &adjoint].map(|all| in_columns(&all[term.span(1)], term.size));
            totals * modes.transpose() - sums * adjoint.transpose()
        }));
        let of_theta = |&Parameter { term, row, column }: &Parameter| {
            direct[term][(row, column)] + through_modes[term][(row, column)]
        };

        let add = |sums: &mut Vec<f64>, block: &mut Block| {
            let (first, mut factors) = (block.rows().get(0), [0.0; BLOCK_ROWS]);
            let rows = first..first + block.rows().len();
            let factors = &mut factors[..rows.len()];
            structure.add_scores(&shifts, rows.clone(), factors);
            let own = self.gradients[rows.clone()]
                .iter()
                .zip(&self.curvatures[rows.clone()])
                .zip(&self.fixed[rows]);
            factors
                .iter_mut()
                .zip(own)
                .for_each(|(factor, ((g, w), slope))| *factor = 2.0 * g + slope - w * *factor);
            block.add_sums(factors, sums);
        };
        let (all, start) = (Rows::Span(0..target.len()), || vec![0.0; self.design.width()]);
        let of_terms =
            self.design.pass(&all, self.context, start, add, |own, other| add_scaled(own, 1.0, &other))?;
        let of_terms = &self.problem.whitening.matrix * ColRef::from_slice(&of_terms);
        let gradient = structure.parameters.iter().map(of_theta).chain(of_terms.iter().copied()).collect();
        if value < self.least {
            add_scaled(&mut modes, 1.0, &rest);
            (self.modes, self.least) = (modes, value);
        }
        Ok(Some(Evaluation { point, value, gradient }))
    }
}
