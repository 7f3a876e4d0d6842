//! What boosted trees and additive models minimise, and the units in which they work.

use serde::{Deserialize, Serialize};

use crate::data::{Weights, sort_key};
use crate::family::elementary::exp;
use crate::family::{Family, Link, Loss, Point, Points, Quantile, TargetTotals};
use crate::runtime::chunks;
use crate::{Result, ensure};

/// Rows that lack a class, or all lie at one end of a family's range, start as if they had this many more.
const PSEUDO_ROWS: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BoostingLoss {
    /// Half the deviance.
    Family(Family),
    /// The pinball loss at this level.
    Quantile(f64),
    /// Log loss over this many classes. Two classes share one output.
    Classes(usize),
    /// Half the deviance of Weibull lives of this shape, whose median is e^score. A target is the time
    /// of a failure, or minus the time at which the unit was censored.
    Weibull(f64),
}

/// A model learns (y − centre)/scale, so that no setting or tolerance depends on the target's units.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TargetScale {
    centre: f64,
    scale: f64,
    /// A score in the user's units is `score_shift` + `score_factor` × the model's.
    pub score_shift: f64,
    pub score_factor: f64,
    /// Turns a loss into the deviance, pinball loss or log loss in the user's units.
    pub loss_factor: f64,
}

impl TargetScale {
    #[inline(always)]
    pub fn of(self, target: f64) -> f64 {
        (target - self.centre) / self.scale
    }
}

impl BoostingLoss {
    /// Squared error for 0 classes.
    pub fn of_task(n_classes: usize) -> Self {
        if n_classes == 0 { Self::Family(Family::GAUSSIAN) } else { Self::Classes(n_classes) }
    }

    pub fn n_outputs(self) -> usize {
        match self {
            Self::Classes(n_classes @ 3..) => n_classes,
            Self::Classes(_) | Self::Family(_) | Self::Quantile(_) | Self::Weibull(_) => 1,
        }
    }

    /// The quantile that a loss without curvature predicts.
    pub fn level(self) -> Option<f64> {
        if let Self::Quantile(level) = self { Some(level) } else { None }
    }

    /// A fitted quantile follows its training rows, and so lies too near the median of new ones.
    pub fn level_to_calibrate(self) -> Option<f64> {
        self.level().filter(|&level| level != 0.5)
    }

    pub fn check(self, targets: &[f64], offsets: Option<&[f64]>) -> Result<()> {
        let suits = |offsets: &[f64]| offsets.len() == targets.len() && offsets.iter().all(|x| x.is_finite());
        ensure!(offsets.is_none_or(suits), "every row needs a finite offset");
        match self {
            Self::Family(family) => family.check(targets)?,
            Self::Quantile(level) => ensure!(level > 0.0 && level < 1.0, "quantile must be between 0 and 1"),
            Self::Weibull(shape) => {
                ensure!(shape > 0.0 && targets.iter().all(|y| y.is_normal()), "a Weibull life is above 0");
            }
            Self::Classes(n) => {
                ensure!(
                    n > 1 && targets.iter().all(|y| (0.0..n as f64).contains(y)),
                    "y has an unknown class"
                );
            }
        }
        Ok(())
    }

    /// The target is rescaled only where that leaves the fit the same but for its units.
    pub fn scale(self, targets: &[f64], weights: Weights) -> TargetScale {
        let unit =
            TargetScale { centre: 0.0, scale: 1.0, score_shift: 0.0, score_factor: 1.0, loss_factor: 1.0 };
        let weighted = targets.iter().enumerate().map(|(row, &y)| (y, weights.get(row)));
        let about = |centre: f64| {
            let reach = targets.iter().fold(0.0, |reach, y| (y - centre).abs().max(reach));
            let scale = if reach > 0.0 { reach } else { 1.0 };
            TargetScale { centre, scale, score_shift: centre, score_factor: scale, loss_factor: scale }
        };
        match self {
            Self::Classes(_) => unit,
            Self::Weibull(_) => {
                let scale = mean(weighted.map(|(y, weight)| (y.abs(), weight)));
                TargetScale { scale, score_shift: scale.ln(), loss_factor: 2.0, ..unit }
            }
            Self::Quantile(level) => about(quantile(&mut weighted.collect::<Vec<_>>(), level)),
            Self::Family(family) => {
                let power = family.variance_power();
                let scaled = match family.link() {
                    Link::Identity if power == Some(0.0) => about(mean(weighted)),
                    Link::Log if power.is_some() => {
                        let scale = mean(weighted).max(1e-150);
                        TargetScale { scale, score_shift: scale.ln(), ..unit }
                    }
                    Link::Identity
                    | Link::Log
                    | Link::Logit
                    | Link::Probit
                    | Link::Cloglog
                    | Link::Inverse => unit,
                };
                TargetScale { loss_factor: 2.0 * scaled.scale.powf(2.0 - power.unwrap_or(0.0)), ..scaled }
            }
        }
    }

