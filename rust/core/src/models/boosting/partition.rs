//! Rows grouped by the node that they have reached.

use std::ops::Range;

use super::rows::Cut;
use crate::data::bins::{Binned, Codes, Edges};

/// A cut, ready to be applied to bins.
pub struct BinnedSplit {
    pub node: usize,
    column: usize,
    goes_left: Vec<bool>,
}

impl BinnedSplit {
    pub fn new(cut: &Cut, edges: &[Edges]) -> Self {
        Self { node: cut.node, column: cut.column, goes_left: cut.goes_left(edges) }
    }
}

/// A split moves a node's rows to the same places in the other of two buffers.
#[derive(Default)]
pub struct Partition {
    buffers: [Vec<u32>; 2],
    /// Each node's buffer and its places there, of which it has none once it is cut.
    spans: Vec<(usize, Range<usize>)>,
}

impl Partition {
    /// Empties the tree, and puts `rows` in its root.
    pub fn restart(&mut self, rows: impl ExactSizeIterator<Item = u32>) {
        self.buffers[0].clear();
        self.buffers[0].reserve_exact(rows.len());
        self.buffers[0].extend(rows);
        let n_rows = self.buffers[0].len();
        resize_exactly(&mut self.buffers[1], n_rows);
        self.spans.clear();
        self.spans.push((0, 0..n_rows));
    }

    /// The rows of a leaf, in long runs that ascend or descend.
    pub fn rows(&self, node: usize) -> &[u32] {
        let (buffer, span) = self.spans[node].clone();
        &self.buffers[buffer][span]
    }

    /// Gives each split's node the next two nodes as children. Rows count from `first_row`.
    pub fn follow(&mut self, splits: &[BinnedSplit], columns: &Binned, first_row: usize) {
        for BinnedSplit { node, column, goes_left } in splits {
            let ((buffer, span), [first, second]) =
                (std::mem::take(&mut self.spans[*node]), &mut self.buffers);
            let (from, to) = if buffer == 0 { (first, second) } else { (second, first) };
            let (rows, parted) = (from[span.clone()].iter().copied(), &mut to[span.clone()]);
            let n_left = match columns.column(*column) {
                Codes::Bytes(codes) => {
                    let (codes, goes_left) = (&codes[first_row..], &goes_left[..256]);
                    part(rows, parted, |row| goes_left[usize::from(codes[row])])
                }
                Codes::Wide(codes) => part(rows, parted, |row| goes_left[codes[first_row + row] as usize]),
            };
            let middle = span.start + n_left;
            self.spans.extend([(1 - buffer, span.start..middle), (1 - buffer, middle..span.end)]);
        }
    }

    /// Adds to each row's score the step of its node.
    pub fn add_steps(&self, steps: &[f64], scores: &mut [f64]) {
        for (node, step) in steps.iter().enumerate() {
            self.rows(node).iter().for_each(|&row| scores[row as usize] += step);
        }
    }
}

/// Without the doubling that a few more rows would otherwise bring about.
pub fn resize_exactly<T: Clone + Default>(values: &mut Vec<T>, length: usize) {
    values.reserve_exact(length.saturating_sub(values.len()));
    values.resize(length, T::default());
}

/// Fills `parted` from both ends with one store a row and no branch, and counts the left rows.
#[inline(always)]
pub fn part(rows: impl Iterator<Item = u32>, parted: &mut [u32], goes_left: impl Fn(usize) -> bool) -> usize {
    let mut n_left = 0;
    for (n_later, row) in (0..parted.len()).rev().zip(rows) {
        let is_left = goes_left(row as usize);
        parted[n_left + std::hint::select_unpredictable(is_left, 0, n_later)] = row;
        n_left += usize::from(is_left);
    }
    n_left
}
