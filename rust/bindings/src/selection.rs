//! Stepwise selection, best subsets and principal components.

use glassfit_core::data::Fold;
use glassfit_core::linalg::statistics::Source;
use glassfit_core::models::linear::selection::{
    self, Candidates, ComponentSettings, SplitMoments, SubsetFit, SubsetSearch,
};
use glassfit_core::runtime::Context;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Array, Plain, Splits, array, folds, set_arrays};
use crate::large::Observed;
use crate::runner::Runner;

fn with_folds<T: Send>(
    py: Python,
    sample: &Observed,
    splits: &Splits,
    runner: &Runner,
    job: impl FnOnce(Source, &[Fold], &Context) -> glassfit_core::Result<T> + Send,
) -> PyResult<T> {
    let sample = sample.view();
    let folds = folds(splits, sample.n_units())?;
    runner.run(py, |context| job(sample, &folds, context))
}

#[pyclass(module = "glassfit._core")]
pub struct Stepper {
    stepper: selection::Stepper,
    runner: Py<Runner>,
}

fn numbers(fit: &SubsetFit) -> [f64; 3] {
    [fit.rss, fit.rank as f64, fit.cv_error]
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(
        py: Python,
        sample: Observed,
        splits: Splits,
        widths: Vec<usize>,
        intercept: bool,
        runner: Py<Runner>,
    ) -> PyResult<Self> {
        let stepper = with_folds(py, &sample, &splits, runner.get(), |source, folds, context| {
            selection::Stepper::new(Candidates::of(source, folds, &widths, intercept, context)?, intercept)
        })?;
        Ok(Self { stepper, runner })
    }

    fn toggle(&mut self, py: Python, column: usize) -> PyResult<()> {
        self.runner.get().run_sized(py, self.stepper.size(), |context| self.stepper.toggle(column, context))
    }

    fn current<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        array(py, numbers(&self.stepper.current()).to_vec(), &[1, 3])
    }

    fn full_fit(&self, py: Python) -> PyResult<[f64; 3]> {
        let work = self.stepper.size();
        Ok(numbers(&self.runner.get().run_sized(py, work, |context| self.stepper.full_fit(context))?))
    }

    fn candidates<'py>(&self, py: Python<'py>, columns: Vec<usize>) -> PyResult<Array<'py>> {
        let job = |context: &_| self.stepper.candidates(&columns, context);
        let fits = self.runner.get().run_sized(py, self.stepper.size(), job)?;
        array(py, fits.iter().flat_map(numbers).collect(), &[fits.len(), 3])
    }
}

/// The subsets, their fits, whether they are proved the best, and the fit of all columns.
type FoundSubsets<'py> = (Vec<Vec<usize>>, Array<'py>, bool, [f64; 3]);

#[pyfunction]
pub fn best_subsets<'py>(
    py: Python<'py>,
    sample: Observed,
    splits: Splits,
    search: Plain<SubsetSearch>,
    runner: &Runner,
) -> PyResult<FoundSubsets<'py>> {
    let (full, best) = with_folds(py, &sample, &splits, runner, |source, folds, context| {
        let candidates = Candidates::of(source, folds, &search.0.widths, search.0.may_absorb(), context)?;
        Ok((candidates.full_fit(search.0.intercept, context)?, search.0.run(&candidates, context)?))
    })?;
    let fits = best.subsets.iter().flat_map(|subset| numbers(&subset.fit)).collect();
    let fits = array(py, fits, &[best.subsets.len(), 3])?;
    Ok((best.subsets.into_iter().map(|subset| subset.columns).collect(), fits, best.is_exact, numbers(&full)))
}

#[pyfunction]
pub fn principal_component_regression<'py>(
    py: Python<'py>,
    sample: Observed,
    splits: Splits,
    settings: Plain<ComponentSettings>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = with_folds(py, &sample, &splits, runner, |source, folds, context| {
        settings.0.fit(&SplitMoments::of(source, folds, context)?, context)
    })?;
    let fields = PyDict::new(py);
    fields.set_item("loadings", array(py, fit.loadings, &[fit.n_components, fit.coefficients.len()])?)?;
    fields.set_item("intercept", fit.intercept)?;
    set_arrays!(fields, fit, [coefficients, variance_shares, deviations, r2, cv_errors]);
    Ok(fields)
}
