//! Regression on the leading principal components.

use faer::Mat;
use serde::Deserialize;

use super::gram::{ALIASED, EXACT_FIT, Gram, MANY_TERMS, Scaling};
use super::{FoldMoments, SplitMoments};
use crate::Result;
use crate::linalg::eigen::eigenpairs;
use crate::linalg::factor::reduced::Reduced;
use crate::linalg::moments::Moments;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, vectorised};

const TIE: f64 = 1e-9;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComponentCount {
    AtMost(usize),
    /// The fewest that hold this share of the variance.
    Share(f64),
    /// The fewest with the least held-out error.
    Validated,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct ComponentSettings {
    pub count: ComponentCount,
    pub standardize: bool,
}

#[derive(Debug, Clone)]
pub struct ComponentFit {
    pub n_components: usize,
    pub intercept: f64,
    pub coefficients: Vec<f64>,
    /// The standard deviation of each term, and of the target.
    pub deviations: Vec<f64>,
    /// Used components × terms, each of length 1, with its greatest loading positive.
    pub loadings: Vec<f64>,
    /// Each component's share of the terms' variance, used or not.
    pub variance_shares: Vec<f64>,
    /// With 0, 1, ... components: the share of the target's variance that is explained.
    pub r2: Vec<f64>,
    /// With 0, 1, ... components; NaN without folds.
    pub cv_errors: Vec<f64>,
}

/// The components of one training set, from the greatest variance down.
struct Components {
    scaling: Scaling,
    variances: Vec<f64>,
    /// Terms × components.
    loadings: Mat<f64>,
    /// Terms × components: what each component adds to the coefficients of the scaled terms.
    steps: Mat<f64>,
    /// The share of the target's variance that each explains.
    gains: Vec<f64>,
}

impl Components {
    fn of(moments: &Moments, standardize: bool, context: &Context) -> Result<Self> {
        let scaling = Scaling::of(moments, true);
        let gram = scaling.training(moments);
        let p = gram.n_terms();
        let longest = (0..p).map(|j| scaling.lengths[j] * gram.diagonal(j)).fold(f64::MIN_POSITIVE, f64::max);
        let size = |j: usize| if standardize { 1.0 } else { scaling.lengths[j] * gram.diagonal(j) / longest };
        let sizes: Vec<f64> = (0..p).map(size).collect();

        let (variances, mut loadings) = principal_axes(&gram, &sizes, standardize, context)?;
        let (mut steps, mut gains) = (Mat::zeros(p, variances.len()), Vec::new());
        for (k, variance) in variances.iter().enumerate() {
            let loading = loadings.col_as_slice_mut(k);
            let greatest =
                loading.iter().fold(0.0f64, |a, &b| if b.abs() > a.abs() * (1.0 + TIE) { b } else { a });
            let length = dot(loading, loading).sqrt().copysign(greatest);
            loading.iter_mut().for_each(|cell| *cell /= length);
            let step = steps.col_as_slice_mut(k);
            (0..p).for_each(|j| step[j] = loading[j] * sizes[j]);
            let covariance = dot(step, gram.target_row());
            step.iter_mut().for_each(|cell| *cell *= covariance / variance);
            gains.push(covariance * covariance / variance);
        }
        Ok(Self { scaling, variances, loadings, steps, gains })
    }

    /// The sum of squared errors on `test` with 0, 1, ... components.
    fn errors(&self, test: &Moments, context: &Context) -> Result<Vec<f64>> {
        let gram = self.scaling.apply(test);
        let p = gram.n_terms();
        let (terms, steps) = (Mat::from_fn(p, p, |i, j| gram.row(j)[i]), self.steps.clone());
        let products = context.outwait(2.0 * (p * p) as f64 * steps.ncols() as f64, move || terms * steps)?;
        let (mut error, mut covariances) = (gram.residual(), gram.target_row()[..p].to_vec());
        let mut errors = vec![error];
        for k in 0..self.variances.len() {
            let (step, product) = (self.steps.col_as_slice(k), products.col_as_slice(k));
            error += dot(step, product) - 2.0 * dot(step, &covariances);
            add_scaled(&mut covariances, -1.0, product);
            errors.push(error.max(EXACT_FIT * gram.residual()));
        }
        Ok(errors.iter().map(|error| error * self.scaling.target_unit()).collect())
    }
}

/// The eigenpairs of the products of the terms, each of which has the length in `sizes`.
fn principal_axes(
    gram: &Gram,
    sizes: &[f64],
    are_equal: bool,
    context: &Context,
) -> Result<(Vec<f64>, Mat<f64>)> {
    let p = gram.n_terms();
    if are_equal && p >= MANY_TERMS {
        let products = Mat::from_fn(p, p, |i, j| gram.row(j)[i]);
        let rank = Reduced::of_products(products.clone(), p, ALIASED, context)?.kept.len();
        if 2 * rank > p {
            let (mut variances, mut loadings) = eigenpairs(products, context)?;
            variances.truncate(rank);
            loadings.truncate(p, variances.len());
            return Ok((variances, loadings));
        }
    }
    // With the covariances as FF', the eigenproblem is only as large as the rank, and small terms keep their digits.
    let columns = pivoted_cholesky(gram, context)?;
    let factor = Mat::from_fn(p, columns.len(), |j, k| columns[k][j] * sizes[j]);
    let work = 2.0 * p as f64 * (columns.len() as f64).powi(2);
    let (products, factor) = context.outwait(work, move || (factor.transpose() * &factor, factor))?;
    let (variances, directions) = eigenpairs(products, context)?;
    Ok((variances, context.outwait(work, move || factor * directions)?))
}

/// The columns of a pivoted Cholesky factor of the terms' block: as many as its rank.
fn pivoted_cholesky(gram: &Gram, context: &Context) -> Result<Vec<Vec<f64>>> {
    let p = gram.n_terms();
    let mut left: Vec<f64> = (0..p).map(|j| gram.diagonal(j)).collect();
    let mut columns: Vec<Vec<f64>> = Vec::new();
    while let Some(k) = (0..p).max_by(|&a, &b| left[a].total_cmp(&left[b]))
        && left[k] > ALIASED
    {
        context.check()?;
        let (mut column, length) = (gram.row(k)[..p].to_vec(), left[k].sqrt());
        vectorised!(|| {
            for earlier in &columns {
                add_scaled(&mut column, -earlier[k], earlier);
            }
        });
        for (cell, left) in column.iter_mut().zip(&mut left) {
            *cell /= length;
            *left -= *cell * *cell;
        }
        left[k] = 0.0;
        columns.push(column);
    }
    Ok(columns)
}

fn running_sums(values: &[f64]) -> Vec<f64> {
    let sums = values.iter().scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    [0.0].into_iter().chain(sums).collect()
}

impl ComponentSettings {
    /// Each fold learns its own scaling and components.
    pub fn fit(self, moments: &SplitMoments, context: &Context) -> Result<ComponentFit> {
        let of_fold = |fold: &FoldMoments| {
            Components::of(&fold.train, self.standardize, context)?.errors(&fold.test, context)
        };
        let (whole, by_fold) = context.join(
            || Components::of(&moments.whole, self.standardize, context),
            || context.map(&moments.folds, of_fold),
        );
        let (whole, by_fold) = (whole?, by_fold?);
        let (rank, total) = (whole.variances.len(), whole.variances.iter().sum::<f64>());
        let variance_shares: Vec<f64> = whole.variances.iter().map(|variance| variance / total).collect();
        let held_out = |k: usize| by_fold.iter().map(|errors| errors[k.min(errors.len() - 1)]).sum::<f64>();
        let cv_errors: Vec<f64> = (0..=rank).map(|k| held_out(k) / moments.held_out_weight()).collect();
        let n_components = match self.count {
            ComponentCount::AtMost(count) => count,
            ComponentCount::Share(share) => {
                running_sums(&variance_shares).partition_point(|&sum| sum < share)
            }
            ComponentCount::Validated => (0..=rank)
                .fold(0, |best, k| if cv_errors[k] < cv_errors[best] * (1.0 - TIE) { k } else { best }),
        }
        .min(rank);

        let (p, Scaling { centres, lengths, .. }) = (moments.n_terms(), &whole.scaling);
        let (mut coefficients, mut loadings) = (vec![0.0; p], Vec::new());
        for k in 0..n_components {
            add_scaled(&mut coefficients, 1.0, whole.steps.col_as_slice(k));
            loadings.extend_from_slice(whole.loadings.col_as_slice(k));
        }
        coefficients.iter_mut().zip(lengths).for_each(|(cell, length)| *cell *= lengths[p] / length);
        let (intercept, r2) = (centres[p] - dot(&coefficients, centres), running_sums(&whole.gains));
        let Moments { scatter, weight, .. } = &moments.whole;
        let deviations = (0..=p).map(|j| (scatter[(j, j)] / weight).sqrt()).collect();
        Ok(ComponentFit {
            n_components,
            intercept,
            coefficients,
            deviations,
            loadings,
            variance_shares,
            r2,
            cv_errors,
        })
    }
}
