//! Fits of one small design to several targets at once, with each target in its own vector lane.

use std::array::from_fn;

use pulp::{Simd, WithSimd};

use crate::family::Family;
use crate::runtime::simd::instructions;

pub const LANES: usize = 8;
pub type Lanes = [f64; LANES];

const MOST_STEPS: usize = 30;
const MOST_HALVINGS: usize = 20;
/// Keeps the Hessian invertible under separation, as a share of its diagonal.
const RIDGE: f64 = 1e-9;

pub struct Refits<'a> {
    pub family: Family,
    /// Runs × terms.
    pub terms: &'a [f64],
    pub weights: &'a [f64],
    pub targets: &'a [Lanes],
    /// A fit ends when a step promises to lower its loss by less.
    pub least_gain: f64,
}

impl Refits<'_> {
    /// Moves the scores by Newton's method along the first `size` terms, and gives the least losses. Those
    /// converge even where outcomes are separated and the coefficients do not.
    pub fn minimise(&self, scores: &mut Vec<Lanes>, size: usize) -> Lanes {
        let mut points = [(); 3].map(|()| vec![[0.0; LANES]; scores.len()]);
        let (mut losses, mut trial) = (self.evaluate(scores, &mut points), scores.clone());
        let mut is_active = [true; LANES];
        for _ in 0..MOST_STEPS {
            let step = NewtonStep { refits: self, gradients: &points[1], hessians: &points[2], size };
            let (changes, gains) = instructions().dispatch(step);
            // A lane keeps the length that lowered its loss, while the others halve theirs.
            let (mut lengths, mut found) = ([1.0; LANES], losses);
            for halvings in 0..=MOST_HALVINGS {
                is_active = from_fn(|k| {
                    let may_go_on = halvings < MOST_HALVINGS && lengths[k] * gains[k] > self.least_gain;
                    is_active[k] && (found[k] < losses[k] || may_go_on)
                });
                if !is_active.contains(&true) {
                    return losses;
                }
                for ((new, old), change) in trial.iter_mut().zip(&*scores).zip(&changes) {
                    *new = from_fn(|k| if is_active[k] { old[k] - lengths[k] * change[k] } else { old[k] });
                }
                found = self.evaluate(&trial, &mut points);
                let is_settled: [bool; LANES] = from_fn(|k| !is_active[k] || found[k] < losses[k]);
                if !is_settled.contains(&false) {
                    break;
                }
                lengths = from_fn(|k| if is_settled[k] { lengths[k] } else { lengths[k] / 2.0 });
            }
            losses = found;
            std::mem::swap(scores, &mut trial);
        }
        losses
    }

    /// Fills in each run's loss, gradient and Hessian, and gives the total losses.
    fn evaluate(&self, scores: &[Lanes], points: &mut [Vec<Lanes>; 3]) -> Lanes {
        let flat = points.each_mut().map(|own| own.as_flattened_mut());
        self.family.derivatives(scores.as_flattened(), self.targets.as_flattened(), flat);
        let weighted = points[0].iter().zip(self.weights);
        weighted.fold([0.0; LANES], |sum, (loss, &weight)| from_fn(|k| sum[k] + weight * loss[k]))
    }
}

struct NewtonStep<'a> {
    refits: &'a Refits<'a>,
    gradients: &'a [Lanes],
    hessians: &'a [Lanes],
    size: usize,
}

impl WithSimd for NewtonStep<'_> {
    /// The step's change in each run's score, and the fall in the loss that the gradient promises for it.
    /// That is NaN where the Hessian is not positive definite.
    type Output = (Vec<Lanes>, Lanes);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { refits: Refits { terms, weights, .. }, gradients, hessians, size } = self;
        let rows = || terms.chunks_exact(terms.len() / weights.len()).map(|row| &row[..size]);
        // The Hessian's lower triangle, with the gradient as a further row.
        let mut matrix = vec![[0.0; LANES]; (size + 1) * size];
        for (i, row) in rows().enumerate() {
            for (a, line) in matrix.chunks_exact_mut(size).enumerate() {
                let (factor, own) = if a < size { (row[a], hessians[i]) } else { (1.0, gradients[i]) };
                let scaled = plus(simd, [0.0; LANES], own, [factor * weights[i]; LANES]);
                for (cell, &term) in line.iter_mut().zip(row).take(a + 1) {
                    *cell = plus(simd, *cell, scaled, [term; LANES]);
                }
            }
        }
        // Cholesky's factor, whose diagonal is kept as reciprocals. The last row is solved along with it.
        for a in 0..=size {
            for b in 0..size.min(a + 1) {
                let mut sum = [0.0; LANES];
                for (&left, &right) in matrix[a * size..][..b].iter().zip(&matrix[b * size..]) {
                    sum = plus(simd, sum, left, right);
                }
                let (pivot, cell) = (matrix[b * size + b], &mut matrix[a * size + b]);
                for k in 0..LANES {
                    cell[k] = match a == b {
                        true => (cell[k] * (1.0 + RIDGE) + 1e-300 - sum[k]).sqrt().recip(),
                        false => (cell[k] - sum[k]) * pivot[k],
                    };
                }
            }
        }
        let (factor, step) = matrix.split_at_mut(size * size);
        let mut gains = [0.0; LANES];
        for &part in &*step {
            gains = plus(simd, gains, part, part);
        }
        for (a, line) in factor.chunks_exact(size).enumerate().rev() {
            step[a] = plus(simd, [0.0; LANES], step[a], line[a]);
            let opposite = plus(simd, [0.0; LANES], step[a], [-1.0; LANES]);
            for (part, &cell) in step[..a].iter_mut().zip(line) {
                *part = plus(simd, *part, cell, opposite);
            }
        }
        let mut changes = vec![[0.0; LANES]; gradients.len()];
        for (change, row) in changes.iter_mut().zip(rows()) {
            for (&term, &part) in row.iter().zip(&*step) {
                *change = plus(simd, *change, part, [term; LANES]);
            }
        }
        (changes, gains)
    }
}

/// sum + left · right, lane by lane. Given plain loops, the compiler vectorises across the cells of the
/// matrix instead, by slow gathers.
#[inline(always)]
fn plus<S: Simd>(simd: S, mut sum: Lanes, left: Lanes, right: Lanes) -> Lanes {
    let factors = S::as_simd_f64s(&left).0.iter().zip(S::as_simd_f64s(&right).0);
    for (sum, (&left, &right)) in S::as_mut_simd_f64s(&mut sum).0.iter_mut().zip(factors) {
        *sum = simd.add_f64s(*sum, simd.mul_f64s(left, right));
    }
    sum
}
