//! One series' methods, and the forecast that is their weighted mean.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::intermittent::{Intermittent, before_launch, has_off_season};
use super::noise::Noise;
use super::outliers::{FAR, one_offs};
use super::panel::{Series, count, mean};
use super::pooled::{LagAverages, Pooled};
use super::regression::Regression;
use super::season::Season;
use super::smoothing::{Form, Smoother, Smoothing, damped};
use super::{Method, N_METHODS, Settings};
use crate::persist::are_moderate;

/// With fewer values a series gets no trend.
const FEWEST_FOR_TREND: usize = 5;
/// The weight of no trend beside each other method's, which is low because three of those lean towards none.
const LEVEL_SHARE: f64 = 0.25;
const TRENDS: [Form; 3] = [Form::Damped, Form::Linear, Form::Theta];

/// A series without its drivers' effects and its one-off values.
pub struct Cleaned {
    pub values: Vec<f64>,
    pub regression: Regression,
    pub one_offs: Vec<(usize, f64)>,
    pub intermittent: Option<Intermittent>,
    pub season: Season,
    pub adjusted: Vec<f64>,
    has_off_season: bool,
    noise: Noise,
    precisions: Vec<f64>,
}

impl Cleaned {
    pub fn of(series: Series, settings: &Settings) -> Self {
        let mut given = series.values.to_vec();
        given[..before_launch(series.values)].fill(f64::NAN);
        let mut intermittent = Intermittent::fit(&given);
        let has_off_season =
            intermittent.take_if(|_| has_off_season(&given, settings.season_length)).is_some();
        let without = |regression: &Regression| -> Vec<f64> {
            (0..given.len()).map(|t| given[t] - regression.total(t, series.drivers_at(t), settings)).collect()
        };
        let mut regression = Regression::fit(series, &given, settings);
        let is_smooth = intermittent.is_none();
        let one_offs =
            if is_smooth { one_offs(&without(&regression), settings.season_length) } else { Vec::new() };
        if !one_offs.is_empty() && !regression.coefficients.is_empty() {
            let mut usual = given.clone();
            one_offs.iter().for_each(|&(t, _)| usual[t] = f64::NAN);
            regression = Regression::fit(series, &usual, settings);
        }
        let mut values = without(&regression);
        one_offs.iter().for_each(|&(t, excess)| {
            values[t] = if t + 1 == given.len() { values[t] - excess } else { f64::NAN }
        });
        // Croston's methods know only the demand itself.
        intermittent.take_if(|_| regression.coefficients.iter().any(|&size| size != 0.0));
        let season = Season::estimate(&values, settings.season_length);
        let adjusted = season.adjusted(&values);
        let (noise, precisions) = Noise::of(&values, &adjusted, &season, has_off_season);
        Self {
            values,
            regression,
            one_offs,
            intermittent,
            season,
            adjusted,
            has_off_season,
            noise,
            precisions,
        }
    }

