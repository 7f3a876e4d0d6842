//! The search for pairs. A coarse histogram of the residuals screens all of them, and the marginal
//! likelihood of a surface then decides among the best.

use faer::linalg::solvers::{Llt, Solve};
use faer::{ColRef, Mat, Side};

use super::axis::Axis;
use super::basis::Basis;
use super::grid::Grid;
use super::knots::{Residuals, refined};
use super::prior::{Prior, Shape, side_shapes};
use super::smooth::Smooth;
use super::system::Square;
use crate::Result;
use crate::runtime::Context;
use crate::runtime::simd::sum;

/// The most groups of labels along one side of a surface.
const MOST_GROUPS: usize = 16;
/// A surface starts with about this many nodes.
const NODES: usize = 36;
/// Taken from a pair's log Bayes factor, because its knots and its scale were chosen to suit the residuals.
const MARGIN: f64 = 2.0;
/// A pair must also take away this share of the loss, however many rows prove it.
const LEAST_GAIN: f64 = 0.001;

/// One column in a few steps, with the shapes that screening tries along it.
pub struct Screen<'a> {
    grid: &'a Grid<'a>,
    codes: Vec<u8>,
    n_cells: usize,
    /// Each has a prior weight.
    shapes: Vec<(Shape, f64)>,
}

impl<'a> Screen<'a> {
    pub fn new(grid: &'a Grid<'a>, smooth: &Smooth) -> Self {
        let most = if grid.is_ordered() { 8 } else { MOST_GROUPS };
        let basis =
            Basis::new(vec![Axis::stepwise(grid, most, smooth.setting.least_rows)], smooth.target.weights);
        let weighted = |shapes: Vec<Shape>| {
            let weight = 1.0 / shapes.len() as f64;
            shapes.into_iter().map(move |shape| (shape, weight))
        };
        let shapes = side_shapes(&basis.axes[0], &basis.masses[0]).into_iter().flat_map(weighted).collect();
        let codes = grid.codes.iter().map(|&code| basis.axes[0].nodes[code as usize] as u8).collect();
        Self { grid, codes, n_cells: basis.size, shapes }
    }
}

/// The log of the mean likelihood ratio of the products of two columns' shapes, and the best product.
fn screen([first, second]: [&Screen; 2], smooth: &Smooth) -> (f64, [usize; 2]) {
    let (n_rows, across) = (smooth.target.n_rows(), second.n_cells);
    let mut statistics = vec![0.0; first.shapes.len() * second.shapes.len()];
    for (residuals, hessians) in smooth.at.residuals.chunks(n_rows).zip(smooth.at.hessians.chunks(n_rows)) {
        let mut cells = vec![[0.0; 2]; first.n_cells * across];
        for ((&a, &b), (g, h)) in first.codes.iter().zip(&second.codes).zip(residuals.iter().zip(hessians)) {
            let cell = &mut cells[usize::from(a) * across + usize::from(b)];
            *cell = [cell[0] + g, cell[1] + h];
        }
        let weigh = |[g, h]: [f64; 2], (cell, value): (&[f64; 2], &f64)| {
            [g + value * cell[0], h + value * value * cell[1]]
        };
        for ((shape, _), statistics) in
            first.shapes.iter().zip(statistics.chunks_mut(second.shapes.len().max(1)))
        {
            let line =
                (0..across).map(|b| cells[b..].iter().step_by(across).zip(shape).fold([0.0; 2], weigh));
            let line = Vec::from_iter(line);
            for ((shape, _), statistic) in second.shapes.iter().zip(statistics) {
                let [g, h] = line.iter().zip(shape).fold([0.0; 2], weigh);
                *statistic +=
                    0.5 * g * g / (smooth.dispersion * (h + 0.1 * smooth.dispersion / smooth.target.unit));
            }
        }
    }
    let place = |at: usize| [at / second.shapes.len(), at % second.shapes.len()];
    for (at, statistic) in statistics.iter_mut().enumerate() {
        *statistic += (first.shapes[place(at)[0]].1 * second.shapes[place(at)[1]].1).ln();
    }
    let Some((best, &top)) = statistics.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)) else {
        return (f64::NEG_INFINITY, [0, 0]);
    };
    (top + statistics.iter().map(|own| (own - top).exp()).sum::<f64>().ln(), place(best))
}

/// A surface, with the scale of its prior that suits the residuals.
struct Candidate<'a> {
    basis: Basis<'a>,
    prior: Prior,
    /// For each score, the factor of its penalised Hessian.
    factors: Vec<Llt<f64>>,
    /// For each score, the map of [`beyond_curves`].
    projections: Vec<Mat<f64>>,
    /// That of the rows on which the surface depends most, if it is larger than the model's.
    dispersion: f64,
    /// What the marginal likelihood charges for its flexibility.
    complexity: f64,
    /// The log of its Bayes factor, when it was last evaluated.
    evidence: f64,
}

