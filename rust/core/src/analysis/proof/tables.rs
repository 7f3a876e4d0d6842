//! An additive model as a sum of trees, so that one search serves both.

use std::ops::Range;

use crate::data::UNKNOWN_LEVEL;
use crate::data::bins::Edges;
use crate::predictor::additive::{Additive, Term};
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::tree::{Test, Tree};
use crate::{Result, ensure};

/// Trees that equal the model wherever each column with a slope has one of its `candidates`.
pub fn trees_of(model: &Additive, candidates: &[Vec<f64>]) -> Result<TreeEnsemble> {
    ensure!(candidates.len() == model.n_columns(), "the candidates do not match the model");
    let members = model.terms.iter().map(|term| Member::from(tree_of(model, term, candidates)));
    TreeEnsemble::new(model.n_columns(), model.intercepts.clone(), 1.0, members.collect())
}

/// The least value of each step that a tree gives one side of a term. The last step is for missing values.
fn steps(edges: &Edges, candidates: &[f64]) -> Vec<f64> {
    let mut starts: Vec<f64> = match edges {
        Edges::Levels(n_levels) => (0..*n_levels).map(f64::from).collect(),
        Edges::Thresholds(thresholds) => {
            let within =
                candidates.iter().filter(|&&value| (1..thresholds.len()).contains(&edges.bin(value)));
            [f64::MIN].iter().chain(thresholds).chain(within).copied().collect()
        }
    };
    starts.sort_by(f64::total_cmp);
    starts.dedup();
    starts.push(f64::NAN);
    starts
}

/// Halves the longer span of steps until one cell is left.
fn tree_of(model: &Additive, term: &Term, candidates: &[Vec<f64>]) -> Tree {
    let n_scores = model.intercepts.len();
    let (mut tree, mut known) = (Tree::new(n_scores), 0);
    for &column in term.columns.iter().filter(|&&column| model.has_labels[column]) {
        let new_label = tree.split(known, column, Test::Below(UNKNOWN_LEVEL / 2.0), false);
        tree.set_leaf(new_label, 1.0, &term.at_new_label);
        known = new_label + 1;
    }
    let own = |column: usize| if term.slopes.is_empty() { &[] } else { &candidates[column][..] };
    let sides = Vec::from_iter(term.edges.iter().zip(&term.columns).map(|(edges, &j)| steps(edges, own(j))));
    let mut pending =
        vec![(known, sides.iter().map(|starts| 0..starts.len()).collect::<Vec<Range<usize>>>())];
    while let Some((node, spans)) = pending.pop() {
        let side = usize::from(spans[spans.len() - 1].len() > spans[0].len());
        if spans[side].len() == 1 {
            let place = term.place([0, sides.len() - 1].map(|side| sides[side][spans[side].start]));
            let values: Vec<f64> = (0..n_scores).map(|score| term.value(Some(place), score)).collect();
            tree.set_leaf(node, 1.0, &values);
            continue;
        }
        let middle = spans[side].start + spans[side].len() / 2;
        let threshold = if sides[side][middle].is_nan() { f64::INFINITY } else { sides[side][middle] };
        let left = tree.split(node, term.columns[side], Test::Below(threshold), false);
        let (mut lower, mut upper) = (spans.clone(), spans);
        (lower[side].end, upper[side].start) = (middle, middle);
        pending.extend([(left, lower), (left + 1, upper)]);
    }
    tree
}
