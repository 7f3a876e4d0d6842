//! A score on a grid: a constant, a curve for each column, and the trees that join several columns.

use super::grid::{Condition, Grid};

/// How a node is entered from its parent.
#[derive(Debug, Clone, Copy)]
pub(super) enum Entry {
    Below(u32),
    From(u32),
    /// The start and length, in `Sum::sets`, of the positions that pass every test so far in the
    /// column. Spans that meet in pairs all meet, but sets need not, hence the whole path.
    Within(u32, u32),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    pub column: u32,
    pub entry: Entry,
    /// A root is its own parent.
    pub parent: u32,
    /// The first of two neighbouring children; 0 in a leaf.
    pub children: u32,
    /// The highest leaf below.
    pub best: f64,
}

#[derive(Debug, Default)]
pub(super) struct Sum {
    pub constant: f64,
    /// By column and position; empty for a column that no term uses alone.
    pub curves: Vec<Vec<f64>>,
    pub roots: Vec<u32>,
    pub nodes: Vec<Node>,
    pub sets: Vec<u64>,
}

/// Where to cut a region in two.
pub(super) type Branch<'a> = (usize, Condition<'a>);

impl Sum {
    #[inline]
    pub fn node(&self, at: u32) -> &Node {
        &self.nodes[at as usize]
    }

    #[inline]
    pub fn test(&self, at: u32) -> Branch<'_> {
        let node = self.node(at);
        let condition = match node.entry {
            Entry::Below(cut) => Condition::Below(cut),
            Entry::From(cut) => Condition::From(cut),
            Entry::Within(start, length) => {
                Condition::Within(&self.sets[start as usize..][..length as usize])
            }
        };
        (node.column as usize, condition)
    }

    #[inline]
    pub fn passes(&self, at: u32, point: &[u32]) -> bool {
        let (column, condition) = self.test(at);
        condition.holds(point[column])
    }

    /// A node and its ancestors, without the root.
    #[inline]
    pub fn path(&self, from: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(from), |&at| Some(self.node(at).parent))
            .take_while(|&at| self.node(at).parent != at)
    }

    #[inline]
    pub fn curve(&self, column: usize, position: u32) -> f64 {
        self.curves[column].get(position as usize).copied().unwrap_or(0.0)
    }

    #[inline]
    pub fn tree_at(&self, root: u32, point: &[u32]) -> f64 {
        let mut node = self.node(root);
        while node.children != 0 {
            node = self.node(node.children + u32::from(!self.passes(node.children, point)));
        }
        node.best
    }

    pub fn at(&self, point: &[u32]) -> f64 {
        let curves: f64 =
            point.iter().enumerate().map(|(column, &position)| self.curve(column, position)).sum();
        self.constant + curves + self.roots.iter().map(|&root| self.tree_at(root, point)).sum::<f64>()
    }

    /// The highest leaf that the region reaches. `enter` carries a total down each path, and may
    /// bar a node; it must leave some leaf open.
    #[inline]
    pub fn best_leaf(
        &self,
        root: u32,
        (grid, region): (&Grid, &[u64]),
        stack: &mut Vec<(u32, f64)>,
        enter: impl Fn(u32, f64) -> Option<f64>,
    ) -> u32 {
        let (mut leaf, mut highest) = (root, f64::NEG_INFINITY);
        stack.push((root, 0.0));
        while let Some((at, total)) = stack.pop() {
            let node = self.node(at);
            if node.best <= highest {
                continue;
            }
            if node.children == 0 {
                (leaf, highest) = (at, node.best);
                continue;
            }
            let lower = u32::from(self.node(node.children).best >= self.node(node.children + 1).best);
            for child in [node.children + lower, node.children + 1 - lower] {
                let (column, condition) = self.test(child);
                if grid.meets(region, column, condition)
                    && let Some(total) = enter(child, total)
                {
                    stack.push((child, total));
                }
            }
        }
        leaf
    }
}

/// Adds up, by column, how far terms fall short of their bounds at a point, to branch where most is at stake.
pub(super) struct Shortfalls<'a> {
    /// The total, and the largest one with its test.
    by_column: Vec<(f64, f64, Option<Condition<'a>>)>,
}

impl<'a> Shortfalls<'a> {
    pub fn new(n_columns: usize) -> Self {
        Self { by_column: vec![(0.0, 0.0, None); n_columns] }
    }

    pub fn add(&mut self, shortfall: f64, (column, condition): Branch<'a>) {
        let (total, largest, test) = &mut self.by_column[column];
        *total += shortfall;
        if shortfall > *largest {
            (*largest, *test) = (shortfall, Some(condition));
        }
    }

    /// Returns the tree's value at the point, and blames the first test on the way to `leaf` that it fails.
    #[inline]
    pub fn add_tree(&mut self, sum: &'a Sum, root: u32, leaf: u32, point: &[u32]) -> f64 {
        let value = sum.tree_at(root, point);
        if value < sum.node(leaf).best
            && let Some(failed) = sum.path(leaf).filter(|&at| !sum.passes(at, point)).last()
        {
            self.add(sum.node(leaf).best - value, sum.test(failed));
        }
        value
    }

    pub fn branch(self) -> Option<Branch<'a>> {
        let (column, &(.., test)) =
            self.by_column.iter().enumerate().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        Some((column, test?))
    }
}
