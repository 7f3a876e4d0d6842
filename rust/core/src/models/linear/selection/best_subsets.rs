//! The best subset of every size, by branch and bound.

use std::time::Instant;

use serde::Deserialize;

use super::Evidence;
use super::branch::{Node, Record, Records};
use super::gram::Scaling;
use super::stepwise::{Regression, Trial};
use crate::linalg::moments::Moments;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Deadline, ensure_memory};
use crate::{Result, ensure};

const MOST_STACKS: usize = 32;
/// Fewer stacks are searched side by side if they could outgrow this.
const STACKS_BYTES: f64 = 5e8;
/// The work of one stack between two exchanges of records: about half a millisecond.
const ROUND_WORK: usize = 250_000;

#[derive(Debug, Clone, Deserialize)]
pub struct SubsetSearch {
    /// The number of terms of each column.
    pub widths: Vec<usize>,
    /// Subsets of one size are ranked by RSS × the price of their rank, which never falls. A rank
    /// that has no price is not allowed.
    pub prices: Vec<f64>,
    pub largest_size: usize,
    pub intercept: bool,
    /// In seconds.
    pub time_limit: Option<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Subset {
    /// In ascending order.
    pub columns: Vec<usize>,
    /// Its held-out error is that of each fold's own best subset of this size.
    pub trial: Trial,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BestSubsets {
    /// By size, from 0. A size is absent if all its subsets have a column that adds nothing.
    pub subsets: Vec<Subset>,
    /// False if time ran out.
    pub is_exact: bool,
}

impl SubsetSearch {
    pub fn run(&self, evidence: &Evidence, context: &Context) -> Result<BestSubsets> {
        let (spans, start) = (evidence.spans(&self.widths)?, Instant::now());
        ensure!(!self.prices.is_empty() && self.prices.is_sorted(), "prices must not fall with the rank");
        let (mut searches_left, mut is_exact) = (evidence.folds.len() + 1, true);
        let mut search = |moments| -> Result<Vec<Record>> {
            let seconds = self.time_limit.map(|limit| limit - start.elapsed().as_secs_f64());
            let deadline = Deadline::after(seconds.map(|seconds| seconds / searches_left as f64));
            let (records, ended) = self.search(moments, deadline, context)?;
            (searches_left, is_exact) = (searches_left - 1, is_exact && ended);
            Ok(records.found().cloned().collect())
        };
        let records = search(&evidence.whole)?;
        let mut errors = vec![0.0; records.len()];
        for fold in &evidence.folds {
            let (own, regression) = (search(&fold.train)?, Regression::of_fold(fold, self.intercept));
            for (error, record) in errors.iter_mut().zip(&records) {
                let fitting = own.partition_point(|own| own.columns.len() <= record.columns.len());
                let terms: Vec<usize> =
                    own[fitting - 1].columns.iter().flat_map(|&j| spans[j].clone()).collect();
                *error += regression.attempt(0..0, &terms, context)?.0;
            }
        }
        let unit = Scaling::of(&evidence.whole, self.intercept).target_unit();
        let subset = |(Record { mut columns, rank, rss, .. }, error): (Record, f64)| {
            columns.sort_unstable();
            Subset {
                columns,
                trial: Trial { rank, rss: rss * unit, cv_error: error / evidence.held_out_weight() },
            }
        };
        Ok(BestSubsets { subsets: records.into_iter().zip(errors).map(subset).collect(), is_exact })
    }

    /// Stacks are searched in rounds of fixed work, and share records and nodes only between
    /// rounds. So the course of a search, and who wins a tie, do not depend on the threads.
    fn search(
        &self,
        moments: &Moments,
        deadline: Deadline,
        context: &Context,
    ) -> Result<(Records<'_>, bool)> {
        let gram = Scaling::of(moments, self.intercept).training(moments);
        let (n_terms, largest) = (gram.n_terms(), self.largest_size.min(self.widths.len()));
        let stack_bytes: f64 =
            (0..=largest).map(|kept| 16.0 * (n_terms.saturating_sub(kept) as f64).powi(2)).sum();
        ensure_memory(stack_bytes, &format!("a search of {n_terms} terms with max_features={largest}"))?;
        let mut records = Records::new(&self.prices, largest);
        records.offer(&[], &[], 0, 1.0);
        let mut stacks = vec![Vec::new(); ((STACKS_BYTES / stack_bytes) as usize).clamp(1, MOST_STACKS)];
        stacks[0].push(Node::root(gram, &self.widths, largest));

        // The first descent finds a good subset of every size, so it is made whatever the time.
        for depth in 0..largest {
            if stacks[0].last().is_some_and(|node| node.n_kept() == depth) {
                explore(&mut stacks[0], &mut records, 1, context)?;
            }
        }
        while stacks.iter().any(|stack| !stack.is_empty()) {
            if deadline.has_passed() {
                return Ok((records, false));
            }
            let round = context.map(stacks.iter_mut().filter(|stack| !stack.is_empty()), |stack| {
                let mut own = records.clone();
                explore(stack, &mut own, ROUND_WORK, context).map(|()| own)
            })?;
            for record in round.iter().flat_map(Records::found) {
                records.offer(&record.columns, &[], record.rank, record.rss);
            }
            share_out(&mut stacks);
            context.advance(1);
        }
        Ok((records, true))
    }
}

fn explore(stack: &mut Vec<Node>, records: &mut Records, mut work: usize, context: &Context) -> Result<()> {
    vectorised(
        #[inline(always)]
        || {
            while work > 0
                && let Some(node) = stack.pop()
            {
                context.check()?;
                work = work.saturating_sub(node.work());
                node.visit(records, stack, context)?;
            }
            Ok(())
        },
    )
}

/// Gives each empty stack the node nearest the root of the tallest one.
fn share_out(stacks: &mut [Vec<Node>]) {
    for idle in 0..stacks.len() {
        if stacks[idle].is_empty()
            && let Some(tallest) = stacks.iter_mut().max_by_key(|stack| stack.len())
            && tallest.len() > 1
        {
            let node = tallest.remove(0);
            stacks[idle].push(node);
        }
    }
}
