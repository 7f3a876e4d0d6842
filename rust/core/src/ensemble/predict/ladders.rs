//! Small trees on ordered columns, laid out for one row at a time.
//!
//! All trees take a step together. Cells and thresholds are integers in the same order, and a leaf
//! leads to itself, so a step is one comparison and nothing has to notice when a walk ends.

use crate::ensemble::{Member, TestedColumns};
use crate::tree::Test;

/// Beyond so many nodes and values, trees do not stay in the cache, and walking them as they are is as good.
const MOST_CELLS: usize = 1 << 19;
const MOST_HEIGHT: usize = 32;

/// Leads to the rung after `next` if the row's key at `key` is above `limit`, else to `next`.
#[derive(Debug, Clone, Copy)]
struct Rung {
    /// For a leaf, whose key is always 0: where its values are.
    limit: u64,
    key: u32,
    next: u32,
}

#[derive(Debug, Clone)]
pub struct Ladders {
    rungs: Vec<Rung>,
    values: Vec<f64>,
    /// The tallest tree's first.
    roots: Vec<u32>,
    /// The number of trees that are taller than 0, 1, ...
    n_taller: Vec<usize>,
    /// For each output, in the trees' order: a position in `roots`, and which of a leaf's values.
    terms: Vec<Vec<(u32, u32)>>,
}

/// Above 0 and below the greatest integer, and in the order of the numbers.
#[inline(always)]
fn key(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

impl Ladders {
    /// None if the trees are large or test levels.
    pub fn of(members: &[Member], n_outputs: usize, tested: &TestedColumns) -> Option<Self> {
        if members.iter().map(|member| member.tree.n_leaves() * (2 + member.tree.n_outputs())).sum::<usize>()
            > MOST_CELLS
        {
            return None;
        }
        let (mut rungs, mut values, mut trees) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Member { tree, .. }) in members.iter().enumerate() {
            let root = rungs.len();
            trees.push((*tree.node_depths().iter().max()? as usize, index, root as u32));
            for node in tree.nodes() {
                if node.is_leaf() {
                    rungs.push(Rung { limit: values.len() as u64, key: 0, next: rungs.len() as u32 });
                    values.extend_from_slice(tree.leaf_values(node.leaf()));
                    continue;
                }
                let Test::Below(threshold) = tree.test(node) else { return None };
                rungs.push(Rung {
                    limit: key(threshold.max(f64::NEG_INFINITY)) - 1,
                    key: (2 * tested.place(node.column()) + 2 + usize::from(node.missing_left())) as u32,
                    next: (root + node.left()) as u32,
                });
            }
        }
        trees.sort_by_key(|&(height, ..)| std::cmp::Reverse(height));
        let tallest = Some(trees.first()?.0).filter(|&height| height <= MOST_HEIGHT)?;
        let n_taller =
            (0..tallest).map(|level| trees.partition_point(|&(height, ..)| height > level)).collect();
        let mut positions = vec![0; trees.len()];
        trees.iter().zip(0..).for_each(|(&(_, index, _), position)| positions[index] = position);
        let mut terms = vec![Vec::new(); n_outputs];
        for (Member { tree, first_output }, position) in members.iter().zip(positions) {
            (0..tree.n_outputs())
                .for_each(|value| terms[first_output + value].push((position, value as u32)));
        }
        Some(Self { rungs, values, roots: trees.iter().map(|&(.., root)| root).collect(), n_taller, terms })
    }

    /// Each output's sum for the row whose tested columns hold `cells`.
    pub fn sums(&self, cells: impl ExactSizeIterator<Item = f64>) -> impl Iterator<Item = f64> {
        // After the leaves' keys, a column has one that sends a missing cell right, and one left.
        let mut keys = Vec::with_capacity(cells.len() + 1);
        keys.push([0; 2]);
        keys.extend(cells.map(|cell| if cell.is_nan() { [u64::MAX, 0] } else { [key(cell); 2] }));
        let (keys, rungs, mut reached) = (keys.as_flattened(), &self.rungs[..], self.roots.clone());
        for &n_trees in &self.n_taller {
            for at in &mut reached[..n_trees] {
                let rung = &rungs[*at as usize];
                *at = rung.next + u32::from(keys[rung.key as usize] > rung.limit);
            }
        }
        self.terms.iter().map(move |terms| {
            let first_value = |position: u32| rungs[reached[position as usize] as usize].limit as usize;
            terms.iter().fold(0.0, |sum, &(position, value)| {
                sum + self.values[first_value(position) + value as usize]
            })
        })
    }
}
