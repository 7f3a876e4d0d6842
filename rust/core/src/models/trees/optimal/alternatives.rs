//! The trees that are nearly as good as a given one.
//!
//! Trees that test the same columns at the same places differ only in their thresholds or sets of
//! levels, so only the best of them is listed. The search for optimal subtrees supplies the bounds.

use std::collections::BTreeMap;

use super::cache::Cache;
use super::clock::Clock;
use super::lists::Lists;
use super::measure::{Cost, Errors, Measure, Squares};
use super::part::Part;
use super::problem::{Merged, Problem};
use super::search::Search;
use super::solution::Solution;
use super::splits::Coded;
use super::{Params, candidates, check, convert, share_memory};
use crate::Result;
use crate::data::Sample;
use crate::predictor::tree::Tree;
use crate::runtime::Context;

/// Stands for a leaf in a [`Structure`].
const LEAF: usize = usize::MAX;

/// The column of each node, with every split before its left and then its right side.
type Structure = Vec<usize>;

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub reference: &'a Tree,
    /// The share by which an objective may exceed the reference's.
    pub tolerance: f64,
    pub max_models: usize,
}

#[derive(Debug)]
pub struct Alternatives {
    /// Each with its error rate or RSS/TSS, by their objective.
    pub trees: Vec<(Tree, f64)>,
    /// Whether no tree was left out, for lack of time or room.
    pub is_complete: bool,
    pub is_finished: bool,
}

pub fn alternatives(
    sample: Sample,
    params: &Params,
    request: Request,
    context: &Context,
) -> Result<Alternatives> {
    check(sample, params)?;
    let clock = Clock::start(params.time_limit.map(|limit| limit - params.time_spent), context);
    let columns = candidates::around(request.reference, sample, params, context)?;
    match params.task.n_classes {
        0 => alternatives_by::<Squares>(sample, params, request, columns, &clock, context),
        _ => alternatives_by::<Errors>(sample, params, request, columns, &clock, context),
    }
}

fn alternatives_by<M: Measure>(
    sample: Sample,
    params: &Params,
    request: Request,
    columns: Vec<Coded>,
    clock: &Clock,
    context: &Context,
) -> Result<Alternatives> {
    let merged = Merged::new::<M>(sample, &columns, context)?;
    let (threads, cache_bytes) = share_memory(&columns, merged.n_points(), params, context)?;
    let problem = Problem::<M>::new(sample, columns, merged, params, context)?;
    let lists = Lists::of_all(&problem, context)?;
    let root = Part::whole(&problem, &lists);
    let write = |solution: &Solution| convert::to_tree(&problem, &root, sample, params.task, solution);
    let start = convert::from_tree(&problem, &root, sample, request.reference, 0);
    let (tree, loss) = write(&start);
    let objective = loss + params.leaf_penalty * tree.n_leaves() as f64;
    let allowance = (request.tolerance * objective + 1e-10).min(1e3) * problem.measure.scale();
    let search = Search { problem: &problem, cache: Cache::new(cache_bytes), clock, context, threads };
    let mut enumerator =
        Enumerator { search: &search, masks: search.masks(), most: request.max_models, overflowed: false };
    let found = enumerator.list(&root, params.max_depth, start.cost + (allowance as Cost).min(1 << 60));
    context.check()?;
    let is_finished = !clock.has_cut_short();
    Ok(Alternatives {
        trees: context.map(&found, |(_, solution)| Ok(write(solution)))?,
        is_complete: is_finished && !enumerator.overflowed,
        is_finished,
    })
}

struct Enumerator<'a, M> {
    search: &'a Search<'a, M>,
    masks: Vec<u32>,
    most: usize,
    overflowed: bool,
}

impl<M: Measure> Enumerator<'_, M> {
    /// The best tree of each structure that costs at most `budget`, from the cheapest.
    fn list(&mut self, part: &Part<M>, depth: usize, mut budget: Cost) -> Vec<(Structure, Solution)> {
        let problem = self.search.problem;
        let (leaf, mut found) = (Solution::leaf(part.loss(), problem.penalty), BTreeMap::new());
        if leaf.cost <= budget {
            found.insert(vec![LEAF], leaf);
        }
        if depth == 0 || part.floor + 2 * problem.penalty > budget || part.loss() <= part.floor {
            return Vec::from_iter(found);
        }
        let lists = part.lists();
        let cuts = lists.lists().iter().flat_map(|list| {
            lists.allowed_cuts(list, problem.size_limit()).map(|cut| (problem.axes[list.axis].column, cut))
        });
        for (column, cut) in cuts {
            if self.search.clock.has_stopped() {
                break;
            }
            let sides = part.sides(cut);
            let least = sides[1].floor + problem.penalty;
            let left = self.search.lower_bound(&sides[0], depth - 1, budget + 1 - least, &mut self.masks);
            if left + least > budget {
                continue;
            }
            let right = self.search.lower_bound(&sides[1], depth - 1, budget + 1 - left, &mut self.masks);
            if left + right > budget {
                continue;
            }
            let lefts = self.list(&sides[0], depth - 1, budget - right);
            let rights = self.list(&sides[1], depth - 1, budget - left);
            for (left_structure, left) in &lefts {
                for (right_structure, right) in &rights {
                    if left.cost + right.cost > budget {
                        break;
                    }
                    let structure = [&[column][..], left_structure, right_structure].concat();
                    let n_leaves = structure.len().div_ceil(2) as Cost;
                    // A split must gain something, or every tree could be padded with useless ones.
                    if left.cost + right.cost - n_leaves * problem.penalty + M::LEAST_PENALTY >= part.loss()
                        || found.get(&structure).is_some_and(|rival| rival.cost <= left.cost + right.cost)
                    {
                        continue;
                    }
                    found.insert(structure, Solution::split(cut, [left.clone(), right.clone()]));
                    if found.len() > self.most.saturating_mul(2) {
                        let kept = self.cheapest(std::mem::take(&mut found));
                        budget = kept[kept.len() - 1].1.cost - 1;
                        found.extend(kept);
                    }
                }
            }
        }
        self.cheapest(found)
    }

    fn cheapest(&mut self, found: BTreeMap<Structure, Solution>) -> Vec<(Structure, Solution)> {
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(structure, solution)| (solution.cost, structure.len()));
        self.overflowed |= found.len() > self.most;
        found.truncate(self.most.max(1));
        found
    }
}
