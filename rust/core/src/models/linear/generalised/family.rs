//! What a family's likelihood says of a block of rows.

use serde::Deserialize;

use crate::data::Sample;
use crate::family::{self, Link, Loss};
use crate::linalg::design::BLOCK_ROWS;
use crate::runtime::simd::{dot, vectorised};

/// One number for each row of a block.
pub type PerRow = [f64; BLOCK_ROWS];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Binomial,
    Poisson,
    /// Of this many classes. The scores are the log-odds of each later class against the first.
    Multinomial(usize),
}

/// The weighted loss of a block, and by score its means and the loss's weighted derivatives.
/// The derivative across two scores is −weight times their means.
pub struct Response {
    pub loss: f64,
    pub means: Vec<PerRow>,
    pub slopes: Vec<PerRow>,
    pub curvatures: Vec<PerRow>,
}

impl Family {
    pub fn n_scores(self) -> usize {
        match self {
            Self::Multinomial(n_classes) => n_classes.saturating_sub(1),
            Self::Binomial | Self::Poisson => 1,
        }
    }

    pub fn allows(self, target: f64) -> bool {
        target >= 0.0 && (self == Self::Poisson || target <= self.n_scores() as f64)
    }

    /// The intercepts of the fit that has no terms.
    pub fn null_scores(self, sample: Sample, offsets: Option<&[f64]>) -> Vec<f64> {
        let mut totals = vec![0.0; self.n_scores() + 1];
        for (row, &target) in sample.target.iter().enumerate() {
            let weight = sample.weights.get(row);
            if self == Self::Poisson {
                totals[0] += weight * offsets.map_or(1.0, |offsets| offsets[row].exp());
                totals[1] += weight * target;
            } else {
                totals[target as usize] += weight;
            }
        }
        totals[1..].iter().map(|total| total.ln() - totals[0].ln()).collect()
    }

    pub fn respond(self, scores: Vec<PerRow>, targets: &[f64], weights: &PerRow) -> Response {
        let zeros = vec![[0.0; BLOCK_ROWS]; scores.len()];
        let mut response = Response { loss: 0.0, means: scores, slopes: zeros.clone(), curvatures: zeros };
        let mut losses = [0.0; BLOCK_ROWS];
        vectorised(
            #[inline(always)]
            || {
                match self {
                    Self::Binomial => {
                        response.of_one_score((family::Logistic, Link::Logit), targets, weights, &mut losses)
                    }
                    Self::Poisson => {
                        response.of_one_score((family::Poisson, Link::Log), targets, weights, &mut losses)
                    }
                    Self::Multinomial(_) => response.of_classes(targets, weights, &mut losses),
                }
                response.loss = dot(&losses, weights);
            },
        );
        response
    }

    /// The least and greatest amounts by which changes in the scores favour the observed targets.
    pub fn margins(self, changes: &[PerRow], targets: &[f64]) -> (f64, f64) {
        let (mut least, mut greatest) = (0.0, 0.0);
        let mut note = |margin: f64| {
            least = if margin < least { margin } else { least };
            greatest = if margin > greatest { margin } else { greatest };
        };
        let pairs = targets.iter().zip(&changes[0]);
        match self {
            Self::Binomial => pairs.for_each(|(target, change)| note((2.0 * target - 1.0) * change)),
            Self::Poisson => {
                pairs.for_each(|(&y, change)| note(if y > 0.0 { -change.abs() } else { -change }))
            }
            Self::Multinomial(n_classes) => {
                for (i, &target) in targets.iter().enumerate() {
                    let change = |class: usize| class.checked_sub(1).map_or(0.0, |score| changes[score][i]);
                    (0..n_classes).for_each(|class| note(change(target as usize) - change(class)));
                }
            }
        }
        (least, greatest)
    }

    /// For one row of weight 1, the derivative in each score of trace(`spread` · curvature).
    pub fn curvature_slopes(self, means: &[f64], spread: &[f64], slopes: &mut [f64]) {
        if self == Self::Poisson {
            slopes[0] = means[0] * spread[0];
            return;
        }
        let m = means.len();
        for (k, slope) in slopes.iter_mut().enumerate() {
            let along_means: f64 = spread[k * m..].iter().zip(means).map(|(cell, mean)| cell * mean).sum();
            *slope = spread[k * m + k] - 2.0 * along_means;
        }
        let average: f64 = slopes.iter().zip(means).map(|(slope, mean)| slope * mean).sum();
        slopes.iter_mut().zip(means).for_each(|(slope, mean)| *slope = mean * (*slope - average));
    }
}

impl Response {
    /// `means` holds the scores on the way in.
    #[inline(always)]
    fn of_one_score(
        &mut self,
        (loss, link): (impl Loss, Link),
        targets: &[f64],
        weights: &PerRow,
        losses: &mut PerRow,
    ) {
        let (means, slopes, curvatures) = (&mut self.means[0], &mut self.slopes[0], &mut self.curvatures[0]);
        for i in 0..targets.len().min(BLOCK_ROWS) {
            let point = loss.at(means[i], targets[i]);
            (losses[i], means[i]) = (point.value, link.mean(means[i]));
            (slopes[i], curvatures[i]) = (weights[i] * point.gradient, weights[i] * point.hessian);
        }
    }

    #[inline(always)]
    fn of_classes(&mut self, targets: &[f64], weights: &PerRow, losses: &mut PerRow) {
        let mut row = vec![0.0; self.means.len() + 1];
        for (i, &target) in targets.iter().enumerate() {
            row[0] = 0.0;
            row[1..].iter_mut().zip(&self.means).for_each(|(cell, scores)| *cell = scores[i]);
            let observed = row[target as usize];
            losses[i] = family::softmax(&mut row) - observed;
            for (k, &mean) in row[1..].iter().enumerate() {
                self.means[k][i] = mean;
                self.slopes[k][i] = weights[i] * (mean - f64::from(target as usize == k + 1));
                self.curvatures[k][i] = weights[i] * mean * (1.0 - mean);
            }
        }
    }
}
