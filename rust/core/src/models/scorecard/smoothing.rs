//! Targets with less noise, for choosing thresholds.
//!
//! Where the risk changes smoothly with a column, the threshold that fits best is largely a matter of
//! which rows happen to lie near it. Moving each target halfway to a smooth additive model removes
//! much of that luck, and keeps half of whatever the smooth model misses.

use faer::Mat;

use super::candidates::ColumnBins;
use super::patterns::inverse;
use super::rows::Rows;
use crate::Result;
use crate::data::bins::Edges;
use crate::family::{Logistic, Loss};
use crate::runtime::simd::dot;
use crate::runtime::{Context, Deadline};
use crate::solve::newton::information;

/// The smooth model's share in a target.
const SHARE: f64 = 0.5;
/// In a table of more cells, luck hardly moves a threshold.
const MOST_CELLS: usize = 5_000_000;
/// A column needs so many bins to have a shape that can be smoothed.
const FEWEST_BINS: usize = 5;
/// The prior variance by which a curve's slope, in log-odds over the range of ranks, drifts over that range.
const SLOPE_VARIANCE: f64 = 8.0;
/// The prior precision of the effect of a label or of a missing value, and of a whole curve's size.
const PRECISION: f64 = 0.5;
/// Backfitting ends when a sweep lowers the loss by less.
const LEAST_GAIN: f64 = 0.01;
const MOST_SWEEPS: usize = 20;
/// Newton's step can overshoot where a bin's risk is near 0 or 1.
const LONGEST_STEP: f64 = 2.0;

pub struct Smoothed {
    pub targets: Vec<f64>,
    /// The smooth model's loss plus its effective number of parameters: half of its AIC.
    pub expected_loss: f64,
}

/// One column's effect in each of its bins.
struct Curve {
    column: usize,
    effects: Vec<f64>,
    /// The prior precision of a curve's effects. Labels have none beyond [`PRECISION`].
    prior: Option<Mat<f64>>,
    n_parameters: f64,
}

/// None if there is nothing to smooth, or no time.
pub fn smooth(rows: &Rows, deadline: Deadline, context: &Context) -> Result<Option<Smoothed>> {
    let (sample, columns) = (rows.sample, &rows.candidates.columns);
    let mut used = Vec::from_iter((0..columns.len()).filter(|&at| !columns[at].candidates.is_empty()));
    if !used.iter().any(|&at| has_shape(&columns[at])) || used.len() * sample.n_rows() > MOST_CELLS {
        return Ok(None);
    }
    // The strongest first, so that the result does not depend on the order of the columns.
    used.sort_by_key(|&at| -(columns[at].strength * 1e10).round() as i64);
    let mut curves = Vec::from_iter(used.into_iter().map(|column| Curve {
        column,
        effects: vec![0.0; columns[column].edges.n_bins()],
        prior: has_shape(&columns[column]).then(|| prior(&columns[column].weights)),
        n_parameters: 0.0,
    }));
    let weights = sample.row_weights();
    let positive = dot(&weights, sample.target);
    let mut scores = vec![(positive / (rows.total_weight - positive)).ln().clamp(-30.0, 30.0); weights.len()];
    let [mut losses, mut slopes, mut curvatures] = [(); 3].map(|()| vec![0.0; weights.len()]);
    for _ in 0..MOST_SWEEPS {
        let mut gain = 0.0;
        for curve in &mut curves {
            context.check()?;
            if deadline.has_passed() {
                return Ok(None);
            }
            Logistic.evaluate(&scores, sample.target, [&mut losses, &mut slopes, &mut curvatures]);
            let (codes, mut sums) = (rows.bins.column(curve.column), vec![[0.0; 2]; curve.effects.len()]);
            for (row, weight) in weights.iter().enumerate() {
                let own = &mut sums[codes.get(row)];
                *own = [own[0] + weight * slopes[row], own[1] + weight * curvatures[row]];
            }
            let (step, decrement) = curve.improve(&sums)?;
            scores.iter_mut().enumerate().for_each(|(row, score)| *score += step[codes.get(row)]);
            gain += decrement / 2.0;
        }
        if gain < LEAST_GAIN {
            break;
        }
    }
    Logistic.evaluate(&scores, sample.target, [&mut losses, &mut slopes, &mut curvatures]);
    let n_parameters: f64 = curves.iter().map(|curve| (curve.n_parameters - 1.0).max(0.0)).sum();
    Ok(Some(Smoothed {
        targets: sample.target.iter().zip(&slopes).map(|(y, residual)| y + SHARE * residual).collect(),
        expected_loss: dot(&weights, &losses) + n_parameters,
    }))
}

