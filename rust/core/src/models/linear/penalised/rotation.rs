//! Ridge fits with far more terms than rows.
//!
//! A ridge penalty does not change when the terms are rotated, and its solution lies in the span of
//! the rows. The fit is therefore made on as many rotated terms as there are rows, for any loss.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt_pivoting::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Accum, Mat, Par};

use super::columns::Columns;
use super::hessian::MOST_COORDINATES;
use super::penalty::Coordinate;
use super::screening::{FEW_TERMS, Screened};
use super::{AlphaRange, Fit, PenaltySettings, Problem, Solver};
use crate::Result;
use crate::data::{Cells, Sample, Table};
use crate::linalg::products::add_lower_product;
use crate::runtime::Context;

/// The terms that are read at once.
const BLOCK_TERMS: usize = 256;
/// Beyond this ratio of penalties, the rows' products would lose the more heavily penalised terms.
const WIDEST_RATIO: f64 = 1e6;

pub fn may_pay(table: &Table, settings: &PenaltySettings) -> bool {
    let is_wide = table.n_columns() > (2 * table.n_rows()).max(FEW_TERMS);
    let fits = table.n_rows() * settings.family.n_outputs() <= MOST_COORDINATES;
    settings.l1_ratio == 0.0 && is_wide && fits && !table.is_sparse()
}

/// With Z the penalised terms, each scaled to a penalty of b²/2: ZZ' = FF', and F has the new terms.
pub struct Rotation<'a> {
    columns: &'a Columns<'a>,
    /// Each with its scale in Z.
    penalised: Vec<(usize, f64)>,
    free: Vec<usize>,
    /// F, then the free terms.
    terms: Mat<f64>,
    /// The rows in which F is lower triangular, one for each of its columns.
    pivots: Vec<usize>,
}

