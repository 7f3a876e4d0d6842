//! An ensemble taken apart, for writing it in another language.

use glassfit_core::predictor::ensemble;
use pyo3::prelude::*;

use crate::convert::raise;
use crate::ensemble::TreeEnsemble;

type Members = Vec<(usize, TreeEnsemble)>;

/// The base, the scale, and each tree as a model of its own with the first output that it adds to.
#[pyfunction]
pub fn ensemble_members(model: &TreeEnsemble) -> PyResult<(Vec<f64>, f64, Members)> {
    let model = model.model();
    let members = model.members().iter().map(|member| {
        let alone = ensemble::TreeEnsemble::mean_of(model.n_columns(), vec![member.tree.clone()]);
        Ok((member.first_output, alone.map_err(raise)?.into()))
    });
    Ok((model.base().to_vec(), model.scale(), members.collect::<PyResult<_>>()?))
}
