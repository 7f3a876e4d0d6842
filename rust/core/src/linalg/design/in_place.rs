//! A block of dense rows that already lie one after another. Only their products need a copy.

use faer::Mat;
use pulp::Simd;

use super::Design;
use super::panels::Panels;
use crate::data::Rows;
use crate::runtime::prefetch_far;
use crate::runtime::simd::{sum, with_simd};

/// Shorter rows fill too few vectors.
pub const FEWEST_COLUMNS: usize = 16;
const BAND: usize = 4;
/// So many rows ahead are fetched while a row is scored.
const AHEAD: usize = 16;

pub struct RowsInPlace<'a> {
    design: &'a Design<'a>,
    values: &'a [f64],
    /// The block, and the one that follows it.
    rows: [Rows<'a>; 2],
    panels: Option<Panels<'a>>,
    /// Whether `panels` has these rows.
    is_copied: bool,
}

impl<'a> RowsInPlace<'a> {
    /// `values` are the cells of the design's table, and it has no target.
    pub fn new(design: &'a Design<'a>, values: &'a [f64]) -> Self {
        Self { design, values, rows: [Rows::Span(0..0), Rows::Span(0..0)], panels: None, is_copied: false }
    }

    pub fn load(&mut self, rows: Rows<'a>, next: Rows<'a>) {
        (self.rows, self.is_copied) = ([rows, next], false);
    }

    /// Positions beyond the block give its last row.
    #[inline(always)]
    fn row(&self, position: usize) -> &[f64] {
        let (rows, width) = (&self.rows[0], self.design.origin.len());
        &self.values[rows.get(position.min(rows.len() - 1)) * width..][..width]
    }

    /// The rows from `first` on, as whole vectors and the rest.
    #[inline(always)]
    fn band<S: Simd>(&self, simd: S, first: usize) -> ([&[S::f64s]; BAND], [S::f64s; BAND]) {
        let (mut whole, mut rests) = ([&[][..]; BAND], [simd.splat_f64s(0.0); BAND]);
        for k in 0..BAND {
            let (vectors, rest) = S::as_simd_f64s(self.row(first + k));
            (whole[k], rests[k]) = (vectors, simd.partial_load_f64s(rest));
        }
        (whole, rests)
    }

    pub fn scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        with_simd!(|simd| scores_of(simd, self, coefficients, &mut scores[..self.rows[0].len()]));
    }

    pub fn add_sums(&self, factors: &[f64], sums: &mut [f64]) {
        let (factors, width) = (&factors[..self.rows[0].len()], self.design.origin.len());
        with_simd!(|simd| add_sums_of(simd, self, factors, &mut sums[..width]));
        sums[width] += sum(factors);
    }

    pub fn to_matrix(&self) -> Mat<f64> {
        let mut matrix = Mat::ones(self.design.width(), self.rows[0].len());
        for i in 0..matrix.ncols() {
            let cells = matrix.col_as_slice_mut(i).iter_mut().zip(self.row(i));
            cells.zip(&self.design.origin).for_each(|((cell, x), origin)| *cell = x - origin);
        }
        matrix
    }

    pub fn add_products(&mut self, weights: Option<&[f64]>, lower: &mut Mat<f64>) {
        let (Design { table, origin, .. }, [rows, next]) = (self.design, &self.rows);
        let panels = self.panels.get_or_insert_with(|| Panels::new(origin.len() + 1, rows.len()));
        if !std::mem::replace(&mut self.is_copied, true) {
            panels.load(table, None, origin, rows);
            panels.plan_prefetch(table, next.clone());
        }
        panels.add_products(weights, lower);
    }
}

#[inline(always)]
fn scores_of<S: Simd>(simd: S, block: &RowsInPlace, coefficients: &[f64], scores: &mut [f64]) {
    let (width, zero) = (block.design.origin.len(), simd.splat_f64s(0.0));
    let ((origin, last_origin), (slopes, last_slopes)) =
        (S::as_simd_f64s(&block.design.origin), S::as_simd_f64s(&coefficients[..width]));
    let (last_origin, last_slopes) =
        (simd.partial_load_f64s(last_origin), simd.partial_load_f64s(last_slopes));
    for (band, scores) in scores.chunks_mut(BAND).enumerate() {
        let ((rows, rests), mut sums) = (block.band(simd, band * BAND), [zero; BAND]);
        for (j, (&origin, &slopes)) in origin.iter().zip(slopes).enumerate() {
            for k in 0..BAND {
                prefetch_far(std::ptr::from_ref(&rows[k][j]).cast::<f64>().wrapping_add(AHEAD * width));
                sums[k] = simd.mul_add_e_f64s(simd.sub_f64s(rows[k][j], origin), slopes, sums[k]);
            }
        }
        let mut totals = [coefficients[width]; BAND];
        for k in 0..BAND {
            let sums = simd.mul_add_e_f64s(simd.sub_f64s(rests[k], last_origin), last_slopes, sums[k]);
            totals[k] += simd.reduce_sum_f64s(sums);
        }
        scores.iter_mut().zip(totals).for_each(|(score, total)| *score = total);
    }
}

#[inline(always)]
fn add_sums_of<S: Simd>(simd: S, block: &RowsInPlace, factors: &[f64], sums: &mut [f64]) {
    let ((origin, last_origin), (sums, last_sums)) =
        (S::as_simd_f64s(&block.design.origin), S::as_mut_simd_f64s(sums));
    let (last_origin, mut last) = (simd.partial_load_f64s(last_origin), simd.partial_load_f64s(last_sums));
    for (band, factors) in factors.chunks(BAND).enumerate() {
        let ((rows, rests), mut scales) = (block.band(simd, band * BAND), [simd.splat_f64s(0.0); BAND]);
        for k in 0..BAND {
            scales[k] = simd.splat_f64s(factors.get(k).copied().unwrap_or(0.0));
            last = simd.mul_add_e_f64s(simd.sub_f64s(rests[k], last_origin), scales[k], last);
        }
        for (j, (sum, &origin)) in sums.iter_mut().zip(origin).enumerate() {
            let mut total = *sum;
            for k in 0..BAND {
                total = simd.mul_add_e_f64s(simd.sub_f64s(rows[k][j], origin), scales[k], total);
            }
            *sum = total;
        }
    }
    simd.partial_store_f64s(last_sums, last);
}
