//! Rows that serve a booster in another process.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::binned_rows::BinnedRows;
use super::histogram::Histogram;
use super::question::{Question, Wanted, sketch};
use super::rows::Rows;
use super::scores::Outcomes;
use super::shards::{Part, Shards};
use crate::data::Sample;
use crate::data::bins::{BYTE_BINS, learn_edges};
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::{Result, ensure};

/// All that it holds beyond its arguments follows from the questions, so a new one can take its place.
pub struct Station<'a> {
    sample: Sample<'a>,
    fold_of: Vec<u32>,
    number: u64,
    data: Option<Arc<BinnedRows<'a>>>,
    models: BTreeMap<usize, Shards<'a>>,
}

impl<'a> Station<'a> {
    /// The ordered columns of `sample` are coded, alike at every station. No two have the same `number`.
    pub fn new(sample: Sample<'a>, fold_of: Vec<u32>, number: u64) -> Result<Self> {
        ensure!(fold_of.len() == sample.n_rows(), "every row needs a fold");
        Ok(Self { sample, fold_of, number, data: None, models: BTreeMap::new() })
    }

    fn model(&mut self, question: &Question, context: &Context) -> Result<&mut Shards<'a>> {
        let (Question { model, brief, .. }, sample) = (question, self.sample);
        let vacancy = match self.models.entry(*model) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacancy) => vacancy,
        };
        brief.objective.check(sample.target)?;
        let data = match &self.data {
            Some(data) => data,
            None => {
                let edges = learn_edges(sample.table, sample.weights, BYTE_BINS, context)?.into();
                self.data.insert(Arc::new(BinnedRows::new(sample.table, edges, brief.row_share, context)?))
            }
        };
        let copies_of = |&fold: &u32| if fold as usize + 1 == *model { [0, 1] } else { [1, 0] };
        let copies = if *model == 0 { Vec::new() } else { self.fold_of.iter().map(copies_of).collect() };
        let part = Part { data: data.clone(), outcomes: Outcomes::of(sample, copies), number: self.number };
        Ok(vacancy.insert(Shards::new(&[part], brief)))
    }

    fn answer(&mut self, question: &Question, context: &Context) -> Result<Option<Vec<f64>>> {
        let (rows, Question { routes, n_left_out, output, cuts, .. }) =
            (self.model(question, context)?, question);
        let Some(missed) = rows.n_trees.checked_sub(*n_left_out).and_then(|n_had| routes.get(n_had..)) else {
            return Ok(None);
        };
        for route in missed {
            if rows.output.is_none() {
                rows.start(rows.n_trees % question.brief.base.len(), None, context)?;
            }
            rows.add(route.clone(), context)?;
        }
        if rows.output.is_none() && !matches!(question.wanted, Wanted::Start { .. }) {
            rows.start(*output, None, context)?;
        }
        Ok(Some(match &question.wanted {
            Wanted::Start { with_root } => {
                let mut root = with_root.then(|| Histogram::new(&rows.layout));
                let totals = rows.start(*output, root.as_mut(), context)?.to_array();
                [&totals[..], root.as_mut().map(Histogram::numbers).unwrap_or_default()].concat()
            }
            Wanted::Histograms(nodes) => {
                let mut wanted: Vec<_> =
                    nodes.iter().map(|&node| (node, Histogram::new(&rows.layout))).collect();
                rows.sum(cuts, &mut wanted, context)?;
                wanted.iter_mut().map(|(_, histogram)| &*histogram.numbers()).collect::<Vec<_>>().concat()
            }
            Wanted::Residuals(groups) => {
                rows.residuals(cuts, groups, context)?.iter().flat_map(sketch).collect()
            }
        }))
    }
}

/// The sum of the stations' answers, or nothing if one lacks trees that the question leaves out.
pub fn answer(stations: &mut [Station], question: &[u8], context: &Context) -> Result<Option<Vec<f64>>> {
    ensure!(!stations.is_empty(), "there are no rows to ask");
    answer_in_halves(stations, &Question::from_bytes(question)?, context)
}

fn answer_in_halves(
    stations: &mut [Station],
    question: &Question,
    context: &Context,
) -> Result<Option<Vec<f64>>> {
    if let [station] = stations {
        return station.answer(question, context);
    }
    let (first, second) = stations.split_at_mut(stations.len() / 2);
    let (first, second) = context
        .join(|| answer_in_halves(first, question, context), || answer_in_halves(second, question, context));
    Ok(first?.zip(second?).map(|(mut sums, more)| {
        add_scaled(&mut sums, 1.0, &more);
        sums
    }))
}
