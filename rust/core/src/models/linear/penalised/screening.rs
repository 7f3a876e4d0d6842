//! Paths from the rows: which coordinates the Newton steps work on, and proof that the rest are 0.
//!
//! Several α are fitted on the working set alone. One pass then multiplies every other term with all
//! their residuals. The fits are accepted up to the first that violates the optimality conditions, and the
//! products predict which terms the next fits need.

use super::columns::Columns;
use super::newton::Newton;
use super::passes::products;
use super::penalty::Coordinate;
use super::response::{BlockLoss, RelativeWeights};
use super::{AlphaRange, Fit, PenaltySettings, Problem, Solver};
use crate::Result;
use crate::data::Weights;
use crate::linalg::column_group::{Line, N_VECTORS};
use crate::runtime::{Context, ensure_memory};

/// With at most this many terms, all join the working set at once.
pub const FEW_TERMS: usize = 64;
/// A coordinate joins if its slope is expected to reach this share of its penalty.
const JOINING_SHARE: f64 = 0.95;
/// One at 0 may leave when its slope is below this share.
const LEAVING_SHARE: f64 = 0.75;
/// The fits between two passes lower α to no less than this share.
const ALPHA_SPAN: f64 = 0.6;

/// A coordinate outside the working set, with its gradient at the two latest α that were checked.
#[derive(Clone, Copy)]
struct Excluded {
    at: Coordinate,
    earlier: f64,
    latest: f64,
    /// Whether it would have entered a fit.
    violates: bool,
}

pub struct Screened<'a> {
    newton: Newton<'a>,
    /// Output after output, and by term within each.
    excluded: Vec<Excluded>,
    /// The α of the excluded coordinates' `earlier` and `latest`.
    checked: (f64, f64),
    /// For each output, the slopes in the rows' scores of the fits since the last pass.
    lines: Vec<Vec<Line>>,
    alpha_range: AlphaRange,
    pub null_curvature: f64,
}

impl<'a> Screened<'a> {
    pub fn new(
        columns: Columns<'a>,
        problem: Problem<'a>,
        settings: &'a PenaltySettings,
        held_out: Option<&'a [f64]>,
        context: &Context,
    ) -> Result<Self> {
        let (table, weights, n_outputs) =
            (problem.sample.table, problem.sample.weights, settings.family.n_outputs());
        let (n_rows, n_terms) = (table.n_rows(), table.n_columns());
        let bytes =
            (n_rows + n_terms) as f64 * n_outputs as f64 * if n_terms > FEW_TERMS { 96.0 } else { 24.0 };
        ensure_memory(bytes, &format!("a fit of {n_outputs} scores for each row"))?;
        let shares = RelativeWeights::new(weights, n_rows);
        let penalty = &columns.penalty;
        let entering =
            (0..n_outputs).flat_map(|output| (0..n_terms).map(move |term| Coordinate { term, output }));
        let (joining, others): (Vec<_>, Vec<_>) = entering
            .filter(|at| penalty.can_enter(at.term))
            .partition(|at| n_terms <= FEW_TERMS || penalty.is_free(at.term));

        let response = BlockLoss::new(problem, settings, shares);
        let held_out = held_out.map(|weights| RelativeWeights::new(Weights(Some(weights)), n_rows));
        let mut newton = Newton::new(columns, response, shares, held_out, settings, context)?;
        let null_curvature = newton.mean_curvature();
        newton.change_working_set(None, &joining, context)?;
        newton.fit(f64::INFINITY, context)?;
        let mut solver = Self {
            newton,
            excluded: others
                .into_iter()
                .map(|at| Excluded { at, earlier: 0.0, latest: 0.0, violates: false })
                .collect(),
            checked: (f64::INFINITY, f64::INFINITY),
            lines: Vec::new(),
            alpha_range: AlphaRange::default(),
            null_curvature,
        };
        solver.record(0);
        solver.check(&[f64::INFINITY], context)?;
        let Newton { coordinates, gradient, columns, .. } = &solver.newton;
        let inside = coordinates.iter().map(|at| at.term).zip(gradient.iter().copied());
        let outside = solver.excluded.iter().map(|candidate| (candidate.at.term, candidate.latest));
        solver.alpha_range = columns.penalty.alpha_range(inside.chain(outside), null_curvature);
        Ok(solver)
    }

    /// Keeps the current fit's slopes for the next pass.
    fn record(&mut self, lane: usize) {
        if self.excluded.is_empty() {
            return;
        }
        let n_rows = self.newton.columns.n_rows();
        self.lines.resize_with(self.newton.n_outputs(), || vec![[0.0; N_VECTORS]; n_rows]);
        self.newton.each_slope(|rows, output, slopes| {
            self.lines[output][rows].iter_mut().zip(slopes).for_each(|(line, &slope)| line[lane] = slope);
        });
    }

