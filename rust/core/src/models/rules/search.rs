//! The search for a set of rules: adding the best, dropping the weakest, and replacing each in turn.
//!
//! It lowers the loss plus the ridge penalty plus each rule's cost, and refits all coefficients after
//! every change. Candidates come from a quadratic approximation, and the loss itself has the last word.

use std::ops::Range;
use std::sync::Arc;

use super::gain::{Candidate, Vacancy};
use super::pattern::{Pattern, Ramp};
use super::problem::Problem;
use super::ridge::{Feature, Ridge};
use super::scales::Scales;
use crate::Result;
use crate::data::standardise;
use crate::runtime::simd::sum;

/// Newton's method stops this close to the minimum, and a change must gain `MARGIN`, in dispersions.
const TOLERANCE: f64 = 0.02;
const MARGIN: f64 = 0.1;
/// Of a wider table, only so many columns are searched at a time, beside those that the rules use.
const SEARCHED_COLUMNS: usize = 40;
/// For a further rule, each side of the best few single tests is grown, and so are a few parts of rules.
const GROWN_TESTS: usize = 2;
const GROWN_PARTS: usize = 4;
const RESERVE: usize = 30;
/// A pattern is refined to challenge a rule only if it has this share of the rule's gain already.
const CLOSE_GAIN: f64 = 0.2;
/// A table of up to this many observations, times its scores, can afford a longer search.
const SMALL_TABLE: f64 = 2500.0;
const SWEEPS: usize = 2;

/// The search goes beyond the most rules and then drops the weakest, since later rules displace early ones.
pub fn with_spares(max_rules: usize) -> usize {
    max_rules + max_rules.div_ceil(3)
}

pub struct Search<'a> {
    pub problem: &'a Problem<'a>,
    pub rules: Vec<Candidate>,
    pub fit: Ridge,
    pub scales: Scales,
    /// Whether a new rule may have more than a single test or a line.
    combines: bool,
    /// Good patterns that were found earlier and are not in use.
    reserve: Vec<Pattern>,
    /// The parts of rules that have been grown, the least recent first.
    grown: Vec<Pattern>,
    promising_columns: Vec<usize>,
}

impl<'a> Search<'a> {
    /// Finds enough rules to judge a link by. Main effects come first, because one rule that stood in for several
    /// of them would be hard to displace.
    pub fn begin(problem: &'a Problem<'a>) -> Result<Self> {
        let (target, half) = (problem.target, problem.params.max_rules.div_ceil(2));
        let ones = Arc::new(vec![1.0; target.n_rows()]);
        let intercept = Feature { values: ones, penalty: 0.0, coefficients: target.constant() };
        let fit = Ridge::fit(target, vec![intercept], None, 1e-12, problem.context)?;
        let mut search = Self {
            problem,
            rules: Vec::new(),
            scales: Scales::new(problem, &fit),
            fit,
            combines: false,
            reserve: Vec::new(),
            grown: Vec::new(),
            promising_columns: problem.usable.clone(),
        };
        search.rescale()?;
        search.add_rules(half)?;
        search.combines = true;
        search.add_rules(if search.is_small() { problem.params.max_rules } else { half })?;
        Ok(search)
    }

    pub fn complete(&mut self) -> Result<()> {
        let most = self.problem.params.max_rules;
        self.add_rules(with_spares(most))?;
        self.prune(most)?;
        for _ in 0..if self.is_small() { 2 * SWEEPS } else { SWEEPS } {
            if !self.sweep()? {
                break;
            }
            self.add_rules(with_spares(most).min(most + 2))?;
            self.prune(most)?;
        }
        Ok(())
    }

    fn is_small(&self) -> bool {
        sum(&self.problem.target.counts) * self.problem.target.n_scores() as f64 <= SMALL_TABLE
    }

    /// Adds rules up to `most`, for as long as they pay. A second try grows other parts.
    fn add_rules(&mut self, most: usize) -> Result<()> {
        let mut n_failures = 0;
        while self.rules.len() < most && n_failures <= usize::from(self.combines) && !self.problem.must_stop()
        {
            n_failures = if self.improve(self.rules.len())? { 0 } else { n_failures + 1 };
        }
        Ok(())
    }

    /// Drops the weakest rule for as long as there are over `most`, or it does not pay.
    fn prune(&mut self, most: usize) -> Result<()> {
        loop {
            let measures = self.scales.measure(self.problem, &self.fit, &self.spans())?;
            let net = |at: usize| (measures[at].gain - self.rules[at].cost) as f32;
            let Some(weakest) = (0..self.rules.len()).min_by(|&a, &b| net(a).total_cmp(&net(b))) else {
                return Ok(());
            };
            let fit = self.refitted(weakest, None)?;
            if self.rules.len() <= most && fit.at.loss - self.fit.at.loss >= self.rules[weakest].cost {
                return Ok(());
            }
            self.fit = fit;
            self.reserve.push(self.rules.remove(weakest).pattern);
            self.rescale()?;
        }
    }

