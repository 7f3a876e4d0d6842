//! Confidence bands for the curves, which allow for the bias of smoothing.
//!
//! A boosted curve is shrunk by an unknown amount, so no interval about it holds its level for every
//! true curve. The band is instead about a debiased curve: the fit plus one Newton step on a
//! generous linear spline for each column, taken jointly so that correlated columns widen each
//! other's bands. Its variance has three parts: the sandwich variance of that step, the jackknife
//! variance of what the spline is too coarse to correct, and the curve's change within a bin.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

use super::averaging::Sums;
use super::axis::Axis;
use super::bag::{add_up, sum_cells};
use super::target::Target;
use crate::runtime::Context;
use crate::runtime::simd::sum;
use crate::{Error, Result};

/// A spline has this many pieces, times the cube root of the number of rows.
const PIECES: f64 = 1.5;
/// The prior variance of a correction, on the scale of the standardised target or of the link. It
/// keeps the bands of collinear columns finite.
const PRIOR_VARIANCE: f64 = 4.0;
/// A sandwich variance is averaged with the model-based one, which counts as this many rows.
const MODEL_BASED_ROWS: f64 = 20.0;
/// Limits on one joint step: its unknowns, and its columns times the scores.
const MOST_UNKNOWNS: usize = 512;
const MOST_CURVES: usize = 64;
/// Only this many of a column's commonest levels have an unknown of their own in the joint step.
const MOST_LEVELS: usize = 64;

/// The residuals of a fit, and how they may be correlated.
pub struct Residuals<'a> {
    target: &'a Target,
    weights: &'a [f64],
    /// For each score, by row.
    in_sample: Vec<Vec<Sums>>,
    /// The same, freed of the rows' pull on their own fit, for variances.
    adjusted: Vec<Vec<Sums>>,
    dispersion: f64,
    prior_variance: f64,
    /// Each row's cluster; clusters are independent. If `None`, the variance is the model's.
    clusters: Option<&'a [u32]>,
}

/// For one curve, scores × bins: what the debiased curve adds to the fit, and its variance.
pub struct Correction {
    pub shifts: Vec<f64>,
    pub variances: Vec<f64>,
}

impl<'a> Residuals<'a> {
    /// `scores` are the fit's, and `out_of_bag` those of the bags that did not train on each row.
    pub fn new(
        target: &'a Target,
        weights: &'a [f64],
        clusters: Option<&'a [u32]>,
        scores: &[f64],
        out_of_bag: &[f64],
    ) -> Self {
        let at = |scores: &[f64]| -> (Vec<_>, Vec<_>) {
            let softmax = target.softmax(scores);
            let of_score = |score| {
                let mut rows = Vec::new();
                (target.residuals(scores, softmax.as_ref(), score, weights, &mut rows).dispersion, rows)
            };
            (0..target.start.len()).map(of_score).unzip()
        };
        // A residual is too small by about as much as an out-of-bag one is too large, as in HC2.
        let halfway = Vec::from_iter(scores.iter().zip(out_of_bag).map(|(own, other)| own.midpoint(*other)));
        let (dispersions, adjusted) = at(&halfway);
        let unit = if target.is_quadratic() { at(&add_up(&Vec::new(), &[], target)).0[0] } else { 1.0 };
        Self {
            target,
            weights,
            prior_variance: PRIOR_VARIANCE * unit,
            in_sample: at(scores).1,
            adjusted,
            dispersion: dispersions[0],
            clusters,
        }
    }

