//! Threads, cancellation, time limits, progress, memory, seeds and vector instructions.

mod awake;
mod context;
mod deadline;
mod memory;
mod pool;
mod prefetch;
mod random;
pub mod simd;

pub use context::{Context, chunks};
pub use deadline::Deadline;
pub use memory::{ensure_memory, memory_limit, zeros};
pub use pool::{supervise, thread_count};
pub use prefetch::{prefetch, prefetch_far};
pub use random::{Generator, generator};
