//! Refusing a request that cannot fit, before the system kills the process for it.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System, get_current_pid};

use crate::{Error, Result};

/// Smaller requests are granted without asking the system.
const ALWAYS_GRANTED: f64 = (256u64 << 20) as f64;
const GIGABYTE: f64 = 1e9;

/// The least of the bytes that the machine, its container and the control group of this process have.
/// Slurm and systemd limit a job through the last. sysinfo lifts the soft limit on open files to read it.
pub fn memory_limit() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    let of_process = get_current_pid().ok().and_then(|pid| {
        let refresh = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh);
        system.process(pid)?.cgroup_limits()
    });
    let groups = [system.cgroup_limits(), of_process].into_iter().flatten();
    Some(groups.map(|limits| limits.total_memory).fold(machine, u64::min))
}

/// Fails, with the numbers, if `purpose` needs more bytes than the machine or its container has, or
/// than the process may take. `bytes` is a float so that a product of sizes cannot overflow.
pub fn ensure_memory(bytes: f64, purpose: &str) -> Result<()> {
    if bytes <= ALWAYS_GRANTED {
        return Ok(());
    }
    let obstacle = match memory_limit() {
        Some(limit) if bytes > limit as f64 => format!("this machine has {:.1} GB", limit as f64 / GIGABYTE),
        _ if !can_reserve(bytes as usize) => "the system grants this process less".to_owned(),
        _ => return Ok(()),
    };
    Err(Error::TooLarge(format!("{purpose} needs {:.1} GB of memory, and {obstacle}", bytes / GIGABYTE)))
}

/// Under a limit on its addresses, such as `ulimit -v`, an allocation that fails aborts the process.
/// Addresses that are never touched cost nothing.
fn can_reserve(bytes: usize) -> bool {
    let mut room = Vec::<u8>::new();
    let is_granted = room.try_reserve_exact(bytes).is_ok();
    std::hint::black_box(&mut room);
    is_granted
}

/// A zeroed matrix whose size the user's input decides.
pub fn zeros(n_rows: usize, n_columns: usize, purpose: &str) -> Result<Vec<f64>> {
    let bytes = n_rows as f64 * n_columns as f64 * 8.0;
    if bytes > ALWAYS_GRANTED {
        ensure_memory(bytes, &format!("{purpose} ({n_rows} × {n_columns})"))?;
    }
    Ok(vec![0.0; n_rows * n_columns])
}
