//! The one tree that every tree model predicts, prints, explains and saves through.

use serde::{Deserialize, Serialize, Serializer};

use crate::persist::are_moderate;
use crate::{Result, ensure};

const LEAF: u32 = u32::MAX;
const MISSING_LEFT: u32 = 1 << 31;
const BY_LEVELS: u32 = 1 << 30;
const COLUMN: u32 = BY_LEVELS - 1;

/// The question that a split asks of a cell that is not missing. Yes goes left.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Test<'a> {
    /// x < threshold. An infinite threshold parts the present values from the missing ones.
    Below(f64),
    /// Bit `code` is set, counting from the low bit of the first word.
    InLevels(&'a [u64]),
}

/// Sixteen bytes: a split, or a leaf that points to its cover and values.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u64, u32, u32)", into = "(u64, u32, u32)")]
pub struct Node {
    /// The threshold's bits, or the first word of the level set (low half) and its length.
    test: u64,
    /// The column with its two flags, or `LEAF`.
    column: u32,
    /// The left child, which the right one follows; or the leaf's number.
    link: u32,
}

impl From<(u64, u32, u32)> for Node {
    fn from((test, column, link): (u64, u32, u32)) -> Self {
        Self { test, column, link }
    }
}

impl From<Node> for (u64, u32, u32) {
    fn from(node: Node) -> Self {
        (node.test, node.column, node.link)
    }
}

impl Node {
    fn leaf_numbered(leaf: usize) -> Self {
        Self { test: 0, column: LEAF, link: leaf as u32 }
    }

    #[inline(always)]
    pub fn is_leaf(&self) -> bool {
        self.column == LEAF
    }

    /// The number of a leaf.
    #[inline(always)]
    pub fn leaf(&self) -> usize {
        self.link as usize
    }

    /// The column of a split.
    #[inline(always)]
    pub fn column(&self) -> usize {
        (self.column & COLUMN) as usize
    }

    /// The left child of a split. The right child is the next node.
    #[inline(always)]
    pub fn left(&self) -> usize {
        self.link as usize
    }

    #[inline(always)]
    pub fn missing_left(&self) -> bool {
        self.column & MISSING_LEFT != 0
    }
}

/// Node 0 is the root and children follow their parents, so a reverse loop works bottom-up and
/// nothing needs recursion. Only leaves store a cover (their training weight) and values; a
/// split's are their sum and weighted mean.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    #[serde(rename = "n_outputs")]
    n_outputs: usize,
    #[serde(rename = "nodes")]
    nodes: Vec<Node>,
    #[serde(rename = "level_sets")]
    level_sets: Vec<u64>,
    #[serde(rename = "covers", serialize_with = "whole_as_integers")]
    covers: Vec<f64>,
    /// Leaves × outputs.
    #[serde(rename = "values")]
    values: Vec<f64>,
}

/// A count of rows then takes a byte or two in a file, not nine, and reads back as the same number.
fn whole_as_integers<S: Serializer>(covers: &[f64], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    match covers.iter().all(|&cover| f64::from(cover as u32) == cover) {
        true => serializer.collect_seq(covers.iter().map(|&cover| cover as u32)),
        false => serializer.collect_seq(covers),
    }
}

impl Tree {
    /// A single leaf, with cover and values of 0.
    pub fn new(n_outputs: usize) -> Self {
        Self {
            n_outputs,
            nodes: vec![Node::leaf_numbered(0)],
            level_sets: Vec::new(),
            covers: vec![0.0],
            values: vec![0.0; n_outputs],
        }
    }

    /// Turns the leaf at `node` into a split and returns its left child. That child keeps the
    /// leaf's number; the right one gets the next new number.
    #[inline]
    pub fn split(&mut self, node: usize, column: usize, test: Test, missing_left: bool) -> usize {
        let (left, leaf) = (self.nodes.len(), self.nodes[node]);
        let (test, kind) = match test {
            Test::Below(threshold) => (threshold.to_bits(), 0),
            Test::InLevels(words) => {
                let place = self.level_sets.len() as u64 | (words.len() as u64) << 32;
                self.level_sets.extend_from_slice(words);
                (place, BY_LEVELS)
            }
        };
        let column = column as u32 | kind | if missing_left { MISSING_LEFT } else { 0 };
        self.nodes[node] = Node { test, column, link: left as u32 };
        self.nodes.extend([leaf, Node::leaf_numbered(self.covers.len())]);
        self.covers.push(0.0);
        self.values.resize(self.values.len() + self.n_outputs, 0.0);
        left
    }

    #[inline]
    pub fn set_leaf(&mut self, node: usize, cover: f64, values: &[f64]) {
        let leaf = self.nodes[node].leaf();
        self.covers[leaf] = cover;
        self.values[leaf * self.n_outputs..][..self.n_outputs].copy_from_slice(values);
    }

    /// Replaces the leaf at `node` by a copy of `other`, which ends at the splits that `keeps` refuses.
    pub fn graft(&mut self, node: usize, other: &Tree, keeps: impl Fn(usize) -> bool) {
        let (covers, values, k) = (other.node_covers(), other.node_values(), other.n_outputs);
        let mut pending = vec![(node, 0)];
        while let Some((to, from)) = pending.pop() {
            let source = &other.nodes[from];
            if source.is_leaf() || !keeps(from) {
                self.set_leaf(to, covers[from], &values[from * k..][..k]);
            } else {
                let left = self.split(to, source.column(), other.test(source), source.missing_left());
                pending.extend([(left + 1, source.left() + 1), (left, source.left())]);
            }
        }
    }

