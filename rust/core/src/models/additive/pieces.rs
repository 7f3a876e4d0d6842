//! How one axis of a term is divided into pieces, and the moves that make them fewer.

use std::ops::Range;

use super::axis::Axis;

/// A linear constraint on the values at an axis's nodes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Move {
    /// The node lies on the line between its neighbours.
    Straighten(usize),
    /// The two nodes have one value.
    Tie(usize, usize),
    /// Missing values get the column's average effect.
    Average,
}

/// A straight piece from the node `low` to the node `high`. It is constant if they are the same.
pub struct Piece {
    pub low: usize,
    pub high: usize,
    pub bins: Range<usize>,
    /// Whether the term jumps where the piece starts.
    pub follows_jump: bool,
}

#[derive(Clone)]
pub struct Partition<'b> {
    pub axis: &'b Axis<'b>,
    masses: &'b [f64],
    /// The nodes that are left, ascending, without that of missing values.
    pub kept: Vec<usize>,
    /// For each node of a sloped axis, whether the term is constant up to the next kept one.
    is_flat: Vec<bool>,
    /// For each node of any other axis, the kept node whose value it has.
    pub leaders: Vec<usize>,
    /// The node of missing values, while it has a value of its own.
    pub missing: Option<usize>,
}

impl<'b> Partition<'b> {
    pub fn new(axis: &'b Axis<'b>, masses: &'b [f64]) -> Self {
        let (n_nodes, missing) = (axis.n_nodes, axis.missing_node());
        let kept = (0..missing.unwrap_or(n_nodes)).collect();
        Self { axis, masses, kept, is_flat: vec![false; n_nodes], leaders: (0..n_nodes).collect(), missing }
    }

    /// The nodes whose values determine all others.
    pub fn free_nodes(&self) -> Vec<usize> {
        self.kept.iter().copied().chain(self.missing).collect()
    }

    fn n_pieces(&self) -> usize {
        if self.axis.is_sloped { self.pieces().len() } else { self.kept.len() }
    }

    pub fn n_rows(&self) -> usize {
        self.n_pieces() + usize::from(self.axis.missing_node().is_some())
    }

    pub fn is_constant(&self) -> bool {
        self.missing.is_none() && self.kept[..self.kept.len() - 1].iter().all(|&node| self.is_flat[node])
    }

    /// The pieces of an ordered axis. Between neighbouring values of a discrete column the term jumps,
    /// unless a slope adjoins them.
    pub fn pieces(&self) -> Vec<Piece> {
        let (kept, last, axis) = (&self.kept, self.kept.len() - 1, self.axis);
        let length = |s: usize| axis.knots[kept[s + 1]] - axis.knots[kept[s]];
        let is_flat = |s: usize| s < last && self.is_flat[kept[s]];
        let is_gap = |s: usize| !axis.is_sloped || length(s) <= usize::from(axis.grid.is_discrete);
        let has_no_slope = |s: usize| s >= last || is_flat(s) || is_gap(s);
        let is_jump = |s: usize| {
            let is_step = || is_gap(s) && has_no_slope(s.wrapping_sub(1)) && has_no_slope(s + 1);
            s < last && !is_flat(s) && (length(s) == 0 || is_step())
        };
        let is_slope = |s: usize| s < last && !is_flat(s) && !is_jump(s);
        let mut pieces: Vec<Piece> = Vec::new();
        for s in 0..=last {
            let before = s.wrapping_sub(1);
            let is_covered = is_flat(before) || (is_slope(before) && (s == last || length(s) == 0));
            if is_slope(s) || !is_covered {
                let (low, start) = (kept[s], axis.knots[kept[s]]);
                pieces.last_mut().into_iter().for_each(|piece| piece.bins.end = start);
                let (high, bins) = (kept[s + usize::from(is_slope(s))], start..axis.grid.missing_bin());
                pieces.push(Piece { low, high, bins, follows_jump: is_jump(before) });
            }
        }
        pieces
    }

