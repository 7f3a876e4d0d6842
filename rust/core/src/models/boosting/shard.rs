//! A span of rows that draws each tree's sample, sums them, and follows the tree.

use std::sync::Arc;

use rand::RngExt;

use super::bin_sums::{Batch, BinSums};
use super::binned_rows::BinnedRows;
use super::derivatives::{Derivatives, Magnitudes, scramble};
use super::partition::{BinnedSplit, Partition, part};
use super::rows::{RowParams, Totals};
use super::scores::{Scores, Targets};
use crate::Result;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, chunks, generator};

/// Smaller shards sum exactly, as packing would save them little.
const LEAST_PACKED_ROWS: usize = 1 << 14;
/// Rows that go down a finished tree together: few enough that their bins stay in cache.
const FOLLOWING_ROWS: usize = 1 << 13;

pub struct Shard<'a> {
    data: Arc<BinnedRows<'a>>,
    first_row: usize,
    pub scores: Scores<'a>,
    seed: u64,
    /// Whether every training row has weight 1.
    is_even: bool,
    /// The first `n_drawn` are the present tree's sample, ascending. Without an excerpt, the
    /// other rows follow.
    order: Vec<u32>,
    n_drawn: usize,
    /// A copy of the sampled rows. Their places in it then number them in `derivatives` and `sampled_rows`.
    excerpt: Option<BinnedRows<'static>>,
    derivatives: Derivatives,
    sampled_rows: Partition,
    /// Scratch space for rows that only follow a tree.
    other_rows: Partition,
}

impl<'a> Shard<'a> {
    pub fn new(
        data: Arc<BinnedRows<'a>>,
        first_row: usize,
        rows: Targets<'a>,
        row_params: &RowParams,
        seed: u64,
    ) -> Self {
        let weights = || (0..rows.target.len()).map(|row| rows.training_weight(row));
        let (is_even, mut derivatives) = (weights().all(|w| w == 0.0 || w == 1.0), Derivatives::default());
        if data.is_summed_in_place {
            derivatives.resize(rows.target.len());
            derivatives.weights.extend(weights().filter(|_| !is_even));
        }
        Self {
            data,
            first_row,
            scores: Scores::new(rows, row_params),
            seed,
            is_even,
            order: Vec::new(),
            n_drawn: 0,
            excerpt: None,
            derivatives,
            sampled_rows: Partition::default(),
            other_rows: Partition::default(),
        }
    }

    /// Puts a random `share` of the training rows in the root of a new tree, and finds their derivatives.
    pub fn start(&mut self, round: usize, output: usize, share: f64, context: &Context) -> Result<Totals> {
        let [drawing_key, rounding_key] = generator(self.seed, (round as u64) << 24 ^ output as u64).random();
        if share < 1.0 || self.order.is_empty() {
            self.draw(share, drawing_key);
        }
        match self.data.is_summed_in_place {
            true => self.sampled_rows.restart(self.order[..self.n_drawn].iter().copied()),
            false => self.copy_sample(context)?,
        }
        Ok(vectorised(
            #[inline(always)]
            || self.differentiate(round, output, rounding_key),
        ))
    }

    fn draw(&mut self, share: f64, key: u32) {
        let (targets, limit) = (&self.scores.targets, (share * f64::from(u32::MAX)) as u32);
        let rows = 0..targets.target.len() as u32;
        self.order.resize(rows.len(), 0);
        self.n_drawn = match targets.copies.is_empty() && targets.weights.0.is_none() {
            true => part(rows, &mut self.order, |row| scramble(row, key) <= limit),
            false => part(rows, &mut self.order, |row| {
                (scramble(row, key) <= limit) & (targets.training_weight(row) > 0.0)
            }),
        };
    }

