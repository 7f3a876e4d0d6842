//! Trees as the search holds them, and what it knows of a subproblem.

use std::sync::Arc;

use super::measure::Cost;

#[derive(Debug, Clone)]
pub enum Shape {
    Leaf,
    /// The best single split, which is looked up only if it is in the final tree.
    Stump,
    Split(Arc<Split>),
}

#[derive(Debug)]
pub struct Split {
    pub cut: usize,
    pub sides: [Solution; 2],
}

/// A tree for some set of points. Its cost is its loss plus the penalty of its leaves.
#[derive(Debug, Clone)]
pub struct Solution {
    pub cost: Cost,
    pub shape: Shape,
}

impl Solution {
    pub fn leaf(loss: Cost, penalty: Cost) -> Self {
        Self { cost: loss + penalty, shape: Shape::Leaf }
    }

    /// The better of a leaf and a stump with these losses.
    pub fn shallow(as_leaf: Cost, as_stump: Cost, penalty: Cost) -> Self {
        match as_stump + penalty < as_leaf {
            true => Self { cost: as_stump + 2 * penalty, shape: Shape::Stump },
            false => Self::leaf(as_leaf, penalty),
        }
    }

    pub fn split(cut: usize, sides: [Self; 2]) -> Self {
        Self { cost: sides[0].cost + sides[1].cost, shape: Shape::Split(Arc::new(Split { cut, sides })) }
    }
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub best: Solution,
    /// No tree costs less.
    pub lower: Cost,
    /// Whether `best` is optimal and also wins every tie: the shallowest, then the first cut. That
    /// makes it the same tree whatever the order of the work.
    pub is_settled: bool,
}

impl Outcome {
    pub fn settled(best: Solution) -> Self {
        Self { lower: best.cost, best, is_settled: true }
    }

    pub fn open(best: Solution, lower: Cost) -> Self {
        Self { lower: lower.min(best.cost), best, is_settled: false }
    }
}
