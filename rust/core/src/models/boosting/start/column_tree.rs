//! One column's effects, approximated by a small tree that splits on that column alone.

use std::ops::Range;

use crate::data::bins::Edges;
use crate::models::boosting::BoostingParams;
use crate::models::boosting::grower::add_split;
use crate::models::boosting::rows::{Cut, TreeUpdate};
use crate::models::boosting::split::LeftBins;
use crate::predictor::tree::Tree;
use crate::solve::splits::criterion::{Criterion, SquaredError, Sums, beats, order_levels};

const MOST_DEPTH: usize = 5;

pub struct ColumnTree<'a> {
    pub params: &'a BoostingParams,
    pub column: usize,
    /// Of all columns.
    pub edges: &'a [Edges],
    /// Both by bin.
    pub effects: &'a [f64],
    pub weights: &'a [f64],
    /// The weighted squared error of the effects that a split must remove.
    pub least_gain: f64,
}

impl ColumnTree<'_> {
    /// A tree without splits adds nothing.
    pub fn grow(&self) -> (Tree, TreeUpdate) {
        let bins = self.ordered_bins();
        let (mut tree, mut update) = (Tree::new(1), TreeUpdate { cuts: Vec::new(), steps: Vec::new() });
        // Each node's places in `bins`, and its depth. The tree and the cuts number nodes alike.
        let mut nodes: Vec<(Range<usize>, usize)> = vec![(0..bins.len(), 0)];
        while let node = update.steps.len()
            && let Some((places, depth)) = nodes.get(node).cloned()
        {
            let own = &bins[places.clone()];
            let Sums { weight, sum } = self.sums(own);
            let value = if node == 0 { 0.0 } else { sum / weight };
            tree.set_leaf(node, weight, &[value]);
            update.steps.push(value);
            if depth < MOST_DEPTH
                && let Some(n_left) = self.best_split(own)
            {
                let cut = self.cut(node, &own[..n_left], &own[n_left..]);
                add_split(&mut tree, node, &cut, self.edges);
                update.cuts.push(cut);
                let middle = places.start + n_left;
                nodes.extend([(places.start..middle, depth + 1), (middle..places.end, depth + 1)]);
            }
        }
        (tree, update)
    }

    /// Those that hold rows. Labels are sorted by their effects. A numeric column's bin of missing
    /// values comes last, and only if it is worth a split.
    fn ordered_bins(&self) -> Vec<u32> {
        let mut bins =
            Vec::from_iter((0..self.weights.len() as u32).filter(|&bin| self.weights[bin as usize] > 0.0));
        if let Edges::Levels(_) = self.edges[self.column] {
            // In single precision, so that equal effects keep their order whatever the rounding.
            let effect = |bin: u32| Sums { weight: 1.0, sum: f64::from(self.effects[bin as usize] as f32) };
            order_levels(&mut bins, 0.0, &mut Vec::new(), effect);
        } else if self.ends_with_missing_number(&bins) {
            let (present, missing) = bins.split_at(bins.len() - 1);
            if self.gain(self.sums(present), self.sums(missing), 0.0).is_none() {
                bins.pop();
            }
        }
        bins
    }

    fn ends_with_missing_number(&self, bins: &[u32]) -> bool {
        matches!(self.edges[self.column], Edges::Thresholds(_))
            && bins.last() == Some(&(self.edges[self.column].missing_bin() as u32))
    }

    fn sums(&self, bins: &[u32]) -> Sums {
        bins.iter().map(|&bin| bin as usize).fold(Sums::default(), |sums, bin| {
            sums + Sums { weight: self.weights[bin], sum: self.weights[bin] * self.effects[bin] }
        })
    }

    /// None unless the split is allowed.
    fn gain(&self, left: Sums, right: Sums, direction: f64) -> Option<f64> {
        let has_rows = left.weight.min(right.weight) >= self.params.min_leaf_weight * (1.0 - 1e-9);
        let rise = right.sum / right.weight - left.sum / left.weight;
        Some(SquaredError::default().gain(left, right))
            .filter(|&gain| has_rows && direction * rise >= 0.0 && gain > self.least_gain)
    }

    /// How many of `bins` go left.
    fn best_split(&self, bins: &[u32]) -> Option<usize> {
        if self.ends_with_missing_number(bins) {
            return Some(bins.len() - 1).filter(|&n_present| n_present > 0);
        }
        let (total, direction) = (self.sums(bins), f64::from(self.params.directions[self.column]));
        let (mut left, mut best) = (Sums::default(), None::<(f64, usize)>);
        for n_left in 1..bins.len() {
            left += self.sums(&bins[n_left - 1..n_left]);
            if let Some(gain) = self.gain(left, total - left, direction)
                && best.is_none_or(|(most, _)| beats(gain, most))
            {
                best = Some((gain, n_left));
            }
        }
        best.map(|(_, n_left)| n_left)
    }

    /// Bins on neither side, such as an unseen label's, go towards the average effect, which is 0.
    fn cut(&self, node: usize, left: &[u32], right: &[u32]) -> Cut {
        let missing = self.edges[self.column].missing_bin() as u32;
        let distance = |bins: &[u32]| {
            let present = bins.iter().filter(|&&bin| bin != missing);
            present.map(|&bin| self.effects[bin as usize].abs()).fold(f64::MAX, f64::min)
        };
        let others_left = !beats(distance(left), distance(right));
        let missing_left = left.contains(&missing) || (others_left && !right.contains(&missing));
        let left_bins = match self.edges[self.column] {
            Edges::Thresholds(_) => LeftBins::Through(right[0] as usize - 1),
            Edges::Levels(_) => {
                let listed = if others_left { right } else { left };
                let listed = listed.iter().copied().filter(|&level| level != missing).collect();
                LeftBins::Levels { listed, are_left: !others_left }
            }
        };
        Cut { node, column: self.column, left_bins, missing_left }
    }
}
