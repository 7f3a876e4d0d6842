//! The branch and bound that every question shares.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::grid::{Grid, Region};
use super::sum::Branch;
use crate::Result;
use crate::runtime::{Context, Deadline};

/// A search that would need more than this for its open regions ends as if out of time.
const MOST_BYTES: usize = 1 << 29;

#[derive(Debug, Clone, Copy)]
pub struct Budget<'a> {
    pub context: &'a Context,
    deadline: Deadline,
}

impl<'a> Budget<'a> {
    pub fn new(seconds: Option<f64>, context: &'a Context) -> Self {
        Self { context, deadline: Deadline::after(seconds) }
    }

    pub(super) fn is_spent(&self) -> Result<bool> {
        self.context.check()?;
        Ok(self.deadline.has_passed())
    }
}

/// Something to maximise over a grid.
pub(super) trait Problem<'a> {
    /// What a region's bound must exceed to be worth a search.
    fn to_beat(&self) -> f64;

    /// Tries points of the region, and may narrow it. Unless that settles it, returns its bound and
    /// a test that some of its points pass and some fail; those that pass look the better.
    fn examine(&mut self, region: &mut Region) -> Result<Option<(f64, Branch<'a>)>>;
}

struct OpenRegion(f64, Region);

impl Ord for OpenRegion {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for OpenRegion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OpenRegion {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OpenRegion {}

/// Takes the open region of highest bound and dives from it, which both tightens the bound and
/// finds points. Returns the highest bound still open, or `None` when the search is complete.
pub(super) fn search<'a>(grid: &Grid, problem: &mut impl Problem<'a>, budget: Budget) -> Result<Option<f64>> {
    let whole = grid.whole();
    let most_open = MOST_BYTES / (8 * whole.len() + 64);
    let mut open = BinaryHeap::from([OpenRegion(f64::INFINITY, whole)]);
    while let Some(OpenRegion(mut bound, mut region)) = open.pop()
        && bound > problem.to_beat()
    {
        while let Some((own, (column, condition))) = problem.examine(&mut region)?
            && own > problem.to_beat()
        {
            bound = bound.min(own);
            let mut rest = region.clone();
            grid.narrow(&mut rest, column, condition, false);
            grid.narrow(&mut region, column, condition, true);
            open.push(OpenRegion(bound, rest));
            if budget.is_spent()? || open.len() > most_open {
                return Ok(open.peek().map(|highest| highest.0));
            }
        }
    }
    Ok(None)
}
