//! The search for the best card, and for those that are nearly as good.

use std::collections::{BTreeMap, BTreeSet};

use super::beam::{BATCH, Beam};
use super::candidates::Candidate;
use super::points::{Card, Rounding, Scale};
use super::rows::Rows;
use super::smoothing::smooth;
use super::{Alternatives, Params};
use crate::Result;
use crate::data::Sample;
use crate::runtime::{Context, Deadline};

/// The limits on points that are tried in turn where the caller sets none.
const LIMITS: [i32; 5] = [5, 10, 20, 50, 100];
/// Rounding loses next to nothing if it adds less than the first of these, plus the second times the objective.
const ROUNDING_LOSS: (f64, f64) = (0.25, 1e-4);
/// Of the beam's sets, at most so many are given whole points.
const MOST_ROUNDED: usize = 200;
/// Trying every set is quick if sets × (rows + `ROWS_PER_FIT`) is below this.
const QUICK_WORK: f64 = 1e8;
/// A fit takes about as long as a pass over so many rows.
const ROWS_PER_FIT: f64 = 10_000.0;
/// The sets that are given points side by side, when every set is tried.
const SETS_PER_ROUND: usize = 64;
/// When looking for alternatives, so many neighbours of each kind are fitted.
const WIDE_SHORTLIST: usize = 32;
/// A condition has its points and its threshold.
const PARAMETERS_PER_CONDITION: f64 = 2.0;
/// More than the ridge can differ between two cards of like loss.
const RIDGE_SLACK: f64 = 1.0;

pub struct Search<'a> {
    pub rows: &'a Rows<'a>,
    pub params: &'a Params,
    pub deadline: Deadline,
    pub context: &'a Context,
}

pub struct Found {
    /// The best, and then any alternatives by their loss.
    pub cards: Vec<Card>,
    pub max_points: Option<i32>,
    pub is_smoothed: bool,
    pub is_exact: bool,
    pub is_finished: bool,
}

/// The cards so far: the best for each list of columns.
struct Cards {
    scale: Scale,
    by_columns: BTreeMap<Vec<usize>, Card>,
    /// Only a lower objective is of use.
    ceiling: f64,
    /// For alternatives, the most cards and their highest loss. Otherwise each card lowers the ceiling.
    wanted: Option<(usize, f64)>,
    /// Whether a card has been turned away for lack of room.
    overflowed: bool,
}

