//! The effects of drivers, events and a yearly cycle, by least squares under a wandering level.

use std::f64::consts::TAU;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::panel::{Series, count, mean};
use crate::runtime::simd::{dot, vectorised};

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

/// The sine and cosine of each harmonic in period `t`, from those of the first by adding angles.
fn waves(t: usize, settings: &Settings) -> [[f64; 2]; HARMONICS] {
    let (sine, cosine) = (TAU * t as f64 / settings.cycle_length.unwrap_or(f64::INFINITY)).sin_cos();
    let mut last = [0.0, 1.0];
    std::array::from_fn(|_| {
        last = [last[0] * cosine + last[1] * sine, last[1] * cosine - last[0] * sine];
        last
    })
}

/// The drivers, and then the waves if there are `width` regressors.
fn regressors(t: usize, drivers: &[f64], width: usize, settings: &Settings) -> impl Iterator<Item = f64> {
    let waves = if width > drivers.len() { waves(t, settings) } else { Default::default() };
    (0..width).map(move |j| j.checked_sub(drivers.len()).map_or_else(|| drivers[j], |k| waves[k / 2][k % 2]))
}

impl Regression {
    pub fn fit(series: Series, values: &[f64], settings: &Settings) -> Self {
        let has_cycle =
            settings.cycle_length.is_some_and(|length| count(values) as f64 >= 2.0 * length - 1.0);
        let width = series.n_drivers + if has_cycle { 2 * HARMONICS } else { 0 };
        if width == 0 {
            return Self::default();
        }
        let periods = Vec::from_iter((0..values.len()).filter(|&t| !values[t].is_nan()));
        let mut rows = Vec::with_capacity(periods.len() * (width + 1));
        for &t in &periods {
            rows.extend(regressors(t, series.drivers_at(t), width, settings));
            rows.push(values[t]);
        }
        let column = |j: usize| rows.iter().skip(j).step_by(width + 1).copied();
        let is_centred = |j: usize| settings.is_event.get(j) == Some(&false);
        let centres = (0..width).map(|j| if is_centred(j) { mean(column(j)) } else { 0.0 });
        let mut best =
            Self { centres: centres.collect(), coefficients: vec![0.0; width], std_errors: vec![0.0; width] };
        let mean_squares = Vec::from_iter((0..width).map(|j| mean(column(j).map(|value| value * value))));
        let mut least = f64::INFINITY;
        for alpha in ALPHAS.into_iter().filter(|_| periods.len() > 1) {
            let innovations = Innovations::of(&rows, &periods, alpha, settings.season_length);
            for n_means in [0, 1, settings.season_length] {
                if let Some((criterion, coefficients, std_errors)) =
                    least_squares(&innovations, n_means, &mean_squares)
                    && criterion < least
                {
                    (least, best.coefficients, best.std_errors) = (criterion, coefficients, std_errors);
                }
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
        regressors(t, drivers, self.coefficients.len(), settings).enumerate().map(move |(j, value)| {
            let distance = value - self.centres[j];
            (self.coefficients[j] * distance, self.std_errors[j] * distance)
        })
    }

    pub fn total(&self, t: usize, drivers: &[f64], settings: &Settings) -> f64 {
        self.effects(t, drivers, settings).map(|effect| effect.0).sum()
    }
}

/// The sums and products of each column's errors under simple smoothing.
struct Innovations {
    products: Mat<f64>,
    /// For each period of a season, the number of errors and their sum by column.
    seasonal: Vec<(f64, Vec<f64>)>,
}

impl Innovations {
    /// `rows` has a row for each of the `periods`. The first only sets the levels.
    fn of(rows: &[f64], periods: &[usize], alpha: f64, season_length: usize) -> Self {
        let (width, n) = (rows.len() / periods.len(), periods.len() - 1);
        let (mut levels, mut errors) = (rows[..width].to_vec(), vec![0.0; width * n]);
        let mut seasonal = vec![(0.0, vec![0.0; width]); season_length];
        for (i, (row, t)) in rows.chunks_exact(width).zip(periods).skip(1).enumerate() {
            let (rate, (count, sums)) = (alpha.max(1.0 / (i + 2) as f64), &mut seasonal[t % season_length]);
            *count += 1.0;
            for (j, ((value, level), sum)) in row.iter().zip(&mut levels).zip(sums).enumerate() {
                let error = value - *level;
                (errors[j * n + i], *level, *sum) = (error, *level + rate * error, *sum + error);
            }
        }
        let mut products = Mat::zeros(width, width);
        for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let product = vectorised!(|| dot(&errors[i * n..][..n], &errors[j * n..][..n]));
            (products[(i, j)], products[(j, i)]) = (product, product);
        }
        Self { products, seasonal }
    }

    fn total(&self, of: impl Fn(&(f64, Vec<f64>)) -> f64) -> f64 {
        self.seasonal.iter().map(of).sum()
    }

    /// The product of two columns' errors, less no mean, one mean, or one for each period of the season.
    ///
    /// A straight trend leaves constant errors, and a season periodic ones, so the means remove both.
    fn product(&self, i: usize, j: usize, n_means: usize) -> f64 {
        let of_means = match n_means {
            0 => 0.0,
            1 => self.total(|own| own.1[i]) * self.total(|own| own.1[j]) / self.total(|own| own.0),
            _ => self.total(|(count, sums)| sums[i] * sums[j] / count.max(1.0)),
        };
        self.products[(i, j)] - of_means
    }
}

/// Of the last column's innovations on the others': AICc, the coefficients and their standard errors.
fn least_squares(
    innovations: &Innovations,
    n_means: usize,
    mean_squares: &[f64],
) -> Option<(f64, Vec<f64>, Vec<f64>)> {
    let product = |i: usize, j: usize| innovations.product(i, j, n_means);
    let (k, n) = (mean_squares.len(), innovations.total(|own| own.0));
    let inverse_length = |j: usize| {
        let size = n * mean_squares[j];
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
