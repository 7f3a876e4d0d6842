//! Passes over rows that the fit does not hold: it asks, each batch answers, and answers add up.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::likelihood::{Derivatives, Likelihood};
use super::{Model, Problem};
use crate::data::Rows;
use crate::linalg::design::Design;
use crate::runtime::Context;
use crate::{Result, ensure};

/// Numbers that add up over batches, and numbers of which the greatest counts.
pub type Answer = (Vec<f64>, [f64; 2]);

pub trait Distant: Sync {
    /// The merged [`Question::answer`] of every batch.
    fn ask(&self, question: &Question) -> Result<Answer>;
}

/// Asks for the derivatives at `parameters` or, given `root`, for Firth's gradient.
#[derive(Serialize, Deserialize)]
pub struct Question {
    origin: Vec<f64>,
    /// Matrices lie column after column.
    basis: Option<Vec<f64>>,
    parameters: Vec<f64>,
    watched_step: Option<Vec<f64>>,
    root: Option<Vec<f64>>,
}

fn cells(matrix: &Mat<f64>) -> Vec<f64> {
    (0..matrix.ncols()).flat_map(|j| matrix.col_as_slice(j)).copied().collect()
}

fn matrix(cells: &[f64], n_columns: usize) -> Mat<f64> {
    let n_rows = cells.len() / n_columns;
    Mat::from_fn(n_rows, n_columns, |i, j| cells[j * n_rows + i])
}

impl Question {
    pub fn new(origin: &[f64], parameters: &[f64], watched_step: Option<&[f64]>) -> Self {
        let watched_step = watched_step.map(<[f64]>::to_vec);
        Self {
            origin: origin.to_vec(),
            basis: None,
            parameters: parameters.to_vec(),
            watched_step,
            root: None,
        }
    }

    /// The merged answers of every batch.
    pub(crate) fn derivatives(&self, distant: &dyn Distant) -> Result<Derivatives> {
        let (sums, [harm, greatest]) = distant.ask(self)?;
        let (width, n) = (self.origin.len() + 1, self.parameters.len());
        let m = n / width;
        ensure!(
            sums.len() == 2 + n + m * (m + 1) / 2 * width * width,
            "a pass gave other sums than were asked"
        );
        let block = |cells: &[f64]| matrix(cells, width);
        Ok(Derivatives {
            loss: sums[0],
            curvature: sums[1],
            gradient: sums[2..2 + n].to_vec(),
            blocks: sums[2 + n..].chunks(width * width).map(block).collect(),
            margins: (-harm, greatest),
        })
    }

    pub fn answer(&self, problem: Problem, context: &Context) -> Result<Answer> {
        let Problem { sample, offsets, settings } = problem;
        let (family, width, n) = (settings.family, sample.table.n_columns() + 1, self.parameters.len());
        ensure!(sample.target.iter().all(|&y| family.allows(y)), "y is outside the model's range");
        ensure!(
            self.origin.len() + 1 == width
                && n > 0
                && n == family.n_scores() * width
                && self.basis.as_ref().is_none_or(|basis| basis.len() == width * width)
                && self.watched_step.as_ref().is_none_or(|step| step.len() == n)
                && offsets.is_none_or(|offsets| offsets.len() == sample.n_rows()),
            "a batch does not match the model's terms"
        );
        let mut design = Design::new(sample.table, None, self.origin.clone())?;
        if let Some(basis) = &self.basis {
            design = design.in_basis(matrix(basis, width));
        }
        let likelihood = Likelihood { design, sample, offsets, family, distant: None };
        let rows = Rows::Span(0..sample.n_rows());
        if let Some(root) = &self.root {
            let gradient = likelihood.firth_gradient(&self.parameters, &matrix(root, n), &rows, context)?;
            return Ok((gradient, [0.0; 2]));
        }
        let found =
            likelihood.derivatives(&self.parameters, true, self.watched_step.as_deref(), &rows, context)?;
        let mut sums = [vec![found.loss, found.curvature], found.gradient].concat();
        for block in &found.blocks {
            sums.extend(cells(block));
        }
        Ok((sums, [-found.margins.0, found.margins.1]))
    }
}

impl<'a> Model<'a> {
    /// Takes every pass from `distant`. The model's own rows need only have the moments of the terms,
    /// and the totals of the target.
    pub fn asking(mut self, distant: &'a dyn Distant) -> Self {
        (self.likelihood.distant, self.starting_rows) = (Some(distant), None);
        self
    }
}

impl Likelihood<'_> {
    fn question(&self, parameters: &[f64], watched_step: Option<&[f64]>) -> Question {
        let question = Question::new(self.design.origin(), parameters, watched_step);
        Question { basis: self.design.basis().map(cells), ..question }
    }

    pub(super) fn ask_derivatives(
        &self,
        distant: &dyn Distant,
        parameters: &[f64],
        watched_step: Option<&[f64]>,
    ) -> Result<Derivatives> {
        self.question(parameters, watched_step).derivatives(distant)
    }

    pub(super) fn ask_firth_gradient(
        &self,
        distant: &dyn Distant,
        parameters: &[f64],
        root: &Mat<f64>,
    ) -> Result<Vec<f64>> {
        Ok(distant.ask(&Question { root: Some(cells(root)), ..self.question(parameters, None) })?.0)
    }
}
