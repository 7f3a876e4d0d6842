//! The rows of a linear model as z = [columns − origin, 1], and the sums that fits take over them.
//!
//! An origin near the means keeps those sums from cancelling, however large a column's level is.

mod coded;
mod forms;
mod in_place;
mod level_sums;
mod panels;
mod sparse;
mod transform;

use std::ops::Range;

use faer::{Mat, MatRef};

use crate::Result;
use crate::data::{Rows, Sample, Table, Weights};
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, chunks, ensure_memory};
use coded::{CodedBlock, CodedRows};
pub use forms::QuadraticForms;
use in_place::RowsInPlace;
use level_sums::LevelSums;
use panels::{PANEL, Panels};
use sparse::SparseRows;
pub use transform::Transform;

pub const BLOCK_ROWS: usize = 256;
const OTHER_DESIGN: &str = "the products are those of another design";

/// A table, with or without its target as a further column, and then a column of ones.
pub struct Design<'a> {
    table: &'a Table<'a>,
    target: Option<&'a [f64]>,
    origin: Vec<f64>,
    storage: Storage<'a>,
    basis: Option<Mat<f64>>,
}

enum Storage<'a> {
    Dense,
    Sparse(SparseRows),
    Coded(CodedRows<'a>),
}

impl<'a> Design<'a> {
    /// `origin` has an entry for each column, and one for `target` if that is given.
    /// A sparse column stays sparse where its origin is 0.
    pub fn new(table: &'a Table<'a>, target: Option<&'a [f64]>, origin: Vec<f64>) -> Result<Self> {
        assert_eq!(origin.len(), table.n_columns() + usize::from(target.is_some()));
        let storage = match table.is_sparse() {
            true => Storage::Sparse(SparseRows::new(table, target, &origin)?),
            false => CodedRows::new(table, &origin)?.map_or(Storage::Dense, Storage::Coded),
        };
        Ok(Self { table, target, origin, storage, basis: None })
    }

    /// The design whose rows are basis · z, for a square `basis`. Its blocks are dense.
    pub fn in_basis(self, basis: Mat<f64>) -> Self {
        Self { storage: Storage::Dense, basis: Some(basis), ..self }
    }

    pub fn basis(&self) -> Option<&Mat<f64>> {
        self.basis.as_ref()
    }

    pub fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// The length of z.
    pub fn width(&self) -> usize {
        self.origin.len() + 1
    }

    /// Fails if the machine cannot hold the partial sums of a pass, each with the products for every
    /// two of `n_scores`.
    pub fn ensure_room(&self, n_rows: usize, n_scores: usize, context: &Context) -> Result<()> {
        let n_tasks = n_rows.div_ceil(self.task_rows(n_rows)).max(1);
        let threads = context.threads().min(n_tasks);
        let n_partial = (threads * (1 + (n_tasks / threads).ilog2() as usize)) as f64;
        let (m, side) = (n_scores as f64, self.width().next_multiple_of(PANEL) as f64);
        let cells = (m * self.width() as f64).powi(2).max(m * (m + 1.0) / 2.0 * side * side);
        let partial_cells = match &self.storage {
            Storage::Coded(coded) => m * (m + 1.0) / 2.0 * coded.groups.cells(coded.places.len()).0 as f64,
            Storage::Dense | Storage::Sparse(_) => cells,
        };
        let mut purpose = format!("the matrix of products of {} terms", self.table.n_columns());
        if n_scores > 1 {
            purpose += &format!(" for {} classes", n_scores + 1);
        }
        if threads > 1 {
            purpose += &format!(", with n_jobs={},", context.threads());
        }
        ensure_memory(8.0 * (2.0 * cells + n_partial * partial_cells), &purpose)
    }

    /// Enough rows that a task's work outweighs merging its products.
    fn task_rows(&self, n_rows: usize) -> usize {
        let (cells, cells_a_row) = match &self.storage {
            Storage::Dense => (0, 1),
            Storage::Sparse(sparse) => (self.width().pow(2), sparse.products_per_row()),
            Storage::Coded(coded) => coded.groups.cells(coded.places.len()),
        };
        // Two tasks are quicker than one for as long as each has more work in its rows.
        let worth_halving = n_rows.div_ceil(2).max(cells / cells_a_row / 2);
        (n_rows / 16).clamp(1024, 1 << 15).max(worth_halving.min(4 * (cells / cells_a_row)))
    }

