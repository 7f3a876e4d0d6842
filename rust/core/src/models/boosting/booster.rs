//! One model in training, a round at a time.

use rand::RngExt;

use super::BoostingParams;
use super::constraints::make_monotone;
use super::grower::{CutLog, Grower, GrownTree};
use super::rows::{Residuals, RowParams, Rows, Totals, TreeUpdate};
use super::scores::Targets;
use super::start::Start;
use crate::Result;
use crate::data::bins::Edges;
use crate::predictor::tree::Tree;
use crate::runtime::{Context, generator};
use crate::solve::boosting_loss::TargetScale;

struct TreeBuilder<'a> {
    params: &'a BoostingParams,
    rows: Box<dyn Rows<'a>>,
    grower: Grower<'a>,
    /// For a quantile that will be calibrated, each round's update.
    updates: Vec<TreeUpdate>,
}

pub struct Booster<'a> {
    /// The first alone, or one for each thread that grows the trees of some outputs.
    builders: Vec<TreeBuilder<'a>>,
    /// The total weight, in training and held out.
    pub weights: [f64; 2],
    pub base: Vec<f64>,
    keeps_trees: bool,
    /// The trees of the linear start, each with its output, and the updates of those not yet in the scores.
    pub start_trees: Vec<(usize, GrownTree)>,
    start_updates: Vec<TreeUpdate>,
    /// The start counts as part of the first round, so these are recorded as the losses before it.
    constant_losses: Option<[f64; 2]>,
    /// Rounds × outputs.
    pub trees: Vec<GrownTree>,
    /// The summed loss before each round, in training and held out.
    pub losses: Vec<[f64; 2]>,
    /// At the end, for a quantile that will be calibrated.
    pub residuals: Residuals,
}

impl<'a> Booster<'a> {
    /// Model 0 is that of all rows, and alone keeps its trees; the others are the folds'. It starts
    /// from the best constant for `targets`, plus `start`.
    pub fn new<R: Rows<'a>>(
        (params, edges, units): (&'a BoostingParams, &'a [Edges], TargetScale),
        model: usize,
        (targets, start): (&Targets, Start),
        rows: impl FnOnce(RowParams) -> R,
    ) -> Self {
        let (&BoostingParams { loss, row_share, .. }, mut random) =
            (params, generator(params.seed, model as u64));
        let mut base = loss.best_constant(targets.in_training(units));
        base.iter_mut().zip(start.intercepts).for_each(|(score, intercept)| *score += intercept);
        let (mut start_trees, start_updates): (Vec<_>, _) =
            start.trees.into_iter().map(|(output, grown, update)| ((output, grown), update)).unzip();
        start_trees.retain(|(_, grown)| grown.tree.n_leaves() > 1);
        let rows = rows(RowParams { loss, units, base: base.clone(), row_share, seed: random.random() });
        let grower = Grower::new(params, edges, rows.layout(), random);
        Self {
            builders: vec![TreeBuilder { params, rows: Box::new(rows), grower, updates: Vec::new() }],
            weights: [0.0; 2],
            base,
            keeps_trees: model == 0,
            start_trees,
            start_updates,
            constant_losses: start.constant_losses,
            trees: Vec::new(),
            losses: Vec::new(),
            residuals: Vec::new(),
        }
    }

    /// Records the present loss and then, if `grows`, adds a tree for each output.
    pub fn round(&mut self, grows: bool, context: &Context) -> Result<()> {
        let (round, n_outputs) = (self.losses.len(), self.base.len());
        for update in self.start_updates.drain(..) {
            self.builders[0].rows.add(update, context)?;
        }
        // The first tree settles the order of the columns, which twins copy.
        while round == 1
            && self.builders.len() < n_outputs.min(context.threads())
            && let Some(twin) = self.builders[0].twin()
        {
            self.builders.push(twin);
        }
        let n_builders = if grows { self.builders.len() } else { 1 };
        let run = |(number, builder): (usize, &mut TreeBuilder)| {
            let (mut found, width) = (Vec::new(), if n_builders == 1 { builder.rows.width() } else { 1 });
            for output in 0..n_outputs {
                match output % n_builders == number {
                    true => found
                        .push(context.in_short_steps(width, || builder.tree(round, output, grows, context))?),
                    false => builder.skip_tree(),
                }
            }
            Ok(found.into_iter())
        };
        let mut by_builder = context.map(self.builders[..n_builders].iter_mut().enumerate(), run)?;
        let mut all = Totals::default();
        for (totals, tree) in (0..n_outputs).filter_map(|output| by_builder[output % n_builders].next()) {
            all = all + totals;
            self.trees.extend(tree.filter(|_| self.keeps_trees));
        }
        self.weights = all.weights;
        self.losses.push(self.constant_losses.take().unwrap_or(all.losses));
        Ok(())
    }

    /// Takes the trees beyond `n_rounds` out of the scores, and fills `residuals`.
    pub fn find_residuals(&mut self, n_rounds: usize, held_out: bool, context: &Context) -> Result<()> {
        let TreeBuilder { rows, updates, .. } = &mut self.builders[0];
        for mut update in updates.split_off(n_rounds) {
            update.steps.iter_mut().for_each(|step| *step = -*step);
            rows.add(update, context)?;
        }
        self.residuals = rows.all_residuals(held_out, context)?;
        Ok(())
    }
}

