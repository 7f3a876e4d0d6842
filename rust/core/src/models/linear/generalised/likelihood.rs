//! The passes over the rows. Their totals merge, and nothing else in a fit reads a row.

use faer::Mat;

use super::Distant;
use super::family::{Family, PerRow, Response};
use crate::Result;
use crate::data::{Rows, Sample};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot, sum, vectorised};

/// Parameters are the coefficients of the design, for one score after another.
pub struct Likelihood<'a> {
    pub design: Design<'a>,
    pub sample: Sample<'a>,
    pub offsets: Option<&'a [f64]>,
    pub family: Family,
    /// Takes the passes in place of `sample`.
    pub distant: Option<&'a dyn Distant>,
}

/// The negative log-likelihood and its derivatives.
pub struct Derivatives {
    pub loss: f64,
    /// The sum over rows and scores of the second derivative: the scale of everything else.
    pub curvature: f64,
    pub gradient: Vec<f64>,
    /// The Hessian's blocks on and below the diagonal, row after row. Each has its lower triangle.
    pub blocks: Vec<Mat<f64>>,
    /// The least and greatest margins of the watched step, as in [`Family::margins`].
    pub margins: (f64, f64),
}

impl Derivatives {
    /// All but the blocks.
    fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        self.curvature += other.curvature;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        self.widen(other.margins);
    }

    fn widen(&mut self, (least, greatest): (f64, f64)) {
        self.margins = (self.margins.0.min(least), self.margins.1.max(greatest));
    }

    /// Its rows and columns for these parameters.
    pub fn hessian(&self, parameters: &[usize], width: usize) -> Mat<f64> {
        let places: Vec<_> = parameters.iter().map(|index| (index / width, index % width)).collect();
        Mat::from_fn(places.len(), places.len(), |a, b| {
            let ((k, i), (l, j)) = (places[a].max(places[b]), places[a].min(places[b]));
            self.blocks[k * (k + 1) / 2 + l][(i.max(j), i.min(j))]
        })
    }
}

/// A block's rows at some parameters.
struct Observed {
    targets: Vec<f64>,
    weights: PerRow,
    response: Response,
}

impl Likelihood<'_> {
    pub fn n_parameters(&self) -> usize {
        self.family.n_scores() * self.design.width()
    }

    fn scores(&self, block: &Block, parameters: &[f64]) -> Vec<PerRow> {
        let mut scores = vec![[0.0; BLOCK_ROWS]; self.family.n_scores()];
        for (coefficients, scores) in parameters.chunks(self.design.width()).zip(&mut scores) {
            block.scores(coefficients, scores);
        }
        scores
    }

    fn observe(&self, block: &Block, parameters: &[f64]) -> Observed {
        let (rows, mut scores, mut weights) =
            (block.rows(), self.scores(block, parameters), [0.0; BLOCK_ROWS]);
        if let Some(offsets) = self.offsets {
            (0..rows.len()).for_each(|i| scores[0][i] += offsets[rows.get(i)]);
        }
        let targets: Vec<f64> = (0..rows.len()).map(|i| self.sample.target[rows.get(i)]).collect();
        self.sample.weights.read(rows, &mut weights);
        Observed { response: self.family.respond(scores, &targets, &weights), targets, weights }
    }

    fn add_sums(&self, block: &Block, factors: &[PerRow], sums: &mut [f64]) {
        for (factors, sums) in factors.iter().zip(sums.chunks_mut(self.design.width())) {
            block.add_sums(factors, sums);
        }
    }

    pub fn derivatives(
        &self,
        parameters: &[f64],
        with_hessian: bool,
        watched_step: Option<&[f64]>,
        rows: &Rows,
        context: &Context,
    ) -> Result<Derivatives> {
        if let Some(distant) = self.distant {
            return self.ask_derivatives(distant, parameters, watched_step);
        }
        let m = self.family.n_scores();
        let n_blocks = if with_hessian { m * (m + 1) / 2 } else { 0 };
        let none = || Derivatives {
            loss: 0.0,
            curvature: 0.0,
            gradient: vec![0.0; parameters.len()],
            blocks: Vec::new(),
            margins: (0.0, 0.0),
        };
        let add = |(total, products): &mut (Derivatives, Vec<Products>), block: &mut Block| {
            let Observed { targets, weights, response } = self.observe(block, parameters);
            total.loss += response.loss;
            self.add_sums(block, &response.slopes, &mut total.gradient);
            if let Some(step) = watched_step {
                total.widen(self.family.margins(&self.scores(block, step), &targets));
            }
            for (k, curvatures) in response.curvatures.iter().enumerate() {
                total.curvature += sum(curvatures);
                if !with_hessian {
                    continue;
                }
                let products = &mut products[k * (k + 1) / 2..];
                for (other, products) in response.means[..k].iter().zip(&mut *products) {
                    let across: PerRow =
                        std::array::from_fn(|i| -weights[i] * response.means[k][i] * other[i]);
                    block.add_products(Some(&across), products);
                }
                block.add_products(Some(curvatures), &mut products[k]);
            }
        };
        let start = || (none(), (0..n_blocks).map(|_| self.design.products()).collect());
        let (total, products) = self.design.pass(rows, context, start, add, |(total, products), other| {
            total.merge(other.0);
            products.iter_mut().zip(other.1).for_each(|(block, added)| block.merge(added));
        })?;
        let blocks = products.into_iter().map(|block| self.design.lower_triangle(block)).collect();
        Ok(Derivatives { blocks, ..total })
    }

    /// The gradient of ½ ln det(Hessian), given root' · root = Hessian⁻¹.
    pub fn firth_gradient(
        &self,
        parameters: &[f64],
        root: &Mat<f64>,
        rows: &Rows,
        context: &Context,
    ) -> Result<Vec<f64>> {
        if let Some(distant) = self.distant {
            return self.ask_firth_gradient(distant, parameters, root);
        }
        let (m, width) = (self.family.n_scores(), self.design.width());
        let add = |total: &mut Vec<f64>, block: &mut Block| {
            let Observed { targets, weights, response } = self.observe(block, parameters);
            let images: Vec<_> = (0..m).map(|k| block.mapped(root.subcols(k * width, width))).collect();
            let mut factors = vec![[0.0; BLOCK_ROWS]; m];
            let (mut means, mut spread, mut slopes) = (vec![0.0; m], vec![0.0; m * m], vec![0.0; m]);
            vectorised(
                #[inline(always)]
                || {
                    for i in 0..targets.len() {
                        for k in 0..m {
                            means[k] = response.means[k][i];
                            for l in 0..=k {
                                spread[k * m + l] = dot(images[k].col_as_slice(i), images[l].col_as_slice(i));
                                spread[l * m + k] = spread[k * m + l];
                            }
                        }
                        self.family.curvature_slopes(&means, &spread, &mut slopes);
                        (0..m).for_each(|k| factors[k][i] = 0.5 * weights[i] * slopes[k]);
                    }
                },
            );
            self.add_sums(block, &factors, total);
        };
        let start = || vec![0.0; parameters.len()];
        self.design.pass(rows, context, start, add, |total, more| add_scaled(total, 1.0, &more))
    }
}
