//! The families and links: their descriptions, and their functions on arrays.

use glassfit_core::data::Weights;
use glassfit_core::family;
use glassfit_core::solve::mixture::Mixtures;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::convert::{Plain, optional, raise};
use crate::runner::Runner;

type Given<'py> = PyReadonlyArray1<'py, f64>;
type Found<'py> = PyResult<Bound<'py, PyArray1<f64>>>;

#[pyfunction]
pub fn describe_families(py: Python) -> PyResult<Bound<PyAny>> {
    Ok(pythonize(py, &Vec::from_iter(family::Family::all()))?)
}

#[pyfunction]
pub fn describe_links(py: Python) -> PyResult<Bound<PyAny>> {
    Ok(pythonize(py, &family::Link::ALL.map(family::Link::description).to_vec())?)
}

fn map<'py>(values: Given<'py>, function: impl Fn(f64) -> f64) -> Found<'py> {
    Ok(Vec::from_iter(values.as_slice()?.iter().map(|&value| function(value))).into_pyarray(values.py()))
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Link(family::Link);

#[pymethods]
impl Link {
    #[new]
    fn new(name: Plain<family::Link>) -> Self {
        Self(name.0)
    }

    fn score<'py>(&self, means: Given<'py>) -> Found<'py> {
        map(means, |mean| self.0.score(mean))
    }

    fn mean<'py>(&self, scores: Given<'py>) -> Found<'py> {
        let mut means = scores.as_slice()?.to_vec();
        self.0.means(&mut means);
        Ok(means.into_pyarray(scores.py()))
    }

    /// 1 − mean, to full precision.
    fn complement<'py>(&self, scores: Given<'py>) -> Found<'py> {
        map(scores, |score| self.0.at(score).0.complement)
    }

    fn mean_slope<'py>(&self, scores: Given<'py>) -> Found<'py> {
        map(scores, |score| self.0.at(score).1)
    }
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Family(family::Family);

#[pymethods]
impl Family {
    #[new]
    fn new(specification: Plain<family::Family>) -> Self {
        Self(specification.0)
    }

    /// The valid targets, in words.
    #[getter]
    fn range(&self) -> String {
        self.0.description().targets.to_string()
    }

    #[getter]
    fn variance_power(&self) -> Option<f64> {
        self.0.variance_power()
    }

    #[getter]
    fn can_be_separated(&self) -> bool {
        self.0.can_be_separated()
    }

    fn allows<'py>(&self, targets: Given<'py>) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let range = self.0.description().targets;
        Ok(Vec::from_iter(targets.as_slice()?.iter().map(|&y| range.contains(y))).into_pyarray(targets.py()))
    }

    fn information<'py>(&self, scores: Given<'py>) -> Found<'py> {
        map(scores, |score| self.0.information(score).0)
    }

    fn variance<'py>(&self, means: Given<'py>) -> Found<'py> {
        map(means, |mean| self.0.variance(mean.into()))
    }

    fn deviance<'py>(&self, targets: Given<'py>, means: Given) -> Found<'py> {
        let rows = targets.as_slice()?.iter().zip(means.as_slice()?);
        Ok(Vec::from_iter(rows.map(|(&y, &mean)| self.0.deviance(y, mean.into()))).into_pyarray(targets.py()))
    }

    fn cdf<'py>(&self, values: Given<'py>, means: Given, dispersions: Given, trials: Given) -> Found<'py> {
        let rows = values.as_slice()?.iter().zip(means.as_slice()?);
        let rows = rows.zip(dispersions.as_slice()?.iter().zip(trials.as_slice()?));
        let chances = rows.map(|((&value, &mean), (&dispersion, &n))| self.0.cdf(value, mean, dispersion, n));
        Ok(Vec::from_iter(chances).into_pyarray(values.py()))
    }

    /// `mixtures` are the shares, means, dispersions and sizes.
    fn quantiles<'py>(
        &self,
        py: Python<'py>,
        mixtures: (Given, Given, Given, Given),
        probability: f64,
        runner: &Runner,
    ) -> Found<'py> {
        let mixtures = Mixtures {
            family: self.0,
            shares: mixtures.0.as_slice()?,
            means: mixtures.1.as_slice()?,
            dispersions: mixtures.2.as_slice()?,
            sizes: mixtures.3.as_slice()?,
        };
        let work = 500 * mixtures.means.len();
        Ok(runner.run_sized(py, work, |context| mixtures.quantiles(probability, context))?.into_pyarray(py))
    }

    fn gradient<'py>(&self, targets: Given<'py>, scores: Given) -> Found<'py> {
        let [mut values, mut gradients, mut hessians] = [(); 3].map(|()| vec![0.0; scores.as_array().len()]);
        self.0.derivatives(
            scores.as_slice()?,
            targets.as_slice()?,
            [&mut values, &mut gradients, &mut hessians],
        );
        Ok(gradients.into_pyarray(targets.py()))
    }

    fn estimate_shape(&self, targets: Given, means: Given, weights: Option<Given>) -> PyResult<Option<f64>> {
        let (targets, weights) = (targets.as_slice()?, Weights(optional(&weights)?));
        weights.check(targets.len()).map_err(raise)?;
        Ok(self.0.estimate_shape(targets, means.as_slice()?, weights).map_err(raise)?.shape())
    }
}
