//! Mehrotra's predictor and corrector on the dual program, which is the Frisch–Newton method of quantreg.
//!
//! The dual maximises y'a over 0 ≤ a ≤ 1 with X'a = (1 − τ)·X'1. Each residual is split as u − v, and at the
//! optimum a·v = (1 − a)·u = 0.

use super::program::{Program, loss};
use crate::Result;
use crate::runtime::simd::add_scaled;
use crate::solve::newton;

/// The duality gap ends at this share of the loss. Rounding may stop it anywhere below the looser one.
const TOL: f64 = 1e-13;
const LOOSE_TOL: f64 = 1e-9;
const MOST_ITERATIONS: usize = 500;
/// A step goes this share of the way to the boundary.
const STEP_SHARE: f64 = 0.9995;

pub struct InteriorPoint {
    pub coefficients: Vec<f64>,
    /// For each row, how far its a is from the nearer bound. Only a residual of 0 lets it stay away.
    pub slacks: Vec<f64>,
    pub converged: bool,
}

/// Of one row. `s` is 1 − a, to full precision.
#[derive(Clone, Copy)]
struct Variables {
    a: f64,
    s: f64,
    u: f64,
    v: f64,
}

struct Step {
    coefficients: Vec<f64>,
    changes: Vec<Variables>,
    /// How far a and s may go, and how far the others.
    lengths: (f64, f64),
}

impl Variables {
    fn moved(self, by: Self, (dual, primal): (f64, f64)) -> Self {
        Self {
            a: self.a + dual * by.a,
            s: self.s + dual * by.s,
            u: self.u + primal * by.u,
            v: self.v + primal * by.v,
        }
    }

    fn gap(self) -> f64 {
        self.a * self.v + self.s * self.u
    }
}

pub fn minimise(program: &Program, quantile: f64, start: &[f64]) -> Result<InteriorPoint> {
    let (problem, residuals) = (program.problem, program.residuals(start)?);
    let n_own = program.rows.len().max(1);
    let margin =
        residuals[..program.rows.len()].iter().map(|residual| residual.abs()).sum::<f64>() / n_own as f64;
    let first_loss = loss(&residuals, quantile);
    let margin = margin.max(1e-6 * first_loss / residuals.len() as f64);
    let begin = |r: &f64| Variables {
        a: 1.0 - quantile,
        s: quantile,
        u: r.max(0.0) + margin,
        v: (-r).max(0.0) + margin,
    };
    let (mut rows, mut coefficients) = (Vec::from_iter(residuals.iter().map(begin)), start.to_vec());
    drop(residuals);
    let (mut earlier_gap, mut converged) = (f64::INFINITY, false);
    for _ in 0..MOST_ITERATIONS {
        let gap: f64 = rows.iter().map(|row| row.gap()).sum();
        // An exact fit has no loss to measure the gap by.
        let size = rows.iter().map(|row| quantile * row.u + (1.0 - quantile) * row.v).sum::<f64>()
            + 1e-3 * first_loss;
        converged = gap <= LOOSE_TOL * size;
        if gap <= TOL * size || (converged && gap > 0.5 * earlier_gap) || !gap.is_finite() {
            break;
        }
        earlier_gap = gap;
        problem.context.advance(1);
        let curvatures =
            Vec::from_iter(rows.iter().map(|row| row.a * row.s / (row.u * row.a + row.v * row.s)));
        let mut information = None;
        // `aims` are the changes wanted in a·v and s·u, divided by a and by s.
        let mut newton = |aims: &[(f64, f64)]| -> Result<Step> {
            let each = || rows.iter().zip(aims).zip(&curvatures);
            let factors =
                Vec::from_iter(each().map(|((row, aim), d)| d * (aim.0 - aim.1) + (quantile - row.s)));
            let (sums, products) = program.sums(&factors, information.is_none().then_some(&curvatures))?;
            if let Some(products) = products {
                information = Some(newton::information(&products, &problem.terms.kept, problem.context)?);
            }
            let coefficients = information.as_ref().expect("the first call factors").solve(&sums);
            let (mut dual, mut primal) = (STEP_SHARE, STEP_SHARE);
            let changes =
                Vec::from_iter(each().zip(program.scores(&coefficients)?).map(|(((row, aim), d), score)| {
                    let a = d * (aim.0 - aim.1 - score);
                    let (over_a, over_s) = (a / row.a, a / row.s);
                    let (u, v) = (aim.1 + row.u * over_s, aim.0 - row.v * over_a);
                    dual = dual.max((-over_a).max(over_s));
                    primal = primal.max((-u / row.u).max(-v / row.v));
                    Variables { a, s: -a, u, v }
                }));
            Ok(Step { coefficients, changes, lengths: (STEP_SHARE / dual, STEP_SHARE / primal) })
        };
        let mut aims = Vec::from_iter(rows.iter().map(|row| (-row.v, -row.u)));
        let affine = newton(&aims)?;
        let affine_gap: f64 =
            rows.iter().zip(&affine.changes).map(|(row, &by)| row.moved(by, affine.lengths).gap()).sum();
        let barrier = (affine_gap / gap).powi(3) * gap / (2 * rows.len()) as f64;
        for ((aim, row), by) in aims.iter_mut().zip(&rows).zip(affine.changes) {
            *aim = (aim.0 + (barrier - by.a * by.v) / row.a, aim.1 + (barrier - by.s * by.u) / row.s);
        }
        let step = newton(&aims)?;
        if !step.coefficients.iter().all(|change| change.is_finite()) {
            break;
        }
        add_scaled(&mut coefficients, step.lengths.1, &step.coefficients);
        rows.iter_mut().zip(step.changes).for_each(|(row, by)| *row = row.moved(by, step.lengths));
    }
    Ok(InteriorPoint { coefficients, slacks: rows.iter().map(|row| row.a.min(row.s)).collect(), converged })
}
