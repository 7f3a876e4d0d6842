//! The columns that a selection chooses among. One of very many levels has no terms in any matrix: the
//! fits that include it are those of the other columns within its levels.

use faer::Mat;

use super::gram::{ALIASED, EXACT_FIT};
use super::stepwise::SubsetFit;
use super::{FoldMoments, SplitMoments, spans};
use crate::Result;
use crate::data::{Fold, Indicators, Rows, Sample};
use crate::linalg::factor::absorbed::many_levels;
use crate::linalg::moments::Moments;
use crate::linalg::statistics::Source;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, ensure_memory};

pub struct Candidates {
    pub moments: SplitMoments,
    /// The number of terms that each column has in the moments.
    pub widths: Vec<usize>,
    pub absorbed: Option<AbsorbedColumn>,
}

pub struct AbsorbedColumn {
    pub column: usize,
    /// About the means that the training rows have in each level.
    pub moments: SplitMoments,
    /// The terms that it adds to the rank: in all rows, then in the training rows of each fold.
    pub ranks: Vec<usize>,
}

impl Candidates {
    /// Only fits with an intercept `may_absorb` a column.
    pub fn of(
        source: Source,
        folds: &[Fold],
        widths: &[usize],
        may_absorb: bool,
        context: &Context,
    ) -> Result<Self> {
        let mut widths = widths.to_vec();
        let found = match source {
            Source::Rows(sample) if may_absorb => absorbable(sample, &widths).map(|found| (sample, found)),
            Source::Rows(_) | Source::Parts(_) => None,
        };
        let Some((sample, (column, label))) = found else {
            return Ok(Self { moments: SplitMoments::of(source, folds, context)?, widths, absorbed: None });
        };
        widths[column] = 0;
        let others = (0..sample.table.n_columns()).filter(|j| !label.terms.contains(j));
        let sample = Sample { table: &sample.table.select(others)?, ..sample };
        let cells = label.n_slots() as f64 * (sample.table.n_columns() + 1) as f64;
        ensure_memory(
            48.0 * cells * context.threads() as f64,
            &format!("choosing a column of {} levels", label.terms.len()),
        )?;
        let moments = SplitMoments::of(Source::Rows(sample), folds, context)?;
        let sums_of = |rows: Rows| SumsByLevel::of(sample, &label, rows, &moments.whole.means);
        let of_whole = sums_of(Rows::Span(0..sample.n_rows()));
        let by_fold =
            context.map(folds.iter().zip(&moments.folds), |(fold, FoldMoments { train, test })| {
                let trained = sums_of(fold.train.into());
                let means = trained.means(&label);
                let test = sums_of(fold.test.into()).about(&means, test);
                Ok((FoldMoments { train: trained.within(&means, train), test }, trained.rank()))
            })?;
        let (folds, mut ranks): (Vec<_>, Vec<_>) = by_fold.into_iter().unzip();
        ranks.insert(0, of_whole.rank());
        let within = SplitMoments { whole: of_whole.within(&of_whole.means(&label), &moments.whole), folds };
        Ok(Self { absorbed: Some(AbsorbedColumn { column, moments: within, ranks }), moments, widths })
    }

    /// Of all the columns.
    pub fn full_fit(&self, intercept: bool, context: &Context) -> Result<SubsetFit> {
        match &self.absorbed {
            Some(absorbed) => {
                Ok(absorbed.moments.full_fit(intercept, context)?.with_terms(absorbed.ranks[0]))
            }
            None => self.moments.full_fit(intercept, context),
        }
    }
}

/// A column of very many levels, whose terms can give the rows of each slot any score.
fn absorbable<'a>(sample: Sample<'a>, widths: &[usize]) -> Option<(usize, Indicators<'a>)> {
    let levels = many_levels(sample.table)?;
    let column = spans(widths.iter().copied()).position(|span| span == levels)?;
    let label = sample.table.indicators().0.into_iter().find(|label| label.terms == levels)?;
    let mut slots = Vec::new();
    label.read(Rows::Span(0..sample.n_rows()), &mut slots);
    let has_rows = |slot: usize| slots.contains(&(slot as u32));
    let (last, missing, unknown) = (levels.len() - 1, levels.len() + 1, levels.len() + 2);
    let marks_missing = label.substitutes()[0][last] == 1.0 && !has_rows(last);
    (!has_rows(unknown) && (marks_missing || !has_rows(missing))).then_some((column, label))
}