impl<'a> Rotation<'a> {
    pub fn new(columns: &'a Columns<'a>, context: &Context) -> Result<Option<Self>> {
        let (penalty, n_rows) = (&columns.penalty, columns.n_rows());
        let entering = (0..penalty.n_terms()).filter(|&term| penalty.can_enter(term));
        let (free, penalised): (Vec<_>, Vec<_>) = entering.partition(|&term| penalty.is_free(term));
        let squares = || penalised.iter().map(|&term| penalty.of_term(term, 1.0).square);
        let is_even = squares().fold(0.0, f64::max) <= WIDEST_RATIO * squares().fold(f64::INFINITY, f64::min);
        if penalised.len() <= n_rows || !is_even {
            return Ok(None);
        }
        let penalised = penalised.iter().map(|&term| (term, penalty.ridge_scale(term))).collect();
        let mut rotation = Self { columns, penalised, free, terms: Mat::new(), pivots: Vec::new() };

        let part = |terms: std::ops::Range<usize>| {
            let mut products = Mat::<f64>::zeros(n_rows, n_rows);
            for terms in rotation.penalised[terms].chunks(BLOCK_TERMS) {
                context.check()?;
                let block = rotation.block(terms);
                add_lower_product(products.as_mut(), block.as_ref(), block.transpose());
            }
            Ok(products)
        };
        let n_terms = rotation.penalised.len();
        let mut lower =
            context.reduce(0..n_terms, n_terms.div_ceil(4).max(BLOCK_TERMS), &part, &|a, b| a + b)?;
        let (mut order, mut places) = (vec![0usize; n_rows], vec![0usize; n_rows]);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<usize, f64>(n_rows, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        let Ok((found, _)) =
            cholesky_in_place(lower.as_mut(), &mut order, &mut places, Par::Seq, stack, Default::default())
        else {
            return Ok(None);
        };
        let rank = found.rank;
        let free = rotation.block(&rotation.free.iter().map(|&term| (term, 1.0)).collect::<Vec<_>>());
        rotation.terms = Mat::from_fn(n_rows, rank + free.ncols(), |i, j| match j.checked_sub(rank) {
            Some(j) => free[(i, j)],
            None if places[i] >= j => lower[(places[i], j)],
            None => 0.0,
        });
        order.truncate(rank);
        rotation.pivots = order;
        Ok(Some(rotation))
    }

    fn block(&self, terms: &[(usize, f64)]) -> Mat<f64> {
        let (n_rows, mut buffer) = (self.columns.n_rows(), Vec::new());
        let mut block = Mat::zeros(n_rows, terms.len());
        for (j, &(term, scale)) in terms.iter().enumerate() {
            let scale = scale * self.columns.penalty.gains[term];
            self.columns.rows_of(term, 0..n_rows, &mut buffer).add_to(block.col_as_slice_mut(j), scale, None);
        }
        block
    }

    pub fn solve<T>(
        &self,
        problem: Problem,
        settings: &PenaltySettings,
        held_out: Option<&[f64]>,
        context: &Context,
        job: impl FnOnce(&mut dyn Solver) -> Result<T>,
    ) -> Result<T> {
        let cells =
            (0..self.terms.ncols()).map(|j| Cells::F64 { values: self.terms.col_as_slice(j), stride: 1 });
        let table = Table::new(self.terms.nrows(), cells)?;
        let problem =
            Problem { sample: Sample { table: &table, ..problem.sample }, spreads: None, ..problem };
        let factors = (0..table.n_columns()).map(|j| f64::from(j < self.pivots.len())).collect();
        let settings =
            PenaltySettings { standardize: false, penalty_factors: Some(factors), ..settings.clone() };
        let inner =
            Screened::new(problem.columns(&settings, context)?, problem, &settings, held_out, context)?;
        job(&mut Rotated { rotation: self, inner, needs_coefficients: held_out.is_none() })
    }

    /// Coefficients c of F are Z'd, for any d with F'd = c. One such d is 0 outside the pivots.
    fn to_original_terms(&self, fits: Vec<Fit>, context: &Context) -> Result<Vec<Fit>> {
        let (rank, width, n_outputs) = (self.pivots.len(), self.terms.ncols(), fits[0].intercepts.len());
        let mut rotated = Mat::<f64>::zeros(width, fits.len() * n_outputs);
        for (k, fit) in fits.iter().enumerate() {
            fit.coefficients
                .iter()
                .for_each(|&(place, value)| rotated[(place % width, k * n_outputs + place / width)] = value);
        }
        let triangle = Mat::from_fn(rank, rank, |i, j| self.terms[(self.pivots[i], j)]);
        solve_upper_triangular_in_place(triangle.transpose(), rotated.subrows_mut(0, rank), Par::Seq);
        let mut duals = Mat::<f64>::zeros(self.terms.nrows(), rotated.ncols());
        self.pivots.iter().enumerate().for_each(|(i, &row)| duals.row_mut(row).copy_from(rotated.row(i)));
        let parts = context.map(self.penalised.chunks(BLOCK_TERMS), |terms| {
            let mut part = Mat::<f64>::zeros(terms.len(), duals.ncols());
            matmul(&mut part, Accum::Replace, self.block(terms).transpose(), &duals, 1.0, Par::Seq);
            Ok(part)
        })?;

        let terms = self.penalised.iter().map(|&(term, _)| term).chain(self.free.iter().copied());
        let coordinates: Vec<_> = (0..n_outputs)
            .flat_map(|output| terms.clone().map(move |term| Coordinate { term, output }))
            .collect();
        context.map(fits.into_iter().enumerate(), |(k, fit)| {
            let mut values = Vec::with_capacity(coordinates.len());
            for column in k * n_outputs..(k + 1) * n_outputs {
                let turned = parts.iter().flat_map(|part| part.col_as_slice(column));
                values.extend(turned.zip(&self.penalised).map(|(value, (_, scale))| value * scale));
                values.extend(&rotated.col_as_slice(column)[rank..]);
            }
            let Fit { intercepts, coefficients, .. } =
                self.columns.penalty.fit(fit.alpha, &coordinates, &values, &fit.intercepts);
            Ok(Fit { intercepts, coefficients, ..fit })
        })
    }
}

struct Rotated<'a> {
    rotation: &'a Rotation<'a>,
    inner: Screened<'a>,
    /// A fold is only scored.
    needs_coefficients: bool,
}

impl Solver for Rotated<'_> {
    fn alpha_range(&self) -> AlphaRange {
        let terms = self.rotation.penalised.iter().map(|&(term, _)| (term, 0.0));
        self.rotation.columns.penalty.alpha_range(terms, self.inner.null_curvature)
    }

    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>> {
        let fits = self.inner.fit(alphas, context)?;
        if self.needs_coefficients { self.rotation.to_original_terms(fits, context) } else { Ok(fits) }
    }

    fn deviations(&self) -> &[f64] {
        &self.rotation.columns.penalty.deviations
    }
}
