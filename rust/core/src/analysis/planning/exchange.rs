//! Coordinate exchange (Meyer and Nachtsheim, 1995), where a coordinate is a group of factors. With one
//! group it is Fedorov's exchange of whole runs.

use rand::RngExt;

use super::information::{Information, Products, add_outer, dot, multiply};
use super::problem::Problem;
use crate::Result;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Generator};

/// A smaller relative gain is rounding.
pub const LEAST_GAIN: f64 = 1e-9;
/// Rounding cannot keep a descent going for longer.
const MOST_PASSES: usize = 50;
/// The most settings of a group that a whole plot tries in one pass.
const MOST_SETTINGS: usize = 24;

#[derive(Clone)]
pub struct Plan {
    /// Runs × groups.
    pub levels: Vec<usize>,
    pub information: Information,
}

/// Some runs, each with its new levels.
type Change = Vec<(usize, Vec<usize>)>;

/// A run's products with a symmetric matrix, and the part of that matrix which one group's terms span.
#[derive(Default)]
struct Form {
    product: Vec<f64>,
    square: f64,
    part: Vec<f64>,
    slope: Vec<f64>,
}

impl Form {
    #[inline(always)]
    fn set_run(&mut self, terms: &[f64], matrix: &[f64]) {
        self.product.resize(terms.len(), 0.0);
        multiply(terms, matrix, &mut self.product);
        self.square = dot(terms, &self.product);
    }

    #[inline(always)]
    fn set_group(&mut self, terms: &[usize], matrix: &[f64]) {
        self.part.clear();
        self.slope.clear();
        for &i in terms {
            let row = &matrix[i * self.product.len()..];
            self.part.extend(terms.iter().map(|&j| row[j]));
            self.slope.push(self.product[i]);
        }
    }

    #[inline(always)]
    fn after(&self, step: &[f64], scratch: &mut [f64]) -> Products {
        multiply(step, &self.part, scratch);
        let along = dot(step, &self.slope);
        let (old, cross) = (self.square, self.square + along);
        Products { old, cross, new: cross + along + dot(step, scratch) }
    }
}

