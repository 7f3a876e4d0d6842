//! The prior of a term: a sum of simple shapes with independent normal coefficients.
//!
//! Shapes of one kind share a variance, which is a variance component of the term. The logarithms of the
//! components of one kind are normal across the terms, so a column of little evidence borrows from the
//! others. Variances follow the fixed-point iteration of MacKay (1992).

use std::ops::Range;

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Side};

use super::axis::Axis;
use super::basis::Basis;
use super::system::Square;
use crate::runtime::simd::{dot, sum};

/// A column of more labels than this is not fitted jointly with the others in one step.
const MOST_JOINT_LABELS: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Line,
    /// A line in a mixture of the values and their ranks, which for a skewed column resembles its logarithm.
    RankLine,
    /// Changes of slope.
    Bend,
    /// A rise from one node to the next.
    Rise,
    Jump,
    /// An effect of one value of a discrete column.
    Spike,
    Label,
    Missing,
    /// The product of two columns' shapes, of which this many are not lines.
    Pair(u8),
}

impl Kind {
    /// As a share of the target's unit, for a table of one column.
    fn first_variance(self) -> f64 {
        match self {
            Self::Line | Self::RankLine => 0.2,
            Self::Label | Self::Missing => 0.3,
            Self::Jump => 1.0,
            Self::Bend => 0.05,
            Self::Rise | Self::Pair(_) => 0.02,
            Self::Spike => 0.01,
        }
    }
}

/// The values of a shape at the nodes, scaled so that its coefficient has its component's variance.
pub type Shape = Vec<f64>;

#[derive(Clone)]
struct Component {
    kind: Kind,
    shapes: Range<usize>,
    variance: f64,
}

#[derive(Clone)]
pub struct Prior {
    /// Nodes × shapes. None stands for the identity.
    shapes: Option<Mat<f64>>,
    components: Vec<Component>,
    /// A factor on each shape's variance. These give heavy tails, so that one label or rise may stand out.
    local_scales: Vec<f64>,
    pub precision: Square,
}

/// For each shape: the square of its fitted coefficient over its prior variance, and its effective degrees
/// of freedom. The marginal likelihood is stationary where their sums are equal.
pub struct Evidence {
    pub squares: Vec<f64>,
    pub degrees: Vec<f64>,
}

impl Prior {
    /// Every coefficient has this variance, which is never estimated.
    pub fn vague(size: usize, variance: f64) -> Self {
        let precision = match size > MOST_JOINT_LABELS {
            true => Square::Diagonal(vec![1.0 / variance; size]),
            false => Square::Dense(Mat::from_fn(size, size, |a, b| f64::from(a == b) / variance)),
        };
        Self { shapes: None, components: Vec::new(), local_scales: Vec::new(), precision }
    }

    /// `unit` scales the first variances. Those that `earlier` has estimated are kept.
    pub fn new(basis: &Basis, unit: f64, earlier: Option<&Self>) -> Self {
        let mut prior = Self::vague(0, 1.0);
        let groups = match &basis.axes[..] {
            [axis] if !axis.grid.is_ordered() && basis.size > MOST_JOINT_LABELS => {
                let variance = unit * Kind::Label.first_variance();
                prior.components.push(Component { kind: Kind::Label, shapes: 0..basis.size, variance });
                prior.local_scales = vec![1.0; basis.size];
                prior.refresh();
                return prior;
            }
            [axis] => curve_shapes(axis, &basis.masses[0]),
            axes => pair_shapes([0, 1].map(|side| side_shapes(&axes[side], &basis.masses[side]))),
        };
        let mut all = Vec::new();
        for (kind, shapes) in groups.into_iter().filter(|group| !group.1.is_empty()) {
            let known = earlier.and_then(|prior| prior.components.iter().find(|known| known.kind == kind));
            let variance = known.map_or(unit * kind.first_variance(), |known| known.variance);
            prior.components.push(Component { kind, shapes: all.len()..all.len() + shapes.len(), variance });
            all.extend(shapes);
        }
        prior.local_scales = vec![1.0; all.len()];
        prior.shapes = Some(Mat::from_fn(basis.size, all.len(), |node, shape| all[shape][node]));
        prior.refresh();
        prior
    }

