//! The random effects' design Z: which rows meet which levels, and the sums over rows that follow.
//!
//! Vectors of random effects run by grouping, then level, then effect.

use std::borrow::Cow;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColRef, Mat, Par, Side};

use crate::data::{Buckets, Column, Weights};
use crate::linalg::design::BLOCK_ROWS;
use crate::linalg::sparse_cholesky::Pattern;
use crate::runtime::simd::{add_scaled_few, vectorised};
use crate::runtime::{Context, chunks, zeros};
use crate::{Error, Result, ensure};

/// Each evaluation takes the fourth power of a grouping's effects for each level.
const MOST_EFFECTS: usize = 20;
/// An effect follows from the earlier ones if they leave less than this share of its squares.
const DEPENDENT: f64 = 1e-12;

/// One grouping of the rows, as the caller states it.
pub struct Grouping<'a> {
    pub name: String,
    /// Each row's level.
    pub codes: &'a [u32],
    pub n_levels: usize,
    /// A column for each effect that varies by level; None for an intercept.
    pub effects: Vec<Option<Column<'a>>>,
    /// The sizes of the runs of effects that may be correlated.
    pub blocks: Vec<usize>,
}

impl Grouping<'_> {
    /// Writes the effects less their `origins` to the first rows of `cells`.
    fn read(&self, rows: Range<usize>, origins: &[f64], cells: &mut Mat<f64>) {
        for (j, (effect, origin)) in self.effects.iter().zip(origins).enumerate() {
            let cells = &mut cells.col_as_slice_mut(j)[..rows.len()];
            match effect {
                Some(column) => column.read(rows.clone(), cells),
                None => cells.fill(1.0),
            }
            cells.iter_mut().for_each(|cell| *cell -= origin);
        }
    }

    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.blocks.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end))
    }
}

/// A grouping whose effects are orthonormal within each block, so that their units do not matter.
pub struct Term<'a> {
    codes: &'a [u32],
    pub n_levels: usize,
    pub size: usize,
    /// Of its first random effect.
    pub start: usize,
    /// Rows × effects: the given ones times `basis`.
    values: Vec<f64>,
    pub basis: Mat<f64>,
}

impl<'a> Term<'a> {
    fn new(grouping: &Grouping<'a>, start: usize, weights: Weights, total: f64) -> Result<Self> {
        let &Grouping { ref name, codes, n_levels, ref effects, ref blocks } = grouping;
        let (n_rows, size) = (codes.len(), effects.len());
        ensure!(
            size <= MOST_EFFECTS,
            "{size} effects vary by {name:?}, and at most {MOST_EFFECTS} can. For a column of many labels, \
             write (1 | {name}) + (1 | {name}:column)"
        );
        let are_known = codes.iter().all(|&code| (code as usize) < n_levels);
        let is_whole = size > 0 && size == blocks.iter().sum::<usize>();
        ensure!(are_known && is_whole, "the grouping {name:?} does not match its effects");
        // In a block with an intercept, a far-off column such as a date is taken about its first value.
        let (mut origins, mut shift) = (vec![0.0; size], Mat::<f64>::identity(size, size));
        for span in grouping.spans().filter(|span| effects[span.start].is_none()) {
            for j in span.clone().skip(1) {
                origins[j] = effects[j].map_or(0.0, |column| column.get(0));
                shift[(span.start, j)] = -origins[j];
            }
        }
        let (mut cells, mut products) = (Mat::zeros(BLOCK_ROWS, size), Mat::<f64>::zeros(size, size));
        for rows in chunks(0..n_rows, BLOCK_ROWS) {
            grouping.read(rows.clone(), &origins, &mut cells);
            let cells = cells.subrows(0, rows.len());
            products += match weights.0 {
                Some(all) => cells.transpose() * (ColRef::from_slice(&all[rows]).as_diagonal() * cells),
                None => cells.transpose() * cells,
            };
        }
        let mut whitening = Mat::<f64>::identity(size, size) * total.sqrt();
        for span in grouping.spans() {
            let own = products.get(span.clone(), span.clone());
            let root = own.llt(Side::Lower).ok();
            let root = root
                .filter(|root| (0..span.len()).all(|j| root.L()[(j, j)].powi(2) > DEPENDENT * own[(j, j)]));
            let root = root.ok_or_else(|| {
                Error::Invalid(format!(
                    "an effect that varies by {name:?} is constant, or follows from the others. Leave it out"
                ))
            })?;
            root.L().transpose().solve_upper_triangular_in_place(whitening.get_mut(span.clone(), span));
        }
        let (mut values, mut whitened) = (zeros(n_rows, size, "the random effects' design")?, cells.clone());
        for (rows, values) in chunks(0..n_rows, BLOCK_ROWS).zip(values.chunks_mut(BLOCK_ROWS * size)) {
            grouping.read(rows, &origins, &mut cells);
            matmul(&mut whitened, Accum::Replace, &cells, &whitening, 1.0, Par::Seq);
            for j in 0..size {
                values
                    .chunks_exact_mut(size)
                    .zip(whitened.col_as_slice(j))
                    .for_each(|(row, &cell)| row[j] = cell);
            }
        }
        let basis = shift * whitening;
        Ok(Self { codes, n_levels, size, start, values, basis })
    }

