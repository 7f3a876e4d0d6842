//! Rows grouped by the node that they have reached.

use std::ops::Range;

use crate::data::bins::Codes;

/// A split moves a node's rows to the same places in the other of two buffers.
#[derive(Default)]
pub struct Partition {
    buffers: [Vec<u32>; 2],
    /// Each leaf's buffer and its places there.
    spans: Vec<(usize, Range<usize>)>,
}

impl Partition {
    /// Empties the tree, and puts in its root the rows of `lists`.
    pub fn restart(&mut self, lists: &[&[u32]]) {
        let [first, second] = &mut self.buffers;
        first.clear();
        first.reserve_exact(lists.iter().map(|rows| rows.len()).sum());
        lists.iter().for_each(|rows| first.extend_from_slice(rows));
        second.resize(first.len(), 0);
        self.spans.clear();
        self.spans.push((0, 0..first.len()));
    }

    /// The rows of a leaf, in long runs that ascend or descend.
    pub fn rows(&self, node: usize) -> &[u32] {
        let (buffer, span) = self.spans[node].clone();
        &self.buffers[buffer][span]
    }

    /// Gives `node` the next two nodes as children. `goes_left` has a flag for each bin, and for at
    /// least every byte.
    pub fn split(&mut self, node: usize, codes: &Codes, first_row: usize, goes_left: &[bool]) {
        let ((buffer, span), [first, second]) = (self.spans[node].clone(), &mut self.buffers);
        let (from, to) = if buffer == 0 { (first, second) } else { (second, first) };
        let (rows, parted) = (&from[span.clone()], &mut to[span.clone()]);
        let n_left = match codes {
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

/// Fills `parted` from both ends with one store a row and no branch, and counts the left rows.
#[inline(always)]
pub fn part(rows: &[u32], parted: &mut [u32], goes_left: impl Fn(usize) -> bool) -> usize {
    let mut n_left = 0;
    for (n_later, &row) in (0..rows.len()).rev().zip(rows) {
        let is_left = goes_left(row as usize);
        parted[n_left + std::hint::select_unpredictable(is_left, 0, n_later)] = row;
        n_left += usize::from(is_left);
    }
    n_left
}
