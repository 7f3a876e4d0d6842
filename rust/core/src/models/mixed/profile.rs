//! The deviance of a linear mixed model in θ alone, from cross-products that are formed once.
//!
//! As in Bates, Mächler, Bolker and Walker (2015), but with its exact gradient.

use faer::{Col, Mat, MatRef, Side};

use super::structure::{Parameter, Structure};
use super::system::{System, in_columns};
use crate::Result;
use crate::data::{Rows, Sample};
use crate::linalg::design::{Block, Design, Transform};
use crate::runtime::simd::add_scaled_few;
use crate::runtime::{Context, chunks, ensure_memory};
use crate::solve::quasi_newton::Evaluation;

/// Rounding leaves no digits in a smaller share of the target's squares.
const LEAST_SHARE: f64 = 1e-13;
const CELLS_A_BATCH: usize = 1 << 16;

/// The weighted products of Z and of C = [X, y], whose X is whitened.
pub struct Products {
    pub blocks: Vec<Vec<f64>>,
    /// Z'WC, effect after effect.
    border: Vec<f64>,
    /// C'WC.
    pub corner: Mat<f64>,
}

impl Products {
    /// y is the target less `baseline`, which has coefficients of [terms − origin, 1].
    pub fn of(
        structure: &Structure,
        sample: Sample,
        whitening: &Transform,
        baseline: &[f64],
        context: &Context,
    ) -> Result<Self> {
        let (n_terms, rank) = (whitening.origin.len(), whitening.matrix.nrows());
        let width = rank + 1;
        let purpose = format!("a fit of {rank} terms with {} random effects", structure.n_effects);
        ensure_memory(
            8.0 * width as f64 * (5 * structure.n_effects + 4 * width * structure.parameters.len()) as f64,
            &purpose,
        )?;
        let origin = [&whitening.origin[..], &[baseline[n_terms]]].concat();
        let design = Design::new(sample.table, Some(sample.target), origin)?;
        let map = Mat::from_fn(width, n_terms + 2, |i, j| match (i < rank, j.cmp(&n_terms)) {
            (true, std::cmp::Ordering::Equal) | (false, std::cmp::Ordering::Greater) => 0.0,
            (true, _) => whitening.matrix[(i, j.min(n_terms))],
            (false, std::cmp::Ordering::Less) => -baseline[j],
            (false, std::cmp::Ordering::Equal) => 1.0,
        });
        type Part = (Mat<f64>, Vec<(usize, Mat<f64>)>);
        let add = |(corner, weighted): &mut Part, block: &mut Block| {
            let (rows, first) = (block.mapped(map.as_ref()), block.rows().get(0));
            let scaled = sample.weights.0.map(|all| {
                let mut scaled = Mat::zeros(width, rows.ncols());
                for (i, &weight) in all[first..][..rows.ncols()].iter().enumerate() {
                    add_scaled_few(scaled.col_as_slice_mut(i), weight, rows.col_as_slice(i));
                }
                scaled
            });
            *corner += scaled.as_ref().unwrap_or(&rows) * rows.transpose();
            weighted.push((first, scaled.unwrap_or(rows)));
        };
        let merge = |own: &mut Part, other: Part| {
            own.0 += other.0;
            own.1.extend(other.1);
        };
        let (mut border, mut corner) = (vec![0.0; structure.n_effects * width], Mat::zeros(width, width));
        let mut waiting: Vec<(usize, Mat<f64>)> = Vec::new();
        // One thread adds a batch to the groups' sums while the others map the next. The last is empty.
        for batch in chunks(0..sample.n_rows(), (CELLS_A_BATCH / width).max(1 << 13)).chain(Some(0..0)) {
            let (part, ()) = context.join(
                || {
                    design.pass(
                        &Rows::Span(batch),
                        context,
                        || (Mat::zeros(width, width), vec![]),
                        add,
                        merge,
                    )
                },
                || waiting.drain(..).for_each(|(first, rows)| structure.add_sums(first, &rows, &mut border)),
            );
            let part = part?;
            corner += part.0;
            waiting = part.1;
        }
        Ok(Self { blocks: structure.products(sample.weights, context)?, border, corner })
    }

    /// H = M⁻¹Λ'Z'WC; what that leaves of C'WC; and for each term, the sum over its levels of the
    /// products of H with what it leaves of Z'WC.
    fn eliminate(&self, system: &System, context: &Context) -> (Vec<f64>, Mat<f64>, Vec<Mat<f64>>) {
        let (structure, width) = (system.structure, self.corner.nrows());
        let mut solved = system.scaled(&self.border, width, true);
        system.solve(&mut solved, width);
        let effects = system.scaled(&solved, width, false);
        let (explained, sums) = context.join(
            || in_columns(&self.border, width) * in_columns(&effects, width).transpose(),
            || {
                let mut unexplained = self.border.clone();
                structure.subtract_product(&self.blocks, &effects, width, &mut unexplained);
                Vec::from_iter(structure.terms.iter().map(|term| {
                    let by_level = |values| in_columns(values, term.size * width);
                    by_level(&unexplained[term.span(width)]) * by_level(&solved[term.span(width)]).transpose()
                }))
            },
        );
        (solved, &self.corner - explained, sums)
    }
}

