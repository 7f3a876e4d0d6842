//! Whether a finite estimate exists, and which terms cause the separation if none does.

use super::Model;
use super::objective::{Observations, RowsInMemory, Task};
use crate::Result;
use crate::data::Sample;
use crate::family::Likelihood;
use crate::runtime::Context;

/// The residuals that a Newton step predicts solve the score equations. If the step moves no score
/// this far, they all keep their signs, which proves that the likelihood has a maximum.
const SMALL_MARGIN: f64 = 0.4;
/// A step that promises less than this share of the first scale has nothing left to gain.
const FLAT: f64 = 1e-10;
/// A term takes part in a direction if it moves the scores by this share of what the chief one does.
const LEAST_PART: f64 = 1e-3;
const LONGEST_EXTRAPOLATION: f64 = 12.0;
const MOST_PRUNED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existence {
    Unknown,
    Finite,
    Separated,
}

/// Detects separation from Newton's steps, which then stay long and in the end worsen the fit of no row.
pub struct SeparationDetector {
    pub existence: Existence,
    scale: f64,
    small_margin: f64,
    n_flat_steps: usize,
    was_long: bool,
    last_step: Vec<f64>,
}

impl SeparationDetector {
    /// Without a likelihood to watch, or with one that cannot be separated, the estimate counts as finite.
    pub fn new(watched: Option<Likelihood>, scale: f64) -> Self {
        let steepness = watched.and_then(|likelihood| match likelihood {
            Likelihood::Multinomial(_) => Some(1.0),
            Likelihood::Single(family) => {
                family.link().tail_steepness().filter(|_| family.can_be_separated())
            }
        });
        let existence = if steepness.is_some() { Existence::Unknown } else { Existence::Finite };
        Self {
            existence,
            scale,
            small_margin: SMALL_MARGIN / steepness.unwrap_or(1.0),
            n_flat_steps: 0,
            was_long: false,
            last_step: Vec::new(),
        }
    }

    /// `is_newtons` says that the step came from the complete Hessian.
    pub fn observe(&mut self, step: &[f64], [harm, greatest]: [f64; 2], decrement: f64, is_newtons: bool) {
        let is_small = harm.max(greatest) < self.small_margin;
        self.was_long = !is_small && is_newtons;
        if is_small && is_newtons {
            self.existence = Existence::Finite;
            return;
        }
        self.n_flat_steps = if decrement <= FLAT * self.scale { self.n_flat_steps + 1 } else { 0 };
        if !is_small {
            self.last_step = step.to_vec();
        }
        let is_harmless = |share: f64| !is_small && harm <= share * greatest;
        if is_harmless(1e-14) || (self.n_flat_steps >= 2 && is_harmless(1e-3)) || self.n_flat_steps >= 10 {
            self.existence = Existence::Separated;
        }
    }

    /// Whether the latest step was long, as it is under separation.
    pub fn suspects(&self) -> bool {
        self.existence == Existence::Unknown && self.was_long
    }

    /// Under separation a step gains only a factor of e, so one that hardly worsens any row is worth trying
    /// at this length, which goes most of the way to where the likelihood is flat.
    pub fn extrapolation(&self, [harm, greatest]: [f64; 2], decrement: f64) -> Option<f64> {
        let length = (decrement / (FLAT * self.scale)).ln().min(LONGEST_EXTRAPOLATION);
        let has_exponential_tail = self.small_margin == SMALL_MARGIN;
        (self.suspects() && has_exponential_tail && harm <= 1e-3 * greatest.min(1.0) && length > 3.0)
            .then_some(length)
    }

    pub fn separation(self) -> Option<Vec<f64>> {
        (self.existence == Existence::Separated).then_some(self.last_step)
    }
}

