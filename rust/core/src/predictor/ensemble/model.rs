//! The one fitted object of a single tree, a forest or a boosted model.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::TestedColumns;
use super::predict::{Layouts, Prediction};
use crate::data::Table;
use crate::persist::{Saved, are_moderate};
use crate::predictor::shapley::tree_shapley::{mean_values, shapley_values};
use crate::predictor::tree::{Node, Tree};
use crate::runtime::{Context, zeros};
use crate::{Result, ensure};

/// A tree that adds to the outputs from `first_output` on: to all of them, or to one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    #[serde(rename = "tree")]
    pub tree: Tree,
    #[serde(rename = "first_output")]
    pub first_output: usize,
}

impl From<Tree> for Member {
    fn from(tree: Tree) -> Self {
        Self { tree, first_output: 0 }
    }
}

/// outputs = base + scale · Σ trees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TreeEnsemble {
    #[serde(rename = "n_columns")]
    n_columns: usize,
    #[serde(rename = "base")]
    base: Vec<f64>,
    #[serde(rename = "scale")]
    scale: f64,
    #[serde(rename = "members")]
    members: Vec<Member>,
    #[serde(skip)]
    derived: Derived,
}

/// What follows from the trees, worked out when it is first needed.
#[derive(Debug, Clone, Default)]
struct Derived {
    tested: OnceLock<TestedColumns>,
    layouts: Layouts,
}

impl PartialEq for Derived {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl TreeEnsemble {
    /// Fails unless every tree is sound and fits the columns and outputs.
    pub fn new(n_columns: usize, base: Vec<f64>, scale: f64, members: Vec<Member>) -> Result<Self> {
        let ensemble = Self { n_columns, base, scale, members, derived: Derived::default() };
        ensemble.check()?;
        Ok(ensemble)
    }

    /// The mean of trees that each give all outputs: a forest, or a single tree.
    pub fn mean_of(n_columns: usize, trees: Vec<Tree>) -> Result<Self> {
        let base = vec![0.0; trees.first().map_or(0, Tree::n_outputs)];
        Self::new(n_columns, base, 1.0 / trees.len() as f64, trees.into_iter().map(Member::from).collect())
    }

    pub fn n_columns(&self) -> usize {
        self.n_columns
    }

    pub fn n_outputs(&self) -> usize {
        self.base.len()
    }

    pub fn base(&self) -> &[f64] {
        &self.base
    }

