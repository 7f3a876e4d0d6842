//! Quantiles of a family's distribution, averaged over several means.

use super::roots::{invert, invert_discrete, normal_score};
use crate::family::Family;
use crate::runtime::{Context, chunks};
use crate::{Result, ensure};

const ROWS_A_TASK: usize = 64;

pub struct Mixtures<'a> {
    pub family: Family,
    /// The probability of each component.
    pub shares: &'a [f64],
    /// Rows × components.
    pub means: &'a [f64],
    pub dispersions: &'a [f64],
    /// A discrete target is a count divided by its row's size, which for a share is the number of trials.
    pub sizes: &'a [f64],
}

impl Mixtures<'_> {
    /// For each row, the least target whose distribution function reaches `probability`.
    pub fn quantiles(&self, probability: f64, context: &Context) -> Result<Vec<f64>> {
        let n_rows = self.sizes.len();
        ensure!(
            self.dispersions.len() == n_rows && self.means.len() == n_rows * self.shares.len(),
            "each row needs a dispersion and its means"
        );
        let parts = context.map(chunks(0..n_rows, ROWS_A_TASK), |rows| {
            Ok(Vec::from_iter(rows.map(|row| self.total(row, probability) / self.sizes[row])))
        })?;
        Ok(parts.concat())
    }

    /// The quantile of the target times its size.
    fn total(&self, row: usize, probability: f64) -> f64 {
        let (family, dispersion, size) = (self.family, self.dispersions[row], self.sizes[row]);
        let (range, is_discrete) = (family.description().targets, family.description().is_discrete);
        let components = || self.shares.iter().zip(&self.means[row * self.shares.len()..]);
        let (scale, trials) = if range.high == 1.0 { (1.0, size) } else { (size, 1.0) };
        let chance = |total: f64| -> f64 {
            components()
                .map(|(share, mean)| share * family.cdf(total, scale * mean, dispersion, trials))
                .sum()
        };
        let centre: f64 = components().map(|(share, mean)| share * size * mean).sum();
        let variance = components().map(|(share, &mean)| {
            share * (dispersion * size * family.variance(mean.into()) + (size * mean - centre).powi(2))
        });
        let (deviation, z) = (variance.sum::<f64>().sqrt(), normal_score(probability));
        if deviation.is_nan() {
            return f64::NAN;
        } else if deviation == 0.0 || centre == range.low {
            return if is_discrete { centre.ceil() } else { centre };
        } else if range.low < 0.0 {
            return invert(chance, probability, centre + z * deviation, deviation);
        }
        // The search starts from a gamma variable of the same moments, by Wilson and Hilferty's cube root.
        let spread = (deviation / centre / 3.0).min(10.0);
        let root = (1.0 - spread * spread + z * spread).max(0.1);
        let start = centre * root.powi(3);
        if is_discrete {
            invert_discrete(chance, probability, start.min(size * range.high))
        } else if range.is_closed && chance(0.0) >= probability {
            0.0
        } else {
            start * invert(|x| chance(start * x.exp()), probability, 0.0, 3.0 * spread / root).exp()
        }
    }
}
