//! A beam search for good sets of conditions, with real coefficients.
//!
//! One pass over the rows gives a quadratic estimate of every addition and every exchange of a condition.
//! Only the most promising of them are then fitted.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::Candidate;
use super::patterns::{RIDGE, inverse};
use super::rows::{Groups, Sums, WIDTH};
use super::search::Search;
use crate::Result;
use crate::family::{Logistic, Loss};

/// The sets that are expanded side by side. It is also the width of the beam.
pub const BATCH: usize = 4;
/// The search ends when the neighbours of so many best sets have been tried.
const N_SETTLED: usize = 12;
const MOST_ROUNDS: usize = 100;
/// Of the additions, and of the exchanges, so many are fitted.
const N_FITTED: usize = 6;
/// A condition adds nothing if the others leave less than this share of its information.
const ALIASED: f64 = 1e-6;

pub struct Relaxed {
    /// No card with all of the set's conditions does better. It is infinite if a coefficient has a
    /// forbidden sign.
    pub objective: f64,
    /// The intercept, and then one for each condition.
    pub coefficients: Vec<f64>,
    is_expanded: bool,
}

/// A step to a neighbouring set.
#[derive(Debug, Clone, Copy)]
struct Move {
    /// A position in the set.
    removed: Option<usize>,
    /// A candidate, with an estimate of its coefficient.
    added: Option<(usize, f64)>,
    /// An estimate of what it adds to the objective.
    change: f64,
}

/// Whether a candidate is to be left out.
type Exclusion<'a> = dyn Fn(&Candidate) -> bool + Sync + 'a;

pub struct Beam<'a> {
    search: &'a Search<'a>,
    excludes: &'a Exclusion<'a>,
    /// Every set that has been fitted, by its ascending candidates.
    pub sets: BTreeMap<Vec<usize>, Relaxed>,
}

impl<'a> Beam<'a> {
    /// Grows sets one condition at a time, and then improves the best. False if time ran out.
    pub fn run(search: &'a Search<'a>, excludes: &'a Exclusion<'a>) -> Result<(Self, bool)> {
        let empty = search.rows.group(&[]).patterns().fit(&[], None, vec![0.0])?;
        let empty = Relaxed { objective: empty.loss, coefficients: empty.parameters, is_expanded: false };
        let mut beam = Self { search, excludes, sets: BTreeMap::from([(Vec::new(), empty)]) };
        for size in 0..search.params.max_conditions {
            // Two conditions may help only together, so the search goes one size beyond the last gain.
            if beam.best(1, |_, _| true)[0].len() + 1 < size {
                break;
            }
            if !beam.expand(beam.best(BATCH, |set, _| set.len() == size), N_FITTED)? {
                return Ok((beam, false));
            }
        }
        for _ in 0..MOST_ROUNDS {
            let open = beam.unexpanded(beam.best(N_SETTLED, |_, _| true));
            if open.is_empty() {
                break;
            }
            if !beam.expand(open, N_FITTED)? {
                return Ok((beam, false));
            }
        }
        Ok((beam, true))
    }

    /// The sets by their objective.
    pub fn ranked(&self, keeps: impl Fn(&[usize], &Relaxed) -> bool) -> Vec<&Vec<usize>> {
        let kept = self.sets.iter().filter(|(set, own)| own.objective.is_finite() && keeps(set, own));
        let mut ranked = Vec::from_iter(kept.map(|(set, own)| (self.search.rank(own.objective), set)));
        ranked.sort_by_key(|&(rank, set)| (rank, set.len()));
        ranked.into_iter().map(|(_, set)| set).collect()
    }

    /// The best sets, no two of which have the same columns.
    pub fn best(&self, count: usize, keeps: impl Fn(&[usize], &Relaxed) -> bool) -> Vec<Vec<usize>> {
        let (candidates, mut seen) = (self.search.rows.candidates, BTreeSet::new());
        let distinct = self.ranked(keeps).into_iter().filter(|set| seen.insert(candidates.columns_of(set)));
        distinct.take(count).cloned().collect()
    }

    /// The first batch of those whose neighbours have not been tried.
    pub fn unexpanded(&self, sets: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        sets.into_iter().filter(|set| !self.sets[set].is_expanded).take(BATCH).collect()
    }

    /// Fits up to `n_fitted` neighbours of each kind. False if time has run out.
    pub fn expand(&mut self, sets: Vec<Vec<usize>>, n_fitted: usize) -> Result<bool> {
        if self.search.deadline.has_passed() {
            return Ok(false);
        }
        let found = self.search.context.map(&sets, |set| self.neighbours(set, n_fitted))?;
        self.search.context.advance(sets.len());
        for set in sets {
            self.sets.entry(set).and_modify(|own| own.is_expanded = true);
        }
        for (set, relaxed) in found.into_iter().flatten() {
            self.sets.entry(set).or_insert(relaxed);
        }
        Ok(true)
    }

