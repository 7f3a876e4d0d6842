//! Sending a node's rows to its children.
//!
//! A row's move is its number in its child, with the flag [`RIGHT`].

use super::lists::Ordered;
use super::sorted::{Entry, row, with_row};
use crate::runtime::chunks;
use crate::solve::splits::cuts::BLOCK;
use crate::solve::splits::task::ScaledRow;

pub const RIGHT: u32 = 1 << 31;

/// Fills the empty `moves` with the flag of each row, for a cut after `position`.
pub fn mark_sides(list: Ordered, position: usize, missing_left: bool, moves: &mut Vec<u32>) {
    let n_rows = list.n_present() + list.missing.len();
    let (others, listed, side) = match (position + 1).checked_sub(list.lower.len() + list.n_zeros) {
        Some(n_upper) => (0, &list.upper[n_upper..], RIGHT),
        None => (RIGHT, &list.lower[..=position], 0),
    };
    moves.resize(n_rows, others);
    listed.iter().for_each(|&entry| moves[row(entry)] = side);
    list.missing.iter().for_each(|&entry| moves[row(entry)] = if missing_left { 0 } else { RIGHT });
}

/// Partitions the cases by the flags in `moves`, adds each one's new number, and counts the left.
pub fn renumber(cases: &mut [ScaledRow], moves: &mut [u32], right: &mut Vec<ScaledRow>) -> usize {
    if right.len() < cases.len() {
        right.resize(cases.len(), cases[0]);
    }
    let mut n_right = 0;
    for (i, to) in moves.iter_mut().enumerate() {
        let (case, is_right) = (cases[i], *to == RIGHT);
        (cases[i - n_right], right[n_right]) = (case, case);
        *to |= std::hint::select_unpredictable(is_right, n_right, i - n_right) as u32;
        n_right += usize::from(is_right);
    }
    let n_left = cases.len() - n_right;
    cases[n_left..].copy_from_slice(&right[..n_right]);
    n_left
}

/// Renumbers a list's entries, moves the left ones to the front in their order, and counts them.
#[inline(never)]
pub fn partition(list: &mut [Entry], moves: &[u32], most_right: usize, right: &mut Vec<Entry>) -> u32 {
    if right.len() < most_right + 4 {
        right.resize(most_right + 4, 0);
    }
    let (right, mut n_right) = (&mut right[..], 0);
    for block in chunks(0..list.len(), BLOCK) {
        // Looking rows up before any is moved lets the processor wait for many at once.
        list[block.clone()].iter_mut().for_each(|entry| *entry = with_row(*entry, moves[row(*entry)]));
        #[cfg(target_arch = "x86_64")]
        let block = move_fours(list, block, right, &mut n_right);
        for i in block {
            let (entry, is_right) = (list[i], list[i] as u32 >= RIGHT);
            (list[i - n_right], right[n_right]) = (entry, entry ^ u64::from(RIGHT));
            n_right += usize::from(is_right);
        }
    }
    let n_left = list.len() - n_right;
    list[n_left..].copy_from_slice(&right[..n_right]);
    n_left as u32
}

/// The moves of [`partition`], for four entries at a time. Returns the part of `block` that is left.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn move_fours(
    list: &mut [Entry],
    block: std::ops::Range<usize>,
    right: &mut [Entry],
    n_right: &mut usize,
) -> std::ops::Range<usize> {
    use pulp::cast;
    /// For each set of the four, the halves of its entries in order.
    const HALVES: [[u32; 8]; 16] = {
        let (mut table, mut at) = ([[0; 8]; 16], 0);
        while at < 16 * 4 {
            let (set, entry): (usize, u32) = (at / 4, at as u32 % 4);
            let place = 2 * (set & ((1 << entry) - 1)).count_ones() as usize;
            (table[set][place], table[set][place + 1]) = (2 * entry, 2 * entry + 1);
            at += 1;
        }
        table
    };
    let Some(simd) = crate::runtime::simd::avx2() else { return block };
    let end = block.end - block.len() % 4;
    simd.vectorize(
        #[inline(always)]
        || {
            let (pulp::x86::V3 { avx, avx2, .. }, mut count) = (simd, *n_right);
            for at in (block.start..end).step_by(4) {
                let four = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&list[at..at + 4]));
                let set = avx._mm256_movemask_pd(cast(avx2._mm256_slli_epi64::<32>(four))) as usize % 16;
                let unflagged = avx2._mm256_xor_si256(four, avx._mm256_set1_epi64x(RIGHT.into()));
                let lefts: [Entry; 4] = cast(avx2._mm256_permutevar8x32_epi32(four, cast(HALVES[15 - set])));
                let rights: [Entry; 4] = cast(avx2._mm256_permutevar8x32_epi32(unflagged, cast(HALVES[set])));
                list[at - count..][..4].copy_from_slice(&lefts);
                right[count..][..4].copy_from_slice(&rights);
                count += set.count_ones() as usize;
            }
            *n_right = count;
        },
    );
    end..block.end
}
