//! The best line for a pattern's conditions, and where it should level off.

use super::conditions::{EXACT_COLUMNS, SCREENED_CUTS};
use super::gain::{Candidate, Vacancy};
use super::pattern::{Pattern, Ramp};
use super::sums::{Quad, add_quads, count, cumulate, one_at_a_time};
use crate::runtime::simd::vectorised;

impl Vacancy<'_> {
    /// The tests of `base` with a line in each of the columns that pass a screening, the best first.
    pub fn with_each_line(&self, base: &Pattern) -> Vec<Candidate> {
        let (rows, columns) = (base.rows(self.problem.columns), self.problem.columns);
        let with_axis = Vec::from_iter(self.columns.iter().copied().filter(|&j| columns[j].axis.is_some()));
        let screen =
            |j: usize| self.best_line(base, &rows, j, false).map_or(f64::NEG_INFINITY, |line| line.net());
        let own = base.ramp.map(|ramp| ramp.column).into_iter();
        let found = self.shortlist(&with_axis, EXACT_COLUMNS, screen, own);
        self.ranked(found.into_iter().filter_map(|column| self.best_line(base, &rows, column, true)))
    }

    /// `rows` are those of `base`. Each knot in turn takes its best place, given the other.
    pub fn best_line(
        &self,
        base: &Pattern,
        rows: &[u32],
        column: usize,
        is_exact: bool,
    ) -> Option<Candidate> {
        let own = &self.problem.columns[column];
        let (axis, layout, bins) = (own.axis.as_ref()?, self.layout(true, is_exact), &own.bins[..]);
        let (n_bins, length, least) = (axis.knots.len(), layout.len(), self.problem.least_rows);
        let positions = Vec::from_iter(rows.iter().map(|&row| f64::from(axis.positions[row as usize])));
        let mut histogram =
            self.terms.histogram(layout, (rows, &positions), n_bins + 1, |row| bins[row].into());
        let earlier = self.problem.choices(&base.with_ramp(None));
        vectorised!(|| {
            let (values, missing) = histogram.split_at_mut(n_bins * length);
            add_quads(&mut values[axis.origin_bin * length..], 1.0, missing);
            let running = cumulate(values, length, 0..n_bins);
            let before = |bin: usize| &running[bin * length..][..length];
            let occupied = Vec::from_iter((0..n_bins).filter(|&bin| count(&values[bin * length..]) > 0.0));
            let (&first, &last, total) = (occupied.first()?, occupied.last()?, before(n_bins));
            let stride = if is_exact { 1 } else { occupied.len().div_ceil(SCREENED_CUTS / 2) };
            let knots = Vec::from_iter(occupied.iter().copied().skip(stride.div_ceil(2)).step_by(stride));
            let (mut sums, mut best, mut best_net) = (total.to_vec(), None, f64::NEG_INFINITY);
            let mut ends = [0, n_bins];
            for _ in 0..if is_exact { 3 } else { 1 } {
                let [from_low, from_high] = ends;
                let lows = knots.iter().chain(&[0]).map(|&low| [low, from_high]);
                let highs = knots.iter().chain([&n_bins]).map(|&high| [from_low, high]);
                for [low, high] in [ends].into_iter().chain(lows).chain(highs) {
                    // Enough rows must lie above the line's lowest point, and below its highest.
                    let n_above = count(total) - count(before(low.max(first) + 1));
                    let n_below = count(before(high.min(last)));
                    if low >= high || n_above.min(n_below) < least {
                        continue;
                    }
                    let limit =
                        |knot: usize| Some(axis.limit(knot)).filter(|at| at.is_finite()).unwrap_or(0.0);
                    let parts = [before(low), before(high), total];
                    let [at_low, at_high] = [low, high].map(limit);
                    for (power, flat, sloped) in [
                        (1, layout.moments(0), layout.moments(1)),
                        (2, layout.moments(0), layout.moments(2)),
                        (1, layout.projections(0), layout.projections(1)),
                    ] {
                        let levels =
                            if power == 1 { [at_low, at_high] } else { [at_low * at_low, at_high * at_high] };
                        let (flat, within) =
                            (parts.map(|part| &part[flat.clone()]), parts.map(|part| &part[sloped.clone()]));
                        limited(&mut sums[sloped], flat, within, levels);
                    }
                    let ramp = Ramp { column, low, high };
                    let (gain, choices) = (
                        self.gain(layout, &sums),
                        earlier + self.problem.choices_of_line(ramp, !base.tests.is_empty()),
                    );
                    if gain - self.least_cost(choices) > best_net {
                        let cost = self.cost(layout, &sums, choices);
                        if self.is_above(gain - cost, best_net) {
                            (best, best_net, ends) = (Some((ramp, gain, cost)), gain - cost, [low, high]);
                        }
                    }
                }
                if ends == [from_low, from_high] {
                    break;
                }
            }
            best.map(|(ramp, gain, cost)| Candidate { pattern: base.with_ramp(Some(ramp)), gain, cost })
        })
    }
}

/// The sums of a line that is level at `levels` outside its knots. `flat` and `sloped` are the sums without
/// and with the position, of the rows below the low knot, of those below the high knot, and of all.
#[inline(always)]
fn limited(sums: &mut [Quad], flat: [&[Quad]; 3], sloped: [&[Quad]; 3], levels: [f64; 2]) {
    for (at, sum) in sums.iter_mut().enumerate() {
        let above = flat[2][at].plus(-1.0, flat[1][at]);
        *sum = sloped[1][at].plus(-1.0, sloped[0][at]).plus(levels[0], flat[0][at]).plus(levels[1], above);
        one_at_a_time();
    }
}
