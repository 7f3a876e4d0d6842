//! Further knots and jumps, where the residuals show that a curve needs them.

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Side};

use super::axis::Axis;
use super::basis::Basis;
use super::smooth::Smooth;
use crate::Result;
use crate::runtime::Context;

/// The most knots or jumps that one search adds to an axis.
const MOST_ADDED: usize = 3;
const MOST_KNOTS: usize = 64;
/// What a score statistic must exceed beyond its penalty for the number of rounder cuts.
const LEAST_STATISTIC: f64 = 7.0;

/// Sums over some rows, each of which lies a fraction f of the way along its segment.
#[derive(Clone, Copy, Default)]
struct Moments {
    /// The Hessian times 1, f and f², the residual times 1 and f, and the squared residual.
    sums: [f64; 6],
}

impl Moments {
    fn plus(self, sign: f64, other: Self) -> Self {
        Self { sums: std::array::from_fn(|k| self.sums[k] + sign * other.sums[k]) }
    }

    /// The product of two lines in f, each given by its intercept and slope.
    fn product(self, [a, b]: [f64; 2], [c, d]: [f64; 2]) -> f64 {
        a * c * self.sums[0] + (a * d + b * c) * self.sums[1] + b * d * self.sums[2]
    }

    fn residual(self, [a, b]: [f64; 2]) -> f64 {
        a * self.sums[3] + b * self.sums[4]
    }
}

/// The shares of a segment's two nodes, as lines in f.
const ENDS: [[f64; 2]; 2] = [[1.0, -1.0], [0.0, 1.0]];

/// The rows' residuals and Hessians, as scores × rows, with a factor for each row.
#[derive(Clone, Copy)]
pub struct Residuals<'b> {
    pub residuals: &'b [f64],
    pub hessians: &'b [f64],
    pub factors: Option<&'b [f64]>,
}

/// Adds knots to the curves of `smooth`, and returns whether it added any.
pub fn refine_curves(smooth: &mut Smooth, context: &Context) -> Result<bool> {
    let rows = Residuals { residuals: &smooth.at.residuals, hessians: &smooth.at.hessians, factors: None };
    let curves = smooth.bases.iter().enumerate().filter(|(_, basis)| basis.axes.len() == 1);
    let found = context.map(curves, |(term, basis)| {
        let old = &basis.axes[0];
        Ok(refined(old, rows, smooth, MOST_ADDED).map(|new| {
            let each = smooth.coefficients[term].chunks(basis.size);
            let coefficients = each.flat_map(|own| interpolated(old, &new, own)).collect();
            (term, Basis::new(vec![new], smooth.target.weights), coefficients)
        }))
    })?;
    let found = Vec::from_iter(found.into_iter().flatten());
    let has_added = !found.is_empty();
    found.into_iter().for_each(|(term, basis, coefficients)| smooth.replace(term, basis, coefficients));
    Ok(has_added)
}

/// The values at the nodes of `new`, which include those of `old`.
fn interpolated(old: &Axis, new: &Axis, values: &[f64]) -> Vec<f64> {
    let mut next = 0;
    let at_knot = |node: usize| {
        if old.knots.get(next) == Some(&new.knots[node]) {
            next += 1;
            return values[next - 1];
        }
        values[next - 1]
            + old.fraction(next - 1, next, new.position(node)) * (values[next] - values[next - 1])
    };
    (0..new.knots.len()).map(at_knot).chain(values[old.knots.len()..].iter().copied()).collect()
}

/// The axis with up to `most` further knots or jumps, if any is significant.
pub fn refined<'a>(axis: &Axis<'a>, rows: Residuals, smooth: &Smooth, most: usize) -> Option<Axis<'a>> {
    let mut found: Option<Axis> = None;
    for _ in 0..most {
        let axis = found.as_ref().unwrap_or(axis);
        let has_room = axis.knots.len()
            < MOST_KNOTS.min(axis.grid.positions.len() + usize::from(!axis.grid.is_discrete));
        let Some((bin, is_jump)) =
            (axis.is_sloped && has_room).then(|| best_knot(axis, rows, smooth)).flatten()
        else {
            break;
        };
        let mut knots = axis.knots.clone();
        knots.extend([bin].into_iter().filter(|bin| !axis.knots.contains(bin)));
        if is_jump {
            knots.push(bin - usize::from(axis.grid.is_discrete));
        }
        knots.sort_unstable();
        if axis.grid.is_discrete {
            knots.dedup();
        }
        found = Some(Axis::ordered(axis.grid, knots, true));
    }
    found
}