    /// Sums of no rows, for [`Block::add_products`].
    pub fn products(&self) -> Products {
        let side = self.width().next_multiple_of(PANEL);
        Products(match &self.storage {
            Storage::Coded(coded) => Sums::Coded(coded.groups.zeros(coded.places.len())),
            Storage::Dense | Storage::Sparse(_) => Sums::Lower(Mat::zeros(side, side)),
        })
    }

    /// Σ weight · zz'.
    pub fn weighted_products(&self, weights: Weights, rows: &Rows, context: &Context) -> Result<Products> {
        let add = |products: &mut Products, block: &mut Block| {
            let mut own = [0.0; BLOCK_ROWS];
            let own = weights.0.map(|_| {
                weights.read(block.rows(), &mut own);
                &own[..]
            });
            block.add_products(own, products);
        };
        self.pass(rows, context, || self.products(), add, Products::merge)
    }

    /// The `columns` of the matrix of `products`, which are all but those of the indicators `levels`.
    /// None if a row has two of those.
    pub fn border(&self, products: &Products, levels: &Range<usize>, columns: &[usize]) -> Option<Mat<f64>> {
        let (Sums::Coded(sums), Storage::Coded(coded)) = (&products.0, &self.storage) else { return None };
        coded.border(sums, levels, columns)
    }

    /// The matrix of `products`. Its cells above the diagonal mean nothing.
    pub fn lower_triangle(&self, products: Products) -> Mat<f64> {
        match (products.0, &self.storage) {
            (Sums::Coded(sums), Storage::Coded(coded)) => coded.lower_triangle(&sums),
            (Sums::Coded(_), Storage::Dense | Storage::Sparse(_)) => unreachable!("{OTHER_DESIGN}"),
            (Sums::Lower(mut lower), _) => {
                lower.truncate(self.width(), self.width());
                lower
            }
        }
    }

    /// One pass over `rows`: each task adds its blocks to a total from `start`, and totals merge.
    pub fn pass<T: Send>(
        &self,
        rows: &Rows,
        context: &Context,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &mut Block) + Sync,
        merge: impl Fn(&mut T, T) + Sync,
    ) -> Result<T> {
        let task = |positions: Range<usize>| {
            let (mut total, mut block) = (start(), self.block(positions.len()));
            for part in chunks(positions.clone(), BLOCK_ROWS) {
                context.check()?;
                let next = part.end..positions.end.min(part.end + BLOCK_ROWS);
                block.load(rows.part(part), rows.part(next));
                add(&mut total, &mut block);
            }
            Ok(total)
        };
        context.reduce(0..rows.len(), self.task_rows(rows.len()), &task, &|mut first, second| {
            merge(&mut first, second);
            first
        })
    }

    /// A pass that adds to a vector of `n_sums` and to one matrix of products, whose lower triangle it gives.
    pub fn sums_and_products(
        &self,
        rows: &Rows,
        n_sums: usize,
        context: &Context,
        add: impl Fn(&mut [f64], &mut Products, &mut Block) + Sync,
    ) -> Result<(Vec<f64>, Mat<f64>)> {
        let start = || (vec![0.0; n_sums], self.products());
        let add = |(sums, products): &mut (Vec<f64>, Products), block: &mut Block| add(sums, products, block);
        let (sums, products) = self.pass(rows, context, start, add, |(sums, products), more| {
            add_scaled(sums, 1.0, &more.0);
            products.merge(more.1);
        })?;
        Ok((sums, self.lower_triangle(products)))
    }

    /// scores = z · coefficients for a span of rows, on this thread.
    pub fn scores(&self, rows: Range<usize>, coefficients: &[f64], scores: &mut [f64]) {
        let mut block = self.block(rows.len());
        for (part, scores) in chunks(rows.clone(), BLOCK_ROWS).zip(scores.chunks_mut(BLOCK_ROWS)) {
            let next = part.end..rows.end.min(part.end + BLOCK_ROWS);
            block.load(Rows::Span(part), Rows::Span(next));
            block.scores(coefficients, scores);
        }
    }

    /// Visits the blocks of `rows` in order, on this thread.
    pub fn each_block(&self, rows: &Rows, context: &Context, mut visit: impl FnMut(&Block)) -> Result<()> {
        let mut block = self.block(rows.len());
        for part in chunks(0..rows.len(), BLOCK_ROWS) {
            context.check()?;
            block.load(rows.part(part), Rows::Span(0..0));
            visit(&block);
        }
        Ok(())
    }

    fn block(&self, n_rows: usize) -> Block<'_> {
        let is_plain =
            self.target.is_none() && self.basis.is_none() && self.origin.len() >= in_place::FEWEST_COLUMNS;
        let cells = match &self.storage {
            Storage::Dense if let Some(values) = self.table.as_row_major().filter(|_| is_plain) => {
                Stored::InPlace(RowsInPlace::new(self, values))
            }
            Storage::Dense => Stored::Dense(Panels::new(self.width(), n_rows.min(BLOCK_ROWS))),
            Storage::Sparse(rows) => Stored::Sparse(rows),
            Storage::Coded(rows) => Stored::Coded(rows.block(n_rows.min(BLOCK_ROWS))),
        };
        Block { design: self, rows: Rows::Span(0..0), cells }
    }
}

