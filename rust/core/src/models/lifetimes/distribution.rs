//! The standard distributions of z = (y − location) / scale, and the loss of each kind of observation.

use std::f64::consts::TAU;

use serde::Deserialize;

use crate::family::elementary::{exp, ln_1p};
use crate::family::special::{normal_cdf, normal_density};
use crate::family::{Loss, Point, Points, Poisson};

/// From here on, the normal hazard's asymptotic series is exact to rounding.
const FAR_TAIL: f64 = 35.0;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// The smallest extreme value, which the logarithm of a Weibull life has. Its loss is that of the
    /// event as a Poisson count with the mean eᶻ.
    Extreme,
    Logistic,
    Normal,
}

/// The loss of an observation at z with a width, and its derivatives in both.
pub struct IntervalPoint {
    pub in_z: Point,
    pub width_gradient: f64,
    pub mixed_hessian: f64,
    pub width_hessian: f64,
}

impl Distribution {
    /// The loss is −ln density where the event is 1, and the cumulative hazard where it is 0.
    pub fn evaluate(self, z: &[f64], events: &[f64], points: Points) {
        match self {
            Self::Extreme => Poisson.evaluate(z, events, points),
            Self::Logistic => Logistic.evaluate(z, events, points),
            Self::Normal => Normal.evaluate(z, events, points),
        }
    }

    /// −ln(the chance of lasting beyond z).
    pub fn cumulative_hazard(self, z: f64) -> Point {
        match self {
            Self::Extreme => Poisson.at(z, 0.0),
            Self::Logistic => Logistic.at(z, 0.0),
            Self::Normal => Normal.at(z, 0.0),
        }
    }

    /// Of a failure between z and z + `width`; or before z, for a width of −∞.
    pub fn interval(self, z: f64, width: f64) -> IntervalPoint {
        let (low, high) = match width > 0.0 {
            true => (self.cumulative_hazard(z), self.cumulative_hazard(z + width)),
            false => (Point { value: 0.0, gradient: 0.0, hessian: 0.0 }, self.cumulative_hazard(z)),
        };
        // The loss is low − ln(1 − e^−gap), in which neither tail loses digits.
        let (gap, gap_slope) = (high.value - low.value, high.gradient - low.gradient);
        let odds = gap.exp_m1().recip();
        let (pull, high_pull) = (odds * gap_slope, odds * high.gradient);
        let in_z = Point {
            value: low.value - (-(-gap).exp_m1()).ln(),
            gradient: low.gradient - pull,
            hessian: low.hessian - odds * (high.hessian - low.hessian) + pull * (gap_slope + pull),
        };
        IntervalPoint {
            in_z,
            width_gradient: -high_pull,
            mixed_hessian: high_pull * (gap_slope + pull) - odds * high.hessian,
            width_hessian: high_pull * (high.gradient + high_pull) - odds * high.hessian,
        }
    }
}

#[derive(Clone, Copy)]
struct Logistic;

impl Loss for Logistic {
    #[inline(always)]
    fn at(self, z: f64, event: f64) -> Point {
        let (tail, times) = (exp(-z.abs()), 1.0 + event);
        let nearer = 1.0 / (1.0 + tail);
        let failed = if z > 0.0 { nearer } else { tail * nearer };
        Point {
            value: times * (z.max(0.0) + ln_1p(tail)) - event * z,
            gradient: times * failed - event,
            hessian: times * tail * nearer * nearer,
        }
    }
}

#[derive(Clone, Copy)]
struct Normal;

impl Loss for Normal {
    #[inline(always)]
    fn at(self, z: f64, event: f64) -> Point {
        let of_density = 0.5 * (z * z + TAU.ln());
        if event > 0.0 {
            return Point { value: of_density, gradient: z, hessian: 1.0 };
        }
        if z > FAR_TAIL {
            let square = (z * z).recip();
            let excess = (1.0 - square * (2.0 - square * (10.0 - square * (74.0 - square * 706.0)))) / z;
            let hazard = z + excess;
            return Point { value: of_density + hazard.ln(), gradient: hazard, hessian: hazard * excess };
        }
        let tail = normal_cdf(-z.abs());
        let (survival, value) = if z > 0.0 { (tail, -tail.ln()) } else { (1.0 - tail, -(-tail).ln_1p()) };
        let hazard = normal_density(z) / survival;
        Point { value, gradient: hazard, hessian: hazard * (hazard - z) }
    }
}
