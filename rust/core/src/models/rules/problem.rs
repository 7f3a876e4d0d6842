//! What stays the same throughout a search: its rows, its limits, and how many rules it can choose from.
//!
//! "Choices" are the logarithm of a number of rules, among which chance alone would make one look good.

use super::RuleParams;
use super::columns::SearchColumn;
use super::pattern::{Pattern, Ramp};
use super::target::Target;
use crate::runtime::simd::sum;
use crate::runtime::{Context, Deadline};

/// The choices of any condition, beside those of its column and its threshold or labels.
const CONDITION_CHOICES: f64 = 1.1;
const KNOT_CHOICES: f64 = 1.5;
/// A column with an effect usually has a trend, so the choices of a line without conditions count only in part.
const LINE_SHARE: f64 = 0.6;

pub struct Problem<'a> {
    pub target: &'a Target,
    pub columns: &'a [SearchColumn],
    pub params: &'a RuleParams,
    pub context: &'a Context,
    /// The columns that vary.
    pub usable: Vec<usize>,
    /// Just below the number that was asked for, so that the rounding of a sum of counts cannot matter.
    pub least_rows: f64,
    /// Those of a condition, before its threshold or labels.
    pub condition_choices: f64,
    line_choices: f64,
    deadline: Deadline,
}

impl<'a> Problem<'a> {
    pub fn new(
        target: &'a Target,
        columns: &'a [SearchColumn],
        params: &'a RuleParams,
        deadline: Deadline,
        context: &'a Context,
    ) -> Self {
        let varies = |&j: &usize| columns[j].bins.iter().any(|&bin| bin != columns[j].bins[0]);
        let (usable, ln) =
            (Vec::from_iter((0..columns.len()).filter(varies)), |n: usize| (n.max(1) as f64).ln());
        Self {
            target,
            columns,
            params,
            context,
            least_rows: params.least_rows * (1.0 - 1e-9),
            condition_choices: CONDITION_CHOICES + ln(usable.len()),
            line_choices: ln(2 * columns.iter().filter(|column| column.axis.is_some()).count()),
            usable,
            deadline,
        }
    }

    pub fn must_stop(&self) -> bool {
        self.deadline.has_passed() || self.context.check().is_err()
    }

    pub fn choices(&self, pattern: &Pattern) -> f64 {
        let of_tests: f64 = pattern.tests.iter().map(|test| test.choices).sum();
        of_tests + pattern.ramp.map_or(0.0, |ramp| self.choices_of_line(ramp, !pattern.tests.is_empty()))
    }

    #[inline(always)]
    pub fn choices_of_line(&self, ramp: Ramp, has_tests: bool) -> f64 {
        let n_knots = u8::from(ramp.low > 0) + u8::from(ramp.high < self.columns[ramp.column].n_bins - 1);
        self.line_choices * if has_tests { 1.0 } else { LINE_SHARE } + KNOT_CHOICES * f64::from(n_knots)
    }

    pub fn has_room(&self, pattern: &Pattern) -> bool {
        pattern.tests.len() < self.params.max_conditions
    }

    /// Whether enough rows lie inside the pattern, outside each of its tests, and off each end of its line.
    pub fn has_support(&self, pattern: &Pattern, rows: &[u32], positions: &[f64]) -> bool {
        let counts = |rows: &[u32]| Vec::from_iter(rows.iter().map(|&row| self.target.counts[row as usize]));
        let own = counts(rows);
        let n_inside = sum(&own);
        let n_excluded = |at: usize| sum(&counts(&pattern.without(at).rows(self.columns))) - n_inside;
        let ends = [f64::min, f64::max].into_iter().filter_map(|end| positions.iter().copied().reduce(end));
        let n_off =
            |end: f64| positions.iter().zip(&own).map(|(&at, count)| count * f64::from(at != end)).sum();
        let mut sizes =
            [n_inside].into_iter().chain((0..pattern.tests.len()).map(n_excluded)).chain(ends.map(n_off));
        sizes.all(|size| size >= self.least_rows)
    }
}
