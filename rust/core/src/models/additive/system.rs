//! The Hessian of the loss in the coefficients, and its factor.
//!
//! A small model has one block, which is exact. A larger one has a block for each class and each run of
//! terms, and a diagonal one for each column of very many labels, so that time and memory grow only in
//! proportion to the model. The blocks then precondition the solver and approximate the covariance.

use std::ops::Range;

use faer::{ColRef, Mat};

use super::basis::Basis;
use super::target::{Derivatives, Target};
use crate::linalg::factor::reduced::{invert_lower, solve};
use crate::linalg::sparse_cholesky::dense;
use crate::runtime::Context;
use crate::{Result, ensure};

/// A vector with a part for each term, which is scores × nodes.
pub type Coefficients = Vec<Vec<f64>>;

#[derive(Clone)]
pub enum Square {
    Dense(Mat<f64>),
    Diagonal(Vec<f64>),
}

impl Square {
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => (matrix * ColRef::from_slice(vector)).iter().copied().collect(),
            Self::Diagonal(diagonal) => diagonal.iter().zip(vector).map(|(a, b)| a * b).collect(),
        }
    }
}

/// Its unknowns run through the nodes, then the scores, then the terms.
#[derive(Clone)]
pub struct Block {
    /// Each term's index, its first unknown and its number of nodes.
    pub terms: Vec<(usize, usize, usize)>,
    pub scores: Range<usize>,
    pub size: usize,
    /// The lower triangle of the Hessian, or its Cholesky factor. A diagonal stays as it is.
    pub matrix: Square,
}

#[derive(Clone)]
pub struct System {
    pub blocks: Vec<Block>,
    n_scores: usize,
}

impl System {
    /// The layout alone, for terms with these prior precisions. Blocks have up to `most` unknowns.
    pub fn layout(precisions: &[&Square], n_scores: usize, most: usize) -> Self {
        let size = |square: &Square| match square {
            Square::Dense(matrix) => (matrix.nrows(), true),
            Square::Diagonal(diagonal) => (diagonal.len(), false),
        };
        let joint: usize = precisions.iter().map(|own| size(own)).filter(|own| own.1).map(|own| own.0).sum();
        let mut blocks = Vec::new();
        let width = if joint * n_scores <= most { n_scores } else { 1 };
        for first in 0..n_scores {
            let block =
                |width, matrix| Block { terms: Vec::new(), scores: first..first + width, size: 0, matrix };
            let mut open = block(width, Square::Dense(Mat::new()));
            for (term, (n_nodes, is_dense)) in precisions.iter().map(|own| size(own)).enumerate() {
                if !is_dense {
                    let terms = vec![(term, 0, n_nodes)];
                    blocks.push(Block { terms, size: n_nodes, ..block(1, Square::Diagonal(Vec::new())) });
                } else if first % width == 0 {
                    if open.size > 0 && open.size + width * n_nodes > most {
                        blocks.push(std::mem::replace(&mut open, block(width, Square::Dense(Mat::new()))));
                    }
                    open.terms.push((term, open.size, n_nodes));
                    open.size += width * n_nodes;
                }
            }
            blocks.extend((open.size > 0).then_some(open));
        }
        Self { blocks, n_scores }
    }

    /// A block of one class among several has its Hessian multiplied by this, which stands in for the
    /// other classes' blocks. That is exact where the classes are equally likely.
    pub fn class_factor(&self, block: &Block) -> f64 {
        let n_scores = self.n_scores as f64;
        if block.scores.len() < self.n_scores { n_scores / (n_scores - 1.0) } else { 1.0 }
    }

    /// The Hessian at `at`. With `part`, it is that of some rows, each with a share of its weight.
    pub fn hessian(
        &self,
        bases: &[&Basis],
        target: &Target,
        at: &Derivatives,
        part: Option<(&[u32], &[f64])>,
        context: &Context,
    ) -> Result<Self> {
        let (n_rows, rows) = (target.n_rows(), part.map(|part| part.0));
        let of_block = |block: &Block| {
            let factor = self.class_factor(block);
            let curvatures = |k: usize, m: usize| -> Vec<f64> {
                let probability = |score: usize, row: usize| at.probabilities[score * n_rows + row];
                let of_row = |row: usize| match k == m {
                    true => factor * at.hessians[k * n_rows + row],
                    false => -target.weights[row] * probability(k, row) * probability(m, row),
                };
                match part {
                    Some((rows, shares)) => {
                        rows.iter().zip(shares).map(|(&row, s)| s * of_row(row as usize)).collect()
                    }
                    None => (0..n_rows).map(of_row).collect(),
                }
            };
            let (first, terms) = (block.scores.start, &block.terms);
            if let Square::Diagonal(_) = block.matrix {
                let mut all = curvatures(first, first);
                if let Some(rows) = rows {
                    let listed = std::mem::replace(&mut all, vec![0.0; n_rows]);
                    rows.iter().zip(listed).for_each(|(&row, own)| all[row as usize] = own);
                }
                return Ok(block.with(Square::Diagonal(bases[terms[0].0].sums(&all))));
            }
            let mut matrix = Mat::zeros(block.size, block.size);
            let pairs = Vec::from_iter(
                (0..terms.len()).rev().flat_map(|i| (0..=i).map(move |j| (terms[i], terms[j]))),
            );
            for (k, m) in (0..block.scores.len()).flat_map(|k| (0..=k).map(move |m| (k, m))) {
                let weights = curvatures(first + k, first + m);
                let products =
                    context.map(&pairs, |(a, b)| Ok(bases[a.0].products(bases[b.0], &weights, rows)))?;
                for (&((_, top, down), (_, left, across)), products) in pairs.iter().zip(products) {
                    for (k, m) in [(k, m), (m, k)].into_iter().take(1 + usize::from(k != m)) {
                        matrix
                            .submatrix_mut(top + k * down, left + m * across, down, across)
                            .copy_from(&products);
                    }
                }
            }
            Ok(block.with(Square::Dense(matrix)))
        };
        Ok(Self { blocks: context.map(&self.blocks, of_block)?, ..*self })
    }

