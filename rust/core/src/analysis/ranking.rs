//! The ROC curve, and its area with the parts of the variance of DeLong et al. (1988).

use crate::{Result, ensure};

/// Pairs have the negative class first.
#[derive(Debug)]
pub struct Ranking {
    /// Ties count a half.
    pub auc: f64,
    pub weights: [f64; 2],
    /// Σ influence² over the rows, or over their copies.
    pub squares: [f64; 2],
    /// The distinct probabilities, descending, and then −∞.
    pub thresholds: Vec<f64>,
    /// The share of each class that lies above each threshold.
    pub rates: [Vec<f64>; 2],
}

/// Of rows of both classes in ascending order of `probabilities`. `visit` gets each row's influence on
/// the area, from the last row to the first.
pub fn rank_cases(
    probabilities: &[f64],
    are_positive: &[bool],
    weights: &[f64],
    are_frequencies: bool,
    mut visit: impl FnMut(f64),
) -> Result<Ranking> {
    let n_rows = probabilities.len();
    ensure!(are_positive.len() == n_rows && weights.len() == n_rows, "each case needs a class and a weight");
    let descending = || probabilities.iter().zip(are_positive).zip(weights).rev();
    let by_class =
        |is_positive: bool, value: f64| [f64::from(!is_positive) * value, f64::from(is_positive) * value];
    let [mut thresholds, mut false_alarms, mut hits] = [(); 3].map(|()| Vec::with_capacity(n_rows + 1));
    let mut totals = [0.0; 2];
    for ((&probability, &is_positive), &weight) in descending().chain([((&f64::NEG_INFINITY, &false), &0.0)])
    {
        if thresholds.last() != Some(&probability) {
            thresholds.push(probability);
            false_alarms.push(totals[0]);
            hits.push(totals[1]);
        }
        let added = by_class(is_positive, weight);
        totals = [totals[0] + added[0], totals[1] + added[1]];
    }
    ensure!(totals[0] > 0.0 && totals[1] > 0.0, "a ranking needs cases of both classes");
    let steps = hits.windows(2).zip(false_alarms.windows(2));
    let beaten = |above: &[f64]| (totals[0] - (above[0] + above[1]) / 2.0) / totals[0];
    let auc = steps.map(|(hits, above)| (hits[1] - hits[0]) * beaten(above)).sum::<f64>() / totals[1];
    let mut rates = [false_alarms, hits];
    for (rates, total) in rates.iter_mut().zip(totals) {
        rates.iter_mut().for_each(|rate| *rate /= total);
    }
    let (mut squares, mut at) = ([0.0; 2], 0);
    for ((&probability, &is_positive), &weight) in descending() {
        at += usize::from(thresholds[at] != probability);
        let [negatives, positives] = [0, 1].map(|class| (rates[class][at] + rates[class][at + 1]) / 2.0);
        let class = usize::from(is_positive);
        let deviation = ([positives, 1.0 - negatives][class] - auc) / totals[class];
        let influence = deviation * weight;
        visit(influence);
        let added = by_class(is_positive, influence * if are_frequencies { deviation } else { influence });
        squares = [squares[0] + added[0], squares[1] + added[1]];
    }
    Ok(Ranking { auc: auc.min(1.0), weights: totals, squares, thresholds, rates })
}
