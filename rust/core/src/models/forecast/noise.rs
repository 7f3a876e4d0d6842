//! How large a series' errors are, and how they grow with its size.

use serde::{Deserialize, Serialize};

use super::panel::{count, interpolated, mean};
use super::season::{Season, moving_average};

/// The mean square forgets at this rate, since noise changes over the years.
const FORGETTING: f64 = 0.03;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Noise {
    /// The deviation grows as the forecast to this power: 0 for additive errors, and 1 for multiplicative.
    #[serde(rename = "power")]
    pub power: f64,
    /// Of one-step errors, where the forecast is 1.
    #[serde(rename = "variance")]
    pub variance: f64,
    #[serde(rename = "count")]
    pub count: f64,
}

impl Noise {
    /// The likeliest power, and the precision that it gives each period.
    pub fn precisions(adjusted: &[f64], season: &Season) -> (f64, Vec<f64>) {
        let levels = moving_average(&interpolated(adjusted), 5);
        let sizes: Vec<f64> = levels.iter().enumerate().map(|(t, &level)| season.added(t, level)).collect();
        if count(adjusted) < 8 || sizes.iter().chain(adjusted).any(|&size| size <= 0.0) {
            return (0.0, vec![1.0; adjusted.len()]);
        }
        let error = |t: usize| season.added(t, adjusted[t]) - season.added(t, adjusted[t - 1]);
        let log_size = mean((1..sizes.len()).map(|t| (sizes[t] + 0.0 * error(t)).ln()));
        let deviance = |power: f64| {
            mean((1..sizes.len()).map(|t| (error(t) / scale(sizes[t], power)).powi(2))).ln()
                + 2.0 * power * log_size
        };
        let scored = [0.5, 0.0, 1.0].map(|power| (deviance(power), power));
        let power = scored.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1);
        (power, sizes.iter().map(|&size| scale(size, power).powi(-2)).collect())
    }

    pub fn of(power: f64, errors: &[f64], precisions: &[f64]) -> Self {
        let mut noise = Self { power, variance: 0.0, count: 0.0 };
        errors.iter().zip(precisions).for_each(|(error, precision)| noise.add(error * error * precision));
        noise
    }

    pub fn add(&mut self, square: f64) {
        if square.is_finite() {
            self.count += 1.0;
            self.variance += FORGETTING.max(1.0 / self.count) * (square - self.variance);
        }
    }

    pub fn scale(&self, size: f64) -> f64 {
        scale(size.abs(), self.power)
    }
}

fn scale(size: f64, power: f64) -> f64 {
    match power {
        0.0 => 1.0,
        0.5 => size.sqrt(),
        _ => size,
    }
}
