//! Fits whose passes over the rows go through a Python function.

use std::sync::OnceLock;

use glassfit_core::models::boosting;
use glassfit_core::models::linear::generalised;
use glassfit_core::{Error, Result};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::raise;

pub struct Asked<'a> {
    ask: &'a Py<PyAny>,
    failure: OnceLock<PyErr>,
}

impl Asked<'_> {
    fn call<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.ask.bind(py))).map_err(|failure| {
            self.failure.get_or_init(|| failure);
            Error::Cancelled
        })
    }
}

impl generalised::Batches for Asked<'_> {
    fn ask(&self, question: &[u8], take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.call(|ask| {
            for answer in ask.call1((question,))?.try_iter()? {
                take(answer?.extract()?).map_err(raise)?;
            }
            Ok(())
        })
    }
}

impl boosting::Transport for Asked<'_> {
    fn ask(&self, questions: &[Vec<u8>]) -> Result<Vec<boosting::Answer>> {
        self.call(|ask| {
            let answers: Vec<Option<PyReadonlyArray1<f64>>> = ask.call1((questions,))?.extract()?;
            Ok(answers.iter().map(|sums| sums.as_ref().map(|sums| sums.as_array().to_vec())).collect())
        })
    }
}

/// Runs `job` on this thread, which leaves the pool to the batches, and passes on what `ask` raises.
pub fn asking<T: Send>(
    py: Python,
    ask: &Py<PyAny>,
    job: impl FnOnce(&Asked) -> Result<T> + Send,
) -> PyResult<T> {
    let asked = Asked { ask, failure: OnceLock::new() };
    let result = py.detach(|| job(&asked));
    asked.failure.into_inner().map_or_else(|| result.map_err(raise), Err)
}
