//! Adding the values of leaves that bytes name.

/// The values in two of the widest vectors.
const PAGE: usize = 16;

/// Up to 256 values, padded to a power of two of whole pages.
#[derive(Debug, Clone)]
pub struct Values(Vec<f64>);

impl Values {
    pub fn new(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.resize(values.len().next_power_of_two().max(PAGE), 0.0);
        Self(values)
    }

    pub fn add(&self, exits: &[u8], sums: &mut [f64]) {
        let done = self.add_by_permutes(exits, sums);
        let last = self.0.len() - 1;
        for (sum, &exit) in sums[done..].iter_mut().zip(&exits[done..]) {
            *sum += self.0[usize::from(exit) & last];
        }
    }

    /// Returns the number of rows that it has served.
    #[cfg(target_arch = "x86_64")]
    fn add_by_permutes(&self, exits: &[u8], sums: &mut [f64]) -> usize {
        match (pulp::x86::V4::try_new(), self.0.len() / PAGE) {
            (Some(simd), 1) => permuted::add::<1>(simd, &self.0, exits, sums),
            (Some(simd), 2) => permuted::add::<2>(simd, &self.0, exits, sums),
            (Some(simd), 4) => permuted::add::<4>(simd, &self.0, exits, sums),
            _ => 0,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn add_by_permutes(&self, _: &[u8], _: &mut [f64]) -> usize {
        0
    }
}

/// AVX-512 holds a few pages in registers, and looks eight rows up in one of them at once.
#[cfg(target_arch = "x86_64")]
mod permuted {
    use pulp::cast;
    use pulp::x86::V4;

    use crate::runtime::simd::vectorised;

    pub fn add<const PAGES: usize>(simd: V4, values: &[f64], exits: &[u8], sums: &mut [f64]) -> usize {
        vectorised(
            #[inline(always)]
            || {
                let (avx, halves) = (simd.avx512f, &values.as_chunks::<8>().0[..2 * PAGES]);
                let mut pages = [[cast(halves[0]); 2]; PAGES];
                for (page, halves) in pages.iter_mut().zip(halves.chunks(2)) {
                    *page = [cast(halves[0]), cast(halves[1])];
                }
                let sums = sums.as_chunks_mut::<8>().0;
                for (sums, &exits) in sums.iter_mut().zip(exits.as_chunks::<8>().0) {
                    let exits = avx._mm512_cvtepu8_epi64(cast([exits, [0; 8]]));
                    let mut found = avx._mm512_permutex2var_pd(pages[0][0], exits, pages[0][1]);
                    for (number, &[low, high]) in pages.iter().enumerate().skip(1) {
                        let first = avx._mm512_set1_epi64((number * super::PAGE) as i64);
                        let reaches = avx._mm512_cmpge_epi64_mask(exits, first);
                        found = avx._mm512_mask_blend_pd(
                            reaches,
                            found,
                            avx._mm512_permutex2var_pd(low, exits, high),
                        );
                    }
                    *sums = cast(avx._mm512_add_pd(cast(*sums), found));
                }
                8 * sums.len()
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_of_values_is_looked_up_plainly() {
        for n_values in 1..=256 {
            let exits: Vec<u8> = (0..301).map(|row| (row * 7 % n_values) as u8).collect();
            let mut sums = vec![0.5; exits.len()];
            Values::new((0..n_values).map(f64::from)).add(&exits, &mut sums);
            assert!(sums.iter().zip(&exits).all(|(&sum, &exit)| sum == 0.5 + f64::from(exit)));
        }
    }
}
