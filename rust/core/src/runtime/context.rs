//! What a running job may ask of the runtime.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;

use super::awake;
use crate::{Error, Result};

const RAN: &str = "every task has run";
/// Operations that take about a twentieth of a second.
const LONG_WORK: f64 = 1e9;
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// All parallel work goes through this, so that no job can reach rayon's global pool, which a fork breaks.
///
/// Results come back in task order. A job whose tasks depend on the data's shape alone therefore
/// gives the same bits at any thread count.
#[derive(Debug, Default)]
pub struct Context {
    threads: usize,
    cancelled: AtomicBool,
    done: AtomicU64,
    planned: AtomicU64,
}

impl Context {
    /// Runs everything on the calling thread.
    pub fn serial() -> Self {
        Self::with_threads(1)
    }

    pub(super) fn with_threads(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    /// For sizing scratch space and schedules. Results must not depend on it.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Fails once the caller has cancelled. Long loops call this several times a second.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.cancelled.load(Relaxed) {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }

    pub(super) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Announces further steps of work, in any unit that [`Self::advance`] then counts off.
    pub fn plan(&self, steps: usize) {
        self.planned.fetch_add(steps as u64, Relaxed);
    }

    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps as u64, Relaxed);
    }

    pub(super) fn progress(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.planned.load(Relaxed))
    }

    /// Runs `task` on every item, and checks for cancellation before each.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let checked = |item| self.check().and_then(|()| task(item));
        let checked: &(dyn Fn(I) -> Result<T> + Sync) = &checked;
        let mut results = Vec::new();
        if self.threads == 1 {
            for item in items {
                results.push(checked(item)?);
            }
            return Ok(results);
        }
        let mut slots = Vec::new();
        for item in items {
            slots.push(Mutex::new((Some(item), None)));
        }
        in_parallel(slots.len(), &|at| {
            let (item, result) = &mut *slots[at].lock().unwrap_or_else(PoisonError::into_inner);
            *result = item.take().map(checked);
        });
        for slot in slots {
            results.push(slot.into_inner().unwrap_or_else(PoisonError::into_inner).1.expect(RAN)?);
        }
        Ok(results)
    }

    /// As [`Self::map`], for a task that has no result and cannot fail.
    pub fn for_each<I: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) + Sync,
    ) -> Result<()> {
        let run = |item| {
            task(item);
            Ok(())
        };
        self.map(items, run).map(drop)
    }

    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let (mut first, mut second, mut a, mut b) = (Some(first), Some(second), None, None);
        self.both(&mut || a = first.take().map(|task| task()), &mut || b = second.take().map(|task| task()));
        (a.expect(RAN), b.expect(RAN))
    }

    #[inline(never)]
    fn both(&self, first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
        match self.threads {
            1 => (first(), second()),
            _ if awake::is_awake() => (awake::join(first, second), ()),
            _ => rayon::join(first, second),
        };
    }

    /// For a job that shares many very short steps among up to `width` threads.
    pub fn in_short_steps<T>(&self, width: usize, job: impl FnOnce() -> T) -> T {
        let n_helpers = width.min(self.threads).saturating_sub(1);
        if n_helpers == 0 {
            return job();
        }
        let (mut job, mut result) = (Some(job), None);
        awake::with_helpers(n_helpers, &mut || result = job.take().map(|job| job()));
        result.expect(RAN)
    }

    /// For a library's routine of about `work` operations, which cannot look for cancellation. A
    /// long one gets a thread of its own, and a cancelled job leaves it to finish there and discards the
    /// result.
    pub fn outwait<T: Send + 'static>(
        &self,
        work: f64,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if work < LONG_WORK {
            return Ok(call());
        }
        let (sender, answer) = mpsc::channel();
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(call())))
            .map_err(|cause| Error::TooLarge(format!("no further thread can start: {cause}")))?;
        loop {
            match answer.recv_timeout(WATCH_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => self.check()?,
                ended => return Ok(ended.expect(RAN)),
            }
        }
    }

    /// Cuts `range` in halves down to at most `grain` items, and merges the parts' results along
    /// that fixed tree. Only a few partial results a thread are alive at once.
    pub fn reduce<T: Send>(
        &self,
        range: Range<usize>,
        grain: usize,
        part: &(impl Fn(Range<usize>) -> Result<T> + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T> {
        if range.len() <= grain.max(1) {
            self.check()?;
            return part(range);
        }
        let middle = range.start + range.len() / 2;
        let (first, second) = self.join(
            || self.reduce(range.start..middle, grain, part, merge),
            || self.reduce(middle..range.end, grain, part, merge),
        );
        Ok(merge(first?, second?))
    }
}

/// Tasks reach rayon only as trait objects. Its generic code, compiled anew for each caller, would
/// be half of the library.
#[inline(never)]
fn in_parallel(n_tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    match awake::is_awake() {
        true => awake::for_each(0..n_tasks, task),
        false => (0..n_tasks).into_par_iter().with_max_len(1).for_each(task),
    }
}

/// Consecutive ranges of at most `size` items that cover `range`.
pub fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}
