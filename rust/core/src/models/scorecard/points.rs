//! The best whole points for one set of conditions.
//!
//! Near the real coefficients the loss is almost quadratic, so the best points are among the lattice
//! points nearest to them. Those are listed as by Schnorr and Euchner (1994), and fitted in turn. The
//! self-concordance of the logistic loss (Bach 2010) says when no farther one can win.

use std::collections::BinaryHeap;

use faer::{Mat, Side};

use super::patterns::{Patterns, RIDGE, Term, inverse};
use super::rows::Rows;
use crate::Result;
use crate::runtime::simd::add_scaled;
use crate::solve::newton::Minimum;

/// How many lattice points are listed at each attempt. Only a proof needs more than the first.
const ATTEMPTS: [usize; 4] = [4, 64, 1024, 16_384];
/// The most partial vectors that are visited for each lattice point that is wanted.
const NODES_PER_POINT: usize = 5000;
/// Keeps every total an exact number.
const MOST_POINTS: i32 = 1_000_000;

#[derive(Debug, Clone)]
pub struct Card {
    /// Ascending candidates.
    pub conditions: Vec<usize>,
    pub points: Vec<i32>,
    pub intercept: f64,
    pub slope: f64,
    /// The weighted sum of the rows' log losses.
    pub loss: f64,
    pub objective: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub max_points: Option<i32>,
    pub slope: Option<f64>,
}

/// A set of conditions, with its best real coefficients.
pub struct Rounding<'a> {
    rows: &'a Rows<'a>,
    conditions: &'a [usize],
    patterns: Patterns,
    terms: Vec<Term>,
    fit: Minimum,
}

impl<'a> Rounding<'a> {
    pub fn new(rows: &'a Rows<'a>, conditions: &'a [usize], start: Vec<f64>) -> Result<Self> {
        let patterns = rows.group(conditions).patterns();
        let terms = patterns.terms(0..conditions.len());
        let fit = patterns.fit(&terms, None, start)?;
        Ok(Self { rows, conditions, patterns, terms, fit })
    }

    /// No card with all the conditions has a lower objective.
    pub fn bound(&self) -> f64 {
        self.fit.loss + self.rows.candidates.penalty(self.conditions)
    }

    /// The best card that was found below `ceiling`, and whether no better one has all the conditions.
    /// A search that `proves` this gives every condition some points; any other may leave some out.
    pub fn best(&self, scale: Scale, mut ceiling: f64, proves: bool) -> Result<(Option<Card>, bool)> {
        if self.bound() >= ceiling {
            return Ok((None, true));
        }
        if self.conditions.is_empty() {
            return Ok((Some(self.card(&[], scale, 1.0)?), true));
        }
        let covariance = inverse(&self.fit.information, self.conditions.len() + 1);
        let Some(mut lattice) = Lattice::new(self, &covariance, scale, !proves) else {
            return Ok((None, false));
        };
        let (spread, mut best) = (self.largest_deviation(&covariance), None);
        // A rise of the loss by `gap` means a quadratic rise of at most this.
        let reach = |gap: f64| {
            let linear = gap.max(0.0) * spread / 2f64.sqrt();
            1.001 * ((linear + (linear * linear + 4.0 * gap.max(0.0)).sqrt()) / 2.0).powi(2)
        };
        for &count in &ATTEMPTS[..if proves { ATTEMPTS.len() } else { 1 }] {
            let (nearest, covered) = lattice.nearest(count, reach(ceiling - self.bound()));
            for Nearby { distance, points, slope } in nearest {
                if f64::from_bits(distance) > reach(ceiling - self.bound()) {
                    break;
                }
                let card = self.card(&points, scale, f64::from_bits(slope))?;
                if card.objective < ceiling && card.slope > 0.0 {
                    (ceiling, best) = (card.objective - 1e-10 * self.rows.total_weight, Some(card));
                }
            }
            if covered >= reach(ceiling - self.bound()) {
                return Ok((best, true));
            }
        }
        Ok((best, false))
    }

