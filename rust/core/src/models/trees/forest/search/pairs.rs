//! Prefix sums of a few unsorted rows, by comparing every pair in vectors: no sort and no branch.

use pulp::Simd;

use crate::runtime::simd::with_simd;

/// The most numbers in a vector. Both slices need this much room after their last run.
const LANES: usize = 8;

/// `keys` holds `n_runs` runs, each with a key for every one of `words`. For each key, `sums` gets
/// the sum of the words whose keys in that run are no greater.
#[inline(always)]
pub fn sums_up_to(keys: &[u64], n_runs: usize, words: &[u64], sums: &mut [u64]) {
    with_simd!(|simd| compare_pairs(simd, keys, n_runs, words, sums));
}

#[inline(always)]
fn compare_pairs<S: Simd>(simd: S, keys: &[u64], n_runs: usize, words: &[u64], sums: &mut [u64]) {
    let (len, padded) = (words.len(), words.len().next_multiple_of(LANES));
    for run in 0..n_runs {
        let (keys, sums) = (&keys[run * len..][..padded], &mut sums[run * len..][..padded]);
        for (&limits, sums) in S::as_simd_u64s(keys).0.iter().zip(S::as_mut_simd_u64s(sums).0) {
            let mut total = simd.splat_u64s(0);
            for (&key, &word) in keys.iter().zip(words) {
                let counts = simd.less_than_or_equal_u64s(simd.splat_u64s(key), limits);
                total = simd.select_u64s(counts, simd.add_u64s(total, simd.splat_u64s(word)), total);
            }
            *sums = total;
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
            sums_up_to(&keys, 3, &words, &mut sums);
            for at in 0..3 * len {
                let run = keys[at / len * len..].iter().zip(&words);
                assert_eq!(sums[at], run.filter(|(key, _)| **key <= keys[at]).map(|(_, word)| word).sum());
            }
        }
    }
}
