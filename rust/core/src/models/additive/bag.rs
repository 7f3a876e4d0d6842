//! One bag's model, and a round of steps on its terms.

use std::borrow::Cow;

use rand::seq::SliceRandom;

use super::BagWeights;
use super::averaging::{CandidateShapes, Sums};
use super::curve::Curve;
use super::surface::Surface;
use super::target::Target;
use crate::Result;
use crate::runtime::simd::{dot, vectorised};
use crate::runtime::{Context, Generator};

/// No step moves a log-odds or a log-mean further: beyond this, the quadratic of the loss means little.
const LONGEST_STEP: f64 = 1.0;

#[derive(Debug, Clone)]
pub enum Shapes<'a> {
    Curve(Curve),
    Surface(Surface<'a>),
}

/// A term as it is boosted.
#[derive(Debug, Clone)]
pub struct Learner<'a> {
    pub shapes: Shapes<'a>,
    /// The cell of each row.
    pub codes: Cow<'a, [u32]>,
    pub n_cells: usize,
}

impl<'a> From<Surface<'a>> for Learner<'a> {
    fn from(surface: Surface<'a>) -> Self {
        Self {
            shapes: Shapes::Surface(surface),
            codes: surface.codes().collect(),
            n_cells: surface.n_cells(),
        }
    }
}

/// For each term, scores × cells.
pub type Tables = Vec<Vec<f64>>;

/// Scores × rows.
pub fn add_up(tables: &Tables, learners: &[Learner], target: &Target) -> Vec<f64> {
    let n_rows = target.values.len();
    let mut scores: Vec<f64> = target
        .start
        .iter()
        .flat_map(|start| target.offsets.iter().map(move |offset| start + offset))
        .collect();
    for (table, learner) in tables.iter().zip(learners) {
        for (scores, values) in scores.chunks_mut(n_rows).zip(table.chunks(learner.n_cells)) {
            scores
                .iter_mut()
                .zip(learner.codes.iter())
                .for_each(|(score, &cell)| *score += values[cell as usize]);
        }
    }
    scores
}

/// How fast a round goes. Strong shapes are taken in small steps first. What is left is ever
/// fainter, so the rate grows and momentum builds, or fine detail would take thousands of rounds.
#[derive(Debug, Clone, Copy)]
pub struct StepSize {
    pub rate: f64,
    momentum: f64,
}

impl StepSize {
    pub fn of_round(round: usize, first_rate: f64) -> Self {
        const GROWTH: f64 = 1.08;
        // Until the rate has grown this far there is no momentum, which would overshoot.
        let warm_up_rounds = (-first_rate.ln() / GROWTH.ln()).max(30.0);
        let rate = (first_rate * GROWTH.powf(round as f64)).min(1e3);
        Self { rate, momentum: (1.0 - warm_up_rounds / round as f64).clamp(0.0, 0.9) }
    }

    /// Adds `step` to `velocity`, but never more than half way to the least loss along it.
    fn apply(self, step: &[f64], sums: &[Sums], velocity: &mut [f64]) {
        let (mut residual, mut hessian) = (0.0, 0.0);
        for (step, cell) in step.iter().zip(sums) {
            residual += step * cell.residual;
            hessian += step * step * cell.hessian;
        }
        let best = if hessian > 0.0 { (residual / hessian).max(0.0) } else { 0.0 };
        let size = self.rate.min(best * self.rate.min(0.5));
        velocity
            .iter_mut()
            .zip(step)
            .for_each(|(velocity, step)| *velocity = size * step + self.momentum * *velocity);
    }
}

pub struct Bag<'a> {
    pub split: BagWeights<'a>,
    pub tables: Tables,
    /// Scores × rows, for the held-out rows too.
    pub scores: Vec<f64>,
    /// Each term's last step.
    velocities: Tables,
    random: Generator,
    rows: Vec<Sums>,
    /// How far each row's score has moved in this round; between rounds, its loss.
    moved: Vec<f64>,
    candidate_shapes: CandidateShapes,
}

impl<'a> Bag<'a> {
    pub fn new(split: BagWeights<'a>, random: Generator) -> Self {
        let candidate_shapes = CandidateShapes::default();
        Self {
            split,
            random,
            candidate_shapes,
            tables: vec![],
            velocities: vec![],
            scores: vec![],
            rows: vec![],
            moved: vec![],
        }
    }

    /// Goes back to earlier tables. A term that they lack starts at 0.
    pub fn restore(&mut self, tables: &Tables, learners: &[Learner], target: &Target) {
        self.tables = tables[..tables.len().min(learners.len())].to_vec();
        self.scores = add_up(&self.tables, learners, target);
        let added = &learners[self.tables.len()..];
        self.tables.extend(added.iter().map(|learner| vec![0.0; target.start.len() * learner.n_cells]));
        self.velocities = self.tables.iter().map(|table| vec![0.0; table.len()]).collect();
    }

