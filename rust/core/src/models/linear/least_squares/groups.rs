//! One least-squares fit for each group of rows.

use super::LeastSquares;
use crate::data::{Buckets, Layout, Rows, Sample, Table, Weights};
use crate::linalg::cells_by_row;
use crate::linalg::factor::{Factor, precisions};
use crate::linalg::statistics::Scatter;
use crate::runtime::{Context, ensure_memory};
use crate::{Result, ensure};

/// A task takes groups until it has about this many rows.
const TASK_ROWS: usize = 1 << 13;
/// Squares of larger cells overflow.
const LARGEST: f64 = 1e140;

/// Vectors run over the columns, and then the target or the intercept.
pub struct GroupFit {
    pub coefficients: Vec<f64>,
    pub residual_squares: f64,
    pub total_squares: f64,
    pub min: Vec<f64>,
    pub max: Vec<f64>,
    pub means: Vec<f64>,
    /// [`Scatter::factor`], row after row.
    pub root: Vec<f64>,
}

/// `groups` has each row's group, and weights are not read. A group has no fit here if it needs a
/// closer look: it has a cell that is not finite, an aliased term or no residual degree of freedom.
pub fn fit_groups(
    sample: Sample,
    groups: &[u32],
    n_groups: usize,
    has_intercept: bool,
    context: &Context,
) -> Result<Vec<Option<GroupFit>>> {
    let is_known = |&group: &u32| (group as usize) < n_groups;
    ensure!(groups.len() == sample.n_rows() && groups.iter().all(is_known), "by needs a group for each row");
    let a_group = 16.0 * (sample.table.n_columns() as f64 + 3.0).powi(2);
    ensure_memory(n_groups as f64 * a_group, &format!("fitting {n_groups} groups"))?;
    let sorted = Buckets::new(n_groups, groups.iter().copied().zip(0u32..));
    let members = Vec::from_iter((0..n_groups).map(|group| sorted.of(group)));
    let precision = precisions(sample);
    context.plan(n_groups);
    let tasks = context.map(members.chunks((TASK_ROWS * n_groups).div_ceil(groups.len())), |members| {
        context.advance(members.len());
        let fits = members.iter().map(|rows| fit_group(sample, rows, &precision, has_intercept));
        fits.collect::<Result<Vec<_>>>()
    })?;
    Ok(tasks.into_iter().flatten().collect())
}

fn fit_group(
    sample: Sample,
    rows: &[u32],
    precision: &[f64],
    has_intercept: bool,
) -> Result<Option<GroupFit>> {
    let (n_rows, p, context) = (rows.len(), sample.table.n_columns(), &Context::serial());
    if n_rows <= p + 1 {
        return Ok(None);
    }
    let mut cells = vec![0.0; n_rows * p];
    sample.table.read_block(rows, Layout::ColumnMajor, n_rows, &mut cells);
    cells.extend(rows.iter().map(|&row| sample.target[row as usize]));
    if !cells.iter().fold(true, |all, cell| all & (cell.abs() <= LARGEST)) {
        return Ok(None);
    }
    let (columns, target) = cells.split_at(n_rows * p);
    let table = Table::dense(columns, n_rows, Layout::ColumnMajor)?;
    let scatter = Scatter::of(Sample::new(&table, target, Weights(None))?, Rows::Span(0..n_rows), context)?;
    let factor = Factor::of_triangle(scatter.triangle(context), precision, has_intercept, context)?;
    if factor.aliased().next().is_some() {
        return Ok(None);
    }
    let LeastSquares { estimates, residual_squares, total_squares, .. } = LeastSquares::solve(&factor);
    let extent = |column: &[f64]| {
        column.iter().fold((column[0], column[0]), |(low, high), &cell| (low.min(cell), high.max(cell)))
    };
    let (min, max) = cells.chunks(n_rows).map(extent).unzip();
    let (coefficients, root, means) = (estimates.coefficients, cells_by_row(&scatter.factor), scatter.means);
    Ok(Some(GroupFit { coefficients, residual_squares, total_squares, min, max, means, root }))
}
