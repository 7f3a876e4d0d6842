//! The columns as the search sees them: a bin for each row, and a position on the column's axis.

use std::cmp::Reverse;

use super::target::Target;
use crate::Result;
use crate::data::bins::{BYTE_BINS, Edges, round_edges};
use crate::data::{Condition, Table, Weights};
use crate::runtime::Context;
use crate::runtime::simd::sum;

/// Up to this many observations every value has its own bin, and no prediction of a training row depends on
/// a column's units. Beyond that, the bins number about their square root, and end at round values.
const SMALL_TABLE: f64 = 250.0;
const FEWEST_BINS: f64 = 32.0;
/// Three, less a margin for the rounding of a sum of counts.
const FEWEST_ROWS_OF_A_VALUE: f64 = 2.999;

pub struct SearchColumn {
    pub edges: Edges,
    /// For each bin of `edges`, the bin in `bins`. Rare levels share that of missing cells, which is the last.
    merged: Vec<u8>,
    pub n_bins: usize,
    pub bins: Vec<u8>,
    /// None where a line would make no sense: for labels, and for two values.
    pub axis: Option<Axis>,
}

pub struct Axis {
    /// Each row's distance from the origin, in `unit`s. It is 0 for a missing cell.
    pub positions: Vec<f32>,
    /// For each bin of values, where it starts. A line may level off there.
    pub knots: Vec<f64>,
    /// The bin of the median, whose knot is the origin.
    pub origin_bin: usize,
    pub has_round_knots: bool,
    unit: f64,
}

impl Axis {
    /// The position of a knot. The first, and the one after the last, limit nothing.
    pub fn limit(&self, knot: usize) -> f64 {
        match self.knots.get(knot) {
            None => f64::INFINITY,
            Some(_) if knot == 0 => f64::NEG_INFINITY,
            Some(value) => f64::from(((value - self.knots[self.origin_bin]) / self.unit) as f32),
        }
    }

    /// Without `cuts`, each bin has one value. That is its knot if several rows share it. Otherwise the knot
    /// lies halfway to the value below, so that no saved model holds the cell of one row.
    fn new(cells: &[f64], bins: &[u8], counts: &[f64], cuts: Option<&[f64]>) -> Self {
        let counts = &counts[..counts.len() - 1];
        let (mut knots, mut greatest) = (vec![f64::INFINITY; counts.len()], f64::NEG_INFINITY);
        for (&cell, &bin) in cells.iter().zip(bins).filter(|(cell, _)| !cell.is_nan()) {
            (knots[usize::from(bin)], greatest) = (knots[usize::from(bin)].min(cell), greatest.max(cell));
        }
        for bin in (1..knots.len()).rev() {
            let is_shared = counts[bin] >= FEWEST_ROWS_OF_A_VALUE;
            let own = if is_shared { knots[bin] } else { knots[bin].midpoint(knots[bin - 1]) };
            knots[bin] = cuts.map_or(own, |cuts| cuts[bin - 1]);
        }
        let mut rest = 0.5 * counts.iter().sum::<f64>() * (1.0 - 1e-9);
        let passes_half = |count: &f64| {
            rest -= count;
            rest <= 0.0
        };
        let origin_bin = counts.iter().position(passes_half).unwrap_or(0);
        let (origin, unit) = (knots[origin_bin], greatest - knots[0]);
        let position = |&cell: &f64| if cell.is_nan() { 0.0 } else { ((cell - origin) / unit) as f32 };
        Self {
            positions: cells.iter().map(position).collect(),
            knots,
            origin_bin,
            has_round_knots: cuts.is_some(),
            unit,
        }
    }
}

impl SearchColumn {
    pub fn is_ordered(&self) -> bool {
        matches!(self.edges, Edges::Thresholds(_))
    }

    pub fn condition(&self, column: usize, passes: impl Fn(u8) -> bool) -> Condition {
        Condition::of_bins(column, &self.edges, &Vec::from_iter(self.merged.iter().copied().map(passes)))
    }
}

/// The target's rows of every column. `takes_line` says which columns may carry a line.
pub fn search_columns(
    table: &Table,
    target: &Target,
    takes_line: &[bool],
    context: &Context,
) -> Result<Vec<SearchColumn>> {
    let mut weights = vec![0.0; table.n_rows()];
    target.rows.iter().zip(&target.counts).for_each(|(&row, &count)| weights[row as usize] = count);
    let n_rows = sum(&target.counts).round();
    let has_round_knots = n_rows > SMALL_TABLE;
    let n_bins = if has_round_knots { n_rows.sqrt().clamp(FEWEST_BINS, SMALL_TABLE) } else { SMALL_TABLE };
    let edges = round_edges(table, Weights(Some(&weights)), n_bins as usize, 0.5 / n_bins, context)?;
    context.map(edges.into_iter().zip(table.columns()).zip(takes_line), |((edges, column), &takes_line)| {
        let mut cells = vec![0.0; target.n_rows()];
        column.read(&target.rows[..], &mut cells);
        let fine = Vec::from_iter(cells.iter().map(|&cell| edges.bin(cell)));
        let mut counts = vec![0.0; edges.n_bins()];
        fine.iter().zip(&target.counts).for_each(|(&bin, count)| counts[bin] += count);
        let merged = match edges {
            Edges::Thresholds(_) => (0..counts.len()).map(|bin| bin as u8).collect(),
            Edges::Levels(_) => merge_rare_levels(&counts),
        };
        let bins = Vec::from_iter(fine.iter().map(|&bin| merged[bin]));
        let axis = match &edges {
            Edges::Thresholds(cuts) if takes_line && cuts.len() > 1 => {
                Some(Axis::new(&cells, &bins, &counts, has_round_knots.then_some(&cuts[..])))
            }
            Edges::Thresholds(_) | Edges::Levels(_) => None,
        };
        Ok(SearchColumn { n_bins: usize::from(merged[merged.len() - 1]) + 1, edges, merged, bins, axis })
    })
}

/// A bin for each of the commonest levels. The others count as missing.
fn merge_rare_levels(counts: &[f64]) -> Vec<u8> {
    let mut common =
        Vec::from_iter((0..counts.len() - 1).filter(|&level| counts[level] >= FEWEST_ROWS_OF_A_VALUE));
    common.sort_by_key(|&level| Reverse(counts[level].to_bits()));
    common.truncate(BYTE_BINS);
    let mut merged = vec![common.len() as u8; counts.len()];
    common.iter().enumerate().for_each(|(bin, &level)| merged[level] = bin as u8);
    merged
}