    /// The moves that take away a node. If some piece has fewer than `least_rows`, they are only those
    /// that enlarge it, and the flag is set.
    pub fn moves(&self, least_rows: f64) -> (Vec<Move>, bool) {
        let (kept, axis, grid) = (&self.kept, self.axis, self.axis.grid);
        if self.missing.is_some() && grid.weights[grid.missing_bin()] < least_rows {
            return (vec![Move::Average], true);
        }
        let mut moves: Vec<Move> = match kept[..] {
            _ if !grid.is_ordered() => {
                (0..kept.len()).flat_map(|b| (0..b).map(move |a| Move::Tie(kept[a], kept[b]))).collect()
            }
            [_, ref inner @ .., _] if axis.is_sloped && !inner.is_empty() => {
                inner.iter().map(|&node| Move::Straighten(node)).collect()
            }
            _ => self.flattenings(),
        };
        let thin_nodes = self.thinnest(least_rows);
        if let Some(nodes) = &thin_nodes {
            let enlarges = |step: &Move| match *step {
                Move::Straighten(node) => nodes.contains(&node),
                Move::Tie(a, b) => nodes.contains(&a) || nodes.contains(&b),
                Move::Average => false,
            };
            moves.retain(enlarges);
            if moves.is_empty() {
                // The last value of a discrete column can join the one before it.
                moves.extend(self.flattenings().pop());
                moves.extend(
                    kept.get(1..kept.len() - 1).and_then(<[_]>::last).map(|&node| Move::Straighten(node)),
                );
            }
        }
        moves.extend(self.missing.filter(|_| thin_nodes.is_none()).map(|_| Move::Average));
        (moves, thin_nodes.is_some())
    }

    /// The nodes at the ends of the piece with the fewest rows, if those are too few.
    fn thinnest(&self, least_rows: f64) -> Option<Range<usize>> {
        let (axis, grid) = (self.axis, self.axis.grid);
        let pieces: Vec<(f64, Range<usize>)> = if axis.is_sloped {
            let nodes = |bins: &Range<usize>| {
                axis.knots.partition_point(|&knot| knot < bins.start)
                    ..axis.knots.partition_point(|&knot| knot <= bins.end)
            };
            self.pieces()
                .iter()
                .map(|piece| (grid.weight_of(piece.bins.clone()), nodes(&piece.bins)))
                .collect()
        } else {
            let (mut weights, total) = (vec![0.0; axis.n_nodes], grid.weights.iter().sum::<f64>());
            self.leaders.iter().zip(self.masses).for_each(|(&leader, mass)| weights[leader] += total * mass);
            self.kept.iter().map(|&node| (weights[node], node..node + 1)).collect()
        };
        let is_divided = pieces.len() > 1;
        let (weight, nodes) = pieces.into_iter().min_by(|a, b| (a.0 as f32).total_cmp(&(b.0 as f32)))?;
        (is_divided && weight < least_rows).then_some(nodes)
    }

    /// For each segment of an ordered axis that is not yet flat, the move that makes it so.
    pub fn flattenings(&self) -> Vec<Move> {
        let open = self.kept.windows(2).filter(|ends| self.axis.grid.is_ordered() && !self.is_flat[ends[0]]);
        open.map(|ends| self.flattening(ends[0], ends[1])).collect()
    }

    pub fn flattening(&self, low: usize, high: usize) -> Move {
        if self.axis.knots[low] == self.axis.knots[high] {
            Move::Straighten(low)
        } else {
            Move::Tie(low, high)
        }
    }

    pub fn is_flat(&self, node: usize) -> bool {
        self.is_flat[node]
    }

    /// The nodes and factors of a sum that the move holds at 0.
    pub fn constraint(&self, step: Move) -> Vec<(usize, f64)> {
        match step {
            Move::Straighten(node) => {
                let at = self.kept.partition_point(|&other| other < node);
                let (low, high) = (self.kept[at - 1], self.kept[at + 1]);
                let fraction = self.axis.fraction(low, high, self.axis.position(node));
                vec![(low, 1.0 - fraction), (node, -1.0), (high, fraction)]
            }
            Move::Tie(a, b) => vec![(a, 1.0), (b, -1.0)],
            Move::Average => self.mean().into_iter().chain([(self.axis.n_nodes - 1, -1.0)]).collect(),
        }
    }

    /// The nodes and factors of the mean over the training rows.
    pub fn mean(&self) -> Vec<(usize, f64)> {
        self.masses.iter().copied().enumerate().collect()
    }

    pub fn apply(&mut self, step: Move) {
        match step {
            Move::Straighten(node) => {
                let at = self.kept.partition_point(|&other| other < node);
                self.is_flat[self.kept[at - 1]] |= self.is_flat[node];
                self.kept.remove(at);
            }
            Move::Tie(low, _) if self.axis.is_sloped => self.is_flat[low] = true,
            Move::Tie(a, b) => {
                self.leaders.iter_mut().filter(|leader| **leader == b).for_each(|leader| *leader = a);
                self.kept.retain(|&node| node != b);
            }
            Move::Average => self.missing = None,
        }
    }
}
