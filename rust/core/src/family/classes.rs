//! The probabilities of classes, from their scores.

use super::Link;
use super::elementary::exp;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, zeros};
use crate::{Result, ensure};

/// Turns one row's class scores into probabilities, and returns ln Σ exp(score).
///
/// The log loss of class c is that value less the score of c. Its gradient in score k is
/// pₖ − [k = c], and its Hessian diag(p) − pp'.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = exp(*score - top));
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
    top + total.ln()
}

/// Rows × classes, from rows × `n_scores`. A single score is the log-odds of the second of two.
pub fn probabilities(scores: &[f64], n_scores: usize, context: &Context) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1 << 14;
    ensure!(n_scores > 0, "a classifier needs at least one score");
    let n_classes = n_scores.max(2);
    let mut all = zeros(scores.len() / n_scores, n_classes, "the prediction")?;
    let blocks = scores.chunks(BLOCK_ROWS * n_scores).zip(all.chunks_mut(BLOCK_ROWS * n_classes));
    context.map(blocks, |(scores, out)| {
        vectorised(
            #[inline(always)]
            || {
                if n_scores == 1 {
                    for (pair, &score) in out.as_chunks_mut().0.iter_mut().zip(scores) {
                        *pair = [Link::Logit.mean(-score), Link::Logit.mean(score)];
                    }
                } else {
                    out.copy_from_slice(scores);
                    for row in out.chunks_mut(n_classes) {
                        softmax(row);
                    }
                }
            },
        );
        Ok(())
    })?;
    Ok(all)
}
