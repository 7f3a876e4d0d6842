//! The tops of trees, through which a vector of bytes takes many rows at once.
//!
//! A tree's top is the 255 splits that most training rows passed, or the whole of a smaller tree. All
//! rows start at exit 0. Each split, parents first, moves the rows that it sends right from its own
//! exit to a new one. No row waits for another, and nothing branches: blending from the bottom up
//! takes fewer instructions, but loses more to the tree's irregular shape.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::lanes::{ByteTest, Coder, Lane, TILE_ROWS};
use super::values::Values;
use crate::predictor::ensemble::Member;
use crate::predictor::tree::{Test, Tree};
use crate::runtime::simd::{has_widest_vectors, vectorised};

/// Roughly the processor's cycles for one row: a level of a walk, and a split of a top.
const LEVEL_COST: f64 = 5.0;
const SPLIT_COST: f64 = 0.03;

#[derive(Debug, Clone, Copy)]
struct Move {
    test: ByteTest,
    from: u8,
    to: u8,
}

#[derive(Debug, Clone)]
pub struct TreeTop {
    moves: Vec<Move>,
    /// The node at each exit.
    nodes: Vec<usize>,
    /// For each output, the value at each exit; empty unless every exit is a leaf.
    values: Vec<Values>,
    /// The number of the top's splits that an average training row passed.
    mean_depth: f64,
    has_levels: bool,
}

impl TreeTop {
    /// The top, whose tests are still blank, and the node of each of its moves.
    fn of(tree: &Tree) -> (Self, Vec<usize>) {
        let covers = tree.node_covers();
        let mut top = Self {
            moves: Vec::new(),
            nodes: vec![0],
            values: Vec::new(),
            mean_depth: 0.0,
            has_levels: false,
        };
        // Positive numbers are in the order of their bits.
        let waiting =
            |node: usize, exit: u8| (!tree.nodes()[node].is_leaf()).then(|| (covers[node].to_bits(), exit));
        let (mut queue, mut splits) = (BinaryHeap::from_iter(waiting(0, 0)), Vec::new());
        while let Ok(to) = u8::try_from(top.nodes.len())
            && let Some((_, from)) = queue.pop()
        {
            let split = top.node(from);
            let left = tree.nodes()[split].left();
            top.nodes[usize::from(from)] = left;
            top.nodes.push(left + 1);
            top.moves.push(Move { test: ByteTest::default(), from, to });
            top.mean_depth += covers[split] / covers[0];
            top.has_levels |= matches!(tree.test(&tree.nodes()[split]), Test::InLevels(_));
            splits.push(split);
            queue.extend(waiting(left, from).into_iter().chain(waiting(left + 1, to)));
        }
        if queue.is_empty() {
            let value = |node: usize, output| tree.leaf_values(tree.nodes()[node].leaf())[output];
            let of_output = |output| Values::new(top.nodes.iter().map(|&node| value(node, output)));
            top.values = (0..tree.n_outputs()).map(of_output).collect();
        }
        (top, splits)
    }

    pub fn holds_every_split(&self) -> bool {
        !self.values.is_empty()
    }

    #[inline(always)]
    pub fn node(&self, exit: u8) -> usize {
        self.nodes[usize::from(exit)]
    }

    /// Finds the exit of each row of each tile, from `lanes`, which is tiles × lanes.
    pub fn route(&self, lanes: &[Lane], exits: &mut [Lane]) {
        let n_lanes = lanes.len() / exits.len();
        for (tile, exits) in exits.iter_mut().enumerate() {
            let lanes = &lanes[tile * n_lanes..];
            // The exits must stay in registers.
            match (self.has_levels, has_widest_vectors()) {
                (true, true) => route_tile::<true, TILE_ROWS>(&self.moves, lanes, exits),
                (false, true) => route_tile::<false, TILE_ROWS>(&self.moves, lanes, exits),
                (true, false) => route_tile::<true, { TILE_ROWS / 2 }>(&self.moves, lanes, exits),
                (false, false) => route_tile::<false, { TILE_ROWS / 2 }>(&self.moves, lanes, exits),
            }
        }
    }

    /// Those of a whole tree of one output.
    pub fn only_values(&self) -> Option<&Values> {
        self.values.first().filter(|_| self.values.len() == 1)
    }

    /// Adds the leaves at `exits` to `sums`, which is outputs × rows.
    pub fn add_values(&self, exits: &[Lane], n_rows: usize, sums: &mut [f64]) {
        for (values, sums) in self.values.iter().zip(sums.chunks_mut(n_rows)) {
            exits.iter().zip(sums.chunks_mut(TILE_ROWS)).for_each(|(exits, sums)| values.add(&exits.0, sums));
        }
    }
}

/// Only tests on levels need their masks, which are a quarter of the work.
#[inline(always)]
fn route_tile<const HAS_LEVELS: bool, const ROWS: usize>(moves: &[Move], lanes: &[Lane], out: &mut Lane) {
    vectorised!(|| {
        for (part, out) in out.0.as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
            let mut exits = [0; ROWS];
            for &Move { test, from, to } in moves {
                let mask = if HAS_LEVELS { test.mask } else { u8::MAX };
                let bytes = &lanes[test.lane as usize].0.as_chunks::<ROWS>().0[part];
                for (exit, &byte) in exits.iter_mut().zip(bytes) {
                    *exit = if (*exit == from) & (byte & mask > test.limit) { to } else { *exit };
                }
            }
            *out = exits;
        }
    });
}

/// The tops of all of a model's trees, on lanes that they share.
#[derive(Debug, Clone)]
pub struct TreeTops {
    tops: Vec<TreeTop>,
    coder: Coder,
}

impl TreeTops {
    pub fn of(members: &[Member]) -> Self {
        let (mut tops, mut splits) = (Vec::new(), Vec::new());
        for Member { tree, .. } in members {
            let (top, nodes) = TreeTop::of(tree);
            tops.push(top);
            splits.extend(nodes.iter().map(|&node| (tree, &tree.nodes()[node])));
        }
        let (coder, tests) = Coder::new(&splits);
        tops.iter_mut().flat_map(|top| &mut top.moves).zip(tests).for_each(|(blank, test)| blank.test = test);
        Self { tops, coder }
    }

    pub fn of_tree(&self, tree: usize) -> &TreeTop {
        &self.tops[tree]
    }

    pub fn hold_every_split(&self) -> bool {
        self.tops.iter().all(TreeTop::holds_every_split)
    }

    /// Whether coding a block and routing it through the tops of `trees` beats walking them.
    pub fn pay_off(&self, trees: Range<usize>, block_rows: usize) -> bool {
        let padding = block_rows.next_multiple_of(TILE_ROWS) as f64 / block_rows as f64;
        let saving =
            |top: &TreeTop| LEVEL_COST * top.mean_depth - SPLIT_COST * padding * top.moves.len() as f64;
        self.tops[trees].iter().map(saving).sum::<f64>() > self.coder.cost()
    }

    /// Tiles × lanes, from each column's `n_rows` cells.
    pub fn code<'a>(&self, n_rows: usize, cells_of: impl Fn(usize) -> &'a [f64]) -> Vec<Lane> {
        self.coder.code(n_rows, cells_of)
    }
}
