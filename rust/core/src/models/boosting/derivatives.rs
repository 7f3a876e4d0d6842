//! What each row of a shard adds to a histogram, exactly or packed in one word.

use super::partition::resize_exactly;

/// Σ slope, Σ curvature and Σ 1 under the rows' weights. The fourth number fills a vector register.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub struct Cell(pub [f64; 4]);

impl std::ops::AddAssign for Cell {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane]));
    }
}

/// A word holds a signed slope, a curvature and a count, from its high bits to its low ones, each
/// with room for the sum of [`PACKED_ROWS`] rows.
const COUNT_BITS: u32 = 13;
const CURVATURE_BITS: u32 = 24;
const SLOPE_SHIFT: u32 = COUNT_BITS + CURVATURE_BITS;
pub const PACKED_ROWS: usize = (1 << COUNT_BITS) - 1;
const SLOPE_STEPS: f64 = ((1 << (63 - SLOPE_SHIFT - COUNT_BITS)) - 1) as f64;
const CURVATURE_STEPS: f64 = ((1 << (CURVATURE_BITS - COUNT_BITS)) - 1) as f64;
/// Packing is refused unless an average row spans this many steps, as outliers would prevent.
const LEAST_STEPS: f64 = 16.0;
/// Adding 1.5 · 2⁵² rounds a number to an integer, and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// The largest and the summed size of a set of numbers, in lanes.
#[derive(Clone, Copy, Default)]
pub struct Magnitudes {
    largest: [f64; 16],
    total: [f64; 16],
}

impl Magnitudes {
    #[inline(always)]
    pub fn add(&mut self, values: &[f64]) {
        let (blocks, rest) = values.as_chunks();
        let mut last = [0.0; 16];
        last[..rest.len()].copy_from_slice(rest);
        for block in blocks {
            self.add_lanes(block);
        }
        self.add_lanes(&last);
    }

    #[inline(always)]
    fn add_lanes(&mut self, values: &[f64; 16]) {
        for ((largest, total), value) in self.largest.iter_mut().zip(&mut self.total).zip(values) {
            *largest = if value.abs() > *largest { value.abs() } else { *largest };
            *total += value.abs();
        }
    }

    /// The size of one of `steps`, if that is fine enough for `n_values`.
    fn step(&self, steps: f64, n_values: usize) -> Option<f64> {
        let step = self.largest.into_iter().fold(0.0, f64::max) / steps;
        let mean = self.total.iter().sum::<f64>() / n_values as f64;
        (step.is_normal() && mean >= LEAST_STEPS * step).then_some(step)
    }
}

#[derive(Default)]
pub struct Derivatives {
    /// How fast each row's loss falls as its score rises.
    pub slopes: Vec<f64>,
    pub curvatures: Vec<f64>,
    /// Empty if they are all 1.
    pub weights: Vec<f64>,
    pub words: Vec<u64>,
    /// What one step of each field of `words` stands for, while they are in use.
    pub steps: Option<Cell>,
}

impl Derivatives {
    pub fn resize(&mut self, n_rows: usize) {
        resize_exactly(&mut self.slopes, n_rows);
        resize_exactly(&mut self.curvatures, n_rows);
    }

    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell {
        let weight = self.weights.get(row).copied().unwrap_or(1.0);
        Cell([self.slopes[row] * weight, self.curvatures[row] * weight, weight, 0.0])
    }

    /// Rounds rows of weight 1 to words, up or down at random so that sums stay unbiased.
    #[inline(always)]
    pub fn pack(&mut self, [slopes, curvatures]: &[Magnitudes; 2], key: u32) {
        let n_rows = self.slopes.len();
        let steps = slopes.step(SLOPE_STEPS, n_rows).zip(curvatures.step(CURVATURE_STEPS, n_rows));
        self.steps = steps.map(|(slope, curvature)| Cell([slope, curvature, 1.0, 0.0]));
        let Some((slope_step, curvature_step)) = steps else { return };
        let (per_slope, per_curvature) = (slope_step.recip(), curvature_step.recip());
        resize_exactly(&mut self.words, n_rows);
        let rows = self.words.iter_mut().zip(self.slopes.iter().zip(&self.curvatures));
        for (row, (word, (slope, curvature))) in rows.enumerate() {
            let bits = scramble(row, key);
            *word = (round(slope * per_slope, bits >> 16) << SLOPE_SHIFT)
                .wrapping_add(round(curvature * per_curvature, bits & 0xFFFF) << COUNT_BITS | 1);
        }
    }
}

/// Random bits for a row under a key. Unlike a generator's, they do not wait for the last row's.
#[inline(always)]
pub fn scramble(row: usize, key: u32) -> u32 {
    let mixed = (row as u32).wrapping_add(key).wrapping_mul(0x9E37_79B1);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B);
    mixed ^ mixed >> 16
}

/// The integer below or above `value`, in two's complement, chosen by 16 random bits.
#[inline(always)]
fn round(value: f64, bits: u32) -> u64 {
    let dither = (f64::from(bits as i32) - 32_767.5) * (1.0 / 65_536.0);
    (value + dither + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

/// What a sum of words stands for.
#[inline(always)]
pub fn unpack(sum: u64, steps: Cell) -> Cell {
    const SHIFTS: [u32; 4] = [SLOPE_SHIFT, COUNT_BITS, 0, 0];
    const MASKS: [i64; 4] = [-1, (1 << CURVATURE_BITS) - 1, (1 << COUNT_BITS) - 1, 0];
    Cell(std::array::from_fn(|lane| (sum as i64 >> SHIFTS[lane] & MASKS[lane]) as f64 * steps.0[lane]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed_sum(slope: impl Fn(usize) -> f64, curvature: impl Fn(usize) -> f64) -> Option<[f64; 4]> {
        let mut rows = Derivatives {
            slopes: (0..PACKED_ROWS).map(slope).collect(),
            curvatures: (0..PACKED_ROWS).map(curvature).collect(),
            ..Derivatives::default()
        };
        let mut magnitudes = [Magnitudes::default(); 2];
        magnitudes[0].add(&rows.slopes);
        magnitudes[1].add(&rows.curvatures);
        rows.pack(&magnitudes, 7);
        rows.steps
            .map(|steps| unpack(rows.words.iter().fold(0, |sum, &word| word.wrapping_add(sum)), steps).0)
    }

    #[test]
    fn the_largest_sums_do_not_overflow() {
        let n = PACKED_ROWS as f64;
        for slope in [-3.0, 3.0] {
            let [slopes, curvatures, count, _] = packed_sum(|_| slope, |_| 0.25).unwrap();
            assert!((slopes - slope * n).abs() < 1e-9 && (curvatures - 0.25 * n).abs() < 1e-9 && count == n);
        }
    }

    #[test]
    fn rounding_is_unbiased() {
        let small = 20.3 / SLOPE_STEPS;
        let [slopes, ..] = packed_sum(|row| if row == 0 { 1.0 } else { small }, |_| 1.0).unwrap();
        let error_in_steps = (slopes - 1.0 - small * (PACKED_ROWS - 1) as f64) * SLOPE_STEPS;
        // The standard error is 41 steps, and rounding to the nearest would lose 2,457.
        assert!(error_in_steps.abs() < 160.0, "{error_in_steps}");
    }

    #[test]
    fn an_outlier_keeps_sums_exact() {
        assert_eq!(packed_sum(|row| if row == 0 { 1e6 } else { 1.0 }, |_| 1.0), None);
    }
}
