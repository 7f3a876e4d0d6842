//! A distributed fit: the rows stay with workers, which answer requests with sums.

use std::borrow::Cow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::BoostingParams;
use super::booster::Booster;
use super::histogram::{Histogram, Layout};
use super::request::{Request, SKETCH_SIZE, Statistic, mismatch, sketched};
use super::rows::{Cut, Residuals, RowParams, Rows, Totals, TreeUpdate};
use super::scores::Targets;
use super::start::Start;
use super::training::{BoostingFit, RunRounds, assemble, train};
use crate::Result;
use crate::data::Sample;
use crate::data::bins::learn_edges;
use crate::runtime::Context;
use crate::solve::boosting_loss::quantile;

/// The sum of every worker's [`answer`](super::answer), unless one has none.
pub type Answer = Option<Vec<f64>>;

pub trait Transport {
    fn ask(&self, requests: &[Vec<u8>]) -> Result<Vec<Answer>>;
}

/// `target_sketch` have the workers' coded columns, and the mean, the range and roughly the quantiles of
/// their target. A model is trained without each of the first `n_folds` folds, beside the one on all rows.
pub fn fit_distributed(
    target_sketch: Sample,
    n_folds: usize,
    transport: &dyn Transport,
    params: &BoostingParams,
) -> Result<BoostingFit> {
    params.check(target_sketch, None)?;
    let (context, targets) = (&Context::serial(), Targets::of(target_sketch, None, Vec::new()));
    let units = params.loss.scale(target_sketch.target, target_sketch.weights);
    let edges = learn_edges(target_sketch.table, target_sketch.weights, params.max_bins, context)?;
    let layout = Arc::new(Layout::new(&edges, None));
    let booster = |model: usize| {
        let ((ask, requests), (answers, replies)) = (channel(), channel());
        let link = Channel { requests, completion: ask.clone(), answers };
        let rows = |row_params| Workers {
            layout: layout.clone(),
            ask,
            replies,
            model,
            row_params,
            updates: Vec::new(),
            n_told: 0,
            output: 0,
        };
        (Booster::new((params, &edges, units), model, (&targets, Start::default()), rows), link)
    };
    let (mut boosters, links): (Vec<_>, Vec<_>) = (0..=n_folds).map(booster).unzip();
    let together = |boosters: &mut [Booster], run_rounds: &RunRounds| {
        in_parallel(boosters, run_rounds, &links, transport)
    };
    let selection = train(&mut boosters, params.n_rounds, params, context, together)?;
    assemble(boosters.swap_remove(0), selection, params, units)
}

/// Each model runs on a thread of its own until it has a request, and all requests go out together.
/// These threads only wait, and so stay out of the pool, which workers in this process need.
fn in_parallel(
    boosters: &mut [Booster],
    run_rounds: &RunRounds,
    links: &[Channel],
    transport: &dyn Transport,
) -> Result<()> {
    std::thread::scope(|scope| {
        let threads = boosters.iter_mut().zip(links).map(|(booster, link)| {
            let ended = CompletionGuard(link.completion.clone());
            scope.spawn(move || {
                let _ended = ended;
                run_rounds(booster)
            })
        });
        let (threads, mut live): (Vec<_>, Vec<_>) = (threads.collect(), links.iter().collect());
        loop {
            let requests: Vec<_>;
            (live, requests) =
                live.into_iter().filter_map(|link| Some((link, link.requests.recv().ok()??))).unzip();
            if live.is_empty() {
                break;
            }
            let mut answers = transport.ask(&requests).map(Vec::into_iter);
            for link in &live {
                let answer =
                    answers.as_mut().map(|answers| answers.next().flatten()).map_err(|error| error.clone());
                link.answers.send(answer).expect(CONNECTED);
            }
        }
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|cause| resume_unwind(cause)))
    })
}

const CONNECTED: &str = "both ends of a link last as long as the fit";

/// The caller's end of the channel to one model. `None` means that the model has run its rounds.
struct Channel {
    requests: Receiver<Option<Vec<u8>>>,
    completion: Sender<Option<Vec<u8>>>,
    answers: Sender<Result<Answer>>,
}

/// Signals completion when dropped, also in a panic.
struct CompletionGuard(Sender<Option<Vec<u8>>>);

impl Drop for CompletionGuard {
    fn drop(&mut self) {
        self.0.send(None).expect(CONNECTED);
    }
}

/// One model's rows. A finished tree goes out with the next request.
struct Workers {
    layout: Arc<Layout>,
    ask: Sender<Option<Vec<u8>>>,
    replies: Receiver<Result<Answer>>,
    model: usize,
    row_params: RowParams,
    updates: Vec<TreeUpdate>,
    n_told: usize,
    output: usize,
}

impl Workers {
    /// A worker that has lost its scores gets every tree again.
    fn ask(&mut self, cuts: &[Cut], wanted: Statistic, n_sums: usize) -> Result<Vec<f64>> {
        let n_told = std::mem::replace(&mut self.n_told, self.updates.len());
        for n_left_out in [n_told, 0] {
            let request = Request {
                model: self.model,
                row_params: Cow::Borrowed(&self.row_params),
                updates: self.updates[n_left_out..].into(),
                n_left_out,
                output: self.output,
                cuts: cuts.into(),
                wanted: wanted.clone(),
            };
            self.ask.send(Some(request.to_bytes())).expect(CONNECTED);
            if let Some(sums) = self.replies.recv().expect(CONNECTED)? {
                return if sums.len() == n_sums { Ok(sums) } else { Err(mismatch()) };
            }
        }
        Err(mismatch())
    }
}

impl Rows<'_> for Workers {
    fn layout(&self) -> Arc<Layout> {
        self.layout.clone()
    }

    fn width(&self) -> usize {
        1
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn start(&mut self, output: usize, root: Option<&mut Histogram>, _: &Context) -> Result<Totals> {
        self.output = output;
        let wanted = Statistic::Start { with_root: root.is_some() };
        let numbers = root.map(Histogram::numbers).unwrap_or_default();
        let sums = self.ask(&[], wanted, Totals::SIZE + numbers.len())?;
        numbers.copy_from_slice(&sums[Totals::SIZE..]);
        Ok(Totals::from_array(std::array::from_fn(|at| sums[at])))
    }

    fn sum(&mut self, cuts: &[Cut], wanted: &mut [(usize, Histogram)], _: &Context) -> Result<()> {
        let (nodes, size) = (wanted.iter().map(|&(node, _)| node).collect(), wanted[0].1.numbers().len());
        let sums = self.ask(cuts, Statistic::Histograms(nodes), wanted.len() * size)?;
        for ((_, histogram), sums) in wanted.iter_mut().zip(sums.chunks(size)) {
            histogram.numbers().copy_from_slice(sums);
        }
        Ok(())
    }

    fn quantiles(
        &mut self,
        cuts: &[Cut],
        groups: &[Vec<usize>],
        level: f64,
        _: &Context,
    ) -> Result<Vec<f64>> {
        let sums = self.ask(cuts, Statistic::Residuals(groups.into()), groups.len() * SKETCH_SIZE)?;
        Ok(sums.chunks(SKETCH_SIZE).map(|sums| quantile(&mut sketched(sums), level)).collect())
    }

    fn all_residuals(&mut self, held_out: bool, _: &Context) -> Result<Residuals> {
        Ok(sketched(&self.ask(&[], Statistic::AllResiduals { held_out }, SKETCH_SIZE)?))
    }

    fn add(&mut self, update: TreeUpdate, _: &Context) -> Result<()> {
        self.updates.push(update);
        Ok(())
    }
}
