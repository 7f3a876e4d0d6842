//! The sums over a target from which the model without terms follows.

use serde::{Deserialize, Serialize};

use super::elementary::exp;
use crate::data::Weights;

/// Weighted sums, which merge across batches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetTotals {
    pub weight: f64,
    pub target: f64,
    /// Of the target's absolute value.
    pub size: f64,
    pub offset: f64,
    /// Of the exponential of the offset.
    pub exposure: f64,
}

impl TargetTotals {
    pub fn of(targets: &[f64], weights: Weights, offsets: Option<&[f64]>) -> Self {
        let mut totals = Self::default();
        for (row, &target) in targets.iter().enumerate() {
            totals.add(weights.get(row), Self::of_row(target, offsets.map(|offsets| offsets[row])));
        }
        totals
    }

    #[inline(always)]
    pub fn of_row(target: f64, offset: Option<f64>) -> Self {
        let (offset, exposure) = offset.map_or((0.0, 1.0), |offset| (offset, exp(offset)));
        Self { weight: 1.0, target, size: target.abs(), offset, exposure }
    }

    pub fn without_offsets(self) -> Self {
        Self { offset: 0.0, exposure: self.weight, ..self }
    }

    /// Adds `other` that many times.
    #[inline(always)]
    pub fn add(&mut self, times: f64, other: Self) {
        self.weight += times * other.weight;
        self.target += times * other.target;
        self.size += times * other.size;
        self.offset += times * other.offset;
        self.exposure += times * other.exposure;
    }
}