    /// The loss of every row, held out or not.
    pub fn losses(&mut self, target: &Target) -> &[f64] {
        target.losses(&self.scores, &mut self.moved);
        &self.moved
    }

    pub fn held_out_loss(&mut self, target: &Target) -> f64 {
        self.split.held_out.map_or(0.0, |weights| dot(weights, self.losses(target)))
    }

    /// One step on each of the `active` terms, for each score. Within a round the loss is taken to be
    /// quadratic, so a step costs one light pass over the rows.
    pub fn round(
        &mut self,
        learners: &[Learner],
        active: &[usize],
        target: &Target,
        step_size: StepSize,
        context: &Context,
    ) -> Result<()> {
        let n_rows = target.values.len();
        let (mut order, mut sums, mut step) = (active.to_vec(), Vec::new(), Vec::new());
        let mut softmax = target.softmax(&self.scores);
        for score in 0..target.start.len() {
            let noise =
                target.residuals(&self.scores, softmax.as_ref(), score, self.split.train, &mut self.rows);
            if noise.row_hessian.is_nan() || noise.row_hessian < 1e-30 {
                continue;
            }
            order.shuffle(&mut self.random);
            self.moved.clear();
            self.moved.resize(n_rows, 0.0);
            let mut pending: Option<&[u32]> = None;
            for &term in &order {
                context.check()?;
                let Learner { shapes, codes, n_cells } = &learners[term];
                sums.clear();
                sums.resize(*n_cells, Sums::default());
                match pending.replace(codes) {
                    Some(earlier) => {
                        move_and_sum(&self.rows, &mut self.moved, earlier, &step, codes, &mut sums)
                    }
                    None => sum_cells(&self.rows, codes.iter().copied(), &mut sums),
                }
                let values = &mut self.tables[term][score * n_cells..][..*n_cells];
                step.resize(*n_cells, 0.0);
                let may_accelerate = match shapes {
                    Shapes::Curve(curve) => {
                        curve.step(&sums, values, noise, &mut self.candidate_shapes, &mut step);
                        !curve.is_constrained()
                    }
                    Shapes::Surface(surface) => {
                        surface.step(&sums, noise, &mut self.candidate_shapes, &mut step);
                        true
                    }
                };
                let velocity = &mut self.velocities[term][score * n_cells..][..*n_cells];
                let step_size = if may_accelerate {
                    step_size
                } else {
                    StepSize { rate: step_size.rate.min(1.0), momentum: 0.0 }
                };
                step_size.apply(&step, &sums, velocity);
                let level = match shapes {
                    Shapes::Curve(_) => Sums::total(&sums).residual / Sums::total(&sums).hessian,
                    Shapes::Surface(_) => 0.0,
                };
                let longest = velocity.iter().fold(0.0f64, |longest, step| longest.max((step + level).abs()));
                let damping = if target.is_quadratic() { 1.0 } else { (LONGEST_STEP / longest).min(1.0) };
                for ((step, velocity), value) in step.iter_mut().zip(velocity).zip(values) {
                    *velocity *= damping;
                    *step = *velocity + damping * level;
                    *value += *step;
                }
            }
            let (own, last) = (&mut self.scores[score * n_rows..][..n_rows], pending.unwrap_or_default());
            softmax.iter_mut().for_each(|softmax| softmax.add(-1.0, own));
            for (score, (moved, &cell)) in own.iter_mut().zip(self.moved.iter().zip(last)) {
                *score += moved + step[cell as usize];
            }
            softmax.iter_mut().for_each(|softmax| softmax.add(1.0, own));
        }
        Ok(())
    }
}

pub fn sum_cells(rows: &[Sums], codes: impl Iterator<Item = u32>, sums: &mut [Sums]) {
    for (&row, cell) in rows.iter().zip(codes) {
        sums[cell as usize] = sums[cell as usize].plus(row);
    }
}

/// Adds the `earlier` term's step to `moved`, and sums what is left of the residuals by cell.
#[inline(never)]
fn move_and_sum(
    rows: &[Sums],
    moved: &mut [f64],
    earlier: &[u32],
    step: &[f64],
    codes: &[u32],
    sums: &mut [Sums],
) {
    vectorised(
        #[inline(always)]
        || {
            for (((row, moved), &earlier), &cell) in rows.iter().zip(moved).zip(earlier).zip(codes) {
                *moved += step[earlier as usize];
                let cell = &mut sums[cell as usize];
                *cell = cell.plus(Sums { residual: row.residual - row.hessian * *moved, ..*row });
            }
        },
    );
}