fn has_shape(column: &ColumnBins) -> bool {
    matches!(column.edges, Edges::Thresholds(_)) && column.edges.missing_bin() >= FEWEST_BINS
}

/// That of a smoothing spline in the bins' mean ranks. The last bin, of missing values, stands alone.
fn prior(weights: &[f64]) -> Mat<f64> {
    let n_values = weights.len() - 1;
    // Even an empty bin gets some width.
    let total: f64 = weights[..n_values].iter().sum();
    let width = |bin: usize| 0.9 * weights[bin] / total + 0.1 / n_values as f64;
    let own = |bin: usize| if bin < n_values { PRECISION * width(bin) } else { PRECISION };
    let mut prior = Mat::from_fn(weights.len(), weights.len(), |a, b| if a == b { own(a) } else { 0.0 });
    for first in 0..n_values - 2 {
        let [before, after] = [first, first + 1].map(|bin| width(bin).midpoint(width(bin + 1)));
        let bend = [1.0 / before, -1.0 / before - 1.0 / after, 1.0 / after];
        for (a, b) in (0..9).map(|cell| (cell / 3, cell % 3)) {
            prior[(first + a, first + b)] += bend[a] * bend[b] / (SLOPE_VARIANCE * before.midpoint(after));
        }
    }
    prior
}

impl Curve {
    /// Takes a Newton step, given the loss's two derivatives in each bin. Returns it with its decrement.
    fn improve(&mut self, sums: &[[f64; 2]]) -> Result<(Vec<f64>, f64)> {
        let bins = Vec::from_iter(0..sums.len());
        let (gradient, solution): (Vec<f64>, Vec<f64>) = match &self.prior {
            None => {
                self.n_parameters = sums.iter().map(|own| own[1] / (own[1] + PRECISION)).sum();
                let gradient =
                    sums.iter().zip(&self.effects).map(|(own, effect)| own[0] + PRECISION * effect);
                gradient.zip(sums).map(|(cell, own)| (cell, cell / (own[1] + PRECISION))).unzip()
            }
            Some(prior) => {
                let mut hessian = prior.clone();
                bins.iter().for_each(|&bin| hessian[(bin, bin)] += sums[bin][1]);
                let hessian = information(&hessian, &bins, &Context::serial())?;
                if self.n_parameters == 0.0 {
                    // The trace of the smoother, which changes little after the first step.
                    let inverse = inverse(&hessian, bins.len());
                    self.n_parameters = bins.iter().map(|&bin| inverse[bin][bin] * sums[bin][1]).sum();
                }
                let cell = |&bin: &usize| sums[bin][0] + dot(prior.col_as_slice(bin), &self.effects);
                let gradient = Vec::from_iter(bins.iter().map(cell));
                let solution = hessian.solve(&gradient);
                (gradient, solution)
            }
        };
        let length = LONGEST_STEP / solution.iter().fold(LONGEST_STEP, |most, cell| most.max(cell.abs()));
        let step = Vec::from_iter(solution.iter().map(|cell| -length * cell));
        self.effects.iter_mut().zip(&step).for_each(|(effect, step)| *effect += step);
        Ok((step, dot(&gradient, &solution)))
    }
}
