//! Choosing α by cross-validation. Every fold learns its own centres and scales.

use serde::Deserialize;

use super::moments::MomentSolver;
use super::{Alphas, Fit, Path, PenaltySettings, Problem, Solver, stored_cells, summed};
use crate::data::{Fold, Sample, Weights, is_partition};
use crate::family::Likelihood;
use crate::linalg::moments::Moments;
use crate::linalg::statistics::Source;
use crate::runtime::Context;
use crate::{Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Choice {
    #[serde(rename = "min")]
    Least,
    /// The largest α whose error is within one standard error of the least.
    #[serde(rename = "1se")]
    OneStandardError,
}

#[derive(Debug, Clone)]
pub struct Validation {
    /// Descending.
    pub alphas: Vec<f64>,
    /// The held-out mean deviance, in which each fold counts by its weight, and its standard error.
    pub deviances: Vec<f64>,
    pub std_errors: Vec<f64>,
    /// The terms that the fit to all rows uses.
    pub n_terms: Vec<usize>,
    /// Positions in `alphas`.
    pub least: usize,
    pub one_standard_error: usize,
    /// The folds that could be scored. Without any, the largest α is chosen.
    pub n_folds: usize,
    pub folds_converged: bool,
    /// The fit to all rows at the chosen α.
    pub chosen: Path,
}

/// One fold's held-out deviance at each α.
#[derive(Clone)]
pub struct Curve {
    pub deviances: Vec<f64>,
    /// Of the held-out rows.
    pub weight: f64,
    pub converged: bool,
}

fn curve(solver: &mut dyn Solver, weight: f64, alphas: &[f64], context: &Context) -> Result<Curve> {
    let fits = solver.fit(alphas, context)?;
    let deviances = fits.iter().map(|fit| fit.held_out_deviance).collect();
    Ok(Curve { deviances, weight, converged: fits.iter().all(|fit| fit.converged) })
}

impl Validation {
    pub(super) fn new(fits: &[Fit], solver: &dyn Solver, curves: &[Curve], choice: Choice) -> Result<Self> {
        let total: f64 = curves.iter().map(|curve| curve.weight).sum();
        let (deviances, std_errors): (Vec<f64>, Vec<f64>) = (0..fits.len())
            .map(|k| {
                let folds = || curves.iter().map(|curve| (curve.weight / total, curve.deviances[k]));
                let mean = folds()
                    .map(|(share, deviance)| share * deviance)
                    .reduce(|a, b| a + b)
                    .unwrap_or(f64::NAN);
                let length =
                    folds().map(|(share, deviance)| share.sqrt() * (deviance - mean)).fold(0.0, f64::hypot);
                (mean, length / (curves.len() as f64 - 1.0).sqrt())
            })
            .unzip();
        // A tie, to within rounding, goes to the larger α.
        let first_within =
            |limit: f64| deviances.iter().position(|&mean| mean <= limit * (1.0 + 1e-12)).unwrap_or(0);
        let least = first_within(deviances.iter().copied().fold(f64::INFINITY, f64::min));
        let one_standard_error = first_within(deviances[least] + std_errors[least].max(0.0));
        let chosen = if choice == Choice::Least { least } else { one_standard_error };
        let n_terms = |fit: &Fit| {
            let mut terms: Vec<usize> =
                fit.coefficients.iter().map(|(place, _)| place % solver.deviations().len()).collect();
            terms.sort_unstable();
            terms.chunk_by(|a, b| a == b).count()
        };
        Ok(Self {
            alphas: fits.iter().map(|fit| fit.alpha).collect(),
            n_terms: fits.iter().map(n_terms).collect(),
            deviances,
            std_errors,
            least,
            one_standard_error,
            n_folds: curves.len(),
            folds_converged: curves.iter().all(|curve| curve.converged),
            chosen: Path::of(&fits[chosen..=chosen], solver)?,
        })
    }
}

/// A request to choose α by its held-out deviance.
#[derive(Clone, Copy)]
pub struct CrossValidation<'a> {
    pub settings: &'a PenaltySettings,
    pub alphas: &'a Alphas,
    pub folds: &'a [Fold<'a>],
    pub choice: Choice,
}

