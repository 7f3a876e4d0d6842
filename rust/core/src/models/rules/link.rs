//! Whether the effects on a positive target add or multiply.

use super::pattern::Pattern;
use super::search::Search;
use crate::runtime::simd::{dot, sum};

/// The log link is taken only if it leads by this much log-likelihood, which two searches seldom differ by.
const CLEAR_MARGIN: f64 = 5.0;
/// Rules that leave less than this share of the variance fit exactly, but for their shrinkage.
const EXACT_FIT: f64 = 1e-6;
/// Over a narrower range of its scores the log link is as good as straight.
const LEAST_SPREAD: f64 = 0.2;

/// From the first rules under squared error, and those under the Poisson loss. These must have the lower
/// squared error for their cost. A variance that grows with the mean speaks for them too.
pub fn effects_multiply(adding: &Search, multiplying: &Search) -> bool {
    let ([plain, quasi], [log_plain, log_quasi]) = (criteria(adding), criteria(multiplying));
    let scores = || multiplying.fit.at.scores.iter().copied();
    let spread = scores().fold(f64::MIN, f64::max) - scores().fold(f64::MAX, f64::min);
    adding.scales.unexplained > EXACT_FIT
        && spread > LEAST_SPREAD
        && log_plain < plain
        && log_plain.midpoint(log_quasi) + CLEAR_MARGIN < plain.midpoint(quasi)
}

/// The cost of the rules less a normal log-likelihood: with even variance, and with that of the loss.
fn criteria(search: &Search) -> [f64; 2] {
    let (target, at) = (search.problem.target, &search.fit.at);
    let n = sum(&target.counts) / search.problem.params.repeats;
    let size = |pattern: &Pattern| {
        search.scales.cost(search.problem.choices(pattern), pattern.n_features() as f64, 0.0)
    };
    let cost = search.rules.iter().map(|rule| size(&rule.pattern)).sum::<f64>() / search.scales.dispersion;
    let ln_squares =
        |divisors: &[f64]| at.residuals.iter().zip(divisors).map(|(r, by)| r * r / by).sum::<f64>().ln();
    let (ln_unit, ln_variance) = match target.is_quadratic() {
        true => (target.units.score_factor.ln(), 0.0),
        false => (target.units.score_shift, dot(&target.weights, &at.scores) / sum(&target.weights)),
    };
    [ln_squares(&target.weights), ln_squares(&at.hessians) + ln_variance]
        .map(|ln| n * (0.5 * ln + ln_unit) + cost)
}
