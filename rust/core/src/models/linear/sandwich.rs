//! Robust covariance for any fit of linear scores: by row or by cluster, with small-sample corrections.
//!
//! All is in whitened coordinates, where the information is the identity. A cluster has the gradient
//! s and the share M of the information, and adds uu' to the covariance, with u = (I − M)^−power · s.
//! Power 1/2 is Bell and McCaffrey's CR2, and power 1 on single rows is HC3. The degrees of freedom
//! are Satterthwaite's, under the fitted variances.

use std::ops::Range;

use faer::{Mat, MatRef};

use crate::data::{Rows, Table};
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Transform};
use crate::linalg::eigen::eigenpairs;
use crate::linalg::products::add_product;
use crate::runtime::simd::{add_scaled, dot, vectorised};
use crate::runtime::{Context, ensure_memory};
use crate::{Result, ensure};

/// With less than this left of a leverage of 1, a direction is fitted exactly and leaves no residual.
const EXACTLY_FITTED: f64 = 1e-9;
/// The limits on the operations and the cells that exact degrees of freedom may take.
const EXACT_WORK: f64 = 1e10;
const EXACT_CELLS: f64 = 2e7;
/// With more clusters, the approximate degrees of freedom serve as well.
const EXACT_CLUSTERS: usize = 1000;
const MOST_TASKS: usize = 64;

pub struct Sandwich<'a> {
    /// Maps a row to its whitened terms, for one score after another.
    pub whitening: Transform,
    pub n_scores: usize,
    /// Rows × scores: the weighted derivatives of the log-likelihood.
    pub gradients: &'a [f64],
    /// For each row, a row-major matrix C with a column for each score. C'C is its weighted curvature.
    pub curvature_factors: &'a [f64],
    /// Each row's cluster, numbered from 0, or `u32::MAX` to leave it out. None makes every row a cluster.
    pub clusters: Option<&'a [u32]>,
    /// By cluster: how many independent copies of it the weights stand for.
    pub copies: Option<&'a [f64]>,
    pub power: f64,
    /// The number of whitened coordinates.
    pub rank: usize,
    /// Rank × contrasts, row-major: those whose degrees of freedom are wanted.
    pub contrasts: &'a [f64],
    /// Runs of orthonormal contrasts that are tested together.
    pub hypotheses: Vec<Range<usize>>,
}

/// Two measures of how a hypothesis's estimated covariance D varies, unless they cost too much:
/// Satterthwaite's degrees of freedom in an average direction, and the number of directions that a cluster
/// informs at once. For a Wishart matrix they are its degrees of freedom and its side.
pub type JointDf = Option<(f64, f64)>;

/// Each factor F stands for F'F, in whitened coordinates.
pub struct RobustCovariance {
    pub factor: Mat<f64>,
    /// The information in the directions that one cluster alone decides, whose variance cannot show.
    pub unidentified: Mat<f64>,
    /// For each contrast.
    pub df: Vec<f64>,
    /// For each hypothesis.
    pub joint_df: Vec<JointDf>,
}

/// Some neighbouring clusters.
struct Batch {
    /// A column s for each cluster.
    gradients: Mat<f64>,
    /// The orthogonal columns W of each cluster in turn, with WW' = M.
    directions: Mat<f64>,
    spans: Vec<Range<usize>>,
}

/// A batch's directions, and contrasts × directions: the vector t of a cluster and a contrast is the
/// product of the two over the cluster's span. −t·t' is the covariance of two clusters' terms.
struct Loadings(Batch, Mat<f64>);

struct Totals {
    covariance: Mat<f64>,
    unidentified: Mat<f64>,
    /// Each by contrast, over clusters: the sums of v, v², τ² and τ⁴, where v is the variance of the
    /// cluster's term and τ the component of its t along the contrast.
    moments: [Vec<f64>; 4],
    loadings: Vec<Loadings>,
}

/// The rows in the order of their clusters, and where each cluster starts.
struct Clusters {
    rows: Vec<u32>,
    starts: Vec<usize>,
}

