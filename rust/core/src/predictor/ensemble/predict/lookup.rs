//! Short tables of numbers, which AVX-512 holds in registers and looks eight rows up in at once.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m512d, __m512i};

/// The numbers in two of the widest vectors.
pub const CHUNK: usize = 16;

#[derive(Debug, Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Chunk(pub [f64; CHUNK]);

// SAFETY: the numbers fill it without padding, and any bits are numbers.
unsafe impl bytemuck::Zeroable for Chunk {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Chunk {}

/// Padded with zeros to a power of two of chunks.
pub fn chunked(numbers: impl ExactSizeIterator<Item = f64>) -> Vec<Chunk> {
    let mut chunks = vec![Chunk::default(); numbers.len().div_ceil(CHUNK).next_power_of_two()];
    chunks.iter_mut().flat_map(|chunk| &mut chunk.0).zip(numbers).for_each(|(place, number)| *place = number);
    chunks
}

/// The numbers at `places` in the first `CHUNKS` chunks. For use inside `vectorised`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn look_up<const CHUNKS: usize>(simd: pulp::x86::V4, chunks: &[Chunk], places: __m512i) -> __m512d {
    let (avx, mut found) = (simd.avx512f, [simd.avx512f._mm512_setzero_pd(); CHUNKS]);
    for (found, chunk) in found.iter_mut().zip(&chunks[..CHUNKS]) {
        let [low, high]: [__m512d; 2] = pulp::cast(chunk.0);
        *found = avx._mm512_permutex2var_pd(low, places, high);
    }
    // Each further bit of a place chooses between two halves of what is left.
    for bit in 0..CHUNKS.ilog2() {
        let is_upper = avx._mm512_test_epi64_mask(places, avx._mm512_set1_epi64((CHUNK << bit) as i64));
        for pair in 0..CHUNKS >> (bit + 1) {
            found[pair] = avx._mm512_mask_blend_pd(is_upper, found[2 * pair], found[2 * pair + 1]);
        }
    }
    found[0]
}
