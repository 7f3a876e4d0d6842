//! The nodes of one column in a term. A term has a coefficient at each node, or each pair of nodes.

use super::grid::Grid;

#[derive(Clone)]
pub struct Axis<'a> {
    pub grid: &'a Grid<'a>,
    /// For an ordered column, the bin at whose position each node lies. Two nodes at one bin make a jump.
    /// The node of missing values follows these.
    pub knots: Vec<usize>,
    /// Whether the term is straight between nodes. Otherwise it is constant from one to the next.
    pub is_sloped: bool,
    /// For each bin, its node or the node before it.
    pub nodes: Vec<u32>,
    pub n_nodes: usize,
}

impl<'a> Axis<'a> {
    /// Up to `most` nodes, and two for the tails. Labels without order share the last node beyond that, from the rarest on.
    pub fn new(grid: &'a Grid<'a>, most: usize, least_rows: f64) -> Self {
        let last = grid.positions.len().saturating_sub(1);
        if grid.has_labels || last == 0 {
            return Self::stepwise(grid, most, least_rows);
        }
        if grid.is_discrete && last < most {
            return Self::ordered(grid, (0..=last).collect(), true);
        }
        let mut knots = grid.first_cuts(most - 1, least_rows);
        knots.retain(|&knot| knot < last);
        knots.push(last);
        Self::ordered(grid, Self::with_tail_knots(grid, knots, least_rows), true)
    }

    /// Adds a knot near each end of the range, so that a few extreme rows do not tilt a long piece.
    fn with_tail_knots(grid: &Grid, mut knots: Vec<usize>, least_rows: f64) -> Vec<usize> {
        let last = knots[knots.len() - 1];
        for end in [0, grid.missing_bin()] {
            let is_near = |bin: &&usize| {
                (least_rows..2.5 * least_rows).contains(&grid.weight_of(end.min(**bin)..end.max(**bin)))
            };
            if !knots.iter().any(|knot| is_near(&knot)) {
                knots.extend(grid.cut_order.iter().filter(|&&bin| bin < last).find(is_near));
            }
        }
        knots.sort_unstable();
        knots.dedup();
        knots
    }

    pub fn stepwise(grid: &'a Grid<'a>, most: usize, least_rows: f64) -> Self {
        if grid.is_ordered() {
            let least_rows = if grid.is_discrete && grid.missing_bin() <= most { 0.0 } else { least_rows };
            return Self::ordered(grid, grid.first_cuts(most, least_rows), false);
        }
        let mut seen = Vec::from_iter((0..grid.weights.len()).filter(|&bin| grid.weights[bin] > 0.0));
        if seen.len() > most {
            seen.sort_by(|&a, &b| (grid.weights[b] as f32).total_cmp(&(grid.weights[a] as f32)));
        }
        let mut nodes = vec![0; grid.weights.len()];
        seen.iter().enumerate().for_each(|(rank, &bin)| nodes[bin] = rank.min(most - 1) as u32);
        Self::of_groups(grid, nodes)
    }

    /// `nodes` numbers groups of labels from 0 on.
    pub fn of_groups(grid: &'a Grid<'a>, nodes: Vec<u32>) -> Self {
        let n_nodes = nodes.iter().max().map_or(1, |&last| last as usize + 1);
        Self { grid, knots: Vec::new(), is_sloped: false, nodes, n_nodes }
    }

    pub fn ordered(grid: &'a Grid<'a>, knots: Vec<usize>, is_sloped: bool) -> Self {
        let n_nodes = knots.len() + usize::from(grid.has_missing());
        let node = |bin: usize| knots.partition_point(|&knot| knot <= bin) as u32 - 1;
        let nodes = (0..grid.missing_bin()).map(node).chain([n_nodes as u32 - 1]).collect();
        Self { grid, knots, is_sloped, nodes, n_nodes }
    }

    /// That of an ordered column. Among labels without order, a missing value is one more label.
    pub fn missing_node(&self) -> Option<usize> {
        (self.grid.is_ordered() && self.grid.has_missing()).then_some(self.knots.len())
    }

    pub fn position(&self, node: usize) -> f64 {
        self.grid.positions[self.knots[node]]
    }

    /// How far `value` lies from the node `low` to the node `high`.
    pub fn fraction(&self, low: usize, high: usize, value: f64) -> f64 {
        let width = self.position(high) - self.position(low);
        if width > 0.0 { (value - self.position(low)) / width } else { 0.0 }
    }

    /// For a value in `bin` of a sloped axis: a node, and how far the value lies towards the next.
    #[inline]
    pub fn locate(&self, bin: usize, value: f64) -> (usize, f64) {
        match self.nodes[bin] as usize {
            node if node + 1 < self.knots.len() && !value.is_nan() => {
                (node, self.fraction(node, node + 1, value))
            }
            node => (node - 1, 1.0),
        }
    }

    /// The two nodes around the middle of a bin, and their shares in its value.
    pub fn shares(&self, bin: usize) -> [(usize, f64); 2] {
        if !self.is_sloped || bin == self.grid.missing_bin() {
            return [(self.nodes[bin] as usize, 1.0), (0, 0.0)];
        }
        let (node, fraction) = self.locate(bin, self.grid.centre(bin));
        [(node, 1.0 - fraction), (node + 1, fraction)]
    }

    /// For each row, a node and, if the axis is sloped, how far the row lies towards the next.
    pub fn rows(&self) -> (Vec<u32>, Option<Vec<f64>>) {
        let codes = self.grid.codes.iter().map(|&code| code as usize);
        if !self.is_sloped {
            return (codes.map(|bin| self.nodes[bin]).collect(), None);
        }
        let cells = self.grid.column.values();
        let located = codes.zip(cells.iter()).map(|(bin, &cell)| self.locate(bin, cell));
        let (nodes, fractions) = located.map(|(node, fraction)| (node as u32, fraction)).unzip();
        (nodes, Some(fractions))
    }
}