/// The weight of some rows in each slot of a column, and their sums of [terms, target] − origin.
struct SumsByLevel<'a> {
    weights: Vec<f64>,
    sums: Mat<f64>,
    origin: &'a [f64],
}

impl<'a> SumsByLevel<'a> {
    fn of(sample: Sample, label: &Indicators, rows: Rows, origin: &'a [f64]) -> Self {
        let (mut slots, mut cells, mut row_weights) =
            (Vec::new(), vec![0.0; rows.len()], vec![0.0; rows.len()]);
        label.read(rows.clone(), &mut slots);
        sample.weights.read(rows.clone(), &mut row_weights);
        let (mut weights, mut sums) = (vec![0.0; label.n_slots()], Mat::zeros(label.n_slots(), origin.len()));
        slots.iter().zip(&row_weights).for_each(|(&slot, weight)| weights[slot as usize] += weight);
        let (others, numbers) = sample.table.indicators();
        for other in others {
            for j in other.terms.clone() {
                add_scaled(sums.col_as_slice_mut(j), -origin[j], &weights);
            }
            other.each_cell(rows.clone(), |i, j, x| sums[(slots[i] as usize, j)] += row_weights[i] * x);
        }
        for j in numbers.into_iter().chain([origin.len() - 1]) {
            match sample.table.columns().get(j) {
                Some(column) => column.read(rows.clone(), &mut cells),
                None => cells = rows.take(sample.target),
            }
            let sums = sums.col_as_slice_mut(j);
            for ((&slot, weight), x) in slots.iter().zip(&row_weights).zip(&cells) {
                sums[slot as usize] += weight * (x - origin[j]);
            }
        }
        Self { weights, sums, origin }
    }

    fn rank(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight > 0.0).count().saturating_sub(1)
    }

    /// What a fit to these rows predicts in each slot. A level without rows has a coefficient of 0.
    fn means(&self, label: &Indicators) -> Mat<f64> {
        let n_terms = label.terms.len();
        let baseline =
            (0..=n_terms).rev().chain([n_terms + 1]).find(|&slot| self.weights[slot] > 0.0).unwrap_or(0);
        let mut means = Mat::from_fn(self.sums.nrows(), self.sums.ncols(), |slot, j| {
            let slot = if self.weights[slot] > 0.0 { slot } else { baseline };
            self.sums[(slot, j)] / self.weights[slot].max(f64::MIN_POSITIVE)
        });
        for j in (0..means.ncols()).filter(|_| self.weights[n_terms + 1] == 0.0) {
            let means = means.col_as_slice_mut(j);
            let effects = label.substitutes()[0]
                .iter()
                .zip(&*means)
                .map(|(fill, mean)| fill * (mean - means[baseline]));
            means[n_terms + 1] += effects.sum::<f64>();
        }
        means
    }

    /// The products of these rows, whose `moments` are given, after each has lost the `means` of its slot.
    fn about(&self, means: &Mat<f64>, moments: &Moments) -> Moments {
        let halves = Mat::from_fn(means.nrows(), means.ncols(), |slot, j| {
            self.sums[(slot, j)] - 0.5 * self.weights[slot] * means[(slot, j)]
        });
        let (lost, gap) = (means.transpose() * halves, |j: usize| moments.means[j] - self.origin[j]);
        let mut scatter = Mat::from_fn(lost.nrows(), lost.ncols(), |i, j| {
            moments.scatter[(i, j)] + moments.weight * (gap(i) * gap(j)) - (lost[(i, j)] + lost[(j, i)])
        });
        (0..lost.nrows()).for_each(|j| scatter[(j, j)] = scatter[(j, j)].max(0.0));
        Moments { weight: moments.weight, means: vec![0.0; lost.nrows()], scatter }
    }

    /// As [`Self::about`] their own means. Nothing is left of a term that the levels decide.
    fn within(&self, means: &Mat<f64>, moments: &Moments) -> Moments {
        let (mut within, target) = (self.about(means, moments), means.ncols() - 1);
        for j in 0..target {
            if moments.scatter[(j, j)] == 0.0 || within.scatter[(j, j)] <= ALIASED * moments.scatter[(j, j)] {
                within.scatter.row_mut(j).fill(0.0);
                within.scatter.col_mut(j).fill(0.0);
            }
        }
        let squares = &mut within.scatter[(target, target)];
        *squares = squares.max(EXACT_FIT * moments.scatter[(target, target)]);
        within
    }
}
