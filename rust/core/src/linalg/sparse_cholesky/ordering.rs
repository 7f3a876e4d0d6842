//! An order of elimination that keeps a Cholesky factor sparse, by rounds of multiple minimum degree.

use crate::Result;
use crate::runtime::{Context, ensure_memory};

/// Dense kernels are about this factor squared quicker for each cell than sparse ones.
const DENSE_ADVANTAGE: usize = 8;

/// A list of nodes for each of several owners.
pub struct Lists {
    starts: Vec<usize>,
    nodes: Vec<u32>,
}

impl Lists {
    fn empty() -> Self {
        Self { starts: vec![0], nodes: Vec::new() }
    }

    /// The second of each pair, listed under the first.
    pub fn of_pairs(n_owners: usize, pairs: impl Iterator<Item = [u32; 2]> + Clone) -> Self {
        let mut starts = vec![0; n_owners + 2];
        pairs.clone().for_each(|[owner, _]| starts[owner as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut nodes = vec![0; starts[n_owners + 1]];
        pairs.for_each(|[owner, node]| {
            nodes[starts[owner as usize + 1]] = node;
            starts[owner as usize + 1] += 1;
        });
        starts.pop();
        Self { starts, nodes }
    }

    pub fn of(&self, owner: usize) -> &[u32] {
        &self.nodes[self.starts[owner]..self.starts[owner + 1]]
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn close(&mut self) {
        self.starts.push(self.nodes.len());
    }
}

/// All nodes in their order, and for each of the first ones its neighbours when it is eliminated. The
/// nodes after those are so closely joined that they are best factored as a dense matrix.
///
/// The first round takes nodes in their own order, so that those of the largest grouping can go at once.
pub fn eliminate(mut graph: Lists, context: &Context) -> Result<(Vec<u32>, Lists)> {
    let n_nodes = graph.len();
    let (mut order, mut fill) = (Vec::with_capacity(n_nodes), Lists::empty());
    let mut remaining = Vec::from_iter(0..n_nodes as u32);
    // A node's place in `remaining`, which is that of its list in `graph`.
    let mut places = remaining.clone();
    while !remaining.is_empty() {
        let degree = |place: usize| graph.of(place).len();
        let mut turns = Vec::from_iter(0..remaining.len());
        let median = degree(*turns.select_nth_unstable_by_key(remaining.len() / 2, |&at| degree(at)).1);
        let most = if order.is_empty() { 4 * median + DENSE_ADVANTAGE } else { median };
        match order.is_empty() {
            true => turns.sort_unstable(),
            false if median * DENSE_ADVANTAGE >= remaining.len() => break,
            false => turns.sort_unstable_by_key(|&at| (degree(at), at)),
        }
        let (mut is_gone, mut is_held) = (vec![false; remaining.len()], vec![false; remaining.len()]);
        let mut n_added = 0.0;
        for place in turns {
            if !is_held[place] && degree(place) <= most {
                is_gone[place] = true;
                graph.of(place).iter().for_each(|&node| is_held[places[node as usize] as usize] = true);
                order.push(remaining[place]);
                fill.nodes.extend(graph.of(place));
                fill.close();
                n_added += (degree(place) as f64).powi(2);
            }
        }
        let n_edges = (graph.nodes.len() as f64 + n_added).min((remaining.len() as f64).powi(2));
        ensure_memory(12.0 * n_edges, "the links between the levels of crossed groups")?;
        graph = without(&graph, &is_gone, &places, context)?;
        remaining.retain(|&node| !is_gone[places[node as usize] as usize]);
        (0..).zip(&remaining).for_each(|(place, &node)| places[node as usize] = place);
    }
    order.extend(remaining);
    Ok((order, fill))
}

/// The graph in which the neighbours of each node that `is_gone` are joined. No two of those are neighbours.
fn without(graph: &Lists, is_gone: &[bool], places: &[u32], context: &Context) -> Result<Lists> {
    let (mut smaller, mut last_owner) = (Lists::empty(), vec![usize::MAX; is_gone.len()]);
    for owner in (0..is_gone.len()).filter(|&place| !is_gone[place]) {
        context.check()?;
        last_owner[owner] = owner;
        for node in graph.of(owner) {
            let place = places[*node as usize] as usize;
            for &reached in if is_gone[place] { graph.of(place) } else { std::slice::from_ref(node) } {
                if std::mem::replace(&mut last_owner[places[reached as usize] as usize], owner) != owner {
                    smaller.nodes.push(reached);
                }
            }
        }
        smaller.close();
    }
    Ok(smaller)
}
