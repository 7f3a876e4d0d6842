//! Counting the thresholds at or below each cell.

const GRID_CELLS_A_THRESHOLD: usize = 4;

/// An even grid gives the start of a short binary search. With AVX-512, up to 255 thresholds are
/// searched in registers instead.
#[derive(Debug, Clone)]
pub struct Ranker {
    /// Ascending, then NaN as far as a search can reach.
    thresholds: Vec<f64>,
    low: f64,
    cells_a_unit: f64,
    /// The number of thresholds in earlier cells of the grid.
    starts: Vec<u32>,
    n_halvings: u32,
    #[cfg(target_arch = "x86_64")]
    levels: Option<permuted::Levels>,
}

impl Ranker {
    pub fn new(thresholds: Vec<f64>) -> Self {
        let finite = || thresholds.iter().copied().filter(|threshold| threshold.is_finite());
        let (low, high) = (finite().next().unwrap_or(0.0), finite().next_back().unwrap_or(0.0));
        let n_cells = GRID_CELLS_A_THRESHOLD * thresholds.len() + 1;
        let cells_a_unit = Some((n_cells - 1) as f64 / (high - low)).filter(|n| n.is_finite()).unwrap_or(0.0);
        let mut ranker = Self {
            #[cfg(target_arch = "x86_64")]
            levels: permuted::Levels::of(&thresholds),
            thresholds,
            low,
            cells_a_unit,
            starts: vec![0; n_cells],
            n_halvings: 0,
        };
        let mut counts = vec![0u32; n_cells];
        ranker.thresholds.iter().for_each(|&threshold| counts[ranker.grid_cell(threshold)] += 1);
        (1..n_cells).for_each(|cell| ranker.starts[cell] = ranker.starts[cell - 1] + counts[cell - 1]);
        ranker.n_halvings = u32::BITS - counts.iter().max().map_or(0, |most| most.leading_zeros());
        ranker.thresholds.extend(std::iter::repeat_n(f64::NAN, 1 << ranker.n_halvings));
        ranker
    }

    /// Roughly the processor's cycles for one cell.
    pub fn cost(&self) -> f64 {
        #[cfg(target_arch = "x86_64")]
        if self.levels.is_some() {
            return 2.0;
        }
        2.0 + 1.5 * f64::from(self.n_halvings)
    }

    /// For use inside `vectorised`. A missing cell's rank means nothing.
    #[inline(always)]
    pub fn rank(&self, cells: &[f64], ranks: &mut [u32]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(levels) = &self.levels {
            let done = levels.rank(cells, ranks);
            return self.rank_by_grid(&cells[done..], &mut ranks[done..]);
        }
        self.rank_by_grid(cells, ranks);
    }

    /// Never falls as `x` rises, however it rounds, which is all that exact ranks need.
    #[inline(always)]
    fn grid_cell(&self, x: f64) -> usize {
        const WHOLE_IN_LOW_BITS: f64 = (1u64 << 52) as f64;
        let (position, last) = ((x - self.low) * self.cells_a_unit, (self.starts.len() - 1) as f64);
        let position = if position > 0.0 { position } else { 0.0 };
        let position = if position < last { position } else { last };
        (position + WHOLE_IN_LOW_BITS).to_bits() as u32 as usize
    }

    #[inline(always)]
    fn rank_by_grid(&self, cells: &[f64], ranks: &mut [u32]) {
        for (rank, &cell) in ranks.iter_mut().zip(cells) {
            *rank = self.grid_cell(cell) as u32;
        }
        let Some(first) = self.n_halvings.checked_sub(1) else { return ranks.fill(0) };
        self.halve(first, cells, ranks, |cell| self.starts[cell as usize]);
        (0..first).rev().for_each(|power| self.halve(power, cells, ranks, |rank| rank));
    }