/// The terms to name for a `direction` (in coefficients) along which the likelihood rises for ever.
pub fn separating_terms(model: &Model, direction: &[f64], context: &Context) -> Result<Vec<usize>> {
    let (objective, has_intercept) = (&model.objective, model.settings.has_intercept);
    let (width, likelihood) = (objective.width(), objective.likelihood);
    let terms: Vec<usize> = (0..width - 1).filter(|&term| model.inflation[term] > 0.0).collect();
    let extents = objective.sums(Task::Extents, &[], context)?.greatest;
    let extents: Vec<_> = extents.chunks(2 * likelihood.n_outputs().max(3)).collect();
    let mut alone = Vec::new();
    let mut parts = Vec::new();
    for &term in &terms {
        let extents = Extents(extents[term].chunks(2).map(|ends| (-ends[0], ends[1])).collect());
        if has_intercept && extents.separate(likelihood) {
            alone.push(term);
        }
        let largest = direction.chunks(width).fold(0.0, |largest: f64, score| largest.max(score[term].abs()));
        parts.push((largest * extents.reach(has_intercept), term));
    }
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let taking_part = parts.iter().take_while(|(part, _)| *part >= LEAST_PART * parts[0].0);
    let mut named: Vec<usize> = taking_part.map(|&(_, term)| term).collect();
    // Where the classes lie wholly apart, any term can join the direction without being needed.
    if 5 * named.len() >= 4 * terms.len() {
        named = if alone.is_empty() { fewest_needed(model, named, context)? } else { Vec::new() };
    }
    named.extend(alone);
    named.sort_unstable();
    named.dedup();
    Ok(named)
}

/// The shortest start of `ranked` that still separates, less any of its terms that it can spare. Batches
/// are not read again for this.
fn fewest_needed(model: &Model, mut ranked: Vec<usize>, context: &Context) -> Result<Vec<usize>> {
    let Observations::Memory(rows) = model.observations else { return Ok(ranked) };
    let separates = |terms: &[usize]| -> Result<bool> {
        let sample = Sample { table: &rows.sample.table.select(terms.iter().copied())?, ..rows.sample };
        let smaller =
            Model::new(Observations::Memory(RowsInMemory { sample, ..rows }), model.settings, context)?;
        Ok(smaller.maximise_likelihood(context)?.separation.is_some())
    };
    let mut too_few = 0;
    while too_few + 1 < ranked.len() {
        let tried = (2 * too_few + 1).min(too_few.midpoint(ranked.len()));
        match separates(&ranked[..tried])? {
            true => ranked.truncate(tried),
            false => too_few = tried,
        }
    }
    if ranked.len() <= MOST_PRUNED {
        for spared in (0..ranked.len().saturating_sub(1)).rev() {
            let rest = [&ranked[..spared], &ranked[spared + 1..]].concat();
            if separates(&rest)? {
                ranked = rest;
            }
        }
    }
    Ok(ranked)
}

/// A term's least and greatest value in each class, as [`Task::Extents`] has them.
struct Extents(Vec<(f64, f64)>);

const NOWHERE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

fn union(a: (f64, f64), b: &(f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

impl Extents {
    fn reach(&self, has_intercept: bool) -> f64 {
        let (low, high) = self.0.iter().fold(if has_intercept { NOWHERE } else { (0.0, 0.0) }, union);
        high - low
    }

    /// Whether this term separates the classes on its own.
    fn separate(&self, likelihood: Likelihood) -> bool {
        let lies_apart = |class: usize| {
            let ((low, high), others) = (self.0[class], self.0[..class].iter().chain(&self.0[class + 1..]));
            let (others_low, others_high) = others.fold(NOWHERE, union);
            high <= others_low || low >= others_high
        };
        match likelihood {
            Likelihood::Multinomial(n_classes) => (0..n_classes).any(lies_apart),
            Likelihood::Single(_) => {
                // The other targets must all lie on the cut, and each end on its own side of it.
                let (low, high, other) = (self.0[0], self.0[1], self.0[2]);
                let rises = |below, above| union(below, &other).1 <= union(above, &other).0;
                rises(low, high) || rises(high, low)
            }
        }
    }
}
