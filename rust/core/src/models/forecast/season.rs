//! Seasonal indices by classical decomposition.

use serde::{Deserialize, Serialize};

use super::panel::{interpolated, mean};

/// The normal quantile beyond which the indices' F statistic is taken for a season.
const SIGNIFICANCE: f64 = 1.28;
/// An additive season must leave less than this share of a multiplicative one's squared error.
const ADDITIVE_GAIN: f64 = 0.8;

/// An index for each period of a season, the first for the series' first period.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Season {
    #[serde(rename = "indices")]
    pub indices: Vec<f64>,
    #[serde(rename = "is_multiplicative")]
    pub is_multiplicative: bool,
}

impl Season {
    pub fn none() -> Self {
        Self { indices: vec![0.0], is_multiplicative: false }
    }

    /// None unless two whole seasons show one.
    pub fn estimate(values: &[f64], length: usize) -> Self {
        if length < 2 || values.len() < 2 * length {
            return Self::none();
        }
        let trend = moving_average(&interpolated(values), length);
        let is_positive = !values.iter().chain(&trend).any(|&value| value <= 0.0);
        let mut season = Self::of_kind(values, &trend, length, false);
        if is_positive {
            let ratios = Self::of_kind(values, &trend, length, true);
            // Each kind would win under its own idea of the noise, so they are judged halfway between.
            let error = |season: &Self| -> f64 {
                let squares =
                    (0..values.len()).map(|t| (values[t] - season.added(t, trend[t])).powi(2) / trend[t]);
                mean(squares)
            };
            if error(&season) >= ADDITIVE_GAIN * error(&ratios) {
                season = ratios;
            }
        }
        season.shrunk(values, &trend)
    }

    fn of_kind(values: &[f64], trend: &[f64], length: usize, is_multiplicative: bool) -> Self {
        let mut season = Self { indices: Vec::new(), is_multiplicative };
        let found =
            |first| mean((first..values.len()).step_by(length).map(|t| season.gap(values[t], trend[t])));
        let gaps: Vec<f64> = (0..length).map(found).collect();
        let centre = mean(gaps.iter().copied());
        season.indices = gaps.iter().map(|gap| if gap.is_nan() { 0.0 } else { gap - centre }).collect();
        if is_multiplicative {
            season.indices.iter_mut().for_each(|index| *index = 1.0 + *index / (1.0 + centre));
        }
        season
    }

    fn gap(&self, value: f64, trend: f64) -> f64 {
        if self.is_multiplicative { value / trend - 1.0 } else { value - trend }
    }

    /// By James and Stein's factor, as Miller and Williams (2003) advise.
    fn shrunk(mut self, values: &[f64], trend: &[f64]) -> Self {
        let (length, neutral) = (self.indices.len(), f64::from(self.is_multiplicative));
        let (mut between, mut within, mut count) = (0.0, 0.0, 0);
        for t in (0..values.len()).filter(|&t| !values[t].is_nan()) {
            let effect = self.indices[t % length] - neutral;
            between += effect * effect;
            within += (self.gap(values[t], trend[t]) - effect).powi(2);
            count += 1;
        }
        // The moving average takes about one more degree of freedom a season.
        let (df_between, df_within) = ((length - 1) as f64, count as f64 - (length + count / length) as f64);
        let ratio = between / df_between / (within / df_within);
        let critical = (SIGNIFICANCE * (2.0 / df_between + 2.0 / df_within).sqrt()).exp();
        if !(df_within > 0.0 && ratio > critical) {
            return Self::none();
        }
        self.indices.iter_mut().for_each(|index| *index = neutral + (*index - neutral) * (1.0 - 1.0 / ratio));
        self
    }

    pub fn exists(&self) -> bool {
        self.indices.len() > 1
    }

    pub fn index(&self, t: usize) -> f64 {
        self.indices[t % self.indices.len()]
    }

    pub fn added(&self, t: usize, level: f64) -> f64 {
        if self.is_multiplicative { level * self.index(t) } else { level + self.index(t) }
    }

    pub fn removed(&self, t: usize, value: f64) -> f64 {
        if self.is_multiplicative { value / self.index(t) } else { value - self.index(t) }
    }

    pub fn adjusted(&self, values: &[f64]) -> Vec<f64> {
        values.iter().enumerate().map(|(t, &value)| self.removed(t, value)).collect()
    }
}

/// Centred on each period, and continued in a straight line over the half window at each end.
pub fn moving_average(values: &[f64], window: usize) -> Vec<f64> {
    let (n, half) = (values.len(), window / 2);
    if n <= 2 * half + 1 {
        return vec![mean(values.iter().copied()); n];
    }
    let (mut trend, mut sum) = (vec![0.0; n], values[..2 * half].iter().sum::<f64>());
    let ends = if window.is_multiple_of(2) { 0.5 } else { 0.0 };
    for t in half..n - half {
        sum += values[t + half];
        trend[t] = (sum - ends * (values[t - half] + values[t + half])) / window as f64;
        sum -= values[t - half];
    }
    let (first, last) = (half, n - half - 1);
    let reach = window.min(last - first);
    let early = (trend[first + reach] - trend[first]) / reach as f64;
    let late = (trend[last] - trend[last - reach]) / reach as f64;
    for step in 1..=half {
        trend[first - step] = trend[first] - early * step as f64;
        trend[last + step] = trend[last] + late * step as f64;
    }
    trend
}

/// The season's length under which a series is best predicted by its last value; 1 for none.
pub fn likeliest_length(values: &[f64], candidates: &[usize]) -> usize {
    let criterion = |length: usize| {
        let season = Season::estimate(values, length);
        let adjusted = season.adjusted(values);
        let variance = mean(adjusted.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)));
        let (n, spent) = (values.len() as f64, season.indices.len() as f64);
        n * (variance + f64::MIN_POSITIVE).ln() + 3.0 * spent * n / (n - spent).max(1.0)
    };
    let scored = std::iter::once(&1).chain(candidates).map(|&length| (criterion(length), length));
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |best| best.1)
}
