//! Shrinking a forest's class probabilities towards the classes' overall shares.
//!
//! Unpruned trees scatter about a rare class's true probability, often by more than they learn of
//! it. The weight of the trees is the one of least out-of-bag log loss, so the forest is no worse
//! than the shares alone, and gives no class a probability of 0.

use super::Fit;
use super::out_of_bag::OutOfBag;
use crate::Result;
use crate::data::Sample;
use crate::predictor::ensemble::TreeEnsemble;
use crate::solve::splits::task::{Task, Units};

const BISECTIONS: usize = 24;

/// Changes the model, its out-of-bag predictions and its last out-of-bag errors.
pub fn shrink(mut fit: Fit, sample: Sample, task: Task) -> Result<Fit> {
    if task.n_classes == 0 || fit.oob_counts.iter().all(|&count| count == 0) {
        return Ok(fit);
    }
    let (n_outputs, total) = (task.n_outputs(), sample.total_weight());
    let mut shares = vec![0.0; task.n_classes];
    for (row, &class) in sample.target.iter().enumerate() {
        shares[class as usize] += sample.weights.get(row) / total;
    }
    let kept = weight_of_trees(&fit, sample, &shares);
    let base: Vec<f64> = shares[task.n_classes - n_outputs..].iter().map(|p| (1.0 - kept) * p).collect();
    for predicted in fit.oob_prediction.chunks_mut(n_outputs) {
        predicted.iter_mut().zip(&base).for_each(|(p, base)| *p = base + kept * *p);
    }
    let rows = (0..).zip(fit.oob_prediction.chunks(n_outputs)).zip(&fit.oob_counts);
    let tested = rows.filter(|(_, count)| **count > 0).map(|((row, values), _)| (row, values, 1));
    fit.oob_errors.pop();
    fit.oob_errors.push(OutOfBag::new(sample, task, Units::of(sample, task)).add_means(tested));
    let (n_columns, scale) = (fit.model.n_columns(), kept * fit.model.scale());
    Ok(Fit { model: TreeEnsemble::new(n_columns, base, scale, fit.model.into_members())?, ..fit })
}

/// Where the slope of the log-likelihood is 0. Half a further row, which the trees get wholly
/// wrong, keeps the answer below 1.
fn weight_of_trees(fit: &Fit, sample: Sample, shares: &[f64]) -> f64 {
    let n_outputs = fit.model.n_outputs();
    // Each tested row's weight, and the trees' probability of its class over the class's share, less 1.
    let lifts: Vec<(f64, f64)> = (0..sample.n_rows())
        .filter(|&row| fit.oob_counts[row] > 0)
        .map(|row| {
            let (class, predicted) = (sample.target[row] as usize, &fit.oob_prediction[row * n_outputs..]);
            let of_class =
                if n_outputs > 1 { predicted[class] } else { [1.0 - predicted[0], predicted[0]][class] };
            (sample.weights.get(row), of_class.max(0.0) / shares[class] - 1.0)
        })
        .collect();
    let half_a_row = sample.total_weight() / sample.n_rows() as f64 / 2.0;
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..BISECTIONS {
        let kept: f64 = (low + high) / 2.0;
        let slope: f64 = lifts.iter().map(|(weight, lift)| weight * lift / (1.0 + kept * lift)).sum();
        *(if slope > half_a_row / (1.0 - kept) { &mut low } else { &mut high }) = kept;
    }
    (low + high) / 2.0
}
