//! Linear discriminant analysis: normal classes with one covariance matrix.
//!
//! The terms are whitened by their total scatter, with the aliasing and the accuracy of least squares.
//! There the scatter within classes is I − B, and that between them, B, has at most classes − 1
//! eigenvalues: the squared canonical correlations. So no further large matrix is factored.

use faer::Mat;

use crate::data::{Rows, Sample};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, origin_of_terms};
use crate::linalg::eigen::eigenpairs;
use crate::linalg::factor::{Factor, independent_terms};
use crate::runtime::simd::dot;
use crate::runtime::{Context, ensure_memory};
use crate::{Result, ensure};

/// The least share of a direction's variance that is taken to lie within the classes.
const LEAST_WITHIN: f64 = 1e-10;

pub struct Discriminant {
    /// Classes × terms, and one for each class: the log posterior, up to a constant of the row.
    pub coefficients: Mat<f64>,
    pub intercepts: Vec<f64>,
    /// Classes × terms.
    pub means: Mat<f64>,
    /// Discriminants × terms, from the strongest down. Each has variance 1 within the classes.
    pub scalings: Mat<f64>,
    /// The variance of the classes' means along each discriminant, weighted by the priors.
    pub between: Vec<f64>,
    pub aliased: Vec<usize>,
    /// Whether the classes differ in a direction in which none of them varies.
    pub is_separated: bool,
}

impl Discriminant {
    /// The target holds each row's class. `priors` are positive, and sum to 1.
    pub fn fit(sample: Sample, priors: &[f64], context: &Context) -> Result<Self> {
        let (n_classes, p) = (priors.len(), sample.table.n_columns());
        let is_class = |&y: &f64| (0.0..n_classes as f64).contains(&y);
        ensure!(sample.target.iter().all(is_class), "each class needs a prior");
        let bytes = 48.0 * n_classes as f64 * (n_classes + p) as f64;
        ensure_memory(bytes, &format!("telling {n_classes} classes apart"))?;
        let (kept, whitening) = whitening(sample, context)?;
        let (weights, origin, gaps) = class_means(sample, n_classes, context)?;
        let total: f64 = weights.iter().sum();
        let centred = |gaps: &Mat<f64>, shares: &[f64]| {
            let centre: Vec<f64> = (0..gaps.ncols()).map(|j| dot(gaps.col_as_slice(j), shares)).collect();
            (Mat::from_fn(n_classes, gaps.ncols(), |k, j| gaps[(k, j)] - centre[j]), centre)
        };
        let scaled = |rows: &Mat<f64>, weights: &[f64]| {
            Mat::from_fn(n_classes, rows.ncols(), |k, j| weights[k].sqrt() * rows[(k, j)])
        };

        let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
        let whitened = scaled(&(centred(&gaps, &shares).0 * whitening.transpose()), &weights);
        let (squares, vectors) = eigenpairs(&whitened * whitened.transpose(), context)?;
        let n_directions = squares.len().min(n_classes - 1);
        // A table of one row for each class has no degrees of freedom, and is separated anyway.
        let df = if total > n_classes as f64 { total - n_classes as f64 } else { total };
        let length = |d: usize| (df / (1.0 - squares[d]).max(LEAST_WITHIN) / squares[d]).sqrt();
        let directions = Mat::from_fn(n_directions, n_classes, |d, k| vectors[(k, d)] * length(d));
        let sphering = directions * whitened * whitening;

        // Any rotation is as spherical. This one orders the directions by their spread under the priors.
        let (gaps_under_priors, centre) = centred(&gaps, priors);
        let centroids = &gaps_under_priors * sphering.transpose();
        let spread = scaled(&centroids, priors);
        let (between, rotation) = eigenpairs(spread.transpose() * &spread, context)?;
        let coefficients = &centroids * &sphering;
        let intercept = |k: usize| {
            let at_centre: f64 = (0..p).map(|j| coefficients[(k, j)] * (origin[j] + centre[j])).sum();
            priors[k].ln() - 0.5 * centroids.row(k).squared_norm_l2() - at_centre
        };
        let mut scalings = rotation.transpose() * sphering;
        for mut row in scalings.row_iter_mut() {
            // The sign is arbitrary; this one puts the first class on the negative side.
            if row.as_ref() * gaps_under_priors.row(0).transpose() > 0.0 {
                row *= faer::Scale(-1.0);
            }
        }
        Ok(Self {
            intercepts: (0..n_classes).map(intercept).collect(),
            coefficients,
            means: Mat::from_fn(n_classes, p, |k, j| origin[j] + gaps[(k, j)]),
            scalings,
            between,
            aliased: (0..p).filter(|term| kept.binary_search(term).is_err()).collect(),
            is_separated: squares.first().is_some_and(|square| 1.0 - square < LEAST_WITHIN),
        })
    }
}

/// The independent terms, and the matrix that takes centred rows to a total scatter of I.
fn whitening(sample: Sample, context: &Context) -> Result<(Vec<usize>, Mat<f64>)> {
    let p = sample.table.n_columns();
    let terms =
        if p > sample.n_rows() { independent_terms(sample, true, context)? } else { (0..p).collect() };
    let table = &sample.table.select(terms.iter().copied())?;
    let factor =
        Factor::of(if terms.len() < p { Sample { table, ..sample } } else { sample }, true, context)?;
    // Its first row and its last column are the intercept's.
    let narrow = factor.whitening().matrix;
    let mut matrix = Mat::zeros(narrow.nrows() - 1, p);
    for (at, &term) in terms.iter().enumerate() {
        matrix.col_mut(term).copy_from(narrow.get(1.., at));
    }
    Ok((factor.kept().skip(1).map(|at| terms[at]).collect(), matrix))
}

/// Each class's weight, an origin, and classes × terms: the means less the origin.
fn class_means(
    sample: Sample,
    n_classes: usize,
    context: &Context,
) -> Result<(Vec<f64>, Vec<f64>, Mat<f64>)> {
    let (rows, p) = (Rows::Span(0..sample.n_rows()), sample.table.n_columns());
    let origin = origin_of_terms(sample, true);
    let add = |sums: &mut Mat<f64>, block: &mut Block| {
        let (rows, mut factors) = (block.rows(), [0.0; BLOCK_ROWS]);
        for class in 0..n_classes {
            for (i, factor) in factors[..rows.len()].iter_mut().enumerate() {
                let row = rows.get(i);
                *factor = f64::from(sample.target[row] as usize == class) * sample.weights.get(row);
            }
            block.add_sums(&factors, sums.col_as_slice_mut(class));
        }
    };
    let design = Design::new(sample.table, None, origin.clone())?;
    let sums =
        design.pass(&rows, context, || Mat::zeros(p + 1, n_classes), add, |sums, more| *sums += more)?;
    let weights: Vec<f64> = sums.row(p).iter().copied().collect();
    ensure!(
        n_classes > 1 && weights.iter().all(|&weight| weight > 0.0),
        "each of two or more classes needs a row"
    );
    let gaps = Mat::from_fn(n_classes, p, |k, j| sums[(j, k)] / weights[k]);
    Ok((weights, origin, gaps))
}
