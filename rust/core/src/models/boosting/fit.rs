//! A whole fit to rows that are in this process.

use std::sync::Arc;

use super::bin_sums::BinSums;
use super::binned_rows::BinnedRows;
use super::booster::Booster;
use super::scores::{RowCounts, Targets};
use super::shards::{Part, Shards};
use super::start::linear_starts;
use super::training::{BoostingFit, RunRounds, assemble, train};
use super::{BoostingParams, Interactions, Schedule};
use crate::data::bins::{BinLimit, Binned, Edges, learn_edges};
use crate::data::{Fold, Sample};
use crate::predictor::ensemble::TreeEnsemble;
use crate::runtime::{Context, ensure_memory};
use crate::solve::boosting_loss::BoostingLoss;
use crate::{Error, Result};

/// Models that run side by side keep the threads busier. Those of a longer table take turns, to save memory.
const MOST_ROWS_IN_STEP: usize = 1 << 19;

/// The rows that decide how many rounds to keep.
#[derive(Clone, Copy)]
pub enum Validation<'a> {
    /// A model is trained on each fold, apart from the one on all rows. Without folds, all rounds count.
    Folds(&'a [Fold<'a>]),
    /// With their offsets.
    Rows(Sample<'a>, Option<&'a [f64]>),
}

pub fn fit<'a>(
    sample: Sample<'a>,
    offsets: Option<&'a [f64]>,
    validation: Validation<'a>,
    params: &BoostingParams,
    context: &Context,
) -> Result<BoostingFit> {
    let (folds, given) = match validation {
        Validation::Folds(folds) => (folds, None),
        Validation::Rows(rows, offsets) => (&[][..], Some((rows, offsets))),
    };
    params.check(sample, offsets)?;
    given.iter().try_for_each(|&(rows, offsets)| params.loss.check(rows.target, offsets))?;
    if params.patience.is_none() {
        params.ensure_room_for_trees(sample.n_rows())?;
    }
    ensure_memory(bytes_needed(sample, folds.len() + 1, params), "boosting")?;

    let units = params.loss.scale(sample.target, sample.weights);
    let limit = BinLimit { max_bins: params.max_bins, least_weight: params.least_bin_weight };
    let edges: Arc<[Edges]> = learn_edges(sample.table, sample.weights, limit, context)?.into();
    let binned = Binned::compact(sample.table, &edges, context)?;
    let data = Arc::new(BinnedRows::new(binned, edges.clone(), params.row_share, context)?);
    let part = |copies| Part { data: data.clone(), targets: Targets::of(sample, offsets, copies), number: 0 };
    let mut parts = vec![part(Vec::new())];
    if let Some((rows, offsets)) = given {
        let data =
            Arc::new(BinnedRows::held_out(Binned::compact(rows.table, &edges, context)?, edges.clone()));
        parts.push(Part {
            data,
            targets: Targets::of(rows, offsets, vec![[0, 1]; rows.n_rows()]),
            number: 1,
        });
    }
    let mut models = vec![parts];
    for fold in folds {
        models.push(vec![part(copies_in(fold, sample.n_rows())?)]);
    }
    let mut starts = linear_starts(&models, params, units, context)?;
    let mut booster = |model: usize| {
        let (parts, start) = (std::mem::take(&mut models[model]), std::mem::take(&mut starts[model]));
        let rows = |row_params| Shards::new(&parts, &row_params);
        Booster::new((params, &edges, units), model, (&parts[0].targets, start), rows)
    };
    let mut boosters = Vec::from_iter((1..=folds.len()).map(&mut booster));
    let is_in_step = folds.is_empty() || sample.n_rows() <= MOST_ROWS_IN_STEP;
    if is_in_step {
        boosters.push(booster(0));
    }
    let in_parallel =
        |boosters: &mut [Booster], run_rounds: &RunRounds| context.map(boosters, run_rounds).map(drop);
    let selection = train(&mut boosters, params.n_rounds, params, context, in_parallel)?;
    if !is_in_step {
        boosters.clear();
        boosters.push(booster(0));
        let n_rounds = selection.held_out_loss.len().saturating_sub(1).max(1);
        train(&mut boosters, n_rounds, params, context, in_parallel)?;
    }
    assemble(boosters.swap_remove(boosters.len() - 1), selection, params, units)
}

/// A quick model of small, greedy trees, whose splits suggest those of other models.
pub fn fit_shallow(
    sample: Sample,
    n_classes: usize,
    max_depth: usize,
    min_leaf_rows: f64,
    context: &Context,
) -> Result<TreeEnsemble> {
    let loss = BoostingLoss::of_task(n_classes);
    let params = BoostingParams {
        loss,
        n_rounds: (60 / loss.n_outputs()).max(3),
        patience: None,
        start_share: 0.0,
        learning_rate: Schedule { first: 0.1, rise: 0.0, last: 0.1 },
        max_leaves: Some(8),
        max_depth: Some(max_depth.min(4)),
        min_leaf_weight: min_leaf_rows * (sample.total_weight() / sample.n_rows() as f64).min(1.0),
        l2: 0.0,
        smoothing: 0.0,
        split_noise: 0.0,
        row_share: 1.0,
        column_share: 1.0,
        max_bins: 255,
        least_bin_weight: 0.0,
        directions: vec![0; sample.table.n_columns()],
        interactions: Interactions::Any,
        seed: 0,
    };
    Ok(fit(sample, None, Validation::Folds(&[]), &params, context)?.model)
}

fn copies_in(fold: &Fold, n_rows: usize) -> Result<Vec<RowCounts>> {
    let mut copies = vec![[0u16; 2]; n_rows];
    let too_often = || Error::Invalid(format!("a split in cv names a row more than {} times", u16::MAX));
    for (side, rows) in [fold.train, fold.test].into_iter().enumerate() {
        for &row in rows {
            let count = &mut copies[row as usize][side];
            *count = count.checked_add(1).ok_or_else(too_often)?;
        }
    }
    Ok(copies)
}

fn bytes_needed(sample: Sample, n_models: usize, params: &BoostingParams) -> f64 {
    const STATE_A_ROW: f64 = 44.0;
    const BYTES_A_STORED_CELL: f64 = 10.0;
    let (n_dense, n_stored) = Binned::compact_size(sample.table);
    let (n_rows, n_columns) = (sample.n_rows() as f64, n_dense as f64);
    let (shared, sampled_rows) = match BinnedRows::sums_in_place(params.row_share) {
        true => (2.0 * n_columns, STATE_A_ROW),
        false => (n_columns, params.row_share * (STATE_A_ROW + 2.0 * n_columns)),
    };
    let scores = 4.0 + 8.0 * params.loss.n_outputs() as f64;
    let a_model = n_rows * (sampled_rows + scores) + n_columns * BinSums::BYTES_A_COLUMN as f64;
    n_rows * shared + n_stored as f64 * BYTES_A_STORED_CELL + n_models as f64 * a_model
}