impl<'a> Candidate<'a> {
    fn new(sides: [&Screen<'a>; 2], best: [usize; 2], smooth: &Smooth<'a>) -> Option<Self> {
        let (target, at, setting) = (smooth.target, &smooth.at, smooth.setting);
        let few = |grid: &'a Grid<'a>, most: usize| {
            let most = if grid.is_ordered() { most } else { MOST_GROUPS };
            Axis::new(grid, most.min(setting.params.max_interaction_bins), setting.least_rows)
        };
        let axes = [0, 1].map(|side| {
            let other = sides[1 - side];
            let axis = few(sides[side].grid, (NODES / few(other.grid, NODES.isqrt()).n_nodes).clamp(4, 12));
            let (shape, _) = other.shapes.get(best[1 - side])?;
            let factors = Vec::from_iter(other.codes.iter().map(|&code| shape[usize::from(code)]));
            let rows =
                Residuals { residuals: &at.residuals, hessians: &at.hessians, factors: Some(&factors) };
            let most = setting.params.max_interaction_bins.saturating_sub(axis.knots.len()).min(2);
            Some(refined(&axis, rows, smooth, most).unwrap_or(axis))
        });
        let basis = Basis::new(axes.into_iter().collect::<Option<_>>()?, target.weights);
        let prior = Prior::new(&basis, target.unit, None);
        Self::weighed(basis, prior, smooth)
    }

    fn weighed(basis: Basis<'a>, mut prior: Prior, smooth: &Smooth) -> Option<Self> {
        let (target, at) = (smooth.target, &smooth.at);
        let Square::Dense(precision) = &prior.precision else { return None };
        let whole =
            Vec::from_iter(at.hessians.chunks(target.n_rows()).map(|own| basis.products(&basis, own, None)));
        let ridge = smooth.dispersion / target.unit;
        let projections =
            whole.iter().map(|own| beyond_curves(&basis, own, ridge)).collect::<Option<Vec<_>>>()?;
        let hessians = Vec::from_iter(whole.iter().zip(&projections).map(|(whole, own)| whole * own));
        let each = at.residuals.chunks(target.n_rows()).zip(&projections);
        let gradients = Vec::from_iter(
            each.map(|(residuals, own)| own.transpose() * ColRef::from_slice(&basis.sums(residuals))),
        );
        let half_log_determinant =
            |factor: &Llt<f64>| factor.L().diagonal().column_vector().iter().map(|x| x.ln()).sum::<f64>();
        let of_prior = half_log_determinant(&precision.llt(Side::Lower).ok()?);
        let mut dispersion = smooth.dispersion;
        if !target.has_classes() {
            let sandwich = basis.products(&basis, &target.squares(&at.residuals), None);
            let (own, model) = (prior.forms(&sandwich), prior.forms(&whole[0]));
            dispersion = dispersion.max(target.inflation(smooth.degrees) * sum(&own) / sum(&model));
        }
        let noise = smooth.dispersion * target.n_scores() as f64 / (target.unit * sum(&at.hessians));
        let mut best: Option<(f64, f64, f64, Vec<Llt<f64>>)> = None;
        for scale in (0..6).map(|power| (100.0 * noise * 5f64.powi(power)).min(100.0)) {
            let ratio = dispersion / scale;
            let factor =
                |hessian: &Mat<f64>| (hessian + precision * faer::Scale(ratio)).llt(Side::Lower).ok();
            let Some(factors) = hessians.iter().map(factor).collect::<Option<Vec<_>>>() else { break };
            let of_score = |own| half_log_determinant(own) - of_prior - 0.5 * basis.size as f64 * ratio.ln();
            let complexity: f64 = factors.iter().map(of_score).sum();
            let gain: f64 = factors.iter().zip(&gradients).map(|(own, g)| g.transpose() * own.solve(g)).sum();
            let evidence = 0.5 * gain / dispersion - complexity;
            if best.as_ref().is_some_and(|best| evidence <= best.0) {
                break;
            }
            best = Some((evidence, complexity, scale, factors));
        }
        let (evidence, complexity, scale, factors) = best?;
        prior.scale(scale);
        Some(Self { basis, prior, factors, projections, dispersion, complexity, evidence })
    }

    /// Renews the evidence, and returns the coefficients that fit `residuals` in each score.
    fn evaluate(&mut self, residuals: &[f64], smooth: &Smooth) -> Vec<Vec<f64>> {
        self.evidence = -self.complexity;
        let of_score = |((factor, projection), residuals): ((&Llt<f64>, &Mat<f64>), &[f64])| {
            let gradient = projection.transpose() * ColRef::from_slice(&self.basis.sums(residuals));
            let coefficients = factor.solve(&gradient);
            self.evidence += 0.5 * (gradient.transpose() * &coefficients) / self.dispersion;
            (projection * coefficients).iter().copied().collect()
        };
        let scores = self.factors.iter().zip(&self.projections);
        scores.zip(residuals.chunks(smooth.target.n_rows())).map(of_score).collect()
    }
}

/// The map that takes from a surface what the curves of its two columns can fit. Where the columns are
/// correlated that is much of it, and its evidence would otherwise be understated.
fn beyond_curves(basis: &Basis, hessian: &Mat<f64>, ridge: f64) -> Option<Mat<f64>> {
    let (down, across) = (basis.axes[0].n_nodes, basis.axes[1].n_nodes);
    let is_on = |at: usize, node: usize| node == at / across || node == down + at % across;
    let curves = Mat::from_fn(basis.size, down + across, |at, node| f64::from(is_on(at, node)));
    let shared = curves.transpose() * hessian;
    let own = &shared * &curves + Mat::<f64>::identity(down + across, down + across) * faer::Scale(ridge);
    Some(Mat::<f64>::identity(basis.size, basis.size) - curves * own.llt(Side::Lower).ok()?.solve(shared))
}

/// Adds a pair whatever its evidence, unless one of its columns is constant.
pub fn add_given<'a>(smooth: &mut Smooth<'a>, grids: [&'a Grid<'a>; 2]) {
    let [first, second] = grids.map(|grid| Screen::new(grid, smooth));
    let (_, best) = screen([&first, &second], smooth);
    if let Some(Candidate { basis, prior, .. }) = Candidate::new([&first, &second], best, smooth) {
        smooth.add(basis, prior);
    }
}

