//! An additive model as a sum of trees, so that one search serves both.

use std::ops::Range;

use crate::Result;
use crate::data::UNKNOWN_LEVEL;
use crate::data::bins::Edges;
use crate::predictor::additive::{Additive, Term};
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::tree::{Test, Tree};

pub fn trees_of(model: &Additive) -> Result<TreeEnsemble> {
    let members = model.terms.iter().map(|term| Member::from(tree_of(model, term)));
    TreeEnsemble::new(model.n_columns(), model.intercepts.clone(), 1.0, members.collect())
}

/// Halves the longer span of bins until one cell is left. The missing bin is the last of a span.
fn tree_of(model: &Additive, term: &Term) -> Tree {
    let n_scores = model.intercepts.len();
    let (mut tree, mut known) = (Tree::new(n_scores), 0);
    for &column in term.columns.iter().filter(|&&column| model.has_labels[column]) {
        let new_label = tree.split(known, column, Test::Below(UNKNOWN_LEVEL / 2.0), false);
        tree.set_leaf(new_label, 1.0, &term.at_new_label);
        known = new_label + 1;
    }
    let mut pending =
        vec![(known, term.edges.iter().map(|edges| 0..edges.n_bins()).collect::<Vec<Range<usize>>>())];
    while let Some((node, spans)) = pending.pop() {
        let side = usize::from(spans[spans.len() - 1].len() > spans[0].len());
        if spans[side].len() == 1 {
            let cell = spans
                .iter()
                .zip(&term.edges)
                .fold(0, |cell, (span, edges)| cell * edges.n_bins() + span.start);
            let values: Vec<f64> = (0..n_scores).map(|score| term.value(Some(cell), score)).collect();
            tree.set_leaf(node, 1.0, &values);
            continue;
        }
        let middle = spans[side].start + spans[side].len() / 2;
        let threshold = match &term.edges[side] {
            Edges::Thresholds(thresholds) => thresholds.get(middle - 1).copied().unwrap_or(f64::INFINITY),
            Edges::Levels(_) => middle as f64,
        };
        let left = tree.split(node, term.columns[side], Test::Below(threshold), false);
        let (mut lower, mut upper) = (spans.clone(), spans);
        (lower[side].end, upper[side].start) = (middle, middle);
        pending.extend([(left, lower), (left + 1, upper)]);
    }
    tree
}
