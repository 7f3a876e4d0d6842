//! The cheapest point at which every goal is met.

use super::compile::Score;
use super::grid::{Condition, Grid, Point, Region};
use super::relaxation::relax;
use super::repair::Target;
use super::search::{Budget, Problem, search};
use super::sum::{Branch, Shortfalls, Sum};
use crate::{Result, ensure};

/// A sum's bound and its value at a point add the same numbers in different orders.
const ROUNDING: f64 = 1e-13;

/// score ≥ floor.
#[derive(Debug, Clone, Copy)]
pub struct Goal<'a> {
    pub score: Score<'a>,
    pub floor: f64,
}

#[derive(Debug, Clone)]
pub struct Nearest {
    /// The cheapest that was found.
    pub point: Option<Point>,
    /// No cheaper one exists; without a point, none at all.
    pub is_proved: bool,
}

/// `costs` has each candidate's. In an ordered column they fall to their least and then rise.
pub fn nearest(goals: &[Goal], grid: &Grid, costs: &[Vec<f64>], budget: Budget) -> Result<Nearest> {
    let lengths = (0..grid.n_columns()).map(|column| grid.values(column).len());
    ensure!(lengths.eq(costs.iter().map(Vec::len)), "the costs do not match the grid");
    ensure!(costs.iter().flatten().all(|cost| cost.is_finite()), "a cost is not finite");
    let floors = goals.iter().map(|goal| Ok((goal.score.compile(grid, budget.context)?, goal.floor)));
    let target = Target { floors: floors.collect::<Result<_>>()?, costs };
    let mut minimiser = NearestSearch { target: &target, grid, budget, point: None, cost: f64::INFINITY };
    minimiser.offer(target.approach(minimiser.cheapest(&grid.whole()), budget)?)?;
    let open = search(grid, &mut minimiser, budget)?;
    Ok(Nearest { point: minimiser.point, is_proved: open.is_none() })
}

struct NearestSearch<'a> {
    target: &'a Target<'a>,
    grid: &'a Grid,
    budget: Budget<'a>,
    point: Option<Point>,
    cost: f64,
}

/// What one goal says of a region.
struct GoalBound<'a> {
    least_cost: f64,
    trial: Point,
    branch: Option<Branch<'a>>,
}

impl<'a> NearestSearch<'a> {
    fn price(&self, column: usize, position: u32) -> f64 {
        self.target.costs[column][position as usize]
    }

    fn cheapest(&self, region: &[u64]) -> Point {
        let of_column = |column| {
            let cheaper = |a: &u32, b: &u32| self.price(column, *a).total_cmp(&self.price(column, *b));
            self.grid.positions(region, column).min_by(cheaper).expect("a region is never empty")
        };
        (0..self.grid.n_columns()).map(of_column).collect()
    }

    /// Keeps the point if it meets the goals for less, and says whether it meets them.
    fn offer(&mut self, mut point: Point) -> Result<bool> {
        let meets = self.target.shortfall(&point) == 0.0;
        if meets && self.target.cost(&point) < self.cost {
            self.target.trim(&mut point, self.budget)?;
            (self.cost, self.point) = (self.target.cost(&point), Some(point));
        }
        Ok(meets)
    }

    /// Drops the positions whose move from `start` alone would use up what is `spare`.
    fn keep_affordable(&self, region: &mut Region, start: &[u32], spare: f64) {
        for (column, &from) in start.iter().enumerate() {
            let too_dear = |&to: &u32| self.price(column, to) - self.price(column, from) >= spare;
            for to in self.grid.positions(region, column).filter(too_dear).collect::<Vec<_>>() {
                let beyond = match (self.grid.is_ordered(column), to < from) {
                    (false, _) => Condition::Only(to),
                    (true, true) => Condition::Below(to + 1),
                    (true, false) => Condition::From(to),
                };
                self.grid.narrow(region, column, beyond, false);
            }
        }
    }