#[derive(Clone, Copy)]
pub struct Criterion {
    /// The observations behind the residual variance; None where the dispersion is 1.
    pub df: Option<f64>,
    pub is_restricted: bool,
}

/// What the fit at one θ leaves of C'WC, and how that changes with θ.
pub struct Profile {
    /// The deviance, less its constant.
    pub at: Evaluation,
    /// Of the whitened X.
    pub coefficients: Col<f64>,
    /// K, where KK' is their covariance at a dispersion of 1.
    pub root: Mat<f64>,
    /// Of the residuals and the spherical effects.
    pub squares: f64,
    /// M⁻¹Λ'Z'WC, effect after effect.
    pub solved: Vec<f64>,
    /// For each parameter, the derivative of what is left of C'WC.
    pub slopes: Vec<Mat<f64>>,
}

impl Profile {
    /// None where θ is too large to compute with.
    pub fn at(
        theta: Col<f64>,
        products: &Products,
        criterion: Criterion,
        system: &mut System,
        context: &Context,
    ) -> Result<Option<Self>> {
        let (structure, width) = (system.structure, products.corner.nrows());
        let rank = width - 1;
        system.move_to(&theta);
        let Some(mut value) = system.factor(&products.blocks, context)? else { return Ok(None) };
        let (direct, (solved, left, sums)) =
            system.invert(&products.blocks, context, |system| products.eliminate(system, context))?;
        let Some(root) = inverse_root(left.get(..rank, ..rank)) else { return Ok(None) };
        let projection = root.transpose() * left.get(..rank, rank);
        let (squares, coefficients) = (left[(rank, rank)] - projection.squared_norm_l2(), &root * projection);
        if criterion.df.is_some() && squares <= LEAST_SHARE * products.corner[(rank, rank)] {
            return Ok(None);
        }
        value += criterion.df.map_or(squares, |df| df * squares.ln());
        // The derivatives of the deviance in the cells of `left`.
        let residual = residual_map(&coefficients);
        let mut weights = &residual * residual.transpose() * criterion.df.map_or(1.0, |df| df / squares);
        if criterion.is_restricted {
            value -= (0..rank).map(|k| 2.0 * root[(k, k)].ln()).sum::<f64>();
            let mut of_terms = weights.get_mut(..rank, ..rank);
            of_terms += &root * root.transpose();
        }

        let slopes = Vec::from_iter(structure.parameters.iter().map(|&Parameter { term, row, column }| {
            let half = sums[term].submatrix(row * width, column * width, width, width);
            -(half + half.transpose())
        }));
        let mut gradient = structure.free_cells(&direct);
        for (gradient, slope) in gradient.iter_mut().zip(&slopes) {
            *gradient += (0..width).map(|j| slope.col(j).transpose() * weights.col(j)).sum::<f64>();
        }
        let at = Evaluation { point: theta, value, gradient };
        Ok(value.is_finite().then_some(Self { at, coefficients, root, squares, solved, slopes }))
    }

    /// The spherical effects.
    pub fn modes(&self) -> Vec<f64> {
        let residual = residual_map(&self.coefficients);
        (in_columns(&self.solved, residual.nrows()).transpose() * residual).iter().copied().collect()
    }

    /// For each parameter: the derivative of the coefficients' covariance in the basis that makes it the
    /// identity, where the residual variance follows θ if it `is_estimated`.
    pub fn covariance_slopes(&self, is_estimated: bool) -> Vec<Mat<f64>> {
        let (rank, residual) = (self.root.nrows(), residual_map(&self.coefficients));
        let of_parameter = |slope: &Mat<f64>| {
            let growth =
                if is_estimated { residual.transpose() * slope * &residual / self.squares } else { 0.0 };
            Mat::<f64>::identity(rank, rank) * growth
                - self.root.transpose() * slope.get(..rank, ..rank) * &self.root
        };
        self.slopes.iter().map(of_parameter).collect()
    }
}

/// The upper triangle K, where KK' is the inverse of `information`; None unless that is positive definite.
pub fn inverse_root(information: MatRef<f64>) -> Option<Mat<f64>> {
    let mut root = Mat::<f64>::identity(information.nrows(), information.nrows());
    information.llt(Side::Lower).ok()?.L().transpose().solve_upper_triangular_in_place(root.as_mut());
    Some(root)
}

/// It maps [X, y] to y − Xβ.
fn residual_map(coefficients: &Col<f64>) -> Col<f64> {
    coefficients.iter().map(|value| -value).chain([1.0]).collect()
}
