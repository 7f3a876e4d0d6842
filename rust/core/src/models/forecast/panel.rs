//! Series side by side in one array, and arithmetic on values with gaps.

use crate::{Result, ensure};

/// Each series has a cell for every period from its first to its last, and NaN in a gap.
#[derive(Debug, Clone, Copy)]
pub struct Panel<'a> {
    /// Where each series starts, and where the last ends.
    starts: &'a [usize],
    values: &'a [f64],
    /// Cells × drivers.
    drivers: &'a [f64],
    pub n_drivers: usize,
}

impl<'a> Panel<'a> {
    pub fn new(starts: &'a [usize], values: &'a [f64], drivers: &'a [f64], n_drivers: usize) -> Result<Self> {
        ensure!(
            starts.is_sorted() && starts.last() == Some(&values.len()),
            "the series do not cover their cells"
        );
        ensure!(drivers.len() == values.len() * n_drivers, "the drivers do not have a row for each cell");
        Ok(Self { starts, values, drivers, n_drivers })
    }

    pub fn n_series(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn series(&self, position: usize) -> Series<'a> {
        let (start, end, k) = (self.starts[position], self.starts[position + 1], self.n_drivers);
        Series { values: &self.values[start..end], drivers: &self.drivers[start * k..end * k], n_drivers: k }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Series<'a> {
    pub values: &'a [f64],
    drivers: &'a [f64],
    pub n_drivers: usize,
}

impl<'a> Series<'a> {
    pub fn drivers_at(&self, t: usize) -> &'a [f64] {
        &self.drivers[t * self.n_drivers..][..self.n_drivers]
    }

    pub fn split_at(self, t: usize) -> (Self, Self) {
        let (values, drivers) = (self.values.split_at(t), self.drivers.split_at(t * self.n_drivers));
        (
            Self { values: values.0, drivers: drivers.0, ..self },
            Self { values: values.1, drivers: drivers.1, ..self },
        )
    }
}

pub fn count(values: &[f64]) -> usize {
    values.iter().filter(|value| !value.is_nan()).count()
}

/// Of those that are not NaN.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let present = values.into_iter().filter(|value| !value.is_nan());
    let (sum, count) = present.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Of those that are not NaN; the upper one of an even number.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut present: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    match present.len() {
        0 => f64::NAN,
        n => *present.select_nth_unstable_by(n / 2, f64::total_cmp).1,
    }
}

/// The least-squares line over time: its value at the first period, and its slope.
pub fn line(values: &[f64]) -> (f64, f64) {
    let centre = mean(values.iter().enumerate().map(|(t, value)| t as f64 + 0.0 * value));
    let level = mean(values.iter().copied());
    let moment = |with: &dyn Fn(f64, f64) -> f64| {
        mean(values.iter().enumerate().map(|(t, &value)| (t as f64 - centre) * with(t as f64, value)))
    };
    let spread = moment(&|t, value| t - centre + 0.0 * value);
    let slope = if spread > 0.0 { moment(&|_, value| value - level) / spread } else { 0.0 };
    (level - slope * centre, slope)
}

/// With each gap bridged by a straight line, or filled with the nearest value at an end.
pub fn interpolated(values: &[f64]) -> Vec<f64> {
    let (mut filled, mut last) = (values.to_vec(), None);
    for t in (0..values.len()).filter(|&t| !values[t].is_nan()) {
        match last.replace(t) {
            None => filled[..t].fill(values[t]),
            Some(before) => (before + 1..t).for_each(|at| {
                filled[at] = values[before]
                    + (values[t] - values[before]) * (at - before) as f64 / (t - before) as f64;
            }),
        }
    }
    last.inspect(|&last| filled[last..].fill(values[last]));
    filled
}
