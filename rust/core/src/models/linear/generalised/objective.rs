//! The negative log-likelihood of rows in memory or in batches. Nothing else in a fit reads a row.
//!
//! A fit states a [`Task`]. Rows in memory answer it at once; otherwise every batch answers the same
//! [`Question`] from its own rows, and the [`Sums`] merge.

use std::borrow::Cow;
use std::ops::Range;

use faer::{Mat, MatRef};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::passes::Passes;
use crate::data::{Rows, Sample, Weights};
use crate::family::{Family, Likelihood};
use crate::linalg::factor::absorbed::{AbsorbedLevels, other_places};
use crate::linalg::statistics::Source;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::solve::information::Information;
use crate::{Error, Result, ensure};

const MANY_CELLS: usize = 1 << 18;

pub trait Batches: Sync {
    /// Hands `take` the [`answer`] of every batch to `question`, in a fixed order.
    fn ask(&self, question: &[u8], take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// Rows with all that a likelihood needs of them. Every weight is positive.
#[derive(Debug, Clone, Copy)]
pub struct RowsInMemory<'a> {
    pub sample: Sample<'a>,
    /// Added to each row's score.
    pub offsets: Option<&'a [f64]>,
    /// The factor in each weight that is a number of trials.
    pub trials: Option<&'a [f64]>,
}

#[derive(Clone, Copy)]
pub enum Observations<'a> {
    Memory(RowsInMemory<'a>),
    /// With the sums of squares of their terms.
    Batches(Source<'a>, &'a dyn Batches),
}

/// What a pass sums. [`Passes`] has a method for each, which says what its sums are.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Totals,
    Loss,
    Derivatives {
        with_hessian: bool,
        watched_step: Option<Vec<f64>>,
    },
    Projection {
        score: f64,
    },
    /// A matrix lies column after column.
    FirthGradient {
        covariance_factor: Vec<f64>,
        diagonal: Option<Vec<f64>>,
    },
    Residuals,
    MeansAtEdge {
        within: f64,
    },
    NullModel {
        precision: f64,
        weights_are_copies: bool,
    },
    Cells {
        key: Vec<f64>,
        share: f64,
    },
    ShapeDerivatives,
    Extents,
}

/// A task at some parameters.
#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    pub task: Task,
    pub parameters: Vec<f64>,
    /// Some of the rows in memory, or of the [`Part`]s of each batch. By default all.
    pub units: Option<Cow<'a, [u32]>>,
}

/// The rows of a batch that are on the same side of every fold, and if they have only a share of their
/// weight there, all rows' weights.
pub type Part<'a> = (&'a [u32], Option<&'a [f64]>);

#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    pub added: Vec<f64>,
    pub greatest: Vec<f64>,
    pub listed: Vec<f64>,
}

impl Sums {
    pub fn of(added: impl Into<Vec<f64>>) -> Self {
        Self { added: added.into(), ..Self::default() }
    }

    /// The default is the sums of no rows, for any task.
    pub fn merge(&mut self, other: Self) {
        self.added.resize(self.added.len().max(other.added.len()), 0.0);
        add_scaled(&mut self.added, 1.0, &other.added);
        self.greatest.resize(self.greatest.len().max(other.greatest.len()), f64::NEG_INFINITY);
        self.greatest.iter_mut().zip(other.greatest).for_each(|(most, other)| *most = most.max(other));
        self.listed.extend(other.listed);
    }

    pub fn first<const N: usize>(&self) -> [f64; N] {
        std::array::from_fn(|k| self.added[k])
    }
}

/// The loss and its derivatives.
pub struct Derivatives {
    pub loss: f64,
    /// As [`super::block::Evaluation::scale`], over all rows.
    pub scale: f64,
    pub gradient: Vec<f64>,
    /// Of the watched step, as in [`super::block::margins`].
    pub margins: [f64; 2],
    /// The Hessian's blocks on and below the diagonal, row after row. Each is a packed lower triangle.
    /// With absorbed levels, the columns of all other parameters.
    blocks: Vec<f64>,
    width: usize,
    absorbed: Option<Range<usize>>,
}

/// A direction with less than this share of its curvature left is lost in rounding.
const LEAST_PIVOT: f64 = 1e-13;

impl Derivatives {
    /// Where levels are absorbed, every parameter is `free`.
    pub fn information(&self, free: &[usize], context: &Context) -> Result<Information> {
        let Some((levels, border)) = self.border() else {
            return Information::new(self.hessian(free), free, LEAST_PIVOT, context);
        };
        let others = other_places(&levels, border.nrows());
        let (absorbed, reduced) = AbsorbedLevels::new(border, levels, (others.len(), LEAST_PIVOT), context)?;
        Ok(Information::of(reduced, &others, Some(absorbed)))
    }

    pub fn new(Sums { mut added, greatest, .. }: Sums, objective: &Objective) -> Self {
        let head: Vec<f64> = added.drain(..2 + objective.n_parameters()).collect();
        let (gradient, margins) = (head[2..].to_vec(), [greatest[0], greatest[1]]);
        let (width, absorbed) = (objective.width(), objective.absorbed());
        Self { loss: head[0], scale: head[1], gradient, margins, blocks: added, width, absorbed }
    }