    fn neighbours(&self, set: &[usize], n_fitted: usize) -> Result<Vec<(Vec<usize>, Relaxed)>> {
        let rows = self.search.rows;
        let groups = rows.group(set);
        let patterns = groups.patterns();
        let fit = patterns.fit(&patterns.terms(0..set.len()), None, self.sets[set].coefficients.clone())?;
        let moves = self.moves(set, &groups, &fit.parameters, &inverse(&fit.information, set.len() + 1));
        let mut found = Vec::new();
        for Move { removed, added, .. } in self.shortlist(moves, n_fitted) {
            let kept = (0..set.len()).filter(|&bit| Some(bit) != removed);
            let mut terms = Vec::from_iter(kept.map(|bit| (set[bit], bit, fit.parameters[bit + 1])));
            terms.extend(added.map(|(index, coefficient)| (index, set.len(), coefficient.clamp(-2.0, 2.0))));
            terms.sort_by_key(|&(index, ..)| index);
            let next = Vec::from_iter(terms.iter().map(|&(index, ..)| index));
            if self.sets.contains_key(&next) {
                continue;
            }
            self.search.context.check()?;
            let split = added.map(|(index, _)| rows.split(&groups, index, set.len()));
            let own = split.as_ref().unwrap_or(&patterns);
            let start = [fit.parameters[0]].into_iter().chain(terms.iter().map(|&(.., start)| start));
            let fit = own.fit(&own.terms(terms.iter().map(|&(_, bit, _)| bit)), None, start.collect())?;
            let is_allowed =
                next.iter().zip(&fit.parameters[1..]).all(|(&index, &own)| self.allows(index, own));
            let objective =
                if is_allowed { fit.loss + rows.candidates.penalty(&next) } else { f64::INFINITY };
            found.push((next, Relaxed { objective, coefficients: fit.parameters, is_expanded: false }));
        }
        Ok(found)
    }

    fn allows(&self, index: usize, coefficient: f64) -> bool {
        f64::from(self.search.rows.candidates.all[index].sign) * coefficient >= 0.0
    }

    /// The best additions and exchanges, of which no two bring in the same column at the same place,
    /// and the best removals.
    fn shortlist(&self, mut moves: Vec<Move>, n_fitted: usize) -> Vec<Move> {
        let (all, mut seen) = (&self.search.rows.candidates.all, BTreeSet::new());
        let mut room = [n_fitted, n_fitted, n_fitted / 4];
        moves.sort_by_cached_key(|step| self.search.rank(step.change));
        moves.retain(|step| {
            let kind = if step.added.is_some() { usize::from(step.removed.is_some()) } else { 2 };
            let column = step.added.map(|(index, _)| all[index].column);
            let is_kept = room[kind] > 0 && seen.insert((step.removed, column));
            room[kind] -= usize::from(is_kept);
            is_kept
        });
        moves
    }

    /// Score statistics for additions, and Wald statistics for the removals that may follow them.
    fn moves(
        &self,
        set: &[usize],
        groups: &Groups,
        coefficients: &[f64],
        covariance: &[Vec<f64>],
    ) -> Vec<Move> {
        let (all, size) = (&self.search.rows.candidates.all, coefficients.len());
        let removal =
            |bit: usize, value: f64, variance: f64| value * value / variance / 2.0 - all[set[bit]].penalty;
        let mut moves = Vec::from_iter((0..set.len()).map(|bit| Move {
            removed: Some(bit),
            added: None,
            change: removal(bit, coefficients[bit + 1], covariance[bit + 1][bit + 1]),
        }));
        let sums = self.derivatives(groups, coefficients);
        let (mut cross, mut slopes) = (vec![0.0; size], vec![0.0; size]);
        let inner = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        for (index, candidate) in all.iter().enumerate() {
            let sum = |at: usize| sums[at / WIDTH][index].0[at % WIDTH];
            cross.iter_mut().enumerate().for_each(|(at, cell)| *cell = sum(at + 1));
            slopes.iter_mut().zip(covariance).for_each(|(slope, row)| *slope = inner(row, &cross));
            let information = cross[0] + RIDGE - inner(&cross, &slopes);
            if information <= ALIASED * cross[0] || set.contains(&index) || (self.excludes)(candidate) {
                continue;
            }
            let coefficient = -sum(0) / information;
            let change = candidate.penalty - coefficient * coefficient * information / 2.0;
            if set.len() < self.search.params.max_conditions && self.allows(index, coefficient) {
                moves.push(Move { removed: None, added: Some((index, coefficient)), change });
            }
            for (bit, &slope) in slopes[1..].iter().enumerate() {
                let value = coefficients[bit + 1] - slope * coefficient;
                let variance = covariance[bit + 1][bit + 1] + slope * slope / information;
                let coefficient = coefficient + slope / information * value / variance;
                if self.allows(index, coefficient) {
                    let change = change + removal(bit, value, variance);
                    moves.push(Move { removed: Some(bit), added: Some((index, coefficient)), change });
                }
            }
        }
        moves
    }

    /// For each candidate, its gradient and then its cells of the Hessian beside the intercept and each
    /// condition of the set, in blocks of [`WIDTH`].
    fn derivatives(&self, groups: &Groups, coefficients: &[f64]) -> Vec<Vec<Sums>> {
        let of_groups = Vec::from_iter(groups.masks.iter().map(|&mask| {
            let met = coefficients[1..].iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
            let score = coefficients[0] + met.map(|(_, coefficient)| coefficient).sum::<f64>();
            (mask, Logistic.at(score, 0.0))
        }));
        let block = |first: usize| {
            let values = of_groups.iter().map(|&(mask, point)| {
                Sums(std::array::from_fn(|lane| match first + lane {
                    0 => point.gradient,
                    1 => point.hessian,
                    at if at <= coefficients.len() && mask >> (at - 2) & 1 == 1 => point.hessian,
                    _ => 0.0,
                }))
            });
            self.search.rows.sums(groups, &Vec::from_iter(values), first == 0)
        };
        (0..=coefficients.len()).step_by(WIDTH).map(block).collect()
    }
}
