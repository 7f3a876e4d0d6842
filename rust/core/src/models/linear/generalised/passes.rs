//! The sums of each [`Task`], over rows in memory.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::block::{Evaluation, PerRow, margins};
use super::objective::{RowsInMemory, Sums, Task, cells};
use crate::data::Rows;
use crate::family::elementary::exp;
use crate::family::{Family, Likelihood};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products, QuadraticForms};
use crate::linalg::factor::absorbed::other_places;
use crate::runtime::simd::{add_scaled, dot, sum, sum_pairs, vectorised};
use crate::runtime::{Context, chunks};
use crate::{Result, ensure};

/// A number of events is whole if it is this near a whole number, so that shares may have been rounded.
const WHOLE_WITHIN: f64 = 1e-6;
const TOTALS_ROWS: usize = 1 << 15;

pub struct Passes<'a> {
    design: Design<'a>,
    rows: RowsInMemory<'a>,
    /// As in [`super::Objective::absorb`].
    pub absorbed: Option<Range<usize>>,
}

/// One pass, at some parameters.
struct Pass<'a> {
    design: &'a Design<'a>,
    observed: RowsInMemory<'a>,
    absorbed: Option<&'a Range<usize>>,
    likelihood: Likelihood,
    parameters: &'a [f64],
    rows: &'a Rows<'a>,
    context: &'a Context,
}

/// A block's rows. Their scores include the offsets.
struct Scored {
    scores: Vec<PerRow>,
    targets: Vec<f64>,
    weights: Box<PerRow>,
}