pub struct Exchange<'a> {
    problem: &'a Problem<'a>,
    context: &'a Context,
    pub random: Generator,
    /// Operations so far. It stands in for a clock, which would make results vary.
    pub work: f64,
    /// For each group and each of its terms: the other groups of that term, with its place in them.
    partners: Vec<Vec<Vec<(usize, usize)>>>,
    forms: [Form; 2],
    terms: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'a> Exchange<'a> {
    pub fn new(problem: &'a Problem<'a>, random: Generator, context: &'a Context) -> Self {
        let mut owners = vec![Vec::new(); problem.n_terms];
        for (g, group) in problem.groups.iter().enumerate() {
            group.terms.iter().enumerate().for_each(|(place, &term)| owners[term].push((g, place)));
        }
        let others = |g: usize, term: usize| owners[term].iter().copied().filter(|o| o.0 != g).collect();
        let groups = problem.groups.iter().enumerate();
        let partners = groups.map(|(g, group)| group.terms.iter().map(|&t| others(g, t)).collect()).collect();
        let (terms, scratch) = (vec![0.0; problem.n_terms], vec![0.0; 2 * problem.n_terms]);
        Self { problem, context, random, work: 0.0, partners, forms: Default::default(), terms, scratch }
    }

    /// None if the plan cannot estimate every term. With a `ridge` any can, and the criterion is D.
    pub fn evaluate(&mut self, levels: Vec<usize>, ridge: Option<f64>) -> Option<Plan> {
        let (problem, size) = (self.problem, self.problem.n_terms);
        let moments = problem.moments.filter(|_| ridge.is_none());
        self.count(problem.n_runs() + size * if moments.is_some() { 3 } else { 1 }, size);
        let information = vectorised!(|| {
            let mut matrix = problem.prior.to_vec();
            matrix.iter_mut().step_by(size + 1).for_each(|cell| *cell += ridge.unwrap_or(0.0));
            for (run, levels) in levels.chunks_exact(problem.groups.len()).enumerate() {
                problem.fill_terms(run, levels, &mut self.terms);
                add_outer(&mut matrix, 1.0, &self.terms, &self.terms);
            }
            Information::new(matrix, size, moments)
        })?;
        Some(Plan { levels, information })
    }

    /// Improves the plan until no single change does, among the coarse levels or among all.
    pub fn descend(&mut self, plan: &mut Plan, is_fine: bool) -> Result<()> {
        let n_runs = self.problem.n_runs();
        let (mut run, mut n_settled) = (self.random.random_range(0..n_runs), 0);
        for _ in 0..MOST_PASSES * n_runs {
            self.context.check()?;
            run = (run + 1) % n_runs;
            let is_better = vectorised!(|| self.improve_run(plan, run, is_fine));
            n_settled = if is_better { 0 } else { n_settled + 1 };
            if n_settled == n_runs {
                if !(self.improve_plots(plan, is_fine)? | self.improve_strata(plan)?) {
                    break;
                }
                n_settled = 0;
            }
        }
        Ok(())
    }

    /// A few random changes, to leave a local optimum.
    pub fn perturb(&mut self, plan: &mut Plan) {
        let problem = self.problem;
        for _ in 0..self.random.random_range(1..=4) {
            let g = self.random.random_range(0..problem.groups.len());
            let change = if problem.groups[g].has_hard_factors() && self.random.random_bool(0.5) {
                let plot = self.random.random_range(0..problem.strata.len());
                let level = problem.groups[g].random_level(&mut self.random);
                self.plot_change(plan, plot, g, level)
            } else {
                let run = self.random.random_range(0..problem.n_runs());
                let each = problem.groups.iter().zip(self.levels(plan, run));
                vec![(run, each.map(|(group, &at)| group.random_neighbour(at, &mut self.random)).collect())]
            };
            self.attempt(plan, &change, f64::NEG_INFINITY);
        }
    }

    fn levels<'p>(&self, plan: &'p Plan, run: usize) -> &'p [usize] {
        let n_groups = self.problem.groups.len();
        &plan.levels[run * n_groups..][..n_groups]
    }

    /// Of `n` products with a square matrix. Short rows cost more than their length.
    #[inline(always)]
    fn count(&mut self, n: usize, size: usize) {
        self.work += (n * (size + 2) * (size + 24)) as f64;
    }

    #[inline(always)]
    fn improve_run(&mut self, plan: &mut Plan, run: usize, is_fine: bool) -> bool {
        let (problem, n_forms) = (self.problem, if plan.information.weighted.is_empty() { 1 } else { 2 });
        let (mut is_better, mut is_stale) = (false, true);
        for g in 0..problem.groups.len() {
            if is_stale {
                problem.fill_terms(run, self.levels(plan, run), &mut self.terms);
                self.forms[0].set_run(&self.terms, &plan.information.inverse);
                if n_forms == 2 {
                    self.forms[1].set_run(&self.terms, &plan.information.weighted);
                }
                self.count(n_forms, problem.n_terms);
            }
            is_stale = match self.best_level(plan, run, g, is_fine) {
                Some(level) => {
                    let mut levels = self.levels(plan, run).to_vec();
                    levels[g] = level;
                    is_better |= self.attempt(plan, &vec![(run, levels)], 0.0);
                    true
                }
                None => false,
            };
        }
        is_better
    }

    /// The level of a group that most improves the run which `forms` hold, if any does.
    #[inline(always)]
    fn best_level(&mut self, plan: &Plan, run: usize, g: usize, is_fine: bool) -> Option<usize> {
        let (problem, levels, information) = (self.problem, self.levels(plan, run), &plan.information);
        let (group, is_d) = (&problem.groups[g], information.weighted.is_empty());
        let (size, neighbours) = (group.terms.len(), group.neighbours(levels[g]));
        if size == 0 || neighbours.len() == 1 {
            return None;
        }
        self.forms[0].set_group(&group.terms, &information.inverse);
        if !is_d {
            self.forms[1].set_group(&group.terms, &information.weighted);
        }
        let (step, scratch) = self.scratch[..2 * size].split_at_mut(size);
        let others = &mut self.terms[..size];
        for ((other, &term), partners) in others.iter_mut().zip(&group.terms).zip(&self.partners[g]) {
            let multipliers = partners.iter().map(|&(h, at)| problem.groups[h].multipliers(levels[h])[at]);
            *other = problem.base[run * problem.n_terms + term] * multipliers.product::<f64>();
        }
        let (coarse, current) = (group.coarse_within(&neighbours), group.multipliers(levels[g]));
        let n_tried = if is_fine { neighbours.len() } else { coarse.len() };
        let (mut best, mut best_gain) = (None, LEAST_GAIN);
        for level in (0..n_tried).map(|at| if is_fine { neighbours.start + at } else { coarse[at] }) {
            if level == levels[g] {
                continue;
            }
            for (((step, new), old), other) in
                step.iter_mut().zip(group.multipliers(level)).zip(current).zip(&*others)
            {
                *step = (new - old) * other;
            }
            let products = self.forms[0].after(step, scratch);
            let gain = match products.determinant_ratio() {
                ratio if is_d || ratio < 1e-4 => ratio - 1.0,
                _ => {
                    products.variance_drop(self.forms[1].after(step, scratch)) / information.average_variance
                }
            };
            if gain > best_gain {
                (best, best_gain) = (Some(level), gain + LEAST_GAIN);
            }
        }
        self.count((n_tried + 1) * if is_d { 1 } else { 2 }, size);
        best
    }

    /// Changes the hard-to-change factors of each whole plot.
    fn improve_plots(&mut self, plan: &mut Plan, is_fine: bool) -> Result<bool> {
        let (problem, mut is_better) = (self.problem, false);
        for (g, group) in problem.groups.iter().enumerate().filter(|(_, group)| group.has_hard_factors()) {
            let mut settings =
                if is_fine { Vec::from_iter(0..group.hard.len()) } else { group.coarse.clone() };
            settings.dedup_by_key(|level| group.hard[*level]);
            let stride = settings.len().div_ceil(MOST_SETTINGS);
            for (plot, runs) in problem.strata.iter().enumerate() {
                for &level in settings[self.random.random_range(0..stride)..].iter().step_by(stride) {
                    self.context.check()?;
                    if group.hard[level] != group.hard[self.levels(plan, runs.start)[g]] {
                        is_better |= self.attempt(plan, &self.plot_change(plan, plot, g, level), LEAST_GAIN);
                    }
                }
            }
        }
        Ok(is_better)
    }

    fn plot_change(&self, plan: &Plan, plot: usize, g: usize, level: usize) -> Change {
        let changed = |run| {
            let mut levels = self.levels(plan, run).to_vec();
            levels[g] = self.problem.groups[g].combined(level, levels[g]);
            (run, levels)
        };
        self.problem.strata[plot].clone().map(changed).collect()
    }

    /// Tries to swap each run with a random one of another block or whole plot.
    fn improve_strata(&mut self, plan: &mut Plan) -> Result<bool> {
        let (problem, mut is_better) = (self.problem, false);
        for runs in problem.strata.iter().filter(|runs| runs.len() < problem.n_runs()) {
            for run in runs.clone() {
                self.context.check()?;
                let ahead = self.random.random_range(0..problem.n_runs() - runs.len());
                let other = (runs.end + ahead) % problem.n_runs();
                let swapped = |(own, from): (usize, usize)| {
                    let pairs = self.levels(plan, own).iter().zip(self.levels(plan, from));
                    (own, problem.groups.iter().zip(pairs).map(|(g, (&a, &b))| g.combined(a, b)).collect())
                };
                let change = [(run, other), (other, run)].map(swapped).to_vec();
                is_better |= self.attempt(plan, &change, LEAST_GAIN);
            }
        }
        Ok(is_better)
    }

    /// Makes the change, if it gains more than `least` and leaves every term estimable.
    fn attempt(&mut self, plan: &mut Plan, change: &Change, least: f64) -> bool {
        let (problem, mut information) = (self.problem, plan.information.clone());
        self.count(1 + change.len() * if information.weighted.is_empty() { 4 } else { 10 }, problem.n_terms);
        let is_estimable = vectorised!(|| {
            for sign in [1.0, -1.0] {
                for (run, new) in change {
                    let levels = if sign > 0.0 { new } else { self.levels(plan, *run) };
                    problem.fill_terms(*run, levels, &mut self.terms);
                    if !information.update(&self.terms, sign, &mut self.scratch) {
                        return false;
                    }
                }
            }
            true
        });
        let is_made = is_estimable && information.merit() - plan.information.merit() > least;
        if is_made {
            plan.information = information;
            for (run, levels) in change {
                plan.levels[run * levels.len()..][..levels.len()].copy_from_slice(levels);
            }
        }
        is_made
    }
}
