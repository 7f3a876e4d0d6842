//! Asking for memory ahead of its use. Any address will do, since nothing is read.

/// Starts to load an address into the nearest cache, without waiting for it.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    fetch::<true, T>(address);
}

/// As [`prefetch`], but only as far as the second cache, which leaves the first to the work at hand.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    fetch::<false, T>(address);
}

#[inline(always)]
fn fetch<const NEAR: bool, T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match NEAR {
            true => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
