//! A span of rows with its scores: everything in boosting that touches rows.

use std::ops::{Add, Range};

use rand::RngExt;

use super::Objective;
use super::derivatives::{Derivatives, Extent, scramble};
use super::partition::{Partition, part};
use super::rows::BinnedRows;
use super::tally::{Batch, Tally};
use crate::data::Weights;
use crate::loss::elementary::exp;
use crate::runtime::simd::{dot, sum_pairs, vectorised};
use crate::runtime::{Context, Generator, chunks};
use crate::tree::Tree;

const BLOCK_ROWS: usize = 512;
/// Smaller shards sum exactly, as packing would save them little.
const LEAST_PACKED_ROWS: usize = 1 << 14;

/// Weighted sums over a shard at its present scores.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub training_loss: f64,
    pub held_out_loss: f64,
    pub squared_slopes: f64,
    pub curvature: f64,
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            training_loss: self.training_loss + other.training_loss,
            held_out_loss: self.held_out_loss + other.held_out_loss,
            squared_slopes: self.squared_slopes + other.squared_slopes,
            curvature: self.curvature + other.curvature,
        }
    }
}

/// Rows, with the weights by which they train and by which they judge.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub data: &'a BinnedRows<'a>,
    pub training: Weights<'a>,
    pub held_out: Option<Weights<'a>>,
}

impl Part<'_> {
    /// Σ weight · term(target), in training and held out.
    pub fn sums(&self, term: impl Fn(f64) -> f64) -> [f64; 2] {
        let sum = |weights: Weights| {
            self.data.target.iter().enumerate().map(|(row, &y)| weights.get(row) * term(y)).sum()
        };
        [sum(self.training), self.held_out.map_or(0.0, sum)]
    }
}

pub struct Shard<'a> {
    data: &'a BinnedRows<'a>,
    span: Range<usize>,
    training: Weights<'a>,
    held_out: Option<Weights<'a>>,
    training_rows: Vec<u32>,
    other_rows: Vec<u32>,
    /// Scratch space for drawing a share of the training rows.
    drawn_first: Vec<u32>,
    may_pack: bool,
    /// Outputs × rows.
    scores: Vec<f64>,
    /// With several outputs, each row's ln Σ exp(score) as the round began.
    normalisers: Vec<f64>,
    derivatives: Derivatives,
    /// The rows from which the present tree learns, and those that only follow it.
    learners: Partition,
    followers: Partition,
    random: Generator,
}

impl<'a> Shard<'a> {
    pub fn new(part: Part<'a>, span: Range<usize>, base: &[f64], random: Generator) -> Self {
        let within = |weights: Weights<'a>| Weights(weights.0.map(|weights| &weights[span.clone()]));
        let (n_rows, training) = (span.len(), within(part.training));
        let (training_rows, other_rows): (Vec<u32>, _) =
            (0..n_rows as u32).partition(|&row| training.get(row as usize) > 0.0);
        Self {
            data: part.data,
            training,
            held_out: part.held_out.map(within),
            may_pack: n_rows >= LEAST_PACKED_ROWS
                && training_rows.iter().all(|&row| training.get(row as usize) == 1.0),
            training_rows,
            other_rows,
            drawn_first: Vec::new(),
            span,
            scores: base.iter().flat_map(|&score| std::iter::repeat_n(score, n_rows)).collect(),
            normalisers: vec![0.0; if base.len() > 1 { n_rows } else { 0 }],
            derivatives: Derivatives::new(n_rows),
            learners: Partition::default(),
            followers: Partition::default(),
            random,
        }
    }

    /// Finds each row's derivatives in one output. Outputs take their turns in order.
    pub fn differentiate(&mut self, objective: Objective, output: usize) -> Totals {
        vectorised(
            #[inline(always)]
            || {
                let (mut totals, mut extents) = (Totals::default(), [Extent::default(); 2]);
                let (mut losses, mut shifted) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
                for rows in chunks(0..self.span.len(), BLOCK_ROWS) {
                    if output == 0 && !self.normalisers.is_empty() {
                        self.normalise(rows.clone());
                    }
                    let mut scores = &self.scores[output * self.span.len()..][rows.clone()];
                    if let Some(normalisers) = self.normalisers.get(rows.clone()) {
                        for ((shifted, score), normaliser) in shifted.iter_mut().zip(scores).zip(normalisers)
                        {
                            *shifted = score - normaliser;
                        }
                        scores = &shifted[..rows.len()];
                    }
                    let losses = &mut losses[..rows.len()];
                    let slopes = &mut self.derivatives.slopes[rows.clone()];
                    let curvatures = &mut self.derivatives.curvatures[rows.clone()];
                    let target = &self.data.target[self.span.start..][rows.clone()];
                    objective.evaluate(output, scores, target, [losses, slopes, curvatures]);
                    totals.training_loss += weighted_sum(losses, self.training, rows.start);
                    if let Some(weights) = self.held_out {
                        totals.held_out_loss += weighted_sum(losses, weights, rows.start);
                    }
                    totals.curvature += weighted_sum(curvatures, self.training, rows.start);
                    totals.squared_slopes += match self.training.0 {
                        Some(weights) => {
                            sum_pairs(slopes, &weights[rows], |slope, weight| slope * slope * weight)
                        }
                        None => dot(slopes, slopes),
                    };
                    if self.may_pack {
                        extents[0].add(slopes);
                        extents[1].add(curvatures);
                    }
                }
                if self.may_pack {
                    self.derivatives.pack(&extents, self.random.random());
                }
                totals
            },
        )
    }

