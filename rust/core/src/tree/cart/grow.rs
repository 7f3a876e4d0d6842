//! Growing an exact tree.
//!
//! A node is one range in every column's sorted list. A split partitions each list stably and
//! numbers each child's rows from 0, so the memory that a node touches shrinks with the node.

use std::ops::Range;
use std::sync::Mutex;

use super::search::{Candidate, Cut, NodeRows, Search, better, count_present, is_constant};
use super::sorted::{Entry, rank, row, with_row};
use crate::Result;
use crate::data::between;
use crate::data::{Sample, Table};
use crate::runtime::{Context, chunks};
use crate::tree::criterion::Sums;
use crate::tree::cuts::{BLOCK, Totals};
use crate::tree::frontier::Frontier;
use crate::tree::levels::is_larger;
use crate::tree::task::{Case, Limits, Task, Units, has_whole_weights};
use crate::tree::{Test, Tree};

/// A node of at most this many cells fits in a core's cache, and one thread grows all below it.
const SUBTREE_CELLS: usize = 1 << 17;
/// In a larger node, the cells of one task.
const TASK_CELLS: usize = 1 << 15;
const RIGHT: u32 = 1 << 31;
/// Fractions of a node's loss, and of its weight, that rounding can make or hide.
const ROUNDED_GAIN: f64 = 1e-14;
const ROUNDED_WEIGHT: f64 = 1e-13;

