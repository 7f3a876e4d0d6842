//! From the smooth model to a few pieces in each term.
//!
//! Moving the scores from the posterior mean raises the expected loss by half the square of the change,
//! weighted by the Hessian. A term gives up one node after another, always the cheapest by that measure, and
//! stops where a row of its table is no longer worth its price. The price rises until all rows are few enough.

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Side};

use super::axis::Axis;
use super::basis::Basis;
use super::pieces::{Move, Partition};
use super::smooth::{Smooth, scores};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, sum};
use crate::{Error, Result};

/// A row must add this much log-likelihood, times the square root of the loss in those units. More data
/// thereby earn more rows, but only slowly.
const PRICE: f64 = 0.006;
/// How often each term takes up what the others have lost.
const SWEEPS: usize = 3;

/// A sum of coefficients, by their positions and factors.
type Constraint = Vec<(usize, f64)>;

/// The best coefficients of one score under the constraints so far, and the inverse Hessian within those.
#[derive(Clone)]
struct Projection {
    values: Vec<f64>,
    inverse: Mat<f64>,
    /// The diagonal of `inverse` before any constraint, by which rounding is recognised.
    scales: Vec<f64>,
}

impl Projection {
    fn product(&self, a: &Constraint, b: &Constraint) -> f64 {
        a.iter().map(|&(i, u)| u * b.iter().map(|&(j, v)| v * self.inverse[(i, j)]).sum::<f64>()).sum()
    }

    fn excess(&self, constraint: &Constraint) -> f64 {
        constraint.iter().map(|&(at, factor)| factor * self.values[at]).sum()
    }

    fn is_implied(&self, constraint: &Constraint, variance: f64) -> bool {
        variance
            <= 1e-10 * constraint.iter().map(|&(at, factor)| factor * factor * self.scales[at]).sum::<f64>()
    }

    /// Twice the loss that these constraints would add.
    fn cost(&self, constraints: &[Constraint]) -> f64 {
        let (mut cost, mut done) = (0.0, Vec::<(&Constraint, Vec<f64>, f64)>::new());
        for own in constraints {
            let (mut row, mut excess) = (Vec::with_capacity(done.len() + 1), self.excess(own));
            for (other, factors, reduced) in &done {
                let shared: f64 = row.iter().zip(factors).map(|(a, b)| a * b).sum();
                row.push((self.product(own, other) - shared) / factors[row.len()]);
                excess -= row[row.len() - 1] * reduced;
            }
            let variance = self.product(own, own) - row.iter().map(|x| x * x).sum::<f64>();
            if !self.is_implied(own, variance) {
                cost += excess * excess / variance;
                row.push(variance.sqrt());
                done.push((own, row, excess / variance.sqrt()));
            }
        }
        cost
    }

    /// Imposes a constraint, and returns its cost.
    fn impose(&mut self, constraint: &Constraint) -> f64 {
        let (variance, excess) = (self.product(constraint, constraint), self.excess(constraint));
        if self.is_implied(constraint, variance) {
            return 0.0;
        }
        let mut column = vec![0.0; self.values.len()];
        constraint
            .iter()
            .for_each(|&(at, factor)| add_scaled(&mut column, factor, self.inverse.col_as_slice(at)));
        add_scaled(&mut self.values, -excess / variance, &column);
        for (at, own) in column.iter().enumerate() {
            add_scaled(self.inverse.col_as_slice_mut(at), -own / variance, &column);
        }
        excess * excess / variance
    }
}

/// A term on its way to few pieces.
#[derive(Clone)]
pub struct ShortTerm<'b> {
    pub basis: &'b Basis<'b>,
    pub sides: Vec<Partition<'b>>,
    projections: Vec<Projection>,
    /// 1 if it may only rise, -1 if it may only fall, or 0.
    pub direction: f64,
    cost: f64,
}

/// A term's moves, and its cost, its rows and its free nodes after each number of them at which it may stop.
#[derive(Default)]
struct Path {
    moves: Vec<(usize, Move)>,
    stops: Vec<(usize, f64, usize, usize)>,
}