impl Clusters {
    fn new(codes: Option<&[u32]>, n_rows: usize) -> Self {
        let mut rows: Vec<u32> = (0..n_rows as u32).collect();
        let code = |row: u32| codes.map_or(row, |codes| codes[row as usize]);
        rows.retain(|&row| code(row) != u32::MAX);
        rows.sort_by_key(|&row| code(row));
        let n_rows = rows.len();
        let starts = (0..=n_rows).filter(|&i| i == 0 || i == n_rows || code(rows[i]) != code(rows[i - 1]));
        Self { starts: starts.collect(), rows }
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn size(&self, cluster: usize) -> usize {
        self.starts[cluster + 1] - self.starts[cluster]
    }

    /// Runs of clusters with at most a block of rows, and each larger cluster alone.
    fn batches(&self) -> Vec<Range<usize>> {
        let mut batches: Vec<Range<usize>> = Vec::new();
        for cluster in 0..self.len() {
            match batches.last_mut() {
                Some(last) if self.starts[cluster + 1] - self.starts[last.start] <= BLOCK_ROWS => {
                    last.end += 1
                }
                _ => batches.push(cluster..cluster + 1),
            }
        }
        batches
    }
}

impl Sandwich<'_> {
    pub fn estimate(&self, table: &Table, context: &Context) -> Result<RobustCovariance> {
        let (n_rows, rank) = (table.n_rows(), self.rank);
        ensure!(
            n_rows * self.n_scores * rank > 0
                && self.whitening.matrix.nrows() == rank * self.n_scores
                && self.gradients.len() == n_rows * self.n_scores
                && self.curvature_factors.len() == self.gradients.len() * self.depth()
                && self.clusters.is_none_or(|codes| codes.len() == n_rows)
                && self
                    .hypotheses
                    .iter()
                    .all(|run| run.start < run.end && run.end <= self.contrasts().ncols()),
            "the model's covariance does not match the rows of X"
        );
        let clusters = Clusters::new(self.clusters, n_rows);
        ensure!(self.copies.is_none_or(|copies| copies.len() == clusters.len()), "each row needs a weight");
        let bytes = 64.0 * context.threads() as f64 * (rank as f64).powi(2);
        ensure_memory(bytes, &format!("robust errors for {rank} coefficients"))?;

        let (design, matrix) = self.whitening.clone().design(table)?;
        let (batches, is_exact) = (clusters.batches(), self.can_be_exact(&clusters));
        let inverse_lengths: Vec<f64> =
            self.contrasts().col_iter().map(|each| 1.0 / each.norm_l2()).collect();
        let task = |part: Range<usize>| {
            let mut totals = Totals::zeros(rank, self.contrasts().ncols());
            for members in &batches[part] {
                let batch = self.read(&design, matrix.as_ref(), &clusters, members.clone(), context)?;
                let loadings = self.add(batch, members.start, &inverse_lengths, &mut totals);
                totals.loadings.extend(is_exact.then_some(loadings));
            }
            Ok(totals)
        };
        let grain = batches.len().div_ceil(MOST_TASKS);
        let totals = context.reduce(0..batches.len(), grain, &task, &Totals::merge)?;
        let df = context.map(0..inverse_lengths.len(), |j| {
            let [sum, squares, along, fourth] = totals.moments.each_ref().map(|sums| sums[j]);
            let across =
                if is_exact { cross_terms(&totals.loadings, j, rank) } else { along * along - fourth };
            Ok(sum * sum / (squares + across.max(0.0)))
        })?;
        let joint_df = context.map(self.hypotheses.iter(), |run| {
            let work = ((clusters.len() * run.len()) as f64).powi(2) * rank as f64;
            Ok((is_exact && work <= EXACT_WORK).then(|| joint_df(&totals.loadings, run.clone(), rank)))
        })?;
        let factor = |products| eigen_factor(products, context).map(|columns| columns.transpose().to_owned());
        Ok(RobustCovariance {
            factor: factor(totals.covariance)?,
            unidentified: factor(totals.unidentified)?,
            df,
            joint_df,
        })
    }