    /// Plain loads are faster than the gathers of vector code.
    #[inline(never)]
    fn halve(&self, power: u32, cells: &[f64], ranks: &mut [u32], start: impl Fn(u32) -> u32) {
        let ahead = &self.thresholds[(1 << power) - 1..];
        for (rank, &cell) in ranks.iter_mut().zip(cells) {
            let start = start(*rank);
            *rank = start + (u32::from(ahead[start as usize] <= cell) << power);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod permuted {
    use std::arch::x86_64::{__m512d, __m512i, _CMP_LE_OQ};

    use pulp::cast;
    use pulp::x86::V4;

    use super::super::lookup::{Chunk, chunked, look_up};
    use crate::runtime::simd::vectorised;

    /// Searches that run side by side, to hide each one's wait for its next threshold.
    const ABREAST: usize = 8;

    /// A complete search tree, level by level. NaN stands where it has no threshold.
    #[derive(Debug, Clone)]
    pub struct Levels {
        simd: V4,
        levels: Vec<Vec<Chunk>>,
    }

    impl Levels {
        pub fn of(thresholds: &[f64]) -> Option<Self> {
            let height = u8::BITS - u8::try_from(thresholds.len()).ok()?.leading_zeros();
            let level = |depth: u32| {
                let at = |node: usize| ((2 * node + 1) << (height - depth - 1)) - 1;
                chunked((0..1 << depth).map(|node| thresholds.get(at(node)).copied().unwrap_or(f64::NAN)))
            };
            Some(Self { simd: crate::runtime::simd::avx512()?, levels: (0..height).map(level).collect() })
        }

        /// Returns the number of cells that it has served.
        pub fn rank(&self, cells: &[f64], ranks: &mut [u32]) -> usize {
            vectorised!(|| {
                let (avx, cells) = (self.simd.avx512f, cells.as_chunks::<{ 8 * ABREAST }>().0);
                for (&cells, ranks) in cells.iter().zip(ranks.as_chunks_mut::<{ 8 * ABREAST }>().0) {
                    let (cells, mut nodes) = (cast(cells), [avx._mm512_setzero_si512(); ABREAST]);
                    for level in &self.levels {
                        match level.len() {
                            1 => descend::<1>(self.simd, level, &cells, &mut nodes),
                            2 => descend::<2>(self.simd, level, &cells, &mut nodes),
                            4 => descend::<4>(self.simd, level, &cells, &mut nodes),
                            _ => descend::<8>(self.simd, level, &cells, &mut nodes),
                        }
                    }
                    for (ranks, nodes) in ranks.as_chunks_mut::<8>().0.iter_mut().zip(nodes) {
                        *ranks = cast(avx._mm512_cvtepi64_epi32(nodes));
                    }
                }
                8 * ABREAST * cells.len()
            })
        }
    }

    #[inline(always)]
    fn descend<const CHUNKS: usize>(
        simd: V4,
        level: &[Chunk],
        cells: &[__m512d; ABREAST],
        nodes: &mut [__m512i; ABREAST],
    ) {
        let avx = simd.avx512f;
        for (node, &cell) in nodes.iter_mut().zip(cells) {
            let passes = avx._mm512_cmp_pd_mask::<_CMP_LE_OQ>(look_up::<CHUNKS>(simd, level, *node), cell);
            let left = avx._mm512_add_epi64(*node, *node);
            *node = avx._mm512_mask_add_epi64(left, passes, left, avx._mm512_set1_epi64(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_searches_count_plainly_at_every_size() {
        for n_thresholds in 0..300 {
            let skewed = |k: usize| (k as f64 - 40.0).powi(3);
            let thresholds: Vec<f64> = (0..n_thresholds).map(|k| skewed(2 * k)).collect();
            let cells: Vec<f64> =
                [f64::NEG_INFINITY, f64::INFINITY].into_iter().chain((0..610).map(skewed)).collect();
            let plain: Vec<u32> =
                cells.iter().map(|cell| thresholds.iter().filter(|&t| t <= cell).count() as u32).collect();
            let (ranker, mut ranks) = (Ranker::new(thresholds), [vec![9; cells.len()], vec![9; cells.len()]]);
            ranker.rank(&cells, &mut ranks[0]);
            ranker.rank_by_grid(&cells, &mut ranks[1]);
            assert_eq!(ranks, [plain.clone(), plain]);
        }
    }
}