    /// The largest standard error of any pattern's score.
    fn largest_deviation(&self, covariance: &[Vec<f64>]) -> f64 {
        let mut met = Vec::new();
        let variances = self.patterns.masks.iter().map(|mask| {
            met.clear();
            met.extend((0..covariance.len()).filter(|&at| at == 0 || mask >> (at - 1) & 1 == 1));
            met.iter().flat_map(|&a| met.iter().map(move |&b| covariance[a][b])).sum::<f64>()
        });
        variances.fold(0.0, f64::max).sqrt()
    }

    /// Fits the intercept, and the slope unless `scale` fixes it.
    pub fn card(&self, points: &[i32], scale: Scale, slope: f64) -> Result<Card> {
        let mut totals = vec![0.0; self.patterns.masks.len()];
        self.terms
            .iter()
            .zip(points)
            .for_each(|(term, &own)| add_scaled(&mut totals, own.into(), &term.values));
        let ridge = RIDGE * points.iter().map(|&own| f64::from(own).powi(2)).sum::<f64>();
        let intercept = self.fit.parameters[0];
        let (intercept, slope, loss) = if scale.slope.is_some() || ridge == 0.0 {
            let slope = scale.slope.unwrap_or(1.0);
            totals.iter_mut().for_each(|total| *total *= slope);
            let fit = self.patterns.fit(&[], Some(&totals), vec![intercept])?;
            (fit.parameters[0], slope, fit.loss)
        } else {
            let fit = self.patterns.fit(&[Term { values: totals, ridge }], None, vec![intercept, slope])?;
            (fit.parameters[0], fit.parameters[1], fit.loss - ridge * fit.parameters[1].powi(2) / 2.0)
        };
        let used = self.conditions.iter().zip(points).filter(|&(_, &own)| own != 0);
        let (conditions, points): (Vec<usize>, _) = used.map(|(&index, &own)| (index, own)).unzip();
        let objective = loss + ridge * slope * slope / 2.0 + self.rows.candidates.penalty(&conditions);
        Ok(Card { conditions, points, intercept, slope, loss, objective })
    }
}

/// The floats are not negative, so their bits are in their order.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Nearby {
    distance: u64,
    points: Vec<i32>,
    slope: u64,
}

/// The sums of a², ab and b² over the levels so far, where a and b are the whitened points and coefficients.
type Products = [f64; 3];

/// The distance of points z is the least of ½‖L⁻¹(slope × z − coefficients)‖² over the allowed slopes, where
/// LL' is the coefficients' covariance. L is triangular, so the first few points bound the distance.
struct Lattice {
    /// The condition at each level, from the largest coefficient, which sets the slope.
    order: Vec<usize>,
    lower: Mat<f64>,
    targets: Vec<f64>,
    ranges: Vec<(i32, i32)>,
    slope: Option<f64>,
    allows_zero: bool,
    /// The rest is the state of a search. The points are by condition, and `whitened` by level.
    points: Vec<i32>,
    whitened: Vec<f64>,
    found: BinaryHeap<Nearby>,
    count: usize,
    radius: f64,
    nodes_left: usize,
}

