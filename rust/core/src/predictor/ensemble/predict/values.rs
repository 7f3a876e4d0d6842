//! Adding the values of leaves that bytes name.

use super::lanes::Lane;
use super::lookup::{CHUNK, Chunk, chunked};

/// Without AVX-512, a row's sum stays in a register for so many trees.
pub const TOGETHER: usize = 4;

/// Up to 256 values.
#[derive(Debug, Clone)]
pub struct Values(Vec<Chunk>);

impl Values {
    pub fn new(values: impl ExactSizeIterator<Item = f64>) -> Self {
        Self(chunked(values))
    }

    pub fn add(&self, exits: &[u8], sums: &mut [f64]) {
        let (done, last) = (self.add_by_permutes(exits, sums), self.0.len() - 1);
        for (sum, &exit) in sums[done..].iter_mut().zip(&exits[done..]) {
            *sum += self.0[(usize::from(exit) / CHUNK) & last].0[usize::from(exit) % CHUNK];
        }
    }

    /// As [`Self::add`] for each of several trees in turn.
    pub fn add_together(trees: [&Self; TOGETHER], exits: &[Lane; TOGETHER], sums: &mut [f64]) {
        let values = trees.map(|tree| bytemuck::cast_slice::<_, f64>(&tree.0));
        for (row, sum) in (0..exits[0].0.len()).zip(sums) {
            *sum = (0..TOGETHER).fold(*sum, |sum, k| sum + values[k][usize::from(exits[k].0[row])]);
        }
    }

    /// Returns the number of rows that it has served.
    #[cfg(target_arch = "x86_64")]
    fn add_by_permutes(&self, exits: &[u8], sums: &mut [f64]) -> usize {
        match (crate::runtime::simd::avx512(), self.0.len()) {
            (Some(simd), 1) => add_looked_up::<1>(simd, &self.0, exits, sums),
            (Some(simd), 2) => add_looked_up::<2>(simd, &self.0, exits, sums),
            (Some(simd), 4) => add_looked_up::<4>(simd, &self.0, exits, sums),
            (Some(simd), 8) => add_looked_up::<8>(simd, &self.0, exits, sums),
            _ => 0,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn add_by_permutes(&self, _: &[u8], _: &mut [f64]) -> usize {
        0
    }
}

#[cfg(target_arch = "x86_64")]
fn add_looked_up<const CHUNKS: usize>(
    simd: pulp::x86::V4,
    chunks: &[Chunk],
    exits: &[u8],
    sums: &mut [f64],
) -> usize {
    use pulp::cast;

    crate::runtime::simd::vectorised!(|| {
        // A copy, which can stay in registers.
        let (avx, chunks): (_, [Chunk; CHUNKS]) = (simd.avx512f, std::array::from_fn(|chunk| chunks[chunk]));
        let sums = sums.as_chunks_mut::<8>().0;
        for (sums, &exits) in sums.iter_mut().zip(exits.as_chunks::<8>().0) {
            let exits = avx._mm512_cvtepu8_epi64(cast([exits, [0; 8]]));
            *sums =
                cast(avx._mm512_add_pd(cast(*sums), super::lookup::look_up::<CHUNKS>(simd, &chunks, exits)));
        }
        8 * sums.len()
    })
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