    /// The lower triangle of its rows and columns for these parameters, unless levels are absorbed.
    pub fn hessian(&self, parameters: &[usize]) -> Mat<f64> {
        let (width, mut lower) = (self.width, Mat::zeros(parameters.len(), parameters.len()));
        let places: Vec<_> = parameters.iter().map(|index| (index / width, index % width)).collect();
        for (b, &second) in places.iter().enumerate() {
            for (cell, &first) in lower.col_as_slice_mut(b)[b..].iter_mut().zip(&places[b..]) {
                let (k, l) = (first.0.max(second.0), first.0.min(second.0));
                let (block, row, column) =
                    (k * (k + 1) / 2 + l, first.1.max(second.1), first.1.min(second.1));
                *cell = self.blocks
                    [block * (width * (width + 1) / 2) + column * (2 * width - column - 1) / 2 + row];
            }
        }
        lower
    }

    /// The absorbed levels, and the Hessian's columns for the other parameters.
    pub fn border(&self) -> Option<(Range<usize>, MatRef<'_, f64>)> {
        let levels = self.absorbed.clone()?;
        let border = MatRef::from_column_major_slice(&self.blocks, self.width, self.width - levels.len());
        Some((levels, border))
    }
}

/// Parameters are the coefficients of basis · [terms − origin, 1], for one score after another.
pub struct Objective<'a> {
    pub likelihood: Likelihood,
    /// Empty for the model without terms.
    pub origin: Vec<f64>,
    pub basis: Option<Mat<f64>>,
    reader: Reader<'a>,
}

enum Reader<'a> {
    Memory(Box<Passes<'a>>),
    Batches(&'a dyn Batches),
}

#[derive(Serialize, Deserialize)]
struct Question<'a> {
    likelihood: Likelihood,
    origin: Vec<f64>,
    basis: Option<Vec<f64>>,
    requests: Vec<Request<'a>>,
}

impl<'a> Objective<'a> {
    pub fn new(
        observations: Observations<'a>,
        likelihood: Likelihood,
        origin: Vec<f64>,
        basis: Option<Mat<f64>>,
    ) -> Result<Self> {
        let reader = match observations {
            Observations::Memory(rows) => {
                likelihood.check(rows.sample.target)?;
                Reader::Memory(Box::new(Passes::new(rows, origin.clone(), basis.clone())?))
            }
            Observations::Batches(_, batches) => Reader::Batches(batches),
        };
        Ok(Self { likelihood, origin, basis, reader })
    }

    /// Runs `job` on the objective of all the terms or, for an empty origin, of none.
    pub fn of_terms<T>(
        observations: Observations,
        likelihood: Likelihood,
        (origin, basis): (Vec<f64>, Option<Mat<f64>>),
        job: impl FnOnce(&mut Objective) -> Result<T>,
    ) -> Result<T> {
        let no_terms;
        let observations = match observations {
            Observations::Memory(rows) if origin.is_empty() => {
                no_terms = rows.sample.table.terms(&[])?;
                Observations::Memory(RowsInMemory {
                    sample: Sample { table: &no_terms, ..rows.sample },
                    ..rows
                })
            }
            Observations::Memory(_) | Observations::Batches(..) => observations,
        };
        job(&mut Objective::new(observations, likelihood, origin, basis)?)
    }

    pub fn width(&self) -> usize {
        self.origin.len() + 1
    }

    pub fn n_parameters(&self) -> usize {
        self.likelihood.n_scores() * self.width()
    }

    /// For one score and rows in memory: eliminates the indicators `levels` first, and never forms their
    /// products. Their origin must be 0, and no row may have two.
    pub fn absorb(&mut self, levels: Option<Range<usize>>) {
        if let Reader::Memory(passes) = &mut self.reader {
            passes.absorbed = levels;
        }
    }

    fn absorbed(&self) -> Option<Range<usize>> {
        match &self.reader {
            Reader::Memory(passes) => passes.absorbed.clone(),
            Reader::Batches(_) => None,
        }
    }

    /// Whether a pass without the Hessian saves enough to be worth further steps.
    pub fn has_cheap_gradients(&self) -> bool {
        matches!(&self.reader, Reader::Memory(passes) if passes.n_rows() * self.n_parameters() >= MANY_CELLS)
    }

    /// Fails if the machine cannot hold the partial sums of a pass.
    pub fn ensure_room(&self, context: &Context) -> Result<()> {
        match &self.reader {
            Reader::Memory(passes) => passes.ensure_room(self.likelihood, context),
            Reader::Batches(_) => Ok(()),
        }
    }

    pub fn sums(&self, task: Task, parameters: &[f64], context: &Context) -> Result<Sums> {
        self.sums_within(None, task, parameters, context)
    }

    fn sums_within(
        &self,
        units: Option<&[u32]>,
        task: Task,
        parameters: &[f64],
        context: &Context,
    ) -> Result<Sums> {
        let request = Request { task, parameters: parameters.to_vec(), units: units.map(Cow::Borrowed) };
        Ok(self.sums_of_each(vec![request], context)?.remove(0))
    }

