//! The runs that may be chosen, and the terms that each gives.

use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::runtime::Generator;
use crate::{Result, ensure};

/// Factors that are set together: one alone, or several that a constraint or an expression joins.
/// Its levels are their allowed combinations, sorted by `hard` and then by `easy`.
pub struct Group {
    /// The terms that depend on the group.
    pub terms: Vec<usize>,
    /// Levels × `terms`: the group's multiplier of each term.
    pub table: Vec<f64>,
    /// For each level, a code of its hard-to-change factors' values, and one of its other factors'.
    pub hard: Vec<u32>,
    pub easy: Vec<u32>,
    /// The levels that the search begins with, ascending. The rest only refine its results.
    pub coarse: Vec<usize>,
}

impl Group {
    /// The levels that a run can change to without a change to its whole plot.
    pub fn neighbours(&self, level: usize) -> Range<usize> {
        let hard = self.hard[level];
        match self.has_hard_factors() {
            true => self.hard.partition_point(|&h| h < hard)..self.hard.partition_point(|&h| h <= hard),
            false => 0..self.hard.len(),
        }
    }

    pub fn coarse_within(&self, levels: &Range<usize>) -> &[usize] {
        let position = |end: usize| self.coarse.partition_point(|&level| level < end);
        &self.coarse[position(levels.start)..position(levels.end)]
    }

    pub fn has_hard_factors(&self) -> bool {
        self.hard.first() != self.hard.last()
    }

    /// The level with the hard-to-change values of one level, and as near as allowed the others of another.
    pub fn combined(&self, hard: usize, easy: usize) -> usize {
        let levels = self.neighbours(hard);
        let offset = self.easy[levels.clone()].partition_point(|&code| code < self.easy[easy]);
        (levels.start + offset).min(levels.end - 1)
    }

    pub fn random_level(&self, random: &mut Generator) -> usize {
        self.coarse[random.random_range(0..self.coarse.len())]
    }

    pub fn random_neighbour(&self, level: usize, random: &mut Generator) -> usize {
        self.coarse_within(&self.neighbours(level)).choose(random).copied().unwrap_or(level)
    }

    #[inline(always)]
    pub fn multipliers(&self, level: usize) -> &[f64] {
        &self.table[level * self.terms.len()..][..self.terms.len()]
    }
}

/// The information of a plan is `prior` plus the outer product of each run's terms. Blocks and whole plots
/// are further terms, and a random effect has its precision on the diagonal of `prior`.
pub struct Problem<'a> {
    pub groups: Vec<Group>,
    pub n_terms: usize,
    /// Runs × terms: what the groups' multipliers multiply. It is 1 for a term of the model.
    pub base: &'a [f64],
    pub prior: &'a [f64],
    /// For the I criterion, the average over the region of the outer product of the terms.
    pub moments: Option<&'a [f64]>,
    /// The runs of each whole plot, or else of each block.
    pub strata: Vec<Range<usize>>,
}

impl Problem<'_> {
    pub fn check(&self) -> Result<()> {
        let square = self.n_terms * self.n_terms;
        let is_group = |group: &Group| {
            let n_levels = group.hard.len();
            (group.table.len(), group.easy.len()) == (n_levels * group.terms.len(), n_levels)
                && group.hard.is_sorted()
                && group.terms.iter().all(|&term| term < self.n_terms)
                && group.coarse.is_sorted()
                && group.coarse.last().is_some_and(|&level| level < n_levels)
        };
        ensure!(
            square > 0
                && self.n_runs() > 0
                && self.base.len() == self.n_runs() * self.n_terms
                && self.prior.len() == square
                && self.moments.is_none_or(|moments| moments.len() == square)
                && !self.groups.is_empty()
                && self.groups.iter().all(is_group),
            "the parts of a plan do not agree in size"
        );
        Ok(())
    }

    pub fn n_runs(&self) -> usize {
        self.strata.last().map_or(0, |runs| runs.end)
    }

    pub fn has_whole_plots(&self) -> bool {
        self.groups.iter().any(Group::has_hard_factors)
    }

    #[inline(always)]
    pub fn fill_terms(&self, run: usize, levels: &[usize], terms: &mut [f64]) {
        terms.copy_from_slice(&self.base[run * self.n_terms..][..self.n_terms]);
        for (group, &level) in self.groups.iter().zip(levels) {
            for (&term, multiplier) in group.terms.iter().zip(group.multipliers(level)) {
                terms[term] *= multiplier;
            }
        }
    }

    /// Runs × groups.
    pub fn random_levels(&self, random: &mut Generator) -> Vec<usize> {
        let mut levels = Vec::new();
        for runs in &self.strata {
            let shared = Vec::from_iter(self.groups.iter().map(|group| group.random_level(random)));
            for _ in runs.clone() {
                let each = self.groups.iter().zip(&shared);
                levels.extend(each.map(|(group, &level)| group.random_neighbour(level, random)));
            }
        }
        levels
    }
}
