//! Many walks down trees at once, a level at a time, with no branch that depends on the way taken.

use crate::predictor::ensemble::Member;
use crate::runtime::prefetch;

#[derive(Debug, Clone, Copy)]
struct Walk {
    member: u16,
    row: u16,
    node: u32,
}

/// Scratch space for up to 65,536 trees and as many rows.
#[derive(Debug, Default)]
pub struct Traversal {
    under_way: Vec<Walk>,
    /// Members × rows.
    leaves: Vec<u32>,
}

impl Traversal {
    /// Takes each row from the node `start(row)` of each tree to its leaf, and adds that leaf's
    /// values to `sums`, which is outputs × rows.
    pub fn add_leaves(
        &mut self,
        members: &[Member],
        n_rows: usize,
        start: impl Fn(usize) -> usize,
        cell: impl Fn(usize, usize) -> f64,
        sums: &mut [f64],
    ) {
        self.under_way.clear();
        self.leaves.resize(members.len() * n_rows, 0);
        for (Member { tree, .. }, member) in members.iter().zip(0..) {
            self.under_way.extend((0..n_rows).map(|row| {
                prefetch(&tree.nodes()[start(row)]);
                Walk { member, row: row as u16, node: start(row) as u32 }
            }));
        }
        let (mut under_way, leaves) = (&mut self.under_way[..], &mut self.leaves[..]);
        while !under_way.is_empty() {
            // Ended walks are sifted out in a pass of their own, so that no step waits for another.
            let mut count = 0;
            for at in 0..under_way.len() {
                let walk @ Walk { member, row, node } = under_way[at];
                let node = &members[usize::from(member)].tree.nodes()[node as usize];
                leaves[usize::from(member) * n_rows + usize::from(row)] = node.leaf() as u32;
                under_way[count] = walk;
                count += usize::from(!node.is_leaf());
            }
            under_way = &mut under_way[..count];
            for Walk { member, row, node } in &mut *under_way {
                let tree = &members[usize::from(*member)].tree;
                let split = &tree.nodes()[*node as usize];
                let child = split.left()
                    + usize::from(!tree.goes_left(split, cell(usize::from(*row), split.column())));
                // It is on its way from memory while other walks take their steps.
                prefetch(tree.nodes().as_ptr().wrapping_add(child));
                *node = child as u32;
            }
        }
        for (Member { tree, first_output }, leaves) in members.iter().zip(leaves.chunks(n_rows)) {
            for output in 0..tree.n_outputs() {
                for (sum, &leaf) in sums[(first_output + output) * n_rows..].iter_mut().zip(leaves) {
                    *sum += tree.leaf_values(leaf as usize)[output];
                }
            }
        }
    }
}
