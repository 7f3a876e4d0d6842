//! The rows of one model that are in this process.

use std::sync::Arc;

use rand::RngExt;

use super::bin_sums::BinSums;
use super::binned_rows::BinnedRows;
use super::derivatives::{Cell, Largest, is_fine_enough};
use super::histogram::{Histogram, Layout};
use super::partition::BinnedSplit;
use super::rows::{Cut, Residuals, RowParams, Rows, Totals, TreeUpdate};
use super::scores::Targets;
use super::shard::Shard;
use crate::Result;
use crate::runtime::{Context, generator};
use crate::solve::boosting_loss::quantile;

/// Shards share a node's work among threads from this many rows on.
const SHARED_ROWS: usize = 1 << 12;
/// Each thread can have about this much of a histogram to fill and scan.
const SHARED_HISTOGRAM_BYTES: usize = 1 << 18;
/// With more rows, or larger histograms, one tree keeps the threads busy, and a twin would only cost memory.
const MOST_TWINNED_ROWS: usize = 1 << 20;
const MOST_TWINNED_BYTES: usize = 1 << 20;
/// Shorter tables sum exactly, as packing would save them little.
const LEAST_PACKED_ROWS: usize = 1 << 14;

/// A table's rows, as one model counts them.
pub struct Part<'a> {
    pub data: Arc<BinnedRows<'a>>,
    pub targets: Targets<'a>,
    /// Tells its random numbers from those of other parts.
    pub number: u64,
}

struct Scratch {
    sums: BinSums,
    rows: Vec<u32>,
}

pub struct Shards<'a> {
    /// Of the first part, which alone trains.
    data: Arc<BinnedRows<'a>>,
    pub layout: Arc<Layout>,
    all: Vec<Shard<'a>>,
    /// One for each run of shards that is summed apart.
    scratch: Vec<Scratch>,
    tail_sums: Vec<Cell>,
    /// What one step stands for, if the present tree's derivatives are packed.
    steps: Option<Cell>,
    row_share: f64,
    n_outputs: usize,
    /// The trees that the scores hold.
    pub n_trees: usize,
    /// The output of the tree that has begun, and the cuts that its sampled rows have followed.
    pub output: Option<usize>,
    splits: Vec<BinnedSplit>,
}

impl<'a> Shards<'a> {
    pub fn new(parts: &[Part<'a>], row_params: &RowParams) -> Self {
        let (data, mut all) = (parts[0].data.clone(), Vec::new());
        for part in parts {
            let mut random = generator(row_params.seed, part.number);
            all.extend(part.data.shard_spans().map(|span| {
                Shard::new(
                    part.data.clone(),
                    span.clone(),
                    part.targets.within(span),
                    row_params,
                    random.random(),
                )
            }));
        }
        Self {
            layout: Arc::new(Layout::new(
                &data.edges,
                data.stored.as_ref().map(|stored| stored.tails.clone()),
            )),
            scratch: Vec::new(),
            tail_sums: Vec::new(),
            steps: None,
            data,
            all,
            row_share: row_params.row_share,
            n_outputs: row_params.base.len(),
            n_trees: 0,
            output: None,
            splits: Vec::new(),
        }
    }

    /// Notes the cuts that are new, and returns how many were known.
    fn learn(&mut self, cuts: &[Cut]) -> usize {
        let n_known = self.splits.len();
        self.splits.extend(cuts[n_known..].iter().map(|cut| BinnedSplit::new(cut, &self.data.edges)));
        n_known
    }

    fn each(&mut self, context: &Context, task: impl Fn(&mut Shard, &[BinnedSplit]) + Sync) -> Result<()> {
        let run = |shard| {
            task(shard, &self.splits);
            Ok(())
        };
        context.map(&mut self.all, run).map(drop)
    }

    /// For each group of nodes, a `measure` of the residuals of the rows that it learns from.
    pub fn of_residuals<T: Send>(
        &mut self,
        cuts: &[Cut],
        groups: &[Vec<usize>],
        context: &Context,
        measure: impl Fn(Residuals) -> T + Sync,
    ) -> Result<Vec<T>> {
        let n_known = self.learn(cuts);
        self.each(context, |shard, splits| shard.follow(&splits[n_known..]))?;
        // One shard after another, since all its nodes read the same cache lines.
        let by_shard = context.map(&self.all, |shard| Ok(shard.residuals(groups)))?;
        context.map(0..groups.len(), |group| {
            Ok(measure(Vec::from_iter(by_shard.iter().map(|groups| &groups[group][..])).concat()))
        })
    }

    /// Takes the splits from `n_known` on, and sums `node` while its rows are in cache.
    fn fill(
        &mut self,
        n_known: usize,
        node: usize,
        histogram: &mut Histogram,
        context: &Context,
    ) -> Result<()> {
        let (splits, data) = (&self.splits[n_known..], &*self.data);
        // Whole steps add up alike in any order, so the threads alone decide how to share those.
        let n_runs = self.all.len().min(if self.steps.is_some() { context.threads() } else { usize::MAX });
        while self.scratch.len() < n_runs {
            self.scratch.push(Scratch { sums: BinSums::new(data), rows: Vec::new() });
        }
        let visit = |shard: &mut Shard, Scratch { sums, rows }: &mut Scratch| {
            shard.follow(splits);
            sums.add_rows(shard.batch(node, rows), context);
        };
        let (busiest, units) =
            (splits.first().map_or(node, |split| split.node), self.steps.unwrap_or(Cell::ONES));
        visit_halves(&mut self.all, &mut self.scratch[..n_runs], data, busiest, context, &visit);
        histogram.drain(&mut self.scratch[0].sums, units, data, &self.layout);
        let Some(stored) = &data.stored else { return Ok(()) };
        let mut rooms = vec![Vec::new(); self.all.len()];
        let batches =
            Vec::from_iter(self.all.iter().zip(&mut rooms).map(|(shard, room)| shard.batch(node, room)));
        stored.sum(&batches, units, &mut self.tail_sums, histogram.tails_mut(&self.layout), context)
    }
}

impl<'a> Rows<'a> for Shards<'a> {
    fn layout(&self) -> Arc<Layout> {
        self.layout.clone()
    }