    pub fn smoothing(&self) -> Smoothing<'_> {
        Smoothing {
            values: &self.values,
            season: &self.season,
            adjusted: &self.adjusted,
            precisions: &self.precisions,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Combination {
    /// Those of [`Method::Level`] and, where the series may have a trend, of [`TRENDS`].
    #[serde(rename = "smoothers")]
    pub smoothers: Vec<Smoother>,
    #[serde(rename = "intermittent")]
    pub intermittent: Option<Box<Intermittent>>,
    #[serde(rename = "lags")]
    lags: LagAverages,
    #[serde(rename = "regression")]
    pub regression: Regression,
    #[serde(rename = "weights")]
    pub weights: [f64; N_METHODS],
    #[serde(rename = "noise")]
    pub noise: Noise,
    /// Counted from the series' first period, with its gaps.
    #[serde(rename = "n_periods")]
    pub n_periods: usize,
    #[serde(rename = "n_one_offs")]
    pub n_one_offs: usize,
    /// What was left out of the last value as a one-off.
    #[serde(rename = "last_excess")]
    pub last_excess: f64,
    #[serde(rename = "is_never_negative")]
    pub is_never_negative: bool,
    #[serde(rename = "is_whole")]
    pub is_whole: bool,
}

/// The level at the last period, and what the trend and the season add to it.
pub type Parts = [f64; 3];

impl Combination {
    /// Its weights are those from before any method is judged.
    pub fn fit(series: Series, settings: &Settings, pooled: Option<&Pooled>) -> Self {
        let cleaned = Cleaned::of(series, settings);
        let (smoothing, is_smooth) = (cleaned.smoothing(), cleaned.intermittent.is_none());
        let (level, mut errors) = smoothing.fit(if is_smooth { Form::Level } else { Form::SlowLevel }, None);
        let mut smoothers = vec![level];
        if is_smooth && count(&cleaned.values) >= FEWEST_FOR_TREND {
            for form in TRENDS {
                let (smoother, own_errors) = smoothing.fit(form, Some(&smoothers[0]));
                let size =
                    |errors: &[f64]| mean(errors.iter().zip(&cleaned.precisions).map(|(e, p)| e * e * p));
                errors = if size(&own_errors) < size(&errors) { own_errors } else { errors };
                smoothers.push(smoother);
            }
        }
        let mut lags = LagAverages::default();
        cleaned.adjusted.iter().for_each(|&value| lags.advance(value));
        let mut noise = cleaned.noise.clone();
        // The zeros of an off season say nothing of the noise within the season.
        let is_closed = |t: usize| cleaned.has_off_season && cleaned.values[t] == 0.0;
        for t in (0..errors.len()).filter(|&t| !is_closed(t)) {
            noise.add(errors[t] * errors[t] * cleaned.precisions[t]);
        }
        let spent = (cleaned.season.indices.len() + cleaned.regression.coefficients.len()) as f64;
        noise.variance *= noise.count / (noise.count - spent).max(noise.count / 2.0);
        // So few values may agree by chance.
        if noise.count < FEWEST_FOR_TREND as f64 {
            noise.variance = noise.variance.max((smoothers[0].level / 2.0 / noise.count).powi(2));
        }
        let last = cleaned.one_offs.last().filter(|one_off| one_off.0 + 1 == series.values.len());
        let mut fitted = Self {
            smoothers,
            lags,
            weights: [0.0; N_METHODS],
            noise,
            n_periods: series.values.len(),
            n_one_offs: cleaned.one_offs.len(),
            last_excess: last.map_or(0.0, |one_off| one_off.1),
            is_never_negative: !series.values.iter().any(|&value| value < 0.0),
            is_whole: !series.values.iter().any(|value| value.fract().abs() > 0.0),
            intermittent: cleaned.intermittent.map(Box::new),
            regression: cleaned.regression,
        };
        let suits =
            |method| settings.methods.contains(&method) && fitted.parts_by(method, 1, pooled).is_some();
        let mut weights = Method::ALL.map(|method| f64::from(suits(method)));
        if fitted.smoothers.len() > 1 {
            weights[Method::Level as usize] *= LEVEL_SHARE;
        }
        fitted.set_weights(weights);
        fitted
    }

    /// In proportion. Where no method has any, simple smoothing has all.
    pub fn set_weights(&mut self, weights: [f64; N_METHODS]) {
        let total: f64 = weights.iter().sum();
        self.weights = match total > 0.0 {
            true => weights.map(|weight| weight / total),
            false => Method::ALL.map(|method| f64::from(method == Method::Level)),
        };
    }

    /// None for a method that does not suit the series.
    pub fn parts_by(&self, method: Method, steps: usize, pooled: Option<&Pooled>) -> Option<Parts> {
        let (simple, t) = (&self.smoothers[0], self.n_periods + steps - 1);
        let seasonal = |season: &Season, level: f64, trend: f64| {
            [level, trend, season.added(t, level + trend) - (level + trend)]
        };
        Some(match method {
            Method::Level | Method::Damped | Method::Trend | Method::Theta => {
                let own = self.smoothers.get(method as usize)?;
                seasonal(&own.season, own.level, own.trend * damped(own.rates.phi, steps))
            }
            Method::Pooled => {
                let pooled = pooled.filter(|_| self.smoothers.len() > 1)?;
                let (level, trend) = pooled.states(&self.lags, simple.level);
                seasonal(&simple.season, level, trend * damped(pooled.phi, steps))
            }
            Method::Croston => [self.intermittent.as_ref()?.croston(), 0.0, 0.0],
            Method::Tsb => [self.intermittent.as_ref()?.tsb(), 0.0, 0.0],
        })
    }

    pub fn parts(&self, steps: usize, pooled: Option<&Pooled>) -> Parts {
        let mut sums = [0.0; 3];
        for (method, weight) in Method::ALL.into_iter().zip(self.weights).filter(|pair| pair.1 > 0.0) {
            let parts = self.parts_by(method, steps, pooled).unwrap_or_default();
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += weight * part);
        }
        sums
    }

    /// `parts` with the drivers' effects, and not below 0 if the series never was.
    pub fn forecast(&self, parts: Parts, steps: usize, drivers: &[f64], settings: &Settings) -> f64 {
        let sum =
            parts.iter().sum::<f64>() + self.regression.total(self.n_periods + steps - 1, drivers, settings);
        if self.is_never_negative && sum < 0.0 { 0.0 } else { sum }
    }

    /// The deviation of a new error in the period of these parts. A falling trend does not shrink it.
    fn noise_at(&self, [level, trend, season]: Parts) -> f64 {
        let size = if trend < 0.0 {
            level * (1.0 + season / (level + trend)).clamp(0.0, 10.0)
        } else {
            level + trend + season
        };
        self.noise.variance.sqrt() * self.noise.scale(size)
    }

    /// Each coming period's forecast and its deviation; with `as_totals`, those of the sum up to each.
    pub fn forecasts(&self, future: Series, shared: Shared, as_totals: bool) -> Vec<[f64; 2]> {
        let (horizon, n) = (future.values.len(), self.noise.count.max(1.0));
        let calibration = if self.intermittent.is_some() { Calibration::NONE } else { shared.calibration };
        let persistences: Vec<f64> = (0..horizon).map(|steps| self.persistence(steps)).collect();
        // A period's error is a sum of its own and earlier shocks, and of errors in level, drift and effects.
        let drift = if self.smoothers.len() > 1 { self.persistence(1) } else { 0.0 };
        let (mut shocks, mut estimates) =
            (vec![0.0; horizon], vec![0.0; 2 + self.regression.coefficients.len()]);
        let (mut found, mut carried, mut total) = (Vec::new(), 0.0, 0.0);
        for step in 0..horizon {
            let (parts, drivers) = (self.parts(step + 1, shared.pooled), future.drivers_at(step));
            let (forecast, size) =
                (self.forecast(parts, step + 1, drivers, shared.settings), self.noise_at(parts));
            let effects = self.regression.effects(self.n_periods + step, drivers, shared.settings);
            let own = [size / n.sqrt(), size * drift * (step + 1) as f64 / n.sqrt()];
            let own = own.into_iter().chain(effects.map(|effect| effect.1));
            let variance = if as_totals {
                estimates.iter_mut().zip(own).for_each(|(sum, error)| *sum += error);
                shocks[..=step]
                    .iter_mut()
                    .rev()
                    .zip(&persistences)
                    .for_each(|(sum, share)| *sum += size * share);
                shocks[..=step].iter().chain(&estimates).map(|error| error * error).sum()
            } else {
                carried += persistences[step].powi(2);
                size * size * carried + own.map(|error| error * error).sum::<f64>()
            };
            total += forecast;
            found.push([
                if as_totals { total } else { forecast },
                calibration.at(step + 1, as_totals) * variance.sqrt(),
            ]);
        }
        found
    }

    fn persistence(&self, steps: usize) -> f64 {
        let of = |method: usize| self.smoothers.get(method).unwrap_or(&self.smoothers[0]).persistence(steps);
        if steps == 0 {
            1.0
        } else {
            self.weights.iter().enumerate().map(|(method, weight)| weight * of(method)).sum()
        }
    }

    /// Takes in the next period, whose value may be NaN. Rates, weights and effects stay as they are.
    pub fn advance(&mut self, given: f64, drivers: &[f64], shared: Shared) {
        let (t, parts) = (self.n_periods, self.parts(1, shared.pooled));
        let mut expected: f64 = parts.iter().sum();
        let mut error = given - self.regression.total(t, drivers, shared.settings) - expected;
        let reach = FAR * self.noise_at(parts);
        let is_far =
            self.intermittent.is_none() && self.noise.count >= 12.0 && reach > 0.0 && error.abs() > reach;
        // A second surprise in the same direction shows that the first was a new level.
        if is_far && error * self.last_excess > 0.0 {
            let season = &self.smoothers[0].season;
            let rise = season.removed(t, expected + error) - season.removed(t, expected);
            self.smoothers.iter_mut().for_each(|smoother| smoother.level += rise);
            self.lags.shift(rise);
            (expected, error, self.n_one_offs) = (expected + error, 0.0, self.n_one_offs.saturating_sub(1));
        }
        self.last_excess = if is_far && error != 0.0 { error - reach.copysign(error) } else { 0.0 };
        self.n_one_offs += usize::from(self.last_excess != 0.0);
        error -= self.last_excess;
        self.noise.add((error / self.noise.scale(expected)).powi(2));
        self.lags.advance(self.smoothers[0].season.removed(t, expected + error));
        self.smoothers.iter_mut().for_each(|smoother| smoother.advance(t, expected + error));
        self.intermittent.iter_mut().for_each(|intermittent| intermittent.advance(given));
        self.is_never_negative &= given.is_nan() || given >= 0.0;
        self.is_whole &= given.is_nan() || given.fract() == 0.0;
        self.n_periods += 1;
    }

    pub fn is_valid(&self, n_drivers: usize) -> bool {
        let sparse = self.intermittent.iter().flat_map(|each| [&each.size, &each.interval, &each.chance]);
        let is_sound =
            |own: &Smoother| !own.season.indices.is_empty() && are_moderate(&[own.level, own.trend]);
        let Regression { centres, coefficients, std_errors } = &self.regression;
        !self.smoothers.is_empty()
            && self.smoothers.iter().chain(sparse).all(is_sound)
            && coefficients.len() >= n_drivers
            && [centres.len(), std_errors.len()] == [coefficients.len(); 2]
            && (1..1 << 31).contains(&self.n_periods)
            && self.n_one_offs <= self.n_periods
    }
}

/// What all series have in common.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub settings: &'a Settings,
    pub pooled: Option<&'a Pooled>,
    pub calibration: Calibration,
}
