//! The smooth model: the mode of the posterior, at the variances that maximise the marginal likelihood.

use faer::{Mat, MatRef};

use super::basis::Basis;
use super::fit::{Setting, Split};
use super::prior::{Evidence, Prior, update_variances};
use super::system::{Coefficients, Square, System};
use super::target::{Derivatives, Target};
use crate::Result;
use crate::runtime::simd::{add_scaled, dot, sum, sum_pairs};
use crate::runtime::{Context, chunks};

/// The most unknowns in one block of the Hessian.
pub const MOST_UNKNOWNS: usize = 1000;
const TASK_ROWS: usize = 2048;
/// The prior variance of the intercept, as a multiple of the target's unit.
const INTERCEPT_VARIANCE: f64 = 100.0;

pub struct Smooth<'a> {
    pub target: &'a Target<'a>,
    pub setting: &'a Setting<'a>,
    /// The intercept, the curves and the pairs, in that order.
    pub bases: Vec<Basis<'a>>,
    pub priors: Vec<Prior>,
    pub coefficients: Coefficients,
    /// Scores × rows.
    pub scores: Vec<f64>,
    pub at: Derivatives,
    pub dispersion: f64,
    /// The effective degrees of freedom.
    pub degrees: f64,
    pub n_rounds: usize,
    /// The Hessian, and the rows' own Hessians from which it was made.
    hessian: Option<(System, Vec<f64>)>,
    /// The negative gradient of the loss at `scores`.
    gradient: Option<Coefficients>,
}

impl<'a> Smooth<'a> {
    pub fn new(target: &'a Target<'a>, setting: &'a Setting<'a>, curves: Vec<Basis<'a>>) -> Self {
        let at = target.at(&target.null_scores);
        let mut smooth = Self {
            target,
            setting,
            bases: Vec::new(),
            priors: Vec::new(),
            coefficients: Vec::new(),
            scores: target.null_scores.clone(),
            dispersion: target.dispersion(&at, 0.0),
            at,
            degrees: 0.0,
            n_rounds: 0,
            hessian: None,
            gradient: None,
        };
        smooth.add(Basis::new(Vec::new(), target.weights), Prior::vague(1, INTERCEPT_VARIANCE * target.unit));
        let unit = target.unit / curves.len() as f64;
        for basis in curves {
            let prior = Prior::new(&basis, unit, None);
            smooth.add(basis, prior);
        }
        smooth
    }

    pub fn add(&mut self, basis: Basis<'a>, prior: Prior) {
        self.coefficients.push(vec![0.0; self.target.n_scores() * basis.size]);
        self.bases.push(basis);
        self.priors.push(prior);
        (self.hessian, self.gradient) = (None, None);
    }

    /// Gives a term other nodes. `coefficients` must give the scores that it had.
    pub fn replace(&mut self, term: usize, basis: Basis<'a>, coefficients: Vec<f64>) {
        self.priors[term] = Prior::new(&basis, self.target.unit / 10.0, Some(&self.priors[term]));
        (self.bases[term], self.coefficients[term]) = (basis, coefficients);
        (self.hessian, self.gradient) = (None, None);
    }

    fn precisions(&self) -> Vec<&Square> {
        self.priors.iter().map(|prior| &prior.precision).collect()
    }

    /// The loss in units of log-likelihood, as it is expected to be on new rows.
    pub fn expected_loss(&self) -> f64 {
        self.at.loss / self.dispersion + self.degrees
    }

    /// About the variance of a term over the rows. Single precision hides the order in which they were summed.
    pub fn variance_of(&self, term: usize) -> f32 {
        let basis = &self.bases[term];
        let squares = self.coefficients[term].iter().zip(basis.joint_masses().into_iter().cycle());
        squares.map(|(value, mass)| mass * value * value).sum::<f64>() as f32
    }

    /// Alternates between the mode and the variances, until a round moves the scores by less than
    /// `tolerance` times the loss. Returns whether that happened.
    pub fn fit(&mut self, tolerance: f64, context: &Context) -> Result<bool> {
        let target = self.target;
        for round in 1..=self.setting.params.max_rounds {
            self.n_rounds += 1;
            if self.drift() > 0.2 {
                let layout = System::layout(&self.precisions(), target.n_scores(), MOST_UNKNOWNS);
                let hessian =
                    layout.hessian(&Vec::from_iter(&self.bases), target, &self.at, None, context)?;
                self.hessian = Some((hessian, self.at.hessians.clone()));
            }
            let Some((hessian, _)) = &self.hessian else { break };
            let factor = hessian.factor(&self.precisions(), self.dispersion, context)?;
            let mut changes = self.scores.clone();
            self.find_mode(&factor, tolerance, context)?;
            add_scaled(&mut changes, -1.0, &self.scores);
            let moved = 0.5 * target.curvature(&self.at, &changes) / self.dispersion;
            if round > 2 && moved <= tolerance * (self.expected_loss() + 1.0) {
                return Ok(true);
            }
            if round == self.setting.params.max_rounds || self.setting.deadline.has_passed() {
                break;
            }
            if self.drift() < 0.5 {
                self.update_priors(&factor, context)?;
            }
        }
        Ok(false)
    }

