//! A test on one column, as rules and scorecards state it.

use serde::{Deserialize, Serialize};

use super::bins::Edges;

/// The cells that pass a test, apart from the missing ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Region {
    /// From the first number up to, but not including, the second. Either may be infinite.
    #[serde(rename = "Between")]
    Between(f64, f64),
    /// Ascending codes of unordered levels.
    #[serde(rename = "Levels")]
    Levels(Vec<u32>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    #[serde(rename = "column")]
    pub column: usize,
    #[serde(rename = "region")]
    pub region: Region,
    /// Whether it holds for a missing cell, and so for a new label.
    #[serde(rename = "missing")]
    pub missing: bool,
}

impl Condition {
    /// The test that passes the bins marked in `passes`, whose last entry is for missing cells.
    /// The marked bins of an ordered column must be adjacent.
    pub fn of_bins(column: usize, edges: &Edges, passes: &[bool]) -> Self {
        let mut bins = (0..edges.missing_bin()).filter(|&bin| passes[bin]);
        let region = match edges {
            Edges::Levels(_) => Region::Levels(bins.map(|bin| bin as u32).collect()),
            Edges::Thresholds(cuts) => match bins.next() {
                None => Region::Between(f64::INFINITY, f64::NEG_INFINITY),
                Some(first) => Region::Between(
                    first.checked_sub(1).map_or(f64::NEG_INFINITY, |before| cuts[before]),
                    cuts.get(bins.next_back().unwrap_or(first)).copied().unwrap_or(f64::INFINITY),
                ),
            },
        };
        Self { column, region, missing: passes[edges.missing_bin()] }
    }

    #[inline]
    pub fn holds(&self, cell: f64) -> bool {
        match &self.region {
            _ if cell.is_nan() => self.missing,
            Region::Between(low, high) => (*low <= cell) & ((cell < *high) | (*high == f64::INFINITY)),
            Region::Levels(_) if cell < 0.0 => self.missing,
            Region::Levels(codes) => codes.binary_search(&(cell as u32)).is_ok(),
        }
    }
}
