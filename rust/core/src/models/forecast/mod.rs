//! Forecasts of many series, each a weighted mean of methods that all split into level, trend and season.

mod calibration;
mod combination;
mod decomposition;
mod intermittent;
mod noise;
mod origins;
mod outliers;
mod panel;
mod pooled;
mod regression;
mod season;
mod smoothing;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use calibration::{Calibration, ErrorCounts};
use combination::{Combination, Shared};
use origins::Origins;
pub use panel::Panel;
use pooled::Pooled;

use crate::persist::{Saved, are_moderate};
use crate::runtime::{Context, chunks};
use crate::{Result, ensure};

pub const N_METHODS: usize = 7;
/// The series of one task.
const BLOCK: usize = 32;
/// The series that vote on a season's length.
const VOTERS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Level,
    Damped,
    Trend,
    Theta,
    Pooled,
    Croston,
    Tsb,
}

impl Method {
    pub const ALL: [Self; N_METHODS] =
        [Self::Level, Self::Damped, Self::Trend, Self::Theta, Self::Pooled, Self::Croston, Self::Tsb];
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    #[serde(rename = "season_length")]
    pub season_length: usize,
    /// The periods of a second, longer season, which is a smooth curve.
    #[serde(rename = "cycle_length")]
    pub cycle_length: Option<f64>,
    /// How far ahead the methods are judged.
    #[serde(rename = "horizon")]
    pub horizon: usize,
    #[serde(rename = "methods")]
    pub methods: Vec<Method>,
    /// For each driver.
    #[serde(rename = "is_event")]
    pub is_event: Vec<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forecaster {
    #[serde(rename = "settings")]
    settings: Settings,
    #[serde(rename = "pooled")]
    pooled: Option<Pooled>,
    #[serde(rename = "calibration")]
    calibration: Calibration,
    #[serde(rename = "series")]
    series: Vec<Combination>,
}

/// Of the `candidates`, the one that most series show; 1 unless a quarter of them show any.
pub fn season_length(panel: Panel, candidates: &[usize]) -> usize {
    let (n_series, n_voters) = (panel.n_series(), panel.n_series().min(VOTERS));
    let vote = |k| season::likeliest_length(panel.series(k * n_series / n_voters).values, candidates);
    let votes: Vec<usize> = (0..n_voters).map(vote).collect();
    let tally =
        candidates.iter().map(|&length| (votes.iter().filter(|&&vote| vote == length).count(), length));
    tally.max().filter(|best| 4 * best.0 >= n_voters).map_or(1, |best| best.1)
}

impl Forecaster {
    pub fn fit(panel: Panel, settings: Settings, context: &Context) -> Result<Self> {
        let mut model = Self { settings, pooled: None, calibration: Calibration::NONE, series: Vec::new() };
        model.check()?;
        model.check_panel(panel, panel.n_series())?;
        model.pooled = origins::pooled(panel, 0, &model.settings, context)?;
        let (series, counts) = model.fit_series(panel, context)?;
        Ok(Self { series, calibration: counts.calibration(), ..model })
    }

    fn fit_series(&self, panel: Panel, context: &Context) -> Result<(Vec<Combination>, ErrorCounts)> {
        ensure!(
            (0..panel.n_series()).all(|k| panel::count(panel.series(k).values) > 0),
            "a series has no value"
        );
        let origins = Origins::new(panel, &self.settings, context)?;
        context.plan(panel.n_series());
        let part = |positions: Range<usize>| {
            let (mut fits, mut counts) = (Vec::new(), ErrorCounts::new(self.settings.horizon));
            for series in positions.map(|position| panel.series(position)) {
                context.check()?;
                let mut fit = Combination::fit(series, &self.settings, self.pooled.as_ref());
                origins.weigh(&mut fit, series, &mut counts);
                fits.push(fit);
                context.advance(1);
            }
            Ok((fits, counts))
        };
        context.reduce(0..panel.n_series(), BLOCK, &part, &|mut first, second| {
            first.0.extend(second.0);
            (first.0, first.1.merge(second.1))
        })
    }

    /// `later` has the next periods of each series, if any, and `new` has further series.
    pub fn updated(&self, later: Panel, new: Panel, context: &Context) -> Result<Self> {
        self.check_panel(later, self.series.len())?;
        self.check_panel(new, new.n_series())?;
        let mut series = self.each(context, |position, fit| {
            let (mut fit, added) = (fit.clone(), later.series(position));
            (0..added.values.len())
                .for_each(|t| fit.advance(added.values[t], added.drivers_at(t), self.shared()));
            [fit]
        })?;
        series.extend(self.fit_series(new, context)?.0);
        Ok(self.with_series(series))
    }