    /// How much the rows' Hessians have changed since they were summed, as a share of their size.
    fn drift(&self) -> f64 {
        let Some((_, earlier)) = &self.hessian else { return f64::INFINITY };
        sum_pairs(earlier, &self.at.hessians, |a, b| (a - b).abs()) / sum(&self.at.hessians).max(1e-300)
    }

    /// The dispersion times the prior precision times `vector`.
    fn penalties(&self, vector: &Coefficients) -> Coefficients {
        let of_term = |((prior, basis), own): ((&Prior, &Basis), &Vec<f64>)| {
            let products = own.chunks(basis.size).flat_map(|own| prior.precision.times(own));
            products.map(|product| self.dispersion * product).collect()
        };
        self.priors.iter().zip(&self.bases).zip(vector).map(of_term).collect()
    }

    /// Preconditioned conjugate gradients. With an exact factor, the first step is Newton's.
    fn find_mode(&mut self, factor: &System, tolerance: f64, context: &Context) -> Result<()> {
        const MOST_STEPS: usize = 12;
        let (target, mut earlier) = (self.target, None::<(Coefficients, Coefficients, f64)>);
        for step in 0..MOST_STEPS {
            if self.gradient.is_none() {
                self.gradient =
                    Some(sums(&Vec::from_iter(&self.bases), &self.at.residuals, target, context)?);
            }
            let (mut slope, pulls) =
                (self.gradient.clone().unwrap_or_default(), self.penalties(&self.coefficients));
            add(&mut slope, -1.0, &pulls);
            let mut direction = factor.solve(&slope);
            let decrement = inner(&slope, &direction);
            let least =
                if step == 0 { 0.0 } else { 0.5 * tolerance * self.dispersion * self.expected_loss() };
            if decrement <= least || (step > 0 && self.drift() > 0.5) {
                break;
            }
            if let Some((last_slope, last_direction, last_decrement)) = &earlier {
                let kept = (decrement - inner(last_slope, &direction)) / last_decrement;
                add(&mut direction, kept.max(0.0), last_direction);
            }
            let changes = scores(&Vec::from_iter(&self.bases), &direction, target, context)?;
            let (rise, bend) = (inner(&pulls, &direction), inner(&self.penalties(&direction), &direction));
            let reach = changes.iter().fold(0.0, |reach, change| change.abs().max(reach));
            let newton = inner(&slope, &direction) / (target.curvature(&self.at, &changes) + bend);
            let longest = newton.min(target.loss.longest_step() / reach);
            let tried = (0..10).map(|halvings| longest / f64::from(1 << halvings)).find_map(|length| {
                let mut scores = self.scores.clone();
                add_scaled(&mut scores, length, &changes);
                let at = target.at(&scores);
                (at.loss + length * (rise + 0.5 * length * bend) <= self.at.loss)
                    .then_some((length, scores, at))
            });
            let Some((length, scores, at)) = tried else { break };
            add(&mut self.coefficients, length, &direction);
            (self.scores, self.at, self.gradient) = (scores, at, None);
            earlier = Some((slope, direction, decrement));
        }
        Ok(())
    }

    fn update_priors(&mut self, factor: &System, context: &Context) -> Result<()> {
        let parts = factor.map_covariances(self.dispersion, context, |term, score, covariance, block| {
            let size = self.bases[term].size;
            let own =
                self.priors[term].evidence(&self.coefficients[term][score * size..][..size], covariance);
            (term, own, factor.class_factor(block))
        })?;
        let mut all =
            Vec::from_iter(self.priors.iter().map(|_| Evidence { squares: vec![], degrees: vec![] }));
        let confidence = self.underconfidence();
        for (term, own, class_factor) in parts {
            all[term].squares.resize(own.squares.len(), 0.0);
            all[term].degrees.resize(own.degrees.len(), 0.0);
            add_scaled(&mut all[term].squares, confidence, &own.squares);
            add_scaled(&mut all[term].degrees, 1.0 / class_factor, &own.degrees);
        }
        if let Some(clusters) = self.setting.clusters.filter(|_| self.setting.params.are_rows_dependent) {
            context.map(all.iter_mut().enumerate(), |(term, evidence)| {
                let effects = self.design_effects(term, clusters);
                evidence.squares.iter_mut().zip(effects).for_each(|(square, effect)| *square /= effect);
                Ok(())
            })?;
        }
        self.degrees = 1.0 + all.iter().map(|evidence| sum(&evidence.degrees)).sum::<f64>();
        self.dispersion = self.target.dispersion(&self.at, self.degrees);
        update_variances(
            &mut Vec::from_iter(self.priors.iter_mut().zip(all)),
            self.target.unit,
            self.setting.params.learning_rate,
        );
        context.map(&mut self.priors, |prior| {
            prior.refresh();
            Ok(())
        })?;
        Ok(())
    }

