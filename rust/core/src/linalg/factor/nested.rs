//! The aliased terms beside a column of very many levels, such as those of a column that is nested in it.
//! Without them, a fit can absorb the levels.

use super::absorbed::{AbsorbedLevels, border, centred_squares, many_levels, other_places};
use super::{SUSPECT_SHARE, hold_in_rows, noise, precisions};
use crate::Result;
use crate::data::Sample;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};

/// A term takes part in a relation if it carries more than this share of the chief one.
const LEAST_PART: f64 = 1e-7;

/// The aliased terms of a fit with an intercept, ascending, and their [`super::Factor::aliases`]. There
/// are none unless some column has very many levels, and the rows confirm every relation.
pub fn absorbed_aliases(sample: Sample, context: &Context) -> Result<(Vec<usize>, Vec<f64>)> {
    let Some(levels) = many_levels(sample.table) else { return Ok(Default::default()) };
    let Some((origin, border)) = border(sample, &levels, false, context)? else {
        return Ok(Default::default());
    };
    let (p, others) = (origin.len(), other_places(&levels, origin.len() + 1));
    let (absorbed, reduced) =
        AbsorbedLevels::new(border.as_ref(), levels.clone(), (others.len(), SUSPECT_SHARE), context)?;
    let (kept, lower) = (Vec::from_iter(reduced.kept.iter().map(|&k| others[k])), reduced.lower());
    let mut relations = Vec::new();
    for k in (0..others.len()).filter(|k| reduced.kept.binary_search(k).is_err()) {
        let mut relation = absorbed.solve(lower.as_ref(), &kept, border.col_as_slice(k));
        relation[others[k]] = -1.0;
        relations.push(relation);
    }
    if relations.is_empty() {
        return Ok(Default::default());
    }

    let squares = Vec::from_iter((0..p).map(|j| centred_squares(border.as_ref(), &levels, j).max(0.0)));
    let noise = noise(&origin, &[&[border[(p, 0)]], &squares[..]].concat(), &precisions(sample));
    if !hold_in_rows(&relations, &origin, &noise, sample, context)? {
        return Ok(Default::default());
    }

    let mut found = last_terms(relations, &squares, context)?;
    for (_, relation) in &mut found {
        relation[p] -= dot(&relation[..p], &origin);
    }
    Ok((
        found.iter().map(|(term, _)| *term).collect(),
        found.into_iter().flat_map(|(_, cells)| cells).collect(),
    ))
}

/// Rewrites relations so that each ends in a term that no other has, with a coefficient of −1.
/// `squares` are the terms' own, about their means.
fn last_terms(
    mut relations: Vec<Vec<f64>>,
    squares: &[f64],
    context: &Context,
) -> Result<Vec<(usize, Vec<f64>)>> {
    let lengths =
        Vec::from_iter(squares.iter().map(|&squares| if squares > 0.0 { squares.sqrt() } else { 1.0 }));
    let mut found: Vec<(usize, Vec<f64>)> = Vec::new();
    // The last term that takes part, and its share of the chief one.
    let last_of = |relation: &Vec<f64>| {
        let parts = || relation.iter().zip(&lengths).map(|(x, length)| x.abs() * length);
        let chief = parts().fold(0.0, f64::max);
        parts()
            .enumerate()
            .rfind(|&(_, part)| part > LEAST_PART * chief)
            .map(|(term, part)| (term, part / chief))
    };
    while let Some((at, (term, _))) = (relations.iter().enumerate())
        .filter_map(|(at, relation)| Some((at, last_of(relation)?)))
        .max_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
    {
        context.check()?;
        let mut relation = relations.swap_remove(at);
        let pivot = -relation[term];
        relation.iter_mut().for_each(|cell| *cell /= pivot);
        relation[term + 1..lengths.len()].fill(0.0);
        for other in relations.iter_mut().chain(found.iter_mut().map(|(_, other)| other)) {
            let share = other[term];
            add_scaled(other, share, &relation);
        }
        found.push((term, relation));
    }
    found.reverse();
    Ok(found)
}
