//! What a booster asks of its rows, wherever they are.
//!
//! A tree's nodes are numbered as the rows meet them: the root is 0, and cut k makes 2k + 1 and
//! 2k + 2. Every call lists all cuts of the present tree so far.

use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::histogram::{Histogram, Layout};
use super::split::LeftBins;
use crate::Result;
use crate::data::bins::Edges;
use crate::runtime::Context;
use crate::solve::boosting_loss::{BoostingLoss, TargetScale};

pub trait Rows<'a>: Send + 'a {
    /// That of the histograms which the rows fill.
    fn layout(&self) -> Arc<Layout>;

    /// How many threads can share a call.
    fn width(&self) -> usize;

    /// Rows that share these scores, to grow the trees of other outputs at the same time, if that pays.
    fn twin(&self) -> Option<Box<dyn Rows<'a>>> {
        None
    }

    /// Passes over a tree that a twin grows.
    fn skip_tree(&mut self) {}

    /// Whether a call costs so much that it should also serve the splits that may come next.
    fn is_remote(&self) -> bool;

    /// Begins a tree for `output`, and sums the rows of its root if that is wanted.
    fn start(&mut self, output: usize, root: Option<&mut Histogram>, context: &Context) -> Result<Totals>;

    /// Fills the histogram of each wanted node.
    fn sum(&mut self, cuts: &[Cut], wanted: &mut [(usize, Histogram)], context: &Context) -> Result<()>;

    /// For each group of nodes, a quantile of the residuals of the rows that it learns from.
    fn quantiles(
        &mut self,
        cuts: &[Cut],
        groups: &[Vec<usize>],
        level: f64,
        context: &Context,
    ) -> Result<Vec<f64>>;

    /// The residuals of the held-out rows, or else of the training rows, at the present scores.
    fn all_residuals(&mut self, held_out: bool, context: &Context) -> Result<Residuals>;

    /// Ends the tree, and adds it to the scores.
    fn add(&mut self, update: TreeUpdate, context: &Context) -> Result<()>;
}

pub type Residuals = Vec<(f64, f64)>;

/// What rows must know of the model that they train.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowParams {
    pub loss: BoostingLoss,
    pub units: TargetScale,
    /// The scores before the first tree.
    pub base: Vec<f64>,
    pub row_share: f64,
    pub seed: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cut {
    pub node: usize,
    pub column: usize,
    pub left_bins: LeftBins,
    pub missing_left: bool,
}

impl Cut {
    /// A flag for each bin, and for at least every byte.
    pub fn goes_left(&self, edges: &[Edges]) -> Vec<bool> {
        let edges = &edges[self.column];
        let mut flags = vec![false; edges.n_bins().max(256)];
        match &self.left_bins {
            LeftBins::Through(last) => flags[..=*last].fill(true),
            LeftBins::Levels { listed, are_left } => {
                flags.fill(!are_left);
                listed.iter().for_each(|&level| flags[level as usize] = *are_left);
            }
        }
        flags[edges.missing_bin()] = self.missing_left;
        flags
    }
}

/// A finished tree, as rows follow it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TreeUpdate {
    pub cuts: Vec<Cut>,
    /// What each node that is not cut adds to its rows' scores.
    pub steps: Vec<f64>,
}

/// Weighted sums over rows at their present scores. Pairs are of training rows and held-out ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    /// Beyond that of perfect predictions.
    pub losses: [f64; 2],
    pub weights: [f64; 2],
    pub squared_slopes: f64,
    pub curvature: f64,
}

impl Totals {
    pub const SIZE: usize = 6;

    pub fn to_array(self) -> [f64; Self::SIZE] {
        let Self { losses, weights, squared_slopes, curvature } = self;
        [losses[0], losses[1], weights[0], weights[1], squared_slopes, curvature]
    }

    pub fn from_array([a, b, c, d, squared_slopes, curvature]: [f64; Self::SIZE]) -> Self {
        Self { losses: [a, b], weights: [c, d], squared_slopes, curvature }
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (ours, theirs) = (self.to_array(), other.to_array());
        Self::from_array(std::array::from_fn(|at| ours[at] + theirs[at]))
    }
}
