//! The products of a coded design. Those of labels with numbers are sums by level, and those of labels
//! with each other are two-way tables.

use std::ops::Range;

use faer::Mat;

use super::BLOCK_ROWS;
use super::coded::CodedRows;
use super::panels::{PANEL, Panels};
use crate::data::{Indicators, add_by_slot};
use crate::runtime::simd::{add_scaled, vectorised};

/// The sums of so many slots stay in the nearest cache.
const MOST_JOINT_SLOTS: usize = 256;

/// Columns of few levels are summed as one, whose slots are the combinations of theirs. A row then
/// adds to fewer sums and tables.
pub struct LevelGroups {
    /// The slots of each group.
    sizes: Vec<usize>,
    /// For each column of labels.
    members: Vec<Member>,
}

#[derive(Clone, Copy, Default)]
struct Member {
    group: usize,
    n_slots: usize,
    /// What its slot is multiplied by in that of its group.
    stride: usize,
}

#[derive(Debug, Clone)]
pub struct LevelSums {
    pub numbers: Mat<f64>,
    /// For each group, the numbers' sums in each slot, as panels.
    by_slot: Vec<Mat<f64>>,
    /// For each of the [`pairs`] of groups, the weight in each two slots, column after column.
    tables: Vec<Vec<f64>>,
}

/// Each two of `count` things, the later first.
fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|a| (0..a).map(move |b| (a, b)))
}

impl LevelGroups {
    pub fn new(labels: &[Indicators], n_rows: usize) -> Self {
        let mut order = Vec::from_iter(0..labels.len());
        order.sort_by_key(|&a| labels[a].n_slots());
        // No table gets nearly as many cells as there are rows.
        let largest = labels.iter().map(Indicators::n_slots).fold(MOST_JOINT_SLOTS, usize::max);
        let most = MOST_JOINT_SLOTS.min(n_rows / 4 / largest);
        let (mut sizes, mut members) = (Vec::<usize>::new(), vec![Member::default(); labels.len()]);
        for a in order {
            let n_slots = labels[a].n_slots();
            if sizes.last().is_none_or(|size| size * n_slots > most) {
                sizes.push(1);
            }
            let group = sizes.len() - 1;
            members[a] = Member { group, n_slots, stride: sizes[group] };
            sizes[group] *= n_slots;
        }
        Self { sizes, members }
    }

    /// The cells of all [`LevelSums`], and those that take as long to clear and merge as one row takes to add.
    pub fn cells(&self, n_numbers: usize) -> (usize, usize) {
        let (side, n_groups) = (n_numbers.next_multiple_of(PANEL), self.sizes.len());
        let tables: usize = pairs(n_groups).map(|(g, h)| self.sizes[g] * self.sizes[h]).sum();
        (side * (side + self.sizes.iter().sum::<usize>()) + tables, 1 + (side + 2 * n_groups).pow(2) / 96)
    }

    pub fn zeros(&self, n_numbers: usize) -> LevelSums {
        let side = n_numbers.next_multiple_of(PANEL);
        LevelSums {
            numbers: Mat::zeros(side, side),
            by_slot: self.sizes.iter().map(|size| Mat::zeros(size * PANEL, side / PANEL)).collect(),
            tables: pairs(self.sizes.len()).map(|(g, h)| vec![0.0; self.sizes[g] * self.sizes[h]]).collect(),
        }
    }

    /// Each row's slot in each group, from its slot in each column.
    pub fn join(&self, slots: &[Vec<u32>], joint: &mut Vec<Vec<u32>>) {
        joint.resize(self.sizes.len(), Vec::new());
        joint.iter_mut().for_each(Vec::clear);
        vectorised!(|| {
            for (member, slots) in self.members.iter().zip(slots) {
                let (joint, stride) = (&mut joint[member.group], member.stride as u32);
                joint.resize(slots.len(), 0);
                joint.iter_mut().zip(slots).for_each(|(joint, slot)| *joint += stride * slot);
            }
        });
    }

    pub fn add(&self, numbers: &Panels, joint: &[Vec<u32>], weights: &[f64], sums: &mut LevelSums) {
        for (slots, sums) in joint.iter().zip(&mut sums.by_slot) {
            numbers.add_by_slot(weights, slots, sums);
        }
        for ((g, h), table) in pairs(joint.len()).zip(&mut sums.tables) {
            vectorised!(|| {
                let (mut cells, height) = ([0; BLOCK_ROWS], self.sizes[g]);
                if u32::try_from(table.len()).is_err() {
                    let rows = joint[g].iter().zip(&joint[h]).zip(weights);
                    return rows.for_each(|((&row, &column), weight)| {
                        table[row as usize + height * column as usize] += weight
                    });
                }
                for (cell, (row, column)) in cells.iter_mut().zip(joint[g].iter().zip(&joint[h])) {
                    *cell = row + height as u32 * column;
                }
                add_by_slot(&cells[..joint[g].len()], weights, table);
            });
        }
    }

    /// For each slot of its group, that of one column.
    fn slots_of(&self, label: usize) -> impl Iterator<Item = usize> {
        let Member { group, n_slots, stride } = self.members[label];
        (0..n_slots).flat_map(move |slot| std::iter::repeat_n(slot, stride)).cycle().take(self.sizes[group])
    }

    /// The sums of one number in each slot of a column.
    fn by_slot(&self, sums: &LevelSums, label: usize, number: usize) -> Vec<f64> {
        let Member { group, n_slots, .. } = self.members[label];
        let of_group =
            sums.by_slot[group].col_as_slice(number / PANEL)[number % PANEL..].iter().step_by(PANEL);
        let mut by_slot = vec![0.0; n_slots];
        self.slots_of(label).zip(of_group).for_each(|(slot, sum)| by_slot[slot] += sum);
        by_slot
    }