    pub fn scale(&mut self, factor: f64) {
        self.components.iter_mut().for_each(|component| component.variance *= factor);
        self.refresh();
    }

    fn variances(&self) -> Vec<f64> {
        let each = self.components.iter().flat_map(|part| part.shapes.clone().map(|_| part.variance));
        each.zip(&self.local_scales).map(|(variance, scale)| variance * scale).collect()
    }

    /// Recomputes the precision from the variances.
    pub fn refresh(&mut self) {
        // Shapes are centred, so their covariance is singular without a little more on its diagonal.
        const JITTER: f64 = 1e-6;
        if self.components.is_empty() {
            return;
        }
        let variances = self.variances();
        let Some(shapes) = &self.shapes else {
            self.precision = Square::Diagonal(variances.iter().map(|variance| 1.0 / variance).collect());
            return;
        };
        let size = shapes.nrows();
        let mut covariance = shapes * ColRef::from_slice(&variances).as_diagonal() * shapes.transpose();
        let mean = covariance.diagonal().column_vector().sum() / size as f64;
        (0..size).for_each(|at| covariance[(at, at)] += JITTER * mean);
        if let Ok(factor) = covariance.llt(Side::Lower) {
            self.precision = Square::Dense(factor.inverse());
        }
    }

    /// From the coefficients and the posterior covariance of one score.
    pub fn evidence(&self, coefficients: &[f64], covariance: &Square) -> Evidence {
        let (variances, pulls) = (self.variances(), self.precision.times(coefficients));
        let (slopes, curvatures): (Vec<f64>, Vec<f64>) = match (&self.shapes, &self.precision, covariance) {
            (Some(shapes), Square::Dense(precision), Square::Dense(covariance)) => {
                let weighted = precision * shapes;
                let left = shapes - covariance * &weighted;
                let of_shape = |j: usize| {
                    (dot(shapes.col_as_slice(j), &pulls), dot(left.col_as_slice(j), weighted.col_as_slice(j)))
                };
                (0..variances.len()).map(of_shape).unzip()
            }
            (_, _, Square::Diagonal(posterior)) => (
                pulls,
                variances.iter().zip(posterior).map(|(prior, own)| (1.0 - own / prior) / prior).collect(),
            ),
            _ => (Vec::new(), Vec::new()),
        };
        Evidence {
            squares: variances.iter().zip(slopes).map(|(variance, slope)| variance * slope * slope).collect(),
            degrees: variances
                .iter()
                .zip(curvatures)
                .map(|(v, curvature)| (v * curvature).max(0.0))
                .collect(),
        }
    }

    /// For each shape, its quadratic form in `matrix`.
    pub fn forms(&self, matrix: &Mat<f64>) -> Vec<f64> {
        let Some(shapes) = &self.shapes else { return Vec::new() };
        let products = matrix * shapes;
        (0..shapes.ncols()).map(|j| dot(shapes.col_as_slice(j), products.col_as_slice(j))).collect()
    }

    pub fn has_shapes(&self) -> bool {
        self.shapes.is_some()
    }
}