    /// The corrections of `curves`, each an axis with its table in every bag. Neighbours in this
    /// list are corrected jointly, so the important ones should come first.
    pub fn corrections(&self, curves: &[(&Axis, Vec<&[f64]>)], context: &Context) -> Result<Vec<Correction>> {
        let (n_scores, n_rows) = (self.in_sample.len(), sum(self.weights));
        let most_functions = (MOST_UNKNOWNS / n_scores).max(2);
        // A class or a rare event says less than a measured number does.
        let information = 2.0
            * self.in_sample.iter().map(|rows| Sums::total(rows).hessian).fold(0.0, f64::max)
            / self.dispersion;
        let n_pieces = ((PIECES
            * if self.target.is_quadratic() { n_rows } else { n_rows.min(information) }.cbrt())
        .round() as usize)
            .clamp(1, most_functions.min(MOST_LEVELS));
        let bases =
            curves.iter().map(|(axis, _)| Basis::new(axis, n_pieces, most_functions.min(MOST_LEVELS)));
        // With nearly as many unknowns as rows, the step would say nothing about any curve.
        let most_functions = most_functions.min((n_rows as usize / 2).max(MOST_LEVELS));
        let mut blocks: Vec<Vec<Basis>> = Vec::new();
        for basis in bases {
            let has_room = |block: &Vec<Basis>| {
                block.iter().map(|basis| basis.size).sum::<usize>() + basis.size <= most_functions
                    && (block.len() + 1) * n_scores <= MOST_CURVES
            };
            match blocks.last_mut().filter(|block| has_room(block)) {
                Some(block) => block.push(basis),
                None => blocks.push(vec![basis]),
            }
        }
        let steps = context.map(&blocks, |block| self.joint_step(block, context))?;
        let mut corrections: Vec<Correction> = steps.into_iter().flatten().collect();
        for ((correction, basis), (_, tables)) in
            corrections.iter_mut().zip(blocks.iter().flatten()).zip(curves)
        {
            basis.add_uncorrected_variance(tables, &mut correction.variances);
        }
        Ok(corrections)
    }

    /// Unknowns run through the functions of the first basis for each score in turn, and so on.
    fn joint_step(&self, bases: &[Basis], context: &Context) -> Result<Vec<Correction>> {
        let n_scores = self.in_sample.len();
        let mut starts = vec![0];
        bases.iter().for_each(|basis| starts.push(starts[starts.len() - 1] + n_scores * basis.size));
        let n_unknowns = starts[bases.len()];

        let mut hessian = self.hessian(bases, &starts, context)?;
        let diagonal = Vec::from_iter((0..n_unknowns).map(|at| hessian[(at, at)]));
        let ridge = (self.dispersion / self.prior_variance).max(1e-9 * sum(&diagonal));
        (0..n_unknowns).for_each(|at| hessian[(at, at)] += ridge);
        let singular = |_| Error::Invalid("the bands of the additive model are not finite".into());
        let factor = hessian.llt(Side::Lower).map_err(singular)?;

        let n_clusters = self.clusters.and_then(|all| all.iter().max()).map_or(0, |&last| last as usize + 1);
        let (mut gradient, mut by_cluster) =
            (Mat::<f64>::zeros(1, n_unknowns), Mat::<f64>::zeros(n_clusters, n_unknowns));
        for (basis, start) in bases.iter().zip(&starts) {
            for score in 0..n_scores {
                let first = start + score * basis.size;
                for (row, &bin) in basis.axis.codes.iter().enumerate() {
                    for (function, value) in basis.values[bin as usize] {
                        gradient[(0, first + function)] += value * self.in_sample[score][row].residual;
                        if let Some(clusters) = self.clusters {
                            by_cluster[(clusters[row] as usize, first + function)] +=
                                value * self.adjusted[score][row].residual;
                        }
                    }
                }
            }
        }

        context.map(bases.iter().zip(starts.windows(2)), |(basis, span)| {
            let contrasts = basis.contrasts(n_scores, span[0], n_unknowns);
            let influence = factor.solve(&contrasts);
            let (shifts, model_based) = (&gradient * &influence, contrasts.transpose() * &influence);
            let cluster_shifts = &by_cluster * &influence;
            let sandwich = cluster_shifts.transpose() * &cluster_shifts
                + influence.transpose() * &influence * (self.dispersion * ridge);
            let own_hessian = sum(&diagonal[span[0]..span[1]]);
            let dispersion = match n_clusters {
                0 => self.dispersion,
                _ => by_cluster.subcols(span[0], span[1] - span[0]).squared_norm_l2() / (own_hessian + ridge),
            }
            .max(self.target.least_dispersion);
            let mut correction = Correction { shifts: Vec::new(), variances: Vec::new() };
            for (score, rows) in self.in_sample.iter().enumerate() {
                let mut bins = vec![Sums::default(); basis.values.len()];
                sum_cells(rows, basis.axis.codes.iter().copied(), &mut bins);
                let row_hessian = (Sums::total(&bins).hessian / sum(&basis.axis.weights)).max(1.0);
                for ((values, sums), &is_pooled) in basis.values.iter().zip(bins).zip(&basis.is_pooled) {
                    let [(a, u), (b, v)] =
                        values.map(|(function, value)| (score * basis.size + function, value));
                    let form = |m: &Mat<f64>| {
                        (u * u * m[(a, a)] + 2.0 * u * v * m[(a, b)] + v * v * m[(b, b)]).max(0.0)
                    };
                    let (shift, variance) = if is_pooled {
                        // The level's own step. Several classes are shown about their mean.
                        let share = if n_scores > 1 { 1.0 - 1.0 / n_scores as f64 } else { 1.0 };
                        let inverse = 1.0 / (sums.hessian + ridge);
                        (share * sums.residual * inverse, share * share * dispersion * inverse)
                    } else {
                        // The sandwich rests on about 1 / `form(model_based)` rows, or events if rarer.
                        let trust = 1.0 / (1.0 + MODEL_BASED_ROWS * row_hessian * form(&model_based));
                        let trust = if n_clusters > 0 { trust } else { 0.0 };
                        let variance =
                            trust * form(&sandwich) + (1.0 - trust) * dispersion * form(&model_based);
                        (u * shifts[(0, a)] + v * shifts[(0, b)], variance)
                    };
                    correction.shifts.push(shift);
                    correction.variances.push(variance);
                }
            }
            Ok(correction)
        })
    }

