//! Parametric lifetimes, proportional hazards and concordance.

use glassfit_core::data::Weights;
use glassfit_core::linalg::cells_by_row;
use glassfit_core::linalg::design::Design;
use glassfit_core::models::lifetimes::cox::{self, CoxPenalty, CoxSettings};
use glassfit_core::models::lifetimes::intervals::{Question, Uncertainty};
use glassfit_core::models::lifetimes::parametric::{self, ParametricSettings, Posterior};
use glassfit_core::models::lifetimes::{
    self, Bounds, Distribution, Histories, Lifetimes, PartialLikelihood, Ties,
};
use glassfit_core::runtime::Context;
use glassfit_core::{Result, ensure};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, Plain, Vector, array, optional, outcome, set_arrays, set_fields};
use crate::least_squares::Map;
use crate::runner::Runner;
use crate::table::{Sample, Table};

/// The distribution and whether it is that of the logarithm; then each row's lower bound, event and upper bound.
#[derive(FromPyObject)]
pub struct Censored<'py>(Plain<(Distribution, bool)>, Vector<'py>, Vector<'py>, Option<Vector<'py>>);

impl Censored<'_> {
    fn bounds(&self) -> PyResult<Bounds<'_>> {
        Ok((self.1.as_slice()?, self.2.as_slice()?, optional(&self.3)?))
    }
}

/// Each row's time, event, weight and stratum.
#[derive(FromPyObject)]
pub struct Lives<'py>(Vector<'py>, Vector<'py>, Option<Vector<'py>>, Option<PyReadonlyArray1<'py, u32>>);

impl Lives<'_> {
    fn view(&self) -> PyResult<Histories<'_>> {
        let (weights, strata) = (Weights(optional(&self.2)?), optional(&self.3)?);
        Ok(Histories { times: self.0.as_slice()?, events: self.1.as_slice()?, weights, strata })
    }
}

fn matrix(py: Python<'_>, cells: Vec<f64>, width: usize) -> PyResult<Array<'_>> {
    let shape = [cells.len() / width, width];
    array(py, cells, &shape)
}

#[pyfunction]
pub fn fit_lifetimes<'py>(
    py: Python<'py>,
    sample: &Sample,
    lives: Censored,
    settings: Plain<ParametricSettings>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (family, bounds) = (lives.0.0, lives.bounds()?);
    let fit = runner.run(py, |context| {
        parametric::fit(sample.view(), Lifetimes::new(family, bounds, context)?, settings.0, context)
    })?;
    let (fields, width) = (PyDict::new(py), fit.coefficients.len());
    let Posterior { weights, ratios, shifts, skew } = fit.posterior;
    let [weights, ratios, skew] = [weights, ratios, skew].map(|cells| cells.into_pyarray(py));
    fields.set_item("posterior", (weights, ratios, matrix(py, shifts, width)?, skew))?;
    set_arrays!(fields, fit, [coefficients, origin, inflation]);
    fields.set_item("covariance_factor", matrix(py, fit.covariance_factor, width + 1)?)?;
    fields.set_item("outcome", outcome(fit.outcome))?;
    fields.set_item("aliases", matrix(py, fit.aliases, width)?)?;
    set_fields!(fields, fit, [scale, is_exact]);
    Ok(fields)
}

#[pyfunction]
pub fn lifetime_rows<'py>(
    py: Python<'py>,
    lives: Censored,
    locations: Vector,
    scale: f64,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (family, bounds, locations) = (lives.0.0, lives.bounds()?, locations.as_slice()?);
    let job = |context: &_| Lifetimes::new(family, bounds, context)?.by_row(locations, scale, context);
    matrix(py, runner.run_sized(py, 50 * locations.len(), job)?.into_flattened(), 6)
}

/// A posterior's weights, ratios, shifts and skew; then the factors of the shifts and of the ratio.
#[derive(FromPyObject)]
pub struct GivenErrors<'py>([Vec<f64>; 4], Map<'py>, Vec<f64>);

#[pyfunction]
pub fn lifetime_limits<'py>(
    py: Python<'py>,
    terms: &Table,
    given: GivenErrors,
    question: Plain<Question>,
    values: Vector,
    tail: f64,
    runner: &Runner,
) -> PyResult<Array<'py>> {
    let (GivenErrors([weights, ratios, shifts, skew], map, ratio_factor), values) =
        (given, values.as_slice()?);
    let posterior = &Posterior { weights, ratios, shifts, skew };
    let uncertainty = Uncertainty { posterior, shift_factor: map.transform()?, ratio_factor: &ratio_factor };
    let limits =
        runner.run(py, |context| uncertainty.limits(terms.view(), question.0, (values, tail), context))?;
    matrix(py, limits.into_flattened(), 2)
}

