//! The held-out loss of every step of a pruning sequence.

use crate::Result;
use crate::data::Sample;
use crate::models::trees::pruning::{Step, WeakestLinks};
use crate::predictor::tree::Tree;
use crate::runtime::Context;
use crate::solve::splits::criterion::{Impurity, beats};
use crate::solve::splits::task::{Task, has_whole_weights, unit_of};

/// One fold's unpruned tree, and the rows that test it.
pub struct FoldTree<'a> {
    pub tree: Tree,
    pub links: WeakestLinks,
    pub test: &'a [u32],
}

#[derive(Debug, Clone, Copy)]
pub struct Validated {
    pub loss: f64,
    /// Of the gap to the least loss, paired by row. The standard error of the loss itself is mostly
    /// the rows' own noise, which all steps share, and a rule on it prunes real splits.
    pub std_error: f64,
}

pub fn validate(
    sample: Sample,
    task: Task,
    steps: &[Step],
    fold_trees: &[FoldTree],
    context: &Context,
) -> Result<Vec<Validated>> {
    // The price that stands for a step is the geometric middle of its range.
    let middles = steps.windows(2).map(|pair| pair[0].alpha.sqrt() * pair[1].alpha.sqrt());
    let held_out = HeldOutLoss {
        sample,
        task,
        prices: middles.chain([f64::MAX]).collect(),
        loss_unit: unit_of(&[steps[steps.len() - 1].impurity]),
        weight_unit: sample.weights.0.map_or(1.0, unit_of),
    };
    let weights = || fold_trees.iter().flat_map(|fold_tree| fold_tree.test).map(|&row| held_out.weight(row));
    let weight: f64 = weights().sum();
    let n_rows = match has_whole_weights(sample) {
        true => weight * held_out.weight_unit,
        false => weight * weight / weights().map(|weight| weight * weight).sum::<f64>(),
    };
    let mut losses = held_out.totals(fold_trees, context, |_, losses| losses.to_vec())?;
    losses.iter_mut().for_each(|loss| *loss /= weight);
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    let best = held_out.prices[losses.iter().rposition(|&loss| !beats(loss, least)).unwrap_or(0)];
    let squares = held_out.totals(fold_trees, context, |path, losses| {
        let at_best = losses[path.partition_point(|&alpha| beats(alpha, best))];
        losses.iter().map(|loss| (loss - at_best).powi(2)).collect()
    })?;
    let each = losses.iter().zip(squares).map(|(loss, squares)| {
        let variance = (squares / weight - (loss - least).powi(2)).max(0.0);
        Validated {
            loss: loss * held_out.loss_unit,
            std_error: (variance / n_rows).sqrt() * held_out.loss_unit,
        }
    });
    Ok(each.collect())
}

/// The smallest tree whose loss is within so many standard errors of the least.
pub fn choose(validated: &[Validated], standard_errors: f64) -> usize {
    let least = validated.iter().fold(f64::INFINITY, |least, step| least.min(step.loss));
    validated
        .iter()
        .rposition(|step| !beats(step.loss, least + standard_errors * step.std_error))
        .unwrap_or(0)
}

struct HeldOutLoss<'a> {
    sample: Sample<'a>,
    task: Task,
    prices: Vec<f64>,
    loss_unit: f64,
    weight_unit: f64,
}

impl HeldOutLoss<'_> {
    fn weight(&self, row: u32) -> f64 {
        self.sample.weights.get(row as usize) / self.weight_unit
    }

    /// For each price, the weighted sum over test rows of a measure at the row's leaf. `measure`
    /// gives it at each node of a path, from the nodes' prices and the row's losses there.
    ///
    /// A node is a leaf over one range of prices, so one descent of a row serves every price.
    fn totals(
        &self,
        fold_trees: &[FoldTree],
        context: &Context,
        measure: impl Fn(&[f64], &[f64]) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>> {
        let changes = context.map(fold_trees, |FoldTree { tree, links, test }| {
            let (nodes, values, k) = (tree.nodes(), tree.node_values(), tree.n_outputs());
            // How the sum changes when a node becomes a leaf.
            let (mut on_pruning, mut unpruned) = (vec![0.0; nodes.len()], 0.0);
            let (mut path, mut alphas, mut losses) = (Vec::new(), Vec::new(), Vec::new());
            for &row in *test {
                context.check()?;
                self.descend(tree, row, &mut path);
                alphas.clear();
                alphas.extend(path.iter().map(|&at| links.alpha(at)));
                losses.clear();
                losses.extend(path.iter().map(|&at| self.loss(row, &values[at * k..][..k])));
                let (measures, weight) = (measure(&alphas, &losses), self.weight(row));
                path.iter()
                    .zip(measures.windows(2))
                    .for_each(|(&at, pair)| on_pruning[at] += weight * (pair[0] - pair[1]));
                unpruned += weight * measures[path.len() - 1];
            }
            let mut changes = vec![0.0; self.prices.len()];
            changes[0] = unpruned;
            for (at, change) in on_pruning.into_iter().enumerate().filter(|(_, change)| *change != 0.0) {
                changes[self.prices.partition_point(|&price| links.keeps(at, price))] += change;
            }
            Ok(changes)
        })?;
        let mut total = 0.0;
        let each = (0..self.prices.len()).map(|step| {
            total += changes.iter().map(|fold| fold[step]).sum::<f64>();
            total.max(0.0)
        });
        Ok(each.collect())
    }

    fn descend(&self, tree: &Tree, row: u32, path: &mut Vec<usize>) {
        path.clear();
        path.push(0);
        while let node = &tree.nodes()[path[path.len() - 1]]
            && !node.is_leaf()
        {
            let cell = self.sample.table.column(node.column()).get(row as usize);
            path.push(node.left() + usize::from(!tree.goes_left(node, cell)));
        }
    }

    fn loss(&self, row: u32, predicted: &[f64]) -> f64 {
        let target = self.sample.target[row as usize];
        let loss = match self.task.criterion {
            Impurity::Error => f64::from(self.task.is_wrong(target, predicted)),
            _ => self.task.squared_error(target, predicted),
        };
        loss / self.loss_unit
    }
}
