//! What a booster and its workers say to each other. Every answer is a list of sums over rows.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::rows::{Cut, Residuals, RowParams, TreeUpdate};
use crate::{Error, Result};

/// It can be asked twice, and of a worker that has forgotten everything.
#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    /// 0 for the model of all rows, or one more than the fold that is held out.
    pub model: usize,
    pub row_params: Cow<'a, RowParams>,
    /// The finished trees, but for the first `n_left_out`.
    pub updates: Cow<'a, [TreeUpdate]>,
    pub n_left_out: usize,
    /// Of the present tree.
    pub output: usize,
    pub cuts: Cow<'a, [Cut]>,
    pub wanted: Statistic<'a>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Statistic<'a> {
    /// The totals, and then perhaps the root's histogram.
    Start {
        with_root: bool,
    },
    Histograms(Vec<usize>),
    /// A [`sketch`] for each group of nodes.
    Residuals(Cow<'a, [Vec<usize>]>),
    /// One [`sketch`], of the held-out rows or of the training rows.
    AllResiduals {
        held_out: bool,
    },
}

impl Request<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("writing plain data to memory cannot fail")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map_err(|_| mismatch())
    }
}

pub fn mismatch() -> Error {
    Error::Invalid("a worker runs another version of glassfit than the client".into())
}

/// A sketch has 16 bins for each doubling of a residual's size, from 2⁻⁵⁶ to 2⁸, for either sign.
const BINS_A_SIGN: usize = 16 * 64;
const SMALLEST_BIN: usize = 16 * (1023 - 56);
pub const SKETCH_SIZE: usize = 4 * BINS_A_SIGN;

/// The weight and the weighted sum of the residuals in each bin.
pub fn sketch(residuals: &Residuals) -> Vec<f64> {
    let mut sums = vec![0.0; SKETCH_SIZE];
    for &(residual, weight) in residuals {
        let size = ((residual.abs().to_bits() >> 48) as usize).saturating_sub(SMALLEST_BIN);
        let bin = size.min(BINS_A_SIGN - 1) + BINS_A_SIGN * usize::from(residual < 0.0);
        sums[2 * bin] += weight;
        sums[2 * bin + 1] += weight * residual;
    }
    sums
}

/// Each bin's mean, with its weight. Their quantiles are within 1 part in 16 of the residuals'.
pub fn sketched(sums: &[f64]) -> Residuals {
    let bins = sums.as_chunks().0.iter().filter(|[weight, _]| *weight > 0.0);
    bins.map(|&[weight, sum]| (sum / weight, weight)).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::runtime::generator;
    use crate::solve::boosting_loss::quantile;

    #[test]
    fn a_sketch_keeps_quantiles_at_any_scale() {
        let mut random = generator(0, 0);
        for scale in [2.0, 1e-3, 1e-12] {
            let mut draw = || (scale * (random.random::<f64>() - 0.3), random.random());
            let mut residuals: Residuals = (0..5000).map(|_| draw()).collect();
            for level in [0.01, 0.5, 0.9] {
                let found = quantile(&mut sketched(&sketch(&residuals)), level);
                assert!((found / quantile(&mut residuals, level) - 1.0).abs() < 1.0 / 16.0);
            }
        }
    }
}
