//! Cumulative link models, as R's `polr`: P(y ≤ k) = F(thresholdₖ − score).
//!
//! The parameters are the design's, whose intercept stays 0, and then the thresholds. The loss is convex in
//! them, and infinite unless the thresholds rise.

use faer::Mat;
use serde::Deserialize;

use crate::data::{Rows, Sample};
use crate::family::Link;
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products};
use crate::linalg::estimates::{Estimates, about_zero};
use crate::linalg::terms::Terms;
use crate::runtime::Context;
use crate::runtime::ensure_memory;
use crate::runtime::simd::add_scaled;
use crate::solve::newton::{Derivatives, Newton, Outcome};
use crate::{Result, ensure};

/// Up to so many thresholds, a sum over a block for each is quicker than writing out its rows.
const FEW_THRESHOLDS: usize = 12;
/// A smaller probability has met the floor of its link, and has lost its derivatives.
const LEAST_PROBABILITY: f64 = 1e-290;

/// F: the inverse of a link, or its mirror image 1 − F(−z).
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Cumulative {
    pub link: Link,
    pub is_mirrored: bool,
}

/// Of a row's −ln(probability), in its upper and its lower threshold.
pub struct RowDerivatives {
    pub loss: f64,
    pub gradient: [f64; 2],
    pub curvature: [f64; 2],
    pub mixed: f64,
}

impl Cumulative {
    /// F, 1 − F, the density and its derivative.
    fn at(self, z: f64) -> [f64; 4] {
        let (mean, density, slope) = self.link.at(if self.is_mirrored { -z } else { z });
        match self.is_mirrored {
            true => [mean.complement, mean.value, density, -density * slope],
            false => [mean.value, mean.complement, density, density * slope],
        }
    }

    fn quantile(self, share: f64) -> f64 {
        if self.is_mirrored { -self.link.score(1.0 - share) } else { self.link.score(share) }
    }

