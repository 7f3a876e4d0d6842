//! A block of dense rows, laid out for register-tiled products.

use std::slice::Chunks;

use faer::Mat;
use pulp::Simd;

use super::BLOCK_ROWS;
use crate::data::{Column, RUN, Rows, Table, common_slot};
use crate::runtime::prefetch_far;
use crate::runtime::simd::{vectorised, with_simd};

/// The columns of a panel. A row of it is one cache line.
pub const PANEL: usize = 8;
/// The panels that one tile spans at most.
const GROUP: usize = 3;

/// The rows that are taken through every panel together. Panels hold whole bands.
const BAND: usize = 8;
/// The rows that a tile sums between two requests for upcoming cells.
const STRETCH: usize = 32;

type Line = [f64; PANEL];

pub struct Panels<'a> {
    n_rows: usize,
    /// Each column holds a panel, row after row.
    cells: Mat<f64>,
    /// Columns that wait to be copied into a panel, or the weighted copies of a group of panels.
    scratch: Mat<f64>,
    /// Rows of 32-bit cells, converted to 64 bits.
    widened: Vec<f64>,
    /// A cell of each cache line of the next block, to be fetched while the products are computed.
    upcoming: Vec<&'a f64>,
}

#[inline(always)]
fn lines(panels: &Mat<f64>, index: usize, n_rows: usize) -> &[Line] {
    &panels.col_as_slice(index).as_chunks().0[..n_rows]
}

#[inline(always)]
fn lines_mut(panels: &mut Mat<f64>, index: usize, n_rows: usize) -> &mut [Line] {
    &mut panels.col_as_slice_mut(index).as_chunks_mut().0[..n_rows]
}

/// The part of `values` that goes with a panel, padded with zeros.
#[inline(always)]
fn line_of(values: &[f64], panel: usize) -> Line {
    std::array::from_fn(|lane| values.get(panel * PANEL + lane).copied().unwrap_or(0.0))
}

impl<'a> Panels<'a> {
    pub fn new(width: usize, most_rows: usize) -> Self {
        // An odd number of lines keeps the same row of each panel in a different cache set.
        let length = (most_rows.next_multiple_of(BAND) + 1) * PANEL;
        let cells = Mat::zeros(length, width.div_ceil(PANEL));
        Self {
            n_rows: 0,
            cells,
            scratch: Mat::zeros(length, GROUP),
            widened: Vec::new(),
            upcoming: Vec::new(),
        }
    }

    /// Says which rows will be loaded next.
    pub fn plan_prefetch(&mut self, table: &Table<'a>, rows: Rows) {
        let width = table.n_columns();
        let mut note = |cells: &'a [f64]| self.upcoming.extend(cells.iter().step_by(PANEL));
        match (table.as_row_major(), rows) {
            (Some(values), Rows::Span(span)) => note(&values[span.start * width..span.end * width]),
            (Some(values), Rows::Listed(rows)) => {
                rows.iter().for_each(|&row| note(&values[row as usize * width..][..width]));
            }
            (None, Rows::Span(span)) => {
                table
                    .columns()
                    .iter()
                    .filter_map(Column::as_slice)
                    .for_each(|values| note(&values[span.clone()]));
            }
            (None, Rows::Listed(_)) => {}
        }
    }

    pub fn load(&mut self, table: &Table, target: Option<&[f64]>, origin: &[f64], rows: &Rows) {
        self.n_rows = rows.len();
        self.upcoming.clear();
        vectorised!(|| {
            let mut room = std::mem::take(&mut self.widened);
            let whole = match (table.as_row_major(), rows) {
                (Some(values), _) => Some((values, rows.clone())),
                (None, Rows::Span(span)) => {
                    table.whole_rows(span.clone(), &mut room).zip(Some(Rows::Span(0..span.len())))
                }
                (None, Rows::Listed(_)) => None,
            };
            match whole {
                Some((values, rows)) => self.load_rows(values, table.n_columns(), origin, &rows),
                None => self.load_columns(table, origin, rows),
            }
            self.widened = room;
            if let Some(target) = target {
                let place = table.n_columns();
                self.fill_column(place, |i| target[rows.get(i)] - origin[place]);
            }
            self.fill_column(origin.len(), |_| 1.0);
        });
    }

