//! Sums over a group of rows, from which the gain of a rule on that group follows.

use std::ops::Range;

use crate::runtime::simd::vectorised;

/// Four numbers that are added as one vector. A row's moments for one score are its count, the variance
/// of its residual, its Hessian and its residual.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
pub struct Quad(pub [f64; 4]);

impl Quad {
    #[inline(always)]
    pub fn plus(self, scale: f64, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + scale * other.0[at]))
    }
}

/// into += scale · from
#[inline(always)]
pub fn add_quads(into: &mut [Quad], scale: f64, from: &[Quad]) {
    for (into, from) in into.iter_mut().zip(from) {
        *into = into.plus(scale, *from);
        one_at_a_time();
    }
}

#[inline(always)]
pub fn dot_quads(a: &[Quad], b: &[Quad]) -> f64 {
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|at| sums[at] + a.0[at] * b.0[at]);
        one_at_a_time();
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}

/// Keeps the compiler from vectorising a short loop across its quads, which are vectors already.
#[inline(always)]
pub fn one_at_a_time() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// Where things lie in a group's sums. First come each score's moments, and for a line those times the
/// row's position and times its square. Then come the projections, and for a line those times the position.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub n_scores: usize,
    /// The quads of one score's projection. It is 0 in a screening, which ignores the other rules.
    pub width: usize,
    pub has_line: bool,
}

impl Layout {
    #[inline(always)]
    pub fn n_moments(self) -> usize {
        self.n_scores * if self.has_line { 3 } else { 1 }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.n_moments() + self.n_scores * self.width * if self.has_line { 2 } else { 1 }
    }

    /// Those of all scores, times this power of the position.
    #[inline(always)]
    pub fn moments(self, power: usize) -> Range<usize> {
        power * self.n_scores..(power + 1) * self.n_scores
    }

    #[inline(always)]
    pub fn projections(self, power: usize) -> Range<usize> {
        let (start, length) = (self.n_moments(), self.n_scores * self.width);
        start + power * length..start + (power + 1) * length
    }

    #[inline(always)]
    pub fn projection(self, sums: &[Quad], power: usize, score: usize) -> &[Quad] {
        &sums[self.projections(power).start + score * self.width..][..self.width]
    }
}

#[inline(always)]
pub fn count(sums: &[Quad]) -> f64 {
    sums[0].0[0]
}

/// What each row adds to the sums: rows × scores, and rows × scores × width.
pub struct RowTerms {
    pub moments: Vec<Quad>,
    pub projections: Vec<Quad>,
}

impl RowTerms {
    /// Bins × `layout.len()`. `positions` go with `rows`, and are read only for a line.
    #[inline(always)]
    pub fn histogram(
        &self,
        layout: Layout,
        (rows, positions): (&[u32], &[f64]),
        n_bins: usize,
        bin_of: impl Fn(usize) -> usize,
    ) -> Vec<Quad> {
        let mut bins = vec![Quad::default(); n_bins * layout.len()];
        let all = &mut bins[..];
        vectorised!(|| match layout {
            // Constants let the compiler unroll the commonest layouts.
            Layout { n_scores: 1, width: 0, has_line: false } => {
                self.add(Layout { n_scores: 1, width: 0, has_line: false }, rows, positions, all, bin_of)
            }
            Layout { n_scores: 1, width: 0, has_line: true } => {
                self.add(Layout { n_scores: 1, width: 0, has_line: true }, rows, positions, all, bin_of)
            }
            Layout { n_scores: 1, .. } => {
                self.add(Layout { n_scores: 1, ..layout }, rows, positions, all, bin_of)
            }
            _ => self.add(layout, rows, positions, all, bin_of),
        });
        bins
    }

    #[inline(always)]
    fn add(
        &self,
        layout: Layout,
        rows: &[u32],
        positions: &[f64],
        bins: &mut [Quad],
        bin_of: impl Fn(usize) -> usize,
    ) {
        let (n_scores, length) = (layout.n_scores, layout.n_scores * layout.width);
        let (all_moments, all_projections) = (&self.moments[..], &self.projections[..]);
        for (at, &row) in rows.iter().enumerate() {
            let row = row as usize;
            let sums = &mut bins[bin_of(row) * layout.len()..][..layout.len()];
            let moments = &all_moments[row * n_scores..][..n_scores];
            let projections = &all_projections[row * length..][..length];
            add_quads(&mut sums[layout.moments(0)], 1.0, moments);
            add_quads(&mut sums[layout.projections(0)], 1.0, projections);
            if layout.has_line {
                let position = positions[at];
                add_quads(&mut sums[layout.moments(1)], position, moments);
                add_quads(&mut sums[layout.moments(2)], position * position, moments);
                add_quads(&mut sums[layout.projections(1)], position, projections);
            }
        }
    }
}

/// For each k from 0 to the length of `order`, the sums of the first k of those bins.
#[inline(always)]
pub fn cumulate(histogram: &[Quad], length: usize, order: impl ExactSizeIterator<Item = usize>) -> Vec<Quad> {
    let mut running = Vec::with_capacity((order.len() + 1) * length);
    running.resize(length, Quad::default());
    for bin in order {
        let end = running.len();
        running.extend_from_within(end - length..);
        add_quads(&mut running[end..], 1.0, &histogram[bin * length..][..length]);
    }
    running
}
