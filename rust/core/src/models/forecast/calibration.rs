//! The factor by which intervals had to be widened or narrowed to hold at earlier origins.

use serde::{Deserialize, Serialize};

/// The quantile of absolute errors that is calibrated, and its value for a standard normal.
const SHARE: f64 = 0.9;
const NORMAL_QUANTILE: f64 = 1.645;
/// Of a histogram of ln |error ÷ deviation|.
const N_BINS: usize = 400;
const BIN_WIDTH: f64 = 0.02;
/// The model's own deviation counts as this many independent errors, at this factor.
const PRIOR_ERRORS: f64 = 12.0;
const PRIOR_FACTOR: f64 = 1.2;

/// Errors in units of the deviation that was forecast for them: by horizon, of periods and of totals.
pub struct ErrorCounts {
    counts: Vec<[[u32; N_BINS]; 2]>,
    /// How many errors at one horizon are as good as independent.
    pub n_independent: f64,
}

impl ErrorCounts {
    pub fn new(horizon: usize) -> Self {
        Self { counts: vec![[[0; N_BINS]; 2]; horizon], n_independent: 0.0 }
    }

    pub fn add(&mut self, steps: usize, is_total: bool, ratio: f64) {
        if ratio.is_finite() {
            let bin = ratio.abs().ln() / BIN_WIDTH + (N_BINS / 2) as f64;
            self.counts[steps - 1][usize::from(is_total)][(bin as usize).min(N_BINS - 1)] += 1;
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        let ours = self.counts.as_flattened_mut().as_flattened_mut();
        ours.iter_mut()
            .zip(other.counts.as_flattened().as_flattened())
            .for_each(|(sum, count)| *sum += count);
        Self { n_independent: self.n_independent + other.n_independent, ..self }
    }

    /// For each horizon: its errors, its logarithm, and that of the factor that it needed.
    fn needed(&self, of_totals: bool) -> Vec<[f64; 3]> {
        let point = |(step, both): (usize, &[[u32; N_BINS]; 2])| {
            let counts = &both[usize::from(of_totals)];
            let total = f64::from(counts.iter().sum::<u32>());
            let (wanted, mut below) = ((SHARE * (total + 1.0)).min(total).max(1.0), 0);
            let bin = counts.iter().position(|count| {
                below += count;
                f64::from(below) >= wanted
            })?;
            let quantile = (bin as f64 + 0.5 - (N_BINS / 2) as f64) * BIN_WIDTH;
            Some([total, (step as f64 + 1.0).ln(), quantile - NORMAL_QUANTILE.ln()])
        };
        self.counts.iter().enumerate().filter_map(point).collect()
    }

    /// Lines through those logarithms, which meet at one step, and are shrunk where errors are few.
    pub fn calibration(&self) -> Calibration {
        let average = |points: &[[f64; 3]], of: &dyn Fn(f64, f64) -> f64| {
            let total: f64 = points.iter().map(|point| point[0]).sum();
            points.iter().map(|&[n, x, y]| n * of(x, y) / total).sum::<f64>()
        };
        let (periods, totals) = (self.needed(false), self.needed(true));
        let (centre, height) = (average(&periods, &|x, _| x), average(&periods, &|_, y| y));
        let slope = average(&periods, &|x, y| (x - centre) * y)
            / average(&periods, &|x, _| (x - centre).powi(2)).max(0.1);
        let total_slope = average(&totals, &|x, y| x * (y - height + slope * centre))
            / average(&totals, &|x, _| x * x).max(0.1);
        let trust = self.n_independent / (self.n_independent + PRIOR_ERRORS);
        // A slope needs more errors than a height does.
        let growths = [slope, total_slope].map(|slope| slope * trust.powi(4));
        let factor = (trust * height + (1.0 - trust) * PRIOR_FACTOR.ln() - growths[0] * centre).exp();
        Calibration { factor, growths, horizon: self.counts.len() }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Calibration {
    #[serde(rename = "factor")]
    pub factor: f64,
    /// The power of the steps ahead, up to the horizon: for periods, and for totals.
    #[serde(rename = "growths")]
    pub growths: [f64; 2],
    #[serde(rename = "horizon")]
    pub horizon: usize,
}

impl Calibration {
    pub const NONE: Self = Self { factor: 1.0, growths: [0.0; 2], horizon: 1 };

    pub fn at(&self, steps: usize, is_total: bool) -> f64 {
        self.factor * (steps.min(self.horizon) as f64).powf(self.growths[usize::from(is_total)])
    }
}
