//! A design whose columns of labels stay codes. No work on a block grows with the number of levels.

use faer::{Mat, MatRef, unzip, zip};

use super::BLOCK_ROWS;
use super::level_sums::{LevelGroups, LevelSums};
use super::panels::Panels;
use crate::Result;
use crate::data::{Indicators, Rows, Table};
use crate::runtime::simd::{add_scaled, dot, sum, vectorised};

/// One row of a two-way table costs as much as this many products of numbers.
const TABLE_COST: usize = 16;

pub struct CodedRows<'a> {
    pub labels: Vec<Indicators<'a>>,
    pub groups: LevelGroups,
    /// The other terms.
    numbers: Table<'a>,
    /// Where in z the numbers are, with the target and the ones.
    pub places: Vec<usize>,
    pub origin: Vec<f64>,
    /// The levels whose origin is not 0.
    shifted: Vec<usize>,
}

impl<'a> CodedRows<'a> {
    /// None where the table has too few levels to gain by it.
    pub fn new(table: &Table<'a>, origin: &[f64]) -> Result<Option<Self>> {
        let (labels, mut places) = table.indicators();
        let n_levels = table.n_columns() - places.len();
        if n_levels.pow(2) <= TABLE_COST * labels.len().pow(2) {
            return Ok(None);
        }
        let numbers = table.select(places.iter().copied())?;
        places.extend(table.n_columns()..=origin.len());
        let shifted =
            labels.iter().flat_map(|label| label.terms.clone()).filter(|&j| origin[j] != 0.0).collect();
        let groups = LevelGroups::new(&labels, table.n_rows());
        Ok(Some(Self { labels, groups, numbers, places, origin: origin.to_vec(), shifted }))
    }

    pub fn block(&self, n_rows: usize) -> CodedBlock<'_> {
        let mut numbers = Mat::zeros(n_rows, self.places.len());
        numbers.col_mut(self.places.len() - 1).fill(1.0);
        let slots = vec![Vec::new(); self.labels.len()];
        CodedBlock { design: self, n_rows: 0, numbers, slots, by_rows: None, is_by_rows: false }
    }

    /// The cells of [`CodedBlock::each_row`].
    pub fn n_cells(&self) -> usize {
        self.places.len() + self.labels.iter().map(Indicators::n_slots).sum::<usize>()
    }

    /// The map `matrix` of z, as one of the cells of [`CodedBlock::each_row`].
    pub fn in_slots(&self, matrix: MatRef<f64>) -> Mat<f64> {
        let (mut map, mut first) = (Mat::zeros(matrix.nrows(), self.n_cells()), self.places.len());
        map.get_mut(.., ..first).copy_from(self.of_numbers(matrix));
        for label in &self.labels {
            let own = matrix.get(.., label.terms.clone());
            map.subcols_mut(first, own.ncols()).copy_from(own);
            first += label.n_slots();
            for (slot, values) in (first - 2..).zip(label.substitutes()) {
                map.col_mut(slot).copy_from(own * faer::ColRef::from_slice(values));
            }
        }
        map
    }

    /// The columns of `matrix` that map the numbers. That of the ones also takes off the levels' origin.
    fn of_numbers(&self, matrix: MatRef<f64>) -> Mat<f64> {
        let mut map = Mat::from_fn(matrix.nrows(), self.places.len(), |i, k| matrix[(i, self.places[k])]);
        for &j in &self.shifted {
            zip!(map.col_mut(self.places.len() - 1), matrix.col(j))
                .for_each(|unzip!(sum, cell)| *sum -= self.origin[j] * cell);
        }
        map
    }
}

pub struct CodedBlock<'a> {
    design: &'a CodedRows<'a>,
    n_rows: usize,
    /// A column for each of the design's `places`.
    numbers: Mat<f64>,
    /// For each column of labels, each row's.
    slots: Vec<Vec<u32>>,
    /// What only products need: the numbers row after row, and each row's slot in each group.
    by_rows: Option<(Panels<'a>, Vec<Vec<u32>>)>,
    /// Whether `by_rows` is of these rows.
    is_by_rows: bool,
}