#[pyfunction]
pub fn fit_cox<'py>(
    py: Python<'py>,
    sample: &Sample,
    lives: Lives,
    settings: Plain<CoxSettings>,
    penalty: Plain<Option<CoxPenalty>>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let (sample, histories) = (sample.view(), lives.view()?);
    let fit = runner.run(py, |context| {
        ensure!(histories.times.len() == sample.n_rows(), "every row needs a lifetime");
        match &penalty.0 {
            Some(penalty) => cox::fit_penalised(sample, histories, (settings.0, penalty), context),
            None => cox::fit(sample, histories, settings.0, context),
        }
    })?;
    let (fields, width, baseline) = (PyDict::new(py), fit.coefficients.len(), fit.baseline);
    let steps = matrix(py, baseline.steps.into_flattened(), 5)?;
    fields.set_item(
        "baseline",
        (steps, baseline.run_starts.into_pyarray(py), matrix(py, baseline.drifts, width)?),
    )?;
    set_arrays!(fields, fit, [coefficients, origin, inflation]);
    fields.set_item("covariance_factor", matrix(py, fit.covariance_factor, width)?)?;
    fields.set_item("outcome", outcome(fit.outcome))?;
    fields.set_item("score_statistic", fit.score_statistic)?;
    Ok(fields)
}

/// A Cox model's rows, with its ties, origin and coefficients.
#[derive(FromPyObject)]
pub struct FittedRows<'py>(PyRef<'py, Table>, Lives<'py>, Plain<Ties>, Vec<f64>, Vec<f64>);

impl FittedRows<'_> {
    fn run<T: Send>(
        &self,
        py: Python,
        runner: &Runner,
        job: impl FnOnce(&PartialLikelihood, &[f64], &Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (table, histories, ties, origin, coefficients) =
            (self.0.view(), self.1.view()?, self.2.0, &self.3, &self.4);
        runner.run(py, |context| {
            let is_matched = origin.len() == table.n_columns() && histories.times.len() == table.n_rows();
            ensure!(is_matched, "the model does not match the rows");
            let design = Design::new(table, None, origin.clone())?;
            job(&PartialLikelihood::new(&design, histories, ties)?, coefficients, context)
        })
    }
}

/// For each vector of factors by row, the gradient and the lower triangle of the Hessian.
#[pyfunction]
pub fn cox_derivatives<'py>(
    py: Python<'py>,
    rows: FittedRows,
    time_factors: Vec<Vector>,
    runner: &Runner,
) -> PyResult<Vec<(Vec<f64>, Array<'py>)>> {
    let time_factors = time_factors.iter().map(|each| Ok(each.as_slice()?)).collect::<PyResult<Vec<_>>>()?;
    let found = rows.run(py, runner, |likelihood, coefficients, context| {
        let risks = likelihood.risks(coefficients, context)?;
        context.map(time_factors, |factors| Ok(likelihood.derivatives(&risks, Some(factors), context)?.0))
    })?;
    let width = rows.4.len();
    found
        .into_iter()
        .map(|each| Ok((each.gradient, matrix(py, cells_by_row(&each.hessian), width)?)))
        .collect()
}

/// Each row's expected failures, and if `by_term` its score and Schoenfeld residuals.
#[pyfunction]
pub fn cox_residuals<'py>(
    py: Python<'py>,
    rows: FittedRows,
    by_term: bool,
    runner: &Runner,
) -> PyResult<[Array<'py>; 3]> {
    let found = rows.run(py, runner, |likelihood, coefficients, context| {
        likelihood.residuals(&likelihood.risks(coefficients, context)?, by_term, context)
    })?;
    let width = rows.4.len();
    Ok([
        matrix(py, found.expected, 1)?,
        matrix(py, found.score, width)?,
        matrix(py, found.schoenfeld, width)?,
    ])
}

#[pyfunction]
pub fn concordance(py: Python, lives: Lives, predicted_lives: Vector, runner: &Runner) -> PyResult<f64> {
    let (histories, predicted) = (lives.view()?, predicted_lives.as_slice()?);
    runner
        .run_sized(py, 100 * predicted.len(), |context| lifetimes::concordance(histories, predicted, context))
}
