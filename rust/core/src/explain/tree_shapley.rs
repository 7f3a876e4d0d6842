//! Path-dependent Shapley values of one tree for one row, leaf by leaf.

use crate::tree::Tree;

/// What a path asks of one column.
#[derive(Clone, Copy)]
struct Condition {
    column: usize,
    /// The share of training weight that passes its tests.
    share: f64,
    /// 1 if the row passes them, else 0.
    passes: f64,
}

/// Hands `add` each leaf's gifts, as (column, output, amount).
pub fn add_shapley(tree: &Tree, cells: &[f64], mut add: impl FnMut(usize, usize, f64)) {
    let covers = tree.node_covers();
    let mut open = vec![(0, Vec::<Condition>::new())];
    while let Some((at, path)) = open.pop() {
        let node = &tree.nodes()[at];
        if node.is_leaf() {
            for condition in &path {
                let others = path.iter().filter(|other| other.column != condition.column);
                let weight = (condition.passes - condition.share) * mean_reach(others);
                for (output, value) in tree.leaf_values(node.leaf()).iter().enumerate() {
                    add(condition.column, output, weight * value);
                }
            }
            continue;
        }
        let column = node.column();
        let taken = node.left() + usize::from(!tree.goes_left(node, cells[column]));
        for child in [node.left(), node.left() + 1] {
            let mut path = path.clone();
            let place = path.iter().position(|known| known.column == column).unwrap_or_else(|| {
                path.push(Condition { column, share: 1.0, passes: 1.0 });
                path.len() - 1
            });
            path[place].share *= covers[child] / covers[at];
            path[place].passes *= f64::from(child == taken);
            open.push((child, path));
        }
    }
}

/// ∫ Π((1 − t)·share + t·passes) dt over [0, 1]. In the Bernstein basis no term is negative, and the
/// integral is the mean coefficient.
fn mean_reach<'a>(conditions: impl Iterator<Item = &'a Condition>) -> f64 {
    let mut terms = vec![1.0];
    for condition in conditions {
        let degree = terms.len();
        terms.push(0.0);
        for k in (0..=degree).rev() {
            let raised = if k > 0 { terms[k - 1] * condition.passes * k as f64 } else { 0.0 };
            terms[k] = (terms[k] * condition.share * (degree - k) as f64 + raised) / degree as f64;
        }
    }
    terms.iter().sum::<f64>() / terms.len() as f64
}
