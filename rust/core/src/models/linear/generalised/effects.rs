//! The average change in each class's probability that goes with each term.

use std::ops::Range;

use crate::data::{Table, Weights};
use crate::family::{Link, softmax};
use crate::predictor::linear::Linear;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::{Result, ensure};

const TASK_ROWS: usize = 4096;

/// Classes × terms, for a model with a score for every class. Under any link but the logit there are
/// two, and the first is 0.
///
/// Each of the `switches` is a run of 0/1 terms of which at most one is on. Such a term's effect is
/// that of turning it on from none; any other term's is a slope.
pub fn marginal_effects(
    model: Linear,
    link: Link,
    terms: &Table,
    weights: Weights,
    switches: &[Range<usize>],
    context: &Context,
) -> Result<Vec<f64>> {
    let (scores, n_rows, p) = (model.scores(terms, context)?, terms.n_rows(), terms.n_columns());
    ensure!(n_rows > 0, "X has no rows to average over");
    weights.check(n_rows)?;
    ensure!(switches.iter().all(|run| run.end <= p), "the model's levels do not match its terms");
    let k = model.intercepts.len();
    ensure!(k == 2 || link == Link::Logit, "only the logit link takes more than two classes");
    let of_term = |term: usize| (0..k).map(|class| model.coefficients[class * p + term]).collect::<Vec<_>>();

    // The totals are the probabilities' derivatives in the scores, then the effects of the switches.
    let part = |rows: Range<usize>| {
        let mut totals = vec![0.0; k * k + p * k];
        let (derivatives, switched) = totals.split_at_mut(k * k);
        let by_rows: Vec<f64> =
            rows.clone().flat_map(|row| scores[row..].iter().step_by(n_rows)).copied().collect();
        let add_probabilities = |scores: &[f64], shift: &[f64], visit: &mut dyn FnMut(f64, &[f64], f64)| {
            let mut chances = vec![0.0; k];
            for (row, scores) in rows.clone().zip(scores.chunks(k)) {
                chances
                    .iter_mut()
                    .zip(scores)
                    .zip(shift)
                    .for_each(|((chance, score), shift)| *chance = score + shift);
                // The slope of the log-odds in the score.
                let mut steepness = 1.0;
                if link == Link::Logit {
                    softmax(&mut chances);
                } else {
                    let (mean, slope, _) = link.at(chances[1]);
                    chances.copy_from_slice(&[mean.complement, mean.value]);
                    steepness = slope / (mean.value * mean.complement);
                }
                visit(weights.get(row), &chances, steepness);
            }
        };
        let no_shift = vec![0.0; k];
        add_probabilities(&by_rows, &no_shift, &mut |weight, chances, steepness| {
            let weight = weight * steepness;
            for (class, derivatives) in derivatives.chunks_mut(k).enumerate() {
                add_scaled(derivatives, -weight * chances[class], chances);
                derivatives[class] += weight * chances[class];
            }
        });
        let mut cells = vec![0.0; rows.len()];
        for run in switches {
            context.check()?;
            let (mut all_off, mut baseline) = (by_rows.clone(), vec![0.0; k]);
            for term in run.clone() {
                let coefficients = of_term(term);
                terms.column(term).read(rows.clone(), &mut cells);
                all_off
                    .chunks_mut(k)
                    .zip(&cells)
                    .for_each(|(scores, cell)| add_scaled(scores, -cell, &coefficients));
            }
            add_probabilities(&all_off, &no_shift, &mut |weight, chances, _| {
                add_scaled(&mut baseline, weight, chances)
            });
            for term in run.clone() {
                let mut turned_on = vec![0.0; k];
                add_probabilities(&all_off, &of_term(term), &mut |weight, chances, _| {
                    add_scaled(&mut turned_on, weight, chances)
                });
                (0..k).for_each(|class| switched[term * k + class] = turned_on[class] - baseline[class]);
            }
        }
        Ok(totals)
    };
    let totals = context.reduce(0..n_rows, TASK_ROWS, &part, &|mut totals, more| {
        add_scaled(&mut totals, 1.0, &more);
        totals
    })?;

    let (derivatives, switched) = totals.split_at(k * k);
    let mut effects = vec![0.0; k * p];
    for (effects, derivatives) in effects.chunks_mut(p.max(1)).zip(derivatives.chunks(k)) {
        derivatives
            .iter()
            .zip(model.coefficients.chunks(p))
            .for_each(|(&by, slopes)| add_scaled(effects, by, slopes));
    }
    for term in switches.iter().cloned().flatten() {
        (0..k).for_each(|class| effects[class * p + term] = switched[term * k + class]);
    }
    let total_weight: f64 = (0..n_rows).map(|row| weights.get(row)).sum();
    Ok(effects.into_iter().map(|effect| effect / total_weight).collect())
}