    /// The scores of a model without terms, for each row's scaled target, weight and scaled offset.
    pub fn best_constant(self, rows: impl Iterator<Item = (f64, f64, f64)>) -> Vec<f64> {
        match self {
            Self::Quantile(level) => {
                vec![quantile(
                    &mut Vec::from_iter(rows.map(|(y, weight, offset)| (y - offset, weight))),
                    level,
                )]
            }
            Self::Family(family) => {
                let mut totals = TargetTotals::default();
                let of_row = |y: f64, offset: f64| TargetTotals::of(&[y], Weights(None), Some(&[offset]));
                rows.for_each(|(y, weight, offset)| totals.add(weight, of_row(y, offset)));
                if !family.link().score(totals.target / totals.weight).is_finite() {
                    totals.add(PSEUDO_ROWS, of_row(family.link().mean(0.0), totals.offset / totals.weight));
                }
                vec![family.start(&totals)]
            }
            Self::Weibull(shape) => {
                let (mut hazard, mut failures) = (0.0, 0.0);
                for (y, weight, offset) in rows {
                    hazard += weight * Weibull(shape).at(offset, -y.abs()).value;
                    failures += weight * f64::from(y > 0.0);
                }
                vec![(hazard / if failures > 0.0 { failures } else { PSEUDO_ROWS }).ln() / shape]
            }
            Self::Classes(n_classes) => {
                let mut totals = vec![0.0; n_classes];
                rows.for_each(|(class, weight, _)| totals[class as usize] += weight);
                let present = |total: f64| if total > 0.0 { total } else { PSEUDO_ROWS };
                let logs: Vec<f64> = totals.into_iter().map(|total| present(total).ln()).collect();
                let middle = logs.iter().sum::<f64>() / n_classes as f64;
                match logs[..] {
                    [first, second] => vec![second - first],
                    _ => logs.iter().map(|log| log - middle).collect(),
                }
            }
        }
    }

    /// For a block of rows, the loss of a perfect prediction.
    pub fn least_losses(self, targets: &[f64], losses: &mut [f64]) {
        match self {
            Self::Family(family) => family.least_losses(targets, losses),
            Self::Quantile(_) | Self::Classes(_) => losses.fill(0.0),
            Self::Weibull(_) => {
                losses.iter_mut().zip(targets).for_each(|(loss, &y)| *loss = f64::from(y > 0.0))
            }
        }
    }

    /// Where the loss is nearly flat, a Newton step would overshoot by orders of magnitude.
    pub fn longest_step(self) -> f64 {
        match self {
            Self::Family(family) => family.link().tail_steepness().map_or(f64::INFINITY, |steep| 3.0 / steep),
            Self::Quantile(_) => f64::INFINITY,
            Self::Classes(_) => 10.0,
            Self::Weibull(shape) => 3.0 / shape,
        }
    }

    /// Each row's loss, gradient and Hessian. With more than two classes, `scores` are the
    /// log-probabilities of the class `output`, and losses add up over classes.
    pub fn evaluate(self, output: usize, scores: &[f64], targets: &[f64], points: Points) {
        match self {
            Self::Family(family) => family.derivatives(scores, targets, points),
            Self::Quantile(level) => Quantile(level).evaluate(scores, targets, points),
            Self::Weibull(shape) => Weibull(shape).evaluate(scores, targets, points),
            Self::Classes(..=2) => Family::BINOMIAL.derivatives(scores, targets, points),
            Self::Classes(_) => OneClass(output as f64).evaluate(scores, targets, points),
        }
    }
}

/// One class's part of the log loss, at its log-probability, with the diagonal of the Hessian.
#[derive(Clone, Copy)]
struct OneClass(f64);

impl Loss for OneClass {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let (probability, is_class) = (exp(score), f64::from(target == self.0));
        let hessian = probability * (1.0 - probability);
        Point { value: -is_class * score, gradient: probability - is_class, hessian }
    }
}

#[derive(Clone, Copy)]
struct Weibull(f64);

