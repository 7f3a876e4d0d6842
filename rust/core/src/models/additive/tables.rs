//! From the pieces of a term to its table in the predictor.

use super::grid::Grid;
use super::pieces::Partition;
use super::simplify::ShortTerm;
use super::target::Target;
use crate::data::bins::Edges;
use crate::predictor::additive::Term;
use crate::runtime::simd::{dot, sum_pairs};

/// The bins of one column in a table.
struct Bins {
    edges: Edges,
    /// For each bin, the nodes at its two ends and the distance between them. None for the average effect.
    ends: Vec<Option<(usize, usize, f64)>>,
    /// For each bin of the column's grid, the bin in which its rows are counted.
    of_grid: Vec<usize>,
}

impl Bins {
    /// One bin for all values, or one for each label without order.
    fn plain(grid: &Grid) -> Self {
        if !grid.is_ordered() {
            let n_bins = grid.weights.len();
            return Self {
                edges: grid.edges.clone(),
                ends: vec![None; n_bins],
                of_grid: (0..n_bins).collect(),
            };
        }
        let of_grid = (0..grid.weights.len()).map(|bin| usize::from(bin == grid.missing_bin())).collect();
        Self { edges: Edges::Thresholds(Vec::new()), ends: vec![None; 2], of_grid }
    }

    /// A piece with a slope that is the first or the last gets a level bin beyond it, in which no row counts.
    fn new(side: &Partition) -> Self {
        let (axis, grid) = (side.axis, side.axis.grid);
        let (mut bins, constant) = (Self::plain(grid), |node: usize| Some((node, node, 1.0)));
        let Edges::Thresholds(cuts) = &grid.edges else {
            for bin in (0..grid.weights.len()).filter(|&bin| grid.weights[bin] > 0.0) {
                bins.ends[bin] = constant(side.leaders[axis.nodes[bin] as usize]);
            }
            return bins;
        };
        let (pieces, mut thresholds) = (side.pieces(), Vec::new());
        bins.ends.clear();
        for (k, piece) in pieces.iter().enumerate() {
            let (start, end) = (axis.position(piece.low), axis.position(piece.high));
            let is_sloped = end > start;
            if k == 0 && is_sloped {
                bins.ends.push(constant(piece.low));
            }
            if !bins.ends.is_empty() {
                thresholds.push(if piece.follows_jump && !is_sloped {
                    cuts[piece.bins.start - 1]
                } else {
                    start
                });
            }
            bins.of_grid[piece.bins.clone()].fill(bins.ends.len());
            // A slope ends exactly at the constant that follows it.
            let continues = k > 0 && !piece.follows_jump && pieces[k - 1].low == pieces[k - 1].high;
            let low = if continues { pieces[k - 1].low } else { piece.low };
            bins.ends.push(if is_sloped { Some((low, piece.high, end - start)) } else { constant(low) });
            if k + 1 == pieces.len() && is_sloped {
                thresholds.push(end);
                bins.ends.push(constant(piece.high));
            }
        }
        bins.of_grid[grid.missing_bin()] = bins.ends.len();
        bins.ends.push(side.missing.and_then(constant));
        Self { edges: Edges::Thresholds(thresholds), ..bins }
    }
}

