//! A whole fit to rows that are elsewhere, at stations that answer with sums.

use std::borrow::Cow;

use super::Settings;
use super::booster::Booster;
use super::histogram::Histogram;
use super::question::{Question, SKETCH_SIZE, Wanted, mismatch, sketched};
use super::rows::{Brief, Cut, Residuals, Route, Rows, Totals};
use super::scores::Outcomes;
use super::training::{Boosted, Stint, assemble, held_out_loss, train};
use crate::Result;
use crate::data::Sample;
use crate::data::bins::learn_edges;
use crate::runtime::Context;

pub trait Distant: Sync {
    /// The sum of every station's [`answer`](super::answer), unless one has none.
    fn ask(&self, question: &[u8]) -> Result<Option<Vec<f64>>>;
}

/// `stand_ins` have the stations' coded columns, and the mean, the range and roughly the quantiles of
/// their target. A model is trained without each of the first `n_folds` folds, beside the one on all rows.
pub fn fit_distant(
    stand_ins: Sample,
    n_folds: usize,
    distant: &dyn Distant,
    settings: &Settings,
) -> Result<Boosted> {
    settings.check(stand_ins)?;
    let (context, outcomes) = (&Context::serial(), Outcomes::of(stand_ins, Vec::new()));
    let units = settings.objective.units(stand_ins.target, stand_ins.weights);
    let edges = learn_edges(stand_ins.table, stand_ins.weights, settings.max_bins, context)?;
    let booster = |model: usize| {
        let rows = |brief| Stations { distant, model, brief, routes: Vec::new(), n_told: 0, output: 0 };
        Booster::new((settings, &edges, units), model, &outcomes, rows)
    };
    let mut boosters: Vec<Booster> = (0..=n_folds).map(booster).collect();
    let has_settled = train(&mut boosters, settings.n_rounds, settings.patience, context, waiting_abreast)?;
    let held_out_loss = held_out_loss(&boosters);
    assemble(boosters.swap_remove(0), held_out_loss, has_settled, settings, units)
}

/// These threads mostly wait, and so stay out of the pool, which stations in this process need.
/// The first model keeps the caller's thread, where an interruption arrives.
fn waiting_abreast(boosters: &mut [Booster], stint: &Stint) -> Result<()> {
    let (first, others) = boosters.split_at_mut(1);
    std::thread::scope(|scope| {
        let others: Vec<_> = others.iter_mut().map(|booster| scope.spawn(|| stint(booster))).collect();
        stint(&mut first[0])?;
        others
            .into_iter()
            .try_for_each(|other| other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)))
    })
}

/// One model's rows. A finished tree goes out with the next question.
struct Stations<'a> {
    distant: &'a dyn Distant,
    model: usize,
    brief: Brief,
    routes: Vec<Route>,
    n_told: usize,
    output: usize,
}

impl Stations<'_> {
    /// A station that has lost its scores gets every tree again.
    fn ask(&mut self, cuts: &[Cut], wanted: Wanted, n_sums: usize) -> Result<Vec<f64>> {
        let n_told = std::mem::replace(&mut self.n_told, self.routes.len());
        for n_left_out in [n_told, 0] {
            let question = Question {
                model: self.model,
                brief: Cow::Borrowed(&self.brief),
                routes: self.routes[n_left_out..].into(),
                n_left_out,
                output: self.output,
                cuts: cuts.into(),
                wanted: wanted.clone(),
            };
            if let Some(sums) = self.distant.ask(&question.to_bytes())? {
                return if sums.len() == n_sums { Ok(sums) } else { Err(mismatch()) };
            }
        }
        Err(mismatch())
    }
}

impl Rows for Stations<'_> {
    fn is_slow_to_reach(&self) -> bool {
        true
    }

    fn start(&mut self, output: usize, root: Option<&mut Histogram>, _: &Context) -> Result<Totals> {
        self.output = output;
        let wanted = Wanted::Start { with_root: root.is_some() };
        let numbers = root.map(Histogram::numbers).unwrap_or_default();
        let sums = self.ask(&[], wanted, Totals::SIZE + numbers.len())?;
        numbers.copy_from_slice(&sums[Totals::SIZE..]);
        Ok(Totals::from_array(std::array::from_fn(|at| sums[at])))
    }

    fn sum(&mut self, cuts: &[Cut], wanted: &mut [(usize, Histogram)], _: &Context) -> Result<()> {
        let (nodes, size) = (wanted.iter().map(|&(node, _)| node).collect(), wanted[0].1.numbers().len());
        let sums = self.ask(cuts, Wanted::Histograms(nodes), wanted.len() * size)?;
        for ((_, histogram), sums) in wanted.iter_mut().zip(sums.chunks(size)) {
            histogram.numbers().copy_from_slice(sums);
        }
        Ok(())
    }

    fn residuals(&mut self, cuts: &[Cut], groups: &[Vec<usize>], _: &Context) -> Result<Vec<Residuals>> {
        let sums = self.ask(cuts, Wanted::Residuals(groups.into()), groups.len() * SKETCH_SIZE)?;
        Ok(sums.chunks(SKETCH_SIZE).map(sketched).collect())
    }

    fn add(&mut self, route: Route, _: &Context) -> Result<()> {
        self.routes.push(route);
        Ok(())
    }
}
