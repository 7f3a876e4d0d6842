//! A series' past and future as parts that add up to it.
//!
//! A row holds the level, the trend, the season, each driver, one-off values, and what remains:
//! in the past the noise, and in the future what keeps a forecast from being negative.

use super::Forecaster;
use super::combination::Combination;
use super::outliers::one_offs;
use super::panel::{Panel, Series};
use crate::{Result, ensure};

impl Forecaster {
    pub fn n_parts(&self) -> usize {
        self.n_drivers() + 5
    }

    /// For a model of one series. `past` is its last periods, and `future` its next.
    pub fn parts(&self, past: Panel, future: Panel) -> Result<Vec<f64>> {
        self.check_panel(past, 1)
            .and(self.check_panel(future, 1))
            .and(self.check_panel(past, self.n_series()))?;
        let (fit, past, future) = (&self.series[0], past.series(0), future.series(0));
        ensure!((1..=fit.n_periods).contains(&past.values.len()), "the history is not the model's");
        let mut cells = self.past_parts(fit, past);
        for step in 0..future.values.len() {
            let (parts, drivers) = (fit.parts(step + 1, self.pooled.as_ref()), future.drivers_at(step));
            let forecast = fit.forecast(parts, step + 1, drivers, &self.settings);
            let mut row = self.row(fit, parts, fit.n_periods + step, drivers, 0.0, forecast);
            row[self.n_parts() - 1] *= f64::from(forecast == 0.0);
            cells.extend(row);
        }
        Ok(cells)
    }

    /// The past level is that of simple smoothing, but for the last, from which the forecast starts.
    fn past_parts(&self, fit: &Combination, past: Series) -> Vec<f64> {
        let (n, simple) = (past.values.len(), &fit.smoothers[0]);
        let first = fit.n_periods - n;
        let mut values: Vec<f64> = (0..n)
            .map(|k| past.values[k] - fit.regression.total(first + k, past.drivers_at(k), &self.settings))
            .collect();
        let mut excesses = vec![0.0; n];
        if fit.intermittent.is_none() {
            one_offs(&values, self.settings.season_length)
                .into_iter()
                .for_each(|(k, excess)| excesses[k] = excess);
        }
        excesses[n - 1] = fit.last_excess;
        values.iter_mut().zip(&excesses).for_each(|(value, excess)| *value -= excess);
        let (mut level, mut seen, mut cells) = (0.0, 0.0_f64, Vec::new());
        for k in 0..n {
            if !values[k].is_nan() {
                seen += 1.0;
                level += simple.rates.alpha.max(1.0 / seen)
                    * (simple.season.removed(first + k, values[k]) - level);
            }
            let level = if k + 1 == n { fit.parts(1, self.pooled.as_ref())[0] } else { level };
            let parts = [level, 0.0, simple.season.added(first + k, level) - level];
            cells.extend(self.row(fit, parts, first + k, past.drivers_at(k), excesses[k], past.values[k]));
        }
        cells
    }

    fn row(
        &self,
        fit: &Combination,
        parts: [f64; 3],
        t: usize,
        drivers: &[f64],
        excess: f64,
        whole: f64,
    ) -> Vec<f64> {
        let mut row = parts.to_vec();
        for (j, (effect, _)) in fit.regression.effects(t, drivers, &self.settings).enumerate() {
            match j < drivers.len() {
                true => row.push(effect),
                false => row[2] += effect,
            }
        }
        row.push(excess);
        row.push(whole - row.iter().sum::<f64>());
        row
    }
}