impl Scored {
    /// The weighted sums of [`Family::residual_squares`].
    fn residual_squares(&self, family: Family) -> [f64; 2] {
        let (mut deviances, mut pearsons) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        family.residual_squares(
            &self.scores[0][..self.targets.len()],
            &self.targets,
            [&mut deviances, &mut pearsons],
        );
        [dot(&deviances, &self.weights[..]), dot(&pearsons, &self.weights[..])]
    }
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
        Ok(Self { design, rows, absorbed: None })
    }

    pub fn n_rows(&self) -> usize {
        self.rows.sample.n_rows()
    }

    pub fn ensure_room(&self, likelihood: Likelihood, context: &Context) -> Result<()> {
        match self.absorbed {
            Some(_) => Ok(()),
            None => self.design.ensure_room(self.n_rows(), likelihood.n_scores(), context),
        }
    }

    pub fn run(
        &self,
        task: &Task,
        likelihood: Likelihood,
        parameters: &[f64],
        rows: &Rows,
        context: &Context,
    ) -> Result<Sums> {
        let (design, observed, absorbed) = (&self.design, self.rows, self.absorbed.as_ref());
        let pass = Pass { design, observed, absorbed, likelihood, parameters, rows, context };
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
            Task::FirthGradient { covariance_factor: cells, diagonal } => {
                let n = parameters.len();
                pass.firth_gradient(
                    MatRef::from_column_major_slice(cells, cells.len() / n, n),
                    diagonal.as_deref(),
                )
            }
            Task::MeansAtEdge { within } => pass.by_row(|family, y, score, _| {
                [f64::from(
                    family.reachable_ends().contains(&y) && (family.link().mean(score) - y).abs() < *within,
                )]
            }),
            Task::Loss => {
                pass.by_block(1, &|sums, block| sums.added[0] += pass.evaluate(pass.score(block)).0.loss)
            }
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
        let mut weights = Box::new([1.0; BLOCK_ROWS]);
        weights[rows.len()..].fill(0.0);
        if self.observed.sample.weights.0.is_some() {
            self.observed.sample.weights.read(rows, &mut weights[..]);
        }
        Scored { scores, targets, weights }
    }

    fn evaluate(&self, Scored { scores, targets, weights }: Scored) -> (Evaluation, Vec<f64>, Box<PerRow>) {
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

    /// Sums the `terms` of each block of a family's rows. With several classes, the first sum is the deviance.
    fn by_family<const N: usize>(
        &self,
        terms: impl Fn(Family, Rows, &Scored) -> [f64; N] + Sync,
    ) -> Result<Sums> {
        self.by_block(N, &|sums, block| match (self.likelihood, self.score(block)) {
            (Likelihood::Single(family), scored) => {
                add_scaled(&mut sums.added, 1.0, &terms(family, block.rows(), &scored))
            }
            (Likelihood::Multinomial(_), scored) => sums.added[0] += 2.0 * self.evaluate(scored).0.loss,
        })
    }

    /// As [`Self::by_family`], given each row's target, score and weight.
    fn by_row<const N: usize>(
        &self,
        terms: impl Fn(Family, f64, f64, f64) -> [f64; N] + Sync,
    ) -> Result<Sums> {
        self.by_family(|family, _, Scored { scores, targets, weights }| {
            let mut sums = [0.0; N];
            for (i, &y) in targets.iter().enumerate() {
                add_scaled(&mut sums, 1.0, &terms(family, y, scores[0][i], weights[i]));
            }
            sums
        })
    }

    /// As [`super::measures::Totals::new`] reads them.
    fn totals(&self) -> Result<Sums> {
        let (RowsInMemory { sample, offsets, trials }, n_outputs) =
            (self.observed, self.likelihood.n_outputs());
        let is_fraction = |x: f64, within: f64| f64::from((x - x.round_ties_even()).abs() > within);
        let part = |positions: Range<usize>| {
            let (mut sums, mut weights) = (vec![0.0; 12 + n_outputs], [0.0; BLOCK_ROWS]);
            for rows in chunks(positions, BLOCK_ROWS).map(|positions| self.rows.part(positions)) {
                let (y, n) =
                    (rows.take(sample.target), trials.map_or(vec![1.0; rows.len()], |all| rows.take(all)));
                let (shifts, n_rows) = (offsets.map(|all| rows.take(all)), rows.len() as f64);
                sample.weights.read(rows, &mut weights);
                vectorised!(|| {
                    let (w, total) = (&weights[..y.len()], sum(&weights[..y.len()]));
                    let [offset, exposure] = match &shifts {
                        Some(shifts) => [dot(w, shifts), sum_pairs(w, shifts, |w, shift| w * exp(shift))],
                        None => [0.0, total],
                    };
                    let own = [
                        total,
                        dot(w, &y),
                        sum_pairs(w, &y, |w, y| w * y.abs()),
                        offset,
                        exposure,
                        n_rows,
                        sum_pairs(w, &n, |w, n| w / n),
                        sum_pairs(w, &n, |w, n| f64::from(w != n)),
                        sum_pairs(w, &n, |_, n| f64::from(n != 1.0)),
                        f64::from(shifts.is_some()),
                        sum_pairs(w, &y, |_, y| is_fraction(y, 0.0)),
                        sum_pairs(w, &y, |w, y| is_fraction(w * y, WHOLE_WITHIN)),
                    ];
                    add_scaled(&mut sums, 1.0, &own);
                });
                if n_outputs > 1 {
                    y.iter().zip(weights).for_each(|(&class, weight)| sums[12 + class as usize] += weight);
                }
            }
            Ok(Sums::of(sums))
        };
        self.context.reduce(0..self.rows.len(), TOTALS_ROWS, &part, &|mut sums, more| {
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
                    let mut across = *weights;
                    vectorised!(|| {
                        across
                            .iter_mut()
                            .zip(&found.fitted[k])
                            .zip(other)
                            .for_each(|((cell, p), q)| *cell *= -p * q)
                    });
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
        let packed = self.context.map(products, |block| {
            let Some(levels) = self.absorbed else {
                let lower = self.design.lower_triangle(block);
                return Ok(Vec::from_iter((0..lower.ncols()).map(|j| &lower.col_as_slice(j)[j..])).concat());
            };
            let border = self.design.border(&block, levels, &other_places(levels, self.design.width()));
            Ok(cells(&border.expect("no row has two of the absorbed levels")))
        })?;
        packed.iter().for_each(|cells| sums.added.extend_from_slice(cells));
        Ok(sums)
    }

    /// The gradient of ½ ln det(Hessian), given the F and the `diagonal` of levels that make up Hessian⁻¹.
    fn firth_gradient(&self, covariance_factor: MatRef<f64>, diagonal: Option<&[f64]>) -> Result<Sums> {
        let forms = QuadraticForms::new(self.design, covariance_factor, self.context)?;
        self.by_block(self.parameters.len(), &|sums, block| {
            let ((found, targets, weights), mut spread) = (self.evaluate(self.score(block)), forms.of(block));
            if let Some(diagonal) = diagonal {
                // An indicator is its own square.
                add_scaled(&mut spread[0], 1.0, &self.scores(block, diagonal)[0]);
            }
            let mut factors = found.curvature_slopes(self.likelihood, targets.len(), spread);
            for factors in &mut factors {
                factors.iter_mut().zip(*weights).for_each(|(factor, weight)| *factor *= 0.5 * weight);
            }
            self.add_sums(block, &factors, &mut sums.added);
        })
    }

    /// The deviance, and Pearson's statistic.
    fn residuals(&self) -> Result<Sums> {
        self.by_family(|family, _, scored| scored.residual_squares(family))
    }

    /// The deviance, and the log-likelihood of a perfect fit at a dispersion of 1 / `precision`.
    fn null_model(&self, precision: f64, weights_are_copies: bool) -> Result<Sums> {
        self.by_family(|family, rows, scored| {
            let (weights, ones) = (scored.weights[..rows.len()].to_vec(), vec![1.0; rows.len()]);
            let (copies, mut cells) = match self.observed.trials.map(|all| rows.take(all)) {
                _ if !weights_are_copies => (ones, weights),
                Some(trials) => (weights.iter().zip(&trials).map(|(weight, n)| weight / n).collect(), trials),
                None => (weights, ones),
            };
            cells.iter_mut().for_each(|own| *own *= precision);
            family.saturated_log_likelihoods(&scored.targets, &mut cells);
            [scored.residual_squares(family)[0], dot(&copies, &cells)]
        })
    }

    /// The weight, and the sums of [`Family::shape_derivatives`].
    fn shape_derivatives(&self) -> Result<Sums> {
        let derivatives = self.likelihood.family().map(Family::shape_derivatives);
        self.by_row(|family, y, score, weight| {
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
        let (classes, nowhere) = (
            Vec::from_iter(sample.target.iter().map(|&y| class_of(y) as u32)),
            vec![[f64::NEG_INFINITY; 2]; self.likelihood.n_outputs().max(3)],
        );
        let widen =
            |[below, above]: &mut [f64; 2], cell: f64| (*below, *above) = (below.max(-cell), above.max(cell));
        let ((labels, numbers), mut slots) = (sample.table.indicators(), Vec::new());
        let mut by_term = vec![nowhere.clone(); sample.table.n_columns()];
        let of_numbers = self.context.map(&numbers, |&j| {
            let (mut extents, cells) = (nowhere.clone(), sample.table.column(j).values());
            cells.iter().zip(&classes).for_each(|(&cell, &class)| widen(&mut extents[class as usize], cell));
            Ok(extents)
        })?;
        numbers.iter().zip(of_numbers).for_each(|(&j, extents)| by_term[j] = extents);
        for label in labels {
            let (n_terms, mut is_seen) =
                (label.terms.len(), vec![vec![false; label.n_slots()]; nowhere.len()]);
            label.read(Rows::Span(0..sample.n_rows()), &mut slots);
            slots
                .iter()
                .zip(&classes)
                .for_each(|(&slot, &class)| is_seen[class as usize][slot as usize] = true);
            for (class, is_seen) in is_seen.iter().enumerate() {
                let n_levels = is_seen[..=n_terms].iter().filter(|&&is_seen| is_seen).count();
                for (own, j) in label.terms.clone().enumerate() {
                    let [missing, unknown] = label.substitutes().each_ref().map(|values| values[own]);
                    let has_others = n_levels > usize::from(is_seen[own]);
                    let cells = [
                        (is_seen[own], 1.0),
                        (has_others, 0.0),
                        (is_seen[n_terms + 1], missing),
                        (is_seen[n_terms + 2], unknown),
                    ];
                    cells
                        .into_iter()
                        .filter(|cell| cell.0)
                        .for_each(|(_, cell)| widen(&mut by_term[j][class], cell));
                }
            }
        }
        Ok(Sums { greatest: by_term.concat().into_flattened(), ..Sums::of([0.0]) })
    }
}

/// From 0 to 1. The last bits of `value` do not count, since they may depend on the order of a sum.
fn uniform_hash(value: f64) -> f64 {
    let mixed = (value.to_bits() >> 12).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 11) as f64 / (1u64 << 53) as f64
}
