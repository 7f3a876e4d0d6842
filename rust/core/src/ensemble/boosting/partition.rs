//! Rows grouped by the node that they have reached.

use std::ops::Range;

use crate::data::bins::Codes;

/// Each node's rows are contiguous, and those of a leaf ascend.
#[derive(Default)]
pub struct Partition {
    order: Vec<u32>,
    spans: Vec<Range<usize>>,
    scratch: Vec<u32>,
}

impl Partition {
    /// Empties the tree, and puts in its root the rows that `fill` adds.
    pub fn restart(&mut self, fill: impl FnOnce(&mut Vec<u32>)) {
        self.order.clear();
        fill(&mut self.order);
        self.spans.clear();
        self.spans.push(0..self.order.len());
        self.scratch.resize(self.order.len().max(self.scratch.len()), 0);
    }

    pub fn rows(&self, node: usize) -> &[u32] {
        &self.order[self.spans[node].clone()]
    }

    /// Gives `node` the next two nodes as children. `goes_left` has a flag for each bin, and for at
    /// least every byte.
    pub fn split(&mut self, node: usize, codes: &Codes, first_row: usize, goes_left: &[bool]) {
        let span = self.spans[node].clone();
        let (rows, scratch) = (&mut self.order[span.clone()], &mut self.scratch[..span.len()]);
        let n_left = match codes {
            Codes::Bytes(codes) => {
                let (codes, goes_left) = (&codes[first_row..], &goes_left[..256]);
                part(rows, scratch, |row| goes_left[usize::from(codes[row])])
            }
            Codes::Wide(codes) => part(rows, scratch, |row| goes_left[codes[first_row + row] as usize]),
        };
        self.spans.extend([span.start..span.start + n_left, span.start + n_left..span.end]);
    }
}

/// Moves the rows that go left to the front, in order and without branches, and counts them.
#[inline(always)]
fn part(rows: &mut [u32], scratch: &mut [u32], goes_left: impl Fn(usize) -> bool) -> usize {
    let mut n_left = 0;
    for place in 0..rows.len() {
        let row = rows[place];
        let is_left = goes_left(row as usize);
        rows[n_left] = row;
        scratch[place - n_left] = row;
        n_left += usize::from(is_left);
    }
    let n_right = rows.len() - n_left;
    rows[n_left..].copy_from_slice(&scratch[..n_right]);
    n_left
}
