//! The extension module `glassfit._core`: one call an operation, and no mathematics.

mod additive;
mod asking;
mod boosting;
mod convert;
mod ensemble;
mod family;
mod forest;
mod generalised;
mod large;
mod least_squares;
mod linear;
mod members;
mod neural;
mod optimal;
mod penalised;
mod proof;
mod runner;
mod selection;
mod table;
mod tree;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<runner::Runner>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<table::Sample>()?;
    family::register(module)?;
    linear::register(module)?;
    ensemble::register(module)?;
    members::register(module)?;
    additive::register(module)?;
    neural::register(module)?;
    optimal::register(module)?;
    proof::register(module)?;
    least_squares::register(module)?;
    large::register(module)?;
    generalised::register(module)?;
    penalised::register(module)?;
    selection::register(module)?;
    tree::register(module)?;
    forest::register(module)?;
    boosting::register(module)?;
    Ok(())
}
