//! A span of rows that draws each tree's sample, sums them, and follows the tree.

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;

use super::bin_sums::Batch;
use super::binned_rows::BinnedRows;
use super::derivatives::{Cell, Derivatives, Largest, Spans, scramble};
use super::partition::{BinnedSplit, Partition, bits_of};
use super::rows::{Residuals, RowParams, Totals};
use super::scores::{BLOCK_ROWS, Scores, Targets, prefetch_all};
use crate::Result;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, generator};

/// A copy of the rows that the present tree learns from.
struct Excerpt {
    rows: Vec<u32>,
    data: BinnedRows<'static>,
}

pub struct Shard<'a> {
    data: Arc<BinnedRows<'a>>,
    span: Range<usize>,
    pub scores: Arc<Scores<'a>>,
    seed: u64,
    rounding_key: u32,
    /// Whether every training row has weight 1.
    pub is_even: bool,
    /// A bit for each training row.
    training: Vec<u64>,
    /// With an excerpt, the next three fields number rows by their places in it.
    excerpt: Option<Excerpt>,
    /// A bit for each row that the present tree learns from. The others only follow it.
    drawn: Vec<u64>,
    derivatives: Derivatives,
    partition: Partition,
}

impl<'a> Shard<'a> {
    pub fn new(
        data: Arc<BinnedRows<'a>>,
        span: Range<usize>,
        rows: Targets<'a>,
        row_params: &RowParams,
        seed: u64,
    ) -> Self {
        let weights = || (0..span.len()).map(|row| rows.training_weight(row));
        let (is_even, mut derivatives) = (weights().all(|w| w == 0.0 || w == 1.0), Derivatives::default());
        if data.is_summed_in_place && !is_even {
            derivatives.weights.extend(weights());
        }
        Self {
            training: bits_of(span.len(), |row| rows.training_weight(row) > 0.0),
            data,
            span,
            scores: Arc::new(Scores::new(rows, row_params)),
            seed,
            rounding_key: 0,
            is_even,
            excerpt: None,
            drawn: Vec::new(),
            derivatives,
            partition: Partition::default(),
        }
    }

    /// The same rows and scores, for other trees.
    pub fn twin(&self) -> Self {
        Self {
            data: self.data.clone(),
            span: self.span.clone(),
            scores: self.scores.clone(),
            training: self.training.clone(),
            excerpt: None,
            drawn: Vec::new(),
            derivatives: Derivatives { weights: self.derivatives.weights.clone(), ..Derivatives::default() },
            partition: Partition::default(),
            ..*self
        }
    }

    /// Begins a tree, which learns from a random `share` of the training rows.
    pub fn start(&mut self, round: usize, output: usize, share: f64, context: &Context) -> Result<()> {
        let [drawing_key, rounding_key] = generator(self.seed, (round as u64) << 24 ^ output as u64).random();
        self.rounding_key = rounding_key;
        self.drawn.clone_from(&self.training);
        if share < 1.0 {
            let limit = (share * f64::from(u32::MAX)) as u32;
            let chosen = vectorised!(|| bits_of(self.span.len(), |row| scramble(row, drawing_key) <= limit));
            self.drawn.iter_mut().zip(chosen).for_each(|(drawn, chosen)| *drawn &= chosen);
        }
        self.partition.restart(self.span.len());
        if self.data.is_summed_in_place { Ok(()) } else { self.copy_sample(context) }
    }

    fn copy_sample(&mut self, context: &Context) -> Result<()> {
        self.excerpt = None;
        let rows = self.partition.rows(0, &self.drawn, &mut Vec::new()).to_vec();
        self.drawn.fill(u64::MAX);
        self.partition.restart(rows.len());
        if !self.is_even {
            let weight = |&row: &u32| self.scores.targets.training_weight(row as usize);
            self.derivatives.weights = rows.iter().map(weight).collect();
        }
        self.excerpt = Some(Excerpt { data: self.data.excerpt(self.span.start, &rows, context)?, rows });
        Ok(())
    }

