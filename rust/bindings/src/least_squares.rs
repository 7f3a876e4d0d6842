//! Least squares, and what every unpenalised linear fit asks of its design.

use glassfit_core::linalg::cells_by_row;
use glassfit_core::linalg::design::Transform;
use glassfit_core::linalg::estimates::Estimates;
use glassfit_core::linalg::factor;
use glassfit_core::linalg::statistics::Source;
use glassfit_core::models::linear::collinearity;
use glassfit_core::models::linear::least_squares::LeastSquares;
use glassfit_core::models::linear::sandwich::{JointDf, Sandwich};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, array, optional, raise, row_major, set_arrays};
use crate::large::Observed;
use crate::runner::Runner;
use crate::table::{Sample, Table};

/// The operations of one pass of products, of which a processor does about eight at once.
fn products_work(source: Source) -> usize {
    let width = source.n_terms() + 8;
    (source.n_units() + width).saturating_mul(width.pow(2) / 8)
}

pub fn estimate_fields(py: Python<'_>, estimates: Estimates) -> PyResult<Bound<'_, PyDict>> {
    let (fields, width, factor) = (PyDict::new(py), estimates.origin.len() + 1, &estimates.covariance_factor);
    let n_scores = estimates.coefficients.len() / width;
    fields.set_item("coefficients", array(py, estimates.coefficients, &[n_scores, width])?)?;
    fields.set_item(
        "covariance_factor",
        array(py, cells_by_row(factor), &[factor.nrows(), n_scores, width])?,
    )?;
    fields.set_item("diagonal", estimates.diagonal.map(|cells| cells.into_pyarray(py)))?;
    set_arrays!(fields, estimates, [origin, inflation]);
    if let n_aliased @ 1.. = estimates.aliases.len() / width {
        fields.set_item("aliases", array(py, estimates.aliases, &[n_aliased, width])?)?;
    }
    Ok(fields)
}

#[pyfunction]
pub fn fit_least_squares<'py>(
    py: Python<'py>,
    sample: Observed,
    has_intercept: bool,
    runner: &Runner,
) -> PyResult<(Bound<'py, PyDict>, f64, f64)> {
    let source = sample.view();
    let job = |context: &_| LeastSquares::fit(source, has_intercept, context);
    let fit = runner.run_sized(py, products_work(source), job)?;
    Ok((estimate_fields(py, fit.estimates)?, fit.residual_squares, fit.total_squares))
}

#[pyfunction]
pub fn absorbed_aliases<'py>(
    py: Python<'py>,
    sample: &Sample,
    runner: &Runner,
) -> PyResult<(Vec<usize>, Array<'py>)> {
    let sample = sample.view();
    let work = factor::absorbed::many_levels(sample.table).map_or(0, |_| usize::MAX);
    let (terms, relations) =
        runner.run_sized(py, work, |context| factor::nested::absorbed_aliases(sample, context))?;
    let relations = array(py, relations, &[terms.len(), sample.table.n_columns() + 1])?;
    Ok((terms, relations))
}

#[pyfunction]
pub fn independent_terms(
    py: Python,
    sample: &Sample,
    has_intercept: bool,
    runner: &Runner,
) -> PyResult<Vec<usize>> {
    runner.run(py, |context| factor::independent_terms(sample.view(), has_intercept, context))
}

#[pyfunction]
pub fn measure_collinearity<'py>(
    py: Python<'py>,
    sample: &Sample,
    runner: &Runner,
) -> PyResult<(Array<'py>, Array<'py>, f64, Vec<Vec<usize>>)> {
    let found = runner.run(py, |context| collinearity::collinearity(sample.view(), context))?;
    let p = found.inflation.len();
    let (correlation, inflation) =
        (array(py, found.correlation, &[p, p])?, array(py, found.inflation, &[p])?);
    Ok((correlation, inflation, found.condition_number, found.relations))
}

/// An origin, and the row-major matrix that maps [x − origin, 1].
#[derive(FromPyObject)]
pub struct Map<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

impl Map<'_> {
    pub fn transform(&self) -> PyResult<Transform> {
        Transform::from_rows(self.0.as_slice()?.to_vec(), row_major(&self.1)?).map_err(raise)
    }
}

#[pyfunction]
pub fn row_squares<'py>(
    py: Python<'py>,
    terms: &Table,
    map: Map,
    diagonal: Option<PyReadonlyArray1<f64>>,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (transform, diagonal) = (map.transform()?, optional(&diagonal)?);
    let work = terms.n_cells().saturating_mul(transform.matrix.nrows());
    let squares =
        runner.run_sized(py, work, |context| transform.row_squares(terms.view(), diagonal, context))?;
    array(py, squares, &[terms.view().n_rows()])
}

/// Each row's gradients (rows × scores), curvature factors, cluster and copies.
#[derive(FromPyObject)]
pub struct RowScores<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    Option<PyReadonlyArray1<'py, u32>>,
    Option<PyReadonlyArray1<'py, f64>>,
);

#[pyfunction]
pub fn sandwich<'py>(
    py: Python<'py>,
    terms: &Table,
    map: Map,
    rows: RowScores,
    power: f64,
    tested: (PyReadonlyArray2<f64>, Vec<(usize, usize)>),
    runner: &Runner,
) -> PyResult<(Array<'py>, Array<'py>, Vec<f64>, Vec<JointDf>)> {
    let (contrasts, hypotheses) = tested;
    let rank = contrasts.shape()[0];
    let sandwich = Sandwich {
        whitening: map.transform()?,
        n_scores: rows.0.shape()[1],
        gradients: row_major(&rows.0)?,
        curvature_factors: rows.1.as_slice()?,
        clusters: optional(&rows.2)?,
        copies: optional(&rows.3)?,
        power,
        rank,
        contrasts: row_major(&contrasts)?,
        hypotheses: hypotheses.into_iter().map(|(start, end)| start..end).collect(),
    };
    let work = terms.n_cells().saturating_mul(8 * rank);
    let found = runner.run_sized(py, work, |context| sandwich.estimate(terms.view(), context))?;
    let [factor, unidentified] = [found.factor, found.unidentified]
        .map(|matrix| array(py, cells_by_row(&matrix), &[matrix.nrows(), rank]));
    Ok((factor?, unidentified?, found.df, found.joint_df))
}
