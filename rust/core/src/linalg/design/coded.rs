//! A design whose columns of labels stay codes. Their products with numbers are sums by level, and
//! their products with each other are two-way tables.

use std::ops::Range;

use faer::{ColRef, Mat, MatRef, unzip, zip};

use super::panels::{PANEL, Panels};
use crate::Result;
use crate::data::{Indicators, Reading, Rows, Table};
use crate::runtime::simd::{add_scaled, dot, vectorised};

/// One row of a two-way table costs as much as this many products of numbers.
const TABLE_COST: usize = 16;

pub struct CodedRows<'a> {
    labels: Vec<Indicators<'a>>,
    /// The other terms.
    numbers: Table<'a>,
    /// Where in z the numbers are, with the target and the ones, and their origin.
    places: Vec<usize>,
    number_origin: Vec<f64>,
    origin: Vec<f64>,
}

impl<'a> CodedRows<'a> {
    /// None where the table has too few levels to gain by it.
    pub fn new(table: &Table<'a>, origin: &[f64]) -> Result<Option<Self>> {
        let (labels, mut places) = table.indicators();
        let n_levels = table.n_columns() - places.len();
        if n_levels.pow(2) <= TABLE_COST * labels.len().pow(2) {
            return Ok(None);
        }
        let numbers = table.terms(&places.iter().map(|&j| (j, Reading::Plain)).collect::<Vec<_>>())?;
        places.extend(table.n_columns()..=origin.len());
        let number_origin = places.iter().filter_map(|&j| origin.get(j)).copied().collect();
        Ok(Some(Self { labels, numbers, places, number_origin, origin: origin.to_vec() }))
    }

