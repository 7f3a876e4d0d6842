//! The columns that a tree may use, drawn for each node in random order.

use std::ops::Range;

use rand::RngExt;

use super::columns::Columns;
use super::{ForestSettings, Sampling};
use crate::runtime::Generator;
use crate::solve::splits::task::ScaledRow;

#[derive(Default)]
pub struct ColumnDraws {
    allowed: Vec<usize>,
    max_features: usize,
    /// Of a table with sparse columns: the allowed ones that are dense, and a flag for each other.
    dense: Vec<usize>,
    is_unlisted: Vec<bool>,
    /// For a node of few stored cells: the only columns that can vary, by their places in the draw.
    listed: Option<Vec<(usize, usize)>>,
    drawn: Vec<usize>,
    n_drawn: usize,
}

impl ColumnDraws {
    pub fn start_tree(&mut self, settings: &ForestSettings, columns: &Columns, random: &mut Generator) {
        self.allowed.clone_from(&settings.columns);
        self.max_features = settings.max_features;
        if settings.feature_sampling == Sampling::Tree {
            let n_kept = settings.max_features.min(self.allowed.len());
            draw(&mut self.allowed, 0..n_kept, random);
            self.allowed.truncate(n_kept);
        }
        if columns.stored.is_some() {
            self.dense = self.allowed.iter().copied().filter(|&column| !columns.is_sparse(column)).collect();
            self.is_unlisted = vec![false; columns.edges.len()];
            self.allowed.iter().for_each(|&column| self.is_unlisted[column] = columns.is_sparse(column));
        }
    }

    /// A node of a sparse table costs its stored cells, and not the table's width: each column that it
    /// has gets a random place among all the allowed ones, and the constant ones are never visited.
    #[inline]
    pub fn start_node(&mut self, cases: &[ScaledRow], columns: &Columns, random: &mut Generator) {
        (self.n_drawn, self.listed) = (0, None);
        let Some(stored) =
            columns.stored.as_ref().filter(|_| columns.n_stored(cases.len()) < self.allowed.len())
        else {
            return;
        };
        let cells =
            cases.iter().flat_map(|case| stored.of(case.row as usize)).map(|&(column, _)| column as usize);
        let mut listed =
            Vec::from_iter(cells.filter(|&column| std::mem::take(&mut self.is_unlisted[column])));
        listed.iter().for_each(|&column| self.is_unlisted[column] = true);
        listed.extend(&self.dense);
        let mut placed = Vec::from_iter(
            listed.into_iter().map(|column| (random.random_range(0..self.allowed.len()), column)),
        );
        placed.sort_unstable();
        self.listed = Some(placed);
    }

    /// The node's next `max_features` columns, less any that are known to be constant.
    #[inline]
    pub fn next(&mut self, random: &mut Generator) -> Option<&[usize]> {
        let first = self.n_drawn;
        let Some(listed) = &self.listed else {
            self.n_drawn = first.saturating_add(self.max_features).min(self.allowed.len());
            draw(&mut self.allowed, first..self.n_drawn, random);
            return Some(&self.allowed[first..self.n_drawn]).filter(|drawn| !drawn.is_empty());
        };
        let together =
            listed[first..].chunk_by(|a, b| a.0 / self.max_features == b.0 / self.max_features).next()?;
        self.n_drawn += together.len();
        self.drawn.clear();
        self.drawn.extend(together.iter().map(|&(_, column)| column));
        Some(&self.drawn)
    }
}

/// Fills `places` with columns drawn from there on, in random order, so that ties favour none.
#[inline]
fn draw(columns: &mut [usize], places: Range<usize>, random: &mut Generator) {
    for place in places {
        columns.swap(place, random.random_range(place as u32..columns.len() as u32) as usize);
    }
}
