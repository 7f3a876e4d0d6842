//! From a pattern of bins to a rule in the user's units, with round thresholds and a range for its line.

use super::search::Search;
use crate::data::bins::Edges;
use crate::data::{Region, Table, roundest};
use crate::predictor::rules::{Basis, Line, Rule};
use crate::runtime::simd::sum;

/// To reach a round number, a line may go this share of its range beyond the training rows.
const OVERHANG: f64 = 0.05;
/// A line's tail is long if it adds more than two standard deviations of the noise.
const LONG_TAIL: f64 = 4.0;
/// Its rows bear it out if their residuals have at most this share of the squares of what it adds.
const TAIL_RESIDUALS: f64 = 0.25;

/// The search's rule at `at`, without coefficients.
pub fn rule_of(search: &Search, at: usize, table: &Table) -> Rule {
    let (problem, pattern, mut rule) = (search.problem, &search.rules[at].pattern, Rule::default());
    let mut tested = Vec::from_iter(pattern.tests.iter().map(|test| test.column));
    tested.sort_unstable();
    tested.dedup();
    for column in tested {
        let passes = |bin: u8| pattern.tests.iter().all(|test| test.column != column || test.passes(bin));
        rule.conditions.push(problem.columns[column].condition(column, passes));
    }
    for at in 0..rule.conditions.len() {
        let mut condition = rule.conditions.remove(at);
        if let Region::Between(low, high) = &mut condition.region {
            let cells = cells_where(&rule, table, condition.column, &problem.target.rows);
            [low, high].into_iter().for_each(|threshold| *threshold = rounder(*threshold, &cells));
        }
        rule.conditions.insert(at, condition);
    }
    Rule { line: line_of(search, at, &rule, table), ..rule }
}

/// The cells of one column where a rule holds, each with its position in `rows`.
fn cells_where(rule: &Rule, table: &Table, column: usize, rows: &[u32]) -> Vec<(usize, f64)> {
    let mut basis = Basis::default();
    basis.read(rule, table, rows.into());
    table.column(column).read(rows, &mut basis.distances);
    basis.distances.into_iter().enumerate().filter(|&(row, _)| basis.holds[row] > 0.0).collect()
}

/// The roundest threshold that divides `cells` as this one does.
fn rounder(threshold: f64, cells: &[(usize, f64)]) -> f64 {
    let cells = || cells.iter().map(|&(_, cell)| cell);
    let below = cells().filter(|&cell| cell < threshold).fold(f64::NEG_INFINITY, f64::max);
    let above = cells().filter(|&cell| cell >= threshold).fold(f64::INFINITY, f64::min);
    if below.is_finite() && above.is_finite() { roundest(below, above) } else { threshold }
}

fn line_of(search: &Search, at: usize, rule: &Rule, table: &Table) -> Option<Line> {
    let ramp = search.rules[at].pattern.ramp?;
    let column = &search.problem.columns[ramp.column];
    let (Some(axis), Edges::Thresholds(cuts)) = (&column.axis, &column.edges) else { return None };
    let mut cells = cells_where(rule, table, ramp.column, &search.problem.target.rows);
    let has_missing = cells.iter().any(|(_, cell)| cell.is_nan());
    let origin = if has_missing || axis.origin_bin == 0 {
        axis.knots[axis.origin_bin]
    } else {
        cuts[axis.origin_bin - 1]
    };
    cells.iter_mut().filter(|(_, cell)| cell.is_nan()).for_each(|(_, cell)| *cell = origin);
    cells.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (least, most) = (cells.first()?.1, cells.last()?.1);
    let low = Some(axis.knots[ramp.low]).filter(|&knot| ramp.low > 0 && knot > least);
    let high = axis.knots.get(ramp.high).copied().filter(|&knot| knot < most);
    let near = |cell: f64, end: f64| {
        let slack = 0.1 * (end - cell).abs();
        if axis.has_round_knots {
            roundest(cell - slack, cell + slack)
        } else {
            axis.knots[column.edges.bin(cell)]
        }
    };
    let low = low.or_else(|| {
        doubtful_tail(search, at, cells.iter())
            .map(|cell| near(cell, least))
            .filter(|&cell| cell < high.unwrap_or(most))
    });
    let high = high.or_else(|| {
        doubtful_tail(search, at, cells.iter().rev())
            .map(|cell| near(cell, most))
            .filter(|&cell| cell > low.unwrap_or(least))
    });
    let (knots, overhang) = ([low.is_some(), high.is_some()], OVERHANG * (most - least));
    let low = low.unwrap_or_else(|| roundest(least - overhang, least));
    let high = high.unwrap_or_else(|| 0.0 - roundest(-most - overhang, -most));
    Some(Line { column: ramp.column, origin: origin.clamp(low, high), low, high, knots, slopes: Vec::new() })
}

/// Where a line should level off, if it goes far on a few rows that do not bear it out. `cells` come from
/// that end inwards.
fn doubtful_tail<'c>(
    search: &Search,
    at: usize,
    cells: impl Iterator<Item = &'c (usize, f64)>,
) -> Option<f64> {
    let (problem, fit, mut n_rows) = (search.problem, &search.fit, 0.0);
    let (feature, counts) = (&fit.features[search.span(at).end - 1], &problem.target.counts);
    let &[slope] = &feature.coefficients[..] else { return None };
    let is_needed = |&&(row, _): &&(usize, f64)| {
        n_rows += counts[row];
        n_rows - counts[row] < problem.least_rows
    };
    let tail = Vec::from_iter(cells.take_while(is_needed));
    let (&&(first, _), &&(last, knot)) = (tail.first()?, tail.last()?);
    let added = |row: usize| (slope * (feature.values[row] - feature.values[last])).powi(2);
    let (mut errors, mut signal) = (0.0, 0.0);
    for &&(row, _) in tail.iter().filter(|&&&(_, cell)| cell != knot) {
        errors += fit.at.residuals[row].powi(2) / fit.at.hessians[row];
        signal += fit.at.hessians[row] * added(row);
    }
    let noise = search.scales.dispersion * sum(counts) / sum(&fit.at.hessians);
    (added(first) > LONG_TAIL * noise && errors > TAIL_RESIDUALS * signal).then_some(knot)
}