impl TreeBuilder<'_> {
    fn twin(&self) -> Option<Self> {
        Some(Self {
            params: self.params,
            rows: self.rows.twin()?,
            grower: self.grower.twin(),
            updates: Vec::new(),
        })
    }

    fn skip_tree(&mut self) {
        self.rows.skip_tree();
        self.grower.skip_tree();
    }

    /// The totals at the present scores and, if it `grows`, the tree that it then adds to them.
    fn tree(
        &mut self,
        round: usize,
        output: usize,
        grows: bool,
        context: &Context,
    ) -> Result<(Totals, Option<GrownTree>)> {
        let mut root = grows.then(|| self.grower.blank_histogram());
        let totals = self.rows.start(output, root.as_mut(), context)?;
        let Some(root) = root else { return Ok((totals, None)) };
        let chance_gain = totals.squared_slopes / totals.curvature.max(f64::MIN_POSITIVE);
        let (mut grown, log) = self.grower.grow(root, &mut *self.rows, chance_gain, context)?;
        if let Some(level) = self.params.loss.level() {
            self.refit_leaves(&mut grown.tree, &log, level, context)?;
        }
        let (rate, steps) = (self.params.learning_rate.at(round), grown.tree.node_values());
        let shrunken = leaves(&grown.tree).map(|at| (at, rate * steps[at])).collect();
        set_leaves(&mut grown.tree, shrunken);
        let steps = log.owners.iter().map(|&at| rate * steps[at]).collect();
        let update = TreeUpdate { cuts: log.cuts, steps };
        self.updates.extend(self.params.loss.level_to_calibrate().map(|_| update.clone()));
        self.rows.add(update, context)?;
        Ok((totals, Some(grown)))
    }

    /// The pinball loss has no curvature to size a step by, so each leaf takes its residuals' quantile.
    fn refit_leaves(&mut self, tree: &mut Tree, log: &CutLog, level: f64, context: &Context) -> Result<()> {
        let mut owned = vec![Vec::new(); tree.nodes().len()];
        log.owners.iter().enumerate().for_each(|(node, &at)| owned[at].push(node));
        let groups: Vec<_> = leaves(tree).map(|at| std::mem::take(&mut owned[at])).collect();
        let steps = leaves(tree).zip(self.rows.quantiles(&log.cuts, &groups, level, context)?).collect();
        set_leaves(tree, steps);
        make_monotone(tree, &self.params.directions);
        Ok(())
    }
}

fn leaves(tree: &Tree) -> impl Iterator<Item = usize> {
    (0..tree.nodes().len()).filter(|&at| tree.nodes()[at].is_leaf())
}

fn set_leaves(tree: &mut Tree, values: Vec<(usize, f64)>) {
    let covers = tree.node_covers();
    for (at, value) in values {
        tree.set_leaf(at, covers[at], &[value]);
    }
}
