//! Exponential smoothing in its state-space forms (Hyndman, Koehler, Ord and Snyder 2008).
//!
//! The rates are the posterior means over a grid, whose candidates run side by side in vector lanes.
//! Short series say little about them, and the likelihood's maximum would often lie at an extreme.

use std::array;

use serde::{Deserialize, Serialize};

use super::panel::{count, line, mean};
use super::season::Season;
use crate::runtime::simd::vectorised;

const LANES: usize = 32;
const ALPHAS: [f64; 8] = [0.02, 0.08, 0.16, 0.28, 0.44, 0.62, 0.82, 1.0];
/// For what arrives sparsely, and so changes slowly.
const SLOW_ALPHAS: [f64; 8] = [0.0, 0.005, 0.015, 0.03, 0.06, 0.1, 0.18, 0.3];
/// β ÷ α, and γ ÷ (1 − α).
const BETA_SHARES: [f64; 4] = [0.0, 0.03, 0.1, 0.3];
const GAMMA_SHARES: [f64; 4] = [0.0, 0.1, 0.25, 0.5];
const DAMPINGS: [f64; 2] = [0.9, 0.98];
/// A multiplicative index stays above this, so that dividing by it is safe.
const LEAST_INDEX: f64 = 1e-3;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Rates {
    #[serde(rename = "alpha")]
    pub alpha: f64,
    #[serde(rename = "beta")]
    pub beta: f64,
    #[serde(rename = "gamma")]
    pub gamma: f64,
    #[serde(rename = "phi")]
    pub phi: f64,
}

impl Rates {
    /// The level, trend and seasonal index after a period's value, and that value's one-step error.
    #[inline(always)]
    fn step(self, [level, trend, index]: [f64; 3], value: f64, is_multiplicative: bool) -> ([f64; 3], f64) {
        let (trend, base) = (self.phi * trend, level + self.phi * trend);
        if value.is_nan() {
            return ([base, trend, index], 0.0);
        }
        let error = value - if is_multiplicative { base * index } else { base + index };
        let (gap, index) = match is_multiplicative {
            true => {
                let rise = if base > 0.0 { (error / base).min(index) } else { 0.0 };
                (error / index, (index + self.gamma * rise).max(LEAST_INDEX))
            }
            false => (error, index + self.gamma * error),
        };
        ([base + self.alpha * gap, trend + self.beta * gap, index], error)
    }
}

/// φ + φ² + … + φ^steps.
pub fn damped(phi: f64, steps: usize) -> f64 {
    if phi < 1.0 { phi * (1.0 - phi.powi(steps as i32)) / (1.0 - phi) } else { steps as f64 }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Level,
    SlowLevel,
    Damped,
    Linear,
    /// A fixed drift of half the long-run slope is the Theta method (Hyndman and Billah 2003).
    Theta,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Smoother {
    #[serde(rename = "rates")]
    pub rates: Rates,
    #[serde(rename = "level")]
    pub level: f64,
    #[serde(rename = "trend")]
    pub trend: f64,
    #[serde(rename = "season")]
    pub season: Season,
}

/// A series made ready for smoothing.
pub struct Smoothing<'a> {
    pub values: &'a [f64],
    pub season: &'a Season,
    pub adjusted: &'a [f64],
    /// The inverse of each period's variance, up to a factor.
    pub precisions: &'a [f64],
}

struct Run<const N: usize> {
    levels: [f64; N],
    trends: [f64; N],
    indices: Vec<[f64; N]>,
    squares: [f64; N],
}

