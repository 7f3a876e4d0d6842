//! The factor of products with a column of very many levels, in memory that grows only with their number.
//!
//! The products of its indicators are a diagonal matrix, so they are eliminated first. The other
//! terms are solved from the Schur complement: their products within the levels.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::reduced::{Reduced, solve};
use crate::Result;
use crate::data::{Rows, Sample, Table};
use crate::linalg::design::{Design, near_means};
use crate::runtime::simd::{add_scaled, dot};
use crate::runtime::{Context, ensure_memory};

/// With fewer levels, the whole matrix of products costs less than a pass over the rows.
const MANY_LEVELS: usize = 200;

/// The terms of the column with the most levels, if they are very many.
pub fn many_levels(table: &Table) -> Option<Range<usize>> {
    let largest = table.indicators().0.into_iter().map(|label| label.terms).max_by_key(|own| own.len());
    largest.filter(|levels| levels.len() >= MANY_LEVELS)
}

/// The positions in z that are not `levels`, in the order of elimination: the ones come first.
pub fn other_places(levels: &Range<usize>, width: usize) -> Vec<usize> {
    [width - 1].into_iter().chain(0..levels.start).chain(levels.end..width - 1).collect()
}

/// The origin of a sample's design, with or without its target, and the border of its products. None if
/// some of the labels of the `levels` are missing.
pub fn border(
    sample: Sample,
    levels: &Range<usize>,
    has_target: bool,
    context: &Context,
) -> Result<Option<(Vec<f64>, Mat<f64>)>> {
    let (p, rows) = (sample.table.n_columns(), Rows::Span(0..sample.n_rows()));
    let others = other_places(levels, p + 1 + usize::from(has_target));
    ensure_memory(48.0 * p as f64 * others.len() as f64, &format!("an unpenalised fit of {p} terms"))?;
    let mut origin = near_means(sample, &rows);
    origin[levels.clone()].fill(0.0);
    origin.truncate(p + usize::from(has_target));
    let design = Design::new(sample.table, has_target.then_some(sample.target), origin.clone())?;
    let products = design.weighted_products(sample.weights, &rows, context)?;
    Ok(design.border(&products, levels, &others).map(|border| (origin, border)))
}

#[derive(Clone)]
pub struct AbsorbedLevels {
    pub levels: Range<usize>,
    /// The reciprocal of each level's weight; 0 for a level that has none.
    pub variances: Vec<f64>,
    /// Levels × the other places that were kept: their means in each level.
    means: Mat<f64>,
}

impl AbsorbedLevels {
    /// From the [`crate::linalg::design::Design::border`] of the [`other_places`], whose factor within the
    /// levels it also gives. `n_candidates` and `least` are as in [`Reduced::of_products`].
    pub fn new(
        border: MatRef<f64>,
        levels: Range<usize>,
        (n_candidates, least): (usize, f64),
        context: &Context,
    ) -> Result<(Self, Reduced)> {
        let (others, sums) = (other_places(&levels, border.nrows()), border.get(levels.clone(), ..));
        let reciprocal = |weight: &f64| if weight.recip().is_finite() { weight.recip() } else { 0.0 };
        let variances: Vec<f64> = sums.col(0).iter().map(reciprocal).collect();
        let means = Mat::from_fn(levels.len(), others.len(), |l, k| sums[(l, k)] * variances[l]);
        let mut within = Mat::from_fn(others.len(), others.len(), |i, k| border[(others[i], k)])
            - sums.transpose() * &means;
        for k in 0..n_candidates {
            if within[(k, k)] <= least * border[(others[k], k)] {
                within[(k, k)] = 0.0;
            }
        }
        let reduced = Reduced::of_products(within, n_candidates, least, context)?;
        let means = Mat::from_fn(levels.len(), reduced.kept.len(), |l, k| means[(l, reduced.kept[k])]);
        Ok((Self { levels, variances, means }, reduced))
    }

    pub fn is_complete(&self) -> bool {
        !self.variances.contains(&0.0)
    }

    /// The inverse of the products times `vector`. `lower` is the triangle of the `kept` places.
    pub fn solve(&self, lower: MatRef<f64>, kept: &[usize], vector: &[f64]) -> Vec<f64> {
        let (mut solution, sums) = (vec![0.0; vector.len()], &vector[self.levels.clone()]);
        let within = |(k, &place): (usize, &usize)| vector[place] - dot(self.means.col_as_slice(k), sums);
        let mut cells = Vec::from_iter(kept.iter().enumerate().map(within));
        solve(lower, &mut cells);
        kept.iter().zip(&cells).for_each(|(&place, &cell)| solution[place] = cell);
        let own = &mut solution[self.levels.clone()];
        own.iter_mut()
            .zip(sums.iter().zip(&self.variances))
            .for_each(|(cell, (sum, variance))| *cell = sum * variance);
        cells.iter().enumerate().for_each(|(k, cell)| add_scaled(own, -cell, self.means.col_as_slice(k)));
        solution
    }

    /// Fills the levels' columns of F, where the inverse of the products is F'F plus [`Self::diagonal`].
    /// `inverse` is that of the kept places' triangle.
    pub fn complete(&self, inverse: &Mat<f64>, covariance_factor: &mut Mat<f64>) {
        covariance_factor.get_mut(.., self.levels.clone()).copy_from(-inverse * self.means.transpose());
    }

    pub fn diagonal(&self, length: usize) -> Vec<f64> {
        let mut diagonal = vec![0.0; length];
        diagonal[self.levels.clone()].copy_from_slice(&self.variances);
        diagonal
    }
}

/// The sum of squares about its mean of the entry `j` of z, from the border of the [`other_places`].
pub fn centred_squares(border: MatRef<f64>, levels: &Range<usize>, j: usize) -> f64 {
    let own = match j {
        _ if j < levels.start => j + 1,
        _ if j < levels.end => 0,
        _ => j + 1 - levels.len(),
    };
    border[(j, own)] - border[(j, 0)].powi(2) / border[(border.nrows() - 1, 0)]
}

/// Each term's variance inflation factor, given the two parts of the inverse of the products.
pub fn inflations(
    border: MatRef<f64>,
    levels: &Range<usize>,
    covariance_factor: &Mat<f64>,
    diagonal: &[f64],
) -> Vec<f64> {
    let variance = |j: usize| diagonal[j] + covariance_factor.col(j).squared_norm_l2();
    (0..diagonal.len()).map(|j| centred_squares(border, levels, j) * variance(j)).collect()
}
