//! Passes over the table: a model's scores and gradient, and the products that screen terms.

use std::ops::Range;

use faer::Mat;
use pulp::Simd;

use super::columns::{AHEAD, Columns, TermRows};
use super::penalty::Coordinate;
use crate::Result;
use crate::linalg::column_group::{GROUP_SIZE, Group, Line, N_VECTORS, add_line, padded};
use crate::runtime::simd::{add_scaled, vectorised, with_simd};
use crate::runtime::{Context, chunks, prefetch_far};

const TASK_TERMS: usize = 1024;

/// The coordinates of one output, by their positions and terms.
#[derive(Default)]
struct Members {
    dense: (Vec<usize>, Vec<usize>),
    sparse: (Vec<usize>, Vec<usize>),
}

impl Members {
    fn by_output(
        columns: &Columns,
        coordinates: &[Coordinate],
        n_outputs: usize,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<Self> {
        let mut all: Vec<Self> = std::iter::repeat_with(Self::default).take(n_outputs).collect();
        for (j, at) in coordinates.iter().enumerate().filter(|&(j, _)| is_wanted(j)) {
            let Self { dense, sparse } = &mut all[at.output];
            let (positions, terms) = if columns.is_sparse(at.term) { sparse } else { dense };
            positions.push(j);
            terms.push(at.term);
        }
        all
    }
}

/// One model's pass over the blocks of rows. A block's vectors hold one output after another.
pub struct ModelPass<'a> {
    columns: &'a Columns<'a>,
    coordinates: &'a [Coordinate],
    access: Access<'a>,
}

enum Access<'a> {
    ByColumns {
        coefficients: Vec<f64>,
        nonzero: Vec<Members>,
        all: Vec<Members>,
    },
    /// `coefficients` is outputs × (terms and intercept).
    ByRows {
        coefficients: Vec<f64>,
        cells: &'a [f64],
    },
}

impl<'a> ModelPass<'a> {
    pub fn new(
        columns: &'a Columns,
        coordinates: &'a [Coordinate],
        values: &[f64],
        n_outputs: usize,
    ) -> Self {
        let scaled = coordinates.iter().zip(values).map(|(at, value)| value * columns.penalty.gains[at.term]);
        let access = match columns.as_row_major().filter(|_| columns.are_strided(coordinates)) {
            None => Access::ByColumns {
                coefficients: scaled.collect(),
                nonzero: Members::by_output(columns, coordinates, n_outputs, |j| values[j] != 0.0),
                all: Members::by_output(columns, coordinates, n_outputs, |_| true),
            },
            Some(cells) => {
                let width = columns.penalty.n_terms() + 1;
                let mut coefficients = vec![0.0; width * n_outputs];
                for (at, value) in coordinates.iter().zip(scaled) {
                    coefficients[at.output * width + at.term] = value;
                }
                Access::ByRows { coefficients, cells }
            }
        };
        Self { columns, coordinates, access }
    }

    pub fn scores(&self, rows: Range<usize>, scores: &mut [f64]) {
        let (columns, n_terms) = (self.columns, self.columns.penalty.n_terms());
        match &self.access {
            Access::ByColumns { coefficients, nonzero, .. } => {
                scores.fill(0.0);
                for (Members { dense, sparse }, scores) in nonzero.iter().zip(scores.chunks_mut(rows.len())) {
                    columns.each_group(&dense.1, rows.clone(), |part, group| {
                        let scale = |k: usize| dense.0[part.clone()].get(k).map_or(0.0, |&j| coefficients[j]);
                        group.add_to(std::array::from_fn(scale), scores);
                    });
                    for (k, (&j, &term)) in sparse.0.iter().zip(&sparse.1).enumerate() {
                        sparse.1.get(k + AHEAD).inspect(|&&later| columns.prefetch_stored(later));
                        columns.rows_of(term, rows.clone(), &mut Vec::new()).add_to(
                            scores,
                            coefficients[j],
                            None,
                        );
                    }
                }
            }
            Access::ByRows { coefficients, cells } => self.each_band(cells, rows.clone(), |band, group| {
                for (coefficients, scores) in
                    coefficients.chunks(n_terms + 1).zip(scores.chunks_mut(rows.len()))
                {
                    let dots = group.dots(&coefficients[..n_terms]);
                    scores[band.clone()]
                        .iter_mut()
                        .zip(dots)
                        .for_each(|(score, dot)| *score = dot + coefficients[n_terms]);
                }
            }),
        }
    }

