//! What one more rule would gain, in the quadratic approximation of the loss, and what it must gain.
//!
//! The gain allows for refitting every other rule: a feature counts only by its part that is orthogonal to
//! theirs. Its cost is the gain that chance would give the best of all rules like it. That is measured with
//! the residuals of the rule's own rows, so that neither an outlier nor a noisy region earns a rule.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::pattern::Pattern;
use super::problem::Problem;
use super::ridge::{BLOCK_ROWS, Ridge, combine, scale_rows};
use super::scales::Scales;
use super::sums::{Layout, Quad, RowTerms, add_quads, count, dot_quads};
use crate::Result;
use crate::runtime::chunks;
use crate::runtime::simd::{add_scaled, vectorised};

#[derive(Debug, Clone)]
pub struct Candidate {
    pub pattern: Pattern,
    pub gain: f64,
    pub cost: f64,
}

impl Candidate {
    pub fn net(&self) -> f64 {
        self.gain - self.cost
    }
}

/// The best constant and slope of one score.
#[derive(Clone, Copy)]
struct Solution {
    constant: f64,
    slope: f64,
    gain: f64,
    degrees_of_freedom: f64,
}

/// The model with a place open for one rule.
pub struct Vacancy<'a> {
    pub problem: &'a Problem<'a>,
    pub terms: RowTerms,
    pub scales: Scales,
    /// The columns that are worth a look.
    pub columns: Vec<usize>,
    width: usize,
    /// The moments of all rows, for each score.
    totals: Vec<Quad>,
}

impl<'a> Vacancy<'a> {
    /// The features `dropped` make way, and the others are refitted.
    pub fn new(problem: &'a Problem<'a>, fit: &Ridge, dropped: Range<usize>, scales: Scales) -> Result<Self> {
        let (target, features, context) = (problem.target, &fit.features[..], problem.context);
        let (n_rows, n_scores, n_features) = (target.n_rows(), target.n_scores(), features.len());
        let kept = Vec::from_iter((0..n_features).filter(|j| !dropped.contains(j)));
        let width = kept.len().div_ceil(4);
        let mut moments = vec![Quad::default(); n_rows * n_scores];
        let mut projections = vec![Quad::default(); n_rows * n_scores * width];
        let (mut totals, descent) = (vec![Quad::default(); n_scores], fit.descent(&fit.at.residuals));
        for (score, (residuals, hessians)) in fit.at.by_score(n_rows).enumerate() {
            let information = fit.information(score, &kept, context)?;
            let mut pull = descent[score * n_features..][..n_features].to_vec();
            for j in dropped.clone() {
                add_scaled(&mut pull, features[j].coefficients[score], fit.grams[score].col_as_slice(j));
            }
            let mut step = information.solve(&pull);
            dropped.clone().for_each(|j| step[j] = -features[j].coefficients[score]);
            for (row, change) in combine(features, &step).into_iter().enumerate() {
                let (count, residual, hessian) = (target.counts[row], residuals[row], hessians[row]);
                let own = Quad([
                    count,
                    problem.params.repeats * residual * residual / count,
                    hessian,
                    residual - hessian * change,
                ]);
                (moments[row * n_scores + score], totals[score]) = (own, totals[score].plus(1.0, own));
            }
            let factor = information.covariance_factor(n_features, context)?;
            let mut block = Mat::zeros(BLOCK_ROWS.min(n_rows), n_features);
            let mut product = Mat::<f64>::zeros(4 * width, block.nrows());
            for rows in chunks(0..n_rows, BLOCK_ROWS) {
                context.check()?;
                scale_rows(features, rows.clone(), &hessians[rows.clone()], &mut block);
                let out = product.submatrix_mut(0, 0, factor.nrows(), rows.len());
                matmul(out, Accum::Replace, &factor, block.subrows(0, rows.len()).transpose(), 1.0, Par::Seq);
                for (at, row) in rows.enumerate() {
                    let quads = projections[(row * n_scores + score) * width..].iter_mut();
                    quads.zip(product.col_as_slice(at).as_chunks().0).for_each(|(quad, &four)| quad.0 = four);
                }
            }
        }
        let terms = RowTerms { moments, projections };
        Ok(Self { problem, terms, scales, columns: problem.usable.clone(), width, totals })
    }

    pub fn layout(&self, has_line: bool, is_exact: bool) -> Layout {
        Layout { n_scores: self.totals.len(), width: if is_exact { self.width } else { 0 }, has_line }
    }

    /// The least cost of this many choices.
    #[inline(always)]
    pub fn least_cost(&self, choices: f64) -> f64 {
        self.scales.cost(choices, 0.0, 0.0)
    }

    /// Whether one net gain exceeds another by more than rounding, so that ties go to the first.
    #[inline(always)]
    pub fn is_above(&self, net: f64, other: f64) -> bool {
        net - 1e-7 * (net.abs() + self.scales.dispersion) > other
    }

