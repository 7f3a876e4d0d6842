//! An order of elimination that keeps a Cholesky factor sparse, by rounds of multiple minimum degree.

use crate::Result;
use crate::data::Buckets;
use crate::runtime::{Context, ensure_memory};

/// Dense kernels are about this factor squared quicker for each cell than sparse ones.
const DENSE_ADVANTAGE: usize = 8;

/// All nodes in their order, and for each of the first ones its neighbours when it is eliminated. The
/// nodes after those are so closely joined that they are best factored as a dense matrix.
///
/// The first round takes nodes in their own order, so that those of the largest grouping can go at once.
pub fn eliminate(mut graph: Buckets, context: &Context) -> Result<(Vec<u32>, Buckets)> {
    let n_nodes = graph.spans().len();
    let (mut order, mut fill) = (Vec::with_capacity(n_nodes), Buckets::new(0, std::iter::empty()));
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
                fill.items.extend(graph.of(place));
                fill.close_bucket();
                n_added += (degree(place) as f64).powi(2);
            }
        }
        let n_edges = (graph.items.len() as f64 + n_added).min((remaining.len() as f64).powi(2));
        ensure_memory(12.0 * n_edges, "the links between the levels of crossed groups")?;
        graph = without(&graph, &is_gone, &places, context)?;
        remaining.retain(|&node| !is_gone[places[node as usize] as usize]);
        (0..).zip(&remaining).for_each(|(place, &node)| places[node as usize] = place);
    }
    order.extend(remaining);
    Ok((order, fill))
}

/// The graph in which the neighbours of each node that `is_gone` are joined. No two of those are neighbours.
fn without(graph: &Buckets, is_gone: &[bool], places: &[u32], context: &Context) -> Result<Buckets> {
    let (mut smaller, mut last_owner) =
        (Buckets::new(0, std::iter::empty()), vec![usize::MAX; is_gone.len()]);
    for owner in (0..is_gone.len()).filter(|&place| !is_gone[place]) {
        context.check()?;
        last_owner[owner] = owner;
        for node in graph.of(owner) {
            let place = places[*node as usize] as usize;
            for &reached in if is_gone[place] { graph.of(place) } else { std::slice::from_ref(node) } {
                if std::mem::replace(&mut last_owner[places[reached as usize] as usize], owner) != owner {
                    smaller.items.push(reached);
                }
            }
        }
        smaller.close_bucket();
    }
    Ok(smaller)
}
