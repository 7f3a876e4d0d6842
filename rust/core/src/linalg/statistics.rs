//! Sufficient statistics of least squares, for rows that come in parts and are not kept.

use faer::{Mat, MatRef};

use super::factor::reduced::Reduced;
use super::factor::{Factor, Triangle};
use super::moments::Moments;
use crate::data::{Rows, Sample};
use crate::runtime::Context;
use crate::{Result, ensure};

/// Products keep enough digits of a column that earlier ones leave this share of its squares.
const LEAST_SHARE: f64 = 1e-4;

/// The weight and means of some rows of [X, y], and a matrix R whose R'R is their centred products.
#[derive(Debug, Clone)]
pub struct Scatter {
    pub weight: f64,
    pub means: Vec<f64>,
    pub factor: Mat<f64>,
}

impl Scatter {
    /// `cells` are those of R, row after row.
    pub fn new(weight: f64, means: &[f64], cells: &[f64]) -> Result<Self> {
        let side = means.len();
        ensure!(
            weight > 0.0 && side > 0 && cells.len().is_multiple_of(side),
            "the sums of the rows are damaged"
        );
        let factor = MatRef::from_row_major_slice(cells, cells.len() / side, side).to_owned();
        Ok(Self { weight, means: means.to_vec(), factor })
    }

    /// At the cost of the moments, unless columns nearly repeat. R is an upper triangle.
    pub fn of(sample: Sample, rows: Rows, context: &Context) -> Result<Self> {
        let Moments { weight, means, scatter } = Moments::of(sample, rows.clone(), context)?;
        let side = means.len();
        let n_varying = (0..side).filter(|&j| scatter[(j, j)] > 0.0).count();
        let Reduced { kept, coordinates, .. } = Reduced::of_products(scatter, side, LEAST_SHARE, context)?;
        if kept.len() < n_varying {
            return Ok(Self::of_triangle(weight, &Triangle::of(sample, rows, context)?));
        }
        let mut factor = Mat::zeros(side, side);
        kept.iter()
            .enumerate()
            .for_each(|(k, &row)| factor.row_mut(row).copy_from(coordinates.col(k).transpose()));
        Ok(Self { weight, means, factor })
    }

    fn of_triangle(weight: f64, triangle: &Triangle) -> Self {
        Self { weight, means: triangle.means(), factor: triangle.upper.get(1.., 1..).to_owned() }
    }

    pub fn triangle(&self, context: &Context) -> Triangle {
        let Self { weight, means, factor } = self;
        let mut rows = Mat::zeros(factor.nrows() + 1, means.len() + 1);
        rows[(0, 0)] = weight.sqrt();
        rows.get_mut(1.., 1..).copy_from(factor);
        Triangle::of_rows(means.clone(), rows, context)
    }

    fn moments(&self, context: &Context) -> Result<Moments> {
        let (factor, side) = (self.factor.clone(), self.means.len() as f64);
        let scatter = context.outwait(2.0 * side.powi(3), move || factor.transpose() * &factor)?;
        Ok(Moments { weight: self.weight, means: self.means.clone(), scatter })
    }
}

/// The scatters of disjoint parts of the rows.
pub struct Statistics {
    parts: Vec<Scatter>,
    /// The relative error that storage may have put in each term.
    precisions: Vec<f64>,
}

impl Statistics {
    pub fn new(parts: Vec<Scatter>, precisions: Vec<f64>) -> Result<Self> {
        let fits = |part: &Scatter| part.means.len() == precisions.len() + 1;
        ensure!(!parts.is_empty() && parts.iter().all(fits), "the sums of the rows do not match the terms");
        Ok(Self { parts, precisions })
    }

    /// The scatter of all the rows.
    pub fn merged(&self, context: &Context) -> Result<Scatter> {
        Ok(Scatter::of_triangle(self.parts.iter().map(|part| part.weight).sum(), &self.triangle(context)?))
    }

    fn triangle(&self, context: &Context) -> Result<Triangle> {
        let mut whole = self.parts[0].triangle(context);
        self.parts[1..].iter().for_each(|part| whole.merge(part.triangle(context), context));
        context.check().map(|()| whole)
    }
}

/// What a squared-error fit learns from. Its units, which folds list, are rows or parts.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Rows(Sample<'a>),
    Parts(&'a Statistics),
}

impl Source<'_> {
    pub fn n_units(&self) -> usize {
        match self {
            Self::Rows(sample) => sample.n_rows(),
            Self::Parts(statistics) => statistics.parts.len(),
        }
    }

    pub fn n_terms(&self) -> usize {
        match self {
            Self::Rows(sample) => sample.table.n_columns(),
            Self::Parts(statistics) => statistics.precisions.len(),
        }
    }

    pub fn moments<'r>(&self, units: impl Into<Rows<'r>>, context: &Context) -> Result<Moments> {
        let units = units.into();
        match self {
            Self::Rows(sample) => Moments::of(*sample, units, context),
            Self::Parts(statistics) => {
                let mut moments = Moments::empty(self.n_terms());
                for position in 0..units.len() {
                    moments.merge(&statistics.parts[units.get(position)].moments(context)?);
                }
                Ok(moments)
            }
        }
    }

    pub fn factor(&self, has_intercept: bool, context: &Context) -> Result<Factor> {
        match self {
            Self::Rows(sample) => Factor::of(*sample, has_intercept, context),
            Self::Parts(statistics) => Factor::of_triangle(
                statistics.triangle(context)?,
                &statistics.precisions,
                has_intercept,
                context,
            ),
        }
    }
}
