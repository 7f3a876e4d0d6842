//! What each split of a fitted tree is worth, and weakest-link pruning (Breiman et al. 1984, ch. 3).

use std::collections::BinaryHeap;

use crate::predictor::tree::Tree;
use crate::solve::splits::criterion::beats;
use crate::solve::splits::task::Task;

/// A gain below this fraction of the root's impurity is rounding.
const NEGLIGIBLE: f64 = 1e-14;

/// The impurity that each node's split removes, for each unit of the root's weight; 0 at leaves.
pub fn split_gains(tree: &Tree, task: Task) -> Vec<f64> {
    let (covers, values, k) = (tree.node_covers(), tree.node_values(), tree.n_outputs());
    let group = |at: usize| (covers[at] / covers[0], &values[at * k..][..k]);
    let gain = |left: usize| task.gain(group(left), group(left + 1)).max(0.0);
    tree.nodes().iter().map(|node| if node.is_leaf() { 0.0 } else { gain(node.left()) }).collect()
}

/// The smallest subtree that minimises impurity + price × leaves, for prices from `alpha` up to
/// the next step's.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub alpha: f64,
    pub leaves: usize,
    pub impurity: f64,
}

pub struct WeakestLinks {
    alphas: Vec<f64>,
    /// From price 0 to the root alone.
    pub steps: Vec<Step>,
}

impl WeakestLinks {
    /// `impurity` is that of the root.
    ///
    /// From the bottom up, each split absorbs the groups of splits below it that gain more on
    /// average than it does, since those cannot outlast it. A group is pruned as one.
    pub fn of(tree: &Tree, task: Task, impurity: f64) -> Self {
        let nodes = tree.nodes();
        let mut gains = split_gains(tree, task);
        gains.iter_mut().filter(|gain| **gain < NEGLIGIBLE * impurity).for_each(|gain| *gain = 0.0);
        let (mut sizes, mut alphas) = (vec![1; nodes.len()], vec![0.0; nodes.len()]);
        // The bits of a number that is not negative order as it does.
        let mut groups: Vec<BinaryHeap<(u64, usize)>> = vec![BinaryHeap::new(); nodes.len()];
        for (at, node) in nodes.iter().enumerate().rev().filter(|(_, node)| !node.is_leaf()) {
            let mut below = std::mem::take(&mut groups[node.left()]);
            below.append(&mut std::mem::take(&mut groups[node.left() + 1]));
            alphas[at] = gains[at];
            while let Some(&(_, head)) = below.peek().filter(|(_, head)| alphas[*head] >= alphas[at]) {
                below.pop();
                gains[at] += gains[head];
                sizes[at] += sizes[head];
                alphas[at] = gains[at] / sizes[at] as f64;
            }
            below.push((alphas[at].to_bits(), at));
            groups[at] = below;
        }

        let mut heads = std::mem::take(&mut groups[0]).into_vec();
        heads.sort_unstable();
        let gained: f64 = heads.iter().map(|&(_, head)| gains[head]).sum();
        let left_over = Some(impurity - gained).filter(|&rest| rest > 10.0 * NEGLIGIBLE * impurity);
        let mut step = Step { alpha: 0.0, leaves: tree.n_leaves(), impurity: left_over.unwrap_or(0.0) };
        let mut steps = Vec::new();
        for (_, head) in heads {
            if beats(alphas[head], step.alpha) {
                steps.push(step);
                step.alpha = alphas[head];
            }
            alphas[head] = step.alpha;
            step.leaves -= sizes[head];
            step.impurity += gains[head];
        }
        steps.push(step);
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            for child in [node.left(), node.left() + 1] {
                alphas[child] = alphas[child].min(alphas[at]);
            }
        }
        Self { alphas, steps }
    }

    /// The price of a leaf from which a node is no longer split. It never rises along a path.
    pub fn alpha(&self, node: usize) -> f64 {
        self.alphas[node]
    }

    /// Whether a node is still split at this price of a leaf.
    pub fn keeps(&self, node: usize, alpha: f64) -> bool {
        beats(self.alphas[node], alpha)
    }

    pub fn prune(&self, tree: &Tree, alpha: f64) -> Tree {
        let mut pruned = Tree::new(tree.n_outputs());
        pruned.graft(0, tree, |node| self.keeps(node, alpha));
        pruned
    }
}
