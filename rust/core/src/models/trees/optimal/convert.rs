//! Between flat trees and the search's own.

use super::measure::Measure;
use super::part::Part;
use super::problem::Problem;
use super::solution::{Shape, Solution};
use crate::data::{Kind, Sample, between};
use crate::predictor::tree::{Test, Tree};
use crate::solve::splits::levels::{is_larger, set_of};
use crate::solve::splits::task::Task;

/// The cheapest pruning of the subtree at `node`. A split that the search lacks becomes a leaf.
pub fn from_tree<M: Measure>(
    problem: &Problem<M>,
    part: &Part<M>,
    sample: Sample,
    tree: &Tree,
    node: usize,
) -> Solution {
    let (leaf, split) = (Solution::leaf(part.loss(), problem.penalty), &tree.nodes()[node]);
    if split.is_leaf() {
        return leaf;
    }
    let (lists, column) = (part.lists(), sample.table.column(split.column()));
    let goes_left = |point: usize| tree.goes_left(split, column.get(problem.examples[point] as usize));
    let n_left = lists.points().filter(|&point| goes_left(point)).count();
    let own = lists.lists().iter().filter(|list| problem.axes[list.axis].column == split.column());
    let mut matches = own.filter_map(|list| {
        let first = goes_left(lists.entries(list)[0].point());
        let cut = lists.cut_at(list, if first { n_left } else { part.n_points - n_left })?;
        lists.left_of(cut).iter().all(|entry| goes_left(entry.point()) == first).then_some((cut, first))
    });
    let Some((cut, is_left_first)) = matches.next() else { return leaf };
    let sides = part.sides(cut);
    let child = |side: usize| split.left() + if is_left_first { side } else { 1 - side };
    let grown =
        Solution::split(cut, [0, 1].map(|side| from_tree(problem, &sides[side], sample, tree, child(side))));
    let has_room = problem.least_size.is_none_or(|least| sides.iter().all(|side| side.size >= least));
    if has_room && grown.cost < leaf.cost { grown } else { leaf }
}

/// The flat tree of a solution, and its error rate or RSS/TSS.
pub fn to_tree<M: Measure>(
    problem: &Problem<M>,
    root: &Part<M>,
    sample: Sample,
    task: Task,
    solution: &Solution,
) -> (Tree, f64) {
    let mut writer = Writer { problem, sample, task, tree: Tree::new(task.n_outputs()), loss: 0.0 };
    writer.write(0, root, &solution.shape, (0..sample.n_rows() as u32).collect());
    let of_no_tree = if task.n_classes == 0 { task.impurity(sample) } else { 1.0 };
    let loss = writer.loss / sample.total_weight();
    (writer.tree, if of_no_tree > 0.0 { loss / of_no_tree } else { 0.0 })
}

struct Writer<'a, M> {
    problem: &'a Problem<M>,
    sample: Sample<'a>,
    task: Task,
    tree: Tree,
    loss: f64,
}

impl<M: Measure> Writer<'_, M> {
    fn write(&mut self, node: usize, part: &Part<M>, shape: &Shape, rows: Vec<u32>) {
        let problem = self.problem;
        let split = match shape {
            Shape::Leaf => None,
            Shape::Stump => part.best_stump(problem.size_limit()).map(|(_, cut)| (cut, [&Shape::Leaf; 2])),
            Shape::Split(split) => Some((split.cut, split.sides.each_ref().map(|side| &side.shape))),
        };
        let Some((cut, shapes)) = split else { return self.write_leaf(node, &rows) };
        let goes_left = part.lists().rule(problem, cut);
        let rows: [Vec<u32>; 2] =
            rows.into_iter().partition(|&row| goes_left(problem.point_of_row[row as usize] as usize)).into();
        let column = problem.axes[part.lists().list_of(cut).axis].column;
        let children = self.write_split(node, column, &rows);
        for (side, (part, rows)) in part.sides(cut).into_iter().zip(rows).enumerate() {
            self.write(children[side], &part, shapes[side], rows);
        }
    }

    fn weight_of(&self, rows: &[u32]) -> f64 {
        rows.iter().map(|&row| self.sample.weights.get(row as usize)).sum()
    }

    /// Writes the test that separates the two sets of rows, and returns the child of each. Levels
    /// and missing values that the node lacks follow the larger child.
    fn write_split(&mut self, node: usize, column: usize, rows: &[Vec<u32>; 2]) -> [usize; 2] {
        let source = self.sample.table.column(column);
        let mut sides = rows.each_ref().map(|rows| {
            let mut cells = vec![0.0; rows.len()];
            source.read(&rows[..], &mut cells);
            cells.retain(|cell| !cell.is_nan());
            (cells.len() < rows.len(), self.weight_of(rows), cells)
        });
        // Lower values go left, and so do the present ones where the other side has none.
        let is_flipped =
            sides[0].2.first().is_none_or(|first| sides[1].2.first().is_some_and(|other| other < first));
        sides.rotate_left(usize::from(is_flipped));
        let [(left_has_missing, left_weight, left), (right_has_missing, right_weight, right)] = sides;
        let is_left_larger = is_larger(left_weight, left_weight + right_weight);
        let missing_left = left_has_missing || !right_has_missing && is_left_larger;
        let words;
        let test = match source.kind() {
            Kind::Ordered => {
                let (below, above) = (left.into_iter().reduce(f64::max), right.into_iter().reduce(f64::min));
                Test::Below(below.zip(above).map_or(f64::INFINITY, |(below, above)| between(below, above)))
            }
            Kind::Levels(n_levels) => {
                let mut is_left = vec![is_left_larger; n_levels as usize];
                for (cells, goes_left) in [(left, true), (right, false)] {
                    let codes =
                        cells.into_iter().map(|cell| cell as usize).filter(|&code| code < n_levels as usize);
                    codes.for_each(|code| is_left[code] = goes_left);
                }
                words = set_of(is_left.len(), |code| is_left[code]);
                Test::InLevels(&words)
            }
        };
        let first = self.tree.split(node, column, test, missing_left);
        if is_flipped { [first + 1, first] } else { [first, first + 1] }
    }

    fn write_leaf(&mut self, node: usize, rows: &[u32]) {
        let (sample, task, cover) = (self.sample, self.task, self.weight_of(rows));
        let cases =
            || rows.iter().map(|&row| (sample.target[row as usize], sample.weights.get(row as usize)));
        // Sums about one of the numbers keep a large level from swamping small differences.
        let origin = if task.n_classes == 0 { sample.target[rows[0] as usize] } else { 0.0 };
        let mean = |output| {
            origin + cases().map(|(y, w)| w * (task.outcome(y, output) - origin)).sum::<f64>() / cover
        };
        let values: Vec<f64> = (0..task.n_outputs()).map(mean).collect();
        let loss = |y| {
            if task.n_classes == 0 {
                task.squared_error(y, &values)
            } else {
                task.is_wrong(y, &values).into()
            }
        };
        self.loss += cases().map(|(y, weight)| weight * loss(y)).sum::<f64>();
        self.tree.set_leaf(node, cover, &values);
    }
}
