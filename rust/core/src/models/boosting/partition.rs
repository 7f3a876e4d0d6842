//! Rows grouped by the node that they have reached.
//!
//! A node keeps a bit for each row of the blocks in which it has any, so that one vector test
//! sends a whole block to its children.

use std::ops::Range;

use super::rows::Cut;
use crate::data::bins::{Binned, Codes, Edges};
#[cfg(target_arch = "x86_64")]
use crate::runtime::prefetch;
use crate::runtime::simd::vectorised;

pub const BLOCK_ROWS: usize = 64;
/// How many blocks ahead memory is asked for.
const LOOKAHEAD: usize = 16;

/// A cut, ready to be applied to bins.
pub struct BinnedSplit {
    pub node: usize,
    column: usize,
    goes_left: Vec<bool>,
}

impl BinnedSplit {
    pub fn new(cut: &Cut, edges: &[Edges]) -> Self {
        Self { node: cut.node, column: cut.column, goes_left: cut.goes_left(edges) }
    }
}

/// Bit `k` of `rows` stands for row `number` × [`BLOCK_ROWS`] + `k`.
#[derive(Clone, Copy, Default)]
struct Block {
    number: usize,
    rows: u64,
}

#[derive(Default)]
struct Node {
    /// Ascending, and none once the node is cut.
    blocks: Vec<Block>,
    n_rows: usize,
}

#[derive(Default)]
pub struct Partition {
    nodes: Vec<Node>,
    right_blocks: Vec<Block>,
}

impl Partition {
    /// Empties the tree, and puts all rows in its root.
    pub fn restart(&mut self, n_rows: usize) {
        let block = |number: usize| Block {
            number,
            rows: u64::MAX >> ((number + 1) * BLOCK_ROWS).saturating_sub(n_rows),
        };
        self.nodes.clear();
        self.nodes.push(Node { blocks: (0..n_rows.div_ceil(BLOCK_ROWS)).map(block).collect(), n_rows });
    }

    pub fn n_rows(&self, node: usize) -> usize {
        self.nodes[node].n_rows
    }

    /// Gives each split's node the next two nodes as children. The rows are `span` of `columns`.
    pub fn follow(&mut self, splits: &[BinnedSplit], columns: &Binned, span: Range<usize>) {
        for BinnedSplit { node, column, goes_left } in splits {
            match columns.column(*column) {
                Codes::Bytes(codes) => self.divide_bytes(*node, &codes[span.clone()], goes_left),
                Codes::Wide(codes) => self.divide_singly(*node, &codes[span.clone()], goes_left),
                Codes::Sparse(codes) => {
                    let common_goes_left = goes_left[usize::from(codes.common_bin)];
                    let mut left =
                        vec![u64::from(common_goes_left).wrapping_neg(); span.len().div_ceil(BLOCK_ROWS)];
                    for (row, bin) in codes.within(span.clone()) {
                        let (row, differs) =
                            (row - span.start, goes_left[usize::from(bin)] != common_goes_left);
                        left[row / BLOCK_ROWS] ^= u64::from(differs) << (row % BLOCK_ROWS);
                    }
                    self.divide(*node, |block, _| left[block.number]);
                }
            }
        }
    }

    fn divide_bytes(&mut self, node: usize, codes: &[u8], goes_left: &[bool]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(set) = byte_set::ByteSet::new(goes_left) {
            let (whole, rest) = codes.as_chunks();
            let mut last = [0; BLOCK_ROWS];
            last[..rest.len()].copy_from_slice(rest);
            return vectorised!(|| {
                self.divide(
                    node,
                    #[inline(always)]
                    |block, later| {
                        prefetch(codes.as_ptr().wrapping_add(later * BLOCK_ROWS));
                        prefetch(codes.as_ptr().wrapping_add((later + 1) * BLOCK_ROWS - 1));
                        set.members(whole.get(block.number).unwrap_or(&last))
                    },
                )
            });
        }
        self.divide_singly(node, codes, goes_left);
    }