    pub fn row(self, thresholds: &[f64], class: usize, score: f64) -> RowDerivatives {
        let at = |k: usize, beyond| thresholds.get(k).map_or(beyond, |threshold| self.at(threshold - score));
        let (upper, lower) =
            (at(class, [1.0, 0.0, 0.0, 0.0]), at(class.wrapping_sub(1), [0.0, 1.0, 0.0, 0.0]));
        let probability = if lower[0] > 0.5 { lower[1] - upper[1] } else { upper[0] - lower[0] };
        let inverse = probability.recip();
        let (above, below) = (upper[2] * inverse, lower[2] * inverse);
        RowDerivatives {
            loss: if probability > LEAST_PROBABILITY { -probability.ln() } else { f64::INFINITY },
            gradient: [-above, below],
            curvature: [above * above - upper[3] * inverse, below * below + lower[3] * inverse],
            mixed: -above * below,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct OrdinalSettings {
    pub cumulative: Cumulative,
    pub n_classes: usize,
    pub tol: f64,
    pub max_iter: usize,
}

pub struct OrdinalFit {
    /// A score for each threshold: the same coefficients, with minus the threshold as the intercept.
    pub estimates: Estimates,
    pub outcome: Outcome,
}

/// The target holds the classes' ranks, and each rank has a row.
pub fn fit(sample: Sample, settings: OrdinalSettings, context: &Context) -> Result<OrdinalFit> {
    let (OrdinalSettings { cumulative, n_classes, tol, max_iter }, n_rows) = (settings, sample.n_rows());
    ensure!(sample.target.iter().all(|&rank| (rank as usize) < n_classes), "a class has no rank");
    let (mut totals, total) = (vec![0.0; n_classes], sample.total_weight());
    (0..n_rows).for_each(|row| totals[sample.target[row] as usize] += sample.weights.get(row));
    ensure!(n_classes > 1 && totals.iter().all(|&weight| weight > 0.0), "each class needs a row");

    let terms = Terms::new(sample, true, context)?;
    let (width, m, unit) = (terms.design.width(), n_classes - 1, total / n_rows as f64);
    let (n_parameters, p) = (width + m, width - 1);
    ensure_memory(
        32.0 * (n_parameters * m) as f64 * width as f64,
        &format!("the errors of {n_classes} classes"),
    )?;
    let mut start = vec![0.0; n_parameters];
    let mut below = 0.0;
    for (threshold, weight) in start[width..].iter_mut().zip(&totals) {
        below += weight;
        *threshold = cumulative.quantile(below / total);
    }
    let free = Vec::from_iter((width..n_parameters).chain(terms.kept[1..].iter().copied()));
    let likelihood = Likelihood { design: &terms.design, sample, cumulative, unit };
    let newton = Newton { free: &free, least_decrement: tol * tol * n_rows as f64, max_iter };
    let best =
        newton.minimise(&mut |parameters| likelihood.derivatives(parameters, context), start, context)?;

    let by_threshold = |parameters: &[f64]| {
        let shared = terms.coefficients(parameters);
        let score = |threshold: &f64| shared[..p].iter().copied().chain([shared[p] - threshold]);
        Vec::from_iter(shared[width..].iter().flat_map(score))
    };
    let (factor, origin) =
        (best.information.covariance_factor(n_parameters, context)?, terms.design.origin());
    let rows =
        Vec::from_iter(factor.row_iter().map(|row| by_threshold(&Vec::from_iter(row.iter().copied()))));
    let about_origin = by_threshold(&best.parameters);
    let of_thresholds = totals.iter().map(|weight| weight * (weight / total).ln()).sum();
    Ok(OrdinalFit {
        outcome: best.outcome(&terms, [-unit * best.loss, of_thresholds]),
        estimates: Estimates {
            diagonal: None,
            coefficients: about_origin
                .chunks(width)
                .flat_map(|score| about_zero(score.to_vec(), origin))
                .collect(),
            origin: origin.to_vec(),
            covariance_factor: Mat::from_fn(rows.len(), m * width, |i, j| rows[i][j] / unit.sqrt()),
            inflation: terms.inflation,
            aliases: terms.aliases,
        },
    })
}

struct Likelihood<'a> {
    design: &'a Design<'a>,
    sample: Sample<'a>,
    cumulative: Cumulative,
    /// The mean weight, which counts as 1.
    unit: f64,
}

impl Likelihood<'_> {
    fn derivatives(&self, parameters: &[f64], context: &Context) -> Result<Derivatives> {
        let (width, n_parameters) = (self.design.width(), parameters.len());
        if !parameters[width..].is_sorted_by(|low, high| low < high) {
            return Ok(Derivatives::outside_domain(n_parameters));
        }
        let (rows, n_sums) =
            (Rows::Span(0..self.sample.n_rows()), 1 + n_parameters * (1 + n_parameters - width));
        let add = |sums: &mut [f64], products: &mut Products, block: &mut Block| {
            self.add(parameters, sums, products, block)
        };
        let (sums, lower) = self.design.sums_and_products(&rows, n_sums, context, add)?;
        let (gradient, border) = sums[1..].split_at(n_parameters);
        let hessian = Mat::from_fn(n_parameters, n_parameters, |i, j| match (i < width, j < width) {
            (true, true) => lower[(i, j)],
            (false, true) => border[(i - width) * n_parameters + j],
            (_, false) => border[(j - width) * n_parameters + i],
        });
        Ok(Derivatives { loss: sums[0], gradient: gradient.to_vec(), hessian })
    }

    /// The `sums` are the loss, the gradient, and the Hessian's column for each threshold. Of the thresholds'
    /// own block, only the lower triangle is summed.
    fn add(&self, parameters: &[f64], sums: &mut [f64], products: &mut Products, block: &mut Block) {
        let ((loss, sums), height) = (sums.split_at_mut(1), parameters.len());
        let (gradient, border) = sums.split_at_mut(height);
        let (width, rows) = (self.design.width(), block.rows());
        let ((coefficients, thresholds), n) = (parameters.split_at(width), rows.len());
        let [mut scores, mut slopes, mut curvatures] = [[0.0; BLOCK_ROWS]; 3];
        // For each row, its upper and lower threshold with the mixed derivative in that and the score.
        let mut crossings = [[(usize::MAX, 0.0); 2]; BLOCK_ROWS];
        block.scores(coefficients, &mut scores[..n]);
        for i in 0..n {
            let (class, weight) =
                (self.sample.target[rows.get(i)] as usize, self.sample.weights.get(rows.get(i)) / self.unit);
            let row = self.cumulative.row(thresholds, class, scores[i]);
            loss[0] += weight * row.loss;
            for (side, k) in [class, class.wrapping_sub(1)].into_iter().enumerate() {
                if k < thresholds.len() {
                    let crossing = -weight * (row.curvature[side] + row.mixed);
                    gradient[width + k] += weight * row.gradient[side];
                    border[k * height + width + k] += weight * row.curvature[side];
                    slopes[i] -= weight * row.gradient[side];
                    curvatures[i] -= crossing;
                    crossings[i][side] = (k, crossing);
                }
            }
            if 0 < class && class < thresholds.len() {
                border[(class - 1) * height + width + class] += weight * row.mixed;
            }
        }
        block.add_sums(&slopes[..n], &mut gradient[..width]);
        if thresholds.len() <= FEW_THRESHOLDS {
            for k in 0..thresholds.len() {
                let of_threshold = |(own, crossing): (usize, f64)| if own == k { crossing } else { 0.0 };
                let factors = crossings.map(|[upper, lower]| of_threshold(upper) + of_threshold(lower));
                block.add_sums(&factors[..n], &mut border[k * height..][..width]);
            }
        } else {
            let cells = block.to_matrix();
            for (i, sides) in crossings[..n].iter().enumerate() {
                for &(k, crossing) in sides.iter().filter(|(k, _)| *k < thresholds.len()) {
                    add_scaled(&mut border[k * height..], crossing, cells.col_as_slice(i));
                }
            }
        }
        block.add_products(Some(&curvatures[..n]), products);
    }
}