    /// Batches answer them all in one pass.
    pub fn sums_of_each(&self, requests: Vec<Request>, context: &Context) -> Result<Vec<Sums>> {
        match &self.reader {
            Reader::Memory(passes) => context.map(requests, |Request { task, parameters, units }| {
                let rows = units.as_deref().map_or(Rows::Span(0..passes.n_rows()), Rows::Listed);
                passes.run(&task, self.likelihood, &parameters, &rows, context)
            }),
            Reader::Batches(batches) => {
                let (origin, basis) = (self.origin.clone(), self.basis.as_ref().map(cells));
                let mut all = Vec::from_iter(requests.iter().map(|_| Sums::default()));
                batches.ask(
                    &encode(&Question { likelihood: self.likelihood, origin, basis, requests }),
                    &mut |answer| {
                        all.iter_mut()
                            .zip(decode::<Vec<Sums>>(answer)?)
                            .for_each(|(sums, found)| sums.merge(found));
                        Ok(())
                    },
                )?;
                ensure!(all.iter().all(|sums| !sums.added.is_empty()), "no batch has rows");
                Ok(all)
            }
        }
    }

    pub fn derivatives(
        &self,
        parameters: &[f64],
        with_hessian: bool,
        watched_step: Option<&[f64]>,
        rows: Option<&[u32]>,
        context: &Context,
    ) -> Result<Derivatives> {
        let task = Task::Derivatives { with_hessian, watched_step: watched_step.map(<[f64]>::to_vec) };
        Ok(Derivatives::new(self.sums_within(rows, task, parameters, context)?, self))
    }

    /// At parameters of 0, those of half the weighted squared distance of the terms' score from `score`.
    pub fn projection(&self, score: f64, context: &Context) -> Result<Derivatives> {
        let sums = self.sums(Task::Projection { score }, &vec![0.0; self.width()], context)?;
        Ok(Derivatives::new(sums, self))
    }

    /// Takes the shape of greatest likelihood at these parameters, and returns the change in its logarithm.
    pub fn estimate_shape(&mut self, parameters: &[f64], context: &Context) -> Result<f64> {
        let Some((family, earlier)) = self.likelihood.family().and_then(|f| Some((f, f.shape()?))) else {
            return Ok(0.0);
        };
        let best: Family = family.maximise_shape(|family| {
            self.likelihood = Likelihood::Single(family);
            let [weight, slope, curvature] = self.sums(Task::ShapeDerivatives, parameters, context)?.first();
            Ok([slope / weight, curvature / weight])
        })?;
        self.likelihood = Likelihood::Single(best);
        Ok(best.shape().map_or(0.0, |shape| (shape / earlier).ln().abs()))
    }
}

/// One batch's part of a pass.
pub fn answer(question: &[u8], rows: RowsInMemory, parts: &[Part], context: &Context) -> Result<Vec<u8>> {
    let Question { likelihood, origin, basis, requests } = decode(question)?;
    let width = origin.len() + 1;
    ensure!(
        [1, rows.sample.table.n_columns() + 1].contains(&width),
        "a batch does not match the model's terms"
    );
    let basis = basis.map(|cells| MatRef::from_column_major_slice(&cells, width, width).to_owned());
    let is_among_rows = |(own, _): &Part| own.iter().all(|&row| (row as usize) < rows.sample.n_rows());
    ensure!(parts.iter().all(is_among_rows), "a batch does not have the rows of its folds");
    let mut all = Vec::from_iter(requests.iter().map(|_| Sums::default()));
    let of_parts = (0..).zip(parts).filter(|(_, (own, _))| !own.is_empty());
    for (part, own, weights) in
        of_parts.map(|(k, &(own, weights))| (Some(k), Some(own), weights)).chain([(None, None, None)])
    {
        let sample =
            Sample::new(rows.sample.table, rows.sample.target, Weights(weights.or(rows.sample.weights.0)))?;
        let observations = Observations::Memory(RowsInMemory { sample, ..rows });
        let times = |request: &Request| match &request.units {
            Some(units) => units.iter().filter(|&&unit| Some(unit) == part).count(),
            None => usize::from(part.is_none()),
        };
        if requests.iter().all(|request| times(request) == 0) {
            continue;
        }
        Objective::of_terms(observations, likelihood, (origin.clone(), basis.clone()), |objective| {
            objective.ensure_room(context)?;
            for (sums, request) in all.iter_mut().zip(&requests) {
                for _ in 0..times(request) {
                    sums.merge(objective.sums_within(
                        own,
                        request.task.clone(),
                        &request.parameters,
                        context,
                    )?);
                }
            }
            Ok(())
        })?;
    }
    Ok(encode(&all))
}

/// Column after column.
pub fn cells(matrix: &Mat<f64>) -> Vec<f64> {
    (0..matrix.ncols()).flat_map(|j| matrix.col_as_slice(j)).copied().collect()
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(message).expect("writing plain data to memory cannot fail")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| Error::Invalid(cause.to_string()))
}
