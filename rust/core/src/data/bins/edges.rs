//! Where each column's bins lie.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::data::{Column, Kind, SparseCells, Table, Weights, between, roundest, sort_key};
use crate::runtime::{Context, chunks, generator};
use crate::{Result, ensure};

/// The most bins of values that fit in a byte beside the bin of missing values.
pub const BYTE_BINS: usize = 255;
/// Quantiles of longer tables come from a sample of this many rows.
const SAMPLED_ROWS: usize = 1 << 17;

/// One column's bins. Values take `0..missing_bin()`, and missing cells the bin after them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Edges {
    /// Ascending. A cell is in one of the bins `0..=k` exactly when it is below threshold `k`.
    #[serde(rename = "Thresholds")]
    Thresholds(Vec<f64>),
    /// This many unordered levels, each in the bin of its code.
    #[serde(rename = "Levels")]
    Levels(u32),
}

impl Edges {
    /// Cuts (value, weight) pairs, in any order and with no NaN, into at most `max_bins` bins of
    /// about equal weight. Few distinct values get a bin each, as does any value that fills one.
    pub fn of_values(values: Vec<(f64, f64)>, max_bins: usize) -> Self {
        Self::Thresholds(thresholds(&distinct(values), max_bins))
    }

    pub fn missing_bin(&self) -> usize {
        match self {
            Self::Thresholds(thresholds) => thresholds.len() + 1,
            Self::Levels(n_levels) => *n_levels as usize,
        }
    }

    /// The number of bins, with that of missing values.
    pub fn n_bins(&self) -> usize {
        self.missing_bin() + 1
    }

    /// The bin of one cell. A code that is no level counts as missing.
    #[inline]
    pub fn bin(&self, cell: f64) -> usize {
        match self {
            Self::Thresholds(thresholds) if !cell.is_nan() => thresholds.partition_point(|&t| t <= cell),
            Self::Levels(n_levels) if cell >= 0.0 && cell < f64::from(*n_levels) => cell as usize,
            _ => self.missing_bin(),
        }
    }
}

/// How many bins of values an ordered column may have.
#[derive(Debug, Clone, Copy)]
pub struct BinLimit {
    pub max_bins: usize,
    /// The rows that lack a column's commonest value get a bin for each time this weight, if that is fewer.
    pub least_weight: f64,
}

impl From<usize> for BinLimit {
    fn from(max_bins: usize) -> Self {
        Self { max_bins, least_weight: 0.0 }
    }
}

impl BinLimit {
    /// Each of the weights in `values` stands for `unit`.
    fn of(self, values: &[(f64, f64)], unit: f64) -> usize {
        const FEWEST: usize = 4;
        if self.least_weight == 0.0 {
            return self.max_bins;
        }
        let weights = || values.iter().map(|&(_, weight)| weight);
        let others = unit * (weights().sum::<f64>() - weights().fold(0.0, f64::max));
        ((others / self.least_weight * (1.0 + 1e-9) + 2.0) as usize).max(FEWEST).min(self.max_bins)
    }
}

/// The edges of every column. Ordered ones get bins of values up to `limit`; levels are never
/// merged, and a coded column keeps its own. Weights count as copies of a row.
pub fn learn_edges(
    table: &Table,
    weights: Weights,
    limit: impl Into<BinLimit>,
    context: &Context,
) -> Result<Vec<Edges>> {
    edges_by(table, weights, limit.into(), &thresholds, context)
}

/// As [`learn_edges`], with thresholds that a person would choose. To reach a rounder number, each may
/// pass the share `slack` of its column's weight, but never goes more than halfway to its neighbour.
/// A threshold that passes no cell divides the training rows in the same way in any units.
pub fn round_edges(
    table: &Table,
    weights: Weights,
    limit: impl Into<BinLimit>,
    slack: f64,
    context: &Context,
) -> Result<Vec<Edges>> {
    let place = |values: &[(f64, f64)], max_bins| rounded(values, &thresholds(values, max_bins), slack);
    edges_by(table, weights, limit.into(), &place, context)
}

/// Gives the thresholds for ascending (value, weight) pairs and a number of bins.
type Placement<'a> = dyn Fn(&[(f64, f64)], usize) -> Vec<f64> + Sync + 'a;