    /// The lower triangle of the loss's Hessian in the unknowns.
    fn hessian(&self, bases: &[Basis], starts: &[usize], context: &Context) -> Result<Mat<f64>> {
        let mut hessian = Mat::zeros(starts[bases.len()], starts[bases.len()]);
        let pairs = Vec::from_iter((0..bases.len()).flat_map(|i| (0..=i).map(move |j| (i, j))));
        for (k, m) in (0..self.in_sample.len()).flat_map(|k| (0..=k).map(move |m| (k, m))) {
            let rows =
                self.in_sample[k].iter().zip(&self.in_sample[m]).zip(self.weights).zip(&self.target.values);
            let curvatures = Vec::from_iter(rows.map(|(((first, second), &weight), &class)| {
                let probability =
                    |score: usize, sums: &Sums| f64::from(class == score as f64) - sums.residual / weight;
                if k == m { first.hessian } else { -weight * probability(k, first) * probability(m, second) }
            }));
            let products = context.map(&pairs, |&(i, j)| Ok(bases[i].products(&bases[j], &curvatures)))?;
            for (&(i, j), products) in pairs.iter().zip(products) {
                let (down, across) = (bases[i].size, bases[j].size);
                for (k, m) in [(k, m), (m, k)] {
                    hessian
                        .submatrix_mut(starts[i] + k * down, starts[j] + m * across, down, across)
                        .copy_from(&products);
                }
            }
        }
        Ok(hessian)
    }
}

/// A linear spline on an ordered column, or an indicator for each level. Missing values have their own.
struct Basis<'a> {
    axis: &'a Axis,
    size: usize,
    /// For each bin, two functions and their values there, which add up to 1.
    values: Vec<[(usize, f64); 2]>,
    /// For each bin, whether it is one of the rare levels that share an indicator.
    is_pooled: Vec<bool>,
}

impl<'a> Basis<'a> {
    fn new(axis: &'a Axis, n_pieces: usize, most_levels: usize) -> Self {
        let (x, n_bins) = (&axis.positions, axis.n_bins());
        let (mut values, mut is_pooled) = (vec![[(0, 1.0), (0, 0.0)]; n_bins], vec![false; n_bins]);
        if x.len() > n_pieces + 1 {
            // Knots are at quantiles of the rows, so that sparse values share a piece.
            let piece_weight = sum(&axis.weights[..x.len()]) / n_pieces as f64;
            let (mut knots, mut below) = (vec![0], axis.weights[0]);
            for bin in 1..x.len() {
                let pieces_below = |weight: f64| ((weight / piece_weight + 1e-6) as usize).min(n_pieces - 1);
                let earlier = pieces_below(below);
                below += axis.weights[bin];
                if pieces_below(below) > earlier || bin + 1 == x.len() {
                    knots.push(bin);
                }
            }
            for (piece, (&low, &high)) in knots.iter().zip(&knots[1..]).enumerate() {
                for bin in low..=high {
                    let along = (x[bin] - x[low]) / (x[high] - x[low]);
                    values[bin] = [(piece, 1.0 - along), (piece + 1, along)];
                }
            }
            values[n_bins - 1][0].0 = knots.len();
            return Self { axis, size: knots.len() + 1, values, is_pooled };
        }
        let mut commonest = Vec::from_iter(0..n_bins);
        commonest.sort_by(|&a, &b| axis.weights[b].total_cmp(&axis.weights[a]));
        for (rank, bin) in commonest.into_iter().enumerate() {
            (values[bin][0].0, is_pooled[bin]) = (rank.min(most_levels), rank >= most_levels);
        }
        Self { axis, size: n_bins.min(most_levels + 1), values, is_pooled }
    }