    /// A copy without the splits that set apart less than `min_cover`. Those rows follow the other
    /// child, and where both children are that small they become one leaf.
    pub fn pooled(&self, min_cover: f64) -> Tree {
        let (covers, values, k) = (self.node_covers(), self.node_values(), self.n_outputs);
        let (mut pooled, mut pending) = (Tree::new(k), vec![(0, 0)]);
        while let Some((to, from)) = pending.pop() {
            let source = &self.nodes[from];
            let is_large = |side: usize| !source.is_leaf() && covers[source.left() + side] >= min_cover;
            match (is_large(0), is_large(1)) {
                (false, false) => pooled.set_leaf(to, covers[from], &values[from * k..][..k]),
                (true, false) => pending.push((to, source.left())),
                (false, true) => pending.push((to, source.left() + 1)),
                (true, true) => {
                    let left = pooled.split(to, source.column(), self.test(source), source.missing_left());
                    pending.extend([(left + 1, source.left() + 1), (left, source.left())]);
                }
            }
        }
        pooled
    }

    /// Multiplies every leaf's values.
    pub fn scale_values(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// Gives back the room that growing left spare.
    pub fn shrink_to_fit(&mut self) {
        self.nodes.shrink_to_fit();
        self.level_sets.shrink_to_fit();
        self.covers.shrink_to_fit();
        self.values.shrink_to_fit();
    }

    pub fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    pub fn n_leaves(&self) -> usize {
        self.covers.len()
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    #[inline(always)]
    pub fn leaf_values(&self, leaf: usize) -> &[f64] {
        &self.values[leaf * self.n_outputs..][..self.n_outputs]
    }

    #[inline(always)]
    pub fn test(&self, split: &Node) -> Test<'_> {
        match split.column & BY_LEVELS {
            0 => Test::Below(f64::from_bits(split.test)),
            _ => {
                Test::InLevels(&self.level_sets[split.test as u32 as usize..][..(split.test >> 32) as usize])
            }
        }
    }

    /// The one routing rule.
    #[inline(always)]
    pub fn goes_left(&self, split: &Node, cell: f64) -> bool {
        match self.test(split) {
            _ if cell.is_nan() => split.missing_left(),
            Test::Below(threshold) => cell < threshold,
            Test::InLevels(words) => {
                let code = cell as usize;
                words.get(code / 64).is_some_and(|word| word >> (code % 64) & 1 == 1)
            }
        }
    }

    /// The node at which a row ends, given its cell in each column.
    #[inline(always)]
    pub fn descend(&self, cell: impl Fn(usize) -> f64) -> usize {
        let mut at = 0;
        while let node = &self.nodes[at]
            && !node.is_leaf()
        {
            at = node.left() + usize::from(!self.goes_left(node, cell(node.column())));
        }
        at
    }

    /// The training weight that reached each node.
    pub fn node_covers(&self) -> Vec<f64> {
        let mut covers = vec![0.0; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            covers[at] = match node.is_leaf() {
                true => self.covers[node.leaf()],
                false => covers[node.left()] + covers[node.left() + 1],
            };
        }
        covers
    }

    /// Nodes × outputs: the cover-weighted mean of the leaves under each node.
    pub fn node_values(&self) -> Vec<f64> {
        let (covers, k) = (self.node_covers(), self.n_outputs);
        let mut values = vec![0.0; self.nodes.len() * k];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            for output in 0..k {
                values[at * k + output] = if node.is_leaf() {
                    self.leaf_values(node.leaf())[output]
                } else {
                    let (left, right) = (node.left(), node.left() + 1);
                    let (a, b) = (values[left * k + output], values[right * k + output]);
                    a + (b - a) * (covers[right] / covers[at])
                };
            }
        }
        values
    }

    /// The number of splits above each node.
    pub fn node_depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            let below = depths[at] + 1;
            depths[node.left()..][..2].fill(below);
        }
        depths
    }

    /// Verifies a loaded tree: every index is in range and every node has one earlier parent.
    pub fn check(&self, n_columns: usize) -> Result<()> {
        let n_leaves = self.n_leaves();
        ensure!(
            self.n_outputs > 0
                && self.nodes.len() + 1 == 2 * n_leaves
                && Some(self.values.len()) == n_leaves.checked_mul(self.n_outputs),
            "a tree's sizes disagree"
        );
        ensure!(
            self.covers.iter().all(|&cover| cover > 0.0)
                && are_moderate(&self.covers)
                && are_moderate(&self.values),
            "a leaf has no weight or no finite value"
        );
        let mut claimed_nodes = vec![false; self.nodes.len()];
        let mut claimed_leaves = vec![false; n_leaves];
        // Splits that shared their words could make a small file take any memory once they are copied.
        let mut spare_words = self.level_sets.len() as u64;
        let claim =
            |all: &mut [bool], at: usize| all.get_mut(at).is_some_and(|seen| !std::mem::replace(seen, true));
        for (at, node) in self.nodes.iter().enumerate() {
            let sound = if node.is_leaf() {
                claim(&mut claimed_leaves, node.leaf())
            } else {
                let has_test = if node.column & BY_LEVELS == 0 {
                    !f64::from_bits(node.test).is_nan()
                } else {
                    let (first, n_words) = (node.test & u64::from(u32::MAX), node.test >> 32);
                    let is_own = n_words <= spare_words && first + n_words <= self.level_sets.len() as u64;
                    spare_words = spare_words.saturating_sub(n_words);
                    is_own
                };
                node.left() > at
                    && claim(&mut claimed_nodes, node.left())
                    && claim(&mut claimed_nodes, node.left() + 1)
                    && node.column() < n_columns
                    && has_test
            };
            ensure!(sound, "node {at} of a tree points outside it, or has no test");
        }
        Ok(())
    }
}
