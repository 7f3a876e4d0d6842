//! All bags boosted in step, until their held-out loss stops falling.

use super::bag::{Bag, Learner, StepSize, Tables};
use super::target::Target;
use super::{AdditiveParams, BagWeights};
use crate::Result;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, generator};

/// Boosting goes on while held-out loss falls by this share within the rounds of its patience.
const TOLERANCE: f64 = 1e-3;

pub struct Booster<'a> {
    pub bags: Vec<Bag<'a>>,
    pub learners: Vec<Learner<'a>>,
    pub target: &'a Target,
    pub params: &'a AdditiveParams,
    /// The held-out loss without any term.
    pub null_loss: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct BestRound {
    pub n_rounds: usize,
    pub loss: f64,
    pub converged: bool,
}

impl<'a> Booster<'a> {
    pub fn new(
        learners: Vec<Learner<'a>>,
        splits: &[BagWeights<'a>],
        target: &'a Target,
        params: &'a AdditiveParams,
        context: &Context,
    ) -> Result<Self> {
        let bags = splits.iter().zip(0..).map(|(&split, task)| Bag::new(split, generator(params.seed, task)));
        let mut booster = Self { bags: bags.collect(), learners, target, params, null_loss: 0.0 };
        booster.restore(&[], context)?;
        booster.null_loss = booster.bags.iter_mut().map(|bag| bag.held_out_loss(target)).sum();
        Ok(booster)
    }

    pub fn snapshot(&self) -> Vec<Tables> {
        self.bags.iter().map(|bag| bag.tables.clone()).collect()
    }

    /// An empty snapshot is the model without terms.
    pub fn restore(&mut self, snapshot: &[Tables], context: &Context) -> Result<()> {
        context.map(self.bags.iter_mut().enumerate(), |(index, bag)| {
            bag.restore(snapshot.get(index).unwrap_or(&Vec::new()), &self.learners, self.target);
            Ok(())
        })?;
        Ok(())
    }

    /// What a fall from `loss` is measured against. Without the second part, a target that has no
    /// noise would be refined for ever.
    pub fn reference_loss(&self, loss: f64) -> f64 {
        loss + 0.01 * self.null_loss
    }

    /// Boosts the `active` terms, and ends at the round of least held-out loss.
    pub fn run(
        &mut self,
        active: &[usize],
        first_rate: f64,
        patience: usize,
        context: &Context,
    ) -> Result<BestRound> {
        let mut best = BestRound { n_rounds: 0, loss: f64::INFINITY, converged: false };
        let (mut kept, mut last_progress) = (self.snapshot(), best);
        for round in 1..=self.params.max_rounds {
            let step_size = StepSize::of_round(round, first_rate);
            let losses = context.map(&mut self.bags, |bag| {
                bag.round(&self.learners, active, self.target, step_size, context)?;
                Ok(bag.held_out_loss(self.target))
            })?;
            context.advance(1);
            let now = BestRound { n_rounds: round, loss: losses.iter().sum(), converged: false };
            // Splits that only validate may hold out a period or group whose level no bag can know, and
            // that would drown the gain from effects that are plainly there.
            let is_too_soon = self.bags.len() > self.params.n_averaged && step_size.rate < 0.5;
            if now.loss < best.loss || is_too_soon {
                best = now;
                for (tables, bag) in kept.iter_mut().zip(&self.bags) {
                    active.iter().for_each(|&term| tables[term].copy_from_slice(&bag.tables[term]));
                }
            }
            if now.loss < last_progress.loss - TOLERANCE * self.reference_loss(now.loss) || is_too_soon {
                last_progress = now;
            }
            // Rounds at a very small rate say nothing yet about where the loss will go.
            if round - last_progress.n_rounds >= patience && step_size.rate >= 0.2 {
                best.converged = true;
                break;
            }
        }
        self.restore(&kept, context)?;
        Ok(best)
    }

    /// Scores × rows, each row's by the bags that left it out. `scores` are those of the bags' mean.
    pub fn out_of_bag(&self, scores: &[f64], weights: &[f64]) -> Vec<f64> {
        let mut all = scores.to_vec();
        for bag in &self.bags {
            let left_out = weights.iter().zip(bag.split.train).map(|(all, trained)| 1.0 - trained / all);
            for (((out, own), mean), share) in
                all.iter_mut().zip(&bag.scores).zip(scores).zip(left_out.cycle())
            {
                *out += share * (own - mean);
            }
        }
        all
    }

    /// The mean of the bags' tables.
    pub fn average(&self) -> Tables {
        let mut mean: Tables =
            self.learners.iter().map(|l| vec![0.0; l.n_cells * self.target.start.len()]).collect();
        for bag in &self.bags {
            for (mean, table) in mean.iter_mut().zip(&bag.tables) {
                add_scaled(mean, 1.0 / self.bags.len() as f64, table);
            }
        }
        mean
    }
}