    fn copy_sample(&mut self, context: &Context) -> Result<()> {
        (self.order, self.excerpt) = (self.order[..self.n_drawn].to_vec(), None);
        self.excerpt = Some(self.data.excerpt(self.first_row, &self.order, context)?);
        self.sampled_rows.restart(0..self.n_drawn as u32);
        self.derivatives.resize(self.n_drawn);
        if !self.is_even {
            let weight = |&row: &u32| self.scores.targets.training_weight(row as usize);
            self.derivatives.weights = self.order.iter().map(weight).collect();
        }
        Ok(())
    }

    #[inline(always)]
    fn differentiate(&mut self, round: usize, output: usize, key: u32) -> Totals {
        let may_pack = self.is_even && self.scores.n_rows() >= LEAST_PACKED_ROWS;
        let (kept, drawn) = (&mut self.derivatives, self.excerpt.as_ref().map(|_| &self.order[..]));
        let (mut magnitudes, mut place) = ([Magnitudes::default(); 2], 0);
        let totals = self.scores.differentiate(
            round,
            output,
            #[inline(always)]
            |rows, slopes, curvatures| {
                let first = place;
                if let Some(drawn) = drawn {
                    for at in drawn[first..].iter().map(|&row| row as usize - rows.start) {
                        let (Some(&slope), Some(&curvature)) = (slopes.get(at), curvatures.get(at)) else {
                            break;
                        };
                        (kept.slopes[place], kept.curvatures[place]) = (slope, curvature);
                        place += 1;
                    }
                } else {
                    place = rows.end;
                    kept.slopes[rows.clone()].copy_from_slice(slopes);
                    kept.curvatures[rows].copy_from_slice(curvatures);
                }
                if may_pack {
                    magnitudes[0].add(&kept.slopes[first..place]);
                    magnitudes[1].add(&kept.curvatures[first..place]);
                }
            },
        );
        if may_pack {
            kept.pack(&magnitudes, key);
        }
        totals
    }

    pub fn follow(&mut self, splits: &[BinnedSplit]) {
        match &self.excerpt {
            Some(excerpt) => self.sampled_rows.follow(splits, &excerpt.by_column, 0),
            None => self.sampled_rows.follow(splits, &self.data.by_column, self.first_row),
        }
    }

    pub fn n_sampled(&self, node: usize) -> usize {
        self.sampled_rows.rows(node).len()
    }

    pub fn add_to_sums(&self, node: usize, bin_sums: &mut BinSums, context: &Context) {
        let (data, first_row) = self.excerpt.as_ref().map_or((&*self.data, self.first_row), |copy| (copy, 0));
        let batch =
            Batch { data, first_row, rows: self.sampled_rows.rows(node), derivatives: &self.derivatives };
        bin_sums.add_rows(batch, context);
    }

    /// The residual and the weight of each row from which `node` learns.
    pub fn residuals(&self, node: usize) -> impl Iterator<Item = (f64, f64)> {
        let row = |place: u32| if self.excerpt.is_some() { self.order[place as usize] } else { place };
        self.sampled_rows.rows(node).iter().map(move |&place| self.scores.residual(row(place) as usize))
    }

    /// Adds a finished tree, of whose `splits` the sampled rows have taken the first `n_taken`.
    pub fn add(&mut self, splits: &[BinnedSplit], n_taken: usize, steps: &[f64], output: usize) {
        let (scores, columns) = (self.scores.of_output(output), &self.data.by_column);
        let n_others = scores.len() - if self.excerpt.is_some() { 0 } else { self.n_drawn };
        if self.excerpt.is_none() {
            self.sampled_rows.follow(&splits[n_taken..], columns, self.first_row);
            self.sampled_rows.add_steps(steps, scores);
        }
        for block in chunks(0..n_others, FOLLOWING_ROWS) {
            match self.excerpt {
                Some(_) => self.other_rows.restart(block.start as u32..block.end as u32),
                None => self.other_rows.restart(self.order[self.n_drawn..][block].iter().copied()),
            }
            self.other_rows.follow(splits, columns, self.first_row);
            self.other_rows.add_steps(steps, scores);
        }
    }
}