impl Loss for Weibull {
    #[inline(always)]
    fn at(self, score: f64, target: f64) -> Point {
        let (shape, failed) = (self.0, f64::from(target > 0.0));
        let z = shape * (target.abs().ln() - score) + std::f64::consts::LN_2.ln();
        let hazard = exp(z);
        Point {
            value: hazard - failed * z,
            gradient: shape * (failed - hazard),
            hessian: shape * shape * hazard,
        }
    }
}

/// Exact for a constant.
fn mean(weighted: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut weighted, mut total, mut sum) = (weighted.peekable(), 0.0, 0.0);
    let first = weighted.peek().map_or(0.0, |&(value, _)| value);
    for (value, weight) in weighted {
        total += weight;
        sum += weight * (value - first);
    }
    first + sum / total
}

/// The number that minimises the pinball loss of (value, weight) pairs, or the middle of the range
/// that does. It reorders them, and takes linear time.
pub fn quantile(pairs: &mut [(f64, f64)], level: f64) -> f64 {
    let total = total_weight(pairs);
    let margin = 1e-12 * total * level.min(1.0 - level);
    let (mut rest, mut rank) = (pairs, level * total);
    while let Some((n_kept, below)) = narrow(rest, rank, margin) {
        (rest, rank) = (&mut rest[..n_kept], rank - below);
    }
    let mut first_beyond = |mut weight: f64| {
        let mut rest = &mut *rest;
        while rest.len() > 1 {
            let half = rest.len() / 2;
            rest.select_nth_unstable_by_key(half, |pair| sort_key(pair.0));
            let (low, high) = rest.split_at_mut(half);
            let low_weight = total_weight(low);
            (rest, weight) = if low_weight > weight { (low, weight) } else { (high, weight - low_weight) };
        }
        rest.first().map_or(0.0, |&(value, _)| value)
    };
    first_beyond(rank - margin).midpoint(first_beyond(rank + margin))
}

/// In four sums, which do not wait for each other.
fn total_weight(pairs: &[(f64, f64)]) -> f64 {
    let (fours, rest) = pairs.as_chunks::<4>();
    let sums = fours.iter().fold([0.0; 4], |sums, four| std::array::from_fn(|at| sums[at] + four[at].1));
    sums.into_iter().chain(rest.iter().map(|pair| pair.1)).sum()
}

/// Moves to the front the pairs between two values that a sample puts around the weight `rank`
/// (Floyd and Rivest 1975). Returns their number and the weight below them, if that is a help.
fn narrow(pairs: &mut [(f64, f64)], rank: f64, margin: f64) -> Option<(usize, f64)> {
    if pairs.len() < 256 {
        return None;
    }
    let stride = (pairs.len() as f64).sqrt() as usize / 2;
    let mut sample = Vec::from_iter(pairs.iter().step_by(stride).copied());
    sample.sort_unstable_by_key(|pair| sort_key(pair.0));
    let mut reached = 0.0;
    let is_below = |&&(_, weight): &&(f64, f64)| {
        reached += weight * stride as f64;
        reached < rank
    };
    let middle = sample.iter().take_while(is_below).count();
    let reach = 2 + 3 * (middle * (sample.len() - middle) / sample.len()).isqrt();
    let low = middle.checked_sub(reach).map_or(f64::NEG_INFINITY, |at| sample[at].0);
    let high = sample.get(middle + reach).map_or(f64::INFINITY, |pair| pair.0);
    let (mut n_kept, mut below) = (0, 0.0);
    let mut places = [0u8; 256];
    for block in chunks(0..pairs.len(), places.len()) {
        let mut n_places = 0;
        for (place, &(value, weight)) in pairs[block.clone()].iter().enumerate() {
            below += f64::from_bits(weight.to_bits() & u64::from(value < low).wrapping_neg());
            places[n_places % 256] = place as u8;
            n_places += usize::from((low <= value) & (value <= high));
        }
        for &place in &places[..n_places] {
            pairs.swap(n_kept, block.start + usize::from(place));
            n_kept += 1;
        }
    }
    let within = total_weight(&pairs[..n_kept]);
    let holds_rank = below < rank - 2.0 * margin && rank + 2.0 * margin < below + within;
    (holds_rank && 4 * n_kept < 3 * pairs.len()).then_some((n_kept, below))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_count_weights_as_copies() {
        let mut pairs = [(7.0, 1.0), (1.0, 3.0), (5.0, 0.0), (9.0, 4.0), (2.0, 2.0)];
        let found = [0.1, 0.3, 0.5, 0.55, 0.9].map(|level| quantile(&mut pairs, level));
        assert_eq!(found, [1.0, 1.5, 4.5, 7.0, 9.0]);
    }
}