    pub fn only(&self, position: usize) -> Result<Self> {
        ensure!(position < self.series.len(), "the model has no such series");
        Ok(self.with_series(vec![self.series[position].clone()]))
    }

    fn with_series(&self, series: Vec<Combination>) -> Self {
        Self { settings: self.settings.clone(), pooled: self.pooled.clone(), series, ..*self }
    }

    /// A forecast and its deviation for each cell of `future`, whose values are not read; or for each total.
    pub fn forecasts(&self, future: Panel, as_totals: bool, context: &Context) -> Result<Vec<[f64; 2]>> {
        self.check_panel(future, self.series.len())?;
        self.each(context, |position, fit| {
            let mut found = fit.forecasts(future.series(position), self.shared(), as_totals);
            found.split_off(if as_totals { found.len().saturating_sub(1) } else { 0 })
        })
    }

    /// For each cell of `future`. NaN where a method does not suit the series.
    pub fn forecasts_by_method(&self, future: Panel, context: &Context) -> Result<Vec<[f64; N_METHODS]>> {
        self.check_panel(future, self.series.len())?;
        self.each(context, |position, fit| {
            let future = future.series(position);
            let at = |step: usize| {
                Method::ALL.map(|method| {
                    let parts = fit.parts_by(method, step + 1, self.pooled.as_ref());
                    let parts = parts.filter(|_| self.settings.methods.contains(&method));
                    parts.map_or(f64::NAN, |parts| {
                        fit.forecast(parts, step + 1, future.drivers_at(step), &self.settings)
                    })
                })
            };
            Vec::from_iter((0..future.values.len()).map(at))
        })
    }

    fn each<T: Send, Found: IntoIterator<Item = T>>(
        &self,
        context: &Context,
        task: impl Fn(usize, &Combination) -> Found + Sync,
    ) -> Result<Vec<T>> {
        let block =
            |positions: Range<usize>| Ok(Vec::from_iter(positions.flat_map(|k| task(k, &self.series[k]))));
        Ok(context.map(chunks(0..self.series.len(), 16 * BLOCK), block)?.into_iter().flatten().collect())
    }

    fn shared(&self) -> Shared<'_> {
        Shared { settings: &self.settings, pooled: self.pooled.as_ref(), calibration: self.calibration }
    }

    fn check_panel(&self, panel: Panel, n_series: usize) -> Result<()> {
        ensure!(
            panel.n_series() == n_series && panel.n_drivers == self.n_drivers(),
            "the series are not the model's"
        );
        Ok(())
    }

    pub fn n_series(&self) -> usize {
        self.series.len()
    }

    pub fn n_drivers(&self) -> usize {
        self.settings.is_event.len()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// By series: its weights, and then each driver's coefficient, standard error and centre.
    pub fn estimates(&self) -> Vec<f64> {
        let of = |fit: &Combination| {
            let own = &fit.regression;
            let by_driver =
                (0..self.n_drivers()).flat_map(|j| [own.coefficients[j], own.std_errors[j], own.centres[j]]);
            Vec::from_iter(fit.weights.into_iter().chain(by_driver))
        };
        self.series.iter().flat_map(of).collect()
    }

    /// Facts about the series, by name.
    pub fn traits(&self) -> [(&'static str, Vec<f64>); 6] {
        let column = |of: fn(&Combination) -> f64| Vec::from_iter(self.series.iter().map(of));
        [
            ("n_values", column(|fit| fit.noise.count)),
            ("n_one_offs", column(|fit| fit.n_one_offs as f64)),
            (
                "order_chance",
                column(|fit| fit.intermittent.as_ref().map_or(f64::NAN, |own| own.chance.level)),
            ),
            ("has_season", column(|fit| fit.smoothers[0].season.exists().into())),
            ("is_never_negative", column(|fit| fit.is_never_negative.into())),
            ("is_whole", column(|fit| fit.is_whole.into())),
        ]
    }
}

impl Saved for Forecaster {
    fn check(&self) -> Result<()> {
        let Settings { season_length, horizon, .. } = self.settings;
        ensure!(
            [season_length, horizon].iter().all(|size| (1..=10_000).contains(size)),
            "a season or horizon is too long"
        );
        ensure!(
            self.series.iter().all(|fit| fit.is_valid(self.n_drivers())),
            "a series' states are incomplete"
        );
        ensure!(
            are_moderate(&[self.calibration.factor, self.calibration.growths.iter().sum()]),
            "the intervals have no width"
        );
        Ok(())
    }
}
