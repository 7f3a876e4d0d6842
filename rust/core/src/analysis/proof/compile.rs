//! A model's trees cut down to what matters on a grid.

use super::grid::{Condition, Grid, Region};
use super::sum::{Entry, Node, Sum};
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::{Context, ensure_memory};
use crate::solve::splits::levels::set_of;
use crate::{Result, ensure};

/// A weighted sum of a model's outputs, such as one class's lead over another.
#[derive(Debug, Clone, Copy)]
pub struct Score<'a> {
    pub model: &'a TreeEnsemble,
    pub weights: &'a [f64],
}

impl Score<'_> {
    pub(super) fn check(&self, grid: &Grid) -> Result<()> {
        let fits = self.weights.len() == self.model.n_outputs() && grid.n_columns() == self.model.n_columns();
        ensure!(fits, "the grid or the weights do not match the model");
        Ok(())
    }

    pub(super) fn of_leaf(&self, member: &Member, node: usize) -> f64 {
        let values = member.tree.leaf_values(member.tree.nodes()[node].leaf());
        self.model.scale()
            * values.iter().zip(&self.weights[member.first_output..]).map(|(a, b)| a * b).sum::<f64>()
    }

    pub(super) fn compile(&self, grid: &Grid, context: &Context) -> Result<Sum> {
        self.check(grid)?;
        self.ensure_room(grid)?;
        let mut sum = Sum::on(grid);
        sum.constant = self.model.base().iter().zip(self.weights).map(|(a, b)| a * b).sum();
        for member in self.model.members() {
            context.check()?;
            sum.add(grid, &member.tree, 0, usize::MAX, |at| match member.tree.nodes()[at] {
                node if node.is_leaf() => Visit::Leaf(self.of_leaf(member, at)),
                node => Visit::Split(at, [node.left(), node.left() + 1]),
            });
        }
        Ok(sum)
    }

    /// Each side of a split is a node, and on a column without order also a set of its candidates.
    fn ensure_room(&self, grid: &Grid) -> Result<()> {
        let whole = grid.whole();
        let side_bytes = |column: usize| {
            size_of::<Node>()
                + if grid.is_ordered(column) { 0 } else { size_of_val(grid.words(&whole, column)) }
        };
        let splits = self.model.members().iter().flat_map(|member| member.tree.nodes());
        let bytes =
            splits.filter(|node| !node.is_leaf()).map(|split| 2.0 * side_bytes(split.column()) as f64);
        ensure_memory(bytes.sum(), "a proof about this model")
    }
}

/// Each column's distinct thresholds, ascending.
pub fn thresholds(model: &TreeEnsemble) -> Vec<Vec<f64>> {
    let mut all = vec![Vec::new(); model.n_columns()];
    for Member { tree, .. } in model.members() {
        for node in tree.nodes().iter().filter(|node| !node.is_leaf()) {
            if let Test::Below(threshold) = tree.test(node) {
                all[node.column()].push(threshold);
            }
        }
    }
    for column in &mut all {
        column.sort_unstable_by(f64::total_cmp);
        column.dedup();
    }
    all
}

/// What a walk over a tree finds at one of its own states.
pub(super) enum Visit<S> {
    Leaf(f64),
    /// A split of the tree, and the states to its left and right.
    Split(usize, [S; 2]),
    Next(S),
}

impl Sum {
    pub(super) fn on(grid: &Grid) -> Self {
        Self { curves: vec![Vec::new(); grid.n_columns()], ..Self::default() }
    }

    /// Adds the function that `visit` describes, without the splits that the grid decides.
    /// Gives up, leaving the sum unusable, once it holds more than `most_nodes`.
    pub(super) fn add<S: Copy>(
        &mut self,
        grid: &Grid,
        tree: &Tree,
        start: S,
        most_nodes: usize,
        visit: impl Fn(S) -> Visit<S>,
    ) -> bool {
        let root = self.nodes.len() as u32;
        self.nodes.push(Node { column: 0, entry: Entry::From(0), parent: root, children: 0, best: 0.0 });
        let mut pending = vec![(root, start, grid.whole())];
        while let Some((at, state, region)) = pending.pop() {
            match visit(state) {
                _ if self.nodes.len() > most_nodes => return false,
                Visit::Leaf(value) => self.nodes[at as usize].best = value,
                Visit::Next(next) => pending.push((at, next, region)),
                Visit::Split(split, states) => match self.sides(grid, tree, split, &region) {
                    Err(side) => pending.push((at, states[side], region)),
                    Ok(sides) => {
                        let (column, children) = (tree.nodes()[split].column(), self.nodes.len() as u32);
                        self.nodes[at as usize].children = children;
                        for (side, (entry, mut region)) in
                            sides.into_iter().zip([region.clone(), region]).enumerate()
                        {
                            self.nodes.push(Node {
                                column: column as u32,
                                entry,
                                parent: at,
                                children: 0,
                                best: 0.0,
                            });
                            grid.narrow(&mut region, column, self.test(children + side as u32).1, true);
                            pending.push((children + side as u32, states[side], region));
                        }
                    }
                },
            }
        }
        self.settle(grid, root);
        true
    }

    /// The entries of a split's two children, or the one side that all of the region takes.
    fn sides(
        &mut self,
        grid: &Grid,
        tree: &Tree,
        split: usize,
        region: &Region,
    ) -> std::result::Result<[Entry; 2], usize> {
        let (node, column) = (&tree.nodes()[split], tree.nodes()[split].column());
        let values = grid.values(column);
        if grid.is_ordered(column) {
            let cut = values.partition_point(|&value| tree.goes_left(node, value)) as u32;
            return match [Condition::Below(cut), Condition::From(cut)]
                .map(|side| grid.meets(region, column, side))
            {
                [true, true] => Ok([Entry::Below(cut), Entry::From(cut)]),
                [left, _] => Err(usize::from(!left)),
            };
        }
        let open = Condition::Within(grid.words(region, column));
        let sets = [true, false].map(|left| {
            set_of(values.len(), |at| open.holds(at as u32) && tree.goes_left(node, values[at]) == left)
        });
        if let Some(empty) = sets.iter().position(|set| set.iter().all(|&word| word == 0)) {
            return Err(1 - empty);
        }
        Ok(sets.map(|set| {
            self.sets.extend(&set);
            Entry::Within((self.sets.len() - set.len()) as u32, set.len() as u32)
        }))
    }

    /// Fills in the bounds of the last tree, and folds it away if it needs no column or only one.
    fn settle(&mut self, grid: &Grid, root: u32) {
        let (mut first, mut is_joint) = (None, false);
        for at in (root as usize..self.nodes.len()).rev() {
            let children = self.nodes[at].children as usize;
            if children == 0 {
                continue;
            }
            let (left, right) = (self.nodes[children], self.nodes[children + 1]);
            self.nodes[at].best = left.best.max(right.best);
            if left.children == 0 && right.children == 0 && left.best == right.best {
                self.nodes[at].children = 0;
            } else {
                is_joint |= *first.get_or_insert(left.column as usize) != left.column as usize;
            }
        }
        match first {
            _ if is_joint => return self.roots.push(root),
            None => self.constant += self.node(root).best,
            Some(column) => {
                let mut point = vec![0; grid.n_columns()];
                self.curves[column].resize(grid.values(column).len(), 0.0);
                for position in 0..grid.values(column).len() {
                    point[column] = position as u32;
                    self.curves[column][position] += self.tree_at(root, &point);
                }
            }
        }
        self.nodes.truncate(root as usize);
    }
}
