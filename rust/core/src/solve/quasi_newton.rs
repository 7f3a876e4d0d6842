//! The minimum of a deviance in a few parameters, with its Hessian, from exact gradients.
//!
//! BFGS steps start from a guess at the Hessian. Differences of gradients then give the true one, which
//! confirms the minimum or starts the search again.

use faer::{Col, Mat, Side};

use crate::Result;

const MOST_ROUNDS: usize = 25;
const MOST_HALVINGS: usize = 30;
/// Of a Hessian with a unit diagonal, eigenvalues below this are errors of the differences.
const FLAT: f64 = 1e-7;
/// A change in a deviance that no test could notice.
const NEGLIGIBLE: f64 = 1e-6;

#[derive(Clone)]
pub struct Evaluation {
    pub point: Col<f64>,
    pub value: f64,
    pub gradient: Col<f64>,
}

pub struct Minimum {
    pub point: Col<f64>,
    pub value: f64,
    pub hessian: Mat<f64>,
    pub has_converged: bool,
}

/// It gives None where it has no value.
pub type Function<'a> = dyn FnMut(Col<f64>) -> Result<Option<Evaluation>> + 'a;

/// The eigenvalues of a symmetric matrix scaled to a unit diagonal, and the vectors in the original units.
pub struct Curvatures {
    values: Col<f64>,
    vectors: Mat<f64>,
}

impl Curvatures {
    pub fn of(hessian: &Mat<f64>) -> Self {
        let n = hessian.nrows();
        let scales = Vec::from_iter((0..n).map(|k| hessian[(k, k)].abs().max(1e-12).sqrt().recip()));
        let scaled = Mat::from_fn(n, n, |i, j| hessian[(i, j)] * scales[i] * scales[j]);
        match (n > 0).then(|| scaled.self_adjoint_eigen(Side::Lower).ok()).flatten() {
            Some(eigen) => Self {
                values: eigen.S().column_vector().to_owned(),
                vectors: Mat::from_fn(n, n, |i, k| eigen.U()[(i, k)] * scales[i]),
            },
            None => Self { values: Col::zeros(n), vectors: Mat::identity(n, n) },
        }
    }

    fn weighted(&self, weight: impl Fn(f64) -> f64) -> Mat<f64> {
        let n = self.values.nrows();
        Mat::from_fn(n, n, |i, k| self.vectors[(i, k)] * weight(self.values[k]))
    }

    /// The inverse with every curvature made positive, so that its steps go downhill.
    pub fn positive_inverse(&self) -> Mat<f64> {
        self.weighted(|value| value.abs().max(FLAT).recip()) * self.vectors.transpose()
    }

    /// R, where RR' is the inverse in the directions that curve upward.
    pub fn inverse_root(&self) -> Mat<f64> {
        self.weighted(|value| if value > FLAT { value.sqrt().recip() } else { 0.0 })
    }
}

/// Where evaluations are cheap, `is_thorough` asks for a tighter tolerance and for central differences.
pub fn minimise(
    f: &mut Function,
    mut at: Evaluation,
    mut hessian: Mat<f64>,
    is_thorough: bool,
) -> Result<Minimum> {
    let tolerance = if is_thorough { 1e-13 } else { 1e-7 };
    for round in 0..MOST_ROUNDS {
        let before = at.value;
        at = descend(f, at, Curvatures::of(&hessian).positive_inverse(), tolerance)?;
        let Some(measured) = differences(f, &at, &hessian, is_thorough)? else { break };
        hessian = measured;
        let curvatures = Curvatures::of(&hessian);
        if let Some(lower) = leave_saddle(f, &at, &curvatures)? {
            at = lower;
            continue;
        }
        let root = curvatures.inverse_root();
        let step = &root * (root.transpose() * &at.gradient);
        let decrement = at.gradient.transpose() * (curvatures.positive_inverse() * &at.gradient);
        let has_stalled = before - at.value < 1e-3 * NEGLIGIBLE;
        if decrement < 100.0 * tolerance || (has_stalled && decrement < 10.0 * NEGLIGIBLE) {
            return Ok(Minimum { point: at.point - step, value: at.value, hessian, has_converged: true });
        }
        if has_stalled && round > 0 {
            break;
        }
    }
    Ok(Minimum { point: at.point, value: at.value, hessian, has_converged: false })
}