    #[inline(always)]
    fn normalise(&mut self, rows: Range<usize>) {
        let (tops, mut totals) = (&mut self.normalisers[rows.clone()], [0.0; BLOCK_ROWS]);
        tops.fill(f64::NEG_INFINITY);
        for scores in self.scores.chunks(self.span.len()) {
            tops.iter_mut().zip(&scores[rows.clone()]).for_each(|(top, score)| *top = top.max(*score));
        }
        for scores in self.scores.chunks(self.span.len()) {
            for ((total, top), score) in totals.iter_mut().zip(&*tops).zip(&scores[rows.clone()]) {
                *total += exp(score - top);
            }
        }
        tops.iter_mut().zip(totals).for_each(|(top, total)| *top += total.ln());
    }

    /// Puts the rows in the root of a new tree, which learns from a random `share` of them.
    pub fn start_tree(&mut self, share: f64) {
        let (mut drawn, mut passed_over) = (&self.training_rows[..], &[][..]);
        if share < 1.0 {
            let (key, limit): (u32, _) = (self.random.random(), (share * f64::from(u32::MAX)) as u32);
            self.drawn_first.resize(drawn.len(), 0);
            let n_drawn = part(drawn, &mut self.drawn_first, |row| scramble(row, key) < limit);
            (drawn, passed_over) = self.drawn_first.split_at(n_drawn);
        }
        self.learners.restart(&[drawn]);
        self.followers.restart(&[passed_over, &self.other_rows]);
    }

    pub fn split(&mut self, node: usize, column: usize, goes_left: &[bool]) {
        for partition in [&mut self.learners, &mut self.followers] {
            partition.split(node, self.data.by_column.column(column), self.span.start, goes_left);
        }
    }

    pub fn n_learners(&self, node: usize) -> usize {
        self.learners.rows(node).len()
    }

    pub fn tally(&self, node: usize, tally: &mut Tally, context: &Context) {
        let Self { data, ref derivatives, training: weights, .. } = *self;
        let rows = self.learners.rows(node);
        tally.add_rows(Batch { data, first_row: self.span.start, rows, derivatives, weights }, context);
    }

    /// The residual and the weight of each row from which `node` learns.
    pub fn residuals(&self, node: usize) -> impl Iterator<Item = (f64, f64)> {
        let rows = self.learners.rows(node).iter().map(|&row| row as usize);
        rows.map(|row| (self.data.target[self.span.start + row] - self.scores[row], self.training.get(row)))
    }

    /// Adds the tree whose splits this shard has followed.
    pub fn add_tree(&mut self, tree: &Tree, output: usize) {
        let scores = &mut self.scores[output * self.span.len()..];
        for (at, node) in tree.nodes().iter().enumerate().filter(|(_, node)| node.is_leaf()) {
            let value = tree.leaf_values(node.leaf())[0];
            for partition in [&self.learners, &self.followers] {
                partition.rows(at).iter().for_each(|&row| scores[row as usize] += value);
            }
        }
    }
}

#[inline(always)]
fn weighted_sum(values: &[f64], weights: Weights, first_row: usize) -> f64 {
    match weights.0 {
        Some(weights) => dot(values, &weights[first_row..]),
        None => sum_pairs(values, values, |value, _| value),
    }
}

/// The shards of one model, as the grower addresses them.
pub struct Shards<'a> {
    /// The first holds training rows.
    pub all: Vec<Shard<'a>>,
    /// Scratch space, one for each shard.
    tallies: Vec<Tally>,
}

/// Shards share a node's work among threads from this many rows on.
const SHARED_ROWS: usize = 1 << 13;

impl<'a> Shards<'a> {
    pub fn new(all: Vec<Shard<'a>>) -> Self {
        Self { tallies: all.iter().map(|_| Tally::new(all[0].data)).collect(), all }
    }

    /// Runs `visit` on every shard with a tally to add to, and returns the tallies' sum, which the
    /// caller must empty. The work is about that of the rows of `node`.
    pub fn visit(
        &mut self,
        node: usize,
        context: &Context,
        visit: impl Fn(&mut Shard, &mut Tally) + Sync,
    ) -> &mut Tally {
        let data = self.all[0].data;
        visit_halves(&mut self.all, &mut self.tallies, data, node, context, &visit);
        &mut self.tallies[0]
    }
}

fn visit_halves(
    shards: &mut [Shard],
    tallies: &mut [Tally],
    data: &BinnedRows,
    node: usize,
    context: &Context,
    visit: &(impl Fn(&mut Shard, &mut Tally) + Sync),
) {
    if shards.len() == 1 || shards.iter().map(|shard| shard.n_learners(node)).sum::<usize>() < SHARED_ROWS {
        return shards.iter_mut().for_each(|shard| visit(shard, &mut tallies[0]));
    }
    let half = shards.len() / 2;
    let ((first, second), (first_tallies, second_tallies)) =
        (shards.split_at_mut(half), tallies.split_at_mut(half));
    context.join(
        || visit_halves(first, first_tallies, data, node, context, visit),
        || visit_halves(second, second_tallies, data, node, context, visit),
    );
    first_tallies[0].absorb(&mut second_tallies[0], data);
}