    fn contrasts(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(self.contrasts, self.rank, self.contrasts.len() / self.rank)
    }

    /// The rows of each curvature factor.
    fn depth(&self) -> usize {
        self.curvature_factors.len() / self.gradients.len()
    }

    fn can_be_exact(&self, clusters: &Clusters) -> bool {
        let (n, rank) = (clusters.len(), self.rank);
        let n_directions: usize = (0..n).map(|cluster| rank.min(clusters.size(cluster) * self.depth())).sum();
        let work = self.contrasts().ncols() as f64 * rank as f64 * (n_directions + n * n.min(rank)) as f64;
        let cells = rank as f64 * n_directions as f64;
        n <= EXACT_CLUSTERS && self.copies.is_none() && work <= EXACT_WORK && cells <= EXACT_CELLS
    }

    /// A block's gradients, in a column for each row, and the columns Z whose ZZ' is its information.
    fn whitened(&self, block: &Block, matrix: MatRef<f64>) -> (Mat<f64>, Mat<f64>) {
        let (rank, m, depth) = (self.rank, self.n_scores, self.depth());
        let (images, rows) = (block.mapped(matrix), block.rows());
        let (mut gradients, mut columns) =
            (Mat::zeros(rank, rows.len()), Mat::zeros(rank, rows.len() * depth));
        for i in 0..rows.len() {
            for score in 0..m {
                let (row, image) = (rows.get(i), &images.col_as_slice(i)[score * rank..][..rank]);
                add_scaled(gradients.col_as_slice_mut(i), self.gradients[row * m + score], image);
                for k in 0..depth {
                    let factor = self.curvature_factors[(row * depth + k) * m + score];
                    add_scaled(columns.col_as_slice_mut(i * depth + k), factor, image);
                }
            }
        }
        (gradients, columns)
    }

    fn read(
        &self,
        design: &Design,
        matrix: MatRef<f64>,
        clusters: &Clusters,
        members: Range<usize>,
        context: &Context,
    ) -> Result<Batch> {
        let (rank, depth, first) = (self.rank, self.depth(), clusters.starts[members.start]);
        let rows = Rows::Listed(&clusters.rows[first..clusters.starts[members.end]]);
        let mut gradients = Mat::<f64>::zeros(rank, members.len());
        if rows.len() > BLOCK_ROWS.max(rank) {
            // The last column sums the gradients.
            let add = |sums: &mut Mat<f64>, block: &mut Block| {
                let (gradients, columns) = self.whitened(block, matrix);
                add_product(sums.subcols_mut(0, rank), columns.as_ref(), columns.transpose());
                for i in 0..gradients.ncols() {
                    add_scaled(sums.col_as_slice_mut(rank), 1.0, gradients.col_as_slice(i));
                }
            };
            let sums = design.pass(&rows, context, || Mat::zeros(rank, rank + 1), add, |a, b| *a += b)?;
            gradients.col_mut(0).copy_from(sums.col(rank));
            let directions = eigen_factor(sums.subcols(0, rank).to_owned(), context)?;
            let spans = std::iter::once(0..directions.ncols()).collect();
            return Ok(Batch { gradients, directions, spans });
        }
        let add = |blocks: &mut Vec<_>, block: &mut Block| blocks.push(self.whitened(block, matrix));
        let blocks = design.pass(&rows, context, Vec::new, add, Vec::extend)?;
        let mut by_row =
            blocks.iter().flat_map(|(of_rows, _)| (0..of_rows.ncols()).map(|i| of_rows.col_as_slice(i)));
        let mut columns =
            blocks.iter().flat_map(|(_, of_rows)| (0..of_rows.ncols()).map(|i| of_rows.col_as_slice(i)));
        let (mut directions, mut spans) = (Mat::<f64>::zeros(rank, rows.len() * depth), Vec::new());
        let mut end = 0;
        for (at, size) in members.map(|cluster| clusters.size(cluster)).enumerate() {
            by_row.by_ref().take(size).for_each(|row| add_scaled(gradients.col_as_slice_mut(at), 1.0, row));
            let mut width = size * depth;
            for (k, column) in columns.by_ref().take(width).enumerate() {
                directions.col_as_slice_mut(end + k).copy_from_slice(column);
            }
            if width > 1 && self.power > 0.0 {
                let orthogonal = orthogonalised(directions.subcols(end, width), context)?;
                width = orthogonal.ncols();
                directions.subcols_mut(end, width).copy_from(orthogonal);
            }
            spans.push(end..end + width);
            end += width;
        }
        Ok(Batch { gradients, directions: directions.subcols(0, end).to_owned(), spans })
    }

