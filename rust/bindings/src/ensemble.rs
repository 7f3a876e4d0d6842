//! The fitted object of every tree model.

use glassfit_core::data::all_finite;
use glassfit_core::persist::Saved;
use glassfit_core::predictor::ensemble;
use glassfit_core::runtime::Context;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, array, raise};
use crate::runner::{INLINE_WORK, Runner};
use crate::table::Table;

/// Simple operations to take one row through one tree, and to explain it there.
const WALK_WORK: usize = 16;
const SHAPLEY_WORK: usize = 10_000;

#[pyclass(frozen, module = "glassfit._core")]
pub struct TreeEnsemble(ensemble::TreeEnsemble);

impl From<ensemble::TreeEnsemble> for TreeEnsemble {
    fn from(model: ensemble::TreeEnsemble) -> Self {
        Self(model)
    }
}

impl TreeEnsemble {
    pub fn model(&self) -> &ensemble::TreeEnsemble {
        &self.0
    }
}

#[pymethods]
impl TreeEnsemble {
    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        ensemble::TreeEnsemble::from_bytes(bytes).map(Self::from).map_err(raise)
    }

    /// No trees: the same outputs for every row.
    #[staticmethod]
    fn constant(n_columns: usize, outputs: Vec<f64>) -> PyResult<Self> {
        ensemble::TreeEnsemble::new(n_columns, outputs, 1.0, Vec::new()).map(Self::from).map_err(raise)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.members().len()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.members().iter().map(|member| member.tree.n_leaves()).sum()
    }

    #[getter]
    fn n_columns(&self) -> usize {
        self.0.n_columns()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.n_outputs()
    }

    fn using(&self, columns: Vec<usize>) -> Option<Self> {
        self.0.using(&columns).map(Self)
    }

    fn beside_pooled(&self, min_cover: f64) -> Option<Self> {
        self.0.beside_pooled(min_cover).map(Self)
    }

    fn unused_levels(&self, n_levels: Vec<usize>) -> Vec<Vec<usize>> {
        self.0.unused_levels(&n_levels)
    }

    /// Rows × outputs, from the trees `start..stop`. The base counts where `start` is 0.
    #[pyo3(signature = (table, runner, start=0, stop=None))]
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        runner: &Runner,
        start: usize,
        stop: Option<usize>,
    ) -> PyResult<Array<'py>> {
        let (table, trees) = (table.view(), start..stop.unwrap_or(self.n_trees()));
        let work = table.n_rows().saturating_mul(trees.len()).saturating_mul(WALK_WORK);
        let outputs = runner.run_sized(py, work, |context| self.0.predict_trees(table, trees, context))?;
        array(py, outputs, &[table.n_rows(), self.n_outputs()])
    }

    /// The one output for a few rows of a plain array or a table, in a single call, since making Python objects
    /// on the way would take most of the time. None if anything about them needs a closer look.
    fn predict_few<'py>(&self, py: Python<'py>, rows: Bound<PyAny>) -> Option<Bound<'py, PyArray1<f64>>> {
        if let Ok(matrix) = rows.cast_exact::<PyUntypedArray>()
            && matrix.shape().first() == Some(&1)
            && let Ok(matrix) = matrix.cast::<PyArray2<f64>>()
            // SAFETY: this thread keeps the GIL, and runs no Python, while it reads the row.
            && let Ok(row) = unsafe { matrix.as_slice() }
            && row.iter().fold(true, |all, cell| all & cell.is_finite())
            && let Some(output) = self.0.predict_row(row)
        {
            return Some(PyArray1::from_slice(py, &[output]));
        }
        let (lent, context) = (Table::in_place(rows.clone(), self.n_columns()), Context::serial());
        let table = lent.as_ref().or_else(|| rows.cast().ok().map(Bound::get))?;
        let work = table.view().n_rows().saturating_mul(self.n_trees() * WALK_WORK + self.n_columns());
        if self.n_outputs() != 1 || work >= INLINE_WORK || !all_finite(table.view(), &context).ok()? {
            return None;
        }
        Some(PyArray1::from_slice(py, &self.0.predict(table.view(), &context).ok()?))
    }

    /// Rows × columns × outputs, and each output's base value.
    fn shapley<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        runner: &Runner,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let table = table.view();
        let work = (table.n_rows() * self.n_trees()).saturating_mul(SHAPLEY_WORK);
        let (values, base) = runner.run_sized(py, work, |context| self.0.shapley(table, context))?;
        let shape = [table.n_rows(), self.n_columns(), self.n_outputs()];
        Ok((array(py, values, &shape)?, array(py, base, &shape[2..])?))
    }
}
