//! Vector instructions chosen at run time, and the kernels that most models share.

use std::sync::LazyLock;

use pulp::{Arch, Simd};

/// The widest vector instructions of this processor, or AVX2 if `GLASSFIT_NO_AVX512` is set.
#[inline(always)]
pub fn instructions() -> Arch {
    static CHOSEN: LazyLock<Arch> = LazyLock::new(|| match Arch::new() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(wide) if std::env::var_os("GLASSFIT_NO_AVX512").is_some() => Arch::V3(*wide),
        widest => widest,
    });
    *CHOSEN
}

/// For kernels that are written for AVX-512 alone.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn avx512() -> Option<pulp::x86::V4> {
    if let Arch::V4(wide) = instructions() { Some(wide) } else { None }
}

/// For reports of timings.
pub fn instruction_set() -> &'static str {
    match instructions() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "NEON",
        _ => "no vector instructions",
    }
}

/// Whether [`instructions`] are those of AVX-512.
#[inline(always)]
pub fn has_widest_vectors() -> bool {
    match instructions() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => true,
        _ => false,
    }
}

/// Runs a `kernel` that is marked `#[inline(always)]`, compiled for [`instructions`].
#[inline(always)]
pub fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    instructions().dispatch(kernel)
}

/// Runs a closure compiled for [`instructions`]. It inlines the closure, but everything that the closure
/// calls must be marked `#[inline(always)]`: a call that is not inlined is compiled for the baseline processor.
macro_rules! vectorised_closure {
    ($($kernel:tt)+) => { $crate::runtime::simd::vectorised(#[inline(always)] $($kernel)+) };
}
pub(crate) use vectorised_closure as vectorised;

/// Runs `kernel` compiled for the instructions of `simd`.
#[inline(always)]
pub fn run_with<S: Simd, T>(simd: S, kernel: impl FnOnce(S) -> T) -> T {
    simd.vectorize(
        #[inline(always)]
        || kernel(simd),
    )
}

/// As [`vectorised!`], for a kernel that is written in vector operations and is generic over their width.
macro_rules! with_simd {
    ($($kernel:tt)+) => {{
        use $crate::runtime::simd::{instructions, run_with};
        match instructions() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => run_with(simd, #[inline(always)] $($kernel)+),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => run_with(simd, #[inline(always)] $($kernel)+),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(simd) => run_with(simd, #[inline(always)] $($kernel)+),
            _ => run_with(pulp::Scalar::new(), #[inline(always)] $($kernel)+),
        }
    }};
}
pub(crate) use with_simd;

/// Independent partial sums in a reduction: enough to fill four 512-bit registers.
pub const LANES: usize = 32;

/// Σ term(aᵢ, bᵢ), in an order that vectorises and is the same on every processor.
#[inline(always)]
pub fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (a_blocks, a_rest) = a.as_chunks::<LANES>();
    let (b_blocks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    let eighths: [f64; 8] = std::array::from_fn(|i| (sums[i] + sums[i + 8]) + (sums[i + 16] + sums[i + 24]));
    eighths.iter().sum::<f64>() + rest
}

/// The greatest of 0 and each term(aᵢ, bᵢ) that is a number. For use inside [`vectorised`].
#[inline(always)]
pub fn greatest_of_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let greater = |most: f64, value: f64| if value > most { value } else { most };
    let (a_blocks, a_rest) = a.as_chunks::<LANES>();
    let (b_blocks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut most = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            most[lane] = greater(most[lane], term(a[lane], b[lane]));
        }
    }
    a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).chain(most).fold(0.0, greater)
}

/// For use inside [`vectorised`].
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_pairs(a, b, |a, b| a * b)
}

/// For use inside [`vectorised`].
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    sum_pairs(values, values, |value, _| value)
}

/// y += scale · x. For use inside [`vectorised`].
#[inline(always)]
pub fn add_scaled(y: &mut [f64], scale: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += scale * x;
    }
}

/// from + length · step.
pub fn stepped(from: &[f64], length: f64, step: &[f64]) -> Vec<f64> {
    from.iter().zip(step).map(|(from, step)| from + length * step).collect()
}

/// For kernels that are written for AVX2, which then also serve where there is AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn avx2() -> Option<pulp::x86::V3> {
    match instructions() {
        Arch::V4(wide) => Some(*wide),
        Arch::V3(simd) => Some(simd),
        _ => None,
    }
}

/// As [`add_scaled`], for so few values that a vectorised loop would leave them all to its scalar end.
#[inline(always)]
pub fn add_scaled_few(y: &mut [f64], scale: f64, x: &[f64]) {
    #[inline(always)]
    fn by<'y, 'x, const N: usize>(y: &'y mut [f64], scale: f64, x: &'x [f64]) -> (&'y mut [f64], &'x [f64]) {
        let ((ys, y), (xs, x)) = (y.as_chunks_mut::<N>(), x.as_chunks::<N>());
        for (y, &x) in ys.iter_mut().zip(xs) {
            let mut sums = *y;
            (0..N).for_each(|k| sums[k] += scale * x[k]);
            *y = sums;
        }
        (y, x)
    }
    let x = &x[..y.len()];
    let (y, x) = by::<4>(y, scale, x);
    let (y, x) = by::<2>(y, scale, x);
    by::<1>(y, scale, x);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_matches_the_sum_of_squares_formula_at_every_length() {
        for n in 0..200 {
            let values: Vec<f64> = (1..=n).map(f64::from).collect();
            let sum = vectorised!(|| dot(&values, &values));
            assert_eq!(sum, f64::from(n * (n + 1) * (2 * n + 1) / 6));
        }
    }
}
