//! The vector kernel of [`tree_shapley`](super::tree_shapley), whose notation it uses.

use pulp::Simd;

use super::edges::{Edge, EdgeList};
use crate::Result;
use crate::predictor::tree::{Node, Test, Tree};
use crate::runtime::{Context, ensure_memory};

const EDGES_BETWEEN_CHECKS: usize = 4096;
/// A tree with no more factors than this keeps them for all rows. A larger one keeps those of one path.
const MOST_KEPT_FACTORS: usize = 1 << 14;
/// A longer set of levels is quicker to look up row by row.
const MOST_WORDS_IN_VECTORS: usize = 4;

type Rows<S, const V: usize> = [<S as Simd>::f64s; V];
type Flags<S, const V: usize> = [<S as Simd>::m64s; V];

/// What an edge's column contributes at one point of the rule, whatever the row. A row that has
/// passed the column's earlier tests is now either passing or failing.
#[derive(Debug, Clone, Copy)]
struct Factors {
    /// 1/f and g of a passing row.
    inverse: f64,
    slope: f64,
    /// The ratio of f to that of the column's earlier edge.
    passing_ratio: f64,
    failing_ratio: f64,
    /// The weighted change in g.
    passing_credit: f64,
    failing_credit: f64,
}

/// Those of the root, which stands for the earlier edge of a column that has none.
const NEUTRAL: Factors = Factors {
    inverse: 1.0,
    slope: 0.0,
    passing_ratio: 1.0,
    failing_ratio: 1.0,
    passing_credit: 0.0,
    failing_credit: 0.0,
};

/// The state of each edge from the root to the current node, by depth, for `V` vectors of rows.
pub struct Path<S: Simd, const V: usize> {
    simd: S,
    n_points: usize,
    n_outputs: usize,
    /// Positions in the list of edges.
    edges: Vec<usize>,
    /// z.
    fractions: Vec<f64>,
    /// s.
    passes: Vec<Flags<S, V>>,
    /// The rows that the edge's split sends left.
    lefts: Vec<Flags<S, V>>,
    /// Where the edge's `factors` start, which are one for each point.
    starts: Vec<usize>,
    factors: Vec<Factors>,
    keeps_factors: bool,
    has_factors: bool,
    /// Πf, for each point.
    products: Vec<Rows<S, V>>,
    /// Σ value·Πf over the finished leaves below, for each output and point.
    sums: Vec<Rows<S, V>>,
}

impl<S: Simd, const V: usize> Path<S, V> {
    pub fn new(simd: S) -> Self {
        let (edges, fractions, passes, lefts, starts, factors, products, sums) = Default::default();
        let (n_points, n_outputs, keeps_factors, has_factors) = Default::default();
        Self {
            simd,
            n_points,
            n_outputs,
            edges,
            fractions,
            passes,
            lefts,
            starts,
            factors,
            keeps_factors,
            has_factors,
            products,
            sums,
        }
    }

    #[inline(always)]
    pub fn prepare(&mut self, list: &EdgeList) -> Result<()> {
        (self.n_points, self.n_outputs) = (list.rule.len(), list.tree.n_outputs());
        let (n_depths, one) = (list.height + 1, self.simd.splat_f64s(1.0));
        let n_products = n_depths * self.n_points;
        let bytes = size_of::<Rows<S, V>>() as f64 * n_products as f64 * (self.n_outputs + 1) as f64;
        ensure_memory(bytes, "explaining so deep a tree")?;
        self.edges.resize(n_depths, 0);
        self.fractions.resize(n_depths, 1.0);
        self.passes.resize(n_depths, [self.simd.equal_f64s(one, one); V]);
        self.lefts.resize(n_depths, self.passes[0]);
        self.starts.resize(n_depths, 0);
        let n_factors = (list.edges.len() + 1) * self.n_points;
        (self.keeps_factors, self.has_factors) = (n_factors <= MOST_KEPT_FACTORS, false);
        self.factors.resize(if self.keeps_factors { n_factors } else { n_products }, NEUTRAL);
        self.factors[..self.n_points].fill(NEUTRAL);
        self.products.resize(n_products, [one; V]);
        self.products[..self.n_points].fill([one; V]);
        self.sums.resize(n_products * self.n_outputs, [one; V]);
        Ok(())
    }