    /// Adds each coordinate's term times its output's `slopes` to `gradient`.
    pub fn add_gradient(
        &self,
        rows: Range<usize>,
        slopes: &[f64],
        gradient: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let (columns, n_terms, gains) =
            (self.columns, self.columns.penalty.n_terms(), &self.columns.penalty.gains);
        match &self.access {
            Access::ByColumns { all, .. } => {
                for (Members { dense, sparse }, slopes) in all.iter().zip(slopes.chunks(rows.len())) {
                    columns.each_group(&dense.1, rows.clone(), |part, group| {
                        for (k, dot) in part.zip(group.dots(slopes)) {
                            gradient[dense.0[k]] += gains[dense.1[k]] * dot;
                        }
                    });
                    let dots = context.map(sparse.1.chunks(TASK_TERMS), |terms| {
                        let dot = |(k, &term): (usize, &usize)| {
                            terms.get(k + AHEAD).inspect(|&&later| columns.prefetch_stored(later));
                            gains[term] * columns.rows_of(term, rows.clone(), &mut Vec::new()).dot(slopes)
                        };
                        Ok(Vec::from_iter(terms.iter().enumerate().map(dot)))
                    })?;
                    sparse.0.iter().zip(dots.iter().flatten()).for_each(|(&j, dot)| gradient[j] += dot);
                }
            }
            Access::ByRows { coefficients, cells } => {
                let mut sums = vec![0.0; coefficients.len()];
                self.each_band(cells, rows.clone(), |band, group| {
                    for (sums, slopes) in sums.chunks_mut(n_terms + 1).zip(slopes.chunks(rows.len())) {
                        group.add_to(padded(&slopes[band.clone()]), &mut sums[..n_terms]);
                        sums[n_terms] += slopes[band.clone()].iter().sum::<f64>();
                    }
                });
                for (at, sum) in self.coordinates.iter().zip(gradient) {
                    *sum += gains[at.term] * sums[at.output * (n_terms + 1) + at.term];
                }
            }
        }
        Ok(())
    }

    /// Visits a few centred rows at a time, with their positions in `rows`.
    fn each_band(&self, cells: &[f64], rows: Range<usize>, mut visit: impl FnMut(Range<usize>, &Group)) {
        let (n_terms, centres) = (self.columns.penalty.n_terms(), &self.columns.penalty.centres);
        let mut centred = Mat::<f64>::zeros(n_terms, GROUP_SIZE);
        for band in chunks(0..rows.len(), GROUP_SIZE) {
            let cells = &cells[(rows.start + band.start) * n_terms..][..band.len() * n_terms];
            vectorised!(|| {
                for (k, row) in cells.chunks_exact(n_terms).enumerate() {
                    let out = centred.col_as_slice_mut(k).iter_mut();
                    out.zip(row).zip(centres).for_each(|((out, x), centre)| *out = x - centre);
                }
            });
            visit(band.clone(), &Group::of(band.len(), |k| centred.col_as_slice(k)));
        }
    }
}

/// The product of each of `terms`, which ascend, with each of the vectors that `lines` interleaves.
pub fn products(columns: &Columns, terms: &[usize], lines: &[Line], context: &Context) -> Result<Vec<Line>> {
    let task_terms = (terms.len() / 16).clamp(32, 512).next_multiple_of(GROUP_SIZE);
    let mut products = vec![[0.0; N_VECTORS]; terms.len()];
    context.for_each(terms.chunks(task_terms).zip(products.chunks_mut(task_terms)), |(terms, sums)| {
        with_simd!(|simd| add_products(simd, columns, terms, lines, sums));
        for (sum, &term) in sums.iter_mut().zip(terms) {
            *sum = sum.map(|value| value * columns.penalty.gains[term]);
        }
    })?;
    Ok(products)
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, columns: &Columns, terms: &[usize], lines: &[Line], sums: &mut [Line]) {
    const BAND: usize = 8;
    if let Some(cells) = columns.as_row_major() {
        let width = columns.penalty.n_terms();
        for (band, lines) in cells.chunks(BAND * width).zip(lines.chunks(BAND)) {
            for (stored, &term) in sums.iter_mut().zip(terms) {
                prefetch_far(band.as_ptr().wrapping_add((BAND + term % BAND) * width + term));
                let (mut sum, centre) = (*stored, columns.penalty.centres[term]);
                for (i, line) in lines.iter().enumerate() {
                    add_line(simd, &mut sum, band[i * width + term] - centre, line);
                }
                *stored = sum;
            }
        }
        return;
    }
    let (sparse, dense): (Vec<usize>, Vec<usize>) =
        (0..terms.len()).partition(|&k| columns.is_sparse(terms[k]));
    let dense_terms: Vec<usize> = dense.iter().map(|&k| terms[k]).collect();
    for rows in chunks(0..lines.len(), 2048) {
        columns.each_group(&dense_terms, rows.clone(), |part, group: &Group| {
            for (&k, product) in dense[part].iter().zip(group.products(&lines[rows.clone()])) {
                add_scaled(&mut sums[k], 1.0, &product);
            }
        });
    }
    for k in sparse {
        if let TermRows::Sparse { cells, .. } = columns.rows_of(terms[k], 0..lines.len(), &mut Vec::new()) {
            let mut sum = [0.0; N_VECTORS];
            for (&row, &x) in cells.rows.iter().zip(cells.values) {
                add_line(simd, &mut sum, x, &lines[row as usize]);
            }
            sums[k] = sum;
        }
    }
}
