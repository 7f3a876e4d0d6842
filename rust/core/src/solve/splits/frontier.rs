//! The order in which leaves are split.

use std::collections::BTreeMap;

use super::task::Limits;

/// Leaves that wait for their split: depth first, or the best first where leaves are limited.
pub struct Frontier<T> {
    most_leaves: Option<usize>,
    stack: Vec<T>,
    by_gain: BTreeMap<(u32, usize), T>,
    n_pushed: usize,
}

impl<T> Frontier<T> {
    pub fn new(limits: Limits) -> Self {
        Self { most_leaves: limits.max_leaf_nodes, stack: Vec::new(), by_gain: BTreeMap::new(), n_pushed: 0 }
    }

    #[inline]
    pub fn push(&mut self, gain: f64, leaf: T) {
        if self.most_leaves.is_none() {
            return self.stack.push(leaf);
        }
        // Without their low bits, gains that differ by rounding tie, and the earlier leaf is first.
        let coarse = ((gain.to_bits() + (1 << 30)) >> 31) as u32;
        self.n_pushed += 1;
        self.by_gain.insert((!coarse, self.n_pushed), leaf);
    }

    /// The next leaf to split in a tree that has `n_leaves`.
    #[inline]
    pub fn pop(&mut self, n_leaves: usize) -> Option<T> {
        match self.most_leaves {
            None => self.stack.pop(),
            Some(most) => self.by_gain.pop_first().filter(|_| n_leaves < most).map(|(_, leaf)| leaf),
        }
    }
}
