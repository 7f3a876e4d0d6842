//! How nearly the terms depend on each other.

use crate::Result;
use crate::data::Sample;
use crate::linalg::factor::Factor;
use crate::linalg::moments::Moments;
use crate::runtime::Context;

/// A term belongs to an exact relation if it carries more than this share of the aliased one.
const LEAST_SHARE: f64 = 1e-7;

pub struct Collinearity {
    /// Terms × terms. NaN for a constant term.
    pub correlation: Vec<f64>,
    /// Infinite for every term of an exact relation.
    pub inflation: Vec<f64>,
    /// Of the centred terms scaled to one length: the largest singular value over the smallest.
    pub condition_number: f64,
    /// Each exact relation, ending in its aliased term. A constant term stands alone.
    pub relations: Vec<Vec<usize>>,
}

/// The target plays no part.
pub fn collinearity(sample: Sample, context: &Context) -> Result<Collinearity> {
    let moments = Moments::of(sample, 0..sample.n_rows(), context)?;
    let factor = Factor::of_moments_and_rows(&moments, sample, true, context)?;
    let p = factor.n_terms();
    let lengths: Vec<f64> = (0..p).map(|j| moments.scatter[(j, j)].sqrt()).collect();
    let correlation = |(i, j)| (moments.scatter[(i, j)] / (lengths[i] * lengths[j])).clamp(-1.0, 1.0);
    let relation = |aliased: usize| {
        let coefficients = factor.regression(aliased);
        let carries =
            |&term: &usize| coefficients[term].abs() * lengths[term] > LEAST_SHARE * lengths[aliased];
        (0..aliased).filter(|term| lengths[aliased] > 0.0 && carries(term)).chain([aliased]).collect()
    };
    let relations: Vec<Vec<usize>> = factor.aliased().map(relation).collect();
    let mut inflation = factor.inflation();
    relations.iter().flatten().for_each(|&term| inflation[term] = f64::INFINITY);
    let condition_number = match (p, relations.is_empty()) {
        (0, _) => f64::NAN,
        (_, true) => {
            let terms = factor.unit_terms();
            let values = context.outwait(8.0 * (p as f64).powi(3), move || terms.singular_values())?;
            values.map_or(f64::NAN, |values| values[0] / values[p - 1])
        }
        (_, false) => f64::INFINITY,
    };
    let correlation = (0..p * p).map(|cell| (cell / p, cell % p)).map(correlation).collect();
    Ok(Collinearity { correlation, inflation, condition_number, relations })
}
