//! One pass that says what each column holds.

use std::ops::{Add, Range};

use super::{Cells, Column, Reading, SparseCells, Table, Weights};
use crate::Result;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, chunks};

const BLOCK_ROWS: usize = 2048;
const LONG_BLOCK_ROWS: usize = 16 * BLOCK_ROWS;
const TASK_CELLS: usize = 1 << 18;
/// A task that copies its cells is smaller, so that the copy stays in the cache.
const WIDENED_CELLS: usize = 1 << 14;

/// A column's extent and weighted moments, over the cells that are not missing.
/// An infinite cell shows in `min` or `max`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Profile {
    pub n_missing: usize,
    pub min: f64,
    pub max: f64,
    pub weight: f64,
    pub mean: f64,
    /// Σ weight · (x − mean)².
    pub squares: f64,
}

impl Profile {
    const EMPTY: Self = Self {
        n_missing: 0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        weight: 0.0,
        mean: 0.0,
        squares: 0.0,
    };

    /// The standard deviation with divisor n. Exactly 0 for a constant column.
    pub fn deviation(&self) -> f64 {
        match self.min < self.max && self.weight > 0.0 {
            true => (self.squares / self.weight).sqrt(),
            false => 0.0,
        }
    }

    fn merge(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let share = if weight > 0.0 { other.weight / weight } else { 0.0 };
        let gap = other.mean - self.mean;
        Self {
            n_missing: self.n_missing + other.n_missing,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            weight,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * (self.weight * share) * gap,
        }
    }
}

/// Running sums of several lanes, each about its own first value so that no digits cancel.
struct Lanes<const N: usize> {
    origin: [f64; N],
    missing: [f64; N],
    min: [f64; N],
    max: [f64; N],
    weight: [f64; N],
    sum: [f64; N],
    squares: [f64; N],
}

impl<const N: usize> Lanes<N> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            origin: [0.0; N],
            missing: [0.0; N],
            min: [f64::INFINITY; N],
            max: [f64::NEG_INFINITY; N],
            weight: [0.0; N],
            sum: [0.0; N],
            squares: [0.0; N],
        }
    }

    /// A cell of weight 0 is not there.
    #[inline(always)]
    fn add(&mut self, cells: &[f64; N], weights: &[f64; N]) {
        for lane in 0..N {
            let (x, counts) = (cells[lane], weights[lane] > 0.0);
            let present = counts & !x.is_nan();
            let is_first = present & (self.weight[lane] == 0.0);
            self.origin[lane] = if is_first { x } else { self.origin[lane] };
            self.missing[lane] += if counts & x.is_nan() { 1.0 } else { 0.0 };
            self.min[lane] = if counts & (x < self.min[lane]) { x } else { self.min[lane] };
            self.max[lane] = if counts & (x > self.max[lane]) { x } else { self.max[lane] };
            let weight = if present { weights[lane] } else { 0.0 };
            let offset = if present { x - self.origin[lane] } else { 0.0 };
            self.weight[lane] += weight;
            self.sum[lane] += weight * offset;
            self.squares[lane] += weight * offset * offset;
        }
    }

    fn profile(&self, lane: usize) -> Profile {
        let weight = self.weight[lane];
        let offset = if weight > 0.0 { self.sum[lane] / weight } else { 0.0 };
        Profile {
            n_missing: self.missing[lane] as usize,
            min: self.min[lane],
            max: self.max[lane],
            weight,
            mean: self.origin[lane] + offset,
            squares: (self.squares[lane] - offset * self.sum[lane]).max(0.0),
        }
    }
}

const WIDTH: usize = 8;

/// Profiles every column. Rows of weight 0 are left out.
pub fn profile(table: &Table, weights: Weights, context: &Context) -> Result<Vec<Profile>> {
    let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
    weights.check(n_rows)?;
    let merge = |a: Vec<Profile>, b: Vec<Profile>| a.iter().zip(b).map(|(a, b)| a.merge(b)).collect();
    if table.has_whole_rows() && n_columns >= WIDTH {
        let task = |rows: Range<usize>| {
            let room = &mut Vec::new();
            let cells = table.whole_rows(rows.clone(), room).unwrap_or_default();
            let plain = weights.0.is_none().then(|| profile_plain(cells, n_columns)).flatten();
            Ok(plain
                .unwrap_or_else(|| profile_rows(cells, n_columns, Weights(weights.0.map(|all| &all[rows])))))
        };
        let task_cells = if table.as_row_major().is_some() { TASK_CELLS } else { WIDENED_CELLS };
        return context.reduce(0..n_rows, (task_cells / n_columns).max(256), &task, &merge);
    }
    if n_rows > 4 * BLOCK_ROWS && !table.is_sparse() && table.columns().iter().any(Column::is_strided) {
        let band = |rows: Range<usize>| {
            let mut scratch = vec![0.0; 2 * BLOCK_ROWS];
            let each = |column| profile_dense(column, rows.clone(), weights, &mut scratch);
            Ok(table.columns().iter().map(each).collect())
        };
        return context.reduce(0..n_rows, BLOCK_ROWS, &band, &merge);
    }
    let n_counted = if table.is_sparse() { n_rows } else { 0 };
    let counted = (0..n_counted).map(|row| weights.get(row)).filter(|&weight| weight > 0.0);
    let all_rows = counted.fold((0, 0.0), |(n, sum), weight| (n + 1, sum + weight));
    let parts = context.map(
        table.columns().chunks(TASK_CELLS.div_ceil(n_rows.max(1)).max(n_columns / 256)),
        |columns| {
            let mut scratch = vec![0.0; BLOCK_ROWS + n_rows.clamp(BLOCK_ROWS, LONG_BLOCK_ROWS)];
            let each = |column: &Column| match column.cells {
                Cells::Sparse(sparse) => {
                    profile_sparse(sparse, column.reading, weights, all_rows, &mut scratch)
                }
                _ => profile_dense(column, 0..n_rows, weights, &mut scratch),
            };
            Ok(columns.iter().map(each).collect::<Vec<_>>())
        },
    )?;
    Ok(parts.concat())
}

