//! The effects of drivers, events and a yearly cycle, by least squares under a wandering level.

use std::f64::consts::TAU;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::panel::{Series, count, mean};

/// How fast the level may wander, as rates of simple smoothing.
const ALPHAS: [f64; 5] = [0.0, 0.1, 0.3, 0.6, 1.0];
const HARMONICS: usize = 4;
/// Keeps equal drivers solvable, on columns of length 1.
const RIDGE: f64 = 1e-9;
/// A column of which level, trend and season leave less than this share says nothing of its own.
const ALIASED: f64 = 1e-12;

/// An entry for each driver, and then for each sine and cosine of the cycle.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Regression {
    /// Where a driver has no effect: at its mean, or for an event at 0.
    #[serde(rename = "centres")]
    pub centres: Vec<f64>,
    #[serde(rename = "coefficients")]
    pub coefficients: Vec<f64>,
    /// 0 where the series says nothing of an effect.
    #[serde(rename = "std_errors")]
    pub std_errors: Vec<f64>,
}

fn regressor(j: usize, t: usize, drivers: &[f64], settings: &Settings) -> f64 {
    let Some(wave) = j.checked_sub(drivers.len()) else { return drivers[j] };
    let angle = TAU * (1 + wave / 2) as f64 * t as f64 / settings.cycle_length.unwrap_or(f64::INFINITY);
    if wave.is_multiple_of(2) { angle.sin() } else { angle.cos() }
}

impl Regression {
    pub fn fit(series: Series, values: &[f64], settings: &Settings) -> Self {
        let has_cycle =
            settings.cycle_length.is_some_and(|length| count(values) as f64 >= 2.0 * length - 1.0);
        let width = series.n_drivers + if has_cycle { 2 * HARMONICS } else { 0 };
        if width == 0 {
            return Self::default();
        }
        let column = |j| -> Vec<f64> {
            (0..values.len())
                .map(|t| regressor(j, t, series.drivers_at(t), settings) + 0.0 * values[t])
                .collect()
        };
        let mut columns: Vec<Vec<f64>> = (0..width).map(column).collect();
        let is_centred = |j: usize| settings.is_event.get(j) == Some(&false);
        let centres = (0..width).map(|j| if is_centred(j) { mean(columns[j].iter().copied()) } else { 0.0 });
        let mut best =
            Self { centres: centres.collect(), coefficients: vec![0.0; width], std_errors: vec![0.0; width] };
        columns.push(values.to_vec());
        let mut least = f64::INFINITY;
        for (alpha, n_means) in ALPHAS.iter().flat_map(|&a| [0, 1, settings.season_length].map(|n| (a, n))) {
            if let Some((criterion, coefficients, std_errors)) = least_squares(&columns, alpha, n_means)
                && criterion < least
            {
                (least, best.coefficients, best.std_errors) = (criterion, coefficients, std_errors);
            }
        }
        // A wave that the data hardly show is shrunk away.
        for (size, error) in best.coefficients.iter_mut().zip(&best.std_errors).skip(series.n_drivers) {
            *size *= (1.0 - (error / *size).powi(2)).max(0.0);
        }
        best
    }

    /// What each regressor adds in period `t`, with the standard error of that.
    pub fn effects(
        &self,
        t: usize,
        drivers: &[f64],
        settings: &Settings,
    ) -> impl Iterator<Item = (f64, f64)> {
        (0..self.coefficients.len()).map(move |j| {
            let distance = regressor(j, t, drivers, settings) - self.centres[j];
            (self.coefficients[j] * distance, self.std_errors[j] * distance)
        })
    }

    pub fn total(&self, t: usize, drivers: &[f64], settings: &Settings) -> f64 {
        self.effects(t, drivers, settings).map(|effect| effect.0).sum()
    }
}

/// The errors of simple smoothing, less their mean in each of `n_means` periods of a season.
///
/// A straight trend leaves constant errors, and a season periodic ones, so the means remove both.
fn innovations(values: &[f64], alpha: f64, n_means: usize) -> Vec<f64> {
    let (mut level, mut seen) = (f64::NAN, 0.0_f64);
    let mut errors = Vec::with_capacity(values.len());
    for &value in values {
        errors.push(value - level);
        if !value.is_nan() {
            seen += 1.0;
            level = if level.is_nan() { value } else { level + alpha.max(1.0 / seen) * (value - level) };
        }
    }
    for first in 0..n_means.min(errors.len()) {
        let centre = mean(errors[first..].iter().step_by(n_means).copied());
        errors[first..].iter_mut().step_by(n_means).for_each(|error| *error -= centre);
    }
    errors.retain(|error| !error.is_nan());
    errors
}

/// Of the last column's innovations on the others': AICc, the coefficients and their standard errors.
fn least_squares(columns: &[Vec<f64>], alpha: f64, n_means: usize) -> Option<(f64, Vec<f64>, Vec<f64>)> {
    let filtered: Vec<Vec<f64>> = columns.iter().map(|column| innovations(column, alpha, n_means)).collect();
    let product = |i: usize, j: usize| filtered[i].iter().zip(&filtered[j]).map(|(a, b)| a * b).sum::<f64>();
    let (k, n) = (columns.len() - 1, filtered[0].len() as f64);
    let inverse_length = |j: usize| {
        let size = n * mean(columns[j].iter().map(|value| value * value));
        if product(j, j) > ALIASED * size { product(j, j).sqrt().recip() } else { 0.0 }
    };
    let scales: Vec<f64> = (0..k).map(inverse_length).collect();
    let spent = (scales.iter().filter(|&&scale| scale > 0.0).count() + n_means) as f64;
    if n - spent < 3.0 {
        return None;
    }
    let gram =
        Mat::from_fn(k, k, |i, j| if i == j { 1.0 + RIDGE } else { product(i, j) * scales[i] * scales[j] });
    let inverse = gram.llt(Side::Lower).ok()?.inverse();
    let moments: Vec<f64> = (0..k).map(|j| product(j, k) * scales[j]).collect();
    let solution: Vec<f64> = (0..k).map(|i| (0..k).map(|j| inverse[(i, j)] * moments[j]).sum()).collect();
    let explained: f64 = solution.iter().zip(&moments).map(|(a, b)| a * b).sum();
    let squares = (product(k, k) - explained).max(f64::MIN_POSITIVE);
    let std_errors = (0..k).map(|j| (inverse[(j, j)] * squares / (n - spent)).sqrt() * scales[j]).collect();
    let criterion = n * squares.ln() + 2.0 * (spent + 1.0) * n / (n - spent - 2.0);
    Some((criterion, (0..k).map(|j| solution[j] * scales[j]).collect(), std_errors))
}
