//! Which α to fit: the user's, a grid that spans the data's range, or the one that meets a budget.

use serde::Deserialize;

use super::{Fit, Solver};
use crate::runtime::{Context, ensure_memory};
use crate::{Error, Result, ensure};

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alphas {
    /// In any order, which the fits keep.
    Given(Vec<f64>),
    /// Evenly spaced in logarithm, down to `eps` times the α at which the first coefficient leaves 0.
    Grid { count: usize, eps: f64 },
    /// The least α whose penalty, before α multiplies it, is at most this.
    Budget(f64),
}

/// The values of α at which a problem's fits change.
#[derive(Debug, Clone, Copy, Default)]
pub struct AlphaRange {
    /// Where the first penalised term enters; infinite without an absolute penalty.
    pub entry: f64,
    /// Where the squared penalty halves a lone term's coefficient, over the terms.
    pub least_halving: f64,
    pub most_halving: f64,
}

impl AlphaRange {
    /// An α that leaves all or nearly all of the penalised terms out; 1 if α changes nothing.
    fn top(self) -> f64 {
        let top = if self.entry.is_finite() { self.entry } else { 1e3 * self.most_halving };
        if top.is_normal() { top } else { 1.0 }
    }

    fn grid(self, count: usize, eps: f64) -> Vec<f64> {
        let span = (eps * (self.least_halving / self.top()).min(1.0)).max(f64::MIN_POSITIVE);
        (0..count).map(|k| self.top() * span.powf(k as f64 / (count - 1).max(1) as f64)).collect()
    }
}

impl Alphas {
    pub(super) fn descending(&self, alpha_range: AlphaRange) -> Result<Vec<f64>> {
        match *self {
            Self::Given(ref alphas) => {
                ensure!(
                    !alphas.is_empty() && alphas.iter().all(|alpha| (0.0..f64::INFINITY).contains(alpha)),
                    "alphas must be one or more finite numbers, each 0 or more"
                );
                let mut sorted = alphas.clone();
                sorted.sort_by(|a, b| b.total_cmp(a));
                Ok(sorted)
            }
            Self::Grid { count, eps } => {
                ensure!(count > 0, "alphas must be 1 or more");
                ensure!(eps > 0.0 && eps < 1.0, "eps must be between 0 and 1");
                ensure_memory(count as f64 * 4.0 * size_of::<Fit>() as f64, "a path of so many alphas")?;
                Ok(alpha_range.grid(count, eps))
            }
            Self::Budget(_) => Err(Error::Invalid("a budget has no grid of alphas to validate".into())),
        }
    }

    pub(super) fn fit(&self, solver: &mut dyn Solver, context: &Context) -> Result<Vec<Fit>> {
        if let Self::Budget(budget) = *self {
            return Ok(vec![fit_to_budget(budget, solver, context)?]);
        }
        let descending = self.descending(solver.alpha_range())?;
        context.plan(descending.len());
        let fits = solver.fit(&descending, context)?;
        let Self::Given(given) = self else { return Ok(fits) };
        Ok(given
            .iter()
            .map(|alpha| fits[descending.partition_point(|other| other > alpha)].clone())
            .collect())
    }
}

/// The penalty falls as α grows, so a bracket and false position find where it meets `budget`.
fn fit_to_budget(budget: f64, solver: &mut dyn Solver, context: &Context) -> Result<Fit> {
    const STRIDE: f64 = 4.0;
    const CLOSE: f64 = 1e-10;
    ensure!(budget >= 0.0, "budget must be 0 or more");
    let alpha_range = solver.alpha_range();
    let mut fit_at = |alpha: f64| Ok::<_, Error>(solver.fit(&[alpha], context)?.remove(0));
    if budget == 0.0 {
        return Ok(Fit { alpha: alpha_range.entry, ..fit_at(f64::INFINITY)? });
    }
    let negligible = 1e-12 * alpha_range.top().min(alpha_range.least_halving);

    let mut within = fit_at(alpha_range.top())?;
    while within.penalty > budget && within.alpha < f64::MAX / STRIDE {
        within = fit_at(within.alpha * STRIDE)?;
    }
    let mut beyond = loop {
        let fit = fit_at(if within.alpha > negligible { within.alpha / STRIDE } else { 0.0 })?;
        match (fit.penalty > budget, fit.alpha == 0.0) {
            (true, _) => break fit,
            (false, true) => return Ok(fit),
            (false, false) => within = fit,
        }
    };
    // Aiming just inside the budget lets an exact hit end the search. An end that does not move has its
    // gap halved (the Illinois rule), which keeps both ends moving.
    let aim = budget * (1.0 - CLOSE / 2.0);
    let (mut under, mut over, mut was_within) = (aim - within.penalty, beyond.penalty - aim, None);
    for _ in 0..200 {
        if budget - within.penalty <= CLOSE * budget || within.alpha - beyond.alpha <= 1e-14 * within.alpha {
            break;
        }
        let fit = fit_at(beyond.alpha + (within.alpha - beyond.alpha) * (over / (over + under)))?;
        let is_within = fit.penalty <= budget;
        let easing = if was_within.replace(is_within) == Some(is_within) { 0.5 } else { 1.0 };
        match is_within {
            true => (under, over, within) = (aim - fit.penalty, over * easing, fit),
            false => (under, over, beyond) = (under * easing, fit.penalty - aim, fit),
        }
    }
    Ok(within)
}
