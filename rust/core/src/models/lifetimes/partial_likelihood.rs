//! Cox's partial likelihood, with its derivatives, baseline hazard and residuals.
//!
//! A row's risk is its weight times e^score, and its expected failures are that times the cumulative
//! hazard at its time. The Hessian is Σ expected · zz', less an outer product of the risk set's mean
//! for each failure time. Only that second part, and only with many times, reads the rows in their order.

use faer::Mat;

use super::risk_sets::{Histories, RiskSets, TieSums, Ties};
use crate::data::Rows;
use crate::family::elementary::exp;
use crate::linalg::design::{BLOCK_ROWS, Block, Design, Products};
use crate::linalg::products::add_lower_product;
use crate::runtime::simd::{add_scaled, vectorised};
use crate::runtime::{Context, ensure_memory};
use crate::solve::newton::Derivatives;
use crate::{Error, Result, ensure};

const TASK_ROWS: usize = 1 << 14;
/// Scores are shifted so that the largest is this. Squares of risks within e^±this stay finite.
const TOP_SCORE: f64 = 300.0;
/// Sums for each slot that are this small stay in cache, so that no row is read out of order.
const MOST_SLOT_CELLS: usize = 1 << 17;
const MOST_SLOT_WIDTH: usize = 64;
/// A block with up to so many failure times is summed by the design's kernel, and not row by row.
const FEW_TIMES: usize = 2;
/// About the most cells in [`Baseline::drifts`].
const MOST_DRIFT_CELLS: usize = 1 << 17;

pub struct PartialLikelihood<'a> {
    design: &'a Design<'a>,
    histories: Histories<'a>,
    ties: Ties,
    sets: RiskSets,
    /// For each row: twice the position of the last failure time that it was at risk for, plus 1 if it
    /// failed then. A row that never was at risk has the slot after all others.
    slots: Vec<u32>,
}

/// The likelihood at some coefficients.
pub struct Risks {
    pub loss: f64,
    shift: f64,
    by_row: Vec<f64>,
    /// For each failure time, the whole risk then.
    by_time: Vec<(f64, TieSums)>,
}

/// The steps of the cumulative hazard where the design's terms are 0, from the last time to the first.
#[derive(Default)]
pub struct Baseline {
    /// For each failure time: its stratum, time, failures, step, and the step's variance.
    pub steps: Vec<[f64; 5]>,
    /// Where runs of steps start. No run spans two strata.
    pub run_starts: Vec<usize>,
    /// For each run, the sum of its steps times the risk set's mean of the design's rows.
    pub drifts: Vec<f64>,
}

/// Matrices are rows × the design's width, row after row. Nothing is multiplied by the row's weight.
pub struct Residuals {
    pub expected: Vec<f64>,
    pub score: Vec<f64>,
    /// 0 for a row that did not fail.
    pub schoenfeld: Vec<f64>,
}

impl<'a> PartialLikelihood<'a> {
    pub fn new(design: &'a Design<'a>, histories: Histories<'a>, ties: Ties) -> Result<Self> {
        let sets = RiskSets::new(histories)?;
        let mut slots = vec![2 * sets.times.len() as u32; histories.times.len()];
        for (position, time) in sets.times.iter().enumerate() {
            for (rows, failed) in [(&time.censored, 0), (&time.failed, 1)] {
                sets.order[rows.clone()]
                    .iter()
                    .for_each(|&row| slots[row as usize] = 2 * position as u32 + failed);
            }
        }
        Ok(Self { design, histories, ties, sets, slots })
    }

    pub fn n_failures(&self) -> f64 {
        self.sets.times.iter().map(|time| time.failed_weight).sum()
    }

