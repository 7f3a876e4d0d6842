//! Bagging and random forests.

use glassfit_core::models::trees::forest::{self, Fit, ForestSettings, Merger};
use glassfit_core::persist::Saved;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::convert::{Plain, array, optional, raise};
use crate::ensemble::TreeEnsemble;
use crate::runner::Runner;
use crate::table::Sample;

/// A forest, and what was measured while it grew.
type Measured<'py> = (TreeEnsemble, Bound<'py, PyDict>);

#[pyfunction]
pub fn fit_forest<'py>(
    py: Python<'py>,
    sample: &Sample,
    clusters: Option<PyReadonlyArray1<u32>>,
    settings: Plain<ForestSettings>,
    runner: &Runner,
) -> PyResult<Measured<'py>> {
    let (sample, settings) = (sample.view(), &settings.0);
    let clusters = optional(&clusters)?;
    let fit = |context: &_| {
        forest::shrink(forest::fit(sample, clusters, settings, context)?, sample, settings.task)
    };
    measured(py, runner.run(py, fit)?)
}

/// Some of a forest's trees, packed for [`merge_forest_parts`].
#[pyfunction]
pub fn grow_forest_part(
    py: Python,
    sample: &Sample,
    clusters: Option<PyReadonlyArray1<u32>>,
    settings: Plain<ForestSettings>,
    runner: &Runner,
) -> PyResult<Vec<u8>> {
    let clusters = optional(&clusters)?;
    runner.run(py, |context| Ok(forest::fit(sample.view(), clusters, &settings.0, context)?.to_bytes()))
}

/// `parts` yields each in turn, with the rows that it grew on.
#[pyfunction]
pub fn merge_forest_parts<'py>(
    sample: &Sample,
    settings: Plain<ForestSettings>,
    parts: Bound<'py, PyAny>,
) -> PyResult<Measured<'py>> {
    let mut merger = Merger::new(sample.view(), &settings.0).map_err(raise)?;
    for part in parts.try_iter()? {
        let (packed, rows): (Bound<PyBytes>, PyReadonlyArray1<u32>) = part?.extract()?;
        merger.add(Fit::from_bytes(packed.as_bytes()).map_err(raise)?, rows.as_slice()?).map_err(raise)?;
    }
    let fit = merger.finish().and_then(|fit| forest::shrink(fit, sample.view(), settings.0.task));
    measured(parts.py(), fit.map_err(raise)?)
}

fn measured(py: Python<'_>, fit: Fit) -> PyResult<Measured<'_>> {
    let (errors, rises, measures) = (&fit.oob_errors, &fit.permutation_rises, PyDict::new(py));
    let shape = [fit.oob_counts.len(), fit.model.n_outputs()];
    measures.set_item("prediction", array(py, fit.oob_prediction, &shape)?)?;
    measures
        .set_item("squared_error", PyArray1::from_iter(py, errors.iter().map(|errors| errors.squared)))?;
    measures.set_item("error_rate", PyArray1::from_iter(py, errors.iter().map(|errors| errors.wrong)))?;
    measures.set_item("impurity_share", fit.impurity_shares.into_pyarray(py))?;
    measures.set_item("rise", PyArray1::from_iter(py, rises.iter().map(|&(mean, _)| mean)))?;
    measures.set_item("rise_std", PyArray1::from_iter(py, rises.iter().map(|&(_, deviation)| deviation)))?;
    Ok((fit.model.into(), measures))
}
