//! Growing an exact tree.
//!
//! A node is one span of each sorted list in which its rows differ. A split partitions each list stably and
//! numbers each child's rows from 0, so the memory that a node touches shrinks with the node.

use std::ops::Range;
use std::sync::Mutex;

use super::lists::{List, Ordered, is_constant};
use super::search::{Candidate, Cut, NodeRows, Search, better};
use super::sides::{RIGHT, mark_sides, partition, renumber};
use super::sorted::{Entry, rank, row};
use crate::Result;
use crate::data::{Kind, Sample, Table, between};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::Context;
use crate::solve::splits::criterion::Sums;
use crate::solve::splits::cuts::Totals;
use crate::solve::splits::frontier::Frontier;
use crate::solve::splits::levels::is_larger;
use crate::solve::splits::task::{Limits, ScaledRow, Task, Units, has_whole_weights};

/// A node of at most this many cells fits in a core's cache, and one thread grows all below it.
const SUBTREE_CELLS: usize = 1 << 17;
/// In a larger node, the cells of one task.
const TASK_CELLS: usize = 1 << 15;
/// Searching a list at all costs as much as so many of its cells.
const LIST_CELLS: usize = 8;
/// Fractions of a node's loss, and of its weight, that rounding can make or hide.
const ROUNDED_GAIN: f64 = 1e-14;
const ROUNDED_WEIGHT: f64 = 1e-13;

/// Grows a tree on the rows that have weight. `lists` hold those rows, numbered in their order.
pub fn grow(sample: Sample, lists: Vec<List>, task: Task, limits: Limits, context: &Context) -> Result<Tree> {
    let plan = Plan::new(sample, task, limits, context);
    let case = |row| plan.units.case(sample, row);
    let cases = (0..sample.n_rows()).filter(|&row| sample.weights.get(row) > 0.0).map(case).collect();
    let mut grower = Grower::new(&plan, cases, lists, context);
    let (rows, mut frontier) = (0..grower.cases.len(), Frontier::new(limits));
    grower.open(&[(0, rows)], &grower.whole_spans(), 0, &mut frontier)?;
    let is_small = |node: &OpenLeaf| {
        limits.max_leaf_nodes.is_none()
            && node.spans.iter().map(|span| span.len as usize).sum::<usize>() <= SUBTREE_CELLS
    };
    let small = grower.expand(frontier, is_small)?;
    let subtrees = context.map(small, |node| Ok((node.node, grower.grow_apart(node)?)))?;
    for (node, subtree) in subtrees {
        grower.tree.graft(node, &subtree, |_| true);
    }
    grower.tree.scale_values(plan.units.target);
    Ok(grower.tree)
}

struct Plan<'a> {
    table: &'a Table<'a>,
    task: Task,
    limits: Limits,
    /// Sizes are weights, not numbers of rows.
    weighs_sizes: bool,
    units: Units,
    /// For cancellation and progress, also where a subtree runs serially.
    job: &'a Context,
}

impl<'a> Plan<'a> {
    fn new(sample: Sample<'a>, task: Task, limits: Limits, job: &'a Context) -> Self {
        Self {
            table: sample.table,
            task,
            limits,
            weighs_sizes: sample.weights.0.is_some_and(|weights| weights.iter().any(|&weight| weight > 1.0))
                && has_whole_weights(sample),
            units: Units::of(sample, task),
            job,
        }
    }
}

/// A node's part of one list.
#[derive(Clone, Copy)]
struct Span {
    list: u32,
    start: u32,
    len: u32,
}

impl Span {
    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

/// A leaf with the split that it would take.
struct OpenLeaf {
    node: usize,
    rows: Range<usize>,
    spans: Vec<Span>,
    depth: u32,
    split: Candidate,
}

/// One thread's scratch space.
struct Scratch {
    searches: [Search; 2],
    right: Vec<Entry>,
}

struct Grower<'a> {
    plan: &'a Plan<'a>,
    context: &'a Context,
    tree: Tree,
    lists: Vec<List>,
    cases: Vec<ScaledRow>,
    sums: Vec<Sums>,
    outputs: Vec<u32>,
    /// For each row of the node being split.
    moves: Vec<u32>,
    right_cases: Vec<ScaledRow>,
    scratch: Mutex<Vec<Scratch>>,
}

impl<'a> Grower<'a> {
    fn new(plan: &'a Plan, cases: Vec<ScaledRow>, lists: Vec<List>, context: &'a Context) -> Self {
        let (n_rows, n_outputs) = (cases.len(), plan.task.n_outputs());
        Self {
            plan,
            context,
            tree: Tree::new(n_outputs),
            lists,
            cases,
            sums: vec![Sums::default(); n_rows],
            outputs: vec![0; if n_outputs > 1 { n_rows } else { 0 }],
            moves: Vec::new(),
            right_cases: Vec::new(),
            scratch: Mutex::default(),
        }
    }

    fn whole_spans(&self) -> Vec<Span> {
        (0..)
            .zip(&self.lists)
            .map(|(at, list)| Span { list: at, start: 0, len: list.entries.len() as u32 })
            .collect()
    }