    /// Lanes beyond the table's columns get any finite value, and are filled or ignored later.
    #[inline(always)]
    fn load_rows(&mut self, values: &[f64], n_columns: usize, origin: &[f64], rows: &Rows) {
        let n_panels = n_columns.div_ceil(PANEL);
        let shifts: Vec<Line> = (0..n_panels).map(|panel| line_of(origin, panel)).collect();
        for band in crate::runtime::chunks(0..self.n_rows, BAND) {
            let mut starts = [0; BAND];
            starts.iter_mut().zip(band.clone()).for_each(|(start, i)| *start = rows.get(i) * n_columns);
            for (panel, shift) in shifts.iter().enumerate() {
                let lines = &mut lines_mut(&mut self.cells, panel, self.n_rows)[band.clone()];
                for (line, start) in lines.iter_mut().zip(starts) {
                    let rest = &values[start + panel * PANEL..];
                    // The hardware prefetcher does not predict this order of reading.
                    rest.get(2 * BAND * n_columns).inspect(|&cell| prefetch_far(cell));
                    match rest.first_chunk::<PANEL>() {
                        Some(&cells) => *line = std::array::from_fn(|lane| cells[lane] - shift[lane]),
                        None => load_last_cells(rest, shift, line),
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn load_columns(&mut self, table: &Table, origin: &[f64], rows: &Rows) {
        let n_rows = self.n_rows;
        for (panel, columns) in table.columns().chunks(PANEL).enumerate() {
            let mut sources: [&[f64]; PANEL] = [&[0.0; BLOCK_ROWS]; PANEL];
            let copies = self.scratch.col_as_slice_mut(0).chunks_mut(n_rows);
            for ((source, column), copy) in sources.iter_mut().zip(columns).zip(copies) {
                *source = match (column.as_slice(), rows) {
                    (Some(values), Rows::Span(span)) => &values[span.clone()],
                    _ => {
                        column.read(rows.clone(), copy);
                        copy
                    }
                };
            }
            interleave(sources, line_of(origin, panel), lines_mut(&mut self.cells, panel, n_rows));
        }
    }

    /// Takes the first rows of `matrix` as they are.
    pub fn load_matrix(&mut self, matrix: &Mat<f64>, n_rows: usize) {
        self.n_rows = n_rows;
        vectorised!(|| {
            for panel in 0..self.cells.ncols() {
                let mut sources: [&[f64]; PANEL] = [&[0.0; BLOCK_ROWS]; PANEL];
                for (source, j) in sources.iter_mut().zip(panel * PANEL..matrix.ncols()) {
                    *source = matrix.col_as_slice(j);
                }
                interleave(sources, [0.0; PANEL], lines_mut(&mut self.cells, panel, n_rows));
            }
        });
    }

    #[inline(always)]
    fn fill_column(&mut self, column: usize, cell: impl Fn(usize) -> f64) {
        for (i, line) in lines_mut(&mut self.cells, column / PANEL, self.n_rows).iter_mut().enumerate() {
            line[column % PANEL] = cell(i);
            one_line_at_a_time();
        }
    }

    pub fn to_matrix(&self, width: usize) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.cells.ncols() * PANEL, self.n_rows);
        for i in 0..self.n_rows {
            for (panel, line) in matrix.col_as_slice_mut(i).as_chunks_mut().0.iter_mut().enumerate() {
                *line = lines(&self.cells, panel, self.n_rows)[i];
            }
        }
        matrix.truncate(width, self.n_rows);
        matrix
    }

    /// The reverse of [`Self::to_matrix`].
    pub fn replace(&mut self, matrix: &Mat<f64>) {
        for panel in 0..self.cells.ncols() {
            for (i, line) in lines_mut(&mut self.cells, panel, self.n_rows).iter_mut().enumerate() {
                *line = line_of(matrix.col_as_slice(i), panel);
            }
        }
    }

    pub fn scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        vectorised!(|| {
            let factors: Vec<Line> =
                (0..self.cells.ncols()).map(|panel| line_of(coefficients, panel)).collect();
            for (band, scores) in scores[..self.n_rows].chunks_mut(BAND).enumerate() {
                let mut sums = [[0.0; PANEL]; BAND];
                for (panel, &factors) in factors.iter().enumerate() {
                    let lines = &lines(&self.cells, panel, (band + 1) * BAND)[band * BAND..];
                    for i in 0..BAND {
                        add_product(&mut sums[i], lines[i], factors);
                    }
                    one_line_at_a_time();
                }
                for (score, s) in scores.iter_mut().zip(&sums) {
                    *score = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
                    one_line_at_a_time();
                }
            }
        });
    }

    pub fn add_sums(&self, factors: &[f64], sums: &mut [f64]) {
        const CHAINS: usize = 4;
        let (factor_sets, last_factors) = factors[..self.n_rows].as_chunks::<CHAINS>();
        vectorised!(|| {
            for (panel, sums) in sums.chunks_mut(PANEL).enumerate() {
                let (line_sets, last_lines) = lines(&self.cells, panel, self.n_rows).as_chunks::<CHAINS>();
                let mut chains = [[0.0; PANEL]; CHAINS];
                for (lines, factors) in line_sets.iter().zip(factor_sets) {
                    for k in 0..CHAINS {
                        add_product(&mut chains[k], lines[k], [factors[k]; PANEL]);
                    }
                }
                for (&line, &factor) in last_lines.iter().zip(last_factors) {
                    add_product(&mut chains[0], line, [factor; PANEL]);
                }
                for (lane, sum) in sums.iter_mut().enumerate() {
                    *sum += (chains[0][lane] + chains[1][lane]) + (chains[2][lane] + chains[3][lane]);
                }
            }
        });
    }

    /// Adds each row, times its weight, to the row of the panels `sums` that `slots` names.
    pub fn add_by_slot(&self, weights: &[f64], slots: &[u32], sums: &mut Mat<f64>) {
        vectorised!(|| {
            for panel in 0..self.cells.ncols() {
                let sums: &mut [Line] = sums.col_as_slice_mut(panel).as_chunks_mut().0;
                let runs = lines(&self.cells, panel, self.n_rows).chunks(RUN).zip(weights.chunks(RUN));
                for ((lines, weights), slots) in runs.zip(slots.chunks(RUN)) {
                    let rows = lines.iter().zip(weights);
                    if let Some(slot) = common_slot(slots) {
                        let mut sum = [0.0; PANEL];
                        for (&line, &weight) in rows {
                            add_product(&mut sum, line, [weight; PANEL]);
                            one_line_at_a_time();
                        }
                        add_product(&mut sums[slot], sum, [1.0; PANEL]);
                        continue;
                    }
                    for ((&line, &weight), &slot) in rows.zip(slots) {
                        add_product(&mut sums[slot as usize], line, [weight; PANEL]);
                    }
                }
            }
        });
    }

    pub fn add_products(&mut self, weights: Option<&[f64]>, lower: &mut Mat<f64>) {
        with_simd!(|simd| add_products_of(simd, self, weights, lower));
    }
}

/// Turns columns, less `shift`, into lines.
#[inline(always)]
fn interleave(mut sources: [&[f64]; PANEL], shift: Line, lines: &mut [Line]) {
    for source in &mut sources {
        *source = &source[..lines.len()];
    }
    for (i, line) in lines.iter_mut().enumerate() {
        *line = std::array::from_fn(|lane| sources[lane][i] - shift[lane]);
        one_line_at_a_time();
    }
}

/// For the end of a table. Out of line, so that the usual case stays one vector operation.
#[cold]
#[inline(never)]
fn load_last_cells(cells: &[f64], shift: &Line, line: &mut Line) {
    line.iter_mut().zip(cells.iter().zip(shift)).for_each(|(out, (cell, shift))| *out = cell - shift);
}

#[inline(always)]
fn add_product(sum: &mut Line, a: Line, b: Line) {
    *sum = std::array::from_fn(|lane| sum[lane] + a[lane] * b[lane]);
}

/// Keeps the compiler from vectorising a loop across lines, which takes slow scattered stores.
#[inline(always)]
fn one_line_at_a_time() {
    std::hint::black_box(());
}

#[inline(always)]
fn add_products_of<S: Simd>(simd: S, panels: &mut Panels, weights: Option<&[f64]>, lower: &mut Mat<f64>) {
    let Panels { n_rows, ref cells, ref mut scratch, ref upcoming, .. } = *panels;
    let n_panels = cells.ncols();
    let group = if S::F64_LANES == PANEL { GROUP } else { 1 };
    let n_tiles: usize = (0..n_panels).step_by(group).map(|first| n_panels.min(first + group)).sum();
    let n_pauses = n_tiles * n_rows.div_ceil(STRETCH);
    let upcoming = &mut upcoming.chunks(upcoming.len() / n_pauses + 1);
    for first in (0..n_panels).step_by(group) {
        let size = group.min(n_panels - first);
        let mut left: [&[Line]; GROUP] = [&[]; GROUP];
        if let Some(weights) = weights {
            for k in 0..size {
                let weighted = lines_mut(scratch, k, n_rows).iter_mut();
                for ((out, line), &weight) in weighted.zip(lines(cells, first + k, n_rows)).zip(weights) {
                    for (out, &vector) in S::as_mut_simd_f64s(out).0.iter_mut().zip(S::as_simd_f64s(line).0) {
                        *out = simd.mul_f64s(vector, simd.splat_f64s(weight));
                    }
                }
            }
        }
        for (k, left) in left[..size].iter_mut().enumerate() {
            *left = match weights {
                Some(_) => lines(scratch, k, n_rows),
                None => lines(cells, first + k, n_rows),
            };
        }
        for panel in 0..first + size {
            // Panels of the group that lie above the diagonal are skipped.
            let top = first.max(panel);
            let (left, right) = (&left[top - first..size], lines(cells, panel, n_rows));
            let corner = (top * PANEL, panel * PANEL);
            // Each shape keeps its sums within the registers of its processors.
            match (S::F64_LANES, left.len()) {
                (8, 3) => add_tiles::<S, 3, 8>(simd, left, right, corner, lower, upcoming),
                (8, 2) => add_tiles::<S, 2, 8>(simd, left, right, corner, lower, upcoming),
                (8, _) => add_tiles::<S, 1, 8>(simd, left, right, corner, lower, upcoming),
                (4, _) => add_tiles::<S, 2, 4>(simd, left, right, corner, lower, upcoming),
                (2, _) => add_tiles::<S, 4, 4>(simd, left, right, corner, lower, upcoming),
                _ => add_tiles::<S, 8, 2>(simd, left, right, corner, lower, upcoming),
            }
        }
    }
}

/// Adds left' · right at `corner` of `out`, in tiles of the `VECTORS` of `left` by `COLUMNS`.
#[inline(always)]
fn add_tiles<S: Simd, const VECTORS: usize, const COLUMNS: usize>(
    simd: S,
    left: &[&[Line]],
    right: &[Line],
    corner: (usize, usize),
    out: &mut Mat<f64>,
    upcoming: &mut Chunks<&f64>,
) {
    let per_line = PANEL / S::F64_LANES;
    for first in (0..PANEL).step_by(COLUMNS) {
        let mut sums = [[simd.splat_f64s(0.0); VECTORS]; COLUMNS];
        for (stretch, right) in right.chunks(STRETCH).enumerate() {
            upcoming.next().unwrap_or_default().iter().for_each(|cell| prefetch_far(cell));
            let mut sources: [&[Line]; VECTORS] = [&[]; VECTORS];
            for (v, source) in sources.iter_mut().enumerate() {
                *source = &left[v / per_line][stretch * STRETCH..][..right.len()];
            }
            for i in 0..right.len() {
                for (sums, &cell) in sums.iter_mut().zip(&right[i][first..first + COLUMNS]) {
                    let factor = simd.splat_f64s(cell);
                    for v in 0..VECTORS {
                        let vector = S::as_simd_f64s(&sources[v][i]).0[v % per_line];
                        sums[v] = simd.mul_add_e_f64s(vector, factor, sums[v]);
                    }
                }
            }
        }
        for (j, sums) in sums.into_iter().enumerate() {
            let column = &mut out.col_as_slice_mut(corner.1 + first + j)[corner.0..];
            for (cell, sum) in S::as_mut_simd_f64s(column).0[..VECTORS].iter_mut().zip(sums) {
                *cell = simd.add_f64s(*cell, sum);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Layout;

    /// Small whole numbers, so that every order of summation gives the same sums.
    fn assert_kernels_match_plain_sums(simd: impl Simd) {
        let cell = |i: usize, j: usize| ((i * 7 + j * j * 3 + i * j) % 11) as f64;
        for (n_rows, n_columns) in [(1, 1), (37, 7), (256, 8), (90, 33), (13, 44)] {
            let values: Vec<f64> =
                (0..n_rows * n_columns).map(|k| cell(k / n_columns, k % n_columns)).collect();
            let table = Table::dense(&values, n_rows, Layout::RowMajor).unwrap();
            let z = |i, j| if j == n_columns { 1.0 } else { cell(i, j) - 2.0 };
            let width = n_columns + 1;
            let mut panels = Panels::new(width, n_rows);
            panels.load(&table, None, &vec![2.0; n_columns], &Rows::Span(0..n_rows));

            let factors: Vec<f64> = (0..n_rows.max(width)).map(|i| (i % 5) as f64 - 1.0).collect();
            let (mut scores, mut sums) = (vec![0.0; n_rows], vec![0.0; width]);
            let mut lower = Mat::zeros(width.next_multiple_of(PANEL), width.next_multiple_of(PANEL));
            panels.scores(&factors[..width], &mut scores);
            panels.add_sums(&factors, &mut sums);
            add_products_of(simd, &mut panels, Some(&factors), &mut lower);
            for (i, &score) in scores.iter().enumerate() {
                assert_eq!(score, (0..width).map(|j| factors[j] * z(i, j)).sum::<f64>());
            }
            for j in 0..width {
                assert_eq!(sums[j], (0..n_rows).map(|i| factors[i] * z(i, j)).sum::<f64>());
                for k in 0..=j {
                    let product: f64 = (0..n_rows).map(|i| factors[i] * z(i, j) * z(i, k)).sum();
                    assert_eq!(lower[(j, k)], product);
                }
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
