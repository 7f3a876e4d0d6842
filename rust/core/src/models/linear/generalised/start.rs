//! The rows on which a tall fit starts.

use rand::RngExt;

use crate::Result;
use crate::data::{Rows, Table};
use crate::runtime::{Context, chunks, generator};

/// One run of rows comes from each stretch.
const RUN_ROWS: usize = 16;
const STRETCH_ROWS: usize = 256;
/// The start is worth its cost from this many of its rows for each parameter.
const ROWS_A_PARAMETER: usize = 50;
const TASK_ROWS: usize = 32 * STRETCH_ROWS;

/// Runs of rows from all through a tall table. They only speed a fit up, so their seed is fixed.
/// A rare level, which the runs may miss or show only one outcome of, brings all its rows.
pub fn starting_rows(table: &Table, n_scores: usize, context: &Context) -> Result<Option<Vec<u32>>> {
    let (n_rows, n_parameters) = (table.n_rows(), n_scores * (table.n_columns() + 1));
    if n_rows / STRETCH_ROWS * RUN_ROWS < ROWS_A_PARAMETER * n_parameters.max(20) {
        return Ok(None);
    }
    let mut random = generator(0, 0);
    let runs = Vec::from_iter(chunks(0..n_rows, STRETCH_ROWS).flat_map(|stretch| {
        let first = stretch.start + RUN_ROWS * random.random_range(0..STRETCH_ROWS / RUN_ROWS);
        first as u32..stretch.end.min(first + RUN_ROWS) as u32
    }));
    let mut labels = context.map(table.indicators().0, |label| {
        let (mut slots, mut counts) = (Vec::new(), vec![0; label.n_slots()]);
        label.read(Rows::Listed(&runs), &mut slots);
        slots.iter().for_each(|&slot| counts[slot as usize] += 1);
        Ok((label, Vec::from_iter(counts.iter().map(|&count| count < ROWS_A_PARAMETER))))
    })?;
    labels.retain(|(label, is_rare)| is_rare[..=label.terms.len()].contains(&true));
    if labels.is_empty() {
        return Ok(Some(runs));
    }
    let parts = context.map(chunks(0..n_rows, TASK_ROWS), |span| {
        let (mut is_chosen, mut slots) = (vec![false; span.len()], Vec::new());
        let own = &runs[span.start / STRETCH_ROWS * RUN_ROWS..];
        own.iter()
            .take_while(|&&row| (row as usize) < span.end)
            .for_each(|&row| is_chosen[row as usize - span.start] = true);
        for (label, is_rare) in &labels {
            label.read(Rows::Span(span.clone()), &mut slots);
            is_chosen
                .iter_mut()
                .zip(&slots)
                .for_each(|(is_chosen, &slot)| *is_chosen |= is_rare[slot as usize]);
        }
        let (mut rows, mut count) = (vec![0; span.len()], 0);
        for (row, is_chosen) in span.zip(is_chosen) {
            rows[count] = row as u32;
            count += usize::from(is_chosen);
        }
        rows.truncate(count);
        Ok(rows)
    })?;
    Ok(Some(parts.concat()).filter(|rows| 4 * rows.len() <= n_rows))
}
