//! The loss of one score for one row, and the loop that evaluates it for a block of rows.

use crate::runtime::simd::vectorised;

/// A loss with its first two derivatives in the score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub value: f64,
    pub gradient: f64,
    pub hessian: f64,
}

/// For each row of a block: the loss, its gradient and its Hessian in the score.
pub type Points<'a> = [&'a mut [f64]; 3];

/// Weights are the caller's to multiply in.
pub trait Loss: Copy + Send + Sync {
    /// It is inlined and free of branches, so a loop over rows vectorises and pays only for the
    /// fields of [`Point`] that it reads.
    fn at(self, score: f64, target: f64) -> Point;

    fn evaluate(self, scores: &[f64], targets: &[f64], [values, gradients, hessians]: Points) {
        vectorised!(|| {
            let points = values.iter_mut().zip(gradients).zip(hessians);
            for (((value, gradient), hessian), (&score, &y)) in points.zip(scores.iter().zip(targets)) {
                let point = self.at(score, y);
                (*value, *gradient, *hessian) = (point.value, point.gradient, point.hessian);
            }
        });
    }
}

/// The pinball loss of a quantile; at 0.5, half the absolute error. It has no curvature, and
/// reports a Hessian of 1 so that a Newton step is a gradient step.
#[derive(Debug, Clone, Copy)]
pub struct Quantile(pub f64);

impl Loss for Quantile {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let slope = if score > target { 1.0 - self.0 } else { -self.0 };
        let gradient = if score == target { 0.0 } else { slope };
        Point { value: slope * (score - target), gradient, hessian: 1.0 }
    }
}
