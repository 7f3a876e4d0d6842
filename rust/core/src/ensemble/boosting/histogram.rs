//! A node's running sums over each column's bins: all that the choice of a split needs.

use std::ops::{Add, Sub};

use super::derivatives::Cell;
use super::rows::BinnedRows;
use super::tally::Tally;
use crate::data::bins::Edges;
use crate::runtime::simd::vectorised;
use crate::tree::criterion::Sums;

pub const LANES: usize = 8;

/// A set of rows: their slopes and curvatures, and how many they are by weight.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Group {
    pub sums: Sums,
    pub count: f64,
}

impl Add for Group {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { sums: self.sums + other.sums, count: self.count + other.count }
    }
}

impl Sub for Group {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { sums: self.sums - other.sums, count: self.count - other.count }
    }
}

/// The running sums at consecutive bins, laid out for vector instructions.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Block {
    slopes: [f64; LANES],
    curvatures: [f64; LANES],
    counts: [f64; LANES],
}

impl Block {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Group {
        Group {
            sums: Sums { weight: self.curvatures[lane], sum: self.slopes[lane] },
            count: self.counts[lane],
        }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, Cell([slope, curvature, count, _]): Cell) {
        (self.slopes[lane], self.curvatures[lane], self.counts[lane]) = (slope, curvature, count);
    }
}

/// One column's running sums. Lanes beyond its last bin repeat the total.
#[derive(Clone, Copy)]
pub struct Running<'a>(pub &'a [Block]);

impl Running<'_> {
    /// The rows in the bins `0..=bin`.
    #[inline(always)]
    pub fn through(self, bin: usize) -> Group {
        self.0[bin / LANES].get(bin % LANES)
    }

    #[inline(always)]
    pub fn within(self, bin: usize) -> Group {
        if bin == 0 { self.through(0) } else { self.through(bin) - self.through(bin - 1) }
    }

    #[inline(always)]
    pub fn total(self) -> Group {
        self.through(self.0.len() * LANES - 1)
    }
}

/// Where each column's blocks start in a histogram, and then where they end.
pub struct Layout(Vec<usize>);

impl Layout {
    pub fn new(edges: &[Edges]) -> Self {
        let mut starts = vec![0];
        for edges in edges {
            starts.push(starts[starts.len() - 1] + edges.n_bins().div_ceil(LANES));
        }
        Self(starts)
    }

    pub fn n_blocks(&self) -> usize {
        self.0[self.0.len() - 1]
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
    pub fn column(&self, layout: &Layout, column: usize) -> Running<'_> {
        Running(&self.0[layout.0[column]..layout.0[column + 1]])
    }

    /// Becomes the running sums of `tally`, and leaves that empty.
    pub fn drain(&mut self, tally: &mut Tally, data: &BinnedRows, layout: &Layout) {
        vectorised(
            #[inline(always)]
            || {
                tally.drain(
                    data,
                    #[inline(always)]
                    |column, cells| accumulate(cells, &mut self.0[layout.0[column]..layout.0[column + 1]]),
                );
            },
        );
    }

    /// Takes a child's rows away, which leaves its sibling's.
    pub fn subtract(&mut self, child: &Self) {
        vectorised(
            #[inline(always)]
            || {
                for (block, child) in self.0.iter_mut().zip(&child.0) {
                    let less =
                        |a: [f64; LANES], b: [f64; LANES]| std::array::from_fn(|lane| a[lane] - b[lane]);
                    *block = Block {
                        slopes: less(block.slopes, child.slopes),
                        curvatures: less(block.curvatures, child.curvatures),
                        counts: less(block.counts, child.counts),
                    };
                }
            },
        );
    }
}

/// Writes the running sums of `cells`, and empties them.
#[inline(always)]
fn accumulate(cells: &mut [Cell], blocks: &mut [Block]) {
    let (whole, rest) = cells.as_chunks_mut::<LANES>();
    let (filled, others) = blocks.split_at_mut(whole.len());
    let (mut running, mut rest) = (Cell::default(), rest.iter_mut());
    for (block, cells) in filled.iter_mut().zip(whole) {
        for (lane, cell) in cells.iter_mut().enumerate() {
            running += std::mem::take(cell);
            block.set(lane, running);
        }
    }
    for block in others {
        for lane in 0..LANES {
            running += rest.next().map(std::mem::take).unwrap_or_default();
            block.set(lane, running);
        }
    }
}
