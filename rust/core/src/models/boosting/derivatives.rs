//! What each row of a shard adds to a histogram, exactly or packed in one word.

/// Σ slope, Σ curvature and Σ 1 under the rows' weights. The fourth number fills a vector register.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub struct Cell(pub [f64; 4]);

impl Cell {
    pub const ONES: Self = Self([1.0; 4]);

    #[inline(always)]
    pub fn times(self, factors: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] * factors.0[lane]))
    }
}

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
const LEAST_STEPS: u64 = 16;
const SIZE_BITS: u32 = u32::MAX >> 1;
/// Adding 1.5 · 2⁵² rounds a number to an integer, and leaves it in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// The largest sizes of some slopes and curvatures, as the bits of single precision, which order as they do.
#[derive(Clone, Copy, Default)]
pub struct Largest([u32; 2]);

impl Largest {
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self([self.0[0].max(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// What one step of each field of a word stands for, if single precision held the numbers.
    pub fn steps(self) -> Option<Cell> {
        let [slope, curvature] = self.0.map(|bits| f64::from(f32::from_bits(bits)));
        [slope, curvature].iter().all(|size| (1e-25..1e35).contains(size)).then_some(Cell([
            slope / SLOPE_STEPS,
            curvature / CURVATURE_STEPS,
            1.0,
            0.0,
        ]))
    }
}

/// Some packed rows: the steps that their slopes and their curvatures span, and their number.
pub type Spans = [u64; 3];

pub fn is_fine_enough(parts: &[Spans]) -> bool {
    let [slopes, curvatures, n_rows] =
        std::array::from_fn(|at| parts.iter().map(|part| part[at]).sum::<u64>());
    slopes.min(curvatures) >= LEAST_STEPS * n_rows
}

#[derive(Default)]
pub struct Derivatives {
    /// How fast each row's loss falls as its score rises, and its curvature.
    pub exact: Vec<[f64; 2]>,
    /// Empty if they are all 1.
    pub weights: Vec<f64>,
    /// In place of `exact`. Until they are packed, each holds the two numbers in single precision.
    pub words: Vec<u64>,
}

impl Derivatives {
    pub fn restart(&mut self, n_rows: usize, will_pack: bool) {
        resize_exactly(&mut self.exact, if will_pack { 0 } else { n_rows });
        resize_exactly(&mut self.words, if will_pack { n_rows } else { 0 });
    }

    pub fn is_packed(&self) -> bool {
        !self.words.is_empty()
    }

    /// Sets those of the rows from `first` on, and returns the largest of any that will be packed.
    #[inline(always)]
    pub fn store(&mut self, first: usize, slopes: &[f64], curvatures: &[f64]) -> Largest {
        let pairs = slopes.iter().zip(curvatures);
        if !self.is_packed() {
            self.exact[first..]
                .iter_mut()
                .zip(pairs)
                .for_each(|(pair, (&slope, &curvature))| *pair = [slope, curvature]);
            return Largest::default();
        }
        let (words, narrow) =
            (&mut self.words[first..][..slopes.len()], |value: f64| u64::from((value as f32).to_bits()));
        for (word, (&slope, &curvature)) in words.iter_mut().zip(pairs) {
            *word = narrow(slope) | narrow(curvature) << 32;
        }
        // Each in a loop of its own, or none would be vectorised.
        let (mut slope, mut curvature) = (0, 0);
        for &word in &*words {
            slope = slope.max(word as u32 & SIZE_BITS);
        }
        for &word in &*words {
            curvature = curvature.max((word >> 32) as u32 & SIZE_BITS);
        }
        Largest([slope, curvature])
    }

    /// In steps, if the rows are packed.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell {
        if self.is_packed() { unpack(self.words[row]) } else { self.exact_cell(row) }
    }

    #[inline(always)]
    pub fn exact_cell(&self, row: usize) -> Cell {
        let ([slope, curvature], weight) = (self.exact[row], self.weights.get(row).copied().unwrap_or(1.0));
        Cell([slope * weight, curvature * weight, weight, 0.0])
    }

    /// Rounds rows of weight 1 to whole steps, up or down at random so that sums stay unbiased.
    #[inline(always)]
    pub fn pack(&mut self, Cell([slope_step, curvature_step, ..]): Cell, key: u32) -> Spans {
        let (mut slopes, mut curvatures) = (0, 0);
        let (per_slope, per_curvature) = (slope_step.recip(), curvature_step.recip());
        let wide = |bits: u64| f64::from(f32::from_bits(bits as u32));
        for (row, word) in self.words.iter_mut().enumerate() {
            let bits = scramble(row, key);
            let slope = round(wide(*word) * per_slope, bits >> 16);
            let curvature = round(wide(*word >> 32) * per_curvature, bits & 0xFFFF);
            *word = (slope << SLOPE_SHIFT).wrapping_add(curvature << COUNT_BITS | 1);
            slopes += (slope as i64).unsigned_abs();
            curvatures += curvature;
        }
        [slopes, curvatures, self.words.len() as u64]
    }
}

/// Without the doubling that a few more rows would otherwise bring about.
fn resize_exactly<T: Clone + Default>(values: &mut Vec<T>, length: usize) {
    values.reserve_exact(length.saturating_sub(values.len()));
    values.resize(length, T::default());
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

/// A sum of words, in steps. These are whole numbers, and so add up exactly in any order.
#[inline(always)]
pub fn unpack(sum: u64) -> Cell {
    const SHIFTS: [u32; 4] = [SLOPE_SHIFT, COUNT_BITS, 0, 0];
    const MASKS: [u64; 4] = [u64::MAX, (1 << CURVATURE_BITS) - 1, (1 << COUNT_BITS) - 1, 0];
    // AVX2 can neither shift nor convert a signed word, so each field becomes the low bits of 2⁵².
    const BASE: f64 = (1u64 << 52) as f64;
    const ZEROS: [f64; 4] = [BASE + (1 << (63 - SLOPE_SHIFT)) as f64, BASE, BASE, BASE];
    let unsigned = sum ^ 1 << 63;
    Cell(std::array::from_fn(|lane| {
        f64::from_bits(unsigned >> SHIFTS[lane] & MASKS[lane] | BASE.to_bits()) - ZEROS[lane]
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed_sum(slope: impl Fn(usize) -> f64, curvature: impl Fn(usize) -> f64) -> Option<[f64; 4]> {
        let slopes = Vec::from_iter((0..PACKED_ROWS).map(slope));
        let curvatures = Vec::from_iter((0..PACKED_ROWS).map(curvature));
        let mut rows = Derivatives::default();
        rows.restart(PACKED_ROWS, true);
        let steps = rows.store(0, &slopes, &curvatures).steps()?;
        is_fine_enough(&[rows.pack(steps, 7)]).then_some(())?;
        Some(unpack(rows.words.iter().fold(0, |sum, &word| word.wrapping_add(sum))).times(steps).0)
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
