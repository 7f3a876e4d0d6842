//! The next shots of a sensitivity test: those expected to leave the least variance in the threshold.
//!
//! Each quantity is held as its centred posterior draws. An outcome explains the part of a threshold that
//! is linear in it, which is exact for one shot. Later shots of a batch are judged by what is left.

use super::information::multiply;
use super::posterior::{N_DRAWS, Outcomes};
use crate::runtime::simd::{add_scaled, dot, sum, vectorised};
use crate::runtime::{Context, generator};
use crate::{Result, ensure};

/// The weight of the slope's variance beside the threshold's. A fit needs a slope to place the threshold.
const SLOPE_SHARE: f64 = 0.03;

pub struct SensitivityTest<'a> {
    pub outcomes: Outcomes<'a>,
    /// That of a response at the threshold.
    pub probability: f64,
    /// Settings of the other factors × evenly spaced stimuli × terms.
    pub candidates: &'a [f64],
    pub n_stimuli: usize,
    pub is_allowed: &'a [bool],
}

/// Positions among the candidates.
pub fn next_shots(
    test: &SensitivityTest,
    n_shots: usize,
    seed: u64,
    context: &Context,
) -> Result<Vec<usize>> {
    let (n_terms, link) = (test.outcomes.n_terms, test.outcomes.family.link());
    let has_shape = test.candidates.len() == test.is_allowed.len() * n_terms && test.n_stimuli > 1;
    ensure!(has_shape && test.is_allowed.contains(&true), "a shot needs candidates");
    let draws = test.outcomes.draw_coefficients(&mut generator(seed, 0), context)?;
    let by_term = Vec::from_iter((0..n_terms).flat_map(|term| draws.iter().map(move |draw| draw[term])));
    vectorised!(|| {
        let mut chances = vec![0.0; test.is_allowed.len() * N_DRAWS];
        for (terms, scores) in test.candidates.chunks_exact(n_terms).zip(chances.chunks_exact_mut(N_DRAWS)) {
            multiply(terms, &by_term, scores);
        }
        let lines = chances.chunks_exact(test.n_stimuli * N_DRAWS);
        let mut targets = Vec::from_iter(lines.map(|line| thresholds(line, link.score(test.probability))));
        let mut slopes = Vec::from_iter(draws.iter().map(|draw| draw[1].abs().ln()));
        centre(&mut slopes);
        let variance: f64 = targets.iter().map(|target| dot(target, target)).sum();
        let scale = (SLOPE_SHARE * variance.max(1e-9) / dot(&slopes, &slopes).max(1e-9)).sqrt();
        targets.push(slopes.iter().map(|slope| scale * slope).collect());
        link.means(&mut chances);
        choose(&mut chances, &targets, test.is_allowed, n_shots, context)
    })
}

/// From scores of stimuli × draws: the length of the range in which each draw's is below `level`, centred.
/// The range is carried on for a quarter at each end, so that a threshold outside it draws shots to that end.
#[inline(always)]
fn thresholds(scores: &[f64], level: f64) -> Vec<f64> {
    let mut lengths = vec![0.0; N_DRAWS];
    let n_steps = scores.len() / N_DRAWS - 1;
    for (step, (left, right)) in
        scores.chunks_exact(N_DRAWS).zip(scores[N_DRAWS..].chunks_exact(N_DRAWS)).enumerate()
    {
        let [before, after] =
            [step == 0, step + 1 == n_steps].map(|is_end| f64::from(is_end) * n_steps as f64 / 4.0);
        for ((length, &left), &right) in lengths.iter_mut().zip(left).zip(right) {
            let (low, below, above) =
                if left < right { (left, before, after) } else { (right, after, before) };
            *length += ((level - low) / ((right - left).abs() + 1e-300)).max(-below).min(1.0 + above);
        }
    }
    centre(&mut lengths);
    lengths
}

#[inline(always)]
fn centre(draws: &mut [f64]) -> f64 {
    let mean = sum(draws) / draws.len() as f64;
    draws.iter_mut().for_each(|draw| *draw -= mean);
    mean
}

/// `chances` are candidates × draws. Sums over the draws stand for covariances.
#[inline(always)]
fn choose(
    chances: &mut [f64],
    targets: &[Vec<f64>],
    is_allowed: &[bool],
    n_shots: usize,
    context: &Context,
) -> Result<Vec<usize>> {
    let mut noises = Vec::new();
    for chances in chances.chunks_exact_mut(N_DRAWS) {
        // The constant keeps a shot whose outcome is all but certain from being chosen for one stray draw.
        noises.push(sum(chances) - dot(chances, chances) + 1.0);
        centre(chances);
    }
    let (mut shots, mut targets) = (Vec::new(), targets.to_vec());
    for _ in 0..n_shots {
        context.check()?;
        let mut best = (f64::NEG_INFINITY, 0);
        for (at, chances) in chances.chunks_exact(N_DRAWS).enumerate().filter(|(at, _)| is_allowed[*at]) {
            let mut explained = 0.0;
            for target in &targets {
                explained += dot(target, chances).powi(2);
            }
            explained /= dot(chances, chances) + noises[at];
            if explained > best.0 {
                best = (explained, at);
            }
        }
        // Potter's square-root update, after which the sums are covariances given this outcome.
        let (shot, noise) = (chances[best.1 * N_DRAWS..][..N_DRAWS].to_vec(), noises[best.1]);
        let total = dot(&shot, &shot) + noise;
        for draws in chances.chunks_exact_mut(N_DRAWS).chain(targets.iter_mut().map(Vec::as_mut_slice)) {
            add_scaled(draws, -dot(draws, &shot) / (total + (total * noise).sqrt()), &shot);
        }
        shots.push(best.1);
    }
    Ok(shots)
}
