//! Rolling origin: each method is fitted again without the last periods, and judged on them.

use super::calibration::{Calibration, ErrorCounts};
use super::combination::{Cleaned, Combination, Shared};
use super::panel::{Panel, Series, count};
use super::pooled::{Pooled, Products};
use super::smoothing::Form;
use super::{Method, N_METHODS, Settings};
use crate::Result;
use crate::runtime::Context;

/// A pooled regression needs so many series, and gains nothing from more than the most.
const POOLED_SERIES: (usize, usize) = (10, 2000);
/// Few series get more origins, since their errors are all there is to calibrate the intervals.
const ORIGINS: (usize, usize) = (4, 16);
const ORIGINS_IN_ALL: usize = 2000;
/// An origin has this many values before it, and at least half of the series.
const FEWEST_VALUES: usize = 6;

pub struct Origins<'a> {
    settings: &'a Settings,
    /// The periods left out at each origin, with the pooled regression of what remains.
    cuts: Vec<(usize, Option<Pooled>)>,
}

/// The regression of all series without their last `cut` periods.
pub fn pooled(panel: Panel, cut: usize, settings: &Settings, context: &Context) -> Result<Option<Pooled>> {
    let (n_series, n_used) = (panel.n_series(), panel.n_series().min(POOLED_SERIES.1));
    if n_series < POOLED_SERIES.0 || !settings.methods.contains(&Method::Pooled) {
        return Ok(None);
    }
    let of_series = |k: usize| {
        let (earlier, _) = split(panel.series(k * n_series / n_used), cut)?;
        let cleaned =
            Some(Cleaned::of(earlier, settings)).filter(|cleaned| cleaned.intermittent.is_none())?;
        let alpha = cleaned.smoothing().fit(Form::Level, None).0.rates.alpha;
        Some(Products::of(&cleaned.adjusted, alpha, settings.horizon))
    };
    let part =
        |some: std::ops::Range<usize>| Ok(some.filter_map(of_series).fold(Products::ZERO, |a, b| a.add(&b)));
    Ok(context.reduce(0..n_used, 8, &part, &|a, b| a.add(&b))?.solve(settings.horizon))
}

fn split(series: Series, cut: usize) -> Option<(Series, Series)> {
    let (earlier, later) = series.split_at(series.values.len().checked_sub(cut)?);
    (count(earlier.values) >= FEWEST_VALUES.max(cut)).then_some((earlier, later))
}

impl<'a> Origins<'a> {
    pub fn new(panel: Panel, settings: &'a Settings, context: &Context) -> Result<Self> {
        let n_origins = (ORIGINS_IN_ALL / panel.n_series().max(1)).clamp(ORIGINS.0, ORIGINS.1);
        // They span one horizon and a half; or with few series, four.
        let span = settings.horizon as f64 * if panel.n_series() < POOLED_SERIES.0 { 4.0 } else { 1.5 };
        let mut cuts: Vec<usize> =
            (1..=n_origins).map(|k| (span * k as f64 / n_origins as f64).ceil() as usize).collect();
        cuts.dedup();
        let cuts = cuts.into_iter().map(|cut| Ok((cut, pooled(panel, cut, settings, context)?)));
        Ok(Self { settings, cuts: cuts.collect::<Result<_>>()? })
    }

    /// Weighs the methods of `whole` by their squared errors, and counts the errors of that combination.
    pub fn weigh(&self, whole: &mut Combination, series: Series, counts: &mut ErrorCounts) {
        let (settings, mut trials) = (self.settings, Vec::new());
        let mut squares = [0.0; N_METHODS];
        for (cut, pooled) in &self.cuts {
            let Some((earlier, later)) = split(series, *cut) else { break };
            let (later, pooled) = (later.split_at(settings.horizon.min(*cut)).0, pooled.as_ref());
            let fit = Combination::fit(earlier, settings, pooled);
            // A fit that lacks a method, or the season, says nothing of the whole series' fit.
            let kind = |fit: &Combination| {
                (fit.weights.map(|weight| weight > 0.0), fit.smoothers[0].season.exists())
            };
            if kind(&fit) != kind(whole) {
                continue;
            }
            for (step, actual) in later.values.iter().enumerate().filter(|(_, actual)| !actual.is_nan()) {
                for (method, squares) in Method::ALL.into_iter().zip(&mut squares) {
                    if let Some(parts) = fit.parts_by(method, step + 1, pooled) {
                        let error = actual - fit.forecast(parts, step + 1, later.drivers_at(step), settings);
                        *squares += error * error / (step + 1) as f64;
                    }
                }
            }
            trials.push((fit, later, pooled, *cut));
        }
        let suited = (0..N_METHODS).filter(|&method| whole.weights[method] > 0.0);
        let least = suited.map(|method| squares[method]).fold(f64::INFINITY, f64::min);
        let share = |method: usize| if squares[method] > least { least / squares[method] } else { 1.0 };
        whole.set_weights(std::array::from_fn(|method| whole.weights[method] * share(method)));
        if whole.intermittent.is_some() {
            return;
        }
        counts.n_independent +=
            trials.last().map_or(0.0, |trial| 2.0 * trial.3 as f64 / settings.horizon as f64);
        for (mut fit, later, pooled, _) in trials {
            fit.weights = whole.weights;
            for as_totals in [false, true] {
                let shared = Shared { settings, pooled, calibration: Calibration::NONE };
                let mut actual = 0.0;
                for (step, [forecast, deviation]) in
                    fit.forecasts(later, shared, as_totals).into_iter().enumerate()
                {
                    actual = later.values[step] + if as_totals { actual } else { 0.0 };
                    // A zero that was expected, as in an off season, says nothing of the intervals' width.
                    if actual != 0.0 || forecast > deviation {
                        counts.add(step + 1, as_totals, (actual - forecast) / deviation);
                    }
                }
            }
        }
    }
}
