//! The coefficients of given features: the minimum of the loss plus ½ Σ penalty · coefficient².

use std::ops::Range;
use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::target::{Expansion, Target};
use crate::Result;
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::runtime::{Context, chunks};
use crate::solve::information::Information;
use crate::solve::newton::information;

pub const BLOCK_ROWS: usize = 512;
const TASK_ROWS: usize = 1 << 13;
/// A feature with less than this share of its square outside the span of others adds only rounding.
const LEAST_NEW_SHARE: f64 = 1e-8;
const MOST_STEPS: usize = 50;
const MOST_HALVINGS: usize = 30;
const MOST_CONJUGATE_STEPS: usize = 25;

/// One function of the rows, with its coefficient for each score.
#[derive(Clone)]
pub struct Feature {
    pub values: Arc<Vec<f64>>,
    pub penalty: f64,
    pub coefficients: Vec<f64>,
}

/// The first feature is the intercept's. Vectors over coefficients are scores × features.
#[derive(Clone)]
pub struct Ridge {
    pub features: Vec<Feature>,
    pub at: Expansion,
    /// For each score, the features' products weighted by the Hessian, without the penalties.
    pub grams: Vec<Mat<f64>>,
}

impl Ridge {
    /// From the features' coefficients. An expansion `near` the answer, such as that of a model with
    /// one rule fewer, guides the first step. It stops when a step would gain less than `tolerance`.
    pub fn fit(
        target: &Target,
        features: Vec<Feature>,
        near: Option<&Expansion>,
        tolerance: f64,
        context: &Context,
    ) -> Result<Self> {
        let at = target.expand(combine(&features, &coefficients(&features)));
        let grams = grams(&features, near.unwrap_or(&at), context)?;
        let mut fit = Self { features, at, grams };
        if let Some(near) = near {
            let mut residuals = near.scores.clone();
            add_scaled(&mut residuals, -1.0, &fit.at.scores);
            target.multiply_by_hessian(near, &mut residuals);
            add_scaled(&mut residuals, 1.0, &near.residuals);
            let step = fit.solve(target, near, &fit.descent(&residuals), context)?;
            fit.advance(target, &step, 2);
            fit.update_grams(target, context)?;
        }
        fit.improve(target, tolerance, context)?;
        Ok(fit)
    }

    /// Newton's method, which also serves after the penalties have changed.
    pub fn improve(&mut self, target: &Target, tolerance: f64, context: &Context) -> Result<()> {
        for _ in 0..MOST_STEPS {
            let descent = self.descent(&self.at.residuals);
            let step = self.solve(target, &self.at, &descent, context)?;
            if 0.5 * dot(&step, &descent) <= tolerance || !self.advance(target, &step, MOST_HALVINGS) {
                break;
            }
            self.update_grams(target, context)?;
        }
        Ok(())
    }

    pub fn objective(&self) -> f64 {
        self.at.loss + penalty(&self.features, &coefficients(&self.features))
    }

    /// The factored Hessian of one score's coefficients of the `free` features.
    pub fn information(&self, score: usize, free: &[usize], context: &Context) -> Result<Information> {
        let mut hessian = self.grams[score].clone();
        self.features.iter().enumerate().for_each(|(j, feature)| hessian[(j, j)] += feature.penalty);
        information(&hessian, free, context)
    }

    /// Whether the features `added` reach beyond the span of the others.
    pub fn is_wider_for(&self, added: Range<usize>, context: &Context) -> Result<bool> {
        let others = (0..self.features.len()).filter(|j| !added.contains(j));
        let (order, gram) = (Vec::from_iter(others.chain(added.clone())), &self.grams[0]);
        let ordered = Mat::from_fn(order.len(), order.len(), |a, b| gram[(order[a], order[b])]);
        let independent = Information::new(ordered, &order, LEAST_NEW_SHARE, context)?.parameters;
        Ok(independent.iter().any(|j| added.contains(j)))
    }

    /// Minus the gradient of the objective, if the rows have these residuals.
    pub fn descent(&self, residuals: &[f64]) -> Vec<f64> {
        self.products(residuals, -1.0, &coefficients(&self.features))
    }

    /// Each feature's product with each score's `by_row`, plus `sign` × its penalty × `by_feature`.
    fn products(&self, by_row: &[f64], sign: f64, by_feature: &[f64]) -> Vec<f64> {
        let (mut products, n_rows) = (by_feature.to_vec(), self.features[0].values.len());
        vectorised!(|| {
            for (products, by_row) in products.chunks_mut(self.features.len()).zip(by_row.chunks(n_rows)) {
                for (product, feature) in products.iter_mut().zip(&self.features) {
                    *product = dot(&feature.values, by_row) + sign * feature.penalty * *product;
                }
            }
        });
        products
    }