    /// Laplace's approximation shrinks too much where several classes are nearly separated. The residuals
    /// then vary less than the probabilities imply, and the evidence is raised by that ratio, up to 2.
    fn underconfidence(&self) -> f64 {
        if self.target.n_scores() == 1 {
            return 1.0;
        }
        let squares =
            self.at.residuals.chunks(self.target.n_rows()).map(|own| sum(&self.target.squares(own)));
        (sum(&self.at.hessians) / squares.sum::<f64>().max(1e-300)).clamp(1.0, 2.0)
    }

    /// For each shape of a term, the cluster-robust variance of its score over the model's, but at least 1.
    /// Dividing its evidence by this shrinks it as its true sampling variance requires.
    fn design_effects(&self, term: usize, clusters: &[u32]) -> Vec<f64> {
        let (basis, prior, n_rows) = (&self.bases[term], &self.priors[term], self.target.n_rows());
        if !prior.has_shapes() {
            return Vec::new();
        }
        let (mut sandwich, mut model) =
            (Mat::zeros(basis.size, basis.size), Mat::zeros(basis.size, basis.size));
        for (residuals, hessians) in self.at.residuals.chunks(n_rows).zip(self.at.hessians.chunks(n_rows)) {
            model += basis.products(basis, hessians, None);
            let n_clusters = self.setting.n_clusters;
            let sums = basis.sums_by(residuals, n_clusters, |row| clusters[row] as usize);
            let sums = MatRef::from_row_major_slice(&sums, basis.size, n_clusters);
            sandwich += sums * sums.transpose();
        }
        let unit = self.dispersion / self.target.inflation(self.degrees);
        let ratios = prior.forms(&sandwich).into_iter().zip(prior.forms(&model));
        ratios.map(|(sandwich, model)| (sandwich / (unit * model)).max(1.0)).collect()
    }

    /// For each split, how the scores change if only its training rows are fitted, by one Newton step.
    pub fn map_splits<T: Send>(
        &self,
        context: &Context,
        visit: impl Fn(&Split, Vec<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (target, bases) = (self.target, Vec::from_iter(&self.bases));
        let layout = System::layout(&self.precisions(), target.n_scores(), MOST_UNKNOWNS);
        let whole = layout.hessian(&bases, target, &self.at, None, context)?;
        context.map(self.setting.splits, |split| {
            let dropped =
                Vec::from_iter(split.train.iter().zip(target.weights).map(|(own, all)| 1.0 - own / all));
            let rows = (0..dropped.len() as u32).filter(|&row| dropped[row as usize].abs() > 1e-9);
            let (rows, shares): (Vec<u32>, Vec<f64>) = rows.map(|row| (row, dropped[row as usize])).unzip();
            let mut hessian = layout.hessian(&bases, target, &self.at, Some((&rows, &shares)), context)?;
            hessian.subtract_from(&whole);
            let lost = self.at.residuals.iter().zip(dropped.iter().cycle());
            let lost = Vec::from_iter(
                lost.map(|(residual, share)| if share.is_nan() { 0.0 } else { -share * residual }),
            );
            let factor = hessian.factor(&self.precisions(), self.dispersion, context)?;
            let step = factor.solve(&sums(&bases, &lost, target, context)?);
            Ok(visit(split, scores(&bases, &step, target, context)?))
        })
    }
}

/// What the terms add to the scores, as scores × rows.
pub fn scores(
    bases: &[&Basis],
    coefficients: &[Vec<f64>],
    target: &Target,
    context: &Context,
) -> Result<Vec<f64>> {
    let n_rows = target.n_rows();
    let mut scores = vec![0.0; target.n_scores() * n_rows];
    let parts = scores.chunks_mut(n_rows).enumerate().flat_map(|(score, all)| {
        chunks(0..n_rows, TASK_ROWS).zip(all.chunks_mut(TASK_ROWS)).map(move |(rows, out)| (score, rows, out))
    });
    context.map(parts, |(score, rows, out)| {
        for (basis, own) in bases.iter().zip(coefficients) {
            basis.add_scores(&own[score * basis.size..][..basis.size], rows.clone(), out);
        }
        Ok(())
    })?;
    Ok(scores)
}

/// The transpose of the design times `factors`, which are scores × rows.
pub fn sums(bases: &[&Basis], factors: &[f64], target: &Target, context: &Context) -> Result<Coefficients> {
    context.map(bases, |basis| Ok(factors.chunks(target.n_rows()).flat_map(|own| basis.sums(own)).collect()))
}

fn inner(a: &Coefficients, b: &Coefficients) -> f64 {
    a.iter().zip(b).map(|(a, b)| dot(a, b)).sum()
}

fn add(vector: &mut Coefficients, scale: f64, other: &Coefficients) {
    vector.iter_mut().zip(other).for_each(|(own, other)| add_scaled(own, scale, other));
}