/// One step of every variance. Each prior then needs [`Prior::refresh`].
pub fn update_variances(priors: &mut [(&mut Prior, Evidence)], unit: f64, learning_rate: f64) {
    // The degrees of freedom of the Student distribution that the local scales give.
    const TAILS: f64 = 4.0;
    // Keeps a step of all variances of one kind short where the data say little about them.
    const DAMPING: f64 = 0.5;
    let totals = |part: &Component, evidence: &Evidence| {
        [&evidence.squares, &evidence.degrees].map(|all| sum(&all[part.shapes.clone()]))
    };
    let mut kinds: Vec<(Kind, [f64; 4])> = Vec::new();
    for (prior, evidence) in priors.iter() {
        for part in &prior.components {
            let at = kinds.iter().position(|kind| kind.0 == part.kind).unwrap_or_else(|| {
                kinds.push((part.kind, [0.0; 4]));
                kinds.len() - 1
            });
            let [squares, degrees] = totals(part, evidence);
            let added = [1.0, part.variance.ln(), squares, degrees];
            kinds[at].1.iter_mut().zip(added).for_each(|(total, added)| *total += added);
        }
    }
    for (prior, evidence) in priors {
        for part in &mut prior.components {
            let [count, logs, all_squares, all_degrees] =
                kinds.iter().find(|kind| kind.0 == part.kind).map_or([1.0; 4], |kind| kind.1);
            let common = (all_squares + DAMPING) / (all_degrees + DAMPING);
            let ([squares, degrees], excess) = (totals(part, evidence), part.variance.ln() - logs / count);
            // Twice the precision of a log-variance about the mean of its kind.
            let pull =
                if matches!(part.kind, Kind::Line | Kind::RankLine | Kind::Pair(_)) { 1.0 } else { 0.5 };
            let own = (squares / common + pull * (-excess).max(0.0) + pull)
                / (degrees + pull * excess.max(0.0) + pull);
            let factor = (common * own).clamp(0.05, 50.0).powf(learning_rate);
            part.variance = (part.variance * factor).clamp(1e-12 * unit, 1e4 * unit);
            for shape in part.shapes.clone().filter(|_| part.shapes.len() > 1) {
                let scale = &mut prior.local_scales[shape];
                *scale =
                    (*scale * evidence.squares[shape] / factor + TAILS) / (evidence.degrees[shape] + TAILS);
            }
        }
    }
}

/// Builds shapes that average 0 over the rows. Those of the values are 0 at the node of missing values.
struct Shaper<'b> {
    axis: &'b Axis<'b>,
    masses: &'b [f64],
    /// Each node's value, and its rank mixed with that, both from 0 to 1.
    values: Vec<f64>,
    ranks: Vec<f64>,
}

impl<'b> Shaper<'b> {
    fn new(axis: &'b Axis<'b>, masses: &'b [f64]) -> Self {
        const VALUE_SHARE: f64 = 0.3;
        let (nodes, grid) = (0..axis.knots.len(), axis.grid);
        let values =
            Vec::from_iter(nodes.map(|node| axis.fraction(0, axis.knots.len() - 1, axis.position(node))));
        let rank = |(&knot, value): (&usize, &f64)| {
            let own = if grid.is_discrete { 0.5 * grid.weights[knot] } else { 0.0 };
            let rank = (grid.weight_of(0..knot) + own) / grid.weight_of(0..usize::MAX).max(f64::MIN_POSITIVE);
            (1.0 - VALUE_SHARE) * rank + VALUE_SHARE * value
        };
        Self { axis, masses, ranks: axis.knots.iter().zip(&values).map(rank).collect(), values }
    }

    fn centred(&self, n_nodes: usize, value: impl Fn(usize) -> f64) -> Shape {
        let mut shape = Vec::from_iter((0..n_nodes).map(value));
        let mean = dot(&shape, self.masses) / sum(&self.masses[..n_nodes]).max(f64::MIN_POSITIVE);
        shape.iter_mut().for_each(|value| *value -= mean);
        shape.resize(self.axis.n_nodes, 0.0);
        shape
    }

    fn of_values(&self, value: impl Fn(usize) -> f64) -> Shape {
        self.centred(self.values.len(), value)
    }

