//! What a likelihood says of a block of rows.

use crate::family::{Likelihood, softmax};
use crate::linalg::design::BLOCK_ROWS;
use crate::runtime::simd::{dot, sum, sum_pairs, vectorised};

/// One number for each row of a block.
pub type PerRow = [f64; BLOCK_ROWS];

/// The weighted loss of a block, and by score its weighted gradient and expected Hessian.
pub struct Evaluation {
    pub loss: f64,
    /// A family's scores, or the probabilities of the later classes. The Hessian across two classes
    /// is −weight times their probabilities.
    pub fitted: Vec<PerRow>,
    pub slopes: Vec<PerRow>,
    pub curvatures: Vec<PerRow>,
}

impl Evaluation {
    pub fn new(likelihood: Likelihood, scores: Vec<PerRow>, targets: &[f64], weights: &PerRow) -> Self {
        let zeros = vec![[0.0; BLOCK_ROWS]; scores.len()];
        let mut found = Self { loss: 0.0, fitted: scores, slopes: zeros.clone(), curvatures: zeros };
        let mut losses = [0.0; BLOCK_ROWS];
        vectorised(
            #[inline(always)]
            || {
                match likelihood {
                    Likelihood::Single(family) => {
                        let (slopes, curvatures) = (&mut found.slopes[0], &mut found.curvatures[0]);
                        let scores = &found.fitted[0][..targets.len()];
                        family.expected_derivatives(scores, targets, [&mut losses, slopes, curvatures]);
                        for i in 0..BLOCK_ROWS {
                            (slopes[i], curvatures[i]) = (weights[i] * slopes[i], weights[i] * curvatures[i]);
                        }
                    }
                    Likelihood::Multinomial(_) => found.of_classes(targets, weights, &mut losses),
                }
                found.loss = dot(&losses, weights);
            },
        );
        found
    }

    /// Twice what the loss would gain if every score were off by its unit: by 1, or by its own size where
    /// the link gives it the target's units. Tolerances are relative to this.
    pub fn scale(&self, likelihood: Likelihood) -> f64 {
        match likelihood.family().is_some_and(|family| family.link().tail_steepness().is_none()) {
            true => sum_pairs(&self.curvatures[0], &self.fitted[0], |c, s| c * s * s) + 2.0 * self.loss,
            false => self.curvatures.iter().map(|curvatures| sum(curvatures)).sum(),
        }
    }

    /// For the row `i` at a weight of 1, the derivative in each score of trace(`spread` · curvature).
    #[inline(always)]
    pub fn curvature_slopes(&self, likelihood: Likelihood, i: usize, spread: &[f64], slopes: &mut [f64]) {
        if let Likelihood::Single(family) = likelihood {
            slopes[0] = family.information(self.fitted[0][i]).1 * spread[0];
            return;
        }
        let (m, means) = (slopes.len(), || self.fitted.iter().map(|means| means[i]));
        for (k, slope) in slopes.iter_mut().enumerate() {
            let along_means: f64 = spread[k * m..].iter().zip(means()).map(|(cell, mean)| cell * mean).sum();
            *slope = spread[k * m + k] - 2.0 * along_means;
        }
        let average: f64 = slopes.iter().zip(means()).map(|(slope, mean)| slope * mean).sum();
        slopes.iter_mut().zip(means()).for_each(|(slope, mean)| *slope = mean * (*slope - average));
    }

    #[inline(always)]
    fn of_classes(&mut self, targets: &[f64], weights: &PerRow, losses: &mut PerRow) {
        let mut row = vec![0.0; self.fitted.len() + 1];
        for (i, &target) in targets.iter().enumerate() {
            row[0] = 0.0;
            row[1..].iter_mut().zip(&self.fitted).for_each(|(cell, scores)| *cell = scores[i]);
            let observed = row[target as usize];
            losses[i] = softmax(&mut row) - observed;
            for (k, &mean) in row[1..].iter().enumerate() {
                self.fitted[k][i] = mean;
                self.slopes[k][i] = weights[i] * (mean - f64::from(target as usize == k + 1));
                self.curvatures[k][i] = weights[i] * mean * (1.0 - mean);
            }
        }
    }
}

/// The most by which changes in the scores harm the fit of a row, and the most by which they favour one.
/// Any change harms a target that a finite score fits best.
pub fn margins(likelihood: Likelihood, changes: &[PerRow], targets: &[f64]) -> [f64; 2] {
    let (mut least, mut greatest) = (0.0, 0.0);
    let mut note = |margin: f64| {
        least = if margin < least { margin } else { least };
        greatest = if margin > greatest { margin } else { greatest };
    };
    match likelihood {
        Likelihood::Single(family) => {
            let [low, high] = family.unreachable_targets();
            for (&y, &change) in targets.iter().zip(&changes[0]) {
                let side = f64::from(y == high) - f64::from(y == low);
                note(side * change - (1.0 - side.abs()) * change.abs());
            }
        }
        Likelihood::Multinomial(n_classes) => {
            for (i, &target) in targets.iter().enumerate() {
                let change = |class: usize| class.checked_sub(1).map_or(0.0, |score| changes[score][i]);
                (0..n_classes).for_each(|class| note(change(target as usize) - change(class)));
            }
        }
    }
    [-least, greatest]
}
