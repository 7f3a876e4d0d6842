//! A rule set as a sum of trees that agree with it on a grid, so that one search serves both.

use crate::data::Region;
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::rules::{Rule, RuleSet};
use crate::predictor::tree::{Test, Tree};
use crate::solve::splits::levels::set_of;
use crate::{Result, ensure};

/// `grid` has the values of each column, which ascend and end in any missing one.
pub fn trees_of_rules(model: &RuleSet, grid: &[Vec<f64>]) -> Result<TreeEnsemble> {
    ensure!(grid.len() == model.n_columns, "the grid does not have {} columns", model.n_columns);
    let members = model.rules.iter().map(|rule| Member::from(tree_of(rule, grid)));
    TreeEnsemble::new(model.n_columns, model.intercepts.clone(), 1.0, members.collect())
}

/// A chain of the rule's conditions, and then a leaf for each value of its line.
fn tree_of(rule: &Rule, grid: &[Vec<f64>]) -> Tree {
    let (mut tree, mut node) = (Tree::new(rule.values.len()), 0);
    let nothing = vec![0.0; rule.values.len()];
    for condition in &rule.conditions {
        let mut require = |test: Test, goes_left: bool| {
            let left = tree.split(node, condition.column, test, condition.missing == goes_left);
            tree.set_leaf(left + usize::from(goes_left), 1.0, &nothing);
            node = left + usize::from(!goes_left);
        };
        match &condition.region {
            &Region::Between(low, high) => {
                require(Test::Below(low), false);
                require(Test::Below(high), true);
            }
            Region::Levels(codes) => {
                let n_codes = codes.last().map_or(1, |&last| last as usize + 1);
                require(
                    Test::InLevels(&set_of(n_codes, |code| codes.binary_search(&(code as u32)).is_ok())),
                    true,
                );
            }
        }
    }
    if let Some(line) = &rule.line {
        let mut cells = Vec::from_iter(grid[line.column].iter().copied().filter(|cell| !cell.is_nan()));
        cells.dedup_by_key(|cell| line.distance(*cell));
        for (at, &cell) in cells.iter().enumerate() {
            let next = cells.get(at + 1).copied().unwrap_or(f64::INFINITY);
            let left = tree.split(node, line.column, Test::Below(next), false);
            let values = rule
                .values
                .iter()
                .zip(&line.slopes)
                .map(|(value, slope)| value + slope * line.distance(cell));
            tree.set_leaf(left, 1.0, &Vec::from_iter(values));
            node = left + 1;
        }
    }
    // Missing cells, which count as a line's origin, go right at every split.
    tree.set_leaf(node, 1.0, &rule.values);
    tree
}
