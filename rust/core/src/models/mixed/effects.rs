//! The predicted random effects, with a summary of their errors that does not grow with the rows.
//!
//! The errors of all spherical effects share a few standard normal factors: those of the coefficients and,
//! with several groupings, each grouping's mean. What is left is kept within a level, and between a level
//! and the one it is nested in. That is exact for one grouping, nested ones and balanced crossed ones.

use faer::{Mat, Side};

use super::Optimum;
use super::system::{System, in_columns, mapped};
use crate::linalg::products::add_product;

pub struct RandomEffects {
    /// F, where FF' is the covariance of a level's effects.
    pub factor: Mat<f64>,
    /// The directions in which the levels differ.
    pub rank: usize,
    /// Levels × effects.
    pub values: Vec<f64>,
    /// Levels × spherical effects × shared factors.
    pub loadings: Vec<f64>,
    /// With itself, and then with each later grouping that it is nested in.
    pub covariances: Vec<Covariances>,
}

pub struct Covariances {
    pub grouping: usize,
    /// For each level, the one of that grouping which holds it.
    pub levels: Vec<u32>,
    /// Levels × that grouping's spherical effects × this one's.
    pub blocks: Vec<f64>,
}

/// For each grouping, and the number of shared factors. The `system` is inverted at the optimum.
pub fn summarise(system: &System, optimum: &Optimum) -> (Vec<RandomEffects>, usize) {
    let (structure, rank) = (system.structure, optimum.root.nrows());
    let of_means = mean_loadings(system);
    let width = rank + of_means.nrows();
    let solved = in_columns(&optimum.profile.solved, rank + 1).subrows(0, rank);
    let mut loadings = vec![0.0; width * structure.n_effects];
    let mut all = faer::MatMut::from_column_major_slice_mut(&mut loadings, width, structure.n_effects);
    add_product(all.as_mut().subrows_mut(0, rank), (-&optimum.root).transpose(), solved);
    all.subrows_mut(rank, of_means.nrows()).copy_from(&of_means);

    let of_term = |(index, term): (usize, &super::structure::Term)| {
        let (lambda, crossings) =
            (&system.lambdas[index], structure.crossings.iter().zip(&system.inverse_blocks));
        let nested =
            crossings.filter(|(each, _)| each.terms[0] == index && each.levels.len() == term.n_levels);
        let covariances = nested.map(|(crossing, inverse)| {
            let (other, mut blocks) = (structure.pair(crossing)[1], inverse.clone());
            let pairs = crossing.levels.iter().zip(blocks.chunks_exact_mut(term.size * other.size));
            for (&[j, k], block) in pairs.filter(|_| of_means.nrows() > 0) {
                for (at, cell) in block.iter_mut().enumerate() {
                    let own = of_means.col_as_slice(term.start + j as usize * term.size + at % term.size);
                    let others =
                        of_means.col_as_slice(other.start + k as usize * other.size + at / term.size);
                    *cell -= own.iter().zip(others).map(|(a, b)| a * b).sum::<f64>();
                }
            }
            Covariances {
                grouping: crossing.terms[1],
                levels: crossing.levels.iter().map(|pair| pair[1]).collect(),
                blocks,
            }
        });
        let relative = &term.basis * lambda;
        RandomEffects {
            values: mapped(relative.as_ref(), &optimum.modes[term.span(1)]),
            factor: relative * optimum.dispersion.sqrt(),
            rank: lambda
                .singular_values()
                .map_or(term.size, |values| values.iter().filter(|&&value| value > 1e-7 * values[0]).count()),
            loadings: loadings[term.span(width)].to_vec(),
            covariances: covariances.collect(),
        }
    };
    (structure.terms.iter().enumerate().map(of_term).collect(), width)
}

/// Factors × effects: the covariance of each effect's error with the whitened errors of the groupings' means.
fn mean_loadings(system: &System) -> Mat<f64> {
    let (terms, n_effects) = (&system.structure.terms, system.structure.n_effects);
    if terms.len() < 2 {
        return Mat::zeros(0, n_effects);
    }
    let width = terms.iter().map(|term| term.size).sum();
    let (mut indicators, mut first) = (vec![0.0; n_effects * width], 0);
    for term in terms {
        term.span(1)
            .zip((0..term.size).cycle())
            .for_each(|(effect, a)| indicators[effect * width + first + a] = 1.0);
        first += term.size;
    }
    let mut solved = indicators.clone();
    system.solve(&mut solved, width);
    let mut loadings = in_columns(&solved, width).to_owned();
    match (&loadings * in_columns(&indicators, width).transpose()).llt(Side::Lower) {
        Ok(means) => means.L().solve_lower_triangular_in_place(loadings.as_mut()),
        Err(_) => loadings.fill(0.0),
    }
    loadings
}