    /// Replaces this Hessian of some rows by that of the other rows in `whole`.
    pub fn subtract_from(&mut self, whole: &Self) {
        for (own, whole) in self.blocks.iter_mut().zip(&whole.blocks) {
            match (&mut own.matrix, &whole.matrix) {
                (Square::Dense(own), Square::Dense(whole)) => *own = whole - &*own,
                (Square::Diagonal(own), Square::Diagonal(whole)) => {
                    own.iter_mut().zip(whole).for_each(|(own, whole)| *own = (whole - *own).max(0.0));
                }
                _ => unreachable!("both have one layout"),
            }
        }
    }

    /// The factor of this Hessian plus `dispersion` times the prior precisions.
    pub fn factor(&self, precisions: &[&Square], dispersion: f64, context: &Context) -> Result<Self> {
        let of_block = |block: &Block| {
            let hessian = match (&block.matrix, precisions[block.terms[0].0]) {
                (Square::Dense(hessian), _) => hessian,
                (Square::Diagonal(own), prior) => {
                    let added = prior.times(&vec![dispersion; own.len()]);
                    return Ok(
                        block.with(Square::Diagonal(own.iter().zip(added).map(|(a, b)| a + b).collect()))
                    );
                }
            };
            // Rounding can leave a nearly singular matrix indefinite, which a larger diagonal repairs.
            let mut jitter = 1e-13;
            loop {
                let mut matrix = hessian.clone();
                (0..block.size).for_each(|at| matrix[(at, at)] *= 1.0 + jitter);
                for (term, _, start, size) in block.parts() {
                    let Square::Dense(precision) = precisions[term] else { continue };
                    let mut own = matrix.submatrix_mut(start, start, size, size);
                    own += precision * faer::Scale(dispersion);
                }
                if dense::factor(matrix.as_mut(), context)? {
                    return Ok(block.with(Square::Dense(matrix)));
                }
                jitter *= 100.0;
                ensure!(jitter < 10.0, "the additive model's equations are not finite");
            }
        };
        Ok(Self { blocks: context.map(&self.blocks, of_block)?, ..*self })
    }

    /// For a factor: the inverse of its matrix, times `vector`.
    pub fn solve(&self, vector: &Coefficients) -> Coefficients {
        let mut solution = vector.clone();
        for block in &self.blocks {
            let own = block.parts().flat_map(|(term, score, _, size)| &vector[term][score * size..][..size]);
            let mut values = Vec::from_iter(own.copied());
            match &block.matrix {
                Square::Dense(lower) => solve(lower.as_ref(), &mut values),
                Square::Diagonal(all) => values.iter_mut().zip(all).for_each(|(value, own)| *value /= own),
            }
            for (term, score, start, size) in block.parts() {
                solution[term][score * size..][..size].copy_from_slice(&values[start..][..size]);
            }
        }
        solution
    }

    /// For a factor: hands `visit` each term and score with its posterior covariance and its block.
    pub fn map_covariances<T: Send>(
        &self,
        dispersion: f64,
        context: &Context,
        visit: impl Fn(usize, usize, &Square, &Block) -> T + Sync,
    ) -> Result<Vec<T>> {
        let of_block = |block: &Block| match &block.matrix {
            Square::Diagonal(all) => {
                let covariance = Square::Diagonal(all.iter().map(|own| dispersion / own).collect());
                Ok(vec![visit(block.terms[0].0, block.scores.start, &covariance, block)])
            }
            Square::Dense(lower) => {
                let inverse = invert_lower(lower.as_ref(), context)?;
                context.map(block.parts(), |(term, score, start, size)| {
                    let own = inverse.get(start.., start..start + size);
                    Ok(visit(
                        term,
                        score,
                        &Square::Dense(own.transpose() * own * faer::Scale(dispersion)),
                        block,
                    ))
                })
            }
        };
        Ok(context.map(&self.blocks, of_block)?.into_iter().flatten().collect())
    }
}

impl Block {
    fn with(&self, matrix: Square) -> Self {
        Self { terms: self.terms.clone(), scores: self.scores.clone(), size: self.size, matrix }
    }

    /// Each term and score, with its first unknown and its number of nodes.
    pub fn parts(&self) -> impl Iterator<Item = (usize, usize, usize, usize)> {
        self.terms.iter().flat_map(|&(term, start, size)| {
            self.scores.clone().enumerate().map(move |(k, score)| (term, score, start + k * size, size))
        })
    }
}