impl CrossValidation<'_> {
    pub fn of_rows(self, problem: Problem, context: &Context) -> Result<Validation> {
        let (Self { settings, folds, .. }, table) = (self, problem.sample.table);
        problem.check(settings)?;
        if summed::suits(table, settings) {
            let validation = self.in_passes(problem.observations(), context)?;
            // Only a fit to the rows can score a fold on the classes that it has.
            if validation.n_folds == folds.len() || settings.family.family().is_some() {
                return Ok(validation);
            }
        }
        if problem.suits_moments(settings) {
            return self.of_moments(Source::Rows(problem.sample), context);
        }
        // Folds side by side would multiply the memory of a tall fit, whose passes are parallel anyway.
        let at_once = if table.is_sparse() || table.n_rows() < 1 << 14 { folds.len().max(1) } else { 1 };
        let curves = |alphas: &[f64]| {
            let mut curves = Vec::new();
            for folds in folds.chunks(at_once) {
                let of_fold = |fold| curve_from_rows(problem, settings, fold, alphas, context);
                curves.extend(context.map(folds, of_fold)?);
            }
            Ok(curves.into_iter().flatten().collect())
        };
        problem.solve(settings, None, context, |solver| self.run(solver, folds.len(), context, curves))
    }

    /// For squared error, which needs no rows.
    pub fn of_moments(self, source: Source, context: &Context) -> Result<Validation> {
        let (folds, n_units) = (self.folds, source.n_units());
        let room = match source {
            Source::Rows(sample) => (stored_cells(sample.table) / 4).max(1 << 22),
            Source::Parts(_) => usize::MAX,
        };
        if folds.len() * (source.n_terms() + 1).pow(2) <= room && is_partition(folds, n_units, context)? {
            return self
                .of_partition(&context.map(folds, |fold| source.moments(fold.test, context))?, context);
        }
        let curves = |alphas: &[f64]| {
            context.map(folds, |fold| {
                let (train, test) =
                    (source.moments(fold.train, context)?, source.moments(fold.test, context)?);
                self.curve(&train, &test, alphas, context)
            })
        };
        let mut solver =
            MomentSolver::new(&source.moments(0..n_units, context)?, self.settings, None, context)?;
        self.run(&mut solver, folds.len(), context, curves)
    }

    /// Each of `parts` is held out in turn.
    fn of_partition(self, parts: &[Moments], context: &Context) -> Result<Validation> {
        let parts: Vec<&Moments> = parts.iter().filter(|part| part.weight > 0.0).collect();
        ensure!(!parts.is_empty(), "there are no rows to fit");
        let none = Moments::empty(parts[0].means.len() - 1);
        let mut solver = MomentSolver::new(&merged(&none, &parts), self.settings, None, context)?;
        let curves = |alphas: &[f64]| match parts.len() {
            1 => Ok(Vec::new()),
            _ => self.curves_of_parts(&parts, &none, alphas, context),
        };
        self.run(&mut solver, parts.len(), context, curves)
    }

    /// Fits all rows with `solver` beside the `n_folds` that `curves` fits, on the grid of all rows.
    fn run(
        self,
        solver: &mut dyn Solver,
        n_folds: usize,
        context: &Context,
        curves: impl FnOnce(&[f64]) -> Result<Vec<Curve>> + Send,
    ) -> Result<Validation> {
        let alphas = self.alphas.descending(solver.alpha_range())?;
        context.plan(alphas.len() * (n_folds + 1));
        let (fits, curves) = context.join(|| solver.fit(&alphas, context), || curves(&alphas));
        Validation::new(&fits?, solver, &curves?, self.choice)
    }

    /// Each half trains on the other and on `outside`. Moments are only ever added, so nothing cancels.
    fn curves_of_parts(
        self,
        parts: &[&Moments],
        outside: &Moments,
        alphas: &[f64],
        context: &Context,
    ) -> Result<Vec<Curve>> {
        if let [held_out] = parts {
            return Ok(vec![self.curve(outside, held_out, alphas, context)?]);
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        let half = |(own, other)| self.curves_of_parts(own, &merged(outside, other), alphas, context);
        Ok(context.map([(first, second), (second, first)], half)?.concat())
    }

    fn curve(self, train: &Moments, test: &Moments, alphas: &[f64], context: &Context) -> Result<Curve> {
        curve(
            &mut MomentSolver::new(train, self.settings, Some(test), context)?,
            test.weight,
            alphas,
            context,
        )
    }
}

fn merged(start: &Moments, parts: &[&Moments]) -> Moments {
    let mut all = start.clone();
    parts.iter().for_each(|part| all.merge(part));
    all
}

/// No α changes the loss of a class that training lacks, so its rows are not scored. A fold with one
/// class or no counts to learn from, or with nothing to score, has no curve.
fn curve_from_rows(
    problem: Problem,
    settings: &PenaltySettings,
    fold: &Fold,
    alphas: &[f64],
    context: &Context,
) -> Result<Option<Curve>> {
    let (sample, mut settings) = (problem.sample, settings.clone());
    let (train, mut test) = (sample.weights_within(fold.train), sample.weights_within(fold.test));
    let trained = || sample.target.iter().zip(&train).filter(|(_, weight)| **weight > 0.0).map(|(&y, _)| y);
    let mut renumbered = None;
    let can_learn = match settings.family {
        Likelihood::Single(family) => {
            family.unreachable_targets().iter().all(|&end| trained().any(|y| y != end))
        }
        Likelihood::Multinomial(n_classes) => {
            let mut is_known = vec![false; n_classes];
            trained().for_each(|class| is_known[class as usize] = true);
            let known: Vec<usize> = (0..is_known.len()).filter(|&class| is_known[class]).collect();
            if known.len() < is_known.len() {
                let codes = sample.target.iter().zip(&mut test).map(|(&class, weight)| {
                    let code = known.binary_search(&(class as usize));
                    *weight *= f64::from(code.is_ok());
                    code.unwrap_or(0) as f64
                });
                (renumbered, settings.family) =
                    (Some(codes.collect::<Vec<_>>()), Likelihood::Multinomial(known.len()));
            }
            known.len() > 1
        }
    };
    if !can_learn || test.iter().all(|&weight| weight == 0.0) {
        context.advance(alphas.len());
        return Ok(None);
    }
    let target = renumbered.as_deref().unwrap_or(sample.target);
    let sample = Sample { table: sample.table, target, weights: Weights(Some(&train)) };
    let problem = Problem { sample, spreads: None, ..problem };
    problem
        .solve(&settings, Some(&test), context, |solver| curve(solver, test.iter().sum(), alphas, context))
        .map(Some)
}
