//! Questions about a sum of trees over a whole grid.

use glassfit_core::analysis::proof::{self, Budget, Candidates, Fall, Goal, Point, Score};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::additive::Additive;
use crate::convert::{Plain, raise};
use crate::ensemble::TreeEnsemble;
use crate::rules::RuleSet;
use crate::runner::Runner;

#[pyfunction]
pub fn thresholds<'py>(py: Python<'py>, model: &TreeEnsemble) -> Vec<Bound<'py, PyArray1<f64>>> {
    let all = py.detach(|| proof::thresholds(model.model()));
    all.into_iter().map(|column| column.into_pyarray(py)).collect()
}

#[pyfunction]
pub fn additive_trees(model: &Additive, candidates: Vec<Vec<f64>>) -> PyResult<TreeEnsemble> {
    proof::trees_of(&model.0, &candidates).map(TreeEnsemble::from).map_err(raise)
}

#[pyfunction]
pub fn rule_trees(model: &RuleSet, grid: Vec<Vec<f64>>) -> PyResult<TreeEnsemble> {
    proof::trees_of_rules(&model.0, &grid).map(TreeEnsemble::from).map_err(raise)
}

/// A model on a grid. `weights` make a score of its outputs, and `seconds` limits a search.
#[pyclass(frozen, module = "glassfit._core")]
pub struct Grid {
    model: Py<TreeEnsemble>,
    grid: proof::Grid,
    runner: Py<Runner>,
}

impl Grid {
    fn score<'a>(&'a self, weights: &'a [f64]) -> Score<'a> {
        Score { model: self.model.get().model(), weights }
    }
}

#[pymethods]
impl Grid {
    #[new]
    fn new(model: Py<TreeEnsemble>, columns: Plain<Vec<Candidates>>, runner: Py<Runner>) -> PyResult<Self> {
        Ok(Self { model, grid: proof::Grid::new(columns.0).map_err(raise)?, runner })
    }

    /// For each score, its best point, its bound and whether that is attained.
    fn maxima(
        &self,
        py: Python,
        scores: Vec<Vec<f64>>,
        seconds: Option<f64>,
    ) -> PyResult<Vec<(Point, f64, bool)>> {
        self.runner.get().run(py, |context| {
            let turns = scores.len().div_ceil(context.threads()) as f64;
            context.map(&scores, |weights| {
                let budget = Budget::new(seconds.map(|seconds| seconds / turns), context);
                proof::maximum(self.score(weights), &self.grid, budget)
                    .map(|top| (top.point, top.bound, top.is_exact))
            })
        })
    }

    /// The point before a fall, and whether the search was complete.
    fn find_fall(
        &self,
        py: Python,
        weights: Vec<f64>,
        column: usize,
        seconds: Option<f64>,
    ) -> PyResult<(Option<Point>, bool)> {
        let job = |context: &_| {
            proof::find_fall(self.score(&weights), &self.grid, column, Budget::new(seconds, context))
        };
        Ok(match self.runner.get().run(py, job)? {
            Fall::Found(point) => (Some(point), true),
            other => (None, other == Fall::Never),
        })
    }

    /// The cheapest point at which each score reaches its floor, and whether that is proved.
    fn nearest(
        &self,
        py: Python,
        goals: Vec<(Vec<f64>, f64)>,
        costs: Vec<Vec<f64>>,
        seconds: Option<f64>,
    ) -> PyResult<(Option<Point>, bool)> {
        let goals: Vec<_> =
            goals.iter().map(|(weights, floor)| Goal { score: self.score(weights), floor: *floor }).collect();
        let job = |context: &_| proof::nearest(&goals, &self.grid, &costs, Budget::new(seconds, context));
        self.runner.get().run(py, job).map(|found| (found.point, found.is_proved))
    }
}