    /// The number of the recorded fits, from the first, that no excluded coordinate would have entered.
    fn check(&mut self, alphas: &[f64], context: &Context) -> Result<usize> {
        let (columns, last) = (&self.newton.columns, alphas.len() - 1);
        let mut n_verified = alphas.len();
        let slack = 1e3 * self.newton.stopping(&[]).rounding;
        for excluded in self.excluded.chunk_by_mut(|a, b| a.at.output == b.at.output) {
            let terms: Vec<usize> = excluded.iter().map(|candidate| candidate.at.term).collect();
            let products = products(columns, &terms, &self.lines[excluded[0].at.output], context)?;
            for (candidate, gradients) in excluded.iter_mut().zip(products) {
                let term_penalty = columns.penalty.of_term(candidate.at.term, 1.0).absolute;
                let entry = alphas
                    .iter()
                    .zip(gradients)
                    .position(|(alpha, g)| g.abs() > alpha * term_penalty + slack);
                n_verified = n_verified.min(entry.unwrap_or(n_verified));
                candidate.violates = entry.is_some();
                candidate.earlier = if last > 0 { gradients[last / 2] } else { candidate.latest };
                candidate.latest = gradients[last];
            }
        }
        self.checked = (if last > 0 { alphas[last / 2] } else { self.checked.1 }, alphas[last]);
        Ok(n_verified)
    }

    /// Lets in the excluded coordinates that fits down to `alpha` are likely to need. The working set at most
    /// doubles, since one new coordinate often does the work of many.
    fn entering(&mut self, alpha: f64) -> Vec<Coordinate> {
        let (earlier, latest) = self.checked;

        let trend = if earlier > latest && latest.is_finite() {
            ((latest - alpha) / (earlier - latest)).clamp(0.0, 4.0)
        } else {
            0.0
        };
        let penalty = &self.newton.columns.penalty;
        let priority = |candidate: &Excluded| {
            let expected = candidate.latest + trend * (candidate.latest - candidate.earlier);
            let term_penalty = penalty.of_term(candidate.at.term, alpha).absolute;
            let priority = if term_penalty > 0.0 { expected.abs() / term_penalty } else { f64::INFINITY };
            if candidate.violates { 1.0 + priority } else { priority }
        };
        let mut priorities: Vec<f64> =
            self.excluded.iter().map(priority).filter(|&priority| priority >= JOINING_SHARE).collect();
        let most = self.newton.coordinates.len().max(2 * FEW_TERMS);
        let least = if priorities.len() > most {
            *priorities.select_nth_unstable_by(most, |a, b| b.total_cmp(a)).1
        } else {
            JOINING_SHARE
        };
        self.excluded
            .extract_if(.., |candidate| priority(candidate) >= least)
            .map(|candidate| candidate.at)
            .collect()
    }

    /// Which coordinates stay in the working set, if enough are inactive at `alpha` to be worth removing.
    fn drop_inactive(&mut self, alpha: f64) -> Option<Vec<bool>> {
        let Newton { coordinates, values, gradient, columns, .. } = &self.newton;
        let term_penalty = |j: usize| columns.penalty.of_term(coordinates[j].term, alpha).absolute;
        let kept: Vec<bool> = (0..values.len())
            .map(|j| values[j] != 0.0 || gradient[j].abs() >= LEAVING_SHARE * term_penalty(j))
            .collect();
        let inactive = || (0..kept.len()).filter(|&j| !kept[j]);
        if inactive().count() < (kept.len() / 4).max(4 * FEW_TERMS) {
            return None;
        }
        let candidate = |j: usize| Excluded {
            at: coordinates[j],
            earlier: gradient[j],
            latest: gradient[j],
            violates: false,
        };
        self.excluded.extend(inactive().map(candidate));
        self.excluded.sort_by_key(|candidate| (candidate.at.output, candidate.at.term));
        Some(kept)
    }
}

impl Solver for Screened<'_> {
    fn alpha_range(&self) -> AlphaRange {
        self.alpha_range
    }

    fn fit(&mut self, alphas: &[f64], context: &Context) -> Result<Vec<Fit>> {
        let (mut fits, mut n_verified) = (Vec::<Fit>::with_capacity(alphas.len()), 0);
        let mut has_stepped_back = false;
        while let rest @ [first, ..] = &alphas[fits.len()..] {
            let count = rest.iter().take(N_VECTORS).take_while(|&&alpha| alpha >= ALPHA_SPAN * first).count();
            let batch = &rest[..count];
            let joining = self.entering(batch[count - 1]);
            // Leaving only after progress rules out a cycle.
            let kept = if n_verified > 0 && !has_stepped_back { self.drop_inactive(*first) } else { None };
            if has_stepped_back || kept.is_some() || !joining.is_empty() {
                self.newton.change_working_set(kept.as_deref(), &joining, context)?;
            }
            let mut tried = Vec::with_capacity(count);
            for (lane, &alpha) in batch.iter().enumerate() {
                tried.push((self.newton.fit(alpha, context)?, self.newton.values.clone()));
                self.record(lane);
            }
            n_verified = self.check(batch, context)?;
            has_stepped_back = n_verified + 1 < count;
            if has_stepped_back {
                self.newton.values.clone_from(&tried[n_verified].1);
            }
            fits.extend(tried.into_iter().take(n_verified).map(|(fit, _)| fit));
            context.advance(n_verified);
        }
        Ok(fits)
    }

    fn deviations(&self) -> &[f64] {
        &self.newton.columns.penalty.deviations
    }
}
