//! When a search must stop.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::runtime::{Context, Deadline};

pub struct Clock<'a> {
    context: &'a Context,
    deadline: Deadline,
    stopped: AtomicBool,
}

impl<'a> Clock<'a> {
    pub fn start(seconds: Option<f64>, context: &'a Context) -> Self {
        Self { context, deadline: Deadline::after(seconds), stopped: AtomicBool::new(false) }
    }

    /// Whether time is up or the caller has cancelled.
    pub fn has_stopped(&self) -> bool {
        if self.context.check().is_err() || self.deadline.has_passed() {
            self.stopped.store(true, SeqCst);
        }
        self.has_cut_short()
    }

    /// Whether any work has been told to stop.
    pub fn has_cut_short(&self) -> bool {
        self.stopped.load(SeqCst)
    }
}
