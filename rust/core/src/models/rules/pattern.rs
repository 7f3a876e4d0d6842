//! A rule without its coefficients, in terms of bins.

use super::columns::SearchColumn;

/// A condition: the bins of one column that pass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Test {
    pub column: usize,
    bins: [u64; 4],
    /// The logarithm of the number of tests like it, which a search could have chosen by chance.
    pub choices: f64,
}

impl Test {
    pub fn new(column: usize, bins: impl IntoIterator<Item = usize>, choices: f64) -> Self {
        let mut bits = [0; 4];
        bins.into_iter().for_each(|bin| bits[bin / 64] |= 1 << (bin % 64));
        Self { column, bins: bits, choices }
    }

    #[inline(always)]
    pub fn passes(&self, bin: u8) -> bool {
        self.bins[usize::from(bin / 64)] >> (bin % 64) & 1 == 1
    }

    pub fn negated(self) -> Self {
        Self { bins: self.bins.map(|bits| !bits), ..self }
    }
}

/// A line in one column, which is level below the knot `low` and above the knot `high`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ramp {
    pub column: usize,
    pub low: usize,
    pub high: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pattern {
    pub tests: Vec<Test>,
    pub ramp: Option<Ramp>,
}

impl Pattern {
    pub fn with(&self, test: Test) -> Self {
        Self { tests: self.tests.iter().copied().chain([test]).collect(), ramp: self.ramp }
    }

    pub fn without(&self, at: usize) -> Self {
        let mut shorter = self.clone();
        shorter.tests.remove(at);
        shorter
    }

    pub fn with_ramp(&self, ramp: Option<Ramp>) -> Self {
        Self { tests: self.tests.clone(), ramp }
    }

    /// A constant needs a condition, to differ from the intercept.
    pub fn n_features(&self) -> usize {
        usize::from(!self.tests.is_empty()) + usize::from(self.ramp.is_some())
    }

    /// Whether they have the same tests, in any order, and lines that mostly overlap.
    pub fn is_like(&self, other: &Self) -> bool {
        let are_lines_alike = match (self.ramp, other.ramp) {
            (Some(a), Some(b)) => {
                let gap = a.low.abs_diff(b.low) + a.high.abs_diff(b.high);
                a.column == b.column && 4 * gap <= a.high - a.low
            }
            (a, b) => a == b,
        };
        let is_shared =
            |test: &Test| other.tests.iter().any(|own| (own.column, own.bins) == (test.column, test.bins));
        are_lines_alike && self.tests.len() == other.tests.len() && self.tests.iter().all(is_shared)
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.tests.iter().map(|test| test.column).chain(self.ramp.map(|ramp| ramp.column))
    }

    /// Those that pass every test, in ascending order.
    pub fn rows(&self, columns: &[SearchColumn]) -> Vec<u32> {
        let mut rows = Vec::from_iter(0..columns[0].bins.len() as u32);
        for test in &self.tests {
            let (bins, mut n_kept) = (&columns[test.column].bins, 0);
            for at in 0..rows.len() {
                rows[n_kept] = rows[at];
                n_kept += usize::from(test.passes(bins[rows[at] as usize]));
            }
            rows.truncate(n_kept);
        }
        rows
    }

    /// The line's value in each of `rows`. Empty for a constant.
    pub fn positions(&self, columns: &[SearchColumn], rows: &[u32]) -> Vec<f64> {
        let Some((ramp, axis)) = self.ramp.and_then(|ramp| Some((ramp, columns[ramp.column].axis.as_ref()?)))
        else {
            return Vec::new();
        };
        let (low, high) = (axis.limit(ramp.low), axis.limit(ramp.high));
        rows.iter().map(|&row| f64::from(axis.positions[row as usize]).clamp(low, high)).collect()
    }
}
