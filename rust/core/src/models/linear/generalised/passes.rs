//! The sums of each [`Task`], over rows in memory.

use faer::{Mat, MatRef};

use super::block::{Evaluation, PerRow, margins};
use super::objective::{RowsInMemory, Sums, Task};
use crate::data::Rows;
use crate::family::{Family, Likelihood, TargetTotals, residual};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products, QuadraticForms};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, vectorised};
use crate::{Result, ensure};

/// A number of events is whole if it is this near a whole number, so that shares may have been rounded.
const WHOLE_WITHIN: f64 = 1e-6;
const TOTALS_ROWS: usize = 1 << 15;

pub struct Passes<'a> {
    design: Design<'a>,
    rows: RowsInMemory<'a>,
}

/// One pass, at some parameters.
struct Pass<'a> {
    design: &'a Design<'a>,
    observed: RowsInMemory<'a>,
    likelihood: Likelihood,
    parameters: &'a [f64],
    rows: &'a Rows<'a>,
    context: &'a Context,
}

/// A block's rows. Their scores include the offsets.
struct Scored {
    scores: Vec<PerRow>,
    targets: Vec<f64>,
    weights: PerRow,
}

impl<'a> Passes<'a> {
    pub fn new(rows: RowsInMemory<'a>, origin: Vec<f64>, basis: Option<Mat<f64>>) -> Result<Self> {
        let is_by_row = |values: Option<&[f64]>| values.is_none_or(|each| each.len() == rows.sample.n_rows());
        ensure!(
            is_by_row(rows.offsets) && is_by_row(rows.trials),
            "offsets and trials need a value for each row"
        );
        let mut design = Design::new(rows.sample.table, None, origin)?;
        if let Some(basis) = basis {
            design = design.in_basis(basis);
        }
        Ok(Self { design, rows })
    }

    pub fn n_rows(&self) -> usize {
        self.rows.sample.n_rows()
    }

    pub fn ensure_room(&self, likelihood: Likelihood, context: &Context) -> Result<()> {
        self.design.ensure_room(self.n_rows(), likelihood.n_scores(), context)
    }

    pub fn run(
        &self,
        task: &Task,
        likelihood: Likelihood,
        parameters: &[f64],
        rows: &Rows,
        context: &Context,
    ) -> Result<Sums> {
        let pass = Pass { design: &self.design, observed: self.rows, likelihood, parameters, rows, context };
        match task {
            Task::Totals => pass.totals(),
            Task::Derivatives { with_hessian, watched_step } => {
                pass.derivatives(*with_hessian, watched_step.as_deref(), &|block| pass.score(block))
            }
            Task::Projection { score } => {
                let squared = Pass { likelihood: Likelihood::Single(Family::GAUSSIAN), ..pass };
                squared.derivatives(true, None, &|block| {
                    let targets = vec![*score; block.rows().len()];
                    Scored { scores: vec![[0.0; BLOCK_ROWS]], targets, ..squared.score(block) }
                })
            }
            Task::FirthGradient { covariance_factor } => {
                let n = parameters.len();
                pass.firth_gradient(MatRef::from_column_major_slice(
                    covariance_factor,
                    covariance_factor.len() / n,
                    n,
                ))
            }
            Task::MeansAtEdge { within } => pass.by_row(|family, _, y, score, _| {
                [f64::from(
                    family.reachable_ends().contains(&y) && (family.link().mean(score) - y).abs() < *within,
                )]
            }),
            Task::Residuals => pass.residuals(),
            Task::NullModel { precision, weights_are_copies } => {
                pass.null_model(*precision, *weights_are_copies)
            }
            Task::Cells { key, share } => pass.cells(key, *share),
            Task::ShapeDerivatives => pass.shape_derivatives(),
            Task::Extents => pass.extents(),
        }
    }
}

