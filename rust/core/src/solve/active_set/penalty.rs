//! The elastic-net penalty on each coordinate, and how far a point is from the penalised minimum.

/// The penalty on one coordinate: absolute · |b| + square · b²/2.
#[derive(Debug, Clone, Copy)]
pub struct CoordinatePenalty {
    pub absolute: f64,
    pub square: f64,
}

impl CoordinatePenalty {
    #[inline]
    pub fn of(self, value: f64) -> f64 {
        if value == 0.0 { 0.0 } else { (self.absolute + 0.5 * self.square * value.abs()) * value.abs() }
    }

    /// The objective's subgradient of least size in this coordinate, given the loss's gradient. It is 0 in
    /// every coordinate at the optimum and nowhere else.
    #[inline]
    pub fn slope(self, value: f64, gradient: f64) -> f64 {
        match value == 0.0 {
            true => (gradient.abs() - self.absolute).max(0.0).copysign(gradient),
            false => gradient + self.square * value + self.absolute.copysign(value),
        }
    }

    /// Whether a move from `value` must stop at 0, where the penalty is not differentiable.
    #[inline]
    pub fn blocks(self, value: f64, change: f64) -> bool {
        self.absolute > 0.0 && value != 0.0 && (value + change) * value.signum() <= 0.0
    }
}

pub fn total(penalties: &[CoordinatePenalty], values: &[f64]) -> f64 {
    penalties.iter().zip(values).map(|(term_penalty, &value)| term_penalty.of(value)).sum()
}

/// The measure of optimality. It is NaN if any slope is.
pub fn steepest(penalties: &[CoordinatePenalty], values: &[f64], gradient: &[f64]) -> f64 {
    let slopes = penalties
        .iter()
        .zip(values)
        .zip(gradient)
        .map(|((term_penalty, &b), &g)| term_penalty.slope(b, g).abs());
    slopes.max_by(f64::total_cmp).unwrap_or(0.0)
}

/// When a solver may stop.
#[derive(Debug, Clone, Copy)]
pub struct StoppingRule {
    /// The steepest slope that counts as converged.
    pub slope: f64,
    /// A slope below this is rounding error.
    pub rounding: f64,
    pub max_steps: usize,
}