impl Search<'_> {
    /// An objective, rounded so that values which differ by the order of a sum tie.
    pub fn rank(&self, objective: f64) -> i64 {
        (objective / self.rows.total_weight * 1e9).round() as i64
    }

    pub fn run(&self) -> Result<Found> {
        let (beam, _) = Beam::run(self, &|_| false)?;
        let mut scale = self.scale(&beam)?;
        let mut cards = self.best_of(&beam, scale)?;
        let is_exhaustive = self.params.exhaustive.unwrap_or_else(|| self.is_quick());
        let mut is_exact = is_exhaustive && self.try_every_set(&mut cards)?;
        let mut cards = Vec::from_iter(cards.by_columns.into_values());
        let smoothed =
            if self.params.smoothing && !is_exhaustive { self.on_smoothed_targets(&cards[0])? } else { None };
        let is_smoothed = smoothed.is_some();
        if let Some(found) = smoothed {
            (cards[0], scale) = found;
        }
        if let Some(wanted) = self.params.alternatives {
            let (others, is_complete) = self.alternatives(beam, &cards[0], scale, wanted, is_exhaustive)?;
            cards.extend(others);
            is_exact &= is_complete;
        }
        let is_finished = is_exact || !self.deadline.has_passed();
        Ok(Found { cards, max_points: scale.max_points, is_smoothed, is_exact, is_finished })
    }

    /// The best card for smoothed targets, with its intercept and slope fitted to the true ones. None if the
    /// steps of `rival` promise to predict as well as smooth curves do.
    fn on_smoothed_targets(&self, rival: &Card) -> Result<Option<(Card, Scale)>> {
        let expected_loss = rival.loss + PARAMETERS_PER_CONDITION * rival.conditions.len() as f64;
        let smoothed = smooth(self.rows, self.deadline, self.context)?;
        let Some(smoothed) = smoothed.filter(|own| own.expected_loss < expected_loss) else {
            return Ok(None);
        };
        let rows = Rows { sample: Sample { target: &smoothed.targets, ..self.rows.sample }, ..*self.rows };
        let search = Search { rows: &rows, ..*self };
        let (beam, true) = Beam::run(&search, &|candidate| candidate.is_fine)? else { return Ok(None) };
        let scale = search.scale(&beam)?;
        let Some(found) = search.best_of(&beam, scale)?.by_columns.into_values().next() else {
            return Ok(None);
        };
        let set = Rounding::new(self.rows, &found.conditions, vec![0.0; found.conditions.len() + 1])?;
        Ok(Some((set.card(&found.points, scale, found.slope)?, scale)).filter(|(card, _)| card.slope > 0.0))
    }

    fn scale(&self, beam: &Beam) -> Result<Scale> {
        let mut scale = Scale { max_points: self.params.max_points, slope: self.params.slope };
        if scale.max_points.is_none() && scale.slope.is_none() {
            let set = beam.ranked(|_, _| true)[0];
            let rounding = Rounding::new(self.rows, set, beam.sets[set].coefficients.clone())?;
            for limit in LIMITS {
                scale.max_points = Some(limit);
                if rounding
                    .best(scale, ROUNDING_LOSS.0 + rounding.bound() * (1.0 + ROUNDING_LOSS.1), false)?
                    .0
                    .is_some()
                {
                    break;
                }
            }
        }
        Ok(scale)
    }

    /// Holds one card. Even after the time limit, the beam's best sets are given points.
    fn best_of(&self, beam: &Beam, scale: Scale) -> Result<Cards> {
        let mut cards = Cards::new(scale, f64::INFINITY, None);
        self.round(&[Vec::new()], Some(beam), &mut cards)?;
        let ranked = Vec::from_iter(beam.ranked(|_, _| true).into_iter().take(MOST_ROUNDED).cloned());
        for sets in ranked.chunks(BATCH) {
            if beam.sets[&sets[0]].objective >= cards.ceiling {
                break;
            }
            self.round(sets, Some(beam), &mut cards)?;
            if self.deadline.has_passed() {
                break;
            }
        }
        Ok(cards)
    }

    /// Gives points to sets of a beam; or else to any sets, and says whether they are proved the best.
    fn round(&self, sets: &[Vec<usize>], beam: Option<&Beam>, cards: &mut Cards) -> Result<bool> {
        let candidates = self.rows.candidates;
        let found = self.context.map(sets, |set| {
            let start = match beam {
                Some(beam) => beam.sets[set].coefficients.clone(),
                None if self.deadline.has_passed() => return Ok((None, false)),
                None => vec![0.0; set.len() + 1],
            };
            let ceiling = self.ceiling(cards, &candidates.columns_of(set));
            Rounding::new(self.rows, set, start)?.best(cards.scale, ceiling, beam.is_none())
        })?;
        let is_proved = found.iter().all(|&(_, is_proved)| is_proved);
        found.into_iter().filter_map(|(card, _)| card).for_each(|card| self.offer(card, cards));
        Ok(is_proved)
    }

    /// What a card with these columns must beat. An earlier card wins a tie.
    fn ceiling(&self, cards: &Cards, columns: &[usize]) -> f64 {
        let rival = cards.by_columns.get(columns).map_or(f64::INFINITY, |card| card.objective);
        cards.ceiling.min(rival) - 1e-10 * self.rows.total_weight
    }

    fn offer(&self, card: Card, cards: &mut Cards) {
        let columns = self.rows.candidates.columns_of(&card.conditions);
        if card.objective >= self.ceiling(cards, &columns) {
            return;
        }
        match cards.wanted {
            None => (cards.ceiling, cards.by_columns) = (card.objective, BTreeMap::new()),
            Some((_, highest_loss)) if card.loss > highest_loss => return,
            Some((most, _)) if cards.by_columns.len() >= most && !cards.by_columns.contains_key(&columns) => {
                cards.overflowed = true;
                return;
            }
            Some(_) => {}
        }
        cards.by_columns.insert(columns, card);
    }

    fn is_quick(&self) -> bool {
        let n_candidates = self.rows.candidates.all.len();
        let (mut of_size, mut n_sets) = (1.0, 1.0);
        for size in 0..self.params.max_conditions.min(n_candidates) {
            of_size *= (n_candidates - size) as f64 / (size + 1) as f64;
            n_sets += of_size;
        }
        n_sets * (self.rows.n_rows() as f64 + ROWS_PER_FIT) <= QUICK_WORK
    }

    /// From the smallest sets to the largest. True if nothing was left untried or unproved.
    fn try_every_set(&self, cards: &mut Cards) -> Result<bool> {
        let n_candidates = self.rows.candidates.all.len();
        let sizes = 0..=self.params.max_conditions.min(n_candidates);
        let (mut sets, mut is_proved) = (sizes.flat_map(|size| subsets(n_candidates, size)).peekable(), true);
        while sets.peek().is_some() {
            if self.deadline.has_passed() || cards.overflowed {
                return Ok(false);
            }
            is_proved &= self.round(&Vec::from_iter(sets.by_ref().take(SETS_PER_ROUND)), None, cards)?;
            self.context.advance(SETS_PER_ROUND);
        }
        Ok(is_proved && !cards.overflowed)
    }

    /// The other cards by their loss, and whether they are all that there are.
    fn alternatives(
        &self,
        mut beam: Beam,
        best: &Card,
        scale: Scale,
        Alternatives { tolerance, max_models }: Alternatives,
        is_exhaustive: bool,
    ) -> Result<(Vec<Card>, bool)> {
        let (candidates, allowance) = (self.rows.candidates, (tolerance + 1e-9) * best.loss);
        let ceiling = best.objective + allowance + RIDGE_SLACK;
        let mut cards = Cards::new(scale, ceiling, Some((max_models, best.loss + allowance)));
        let own_columns = candidates.columns_of(&best.conditions);
        self.offer(best.clone(), &mut cards);
        // These come first, so that even a list that is cut short shows which columns can be spared.
        for &column in BTreeSet::from_iter(&own_columns) {
            let excludes = |candidate: &Candidate| candidate.column == column;
            let (without, is_in_time) = Beam::run(self, &excludes)?;
            if is_in_time {
                let found = self.best_of(&without, scale)?.by_columns.into_values();
                found.for_each(|card| self.offer(card, &mut cards));
            }
        }
        let is_complete = is_exhaustive && self.try_every_set(&mut cards)?;
        let mut rounded = BTreeSet::new();
        while !is_exhaustive && !cards.overflowed {
            let near = beam.best(max_models.saturating_add(1), |_, own| own.objective < ceiling);
            let fresh = Vec::from_iter(near.iter().filter(|&set| rounded.insert(set.clone())).cloned());
            self.round(&fresh, Some(&beam), &mut cards)?;
            let open = beam.unexpanded(near);
            if open.is_empty() || !beam.expand(open, WIDE_SHORTLIST)? {
                break;
            }
        }
        cards.by_columns.remove(&own_columns);
        let mut others = Vec::from_iter(cards.by_columns.into_values());
        others.sort_by_key(|card| self.rank(card.loss));
        Ok((others, is_complete))
    }
}

impl Cards {
    fn new(scale: Scale, ceiling: f64, wanted: Option<(usize, f64)>) -> Self {
        Self { scale, by_columns: BTreeMap::new(), ceiling, wanted, overflowed: false }
    }
}

/// Every ascending list of `size` numbers below `count`.
fn subsets(count: usize, size: usize) -> impl Iterator<Item = Vec<usize>> {
    std::iter::successors(Some(Vec::from_iter(0..size)), move |set| {
        let raised = (0..size).rfind(|&at| set[at] + size - at < count)?;
        Some(set[..raised].iter().copied().chain(set[raised] + 1..).take(size).collect())
    })
}
