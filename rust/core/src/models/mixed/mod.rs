//! Linear and generalised linear mixed models: score = Xβ + Zb, with b = Λ(θ)u and u ~ N(0, σ²I).

mod effects;
mod gaussian;
mod laplace;
mod profile;
mod scoring;
mod structure;
mod system;

use faer::{Col, Mat};
use serde::Deserialize;

use crate::data::{Sample, Weights};
use crate::family::Family;
use crate::linalg::design::Transform;
use crate::linalg::estimates::{Estimates, about_zero};
use crate::linalg::factor::Factor;
use crate::runtime::Context;
use crate::solve::quasi_newton::Minimum;
use crate::{Error, Result, ensure};
pub use effects::{Covariances, RandomEffects};
pub use structure::Grouping;
use structure::Structure;
use system::System;

#[derive(Deserialize)]
pub struct MixedSettings {
    pub family: Family,
    pub has_intercept: bool,
    /// For the Gaussian family: REML.
    pub is_restricted: bool,
    /// A weight is a number of copies of its row.
    pub has_frequencies: bool,
}

pub struct MixedFit {
    /// Their covariance includes the dispersion, and their inflation leaves out the random effects.
    pub estimates: Estimates,
    /// Matrices D for Satterthwaite's method: the estimate of the variance |c|² of a contrast, where c is
    /// the covariance factor times the contrast, itself has the variance Σ (c'Dc)².
    pub variance_errors: Vec<Mat<f64>>,
    pub dispersion: f64,
    pub log_likelihood: f64,
    /// Pearson's statistic given the random effects; NaN for the Gaussian family.
    pub pearson: f64,
    /// The degrees of freedom that the random effects use up.
    pub effective_df: f64,
    pub has_converged: bool,
    pub random_effects: Vec<RandomEffects>,
    /// The factors that their errors share. The first are the rows of `covariance_factor`.
    pub n_shared: usize,
}

struct Problem<'a> {
    sample: Sample<'a>,
    trials: Weights<'a>,
    /// To the terms that are not aliased, made orthonormal.
    whitening: Transform,
    n_observations: f64,
    has_frequencies: bool,
}

struct Optimum {
    /// Of [terms − origin, 1].
    coefficients: Col<f64>,
    /// As in the profile.
    root: Mat<f64>,
    modes: Vec<f64>,
    dispersion: f64,
    /// Of the dispersion, if it is estimated.
    df: Option<f64>,
    /// R, where RR' is the inverse of the deviance's Hessian in θ.
    parameter_root: Mat<f64>,
    log_likelihood: f64,
    pearson: f64,
    has_converged: bool,
    profile: profile::Profile,
}

impl MixedFit {
    /// The `groupings` are best given from the most levels to the fewest. A binomial target is a share, and
    /// its weights include the `trials`.
    pub fn new(
        sample: Sample,
        offsets: Option<&[f64]>,
        trials: Weights,
        groupings: &[Grouping],
        settings: &MixedSettings,
        context: &Context,
    ) -> Result<Self> {
        let &MixedSettings { family, has_intercept, is_restricted, has_frequencies } = settings;
        let (n_rows, is_gaussian) = (sample.n_rows(), family == Family::GAUSSIAN);
        let is_known =
            is_gaussian || family == Family::BINOMIAL || family == Family::new("poisson", None, None)?;
        ensure!(is_known, "a mixed model is Gaussian, binomial or Poisson, with the default link");
        let lengths = groupings.iter().map(|grouping| grouping.codes).map(<[u32]>::len);
        let mut lengths = lengths.chain([offsets, trials.0].into_iter().flatten().map(<[f64]>::len));
        ensure!(
            lengths.all(|length| length == n_rows),
            "groups, offsets and trials need a value for each row"
        );
        family.check(sample.target)?;

        let shifted = offsets
            .filter(|_| is_gaussian)
            .map(|all| Vec::from_iter(sample.target.iter().zip(all).map(|(y, offset)| y - offset)));
        let sample = Sample { target: shifted.as_deref().unwrap_or(sample.target), ..sample };
        let n_observations = if has_frequencies { sample.total_weight() } else { n_rows as f64 };
        // A Gaussian θ is relative to the residuals, whose scale follows that of the weights.
        let total = if is_gaussian { n_observations } else { sample.total_weight() };
        let (factor, structure) = context.join(
            || Factor::of(sample, has_intercept, context),
            || Structure::new(groupings, sample.weights, total, context),
        );
        let (factor, structure) = (factor?, structure?);
        let mut whitening = factor.whitening();
        // Coefficients then have the size of scores, which the differences of gradients rely on.
        if !is_gaussian {
            whitening.matrix *= total.sqrt();
        }
        let problem = Problem { sample, trials, whitening, n_observations, has_frequencies };
        let mut system = System::new(&structure);
        let optimum = match is_gaussian {
            true => gaussian::fit(&problem, &factor, is_restricted, &mut system, context)?,
            false => laplace::fit(&problem, family, offsets, &mut system, context)?,
        };

        let (random_effects, n_shared) = effects::summarise(&system, &optimum);
        let inverse_traces = structure.terms.iter().zip(&system.inverse_blocks).map(|(term, blocks)| {
            blocks
                .chunks_exact(term.size.pow(2))
                .flat_map(|block| block.iter().step_by(term.size + 1))
                .sum::<f64>()
        });
        let Transform { origin, matrix } = problem.whitening;
        let estimates = Estimates {
            coefficients: about_zero(optimum.coefficients.iter().copied().collect(), &origin),
            origin,
            covariance_factor: optimum.root.transpose() * matrix * optimum.dispersion.sqrt(),
            diagonal: None,
            inflation: factor.inflation(),
            aliases: factor.aliases(),
        };
        Ok(Self {
            estimates,
            variance_errors: variance_errors(&optimum),
            dispersion: optimum.dispersion,
            log_likelihood: optimum.log_likelihood,
            pearson: optimum.pearson,
            effective_df: structure.n_effects as f64 - inverse_traces.sum::<f64>(),
            has_converged: optimum.has_converged,
            random_effects,
            n_shared,
        })
    }
}

/// θ has twice the inverse Hessian as its covariance. At a given θ, the dispersion is a χ² variable.
fn variance_errors(optimum: &Optimum) -> Vec<Mat<f64>> {
    let (slopes, rank) = (optimum.profile.covariance_slopes(optimum.df.is_some()), optimum.root.nrows());
    let along = |direction: faer::ColRef<f64>| {
        let each = slopes.iter().zip(direction.iter());
        each.fold(Mat::zeros(rank, rank), |total, (slope, share)| {
            total + slope * (share * std::f64::consts::SQRT_2)
        })
    };
    let of_dispersion = optimum.df.map(|df| Mat::<f64>::identity(rank, rank) * (2.0 / df).sqrt());
    optimum.parameter_root.col_iter().map(along).chain(of_dispersion).collect()
}

/// The point, with exact zeros for those of θ that lie within 0.0001 standard errors of zero.
fn at_boundary(minimum: &Minimum, n_parameters: usize) -> Col<f64> {
    Col::from_fn(minimum.point.nrows(), |k| {
        let value = minimum.point[k];
        let is_zero =
            k < n_parameters && value.abs() < 1e-3 && value * value * minimum.hessian[(k, k)].abs() < 1e-8;
        if is_zero { 0.0 } else { value }
    })
}

fn no_optimum() -> Error {
    Error::Invalid(
        "the likelihood cannot be computed for these rows. Check the units of y and of any offset".into(),
    )
}
