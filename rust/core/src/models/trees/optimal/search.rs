//! Dynamic programming over sets of points, with bounds.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::cache::Cache;
use super::clock::Clock;
use super::frontier::{CutBounds, Frontier, Incumbent, Probe};
use super::lists::Lists;
use super::measure::{Cost, Measure, UNBOUNDED};
use super::part::Part;
use super::problem::{Problem, SizeLimit};
use super::solution::{Outcome, Shape, Solution};
use super::stumps::{Batch, LANES, Losses};
use crate::runtime::Context;

/// The tasks of each thread between two synchronisations: enough that waiting for the last one costs little.
const TASKS_PER_ROUND: usize = 16;

/// Which tree is asked for.
#[derive(Debug, Clone, Copy)]
struct Goal {
    depth: usize,
    /// Only a cost below this is of use.
    ceiling: Cost,
    /// Whether the least leaf size applies. With it, fewer points can cost more, so the bounds
    /// between neighbouring cuts come from searches without it.
    is_limited: bool,
    /// Whether the node's cuts are shared among threads.
    is_shared: bool,
}

/// A thread's room for the masks of a [`Batch`].
type Masks = [u32];

pub struct Search<'a, M> {
    pub problem: &'a Problem<M>,
    pub cache: Cache,
    pub clock: &'a Clock<'a>,
    pub context: &'a Context,
    /// Fewer than the context has, if memory is short.
    pub threads: usize,
}

