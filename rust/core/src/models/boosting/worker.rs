//! One partition of a distributed table, which serves a booster in another process.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::binned_rows::BinnedRows;
use super::histogram::Histogram;
use super::request::{Request, Statistic, sketch};
use super::rows::Rows;
use super::scores::Targets;
use super::shards::{Part, Shards};
use crate::data::Sample;
use crate::data::bins::{BYTE_BINS, Binned, learn_edges};
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::{Result, ensure};

/// All that it holds beyond its arguments follows from the requests, so a new one can take its place.
pub struct Worker<'a> {
    sample: Sample<'a>,
    fold_of: Vec<u32>,
    number: u64,
    data: Option<Arc<BinnedRows<'a>>>,
    models: BTreeMap<usize, Shards<'a>>,
}

impl<'a> Worker<'a> {
    /// The ordered columns of `sample` are coded, alike at every worker. No two have the same `number`.
    pub fn new(sample: Sample<'a>, fold_of: Vec<u32>, number: u64) -> Result<Self> {
        ensure!(fold_of.len() == sample.n_rows(), "every row needs a fold");
        Ok(Self { sample, fold_of, number, data: None, models: BTreeMap::new() })
    }

    fn model(&mut self, request: &Request, context: &Context) -> Result<&mut Shards<'a>> {
        let (Request { model, row_params, .. }, sample) = (request, self.sample);
        let vacancy = match self.models.entry(*model) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacancy) => vacancy,
        };
        row_params.loss.check(sample.target, None)?;
        let data = match &self.data {
            Some(data) => data,
            None => {
                let edges = learn_edges(sample.table, sample.weights, BYTE_BINS, context)?;
                // Workers would not agree on which columns are sparse.
                let binned = Binned::new(sample.table, &edges, context)?;
                self.data.insert(Arc::new(BinnedRows::new(
                    binned,
                    edges.into(),
                    row_params.row_share,
                    context,
                )?))
            }
        };
        let copies_of = |&fold: &u32| if fold as usize + 1 == *model { [0, 1] } else { [1, 0] };
        let copies = if *model == 0 { Vec::new() } else { self.fold_of.iter().map(copies_of).collect() };
        let part =
            Part { data: data.clone(), targets: Targets::of(sample, None, copies), number: self.number };
        Ok(vacancy.insert(Shards::new(&[part], row_params)))
    }

    fn answer(&mut self, request: &Request, context: &Context) -> Result<Option<Vec<f64>>> {
        let (rows, Request { updates, n_left_out, output, cuts, .. }) =
            (self.model(request, context)?, request);
        let Some(missed) = rows.n_trees.checked_sub(*n_left_out).and_then(|n_had| updates.get(n_had..))
        else {
            return Ok(None);
        };
        for update in missed {
            rows.add(update.clone(), context)?;
        }
        if rows.output.is_none() && !matches!(request.wanted, Statistic::Start { .. }) {
            rows.start(*output, None, context)?;
        }
        Ok(Some(match &request.wanted {
            Statistic::Start { with_root } => {
                let mut root = with_root.then(|| Histogram::new(&rows.layout));
                let totals = rows.start(*output, root.as_mut(), context)?.to_array();
                [&totals[..], root.as_mut().map(Histogram::numbers).unwrap_or_default()].concat()
            }
            Statistic::Histograms(nodes) => {
                let mut wanted: Vec<_> =
                    nodes.iter().map(|&node| (node, Histogram::new(&rows.layout))).collect();
                rows.sum(cuts, &mut wanted, context)?;
                wanted.iter_mut().map(|(_, histogram)| &*histogram.numbers()).collect::<Vec<_>>().concat()
            }
            Statistic::AllResiduals { held_out } => sketch(&rows.all_residuals(*held_out, context)?),
            Statistic::Residuals(groups) => {
                rows.of_residuals(cuts, groups, context, |residuals| sketch(&residuals))?.concat()
            }
        }))
    }
}

/// The sum of the workers' answers, or nothing if one lacks trees that the request leaves out.
pub fn answer(workers: &mut [Worker], request: &[u8], context: &Context) -> Result<Option<Vec<f64>>> {
    ensure!(!workers.is_empty(), "there are no rows to ask");
    answer_in_halves(workers, &Request::from_bytes(request)?, context)
}

fn answer_in_halves(
    workers: &mut [Worker],
    request: &Request,
    context: &Context,
) -> Result<Option<Vec<f64>>> {
    if let [worker] = workers {
        return worker.answer(request, context);
    }
    let (first, second) = workers.split_at_mut(workers.len() / 2);
    let (first, second) = context
        .join(|| answer_in_halves(first, request, context), || answer_in_halves(second, request, context));
    Ok(first?.zip(second?).map(|(mut sums, more)| {
        add_scaled(&mut sums, 1.0, &more);
        sums
    }))
}
