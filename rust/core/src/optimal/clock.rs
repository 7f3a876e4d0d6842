//! When a search must stop.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::runtime::Context;

pub struct Clock<'a> {
    context: &'a Context,
    deadline: Option<Instant>,
    stopped: AtomicBool,
}

impl<'a> Clock<'a> {
    pub fn start(seconds: Option<f64>, context: &'a Context) -> Self {
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        Self { context, deadline, stopped: AtomicBool::new(false) }
    }

    /// Whether time is up or the caller has cancelled.
    pub fn has_stopped(&self) -> bool {
        if self.context.check().is_err() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stopped.store(true, SeqCst);
        }
        self.has_cut_short()
    }

    /// Whether any work has been told to stop.
    pub fn has_cut_short(&self) -> bool {
        self.stopped.load(SeqCst)
    }
}
