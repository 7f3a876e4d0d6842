//! Least squares on a changing set of columns. A step costs terms², whatever the number of rows.

use std::ops::Range;

use super::candidates::Candidates;
use super::gram::{ALIASED, EXACT_FIT, Gram, Limits, SAFE_INFLATION, Scaling};
use super::{FoldMoments, SplitMoments};
use crate::linalg::moments::Moments;
use crate::runtime::simd::{dot, vectorised};
use crate::runtime::{Context, Deadline};
use crate::{Result, ensure};

/// How well one set of columns does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SubsetFit {
    pub rss: f64,
    /// The number of terms that are not aliased.
    pub rank: usize,
    /// The weighted mean of all folds' squared held-out errors; NaN without folds.
    pub cv_error: f64,
}

impl SubsetFit {
    pub(super) fn with_terms(self, n_absorbed: usize) -> Self {
        Self { rank: self.rank + n_absorbed, ..self }
    }
}

/// One regression, and its error on held-out rows if it has any.
#[derive(Debug, Clone)]
pub(super) struct Regression {
    train: Gram,
    test: Option<Gram>,
    swept: Vec<bool>,
    unit: f64,
    /// The least error that can be told from 0, before `unit`.
    floor: f64,
}

impl Regression {
    fn new(train: &Moments, test: Option<&Moments>, intercept: bool) -> Self {
        let scaling = Scaling::of(train, intercept);
        let (train, test) = (scaling.training(train), test.map(|test| scaling.apply(test)));
        let floor = EXACT_FIT * test.as_ref().map_or(1.0, Gram::residual);
        Self { swept: vec![false; train.n_terms()], train, test, unit: scaling.target_unit(), floor }
    }

    pub fn of_fold(fold: &FoldMoments, intercept: bool) -> Self {
        Self::new(&fold.train, Some(&fold.test), intercept)
    }

    fn rank(&self) -> usize {
        self.swept.iter().filter(|&&swept| swept).count()
    }

    fn error(&self) -> f64 {
        self.test.as_ref().unwrap_or(&self.train).residual().max(self.floor) * self.unit
    }

    /// Takes `leaving` out, then brings in those of `wanted` that are not aliased.
    fn change(&mut self, leaving: Range<usize>, wanted: &[usize], context: &Context) -> Result<()> {
        let moves = leaving.map(|k| (k, false)).chain(wanted.iter().map(|&k| (k, true)));
        for (k, enters) in moves {
            if self.swept[k] == enters || (enters && self.train.diagonal(k) <= ALIASED) {
                continue;
            }
            context.check()?;
            vectorised!(|| {
                if let Some(test) = &mut self.test {
                    test.follow(&self.train, k);
                }
                self.train.sweep(k);
            });
            self.swept[k] = enters;
        }
        Ok(())
    }

    /// The held-out error of the fit to `terms`, of which none is swept yet.
    pub fn held_out_error(&self, terms: &[usize], context: &Context) -> Result<f64> {
        let part = |gram: &Gram| gram.part(terms.iter().copied());
        let (mut train, test) = (part(&self.train), part(self.test.as_ref().unwrap_or(&self.train)));
        let limits = Limits { context, deadline: Deadline::after(None) };
        let aliased = train.sweep_all(0..terms.len(), |pivot| pivot <= ALIASED, limits)?;
        let mut residual = train.target_row().to_vec();
        aliased.into_iter().for_each(|k| residual[k] = 0.0);
        residual[terms.len()] = -1.0;
        let squares: f64 = residual.iter().enumerate().map(|(k, x)| x * dot(test.row(k), &residual)).sum();
        Ok(squares.max(self.floor) * self.unit)
    }

    /// The error after [`Self::change`], and the change in rank, from the terms involved alone.
    fn attempt(&self, leaving: Range<usize>, wanted: &[usize], context: &Context) -> Result<(f64, isize)> {
        let involved = || leaving.clone().chain(wanted.iter().copied());
        let mut part = Self {
            train: self.train.part(involved()),
            test: self.test.as_ref().map(|test| test.part(involved())),
            swept: involved().map(|k| self.swept[k]).collect(),
            ..*self
        };
        let before = part.rank() as isize;
        let wanted: Vec<usize> = (leaving.len()..part.swept.len()).collect();
        part.change(0..leaving.len(), &wanted, context)?;
        Ok((part.error(), part.rank() as isize - before))
    }
}

/// Keeps the fit to all rows, and that of each fold, in step with a selection that starts empty.
#[derive(Debug)]
pub struct Stepper {
    /// Without the absorbed column and, if there is one, with it.
    sweeps: Vec<Sweeps>,
    absorbed: Option<usize>,
}

impl Stepper {
    pub fn new(Candidates { moments, widths, absorbed }: Candidates, intercept: bool) -> Result<Self> {
        let mut stepper = Self { sweeps: vec![Sweeps::new(moments, &widths, intercept, 0)?], absorbed: None };
        if let Some(absorbed) = absorbed {
            stepper.sweeps.push(Sweeps::new(absorbed.moments, &widths, intercept, absorbed.ranks[0])?);
            stepper.absorbed = Some(absorbed.column);
        }
        Ok(stepper)
    }

