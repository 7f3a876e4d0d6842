//! How well probabilities rank cases.

use glassfit_core::analysis::ranking::{self, Ranking};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::raise;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// The area, each class's weight and squared influences, the curve, and each row's influence if wanted.
type Ranked<'py> = (f64, [f64; 2], [f64; 2], [Vector<'py>; 3], Vector<'py>);

#[pyfunction]
pub fn rank_cases<'py>(
    probabilities: PyReadonlyArray1<'py, f64>,
    are_positive: PyReadonlyArray1<bool>,
    weights: PyReadonlyArray1<f64>,
    are_frequencies: bool,
    wants_influences: bool,
) -> PyResult<Ranked<'py>> {
    let (py, mut influences) = (probabilities.py(), Vec::new());
    let (probabilities, are_positive, weights) =
        (probabilities.as_slice()?, are_positive.as_slice()?, weights.as_slice()?);
    let keep = |influence| influences.extend(wants_influences.then_some(influence));
    let ranking =
        py.detach(|| ranking::rank_cases(probabilities, are_positive, weights, are_frequencies, keep));
    let Ranking { auc, weights, squares, thresholds, rates: [false_alarms, hits] } =
        ranking.map_err(raise)?;
    influences.reverse();
    let curve = [thresholds, false_alarms, hits].map(|values| values.into_pyarray(py));
    Ok((auc, weights, squares, curve, influences.into_pyarray(py)))
}
