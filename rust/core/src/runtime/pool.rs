//! Thread pools that survive a fork, and the wait that keeps a job interruptible.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::context::{Context, WATCH_INTERVAL};
use crate::{Error, Result};

const STACK_BYTES: usize = 16 << 20;
/// Pools of other sizes beyond this number are retired, oldest first.
const KEPT_POOLS: usize = 4;
const MOST_THREADS: usize = 512;

struct Pools {
    process: u32,
    by_size: Mutex<Vec<Arc<ThreadPool>>>,
}

static POOLS: AtomicPtr<Pools> = AtomicPtr::new(std::ptr::null_mut());

/// A forked child inherits pools without their threads, and perhaps a held lock. It leaks them.
fn pools_of_this_process() -> &'static Pools {
    let process = std::process::id();
    loop {
        let known = POOLS.load(Ordering::Acquire);
        // SAFETY: the pointer is null or comes from `Box::into_raw` below, and is never freed.
        if let Some(pools) = unsafe { known.as_ref() }
            && pools.process == process
        {
            return pools;
        }
        let by_size = Mutex::default();
        let fresh = Box::into_raw(Box::new(Pools { process, by_size }));
        let _ = POOLS.compare_exchange(known, fresh, Ordering::AcqRel, Ordering::Acquire);
    }
}

fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    let lock = pools_of_this_process().by_size.lock();
    let mut pools = lock.unwrap_or_else(|poisoned| poisoned.into_inner());
    if let Some(pool) = pools.iter().find(|p| p.current_num_threads() == threads) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(|index| format!("glassfit-{index}"))
        .build()
        .map_err(|cause| Error::Invalid(format!("n_jobs={threads} cannot start: {cause}")))?;
    if pools.len() == KEPT_POOLS {
        pools.remove(0);
    }
    let pool = Arc::new(pool);
    pools.push(pool.clone());
    Ok(pool)
}

/// The threads that `n_jobs` asks for: `None` and -1 are all usable cores, -2 all but one.
///
/// Usable cores follow the affinity mask, the container's quota and `OMP_NUM_THREADS`, which is
/// how joblib shares cores among its worker processes.
pub fn thread_count(n_jobs: Option<i64>) -> usize {
    let n_jobs = n_jobs.unwrap_or(-1);
    if n_jobs > 0 {
        return (n_jobs as usize).min(MOST_THREADS);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let limit = std::env::var("OMP_NUM_THREADS").ok();
    let limit = limit.and_then(|text| text.trim().parse::<usize>().ok());
    let usable = limit.filter(|&n| n > 0).map_or(cores, |n| n.min(cores));
    (usable as i64 + 1 + n_jobs.min(-1)).max(1) as usize
}

/// Runs `job` on a pool while the calling thread waits. Every 50 ms `watch` gets the steps done
/// and planned; the job is cancelled when it answers `false`.
pub fn supervise<T: Send>(
    threads: usize,
    mut watch: impl FnMut(u64, u64) -> bool,
    job: impl FnOnce(&Context) -> Result<T> + Send,
) -> Result<T> {
    let (mut job, mut result) = (Some(job), None);
    run_watched(threads, &mut watch, &mut |context| result = job.take().map(|job| job(context)))?;
    result.unwrap_or(Err(Error::Cancelled))
}

#[inline(never)]
fn run_watched(
    threads: usize,
    watch: &mut dyn FnMut(u64, u64) -> bool,
    job: &mut (dyn FnMut(&Context) + Send),
) -> Result<()> {
    let context = &Context::with_threads(threads);
    let (running, ended) = mpsc::channel::<()>();
    pool(threads)?.in_place_scope(|scope| {
        scope.spawn(move |_| {
            // Dropped when the job returns, or panics, which the scope passes on.
            let _running = running;
            job(context);
        });
        while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let (done, planned) = context.progress();
            if context.check().is_ok() && !watch(done, planned) {
                context.cancel();
            }
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_have_the_same_bits_at_any_thread_count() {
        let harmonic = |threads| {
            let part = |range: std::ops::Range<usize>| Ok(range.map(|i| 1.0 / i as f64).sum());
            let job = |context: &Context| context.reduce(1..100_000, 700, &part, &|a: f64, b| a + b);
            supervise(threads, |_, _| true, job).unwrap().to_bits()
        };
        assert!((2..8).all(|threads| harmonic(threads) == harmonic(1)));
    }

    #[test]
    fn the_watcher_sees_progress_and_can_cancel() {
        let endless = |context: &Context| -> Result<()> {
            context.plan(10);
            context.advance(3);
            loop {
                context.check()?;
            }
        };
        let outcome = supervise(2, |done, planned| (done, planned) != (3, 10), endless);
        assert_eq!(outcome, Err(Error::Cancelled));
    }

    #[test]
    fn a_cancelled_job_does_not_wait_for_a_library() {
        let (_held, never) = mpsc::channel::<()>();
        let stuck = |context: &Context| context.outwait(f64::MAX, move || never.recv());
        assert_eq!(supervise(1, |_, _| false, stuck), Err(Error::Cancelled));
        assert_eq!(Context::serial().outwait(f64::MAX, || 7), Ok(7));
    }
}