    #[inline(always)]
    fn solve(&self, layout: Layout, sums: &[Quad], score: usize) -> Solution {
        let (penalty, [n, _, hessian, residual]) = (self.scales.penalty, sums[score].0);
        let flat = layout.projection(sums, 0, score);
        let a = (hessian - dot_quads(flat, flat)).max(0.0) + penalty;
        if !layout.has_line {
            let (constant, degrees_of_freedom) = (residual / a, 1.0 - penalty / a);
            return Solution { constant, slope: 0.0, gain: constant * residual, degrees_of_freedom };
        }
        let [first, second] = [1, 2].map(|power| sums[layout.moments(power).start + score].0);
        let (sloped, mean, square) = (layout.projection(sums, 1, score), first[0] / n, second[0] / n);
        let b = first[2] - dot_quads(flat, sloped) + penalty * mean;
        let c = second[2] - dot_quads(sloped, sloped) + penalty * square;
        let determinant = a * c - b * b;
        // A line that hardly varies is lost in rounding.
        let is_distinct = square - mean * mean > 1e-9 * square && determinant > 1e-11 * a * second[2];
        let inverse = if is_distinct { 1.0 / determinant } else { f64::NAN };
        let (constant, slope) =
            ((c * residual - b * first[3]) * inverse, (a * first[3] - b * residual) * inverse);
        let degrees_of_freedom = 2.0 - penalty * (c - 2.0 * b * mean + a * square) * inverse;
        Solution { constant, slope, gain: constant * residual + slope * first[3], degrees_of_freedom }
    }

    /// Of a rule on the rows with these sums. It is NaN for a line that does not vary there.
    #[inline(always)]
    pub fn gain(&self, layout: Layout, sums: &[Quad]) -> f64 {
        let mut gain = 0.0;
        for score in 0..layout.n_scores {
            gain += self.solve(layout, sums, score).gain;
        }
        0.5 * self.scales.gain_share * gain
    }

    /// With the dispersion of the rule's centred feature, which needs no pass over the rows.
    #[inline(always)]
    pub fn cost(&self, layout: Layout, sums: &[Quad], choices: f64) -> f64 {
        let (mut variance, mut information, mut degrees_of_freedom) = (0.0, 0.0, 0.0);
        for (score, total) in self.totals.iter().enumerate() {
            let Solution { constant: a, slope: b, degrees_of_freedom: own, .. } =
                self.solve(layout, sums, score);
            let moment =
                |power: usize| sums[layout.moments(if layout.has_line { power } else { 0 }).start + score];
            let linear = Quad::default().plus(a, moment(0)).plus(b, moment(1));
            let square =
                Quad::default().plus(a * a, moment(0)).plus(2.0 * a * b, moment(1)).plus(b * b, moment(2));
            let mean = linear.0[2] / total.0[2];
            let centred = square.plus(-2.0 * mean, linear).plus(mean * mean, *total);
            variance += centred.0[1];
            information += centred.0[2];
            degrees_of_freedom += own;
        }
        self.scales.cost(choices, degrees_of_freedom, variance / information)
    }

    fn sums(&self, pattern: &Pattern) -> (Layout, Vec<u32>, Vec<f64>, Vec<Quad>) {
        let (layout, rows) = (self.layout(pattern.ramp.is_some(), true), pattern.rows(self.problem.columns));
        let positions = pattern.positions(self.problem.columns, &rows);
        let sums = self.terms.histogram(layout, (&rows, &positions), 1, |_| 0);
        (layout, rows, positions, sums)
    }

    /// None for a pattern that adds nothing, or has too few rows.
    pub fn assess(&self, pattern: Pattern) -> Option<Candidate> {
        let (layout, _, _, sums) = (pattern.n_features() > 0).then(|| self.sums(&pattern))?;
        let (gain, cost) =
            (self.gain(layout, &sums), self.cost(layout, &sums, self.problem.choices(&pattern)));
        (count(&sums) >= self.problem.least_rows && gain.is_finite()).then_some(Candidate {
            pattern,
            gain,
            cost,
        })
    }

    /// As [`Self::assess`], with the dispersion of the part of the rule that no other has. A rule that
    /// differs from another only in an outlier then has that outlier's square for its dispersion.
    pub fn verify(&self, pattern: Pattern) -> Option<Candidate> {
        let (layout, rows, positions, sums) = self.sums(&pattern);
        let gain = self.gain(layout, &sums);
        if !(gain.is_finite() && self.problem.has_support(&pattern, &rows, &positions)) {
            return None;
        }
        let (mut weighted, mut degrees_of_freedom) = (Quad::default(), 0.0);
        for score in 0..layout.n_scores {
            let Solution { constant, slope, degrees_of_freedom: own, .. } = self.solve(layout, &sums, score);
            degrees_of_freedom += own;
            let mut effects = vec![0.0; self.problem.target.n_rows()];
            for (at, &row) in rows.iter().enumerate() {
                effects[row as usize] = constant + positions.get(at).map_or(0.0, |position| slope * position);
            }
            let mut spanned = vec![Quad::default(); self.width];
            for (power, scale) in
                [constant, slope].into_iter().enumerate().take(1 + usize::from(layout.has_line))
            {
                add_quads(&mut spanned, scale, layout.projection(&sums, power, score));
            }
            weighted = vectorised!(|| {
                let mut weighted = weighted;
                for (row, effect) in effects.iter().enumerate() {
                    let at = row * layout.n_scores + score;
                    let (moments, projection) =
                        (self.terms.moments[at], &self.terms.projections[at * self.width..]);
                    let unique = effect - dot_quads(&spanned, projection) / moments.0[2];
                    weighted = weighted.plus(unique * unique, moments);
                }
                weighted
            });
        }
        let cost = self.scales.cost(
            self.problem.choices(&pattern),
            degrees_of_freedom,
            weighted.0[1] / weighted.0[2],
        );
        Some(Candidate { pattern, gain, cost })
    }
}