fn edges_by(
    table: &Table,
    weights: Weights,
    limit: BinLimit,
    place: &Placement,
    context: &Context,
) -> Result<Vec<Edges>> {
    let max_bins = limit.max_bins;
    ensure!(max_bins >= 2, "max_bins must be at least 2, not {max_bins}");
    let present: Vec<u32> =
        (0..table.n_rows() as u32).filter(|&row| weights.get(row as usize) > 0.0).collect();
    let is_sampled = present.len() > SAMPLED_ROWS;
    let total = || present.iter().map(|&row| weights.get(row as usize)).sum::<f64>();
    let (unit, rows, row_weights) = match is_sampled {
        true => (total() / SAMPLED_ROWS as f64, sample_rows(&present, weights), Weights(None)),
        false => (1.0, present, weights),
    };
    let counted = table.is_sparse().then(|| Counted::new(table.n_rows(), &rows, row_weights));
    context.map(table.columns(), |column| {
        if let Kind::Levels(n_levels) = column.kind() {
            return Ok(Edges::Levels(n_levels));
        }
        if let Some(fixed) = column.fixed_thresholds() {
            return Ok(Edges::Thresholds(fixed.to_vec()));
        }
        let mut values = match column.as_sparse().zip(counted.as_ref()) {
            Some((cells, counted)) => distinct(counted.pairs(cells)),
            None => {
                let mut cells = vec![0.0; rows.len()];
                column.read(&rows[..], &mut cells);
                match row_weights.0 {
                    Some(weights) => distinct(
                        cells.into_iter().zip(rows.iter().map(|&row| weights[row as usize])).collect(),
                    ),
                    None => tally(cells),
                }
            }
        };
        if is_sampled && values.len() <= max_bins {
            add_rare_values(column, weights, &mut values, max_bins);
        }
        Ok(Edges::Thresholds(place(&values, limit.of(&values, unit))))
    })
}

/// How much each row counts in placing the bins, so that a sparse column's zeros need not be read.
struct Counted {
    weights: Vec<f64>,
    n_rows: usize,
    total: f64,
}

impl Counted {
    fn new(n_rows: usize, rows: &[u32], row_weights: Weights) -> Self {
        let mut weights = vec![0.0; n_rows];
        rows.iter().for_each(|&row| weights[row as usize] += row_weights.get(row as usize));
        Self { n_rows: weights.iter().filter(|&&w| w > 0.0).count(), total: weights.iter().sum(), weights }
    }

    /// The (value, weight) pairs of the stored cells that count, and one for all others.
    fn pairs(&self, cells: SparseCells) -> Vec<(f64, f64)> {
        let stored = cells.within(0..self.weights.len()).map(|(row, value)| (value, self.weights[row]));
        let mut pairs: Vec<_> = stored.filter(|&(_, weight)| weight > 0.0).collect();
        let rest = self.total - pairs.iter().map(|&(_, weight)| weight).sum::<f64>();
        pairs.extend((pairs.len() < self.n_rows).then_some((0.0, rest.max(f64::MIN_POSITIVE))));
        pairs
    }
}

/// One row from each of equal stretches of the running weight, at random within the stretch so that
/// a period in the rows cannot hide values.
fn sample_rows(present: &[u32], weights: Weights) -> Vec<u32> {
    let weight = |at: usize| weights.get(present[at] as usize);
    let stretch = (0..present.len()).map(weight).sum::<f64>() / SAMPLED_ROWS as f64;
    let mut random = generator(0, 0);
    let (mut at, mut reached) = (0, weight(0));
    let draw = |k: usize| {
        let point = (k as f64 + random.random::<f64>()) * stretch;
        while reached <= point && at + 1 < present.len() {
            at += 1;
            reached += weight(at);
        }
        present[at]
    };
    (0..SAMPLED_ROWS).map(draw).collect()
}

/// Adds the values that a sample missed, until they prove too many for a bin each.
fn add_rare_values(column: &Column, weights: Weights, values: &mut Vec<(f64, f64)>, max_bins: usize) {
    // A table of known values by hash spares nearly every cell the search.
    let mut known = [f64::NAN; 1 << 10];
    let mut has_room_after = |row: usize, cell: f64| {
        let slot = &mut known[(cell.to_bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
        if *slot != cell && !cell.is_nan() && weights.get(row) > 0.0 {
            *slot = cell;
            let place = values.partition_point(|&(value, _)| value < cell);
            if values.get(place).is_none_or(|&(value, _)| value != cell) {
                values.insert(place, (cell, 1.0));
            }
        }
        values.len() <= max_bins
    };
    match column.as_sparse().filter(|cells| cells.rows.len() <= column.n_rows / 2) {
        Some(cells) => cells.within(0..column.n_rows).all(|(row, cell)| has_room_after(row, cell)),
        None => {
            let mut cells = [0.0; 1024];
            chunks(0..column.n_rows, cells.len()).all(|rows| {
                column.read(rows.clone(), &mut cells);
                rows.zip(&cells).all(|(row, &cell)| has_room_after(row, cell))
            })
        }
    };
}

/// As [`distinct`], for cells of weight 1.
fn tally(cells: Vec<f64>) -> Vec<(f64, f64)> {
    let mut keys =
        Vec::from_iter(cells.into_iter().filter(|cell| !cell.is_nan()).map(|cell| sort_key(cell + 0.0)));
    keys.sort_unstable();
    // The key is its own inverse.
    let value = |key: i64| f64::from_bits(sort_key(f64::from_bits(key as u64)) as u64);
    keys.chunk_by(|a, b| a == b).map(|run| (value(run[0]), run.len() as f64)).collect()
}

/// Ascending distinct values with their total weights.
fn distinct(mut values: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    values.retain(|&(value, weight)| weight > 0.0 && !value.is_nan());
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    values.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        kept.1 += if is_same { next.1 } else { 0.0 };
        is_same
    });
    values
}