    /// Adds a batch whose first cluster is `first`. The `inverse_lengths` are those of the contrasts.
    fn add(&self, mut batch: Batch, first: usize, inverse_lengths: &[f64], totals: &mut Totals) -> Loadings {
        let mut loadings = self.contrasts().transpose() * &batch.directions;
        if self.power > 0.0 {
            vectorised!(|| self.correct(&mut batch, &mut loadings, first, inverse_lengths, totals));
        }
        add_product(totals.covariance.as_mut(), batch.gradients.as_ref(), batch.gradients.transpose());
        Loadings(batch, loadings)
    }

    /// Scales each cluster's gradient and loadings for its leverage, and adds its moments.
    #[inline(always)]
    fn correct(
        &self,
        batch: &mut Batch,
        loadings: &mut Mat<f64>,
        first: usize,
        inverse_lengths: &[f64],
        totals: &mut Totals,
    ) {
        let n = inverse_lengths.len();
        let (mut variances, mut alongs) = (vec![0.0; n], vec![0.0; n]);
        for (at, span) in batch.spans.iter().enumerate() {
            let copies = self.copies.map_or(1.0, |copies| copies[first + at]);
            let gradient = batch.gradients.col_as_slice_mut(at);
            variances.fill(0.0);
            alongs.fill(0.0);
            for k in span.clone() {
                let direction = batch.directions.col_as_slice(k);
                let squares = dot(direction, direction);
                let left = 1.0 - squares / copies;
                let scale = if left > EXACTLY_FITTED { left.powf(-self.power) } else { 0.0 };
                if scale == 0.0 {
                    let column = batch.directions.subcols(k, 1);
                    add_product(totals.unidentified.as_mut(), column, column.transpose());
                }
                if squares > 0.0 {
                    let change = (scale - 1.0) * dot(direction, gradient) / squares;
                    add_scaled(gradient, change, direction);
                }
                let own = variances.iter_mut().zip(&mut alongs);
                for (loading, (variance, along)) in loadings.col_as_slice_mut(k).iter_mut().zip(own) {
                    *along += *loading * *loading * scale;
                    *loading *= scale;
                    *variance += *loading * *loading * left;
                }
            }
            let (share, root) = (1.0 / copies, 1.0 / copies.sqrt());
            for cell in gradient {
                *cell *= root;
            }
            // Slices of one length let the loop vectorise.
            let [sums, squares, along, fourth] = totals.moments.each_mut().map(|sums| &mut sums[..n]);
            for j in 0..n {
                let square = (alongs[j] * inverse_lengths[j]).powi(2) * share;
                sums[j] += variances[j];
                squares[j] += variances[j] * variances[j] * share;
                along[j] += square;
                fourth[j] += square * square * share;
            }
        }
    }
}

impl Totals {
    fn zeros(rank: usize, n_contrasts: usize) -> Self {
        let (covariance, unidentified) = (Mat::zeros(rank, rank), Mat::zeros(rank, rank));
        let moments = std::array::from_fn(|_| vec![0.0; n_contrasts]);
        Self { covariance, unidentified, moments, loadings: Vec::new() }
    }