    fn divide_singly<T: Copy + Into<u32>>(&mut self, node: usize, codes: &[T], goes_left: &[bool]) {
        self.divide(node, |Block { number, mut rows }, _| {
            let mut left = 0;
            while rows != 0 {
                let bit = rows.trailing_zeros() as usize;
                left |= u64::from(goes_left[codes[number * BLOCK_ROWS + bit].into() as usize]) << bit;
                rows &= rows - 1;
            }
            left
        });
    }

    /// `going_left` also gets the number of a block that will come later.
    #[inline(always)]
    fn divide(&mut self, node: usize, going_left: impl Fn(Block, usize) -> u64) {
        let Node { mut blocks, n_rows } = std::mem::take(&mut self.nodes[node]);
        self.right_blocks.resize(self.right_blocks.len().max(blocks.len()), Block::default());
        let (lefts, rights) = (&mut blocks[..], &mut self.right_blocks[..]);
        let (mut n_left, mut n_right, mut left_rows) = (0, 0, 0);
        for at in 0..lefts.len() {
            let block = lefts[at];
            let left = block.rows & going_left(block, lefts[(at + LOOKAHEAD).min(lefts.len() - 1)].number);
            lefts[n_left] = Block { rows: left, ..block };
            rights[n_right] = Block { rows: block.rows ^ left, ..block };
            n_left += usize::from(left != 0);
            n_right += usize::from(left != block.rows);
            left_rows += left.count_ones() as usize;
        }
        blocks.truncate(n_left);
        let right = Node { blocks: rights[..n_right].to_vec(), n_rows: n_rows - left_rows };
        self.nodes.extend([Node { blocks, n_rows: left_rows }, right]);
    }

    /// The rows of a leaf that have a bit in `drawn`, ascending, written to the start of `room`.
    pub fn rows<'r>(&self, node: usize, drawn: &[u64], room: &'r mut Vec<u32>) -> &'r [u32] {
        let Node { blocks, n_rows } = &self.nodes[node];
        room.resize(room.len().max(n_rows + BLOCK_ROWS), 0);
        let n_listed = vectorised!(|| match *n_rows < 3 * blocks.len() {
            true => list::<4>(blocks, drawn, room),
            false => list::<8>(blocks, drawn, room),
        });
        &room[..n_listed]
    }

    /// Adds to each row's score the step of its node.
    pub fn add_steps(&self, steps: &[f64], scores: &mut [f64]) {
        const LOW_BITS: u64 = u64::MAX / 255;
        let leaves = Vec::from_iter(self.nodes.iter().zip(steps).filter(|(node, _)| node.n_rows > 0));
        for leaves in leaves.chunks(255) {
            // Byte k of a block's word j is the label of its row 8k + j; 0 is for rows of other leaves.
            let (mut labels, mut steps) = (vec![[0u64; 8]; scores.len().div_ceil(BLOCK_ROWS)], [0.0; 256]);
            vectorised!(|| {
                // Known shifts would be compiled one by one.
                let shifts = std::hint::black_box([0u64, 1, 2, 3, 4, 5, 6, 7]);
                for (label, (node, step)) in (1..).zip(leaves) {
                    steps[label] = **step;
                    let bytes = label as u64 * LOW_BITS;
                    for &Block { number, rows } in &node.blocks {
                        let mut words = labels[number];
                        for (word, shift) in words.iter_mut().zip(&shifts) {
                            let ones = rows >> (shift & 63) & LOW_BITS;
                            *word |= (ones << 8).wrapping_sub(ones) & bytes;
                        }
                        labels[number] = words;
                    }
                }
            });
            for (scores, words) in scores.chunks_mut(BLOCK_ROWS).zip(&labels) {
                let step = |row: usize| steps[usize::from((words[row % 8] >> (row / 8 * 8)) as u8)];
                match scores.as_mut_array::<BLOCK_ROWS>() {
                    Some(whole) => {
                        for (eighth, scores) in whole.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                            (0..8).for_each(|row| scores[row] += step(8 * eighth + row));
                        }
                    }
                    None => scores.iter_mut().enumerate().for_each(|(row, score)| *score += step(row)),
                }
            }
        }
    }
}