/// Adds up to `most` further pairs of `sides`, and returns how many.
pub fn add_found<'a>(
    smooth: &mut Smooth<'a>,
    sides: &[Screen<'a>],
    most: usize,
    context: &Context,
) -> Result<usize> {
    let known = Vec::from_iter(smooth.bases.iter().map(Basis::columns).filter(|columns| columns.len() == 2));
    let all = (0..sides.len()).flat_map(|b| (0..b).map(move |a| [&sides[a], &sides[b]]));
    let open = Vec::from_iter(all.filter(|pair| !known.contains(&pair.map(|side| side.grid.index).into())));
    let screened = context.map(open.chunks(8), |pairs| {
        Ok(Vec::from_iter(pairs.iter().map(|&pair| (screen(pair, smooth), pair))))
    })?;
    let mut screened = Vec::from_iter(screened.into_iter().flatten());
    screened.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
    // The fewer the rows, the more candidates cost little.
    screened.truncate((150_000 / smooth.scores.len()).min(64).max(2 * most));
    // The odds against one more pair, if every number of pairs is equally likely beforehand.
    let least_gain = LEAST_GAIN * smooth.expected_loss();
    let threshold = |n_added: usize| {
        let ratio = (open.len() - n_added) as f64 / (known.len() + n_added + 1) as f64;
        (MARGIN + ratio.max(1.0).ln()).max(least_gain)
    };
    screened.retain(|((evidence, _), _)| *evidence > 0.0);
    let candidates = context.map(screened, |((_, best), pair)| Ok(Candidate::new(pair, best, smooth)))?;
    let mut candidates = Vec::from_iter(candidates.into_iter().flatten());

    // Each pair that joins is taken out of the residuals, so that a near copy of it does not follow.
    let (mut residuals, n_rows, mut n_added) = (smooth.at.residuals.clone(), smooth.target.n_rows(), 0);
    while n_added < most {
        context.check()?;
        candidates.sort_by(|a, b| a.evidence.total_cmp(&b.evidence));
        let Some(mut best) = candidates.pop().filter(|best| best.evidence > threshold(n_added)) else {
            break;
        };
        let fitted = best.evaluate(&residuals, smooth);
        if best.evidence <= threshold(n_added) {
            continue;
        }
        if candidates.last().is_some_and(|next| next.evidence > best.evidence) {
            candidates.push(best);
            continue;
        }
        for ((own, residuals), hessians) in
            fitted.iter().zip(residuals.chunks_mut(n_rows)).zip(smooth.at.hessians.chunks(n_rows))
        {
            let mut scores = vec![0.0; n_rows];
            best.basis.add_scores(own, 0..n_rows, &mut scores);
            residuals.iter_mut().zip(hessians).zip(scores).for_each(|((g, h), score)| *g -= h * score);
        }
        smooth.add(best.basis, best.prior);
        n_added += 1;
    }
    Ok(n_added)
}
