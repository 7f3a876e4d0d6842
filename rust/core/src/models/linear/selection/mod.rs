//! Choosing columns or components for least squares, from [`Moments`] alone.
//!
//! A column owns one or more neighbouring terms, which enter and leave together.

mod best_subsets;
mod branch;
mod candidates;
mod components;
mod gram;
mod stepwise;

pub use best_subsets::{BestSubsets, Subset, SubsetSearch};
pub use candidates::Candidates;
pub use components::{ComponentCount, ComponentFit, ComponentSettings};
pub use stepwise::{Stepper, SubsetFit};

use std::ops::Range;

use crate::data::{Fold, is_partition};
use crate::linalg::factor::Factor;
use crate::linalg::moments::Moments;
use crate::linalg::statistics::Source;
use crate::runtime::{Context, ensure_memory};
use crate::{Result, ensure};

/// All that a selection needs of the rows.
#[derive(Debug, Clone)]
pub struct SplitMoments {
    pub whole: Moments,
    pub folds: Vec<FoldMoments>,
}

#[derive(Debug, Clone)]
pub struct FoldMoments {
    pub train: Moments,
    pub test: Moments,
}

impl SplitMoments {
    pub fn of(source: Source, folds: &[Fold], context: &Context) -> Result<Self> {
        let n_terms = source.n_terms();
        let n_matrices = 4.0 * (folds.len() + 1) as f64;
        let purpose = format!("choosing among {n_terms} terms (Lasso needs far less)");
        ensure_memory(8.0 * n_matrices * (n_terms as f64).powi(2), &purpose)?;
        let tests = context.map(folds, |fold| source.moments(fold.test, context))?;
        let merged_without = |left_out: usize| {
            let mut merged = Moments::empty(n_terms);
            let others = tests.iter().enumerate().filter(|&(fold, _)| fold != left_out);
            others.for_each(|(_, test)| merged.merge(test));
            Ok(merged)
        };
        let (whole, trains) = if is_partition(folds, source.n_units(), context)? {
            (merged_without(folds.len())?, context.map(0..folds.len(), merged_without)?)
        } else {
            let trains = context.map(folds, |fold| source.moments(fold.train, context))?;
            (source.moments(0..source.n_units(), context)?, trains)
        };
        let folds = trains.into_iter().zip(tests).map(|(train, test)| FoldMoments { train, test });
        Ok(Self { whole, folds: folds.collect() })
    }

    /// Of all the terms.
    fn full_fit(&self, intercept: bool, context: &Context) -> Result<SubsetFit> {
        let p = self.n_terms();
        let factor = Factor::of_moments(&self.whole, &vec![0.0; p], intercept, context)?;
        Ok(SubsetFit { rss: factor.leftover(p), rank: p - factor.aliased().count(), cv_error: f64::NAN })
    }

    fn n_terms(&self) -> usize {
        self.whole.means.len() - 1
    }

    fn held_out_weight(&self) -> f64 {
        self.folds.iter().map(|fold| fold.test.weight).sum()
    }

    /// The terms of each column, given how many each has.
    fn spans(&self, widths: &[usize]) -> Result<Vec<Range<usize>>> {
        let total = widths.iter().fold(0usize, |total, &width| total.saturating_add(width));
        ensure!(total == self.n_terms(), "the model's terms do not match its columns");
        Ok(spans(widths.iter().copied()).collect())
    }
}

fn spans(widths: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    widths.scan(0, |end, width| {
        *end += width;
        Some(*end - width..*end)
    })
}