/// The usual case, at the speed of memory: whole rows without weights. None if a cell is not finite.
fn profile_plain(cells: &[f64], n_columns: usize) -> Option<Vec<Profile>> {
    // Several short rows make one run of lanes.
    let origin = cells.get(..n_columns)?.repeat((128 / n_columns).max(1));
    let n_lanes = origin.len();
    let (mut min, mut max) = (origin.clone(), origin.clone());
    let (mut sum, mut squares) = (vec![0.0; n_lanes], vec![0.0; n_lanes]);
    vectorised!(|| {
        for run in cells.chunks(n_lanes) {
            add_run(run, &origin, &mut min, &mut max, &mut sum, &mut squares);
        }
    });
    let weight = (cells.len() / n_columns) as f64;
    let of_column = |j: usize| {
        let fold =
            |lanes: &[f64], by: fn(f64, f64) -> f64| lanes[j..].iter().copied().step_by(n_columns).reduce(by);
        let (sum, squares) = (fold(&sum, f64::add)?, fold(&squares, f64::add)?);
        squares.is_finite().then_some(Profile {
            n_missing: 0,
            min: fold(&min, f64::min)?,
            max: fold(&max, f64::max)?,
            weight,
            mean: origin[j] + sum / weight,
            squares: (squares - sum / weight * sum).max(0.0),
        })
    };
    (0..n_columns).map(of_column).collect()
}

#[inline(always)]
fn add_run(
    run: &[f64],
    origin: &[f64],
    min: &mut [f64],
    max: &mut [f64],
    sum: &mut [f64],
    squares: &mut [f64],
) {
    let sums = origin.iter().zip(sum).zip(squares);
    for (((&x, min), max), ((origin, sum), squares)) in run.iter().zip(min).zip(max).zip(sums) {
        *min = if x < *min { x } else { *min };
        *max = if x > *max { x } else { *max };
        *sum += x - origin;
        *squares += (x - origin) * (x - origin);
    }
}

/// Lanes are neighbouring columns. The last group overlaps the one before, to stay whole.
fn profile_rows(values: &[f64], n_columns: usize, weights: Weights) -> Vec<Profile> {
    let start = |group: usize| (group * WIDTH).min(n_columns - WIDTH);
    let mut groups: Vec<_> = (0..n_columns.div_ceil(WIDTH)).map(|_| Lanes::<WIDTH>::new()).collect();
    vectorised!(|| {
        for band in chunks(0..values.len() / n_columns, 8) {
            for (group, stored) in groups.iter_mut().enumerate() {
                let mut lanes = std::mem::replace(stored, Lanes::new());
                for row in band.clone() {
                    let cells = values[row * n_columns + start(group)..].first_chunk();
                    lanes.add(cells.expect("a group ends within its row"), &[weights.get(row); WIDTH]);
                }
                *stored = lanes;
            }
        }
    });
    (0..n_columns).map(|j| groups[j / WIDTH].profile(j - start(j / WIDTH))).collect()
}

fn profile_dense(column: &Column, rows: Range<usize>, weights: Weights, scratch: &mut [f64]) -> Profile {
    let (cell_weights, cells) = scratch.split_at_mut(BLOCK_ROWS);
    let block_rows = if !column.is_strided() && weights.0.is_none() { LONG_BLOCK_ROWS } else { BLOCK_ROWS };
    chunks(rows, block_rows).fold(Profile::EMPTY, |mut profile, rows| {
        let cells = match column.as_slice() {
            Some(values) => &values[rows.clone()],
            None => {
                column.read(rows.clone(), cells);
                &cells[..rows.len()]
            }
        };
        if weights.0.is_none()
            && cells.len() >= BLOCK_ROWS / 4
            && let Some(plain) = profile_plain(cells, 1)
        {
            return profile.merge(plain[0]);
        }
        for (rows, cells) in chunks(rows, BLOCK_ROWS).zip(cells.chunks(BLOCK_ROWS)) {
            weights.read(rows, cell_weights);
            profile = profile.merge(profile_cells(cells, cell_weights));
        }
        profile
    })
}