impl Lattice {
    fn new(set: &Rounding, covariance: &[Vec<f64>], scale: Scale, allows_zero: bool) -> Option<Self> {
        let (coefficients, size) = (&set.fit.parameters[1..], set.conditions.len());
        let mut order = Vec::from_iter(0..size);
        order.sort_by_key(|&at| -(coefficients[at].abs() * 1e6).round() as i64);
        let ordered = Mat::from_fn(size, size, |a, b| covariance[order[a] + 1][order[b] + 1]);
        let lower = ordered.llt(Side::Lower).ok()?.L().to_owned();
        let mut targets: Vec<f64> = Vec::new();
        for (level, &at) in order.iter().enumerate() {
            let known: f64 = targets.iter().enumerate().map(|(b, target)| lower[(level, b)] * target).sum();
            targets.push((coefficients[at] - known) / lower[(level, level)]);
        }
        let most = scale.max_points.unwrap_or(MOST_POINTS);
        let range = |&at: &usize| {
            let sign = set.rows.candidates.all[set.conditions[at]].sign;
            (if sign > 0 { 0 } else { -most }, if sign < 0 { 0 } else { most })
        };
        Some(Self {
            ranges: order.iter().map(range).collect(),
            order,
            lower,
            targets,
            slope: scale.slope,
            allows_zero,
            points: vec![0; size],
            whitened: vec![0.0; size],
            found: BinaryHeap::new(),
            count: 0,
            radius: 0.0,
            nodes_left: 0,
        })
    }

    /// Up to `count` of the nearest within `radius`, and the distance within which there are no others.
    fn nearest(&mut self, count: usize, radius: f64) -> (Vec<Nearby>, f64) {
        (self.count, self.radius, self.nodes_left) = (count, radius, count * NODES_PER_POINT);
        self.descend(0, [0.0; 3]);
        let covered = if self.nodes_left == 0 { -1.0 } else { self.radius };
        (std::mem::take(&mut self.found).into_sorted_vec(), covered)
    }

    fn best_slope(&self, [squares, products, _]: Products) -> f64 {
        self.slope.unwrap_or(if products > 0.0 { products / squares } else { 0.0 })
    }

    fn distance(&self, sums @ [squares, products, targets]: Products) -> f64 {
        let slope = self.best_slope(sums);
        (slope * slope * squares - 2.0 * slope * products + targets).max(0.0) / 2.0
    }

    /// Tries the points of one level outwards from the best, since the distance grows on either side.
    fn descend(&mut self, level: usize, sums: Products) {
        if level == self.order.len() {
            return self.record(sums);
        }
        let known: f64 = (0..level).map(|b| self.lower[(level, b)] * self.whitened[b]).sum();
        let (pivot, target, (low, high)) =
            (self.lower[(level, level)], self.targets[level], self.ranges[level]);
        let centre = known + pivot * target / self.best_slope(sums).max(f64::MIN_POSITIVE);
        let first = centre.floor().clamp(low.into(), high.into()) as i32;
        let step = |own: i32| {
            let value = (f64::from(own) - known) / pivot;
            (value, [sums[0] + value * value, sums[1] + value * target, sums[2] + target * target])
        };
        let mut next = [first, first + 1];
        while self.nodes_left > 0 {
            self.nodes_left -= 1;
            let distances = next.map(|own| {
                if (low..=high).contains(&own) { self.distance(step(own).1) } else { f64::INFINITY }
            });
            let side = usize::from(distances[1] < distances[0]);
            if distances[side] >= self.radius {
                return;
            }
            let own = next[side];
            next[side] += [-1, 1][side];
            if own != 0 || self.allows_zero {
                let (value, sums) = step(own);
                (self.points[self.order[level]], self.whitened[level]) = (own, value);
                self.descend(level + 1, sums);
            }
        }
    }

    fn record(&mut self, sums: Products) {
        // With a free slope, a multiple of some points is the same model.
        let divisor = self.points.iter().fold(0, |divisor, own| greatest_common_divisor(divisor, own.abs()));
        if self.slope.is_none() && divisor != 1 {
            return;
        }
        let [distance, slope] = [self.distance(sums), self.best_slope(sums)].map(f64::to_bits);
        self.found.push(Nearby { distance, points: self.points.clone(), slope });
        if self.found.len() > self.count
            && let Some(farthest) = self.found.pop()
        {
            self.radius = f64::from_bits(farthest.distance);
        }
    }
}

fn greatest_common_divisor(a: i32, b: i32) -> i32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