    /// Splits nodes until none is left, and returns those that `defers` set aside.
    fn expand(
        &mut self,
        mut frontier: Frontier<OpenLeaf>,
        defers: impl Fn(&OpenLeaf) -> bool,
    ) -> Result<Vec<OpenLeaf>> {
        let mut deferred = Vec::new();
        while let Some(node) = frontier.pop(self.tree.n_leaves()) {
            match defers(&node) {
                true => deferred.push(node),
                false => self.split(node, &mut frontier)?,
            }
        }
        Ok(deferred)
    }

    /// The whole subtree of a node, grown on a compact copy of its rows.
    fn grow_apart(&self, node: OpenLeaf) -> Result<Tree> {
        let (serial, rows) = (Context::serial(), node.rows.clone());
        let copy = |span: &Span| {
            let list = &self.lists[span.list as usize];
            List { entries: list.entries[span.range()].to_vec(), ..*list }
        };
        let lists = node.spans.iter().map(copy).collect();
        let mut grower = Grower::new(self.plan, self.cases[rows.clone()].to_vec(), lists, &serial);
        let mut frontier = Frontier::new(self.plan.limits);
        grower.split(
            OpenLeaf { node: 0, rows: 0..rows.len(), spans: grower.whole_spans(), ..node },
            &mut frontier,
        )?;
        grower.expand(frontier, |_| false)?;
        self.plan.job.advance(rows.len());
        Ok(grower.tree)
    }

    fn split(
        &mut self,
        OpenLeaf { node, rows, spans, depth, split }: OpenLeaf,
        frontier: &mut Frontier<OpenLeaf>,
    ) -> Result<()> {
        self.plan.job.check()?;
        let span = spans[spans.partition_point(|span| self.lists[span.list as usize].column < split.column)];
        let (list, cases) = (&self.lists[span.list as usize], &mut self.cases[rows.clone()]);
        let (entries, moves) = (&list.entries[span.range()], &mut self.moves);
        moves.clear();
        let (test, missing_left) = match &split.cut {
            Cut::Levels(set) => {
                moves.resize(rows.len(), RIGHT);
                entries
                    .iter()
                    .filter(|&&entry| set.goes_left(rank(entry)))
                    .for_each(|&entry| moves[row(entry)] = 0);
                (Test::InLevels(&set.words), Some(set.missing_left))
            }
            &Cut::After { position, missing_left } => {
                let list = Ordered::new(entries, list.rank_after_zeros, rows.len());
                mark_sides(list, position, missing_left, moves);
                let column = self.plan.table.column(split.column);
                let cell =
                    |at| list.entry(at).map_or(0.0, |entry| column.get(cases[row(entry)].row as usize));
                let (below, above) = (cell(position), cell(position + 1));
                let threshold = if above.is_nan() { f64::INFINITY } else { between(below, above) };
                (Test::Below(threshold), (!list.missing.is_empty()).then_some(missing_left))
            }
        };
        let middle = renumber(cases, &mut self.moves, &mut self.right_cases);
        let weight = |cases: &[ScaledRow]| cases.iter().map(|case| case.weight).sum();
        let missing_left = missing_left.unwrap_or_else(|| is_larger(weight(&cases[..middle]), weight(cases)));
        let (left, middle) = (self.tree.split(node, split.column, test, missing_left), rows.start + middle);
        self.open(&[(left, rows.start..middle), (left + 1, middle..rows.end)], &spans, depth + 1, frontier)
    }

