//! Logistic regression on rows that are merged by the conditions which they meet.

use faer::Mat;

use crate::Result;
use crate::family::{Logistic, Loss};
use crate::runtime::Context;
use crate::runtime::simd::{LANES, add_scaled, dot, vectorised};
use crate::solve::information::Information;
use crate::solve::newton::{Derivatives, Minimum, Newton};

/// A normal prior with a standard deviation of 10 on each condition's log-odds keeps them finite.
pub const RIDGE: f64 = 0.01;
/// As a share of the total weight. Newton's last step leaves a far smaller error.
const LEAST_DECREMENT: f64 = 1e-8;
const MOST_STEPS: usize = 100;

/// Padded to whole vectors with patterns of weight 0.
pub struct Patterns {
    /// A bit for each condition that the pattern meets.
    pub masks: Vec<u64>,
    weights: Vec<f64>,
    /// The share of the positive class.
    targets: Vec<f64>,
}

/// One coefficient of a regression, beside the intercept.
pub struct Term {
    /// For each pattern.
    pub values: Vec<f64>,
    pub ridge: f64,
}

impl Patterns {
    /// From each mask with the weights of the two classes.
    pub fn new(patterns: impl Iterator<Item = (u64, [f64; 2])>) -> Self {
        let (mut masks, mut weights, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (mask, [negative, positive]) in patterns.filter(|(_, own)| own[0] + own[1] > 0.0) {
            masks.push(mask);
            weights.push(negative + positive);
            targets.push(positive / (negative + positive));
        }
        let length = masks.len().next_multiple_of(LANES);
        masks.resize(length, masks[0]);
        weights.resize(length, 0.0);
        targets.resize(length, 0.0);
        Self { masks, weights, targets }
    }

    /// The indicators of the conditions with these bits.
    pub fn terms(&self, bits: impl IntoIterator<Item = usize>) -> Vec<Term> {
        let indicator =
            |bit: usize| self.masks.iter().map(|mask| f64::from((mask >> bit & 1) as u8)).collect();
        bits.into_iter().map(|bit| Term { values: indicator(bit), ridge: RIDGE }).collect()
    }

    /// The parameters are the intercept, and then a coefficient for each term.
    pub fn fit(&self, terms: &[Term], offsets: Option<&[f64]>, start: Vec<f64>) -> Result<Minimum> {
        let (n_patterns, size) = (self.masks.len(), terms.len() + 1);
        let ones = Term { values: vec![1.0; n_patterns], ridge: 0.0 };
        let terms = Vec::from_iter([&ones].into_iter().chain(terms));
        let [mut scores, mut losses, mut slopes, mut curvatures] = [(); 4].map(|()| vec![0.0; n_patterns]);
        let mut objective = |parameters: &[f64]| {
            let (mut gradient, mut hessian) = (vec![0.0; size], Mat::zeros(size, size));
            match offsets {
                Some(offsets) => scores.copy_from_slice(offsets),
                None => scores.fill(0.0),
            }
            terms.iter().zip(parameters).for_each(|(term, &own)| add_scaled(&mut scores, own, &term.values));
            Logistic.evaluate(&scores, &self.targets, [&mut losses, &mut slopes, &mut curvatures]);
            let loss = vectorised!(|| {
                let (mut loss, scaled) = (dot(&losses, &self.weights), &mut scores[..]);
                for ((slope, curvature), weight) in slopes.iter_mut().zip(&mut curvatures).zip(&self.weights)
                {
                    (*slope, *curvature) = (*slope * weight, *curvature * weight);
                }
                for (a, term) in terms.iter().enumerate() {
                    loss += term.ridge * parameters[a].powi(2) / 2.0;
                    gradient[a] = dot(&slopes, &term.values) + term.ridge * parameters[a];
                    for ((scaled, curvature), value) in scaled.iter_mut().zip(&curvatures).zip(&term.values) {
                        *scaled = curvature * value;
                    }
                    for b in 0..a + 1 {
                        hessian[(a, b)] = dot(scaled, &terms[b].values);
                    }
                    hessian[(a, a)] += term.ridge;
                }
                loss
            });
            Ok(Derivatives { loss, gradient, hessian })
        };
        let least_decrement = LEAST_DECREMENT * self.weights.iter().sum::<f64>();
        let newton = Newton { free: &Vec::from_iter(0..size), least_decrement, max_iter: MOST_STEPS };
        newton.minimise(&mut objective, start, &Context::serial())
    }
}

/// By rows.
pub fn inverse(hessian: &Information, size: usize) -> Vec<Vec<f64>> {
    let unit = |at: usize| Vec::from_iter((0..size).map(|other| f64::from(other == at)));
    (0..size).map(|at| hessian.solve(&unit(at))).collect()
}
