//! Which terms are independent, and the triangular factor that every unpenalised fit solves with.
//!
//! The factor comes from the moments where they keep enough digits, and from a QR triangle
//! elsewhere. A term is aliased when rounding in the data could account for all that sets it apart
//! from the earlier terms, so a term that is merely ill-conditioned stays.

pub mod absorbed;
pub mod nested;
pub mod reduced;
mod triangle;

use faer::Mat;

use super::design::Transform;
use super::moments::Moments;
use crate::Result;
use crate::data::{Column, Sample};
use crate::runtime::simd::dot;
use crate::runtime::{Context, ensure_memory};
use reduced::{Reduced, invert_lower};
pub use triangle::Triangle;

/// Products lose about as many digits as the largest variance inflation factor has.
pub const MOST_INFLATION: f64 = 1e6;
/// In products, a term with less than this share of its squares left is suspected of being aliased.
pub const SUSPECT_SHARE: f64 = 1e-8;
/// A bound on the relative error that arithmetic adds to a centred column.
const ARITHMETIC_ERROR: f64 = 1e-12;

/// Inside, places run [1, terms, y], in the order of elimination. Outside, vectors run [terms, 1],
/// as in a [`super::design::Design`] about `origin`.
pub struct Factor {
    /// Of the terms and the target: their means, or zeros without an intercept.
    origin: Vec<f64>,
    /// By place: the weighted sum of squares about the origin.
    squares: Vec<f64>,
    /// By place, without the target: the length that rounding errors may have.
    noise: Vec<f64>,
    reduced: Reduced,
    /// L⁻¹ of the kept places.
    inverse: Mat<f64>,
}

impl Factor {
    pub fn of(sample: Sample, has_intercept: bool, context: &Context) -> Result<Self> {
        let moments = Moments::of(sample, 0..sample.n_rows(), context)?;
        Self::of_moments_and_rows(&moments, sample, has_intercept, context)
    }

    /// Reads the rows again only to confirm aliased terms, or where the moments lack the digits.
    pub fn of_moments_and_rows(
        moments: &Moments,
        sample: Sample,
        has_intercept: bool,
        context: &Context,
    ) -> Result<Self> {
        let precision = precisions(sample);
        let factor = Self::of_moments(moments, &precision, has_intercept, context)?;
        if factor.is_well_conditioned() && factor.confirms_aliases(sample, context)? {
            return Ok(factor);
        }
        let triangle = Triangle::of(sample, 0..sample.n_rows(), context)?;
        Self::of_triangle(triangle, &precision, has_intercept, context)
    }

    /// It is accurate only if it [`Self::is_well_conditioned`], and its aliased terms have still to be
    /// confirmed.
    pub fn of_moments(
        moments: &Moments,
        precision: &[f64],
        has_intercept: bool,
        context: &Context,
    ) -> Result<Self> {
        let Moments { weight, means, scatter } = moments;
        let side = means.len() + 1;
        ensure_memory(48.0 * (side as f64).powi(2), &format!("an unpenalised fit of {} terms", side - 2))?;
        let products = Mat::from_fn(side, side, |i, j| match (i.checked_sub(1), j.checked_sub(1)) {
            (Some(i), Some(j)) if has_intercept => scatter[(i, j)],
            (Some(i), Some(j)) => scatter[(i, j)] + weight * means[i] * means[j],
            (None, None) if has_intercept => *weight,
            _ => 0.0,
        });
        let squares: Vec<f64> = (0..side).map(|j| products[(j, j)]).collect();
        let reduced = Reduced::of_products(products, side - 1, SUSPECT_SHARE, context)?;
        let origin = if has_intercept { means.clone() } else { vec![0.0; means.len()] };
        let noise = noise(&origin, &squares, precision);
        Self::new(origin, squares, noise, reduced, context)
    }

