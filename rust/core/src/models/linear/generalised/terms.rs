//! Prepares the terms of a fit: which are aliased, their origin, and a basis where they are ill-conditioned.

use super::{LikelihoodSettings, Objective, Observations, RowsInMemory};
use crate::Result;
use crate::data::Sample;
use crate::linalg::design::origin_of_terms;
use crate::linalg::estimates::Estimates;
use crate::linalg::factor::absorbed::many_levels;
use crate::linalg::factor::{Factor, precisions};
use crate::linalg::moments::Moments;
use crate::models::linear::least_squares::absorbed;
use crate::runtime::Context;

/// The parts of a [`super::Model`] that follow from its terms.
pub struct PreparedTerms<'a> {
    pub objective: Objective<'a>,
    pub kept: Vec<usize>,
    pub inflation: Vec<f64>,
    pub aliases: Vec<f64>,
}

/// For one score and a column of very many levels, wherever least squares can absorb them.
pub fn with_absorbed_levels<'a>(
    observations: Observations<'a>,
    settings: LikelihoodSettings,
    context: &Context,
) -> Result<Option<PreparedTerms<'a>>> {
    let (Observations::Memory(RowsInMemory { sample, .. }), true, 1) =
        (observations, settings.has_intercept, settings.family.n_scores())
    else {
        return Ok(None);
    };
    let Some(fit) = absorbed::fit(sample, context)? else { return Ok(None) };
    let (p, Estimates { origin, inflation, aliases, .. }) = (sample.table.n_columns(), fit.estimates);
    let mut objective = Objective::new(observations, settings.family, origin, None)?;
    objective.absorb(many_levels(sample.table));
    Ok(Some(PreparedTerms { objective, kept: [p].into_iter().chain(0..p).collect(), inflation, aliases }))
}

pub fn with_factor<'a>(
    observations: Observations<'a>,
    LikelihoodSettings { family, has_intercept, .. }: LikelihoodSettings,
    starting_rows: Option<&[u32]>,
    context: &Context,
) -> Result<PreparedTerms<'a>> {
    let factor = match observations {
        Observations::Memory(rows) => factor(rows.sample, starting_rows, has_intercept, context)?,
        Observations::Batches(source, _) => source.factor(has_intercept, context)?,
    };
    let p = factor.n_terms();
    let origin = match observations {
        Observations::Memory(rows) => origin_of_terms(rows.sample, has_intercept),
        Observations::Batches(..) => factor.origin()[..p].to_vec(),
    };
    let basis = (!factor.is_well_conditioned()).then(|| {
        let mut matrix = factor.whitening().about(origin.clone()).matrix;
        matrix.resize_with(p + 1, p + 1, |_, _| 0.0);
        matrix
    });
    let objective = Objective::new(observations, family, origin, basis)?;
    Ok(PreparedTerms {
        objective,
        kept: factor.kept().collect(),
        inflation: factor.inflation(),
        aliases: factor.aliases(),
    })
}

/// Terms that are clearly independent in some of the rows are so in all.
fn factor(
    sample: Sample,
    some_rows: Option<&[u32]>,
    has_intercept: bool,
    context: &Context,
) -> Result<Factor> {
    if let Some(rows) = some_rows {
        let factor = Factor::of_moments(
            &Moments::of(sample, rows, context)?,
            &precisions(sample),
            has_intercept,
            context,
        )?;
        if factor.is_well_conditioned() && factor.aliased().next().is_none() {
            return Ok(factor);
        }
    }
    Factor::of(sample, has_intercept, context)
}