/// The bin at whose start a knot or a jump has the largest score statistic beyond the axis's own spline.
fn best_knot(axis: &Axis, rows: Residuals, smooth: &Smooth) -> Option<(usize, bool)> {
    let (grid, knots, n_rows) = (axis.grid, &axis.knots, smooth.target.n_rows());
    let (n_bins, fractions) = (grid.missing_bin(), axis.rows().1?);
    let span = |node: usize| knots[node]..if node + 2 == knots.len() { n_bins } else { knots[node + 1] };
    let mut statistics = vec![[0.0; 2]; n_bins];
    for (residuals, hessians) in rows.residuals.chunks(n_rows).zip(rows.hessians.chunks(n_rows)) {
        let mut bins = vec![Moments::default(); n_bins + 1];
        for (row, (&code, &f)) in grid.codes.iter().zip(&fractions).enumerate() {
            let factor = rows.factors.map_or(1.0, |all| all[row]);
            let (g, h) = (factor * residuals[row], factor * factor * hessians[row]);
            let sums = [h, h * f, h * f * f, g, g * f, g * g / smooth.target.weights[row].max(1e-300)];
            bins[code as usize] = bins[code as usize].plus(1.0, Moments { sums });
        }
        let total =
            |node: usize| bins[span(node)].iter().fold(Moments::default(), |all, &own| all.plus(1.0, own));
        let segments = Vec::from_iter((0..knots.len() - 1).map(total));
        let ridge = 1e-9 * segments.iter().map(|own| own.sums[0]).sum::<f64>()
            + 0.01 * smooth.dispersion / smooth.target.unit;
        let mut gram = Mat::from_fn(knots.len(), knots.len(), |a, b| f64::from(a == b) * ridge);
        let mut gradient = vec![0.0; knots.len()];
        for (node, segment) in segments.iter().enumerate() {
            for i in 0..2 {
                gradient[node + i] += segment.residual(ENDS[i]);
                (0..2).for_each(|j| gram[(node + i, node + j)] += segment.product(ENDS[i], ENDS[j]));
            }
        }
        let inverse = gram.llt(Side::Lower).ok()?.inverse();
        let fitted = &inverse * ColRef::from_slice(&gradient);
        for (node, &segment) in segments.iter().enumerate() {
            let mut left = Moments::default();
            for bin in span(node).map(|bin| bin + 1).filter(|&bin| bin < n_bins) {
                left = left.plus(1.0, bins[bin - 1]);
                let (right, f) =
                    (segment.plus(-1.0, left), axis.fraction(node, node + 1, grid.positions[bin]));
                let shapes = [[[0.0, 1.0 - f], [f, -f]], [[0.0, -1.0], [1.0, -1.0]]];
                for (statistic, [before, after]) in statistics[bin].iter_mut().zip(shapes) {
                    let [u, v] = ENDS.map(|end| left.product(before, end) + right.product(after, end));
                    let own = left.product(before, before) + right.product(after, after);
                    let shared = u * u * inverse[(node, node)]
                        + 2.0 * u * v * inverse[(node + 1, node)]
                        + v * v * inverse[(node + 1, node + 1)];
                    let score = left.residual(before) + right.residual(after)
                        - u * fitted[node]
                        - v * fitted[node + 1];
                    let gain = score * score / (own - shared + ridge);
                    // The segment's own noise discounts a gain that is due to a few outliers.
                    *statistic += gain / ((segment.sums[5] - gain) / segment.sums[0]).max(smooth.dispersion);
                }
            }
        }
    }
    let least_rows = smooth.setting.least_rows;
    let chance = 2.0 * (smooth.target.n_scores() - 1) as f64;
    let (mut best, mut found) = (LEAST_STATISTIC + chance, None);
    // Earlier cuts are rounder, and need less evidence.
    for (rank, &bin) in grid.cut_order.iter().enumerate() {
        let node = axis.nodes[bin - 1] as usize;
        let has_rows = |start, end| grid.weight_of(start..bin).min(grid.weight_of(bin..end)) >= least_rows;
        let is_new =
            knots.iter().filter(|&&knot| knot == bin || (grid.is_discrete && knot + 1 == bin)).count() < 2;
        for (is_jump, statistic) in [false, true].into_iter().zip(statistics[bin]) {
            let gain = statistic - 2.0 * (rank as f64 + 8.0).ln();
            let is_allowed = || match is_jump {
                true => is_new && has_rows(0, n_bins) && grid.positions[bin] < axis.position(knots.len() - 1),
                false => !knots.contains(&bin) && has_rows(knots[node], span(node).end),
            };
            if gain > best * (1.0 + 1e-9) && is_allowed() {
                (best, found) = (gain, Some((bin, is_jump)));
            }
        }
    }
    found
}
