//! The rows in the order in which they join the risk set, from each stratum's last time back to its first.

use std::ops::Range;

use serde::Deserialize;

use crate::data::Weights;
use crate::{Result, ensure};

/// Times this near, as a share of their size, differ only by rounding.
const SAME_TIME: f64 = 1e-10;
/// Efron's sum over more tied failures than this is taken at evenly spaced ones.
const MOST_STEPS: f64 = 100_000.0;

/// Right-censored lives. Rows of weight 0 do not count.
#[derive(Clone, Copy)]
pub struct Histories<'a> {
    pub times: &'a [f64],
    pub events: &'a [f64],
    pub weights: Weights<'a>,
    /// Rows are only compared within a stratum.
    pub strata: Option<&'a [u32]>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ties {
    Breslow,
    Efron,
    /// With each weight a number of tied rows.
    EfronOfCopies,
}

/// A time at which something failed. Its ranges are positions in [`RiskSets::order`].
pub struct FailureTime {
    pub time: f64,
    pub stratum: u32,
    /// Those that were censored from this time until the next failure.
    pub censored: Range<usize>,
    pub failed: Range<usize>,
    pub failed_weight: f64,
}

pub struct RiskSets {
    /// Without rows that were censored before their stratum's first failure.
    pub order: Vec<u32>,
    pub times: Vec<FailureTime>,
}

impl RiskSets {
    pub fn new(Histories { times, events, weights, strata }: Histories) -> Result<Self> {
        let n_rows = times.len();
        weights.check(n_rows)?;
        ensure!(
            events.len() == n_rows && strata.is_none_or(|strata| strata.len() == n_rows),
            "event and strata need a value for each row"
        );
        // Integers in the order of the times, falling.
        let falling = |time: f64| if time < 0.0 { time.to_bits() } else { !(time.abs().to_bits() | 1 << 63) };
        let counted = (0..n_rows).filter(|&row| weights.get(row) > 0.0);
        let mut keys = Vec::from_iter(
            counted.map(|row| (strata.map_or(0, |s| s[row]), falling(times[row]), row as u32)),
        );
        keys.sort_unstable_by_key(|&(stratum, time, _)| u128::from(stratum) << 64 | u128::from(time));
        let time_of = |key: u64| f64::from_bits(if key >> 63 == 1 { key } else { !key & !(1 << 63) });
        let is_tied = |later: f64, earlier: f64| later - earlier <= SAME_TIME * later.abs();
        let (mut order, mut found) = (Vec::with_capacity(keys.len()), Vec::<FailureTime>::new());
        let mut failed = Vec::new();
        for stratum in keys.chunk_by(|a, b| a.0 == b.0) {
            let mut first = order.len();
            for tied in stratum.chunk_by(|a, b| is_tied(time_of(a.1), time_of(b.1))) {
                for &(_, _, row) in tied {
                    (if events[row as usize] > 0.0 { &mut failed } else { &mut order }).push(row);
                }
                if !failed.is_empty() {
                    let ((stratum, time, _), middle) = (tied[tied.len() - 1], order.len());
                    let failed_weight = failed.iter().map(|&row| weights.get(row as usize)).sum();
                    order.append(&mut failed);
                    let (censored, failed) = (first..middle, middle..order.len());
                    found.push(FailureTime { time: time_of(time), stratum, censored, failed, failed_weight });
                    first = order.len();
                }
            }
            order.truncate(first);
        }
        Ok(Self { order, times: found })
    }

    /// Whether the time at this position is its stratum's latest, where the risk set starts empty.
    pub fn starts_stratum(&self, position: usize) -> bool {
        position == 0 || self.times[position - 1].stratum != self.times[position].stratum
    }
}

/// Efron's approximation takes tied failures one by one, each against a risk set that has lost the
/// share f of their risk. These are sums over those steps, weighted by the failures, with
/// u = the whole risk / what is left of it.
#[derive(Clone, Copy, Default)]
pub struct TieSums {
    /// Σ ln u.
    pub log: f64,
    /// Σ u and Σ f·u.
    pub first: [f64; 2],
    /// Σ u², Σ f·u² and Σ f²·u².
    pub second: [f64; 3],
}

impl Ties {
    /// `share` is the failures' part of the risk.
    pub fn sums(self, at: &FailureTime, share: f64) -> TieSums {
        let count = match self {
            Self::Breslow => 1.0,
            Self::Efron => at.failed.len() as f64,
            Self::EfronOfCopies => at.failed_weight.round().max(1.0),
        };
        let n_steps = count.min(MOST_STEPS);
        let (each, stride) = (at.failed_weight / n_steps, n_steps.recip());
        let (mut sums, mut product) = (TieSums::default(), 1.0);
        for step in 0..n_steps as u32 {
            let f = f64::from(step) * stride + 0.5 * (stride - count.recip());
            let u = (1.0 - f * share).recip();
            // One logarithm serves many steps.
            product *= u;
            if product > 1e200 {
                (sums.log, product) = (sums.log + product.ln(), 1.0);
            }
            sums.first = [sums.first[0] + u, sums.first[1] + f * u];
            sums.second =
                [sums.second[0] + u * u, sums.second[1] + f * u * u, sums.second[2] + f * f * u * u];
        }
        let log = each * (sums.log + product.ln());
        TieSums { log, first: sums.first.map(|sum| each * sum), second: sums.second.map(|sum| each * sum) }
    }
}
