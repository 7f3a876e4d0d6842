//! The best further condition for a pattern.

use std::ops::Range;

use super::gain::{Candidate, Vacancy};
use super::pattern::{Pattern, Test};
use super::sums::{Layout, Quad, add_quads, count, cumulate, one_at_a_time};
use crate::runtime::simd::vectorised;

/// A screening tries about this many thresholds of a column.
pub const SCREENED_CUTS: usize = 16;
/// So many columns pass it, and are then scanned with the other rules allowed for.
pub const EXACT_COLUMNS: usize = 5;
/// Neighbouring thresholds make nearly the same rule, so the choice among them counts only in part.
const THRESHOLD_SHARE: f64 = 0.5;
const LEVEL_PRIOR_ROWS: f64 = 5.0;

/// Some bins, as a span of an ordering of the occupied ones, and perhaps that of missing cells.
#[derive(Clone)]
struct Split {
    span: Range<usize>,
    with_missing: bool,
    choices: f64,
}

impl Vacancy<'_> {
    /// `base` with one more test: the best on each of the columns that pass a screening, the best first.
    /// The columns `also` pass in any case.
    pub fn with_each_test(&self, base: &Pattern, also: Option<usize>) -> Vec<Candidate> {
        let columns = self.problem.columns;
        let rows = base.rows(columns);
        let positions = base.positions(columns, &rows);
        let histogram = |layout: Layout, column: usize| {
            let bins = &columns[column].bins[..];
            self.terms.histogram(layout, (&rows, &positions), columns[column].n_bins, |row| bins[row].into())
        };
        let [quick, exact] = [false, true].map(|is_exact| self.layout(base.ramp.is_some(), is_exact));
        let screen = |column: usize| self.best_split_gain(quick, column, &histogram(quick, column));
        let always = also.into_iter().chain(base.ramp.map(|ramp| ramp.column));
        let found = self.shortlist(&self.columns, EXACT_COLUMNS, screen, always);
        self.ranked(
            found
                .into_iter()
                .filter_map(|column| self.best_test(exact, base, column, &histogram(exact, column))),
        )
    }

    /// The `n_kept` of `columns` that screen best, and those in `always`.
    pub fn shortlist(
        &self,
        columns: &[usize],
        n_kept: usize,
        screen: impl Fn(usize) -> f64,
        always: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        if columns.len() <= n_kept + 1 {
            return columns.to_vec();
        }
        let going = columns.iter().take_while(|_| !self.problem.must_stop());
        let mut screened = Vec::from_iter(going.map(|&column| (column, screen(column) as f32)));
        screened.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut kept = Vec::from_iter(screened.iter().take(n_kept).map(|&(column, _)| column).chain(always));
        kept.sort_unstable();
        kept.dedup();
        kept
    }

    /// The best first. Those that differ only by rounding keep their order.
    pub fn ranked(&self, candidates: impl IntoIterator<Item = Candidate>) -> Vec<Candidate> {
        let mut ranked: Vec<Candidate> = Vec::new();
        for candidate in candidates {
            if !ranked.iter().any(|earlier| earlier.pattern == candidate.pattern) {
                let at = ranked.iter().position(|earlier| self.is_above(candidate.net(), earlier.net()));
                ranked.insert(at.unwrap_or(ranked.len()), candidate);
            }
        }
        ranked
    }

    /// The gain of a rule on each side of the column's best split, as a tree would measure it.
    pub fn best_split_gain(&self, layout: Layout, column: usize, histogram: &[Quad]) -> f64 {
        vectorised!(|| {
            let mut best = f64::NEG_INFINITY;
            for order in self.orderings(layout, column, histogram) {
                self.each_split(
                    layout,
                    column,
                    histogram,
                    &order,
                    #[inline(always)]
                    |split, sides| {
                        let gain =
                            self.gain(layout, sides[0]).max(0.0) + self.gain(layout, sides[1]).max(0.0);
                        best = best.max(gain - self.least_cost(split.choices));
                    },
                );
            }
            best
        })
    }

    fn best_test(
        &self,
        layout: Layout,
        base: &Pattern,
        column: usize,
        histogram: &[Quad],
    ) -> Option<Candidate> {
        let earlier = self.problem.choices(&base.with(Test::new(column, [], 0.0)));
        let (mut best, mut best_net) = (None, f64::NEG_INFINITY);
        for order in self.orderings(layout, column, histogram) {
            let mut found = None;
            vectorised!(|| {
                self.each_split(
                    layout,
                    column,
                    histogram,
                    &order,
                    #[inline(always)]
                    |split, sides| {
                        // Of two sides that serve equally, the smaller one makes the rule.
                        let is_larger = count(sides[0]) > count(sides[1]);
                        for is_outside in [is_larger, !is_larger] {
                            let (sums, choices) = (sides[usize::from(is_outside)], earlier + split.choices);
                            let gain = self.gain(layout, sums);
                            if gain - self.least_cost(choices) > best_net {
                                let cost = self.cost(layout, sums, choices);
                                if self.is_above(gain - cost, best_net) {
                                    best_net = gain - cost;
                                    found = Some((split.clone(), is_outside, is_larger, gain, cost));
                                }
                            }
                        }
                    },
                )
            });
            if let Some((split, is_outside, is_larger, gain, cost)) = found {
                let test = self.test_of(layout, column, histogram, &order, &split, is_larger);
                best = Some(Candidate {
                    pattern: base.with(if is_outside { test.negated() } else { test }),
                    gain,
                    cost,
                });
            }
        }
        best
    }

    /// Bins without rows go by their place if the column is ordered. Otherwise they follow the missing
    /// cells, and where there are none of those either, the larger side.
    fn test_of(
        &self,
        layout: Layout,
        column: usize,
        histogram: &[Quad],
        order: &[usize],
        split: &Split,
        is_larger: bool,
    ) -> Test {
        let own = &self.problem.columns[column];
        let (missing, is_empty) =
            (own.n_bins - 1, |bin: usize| count(&histogram[bin * layout.len()..]) == 0.0);
        let inside = &order[split.span.clone()];
        let takes_missing =
            if is_empty(missing) { is_larger } else { split.with_missing || inside.contains(&missing) };
        if own.is_ordered() {
            let last = inside[inside.len() - 1];
            let end = order.get(split.span.end).map_or(missing, |next| (last + 1 + next) / 2);
            return Test::new(column, (0..end).chain(takes_missing.then_some(missing)), split.choices);
        }
        let unseen = (0..own.n_bins).filter(|&bin| takes_missing && is_empty(bin));
        Test::new(column, inside.iter().copied().chain(unseen), split.choices)
    }

    /// The occupied bins, in the orders whose starts are worth trying as groups. Levels are sorted by their
    /// residual, and for a line also by its slope, in the scores where those differ most.
    fn orderings(&self, layout: Layout, column: usize, histogram: &[Quad]) -> Vec<Vec<usize>> {
        let (own, sums) = (&self.problem.columns[column], |bin: usize| &histogram[bin * layout.len()..]);
        let n_bins = own.n_bins - usize::from(own.is_ordered());
        let occupied = Vec::from_iter((0..n_bins).filter(|&bin| count(sums(bin)) > 0.0));
        if own.is_ordered() || occupied.len() <= 3 {
            return vec![occupied];
        }
        let all = cumulate(histogram, layout.len(), occupied.iter().copied());
        let total = &all[all.len() - layout.len()..];
        // The residual and the Hessian along the constant, or along the line about its mean.
        let along = |sums: &[Quad], score: usize, is_slope: bool| {
            if !is_slope {
                return (sums[score].0[3], sums[score].0[2]);
            }
            let [flat, first, second] = [0, 1, 2].map(|power| layout.moments(power).start + score);
            let mean = total[first].0[2] / total[flat].0[2];
            let square = sums[second].plus(-2.0 * mean, sums[first]).plus(mean * mean, sums[flat]);
            (sums[first].plus(-mean, sums[flat]).0[3], square.0[2])
        };
        let directions = (0..layout.n_scores).flat_map(|score| [(score, false), (score, true)]);
        let keyed =
            directions.filter(|&(_, is_slope)| layout.has_line || !is_slope).map(|(score, is_slope)| {
                // Each level is shrunk as if it had a few more rows without a residual.
                let prior = LEVEL_PRIOR_ROWS * along(total, score, is_slope).1 / count(total);
                let (mut keys, mut spread) = (vec![0.0; own.n_bins], 0.0);
                for &bin in &occupied {
                    let (residual, hessian) = along(sums(bin), score, is_slope);
                    keys[bin] = (residual / (hessian + prior)) as f32;
                    spread += residual * residual / (hessian + prior);
                }
                (spread as f32, keys)
            });
        let mut keyed = Vec::from_iter(keyed);
        keyed.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sorted = keyed.iter().take(if layout.width == 0 { 2 } else { 3 }).map(|(_, keys)| {
            let mut order = occupied.clone();
            order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
            order
        });
        sorted.collect()
    }

    /// Calls `visit` with the sums inside and outside each split that leaves enough rows on both sides.
    #[inline(always)]
    fn each_split(
        &self,
        layout: Layout,
        column: usize,
        histogram: &[Quad],
        order: &[usize],
        mut visit: impl FnMut(&Split, [&[Quad]; 2]),
    ) {
        let (own, length, n) = (&self.problem.columns[column], layout.len(), order.len());
        let running = cumulate(histogram, length, order.iter().copied());
        let missing = &histogram[(own.n_bins - 1) * length..];
        let has_missing = own.is_ordered() && count(missing) > 0.0;
        let mut total = running[n * length..].to_vec();
        add_quads(&mut total, f64::from(has_missing), missing);
        let of_column = self.problem.condition_choices;
        let mut splits = Vec::with_capacity(2 * n);
        if own.is_ordered() {
            let choices = of_column
                + THRESHOLD_SHARE * (((n.max(1) - 1) * (1 + usize::from(has_missing))).max(1) as f64).ln();
            let stride = if layout.width == 0 { n.div_ceil(SCREENED_CUTS).max(1) } else { 1 };
            for end in (stride.div_ceil(2)..n).step_by(stride) {
                splits.push(Split { span: 0..end, with_missing: false, choices });
                splits.extend(has_missing.then_some(Split { span: 0..end, with_missing: true, choices }));
            }
            splits.extend(has_missing.then_some(Split {
                span: 0..n,
                with_missing: false,
                choices: of_column,
            }));
        } else {
            // The logarithm of the number of groups of each size.
            let mut groups = 0.0;
            for end in 1..n {
                groups += ((n + 1 - end) as f64 / end as f64).ln();
                let choices = of_column + groups - 2f64.ln();
                splits.push(Split { span: 0..end, with_missing: false, choices });
            }
            let choices = of_column + (n as f64 / 2.0).ln();
            splits.extend((2..n).map(|end| Split { span: end - 1..end, with_missing: false, choices }));
        }
        let (mut inside, mut outside) = (total.clone(), total.clone());
        for split in &splits {
            let [before, after] =
                [split.span.start, split.span.end].map(|at| &running[at * length..][..length]);
            let with_missing = f64::from(split.with_missing);
            let n_inside = count(after) - count(before) + with_missing * count(missing);
            if n_inside.min(count(&total) - n_inside) >= self.problem.least_rows {
                for at in 0..length {
                    inside[at] = after[at].plus(-1.0, before[at]).plus(with_missing, missing[at]);
                    outside[at] = total[at].plus(-1.0, inside[at]);
                    one_at_a_time();
                }
                visit(split, [&inside, &outside]);
            }
        }
    }
}
