//! A split of a binned column, and how rows are marked for its sides.

use super::columns::{Columns, MISSING_BIN};
use crate::data::bins::{Codes, Edges};
use crate::predictor::tree::Test;
use crate::solve::splits::levels::LevelSet;

/// From this many rows on, a column's own bytes are faster to read than those of whole rows.
const MANY_ROWS: usize = 256;

/// Scratch space for [`Cut::mark`].
#[derive(Default)]
pub struct Marks {
    marks: Vec<u8>,
    /// A byte for each row of the table, and zero between uses.
    differences: Vec<u8>,
}

#[derive(Debug, Clone)]
pub enum Cut {
    /// `bin` is the last on the left.
    After {
        bin: u8,
        missing_left: bool,
    },
    Levels(LevelSet),
}

impl Cut {
    /// A byte for each row, which is at most [`Self::last_left`] if the row goes left.
    ///
    /// Reading all bins before any row is moved lets the processor wait for many at once.
    #[inline(always)]
    pub fn mark<'m>(
        &self,
        columns: &Columns,
        column: usize,
        rows: impl ExactSizeIterator<Item = u32>,
        Marks { marks, differences }: &'m mut Marks,
    ) -> &'m [u8] {
        let (codes, missing) = (columns.binned.column(column), columns.edges[column].missing_bin());
        marks.clear();
        match (self, codes) {
            (Self::Levels(set), Codes::Bytes(codes)) => {
                let (codes, mut words) = (&codes[..], [0; 4]);
                words[..set.words.len()].copy_from_slice(&set.words);
                words[missing / 64] &= !(1 << (missing % 64));
                words[missing / 64] |= u64::from(set.missing_left) << (missing % 64);
                let mark = move |code: u8| (!words[usize::from(code / 64)] >> (code % 64) & 1) as u8;
                marks.extend(rows.map(move |row| mark(codes[row as usize])));
            }
            (&Self::After { missing_left, .. }, Codes::Sparse(codes)) => {
                let mark = |bin: u8| {
                    if bin == missing as u8 { MISSING_BIN } else { bin }.wrapping_add(missing_left.into())
                };
                if 16 * rows.len() < codes.rows.len() {
                    marks.extend(rows.map(|row| mark(codes.get(row as usize))));
                } else {
                    let (n_rows, of_common) = (columns.binned.n_rows(), mark(codes.common_bin));
                    differences.resize(n_rows, 0);
                    codes.within(0..n_rows).for_each(|(row, bin)| differences[row] = mark(bin) ^ of_common);
                    marks.extend(rows.map(|row| differences[row as usize] ^ of_common));
                    codes.rows.iter().for_each(|&row| differences[row as usize] = 0);
                }
            }
            (Self::Levels(set), _) => marks.extend(rows.map(|row| match codes.get(row as usize) {
                code if code == missing => u8::from(!set.missing_left),
                code => u8::from(!set.goes_left(code as u32)),
            })),
            (&Self::After { missing_left, .. }, Codes::Bytes(codes)) if rows.len() >= MANY_ROWS => {
                let codes = &codes[..];
                marks.extend(rows.map(move |row| codes[row as usize]));
                let mark = |bin: u8| {
                    if bin == missing as u8 { MISSING_BIN } else { bin }.wrapping_add(missing_left.into())
                };
                marks.iter_mut().for_each(|bin| *bin = mark(*bin));
            }
            (&Self::After { missing_left, .. }, _) => {
                let (bins, place) = (columns.rows(), columns.places[column]);
                marks.extend(rows.map(move |row| bins.cell(row, place).wrapping_add(missing_left.into())));
            }
        }
        marks
    }

    #[inline(always)]
    pub fn last_left(&self) -> u8 {
        match *self {
            Self::After { bin, missing_left } => bin + u8::from(missing_left),
            Self::Levels(_) => 0,
        }
    }

    /// Decides for the bins that the node's own rows leave empty: the threshold goes midway across
    /// them, and missing values follow the larger child.
    #[inline(always)]
    pub fn settle(&mut self, marks: &[u8], left_is_larger: bool) {
        let first_right = self.last_left() + 1;
        if let Self::After { bin, missing_left } = self {
            let (mut gap, mut highest) = (u8::MAX, 0);
            for &mark in marks {
                gap = gap.min(mark.wrapping_sub(first_right));
                highest = highest.max(mark.wrapping_sub((*missing_left).into()));
            }
            *bin = if *bin + 1 + gap == MISSING_BIN { MISSING_BIN - 1 } else { *bin + gap / 2 };
            *missing_left = if highest == MISSING_BIN { *missing_left } else { left_is_larger };
        }
    }

    /// The same split on the column's own values, and whether missing ones go left.
    #[inline(always)]
    pub fn test(&self, edges: &Edges) -> (Test<'_>, bool) {
        match (self, edges) {
            (Self::Levels(set), _) => (Test::InLevels(&set.words), set.missing_left),
            (&Self::After { bin, missing_left }, Edges::Thresholds(thresholds)) => (
                Test::Below(thresholds.get(usize::from(bin)).copied().unwrap_or(f64::INFINITY)),
                missing_left,
            ),
            (Self::After { .. }, Edges::Levels(_)) => unreachable!("levels are split by sets"),
        }
    }
}
