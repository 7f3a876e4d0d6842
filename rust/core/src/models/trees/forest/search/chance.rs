//! Keeping a column of many levels from winning a split by chance.
//!
//! Sorting L levels by their own means gains about as much as L binary columns would, whether or
//! not they matter. So the variation between the levels is turned into the variation between a
//! few levels that would be as surprising, and the gain is cut in that ratio. Loh (2002) compares
//! columns by the same approximation.

use crate::solve::splits::levels::LevelTable;

/// By chance, this many levels gain about as much as the thresholds of a column of numbers.
const FEW_LEVELS: usize = 5;
/// A set of levels whose gain keeps less than this share is no split at all.
const LEAST_CREDIT: f64 = 0.1;

/// How a node's levels differ.
#[derive(Clone, Copy)]
pub struct Variation {
    /// The sum of squares between the levels, and what chance gives it for each unit of variance.
    between: f64,
    expected: f64,
    /// Σ w² / Σ w over the node.
    overall: f64,
}

impl Variation {
    /// `squares` is Σ w² for each level: a row that was drawn twice is one observation, not two.
    pub fn of(table: &LevelTable, squares: &[f64], weight: f64, sums: &[f64]) -> Self {
        let overall = squares.iter().sum::<f64>() / weight;
        let (mut between, mut expected) = (-score(sums, weight), -overall);
        for (position, (level, squared)) in table.levels.iter().zip(squares).enumerate() {
            between += score(table.sums_of(position), level.weight);
            expected += squared / level.weight;
        }
        Self { between, expected, overall }
    }

    /// No split of the levels removes more squared error, allowing for rounding.
    pub fn most_between(self, weight: f64) -> f64 {
        self.between * (1.0 + 1e-6) + 1e-12 * weight
    }
}

fn score(sums: &[f64], weight: f64) -> f64 {
    sums.iter().map(|sum| sum * sum).sum::<f64>() / weight
}

/// The factor that corrects the gain of a split on these levels for chance; None if too little would be left.
/// `squared_targets` gives the node's Σ w·y².
pub fn credit(
    Variation { between, expected, overall }: Variation,
    n_levels: usize,
    squared_targets: impl FnOnce() -> f64,
    weight: f64,
    sums: &[f64],
) -> Option<f64> {
    if n_levels <= FEW_LEVELS {
        return Some(1.0);
    }
    let variance = (squared_targets() - score(sums, weight)) / (weight - overall);
    let ratio = between / (variance * expected);
    let per_level = (sums.iter().filter(|&&sum| sum > 0.0).count().max(2) - 1) as f64;
    let [of_all, of_few] = [n_levels, FEW_LEVELS].map(|n| per_level * (n - 1) as f64);
    let credit = as_surprising(ratio, of_all, of_few) * of_few / (ratio * of_all);
    (credit >= LEAST_CREDIT).then(|| credit.min(1.0))
}

/// The χ²/df at `to` degrees of freedom that is as rare as `ratio` at `from` (Wilson and Hilferty 1931).
fn as_surprising(ratio: f64, from: f64, to: f64) -> f64 {
    let centre = |freedom: f64| 1.0 - 2.0 / (9.0 * freedom);
    (centre(to) + (ratio.cbrt() - centre(from)) * (from / to).sqrt()).powi(3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upper_five_percent_points_of_chi_squared_correspond() {
        assert!((as_surprising(124.34 / 100.0, 100.0, 1.0) - 3.84).abs() < 0.1);
        assert!((as_surprising(18.31 / 10.0, 10.0, 2.0) - 5.99 / 2.0).abs() < 0.1);
    }
}