    fn width(&self) -> usize {
        self.all.len().max(self.layout.bytes() / SHARED_HISTOGRAM_BYTES)
    }

    fn twin(&self) -> Option<Box<dyn Rows<'a>>> {
        let is_small =
            self.data.by_column.n_rows() <= MOST_TWINNED_ROWS && self.layout.bytes() <= MOST_TWINNED_BYTES;
        is_small.then(|| -> Box<dyn Rows<'a>> {
            Box::new(Self {
                data: self.data.clone(),
                layout: self.layout.clone(),
                all: self.all.iter().map(Shard::twin).collect(),
                scratch: Vec::new(),
                tail_sums: Vec::new(),
                splits: Vec::new(),
                ..*self
            })
        })
    }

    fn skip_tree(&mut self) {
        self.n_trees += 1;
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn start(&mut self, output: usize, root: Option<&mut Histogram>, context: &Context) -> Result<Totals> {
        let (round, share) = (self.n_trees / self.n_outputs, self.row_share);
        let may_pack =
            self.data.by_column.n_rows() >= LEAST_PACKED_ROWS && self.all.iter().all(|shard| shard.is_even);
        let by_shard = context.map(&mut self.all, |shard| {
            shard.start(round, output, share, context)?;
            Ok(shard.differentiate(round, output, may_pack))
        })?;
        let (mut totals, mut largest) = (Totals::default(), Largest::default());
        for (more_totals, more_largest) in by_shard {
            (totals, largest) = (totals + more_totals, largest.max(more_largest));
        }
        (self.output, self.steps) = (Some(output), largest.steps());
        self.splits.clear();
        if let Some(steps) = self.steps
            && !is_fine_enough(&context.map(&mut self.all, |shard| Ok(shard.pack(steps)))?)
        {
            self.steps = None;
        }
        if may_pack && self.steps.is_none() {
            self.each(context, |shard, _| _ = shard.differentiate(round, output, false))?;
        }
        if let Some(root) = root {
            self.fill(0, 0, root, context)?;
        }
        Ok(totals)
    }

    fn sum(&mut self, cuts: &[Cut], wanted: &mut [(usize, Histogram)], context: &Context) -> Result<()> {
        for (node, histogram) in wanted {
            context.check()?;
            let n_known = self.learn(cuts);
            self.fill(n_known, *node, histogram, context)?;
        }
        Ok(())
    }

    fn quantiles(
        &mut self,
        cuts: &[Cut],
        groups: &[Vec<usize>],
        level: f64,
        context: &Context,
    ) -> Result<Vec<f64>> {
        self.of_residuals(cuts, groups, context, |mut residuals| quantile(&mut residuals, level))
    }

    fn all_residuals(&mut self, held_out: bool, _: &Context) -> Result<Residuals> {
        Ok(self.all.iter().flat_map(|shard| shard.scores.all_residuals(held_out)).collect())
    }

    fn add(&mut self, update: TreeUpdate, context: &Context) -> Result<()> {
        if self.output.is_none() {
            self.start(self.n_trees % self.n_outputs, None, context)?;
        }
        let (n_known, output) = (self.learn(&update.cuts), self.n_trees % self.n_outputs);
        (self.n_trees, self.output) = (self.n_trees + 1, None);
        self.each(context, |shard, splits| shard.add(splits, n_known, &update.steps, output))
    }
}

/// Runs `visit` on every shard with sums to add to, and leaves their total in the first.
/// The work is about that of the rows of `node`. There are no more sums than shards.
fn visit_halves(
    shards: &mut [Shard],
    scratch: &mut [Scratch],
    data: &BinnedRows,
    node: usize,
    context: &Context,
    visit: &(impl Fn(&mut Shard, &mut Scratch) + Sync),
) {
    let n_rows: usize = shards.iter().map(|shard| shard.n_rows(node)).sum();
    if scratch.len() == 1 || n_rows < SHARED_ROWS {
        shards.iter_mut().for_each(|shard| visit(shard, &mut scratch[0]));
        return scratch[0].sums.flush(data);
    }
    let (n_sums, n_first) = (scratch.len(), scratch.len() / 2);
    let mut reached = 0;
    let is_in_first = |shard: &&Shard| {
        reached += shard.n_rows(node);
        (reached - shard.n_rows(node) / 2) * n_sums <= n_rows * n_first
    };
    let middle =
        shards.iter().take_while(is_in_first).count().clamp(n_first, shards.len() - (n_sums - n_first));
    let ((first, second), (first_scratch, second_scratch)) =
        (shards.split_at_mut(middle), scratch.split_at_mut(n_first));
    context.join(
        || visit_halves(first, first_scratch, data, node, context, visit),
        || visit_halves(second, second_scratch, data, node, context, visit),
    );
    first_scratch[0].sums.absorb(&mut second_scratch[0].sums, data);
}