/// Up to [`BLOCK_ROWS`] rows of a design. Slices that go with it have one entry for each row.
pub struct Block<'a> {
    design: &'a Design<'a>,
    rows: Rows<'a>,
    cells: Stored<'a>,
}

enum Stored<'a> {
    Dense(Panels<'a>),
    InPlace(RowsInPlace<'a>),
    Sparse(&'a SparseRows),
    Coded(CodedBlock<'a>),
}

impl<'a> Block<'a> {
    fn load(&mut self, rows: Rows<'a>, next: Rows<'a>) {
        match &mut self.cells {
            Stored::Dense(panels) => {
                panels.load(self.design.table, self.design.target, &self.design.origin, &rows);
                panels.plan_prefetch(self.design.table, next);
                if let Some(basis) = &self.design.basis {
                    panels.replace(&(basis * panels.to_matrix(basis.ncols())));
                }
            }
            Stored::InPlace(in_place) => in_place.load(rows.clone(), next),
            Stored::Sparse(_) => {}
            Stored::Coded(coded) => coded.load(self.design.target, &rows),
        }
        self.rows = rows;
    }

    pub fn rows(&self) -> Rows<'a> {
        self.rows.clone()
    }

    /// scores = z · coefficients.
    pub fn scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        match &self.cells {
            Stored::Dense(panels) => panels.scores(coefficients, scores),
            Stored::InPlace(in_place) => in_place.scores(coefficients, scores),
            Stored::Sparse(sparse) => sparse.scores(&self.rows, coefficients, scores),
            Stored::Coded(coded) => coded.scores(coefficients, scores),
        }
    }

    /// z, in one column for each row.
    pub fn to_matrix(&self) -> Mat<f64> {
        match &self.cells {
            Stored::Dense(panels) => panels.to_matrix(self.design.width()),
            Stored::InPlace(in_place) => in_place.to_matrix(),
            Stored::Sparse(sparse) => sparse.to_matrix(&self.rows, self.design.width()),
            Stored::Coded(coded) => coded.to_matrix(&self.rows),
        }
    }

    /// matrix · z, in one column for each row.
    pub fn mapped(&self, matrix: MatRef<f64>) -> Mat<f64> {
        match &self.cells {
            Stored::Dense(_) | Stored::InPlace(_) => matrix * self.to_matrix(),
            Stored::Sparse(sparse) => sparse.mapped(&self.rows, matrix),
            Stored::Coded(coded) => coded.mapped(&self.rows, matrix),
        }
    }

    /// sums += Σ factor · z.
    pub fn add_sums(&self, factors: &[f64], sums: &mut [f64]) {
        match &self.cells {
            Stored::Dense(panels) => panels.add_sums(factors, sums),
            Stored::InPlace(in_place) => in_place.add_sums(factors, sums),
            Stored::Sparse(sparse) => sparse.add_sums(&self.rows, factors, sums),
            Stored::Coded(coded) => coded.add_sums(factors, sums),
        }
    }

    /// products += Σ weight · zz'. Weights may have either sign.
    pub fn add_products(&mut self, weights: Option<&[f64]>, products: &mut Products) {
        match (&mut self.cells, &mut products.0) {
            (Stored::Dense(panels), Sums::Lower(lower)) => panels.add_products(weights, lower),
            (Stored::InPlace(in_place), Sums::Lower(lower)) => in_place.add_products(weights, lower),
            (Stored::Sparse(sparse), Sums::Lower(lower)) => sparse.add_products(&self.rows, weights, lower),
            (Stored::Coded(coded), Sums::Coded(sums)) => coded.add_products(weights, sums),
            _ => unreachable!("{OTHER_DESIGN}"),
        }
    }
}

/// A symmetric sum of outer products, which [`Design::lower_triangle`] reads.
#[derive(Debug, Clone)]
pub struct Products(Sums);

#[derive(Debug, Clone)]
enum Sums {
    /// Padded to whole panels. Cells above the diagonal mean nothing.
    Lower(Mat<f64>),
    Coded(LevelSums),
}

impl Products {
    pub fn merge(&mut self, other: Self) {
        match (&mut self.0, other.0) {
            (Sums::Lower(lower), Sums::Lower(added)) => {
                for j in 0..lower.ncols() {
                    add_scaled(&mut lower.col_as_slice_mut(j)[j..], 1.0, &added.col_as_slice(j)[j..]);
                }
            }
            (Sums::Coded(sums), Sums::Coded(added)) => sums.merge(added),
            _ => unreachable!("{OTHER_DESIGN}"),
        }
    }
}

/// A point near the weighted means of the columns and, last, the target, from about √n of `rows`.
///
/// It is exact for a constant column, whose sums are then exactly 0. It is 0 for a level or a sparse
/// column that is mostly zeros, which loses at most a bit that way.
pub fn near_means(sample: Sample, rows: &Rows) -> Vec<f64> {
    let (n_rows, weight) = (rows.len(), |row: u32| sample.weights.get(row as usize));
    if n_rows == 0 {
        return vec![0.0; sample.table.n_columns() + 1];
    }
    let all = (0..n_rows).map(|position| rows.get(position) as u32);
    let heaviest = match sample.weights.0 {
        Some(_) => all.clone().rev().max_by(|&a, &b| weight(a).total_cmp(&weight(b))),
        None => all.clone().next(),
    };
    let spread = (0..n_rows).step_by(n_rows.isqrt()).map(|position| rows.get(position) as u32);
    let chosen: Vec<u32> = heaviest.into_iter().chain(spread).collect();
    let total = chosen.iter().map(|&row| weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
    let shares: Vec<f64> = chosen.iter().map(|&row| weight(row) / total).collect();
    let average = |cells: &[f64], of: &dyn Fn(f64) -> f64| -> f64 {
        cells.iter().zip(&shares).map(|(&cell, share)| share * of(cell)).sum()
    };
    let mean = |cells: &[f64]| cells[0] + average(cells, &|cell| cell - cells[0]);
    let mut cells = vec![0.0; chosen.len()];
    let (mut origin, mut slots) = (vec![0.0; sample.table.n_columns()], Vec::new());
    let (labels, mut centred) = sample.table.indicators();
    for label in labels {
        let (n_terms, mut by_slot) = (label.terms.len(), vec![0.0; label.n_slots()]);
        label.read(Rows::Listed(&chosen), &mut slots);
        slots.iter().zip(&shares).for_each(|(&slot, share)| by_slot[slot as usize] += share);
        let substituted: f64 = by_slot[n_terms + 1..].iter().sum();
        centred
            .extend(label.terms.zip(by_slot).filter(|(_, share)| share + substituted > 0.5).map(|(j, _)| j));
    }
    for j in centred {
        sample.table.column(j).read(&chosen[..], &mut cells);
        let stays_sparse = sample.table.is_sparse() && average(&cells, &|cell| f64::from(cell == 0.0)) > 0.5;
        origin[j] = if stays_sparse { 0.0 } else { mean(&cells) };
    }
    origin.push(mean(&chosen.iter().map(|&row| sample.target[row as usize]).collect::<Vec<_>>()));
    origin
}

/// The origin of a design without its target: [`near_means`] of all rows, or zeros without an intercept.
pub fn origin_of_terms(sample: Sample, has_intercept: bool) -> Vec<f64> {
    let n_terms = sample.table.n_columns();
    if has_intercept {
        near_means(sample, &Rows::Span(0..sample.n_rows()))[..n_terms].to_vec()
    } else {
        vec![0.0; n_terms]
    }
}

#[cfg(test)]
mod tests;
