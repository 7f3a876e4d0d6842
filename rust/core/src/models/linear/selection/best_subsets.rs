//! The best subset of every size, by branch and bound.

use std::time::Instant;

use serde::Deserialize;

use super::branch::{Incumbent, Incumbents, Node};
use super::gram::{Gram, Limits, MANY_TERMS, Scaling};
use super::stepwise::{Regression, SubsetFit};
use super::{SplitMoments, spans};
use crate::linalg::moments::Moments;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Deadline, ensure_memory};
use crate::{Error, Result, ensure};

const MOST_STACKS: usize = 32;
/// Fewer stacks are searched side by side if they could outgrow this.
const STACKS_BYTES: f64 = 5e8;
/// The work of one stack between two exchanges of incumbents: about half a millisecond.
const ROUND_WORK: usize = 250_000;

#[derive(Debug, Clone, Deserialize)]
pub struct SubsetSearch {
    /// The number of terms of each column.
    pub widths: Vec<usize>,
    /// Subsets of one size are ranked by RSS × the penalty of their rank, which never falls. A rank
    /// that has no penalty is not allowed.
    pub penalties: Vec<f64>,
    /// For each column, the others that a subset with it must have. Empty if there are none.
    #[serde(default)]
    pub needs: Vec<Vec<usize>>,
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
    pub fit: SubsetFit,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BestSubsets {
    /// By size, from 0. A size is absent if all its subsets have a column that adds nothing.
    pub subsets: Vec<Subset>,
    /// False if time ran out.
    pub is_exact: bool,
}

impl SubsetSearch {
    pub fn run(&self, moments: &SplitMoments, context: &Context) -> Result<BestSubsets> {
        let (spans, start) = (moments.spans(&self.widths)?, Instant::now());
        ensure!(
            !self.penalties.is_empty() && self.penalties.is_sorted(),
            "penalties must not fall with the rank"
        );
        let (mut searches_left, mut is_exact) = (moments.folds.len() + 1, true);
        let mut search = |moments| -> Result<Vec<Incumbent>> {
            let seconds = self.time_limit.map(|limit| limit - start.elapsed().as_secs_f64());
            let deadline = Deadline::after(seconds.map(|seconds| seconds / searches_left as f64));
            let (incumbents, ended) = self.search(moments, Limits { context, deadline })?;
            (searches_left, is_exact) = (searches_left - 1, is_exact && ended);
            Ok(incumbents.found().cloned().collect())
        };
        let incumbents = search(&moments.whole)?;
        let mut errors = vec![0.0; incumbents.len()];
        for fold in &moments.folds {
            let (own, regression) = (search(&fold.train)?, Regression::of_fold(fold, self.intercept));
            for (error, incumbent) in errors.iter_mut().zip(&incumbents) {
                let fitting = own.partition_point(|own| own.columns.len() <= incumbent.columns.len());
                let terms: Vec<usize> =
                    own[fitting - 1].columns.iter().flat_map(|&j| spans[j].clone()).collect();
                *error += regression.held_out_error(&terms, context)?;
            }
        }
        let unit = Scaling::of(&moments.whole, self.intercept).target_unit();
        let subset = |(Incumbent { mut columns, rank, rss, .. }, error): (Incumbent, f64)| {
            columns.sort_unstable();
            Subset {
                columns,
                fit: SubsetFit { rank, rss: rss * unit, cv_error: error / moments.held_out_weight() },
            }
        };
        Ok(BestSubsets { subsets: incumbents.into_iter().zip(errors).map(subset).collect(), is_exact })
    }

    /// Stacks are searched in rounds of fixed work, and share incumbents and nodes only between
    /// rounds. So the course of a search, and who wins a tie, do not depend on the threads.
    fn search(&self, moments: &Moments, limits: Limits) -> Result<(Incumbents<'_>, bool)> {
        let Limits { context, deadline } = limits;
        let gram = Scaling::of(moments, self.intercept).training(moments);
        let (n_terms, largest) = (gram.n_terms(), self.largest_size.min(self.widths.len()));
        let stack_bytes: f64 =
            (0..=largest).map(|kept| 16.0 * (n_terms.saturating_sub(kept) as f64).powi(2)).sum();
        ensure_memory(stack_bytes, &format!("a search of {n_terms} terms with max_features={largest}"))?;
        let mut incumbents = Incumbents::new(&self.penalties, &self.needs, largest);
        incumbents.update(&[], &[], 0, 1.0);
        let mut stacks = vec![Vec::new(); ((STACKS_BYTES / stack_bytes) as usize).clamp(1, MOST_STACKS)];
        if self.widths.iter().any(|&width| width >= MANY_TERMS) {
            // Time may run out within the first node, and the other columns are quick to search.
            descend(&mut vec![self.without_wide_columns(&gram, largest)], &mut incumbents, limits)?;
        }
        stacks[0].push(Node::root(gram, &self.widths, largest));
        let mut in_time = descend(&mut stacks[0], &mut incumbents, limits)?;
        while in_time && stacks.iter().any(|stack| !stack.is_empty()) {
            if deadline.has_passed() {
                return Ok((incumbents, false));
            }
            let round = context.map(stacks.iter_mut().filter(|stack| !stack.is_empty()), |stack| {
                let mut own = incumbents.clone();
                explore(stack, &mut own, ROUND_WORK, limits).map(|in_time| (own, in_time))
            })?;
            for incumbent in round.iter().flat_map(|(own, _)| own.found()) {
                incumbents.update(&incumbent.columns, &[], incumbent.rank, incumbent.rss);
            }
            in_time = round.iter().all(|&(_, in_time)| in_time);
            rebalance(&mut stacks);
            context.advance(1);
        }
        Ok((incumbents, in_time))
    }

    fn without_wide_columns(&self, gram: &Gram, largest: usize) -> Node {
        let terms = spans(self.widths.iter().copied()).filter(|span| span.len() < MANY_TERMS).flatten();
        let widths: Vec<usize> = self.widths.iter().map(|&w| if w < MANY_TERMS { w } else { 0 }).collect();
        Node::root(gram.part(terms), &widths, largest)
    }
}

/// The greedy selection, which finds a good subset of every size. False if time ran out.
fn descend(stack: &mut Vec<Node>, incumbents: &mut Incumbents, limits: Limits) -> Result<bool> {
    let mut depth = 0;
    while stack.last().is_some_and(|node| node.n_kept() == depth) {
        if !explore(stack, incumbents, 1, limits)? {
            return Ok(false);
        }
        depth += 1;
    }
    Ok(true)
}

/// False if time ran out within a node.
fn explore(
    stack: &mut Vec<Node>,
    incumbents: &mut Incumbents,
    mut work: usize,
    limits: Limits,
) -> Result<bool> {
    let outcome = vectorised(
        #[inline(always)]
        || {
            while work > 0
                && let Some(node) = stack.pop()
            {
                work = work.saturating_sub(node.work());
                node.visit(incumbents, stack, limits)?;
            }
            Ok(())
        },
    );
    match outcome {
        Err(Error::Cancelled) => limits.context.check().map(|()| false),
        ended => ended.map(|()| true),
    }
}

/// Gives each empty stack the node nearest the root of the tallest one.
fn rebalance(stacks: &mut [Vec<Node>]) {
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
