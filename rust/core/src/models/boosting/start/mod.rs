//! The linear start: a share of a shrunken linear model, written as trees, from which boosting goes on.
//!
//! Trees need many rows to follow a smooth trend, or many columns that each add a little. A linear
//! model finds those from few rows. Only a share of it is taken, so that the trees still see the signal
//! that they fit better, and the result behaves like an average of the two kinds of model.

mod basis;
mod column_tree;
mod descent;

use super::BoostingParams;
use super::grower::GrownTree;
use super::rows::TreeUpdate;
use super::shards::Part;
use crate::Result;
use crate::data::bins::Edges;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::solve::boosting_loss::TargetScale;
use basis::Basis;
use column_tree::ColumnTree;
use descent::{Descent, descend};

/// A split must gain this share of what an unrelated split gains by chance, so weak columns get few leaves.
const LEAST_GAIN: f64 = 0.003;
/// A column of so many labels must gain this many standard deviations more than chance would.
const MANY_LABELS: u32 = 32;
const LEAST_DEVIATIONS: f64 = 2.5;

/// What one model adds to the best constant before its first round.
#[derive(Default)]
pub struct Start {
    /// The summed loss of that constant, in training and held out.
    pub constant_losses: Option<[f64; 2]>,
    /// One for each output.
    pub intercepts: Vec<f64>,
    /// Columns × outputs, each with its output.
    pub trees: Vec<(usize, GrownTree, TreeUpdate)>,
}

/// A start for each model, given by its rows. The first is that of all rows. If held-out rows show
/// that a linear model is no better than a constant, the starts are empty.
pub fn linear_starts(
    models: &[Vec<Part>],
    params: &BoostingParams,
    units: TargetScale,
    context: &Context,
) -> Result<Vec<Start>> {
    let empty = || Ok(models.iter().map(|_| Start::default()).collect());
    if params.start_share == 0.0 {
        return empty();
    }
    let basis = Basis::new(&models[0][0], params);
    let mut descents =
        Vec::from_iter(models.iter().map(|parts| Descent::new(&basis, parts, params.loss, units)));
    let Some(fitted) = descend(&mut descents, context)? else { return empty() };
    context.map(descents.iter_mut().zip(fitted), |(descent, mut effects)| {
        drop_unrelated_labels(&mut effects, descent, &basis, params.loss.n_outputs());
        effects.iter_mut().for_each(|effect| *effect *= params.start_share);
        Ok(as_trees(&effects, descent, &basis, params))
    })
}

/// Sets a column of many labels to 0 unless a score test finds that it matters. It would add only noise,
/// and would put its labels, which may name people, in the model's file.
fn drop_unrelated_labels(effects: &mut [f64], descent: &mut Descent, basis: &Basis, n_outputs: usize) {
    for (column, edges) in basis.edges.iter().enumerate() {
        if !matches!(edges, Edges::Levels(MANY_LABELS..)) {
            continue;
        }
        let mut without = effects.to_vec();
        (0..n_outputs).for_each(|output| without[basis.bins(column, output)].fill(0.0));
        let ((totals, slopes), weights) = (descent.evaluate(&without), descent.weights_by_bin(column));
        let mut squares = 0.0;
        for output in 0..n_outputs {
            let by_label = slopes[basis.bins(column, output)].iter().zip(&weights);
            squares += by_label
                .filter(|(_, weight)| **weight > 0.0)
                .map(|(sum, weight)| sum * sum / weight)
                .sum::<f64>();
        }
        // For an unrelated column, this is about chi-squared with a degree of freedom for each label.
        let statistic = squares / (totals.squared_slopes / totals.weights[0]);
        let n_labels = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        if statistic < n_labels + LEAST_DEVIATIONS * (2.0 * n_labels).sqrt() {
            effects.copy_from_slice(&without);
        }
    }
}

fn as_trees(effects: &[f64], descent: &mut Descent, basis: &Basis, params: &BoostingParams) -> Start {
    let (first_totals, first_slopes) = descent.evaluate(&vec![0.0; effects.len()]);
    let (totals, last_slopes) = descent.evaluate(effects);
    let n_outputs = params.loss.n_outputs();
    let mean_curvature = totals.curvature / (totals.weights[0] * n_outputs as f64);
    let least_gain = LEAST_GAIN * totals.squared_slopes / totals.curvature / mean_curvature;
    let mut trees = Vec::new();
    for column in 0..basis.edges.len() {
        for output in 0..n_outputs {
            let bins = basis.bins(column, output);
            let (effects, weights) = (&effects[bins.clone()], &basis.weights[basis.bins(column, 0)]);
            let (tree, update) =
                ColumnTree { params, column, edges: &basis.edges, effects, weights, least_gain }.grow();
            // The column's part of the fall in loss, by the trapezoid rule. A boosted tree's gain is
            // counted before the learning rate shrinks it, so this one is put on that scale.
            let fall = dot(effects, &first_slopes[bins.clone()]).midpoint(dot(effects, &last_slopes[bins]));
            let gains = vec![(column, fall.max(0.0) / params.learning_rate.first)];
            trees.push((output, GrownTree { tree, gains }, update));
        }
    }
    Start {
        constant_losses: Some(first_totals.losses),
        intercepts: (0..n_outputs).map(|output| effects[basis.intercept(output)]).collect(),
        trees,
    }
}
