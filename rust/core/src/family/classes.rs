//! The probabilities of classes, from their scores.

use super::Link;
use super::elementary::{exp, ln};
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

/// Writes the probabilities of scores that lie class after class, so that rows fill the vectors.
/// Returns each row's ln Σ exp(score).
pub fn softmax_by_class(n_rows: usize, scores: &[f64], probabilities: &mut [f64]) -> Vec<f64> {
    let (mut tops, mut totals) = (scores[..n_rows].to_vec(), vec![0.0; n_rows]);
    vectorised!(|| {
        for scores in scores.chunks(n_rows) {
            for (top, &score) in tops.iter_mut().zip(scores) {
                *top = if score > *top { score } else { *top };
            }
        }
        for (scores, out) in scores.chunks(n_rows).zip(probabilities.chunks_mut(n_rows)) {
            for (((out, total), score), top) in out.iter_mut().zip(&mut totals).zip(scores).zip(&tops) {
                *out = exp(score - top);
                *total += *out;
            }
        }
        for out in probabilities.chunks_mut(n_rows) {
            for (out, total) in out.iter_mut().zip(&totals) {
                *out /= total;
            }
        }
        tops.iter_mut().zip(&totals).for_each(|(top, &total)| *top += ln(total));
    });
    tops
}

/// Rows × classes, from rows × `n_scores`. A single score is the log-odds of the second of two.
pub fn probabilities(scores: &[f64], n_scores: usize, context: &Context) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1 << 14;
    ensure!(n_scores > 0, "a classifier needs at least one score");
    let n_classes = n_scores.max(2);
    let mut all = zeros(scores.len() / n_scores, n_classes, "the prediction")?;
    let blocks = scores.chunks(BLOCK_ROWS * n_scores).zip(all.chunks_mut(BLOCK_ROWS * n_classes));
    context.for_each(blocks, |(scores, out)| {
        vectorised!(|| {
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
        });
    })?;
    Ok(all)
}