    /// Adds the tree's values to `credits`. One column's `cells` are `step` after another's, as are
    /// one output's credits, and each column has credits for `n_outputs`.
    #[inline(always)]
    pub fn traverse(
        &mut self,
        list: &EdgeList,
        cells: &[Rows<S, V>],
        credits: &mut [Rows<S, V>],
        (step, n_outputs): (usize, usize),
        context: &Context,
    ) -> Result<()> {
        for (index, edge) in list.edges.iter().enumerate() {
            if index % EDGES_BETWEEN_CHECKS == 0 {
                context.check()?;
            }
            self.edges[edge.depth] = index;
            self.test(list, edge, &cells[edge.place * step]);
            self.starts[edge.depth] = if self.keeps_factors { index + 1 } else { edge.depth } * self.n_points;
            if !self.has_factors {
                self.weigh(list, edge);
            }
            let child = &list.tree.nodes()[edge.child];
            if !child.is_leaf() {
                self.descend(edge);
                continue;
            }
            for (output, (value, mean)) in
                list.tree.leaf_values(child.leaf()).iter().zip(&list.mean).enumerate()
            {
                self.visit_leaf(
                    edge,
                    output,
                    value - mean,
                    &mut credits[(edge.place * n_outputs + output) * step],
                );
            }
            let next_depth = list.edges.get(index + 1).map_or(1, |next| next.depth);
            for depth in (next_depth..edge.depth).rev() {
                let edge = &list.edges[self.edges[depth]];
                for output in 0..self.n_outputs {
                    self.ascend(edge, output, &mut credits[(edge.place * n_outputs + output) * step]);
                }
            }
        }
        self.has_factors = self.keeps_factors;
        Ok(())
    }

    /// Finds the rows that pass the edge and the column's earlier ones.
    #[inline(always)]
    fn test(&mut self, &EdgeList { tree, .. }: &EdgeList, edge: &Edge, cells: &Rows<S, V>) {
        let (simd, split) = (self.simd, &tree.nodes()[edge.split]);
        // The left edge comes first, and nothing between the two is at their depth.
        let is_left = edge.child == split.left();
        if is_left {
            self.lefts[edge.depth] = go_left(simd, tree, split, cells);
        }
        let mut passes = self.passes[edge.earlier];
        for (passes, &left) in passes.iter_mut().zip(&self.lefts[edge.depth]) {
            *passes = simd.and_m64s(*passes, if is_left { left } else { simd.not_m64s(left) });
        }
        self.passes[edge.depth] = passes;
    }

    #[inline(always)]
    fn weigh(&mut self, list: &EdgeList, &Edge { depth, earlier, fraction, .. }: &Edge) {
        let z = self.fractions[earlier] * fraction;
        self.fractions[depth] = z;
        let (above, here) = self.factors.split_at_mut(self.starts[depth]);
        for ((factors, before), point) in here.iter_mut().zip(&above[self.starts[earlier]..]).zip(&list.rule)
        {
            let (failing, passing) = ((1.0 - point.t) * z, (1.0 - point.t) * z + point.t);
            let inverse = passing.recip();
            let slope = (1.0 - z) * inverse;
            *factors = Factors {
                inverse,
                slope,
                passing_ratio: passing * before.inverse,
                failing_ratio: failing * before.inverse,
                passing_credit: point.weight * (slope - before.slope),
                failing_credit: -point.weight * (point.pole + before.slope),
            };
        }
    }

    #[inline(always)]
    fn descend(&mut self, &Edge { depth, earlier, fraction, .. }: &Edge) {
        let (simd, n, size) = (self.simd, self.n_points, self.n_points * self.n_outputs);
        let (passes, passed) = (self.passes[depth], self.passes[earlier]);
        let (above, here) = self.products.split_at_mut(depth * n);
        for ((products, parents), &factors) in
            here.iter_mut().zip(&above[(depth - 1) * n..]).zip(&self.factors[self.starts[depth]..])
        {
            for v in 0..V {
                let unpassing = choose(simd, passed[v], factors.failing_ratio, fraction);
                let ratio = simd.select_f64s(passes[v], simd.splat_f64s(factors.passing_ratio), unpassing);
                products[v] = simd.mul_f64s(parents[v], ratio);
            }
        }
        self.sums[depth * size..][..size].fill([simd.splat_f64s(0.0); V]);
    }

