//! A tree as the list of edges that attribution visits.

use super::quadrature::{Point, rule_for_products_of};
use crate::predictor::ensemble::TestedColumns;
use crate::predictor::tree::Tree;

/// The way from a split to one of its children.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub split: usize,
    pub child: usize,
    /// Of the split's column among the tested ones.
    pub place: usize,
    /// Of the child. The root is at 0.
    pub depth: usize,
    /// The depth of the nearest edge above on the same column, or 0.
    pub earlier: usize,
    /// The child's share of the split's cover.
    pub fraction: f64,
}

/// A tree's edges, depth first.
pub struct EdgeList<'a> {
    pub tree: &'a Tree,
    pub edges: Vec<Edge>,
    pub height: usize,
    pub rule: Vec<Point>,
    /// Taken from every leaf, which changes no Shapley value and keeps a large level from rounding them.
    pub mean: Vec<f64>,
}

impl<'a> EdgeList<'a> {
    /// `latest` has a 0 for each tested column, and is left so.
    pub fn of(tree: &'a Tree, tested: &TestedColumns, latest: &mut [usize]) -> Self {
        let covers = tree.node_covers();
        let mut edges = Vec::with_capacity(covers.len());
        let (mut path, mut waiting) = (Vec::<Edge>::new(), vec![(0, 0, 0)]);
        let (mut height, mut distinct, mut most_distinct) = (0, 0, 0);
        while let Some((split, child, depth)) = waiting.pop() {
            if depth > 0 {
                for edge in path.drain(depth - 1..).rev() {
                    latest[edge.place] = edge.earlier;
                    distinct -= usize::from(edge.earlier == 0);
                }
                let place = tested.place(tree.nodes()[split].column());
                let earlier = std::mem::replace(&mut latest[place], depth);
                let edge =
                    Edge { split, child, place, depth, earlier, fraction: covers[child] / covers[split] };
                distinct += usize::from(earlier == 0);
                (height, most_distinct) = (height.max(depth), most_distinct.max(distinct));
                path.push(edge);
                edges.push(edge);
            }
            if let node = &tree.nodes()[child]
                && !node.is_leaf()
            {
                waiting.extend([(child, node.left() + 1, depth + 1), (child, node.left(), depth + 1)]);
            }
        }
        path.iter().for_each(|edge| latest[edge.place] = 0);
        Self { tree, edges, height, rule: rule_for_products_of(most_distinct), mean: mean_values(tree) }
    }
}

/// The output of an average training row.
pub fn mean_values(tree: &Tree) -> Vec<f64> {
    tree.node_values()[..tree.n_outputs()].to_vec()
}
