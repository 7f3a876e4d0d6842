//! A leaf's best split, and the values of its children.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::BoostingParams;
use super::constraints::Bounds;
use super::histogram::{CumulativeSums, Histogram, Layout, NodeSums};
use super::split::{GumbelNoise, Split, SplitCriterion};
use super::tails::TailSearch;
use crate::Result;
use crate::data::bins::Edges;
use crate::runtime::simd::vectorised;
use crate::runtime::{Context, Generator, generator};
use crate::solve::splits::criterion::beats;

/// Columns that one task scans.
const TASK_COLUMNS: usize = 128;

pub struct Leaf {
    pub group: NodeSums,
    /// Its Newton step.
    pub value: f64,
    /// It follows from the parent's, so a split does not depend on when its leaf is looked at.
    seed: u64,
    depth: usize,
    bounds: Bounds,
    /// The distinct columns of the splits above.
    path: Vec<usize>,
}

#[derive(Clone)]
pub struct Splitter<'a> {
    params: &'a BoostingParams,
    edges: &'a [Edges],
    noise: GumbelNoise,
    random: Generator,
    chance_gain: f64,
    noise_share: f64,
    /// The dense columns in an order that follows from their content. Random draws go by this order.
    order: Vec<usize>,
    columns: Vec<usize>,
    /// Each drawn column in the high half, and the start of its noise in the low half.
    drawn: Vec<u64>,
}

impl<'a> Splitter<'a> {
    pub fn new(params: &'a BoostingParams, edges: &'a [Edges], mut random: Generator) -> Self {
        Self {
            params,
            edges,
            noise: GumbelNoise::new(&mut random),
            random,
            chance_gain: 0.0,
            noise_share: 1.0,
            order: Vec::new(),
            columns: Vec::new(),
            drawn: Vec::new(),
        }
    }

    /// Begins a tree. `chance_gain` is the mean gain of a split that is unrelated to the target.
    pub fn root(&mut self, (histogram, layout): (&Histogram, &Layout), chance_gain: f64) -> Leaf {
        if self.order.is_empty() {
            self.noise_share = layout.tails.as_ref().map_or(1.0, |tails| tails.noise_share());
            let key = |j: usize| association(histogram.column(layout, j), &self.edges[j]);
            let keys =
                Vec::from_iter((0..self.edges.len()).map(|j| if layout.is_dense(j) { key(j) } else { 0.0 }));
            self.order.extend((0..keys.len()).filter(|&j| layout.is_dense(j)));
            self.order.sort_by(|&a, &b| keys[b].total_cmp(&keys[a]));
        }
        let group = histogram.column(layout, self.order[0]).total();
        self.chance_gain = chance_gain;
        let (value, seed) = (self.criterion(Bounds::NONE).value(group.sums), self.next_seed());
        Leaf { group, value, seed, depth: 0, bounds: Bounds::NONE, path: Vec::new() }
    }

    /// That of a tree's root.
    pub fn next_seed(&mut self) -> u64 {
        self.random.random()
    }

    pub fn children(&self, parent: &Leaf, split: &Split) -> [Leaf; 2] {
        let criterion = self.criterion(parent.bounds);
        let values = split.sides.map(|side| {
            let trust = side.count / (side.count + self.params.smoothing);
            trust * criterion.value(side.sums) + (1.0 - trust) * parent.value
        });
        let bounds =
            parent.bounds.divide(self.params.directions[split.column], values[0].midpoint(values[1]));
        let mut path = parent.path.clone();
        if !path.contains(&split.column) {
            path.push(split.column);
        }
        let seeds: [u64; 2] = generator(parent.seed, 1).random();
        [0, 1].map(|side| Leaf {
            seed: seeds[side],
            depth: parent.depth + 1,
            group: split.sides[side],
            bounds: bounds[side],
            // Smoothing can put the two values out of order.
            value: bounds[side].clamp(values[side]),
            path: path.clone(),
        })
    }

    fn criterion(&self, bounds: Bounds) -> SplitCriterion {
        SplitCriterion::new(self.params, self.chance_gain, self.noise_share, bounds)
    }

    pub fn may_split(&self, leaf: &Leaf) -> bool {
        self.params.max_depth.is_none_or(|most| leaf.depth < most)
            && self.criterion(leaf.bounds).may_split(leaf.group)
    }

    pub fn choose(
        &mut self,
        leaf: &Leaf,
        (histogram, layout): (&Histogram, &Layout),
        context: &Context,
    ) -> Result<Option<Split>> {
        if !self.may_split(leaf) {
            return Ok(None);
        }
        let (params, edges, criterion) = (self.params, self.edges, self.criterion(leaf.bounds));
        let mut random = generator(leaf.seed, 0);
        params.interactions.allowed_after(&leaf.path, &self.order, &mut self.columns);
        self.columns.retain(|&column| layout.is_dense(column));
        let n_drawn = (params.column_share * self.columns.len() as f64).ceil().max(1.0) as usize;
        if n_drawn < self.columns.len() {
            self.columns.shuffle(&mut random);
        }
        let among_tails = |column_share: f64| {
            let Some(tails) = &layout.tails else { return Ok(None) };
            let search =
                TailSearch { params, criterion, total: leaf.group, noise: &self.noise, column_share };
            search.best(tails, histogram.tails(layout), &leaf.path, generator(leaf.seed, 2), context)
        };
        let of_tails = among_tails(params.column_share)?;
        // Further columns are drawn only while none has a split.
        for columns in self.columns.chunks(n_drawn) {
            self.drawn.clear();
            self.drawn.extend(
                columns.iter().map(|&column| (column as u64) << 32 | GumbelNoise::draw(&mut random) as u64),
            );
            self.drawn.sort_unstable();
            let (drawn, noise) = (&self.drawn, &self.noise);
            let scan = |places: std::ops::Range<usize>| {
                Ok(vectorised!(|| {
                    let mut best = None;
                    for &key in &drawn[places] {
                        let (column, noise) = ((key >> 32) as usize, noise.from(key as u32 as usize));
                        let cumulative = histogram.column(layout, column);
                        best = better(
                            best,
                            criterion.split(
                                column,
                                &edges[column],
                                params.directions[column],
                                cumulative,
                                noise,
                            ),
                        );
                    }
                    best
                }))
            };
            let found = context.reduce(0..drawn.len(), TASK_COLUMNS, &scan, &better)?;
            if found.is_some() || of_tails.is_some() {
                return Ok(better(found, of_tails));
            }
        }
        if of_tails.is_none() && params.column_share < 1.0 { among_tails(1.0) } else { Ok(of_tails) }
    }
}

/// The sum of a score statistic over a column's thresholds or levels. Single precision hides the
/// order in which rows were summed.
fn association(sums: CumulativeSums, edges: &Edges) -> f32 {
    let mean = sums.total().sums.sum / sums.total().count;
    let statistic = |bin: usize| {
        let group = match edges {
            Edges::Thresholds(_) => sums.through(bin),
            Edges::Levels(_) => sums.within(bin),
        };
        (group.sums.sum - mean * group.count).powi(2) / (group.count + 1.0)
    };
    (0..edges.n_bins()).map(statistic).sum::<f64>() as f32
}

#[inline(always)]
fn better(first: Option<Split>, second: Option<Split>) -> Option<Split> {
    match (first, second) {
        (Some(first), Some(second)) => {
            Some(if beats(second.noisy_gain, first.noisy_gain) { second } else { first })
        }
        (first, second) => first.or(second),
    }
}