impl Path {
    /// The number of moves and of rows at which the cost plus the price of the rows is least.
    fn stop(&self, price: f64) -> (usize, usize) {
        let total = |&(_, cost, n_rows, n_nodes): &(usize, f64, usize, usize)| {
            cost + price * (n_rows as f64 + 0.1 * n_nodes as f64)
        };
        self.stops.iter().min_by(|a, b| total(a).total_cmp(&total(b))).map_or((0, 0), |stop| (stop.0, stop.2))
    }
}

impl<'b> ShortTerm<'b> {
    fn new(basis: &'b Basis<'b>, values: &[f64], metric: &[f64], direction: f64) -> Result<Self> {
        // A little weight on every node keeps the term near the smooth one where there are no rows.
        let anchor = if basis.axes.len() == 2 { 0.02 } else { 1e-4 };
        let sides =
            Vec::from_iter(basis.axes.iter().zip(&basis.masses).map(|(axis, own)| Partition::new(axis, own)));
        let masses = Vec::from_iter(basis.joint_masses().iter().map(|mass| mass + 0.01 / basis.size as f64));
        let project = |(values, weights): (&[f64], &[f64])| {
            let (mut hessian, total) = (basis.products(basis, weights, None), sum(weights));
            masses.iter().enumerate().for_each(|(at, mass)| hessian[(at, at)] += anchor * total * mass);
            let singular = |_| Error::Invalid("the additive model's equations are not finite".into());
            let inverse = hessian.llt(Side::Lower).map_err(singular)?.inverse();
            let scales = inverse.diagonal().column_vector().iter().copied().collect();
            Ok(Projection { values: values.to_vec(), inverse, scales })
        };
        let each = values.chunks(basis.size).zip(metric.chunks(metric.len() * basis.size / values.len()));
        let mut term = Self {
            basis,
            sides,
            projections: each.map(project).collect::<Result<_>>()?,
            direction,
            cost: 0.0,
        };
        for side in (0..2).filter(|_| basis.axes.len() == 2) {
            term.impose(side, &term.sides[side].mean());
        }
        term.keep_direction();
        Ok(term)
    }

    pub fn values(&self, score: usize) -> &[f64] {
        &self.projections[score].values
    }

    pub fn is_null(&self) -> bool {
        self.sides.iter().any(Partition::is_constant)
    }

    pub fn n_rows(&self) -> usize {
        if self.is_null() { 0 } else { self.sides.iter().map(Partition::n_rows).product() }
    }

    /// A constraint along one side, at each free node of the other.
    fn constraints(&self, side: usize, along: &Constraint) -> Vec<Constraint> {
        let [_, second] = &self.sides[..] else { return vec![along.clone()] };
        let across = second.axis.n_nodes;
        let at =
            |own: usize, other: usize| if side == 0 { own * across + other } else { other * across + own };
        let at_node = |other: usize| along.iter().map(|&(own, factor)| (at(own, other), factor)).collect();
        self.sides[1 - side].free_nodes().into_iter().map(at_node).collect()
    }

    fn impose(&mut self, side: usize, along: &Constraint) {
        for constraint in self.constraints(side, along) {
            self.cost += self.projections.iter_mut().map(|own| own.impose(&constraint)).sum::<f64>();
        }
    }

    /// The cost of a move, and the number of nodes that it takes away.
    fn cost(&self, side: usize, step: Move) -> (f64, f64) {
        let constraints = self.constraints(side, &self.sides[side].constraint(step));
        (self.projections.iter().map(|own| own.cost(&constraints)).sum(), constraints.len() as f64)
    }

    fn apply(&mut self, side: usize, step: Move) {
        self.impose(side, &self.sides[side].constraint(step));
        self.sides[side].apply(step);
        self.keep_direction();
    }

    /// Flattens the segment that runs most against the direction, until none does.
    fn keep_direction(&mut self) {
        let Some(side) = self.sides.first().filter(|_| self.direction != 0.0) else { return };
        let rise = |ends: &&[usize]| self.direction * (self.values(0)[ends[1]] - self.values(0)[ends[0]]);
        let against = side.kept.windows(2).filter(|ends| !side.is_flat(ends[0]) && rise(ends) < 0.0);
        if let Some(ends) = against.min_by(|a, b| rise(a).total_cmp(&rise(b))) {
            self.apply(0, side.flattening(ends[0], ends[1]));
        }
    }