    fn merge(mut self, other: Self) -> Self {
        self.covariance += other.covariance;
        self.unidentified += other.unidentified;
        for (sums, others) in self.moments.iter_mut().zip(&other.moments) {
            add_scaled(sums, 1.0, others);
        }
        self.loadings.extend(other.loadings);
        self
    }
}

/// Each cluster's batch and span.
fn each_cluster(batches: &[Loadings]) -> impl Iterator<Item = (&Loadings, Range<usize>)> {
    batches.iter().flat_map(|batch| batch.0.spans.iter().map(move |span| (batch, span.clone())))
}

/// A column t for each of the contrasts, for one cluster after another.
fn cluster_vectors(batches: &[Loadings], contrasts: Range<usize>, rank: usize) -> Mat<f64> {
    let mut vectors = Mat::<f64>::zeros(rank, each_cluster(batches).count() * contrasts.len());
    for (at, (Loadings(batch, loadings), span)) in each_cluster(batches).enumerate() {
        for (place, contrast) in contrasts.clone().enumerate() {
            let vector = vectors.col_as_slice_mut(at * contrasts.len() + place);
            span.clone()
                .for_each(|k| add_scaled(vector, loadings[(contrast, k)], batch.directions.col_as_slice(k)));
        }
    }
    vectors
}

/// D is a sum over clusters of uu', for normal vectors u whose covariances G give its moments.
fn joint_df(batches: &[Loadings], contrasts: Range<usize>, rank: usize) -> (f64, f64) {
    let (q, vectors) = (contrasts.len(), cluster_vectors(batches, contrasts.clone(), rank));
    let (mut trace, mut trace_variance, mut cell_variances) = (0.0, 0.0, 0.0);
    for (at, (Loadings(_, loadings), span)) in each_cluster(batches).enumerate() {
        let own = loadings.get(contrasts.clone(), span);
        let mut covariances = -(vectors.subcols(at * q, q).transpose() * &vectors);
        add_product(covariances.subcols_mut(at * q, q), own, own.transpose());
        trace += covariances.subcols(at * q, q).diagonal().column_vector().sum();
        trace_variance += 2.0 * covariances.squared_norm_l2();
        for pair in (0..vectors.ncols()).step_by(q).map(|first| covariances.subcols(first, q)) {
            cell_variances += (0..q).map(|s| pair.row(s) * pair.col(s)).sum::<f64>();
            cell_variances += pair.diagonal().column_vector().sum().powi(2);
        }
    }
    let df = 2.0 * trace * trace * (1.0 + 2.0 / q as f64) / (trace_variance + 2.0 * cell_variances);
    (df, 2.0 * cell_variances / trace_variance - 1.0)
}

/// Σ (t·t')² over every two different clusters.
fn cross_terms(batches: &[Loadings], contrast: usize, rank: usize) -> f64 {
    let vectors = cluster_vectors(batches, contrast..contrast + 1, rank);
    let products =
        if vectors.ncols() < rank { vectors.transpose() * &vectors } else { &vectors * vectors.transpose() };
    products.squared_norm_l2()
        - vectors.col_iter().map(|vector| vector.squared_norm_l2().powi(2)).sum::<f64>()
}

/// Orthogonal columns W with WW' = ZZ', from the smaller of the two eigenproblems.
fn orthogonalised(columns: MatRef<f64>, context: &Context) -> Result<Mat<f64>> {
    if columns.ncols() >= columns.nrows() {
        return eigen_factor(columns * columns.transpose(), context);
    }
    Ok(columns * eigenpairs(columns.transpose() * columns, context)?.1)
}

/// Orthogonal columns W with WW' = `products`.
fn eigen_factor(products: Mat<f64>, context: &Context) -> Result<Mat<f64>> {
    let (values, vectors) = eigenpairs(products, context)?;
    Ok(Mat::from_fn(vectors.nrows(), values.len(), |i, k| vectors[(i, k)] * values[k].sqrt()))
}