impl Pass<'_> {
    fn scores(&self, block: &Block, parameters: &[f64]) -> Vec<PerRow> {
        let mut scores = vec![[0.0; BLOCK_ROWS]; self.likelihood.n_scores()];
        for (coefficients, scores) in parameters.chunks(self.design.width()).zip(&mut scores) {
            block.scores(coefficients, scores);
        }
        scores
    }

    fn score(&self, block: &Block) -> Scored {
        let (rows, mut scores) = (block.rows(), self.scores(block, self.parameters));
        if let Some(offsets) = self.observed.offsets {
            (0..rows.len()).for_each(|i| scores[0][i] += offsets[rows.get(i)]);
        }
        let targets = rows.take(self.observed.sample.target);
        let mut weights = [0.0; BLOCK_ROWS];
        self.observed.sample.weights.read(rows, &mut weights);
        Scored { scores, targets, weights }
    }

    fn evaluate(&self, Scored { scores, targets, weights }: Scored) -> (Evaluation, Vec<f64>, PerRow) {
        (Evaluation::new(self.likelihood, scores, &targets, &weights), targets, weights)
    }

    fn add_sums(&self, block: &Block, factors: &[PerRow], sums: &mut [f64]) {
        for (factors, sums) in factors.iter().zip(sums.chunks_mut(self.design.width())) {
            block.add_sums(factors, sums);
        }
    }

    fn by_block(&self, n_sums: usize, add: &(dyn Fn(&mut Sums, &Block) + Sync)) -> Result<Sums> {
        let start = || Sums::of(vec![0.0; n_sums]);
        self.design.pass(self.rows, self.context, start, |sums, block| add(sums, block), Sums::merge)
    }

    /// Sums the `terms` of each row, given its family, position, target, score and weight. With several
    /// classes there are none, and the first sum is the deviance.
    fn by_row<const N: usize>(
        &self,
        terms: impl Fn(Family, usize, f64, f64, f64) -> [f64; N] + Sync,
    ) -> Result<Sums> {
        self.by_block(N, &|sums, block| match (self.likelihood, self.score(block)) {
            (Likelihood::Single(family), Scored { scores, targets, weights }) => {
                for (i, &y) in targets.iter().enumerate() {
                    add_scaled(
                        &mut sums.added,
                        1.0,
                        &terms(family, block.rows().get(i), y, scores[0][i], weights[i]),
                    );
                }
            }
            (Likelihood::Multinomial(_), scored) => sums.added[0] += 2.0 * self.evaluate(scored).0.loss,
        })
    }

    /// As [`super::measures::Totals::new`] reads them.
    fn totals(&self) -> Result<Sums> {
        let RowsInMemory { sample, offsets, trials } = self.observed;
        let is_fraction = |x: f64, within: f64| f64::from((x - (x + 0.5) as i64 as f64).abs() > within);
        let part = |rows: std::ops::Range<usize>| {
            let (mut target, mut counts) = (TargetTotals::default(), [0.0; 7]);
            let mut classes = vec![0.0; self.likelihood.n_outputs()];
            for row in rows {
                let (y, weight, n) =
                    (sample.target[row], sample.weights.get(row), trials.map_or(1.0, |n| n[row]));
                target.add(weight, TargetTotals::of_row(y, offsets.map(|offsets| offsets[row])));
                let flags = [weight != n, n != 1.0, offsets.is_some()].map(f64::from);
                let fractions = [is_fraction(y, 0.0), is_fraction(weight * y, WHOLE_WITHIN)];
                let own = [1.0, weight / n, flags[0], flags[1], flags[2], fractions[0], fractions[1]];
                add_scaled(&mut counts, 1.0, &own);
                if classes.len() > 1 {
                    classes[y as usize] += weight;
                }
            }
            let TargetTotals { weight, target, size, offset, exposure } = target;
            Ok(Sums::of([&[weight, target, size, offset, exposure][..], &counts, &classes].concat()))
        };
        self.context.reduce(0..sample.n_rows(), TOTALS_ROWS, &part, &|mut sums, more| {
            sums.merge(more);
            sums
        })
    }

    /// As [`super::objective::Derivatives`] reads them.
    fn derivatives(
        &self,
        with_hessian: bool,
        watched_step: Option<&[f64]>,
        score: &(dyn Fn(&Block) -> Scored + Sync),
    ) -> Result<Sums> {
        let m = self.likelihood.n_scores();
        let n_blocks = if with_hessian { m * (m + 1) / 2 } else { 0 };
        let add = |(sums, products): &mut (Sums, Vec<Products>), block: &mut Block| {
            let (found, targets, weights) = self.evaluate(score(block));
            add_scaled(&mut sums.added, 1.0, &[found.loss, found.scale(self.likelihood)]);
            self.add_sums(block, &found.slopes, &mut sums.added[2..]);
            if let Some(step) = watched_step {
                let margins = margins(self.likelihood, &self.scores(block, step), &targets);
                sums.greatest.iter_mut().zip(margins).for_each(|(most, margin)| *most = most.max(margin));
            }
            for (k, curvatures) in found.curvatures.iter().enumerate().filter(|_| with_hessian) {
                let products = &mut products[k * (k + 1) / 2..];
                for (other, products) in found.fitted[..k].iter().zip(&mut *products) {
                    let across: PerRow = std::array::from_fn(|i| -weights[i] * found.fitted[k][i] * other[i]);
                    block.add_products(Some(&across), products);
                }
                block.add_products(Some(curvatures), &mut products[k]);
            }
        };
        let start = || {
            let sums = Sums { greatest: vec![0.0; 2], ..Sums::of(vec![0.0; 2 + self.parameters.len()]) };
            (sums, (0..n_blocks).map(|_| self.design.products()).collect())
        };
        let (mut sums, products) =
            self.design.pass(self.rows, self.context, start, add, |(sums, products), other| {
                sums.merge(other.0);
                products.iter_mut().zip(other.1).for_each(|(block, added)| block.merge(added));
            })?;
        for lower in products.into_iter().map(|block| self.design.lower_triangle(block)) {
            (0..lower.ncols()).for_each(|j| sums.added.extend(&lower.col_as_slice(j)[j..]));
        }
        Ok(sums)
    }

    /// The gradient of ½ ln det(Hessian), given the F with F'F = Hessian⁻¹.
    fn firth_gradient(&self, covariance_factor: MatRef<f64>) -> Result<Sums> {
        let m = self.likelihood.n_scores();
        let forms = QuadraticForms::new(self.design, covariance_factor, self.context)?;
        self.by_block(self.parameters.len(), &|sums, block| {
            let (found, _, weights) = self.evaluate(self.score(block));
            let mut factors = vec![[0.0; BLOCK_ROWS]; m];
            let (mut spread, mut slopes) = (vec![0.0; m * m], vec![0.0; m]);
            vectorised(
                #[inline(always)]
                || {
                    for (i, forms) in forms.of(block).chunks(m * (m + 1) / 2).enumerate() {
                        for k in 0..m {
                            for l in 0..=k {
                                spread[k * m + l] = forms[k * (k + 1) / 2 + l];
                                spread[l * m + k] = spread[k * m + l];
                            }
                        }
                        found.curvature_slopes(self.likelihood, i, &spread, &mut slopes);
                        (0..m).for_each(|k| factors[k][i] = 0.5 * weights[i] * slopes[k]);
                    }
                },
            );
            self.add_sums(block, &factors, &mut sums.added);
        })
    }

    /// The deviance, and Pearson's statistic.
    fn residuals(&self) -> Result<Sums> {
        self.by_row(|family, _, y, score, weight| {
            let mean = family.link().at(score).0;
            [weight * family.deviance(y, mean), weight * (residual(y, mean).powi(2) / family.variance(mean))]
        })
    }

    /// The deviance, and the log-likelihood of a perfect fit at a dispersion of 1 / `precision`.
    fn null_model(&self, precision: f64, weights_are_copies: bool) -> Result<Sums> {
        self.by_row(|family, row, y, score, weight| {
            let trials = self.observed.trials.map_or(1.0, |trials| trials[row]);
            let (copies, own) = if weights_are_copies { (weight / trials, trials) } else { (1.0, weight) };
            let deviance = family.deviance(y, family.link().at(score).0);
            [weight * deviance, copies * family.saturated_log_likelihood(y, own * precision)]
        })
    }

    /// The weight, and the sums of [`Family::shape_derivatives`].
    fn shape_derivatives(&self) -> Result<Sums> {
        let derivatives = self.likelihood.family().map(Family::shape_derivatives);
        self.by_row(|family, _, y, score, weight| {
            let [slope, curvature] =
                derivatives.as_ref().map_or([0.0; 2], |of| of(y, family.link().mean(score)));
            [weight, weight * slope, weight * curvature]
        })
    }

    /// The squared gradients of the rows, summed as they are and over their weights. Each row in that
    /// `share` of the distinct rows of X is listed: a hash of its score at `key`, its target and its gradient.
    fn cells(&self, key: &[f64], share: f64) -> Result<Sums> {
        self.by_block(2, &|sums, block| {
            let ((found, targets, weights), keys) =
                (self.evaluate(self.score(block)), self.scores(block, key));
            for (i, &target) in targets.iter().enumerate() {
                let gradient = found.slopes.iter().map(|slopes| slopes[i]);
                let over_weight: f64 = gradient.clone().map(|slope| slope / weights[i] * slope).sum();
                add_scaled(&mut sums.added, 1.0, &[weights[i] * over_weight, over_weight]);
                let offset = self.observed.offsets.map_or(0.0, |offsets| offsets[block.rows().get(i)]);
                let hash = uniform_hash(keys[0][i] + offset);
                if hash < share {
                    sums.listed.extend([hash, target].into_iter().chain(gradient));
                }
            }
        })
    }

    /// For each term and each class: minus its least value, and its greatest. A family has three classes:
    /// the low and the high of [`Family::unreachable_targets`], and all other targets.
    fn extents(&self) -> Result<Sums> {
        let (sample, ends) =
            (self.observed.sample, self.likelihood.family().map(Family::unreachable_targets));
        let class_of =
            |y: f64| ends.map_or(y as usize, |ends| ends.iter().position(|&end| end == y).unwrap_or(2));
        let by_term = self.context.map(sample.table.columns(), |column| {
            let mut extents = vec![[f64::NEG_INFINITY; 2]; self.likelihood.n_outputs().max(3)];
            for (&cell, &y) in column.values().iter().zip(sample.target) {
                let [below, above] = &mut extents[class_of(y)];
                (*below, *above) = (below.max(-cell), above.max(cell));
            }
            Ok(extents.into_flattened())
        })?;
        Ok(Sums { greatest: by_term.concat(), ..Sums::of([0.0]) })
    }
}

/// From 0 to 1. The last bits of `value` do not count, since they may depend on the order of a sum.
fn uniform_hash(value: f64) -> f64 {
    let mixed = (value.to_bits() >> 12).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 11) as f64 / (1u64 << 53) as f64
}
