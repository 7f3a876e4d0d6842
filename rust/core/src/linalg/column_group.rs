//! Products with several dense columns at once, so that their reads from memory overlap.

use pulp::Simd;

use crate::runtime::prefetch_far;
use crate::runtime::simd::with_simd;

/// The vectors that one pass multiplies with every term. A row of them is a cache line.
pub const N_VECTORS: usize = 8;
pub type Line = [f64; N_VECTORS];

pub const GROUP_SIZE: usize = 8;
/// The cells in a cache line.
pub const LINE: usize = 8;

/// `values`, then zeros.
#[inline]
pub fn padded(values: &[f64]) -> [f64; GROUP_SIZE] {
    let mut all = [0.0; GROUP_SIZE];
    all[..values.len()].copy_from_slice(values);
    all
}

/// The same rows of up to [`GROUP_SIZE`] terms, each with its centre.
pub struct Group<'a> {
    cells: [&'a [f64]; GROUP_SIZE],
    centres: [f64; GROUP_SIZE],
    /// The next group's cells, which are fetched while these are read.
    upcoming: [*const f64; GROUP_SIZE],
}

impl<'a> Group<'a> {
    /// The first term fills the spare places, whose results mean nothing.
    pub fn new(terms: &[(&'a [f64], f64)]) -> Self {
        let mut group = Self::of(terms.len(), |k| terms[k].0);
        group.centres.iter_mut().zip(terms).for_each(|(centre, term)| *centre = term.1);
        group
    }

    /// The first `count` of the vectors that `cells` gives, uncentred.
    #[inline]
    pub fn of(count: usize, cells: impl Fn(usize) -> &'a [f64]) -> Self {
        let first = cells(0);
        let mut group = Self {
            cells: [first; GROUP_SIZE],
            centres: [0.0; GROUP_SIZE],
            upcoming: [first.as_ptr(); GROUP_SIZE],
        };
        (1..count).for_each(|k| group.cells[k] = cells(k));
        group
    }

    /// Says which cells will be read next. A column is too short for the hardware prefetcher.
    #[inline]
    pub fn before<'n>(mut self, next: impl Iterator<Item = &'n [f64]>) -> Self {
        self.upcoming.iter_mut().zip(next).for_each(|(upcoming, cells)| *upcoming = cells.as_ptr());
        self
    }

    /// out += Σ scale · (term − centre).
    pub fn add_to(&self, scales: [f64; GROUP_SIZE], out: &mut [f64]) {
        with_simd!(|simd| add_to(simd, self, scales, out));
    }

    /// Each (term − centre) · vector.
    pub fn dots(&self, vector: &[f64]) -> [f64; GROUP_SIZE] {
        with_simd!(|simd| dots(simd, self, vector))
    }

    /// Each (term − centre) times each of the vectors that `lines` interleaves.
    pub fn products(&self, lines: &[Line]) -> [Line; GROUP_SIZE] {
        with_simd!(|simd| products(simd, self, lines))
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, count: usize) -> ([&[S::f64s]; GROUP_SIZE], [S::f64s; GROUP_SIZE]) {
        let (mut cells, mut centres) = ([&[][..]; GROUP_SIZE], [simd.splat_f64s(0.0); GROUP_SIZE]);
        for k in 0..GROUP_SIZE {
            (cells[k], centres[k]) =
                (&S::as_simd_f64s(self.cells[k]).0[..count], simd.splat_f64s(self.centres[k]));
        }
        (cells, centres)
    }

    #[inline(always)]
    fn centred(&self, k: usize, row: usize) -> f64 {
        self.cells[k][row] - self.centres[k]
    }
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, group: &Group, scales: [f64; GROUP_SIZE], out: &mut [f64]) {
    let (whole, rest) = S::as_mut_simd_f64s(out);
    let (cells, centres) = group.vectors(simd, whole.len());
    for (i, out) in whole.iter_mut().enumerate() {
        for k in 0..GROUP_SIZE {
            prefetch_far(group.upcoming[k].wrapping_add(i * S::F64_LANES));
            let centred = simd.sub_f64s(cells[k][i], centres[k]);
            *out = simd.mul_add_e_f64s(centred, simd.splat_f64s(scales[k]), *out);
        }
    }
    for (out, row) in rest.iter_mut().zip(whole.len() * S::F64_LANES..) {
        *out += (0..GROUP_SIZE).map(|k| scales[k] * group.centred(k, row)).sum::<f64>();
    }
}

#[inline(always)]
fn dots<S: Simd>(simd: S, group: &Group, vector: &[f64]) -> [f64; GROUP_SIZE] {
    let (whole, rest) = S::as_simd_f64s(vector);
    let (cells, centres) = group.vectors(simd, whole.len());
    let mut sums = [simd.splat_f64s(0.0); GROUP_SIZE];
    for (i, &factor) in whole.iter().enumerate() {
        for k in 0..GROUP_SIZE {
            prefetch_far(group.upcoming[k].wrapping_add(i * S::F64_LANES));
            sums[k] = simd.mul_add_e_f64s(simd.sub_f64s(cells[k][i], centres[k]), factor, sums[k]);
        }
    }
    let mut dots = [0.0; GROUP_SIZE];
    for k in 0..GROUP_SIZE {
        let last = rest.iter().zip(whole.len() * S::F64_LANES..).map(|(v, row)| v * group.centred(k, row));
        dots[k] = simd.reduce_sum_f64s(sums[k]) + last.sum::<f64>();
    }
    dots
}

#[inline(always)]
fn products<S: Simd>(simd: S, group: &Group, lines: &[Line]) -> [Line; GROUP_SIZE] {
    let (mut cells, mut products) = (group.cells, [[0.0; N_VECTORS]; GROUP_SIZE]);
    cells.iter_mut().for_each(|cells| *cells = &cells[..lines.len()]);
    // Eight sums are under way at once: of fewer terms, where a line takes several vectors.
    let per_line = N_VECTORS / S::F64_LANES;
    for first in (0..GROUP_SIZE).step_by(S::F64_LANES) {
        let mut sums = [simd.splat_f64s(0.0); GROUP_SIZE];
        for (i, line) in lines.iter().enumerate() {
            if first == 0 {
                prefetch_far(group.upcoming[i % GROUP_SIZE].wrapping_add(i - i % GROUP_SIZE));
            }
            for (k, sum) in sums.iter_mut().enumerate() {
                let (term, factors) = (first + k / per_line, S::as_simd_f64s(line).0[k % per_line]);
                let centred =
                    simd.sub_f64s(simd.splat_f64s(cells[term][i]), simd.splat_f64s(group.centres[term]));
                *sum = simd.mul_add_e_f64s(centred, factors, *sum);
            }
        }
        for (k, sum) in sums.into_iter().enumerate() {
            S::as_mut_simd_f64s(&mut products[first + k / per_line]).0[k % per_line] = sum;
        }
    }
    products
}

/// sum += scale · line.
#[inline(always)]
pub fn add_line<S: Simd>(simd: S, sum: &mut Line, scale: f64, line: &Line) {
    for (sum, &factors) in S::as_mut_simd_f64s(sum).0.iter_mut().zip(S::as_simd_f64s(line).0) {
        *sum = simd.mul_add_e_f64s(simd.splat_f64s(scale), factors, *sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small whole numbers, so that every order of summation gives the same sums.
    fn assert_kernels_match_plain_sums(simd: impl Simd) {
        let cell = |i: usize, j: usize| ((i * 7 + j * j * 3 + i * j) % 11) as f64;
        for n_rows in [1, 8, 37] {
            let columns: Vec<Vec<f64>> =
                (0..GROUP_SIZE).map(|j| (0..n_rows).map(|i| cell(i, j)).collect()).collect();
            let terms: Vec<_> =
                columns.iter().zip(0..).map(|(cells, j)| (&cells[..], f64::from(j))).collect();
            let (group, centred) = (Group::new(&terms), |i, j| cell(i, j) - j as f64);
            let lines: Vec<Line> = (0..n_rows).map(|i| std::array::from_fn(|t| cell(t, i))).collect();
            let first: Vec<f64> = lines.iter().map(|line| line[0]).collect();

            let (products, dots) = (products(simd, &group, &lines), dots(simd, &group, &first));
            for j in 0..GROUP_SIZE {
                let plain: Line =
                    std::array::from_fn(|t| (0..n_rows).map(|i| centred(i, j) * lines[i][t]).sum());
                let mut by_lines = [0.0; N_VECTORS];
                (0..n_rows).for_each(|i| add_line(simd, &mut by_lines, centred(i, j), &lines[i]));
                assert_eq!((products[j], by_lines, dots[j]), (plain, plain, plain[0]));
            }
            let mut sums = vec![1.0; n_rows];
            add_to(simd, &group, dots, &mut sums);
            for (i, &sum) in sums.iter().enumerate() {
                assert_eq!(sum, 1.0 + (0..GROUP_SIZE).map(|j| dots[j] * centred(i, j)).sum::<f64>());
            }
        }
    }

    #[test]
    fn kernels_match_plain_sums_at_every_vector_width() {
        assert_kernels_match_plain_sums(pulp::Scalar::new());
        assert_kernels_match_plain_sums(pulp::Scalar128b);
        assert_kernels_match_plain_sums(pulp::Scalar256b);
        assert_kernels_match_plain_sums(pulp::Scalar512b);
    }
}
