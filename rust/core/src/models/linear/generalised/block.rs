//! The loss of a block of rows and its derivatives in the scores.

use crate::family::{Likelihood, softmax_by_class};
use crate::linalg::design::BLOCK_ROWS;
use crate::runtime::simd::{add_scaled, dot, greatest_of_pairs, sum, sum_pairs, vectorised};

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
        vectorised!(|| {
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
        });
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

    /// For each score and each of the first `n_rows`, at a weight of 1: the derivative of
    /// trace(spread · curvature). `spread` has the cells of a lower triangle, row after row.
    pub fn curvature_slopes(
        &self,
        likelihood: Likelihood,
        n_rows: usize,
        mut spread: Vec<PerRow>,
    ) -> Vec<PerRow> {
        if let Likelihood::Single(family) = likelihood {
            let rows = spread[0].iter_mut().zip(&self.fitted[0][..n_rows]);
            rows.for_each(|(cell, &score)| *cell *= family.information(score).1);
            return spread;
        }
        let cell = |k: usize, l: usize| &spread[k.max(l) * (k.max(l) + 1) / 2 + k.min(l)];
        let mut slopes = Vec::from_iter((0..self.fitted.len()).map(|k| *cell(k, k)));
        vectorised!(|| {
            let mut average = [0.0; BLOCK_ROWS];
            for (k, slopes) in slopes.iter_mut().enumerate() {
                for (l, means) in self.fitted.iter().enumerate() {
                    slopes
                        .iter_mut()
                        .zip(cell(k, l))
                        .zip(means)
                        .for_each(|((slope, x), p)| *slope -= 2.0 * x * p);
                }
                average.iter_mut().zip(&*slopes).zip(&self.fitted[k]).for_each(|((sum, x), p)| *sum += x * p);
            }
            for (slopes, means) in slopes.iter_mut().zip(&self.fitted) {
                slopes
                    .iter_mut()
                    .zip(means)
                    .zip(&average)
                    .for_each(|((slope, p), mean)| *slope = p * (*slope - mean));
            }
        });
        slopes
    }

    #[inline(always)]
    fn of_classes(&mut self, targets: &[f64], weights: &PerRow, losses: &mut PerRow) {
        let n_rows = targets.len();
        let mut scores = vec![0.0; n_rows];
        self.fitted.iter().for_each(|own| scores.extend_from_slice(&own[..n_rows]));
        let mut means = vec![0.0; scores.len()];
        losses[..n_rows].copy_from_slice(&softmax_by_class(n_rows, &scores, &mut means));
        add_scaled(losses, -1.0, &of_own_class(&self.fitted, targets));
        for (k, means) in means.chunks(n_rows).skip(1).enumerate() {
            self.fitted[k][..n_rows].copy_from_slice(means);
            let outputs = self.slopes[k].iter_mut().zip(&mut self.curvatures[k]);
            for ((slope, curvature), ((mean, weight), &y)) in
                outputs.zip(means.iter().zip(weights).zip(targets))
            {
                *slope = weight * (mean - f64::from(y == (k + 1) as f64));
                *curvature = weight * mean * (1.0 - mean);
            }
        }
    }
}

/// Each row's score for its own class. That of the first class is 0.
#[inline(always)]
fn of_own_class(scores: &[PerRow], targets: &[f64]) -> PerRow {
    let mut own = [0.0; BLOCK_ROWS];
    for (k, scores) in scores.iter().enumerate() {
        for ((own, &score), &y) in own.iter_mut().zip(scores).zip(targets) {
            *own += if y == (k + 1) as f64 { score } else { 0.0 };
        }
    }
    own
}

/// The largest change in the scores that worsens a row's fit, and the largest that improves one. Any change
/// counts as worse for a target that a finite score fits best.
pub fn margins(likelihood: Likelihood, changes: &[PerRow], targets: &[f64]) -> [f64; 2] {
    vectorised!(|| match likelihood {
        Likelihood::Single(family) => {
            let [low, high] = family.unreachable_targets();
            let margin = |y: f64, change: f64| {
                let side = f64::from(y == high) - f64::from(y == low);
                side * change - (1.0 - side.abs()) * change.abs()
            };
            let harm = greatest_of_pairs(targets, &changes[0], |y, change| -margin(y, change));
            [harm, greatest_of_pairs(targets, &changes[0], margin)]
        }
        Likelihood::Multinomial(_) => {
            let (own, mut most) = (&of_own_class(changes, targets)[..targets.len()], [0.0f64; 2]);
            for other in changes.iter().chain([&[0.0; BLOCK_ROWS]]) {
                most[0] = most[0].max(greatest_of_pairs(own, other, |own, other| other - own));
                most[1] = most[1].max(greatest_of_pairs(own, other, |own, other| own - other));
            }
            most
        }
    })
}
