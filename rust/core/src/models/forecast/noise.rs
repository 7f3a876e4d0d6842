//! How large a series' errors are, and how they grow with its size.

use serde::{Deserialize, Serialize};

use super::panel::{count, interpolated, mean};
use super::season::{Season, moving_average};

/// The mean square forgets at this rate, since noise changes over the years.
const FORGETTING: f64 = 0.03;
/// Noise stops shrinking below this share of the series' mean.
const LEAST_SHARE: f64 = 0.02;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Noise {
    /// The deviation grows as the forecast to this power: 0 for additive errors, and 1 for multiplicative.
    #[serde(rename = "power")]
    pub power: f64,
    #[serde(rename = "least_size")]
    pub least_size: f64,
    /// Of one-step errors, where the forecast is 1.
    #[serde(rename = "variance")]
    pub variance: f64,
    #[serde(rename = "count")]
    pub count: f64,
}

impl Noise {
    /// With the likeliest power and no errors yet, and the precision that it gives each period.
    pub fn of(values: &[f64], adjusted: &[f64], season: &Season, has_off_season: bool) -> (Self, Vec<f64>) {
        let least_size = LEAST_SHARE * mean(values.iter().copied());
        let even = Self { power: 0.0, least_size, variance: 0.0, count: 0.0 };
        let is_positive = has_off_season || !values.iter().any(|&value| value <= 0.0);
        if count(values) < 8 || least_size <= 0.0 || !is_positive {
            return (even, vec![1.0; values.len()]);
        }
        let levels = moving_average(&interpolated(adjusted), 5);
        let sizes = Vec::from_iter((0..values.len()).map(|t| season.added(t, levels[t]).max(least_size)));
        let error = |t: usize| season.added(t, adjusted[t]) - season.added(t, adjusted[t - 1]);
        let log_size = mean((1..sizes.len()).map(|t| (sizes[t] + 0.0 * error(t)).ln()));
        let deviance = |power: f64| {
            mean((1..sizes.len()).map(|t| (error(t) / scale(sizes[t], power)).powi(2))).ln()
                + 2.0 * power * log_size
        };
        let scored = [0.5, 0.0, 1.0].map(|power| (deviance(power), power));
        let power = scored.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1);
        (Self { power, ..even }, sizes.iter().map(|&size| scale(size, power).powi(-2)).collect())
    }

    pub fn add(&mut self, square: f64) {
        if square.is_finite() {
            self.count += 1.0;
            self.variance += FORGETTING.max(1.0 / self.count) * (square - self.variance);
        }
    }

    pub fn scale(&self, size: f64) -> f64 {
        scale(size.max(self.least_size), self.power)
    }
}

fn scale(size: f64, power: f64) -> f64 {
    match power {
        0.0 => 1.0,
        0.5 => size.sqrt(),
        _ => size,
    }
}