    /// Each two columns of labels, the later first.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.labels.len()).flat_map(|a| (0..a).map(move |b| (a, b)))
    }

    /// The cells that one row adds to, and those of all [`CodedProducts`].
    pub fn cells(&self) -> (usize, usize) {
        let (d, size) = (self.places.len(), |a: usize| self.labels[a].n_slots());
        let by_level: usize = (0..self.labels.len()).map(|a| d * size(a)).sum();
        let tables: usize = self.pairs().map(|(a, b)| size(a) * size(b)).sum();
        ((d + self.labels.len()).pow(2), d * d + by_level + tables)
    }

    pub fn block(&self, n_rows: usize) -> CodedBlock<'_> {
        let slots = vec![Vec::new(); self.labels.len()];
        CodedBlock { design: self, numbers: Panels::new(self.places.len(), n_rows), slots }
    }

    pub fn products(&self) -> CodedProducts {
        let (side, size) = (self.places.len().next_multiple_of(PANEL), |a: usize| self.labels[a].n_slots());
        CodedProducts {
            numbers: Mat::zeros(side, side),
            by_level: (0..self.labels.len()).map(|a| Mat::zeros(size(a) * PANEL, side / PANEL)).collect(),
            tables: self.pairs().map(|(a, b)| vec![0.0; size(a) * size(b)]).collect(),
        }
    }

    /// The map `matrix` of z, as one of the cells of [`CodedBlock::each_row`].
    pub fn in_slots(&self, matrix: MatRef<f64>) -> Mat<f64> {
        let n_places = self.places.len() + self.labels.iter().map(Indicators::n_slots).sum::<usize>();
        let mut map = Mat::zeros(n_places, matrix.nrows());
        for (i, row) in matrix.row_iter().enumerate() {
            let row: Vec<f64> = row.iter().copied().collect();
            let mut cells: Vec<f64> = self.places.iter().map(|&j| row[j]).collect();
            self.labels.iter().for_each(|label| cells.extend(self.scores_by_slot(label, &row)));
            map.col_as_slice_mut(i).copy_from_slice(&cells);
        }
        map.transpose().to_owned()
    }

    /// Σ coefficient · (term − origin) in each slot.
    #[inline(always)]
    fn scores_by_slot(&self, label: &Indicators, coefficients: &[f64]) -> Vec<f64> {
        let mut by_slot = label.scores_by_slot(coefficients);
        let at_origin = dot(&coefficients[label.terms.clone()], &self.origin[label.terms.clone()]);
        by_slot.iter_mut().for_each(|score| *score -= at_origin);
        by_slot
    }

    /// Of Σ weight · zz'.
    pub fn lower_triangle(&self, products: &CodedProducts) -> Mat<f64> {
        let mut lower = Mat::zeros(self.origin.len() + 1, self.origin.len() + 1);
        self.each_product(products, |i, j, product| lower[(i.max(j), i.min(j))] = product);
        for (a, label) in self.labels.iter().enumerate() {
            let weights = self.slot_weights(products, a);
            label
                .terms
                .clone()
                .for_each(|j| self.add_products_of(j, label, &weights, lower.col_as_slice_mut(j)));
        }
        lower
    }

    /// As [`super::Design::border`].
    pub fn border(
        &self,
        products: &CodedProducts,
        levels: &Range<usize>,
        columns: &[usize],
    ) -> Option<Mat<f64>> {
        let absorbed = self.labels.iter().position(|label| label.terms == *levels)?;
        let weights = self.slot_weights(products, absorbed);
        if weights[..levels.len()].contains(&0.0) || weights[levels.len() + 1..] != [0.0; 2] {
            return None;
        }
        let (width, mut places) = (self.origin.len() + 1, vec![None; self.origin.len() + 1]);
        columns.iter().enumerate().for_each(|(k, &j)| places[j] = Some(k));
        let mut border = Mat::zeros(width, columns.len());
        self.each_product(products, |i, j, product| {
            for (row, column) in [(i, places[j]), (j, places[i])] {
                column.into_iter().for_each(|k| border[(row, k)] = product);
            }
        });
        for (a, label) in self.labels.iter().enumerate().filter(|&(a, _)| a != absorbed) {
            let weights = self.slot_weights(products, a);
            for j in label.terms.clone() {
                self.add_products_of(j, label, &weights, border.col_as_slice_mut(places[j]?));
            }
        }
        Some(border)
    }

    /// Visits the product of each two entries of z, unless they are levels of one column.
    fn each_product(&self, products: &CodedProducts, mut visit: impl FnMut(usize, usize, f64)) {
        for (k, &j) in self.places.iter().enumerate() {
            (k..self.places.len()).for_each(|l| visit(self.places[l], j, products.numbers[(l, k)]));
        }
        let mut visit_all = |rows: &Indicators, columns: &mut dyn Iterator<Item = usize>, cells: Mat<f64>| {
            for (k, j) in columns.enumerate() {
                rows.terms.clone().zip(cells.col_as_slice(k)).for_each(|(i, &cell)| visit(i, j, cell));
            }
        };
        for (a, label) in self.labels.iter().enumerate() {
            let by_slot =
                Mat::from_fn(label.n_slots(), self.places.len(), |slot, k| products.by_slot(a, slot, k));
            visit_all(label, &mut self.places.iter().copied(), self.in_terms(label, &by_slot));
        }
        for ((a, b), table) in self.pairs().zip(&products.tables) {
            let (later, earlier) = (&self.labels[a], &self.labels[b]);
            let table = MatRef::from_column_major_slice(table, later.n_slots(), earlier.n_slots()).to_owned();
            let both = self.in_terms(earlier, &self.in_terms(later, &table).transpose().to_owned());
            visit_all(earlier, &mut later.terms.clone(), both);
        }
    }

    fn slot_weights(&self, products: &CodedProducts, label: usize) -> Vec<f64> {
        let ones = self.places.len() - 1;
        (0..self.labels[label].n_slots()).map(|slot| products.by_slot(label, slot, ones)).collect()
    }

    /// Turns each column of sums by slot into sums by term.
    fn in_terms(&self, label: &Indicators, by_slot: &Mat<f64>) -> Mat<f64> {
        let mut sums = Mat::zeros(label.terms.len(), by_slot.ncols());
        for k in 0..by_slot.ncols() {
            label.add_sums(by_slot.col_as_slice(k), &self.origin, sums.col_as_slice_mut(k));
        }
        sums
    }

    /// Adds the products of `term` with the terms of its own `label` to their places in `column`.
    fn add_products_of(&self, term: usize, label: &Indicators, weights: &[f64], column: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || {
                let mut sums = label.values_by_slot(term);
                sums.iter_mut().zip(weights).for_each(|(x, weight)| *x = weight * (*x - self.origin[term]));
                label.add_sums(&sums, &self.origin, &mut column[label.terms.clone()]);
            },
        );
    }
}

#[derive(Debug, Clone)]
pub struct CodedProducts {
    numbers: Mat<f64>,
    /// For each column of labels, the numbers' sums in each slot, as panels.
    by_level: Vec<Mat<f64>>,
    /// For each of [`CodedRows::pairs`], the weight in each two slots, column after column.
    tables: Vec<Vec<f64>>,
}

impl CodedProducts {
    fn by_slot(&self, label: usize, slot: usize, number: usize) -> f64 {
        self.by_level[label][(slot * PANEL + number % PANEL, number / PANEL)]
    }

    pub fn merge(&mut self, other: Self) {
        self.numbers += other.numbers;
        self.by_level.iter_mut().zip(&other.by_level).for_each(|(sums, added)| *sums += added);
        self.tables.iter_mut().zip(&other.tables).for_each(|(sums, added)| add_scaled(sums, 1.0, added));
    }
}

pub struct CodedBlock<'a> {
    design: &'a CodedRows<'a>,
    numbers: Panels<'a>,
    /// For each column of labels, each row's.
    slots: Vec<Vec<u32>>,
}