fn descend(
    f: &mut Function,
    mut at: Evaluation,
    mut inverse: Mat<f64>,
    tolerance: f64,
) -> Result<Evaluation> {
    for _ in 0..12 + 2 * inverse.nrows() {
        let direction = -(&inverse * &at.gradient);
        let slope = direction.transpose() * &at.gradient;
        if -slope < tolerance {
            break;
        }
        let Some(next) = search_line(f, &at, &direction, slope)? else { break };
        let (step, change) = (&next.point - &at.point, &next.gradient - &at.gradient);
        let (curvature, mapped) = (step.transpose() * &change, &inverse * &change);
        if curvature > 0.0 {
            let stretch = 1.0 + change.transpose() * &mapped / curvature;
            inverse += Mat::from_fn(step.nrows(), step.nrows(), |i, j| {
                (stretch * step[i] * step[j] - step[i] * mapped[j] - mapped[i] * step[j]) / curvature
            });
        }
        at = next;
    }
    Ok(at)
}

/// Near the minimum, rounding hides the decrease in value, so a step is also accepted if it reduces the
/// slope.
fn search_line(
    f: &mut Function,
    at: &Evaluation,
    direction: &Col<f64>,
    slope: f64,
) -> Result<Option<Evaluation>> {
    let mut length = 1.0;
    for _ in 0..if -slope < NEGLIGIBLE { 3 } else { MOST_HALVINGS } {
        if let Some(next) = f(&at.point + direction * length)? {
            let (rise, new_slope) = (next.value - at.value, direction.transpose() * &next.gradient);
            if rise <= 1e-4 * length * slope || (rise < NEGLIGIBLE && new_slope.abs() < -0.9 * slope) {
                return Ok(Some(next));
            }
        }
        length *= 0.4;
    }
    Ok(None)
}

/// Each step is a small share of its parameter's standard error, as `guess` has it.
fn differences(
    f: &mut Function,
    at: &Evaluation,
    guess: &Mat<f64>,
    is_central: bool,
) -> Result<Option<Mat<f64>>> {
    let n = guess.nrows();
    let mut columns = Mat::zeros(n, n);
    for k in 0..n {
        let error = guess[(k, k)].abs().sqrt().recip().min(1.0 + at.point[k].abs());
        let step = error * if is_central { 1e-3 } else { 1e-4 };
        let mut moved = |by: f64| f(Col::from_fn(n, |i| at.point[i] + if i == k { by } else { 0.0 }));
        let (ahead, behind) = (moved(step)?, if is_central { moved(-step)? } else { Some(at.clone()) });
        let (Some(ahead), Some(behind)) = (ahead, behind) else { return Ok(None) };
        columns.col_mut(k).copy_from((ahead.gradient - behind.gradient) / (ahead.point[k] - behind.point[k]));
    }
    Ok(Some((&columns + columns.transpose()) * 0.5))
}

/// A lower point along the direction that curves downward most, if there is one.
fn leave_saddle(f: &mut Function, at: &Evaluation, curvatures: &Curvatures) -> Result<Option<Evaluation>> {
    if curvatures.values.iter().all(|&value| value > -1e-4) {
        return Ok(None);
    }
    let direction = curvatures.vectors.col(0);
    let downhill = -(direction.transpose() * &at.gradient).signum();
    for length in [1.0, 0.25, 0.05, 0.01] {
        let next = f(&at.point + direction * (downhill * length))?;
        if let Some(lower) = next.filter(|next| next.value < at.value - 1e-2 * NEGLIGIBLE) {
            return Ok(Some(lower));
        }
    }
    Ok(None)
}
