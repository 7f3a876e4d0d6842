//! Short tables of numbers, which AVX-512 holds in registers and looks eight rows up in at once.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m512d, __m512i};

/// The numbers in two of the widest vectors.
pub const PAGE: usize = 16;

#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Page(pub [f64; PAGE]);

/// Padded with zeros to a power of two of pages.
pub fn pages(numbers: impl ExactSizeIterator<Item = f64>) -> Vec<Page> {
    let mut pages = vec![Page::default(); numbers.len().div_ceil(PAGE).next_power_of_two()];
    pages.iter_mut().flat_map(|page| &mut page.0).zip(numbers).for_each(|(place, number)| *place = number);
    pages
}

/// The numbers at `places` in the first `PAGES` pages. For use inside `vectorised`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn look_up<const PAGES: usize>(simd: pulp::x86::V4, pages: &[Page], places: __m512i) -> __m512d {
    let (avx, mut found) = (simd.avx512f, [simd.avx512f._mm512_setzero_pd(); PAGES]);
    for (found, page) in found.iter_mut().zip(&pages[..PAGES]) {
        let [low, high]: [__m512d; 2] = pulp::cast(page.0);
        *found = avx._mm512_permutex2var_pd(low, places, high);
    }
    // Each further bit of a place chooses between two halves of what is left.
    for bit in 0..PAGES.ilog2() {
        let is_upper = avx._mm512_test_epi64_mask(places, avx._mm512_set1_epi64((PAGE << bit) as i64));
        for pair in 0..PAGES >> (bit + 1) {
            found[pair] = avx._mm512_mask_blend_pd(is_upper, found[2 * pair], found[2 * pair + 1]);
        }
    }
    found[0]
}