impl CodedBlock<'_> {
    pub fn load(&mut self, target: Option<&[f64]>, rows: &Rows) {
        self.numbers.load(&self.design.numbers, target, &self.design.number_origin, rows);
        vectorised(
            #[inline(always)]
            || {
                for (label, slots) in self.design.labels.iter().zip(&mut self.slots) {
                    label.read(rows.clone(), slots);
                }
            },
        );
    }

    pub fn scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        let CodedRows { labels, places, .. } = self.design;
        self.numbers.scores(&places.iter().map(|&j| coefficients[j]).collect::<Vec<_>>(), scores);
        vectorised(
            #[inline(always)]
            || {
                for (label, slots) in labels.iter().zip(&self.slots) {
                    let by_slot = self.design.scores_by_slot(label, coefficients);
                    scores.iter_mut().zip(slots).for_each(|(score, &slot)| *score += by_slot[slot as usize]);
                }
            },
        );
    }

    pub fn add_sums(&self, factors: &[f64], sums: &mut [f64]) {
        let CodedRows { labels, places, origin, .. } = self.design;
        let mut of_numbers = vec![0.0; places.len()];
        self.numbers.add_sums(factors, &mut of_numbers);
        places.iter().zip(of_numbers).for_each(|(&j, added)| sums[j] += added);
        vectorised(
            #[inline(always)]
            || {
                for (label, slots) in labels.iter().zip(&self.slots) {
                    let mut by_slot = vec![0.0; label.n_slots()];
                    slots.iter().zip(factors).for_each(|(&slot, factor)| by_slot[slot as usize] += factor);
                    label.add_sums(&by_slot, origin, &mut sums[label.terms.clone()]);
                }
            },
        );
    }

    pub fn add_products(&mut self, weights: Option<&[f64]>, products: &mut CodedProducts) {
        self.numbers.add_products(weights, &mut products.numbers);
        let weights = weights.unwrap_or(&[1.0; super::BLOCK_ROWS]);
        for (slots, sums) in self.slots.iter().zip(&mut products.by_level) {
            self.numbers.add_by_slot(weights, slots, sums);
        }
        for ((a, b), table) in self.design.pairs().zip(&mut products.tables) {
            let (table, height) = (&mut table[..], self.design.labels[a].n_slots());
            for ((&row, &column), weight) in self.slots[a].iter().zip(&self.slots[b]).zip(weights) {
                table[row as usize + height * column as usize] += weight;
            }
        }
    }

    /// Visits each row with the place and value of its cells: the numbers, then a 1 in each of its slots.
    #[inline(always)]
    pub fn each_row(&self, mut visit: impl FnMut(usize, &[(usize, f64)])) {
        let (numbers, mut cells) = (self.numbers.to_matrix(self.design.places.len()), Vec::new());
        for i in 0..numbers.ncols() {
            cells.clear();
            cells.extend(numbers.col_as_slice(i).iter().copied().enumerate());
            let mut first = numbers.nrows();
            for (label, slots) in self.design.labels.iter().zip(&self.slots) {
                cells.push((first + slots[i] as usize, 1.0));
                first += label.n_slots();
            }
            visit(i, &cells);
        }
    }

    pub fn to_matrix(&self, rows: &Rows) -> Mat<f64> {
        let CodedRows { labels, places, origin, .. } = self.design;
        let mut matrix = Mat::from_fn(origin.len() + 1, rows.len(), |j, _| origin.get(j).map_or(0.0, |x| -x));
        let numbers = self.numbers.to_matrix(places.len());
        places.iter().enumerate().for_each(|(k, &j)| matrix.row_mut(j).copy_from(numbers.row(k)));
        labels.iter().for_each(|label| label.each_cell(rows.clone(), |i, j, x| matrix[(j, i)] += x));
        matrix
    }

    pub fn mapped(&self, rows: &Rows, matrix: MatRef<f64>) -> Mat<f64> {
        let CodedRows { labels, places, origin, .. } = self.design;
        let mut of_numbers = Mat::from_fn(matrix.nrows(), places.len(), |i, k| matrix[(i, places[k])]);
        for label in labels {
            let at_origin =
                matrix.get(.., label.terms.clone()) * ColRef::from_slice(&origin[label.terms.clone()]);
            let of_ones = of_numbers.col_mut(places.len() - 1);
            zip!(of_ones, &at_origin).for_each(|unzip!(cell, shift)| *cell -= shift);
        }
        let mut images = of_numbers * self.numbers.to_matrix(places.len());
        for label in labels {
            label.each_cell(rows.clone(), |i, j, x| {
                zip!(images.col_mut(i), matrix.col(j)).for_each(|unzip!(sum, cell)| *sum += x * cell);
            });
        }
        images
    }
}
