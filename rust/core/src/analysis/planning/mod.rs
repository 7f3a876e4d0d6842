//! Which runs to make, and what they can detect.

mod arrays;
mod exchange;
mod information;
mod posterior;
mod power;
mod problem;
mod refits;
mod search;
mod sensitivity;

pub use posterior::Outcomes;
pub use power::Simulation;
pub use problem::{Group, Problem};
pub use search::optimal_runs;
pub use sensitivity::{SensitivityTest, next_shots};
