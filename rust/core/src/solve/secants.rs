//! The curvature that recent steps have shown, as in limited-memory BFGS (Nocedal 1980).

use std::collections::VecDeque;

use crate::runtime::simd::{add_scaled, dot};

struct Secant {
    step: Vec<f64>,
    /// Of the gradient, along the step.
    change: Vec<f64>,
    /// The product of the two.
    curvature: f64,
}

/// The last `MOST` steps, latest first.
#[derive(Default)]
pub struct Secants<const MOST: usize>(VecDeque<Secant>);

impl<const MOST: usize> Secants<MOST> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Forgets all steps if the product of `step` and `change` is not above `least_curvature`.
    pub fn remember(&mut self, step: Vec<f64>, change: Vec<f64>, least_curvature: f64) {
        let curvature = dot(&step, &change);
        if curvature > least_curvature {
            self.0.truncate(MOST - 1);
            self.0.push_front(Secant { step, change, curvature });
        } else {
            self.clear();
        }
    }

    /// −Hessian⁻¹ · gradient. `solve` applies a guess at that inverse, which the secants correct.
    pub fn step(&self, gradient: &[f64], solve: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        let mut rest: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::new();
        for Secant { step, change, curvature } in &self.0 {
            let share = dot(step, &rest) / curvature;
            add_scaled(&mut rest, -share, change);
            shares.push(share);
        }
        let mut solution = solve(&rest);
        if let Some(Secant { change, curvature, .. }) = self.0.front() {
            let scale = curvature / dot(change, &solve(change));
            solution.iter_mut().for_each(|cell| *cell *= scale);
        }
        for (Secant { step, change, curvature }, share) in self.0.iter().zip(shares).rev() {
            let correction = share - dot(change, &solution) / curvature;
            add_scaled(&mut solution, correction, step);
        }
        solution
    }
}

pub fn difference(to: &[f64], from: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conjugate_steps_give_newtons_step_on_a_quadratic() {
        let mut secants = Secants::<2>::default();
        secants.remember(vec![1.0, 1.0], vec![7.0, 7.0], 0.0);
        secants.remember(vec![1.0, 0.0], vec![4.0, 0.0], 0.0);
        secants.remember(vec![0.0, 2.0], vec![0.0, 1.0], 0.0);
        assert_eq!(secants.step(&[8.0, 3.0], <[f64]>::to_vec), [-2.0, -6.0]);
        secants.remember(vec![1.0, 0.0], vec![-1.0, 0.0], 0.0);
        assert!(secants.is_empty());
    }
}