    /// Makes leaves of the root or of two new children, and queues those that can be split. The
    /// parent's `spans` are partitioned here, so that each is searched while it is in the cache.
    fn open(
        &mut self,
        nodes: &[(usize, Range<usize>)],
        spans: &[Span],
        depth: u32,
        frontier: &mut Frontier<OpenLeaf>,
    ) -> Result<()> {
        let totals =
            [0, 1].map(|i| nodes.get(i).and_then(|(node, rows)| self.make_leaf(*node, rows.clone(), depth)));
        if totals.iter().all(Option::is_none) {
            return Ok(());
        }
        let plan = self.plan;
        let least_rows = if plan.weighs_sizes { 1 } else { plan.limits.min_samples_leaf.max(1) as usize };
        let searched = || {
            let sides = totals.iter().zip(nodes).enumerate();
            sides.filter_map(|(side, (totals, (_, rows)))| Some((side, totals.as_ref()?, rows.clone())))
        };
        let found = self.context.map(tasks(spans, &mut self.lists), |(spans, lists)| {
            let pool = || self.scratch.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let spare = pool().pop();
            let mut scratch = spare
                .unwrap_or_else(|| Scratch { searches: [plan.task; 2].map(Search::new), right: Vec::new() });
            searched().for_each(|(side, totals, _)| scratch.searches[side].start(totals));
            let mut kept = totals
                .each_ref()
                .map(|totals| Vec::with_capacity(totals.as_ref().map_or(0, |_| spans.len())));
            for &span in spans {
                let list = &mut lists[(span.list - spans[0].list) as usize];
                let n_left = match nodes {
                    [_, (_, right)] => partition(
                        &mut list.entries[span.range()],
                        &self.moves,
                        right.len(),
                        &mut scratch.right,
                    ),
                    _ => span.len,
                };
                let parts = [
                    Span { len: n_left, ..span },
                    Span { start: span.start + n_left, len: span.len - n_left, ..span },
                ];
                for (side, _, rows) in searched() {
                    let (entries, search) = (&list.entries[parts[side].range()], &mut scratch.searches[side]);
                    // A constant list stays so in every node below.
                    if is_constant(entries, rows.len()) {
                        continue;
                    }
                    kept[side].push(parts[side]);
                    let outputs = self.outputs.get(rows.clone()).unwrap_or_default();
                    let node = NodeRows { sums: &self.sums[rows.clone()], outputs, least_rows };
                    match plan.table.column(list.column).kind() {
                        Kind::Levels(n_levels) => search.scan_levels(list.column, n_levels, entries, node),
                        Kind::Ordered => search.scan_thresholds(
                            list.column,
                            Ordered::new(entries, list.rank_after_zeros, rows.len()),
                            node,
                        ),
                    }
                }
            }
            let best = scratch.searches.each_mut().map(Search::finish);
            pool().push(scratch);
            Ok((best, kept))
        })?;
        let all = found.into_iter().reduce(|([a, b], mut kept), ([c, d], more)| {
            kept.iter_mut().zip(more).for_each(|(kept, more)| kept.extend(more));
            ([better(a, c), better(b, d)], kept)
        });
        let (best, kept) = all.unwrap_or_default();
        for ((split, spans), (node, rows)) in best.into_iter().zip(kept).zip(nodes) {
            if let Some(split) = split {
                frontier.push(split.gain, OpenLeaf { node: *node, rows: rows.clone(), spans, depth, split });
            }
        }
        Ok(())
    }

    /// Sets a leaf's values. If it may be split, this also prepares its rows and gives its totals.
    fn make_leaf(&mut self, node: usize, rows: Range<usize>, depth: u32) -> Option<Totals> {
        let (plan, cases) = (self.plan, &self.cases[rows.clone()]);
        let (first, n_outputs) = (cases[0].target, plan.task.n_outputs());
        let (mut weight, mut excess, mut is_pure) = (0.0, 0.0, true);
        for case in cases {
            weight += case.weight;
            excess += case.weight * (case.target - first);
            is_pure &= case.target == first;
        }
        // Numbers are centred in each node, so that no level of the target hides its differences.
        let centre = if plan.task.n_classes == 0 { first + excess / weight } else { 0.0 };
        let (mut totals, mut scale) = (vec![0.0; n_outputs], weight);
        let sums = &mut self.sums[rows.clone()];
        if n_outputs == 1 {
            let (mut total, mut squares) = (0.0, 0.0);
            for (sums, case) in sums.iter_mut().zip(cases) {
                *sums = Sums { weight: case.weight, sum: case.weight * (case.target - centre) };
                total += sums.sum;
                squares += sums.sum * (case.target - centre);
            }
            (totals[0], scale) = (total, squares);
        } else {
            for ((sums, output), case) in sums.iter_mut().zip(&mut self.outputs[rows.clone()]).zip(cases) {
                (*sums, *output) = (Sums { weight: case.weight, sum: case.weight }, case.target as u32);
                totals[case.target as usize] += case.weight;
            }
        }
        let (cover, values) =
            (weight * plan.units.weight, totals.iter().map(|total| centre + total / weight));
        self.tree.set_leaf(node, cover, &values.collect::<Vec<_>>());
        let (size, least_weight) = match plan.weighs_sizes {
            true => (cover, plan.limits.min_samples_leaf as f64 / plan.units.weight),
            false => (rows.len() as f64, 0.0),
        };
        (!is_pure && plan.limits.allows_split(size, depth)).then(|| Totals {
            weight,
            sums: totals,
            least_weight: least_weight.max(ROUNDED_WEIGHT * weight),
            least_gain: (ROUNDED_GAIN * scale).max(f64::MIN_POSITIVE),
        })
    }
}

/// Runs of `spans` that are worth a task, each with the lists from its first to its last.
fn tasks<'a>(
    mut spans: &'a [Span],
    mut lists: &'a mut [List],
) -> impl Iterator<Item = (&'a [Span], &'a mut [List])> {
    let mut n_passed = 0;
    std::iter::from_fn(move || {
        let (first, mut cells) = (spans.first()?.list as usize, 0);
        let fills = |span: &Span| {
            cells += span.len as usize + LIST_CELLS;
            cells >= TASK_CELLS
        };
        let run = spans.split_off(..spans.iter().position(fills).map_or(spans.len(), |last| last + 1))?;
        let (start, end) = (n_passed, run.last()?.list as usize + 1);
        n_passed = end;
        Some((run, &mut lists.split_off_mut(..end - start)?[first - start..]))
    })
}
