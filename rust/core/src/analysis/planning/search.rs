//! The best plan of several searches: from the classical arrays, and from random starts by iterated
//! local search (Palhazi Cuervo, Goos and Sörensen, 2016).

use super::arrays::classical_starts;
use super::exchange::{Exchange, LEAST_GAIN, Plan};
use super::problem::Problem;
use crate::Result;
use crate::runtime::{Context, generator};

const N_SEARCHES: usize = 8;
/// The operations of one search at an effort of 1.
const WORK: f64 = 3e8;
/// A search starts afresh after this many perturbations in a row without a gain, and so many times at most.
const PATIENCE: usize = 150;
const MOST_STARTS: f64 = 4.0;
/// Lets a plan that cannot yet estimate every term be improved.
const RIDGE: f64 = 1e-3;
const MOST_REPAIRS: usize = 500;

/// The level of each group in each run; None if no plan was found that estimates every term.
pub fn optimal_runs(
    problem: &Problem,
    effort: f64,
    seed: u64,
    context: &Context,
) -> Result<Option<Vec<usize>>> {
    problem.check()?;
    let search = |task: usize| Search {
        exchange: Exchange::new(problem, generator(seed, task as u64), context),
        n_runs: problem.n_runs(),
        budget: effort * WORK,
    };
    let starts = classical_starts(problem, &mut generator(seed, u64::MAX));
    context.plan(starts.len() + N_SEARCHES);
    let mut plans = context.map(starts.into_iter().enumerate(), |(task, levels)| {
        search(N_SEARCHES + task).improve(levels, 0).inspect(|_| context.advance(1))
    })?;
    if !plans.iter().flatten().any(|plan| plan.information.is_orthogonal(problem.n_runs())) {
        plans.extend(context.map(0..N_SEARCHES, |task| {
            let (mut search, mut plans) = (search(task), Vec::new());
            while search.exchange.work < search.budget && (plans.len() as f64) < effort * MOST_STARTS {
                let levels = problem.random_levels(&mut search.exchange.random);
                plans.push(search.improve(levels, PATIENCE)?);
            }
            context.advance(1);
            Ok(best(plans))
        })?);
    }
    Ok(best(plans).map(|plan| plan.levels))
}

/// Of plans that tie, the first.
fn best(plans: Vec<Option<Plan>>) -> Option<Plan> {
    plans.into_iter().flatten().reduce(|best, plan| if gain(&best, &plan) > LEAST_GAIN { plan } else { best })
}

fn gain(old: &Plan, new: &Plan) -> f64 {
    new.information.merit() - old.information.merit()
}

struct Search<'a> {
    exchange: Exchange<'a>,
    n_runs: usize,
    budget: f64,
}

impl Search<'_> {
    fn improve(&mut self, levels: Vec<usize>, patience: usize) -> Result<Option<Plan>> {
        let Some(start) = self.estimable(levels, patience > 0)? else { return Ok(None) };
        let Some(mut plan) = self.descend(start, false)? else { return Ok(None) };
        let mut n_failures = 0;
        while n_failures < patience
            && self.exchange.work < self.budget
            && !plan.information.is_orthogonal(self.n_runs)
        {
            let mut trial = plan.clone();
            self.exchange.perturb(&mut trial);
            self.exchange.descend(&mut trial, false)?;
            n_failures += 1;
            if gain(&plan, &trial) > -LEAST_GAIN
                && trial.levels != plan.levels
                && let Some(trial) = self.exchange.evaluate(trial.levels, None)
                && gain(&plan, &trial) > -LEAST_GAIN
            {
                n_failures = if gain(&plan, &trial) > LEAST_GAIN { 0 } else { n_failures };
                plan = trial;
            }
        }
        self.descend(plan, true)
    }

    /// The result is evaluated afresh, without the rounding of the updates.
    fn descend(&mut self, mut plan: Plan, is_fine: bool) -> Result<Option<Plan>> {
        self.exchange.descend(&mut plan, is_fine)?;
        Ok(self.exchange.evaluate(plan.levels, None))
    }

    /// A plan near these levels that estimates every term.
    fn estimable(&mut self, mut levels: Vec<usize>, persists: bool) -> Result<Option<Plan>> {
        for repair in 0..MOST_REPAIRS {
            let Some(plan) = self.exchange.evaluate(levels.clone(), Some(RIDGE)) else { break };
            let mut trial = plan.clone();
            if repair > 0 {
                self.exchange.perturb(&mut trial);
            }
            self.exchange.descend(&mut trial, repair % 4 == 3)?;
            if gain(&plan, &trial) > -0.01 {
                levels = trial.levels;
            }
            let found = self.exchange.evaluate(levels.clone(), None);
            if found.is_some() || !persists || self.exchange.work > self.budget.max(WORK) {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