    /// Descends and ascends in one, with nothing stored between.
    #[inline(always)]
    fn visit_leaf(&mut self, edge: &Edge, output: usize, value: f64, credits: &mut Rows<S, V>) {
        let (simd, n, &Edge { depth, earlier, fraction, .. }) = (self.simd, self.n_points, edge);
        let (passes, passed) = (self.passes[depth], self.passes[earlier]);
        let sums = &mut self.sums[((depth - 1) * self.n_outputs + output) * n..][..n];
        let mut earned = [simd.splat_f64s(0.0); V];
        for ((sums, parents), &factors) in
            sums.iter_mut().zip(&self.products[(depth - 1) * n..]).zip(&self.factors[self.starts[depth]..])
        {
            for v in 0..V {
                let unpassing = choose(simd, passed[v], value * factors.failing_ratio, value * fraction);
                let ratio =
                    simd.select_f64s(passes[v], simd.splat_f64s(value * factors.passing_ratio), unpassing);
                let (sum, credit) = (simd.mul_f64s(parents[v], ratio), factors.credit(simd, passes[v]));
                earned[v] = simd.mul_add_e_f64s(sum, credit, earned[v]);
                sums[v] = simd.add_f64s(sums[v], sum);
            }
        }
        pay(simd, passed, earned, credits);
    }

    #[inline(always)]
    fn ascend(&mut self, &Edge { depth, earlier, .. }: &Edge, output: usize, credits: &mut Rows<S, V>) {
        let (simd, n, size) = (self.simd, self.n_points, self.n_points * self.n_outputs);
        let passes = self.passes[depth];
        let (parents, sums) = self.sums[(depth - 1) * size + output * n..].split_at_mut(size);
        let mut earned = [simd.splat_f64s(0.0); V];
        for ((parents, sums), &factors) in
            parents.iter_mut().zip(&sums[..n]).zip(&self.factors[self.starts[depth]..])
        {
            for v in 0..V {
                earned[v] = simd.mul_add_e_f64s(sums[v], factors.credit(simd, passes[v]), earned[v]);
                parents[v] = simd.add_f64s(parents[v], sums[v]);
            }
        }
        pay(simd, self.passes[earlier], earned, credits);
    }
}

#[inline(always)]
fn go_left<S: Simd, const V: usize>(simd: S, tree: &Tree, split: &Node, cells: &Rows<S, V>) -> Flags<S, V> {
    // A level stands in as 0 if it goes left, and 1 if not.
    let mut sides;
    let (cells, threshold) = match tree.test(split) {
        Test::Below(threshold) => (cells, threshold),
        Test::InLevels(words) => {
            sides = *cells;
            let sides_of = bytemuck::cast_slice_mut::<_, f64>(&mut sides);
            match words.len() {
                ..=MOST_WORDS_IN_VECTORS => find_sides(words, sides_of),
                _ => sides_of.iter_mut().for_each(|cell| *cell = f64::from(!tree.goes_left(split, *cell))),
            }
            (&sides, 0.5)
        }
    };
    let threshold = simd.splat_f64s(threshold);
    let mut lefts = [simd.equal_f64s(threshold, threshold); V];
    for (left, &cells) in lefts.iter_mut().zip(cells) {
        // No comparison holds for a missing value.
        *left = match split.missing_left() {
            true => simd.not_m64s(simd.less_than_or_equal_f64s(threshold, cells)),
            false => simd.less_than_f64s(cells, threshold),
        };
    }
    lefts
}

/// Replaces each code by 0 if it is in the set `words`, and by 1 if not. A missing one stays.
#[inline(always)]
fn find_sides(words: &[u64], cells: &mut [f64]) {
    const WHOLE_IN_LOW_BITS: f64 = (1u64 << 52) as f64;
    let set: [u64; MOST_WORDS_IN_VECTORS] = std::array::from_fn(|k| words.get(k).copied().unwrap_or(0));
    for cell in cells {
        let code = (if *cell > 0.0 { *cell } else { 0.0 } + WHOLE_IN_LOW_BITS).to_bits()
            - WHOLE_IN_LOW_BITS.to_bits();
        let mut word = 0;
        for (k, &own) in set.iter().enumerate() {
            word |= if code / 64 == k as u64 { own } else { 0 };
        }
        let side = if word >> (code % 64) & 1 == 1 { 0.0 } else { 1.0 };
        *cell = if cell.is_nan() { *cell } else { side };
    }
}

impl Factors {
    #[inline(always)]
    fn credit<S: Simd>(self, simd: S, passes: S::m64s) -> S::f64s {
        choose(simd, passes, self.passing_credit, self.failing_credit)
    }
}

#[inline(always)]
fn choose<S: Simd>(simd: S, flags: S::m64s, yes: f64, no: f64) -> S::f64s {
    simd.select_f64s(flags, simd.splat_f64s(yes), simd.splat_f64s(no))
}

/// A row that failed an earlier test of the column has no change in g.
#[inline(always)]
fn pay<S: Simd, const V: usize>(simd: S, passed: Flags<S, V>, earned: Rows<S, V>, credits: &mut Rows<S, V>) {
    for v in 0..V {
        credits[v] = simd.select_f64s(passed[v], simd.add_f64s(credits[v], earned[v]), credits[v]);
    }
}
