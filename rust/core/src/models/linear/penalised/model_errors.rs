//! Along a path, the error in the quadratic model's gradient at one α is extrapolated to the next.

use crate::runtime::simd::{add_scaled, dot};
use crate::solve::active_set::retain;

/// The differences between the true gradient and the one that the quadratic model predicted.
#[derive(Default)]
pub struct ModelErrors {
    /// Over the current α, and over the one before.
    current: Vec<f64>,
    earlier: Vec<f64>,
}

impl ModelErrors {
    pub fn add(&mut self, gradient: &[f64], predicted: &[f64]) {
        self.current.resize(predicted.len(), 0.0);
        add_scaled(&mut self.current, 1.0, gradient);
        add_scaled(&mut self.current, -1.0, predicted);
    }

    /// Starts the next α, and gives the error to expect of its first step: the latest error, scaled by its
    /// ratio to the one before.
    pub fn advance(&mut self) -> Vec<f64> {
        let n = self.earlier.len().min(self.current.len());
        let ratio = dot(&self.current[..n], &self.earlier) / dot(&self.earlier[..n], &self.earlier);
        let ratio = if (0.5..2.0).contains(&ratio) { ratio } else { 1.0 };
        self.earlier = std::mem::take(&mut self.current);
        self.earlier.iter().map(|error| ratio * error).collect()
    }

    pub fn retain(&mut self, kept: &[bool]) {
        retain(&mut self.current, kept);
        retain(&mut self.earlier, kept);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
