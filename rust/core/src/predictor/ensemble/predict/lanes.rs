//! Cells coded as bytes, so that every split, of any kind, is one comparison of bytes.

use std::collections::BTreeMap;

use super::ranks::Ranker;
use crate::predictor::tree::{Node, Test, Tree};
use crate::runtime::chunks;
use crate::runtime::simd::vectorised;

pub const TILE_ROWS: usize = 512;
/// A byte for each row of a tile.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Lane(pub [u8; TILE_ROWS]);

impl Lane {
    pub const ZERO: Self = Self([0; TILE_ROWS]);
}

const THRESHOLDS_IN_A_LANE: usize = 255;

/// A row goes right if its byte in `lane`, under `mask`, is above `limit`.
#[derive(Debug, Clone, Copy, Default)]
pub struct ByteTest {
    pub lane: u32,
    pub mask: u8,
    pub limit: u8,
}

/// A cell's rank among 255 of its column's thresholds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RankLane {
    first_rank: u32,
    missing: u8,
}

/// The lanes whose bytes one look-up fetches. Each has the answers of up to eight tests on levels.
const LANES_IN_A_WORD: usize = 4;

#[derive(Debug, Clone)]
struct LevelLanes {
    /// The answers, one to a bit. The last two entries stand for all further codes and for a missing one.
    by_code: Vec<u32>,
    n_lanes: usize,
}

/// Its rank lanes come before its level lanes.
#[derive(Debug, Clone)]
struct ColumnCoder {
    column: usize,
    ranker: Ranker,
    rank_lanes: Vec<RankLane>,
    level_lanes: Vec<LevelLanes>,
}

#[derive(Debug, Clone, Default)]
pub struct Coder {
    columns: Vec<ColumnCoder>,
    n_lanes: usize,
}

impl Coder {
    /// A coder for the given splits, and the form that each of them takes under it.
    pub fn new(splits: &[(&Tree, &Node)]) -> (Self, Vec<ByteTest>) {
        let mut by_column = BTreeMap::<usize, (Vec<_>, Vec<_>)>::new();
        for (index, (tree, split)) in splits.iter().enumerate() {
            let (ordered, levelled) = by_column.entry(split.column()).or_default();
            let missing = if split.missing_left() { 0 } else { u8::MAX };
            match tree.test(split) {
                // Adding 0 turns −0 into 0.
                Test::Below(threshold) => ordered.push((index, threshold + 0.0, missing)),
                Test::InLevels(words) => levelled.push((index, words, missing)),
            }
        }
        let (mut coder, mut tests) = (Self::default(), vec![ByteTest::default(); splits.len()]);
        for (column, (ordered, levelled)) in by_column {
            let (ranker, rank_lanes) = coder.rank_lanes(&ordered, &mut tests);
            let n_codes = 64 * levelled.iter().map(|(_, words, _)| words.len()).max().unwrap_or(0);
            let in_words = levelled.chunks(8 * LANES_IN_A_WORD);
            let level_lanes = in_words.map(|splits| coder.level_lanes(splits, n_codes, &mut tests)).collect();
            coder.columns.push(ColumnCoder { column, ranker, rank_lanes, level_lanes });
        }
        (coder, tests)
    }

    fn rank_lanes(&mut self, splits: &[(usize, f64, u8)], tests: &mut [ByteTest]) -> (Ranker, Vec<RankLane>) {
        let mut thresholds: Vec<f64> = splits.iter().map(|&(_, threshold, _)| threshold).collect();
        thresholds.sort_unstable_by(f64::total_cmp);
        thresholds.dedup();
        let (mut lanes, mut numbers) = (Vec::new(), BTreeMap::new());
        for &(index, threshold, missing) in splits {
            let rank = thresholds.partition_point(|&other| other < threshold);
            let limit = rank % THRESHOLDS_IN_A_LANE;
            let lane = *numbers
                .entry(RankLane { first_rank: (rank - limit) as u32, missing })
                .or_insert_with_key(|&new| {
                    lanes.push(new);
                    (self.n_lanes + lanes.len() - 1) as u32
                });
            tests[index] = ByteTest { lane, mask: u8::MAX, limit: limit as u8 };
        }
        self.n_lanes += lanes.len();
        (Ranker::new(thresholds), lanes)
    }

    fn level_lanes(
        &mut self,
        splits: &[(usize, &[u64], u8)],
        n_codes: usize,
        tests: &mut [ByteTest],
    ) -> LevelLanes {
        let mut by_code = vec![u32::MAX; n_codes + 2];
        for (bit, &(index, words, missing)) in splits.iter().enumerate() {
            for (code, answers) in by_code[..64 * words.len()].iter_mut().enumerate() {
                *answers ^= ((words[code / 64] >> (code % 64) & 1) as u32) << bit;
            }
            by_code[n_codes + 1] ^= u32::from(missing == 0) << bit;
            tests[index] = ByteTest { lane: (self.n_lanes + bit / 8) as u32, mask: 1 << (bit % 8), limit: 0 };
        }
        let n_lanes = splits.len().div_ceil(8);
        self.n_lanes += n_lanes;
        LevelLanes { by_code, n_lanes }
    }

    /// Roughly the processor's cycles for one row.
    pub fn cost(&self) -> f64 {
        let of_column = |coder: &ColumnCoder| {
            coder.ranker.cost() + 0.3 * coder.rank_lanes.len() as f64 + 2.0 * coder.level_lanes.len() as f64
        };
        self.columns.iter().map(of_column).sum()
    }

    /// Tiles × lanes.
    pub fn code<'a>(&self, n_rows: usize, cells_of: impl Fn(usize) -> &'a [f64]) -> Vec<Lane> {
        let mut all = vec![Lane::ZERO; n_rows.div_ceil(TILE_ROWS) * self.n_lanes];
        let (mut lanes, mut ranks) = (all.iter_mut(), [0; TILE_ROWS]);
        for rows in chunks(0..n_rows, TILE_ROWS) {
            for coder in &self.columns {
                coder.code(&cells_of(coder.column)[rows.clone()], &mut ranks[..rows.len()], &mut lanes);
            }
        }
        all
    }
}

impl ColumnCoder {
    fn code(&self, cells: &[f64], ranks: &mut [u32], lanes: &mut std::slice::IterMut<Lane>) {
        vectorised!(|| {
            self.ranker.rank(cells, ranks);
            for (&RankLane { first_rank, missing }, lane) in self.rank_lanes.iter().zip(&mut *lanes) {
                for ((byte, rank), cell) in lane.0.iter_mut().zip(&*ranks).zip(cells) {
                    *byte =
                        if cell.is_nan() { missing } else { rank.saturating_sub(first_rank).min(255) as u8 };
                }
            }
        });
        let Some(first) = self.level_lanes.first() else { return };
        let (codes, missing) = (ranks, first.by_code.len() as u32 - 1);
        for (code, &cell) in codes.iter_mut().zip(cells) {
            *code = if cell.is_nan() { missing } else { (cell as u32).min(missing - 1) };
        }
        let mut answers = [0; TILE_ROWS];
        for LevelLanes { by_code, n_lanes } in &self.level_lanes {
            answers.iter_mut().zip(&*codes).for_each(|(answers, &code)| *answers = by_code[code as usize]);
            vectorised!(|| {
                for (byte, lane) in (0..*n_lanes as u32).zip(&mut *lanes) {
                    for (cell, answers) in lane.0.iter_mut().zip(&answers) {
                        *cell = (answers >> (8 * byte)) as u8;
                    }
                }
            });
        }
    }
}