    pub fn scale(&self) -> f64 {
        self.scale
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn into_members(self) -> Vec<Member> {
        self.members
    }

    /// Rows × outputs.
    pub fn predict(&self, table: &Table, context: &Context) -> Result<Vec<f64>> {
        self.predict_trees(table, 0..self.members.len(), context)
    }

    /// The one output of a row, without the making of a table. None unless the trees are small.
    pub fn predict_row(&self, row: &[f64]) -> Option<f64> {
        (self.n_outputs() == 1 && row.len() == self.n_columns).then_some(())?;
        let (tested, mut sum) = (self.tested(), [0.0]);
        let scorer = self.derived.layouts.quick_scorer(&self.members, 1, tested)?;
        scorer.sum(&self.members, |place| row[tested.columns[place]], &mut sum);
        Some(self.scale * sum[0] + self.base[0])
    }

    /// Only the trees that test any of `columns`. None if those are most of them.
    pub fn using(&self, columns: &[usize]) -> Option<Self> {
        let tests = |node: &Node| !node.is_leaf() && columns.contains(&node.column());
        let users: Vec<_> =
            self.members.iter().filter(|member| member.tree.nodes().iter().any(tests)).collect();
        (2 * users.len() <= self.members.len()).then(|| Self {
            members: users.into_iter().cloned().collect(),
            base: vec![0.0; self.n_outputs()],
            derived: Derived::default(),
            ..*self
        })
    }

    /// With twice the outputs: its own, and then those of its trees without the splits that set
    /// apart less than `min_cover`. None if there are no such splits.
    pub fn beside_pooled(&self, min_cover: f64) -> Option<Self> {
        let pool = |member: &Member| Member {
            tree: member.tree.pooled(min_cover),
            first_output: member.first_output + self.n_outputs(),
        };
        let pooled: Vec<_> = self.members.iter().map(pool).collect();
        let differs = pooled.iter().zip(&self.members).any(|(a, b)| a.tree.n_leaves() < b.tree.n_leaves());
        differs.then(|| Self {
            members: self.members.iter().cloned().chain(pooled).collect(),
            base: self.base.repeat(2),
            derived: Derived::default(),
            ..*self
        })
    }

    /// Rows × outputs: the share of a range of trees. The base counts with a range that starts at
    /// 0, so consecutive ranges add up to the prediction.
    pub fn predict_trees(&self, table: &Table, trees: Range<usize>, context: &Context) -> Result<Vec<f64>> {
        let n_trees = self.members.len();
        ensure!(trees.start <= trees.end && trees.end <= n_trees, "the model has only {n_trees} trees");
        let (tested, members) = (self.tested_columns(table)?, &self.members[..]);
        let mut outputs = zeros(table.n_rows(), self.n_outputs(), "the prediction")?;
        let has_base = trees.start == 0;
        let finish =
            |output: usize, sum: f64| self.scale * sum + if has_base { self.base[output] } else { 0.0 };
        let prediction = Prediction {
            members,
            trees,
            n_outputs: self.n_outputs(),
            tested,
            layouts: &self.derived.layouts,
        };
        prediction.run(table, &mut outputs, finish, context)?;
        Ok(outputs)
    }

    /// Path-dependent Shapley values (rows × columns × outputs), and the base value of each output.
    pub fn shapley(&self, table: &Table, context: &Context) -> Result<(Vec<f64>, Vec<f64>)> {
        let tested = self.tested_columns(table)?;
        let mut values = zeros(table.n_rows(), self.n_columns * self.n_outputs(), "the explanation")?;
        shapley_values(&self.members, self.scale, tested, table, &mut values, context)?;
        let mut sums = vec![0.0; self.n_outputs()];
        for Member { tree, first_output } in &self.members {
            sums[*first_output..].iter_mut().zip(mean_values(tree)).for_each(|(sum, mean)| *sum += mean);
        }
        Ok((values, sums.iter().zip(&self.base).map(|(sum, base)| self.scale * sum + base).collect()))
    }

    /// For each column, those of its `n_levels` codes that every split sends the way of a missing value.
    pub fn unused_levels(&self, n_levels: &[usize]) -> Vec<Vec<usize>> {
        let mut unused: Vec<Vec<usize>> = n_levels.iter().map(|&count| (0..count).collect()).collect();
        for Member { tree, .. } in &self.members {
            for split in tree.nodes().iter().filter(|node| !node.is_leaf()) {
                if let Some(codes) = unused.get_mut(split.column()) {
                    codes.retain(|&code| tree.goes_left(split, code as f64) == split.missing_left());
                }
            }
        }
        unused
    }

    /// Fails unless `table` has the model's columns.
    fn tested_columns(&self, table: &Table) -> Result<&TestedColumns> {
        let n_columns = self.n_columns;
        ensure!(table.n_columns() == n_columns, "X has {} columns, not {n_columns}", table.n_columns());
        Ok(self.tested())
    }

    fn tested(&self) -> &TestedColumns {
        self.derived.tested.get_or_init(|| TestedColumns::of(&self.members, self.n_columns))
    }
}

impl Saved for TreeEnsemble {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.base.is_empty() && self.scale.is_finite() && are_moderate(&self.base),
            "the model has no finite base value or scale"
        );
        ensure!(self.n_columns <= u32::MAX as usize, "the model has too many columns");
        for Member { tree, first_output } in &self.members {
            tree.check(self.n_columns)?;
            let end = first_output.saturating_add(tree.n_outputs());
            ensure!(end <= self.n_outputs(), "a tree gives an output that the model lacks");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Layout;
    use crate::predictor::tree::Test;

    /// 10 + 4·[x0 ≥ 0 and x1 ≥ 0] in the second output, with a quarter of the weight in each quadrant.
    fn conjunction() -> TreeEnsemble {
        let mut tree = Tree::new(1);
        let left = tree.split(0, 0, Test::Below(0.0), true);
        let inner = tree.split(left + 1, 1, Test::Below(0.0), true);
        tree.set_leaf(left, 2.0, &[0.0]);
        tree.set_leaf(inner, 1.0, &[0.0]);
        tree.set_leaf(inner + 1, 1.0, &[8.0]);
        TreeEnsemble::new(2, vec![1.0, 10.0], 0.5, vec![Member { tree, first_output: 1 }]).unwrap()
    }

    #[test]
    fn predictions_and_shapley_values_match_a_worked_example() {
        let table = Table::dense(&[1.0, 1.0, f64::NAN, 1.0], 2, Layout::RowMajor).unwrap();
        let (model, context) =
            (TreeEnsemble::from_bytes(&conjunction().to_bytes()).unwrap(), Context::serial());
        assert_eq!(model.predict(&table, &context).unwrap(), [1.0, 14.0, 1.0, 10.0]);
        let (values, base) = model.shapley(&table, &context).unwrap();
        assert_eq!(base, [1.0, 11.0]);
        assert_eq!(values, [0.0, 1.5, 0.0, 1.5, 0.0, -1.5, 0.0, 0.5]);
    }

    #[test]
    fn trees_beyond_the_columns_or_outputs_are_refused() {
        assert!(TreeEnsemble { n_columns: 1, ..conjunction() }.check().is_err());
        assert!(TreeEnsemble { base: vec![0.0], ..conjunction() }.check().is_err());
    }
}