    /// Tries to improve or drop each rule. Returns whether any changed.
    fn sweep(&mut self) -> Result<bool> {
        let mut has_changed = false;
        for at in (0..self.rules.len()).rev().take_while(|_| !self.problem.must_stop()) {
            has_changed |= self.improve(at)?;
        }
        Ok(has_changed)
    }

    /// The features of the rule at `at`.
    pub fn span(&self, at: usize) -> Range<usize> {
        let start = 1 + self.rules[..at].iter().map(|rule| rule.pattern.n_features()).sum::<usize>();
        start..start + self.rules.get(at).map_or(0, |rule| rule.pattern.n_features())
    }

    pub fn spans(&self) -> Vec<Range<usize>> {
        (0..self.rules.len()).map(|at| self.span(at)).collect()
    }

    /// That of the rule at `at`, or of a new one.
    pub fn penalty(&self, at: usize) -> f64 {
        self.fit.features.get(self.span(at).start).map_or(self.scales.penalty, |feature| feature.penalty)
    }

    /// Puts a better rule in the place `at`, which may be the one after the last, or leaves it empty.
    fn improve(&mut self, at: usize) -> Result<bool> {
        self.problem.context.advance(1);
        let mut scales = self.scales;
        scales.penalty = self.penalty(at);
        let mut vacancy = Vacancy::new(self.problem, &self.fit, self.span(at), scales)?;
        let holder =
            self.rules.get(at).map(|rule| vacancy.verify(rule.pattern.clone()).unwrap_or(rule.clone()));
        self.choose_columns(&mut vacancy, holder.is_none());
        let challengers = self.challengers(&vacancy, holder.as_ref())?;
        let (to_beat, old_cost) = holder.as_ref().map_or((0.0, 0.0), |rule| (rule.net(), rule.cost));
        let margin = MARGIN * self.scales.dispersion;
        let hopeful = challengers.into_iter().filter(|other| other.net() > to_beat.max(0.0) + margin);
        // Without it, the loss alone could rise by its gain less the penalty that it takes from the others.
        let is_doubtful = holder.is_some() && to_beat < self.fit.objective() - self.fit.at.loss;
        self.rules.splice(at..at + usize::from(holder.is_some()), holder.clone());
        for change in is_doubtful.then_some(None).into_iter().chain(hopeful.take(2).map(Some)) {
            let fit = self.refitted(at, change.as_ref().map(|rule| &rule.pattern))?;
            let (cost, n_added) =
                change.as_ref().map_or((0.0, 0), |rule| (rule.cost, rule.pattern.n_features()));
            let lowers = [fit.objective() - self.fit.objective(), fit.at.loss - self.fit.at.loss]
                .map(|rise| rise + cost < old_cost);
            // A rule must do more than share the penalty of others.
            let start = self.span(at).start;
            let is_better = match change {
                None => lowers.contains(&true),
                Some(_) => {
                    lowers == [true; 2] && fit.is_wider_for(start..start + n_added, self.problem.context)?
                }
            };
            if is_better {
                self.fit = fit;
                self.rules.splice(at..at + usize::from(holder.is_some()), change);
                self.rescale()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn choose_columns(&mut self, vacancy: &mut Vacancy, looks_again: bool) {
        let (problem, layout) = (self.problem, vacancy.layout(false, false));
        if looks_again {
            let rows = Vec::from_iter(0..problem.target.n_rows() as u32);
            let screen = |j: usize| {
                let column = &problem.columns[j];
                let histogram = vacancy
                    .terms
                    .histogram(layout, (&rows, &[]), column.n_bins, |row| column.bins[row].into());
                vacancy.best_split_gain(layout, j, &histogram)
            };
            let used = self.rules.iter().flat_map(|rule| rule.pattern.columns());
            self.promising_columns = vacancy.shortlist(&problem.usable, SEARCHED_COLUMNS, screen, used);
        }
        vacancy.columns.clone_from(&self.promising_columns);
    }

    /// Verified candidates for the vacancy, the best first.
    fn challengers(&mut self, vacancy: &Vacancy, holder: Option<&Candidate>) -> Result<Vec<Candidate>> {
        let (context, root, mut seeds, mut found) =
            (self.problem.context, Pattern::default(), Vec::new(), Vec::new());
        if holder.is_none() {
            let (tests, lines) =
                context.join(|| vacancy.with_each_test(&root, None), || vacancy.with_each_line(&root));
            for first in tests.iter().take(GROWN_TESTS) {
                seeds.extend([first.pattern.clone(), root.with(first.pattern.tests[0].negated())]);
            }
            seeds.extend(lines.first().map(|line| line.pattern.clone()));
            found.extend(tests.into_iter().take(3).chain(lines.into_iter().take(3)));
        }
        if self.combines {
            seeds.extend(self.stalest_parts(if holder.is_none() { GROWN_PARTS } else { 1 }));
            found.extend(context.map(&seeds, |seed| Ok(vacancy.grow(seed)))?.into_iter().flatten());
            let earlier =
                context.map(std::mem::take(&mut self.reserve), |pattern| Ok(vacancy.assess(pattern)))?;
            found.extend(earlier.into_iter().flatten());
        }
        // A copy of a rule would only halve its penalty. The holder may yield to a pattern that is like it.
        let is_new = |other: &Candidate| {
            let is_holder = |rule: &Candidate| holder.is_some_and(|holder| holder.pattern == rule.pattern);
            let repeats = |rule: &Candidate| !is_holder(rule) && rule.pattern.is_like(&other.pattern);
            !is_holder(other) && !self.rules.iter().any(repeats)
        };
        let mut found = vacancy.ranked(found.into_iter().filter(is_new));
        found.truncate(RESERVE);
        let is_close = |other: &&Candidate| holder.is_none_or(|rule| other.gain > CLOSE_GAIN * rule.gain);
        let starts =
            holder.into_iter().chain(found.iter().filter(is_close)).take(if self.combines { 2 } else { 0 });
        let refined = context.map(starts, |start| Ok(vacancy.refine(start.clone())))?;
        let finalists = vacancy.ranked(refined.iter().chain(found.iter().take(3)).cloned());
        let to_beat = holder.map_or(0.0, |rule| rule.net().max(0.0));
        let hopeful = finalists.into_iter().filter(|other| other.gain > to_beat && is_new(other));
        let verified = context.map(hopeful, |finalist| Ok(vacancy.verify(finalist.pattern)))?;
        self.reserve = found.into_iter().map(|other| other.pattern).collect();
        Ok(vacancy.ranked(verified.into_iter().flatten()))
    }

    /// The parts of the rules that have waited longest to be grown into new ones.
    fn stalest_parts(&mut self, n_parts: usize) -> Vec<Pattern> {
        let (root, mut parts) = (Pattern::default(), Vec::new());
        for Candidate { pattern, .. } in &self.rules {
            let whole_line = pattern.ramp.map(|ramp| {
                let high = self.problem.columns[ramp.column].n_bins - 1;
                root.with_ramp(Some(Ramp { low: 0, high, ..ramp }))
            });
            let singles = pattern.tests.iter().flat_map(|test| [root.with(*test), root.with(test.negated())]);
            for part in whole_line.into_iter().chain([pattern.with_ramp(None)]).chain(singles) {
                if part != root && !parts.contains(&part) {
                    parts.push(part);
                }
            }
        }
        self.grown.retain(|part| parts.contains(part));
        parts.sort_by_key(|part| self.grown.iter().position(|other| other == part));
        parts.truncate(n_parts);
        self.grown.retain(|part| !parts.contains(part));
        self.grown.extend(parts.iter().cloned());
        parts
    }

    /// The fit with `pattern`, or no rule, in the place `at`.
    fn refitted(&self, at: usize, pattern: Option<&Pattern>) -> Result<Ridge> {
        let (target, mut features) = (self.problem.target, self.fit.features.clone());
        let added = pattern.into_iter().flat_map(|pattern| self.features_of(pattern)).map(|values| Feature {
            values: Arc::new(values),
            penalty: self.penalty(at),
            coefficients: vec![0.0; target.n_scores()],
        });
        features.splice(self.span(at), added);
        Ridge::fit(
            target,
            features,
            Some(&self.fit.at),
            TOLERANCE * self.scales.dispersion,
            self.problem.context,
        )
    }

    /// Its indicator, and its line at a mean of 0 and a variance of 1 among its rows.
    fn features_of(&self, pattern: &Pattern) -> Vec<Vec<f64>> {
        let (target, rows) = (self.problem.target, pattern.rows(self.problem.columns));
        let spread = |values: Vec<f64>| {
            let mut all = vec![0.0; target.n_rows()];
            rows.iter().zip(values).for_each(|(&row, value)| all[row as usize] = value);
            all
        };
        let line = pattern.ramp.map(|_| {
            let counts = Vec::from_iter(rows.iter().map(|&row| target.counts[row as usize]));
            standardise(&pattern.positions(self.problem.columns, &rows), &counts).0
        });
        (!pattern.tests.is_empty())
            .then(|| vec![1.0; rows.len()])
            .into_iter()
            .chain(line)
            .map(spread)
            .collect()
    }

    /// Updates the scales and the coefficients in turn, until the penalty has nearly settled.
    fn rescale(&mut self) -> Result<()> {
        let (problem, spans) = (self.problem, self.spans());
        let choices = self.rules.iter().map(|rule| problem.choices(&rule.pattern)).sum();
        for _ in 0..20 {
            let before = self.scales.penalty;
            self.scales.update(problem, &mut self.fit, &spans, choices)?;
            self.fit.improve(problem.target, TOLERANCE * self.scales.dispersion, problem.context)?;
            if (0.8..1.25).contains(&(self.scales.penalty / before)) {
                break;
            }
        }
        Ok(())
    }
}