    /// Its part of a vector with `width` numbers for each random effect.
    pub fn span(&self, width: usize) -> Range<usize> {
        self.start * width..(self.start + self.n_levels * self.size) * width
    }

    /// The values of some rows, for a term of this `size`.
    #[inline(always)]
    fn values(&self, rows: Range<usize>, size: usize) -> &[f64] {
        &self.values[rows.start * size..rows.end * size]
    }
}

/// The blocks of Z'Z between the levels of two terms that share a row, or of a term with itself.
pub struct Crossing<'a> {
    pub terms: [usize; 2],
    /// The two levels of each block.
    pub levels: Vec<[u32; 2]>,
    block_of_row: Cow<'a, [u32]>,
    /// In the factor, of each cell of each block, column after column.
    pub positions: Vec<usize>,
}

impl<'a> Crossing<'a> {
    fn new(terms: &[Term<'a>], g: usize, h: usize) -> Self {
        let (first, second, positions) = (&terms[g], &terms[h], Vec::new());
        if g == h {
            let levels = (0..first.n_levels as u32).map(|level| [level; 2]).collect();
            return Self { terms: [g, h], levels, block_of_row: first.codes.into(), positions };
        }
        let rows = Buckets::new(first.n_levels, first.codes.iter().copied().zip(0u32..));
        let (mut levels, mut block_of_row) = (Vec::new(), vec![0; first.codes.len()]);
        let mut latest = vec![(usize::MAX, 0); second.n_levels];
        for level in 0..first.n_levels {
            for &row in rows.of(level) {
                let other = second.codes[row as usize];
                let (owner, block) = &mut latest[other as usize];
                if *owner != level {
                    (*owner, *block) = (level, levels.len() as u32);
                    levels.push([level as u32, other]);
                }
                block_of_row[row as usize] = *block;
            }
        }
        Self { terms: [g, h], levels, block_of_row: block_of_row.into(), positions }
    }

    pub fn is_diagonal(&self) -> bool {
        self.terms[0] == self.terms[1]
    }

    /// How often the symmetric matrix holds these blocks.
    pub fn multiplicity(&self) -> f64 {
        if self.is_diagonal() { 1.0 } else { 2.0 }
    }
}

/// Runs a closure with the usual sizes of two terms as constants, which unrolls its loops.
macro_rules! with_sizes {
    ($sizes:expr, $($kernel:tt)+) => { $crate::models::mixed::structure::run_sized($sizes, #[inline(always)] $($kernel)+) };
}
pub(super) use with_sizes;

#[inline(always)]
pub fn run_sized(sizes: [usize; 2], mut kernel: impl FnMut(usize, usize)) {
    vectorised!(|| match sizes {
        [1, 1] => kernel(1, 1),
        [2, 2] => kernel(2, 2),
        [first, second] => kernel(first, second),
    });
}

#[inline(always)]
fn short_dot(first: &[f64], second: &[f64]) -> f64 {
    let mut sum = first[0] * second[0];
    for k in 1..first.len() {
        sum += first[k] * second[k];
    }
    sum
}

/// Adds `of_row` to each total. A batch is computed before any of it is stored, so that its reads overlap.
#[inline(always)]
fn add_by_row(totals: &mut [f64], of_row: impl Fn(usize) -> f64) {
    const BATCH: usize = 8;
    let (batches, rest) = totals.as_chunks_mut::<BATCH>();
    for (index, totals) in batches.iter_mut().enumerate() {
        let mut sums = *totals;
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum += of_row(index * BATCH + k);
        }
        *totals = sums;
    }
    for (k, total) in rest.iter_mut().enumerate() {
        *total += of_row(batches.len() * BATCH + k);
    }
}

/// Lets each row `add` to the `size` totals of its owner. A run of one owner's rows stays in registers.
#[inline(always)]
fn add_by_run(owners: &[u32], size: usize, totals: &mut [f64], add: impl Fn(usize, &mut [f64])) {
    const HELD: usize = 4;
    let mut row = 0;
    while let Some(&owner) = owners.get(row) {
        let totals = &mut totals[owner as usize * size..][..size];
        if size > HELD {
            add(row, totals);
            row += 1;
            continue;
        }
        let mut run = [0.0; HELD];
        while owners.get(row) == Some(&owner) {
            add(row, &mut run[..size]);
            row += 1;
        }
        add_scaled_few(totals, 1.0, &run);
    }
}

/// A free cell of a term's lower triangular Λ. The term's effects have the covariance σ²ΛΛ'.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub term: usize,
    pub row: usize,
    pub column: usize,
}

pub struct Structure<'a> {
    pub terms: Vec<Term<'a>>,
    /// The diagonal ones come first, in the order of the terms.
    pub crossings: Vec<Crossing<'a>>,
    pub parameters: Vec<Parameter>,
    pub pattern: Pattern,
    pub n_effects: usize,
}

