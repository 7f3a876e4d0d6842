//! The final coefficients of the rules that a search found, and what each does to the training rows.

use std::sync::Arc;

use super::ridge::{Feature, Ridge};
use super::scales::square;
use super::search::Search;
use super::statement::rule_of;
use super::target::Target;
use crate::Result;
use crate::data::Table;
use crate::predictor::rules::{Basis, RuleSet};
use crate::runtime::simd::{dot, sum};
use crate::runtime::{Context, chunks};

/// A rule that only just gains its cost is shrunk by about this share of its effect.
const SHRINKAGE: f64 = 0.35;
/// One that gains this many times its cost would have been chosen in any sample, and needs less allowance.
const SURE_GAIN: f64 = 8.0;
const TASK_ROWS: usize = 1 << 14;

/// Fits the search's rules to the rows of `target`.
///
/// A rule that was chosen for its gain has an effect that is too large, the more so the less it gains
/// beyond its cost. Each gets a further penalty for that.
pub fn refit(search: &Search, table: &Table, target: &Target, context: &Context) -> Result<(RuleSet, Ridge)> {
    let problem = search.problem;
    let measures = search.scales.measure(problem, &search.fit, &search.spans())?;
    let found = context.map(search.rules.iter().enumerate(), |(at, found)| {
        let (rule, mut basis) = (rule_of(search, at, table), Basis::default());
        basis.read(&rule, table, target.rows[..].into());
        let Basis { holds, mut distances } = basis;
        let n_held = dot(&holds, &target.counts);
        let mean = dot(&distances, &target.counts) / n_held;
        let reach = rule.line.as_ref().map_or(1.0, |line| line.high - line.low);
        distances
            .iter_mut()
            .zip(&holds)
            .for_each(|(distance, holds)| *distance = holds * (*distance - mean) / reach);
        let variance =
            distances.iter().zip(&target.counts).map(|(x, count)| count * x * x).sum::<f64>() / n_held;
        let deviation = if variance > 0.0 { variance.sqrt() } else { 1.0 };
        distances.iter_mut().for_each(|distance| *distance /= deviation);
        let earlier = &search.fit.features[search.span(at)];
        let doubt = (SURE_GAIN * found.cost / measures[at].gain).max(1.0 / search.scales.bias).min(1.0);
        let penalty = doubt * search.penalty(at) + 2.0 * SHRINKAGE * found.cost / square(earlier).max(1e-100);
        // The dispersion of a sample is that of all rows, times their number over its own.
        let penalty = penalty * problem.target.n_rows() as f64 / target.n_rows() as f64;
        let values = (!rule.conditions.is_empty())
            .then_some(holds)
            .into_iter()
            .chain(rule.line.is_some().then_some(distances));
        let features = values.zip(earlier).map(|(values, own)| Feature {
            values: Arc::new(values),
            penalty,
            ..own.clone()
        });
        Ok((Vec::from_iter(features), (rule, mean, deviation * reach)))
    })?;
    let (of_rules, rules): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let intercept =
        Feature { values: Arc::new(vec![1.0; target.n_rows()]), ..search.fit.features[0].clone() };
    let features = [intercept].into_iter().chain(of_rules.into_iter().flatten()).collect();
    let fit = Ridge::fit(target, features, None, 1e-12 * search.scales.dispersion, context)?;
    let mut coefficients = fit.features.iter().map(|feature| {
        Vec::from_iter(feature.coefficients.iter().map(|value| value * target.units.score_factor))
    });
    let mut next = || coefficients.next().unwrap_or_default();
    let mut intercepts = Vec::from_iter(next().into_iter().map(|value| value + target.units.score_shift));
    let rules = rules.into_iter().map(|(mut rule, mean, deviation)| {
        let is_everywhere = rule.conditions.is_empty();
        rule.values = if is_everywhere { vec![0.0; intercepts.len()] } else { next() };
        if let Some(line) = &mut rule.line {
            line.slopes = next().into_iter().map(|slope| slope / deviation).collect();
            let constants = if is_everywhere { &mut intercepts } else { &mut rule.values };
            constants.iter_mut().zip(&line.slopes).for_each(|(constant, slope)| *constant -= slope * mean);
        }
        rule
    });
    let rules = rules.collect();
    Ok((RuleSet { n_columns: table.n_columns(), intercepts, rules }, fit))
}

/// Sets each rule's rows, mean and importance from all rows, and puts the most important first.
pub fn describe(model: &mut RuleSet, table: &Table, all: &Target, context: &Context) -> Result<()> {
    let (total, n_scores, unit) = (sum(&all.weights), all.n_scores(), all.units.score_factor);
    context.map(&mut model.rules, |rule| {
        let (mut basis, mut means, mut square) = (Basis::default(), vec![0.0; n_scores], 0.0);
        for rows in chunks(0..table.n_rows(), TASK_ROWS) {
            basis.read(rule, table, rows.clone().into());
            rule.n_rows += dot(&basis.holds, &all.counts[rows.clone()]);
            for (score, mean) in means.iter_mut().enumerate() {
                for (effect, weight) in basis.effects(rule, score).zip(&all.weights[rows.clone()]) {
                    let (share, effect) = (weight / total, effect / unit);
                    (*mean, square) = (*mean + share * effect, square + share * effect * effect);
                }
            }
        }
        rule.importance = unit * ((square - dot(&means, &means)).max(0.0) / n_scores as f64).sqrt();
        rule.means = means.into_iter().map(|mean| unit * mean).collect();
        Ok(())
    })?;
    model.rules.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    Ok(())
}
