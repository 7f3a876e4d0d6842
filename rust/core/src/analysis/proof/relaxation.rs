//! The least that raising a sum of curves can cost, if columns could take a share of a move.

use super::grid::{Grid, Point};
use super::sum::{Branch, Sum};

pub(super) struct Relaxed {
    /// On top of the starting point's cost.
    pub cost: f64,
    /// With the one partial move made whole, so that the curves rise by enough.
    pub point: Point,
    /// Parts the two ends of that move.
    pub partial: Option<Branch<'static>>,
}

struct Move {
    column: usize,
    to: u32,
    cost: f64,
    gain: f64,
}

/// The linear relaxation of a multiple-choice knapsack: the moves along each column's convex hull
/// of gain against cost, the best bargains first. `start` is the region's cheapest point.
pub(super) fn relax(
    sum: &Sum,
    (grid, region): (&Grid, &[u64]),
    costs: &[Vec<f64>],
    start: &[u32],
    mut rise: f64,
) -> Option<Relaxed> {
    let mut relaxed = Relaxed { cost: 0.0, point: start.to_vec(), partial: None };
    if rise <= 0.0 {
        return Some(relaxed);
    }
    let mut moves = Vec::new();
    for (column, curve) in sum.curves.iter().enumerate().filter(|(_, curve)| !curve.is_empty()) {
        let between = |from: u32, to: u32| {
            let [cost, gain] =
                [&costs[column], curve].map(|values| values[to as usize] - values[from as usize]);
            Move { column, to, cost, gain }
        };
        let mut higher: Vec<u32> =
            grid.positions(region, column).filter(|&to| between(start[column], to).gain > 0.0).collect();
        higher.sort_by(|&a, &b| costs[column][a as usize].total_cmp(&costs[column][b as usize]));
        let mut hull = vec![start[column]];
        for to in higher {
            if between(hull[hull.len() - 1], to).gain <= 0.0 {
                continue;
            }
            while let [.., from, middle] = hull[..]
                && between(from, middle).price() >= between(middle, to).price()
            {
                hull.pop();
            }
            hull.push(to);
        }
        moves.extend(hull.windows(2).map(|ends| between(ends[0], ends[1])));
    }
    moves.sort_by(|a, b| a.price().total_cmp(&b.price()));
    for Move { column, to, cost, gain } in moves {
        let from = std::mem::replace(&mut relaxed.point[column], to);
        relaxed.cost += cost * (rise / gain).min(1.0);
        if gain >= rise {
            relaxed.partial = Some((column, grid.parting(column, to, from)));
            return Some(relaxed);
        }
        rise -= gain;
    }
    None
}

impl Move {
    fn price(&self) -> f64 {
        self.cost / self.gain
    }
}