/// Writes `STEP` rows at a time, wanted or not, since a loop for each row would often be mispredicted.
#[inline(always)]
fn list<const STEP: usize>(blocks: &[Block], drawn: &[u64], room: &mut [u32]) -> usize {
    let mut n_listed = 0;
    for block in blocks {
        let (mut rows, first) = (block.rows & drawn[block.number], (block.number * BLOCK_ROWS) as u32);
        let places = &mut room[n_listed..][..BLOCK_ROWS];
        n_listed += rows.count_ones() as usize;
        if rows == u64::MAX {
            places.iter_mut().zip(0..).for_each(|(place, bit)| *place = first + bit);
            continue;
        }
        for places in places.as_chunks_mut::<STEP>().0 {
            for place in places {
                *place = first + rows.trailing_zeros();
                rows &= rows.wrapping_sub(1);
            }
            if rows == 0 {
                break;
            }
        }
    }
    n_listed
}

/// A bit for each of `n_rows`, in a word for each block.
#[inline(always)]
pub fn bits_of(n_rows: usize, includes: impl Fn(usize) -> bool) -> Vec<u64> {
    let mut words = vec![0; n_rows.div_ceil(BLOCK_ROWS)];
    for (first, word) in (0..).step_by(BLOCK_ROWS).zip(&mut words) {
        for bit in 0..BLOCK_ROWS.min(n_rows - first) {
            *word |= u64::from(includes(first + bit)) << bit;
        }
    }
    words
}

#[cfg(target_arch = "x86_64")]
mod byte_set {
    use std::arch::x86_64::__m256i;

    use pulp::cast;
    use pulp::x86::V3;

    use super::BLOCK_ROWS;
    use crate::runtime::simd::avx2;

    /// For the bytes below 128 and for the others: the low nibble finds a byte of flags, and the
    /// high one a bit in it.
    #[derive(Clone, Copy)]
    pub struct ByteSet(V3, [__m256i; 2]);

    impl ByteSet {
        pub fn new(includes: &[bool]) -> Option<Self> {
            let simd = avx2()?;
            let mut tables = [[0u8; 16]; 2];
            for (at, flags) in includes[..256].as_chunks::<16>().0.iter().enumerate() {
                let table = tables[at / 8].iter_mut().zip(flags);
                table.for_each(|(byte, &flag)| *byte |= u8::from(flag) << (at % 8));
            }
            Some(Self(simd, tables.map(|table| cast([table; 2]))))
        }

        #[inline(always)]
        pub fn members(self, bytes: &[u8; BLOCK_ROWS]) -> u64 {
            let (Self(V3 { avx, avx2, .. }, [low, high]), mut members) = (self, 0);
            for (half, bytes) in cast::<_, [__m256i; 2]>(*bytes).into_iter().enumerate() {
                let others = avx2._mm256_xor_si256(bytes, avx._mm256_set1_epi8(i8::MIN));
                let flags = avx2._mm256_or_si256(
                    avx2._mm256_shuffle_epi8(low, bytes),
                    avx2._mm256_shuffle_epi8(high, others),
                );
                let nibbles =
                    avx2._mm256_and_si256(avx2._mm256_srli_epi16::<4>(bytes), avx._mm256_set1_epi8(7));
                let bits = avx2._mm256_shuffle_epi8(cast([0x8040_2010_0804_0201u64; 4]), nibbles);
                let are_set = avx2._mm256_cmpeq_epi8(avx2._mm256_and_si256(flags, bits), bits);
                members |= u64::from(avx2._mm256_movemask_epi8(are_set) as u32) << (32 * half);
            }
            members
        }
    }
}
