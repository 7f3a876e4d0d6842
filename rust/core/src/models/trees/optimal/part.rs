//! The points that reach a node.

use std::sync::OnceLock;

use super::lists::Lists;
use super::measure::{Cost, Measure};
use super::problem::{Problem, SizeLimit};

/// A set of points. Its lists are built only if bounds and the cache cannot answer for it.
pub struct Part<'a, M: Measure> {
    pub key: u128,
    /// A loss that every tree has.
    pub floor: Cost,
    pub slack: Cost,
    pub size: f64,
    pub n_points: usize,
    sums: M::Sums<1>,
    problem: &'a Problem<M>,
    parent: &'a Lists,
    /// The parent's cut and whether this is its left side, unless this is all of the parent.
    side: Option<(usize, bool)>,
    lists: OnceLock<Lists>,
}

impl<'a, M: Measure> Part<'a, M> {
    pub fn whole(problem: &'a Problem<M>, lists: &'a Lists) -> Self {
        Self::new(problem, lists.points(), lists, None)
    }

    fn new(
        problem: &'a Problem<M>,
        points: impl ExactSizeIterator<Item = usize>,
        parent: &'a Lists,
        side: Option<(usize, bool)>,
    ) -> Self {
        let (mut key, mut floor, mut slack, mut size) = (0u128, 0, 0, 0.0);
        let (n_points, mut sums) = (points.len(), problem.measure.zeros());
        for point in points {
            key = key.wrapping_add(problem.keys[point]);
            floor += problem.floors[point];
            slack += problem.slacks[point];
            size += problem.sizes[point];
            problem.measure.add(&mut sums, point, &[1.0]);
        }
        Self { key, floor, slack, size, n_points, sums, problem, parent, side, lists: OnceLock::new() }
    }

    /// The loss as one leaf.
    pub fn loss(&self) -> Cost {
        self.problem.measure.loss::<1>(|statistic, _| self.sums.as_ref()[statistic][0])[0] as Cost
    }

    pub fn lists(&self) -> &Lists {
        let Some((cut, is_left)) = self.side else { return self.parent };
        self.lists.get_or_init(|| {
            let goes_left = self.parent.rule(self.problem, cut);
            self.parent.filtered(&self.problem.slacks, |point| goes_left(point) == is_left)
        })
    }

    /// The left and right sides of a cut.
    pub fn sides(&self, cut: usize) -> [Part<'_, M>; 2] {
        let (problem, parent) = (self.problem, self.lists());
        let points = parent.left_of(cut).iter().map(|entry| entry.point());
        let left = Part::new(problem, points, parent, Some((cut, true)));
        let mut sums = self.sums.clone();
        sums.as_mut().iter_mut().zip(left.sums.as_ref()).for_each(|([sum], [part])| *sum -= part);
        let right = Part {
            key: self.key.wrapping_sub(left.key),
            floor: self.floor - left.floor,
            slack: self.slack - left.slack,
            size: self.size - left.size,
            n_points: self.n_points - left.n_points,
            sums,
            problem,
            parent,
            side: Some((cut, false)),
            lists: OnceLock::new(),
        };
        [left, right]
    }

    /// The first cut with the least loss as a stump, and that loss.
    pub fn best_stump(&self, limit: SizeLimit) -> Option<(Cost, usize)> {
        let (measure, lists) = (&self.problem.measure, self.lists());
        let best_in = |list| {
            let (mut below, mut start) = (measure.zeros::<1>(), 0);
            let priced = lists.allowed_cuts(list, limit).map(|cut| {
                let end = lists.position(cut);
                for entry in &lists.entries(list)[std::mem::replace(&mut start, end)..end] {
                    measure.add(&mut below, entry.point(), &[1.0]);
                }
                let [left] = measure.loss(|at, _| below.as_ref()[at][0]);
                let [right] = measure.loss(|at, _| self.sums.as_ref()[at][0] - below.as_ref()[at][0]);
                ((left + right) as Cost, cut)
            });
            priced.min()
        };
        lists.lists().iter().filter_map(best_in).min()
    }
}
