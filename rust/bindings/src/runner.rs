//! Running the core without the GIL, with Ctrl-C and progress.

use glassfit_core::Result;
use glassfit_core::runtime::{Context, simd, supervise, thread_count};
use pyo3::prelude::*;

use crate::convert::raise;

/// Below this many simple operations, waking the pool costs more than it saves.
pub const INLINE_WORK: usize = 200_000;

#[pyfunction]
pub fn instruction_set() -> &'static str {
    simd::instruction_set()
}

#[pyclass(frozen, module = "glassfit._core")]
pub struct Runner {
    n_jobs: Option<i64>,
    on_progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Runner {
    #[new]
    #[pyo3(signature = (n_jobs=None, on_progress=None))]
    fn new(n_jobs: Option<i64>, on_progress: Option<Py<PyAny>>) -> Self {
        Self { n_jobs, on_progress }
    }
}

impl Runner {
    /// Runs `job` on the pool. This thread only takes the GIL to look for signals and to report.
    pub fn run<T: Send>(&self, py: Python, job: impl FnOnce(&Context) -> Result<T> + Send) -> PyResult<T> {
        let mut interruption = None;
        let watch = |done, planned| {
            interruption = Python::attach(|py| self.attend(py, done, planned)).err();
            interruption.is_none()
        };
        // Read with the GIL held, because Python changes the environment only under it.
        let threads = thread_count(self.n_jobs);
        let result = py.detach(|| supervise(threads, watch, job));
        interruption.map_or_else(|| result.map_err(raise), Err)
    }

    /// As [`Self::run`], but a job of little `work` (in simple operations) runs on this thread.
    pub fn run_sized<T: Send>(
        &self,
        py: Python,
        work: usize,
        job: impl FnOnce(&Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        match work < INLINE_WORK {
            true => job(&Context::serial()).map_err(raise),
            false => self.run(py, job),
        }
    }

    fn attend(&self, py: Python, done: u64, planned: u64) -> PyResult<()> {
        py.check_signals()?;
        if let Some(on_progress) = &self.on_progress {
            on_progress.call1(py, (done, planned))?;
        }
        Ok(())
    }
}