    /// The cheapest move for each node that it takes away, and whether a piece of too few rows requires it.
    fn next_move(&self, least_rows: f64) -> Option<(usize, Move, bool)> {
        let all = Vec::from_iter(self.sides.iter().map(|side| side.moves(least_rows)));
        let is_forced = all.iter().any(|(moves, is_forced)| *is_forced && !moves.is_empty());
        let open = all.iter().enumerate().filter(|(_, own)| own.1 == is_forced);
        let costs =
            open.flat_map(|(side, own)| own.0.iter().map(move |&step| (side, step))).map(|(side, step)| {
                let (cost, n_nodes) = self.cost(side, step);
                ((cost / n_nodes) as f32, side, step)
            });
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, side, step)| (side, step, is_forced))
    }

    fn path(mut self, least_rows: f64, context: &Context) -> Result<Path> {
        let mut path = Path::default();
        loop {
            context.check()?;
            let next = if self.is_null() { None } else { self.next_move(least_rows) };
            if next.is_none_or(|(_, _, is_forced)| !is_forced) {
                let n_nodes: usize = self.sides.iter().map(|side| side.free_nodes().len()).product();
                path.stops.push((
                    path.moves.len(),
                    self.cost,
                    self.n_rows(),
                    n_nodes * usize::from(!self.is_null()),
                ));
            }
            let Some((side, step, _)) = next else { return Ok(path) };
            path.moves.push((side, step));
            self.apply(side, step);
        }
    }

    /// Makes those slopes flat that are worth far less than a row, since a constant is easier to read.
    fn flatten(&mut self, price: f64, least_rows: f64) {
        for side in (0..self.sides.len()).filter(|&side| self.basis.axes[side].is_sloped).collect::<Vec<_>>()
        {
            for step in self.sides[side].flattenings() {
                let Move::Tie(low, high) = step else { continue };
                if !self.sides[side].kept.windows(2).any(|ends| ends == [low, high]) {
                    continue;
                }
                let mut after = self.sides[side].clone();
                after.apply(step);
                let (cost, n_nodes) = self.cost(side, step);
                let is_no_worse = after.n_rows() <= self.sides[side].n_rows() && !after.moves(least_rows).1;
                if is_no_worse && !after.is_constant() && cost < 0.3 * price * n_nodes {
                    self.apply(side, step);
                }
            }
        }
    }

    /// Moves the coefficients, within their constraints, to take up `errors`, which are scores × rows.
    fn absorb(&mut self, errors: &mut [f64], metric: &[f64]) {
        let n_rows = errors.len() / self.projections.len();
        let before = Vec::from_iter(self.projections.iter().map(|own| own.values.clone()));
        for ((own, errors), weights) in
            self.projections.iter_mut().zip(errors.chunks(n_rows)).zip(metric.chunks(n_rows))
        {
            let gradient = self.basis.sums(&Vec::from_iter(errors.iter().zip(weights).map(|(e, w)| e * w)));
            let step = &own.inverse * ColRef::from_slice(&gradient);
            own.values.iter_mut().zip(step.iter()).for_each(|(value, step)| *value += step);
        }
        self.keep_direction();
        for ((own, mut change), errors) in self.projections.iter().zip(before).zip(errors.chunks_mut(n_rows))
        {
            add_scaled(&mut change, -1.0, &own.values);
            self.basis.add_scores(&change, 0..n_rows, errors);
        }
    }
}