    /// What passing a test adds to the cost of `start`.
    fn toll(&self, region: &[u64], start: &[u32], (column, condition): Branch) -> f64 {
        let least = match condition {
            _ if condition.holds(start[column]) => return 0.0,
            Condition::Below(cut) => self.price(column, cut - 1),
            Condition::From(first) | Condition::Only(first) => self.price(column, first),
            Condition::Within(_) => {
                let passing = self.grid.positions(region, column).filter(|&to| condition.holds(to));
                passing.fold(f64::INFINITY, |least, to| least.min(self.price(column, to)))
            }
        };
        least - self.price(column, start[column])
    }

    /// Takes every tree at the best leaf that `spare` can pay for, and leaves the rest to the curves.
    fn judge(
        &self,
        (sum, floor): &'a (Sum, f64),
        region: &[u64],
        start: &[u32],
        spare: f64,
    ) -> Option<GoalBound<'a>> {
        let enter = |at: u32, spent: f64| {
            let toll = self.toll(region, start, sum.test(at));
            if toll == 0.0 {
                return Some(spent);
            }
            let earlier = sum.path(at).skip(1).filter(|&above| sum.node(above).column == sum.node(at).column);
            let paid = earlier.fold(0.0, |paid, above| self.toll(region, start, sum.test(above)).max(paid));
            Some(spent + (toll - paid).max(0.0)).filter(|&spent| spent < spare)
        };
        let mut stack = Vec::new();
        let leaves: Vec<u32> = sum
            .roots
            .iter()
            .map(|&root| sum.best_leaf(root, (self.grid, region), &mut stack, enter))
            .collect();
        let curves = start.iter().enumerate().map(|(column, &position)| sum.curve(column, position));
        let terms = curves.chain(leaves.iter().map(|&leaf| sum.node(leaf).best));
        let reached = terms.fold(sum.constant, |total, term| total + term + ROUNDING * term.abs());
        let rise = floor - reached - ROUNDING * floor.abs();
        let relaxed = relax(sum, (self.grid, region), self.target.costs, start, rise)?;
        let mut shortfalls = Shortfalls::new(self.grid.n_columns());
        if sum.at(&relaxed.point) < *floor {
            for (&root, &leaf) in sum.roots.iter().zip(&leaves) {
                shortfalls.add_tree(sum, root, leaf, &relaxed.point);
            }
        }
        Some(GoalBound {
            least_cost: relaxed.cost,
            trial: relaxed.point,
            branch: shortfalls.branch().or(relaxed.partial),
        })
    }

    /// For a goal that is missed by no more than rounding, so that no term is to blame.
    fn any_branch(&self, region: &[u64], start: &[u32]) -> Option<Branch<'a>> {
        start.iter().enumerate().find_map(|(column, &from)| {
            let matters = |(sum, _): &(Sum, f64)| !sum.curves[column].is_empty() || !sum.roots.is_empty();
            let to = self.grid.positions(region, column).find(|&to| to != from)?;
            self.target.floors.iter().any(matters).then(|| (column, self.grid.parting(column, to, from)))
        })
    }
}

impl<'a> Problem<'a> for NearestSearch<'a> {
    fn to_beat(&self) -> f64 {
        -self.cost
    }

    fn examine(&mut self, region: &mut Region) -> Result<Option<(f64, Branch<'a>)>> {
        let (target, start) = (self.target, self.cheapest(region));
        let (base, spare) = (target.cost(&start), self.cost - target.cost(&start));
        if spare <= 0.0 || self.offer(start.clone())? {
            return Ok(None);
        }
        self.keep_affordable(region, &start, spare);
        let mut hardest: Option<GoalBound> = None;
        for goal in target.floors.iter().filter(|(sum, floor)| sum.at(&start) < *floor) {
            let Some(goal_bound) = self.judge(goal, region, &start, spare) else { return Ok(None) };
            if hardest.as_ref().is_none_or(|other| goal_bound.least_cost > other.least_cost) {
                hardest = Some(goal_bound);
            }
        }
        let Some(GoalBound { least_cost, trial, branch }) = hardest else { return Ok(None) };
        self.offer(trial)?;
        Ok(branch.or_else(|| self.any_branch(region, &start)).map(|branch| (-base - least_cost, branch)))
    }
}
