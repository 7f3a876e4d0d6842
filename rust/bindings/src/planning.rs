//! Optimal runs, simulated power, and the shots of a sensitivity test.

use glassfit_core::analysis::planning::{self, Group, Outcomes, Problem, SensitivityTest, Simulation};
use glassfit_core::family::Family;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Plain, Vector, row_major};
use crate::runner::Runner;

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type GivenGroup<'py> = (Vec<usize>, Matrix<'py>, Vec<u32>, Vec<u32>, Vec<usize>);

#[pyfunction]
pub fn optimal_runs(
    py: Python,
    groups: Vec<GivenGroup>,
    matrices: (Matrix, Matrix, Option<Matrix>),
    sizes: Vec<usize>,
    effort: f64,
    seed: u64,
    runner: &Runner,
) -> PyResult<Option<Vec<usize>>> {
    let (base, prior, moments) = &matrices;
    let group = |(terms, table, hard, easy, coarse)| {
        Ok(Group { terms, table: row_major(&table)?.to_vec(), hard, easy, coarse })
    };
    let problem = Problem {
        groups: groups.into_iter().map(group).collect::<PyResult<_>>()?,
        n_terms: base.shape()[1],
        base: row_major(base)?,
        prior: row_major(prior)?,
        moments: moments.as_ref().map(row_major).transpose()?,
        strata: sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect(),
    };
    runner.run(py, |context| planning::optimal_runs(&problem, effort, seed, context))
}

#[pyfunction]
pub fn simulate_tests<'py>(
    py: Python<'py>,
    distribution: (Plain<Family>, f64, f64),
    runs: (Matrix, Vec<usize>, Vector),
    n_tested: usize,
    n_tests: usize,
    seed: u64,
    runner: &Runner,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let ((Plain(family), dispersion, trials), (terms, copies, means)) = (distribution, &runs);
    let (terms, means) = (row_major(terms)?, means.as_slice()?);
    let simulation = Simulation { family, dispersion, trials, terms, n_tested, copies, means };
    Ok(runner.run(py, |context| simulation.statistics(n_tests, seed, context))?.into_pyarray(py))
}

#[pyfunction]
pub fn next_shots(
    py: Python,
    made: (Matrix, Vector, Vector),
    candidates: (Matrix, usize, Vec<bool>),
    goal: (Plain<Family>, f64, Option<bool>),
    n_shots: usize,
    seed: u64,
    runner: &Runner,
) -> PyResult<Vec<usize>> {
    let (Plain(family), probability, is_increasing) = goal;
    let outcomes = Outcomes {
        family,
        terms: row_major(&made.0)?,
        n_terms: made.0.shape()[0],
        shares: made.1.as_slice()?,
        trials: made.2.as_slice()?,
        is_increasing,
    };
    let (n_stimuli, is_allowed, candidates) = (candidates.1, &candidates.2, row_major(&candidates.0)?);
    let test = SensitivityTest { outcomes, probability, candidates, n_stimuli, is_allowed };
    runner.run(py, |context| planning::next_shots(&test, n_shots, seed, context))
}
