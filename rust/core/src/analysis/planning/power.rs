//! The likelihood-ratio statistic of a term, in simulated tests of a generalised linear model.

use rand::RngExt;

use super::refits::{LANES, Lanes, Refits};
use crate::family::{Dispersion, Family};
use crate::runtime::{Context, Generator, chunks, generator};
use crate::{Result, ensure};

const TESTS_A_TASK: usize = 50;
/// A fit ends when a step gains less log-likelihood.
const TOLERANCE: f64 = 1e-5;
/// The most probability between two knots of a tabulated distribution, unless they are neighbouring counts.
const FINEST_MASS: f64 = 1.0 / 2048.0;

pub struct Simulation<'a> {
    pub family: Family,
    pub dispersion: f64,
    /// Of each run, in the binomial family; 1 in any other.
    pub trials: f64,
    /// Distinct runs × terms, with the intercept first and the tested terms last.
    pub terms: &'a [f64],
    pub n_tested: usize,
    /// For each distinct run, how often it is made, and its true mean.
    pub copies: &'a [usize],
    pub means: &'a [f64],
}

impl Simulation<'_> {
    /// For each test, the drop in deviance, divided by Pearson's dispersion where that is estimated.
    pub fn statistics(&self, n_tests: usize, seed: u64, context: &Context) -> Result<Vec<f64>> {
        let n_rows = self.means.len();
        ensure!(n_rows > 0 && self.copies.len() == n_rows, "each run needs a mean");
        let n_terms = self.terms.len() / n_rows;
        ensure!(self.n_tested < n_terms, "a test needs an intercept");
        let mut distinct = self.means.to_vec();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let samplers = context.map(&distinct, |&mean| Ok(Sampler::new(self, mean)))?;
        let samplers =
            Vec::from_iter(self.means.iter().map(|m| &samplers[distinct.partition_point(|d| d < m)]));
        context.plan(n_tests);
        let parts = context.map(chunks(0..n_tests, TESTS_A_TASK), |tests| {
            let mut random = generator(seed, tests.start as u64);
            let batch = |tests: std::ops::Range<usize>| {
                context.check()?;
                context.advance(tests.len());
                Ok(self.batch(tests.len(), &samplers, n_terms, &mut random))
            };
            Ok(chunks(tests, LANES).map(batch).collect::<Result<Vec<_>>>()?.concat())
        })?;
        Ok(parts.concat())
    }

    /// The statistics of up to [`LANES`] tests, which are fitted side by side.
    fn batch(
        &self,
        n_tests: usize,
        samplers: &[&Sampler],
        n_terms: usize,
        random: &mut Generator,
    ) -> Vec<f64> {
        let mut targets = Vec::from_iter(self.means.iter().map(|&mean| [mean; LANES]));
        let mut squares: Vec<Lanes> = vec![[0.0; LANES]; targets.len()];
        for test in 0..n_tests {
            for (i, (sampler, &copies)) in samplers.iter().zip(self.copies).enumerate() {
                let draws = (0..copies).map(|_| sampler.draw(random) / self.trials);
                let (sum, square) = draws.fold((0.0, 0.0), |(sum, square), y| (sum + y, square + y * y));
                (targets[i][test], squares[i][test]) =
                    (sum / copies as f64, square - sum * sum / copies as f64);
            }
        }
        let refits = Refits {
            family: self.family,
            terms: self.terms,
            weights: &Vec::from_iter(self.copies.iter().map(|&copies| copies as f64 * self.trials)),
            targets: &targets,
            least_gain: TOLERANCE * self.dispersion,
        };
        let middle = self.means.iter().sum::<f64>() / self.means.len() as f64;
        let mut scores = vec![[self.family.link().score(middle); LANES]; targets.len()];
        let [reduced, full] =
            [n_terms - self.n_tested, n_terms].map(|size| refits.minimise(&mut scores, size));
        let statistic = |test: usize| {
            let drop = 2.0 * (reduced[test] - full[test]);
            if self.family.description().dispersion != Dispersion::Estimated {
                return drop;
            }
            let pearson = (0..targets.len()).map(|i| {
                let mean = self.family.link().at(scores[i][test]).0;
                (squares[i][test] + self.copies[i] as f64 * (targets[i][test] - mean.value).powi(2))
                    / self.family.variance(mean)
            });
            drop * (self.copies.iter().sum::<usize>() as f64 - n_terms as f64) / pearson.sum::<f64>()
        };
        (0..n_tests).map(statistic).collect()
    }
}

/// Draws from any family, by inverting a table of its distribution function.
struct Sampler {
    /// Values, with the chance of no more than each.
    knots: Vec<(f64, f64)>,
    is_discrete: bool,
}

impl Sampler {
    fn new(simulation: &Simulation, mean: f64) -> Self {
        let &Simulation { family, dispersion, trials, .. } = simulation;
        let knot = |value: f64| (value, family.cdf(value, mean, dispersion, trials));
        let is_discrete = family.description().is_discrete;
        let mut top = if is_discrete { (mean * trials).ceil() } else { mean };
        while knot(top).1 < 1.0 - 1e-9 {
            top *= 2.0;
        }
        let (mut knots, mut pending) = (vec![knot(0.0)], vec![knot(top)]);
        while let (Some(&low), Some(&high)) = (knots.last(), pending.last()) {
            let middle = if is_discrete { low.0.midpoint(high.0).floor() } else { low.0.midpoint(high.0) };
            match high.1 - low.1 > FINEST_MASS && low.0 < middle && middle < high.0 {
                true => pending.push(knot(middle)),
                false => knots.extend(pending.pop()),
            }
        }
        Self { knots, is_discrete }
    }

    fn draw(&self, random: &mut Generator) -> f64 {
        let chance = random.random::<f64>() * self.knots[self.knots.len() - 1].1;
        let above = self.knots.partition_point(|knot| knot.1 < chance);
        let Some(below) = above.checked_sub(1) else { return 0.0 };
        let (low, high) = (self.knots[below], self.knots[above]);
        let value = low.0 + (high.0 - low.0) * (chance - low.1) / (high.1 - low.1);
        if self.is_discrete { value.ceil() } else { value }
    }
}
