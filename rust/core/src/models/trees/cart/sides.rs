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
    if right.len() <= most_right {
        right.resize(most_right + 1, 0);
    }
    let (right, mut n_right) = (&mut right[..], 0);
    for block in chunks(0..list.len(), BLOCK) {
        // Looking rows up before any is moved lets the processor wait for many at once.
        list[block.clone()].iter_mut().for_each(|entry| *entry = with_row(*entry, moves[row(*entry)]));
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
