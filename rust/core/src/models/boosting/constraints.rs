//! Monotone and interaction constraints.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::predictor::tree::Tree;

/// Which columns may meet on the path to a leaf.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interactions {
    Any,
    /// Any columns, up to this number.
    AtMost(usize),
    /// Columns that are all in one of these groups.
    Within(Vec<Vec<usize>>),
}

impl Interactions {
    /// Replaces `columns` by those of `order` that may follow the distinct columns of `path`.
    pub(super) fn allowed_after(&self, path: &[usize], order: &[usize], columns: &mut Vec<usize>) {
        columns.clear();
        match self {
            Self::AtMost(most) if path.len() >= *most => columns.extend(path),
            Self::Any | Self::AtMost(_) => columns.extend(order),
            Self::Within(groups) => {
                let open = groups.iter().filter(|group| path.iter().all(|column| group.contains(column)));
                let allowed = BTreeSet::from_iter(open.flatten());
                columns.extend(order.iter().filter(|column| allowed.contains(column)));
            }
        }
    }
}

/// The values that the leaves under a node may take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Bounds {
    low: f64,
    high: f64,
}

impl Bounds {
    pub const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline(always)]
    pub fn clamp(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }

    /// The children's bounds, which meet at `middle` if the split's column has a direction.
    pub fn divide(self, direction: i8, middle: f64) -> [Self; 2] {
        let (below, above) =
            (Self { high: self.clamp(middle), ..self }, Self { low: self.clamp(middle), ..self });
        match direction {
            0 => [self, self],
            1.. => [below, above],
            _ => [above, below],
        }
    }
}

/// Makes a tree with any leaf values monotone, by bounding each side of a constrained split at the
/// middle of the two sides' means.
pub(super) fn make_monotone(tree: &mut Tree, directions: &[i8]) {
    let (values, covers) = (tree.node_values(), tree.node_covers());
    let mut bounds = vec![Bounds::NONE; values.len()];
    for at in 0..values.len() {
        let node = tree.nodes()[at];
        if node.is_leaf() {
            tree.set_leaf(at, covers[at], &[bounds[at].clamp(values[at])]);
        } else {
            let middle = values[node.left()].midpoint(values[node.left() + 1]);
            let children = bounds[at].divide(directions[node.column()], middle);
            bounds[node.left()..][..2].copy_from_slice(&children);
        }
    }
}
