//! One-off values, which are kept out of the level so that they are not forecast to last.

use super::panel::{count, median};

/// In robust standard deviations.
pub const FAR: f64 = 6.0;
const FEWEST_VALUES: usize = 12;
const MEDIAN_ABSOLUTE_NORMAL: f64 = 0.6745;
/// More than this share of such values are the series' ordinary noise.
const MOST_SHARE: f64 = 0.06;

/// The periods whose value stands far from its neighbours, unlike in other seasons, with its excess.
///
/// The last value may start a new level, so only what lies beyond the usual range is its excess.
pub fn one_offs(values: &[f64], season_length: usize) -> Vec<(usize, f64)> {
    let n = values.len();
    if count(values) < FEWEST_VALUES {
        return Vec::new();
    }
    let steps = median(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    let reach = FAR * steps / MEDIAN_ABSOLUTE_NORMAL;
    // By how much a value passes both its neighbours, or at an end its only one.
    let excess = |t: usize| {
        let sides =
            [t.wrapping_sub(1), t + 1].map(|at| values.get(at).map_or(f64::NAN, |other| values[t] - other));
        sides[0].min(sides[1]).max(0.0) + sides[0].max(sides[1]).min(0.0)
    };
    let recurs = |t: usize| {
        let others = [t.wrapping_sub(season_length), t + season_length];
        season_length > 1 && others.iter().any(|&at| at < n && excess(at) / excess(t) > 0.3)
    };
    let far = (0..n).filter(|&t| reach > 0.0 && excess(t).abs() > reach && !recurs(t));
    let found: Vec<_> =
        far.map(|t| (t, excess(t) - if t + 1 == n { reach.copysign(excess(t)) } else { 0.0 })).collect();
    if found.len() > (MOST_SHARE * n as f64).max(1.0) as usize { Vec::new() } else { found }
}