    fn product(&self, a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).zip(self.masses).map(|((a, b), mass)| a * b * mass).sum()
    }

    /// Scales shapes so that their variances over the rows add up to 1.
    fn standardised(&self, mut shapes: Vec<Shape>) -> Vec<Shape> {
        let variance: f64 = shapes.iter().map(|shape| self.product(shape, shape)).sum();
        let present = sum(&self.masses[..self.values.len()]);
        shapes.iter_mut().flatten().for_each(|value| *value /= (variance / present).sqrt());
        shapes.retain(|_| variance > 0.0);
        shapes
    }

    fn line(&self, positions: &[f64]) -> Vec<Shape> {
        self.standardised(vec![self.of_values(|node| positions[node])])
    }

    /// The difference between two nodes, which is expected to be no larger for a rare one.
    fn contrast(&self, n_nodes: usize) -> Vec<Shape> {
        vec![self.centred(n_nodes, |node| 2.0 * node as f64)]
    }

    fn indicators(&self, nodes: impl Iterator<Item = usize>, size: f64) -> Vec<Shape> {
        nodes.map(|own| self.centred(self.axis.n_nodes, |node| size * f64::from(node == own))).collect()
    }

    fn step(&self, first: usize, size: f64) -> Shape {
        self.of_values(|node| size * f64::from(node >= first))
    }

    fn is_jump(&self, node: usize) -> bool {
        self.axis.knots[node - 1] == self.axis.knots[node]
    }

    fn jumps(&self) -> Vec<Shape> {
        (1..self.values.len()).filter(|&node| self.is_jump(node)).map(|node| self.step(node, 1.0)).collect()
    }

    /// The increments of a Brownian motion.
    fn rises(&self) -> Vec<Shape> {
        let rise = |node: usize| self.step(node, (self.ranks[node] - self.ranks[node - 1]).sqrt());
        self.standardised((1..self.values.len()).filter(|&node| !self.is_jump(node)).map(rise).collect())
    }

    /// The increments of an integrated Brownian motion, without their linear trend.
    fn bends(&self) -> Vec<Shape> {
        let (ranks, line) = (&self.ranks, self.of_values(|node| self.ranks[node]));
        let bend = |at: usize| {
            let size = (ranks[at + 1] - ranks[at - 1]).sqrt();
            let hinge = self.of_values(|node| size * (ranks[node] - ranks[at]).max(0.0));
            let trend = self.product(&hinge, &line) / self.product(&line, &line);
            hinge.iter().zip(&line).map(|(hinge, line)| hinge - trend * line).collect()
        };
        self.standardised((1..ranks.len() - 1).map(bend).collect())
    }
}

fn curve_shapes(axis: &Axis, masses: &[f64]) -> Vec<(Kind, Vec<Shape>)> {
    let (shaper, n_values) = (Shaper::new(axis, masses), axis.knots.len());
    let mut groups = match n_values {
        0 if axis.n_nodes == 2 => vec![(Kind::Line, shaper.contrast(2))],
        0 => vec![(Kind::Label, shaper.indicators(0..axis.n_nodes, 1.0))],
        1 => Vec::new(),
        2 if axis.grid.is_discrete => vec![(Kind::Line, shaper.contrast(2))],
        _ => vec![
            (Kind::Line, shaper.line(&shaper.values)),
            (Kind::RankLine, shaper.line(&shaper.ranks)),
            (Kind::Bend, shaper.bends()),
            (Kind::Rise, shaper.rises()),
            (Kind::Jump, shaper.jumps()),
            (Kind::Spike, shaper.indicators((0..n_values).filter(|_| axis.grid.is_discrete), 1.0)),
        ],
    };
    groups.push((Kind::Missing, shaper.indicators(axis.missing_node().into_iter(), 1.0)));
    groups
}

/// The shapes of one column of a pair: its line, if it has one, and the others.
pub fn side_shapes(axis: &Axis, masses: &[f64]) -> [Vec<Shape>; 2] {
    let shaper = Shaper::new(axis, masses);
    let [line, mut others] = match axis.knots.len() {
        0 if axis.n_nodes == 2 => [shaper.contrast(2), Vec::new()],
        0 => [Vec::new(), shaper.indicators(0..axis.n_nodes, 1.0)],
        1 => [Vec::new(), Vec::new()],
        2 => [shaper.contrast(2), Vec::new()],
        _ => [shaper.line(&shaper.ranks), [shaper.rises(), shaper.jumps()].concat()],
    };
    others.extend(shaper.indicators(axis.missing_node().into_iter(), 1.0));
    [line, others]
}

fn pair_shapes([first, second]: [[Vec<Shape>; 2]; 2]) -> Vec<(Kind, Vec<Shape>)> {
    let outer = |a: &Shape, b: &Shape| a.iter().flat_map(|a| b.iter().map(move |b| a * b)).collect();
    let group = |(i, j): (usize, usize)| {
        let shapes = first[i].iter().flat_map(|a| second[j].iter().map(move |b| outer(a, b)));
        (Kind::Pair((i + j) as u8), shapes.collect())
    };
    [(0, 0), (0, 1), (1, 0), (1, 1)].map(group).into()
}
