//! One node of the search for best subsets: its bounds, and the two nodes that it splits into.

use std::ops::Range;

use super::gram::{ALIASED, EXACT_FIT, Gram, Limits, SAFE_INFLATION};
use super::spans;
use crate::Result;
use crate::runtime::simd::add_scaled;

/// A subset must beat the best known one by this share. Searching among ties could take for ever.
const TIE: f64 = 1e-11;

#[derive(Debug, Clone)]
pub struct Incumbent {
    pub columns: Vec<usize>,
    pub rank: usize,
    /// As a share of the target's sum of squares.
    pub rss: f64,
    /// The penalised RSS that another subset must get below.
    to_beat: f64,
}

/// The best known subset of each size.
#[derive(Debug, Clone)]
pub struct Incumbents<'a> {
    penalties: &'a [f64],
    needs: &'a [Vec<usize>],
    by_size: Vec<Incumbent>,
}

impl<'a> Incumbents<'a> {
    pub fn new(penalties: &'a [f64], needs: &'a [Vec<usize>], largest: usize) -> Self {
        let none = Incumbent { columns: Vec::new(), rank: 0, rss: f64::INFINITY, to_beat: f64::INFINITY };
        Self { penalties, needs, by_size: vec![none; largest + 1] }
    }

    /// Whether all that these columns need is available.
    fn allows(&self, columns: &[usize], is_available: impl Fn(&usize) -> bool) -> bool {
        columns.iter().filter_map(|&column| self.needs.get(column)).flatten().all(is_available)
    }

    #[inline(always)]
    fn is_improved_by(&self, size: usize, rank: usize, rss: f64) -> bool {
        self.penalties
            .get(rank)
            .is_some_and(|penalty| rss.max(EXACT_FIT) * penalty < self.by_size[size].to_beat)
    }

    #[inline(always)]
    pub fn update(&mut self, kept: &[usize], added: &[usize], rank: usize, rss: f64) {
        let size = kept.len() + added.len();
        let has = |column: &usize| kept.contains(column) || added.contains(column);
        if self.is_improved_by(size, rank, rss) && self.allows(kept, has) && self.allows(added, has) {
            let rss = rss.max(EXACT_FIT);
            let to_beat = rss * self.penalties[rank] * (1.0 - TIE);
            self.by_size[size] = Incumbent { columns: [kept, added].concat(), rank, rss, to_beat };
        }
    }

    pub fn found(&self) -> impl Iterator<Item = &Incumbent> {
        self.by_size.iter().filter(|incumbent| incumbent.rss.is_finite())
    }
}

#[derive(Debug, Clone, Copy)]
struct FreeColumn {
    column: usize,
    width: usize,
}

/// Stands for every subset that has all the `kept` columns, some of the `free` ones, and a size
/// in `sizes`. Both matrices are over the free terms.
#[derive(Debug, Clone)]
pub struct Node {
    kept: Vec<usize>,
    /// Of the kept terms.
    rank: usize,
    free: Vec<FreeColumn>,
    sizes: Range<usize>,
    /// With the kept terms swept: gives the gain from adding columns.
    smallest: Gram,
    /// With the free terms swept too: gives the cost of dropping columns. None until it is computed.
    largest: Option<Gram>,
    /// No set of more terms than this is independent.
    most_rank: usize,
}

/// What is known of the subsets under a node.
struct SubsetBounds {
    /// The least RSS after each number of free columns is dropped.
    least_rss: Vec<f64>,
    /// The free column to decide next, and the least RSS without it.
    pivot: usize,
    without_pivot: f64,
}

impl Node {
    pub fn root(gram: Gram, widths: &[usize], largest_size: usize) -> Self {
        let free = widths.iter().enumerate().map(|(column, &width)| FreeColumn { column, width }).collect();
        let sizes = 1..largest_size + 1;
        Self { kept: Vec::new(), rank: 0, free, sizes, smallest: gram, largest: None, most_rank: usize::MAX }
    }

    pub fn n_kept(&self) -> usize {
        self.kept.len()
    }

    /// About how many cells a visit touches.
    pub fn work(&self) -> usize {
        let n_terms = self.smallest.n_terms();
        500 + n_terms * n_terms * if self.largest.is_none() { 1 + n_terms / 8 } else { 1 }
    }