    /// The weight in each slot of the column `a` and each of `b`, whose group is no later. `ones` is a number.
    fn table(&self, sums: &LevelSums, a: usize, b: usize, ones: usize) -> Mat<f64> {
        let (first, second) = (self.members[a], self.members[b]);
        let (mut table, rows) = (Mat::zeros(first.n_slots, second.n_slots), Vec::from_iter(self.slots_of(a)));
        for (joint, column) in self.slots_of(b).enumerate() {
            let column = table.col_as_slice_mut(column);
            if first.group == second.group {
                column[rows[joint]] +=
                    sums.by_slot[first.group][(joint * PANEL + ones % PANEL, ones / PANEL)];
                continue;
            }
            let weights =
                &sums.tables[first.group * (first.group - 1) / 2 + second.group][joint * rows.len()..];
            rows.iter().zip(weights).for_each(|(&row, weight)| column[row] += weight);
        }
        table
    }
}

impl LevelSums {
    pub fn merge(&mut self, other: Self) {
        self.numbers += other.numbers;
        self.by_slot.iter_mut().zip(&other.by_slot).for_each(|(sums, added)| *sums += added);
        self.tables.iter_mut().zip(&other.tables).for_each(|(sums, added)| add_scaled(sums, 1.0, added));
    }
}

impl CodedRows<'_> {
    /// Of Σ weight · zz'.
    pub fn lower_triangle(&self, sums: &LevelSums) -> Mat<f64> {
        let mut lower = Mat::zeros(self.origin.len() + 1, self.origin.len() + 1);
        self.each_product(sums, |i, j, product| lower[(i.max(j), i.min(j))] = product);
        for (a, label) in self.labels.iter().enumerate() {
            let weights = self.slot_weights(sums, a);
            label
                .terms
                .clone()
                .for_each(|j| self.add_products_of(j, label, &weights, lower.col_as_slice_mut(j)));
        }
        lower
    }

    /// As [`super::Design::border`].
    pub fn border(&self, sums: &LevelSums, levels: &Range<usize>, columns: &[usize]) -> Option<Mat<f64>> {
        let absorbed = self.labels.iter().position(|label| label.terms == *levels)?;
        if self.slot_weights(sums, absorbed)[levels.len() + 1..].iter().any(|weight| weight.abs() > 0.0) {
            return None;
        }
        let (width, mut places) = (self.origin.len() + 1, vec![None; self.origin.len() + 1]);
        columns.iter().enumerate().for_each(|(k, &j)| places[j] = Some(k));
        let mut border = Mat::zeros(width, columns.len());
        self.each_product(sums, |i, j, product| {
            for (row, column) in [(i, places[j]), (j, places[i])] {
                column.into_iter().for_each(|k| border[(row, k)] = product);
            }
        });
        for (a, label) in self.labels.iter().enumerate().filter(|&(a, _)| a != absorbed) {
            let weights = self.slot_weights(sums, a);
            for j in label.terms.clone() {
                self.add_products_of(j, label, &weights, border.col_as_slice_mut(places[j]?));
            }
        }
        Some(border)
    }

    /// Visits the product of each two entries of z, unless they are levels of one column.
    fn each_product(&self, sums: &LevelSums, mut visit: impl FnMut(usize, usize, f64)) {
        for (k, &j) in self.places.iter().enumerate() {
            (k..self.places.len()).for_each(|l| visit(self.places[l], j, sums.numbers[(l, k)]));
        }
        let mut by_term = Vec::new();
        let mut visit_column = |label: &Indicators, j: usize, by_slot: &[f64]| {
            by_term.clear();
            by_term.resize(label.terms.len(), 0.0);
            label.add_sums(by_slot, &self.origin, &mut by_term);
            label.terms.clone().zip(&by_term).for_each(|(i, &product)| visit(i, j, product));
        };
        for (a, label) in self.labels.iter().enumerate() {
            for (k, &j) in self.places.iter().enumerate() {
                visit_column(label, j, &self.groups.by_slot(sums, a, k));
            }
        }
        for (a, b) in pairs(self.labels.len()) {
            let is_later = self.groups.members[a].group >= self.groups.members[b].group;
            let (a, b) = if is_later { (a, b) } else { (b, a) };
            let (table, across) = (self.groups.table(sums, a, b, self.places.len() - 1), &self.labels[b]);
            let (n_terms, mut totals) = (across.terms.len(), vec![0.0; table.nrows()]);
            (0..table.ncols()).for_each(|slot| add_scaled(&mut totals, 1.0, table.col_as_slice(slot)));
            for (own, j) in across.terms.clone().enumerate() {
                let mut by_slot = table.col_as_slice(own).to_vec();
                add_scaled(&mut by_slot, -self.origin[j], &totals);
                for (slot, values) in (n_terms + 1..).zip(across.substitutes()) {
                    add_scaled(&mut by_slot, values[own], table.col_as_slice(slot));
                }
                visit_column(&self.labels[a], j, &by_slot);
            }
        }
    }

    fn slot_weights(&self, sums: &LevelSums, label: usize) -> Vec<f64> {
        self.groups.by_slot(sums, label, self.places.len() - 1)
    }

    /// Adds the products of `term` with the terms of its own `label` to their places in `column`.
    fn add_products_of(&self, term: usize, label: &Indicators, weights: &[f64], column: &mut [f64]) {
        vectorised!(|| {
            let mut sums = label.values_by_slot(term);
            sums.iter_mut().zip(weights).for_each(|(x, weight)| *x = weight * (*x - self.origin[term]));
            label.add_sums(&sums, &self.origin, &mut column[label.terms.clone()]);
        });
    }
}
