//! Sharing steps of a few microseconds among threads.
//!
//! An idle thread of the pool soon sleeps, and waking it takes as long as such a step. For a job made
//! of many, the idle threads therefore poll for work, as do those that wait for the other half of a step.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Polling ends after this long in vain, so that no thread can hold up another for longer.
const PATIENCE: Duration = Duration::from_micros(300);

thread_local! {
    /// Whether this thread runs such a job, or polls for one's steps.
    static IS_AWAKE: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread until it is dropped.
struct Awake;

impl Awake {
    /// None if the thread is marked already.
    fn enter() -> Option<Self> {
        (!IS_AWAKE.replace(true)).then(|| Self)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        IS_AWAKE.set(false);
    }
}

pub(super) fn is_awake() -> bool {
    IS_AWAKE.get()
}

/// Runs `job` while up to `n_helpers` idle threads poll for its steps.
pub(super) fn with_helpers(n_helpers: usize, job: &mut dyn FnMut()) {
    let (_awake, owner) = (Awake::enter(), rayon::current_thread_index());
    for _ in 0..n_helpers {
        rayon::spawn(move || {
            if rayon::current_thread_index() != owner {
                poll();
            }
        });
    }
    job();
}

/// It goes on after the job, for the next one may follow at once.
fn poll() {
    let Some(_awake) = Awake::enter() else { return };
    let mut last_work = Instant::now();
    while last_work.elapsed() < PATIENCE {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            last_work = Instant::now();
        }
    }
}

/// As [`rayon::join`], but polls while another thread finishes `second`.
pub(super) fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    const WAITING: u8 = 0;
    const RUNNING: u8 = 1;
    const DONE: u8 = 2;
    let stage = AtomicU8::new(WAITING);
    let first_and_wait = || {
        first();
        if stage.load(Relaxed) != WAITING {
            let start = Instant::now();
            while stage.load(Relaxed) == RUNNING && start.elapsed() < PATIENCE {
                std::hint::spin_loop();
            }
            // The pool learns of the end a moment later.
            (0..16).for_each(|_| std::hint::spin_loop());
        }
    };
    rayon::join(first_and_wait, || {
        stage.store(RUNNING, Relaxed);
        second();
        stage.store(DONE, Relaxed);
    });
}

pub(super) fn for_each(tasks: std::ops::Range<usize>, task: &(dyn Fn(usize) + Sync)) {
    let middle = tasks.start + tasks.len() / 2;
    match tasks.len() {
        0 | 1 => tasks.for_each(task),
        _ => join(&mut || for_each(tasks.start..middle, task), &mut || for_each(middle..tasks.end, task)),
    }
}