    pub fn full_fit(&self, context: &Context) -> Result<SubsetFit> {
        let Sweeps { moments, intercept, n_absorbed, .. } = &self.sweeps[self.sweeps.len() - 1];
        Ok(moments.full_fit(*intercept, context)?.with_terms(*n_absorbed))
    }

    /// The number of cells that a step changes.
    pub fn size(&self) -> usize {
        self.sweeps.iter().map(|own| (2 * own.regressions.len() - 1) * own.moments.n_terms().pow(2)).sum()
    }

    /// Adds a column that is out, or drops one that is in.
    pub fn toggle(&mut self, column: usize, context: &Context) -> Result<()> {
        self.sweeps.iter_mut().try_for_each(|sweeps| sweeps.toggle(column, context))
    }

    fn in_use(&self) -> usize {
        usize::from(self.absorbed.is_some_and(|column| self.sweeps[0].selected[column]))
    }

    pub fn current(&self) -> SubsetFit {
        self.sweeps[self.in_use()].current()
    }

    /// What toggling each of `columns` on its own would give.
    pub fn candidates(&self, columns: &[usize], context: &Context) -> Result<Vec<SubsetFit>> {
        let mut fits = self.sweeps[self.in_use()].candidates(columns, context)?;
        for (fit, _) in fits.iter_mut().zip(columns).filter(|&(_, &column)| Some(column) == self.absorbed) {
            *fit = self.sweeps[1 - self.in_use()].current();
        }
        Ok(fits)
    }
}

#[derive(Debug)]
struct Sweeps {
    /// The rank of what was absorbed into the moments.
    n_absorbed: usize,
    moments: SplitMoments,
    intercept: bool,
    spans: Vec<Range<usize>>,
    selected: Vec<bool>,
    /// All rows, then each fold.
    regressions: Vec<Regression>,
}

impl Sweeps {
    fn new(moments: SplitMoments, widths: &[usize], intercept: bool, n_absorbed: usize) -> Result<Self> {
        let (spans, selected) = (moments.spans(widths)?, vec![false; widths.len()]);
        let mut stepper = Self { n_absorbed, moments, intercept, spans, selected, regressions: Vec::new() };
        stepper.restart();
        Ok(stepper)
    }

    fn restart(&mut self) {
        self.regressions.clear();
        self.regressions.push(Regression::new(&self.moments.whole, None, self.intercept));
        let folds = self.moments.folds.iter();
        self.regressions.extend(folds.map(|fold| Regression::of_fold(fold, self.intercept)));
    }

    fn selected_terms(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().zip(&self.selected).filter(|(_, on)| **on).flat_map(|(span, _)| span.clone())
    }

    fn check(&self, columns: &[usize]) -> Result<()> {
        ensure!(columns.iter().all(|&column| column < self.spans.len()), "X has no such column");
        Ok(())
    }

    fn toggle(&mut self, column: usize, context: &Context) -> Result<()> {
        self.check(&[column])?;
        self.selected[column] ^= true;
        let leaving = if self.selected[column] { 0..0 } else { self.spans[column].clone() };
        let inflated = |fit: &Regression| leaving.clone().any(|k| -fit.train.diagonal(k) > SAFE_INFLATION);
        if self.regressions.iter().any(inflated) {
            self.restart();
        }
        let wanted: Vec<usize> = self.selected_terms().collect();
        context.map(&mut self.regressions, |fit| fit.change(leaving.clone(), &wanted, context)).map(drop)
    }

    fn current(&self) -> SubsetFit {
        self.fit(self.regressions.iter().map(|fit| (fit.error(), 0)).collect())
    }

    fn candidates(&self, columns: &[usize], context: &Context) -> Result<Vec<SubsetFit>> {
        self.check(columns)?;
        let by_fit = context.map(&self.regressions, |fit| {
            // A selected term that is aliased may take the place of one that leaves.
            let waiting: Vec<usize> = self.selected_terms().filter(|&k| !fit.swept[k]).collect();
            let attempt = |&column: &usize| {
                let span = self.spans[column].clone();
                let (leaving, wanted): (_, Vec<usize>) = match self.selected[column] {
                    true => (span.clone(), waiting.iter().copied().filter(|k| !span.contains(k)).collect()),
                    false => (0..0, span.collect()),
                };
                fit.attempt(leaving, &wanted, context)
            };
            columns.iter().map(attempt).collect::<Result<Vec<_>>>()
        })?;
        Ok((0..columns.len()).map(|i| self.fit(by_fit.iter().map(|fit| fit[i]).collect())).collect())
    }

    fn fit(&self, by_fit: Vec<(f64, isize)>) -> SubsetFit {
        let held_out: f64 = by_fit[1..].iter().map(|&(error, _)| error).sum();
        SubsetFit {
            rss: by_fit[0].0,
            rank: self.n_absorbed + self.regressions[0].rank().saturating_add_signed(by_fit[0].1),
            cv_error: held_out / self.moments.held_out_weight(),
        }
    }
}
