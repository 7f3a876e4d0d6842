//! The quick check before a prediction.

use std::ops::Range;

use super::{Cells, Column, Reading, Table};
use crate::Result;
use crate::runtime::simd::{LANES, vectorised};
use crate::runtime::{Context, chunks};

const TASK_CELLS: usize = 1 << 18;
const BAND_CELLS: usize = 2048;
const BAND_ROWS: usize = 128;

/// Whether no cell is missing or infinite.
pub fn all_finite(table: &Table, context: &Context) -> Result<bool> {
    let both = |a, b| a && b;
    let (n_rows, n_columns) = (table.n_rows(), table.n_columns().max(1));
    if table.has_whole_rows() {
        let of_rows = |rows: Range<usize>| {
            let mut room = Vec::new();
            Ok(vectorised!(|| {
                let mut all = true;
                for band in chunks(rows, BAND_CELLS.div_ceil(n_columns)) {
                    all &= table.whole_rows(band, &mut room).is_some_and(finite);
                }
                all
            }))
        };
        return context.reduce(0..n_rows, TASK_CELLS / n_columns, &of_rows, &both);
    }
    let (mut in_place, mut to_read) = (Vec::new(), Vec::<&Column>::new());
    let is_whole =
        |column: &Column| matches!((column.cells, column.reading), (Cells::I64(_), Reading::Plain));
    for column in table.columns().iter().filter(|column| !is_whole(column)) {
        match column.as_slice().or(column.as_sparse().map(|sparse| sparse.values)) {
            Some(cells) => in_place.push(cells),
            None => to_read.push(column),
        }
    }
    let of_columns = |part: Range<usize>| Ok(in_place[part].iter().all(|cells| finite(cells)));
    // Strided columns share cache lines, so they are read a band of rows at a time.
    let of_rows = |rows: Range<usize>| {
        let mut cells = [0.0; BAND_ROWS];
        Ok(chunks(rows, BAND_ROWS).all(|band| {
            to_read.iter().all(|column| {
                column.read(band.clone(), &mut cells);
                finite(&cells[..band.len()])
            })
        }))
    };
    Ok(context.reduce(0..in_place.len(), TASK_CELLS / n_rows.max(1), &of_columns, &both)?
        && (to_read.is_empty()
            || context.reduce(0..n_rows, (TASK_CELLS / to_read.len()).max(BAND_ROWS), &of_rows, &both)?))
}

fn finite(cells: &[f64]) -> bool {
    vectorised!(|| cells.chunks(8 * LANES).all(|cells| cells.iter().fold(true, |all, x| all & x.is_finite())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Cells;

    #[test]
    fn one_gap_is_found_anywhere_in_strided_columns() {
        let is_finite = |cells: &[f32], order: [usize; 3]| {
            let table = Table::new(300, order.map(|j| Cells::F32 { values: &cells[j..], stride: 3 }));
            all_finite(&table.unwrap(), &Context::serial()).unwrap()
        };
        for order in [[0, 1, 2], [2, 1, 0]] {
            assert!(is_finite(&[1.0; 900], order));
            for gap in 0..900 {
                let mut cells = [1.0; 900];
                cells[gap] = f32::NAN;
                assert!(!is_finite(&cells, order));
            }
        }
    }
}
