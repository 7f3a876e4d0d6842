//! Telling counts from measurements.

use super::{Column, Profile};

const SAMPLED_CELLS: usize = 1024;

/// Whether a column's extremes, and cells from all through it, are whole numbers or missing.
/// A column of measurements is known by its extremes, and no cell of it is read.
pub fn seems_whole(column: &Column, profile: &Profile) -> bool {
    let is_whole = |cell: f64| !cell.is_finite() || cell.fract() == 0.0;
    let sampled = |count: usize| (0..count).step_by(count.div_ceil(SAMPLED_CELLS).max(1));
    if !(is_whole(profile.min) && is_whole(profile.max)) {
        return false;
    }
    match column.as_sparse() {
        Some(sparse) => sampled(sparse.values.len()).all(|at| is_whole(sparse.values[at])),
        None => sampled(column.n_rows).all(|row| is_whole(column.get(row))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Layout, Table, Weights, profile};
    use crate::runtime::Context;

    #[test]
    fn a_fraction_between_whole_extremes_is_seen() {
        let nan = f64::NAN;
        let cells = [1.0, nan, -3.0, 0.0, 0.5, 1.0, 1.0, 2.0, 2.5, nan, nan, nan];
        let table = Table::dense(&cells, 3, Layout::ColumnMajor).unwrap();
        let profiles = profile(&table, Weights(None), &Context::serial()).unwrap();
        let found = table.columns().iter().zip(&profiles).map(|(column, own)| seems_whole(column, own));
        assert!(found.eq([true, false, false, true]));
    }
}
