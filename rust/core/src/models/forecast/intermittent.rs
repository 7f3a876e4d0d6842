//! Demand that is 0 in many periods: the size of an order and the chance of one are smoothed apart.

use serde::{Deserialize, Serialize};

use super::panel::count;
use super::season::Season;
use super::smoothing::Smoother;

/// From this share of zeros, orders are on average 1.33 periods apart (Syntetos, Boylan and Croston 2005).
const SPARSE_SHARE: f64 = 0.25;
/// First zeros that are less likely than this, by the rest of the series, precede the part's launch.
const UNLIKELY: f64 = 1e-3;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Intermittent {
    #[serde(rename = "size")]
    pub size: Smoother,
    #[serde(rename = "interval")]
    pub interval: Smoother,
    #[serde(rename = "chance")]
    pub chance: Smoother,
    /// The periods since the last order.
    #[serde(rename = "waited")]
    pub waited: f64,
}

fn zero_share(values: &[f64]) -> f64 {
    values.iter().filter(|&&value| value == 0.0).count() as f64 / count(values) as f64
}

/// The number of first periods that are left out as before the launch.
pub fn before_launch(values: &[f64]) -> usize {
    let first = values.iter().position(|value| value.abs() > 0.0).unwrap_or(0);
    let (n_before, n_after) = (count(&values[..first]), count(&values[first..]) as f64);
    let zeros = zero_share(&values[first..]) * n_after;
    // The chance of such a run, with the share of zeros unknown beforehand.
    let chance: f64 = (1..=n_before).map(|k| (zeros + k as f64) / (n_after + 1.0 + k as f64)).product();
    if chance < UNLIKELY { first } else { 0 }
}

/// Whether the zeros are those of periods that have them in every season, and not intermittent demand.
pub fn has_off_season(values: &[f64], length: usize) -> bool {
    let is_open = |first: &usize| values[*first..].iter().step_by(length).any(|&value| value > 0.0);
    let open = (0..length.min(values.len()))
        .filter(is_open)
        .flat_map(|first| values[first..].iter().step_by(length));
    zero_share(&Vec::from_iter(open.copied())) < SPARSE_SHARE && Season::estimate(values, length).exists()
}

impl Intermittent {
    /// None unless the values are intermittent demand.
    pub fn fit(values: &[f64]) -> Option<Self> {
        let share = zero_share(values);
        if !(SPARSE_SHARE..1.0).contains(&share) || values.iter().any(|&value| value < 0.0) {
            return None;
        }
        let (mut sizes, mut intervals, mut waited) = (Vec::new(), Vec::new(), 0.0);
        for &value in values.iter().filter(|value| !value.is_nan()) {
            waited += 1.0;
            if value > 0.0 {
                sizes.push(value);
                intervals.push(std::mem::take(&mut waited));
            }
        }
        // The first wait and the last are both cut short, and make one whole.
        intervals[0] += waited;
        let occurrences: Vec<f64> = values.iter().map(|&value| occurrence(value)).collect();
        let [size, interval, chance] =
            [&sizes, &intervals, &occurrences].map(|each| Smoother::of_sequence(each));
        Some(Self { size, interval, chance, waited })
    }

    pub fn advance(&mut self, value: f64) {
        self.chance.advance(0, occurrence(value));
        self.waited += f64::from(!value.is_nan());
        if value > 0.0 {
            self.size.advance(0, value);
            self.interval.advance(0, std::mem::take(&mut self.waited));
        }
    }

    /// Croston's rate, with Syntetos and Boylan's correction of its bias.
    pub fn croston(&self) -> f64 {
        (1.0 - self.interval.rates.alpha / 2.0) * self.size.level / self.interval.level
    }

    /// Teunter, Syntetos and Babai's rate, which falls while no orders come.
    pub fn tsb(&self) -> f64 {
        self.chance.level * self.size.level
    }
}

fn occurrence(value: f64) -> f64 {
    if value.is_nan() { value } else { f64::from(value > 0.0) }
}
