//! One model in training, a round at a time.

use rand::SeedableRng;

use super::Settings;
use super::constraints::make_monotone;
use super::grower::{Grower, Grown};
use super::objective::quantile;
use super::shard::{Part, Shard, Shards, Totals};
use crate::Result;
use crate::runtime::{Context, Generator, generator};
use crate::tree::Tree;

pub struct Booster<'a> {
    settings: &'a Settings,
    shards: Shards<'a>,
    grower: Grower<'a>,
    /// The loss of perfect predictions, in training and held out.
    least_losses: [f64; 2],
    /// The total weight, in training and held out.
    pub weights: [f64; 2],
    pub base: Vec<f64>,
    keeps_trees: bool,
    /// Rounds × outputs.
    pub trees: Vec<Grown>,
    /// The summed loss before each round, in training and held out.
    pub losses: Vec<[f64; 2]>,
}

impl<'a> Booster<'a> {
    /// The first of `parts` holds the training rows. `task` tells this model's random numbers from
    /// those of the fit's other models, of which only number 0 keeps its trees.
    pub fn new(settings: &'a Settings, parts: &[Part<'a>], task: usize) -> Self {
        let (objective, mut random) = (settings.objective, generator(settings.seed, task as u64));
        let grower = Grower::new(settings, parts[0].data, Generator::from_rng(&mut random));
        let base = objective.best_constant(&parts[0].data.target, parts[0].training);
        let spans = parts.iter().flat_map(|&part| part.data.shard_spans().map(move |span| (part, span)));
        let shards =
            spans.map(|(part, span)| Shard::new(part, span, &base, Generator::from_rng(&mut random)));
        let total = |term: &dyn Fn(f64) -> f64| {
            parts.iter().map(|part| part.sums(term)).fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]])
        };
        Self {
            settings,
            shards: Shards::new(shards.collect()),
            grower,
            least_losses: total(&|target| objective.least_loss(target)),
            weights: total(&|_| 1.0),
            base,
            keeps_trees: task == 0,
            trees: Vec::new(),
            losses: Vec::new(),
        }
    }

    /// Records the present loss and then, if `grows`, adds a tree for each output.
    pub fn round(&mut self, grows: bool, context: &Context) -> Result<()> {
        let Settings { objective, row_share, .. } = *self.settings;
        let mut all = Totals::default();
        for output in 0..objective.n_outputs() {
            let by_shard = context.map(&mut self.shards.all, |shard| {
                shard.start_tree(row_share);
                Ok(shard.differentiate(objective, output))
            })?;
            let totals = by_shard.into_iter().fold(Totals::default(), |a, b| a + b);
            all = all + totals;
            if grows {
                self.add_tree(output, totals, context)?;
            }
        }
        let [training, held_out] = self.least_losses;
        self.losses.push([all.training_loss - training, all.held_out_loss - held_out]);
        Ok(())
    }

    fn add_tree(&mut self, output: usize, totals: Totals, context: &Context) -> Result<()> {
        let chance_gain = totals.squared_slopes / totals.curvature.max(f64::MIN_POSITIVE);
        let mut grown = self.grower.grow(&mut self.shards, chance_gain, context)?;
        if let Some(level) = self.settings.objective.level() {
            self.refit_leaves(&mut grown.tree, level, context)?;
        }
        let (rate, steps) = (self.settings.learning_rate.at(self.losses.len()), grown.tree.node_values());
        let shrunken = leaves(&grown.tree).map(|at| (at, rate * steps[at])).collect();
        set_leaves(&mut grown.tree, shrunken);
        context.map(&mut self.shards.all, |shard| {
            shard.add_tree(&grown.tree, output);
            Ok(())
        })?;
        self.trees.extend(self.keeps_trees.then_some(grown));
        Ok(())
    }

    /// The pinball loss has no curvature to size a step by, so each leaf takes its residuals' quantile.
    fn refit_leaves(&self, tree: &mut Tree, level: f64, context: &Context) -> Result<()> {
        let steps = context.map(leaves(tree), |at| {
            let mut residuals: Vec<_> =
                self.shards.all.iter().flat_map(|shard| shard.residuals(at)).collect();
            Ok((at, quantile(&mut residuals, level)))
        })?;
        set_leaves(tree, steps);
        make_monotone(tree, &self.settings.directions);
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