/// Grows a tree on the rows that have weight. `lists` hold those rows, numbered in their order.
pub fn grow(
    sample: Sample,
    lists: Vec<Vec<Entry>>,
    task: Task,
    limits: Limits,
    context: &Context,
) -> Result<Tree> {
    let plan = Plan::new(sample, task, limits, context);
    let case = |row| plan.units.case(sample, row);
    let cases = (0..sample.n_rows()).filter(|&row| sample.weights.get(row) > 0.0).map(case).collect();
    let mut grower = Grower::new(&plan, cases, lists, context);
    let (rows, mut frontier) = (0..grower.cases.len(), Frontier::new(limits));
    grower.open(&[(0, rows)], 0, &mut frontier)?;
    let is_small = |node: &Open| {
        limits.max_leaf_nodes.is_none() && node.rows.len() * plan.table.n_columns() <= SUBTREE_CELLS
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

/// A leaf with the split that it would take.
struct Open {
    node: usize,
    rows: Range<usize>,
    depth: u32,
    split: Candidate,
}

/// One thread's scratch space.
struct Tools {
    searches: [Search; 2],
    right: Vec<Entry>,
}

struct Grower<'a> {
    plan: &'a Plan<'a>,
    context: &'a Context,
    tree: Tree,
    lists: Vec<Vec<Entry>>,
    cases: Vec<Case>,
    sums: Vec<Sums>,
    outputs: Vec<u32>,
    /// For each row of the node being split, its number in its child, with the flag `RIGHT`.
    moves: Vec<u32>,
    right_cases: Vec<Case>,
    tools: Mutex<Vec<Tools>>,
}

impl<'a> Grower<'a> {
    fn new(plan: &'a Plan, cases: Vec<Case>, lists: Vec<Vec<Entry>>, context: &'a Context) -> Self {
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
            tools: Mutex::default(),
        }
    }

    /// Splits nodes until none is left, and returns those that `defers` set aside.
    fn expand(&mut self, mut frontier: Frontier<Open>, defers: impl Fn(&Open) -> bool) -> Result<Vec<Open>> {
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
    fn grow_apart(&self, node: Open) -> Result<Tree> {
        let (serial, rows) = (Context::serial(), node.rows.clone());
        let lists = self.lists.iter().map(|list| list[rows.clone()].to_vec()).collect();
        let mut grower = Grower::new(self.plan, self.cases[rows.clone()].to_vec(), lists, &serial);
        let mut frontier = Frontier::new(self.plan.limits);
        grower.split(Open { node: 0, rows: 0..rows.len(), ..node }, &mut frontier)?;
        grower.expand(frontier, |_| false)?;
        self.plan.job.advance(rows.len());
        Ok(grower.tree)
    }

    fn split(
        &mut self,
        Open { node, rows, depth, split }: Open,
        frontier: &mut Frontier<Open>,
    ) -> Result<()> {
        self.plan.job.check()?;
        let list = &self.lists[split.column][rows.clone()];
        let (cases, n_present) = (&mut self.cases[rows.clone()], count_present(list));
        self.moves.clear();
        self.moves.resize(rows.len(), RIGHT);
        let mut send_left = |entry: &Entry| self.moves[row(*entry)] = 0;
        let (test, missing_left) = match &split.cut {
            Cut::Levels(set) => {
                list.iter().filter(|&&entry| set.goes_left(rank(entry))).for_each(send_left);
                (Test::InLevels(&set.words), Some(set.missing_left))
            }
            &Cut::After { position, missing_left } => {
                list[..=position].iter().for_each(&mut send_left);
                if missing_left {
                    list[n_present..].iter().for_each(send_left);
                }
                let column = self.plan.table.column(split.column);
                let [below, above] =
                    [position, position + 1].map(|at| column.get(cases[row(list[at])].row as usize));
                let threshold = if above.is_nan() { f64::INFINITY } else { between(below, above) };
                (Test::Below(threshold), (n_present < list.len()).then_some(missing_left))
            }
        };
        let middle = renumber(cases, &mut self.moves, &mut self.right_cases);
        let weight = |cases: &[Case]| cases.iter().map(|case| case.weight).sum();
        let missing_left = missing_left.unwrap_or_else(|| is_larger(weight(&cases[..middle]), weight(cases)));
        let (left, middle) = (self.tree.split(node, split.column, test, missing_left), rows.start + middle);
        self.open(&[(left, rows.start..middle), (left + 1, middle..rows.end)], depth + 1, frontier)
    }

    /// Makes leaves of the root or of two new children, and queues those that can be split. The
    /// children's lists are partitioned here, so that each is searched while it is in the cache.
    fn open(
        &mut self,
        nodes: &[(usize, Range<usize>)],
        depth: u32,
        frontier: &mut Frontier<Open>,
    ) -> Result<()> {
        let totals =
            [0, 1].map(|i| nodes.get(i).and_then(|(node, rows)| self.make_leaf(*node, rows.clone(), depth)));
        if totals.iter().all(Option::is_none) {
            return Ok(());
        }
        let (plan, all) = (self.plan, nodes[0].1.start..nodes[nodes.len() - 1].1.end);
        let least_rows = if plan.weighs_sizes { 1 } else { plan.limits.min_samples_leaf.max(1) as usize };
        let searched = || {
            let sides = totals.iter().zip(nodes).enumerate();
            sides.filter_map(|(side, (totals, (_, rows)))| Some((side, totals.as_ref()?, rows.clone())))
        };
        let width = TASK_CELLS.div_ceil(all.len());
        let found = self.context.map(self.lists.chunks_mut(width).enumerate(), |(group, lists)| {
            let pool = || self.tools.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let spare = pool().pop();
            let mut tools = spare
                .unwrap_or_else(|| Tools { searches: [plan.task; 2].map(Search::new), right: Vec::new() });
            searched().for_each(|(side, totals, _)| tools.searches[side].start(totals));
            for (list, column) in lists.iter_mut().zip(group * width..) {
                // A constant list stays so in every node below, and nothing reads its rows again.
                if is_constant(&list[all.clone()]) {
                    continue;
                }
                if nodes.len() == 2 {
                    partition(&mut list[all.clone()], &self.moves, nodes[1].1.len(), &mut tools.right);
                }
                for (side, _, rows) in searched() {
                    let outputs = self.outputs.get(rows.clone()).unwrap_or_default();
                    let node = NodeRows { sums: &self.sums[rows.clone()], outputs, least_rows };
                    tools.searches[side].scan(column, plan.table.column(column).kind(), &list[rows], node);
                }
            }
            let found = tools.searches.each_mut().map(Search::finish);
            pool().push(tools);
            Ok(found)
        })?;
        let best = found.into_iter().fold([None, None], |[a, b], [c, d]| [better(a, c), better(b, d)]);
        for (split, (node, rows)) in
            best.into_iter().zip(nodes).filter_map(|(split, node)| Some((split?, node)))
        {
            frontier.push(split.gain, Open { node: *node, rows: rows.clone(), depth, split });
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

/// Partitions the cases by the flags in `moves`, adds each one's new number, and counts the left.
fn renumber(cases: &mut [Case], moves: &mut [u32], right: &mut Vec<Case>) -> usize {
    if right.len() < cases.len() {
        right.resize(cases.len(), cases[0]);
    }
    let mut n_right = 0;
    for (i, to) in moves.iter_mut().enumerate() {
        let (case, is_right) = (cases[i], *to == RIGHT);
        (cases[i - n_right], right[n_right]) = (case, case);
        *to |= std::hint::select_unpredictable(is_right, n_right, i - n_right) as u32;
        n_right += usize::from(is_right);
    }
    let n_left = cases.len() - n_right;
    cases[n_left..].copy_from_slice(&right[..n_right]);
    n_left
}

#[inline(never)]
fn partition(list: &mut [Entry], moves: &[u32], n_right: usize, right: &mut Vec<Entry>) {
    if right.len() <= n_right {
        right.resize(n_right + 1, 0);
    }
    let (right, mut moved) = (&mut right[..=n_right], 0);
    for block in chunks(0..list.len(), BLOCK) {
        // Looking rows up before any is moved lets the processor wait for many at once.
        list[block.clone()].iter_mut().for_each(|entry| *entry = with_row(*entry, moves[row(*entry)]));
        for i in block {
            let (entry, is_right) = (list[i], list[i] as u32 >= RIGHT);
            (list[i - moved], right[moved]) = (entry, entry ^ u64::from(RIGHT));
            moved += usize::from(is_right);
        }
    }
    let n_left = list.len() - n_right;
    list[n_left..].copy_from_slice(&right[..n_right]);
}