impl<'a> Structure<'a> {
    /// Each effect gets weighted squares that sum to `total`.
    pub fn new(groupings: &[Grouping<'a>], weights: Weights, total: f64, context: &Context) -> Result<Self> {
        let (mut terms, mut parameters, mut firsts, mut first_nodes) = (vec![], vec![], vec![], vec![]);
        let mut n_effects = 0;
        for (index, grouping) in groupings.iter().enumerate() {
            let term = Term::new(grouping, n_effects, weights, total)?;
            n_effects = term.span(1).end;
            ensure!(n_effects < u32::MAX as usize, "there are too many random effects");
            first_nodes.push(firsts.len() as u32);
            firsts.extend(term.span(1).step_by(term.size).map(|first| first as u32));
            for span in grouping.spans() {
                for column in span.clone() {
                    parameters.extend((column..span.end).map(|row| Parameter { term: index, row, column }));
                }
            }
            terms.push(term);
        }
        let n = terms.len();
        let pairs = (0..n).map(|g| (g, g)).chain((0..n).flat_map(|g| (g + 1..n).map(move |h| (g, h))));
        let mut crossings = context.map(pairs, |(g, h)| Ok(Crossing::new(&terms, g, h)))?;
        let edges = crossings[n..].iter().flat_map(|crossing| {
            let [g, h] = crossing.terms.map(|term| first_nodes[term]);
            crossing.levels.iter().flat_map(move |&[j, k]| [(g + j, h + k), (h + k, g + j)])
        });
        let graph = Buckets::new(firsts.len(), edges);
        firsts.push(n_effects as u32);
        let pattern = Pattern::new(&firsts, graph, context)?;
        for Crossing { terms: pair, levels, positions, .. } in &mut crossings {
            let [g, h] = pair.map(|term| &terms[term]);
            positions.reserve_exact(levels.len() * g.size * h.size);
            for &mut [j, k] in levels {
                let (j, k) = (g.start + j as usize * g.size, h.start + k as usize * h.size);
                for b in k..k + h.size {
                    positions.extend((j..j + g.size).map(|a| pattern.position(a, b)));
                }
            }
        }
        Ok(Self { terms, crossings, parameters, pattern, n_effects })
    }

    pub fn pair(&self, crossing: &Crossing) -> [&Term<'a>; 2] {
        crossing.terms.map(|term| &self.terms[term])
    }

    /// Each term's Λ.
    pub fn matrices(&self, theta: impl IntoIterator<Item = f64>) -> Vec<Mat<f64>> {
        let mut matrices = Vec::from_iter(self.terms.iter().map(|term| Mat::zeros(term.size, term.size)));
        for (&Parameter { term, row, column }, value) in self.parameters.iter().zip(theta) {
            matrices[term][(row, column)] = value;
        }
        matrices
    }

    /// The free cells of a matrix for each term.
    pub fn free_cells(&self, matrices: &[Mat<f64>]) -> Col<f64> {
        self.parameters.iter().map(|at| matrices[at.term][(at.row, at.column)]).collect()
    }

    /// The parameters at which every Λ is `scale` times the identity.
    pub fn uniform(&self, scale: f64) -> Col<f64> {
        self.parameters.iter().map(|at| if at.row == at.column { scale } else { 0.0 }).collect()
    }

    /// scores += Z · effects, for the `rows` that `scores` stands for.
    pub fn add_scores(&self, effects: &[f64], rows: Range<usize>, scores: &mut [f64]) {
        for term in &self.terms {
            let (effects, codes) = (&effects[term.span(1)], &term.codes[rows.clone()]);
            with_sizes!([term.size; 2], |size, _| {
                let values = term.values(rows.clone(), size);
                add_by_row(
                    scores,
                    #[inline(always)]
                    |i| short_dot(&values[i * size..][..size], &effects[codes[i] as usize * size..][..size]),
                );
            });
        }
    }

    /// Z' · values.
    pub fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.n_effects];
        for term in &self.terms {
            with_sizes!([term.size; 2], |size, _| {
                add_by_run(
                    term.codes,
                    size,
                    &mut sums[term.span(1)],
                    #[inline(always)]
                    |row, run| add_scaled_few(run, values[row], term.values(row..row + 1, size)),
                );
            });
        }
        sums
    }

    /// sums += Z' · values', for `values` with a column for each row from `first_row` on.
    pub fn add_sums(&self, first_row: usize, values: &Mat<f64>, sums: &mut [f64]) {
        let (width, rows) = (values.nrows(), first_row..first_row + values.ncols());
        for term in &self.terms {
            let sums = &mut sums[term.span(width)];
            with_sizes!([term.size; 2], |size, _| {
                let own = term.values(rows.clone(), size).chunks_exact(size);
                for (i, (&level, own)) in term.codes[rows.clone()].iter().zip(own).enumerate() {
                    for (a, &scale) in own.iter().enumerate() {
                        let sums = &mut sums[(level as usize * size + a) * width..][..width];
                        add_scaled_few(sums, scale, values.col_as_slice(i));
                    }
                }
            });
        }
    }

    /// The blocks of Z'WZ, for each crossing.
    pub fn products(&self, weights: Weights, context: &Context) -> Result<Vec<Vec<f64>>> {
        context.map(&self.crossings, |crossing| {
            let ([g, h], mut blocks) = (self.pair(crossing), vec![0.0; crossing.positions.len()]);
            with_sizes!([g.size, h.size], |m, n| {
                add_by_run(
                    &crossing.block_of_row,
                    m * n,
                    &mut blocks,
                    #[inline(always)]
                    |row, run| {
                        let (first, second) = (g.values(row..row + 1, m), h.values(row..row + 1, n));
                        for b in 0..n {
                            add_scaled_few(&mut run[b * m..][..m], weights.get(row) * second[b], first);
                        }
                    },
                );
            });
            Ok(blocks)
        })
    }

    /// forms += z'Az for each of `rows`, where the symmetric A has `blocks`.
    pub fn add_forms(&self, blocks: &[Vec<f64>], rows: Range<usize>, forms: &mut [f64]) {
        for (crossing, blocks) in self.crossings.iter().zip(blocks) {
            let ([g, h], times) = (self.pair(crossing), crossing.multiplicity());
            let owners = &crossing.block_of_row[rows.clone()];
            with_sizes!([g.size, h.size], |m, n| {
                let (first, second) = (g.values(rows.clone(), m), h.values(rows.clone(), n));
                add_by_row(
                    forms,
                    #[inline(always)]
                    |i| {
                        let (cells, mut form) = (&blocks[owners[i] as usize * m * n..][..m * n], 0.0);
                        for (b, value) in second[i * n..][..n].iter().enumerate() {
                            form += value * short_dot(&cells[b * m..][..m], &first[i * m..][..m]);
                        }
                        times * form
                    },
                );
            });
        }
    }

    /// totals −= A · values, where the symmetric A has `blocks`, for `width` numbers for each effect.
    pub fn subtract_product(&self, blocks: &[Vec<f64>], values: &[f64], width: usize, totals: &mut [f64]) {
        for (crossing, blocks) in self.crossings.iter().zip(blocks) {
            let ([g, h], is_diagonal) = (self.pair(crossing), crossing.is_diagonal());
            with_sizes!([g.size, h.size], |m, n| {
                for (&[j, k], cells) in crossing.levels.iter().zip(blocks.chunks_exact(m * n)) {
                    for (at, &cell) in cells.iter().enumerate() {
                        let a = (g.start + j as usize * m + at % m) * width;
                        let b = (h.start + k as usize * n + at / m) * width;
                        add_scaled_few(&mut totals[a..][..width], -cell, &values[b..][..width]);
                        if !is_diagonal {
                            add_scaled_few(&mut totals[b..][..width], -cell, &values[a..][..width]);
                        }
                    }
                }
            });
        }
    }
}
