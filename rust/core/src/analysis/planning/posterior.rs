//! Draws of the coefficients of a sensitivity test, which exist even where their maximum likelihood does not.
//!
//! The score is (stimulus − centre + shifts · other terms) / spread, and all terms run from about −1 to 1
//! over the region. The prior says only that the centre is likely to be in the region, and that the spread
//! is likely to lie between a hundredth and a third of it. The sampler is sequential Monte Carlo with
//! tempering (Del Moral, Doucet and Jasra, 2006) and the moves of differential evolution.

use rand::RngExt;

use super::information::{dot, multiply};
use crate::family::{Family, Link};
use crate::runtime::{Context, Generator};
use crate::{Result, ensure};

pub const N_DRAWS: usize = 1024;
/// Standard deviations of the normal priors, and the median of the spread.
const CENTRE_DEVIATION: f64 = 0.65;
const SHIFT_DEVIATION: f64 = 0.35;
const LOG_SPREAD_DEVIATION: f64 = 0.9;
const SPREAD: f64 = 0.12;
/// Where the direction is unknown, the score falls for a standard normal parameter below this: 1 time in 44.
const FALLING_BELOW: f64 = -2.0;

pub struct Outcomes<'a> {
    pub family: Family,
    /// Terms × runs, with the intercept first and the stimulus second.
    pub terms: &'a [f64],
    pub n_terms: usize,
    /// The share of each run's trials that responded, and their number.
    pub shares: &'a [f64],
    pub trials: &'a [f64],
    /// Whether the chance of a response rises with the stimulus, if that is known.
    pub is_increasing: Option<bool>,
}

#[derive(Clone)]
struct Particle {
    /// Standard normal under the prior: the centre, the spread, the shifts, and last the direction.
    parameters: Vec<f64>,
    loss: f64,
}

impl Outcomes<'_> {
    /// Draws × terms.
    pub fn draw_coefficients(&self, random: &mut Generator, context: &Context) -> Result<Vec<Vec<f64>>> {
        let n_runs = self.shares.len();
        let has_shape = self.terms.len() == self.n_terms * n_runs && self.trials.len() == n_runs;
        ensure!(self.n_terms >= 2 && has_shape, "each run needs its terms and its outcome");
        let mut scratch = [(); 4].map(|()| vec![0.0; n_runs]);
        let mut particle =
            |parameters: Vec<f64>| Particle { loss: self.loss(&parameters, &mut scratch), parameters };
        let mut normal = || Link::Probit.score(random.random_range(1e-12..1.0));
        let mut from_prior = || Vec::from_iter((0..=self.n_terms).map(|_| normal()));
        let mut particles = Vec::from_iter((0..N_DRAWS).map(|_| particle(from_prior())));
        let (mut remaining, length) = (1.0, 1.7 / ((self.n_terms + 1) as f64).sqrt());
        while remaining > 0.0 && n_runs > 0 {
            let (step, weights) = next_temperature(&particles, remaining);
            remaining -= step;
            particles = resample(&particles, &weights, random);
            let energy = |p: &Particle| (1.0 - remaining) * p.loss + 0.5 * dot(&p.parameters, &p.parameters);
            for at in (0..N_DRAWS).cycle().take(N_DRAWS * (1 + self.n_terms)) {
                context.check()?;
                let [from, to] = [(); 2].map(|()| &particles[random.random_range(0..N_DRAWS)].parameters);
                let (own, length) = (&particles[at].parameters, length * random.random::<f64>());
                let moved = particle((0..own.len()).map(|j| own[j] + length * (to[j] - from[j])).collect());
                if random.random::<f64>().ln() < energy(&particles[at]) - energy(&moved) {
                    particles[at] = moved;
                }
            }
        }
        Ok(particles.iter().map(|particle| self.coefficients(&particle.parameters)).collect())
    }

    fn coefficients(&self, parameters: &[f64]) -> Vec<f64> {
        let is_increasing = self.is_increasing.unwrap_or(parameters[self.n_terms] > FALLING_BELOW);
        // The spread is that of a normal distribution, whatever the link.
        let link = self.family.link();
        let per_deviation = (link.score(0.841) - link.score(0.159)) / 2.0;
        let steepness = per_deviation / (SPREAD * (LOG_SPREAD_DEVIATION * parameters[1]).exp());
        let mut coefficients =
            Vec::from_iter(parameters[..self.n_terms].iter().map(|z| steepness * SHIFT_DEVIATION * z));
        coefficients[0] = steepness * CENTRE_DEVIATION * parameters[0];
        coefficients[1] = if is_increasing { steepness } else { -steepness };
        coefficients
    }

    fn loss(&self, parameters: &[f64], [scores, losses, gradients, hessians]: &mut [Vec<f64>; 4]) -> f64 {
        if scores.is_empty() {
            return 0.0;
        }
        multiply(&self.coefficients(parameters), self.terms, scores);
        self.family.derivatives(scores, self.shares, [losses, gradients, hessians]);
        dot(losses, self.trials).min(1e12)
    }
}

/// The largest further share of the likelihood that leaves enough particles effective, and their weights.
fn next_temperature(particles: &[Particle], remaining: f64) -> (f64, Vec<f64>) {
    let least = particles.iter().map(|particle| particle.loss).fold(f64::INFINITY, f64::min);
    let mut step = remaining;
    loop {
        let weights = Vec::from_iter(particles.iter().map(|particle| (step * (least - particle.loss)).exp()));
        if weights.iter().sum::<f64>().powi(2) >= 0.4 * N_DRAWS as f64 * dot(&weights, &weights) {
            return (step, weights);
        }
        step /= 2.0;
    }
}

/// Systematically.
fn resample(particles: &[Particle], weights: &[f64], random: &mut Generator) -> Vec<Particle> {
    let gap = weights.iter().sum::<f64>() / N_DRAWS as f64;
    let (mut at, mut ahead) = (0, weights[0] - gap * random.random::<f64>());
    let next = |_| {
        while ahead < 0.0 && at + 1 < N_DRAWS {
            at += 1;
            ahead += weights[at];
        }
        ahead -= gap;
        particles[at].clone()
    };
    (0..N_DRAWS).map(next).collect()
}
