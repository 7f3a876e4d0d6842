//! Refusing a request that cannot fit, before the system kills the process for it.

use sysinfo::{MemoryRefreshKind, System};

use crate::{Error, Result};

/// Smaller requests are granted without asking the system.
const ALWAYS_GRANTED: f64 = (256u64 << 20) as f64;
const GIGABYTE: f64 = 1e9;

/// The bytes that the machine or its container has; 0 if that is unknown.
pub fn memory_limit() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

/// Fails, with the numbers, if `purpose` needs more bytes than the machine or its container has.
/// `bytes` is a float so that a product of sizes cannot overflow.
pub fn ensure_memory(bytes: f64, purpose: &str) -> Result<()> {
    if bytes <= ALWAYS_GRANTED {
        return Ok(());
    }
    let limit = memory_limit();
    if limit == 0 || bytes <= limit as f64 {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "{purpose} needs {:.1} GB of memory, and this machine has {:.1} GB",
        bytes / GIGABYTE,
        limit as f64 / GIGABYTE
    )))
}

/// A zeroed matrix whose size the user's input decides.
pub fn zeros(n_rows: usize, n_columns: usize, purpose: &str) -> Result<Vec<f64>> {
    let bytes = n_rows as f64 * n_columns as f64 * 8.0;
    if bytes > ALWAYS_GRANTED {
        ensure_memory(bytes, &format!("{purpose} ({n_rows} × {n_columns})"))?;
    }
    Ok(vec![0.0; n_rows * n_columns])
}