    /// Finds the rows' derivatives and, if it `will_pack` them, the largest.
    pub fn differentiate(&mut self, round: usize, output: usize, will_pack: bool) -> (Totals, Largest) {
        let (kept, drawn) = (&mut self.derivatives, self.excerpt.as_ref().map(|excerpt| &excerpt.rows[..]));
        kept.restart(self.partition.n_rows(0), will_pack);
        let (mut largest, mut first, mut taken) = (Largest::default(), 0, [[0.0; BLOCK_ROWS]; 2]);
        let totals = vectorised!(|| {
            self.scores.differentiate(
                round,
                output,
                #[inline(always)]
                |rows, slopes, curvatures| {
                    let (mut slopes, mut curvatures) = (slopes, curvatures);
                    if let Some(drawn) = drawn {
                        let mut n_taken = 0;
                        for row in
                            drawn[first..].iter().map(|&row| row as usize).take_while(|&row| row < rows.end)
                        {
                            taken[0][n_taken] = slopes[row - rows.start];
                            taken[1][n_taken] = curvatures[row - rows.start];
                            n_taken += 1;
                        }
                        (slopes, curvatures) = (&taken[0][..n_taken], &taken[1][..n_taken]);
                    }
                    largest = largest.max(kept.store(first, slopes, curvatures));
                    first += slopes.len();
                    prefetch_all(kept.words.get(first..).unwrap_or_default());
                },
            )
        });
        (totals, largest)
    }

    pub fn pack(&mut self, steps: Cell) -> Spans {
        vectorised!(|| self.derivatives.pack(steps, self.rounding_key))
    }

    pub fn follow(&mut self, splits: &[BinnedSplit]) {
        match &self.excerpt {
            Some(Excerpt { rows, data }) => self.partition.follow(splits, &data.by_column, 0..rows.len()),
            None => self.partition.follow(splits, &self.data.by_column, self.span.clone()),
        }
    }

    pub fn n_rows(&self, node: usize) -> usize {
        self.partition.n_rows(node)
    }

    /// The rows from which `node` learns, listed in `room`.
    pub fn batch<'s>(&'s self, node: usize, room: &'s mut Vec<u32>) -> Batch<'s> {
        let (data, first_row) =
            self.excerpt.as_ref().map_or((&*self.data, self.span.start), |copy| (&copy.data, 0));
        Batch {
            data,
            first_row,
            rows: self.partition.rows(node, &self.drawn, room),
            derivatives: &self.derivatives,
        }
    }

    /// For each group of nodes, the residual and the weight of each row from which it learns.
    pub fn residuals(&self, groups: &[Vec<usize>]) -> Vec<Residuals> {
        let (mut all, mut room) = (self.scores.residuals(), Vec::new());
        if let Some(Excerpt { rows, .. }) = &self.excerpt {
            all = rows.iter().map(|&row| all[row as usize]).collect();
        }
        let (all, weights) = (&all[..], &self.derivatives.weights[..]);
        let of_group = |nodes: &Vec<usize>| {
            let mut residuals = Vec::new();
            for &node in nodes {
                let places =
                    self.partition.rows(node, &self.drawn, &mut room).iter().map(|&place| place as usize);
                residuals
                    .extend(places.map(|place| (all[place], weights.get(place).copied().unwrap_or(1.0))));
            }
            residuals
        };
        groups.iter().map(of_group).collect()
    }

    /// Adds a finished tree, of whose `splits` the sampled rows have taken the first `n_taken`.
    pub fn add(&mut self, splits: &[BinnedSplit], mut n_taken: usize, steps: &[f64], output: usize) {
        if self.excerpt.take().is_some() {
            self.partition.restart(self.span.len());
            n_taken = 0;
        }
        self.follow(&splits[n_taken..]);
        self.partition.add_steps(steps, &mut self.scores.of_output(output));
        self.partition.restart(0);
    }
}
