//! Local search for one rule: growing a pattern, and then changing one of its parts at a time.

use super::gain::{Candidate, Vacancy};
use super::pattern::Pattern;

const MOST_ROUNDS: usize = 2;

impl Vacancy<'_> {
    fn better(
        &self,
        current: Option<Candidate>,
        others: impl IntoIterator<Item = Candidate>,
    ) -> Option<Candidate> {
        others.into_iter().fold(current, |best, other| match best {
            Some(best) if !self.is_above(other.net(), best.net()) => Some(best),
            _ => Some(other),
        })
    }

    /// The best pattern with one more test, or with a line if `base` has none.
    fn extended(&self, base: &Pattern) -> Option<Candidate> {
        let mut best = None;
        if self.problem.has_room(base) && !self.problem.must_stop() {
            best = self.better(best, self.with_each_test(base, None));
        }
        if base.ramp.is_none() && !self.problem.must_stop() {
            best = self.better(best, self.with_each_line(base));
        }
        best
    }

    /// Extends `seed` once in any case, and then for as long as that pays.
    pub fn grow(&self, seed: &Pattern) -> Option<Candidate> {
        let mut best = self.extended(seed)?;
        while let Some(longer) =
            self.extended(&best.pattern).filter(|longer| self.is_above(longer.net(), best.net()))
        {
            best = longer;
        }
        Some(best)
    }

    /// Replaces or drops each test and the line in turn, and adds a test, until a round changes nothing.
    pub fn refine(&self, mut best: Candidate) -> Candidate {
        let n_parts = |pattern: &Pattern| pattern.tests.len() + 2;
        let (mut part, mut n_unchanged) = (0, 0);
        for _ in 0..MOST_ROUNDS * n_parts(&best.pattern) {
            if n_unchanged >= n_parts(&best.pattern) || self.problem.must_stop() {
                break;
            }
            part %= n_parts(&best.pattern);
            match self.better(None, self.neighbours(&best.pattern, part)) {
                Some(other) if self.is_above(other.net(), best.net()) => (best, n_unchanged) = (other, 1),
                _ => n_unchanged += 1,
            }
            part += 1;
        }
        best
    }

    /// The patterns that differ in one part: a test, then the line, and then a further test.
    fn neighbours(&self, pattern: &Pattern, part: usize) -> Vec<Candidate> {
        let Some(test) = pattern.tests.get(part) else {
            if part > pattern.tests.len() {
                return if self.problem.has_room(pattern) {
                    self.with_each_test(pattern, None)
                } else {
                    Vec::new()
                };
            }
            let constant = pattern.ramp.and_then(|_| self.assess(pattern.with_ramp(None)));
            return constant.into_iter().chain(self.with_each_line(pattern)).collect();
        };
        let rest = pattern.without(part);
        let mut found = Vec::from_iter(self.assess(rest.clone()));
        // A knot may do the work of a threshold on the same column.
        if pattern.ramp.is_none_or(|ramp| ramp.column == test.column) {
            found.extend(self.best_line(&rest, &rest.rows(self.problem.columns), test.column, true));
        }
        for mut other in self.with_each_test(&rest, Some(test.column)) {
            other.pattern.tests[part..].rotate_right(1);
            found.push(other);
        }
        found
    }
}
