//! All bags boosted in step, until their held-out loss stops falling.

use super::bag::{Bag, Learner, Pace, Tables};
use super::target::Target;
use super::{Settings, Split};
use crate::Result;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, generator};

/// Boosting goes on while held-out loss falls by this share within the rounds of its patience.
const TOLERANCE: f64 = 1e-3;

pub struct Booster<'a> {
    pub bags: Vec<Bag<'a>>,
    pub learners: Vec<Learner<'a>>,
    pub target: &'a Target,
    pub settings: &'a Settings,
    /// The held-out loss without any term.
    pub null_loss: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub n_rounds: usize,
    pub loss: f64,
    pub converged: bool,
}

impl<'a> Booster<'a> {
    pub fn new(
        learners: Vec<Learner<'a>>,
        splits: &[Split<'a>],
        target: &'a Target,
        settings: &'a Settings,
        context: &Context,
    ) -> Result<Self> {
        let bags =
            splits.iter().zip(0..).map(|(&split, task)| Bag::new(split, generator(settings.seed, task)));
        let mut booster = Self { bags: bags.collect(), learners, target, settings, null_loss: 0.0 };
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
    pub fn yardstick(&self, loss: f64) -> f64 {
        loss + 0.01 * self.null_loss
    }

    /// Boosts the `active` terms, and ends at the round of least held-out loss.
    pub fn run(
        &mut self,
        active: &[usize],
        first_rate: f64,
        patience: usize,
        context: &Context,
    ) -> Result<Outcome> {
        let mut best = Outcome { n_rounds: 0, loss: f64::INFINITY, converged: false };
        let (mut kept, mut milestone) = (self.snapshot(), best);
        for round in 1..=self.settings.max_rounds {
            let pace = Pace::of_round(round, first_rate);
            let losses = context.map(&mut self.bags, |bag| {
                bag.round(&self.learners, active, self.target, pace, context)?;
                Ok(bag.held_out_loss(self.target))
            })?;
            context.advance(1);
            let now = Outcome { n_rounds: round, loss: losses.iter().sum(), converged: false };
            // Splits that only judge may hold out a period or group whose level no bag can know, and
            // that would drown the gain from effects that are plainly there.
            let is_too_soon = self.bags.len() > self.settings.n_averaged && pace.rate < 0.5;
            if now.loss < best.loss || is_too_soon {
                best = now;
                for (tables, bag) in kept.iter_mut().zip(&self.bags) {
                    active.iter().for_each(|&term| tables[term].copy_from_slice(&bag.tables[term]));
                }
            }
            if now.loss < milestone.loss - TOLERANCE * self.yardstick(now.loss) || is_too_soon {
                milestone = now;
            }
            // Rounds at a very small rate say nothing yet about where the loss will go.
            if round - milestone.n_rounds >= patience && pace.rate >= 0.2 {
                best.converged = true;
                break;
            }
        }
        self.restore(&kept, context)?;
        Ok(best)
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