impl CodedBlock<'_> {
    pub fn load(&mut self, target: Option<&[f64]>, rows: &Rows) {
        let CodedRows { labels, numbers, places, origin, .. } = self.design;
        (self.n_rows, self.is_by_rows) = (rows.len(), false);
        vectorised!(|| {
            for (k, &j) in places[..places.len() - 1].iter().enumerate() {
                let (cells, shift) = (&mut self.numbers.col_as_slice_mut(k)[..rows.len()], origin[j]);
                let column = numbers.columns().get(k);
                match (column.map_or(target, |column| column.as_slice()), rows) {
                    (Some(values), Rows::Span(span)) => {
                        cells.iter_mut().zip(&values[span.clone()]).for_each(|(cell, x)| *cell = x - shift);
                    }
                    (Some(values), Rows::Listed(rows)) => {
                        for (cell, &row) in cells.iter_mut().zip(*rows) {
                            *cell = values[row as usize] - shift;
                        }
                    }
                    (None, _) => {
                        numbers.column(k).read(rows.clone(), cells);
                        cells.iter_mut().for_each(|cell| *cell -= shift);
                    }
                }
            }
            for (label, slots) in labels.iter().zip(&mut self.slots) {
                label.read(rows.clone(), slots);
            }
        });
    }

    #[inline(always)]
    fn number(&self, k: usize) -> &[f64] {
        &self.numbers.col_as_slice(k)[..self.n_rows]
    }

    pub fn scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        let (CodedRows { labels, places, origin, shifted, .. }, scores) =
            (self.design, &mut scores[..self.n_rows]);
        vectorised!(|| {
            scores.fill(-shifted.iter().map(|&j| coefficients[j] * origin[j]).sum::<f64>());
            for (k, &j) in places.iter().enumerate() {
                add_scaled(scores, coefficients[j], self.number(k));
            }
            for (label, slots) in labels.iter().zip(&self.slots) {
                label.add_scores(slots, coefficients, scores);
            }
        });
    }

    pub fn add_sums(&self, factors: &[f64], sums: &mut [f64]) {
        let (CodedRows { labels, places, origin, shifted, .. }, factors) =
            (self.design, &factors[..self.n_rows]);
        vectorised!(|| {
            let total = sum(factors);
            for (k, &j) in places.iter().enumerate() {
                sums[j] += dot(factors, self.number(k));
            }
            for (label, slots) in labels.iter().zip(&self.slots) {
                label.add_factors(slots, factors, sums);
            }
            shifted.iter().for_each(|&j| sums[j] -= origin[j] * total);
        });
    }

    pub fn add_products(&mut self, weights: Option<&[f64]>, sums: &mut LevelSums) {
        let (panels, joint) = self
            .by_rows
            .get_or_insert_with(|| (Panels::new(self.numbers.ncols(), self.numbers.nrows()), Vec::new()));
        if !std::mem::replace(&mut self.is_by_rows, true) {
            panels.load_matrix(&self.numbers, self.n_rows);
            self.design.groups.join(&self.slots, joint);
        }
        panels.add_products(weights, &mut sums.numbers);
        self.design.groups.add(panels, joint, weights.unwrap_or(&[1.0; BLOCK_ROWS]), sums);
    }

    /// Visits each row with the place and value of its cells: the numbers, then a 1 in each of its slots.
    #[inline(always)]
    pub fn each_row(&self, mut visit: impl FnMut(usize, &[(usize, f64)])) {
        let n_numbers = self.numbers.ncols();
        let mut cells = Vec::from_iter((0..n_numbers + self.slots.len()).map(|k| (k, 1.0)));
        for i in 0..self.n_rows {
            let ((of_numbers, of_labels), mut first) = (cells.split_at_mut(n_numbers), n_numbers);
            of_numbers.iter_mut().for_each(|(k, value)| *value = self.numbers[(i, *k)]);
            for ((label, slots), (place, _)) in self.design.labels.iter().zip(&self.slots).zip(of_labels) {
                *place = first + slots[i] as usize;
                first += label.n_slots();
            }
            visit(i, &cells);
        }
    }

    pub fn to_matrix(&self, rows: &Rows) -> Mat<f64> {
        let CodedRows { labels, places, origin, .. } = self.design;
        let mut matrix = Mat::from_fn(origin.len() + 1, rows.len(), |j, _| origin.get(j).map_or(0.0, |x| -x));
        for (k, &j) in places.iter().enumerate() {
            matrix.row_mut(j).copy_from(self.numbers.get(..self.n_rows, k).transpose());
        }
        labels.iter().for_each(|label| label.each_cell(rows.clone(), |i, j, x| matrix[(j, i)] += x));
        matrix
    }

    pub fn mapped(&self, rows: &Rows, matrix: MatRef<f64>) -> Mat<f64> {
        let mut images = self.design.of_numbers(matrix) * self.numbers.get(..self.n_rows, ..).transpose();
        for label in &self.design.labels {
            label.each_cell(rows.clone(), |i, j, x| {
                zip!(images.col_mut(i), matrix.col(j)).for_each(|unzip!(sum, cell)| *sum += x * cell);
            });
        }
        images
    }
}