    /// Hessian⁻¹ · `descent`. Several classes take conjugate gradients, preconditioned class by class, and
    /// each feature's steps add up to 0 over them.
    fn solve(&self, target: &Target, at: &Expansion, descent: &[f64], context: &Context) -> Result<Vec<f64>> {
        let (n_features, n_scores) = (self.features.len(), self.grams.len());
        let all = Vec::from_iter(0..n_features);
        let blocks = (0..n_scores).map(|k| self.information(k, &all, context)).collect::<Result<Vec<_>>>()?;
        if let [only] = &blocks[..] {
            return Ok(only.solve(descent));
        }
        let precondition = |vector: &[f64]| {
            let parts = blocks.iter().zip(vector.chunks(n_features));
            let mut solved = Vec::from_iter(parts.flat_map(|(block, part)| block.solve(part)));
            for j in 0..n_features {
                let mean = solved[j..].iter().step_by(n_features).sum::<f64>() / n_scores as f64;
                solved[j..].iter_mut().step_by(n_features).for_each(|cell| *cell -= mean);
            }
            solved
        };
        let (mut step, mut rest) = (vec![0.0; descent.len()], descent.to_vec());
        let mut direction = precondition(&rest);
        let mut size = dot(&direction, &rest);
        let enough = (1e-2 * size).max(0.0);
        for _ in 0..MOST_CONJUGATE_STEPS {
            context.check()?;
            let mut changes = combine(&self.features, &direction);
            target.multiply_by_hessian(at, &mut changes);
            let curved = self.products(&changes, 1.0, &direction);
            let length = size / dot(&direction, &curved);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut rest, -length, &curved);
            let mut next = precondition(&rest);
            let next_size = dot(&next, &rest);
            if next_size <= enough {
                break;
            }
            add_scaled(&mut next, next_size / size, &direction);
            (direction, size) = (next, next_size);
        }
        Ok(step)
    }

    /// Takes the first of ever shorter steps that lowers the objective, if there is one.
    fn advance(&mut self, target: &Target, step: &[f64], n_tries: usize) -> bool {
        let (before, n_features) = (self.objective(), self.features.len());
        (0..n_tries).any(|halvings| {
            let mut moved = coefficients(&self.features);
            add_scaled(&mut moved, 0.5f64.powi(halvings as i32), step);
            let at = target.expand(combine(&self.features, &moved));
            let is_lower = at.loss + penalty(&self.features, &moved) < before;
            if is_lower {
                for (j, feature) in self.features.iter_mut().enumerate() {
                    feature.coefficients = moved[j..].iter().step_by(n_features).copied().collect();
                }
                self.at = at;
            }
            is_lower
        })
    }

    fn update_grams(&mut self, target: &Target, context: &Context) -> Result<()> {
        if !target.is_quadratic() {
            self.grams = grams(&self.features, &self.at, context)?;
        }
        Ok(())
    }
}

fn coefficients(features: &[Feature]) -> Vec<f64> {
    let of_score = |score: usize| features.iter().map(move |feature| feature.coefficients[score]);
    (0..features[0].coefficients.len()).flat_map(of_score).collect()
}

fn penalty(features: &[Feature], coefficients: &[f64]) -> f64 {
    let terms = features.iter().cycle().zip(coefficients);
    terms.map(|(feature, coefficient)| 0.5 * feature.penalty * coefficient * coefficient).sum()
}

/// Scores × rows, from scores × features.
pub fn combine(features: &[Feature], coefficients: &[f64]) -> Vec<f64> {
    let n_rows = features[0].values.len();
    let mut scores = vec![0.0; n_rows * coefficients.len() / features.len()];
    vectorised!(|| {
        for (scores, coefficients) in scores.chunks_mut(n_rows).zip(coefficients.chunks(features.len())) {
            for (feature, &coefficient) in features.iter().zip(coefficients) {
                add_scaled(scores, coefficient, &feature.values);
            }
        }
    });
    scores
}

/// Writes some rows of the features, each times its entry in `factors`, to the top of `block`.
pub fn scale_rows(features: &[Feature], rows: Range<usize>, factors: &[f64], block: &mut Mat<f64>) {
    vectorised!(|| {
        for (j, feature) in features.iter().enumerate() {
            let cells = block.col_as_slice_mut(j).iter_mut().zip(&feature.values[rows.clone()]);
            cells.zip(factors).for_each(|((cell, value), factor)| *cell = value * factor);
        }
    });
}

fn grams(features: &[Feature], at: &Expansion, context: &Context) -> Result<Vec<Mat<f64>>> {
    let (n_rows, side) = (features[0].values.len(), features.len());
    context.map(at.hessians.chunks(n_rows), |hessians| {
        let part = |rows: Range<usize>| {
            let (mut gram, mut block) = (Mat::zeros(side, side), Mat::zeros(BLOCK_ROWS.min(n_rows), side));
            for rows in chunks(rows, BLOCK_ROWS) {
                let roots = Vec::from_iter(hessians[rows.clone()].iter().map(|hessian| hessian.sqrt()));
                scale_rows(features, rows, &roots, &mut block);
                let block = block.subrows(0, roots.len());
                matmul(gram.as_mut(), Accum::Add, block.transpose(), block, 1.0, Par::Seq);
            }
            Ok(gram)
        };
        context.reduce(0..n_rows, TASK_ROWS, &part, &|first: Mat<f64>, second| first + second)
    })
}
