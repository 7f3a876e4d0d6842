//! The design matrix of one term. A row has one, two or four cells that are not zero.

use std::ops::Range;

use faer::Mat;

use super::axis::Axis;

/// Coefficients run through the nodes of the last axis first. The intercept has no axis.
#[derive(Clone)]
pub struct Basis<'a> {
    pub axes: Vec<Axis<'a>>,
    /// For each axis, the share of the training weight at each node.
    pub masses: Vec<Vec<f64>>,
    pub size: usize,
    /// The first coefficient of each row.
    firsts: Vec<u32>,
    /// For each sloped axis, the distance between the coefficients of neighbouring nodes, and each row's
    /// fraction of the way between them.
    slopes: Vec<(usize, Vec<f64>)>,
}

/// Evaluates `$body` with `$width` as a constant: the number of cells in a row of `$basis`.
macro_rules! with_width {
    ($basis:expr, $width:ident, $body:expr) => {
        match $basis.slopes.len() {
            0 => {
                const $width: usize = 1;
                $body
            }
            1 => {
                const $width: usize = 2;
                $body
            }
            _ => {
                const $width: usize = 4;
                $body
            }
        }
    };
}

/// The slices that a loop over rows reads, taken out of a basis once.
#[derive(Clone, Copy)]
struct Reader<'b, const W: usize> {
    firsts: &'b [u32],
    fractions: [&'b [f64]; 2],
    offsets: [usize; W],
}

impl<const W: usize> Reader<'_, W> {
    #[inline(always)]
    fn at(&self, row: usize) -> (usize, [f64; W]) {
        let share = |axis: usize, is_next: bool| match W >> axis {
            0 | 1 => 1.0,
            _ if is_next => self.fractions[axis][row],
            _ => 1.0 - self.fractions[axis][row],
        };
        (self.firsts[row] as usize, std::array::from_fn(|k| share(0, k & 1 == 1) * share(1, k & 2 == 2)))
    }
}

impl<'a> Basis<'a> {
    pub fn new(axes: Vec<Axis<'a>>, weights: &[f64]) -> Self {
        let (mut firsts, mut slopes, mut masses) = (vec![0; weights.len()], Vec::new(), Vec::new());
        let (size, total) = (axes.iter().map(|axis| axis.n_nodes).product(), weights.iter().sum::<f64>());
        let mut stride = size;
        for axis in &axes {
            stride /= axis.n_nodes;
            let ((nodes, fractions), mut mass) = (axis.rows(), vec![0.0; axis.n_nodes + 1]);
            for (row, (&node, weight)) in nodes.iter().zip(weights).enumerate() {
                let fraction = fractions.as_ref().map_or(0.0, |all| all[row]);
                firsts[row] += node * stride as u32;
                mass[node as usize] += weight * (1.0 - fraction);
                mass[node as usize + 1] += weight * fraction;
            }
            masses.push(mass[..axis.n_nodes].iter().map(|mass| mass / total).collect());
            slopes.extend(fractions.map(|fractions| (stride, fractions)));
        }
        Self { axes, masses, size, firsts, slopes }
    }

    pub fn columns(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.grid.index).collect()
    }

    /// For each coefficient, its share of the training weight if the columns were independent.
    pub fn joint_masses(&self) -> Vec<f64> {
        let outer =
            |all: Vec<f64>, own: &Vec<f64>| all.iter().flat_map(|a| own.iter().map(move |b| a * b)).collect();
        self.masses.iter().fold(vec![1.0], outer)
    }

    #[inline(always)]
    fn reader<const W: usize>(&self) -> Reader<'_, W> {
        let stride = |axis: usize| self.slopes.get(axis).map_or(0, |slope| slope.0);
        Reader {
            firsts: &self.firsts,
            fractions: [0, 1].map(|axis| self.slopes.get(axis).map_or(&[][..], |slope| &slope.1)),
            offsets: std::array::from_fn(|k| (k & 1) * stride(0) + (k >> 1) * stride(1)),
        }
    }

    /// Adds the term's values in `rows` to `scores`, which begin at the first of them.
    pub fn add_scores(&self, coefficients: &[f64], rows: Range<usize>, scores: &mut [f64]) {
        with_width!(self, W, {
            let reader = self.reader::<W>();
            for (row, score) in rows.zip(scores) {
                let (first, values) = reader.at(row);
                *score += (0..W).map(|k| values[k] * coefficients[first + reader.offsets[k]]).sum::<f64>();
            }
        })
    }

    /// For each coefficient, the sum over the rows of its cell times the row's factor.
    pub fn sums(&self, factors: &[f64]) -> Vec<f64> {
        self.sums_by(factors, 4, |row| row % 4).chunks(4).map(|parts| parts.iter().sum()).collect()
    }

    /// The same within each of `n_sets` sets of rows, as coefficients × sets.
    #[inline(always)]
    pub fn sums_by(&self, factors: &[f64], n_sets: usize, set_of: impl Fn(usize) -> usize) -> Vec<f64> {
        let mut sums = vec![0.0; self.size * n_sets];
        with_width!(self, W, {
            let (reader, mut cells) = (self.reader::<W>(), vec![[0.0; W]; sums.len()]);
            for (row, factor) in factors.iter().enumerate() {
                let (first, values) = reader.at(row);
                let cell = &mut cells[first * n_sets + set_of(row)];
                *cell = std::array::from_fn(|k| cell[k] + factor * values[k]);
            }
            for (k, offset) in reader.offsets.into_iter().enumerate() {
                sums[offset * n_sets..].iter_mut().zip(&cells).for_each(|(sum, cell)| *sum += cell[k]);
            }
        });
        sums
    }

    /// This design's transpose, times the diagonal of `weights`, times the design of `other`.
    /// With `rows`, the weights are of those rows alone.
    pub fn products(&self, other: &Self, weights: &[f64], rows: Option<&[u32]>) -> Mat<f64> {
        with_width!(self, V, {
            with_width!(other, W, {
                let (sizes, own, theirs) = ([self.size, other.size], self.reader::<V>(), other.reader::<W>());
                match rows {
                    Some(rows) => products(own, theirs, sizes, rows.iter().map(|&row| row as usize), weights),
                    None => products(own, theirs, sizes, 0..weights.len(), weights),
                }
            })
        })
    }
}

/// A row's products are added to one place in memory, and spread over the matrix at the end.
fn products<const V: usize, const W: usize>(
    own: Reader<V>,
    theirs: Reader<W>,
    [down, across]: [usize; 2],
    rows: impl Iterator<Item = usize>,
    weights: &[f64],
) -> Mat<f64> {
    let (n_own, n_theirs) = (down - own.offsets[V - 1], across - theirs.offsets[W - 1]);
    let mut cells = vec![[[0.0; W]; V]; n_own * n_theirs];
    for (row, weight) in rows.zip(weights) {
        let ((a, left), (b, right)) = (own.at(row), theirs.at(row));
        let (cell, right) = (&mut cells[a * n_theirs + b], right.map(|value| weight * value));
        for (sums, left) in cell.iter_mut().zip(left) {
            *sums = std::array::from_fn(|k| sums[k] + left * right[k]);
        }
    }
    let mut matrix = vec![0.0; down * across];
    for (a, cells) in cells.chunks(n_theirs).enumerate() {
        for (j, first) in own.offsets.into_iter().enumerate() {
            for (k, offset) in theirs.offsets.into_iter().enumerate() {
                let sums = &mut matrix[(a + first) * across + offset..];
                sums.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += cell[j][k]);
            }
        }
    }
    Mat::from_fn(down, across, |a, b| matrix[a * across + b])
}
