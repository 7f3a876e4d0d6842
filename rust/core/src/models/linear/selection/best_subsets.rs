//! The best subset of every size, by branch and bound.

use std::time::Instant;

use serde::Deserialize;

use super::branch::{Incumbents, Node};
use super::candidates::Candidates;
use super::gram::{Gram, Limits, MANY_TERMS, Scaling};
use super::spans;
use super::stepwise::{Regression, SubsetFit};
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
    /// A column that needs others, or is needed, cannot be searched apart from them.
    pub fn may_absorb(&self) -> bool {
        self.intercept && self.needs.iter().all(Vec::is_empty)
    }

    /// With an absorbed column, each search is made without it and with it.
    pub fn run(&self, candidates: &Candidates, context: &Context) -> Result<BestSubsets> {
        let Candidates { moments, widths, absorbed } = candidates;
        let (spans, start) = (moments.spans(widths)?, Instant::now());
        ensure!(
            !self.penalties.is_empty() && self.penalties.is_sorted(),
            "penalties must not fall with the rank"
        );
        let sides = Vec::from_iter([None].into_iter().chain(absorbed.iter().map(Some)));
        let (mut searches_left, mut is_exact) = ((moments.folds.len() + 1) * sides.len(), true);
        // Of all rows, or of a fold's training rows. Each subset has the error on that fold's other rows.
        let mut search = |fold: Option<usize>| -> Result<Vec<Subset>> {
            let mut found = Vec::new();
            for side in &sides {
                let seconds = self.time_limit.map(|limit| limit - start.elapsed().as_secs_f64());
                let deadline = Deadline::after(seconds.map(|seconds| seconds / searches_left as f64));
                searches_left -= 1;
                let n_absorbed = side.map_or(0, |side| side.ranks[fold.map_or(0, |fold| fold + 1)]);
                if side.is_some()
                    && (self.largest_size == 0 || !(1..self.penalties.len()).contains(&n_absorbed))
                {
                    continue;
                }
                let own = Self {
                    widths: widths.clone(),
                    needs: self.needs.clone(),
                    penalties: self.penalties[n_absorbed..].to_vec(),
                    largest_size: self.largest_size - usize::from(side.is_some()),
                    ..*self
                };
                let moments = side.map_or(moments, |side| &side.moments);
                let fold = fold.map(|fold| &moments.folds[fold]);
                let train = fold.map_or(&moments.whole, |fold| &fold.train);
                let (incumbents, ended) = own.search(train, Limits { context, deadline })?;
                is_exact &= ended;
                let unit = Scaling::of(train, self.intercept).target_unit();
                let regression = fold.map(|fold| Regression::of_fold(fold, self.intercept));
                for incumbent in incumbents.found() {
                    let terms = Vec::from_iter(incumbent.columns.iter().flat_map(|&j| spans[j].clone()));
                    let cv_error =
                        regression.as_ref().map_or(Ok(0.0), |fit| fit.held_out_error(&terms, context))?;
                    let mut columns =
                        Vec::from_iter(incumbent.columns.iter().copied().chain(side.map(|side| side.column)));
                    columns.sort_unstable();
                    let fit =
                        SubsetFit { rank: incumbent.rank + n_absorbed, rss: incumbent.rss * unit, cv_error };
                    found.push(Subset { columns, fit });
                }
            }
            let cost = |subset: &Subset| subset.fit.rss * self.penalties[subset.fit.rank];
            found.sort_by(|a, b| a.columns.len().cmp(&b.columns.len()).then(cost(a).total_cmp(&cost(b))));
            found.dedup_by_key(|subset| subset.columns.len());
            Ok(found)
        };
        let mut subsets = search(None)?;
        for fold in 0..moments.folds.len() {
            let own = search(Some(fold))?;
            for subset in &mut subsets {
                let fitting = own.partition_point(|own| own.columns.len() <= subset.columns.len());
                subset.fit.cv_error += own[fitting - 1].fit.cv_error;
            }
        }
        subsets.iter_mut().for_each(|subset| subset.fit.cv_error /= moments.held_out_weight());
        Ok(BestSubsets { subsets, is_exact })
    }

    /// Stacks are searched in rounds of fixed work, and share incumbents and nodes only between
    /// rounds. So the order of the search, and how ties are broken, do not depend on the number of threads.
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
    let outcome = vectorised!(|| {
        while work > 0
            && let Some(node) = stack.pop()
        {
            work = work.saturating_sub(node.work());
            node.visit(incumbents, stack, limits)?;
        }
        Ok(())
    });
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
