//! The time limit of a search.

use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// Without `seconds`, or with more than the clock can hold, it never passes.
    pub fn after(seconds: Option<f64>) -> Self {
        let allowed = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        Self(allowed.and_then(|allowed| Instant::now().checked_add(allowed)))
    }

    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|end| Instant::now() >= end)
    }
}
