//! A whole fit to rows that are elsewhere, at stations that answer with sums.

use std::borrow::Cow;
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, Sender, channel};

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

/// The sum of every station's [`answer`](super::answer), unless one has none.
pub type Answer = Option<Vec<f64>>;

pub trait Distant {
    fn ask(&self, questions: &[Vec<u8>]) -> Result<Vec<Answer>>;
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
        let ((ask, questions), (answers, replies)) = (channel(), channel());
        let line = Line { questions, hang_up: ask.clone(), answers };
        let rows = |brief| Stations { ask, replies, model, brief, routes: Vec::new(), n_told: 0, output: 0 };
        (Booster::new((settings, &edges, units), model, &outcomes, rows), line)
    };
    let (mut boosters, lines): (Vec<_>, Vec<_>) = (0..=n_folds).map(booster).unzip();
    let together = |boosters: &mut [Booster], stint: &Stint| abreast(boosters, stint, &lines, distant);
    let has_settled = train(&mut boosters, settings.n_rounds, settings.patience, context, together)?;
    let held_out_loss = held_out_loss(&boosters);
    assemble(boosters.swap_remove(0), held_out_loss, has_settled, settings, units)
}

/// Each model runs on a thread of its own until it has a question, and all questions go out together.
/// These threads only wait, and so stay out of the pool, which stations in this process need.
fn abreast(boosters: &mut [Booster], stint: &Stint, lines: &[Line], distant: &dyn Distant) -> Result<()> {
    std::thread::scope(|scope| {
        let stints = boosters.iter_mut().zip(lines).map(|(booster, line)| {
            let ended = HangUp(line.hang_up.clone());
            scope.spawn(move || {
                let _ended = ended;
                stint(booster)
            })
        });
        let (stints, mut live): (Vec<_>, Vec<_>) = (stints.collect(), lines.iter().collect());
        loop {
            let questions: Vec<_>;
            (live, questions) =
                live.into_iter().filter_map(|line| Some((line, line.questions.recv().ok()??))).unzip();
            if live.is_empty() {
                break;
            }
            let mut answers = distant.ask(&questions).map(Vec::into_iter);
            for line in &live {
                let answer =
                    answers.as_mut().map(|answers| answers.next().flatten()).map_err(|error| error.clone());
                line.answers.send(answer).expect(CONNECTED);
            }
        }
        stints.into_iter().try_for_each(|stint| stint.join().unwrap_or_else(|cause| resume_unwind(cause)))
    })
}

const CONNECTED: &str = "both ends of a line last as long as the fit";

/// The caller's end of the line to one model. No question means that its stint is over.
struct Line {
    questions: Receiver<Option<Vec<u8>>>,
    hang_up: Sender<Option<Vec<u8>>>,
    answers: Sender<Result<Answer>>,
}

/// Ends a stint, also one that panics.
struct HangUp(Sender<Option<Vec<u8>>>);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.send(None).expect(CONNECTED);
    }
}

/// One model's rows. A finished tree goes out with the next question.
struct Stations {
    ask: Sender<Option<Vec<u8>>>,
    replies: Receiver<Result<Answer>>,
    model: usize,
    brief: Brief,
    routes: Vec<Route>,
    n_told: usize,
    output: usize,
}

impl Stations {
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
            self.ask.send(Some(question.to_bytes())).expect(CONNECTED);
            if let Some(sums) = self.replies.recv().expect(CONNECTED)? {
                return if sums.len() == n_sums { Ok(sums) } else { Err(mismatch()) };
            }
        }
        Err(mismatch())
    }
}

impl Rows for Stations {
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