fn thresholds(values: &[(f64, f64)], max_bins: usize) -> Vec<f64> {
    if values.len() <= max_bins {
        return values.windows(2).map(|pair| between(pair[0].0, pair[1].0)).collect();
    }
    let full = full_bin(values, max_bins);
    let mut unbinned: f64 = values.iter().map(|&(_, weight)| weight.min(full)).sum();
    let (mut cuts, mut filled) = (Vec::with_capacity(max_bins), 0.0);
    for pair in values.windows(2) {
        let [(value, weight), (next, next_weight)] = [pair[0], pair[1]];
        filled += weight.min(full);
        let open_bins = max_bins - cuts.len();
        // The margin keeps an exact tie, which equal weights often give, from turning on rounding.
        let is_filled = (filled + 0.5 * next_weight) * open_bins as f64 > unbinned * (1.0 + 1e-9);
        if open_bins > 1 && (is_filled || weight.max(next_weight) >= full) {
            cuts.push(between(value, next));
            (unbinned, filled) = (unbinned - filled, 0.0);
        }
    }
    cuts
}

fn rounded(values: &[(f64, f64)], cuts: &[f64], slack: f64) -> Vec<f64> {
    let total: f64 = values.iter().map(|&(_, weight)| weight).sum();
    let starts = cuts.iter().map(|&cut| values.partition_point(|&(value, _)| value < cut));
    let starts: Vec<usize> = [0].into_iter().chain(starts).chain([values.len()]).collect();
    // The first value, going into a bin from its end, that a threshold may not pass.
    let barrier = |bin: &mut dyn ExactSizeIterator<Item = &(f64, f64)>| {
        let (most, mut passed) = ((bin.len() - 1) / 2, 0.0);
        let stop = bin.enumerate().find(|&(at, &(_, weight))| {
            passed += weight;
            at == most || passed > slack * total * (1.0 + 1e-9)
        });
        stop.map_or(f64::NAN, |(_, &(value, _))| value)
    };
    let moved = starts.windows(3).map(|at| {
        roundest(barrier(&mut values[at[0]..at[1]].iter().rev()), barrier(&mut values[at[1]..at[2]].iter()))
    });
    moved.collect()
}

/// The weight of a bin, once every value heavier than that has taken just one.
fn full_bin(values: &[(f64, f64)], max_bins: usize) -> f64 {
    let (mut full, mut n_heavy) = (f64::INFINITY, 0);
    loop {
        let light: f64 = values.iter().map(|&(_, weight)| if weight > full { 0.0 } else { weight }).sum();
        full = light / (max_bins - n_heavy) as f64;
        let now_heavy = values.iter().filter(|&&(_, weight)| weight > full).count();
        if now_heavy <= n_heavy || now_heavy >= max_bins {
            return full;
        }
        n_heavy = now_heavy;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Layout;

    fn learn(cells: &[f64], weights: Option<&[f64]>, max_bins: usize) -> Edges {
        let table = Table::dense(cells, cells.len(), Layout::ColumnMajor).unwrap();
        learn_edges(&table, Weights(weights), max_bins, &Context::serial()).unwrap().remove(0)
    }

    #[test]
    fn few_values_get_a_bin_each_however_close_or_rare() {
        let close = 1.0f64.next_up();
        let edges = learn(&[close, f64::NAN, 1.0, -0.0, 0.0], None, 3);
        assert_eq!(edges, Edges::Thresholds(vec![0.5, close]));
        let mut long = vec![0.0; 8 * SAMPLED_ROWS];
        long[100..104].copy_from_slice(&[2.0, 4.0, 6.0, 8.0]);
        assert_eq!(learn(&long, None, 9), Edges::Thresholds(vec![1.0, 3.0, 5.0, 7.0]));
    }

    #[test]
    fn round_thresholds_move_only_within_their_slack() {
        let values: Vec<_> = (0..1000).map(|at| (f64::from(at) + 3.5, 1.0)).collect();
        let cuts = thresholds(&values, 4);
        assert_eq!(rounded(&values, &cuts, 0.0), [253.0, 503.0, 753.0]);
        assert_eq!(rounded(&values, &cuts, 0.005), [250.0, 500.0, 750.0]);
    }

    #[test]
    fn weights_are_copies() {
        let mut random = generator(1, 0);
        for n_rows in [50, 700, 3 * SAMPLED_ROWS] {
            let cells: Vec<f64> = (0..n_rows).map(|_| random.random()).collect();
            let weights: Vec<f64> = (0..n_rows).map(|_| f64::from(random.random_range(0..4))).collect();
            let copies = cells.iter().zip(&weights).flat_map(|(&cell, &weight)| vec![cell; weight as usize]);
            assert_eq!(learn(&cells, Some(&weights), 16), learn(&copies.collect::<Vec<_>>(), None, 16));
        }
    }

    #[test]
    fn a_heavy_value_takes_one_bin_and_the_rest_share_evenly() {
        let cells: Vec<f64> = (-40..=40).chain([0; 500]).map(f64::from).collect();
        let edges = learn(&cells, None, 5);
        assert_eq!(edges, Edges::Thresholds(vec![-20.5, -0.5, 0.5, 20.5]));
    }
}
