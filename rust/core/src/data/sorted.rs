//! A copy of some rows of a table of terms, in the order of their labels. Many passes over them then
//! read no other rows, and sum whole runs of a level at once.

use super::{Buckets, Cells, Reading, Rows, Table};
use crate::Result;

pub struct SortedRows {
    /// Each row's position in the table.
    pub order: Vec<u32>,
    numbers: Vec<Vec<f64>>,
    codes: Vec<Vec<f32>>,
    /// Each term's column, among the numbers and then the codes.
    terms: Vec<(usize, Reading)>,
}

impl SortedRows {
    pub fn of(table: &Table, rows: Rows) -> Self {
        let (mut labels, numbers) = table.indicators();
        // The last sort decides most, and a column of few levels leaves the most rows in order.
        labels.sort_by_key(|label| std::cmp::Reverse(label.n_slots()));
        let (mut order, mut slots) =
            (Vec::from_iter((0..rows.len()).map(|i| rows.get(i) as u32)), Vec::new());
        for label in &labels {
            label.read(Rows::Listed(&order), &mut slots);
            order = Buckets::new(label.n_slots(), slots.iter().copied().zip(order.iter().copied())).items;
        }
        let read = |column: &super::Column| {
            let mut cells = vec![0.0; order.len()];
            column.read(&order[..], &mut cells);
            cells
        };
        let mut terms = vec![(0, Reading::Plain); table.n_columns()];
        numbers.iter().enumerate().for_each(|(k, &j)| terms[j].0 = k);
        for (k, label) in (numbers.len()..).zip(&labels) {
            label.terms.clone().for_each(|j| terms[j] = (k, table.column(j).reading));
        }
        let numbers = numbers.iter().map(|&j| read(table.column(j))).collect();
        let codes = labels
            .iter()
            .map(|label| read(label.codes()).iter().map(|&code| code as f32).collect())
            .collect();
        Self { order, numbers, codes, terms }
    }

    /// With the same terms.
    pub fn table(&self) -> Result<Table<'_>> {
        let numbers = self.numbers.iter().map(|values| Cells::F64 { values, stride: 1 });
        let codes = self.codes.iter().map(|values| Cells::F32 { values, stride: 1 });
        Table::new(self.order.len(), numbers.chain(codes))?.terms(&self.terms)
    }
}