/// `all_rows` is the number and the weight of the rows that count.
fn profile_sparse(
    sparse: SparseCells,
    reading: Reading,
    weights: Weights,
    all_rows: (usize, f64),
    scratch: &mut [f64],
) -> Profile {
    let (cells, cell_weights) = scratch.split_at_mut(BLOCK_ROWS);
    let mut profile = Profile::EMPTY;
    let (mut n_unstored, mut unstored_weight) = all_rows;
    for part in chunks(0..sparse.rows.len(), BLOCK_ROWS) {
        let cells = &mut cells[..part.len()];
        cells.copy_from_slice(&sparse.values[part.clone()]);
        reading.apply(cells);
        weights.read(&sparse.rows[part], cell_weights);
        n_unstored -= cell_weights[..cells.len()].iter().filter(|&&weight| weight > 0.0).count();
        unstored_weight -= cell_weights[..cells.len()].iter().sum::<f64>();
        profile = profile.merge(profile_cells(cells, cell_weights));
    }
    if n_unstored == 0 {
        return profile;
    }
    let mut zero = [0.0];
    reading.apply(&mut zero);
    let [mean] = zero;
    let weight = unstored_weight.max(0.0);
    profile.merge(Profile { min: mean, max: mean, mean, weight, ..Profile::EMPTY })
}

/// Lanes are neighbouring rows.
fn profile_cells(cells: &[f64], weights: &[f64]) -> Profile {
    let (blocks, rest) = cells.as_chunks::<WIDTH>();
    let (weight_blocks, rest_weights) = weights[..cells.len()].as_chunks::<WIDTH>();
    let padded = |part: &[f64]| std::array::from_fn(|i| part.get(i).copied().unwrap_or(0.0));
    let lanes = vectorised!(|| {
        let mut lanes = Lanes::<WIDTH>::new();
        lanes.add(&padded(rest), &padded(rest_weights));
        for (cells, weights) in blocks.iter().zip(weight_blocks) {
            lanes.add(cells, weights);
        }
        lanes
    });
    (0..WIDTH).fold(Profile::EMPTY, |all, lane| all.merge(lanes.profile(lane)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Layout;

    #[test]
    fn profiles_match_two_plain_passes_in_every_layout() {
        assert_profiles(f64::NAN, true);
        assert_profiles(f64::NAN, false);
        assert_profiles(0.5, false);
    }

    fn assert_profiles(rare_cell: f64, weighted: bool) {
        let (n_rows, n_columns) = (9003, 11);
        let cell = |i: usize, j: usize| match (i * 7 + j * 3) % 23 {
            0 => rare_cell,
            1..12 if j.is_multiple_of(2) => 0.0,
            k => 1e9 * (j % 2) as f64 + k as f64,
        };
        let weights: Vec<f64> = (0..n_rows).map(|i| if weighted { (i % 4) as f64 } else { 1.0 }).collect();
        let by_rows: Vec<f64> = (0..n_rows * n_columns).map(|k| cell(k / n_columns, k % n_columns)).collect();
        let by_columns: Vec<f64> = (0..n_rows * n_columns).map(|k| cell(k % n_rows, k / n_rows)).collect();
        let stored = || (0..by_columns.len()).filter(|&k| by_columns[k] != 0.0);
        let starts: Vec<usize> =
            (0..=n_columns).map(|j| stored().filter(|k| k / n_rows < j).count()).collect();
        let (rows, values): (Vec<u32>, Vec<f64>) =
            stored().map(|k| ((k % n_rows) as u32, by_columns[k])).unzip();
        for table in [
            Table::dense(&by_rows, n_rows, Layout::RowMajor),
            Table::dense(&by_columns, n_rows, Layout::ColumnMajor),
            Table::new(
                n_rows,
                (0..n_columns).map(|j| Cells::F64 { values: &by_rows[j..], stride: n_columns }),
            ),
            Table::sparse(n_rows, &starts, &rows, &values),
        ] {
            let found =
                profile(&table.unwrap(), Weights(weighted.then_some(&weights)), &Context::serial()).unwrap();
            for (j, found) in found.iter().enumerate() {
                let counted = || (0..n_rows).filter(|&i| weights[i] > 0.0).map(|i| (cell(i, j), weights[i]));
                let present = || counted().filter(|(x, _)| !x.is_nan());
                let weight: f64 = present().map(|(_, w)| w).sum();
                let mean = present().map(|(x, w)| w * x).sum::<f64>() / weight;
                let squares: f64 = present().map(|(x, w)| w * (x - mean).powi(2)).sum();
                assert_eq!(found.n_missing, counted().count() - present().count());
                assert_eq!(found.min, present().fold(f64::MAX, |min, (x, _)| min.min(x)));
                assert_eq!(found.max, present().fold(f64::MIN, |max, (x, _)| max.max(x)));
                assert!((found.mean / mean - 1.0).abs() < 1e-13);
                // Means near 1e9 are rounded to 1e-7, which merging carries into the squares.
                assert!((found.squares / squares - 1.0).abs() < 1e-7);
            }
        }
    }
}
