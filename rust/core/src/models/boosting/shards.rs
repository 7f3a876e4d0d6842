//! The rows of one model that are in this process.

use std::sync::Arc;

use rand::RngExt;

use super::bin_sums::BinSums;
use super::binned_rows::BinnedRows;
use super::histogram::{Histogram, Layout};
use super::partition::BinnedSplit;
use super::rows::{Cut, Residuals, RowParams, Rows, Totals, TreeUpdate};
use super::scores::Targets;
use super::shard::Shard;
use crate::Result;
use crate::runtime::{Context, generator};

/// Shards share a node's work among threads from this many rows on.
const SHARED_ROWS: usize = 1 << 13;

/// A table's rows, as one model counts them.
pub struct Part<'a> {
    pub data: Arc<BinnedRows<'a>>,
    pub targets: Targets<'a>,
    /// Tells its random numbers from those of other parts.
    pub number: u64,
}

pub struct Shards<'a> {
    /// Of the first part, which alone trains.
    data: Arc<BinnedRows<'a>>,
    pub layout: Layout,
    all: Vec<Shard<'a>>,
    /// Scratch space, one for each shard.
    all_sums: Vec<BinSums>,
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
                    span.start,
                    part.targets.within(span),
                    row_params,
                    random.random(),
                )
            }));
        }
        Self {
            layout: Layout::new(&data.edges),
            all_sums: all.iter().map(|_| BinSums::new(&data)).collect(),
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

    /// Takes the splits from `n_known` on, and sums `node` while its rows are in cache.
    fn fill(&mut self, n_known: usize, node: usize, histogram: &mut Histogram, context: &Context) {
        let splits = &self.splits[n_known..];
        let visit = |shard: &mut Shard, bin_sums: &mut BinSums| {
            shard.follow(splits);
            shard.add_to_sums(node, bin_sums, context);
        };
        let busiest = splits.first().map_or(node, |split| split.node);
        visit_halves(&mut self.all, &mut self.all_sums, &self.data, busiest, context, &visit);
        histogram.drain(&mut self.all_sums[0], &self.data, &self.layout);
    }
}

impl Rows for Shards<'_> {
    fn is_remote(&self) -> bool {
        false
    }

    fn start(&mut self, output: usize, root: Option<&mut Histogram>, context: &Context) -> Result<Totals> {
        let (round, share) = (self.n_trees / self.n_outputs, self.row_share);
        let by_shard = context.map(&mut self.all, |shard| shard.start(round, output, share, context))?;
        self.output = Some(output);
        self.splits.clear();
        if let Some(root) = root {
            self.fill(0, 0, root, context);
        }
        Ok(by_shard.into_iter().fold(Totals::default(), |a, b| a + b))
    }

    fn sum(&mut self, cuts: &[Cut], wanted: &mut [(usize, Histogram)], context: &Context) -> Result<()> {
        for (node, histogram) in wanted {
            context.check()?;
            let n_known = self.learn(cuts);
            self.fill(n_known, *node, histogram, context);
        }
        Ok(())
    }

    fn residuals(
        &mut self,
        cuts: &[Cut],
        groups: &[Vec<usize>],
        context: &Context,
    ) -> Result<Vec<Residuals>> {
        let n_known = self.learn(cuts);
        self.each(context, |shard, splits| shard.follow(&splits[n_known..]))?;
        let of_node = |&node: &usize| self.all.iter().flat_map(move |shard| shard.residuals(node));
        context.map(groups, |nodes| Ok(nodes.iter().flat_map(of_node).collect()))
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
/// The work is about that of the rows of `node`.
fn visit_halves(
    shards: &mut [Shard],
    all_sums: &mut [BinSums],
    data: &BinnedRows,
    node: usize,
    context: &Context,
    visit: &(impl Fn(&mut Shard, &mut BinSums) + Sync),
) {
    if shards.len() == 1 || shards.iter().map(|shard| shard.n_sampled(node)).sum::<usize>() < SHARED_ROWS {
        return shards.iter_mut().for_each(|shard| visit(shard, &mut all_sums[0]));
    }
    let half = shards.len() / 2;
    let ((first, second), (first_sums, second_sums)) =
        (shards.split_at_mut(half), all_sums.split_at_mut(half));
    context.join(
        || visit_halves(first, first_sums, data, node, context, visit),
        || visit_halves(second, second_sums, data, node, context, visit),
    );
    first_sums[0].absorb(&mut second_sums[0], data);
}
