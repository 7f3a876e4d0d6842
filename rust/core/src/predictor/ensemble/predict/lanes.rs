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

/// The answers of up to eight tests on levels, one to a bit.
#[derive(Debug, Clone)]
struct LevelLane {
    /// The last stands for all further codes.
    by_code: Vec<u8>,
    missing: u8,
}

/// Its rank lanes come before its level lanes.
#[derive(Debug, Clone)]
struct ColumnCoder {
    column: usize,
    ranker: Ranker,
    rank_lanes: Vec<RankLane>,
    level_lanes: Vec<LevelLane>,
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
            let level_lanes = levelled.chunks(8).map(|eight| coder.level_lane(eight, &mut tests)).collect();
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

    fn level_lane(&mut self, splits: &[(usize, &[u64], u8)], tests: &mut [ByteTest]) -> LevelLane {
        let n_words = splits.iter().map(|(_, words, _)| words.len()).max().unwrap_or(0);
        let mut lane = LevelLane { by_code: vec![u8::MAX; 64 * n_words + 1], missing: 0 };
        for (bit, &(index, words, missing)) in splits.iter().enumerate() {
            for (code, byte) in lane.by_code[..64 * words.len()].iter_mut().enumerate() {
                *byte ^= ((words[code / 64] >> (code % 64) & 1) as u8) << bit;
            }
            lane.missing |= missing & 1 << bit;
            tests[index] = ByteTest { lane: self.n_lanes as u32, mask: 1 << bit, limit: 0 };
        }
        self.n_lanes += 1;
        lane
    }

    /// Roughly the processor's cycles for one row.
    pub fn cost(&self) -> f64 {
        let of_column = |coder: &ColumnCoder| {
            coder.ranker.cost() + 0.3 * coder.rank_lanes.len() as f64 + coder.level_lanes.len() as f64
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
        vectorised(
            #[inline(always)]
            || {
                self.ranker.rank(cells, ranks);
                for (&RankLane { first_rank, missing }, lane) in self.rank_lanes.iter().zip(&mut *lanes) {
                    for ((byte, rank), cell) in lane.0.iter_mut().zip(&*ranks).zip(cells) {
                        *byte = if cell.is_nan() {
                            missing
                        } else {
                            rank.saturating_sub(first_rank).min(255) as u8
                        };
                    }
                }
            },
        );
        if self.level_lanes.is_empty() {
            return;
        }
        let codes = ranks;
        codes.iter_mut().zip(cells).for_each(|(code, &cell)| *code = cell as u32);
        for (LevelLane { by_code, missing }, lane) in self.level_lanes.iter().zip(lanes) {
            for ((byte, &code), cell) in lane.0.iter_mut().zip(&*codes).zip(cells) {
                *byte =
                    if cell.is_nan() { *missing } else { by_code[(code as usize).min(by_code.len() - 1)] };
            }
        }
    }
}
