//! What a search reads: rows merged into points, and each point's rank along each axis.

use rand::RngExt;

use super::Params;
use super::measure::{Cost, Measure};
use super::splits::Coded;
use crate::data::{Buckets, Sample};
use crate::runtime::{Context, generator};
use crate::solve::splits::task::has_whole_weights;
use crate::{Result, ensure};

/// Keeps every sum of slacks far from overflow.
const MOST_POINTS: usize = 1 << 24;
/// What a [`Problem`] holds for each point, beside its ranks.
pub const BYTES_PER_POINT: usize = 80;

/// The size of each point and the least size of a leaf, if there is one.
pub type SizeLimit<'a> = Option<(&'a [f64], f64)>;

/// One order of one column. A split sends the points below some rank to the left.
pub struct Axis {
    pub column: usize,
    pub ranks: Vec<u32>,
}

impl Axis {
    /// Puts the commoner end last, where the sorted lists leave it out.
    fn new(column: usize, mut ranks: Vec<u32>) -> Self {
        let (low, high) =
            ranks.iter().fold((u32::MAX, 0), |(low, high), &rank| (rank.min(low), rank.max(high)));
        let count = |end: u32| ranks.iter().filter(|&&rank| rank == end).count();
        if count(low) > count(high) {
            ranks.iter_mut().for_each(|rank| *rank = high - *rank);
        }
        Self { column, ranks }
    }
}

pub struct Problem<M> {
    pub measure: M,
    pub penalty: Cost,
    /// The least size of a leaf, if there is one.
    pub least_size: Option<f64>,
    pub axes: Vec<Axis>,
    pub point_of_row: Vec<u32>,
    /// The rest is for each point. One of its rows.
    pub examples: Vec<u32>,
    pub sizes: Vec<f64>,
    pub slacks: Vec<Cost>,
    /// These add up to a loss that no tree avoids.
    pub floors: Vec<Cost>,
    /// Random numbers, whose sum names a set of points. Two of a billion sets share a name with a
    /// chance below 10⁻²⁰.
    pub keys: Vec<u128>,
}

/// The rows in groups that no split can separate, and in points within those.
pub struct Merged {
    point_of_row: Vec<u32>,
    examples: Vec<u32>,
    group_of_row: Vec<u32>,
}

impl Merged {
    pub fn new<M: Measure>(sample: Sample, columns: &[Coded], context: &Context) -> Result<Self> {
        let n_rows = sample.n_rows();
        let (mut group_of_row, mut n_groups) = (vec![0; n_rows], 1);
        for coded in columns {
            context.check()?;
            n_groups = refine(&mut group_of_row, n_groups, &coded.codes);
        }
        let mut point_of_row = group_of_row.clone();
        let kinds: Vec<u32> = sample.target.iter().map(|&y| M::kind(y)).collect();
        let n_points = refine(&mut point_of_row, n_groups, &kinds);
        ensure!(
            n_points <= MOST_POINTS,
            "X has {n_points} different rows, and an optimal tree can take {MOST_POINTS}. Fit to a sample."
        );
        let mut examples = vec![0; n_points];
        point_of_row.iter().zip(0..).for_each(|(&point, row)| examples[point as usize] = row);
        Ok(Self { point_of_row, examples, group_of_row })
    }

    pub fn n_points(&self) -> usize {
        self.examples.len()
    }
}

/// Splits each group by its rows' codes, and returns the new number of groups.
fn refine(groups: &mut [u32], n_groups: usize, codes: &[u32]) -> usize {
    if n_groups == groups.len() {
        return n_groups;
    }
    let (mut latest, mut count) = (vec![(u32::MAX, 0); n_groups], 0);
    for row in sorted_by(codes) {
        let (group, code) = (&mut groups[row as usize], codes[row as usize]);
        let latest = &mut latest[*group as usize];
        if latest.0 != code {
            *latest = (code, count);
            count += 1;
        }
        *group = latest.1;
    }
    count as usize
}

/// The positions of `ranks`, in the order of their values.
pub fn sorted_by(ranks: &[u32]) -> Vec<u32> {
    let n_ranks = ranks.iter().max().map_or(0, |&last| last as usize + 1);
    Buckets::new(n_ranks, ranks.iter().copied().zip(0..)).items
}

impl<M: Measure> Problem<M> {
    pub fn new(
        sample: Sample,
        columns: Vec<Coded>,
        merged: Merged,
        params: &Params,
        context: &Context,
    ) -> Result<Self> {
        let n_points = merged.n_points();
        let Merged { point_of_row, examples, group_of_row } = merged;
        let measure = M::new(sample, &point_of_row, n_points);
        let axes = context.map(columns, |Coded { column, codes, orders, .. }| {
            let ranks =
                |order: Vec<u32>| examples.iter().map(|&row| order[codes[row as usize] as usize]).collect();
            Ok(orders.into_iter().map(|order| Axis::new(column, ranks(order))).collect::<Vec<_>>())
        })?;
        let (mut sizes, are_copies) = (vec![0.0; n_points], has_whole_weights(sample));
        for (row, &point) in point_of_row.iter().enumerate() {
            sizes[point as usize] += if are_copies { sample.weights.get(row) } else { 1.0 };
        }
        let groups: Vec<u32> = examples.iter().map(|&row| group_of_row[row as usize]).collect();
        let mut floors = vec![0; n_points];
        for points in sorted_by(&groups).chunk_by(|&a, &b| groups[a as usize] == groups[b as usize]) {
            measure.share_floor(points, &mut floors);
        }
        let mut random = generator(0, 0);
        Ok(Self {
            // A penalty above 1 forbids every split, as 1 does.
            penalty: ((params.leaf_penalty.min(1.0) * measure.scale()).round() as Cost).max(M::LEAST_PENALTY),
            least_size: (params.min_samples_leaf > 1).then_some(params.min_samples_leaf as f64),
            slacks: (0..n_points).map(|point| measure.slack(point)).collect(),
            keys: (0..n_points).map(|_| random.random()).collect(),
            measure,
            axes: axes.into_iter().flatten().collect(),
            point_of_row,
            examples,
            sizes,
            floors,
        })
    }

    pub fn size_limit(&self) -> SizeLimit<'_> {
        self.least_size.map(|least| (&self.sizes[..], least))
    }
}