/// The table of some columns, in the user's units and without a band. `short` is None if they have no effect.
/// The term's mean over the training rows moves to `intercepts`.
pub fn table(
    grids: &[&Grid],
    short: Option<&ShortTerm>,
    target: &Target,
    n_observations: f64,
    intercepts: &mut [f64],
) -> Term {
    let short = short.filter(|term| !term.is_null());
    let sides: Vec<Bins> = match short {
        Some(term) => term.sides.iter().map(Bins::new).collect(),
        None => grids.iter().map(|grid| Bins::plain(grid)).collect(),
    };
    let (n_cells, n_scores) = (sides.iter().map(|side| side.ends.len()).product(), intercepts.len());
    let (mut weights, unit) = (vec![0.0; n_cells], n_observations / target.n_observations());
    for (row, weight) in target.weights.iter().enumerate() {
        let bins = sides
            .iter()
            .zip(grids)
            .map(|(side, grid)| (side.ends.len(), side.of_grid[grid.codes[row] as usize]));
        weights[bins.fold(0, |cell, (n_bins, bin)| cell * n_bins + bin)] += unit * weight;
    }
    let mut term = Term {
        columns: grids.iter().map(|grid| grid.index).collect(),
        edges: sides.iter().map(|side| side.edges.clone()).collect(),
        values: vec![0.0; n_scores * n_cells],
        slopes: Vec::new(),
        band: None,
        biases: Vec::new(),
        std_errors: Vec::new(),
        weights,
        importance: None,
        at_new_label: vec![0.0; n_scores],
    };
    let Some(short) = short else { return term };

    let (basis, scale) = (short.basis, target.units.score_factor);
    let shares = Vec::from_iter(basis.sums(target.weights).iter().map(|sum| sum / target.n_observations()));
    let mut slopes = vec![0.0; [1, 3][sides.len() - 1] * n_scores * n_cells];
    for (score, intercept) in intercepts.iter_mut().enumerate() {
        // Only the differences between classes matter, so the classes are shown about their mean.
        let common = |at: usize| match n_scores {
            1 => 0.0,
            _ => (0..n_scores).map(|other| short.values(other)[at]).sum::<f64>() / n_scores as f64,
        };
        let mut nodes =
            Vec::from_iter((0..basis.size).map(|at| scale * (short.values(score)[at] - common(at))));
        let mean = dot(&nodes, &shares);
        nodes.iter_mut().for_each(|value| *value -= mean);
        *intercept += mean;
        term.at_new_label[score] = if sides.len() == 1 { 0.0 } else { -mean };
        let mut effects = vec![0.0; target.n_rows()];
        basis.add_scores(&nodes, 0..target.n_rows(), &mut effects);
        let size = sum_pairs(&effects, target.weights, |effect, weight| weight * effect.abs());
        *term.importance.get_or_insert(0.0) += size / (n_scores as f64 * target.n_observations());
        for at in 1..if short.direction == 0.0 { 0 } else { basis.axes[0].knots.len() } {
            // The constraints keep the direction up to rounding, and the promise is exact.
            if short.direction * (nodes[at] - nodes[at - 1]) < 0.0 {
                nodes[at] = nodes[at - 1];
            }
        }
        for cell in 0..n_cells {
            let (value, own) = match &sides[..] {
                [first, second] => {
                    let ends =
                        first.ends[cell / second.ends.len()].zip(second.ends[cell % second.ends.len()]);
                    let at = |a: usize, b: usize| nodes[a * basis.axes[1].n_nodes + b];
                    ends.map_or((-mean, [0.0; 3]), |((a, c, down), (b, d, across))| {
                        let twist = ((at(c, d) - at(c, b)) - (at(a, d) - at(a, b))) / down / across;
                        (at(a, b), [(at(c, b) - at(a, b)) / down, (at(a, d) - at(a, b)) / across, twist])
                    })
                }
                _ => sides[0].ends[cell].map_or((0.0, [0.0; 3]), |(low, high, width)| {
                    (nodes[low], [slope(nodes[low], nodes[high], width), 0.0, 0.0])
                }),
            };
            term.values[score * n_cells + cell] = value;
            slopes[score * n_cells + cell..]
                .iter_mut()
                .step_by(n_scores * n_cells)
                .zip(own)
                .for_each(|(to, own)| *to = own);
        }
    }
    if slopes.iter().any(|&slope| slope != 0.0) {
        term.slopes = slopes;
    }
    term
}

/// The slope from `start` towards `end` that does not pass it through rounding.
fn slope(start: f64, end: f64, width: f64) -> f64 {
    let (mut slope, mut margin) = ((end - start) / width, f64::EPSILON);
    while (start + slope * width - end) * slope.signum() > 0.0 && margin < 2.0 {
        (slope, margin) = (slope * (1.0 - margin), 2.0 * margin);
    }
    slope
}