    fn all_rows(&self) -> Rows<'static> {
        Rows::Span(0..self.slots.len())
    }

    /// The loss is infinite where the risks are too far apart to compute with.
    pub fn risks(&self, parameters: &[f64], context: &Context) -> Result<Risks> {
        ensure!(parameters.len() == self.design.width(), "the model's coefficients do not match its terms");
        let mut by_row = vec![0.0; self.slots.len()];
        context.for_each(by_row.chunks_mut(TASK_ROWS).enumerate(), |(task, scores)| {
            self.design.scores(task * TASK_ROWS..task * TASK_ROWS + scores.len(), parameters, scores);
        })?;
        let (weights, n_times) = (self.histories.weights, self.sets.times.len());
        let (mut top, mut loss) = (f64::NEG_INFINITY, 0.0);
        for (row, (&score, &slot)) in by_row.iter().zip(&self.slots).enumerate() {
            top = if score > top && (slot as usize) < 2 * n_times { score } else { top };
            loss -= f64::from(slot & 1) * weights.get(row) * score;
        }
        let shift = top - TOP_SCORE;
        vectorised!(|| by_row.iter_mut().for_each(|risk| *risk = exp((*risk - top).min(0.0) + TOP_SCORE)));
        let mut by_slot = vec![0.0; 2 * n_times + 1];
        for (row, (risk, &slot)) in by_row.iter_mut().zip(&self.slots).enumerate() {
            *risk *= weights.get(row);
            by_slot[slot as usize] += *risk;
        }
        let (mut by_time, mut total) = (Vec::with_capacity(n_times), 0.0);
        for (position, time) in self.sets.times.iter().enumerate() {
            total = if self.sets.starts_stratum(position) { 0.0 } else { total };
            total += by_slot[2 * position] + by_slot[2 * position + 1];
            let (sums, log_total) = (self.ties.sums(time, by_slot[2 * position + 1] / total), total.ln());
            loss += if log_total > -TOP_SCORE {
                time.failed_weight * (log_total + shift) - sums.log
            } else {
                f64::INFINITY
            };
            by_time.push((total, sums));
        }
        Ok(Risks { loss, shift, by_row, by_time })
    }

    /// For each slot, the cumulative hazard that its rows met. `factor` multiplies each time's step.
    fn cumulative_hazards(&self, risks: &Risks, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut hazards, mut earlier) = (vec![0.0; 2 * risks.by_time.len() + 1], 0.0);
        for (position, &(total, TieSums { first, .. })) in risks.by_time.iter().enumerate().rev() {
            hazards[2 * position + 1] = earlier + factor(position) * (first[0] - first[1]) / total;
            hazards[2 * position] = earlier + factor(position) * first[0] / total;
            earlier = if self.sets.starts_stratum(position) { 0.0 } else { hazards[2 * position] };
        }
        hazards
    }

    /// With `time_factors`, one for each row and none negative, each failure time's part of the
    /// derivatives is multiplied by that of its failures. Also gives the diagonal of Σ expected · zz'.
    pub fn derivatives(
        &self,
        risks: &Risks,
        time_factors: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Derivatives, Baseline, Vec<f64>)> {
        let width = self.design.width();
        ensure!(time_factors.is_none_or(|each| each.len() == self.slots.len()), "every row needs a factor");
        if !risks.loss.is_finite() {
            return Ok((Derivatives::outside_domain(width), Baseline::default(), vec![0.0; width]));
        }
        let factor = |position: usize| {
            time_factors
                .map_or(1.0, |each| each[self.sets.order[self.sets.times[position].failed.start] as usize])
        };
        let hazards = self.cumulative_hazards(risks, factor);
        let n_cells = hazards.len() * width;
        let sums_by_slot = width <= MOST_SLOT_WIDTH && n_cells <= MOST_SLOT_CELLS;
        // The sums are the gradient, and then those of risk · z in each slot.
        let add = |sums: &mut [f64], products: &mut Products, block: &mut Block| {
            let (rows, mut expected, mut excess) = (block.rows(), [0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
            for (i, row) in (0..rows.len()).map(|i| (i, rows.get(i))) {
                let (slot, own_factor) = (self.slots[row], time_factors.map_or(1.0, |each| each[row]));
                expected[i] = risks.by_row[row] * hazards[slot as usize];
                excess[i] = expected[i] - f64::from(slot & 1) * self.histories.weights.get(row) * own_factor;
            }
            let (gradient, by_slot) = sums.split_at_mut(width);
            block.add_sums(&excess, gradient);
            if sums_by_slot {
                self.add_by_slot(block, risks, by_slot);
            }
            block.add_products(Some(&expected), products);
        };
        let n_sums = width + usize::from(sums_by_slot) * n_cells;
        let of_rows = || self.design.sums_and_products(&self.all_rows(), n_sums, context, add);
        let of_times = |by_slot: Option<&[f64]>| self.products_of_means(risks, by_slot, &factor, context);
        let (of_times, (mut gradient, products)) = if sums_by_slot {
            let found = of_rows()?;
            (of_times(Some(&found.0[width..])), found)
        } else {
            let (of_times, found) = context.join(|| of_times(None), of_rows);
            (of_times, found?)
        };
        let (of_means, baseline) = of_times?;
        gradient.truncate(width);
        let squares = (0..width).map(|j| products[(j, j)]).collect();
        Ok((Derivatives { loss: risks.loss, gradient, hessian: products - of_means }, baseline, squares))
    }

    fn add_by_slot(&self, block: &Block, risks: &Risks, sums: &mut [f64]) {
        let (matrix, rows) = (block.to_matrix(), block.rows());
        vectorised!(|| {
            for (z, row) in (0..rows.len()).map(|i| (matrix.col_as_slice(i), rows.get(i))) {
                add_scaled(&mut sums[self.slots[row] as usize * z.len()..], risks.by_row[row], z);
            }
        });
    }

    fn products_of_means(
        &self,
        risks: &Risks,
        by_slot: Option<&[f64]>,
        factor: &(dyn Fn(usize) -> f64 + Sync),
        context: &Context,
    ) -> Result<(Mat<f64>, Baseline)> {
        let (width, unit) = (self.design.width(), (-risks.shift).exp());
        let run_length = (self.sets.times.len() * width).div_ceil(MOST_DRIFT_CELLS);
        let (mut products, mut baseline) = (OuterProducts::new(width), Baseline::default());
        baseline.steps.reserve_exact(self.sets.times.len());
        self.sweep(risks, by_slot, context, |position, of_all, of_failed| {
            let (time, (total, TieSums { first, second, .. })) =
                (&self.sets.times[position], risks.by_time[position]);
            // The steps' means are one mean, at the average share lost, and a spread about it.
            let (lost, root) = (second[1] / second[0], (factor(position) * second[0]).sqrt() / total);
            products.add(&[(root, of_all), (-root * lost, of_failed)]);
            if lost > 0.0 {
                products.add(&[(
                    (factor(position) * (second[2] - lost * second[1])).max(0.0).sqrt() / total,
                    of_failed,
                )]);
            }
            if self.sets.starts_stratum(position) || position % run_length == 0 {
                baseline.run_starts.push(position);
                baseline.drifts.resize(baseline.drifts.len() + width, 0.0);
            }
            let (last_run, inverse) = (baseline.drifts.len() - width, unit / total);
            add_scaled(&mut baseline.drifts[last_run..], second[0] * inverse / total, of_all);
            add_scaled(&mut baseline.drifts[last_run..], -second[1] * inverse / total, of_failed);
            let (step, variance) = (first[0] * inverse, second[0] * inverse * inverse);
            baseline.steps.push([f64::from(time.stratum), time.time, time.failed_weight, step, variance]);
        })?;
        Ok((products.finish(), baseline))
    }

    /// Visits each failure time's position, with Σ risk · z over its risk set and over its failures.
    /// It reads the rows unless it has their sums `by_slot`.
    fn sweep(
        &self,
        risks: &Risks,
        by_slot: Option<&[f64]>,
        context: &Context,
        mut visit: impl FnMut(usize, &[f64], &[f64]),
    ) -> Result<()> {
        let (width, times) = (self.design.width(), &self.sets.times);
        let (mut of_all, mut of_failed) = (vec![0.0; width], vec![0.0; width]);
        if let Some(by_slot) = by_slot {
            for (position, sums) in by_slot.chunks_exact(2 * width).enumerate() {
                if self.sets.starts_stratum(position) {
                    of_all.fill(0.0);
                }
                sums.chunks(width).for_each(|part| add_scaled(&mut of_all, 1.0, part));
                visit(position, &of_all, &sums[width..]);
            }
            return Ok(());
        }
        let (mut position, mut start) = (0, 0);
        self.design.each_block(&Rows::Listed(&self.sets.order), context, |block| {
            let (own_risks, end) = (block.rows().take(&risks.by_row), start + block.rows().len());
            let is_crowded = times.get(position + FEW_TIMES).is_some_and(|time| time.censored.start < end);
            let matrix = is_crowded.then(|| block.to_matrix());
            let add = |rows: &std::ops::Range<usize>, sums: &mut [f64]| {
                let rows = rows.start.clamp(start, end) - start..rows.end.clamp(start, end) - start;
                if let Some(matrix) = &matrix {
                    rows.for_each(|i| add_scaled(sums, own_risks[i], matrix.col_as_slice(i)));
                } else if !rows.is_empty() {
                    let mut factors = [0.0; BLOCK_ROWS];
                    factors[rows.clone()].copy_from_slice(&own_risks[rows]);
                    block.add_sums(&factors, sums);
                }
            };
            while let Some(time) = times.get(position) {
                add(&time.censored, &mut of_all);
                add(&time.failed, &mut of_failed);
                if time.failed.end > end {
                    break;
                }
                add_scaled(&mut of_all, 1.0, &of_failed);
                visit(position, &of_all, &of_failed);
                position += 1;
                of_failed.fill(0.0);
                if position < times.len() && self.sets.starts_stratum(position) {
                    of_all.fill(0.0);
                }
            }
            start = end;
        })
    }

    /// The matrices are empty unless they are wanted `by_term`.
    pub fn residuals(&self, risks: &Risks, by_term: bool, context: &Context) -> Result<Residuals> {
        if !risks.loss.is_finite() {
            return Err(Error::Invalid("the rows' risks are too far apart to compute with".into()));
        }
        let (width, n_rows, n_times) = (self.design.width(), self.slots.len(), self.sets.times.len());
        let (hazards, weights) = (self.cumulative_hazards(risks, |_| 1.0), self.histories.weights);
        let own_risk = |row: usize| risks.by_row[row] / weights.get(row);
        let expected =
            Vec::from_iter((0..n_rows).map(|row| own_risk(row) * hazards[self.slots[row] as usize]));
        let (mut score, mut schoenfeld) = (Vec::new(), Vec::new());
        if !by_term {
            return Ok(Residuals { expected, score, schoenfeld });
        }
        ensure_memory(8.0 * ((2 * n_rows + 3 * n_times) * width) as f64, "the residuals of every term")?;
        // The risk sets' means; and by slot, their sum over the steps of the cumulative hazard.
        let (mut means, mut drifts) = (Mat::zeros(width, n_times), Mat::zeros(width, 2 * n_times + 1));
        self.sweep(risks, None, context, |position, of_all, of_failed| {
            let (total, TieSums { first, second, .. }) = risks.by_time[position];
            let mix = |sums: &mut [f64], [all, failed]: [f64; 2], divisor: f64| {
                add_scaled(sums, all / total / divisor, of_all);
                add_scaled(sums, -failed / total / divisor, of_failed);
            };
            mix(means.col_as_slice_mut(position), first, self.sets.times[position].failed_weight);
            mix(drifts.col_as_slice_mut(2 * position), [second[0], second[1]], total);
            mix(
                drifts.col_as_slice_mut(2 * position + 1),
                [second[0] - second[1], second[1] - second[2]],
                total,
            );
        })?;
        for position in (1..n_times).rev().filter(|&position| !self.sets.starts_stratum(position)) {
            let earlier = drifts.col_as_slice(2 * position).to_vec();
            (2 * position - 2..2 * position)
                .for_each(|slot| add_scaled(drifts.col_as_slice_mut(slot), 1.0, &earlier));
        }
        (score, schoenfeld) = (vec![0.0; n_rows * width], vec![0.0; n_rows * width]);
        self.design.each_block(&self.all_rows(), context, |block| {
            let matrix = block.to_matrix();
            for (i, row) in (0..matrix.ncols()).map(|i| (i, block.rows().get(i))) {
                let (z, slot) = (matrix.col_as_slice(i), self.slots[row] as usize);
                let (score, schoenfeld) =
                    (&mut score[row * width..][..width], &mut schoenfeld[row * width..][..width]);
                if slot % 2 == 1 {
                    schoenfeld.copy_from_slice(z);
                    add_scaled(schoenfeld, -1.0, means.col_as_slice(slot / 2));
                    score.copy_from_slice(schoenfeld);
                }
                add_scaled(score, -expected[row], z);
                add_scaled(score, own_risk(row), drifts.col_as_slice(slot));
            }
        })?;
        Ok(Residuals { expected, score, schoenfeld })
    }
}

/// The lower triangle of Σ vv', taken a batch of vectors at a time.
struct OuterProducts {
    sum: Mat<f64>,
    waiting: Mat<f64>,
    n_waiting: usize,
}

impl OuterProducts {
    fn new(width: usize) -> Self {
        Self { sum: Mat::zeros(width, width), waiting: Mat::zeros(width, BLOCK_ROWS), n_waiting: 0 }
    }

    /// v is the sum of these multiples of vectors.
    fn add(&mut self, parts: &[(f64, &[f64])]) {
        let vector = self.waiting.col_as_slice_mut(self.n_waiting);
        vector.fill(0.0);
        parts.iter().for_each(|&(factor, part)| add_scaled(vector, factor, part));
        self.n_waiting += 1;
        if self.n_waiting == BLOCK_ROWS {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let vectors = self.waiting.subcols(0, std::mem::take(&mut self.n_waiting));
        add_lower_product(self.sum.as_mut(), vectors, vectors.transpose());
    }

    fn finish(mut self) -> Mat<f64> {
        self.flush();
        self.sum
    }
}