    pub fn of_triangle(
        triangle: Triangle,
        precision: &[f64],
        has_intercept: bool,
        context: &Context,
    ) -> Result<Self> {
        let origin = if has_intercept { triangle.means() } else { vec![0.0; triangle.origin.len()] };
        let Triangle { origin, mut upper } = triangle.about(origin);
        if !has_intercept {
            upper[(0, 0)] = 0.0;
        }
        let squares: Vec<f64> =
            (0..upper.ncols()).map(|j| dot(upper.col_as_slice(j), upper.col_as_slice(j))).collect();
        let noise = noise(&origin, &squares, precision);
        let reduced = Reduced::of_triangle(upper, &noise, context)?;
        Self::new(origin, squares, noise, reduced, context)
    }

    fn new(
        origin: Vec<f64>,
        squares: Vec<f64>,
        noise: Vec<f64>,
        reduced: Reduced,
        context: &Context,
    ) -> Result<Self> {
        let inverse = invert_lower(reduced.lower().as_ref(), context)?;
        Ok(Self { origin, squares, noise, reduced, inverse })
    }

    pub fn n_terms(&self) -> usize {
        self.origin.len() - 1
    }

    /// Of the terms, then of the target.
    pub fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// The positions in [terms, 1] that have a coefficient, with the intercept's first.
    pub fn kept(&self) -> impl ExactSizeIterator<Item = usize> {
        self.reduced.kept.iter().map(|place| place.checked_sub(1).unwrap_or(self.n_terms()))
    }

    pub fn aliased(&self) -> impl Iterator<Item = usize> {
        (0..self.n_terms()).filter(|term| self.reduced.kept.binary_search(&(term + 1)).is_err())
    }

    /// The sum of squares about the origin of a term or, after the terms, of the target.
    pub fn squares(&self, term: usize) -> f64 {
        self.squares[term + 1]
    }

    /// The part of [`Self::squares`] that the earlier terms do not explain.
    pub fn leftover(&self, term: usize) -> f64 {
        self.reduced.leftover[term + 1]
    }

    /// The coefficients of an aliased term, or of the target, on the kept terms before it.
    pub fn regression(&self, term: usize) -> Vec<f64> {
        let coordinates: Vec<f64> = self.reduced.coordinates.row(term + 1).iter().copied().collect();
        let mut coefficients = vec![0.0; self.n_terms() + 1];
        for (k, position) in self.kept().enumerate() {
            coefficients[position] = dot(&coordinates[k..], &self.inverse.col_as_slice(k)[k..]);
        }
        coefficients
    }

    /// For each aliased term in turn, coefficients of [x, 1] that give every row a score of 0.
    pub fn aliases(&self) -> Vec<f64> {
        let (p, mut cells) = (self.n_terms(), Vec::new());
        for term in self.aliased() {
            let mut relation =
                if self.squares(term) > 0.0 { self.regression(term) } else { vec![0.0; p + 1] };
            relation[term] = -1.0;
            relation[p] -= dot(&relation[..p], &self.origin[..p]);
            cells.extend(relation);
        }
        cells
    }

    /// The map to rows whose weighted products are the identity: a root of the inverse products.
    pub fn whitening(&self) -> Transform {
        let mut matrix = Mat::zeros(self.inverse.nrows(), self.n_terms() + 1);
        for (k, position) in self.kept().enumerate() {
            matrix.col_mut(position).copy_from(self.inverse.col(k));
        }
        Transform { origin: self.origin[..self.n_terms()].to_vec(), matrix }
    }

    /// Each term's variance inflation factor among the kept terms; 0 if it is aliased.
    pub fn inflation(&self) -> Vec<f64> {
        let mut inflation = vec![0.0; self.n_terms()];
        for (k, term) in self.kept().enumerate().filter(|&(_, term)| term < self.n_terms()) {
            let length = self.squares(term).sqrt();
            inflation[term] = self.inverse.col_as_slice(k).iter().map(|x| (x * length).powi(2)).sum();
        }
        inflation
    }

