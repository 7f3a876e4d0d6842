//! The indicators of a column of labels as sparse columns.

use super::{Rows, SparseCells, Table};

const MOST_FILLED_CELLS: usize = 1 << 24;

/// The rows of each level, for solvers that take one term at a time.
pub struct RowsByLevel<'a> {
    table: &'a Table<'a>,
    /// For each indicator: its rows that are not 0, and its values there.
    cells: Vec<Option<(Vec<u32>, Vec<f64>)>>,
}

impl<'a> RowsByLevel<'a> {
    /// A missing or unknown label has a value in every term. A column of too many is left as it is.
    pub fn of(table: &'a Table<'a>) -> Self {
        let (n_rows, mut cells, mut slots) = (table.n_rows(), vec![None; table.n_columns()], Vec::new());
        for label in table.indicators().0 {
            label.read(Rows::Span(0..n_rows), &mut slots);
            let n_filled = slots.iter().filter(|&&slot| slot as usize > label.terms.len()).count();
            if n_filled * label.terms.len() <= MOST_FILLED_CELLS {
                label.each_cell(Rows::Span(0..n_rows), |row, term, value| {
                    let (rows, values): &mut (Vec<_>, Vec<_>) = cells[term].get_or_insert_default();
                    rows.push(row as u32);
                    values.push(value);
                });
            }
        }
        Self { table, cells }
    }

    /// The same terms, with the indicators sparse.
    pub fn table(&self) -> Table<'_> {
        let mut table = self.table.clone();
        for (term, (rows, values)) in
            self.cells.iter().enumerate().filter_map(|(j, own)| Some((j, own.as_ref()?)))
        {
            table.set_sparse(term, SparseCells { rows, values });
        }
        table
    }
}
