//! Quick ways to a cheap point that meets the goals, which give a search its first cost to beat.

use super::grid::Point;
use super::search::Budget;
use super::sum::Sum;
use crate::Result;

/// Points whose sums must each reach a floor, and what their positions cost.
pub(super) struct Target<'a> {
    pub floors: Vec<(Sum, f64)>,
    pub costs: &'a [Vec<f64>],
}

impl Target<'_> {
    pub fn cost(&self, point: &[u32]) -> f64 {
        self.costs.iter().zip(point).map(|(costs, &position)| costs[position as usize]).sum()
    }

    /// 0 for a point that meets every goal.
    pub fn shortfall(&self, point: &[u32]) -> f64 {
        self.floors.iter().map(|(sum, floor)| (floor - sum.at(point)).max(0.0)).sum()
    }

    /// Makes the one-column move that gains most for its cost, until the goals are met or none gains.
    pub fn approach(&self, mut point: Point, budget: Budget) -> Result<Point> {
        let mut shortfall = self.shortfall(&point);
        while shortfall > 0.0 {
            let mut best = (0.0, None);
            for (column, costs) in self.costs.iter().enumerate() {
                let from = point[column];
                for (to, cost) in costs.iter().enumerate() {
                    if budget.is_spent()? {
                        point[column] = from;
                        return Ok(point);
                    }
                    point[column] = to as u32;
                    let left = self.shortfall(&point);
                    let bargain = (shortfall - left) / (cost - costs[from as usize]).max(1e-6);
                    best = if bargain > best.0 { (bargain, Some((column, to as u32, left))) } else { best };
                }
                point[column] = from;
            }
            let Some((column, to, left)) = best.1 else { break };
            (point[column], shortfall) = (to, left);
        }
        Ok(point)
    }

    /// Takes back as much of each column's move as the goals allow.
    pub fn trim(&self, point: &mut [u32], budget: Budget) -> Result<()> {
        for (column, costs) in self.costs.iter().enumerate() {
            let mut kept = point[column];
            for (to, &cost) in costs.iter().enumerate() {
                if cost < costs[kept as usize] && !budget.is_spent()? {
                    point[column] = to as u32;
                    kept = if self.shortfall(point) == 0.0 { to as u32 } else { kept };
                }
            }
            point[column] = kept;
        }
        Ok(())
    }
}
