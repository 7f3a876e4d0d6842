//! Prefix sums of a few unsorted rows, by comparing every pair in vectors: no sort and no branch.

use pulp::{Simd, WithSimd};

/// The most numbers in a vector. Both slices need this much room after their last run.
const LANES: usize = 8;

/// `keys` holds `n_runs` runs, each with a key for every one of `words`. For each key, `sums` gets
/// the sum of the words whose keys in that run are no greater.
pub struct SumsUpTo<'a> {
    pub keys: &'a [u64],
    pub n_runs: usize,
    pub words: &'a [u64],
    pub sums: &'a mut [u64],
}

impl WithSimd for SumsUpTo<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (len, padded) = (self.words.len(), self.words.len().next_multiple_of(LANES));
        for run in 0..self.n_runs {
            let (keys, sums) = (&self.keys[run * len..][..padded], &mut self.sums[run * len..][..padded]);
            for (&limits, sums) in S::as_simd_u64s(keys).0.iter().zip(S::as_mut_simd_u64s(sums).0) {
                let mut total = simd.splat_u64s(0);
                for (&key, &word) in keys.iter().zip(self.words) {
                    let counts = simd.less_than_or_equal_u64s(simd.splat_u64s(key), limits);
                    total = simd.select_u64s(counts, simd.add_u64s(total, simd.splat_u64s(word)), total);
                }
                *sums = total;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_agree_with_plain_sums_at_every_length() {
        for len in 1..40 {
            let keys: Vec<u64> = (0..3 * len as u64 + 8).map(|i| i * i % 17).collect();
            let (words, mut sums): (Vec<u64>, _) = ((0..len).map(|i| 1 << i).collect(), vec![0; keys.len()]);
            crate::runtime::simd::instructions().dispatch(SumsUpTo {
                keys: &keys,
                n_runs: 3,
                words: &words,
                sums: &mut sums,
            });
            for at in 0..3 * len {
                let run = keys[at / len * len..].iter().zip(&words);
                assert_eq!(sums[at], run.filter(|(key, _)| **key <= keys[at]).map(|(_, word)| word).sum());
            }
        }
    }
}
