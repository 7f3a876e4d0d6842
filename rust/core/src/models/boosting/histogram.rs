//! A node's cumulative sums over each column's bins: all that the choice of a split needs.

use std::ops::{Add, Sub};
use std::sync::Arc;

use super::bin_sums::BinSums;
use super::binned_rows::BinnedRows;
use super::derivatives::Cell;
use super::tails::Tails;
use crate::data::bins::Edges;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, vectorised};
use crate::solve::splits::criterion::Sums;

pub const LANES: usize = 8;
/// Longer subtractions are shared among threads.
const SHARED_BLOCKS: usize = 1 << 11;

/// A set of rows: their slopes and curvatures, and how many they are by weight.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct NodeSums {
    pub sums: Sums,
    pub count: f64,
}

impl Add for NodeSums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { sums: self.sums + other.sums, count: self.count + other.count }
    }
}

impl Sub for NodeSums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { sums: self.sums - other.sums, count: self.count - other.count }
    }
}

/// The cumulative slopes, curvatures and counts at consecutive bins, laid out for vector instructions.
pub type Block = [[f64; LANES]; 3];

#[inline(always)]
pub fn group_at([slopes, curvatures, counts]: &Block, lane: usize) -> NodeSums {
    NodeSums { sums: Sums { weight: curvatures[lane], sum: slopes[lane] }, count: counts[lane] }
}

#[inline(always)]
pub fn set([slopes, curvatures, counts]: &mut Block, lane: usize, Cell([slope, curvature, count, _]): Cell) {
    (slopes[lane], curvatures[lane], counts[lane]) = (slope, curvature, count);
}

/// One column's cumulative sums. Lanes beyond its last bin repeat the total.
#[derive(Clone, Copy)]
pub struct CumulativeSums<'a>(pub &'a [Block]);

impl CumulativeSums<'_> {
    /// The rows in the bins `0..=bin`.
    #[inline(always)]
    pub fn through(self, bin: usize) -> NodeSums {
        group_at(&self.0[bin / LANES], bin % LANES)
    }

    #[inline(always)]
    pub fn within(self, bin: usize) -> NodeSums {
        if bin == 0 { self.through(0) } else { self.through(bin) - self.through(bin - 1) }
    }

    #[inline(always)]
    pub fn total(self) -> NodeSums {
        self.through(self.0.len() * LANES - 1)
    }
}

/// Where each column's blocks lie in a histogram. Sparse columns have none, and their tails come last.
pub struct Layout {
    /// Of each column, and then of the tails.
    starts: Vec<usize>,
    pub tails: Option<Arc<Tails>>,
}

impl Layout {
    pub fn new(edges: &[Edges], tails: Option<Arc<Tails>>) -> Self {
        let mut lengths = Vec::from_iter(edges.iter().map(|edges| edges.n_bins().div_ceil(LANES)));
        tails.iter().flat_map(|tails| &tails.columns).for_each(|&column| lengths[column] = 0);
        let mut starts = vec![0];
        for length in lengths {
            starts.push(starts[starts.len() - 1] + length);
        }
        Self { starts, tails }
    }

    pub fn is_dense(&self, column: usize) -> bool {
        self.starts[column] < self.starts[column + 1]
    }

    fn tails_start(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    fn n_blocks(&self) -> usize {
        self.tails_start() + self.tails.as_ref().map_or(0, |tails| tails.slots.len() / LANES)
    }

    pub fn bytes(&self) -> usize {
        self.n_blocks() * size_of::<Block>()
    }
}

pub struct Histogram(Vec<Block>);

impl Histogram {
    pub fn new(layout: &Layout) -> Self {
        Self(vec![Block::default(); layout.n_blocks()])
    }

    #[inline(always)]
    pub fn column(&self, layout: &Layout, column: usize) -> CumulativeSums<'_> {
        CumulativeSums(&self.0[layout.starts[column]..layout.starts[column + 1]])
    }

    pub fn tails(&self, layout: &Layout) -> &[Block] {
        &self.0[layout.tails_start()..]
    }

    pub fn tails_mut(&mut self, layout: &Layout) -> &mut [Block] {
        &mut self.0[layout.tails_start()..]
    }

    /// Becomes the cumulative sums of `bin_sums`, which count in `units`, and leaves that empty.
    pub fn drain(&mut self, bin_sums: &mut BinSums, units: Cell, data: &BinnedRows, layout: &Layout) {
        vectorised!(|| {
            bin_sums.drain(
                data,
                #[inline(always)]
                |column, cells| {
                    accumulate(cells, units, &mut self.0[layout.starts[column]..layout.starts[column + 1]])
                },
            );
        });
    }

    /// Those of the same node in other rows add up.
    pub fn numbers(&mut self) -> &mut [f64] {
        self.0.as_flattened_mut().as_flattened_mut()
    }

    /// Takes a child's rows away, which leaves its sibling's.
    pub fn subtract(&mut self, child: &Self, context: &Context) {
        subtract(&mut self.0, &child.0, context);
    }
}

fn subtract(blocks: &mut [Block], others: &[Block], context: &Context) {
    if blocks.len() > SHARED_BLOCKS {
        let (first, second) = blocks.split_at_mut(blocks.len() / 2);
        let (first_others, second_others) = others.split_at(first.len());
        context.join(|| subtract(first, first_others, context), || subtract(second, second_others, context));
        return;
    }
    vectorised!(|| {
        add_scaled(blocks.as_flattened_mut().as_flattened_mut(), -1.0, others.as_flattened().as_flattened())
    });
}

/// Writes the cumulative sums of `cells`, and empties them.
#[inline(always)]
fn accumulate(cells: &mut [Cell], units: Cell, blocks: &mut [Block]) {
    let (whole, rest) = cells.as_chunks_mut::<LANES>();
    let (filled, others) = blocks.split_at_mut(whole.len());
    let (mut cumulative, mut rest) = (Cell::default(), rest.iter_mut());
    for (block, cells) in filled.iter_mut().zip(whole) {
        for (lane, cell) in cells.iter_mut().enumerate() {
            cumulative += std::mem::take(cell);
            set(block, lane, cumulative.times(units));
        }
    }
    for block in others {
        for lane in 0..LANES {
            cumulative += rest.next().map(std::mem::take).unwrap_or_default();
            set(block, lane, cumulative.times(units));
        }
    }
}
