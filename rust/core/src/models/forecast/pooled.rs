//! One regression across all series, of what came next on weighted averages of the lags.
//!
//! It corrects simple smoothing by a shift of the level and a damped trend, so it serves any horizon.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use super::panel::mean;
use super::smoothing::damped;

/// Of the averages, beside the series' own rate.
const RATES: [f64; 3] = [1.0, 0.25, 0.07];
const N_FEATURES: usize = RATES.len() + 2;
pub const WIDTH: usize = 2 * N_FEATURES;
/// The averages mean little before so many values.
const WARM_UP: usize = 5;
const RIDGE: f64 = 1.0;

/// Of a series' seasonally adjusted values.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LagAverages {
    #[serde(rename = "averages")]
    pub averages: [f64; RATES.len()],
    #[serde(rename = "mean")]
    pub mean: f64,
    #[serde(rename = "count")]
    pub count: f64,
    /// The mean absolute change from one value to the next.
    #[serde(rename = "step")]
    pub step: f64,
}

impl LagAverages {
    pub fn advance(&mut self, value: f64) {
        if value.is_nan() {
            return;
        }
        if self.count > 0.0 {
            self.step += ((value - self.averages[0]).abs() - self.step) / self.count;
        }
        self.count += 1.0;
        self.mean += (value - self.mean) / self.count;
        for (average, rate) in self.averages.iter_mut().zip(RATES) {
            *average += rate.max(1.0 / self.count) * (value - *average);
        }
    }

    pub fn shift(&mut self, rise: f64) {
        self.averages.iter_mut().chain([&mut self.mean]).for_each(|average| *average += rise);
    }

    /// The gaps from the level to each average, the long-run slope, and the size of a step.
    fn features(&self, level: f64) -> [f64; N_FEATURES] {
        let [last, recent, slow] = self.averages.map(|average| average - level);
        [last, recent, slow, 2.0 * (level - self.mean) / self.count.max(1.0), self.step]
    }
}

/// The normal equations, which add up over series.
#[derive(Clone)]
pub struct Products([[f64; WIDTH + 1]; WIDTH]);

impl Products {
    pub const ZERO: Self = Self([[0.0; WIDTH + 1]; WIDTH]);

    /// Errors are scaled by those of simple smoothing, so each series and horizon counts alike.
    pub fn of(adjusted: &[f64], alpha: f64, horizon: usize) -> Self {
        let (mut lags, mut level, mut origins) = (LagAverages::default(), 0.0, Vec::new());
        for (t, &value) in adjusted.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            lags.advance(value);
            level += alpha.max(1.0 / lags.count) * (value - level);
            origins.push((t, level, lags.features(level)));
        }
        let (origins, mut sums) = (&origins[WARM_UP.min(origins.len())..], Self::ZERO);
        let mut all_steps = [1, horizon / 4, horizon / 2, horizon].map(|steps| steps.max(1)).to_vec();
        all_steps.dedup();
        for steps in all_steps {
            let error =
                |t: usize, level: f64| adjusted.get(t + steps).map_or(f64::NAN, |value| value - level);
            let typical = mean(origins.iter().map(|&(t, level, _)| error(t, level).abs()));
            let ramp = damped(damping(horizon), steps);
            for (t, level, features) in
                origins.iter().filter(|each| (error(each.0, each.1) / typical).is_finite())
            {
                let mut row = [error(*t, *level) / typical; WIDTH + 1];
                for (j, feature) in features.iter().enumerate() {
                    (row[j], row[N_FEATURES + j]) = (feature / typical, ramp * feature / typical);
                }
                // Rows of extreme features or errors count less.
                let extreme =
                    row[..N_FEATURES].iter().fold(row[WIDTH].abs(), |most, cell| most.max(cell.abs() / 2.0));
                let weight = (2.0 / extreme).min(1.0).powi(2);
                for (sums, cell) in sums.0.iter_mut().zip(row) {
                    sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += weight * cell * other);
                }
            }
        }
        sums
    }

    pub fn add(mut self, other: &Self) -> Self {
        self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()).for_each(|(sum, cell)| *sum += cell);
        self
    }

    pub fn solve(&self, horizon: usize) -> Option<Pooled> {
        let gram = Mat::from_fn(WIDTH, WIDTH, |i, j| self.0[i][j] + if i == j { RIDGE } else { 0.0 });
        let solution = gram.llt(Side::Lower).ok()?.solve(Mat::from_fn(WIDTH, 1, |i, _| self.0[i][WIDTH]));
        Some(Pooled { coefficients: std::array::from_fn(|j| solution[(j, 0)]), phi: damping(horizon) })
    }
}

/// The trend has about halved at the horizon.
fn damping(horizon: usize) -> f64 {
    1.0 - 0.6 / horizon as f64
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pooled {
    #[serde(rename = "coefficients")]
    pub coefficients: [f64; WIDTH],
    #[serde(rename = "phi")]
    pub phi: f64,
}

impl Pooled {
    /// The corrected level, and the trend.
    pub fn states(&self, lags: &LagAverages, level: f64) -> (f64, f64) {
        let features = lags.features(level);
        let term =
            |first: usize| self.coefficients[first..].iter().zip(features).map(|(a, b)| a * b).sum::<f64>();
        (level + term(0), term(N_FEATURES))
    }
}