    /// The kept terms, each of length 1, in the orthonormal basis: terms × rank.
    pub fn unit_terms(&self) -> Mat<f64> {
        let terms: Vec<usize> = self.kept().filter(|&term| term < self.n_terms()).collect();
        let cell = |i: usize, k| self.reduced.coordinates[(terms[i] + 1, k)] / self.squares(terms[i]).sqrt();
        Mat::from_fn(terms.len(), self.inverse.nrows(), cell)
    }

    /// Whether products keep enough digits, and rounding errors could not make any kept term aliased.
    pub fn is_well_conditioned(&self) -> bool {
        let mut bounds = vec![0.0; self.inverse.nrows()];
        for (k, &place) in self.reduced.kept.iter().enumerate() {
            let cells = bounds.iter_mut().zip(self.inverse.col_as_slice(k));
            cells.for_each(|(bound, cell)| *bound += cell.abs() * self.noise[place]);
        }
        bounds.iter().all(|&bound| bound < 1.0) && self.inflation().iter().all(|&x| x <= MOST_INFLATION)
    }

    /// Whether the residuals of each aliased term, taken from the rows, are only rounding errors.
    fn confirms_aliases(&self, sample: Sample, context: &Context) -> Result<bool> {
        let mut relations = Vec::new();
        for term in self.aliased().filter(|&term| self.squares(term) > 0.0) {
            context.check()?;
            let mut relation = self.regression(term);
            relation[term] = -1.0;
            relations.push(relation);
        }
        Ok(relations.is_empty()
            || hold_in_rows(&relations, &self.origin[..self.n_terms()], &self.noise, sample, context)?)
    }
}

/// Whether each of the `relations`, which are coefficients of [terms − origin, 1], gives the rows scores that
/// are no larger than the terms' `noise` explains.
fn hold_in_rows(
    relations: &[Vec<f64>],
    origin: &[f64],
    noise: &[f64],
    sample: Sample,
    context: &Context,
) -> Result<bool> {
    let matrix = Mat::from_fn(relations.len(), origin.len() + 1, |i, j| relations[i][j]);
    let squares = Transform { origin: origin.to_vec(), matrix }.output_squares(
        sample.table,
        sample.weights,
        context,
    )?;
    let bound =
        |relation: &[f64]| relation.iter().zip(&noise[1..]).map(|(x, noise)| x.abs() * noise).sum::<f64>();
    Ok(relations.iter().zip(squares).all(|(relation, squares)| squares.sqrt() <= bound(relation)))
}

pub fn precisions(sample: Sample) -> Vec<f64> {
    sample.table.columns().iter().map(Column::precision).collect()
}

fn noise(origin: &[f64], squares: &[f64], precision: &[f64]) -> Vec<f64> {
    let of_term = |(term, precision): (usize, &f64)| {
        let length = squares[term + 1].sqrt();
        ARITHMETIC_ERROR * length + precision * length.hypot(origin[term] * squares[0].sqrt())
    };
    std::iter::once(0.0).chain(precision.iter().enumerate().map(of_term)).collect()
}

/// The terms that are not aliased, for a table that may be far wider than it is long. No more terms
/// than rows can be independent, so they are searched in batches of that size.
pub fn independent_terms(sample: Sample, has_intercept: bool, context: &Context) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for batch in crate::runtime::chunks(0..sample.table.n_columns(), sample.n_rows()) {
        if found.len() + usize::from(has_intercept) >= sample.n_rows() {
            break;
        }
        let tried = Vec::from_iter(found.iter().copied().chain(batch));
        let table = &sample.table.select(tried.iter().copied())?;
        let factor = Factor::of(Sample { table, ..sample }, has_intercept, context)?;
        found = factor.kept().filter_map(|position| tried.get(position)).copied().collect();
    }
    Ok(found)
}