    /// The weighted sums over the rows of each of these functions times each of `other`.
    fn products(&self, other: &Self, weights: &[f64]) -> Mat<f64> {
        let mut sums = vec![0.0; self.size * other.size];
        for ((&own, &theirs), weight) in self.axis.codes.iter().zip(&other.axis.codes).zip(weights) {
            for (a, u) in self.values[own as usize] {
                for (b, v) in other.values[theirs as usize] {
                    sums[a * other.size + b] += weight * u * v;
                }
            }
        }
        Mat::from_fn(self.size, other.size, |a, b| sums[a * other.size + b])
    }

    /// For each function, the sum over the bins of its value times the bin's weight and `factor`.
    fn totals(&self, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.size];
        for (bin, (values, weight)) in self.values.iter().zip(&self.axis.weights).enumerate() {
            values.iter().for_each(|&(function, value)| totals[function] += value * weight * factor(bin));
        }
        totals
    }

    /// A column for each of its unknowns, which begin at `start`: the unknown less the curve's mean
    /// over the rows, and with several scores less their mean.
    fn contrasts(&self, n_scores: usize, start: usize, n_unknowns: usize) -> Mat<f64> {
        let (totals, total) = (self.totals(|_| 1.0), sum(&self.axis.weights));
        let common = if n_scores > 1 { 1.0 / n_scores as f64 } else { 0.0 };
        let (size, n_own) = (self.size, n_scores * self.size);
        Mat::from_fn(n_unknowns, n_own, |unknown, of| {
            match unknown.checked_sub(start).filter(|&at| at < n_own) {
                Some(at) => {
                    (f64::from(at % size == of % size) - totals[at % size] / total)
                        * (f64::from(at / size == of / size) - common)
                }
                None => 0.0,
            }
        })
    }

    /// Adds the errors that the step cannot see. `tables` are the bags', each scores × bins.
    fn add_uncorrected_variance(&self, tables: &[&[f64]], variances: &mut [f64]) {
        let (n_bins, n_ordered, n_bags) = (self.values.len(), self.axis.positions.len(), tables.len() as f64);
        let totals = self.totals(|_| 1.0);
        for (score, variances) in variances.chunks_mut(n_bins).enumerate() {
            let curves = Vec::from_iter(tables.iter().map(|table| &table[score * n_bins..][..n_bins]));
            let mean =
                Vec::from_iter((0..n_bins).map(|bin| curves.iter().map(|c| c[bin]).sum::<f64>() / n_bags));
            for curve in curves {
                let sums = self.totals(|bin| curve[bin] - mean[bin]);
                for bin in 0..n_ordered {
                    let local_mean =
                        |&(at, value): &(usize, f64)| value * sums[at] / totals[at].max(f64::MIN_POSITIVE);
                    let smooth: f64 = self.values[bin].iter().map(local_mean).sum();
                    // Twice the variance, since the chosen smoothing leaves about as much squared bias.
                    variances[bin] +=
                        2.0 * (curve[bin] - mean[bin] - smooth).powi(2) * (n_bags - 1.0) / n_bags;
                }
            }
            for (bin, spread) in self.axis.spreads.iter().enumerate() {
                let rise = mean[(bin + 1).min(n_ordered - 1)] - mean[bin.saturating_sub(1)];
                variances[bin] += (rise * spread).powi(2);
            }
        }
    }
}