    #[inline(always)]
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        spans(self.free.iter().map(|free| free.width))
    }

    /// Tries the subsets of one or two more columns, and pushes the nodes that hold all other
    /// unpruned ones. The node that keeps the pivot comes last, so a descent is a greedy selection.
    #[inline(always)]
    pub fn visit(mut self, incumbents: &mut Incumbents, stack: &mut Vec<Self>, limits: Limits) -> Result<()> {
        limits.check(self.smallest.n_terms())?;
        if self.largest.is_none() {
            self.drop_aliased(limits)?;
        }
        self.sizes.end = self.sizes.end.min(self.kept.len() + self.free.len() + 1);
        let may_have = |j: &usize| self.kept.contains(j) || self.free.iter().any(|free| free.column == *j);
        if self.sizes.is_empty() || !incumbents.allows(&self.kept, may_have) {
            return Ok(());
        }
        let strongest = self.try_singles(incumbents, limits)?;
        self.sizes.start = self.sizes.start.max(self.kept.len() + 2);
        if self.sizes.end == self.kept.len() + 3 && self.free.len() == self.smallest.n_terms() {
            self.try_pairs(incumbents);
            return Ok(());
        }
        if self.sizes.is_empty() {
            return Ok(());
        }
        let bounds = self.bounds(strongest, limits)?;
        let (n_kept, n_all) = (self.kept.len(), self.kept.len() + self.free.len());
        let ranks = self.least_ranks();
        let unpruned = |sizes: Range<usize>, least_rss: f64| {
            let bound = |size: usize| bounds.least_rss[n_all - size].max(least_rss);
            let mut open =
                sizes.filter(|&size| incumbents.is_improved_by(size, ranks[size - n_kept], bound(size)));
            open.next().map(|first| first..open.next_back().unwrap_or(first) + 1)
        };
        let Some(sizes) = unpruned(self.sizes.clone(), 0.0) else { return Ok(()) };
        let span = self.spans().nth(bounds.pivot).unwrap_or_default();
        let pivot = self.free.remove(bounds.pivot);
        if let Some(sizes) = unpruned(sizes.start..sizes.end.min(n_all), bounds.without_pivot) {
            let is_safe = |largest: &&Gram| span.clone().all(|k| -largest.diagonal(k) <= SAFE_INFLATION);
            let mut largest = None;
            if let Some(inverse) = self.largest.as_ref().filter(is_safe) {
                largest = Some(inverse.clone().eliminated(span.clone(), limits)?);
            }
            let (kept, free, smallest) =
                (self.kept.clone(), self.free.clone(), self.smallest.without(span.clone()));
            stack.push(Self { kept, free, sizes, smallest, largest, ..self });
        }
        self.kept.push(pivot.column);
        stack.push(Self {
            rank: self.rank + pivot.width,
            sizes,
            largest: self.largest.map(|largest| largest.without(span.clone())),
            smallest: self.smallest.eliminated(span, limits)?,
            ..self
        });
        Ok(())
    }

    /// Removes the terms that the kept columns and their own column's earlier terms explain.
    fn drop_aliased(&mut self, limits: Limits) -> Result<()> {
        let mut terms = Vec::new();
        for (index, span) in self.spans().enumerate().collect::<Vec<_>>() {
            let mut block = self.smallest.part(span.clone());
            let aliased = block.sweep_all(0..span.len(), |pivot| pivot <= ALIASED, limits)?;
            self.free[index].width = span.len() - aliased.len();
            terms.extend(span.clone().filter(|term| aliased.binary_search(&(term - span.start)).is_err()));
        }
        self.free.retain(|free| free.width > 0);
        if terms.len() < self.smallest.n_terms() {
            self.smallest = self.smallest.part(terms);
        }
        Ok(())
    }

    /// Tries the kept columns with each free one, and returns the one that helps most.
    #[inline(always)]
    fn try_singles(&self, incumbents: &mut Incumbents, limits: Limits) -> Result<usize> {
        let mut slopes = vec![0.0; self.smallest.n_terms()];
        let mut strongest = (0, f64::INFINITY);
        for (index, (free, span)) in self.free.iter().zip(self.spans()).enumerate() {
            let rss = self.smallest.residual() - self.smallest.solve(span, &mut slopes, limits)?;
            incumbents.update(&self.kept, &[free.column], self.rank + free.width, rss);
            if rss < strongest.1 - TIE * rss.abs() {
                strongest = (index, rss);
            }
        }
        Ok(strongest.0)
    }

    /// Tries the kept columns with each two free ones, which all have one term.
    #[inline(always)]
    fn try_pairs(&self, incumbents: &mut Incumbents) {
        let (gram, n_free) = (&self.smallest, self.free.len());
        let (target, diagonal): (_, Vec<f64>) =
            (gram.target_row(), (0..n_free).map(|j| gram.diagonal(j)).collect());
        let mut gains = vec![0.0; n_free];
        for i in 0..n_free {
            let (inverse, later) = (diagonal[i].recip(), i + 1..n_free);
            let cells =
                gram.row(i)[later.clone()].iter().zip(&diagonal[later.clone()]).zip(&target[later.clone()]);
            for (gain, ((cross, own), aim)) in gains[later.clone()].iter_mut().zip(cells) {
                let (variance, covariance) =
                    (own - cross * cross * inverse, aim - cross * target[i] * inverse);
                *gain =
                    if variance > ALIASED { covariance * covariance / variance } else { f64::NEG_INFINITY };
            }
            let rss = gram.residual() - target[i] * target[i] * inverse;
            for j in later {
                incumbents.update(
                    &self.kept,
                    &[self.free[i].column, self.free[j].column],
                    self.rank + 2,
                    rss - gains[j],
                );
            }
        }
    }

    /// The least rank after each number of free columns is added.
    #[inline(always)]
    fn least_ranks(&self) -> Vec<usize> {
        let independent = self.largest.is_some();
        let mut widths: Vec<usize> =
            self.free.iter().map(|free| if independent { free.width } else { 1 }).collect();
        widths.sort_unstable();
        spans([self.rank].into_iter().chain(widths)).map(|span| span.end).collect()
    }

    #[inline(always)]
    fn bounds(&mut self, strongest: usize, limits: Limits) -> Result<SubsetBounds> {
        if let Some(largest) = &self.largest {
            return self.bounds_from(largest, limits);
        }
        let (n_free, n_terms) = (self.free.len(), self.smallest.n_terms());
        let flat = |rss, pivot| SubsetBounds { least_rss: vec![rss; n_free + 1], pivot, without_pivot: rss };
        if self.rank + n_terms > self.most_rank {
            return Ok(flat(0.0, strongest));
        }
        let mut largest = self.smallest.clone();
        let aliased = largest.sweep_all(0..n_terms, |pivot| pivot <= ALIASED, limits)?;
        let Some(&term) = aliased.first() else {
            let bounds = self.bounds_from(&largest, limits)?;
            self.largest = Some(largest);
            return Ok(bounds);
        };
        self.sizes.end = self.sizes.end.min(self.kept.len() + n_terms - aliased.len() + 1);
        if self.kept.is_empty() && largest.residual() <= ALIASED {
            // More terms than rows: nothing is gained by sweeping so many again.
            self.most_rank = n_terms - aliased.len();
            return Ok(flat(0.0, strongest));
        }
        let index = self.spans().take_while(|span| span.end <= term).count();
        // Deciding the columns of a dependency soon ends it. The first of them wins ties.
        let partner = |span: Range<usize>| span.into_iter().any(|k| largest.row(term)[k].powi(2) > ALIASED);
        Ok(flat(largest.residual(), self.spans().take(index).position(partner).unwrap_or(index)))
    }

    /// With H the inverse and b the coefficients, dropping the set D adds b'H⁻¹b over D to the RSS.
    /// That is at least the greatest single cost c in D. It is also at least 2z'b − z'Hz for any z
    /// on D. Give each column the z that is best for it alone, times a factor, and let w sum its
    /// positive products z'Hz with all columns. The best factors then prove Σ c²/w over D, which is
    /// nearly the whole cost where columns are nearly uncorrelated.
    #[inline(always)]
    fn bounds_from(&self, largest: &Gram, limits: Limits) -> Result<SubsetBounds> {
        let (n_free, n_terms) = (self.free.len(), largest.n_terms());
        let (mut z, mut costs) = (vec![0.0; n_terms], Vec::with_capacity(n_free));
        let mut pivot = 0;
        for (index, span) in self.spans().enumerate() {
            costs.push(-largest.solve(span, &mut z, limits)?);
            if costs[index] > costs[pivot] * (1.0 + TIE) {
                pivot = index;
            }
        }
        let (mut overlaps, mut products) = (vec![0.0; n_terms], vec![0.0; n_terms]);
        for span in self.spans() {
            if n_free == n_terms {
                let (row, own) = (largest.row(span.start), -z[span.start]);
                for ((overlap, cell), other) in overlaps.iter_mut().zip(row).zip(&z) {
                    *overlap += (own * cell * other).max(0.0);
                }
                continue;
            }
            products.fill(0.0);
            span.for_each(|k| add_scaled(&mut products, -z[k], largest.row(k)));
            for (overlap, other) in overlaps.iter_mut().zip(self.spans()) {
                *overlap += other.map(|k| products[k] * z[k]).sum::<f64>().max(0.0);
            }
        }
        let share =
            |(&cost, &overlap): (&f64, &f64)| if overlap > 0.0 { cost * (cost / overlap) } else { 0.0 };
        let mut shares: Vec<f64> = costs.iter().zip(&overlaps).map(share).collect();
        let (rss, without_pivot) = (largest.residual(), largest.residual() + costs[pivot]);
        costs.sort_unstable_by(f64::total_cmp);
        shares.sort_unstable_by(f64::total_cmp);
        let (mut least_rss, mut sum) = (Vec::with_capacity(n_free + 1), 0.0);
        least_rss.push(rss);
        for (cost, share) in costs.iter().zip(&shares) {
            sum += share;
            least_rss.push(rss + cost.max(sum));
        }
        Ok(SubsetBounds { least_rss, pivot, without_pivot })
    }
}