fn lock(incumbent: &Mutex<Incumbent>) -> MutexGuard<'_, Incumbent> {
    incumbent.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<M: Measure> Search<'_, M> {
    /// The best tree within `depth`, or `start` if none beats it.
    ///
    /// Shallow searches first improve the bottom of `start` and grow rivals to it. They cost
    /// little beside the full search, and are what a search that runs out of time returns.
    pub fn run(&self, root: &Part<M>, start: Solution, depth: usize) -> Outcome {
        let mut best = start;
        for reach in 2..depth {
            if best.cost <= self.least(root, reach + 1) || self.clock.has_stopped() {
                break;
            }
            best = self.improve(root, best, depth, reach);
            let rival = self.improve(root, self.solve_shared(root, reach, UNBOUNDED).best, depth, reach);
            if rival.cost <= best.cost {
                best = rival;
            }
        }
        let last = self.solve_shared(root, depth, best.cost);
        Outcome::open(if last.best.cost < best.cost { last.best } else { best }, last.lower)
    }

    /// Replaces the bottom `reach` levels of a tree, and its higher leaves, by optimal subtrees.
    fn improve(&self, part: &Part<M>, mut tree: Solution, depth: usize, reach: usize) -> Solution {
        if depth <= reach || !matches!(tree.shape, Shape::Split(_)) {
            let found = self.solve_shared(part, depth.min(reach), tree.cost).best;
            if found.cost < tree.cost {
                tree = found;
            }
        }
        match &tree.shape {
            Shape::Split(split) if depth > reach && !self.clock.has_stopped() => {
                let sides = part.sides(split.cut);
                let improved =
                    |side: usize| self.improve(&sides[side], split.sides[side].clone(), depth - 1, reach);
                Solution::split(split.cut, [0, 1].map(improved))
            }
            _ => tree,
        }
    }

    fn solve_shared(&self, part: &Part<M>, depth: usize, ceiling: Cost) -> Outcome {
        let goal = Goal { depth, ceiling, is_limited: self.problem.least_size.is_some(), is_shared: true };
        self.solve(part, goal, &mut self.masks())
    }

    /// The least cost of a tree within `depth`, or else a bound on it that reaches `ceiling`.
    pub fn lower_bound(&self, part: &Part<M>, depth: usize, ceiling: Cost, masks: &mut Masks) -> Cost {
        let goal = Goal { depth, ceiling, is_limited: self.problem.least_size.is_some(), is_shared: false };
        self.solve(part, goal, masks).lower
    }

    pub fn masks(&self) -> Vec<u32> {
        vec![0; self.problem.examples.len()]
    }

    /// The least cost of a tree with so many leaves.
    fn least(&self, part: &Part<M>, n_leaves: usize) -> Cost {
        part.floor + n_leaves as Cost * self.problem.penalty
    }

    fn size_limit(&self, is_limited: bool) -> SizeLimit<'_> {
        self.problem.size_limit().filter(|_| is_limited)
    }

    fn key(part: &Part<M>, goal: Goal) -> u128 {
        part.key ^ u128::from(goal.is_limited)
    }

    /// What is known of a part without a search.
    fn cached(&self, part: &Part<M>, goal: Goal) -> Outcome {
        let leaf = Solution::leaf(part.loss(), self.problem.penalty);
        let is_too_small = self.size_limit(goal.is_limited).is_some_and(|(_, least)| part.size < 2.0 * least);
        if goal.depth == 0 || leaf.cost <= self.least(part, 2) || is_too_small {
            return Outcome::settled(leaf);
        }
        let cached = self.cache.get(Self::key(part, goal), goal.depth);
        cached.unwrap_or_else(|| Outcome::open(leaf, self.least(part, 2)))
    }

    /// The outcome is settled, or its lower bound reaches the ceiling, or the clock has stopped.
    fn solve(&self, part: &Part<M>, goal: Goal, masks: &mut Masks) -> Outcome {
        self.solve_from(part, goal, self.cached(part, goal), masks)
    }

    fn solve_from(&self, part: &Part<M>, goal: Goal, known: Outcome, masks: &mut Masks) -> Outcome {
        if known.is_settled || known.lower >= goal.ceiling {
            return known;
        }
        let mut outcome = match goal.depth {
            1 => self.one_split(part, goal, masks),
            _ => self.deepen(part, goal, known.lower, masks),
        };
        outcome.lower = outcome.lower.max(known.lower).min(outcome.best.cost);
        if goal.depth > 1 && !self.clock.has_cut_short() {
            self.cache.put(Self::key(part, goal), goal.depth, &outcome);
        }
        outcome
    }

    fn one_split(&self, part: &Part<M>, goal: Goal, masks: &mut Masks) -> Outcome {
        let (leaf, penalty) = (Solution::leaf(part.loss(), self.problem.penalty), self.problem.penalty);
        if self.clock.has_cut_short() {
            return Outcome::open(leaf, 0);
        }
        if part.lists().n_cuts() == 0 {
            return Outcome::settled(leaf);
        }
        match self.stumps(&Batch::new(part.lists(), &[], masks, self.clock), goal.is_limited) {
            Some(losses) => Outcome::settled(Solution::shallow(part.loss(), losses.split[1][0], penalty)),
            None => Outcome::open(leaf, 0),
        }
    }

    fn stumps(&self, batch: &Batch, is_limited: bool) -> Option<Losses> {
        let losses = match self.size_limit(is_limited) {
            None => self.problem.measure.stumps(batch),
            limit => batch.by_sums(&self.problem.measure, limit),
        };
        (!self.clock.has_cut_short()).then_some(losses)
    }

    /// Finds the best tree that is one level shallower, then tries to beat it.
    fn deepen(&self, part: &Part<M>, goal: Goal, lower: Cost, masks: &mut Masks) -> Outcome {
        let of_full_depth = self.least(part, goal.depth + 1);
        let exceeds_ceiling = of_full_depth >= goal.ceiling;
        let ceiling = if exceeds_ceiling { goal.ceiling } else { UNBOUNDED };
        let shallow = Goal { depth: goal.depth - 1, ceiling, ..goal };
        let shallower = self.solve(part, shallow, masks);
        if shallower.is_settled && (shallower.best.cost <= of_full_depth || part.n_points <= goal.depth) {
            return shallower;
        }
        if exceeds_ceiling || self.clock.has_stopped() {
            return Outcome::open(shallower.best, shallower.lower.min(of_full_depth));
        }
        let unsplit = match goal.is_limited {
            true => self.solve(part, Goal { is_limited: false, ..shallow }, masks).lower,
            false => shallower.lower,
        };
        let (lists, least) = (part.lists(), of_full_depth.max(lower));
        let mut frontier = Frontier::new(lists.slacks(), least);
        let before = CutBounds { left: self.problem.penalty, right: unsplit, slack: 0 };
        let after = CutBounds { left: unsplit, right: self.problem.penalty, slack: part.slack };
        for list in lists.lists() {
            frontier.add(lists.allowed_cuts(list, self.size_limit(goal.is_limited)), before, after);
        }
        let incumbent = Mutex::new(Incumbent::new(shallower.best, goal.ceiling));
        self.try_cuts(&mut frontier, part, goal, &incumbent, masks);
        let Incumbent { best, rejected, .. } = incumbent.into_inner().unwrap_or_else(PoisonError::into_inner);
        match !self.clock.has_cut_short() && (best.cost < goal.ceiling || best.cost < rejected) {
            true => Outcome::settled(best),
            false => Outcome::open(best, rejected.min(frontier.lower()).max(least.min(shallower.lower))),
        }
    }

    /// Tries cuts until none is left that could win, or the clock stops.
    fn try_cuts(
        &self,
        frontier: &mut Frontier,
        part: &Part<M>,
        goal: Goal,
        incumbent: &Mutex<Incumbent>,
        masks: &mut Masks,
    ) {
        let threads = if goal.is_shared { self.threads } else { 1 };
        let per_task = if goal.depth == 2 { LANES } else { 1 };
        let tasks = if threads > 1 && goal.depth > 2 { threads * TASKS_PER_ROUND } else { threads };
        let task = |probes: &mut [Probe], masks: &mut Masks| match goal.depth {
            2 => self.try_batch(part.lists(), probes, goal, incumbent, masks),
            _ => self.try_cut(part, &mut probes[0], goal, incumbent, masks),
        };
        let (mut probes, mut n_open) = (Vec::new(), part.lists().n_cuts());
        if goal.is_shared {
            self.context.plan(n_open);
        }
        loop {
            frontier.take(&mut lock(incumbent), threads * per_task, tasks * per_task, &mut probes);
            if probes.len() <= per_task && !probes.is_empty() {
                task(&mut probes, masks);
            } else if !probes.is_empty() {
                // Each thread takes the next task, so that the most promising go first.
                let queue = Mutex::new(probes.chunks_mut(per_task));
                let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
                let work = |_| {
                    let masks = &mut self.masks();
                    std::iter::from_fn(next).for_each(|probes| task(probes, masks));
                    Ok(())
                };
                if self.context.map(0..threads, work).is_err() {
                    // Cancelled, so no result will be read.
                    return;
                }
            }
            frontier.record(&probes);
            if goal.is_shared {
                let earlier = std::mem::replace(&mut n_open, frontier.n_open_cuts());
                self.context.advance(earlier - n_open);
            }
            if probes.is_empty() || self.clock.has_stopped() {
                return;
            }
        }
    }

    /// Tries cuts at depth two, where each side is a leaf or a stump.
    fn try_batch(
        &self,
        lists: &Lists,
        probes: &mut [Probe],
        goal: Goal,
        incumbent: &Mutex<Incumbent>,
        masks: &mut Masks,
    ) {
        let mut order: [usize; LANES] = std::array::from_fn(|lane| lane);
        let order = &mut order[..probes.len()];
        order.sort_unstable_by_key(|&at| probes[at].cut);
        let cuts: [usize; LANES] =
            std::array::from_fn(|lane| order.get(lane).map_or(0, |&at| probes[at].cut));
        let batch = Batch::new(lists, &cuts[..probes.len()], masks, self.clock);
        let sides = |losses: &Losses, lane: usize| {
            [0, 1].map(|side| {
                Solution::shallow(losses.leaf[side][lane], losses.split[side][lane], self.problem.penalty)
            })
        };
        let mut losses = self.stumps(&batch, false);
        if let Some(losses) = &losses {
            for (lane, &at) in order.iter().enumerate() {
                probes[at].bounds = sides(losses, lane).map(|side| side.cost);
            }
        }
        if goal.is_limited {
            let could_win =
                |probe: &Probe| probe.bounds[0] + probe.bounds[1] < lock(incumbent).limit(probe.cut);
            losses = if probes.iter().any(could_win) { self.stumps(&batch, true) } else { None };
        }
        let mut incumbent = lock(incumbent);
        for (lane, probe) in order.iter().map(|&at| probes[at]).enumerate() {
            match &losses {
                Some(losses) => incumbent.offer(probe.cut, sides(losses, lane)),
                None => incumbent.reject(probe.bounds[0] + probe.bounds[1]),
            }
        }
    }

    fn try_cut(
        &self,
        part: &Part<M>,
        probe: &mut Probe,
        goal: Goal,
        incumbent: &Mutex<Incumbent>,
        masks: &mut Masks,
    ) {
        let limit = || lock(incumbent).limit(probe.cut);
        let (mut bounds, mut found) = (probe.bounds, None);
        if bounds[0] + bounds[1] < limit() && !self.clock.has_cut_short() {
            let sides = part.sides(probe.cut);
            let below = Goal { depth: goal.depth - 1, ceiling: limit(), is_shared: false, ..goal };
            if !goal.is_limited || probe.margin > 0 {
                let free = Goal { ceiling: below.ceiling + probe.margin, is_limited: false, ..below };
                found = self.solve_sides(&sides, free, &mut bounds, masks);
                probe.bounds = bounds;
            }
            if goal.is_limited {
                found = self.solve_sides(&sides, below, &mut bounds, masks);
            }
        }
        let mut incumbent = lock(incumbent);
        if !found.as_ref().is_some_and(|sides| sides[0].is_settled && sides[1].is_settled) {
            incumbent.reject(bounds[0] + bounds[1]);
        }
        if let Some(sides) = found {
            incumbent.offer(probe.cut, sides.map(|side| side.best));
        }
    }

    /// Raises `bounds` until both sides are settled or the bounds add up to the goal's ceiling.
    fn solve_sides(
        &self,
        sides: &[Part<M>; 2],
        goal: Goal,
        bounds: &mut [Cost; 2],
        masks: &mut Masks,
    ) -> Option<[Outcome; 2]> {
        let mut outcomes = [0, 1].map(|side| self.cached(&sides[side], goal));
        *bounds = [0, 1].map(|side| bounds[side].max(outcomes[side].lower));
        // The side with more to lose is the likelier to rule the cut out alone.
        let first = usize::from(sides[1].loss() > sides[0].loss());
        for side in [first, 1 - first] {
            if bounds[0] + bounds[1] >= goal.ceiling {
                return None;
            }
            let goal = Goal { ceiling: goal.ceiling - bounds[1 - side], ..goal };
            outcomes[side] = self.solve_from(&sides[side], goal, outcomes[side].clone(), masks);
            bounds[side] = bounds[side].max(outcomes[side].lower);
        }
        Some(outcomes)
    }
}