impl Smoothing<'_> {
    /// With each period's one-step error. A trend's form takes the season's rate from the `simpler` fit.
    pub fn fit(&self, form: Form, simpler: Option<&Smoother>) -> (Smoother, Vec<f64>) {
        let (start, slope) = line(self.adjusted);
        let end = match form {
            Form::Level | Form::SlowLevel => [mean(self.adjusted.iter().copied()), 0.0],
            _ => [
                start + slope * self.values.len() as f64,
                if form == Form::Theta { slope / 2.0 } else { slope },
            ],
        };
        let gamma_share = simpler.map_or(0.0, |fit| (fit.rates.gamma / (1.0 - fit.rates.alpha)).min(1.0));
        let grid = |phi: f64| -> [Rates; LANES] {
            array::from_fn(|lane| {
                let (alphas, other) = (if form == Form::SlowLevel { SLOW_ALPHAS } else { ALPHAS }, lane / 8);
                let alpha = alphas[lane % 8];
                let (beta_share, gamma_share) = match form {
                    Form::Damped | Form::Linear => (BETA_SHARES[other], gamma_share),
                    _ => (0.0, if self.season.exists() { GAMMA_SHARES[other] } else { 0.0 }),
                };
                Rates { alpha, beta: alpha * beta_share, gamma: (1.0 - alpha) * gamma_share, phi }
            })
        };
        let mut tried = Vec::new();
        for &phi in if form == Form::Damped { &DAMPINGS[..] } else { &[1.0] } {
            let rates = grid(phi);
            let run = vectorised!(|| self.run(&rates, end, |_| {}));
            tried.extend(rates.into_iter().zip(run.squares));
        }
        let (rates, mut errors) = (posterior_mean(&tried, count(self.values)), Vec::new());
        let run = self.run(&[rates], end, |error| errors.push(error));
        let season = Season { indices: run.indices.into_flattened(), ..*self.season };
        (Smoother { rates, level: run.levels[0], trend: run.trends[0], season }, errors)
    }

    /// Backwards from the level and trend at the `end`, to find the first states, and then forwards.
    #[inline(always)]
    fn run<const N: usize>(&self, rates: &[Rates; N], end: [f64; 2], mut see: impl FnMut(f64)) -> Run<N> {
        let [alpha, beta, gamma, phi] = [
            rates.map(|rates| rates.alpha),
            rates.map(|rates| rates.beta),
            rates.map(|rates| rates.gamma),
            rates.map(|rates| rates.phi),
        ];
        let (mut levels, mut trends, mut squares) = ([end[0]; N], [-end[1]; N], [0.0; N]);
        for &value in self.adjusted.iter().rev() {
            for k in 0..N {
                let rates = Rates { alpha: alpha[k], beta: beta[k], gamma: 0.0, phi: phi[k] };
                [levels[k], trends[k], _] = rates.step([levels[k], trends[k], 0.0], value, false).0;
            }
        }
        for k in 0..N {
            (levels[k], trends[k]) = (levels[k] + phi[k] * trends[k], -trends[k]);
        }
        let mut indices: Vec<[f64; N]> = self.season.indices.iter().map(|&index| [index; N]).collect();
        let (is_multiplicative, mut place) = (self.season.is_multiplicative, 0);
        for (&value, &precision) in self.values.iter().zip(self.precisions) {
            let (own, mut errors) = (&mut indices[place], [0.0; N]);
            for k in 0..N {
                let rates = Rates { alpha: alpha[k], beta: beta[k], gamma: gamma[k], phi: phi[k] };
                ([levels[k], trends[k], own[k]], errors[k]) =
                    rates.step([levels[k], trends[k], own[k]], value, is_multiplicative);
                squares[k] += precision * errors[k] * errors[k];
            }
            see(if value.is_nan() { f64::NAN } else { errors[0] });
            place = if place + 1 == indices.len() { 0 } else { place + 1 };
        }
        Run { levels, trends, indices, squares }
    }
}

/// Under normal errors of unknown variance, and a prior that is even over the candidates.
fn posterior_mean(tried: &[(Rates, f64)], n_values: usize) -> Rates {
    let least = tried.iter().map(|each| each.1).fold(f64::INFINITY, f64::min);
    let (mut sum, mut total) = (Rates::default(), 0.0);
    for &(rates, squares) in tried {
        let weight = if squares > least { (least / squares).sqrt().powi(n_values as i32) } else { 1.0 };
        sum.alpha += weight * rates.alpha;
        sum.beta += weight * rates.beta;
        sum.gamma += weight * rates.gamma;
        sum.phi += weight * rates.phi;
        total += weight;
    }
    Rates { alpha: sum.alpha / total, beta: sum.beta / total, gamma: sum.gamma / total, phi: sum.phi / total }
}

impl Smoother {
    /// The slowly changing mean of some values.
    pub fn of_sequence(values: &[f64]) -> Self {
        let (season, precisions) = (Season::none(), vec![1.0; values.len()]);
        Smoothing { values, season: &season, adjusted: values, precisions: &precisions }
            .fit(Form::SlowLevel, None)
            .0
    }

    /// Takes in the value of period `t`, which may be NaN.
    pub fn advance(&mut self, t: usize, value: f64) {
        let place = t % self.season.indices.len();
        let state = [self.level, self.trend, self.season.indices[place]];
        [self.level, self.trend, self.season.indices[place]] =
            self.rates.step(state, value, self.season.is_multiplicative).0;
    }

    /// The share of a period's error that stays in the forecast of `steps` periods later.
    pub fn persistence(&self, steps: usize) -> f64 {
        let Rates { alpha, beta, gamma, phi } = self.rates;
        alpha
            + beta * damped(phi, steps)
            + if steps.is_multiple_of(self.season.indices.len()) { gamma } else { 0.0 }
    }
}