/// For a column of many labels: the same curve, with labels of nearly equal effect at one node.
pub fn pooled<'a>(smooth: &Smooth<'a>, term: usize) -> Option<(Basis<'a>, Vec<f64>)> {
    let (basis, values) = (&smooth.bases[term], &smooth.coefficients[term]);
    let most = if smooth.target.n_scores() == 1 { 24 } else { 64 };
    let [axis] = &basis.axes[..] else { return None };
    if axis.grid.is_ordered() || basis.size <= most {
        return None;
    }
    let range =
        |own: &[f64]| own.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (x.min(low), x.max(high)));
    let width = |own: &&[f64]| range(own).1 - range(own).0;
    let widest = values.chunks(basis.size).max_by(|a, b| width(a).total_cmp(&width(b)))?;
    let (low, high) = range(widest);
    let slots = Vec::from_iter(
        widest.iter().map(|value| ((value - low) / (high - low) * (most as f64 - 0.5)) as usize),
    );
    let used = Vec::from_iter((0..most).filter(|slot| slots.contains(slot)));
    let group = |node: usize| used.partition_point(|&slot| slot < slots[node]);
    let nodes = axis.nodes.iter().map(|&node| group(node as usize) as u32).collect();
    let new = Basis::new(vec![Axis::of_groups(axis.grid, nodes)], smooth.target.weights);
    let mut means = vec![0.0; new.size * smooth.target.n_scores()];
    for (at, value) in values.iter().enumerate() {
        let (score, node) = (at / basis.size, at % basis.size);
        means[score * new.size + group(node)] += value * basis.masses[0][node] / new.masses[0][group(node)];
    }
    Some((new, means))
}

/// The short model.
pub struct Short<'b> {
    /// One for each term of the smooth model.
    pub terms: Vec<ShortTerm<'b>>,
    /// Scores × rows.
    pub scores: Vec<f64>,
    /// Whether the limit on rows took away some that were worth their price.
    pub is_at_limit: bool,
}

/// `terms` are those of `smooth`, each with its coefficients, after [`pooled`].
pub fn simplify<'b>(
    smooth: &Smooth,
    terms: &[(&'b Basis<'b>, &[f64])],
    context: &Context,
) -> Result<Short<'b>> {
    let (target, params, least_rows) = (smooth.target, smooth.setting.params, smooth.setting.least_rows);
    // Rows that are fitted with confidence have almost no Hessian, yet a large change would matter there.
    let floor = 0.1 * sum(&smooth.at.hessians) / (target.n_scores() as f64 * target.n_observations());
    let weighted = smooth.at.hessians.iter().zip(target.weights.iter().cycle());
    let metric = Vec::from_iter(weighted.map(|(hessian, weight)| hessian.max(weight * floor.max(1e-12))));
    let started = context.map(terms, |&(basis, values)| {
        let direction = if let [column] = basis.columns()[..] { params.directions[column] } else { 0 };
        let term = ShortTerm::new(basis, values, &metric, f64::from(direction))?;
        Ok((term.clone().path(least_rows, context)?, term))
    })?;

    // Without noise, the price is a small share of the loss without any term.
    let null_loss = target.at(&target.null_scores).loss;
    let fair =
        (2.0 * smooth.dispersion * PRICE * smooth.expected_loss().sqrt()).max(1e-6 * null_loss).max(1e-300);
    let n_rows = |price: f64| started.iter().map(|(path, _)| path.stop(price).1).sum::<usize>();
    let mut price = fair;
    while n_rows(price) > params.max_rows && price < 1e290 {
        price *= 1.05;
    }
    let mut short = context.map(started, |(path, mut term)| {
        path.moves[..path.stop(price).0].iter().for_each(|&(side, step)| term.apply(side, step));
        term.flatten(fair, least_rows);
        Ok(term)
    })?;

    // What one term has lost, a correlated one may take up.
    let used = Vec::from_iter(short.iter().filter(|term| !term.is_null()));
    let bases = Vec::from_iter(used.iter().map(|term| term.basis));
    let values = used.iter().map(|term| term.projections.iter().flat_map(|own| own.values.clone()).collect());
    let mut errors = smooth.scores.clone();
    add_scaled(&mut errors, -1.0, &target.null_scores);
    add_scaled(&mut errors, -1.0, &scores(&bases, &Vec::from_iter(values), target, context)?);
    let mut order = Vec::from_iter((0..short.len()).filter(|&term| !short[term].is_null()));
    let sizes = Vec::from_iter((0..short.len()).map(|term| smooth.variance_of(term)));
    order[1..].sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    for _ in 0..SWEEPS {
        for &term in &order {
            context.check()?;
            short[term].absorb(&mut errors, &metric);
        }
    }
    let mut scores = smooth.scores.clone();
    add_scaled(&mut scores, -1.0, &errors);
    Ok(Short { terms: short, scores, is_at_limit: price > fair })
}
