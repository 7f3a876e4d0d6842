//! The last two levels of a tree: one pass over each list finds the best stump on both sides of
//! many cuts at once, with one cut in each vector lane.

use std::ops::{Add, BitAnd, Neg, Sub};

use super::clock::Clock;
use super::lists::{Entry, Lists};
use super::measure::{Cost, Errors, Measure, UNBOUNDED};
use super::problem::SizeLimit;
use crate::runtime::simd::{add_scaled, vectorised};

pub const LANES: usize = u32::BITS as usize;
/// Lanes of 64-bit sums that stay in registers together.
const BLOCK: usize = 16;
/// A pass over fewer points takes too little time to be worth a look at the clock.
const LONG_LIST: usize = 20_000;

/// For the left and right side of each lane's cut, the loss as a leaf and with the best split.
#[derive(Debug, PartialEq)]
pub struct Losses {
    pub leaf: [[Cost; LANES]; 2],
    pub split: [[Cost; LANES]; 2],
}

/// Up to [`LANES`] cuts of the same points. Its results mean nothing once the clock has stopped.
pub struct Batch<'a> {
    lists: &'a Lists,
    /// For each point, one bit a lane: whether it goes left.
    masks: &'a [u32],
    n_lanes: usize,
    clock: &'a Clock<'a>,
}

impl<'a> Batch<'a> {
    /// Lanes beyond the cuts have every point on the right. `masks` has room for every point.
    pub fn new(lists: &'a Lists, cuts: &[usize], masks: &'a mut [u32], clock: &'a Clock) -> Self {
        lists.points().for_each(|point| masks[point] = 0);
        let mut lane = 0;
        while lane < cuts.len() {
            let list = lists.list_of(cuts[lane]);
            let rising =
                cuts[lane..].windows(2).take_while(|pair| pair[0] < pair[1] && pair[1] < list.cuts.end);
            let end = lane + 1 + rising.count();
            let (mut bits, mut start) = (u32::MAX >> (LANES - end) >> lane << lane, 0);
            for &cut in &cuts[lane..end] {
                let position = lists.position(cut);
                lists.entries(list)[start..position].iter().for_each(|entry| masks[entry.point()] |= bits);
                (bits, start) = (bits & (bits - 1), position);
            }
            lane = end;
        }
        Self { lists, masks, n_lanes: cuts.len().max(1), clock }
    }

    /// The entries of each list, which end at its last cut.
    #[inline(always)]
    fn passes(&self) -> impl Iterator<Item = &[Entry]> {
        let in_time = |_: &&_| self.lists.points().len() < LONG_LIST || !self.clock.has_stopped();
        let lists = self.lists.lists().iter().take_while(in_time);
        lists.map(|list| self.lists.entries(list))
    }

    /// For any measure: computes the loss of both leaves at every cut.
    pub fn by_sums<M: Measure>(&self, measure: &M, limit: SizeLimit) -> Losses {
        let mut losses = Losses { leaf: [[0; LANES]; 2], split: [[0; LANES]; 2] };
        for first in (0..self.n_lanes).step_by(BLOCK) {
            vectorised!(|| match limit {
                Some(limit) => self.block(measure, Some(limit), first, &mut losses),
                None => self.block(measure, None, first, &mut losses),
            });
        }
        losses
    }

    #[inline(always)]
    fn block<M: Measure>(&self, measure: &M, limit: SizeLimit, first: usize, losses: &mut Losses) {
        let (mut whole, bits) = ([Group::new(measure), Group::new(measure)], lane_bits(first));
        for point in self.lists.points() {
            Group::add_to_side(&mut whole, measure, limit, point, self.masks[point], bits);
        }
        let mut best = [[UNBOUNDED as f64; BLOCK]; 2];
        for entries in self.passes() {
            let mut below = [Group::new(measure), Group::new(measure)];
            for (position, entry) in entries.iter().enumerate() {
                Group::add_to_side(
                    &mut below,
                    measure,
                    limit,
                    entry.point(),
                    self.masks[entry.point()],
                    bits,
                );
                if entries.get(position + 1).is_none_or(|next| next.steps_up()) {
                    below[0].price(&whole[0], measure, limit, &mut best[0]);
                    below[1].price(&whole[1], measure, limit, &mut best[1]);
                }
            }
        }
        for side in 0..2 {
            let leaf: [f64; BLOCK] = measure.loss(|at, lane| whole[side].sums.as_ref()[at][lane]);
            losses.leaf[side][first..][..BLOCK].copy_from_slice(&leaf.map(|loss| loss as Cost));
            losses.split[side][first..][..BLOCK].copy_from_slice(&best[side].map(|loss| loss as Cost));
        }
    }

    /// For classes with no limit on leaf size: a few operations a point, in the narrowest lanes
    /// that hold the points' weight.
    pub fn by_counts(&self, errors: &Errors) -> Losses {
        match self.lists.points().map(|point| errors.weight(point)).sum::<i64>() {
            ..=0x7fff => self.counting::<i16>(errors),
            0x8000..=0x7fff_ffff => self.counting::<i32>(errors),
            _ => self.counting::<i64>(errors),
        }
    }

    fn counting<T: Count>(&self, errors: &Errors) -> Losses {
        vectorised!(|| match errors.n_classes {
            2 => self.two_classes::<T>(errors),
            _ => self.many_classes::<T>(errors),
        })
    }

    /// With weights signed by class, a leaf gets right (weight + |sum|)/2. So the best stump cuts
    /// where the running sum is highest or lowest.
    #[inline(always)]
    fn two_classes<T: Count>(&self, errors: &Errors) -> Losses {
        let (masks, signed, bits) = (self.masks, &errors.signed_weights[..self.masks.len()], lane_bits(0));
        let (mut weights, mut sums) = ([Lanes::<T>::ZERO; 2], [Lanes::<T>::ZERO; 2]);
        for point in self.lists.points() {
            let weight = Lanes::shared(T::narrow(signed[point].abs()), masks[point], bits);
            let term = Lanes::shared(T::narrow(signed[point]), masks[point], bits);
            for side in 0..2 {
                (weights[side], sums[side]) = (weights[side].plus(weight[side]), sums[side].plus(term[side]));
            }
        }
        let (mut lowest, mut highest) = ([Lanes::ZERO; 2], [Lanes::ZERO; 2]);
        for entries in self.passes() {
            let mut running = [Lanes::ZERO; 2];
            for entry in entries {
                let term = Lanes::shared(T::narrow(signed[entry.point()]), masks[entry.point()], bits);
                for side in 0..2 {
                    // Between equal ranks this is 0, the sum of the empty start.
                    let at_cut = running[side].only_if(entry.steps_up());
                    (lowest[side], highest[side]) = (lowest[side].min(at_cut), highest[side].max(at_cut));
                    running[side] = running[side].plus(term[side]);
                }
            }
            for side in 0..2 {
                (lowest[side], highest[side]) =
                    (lowest[side].min(running[side]), highest[side].max(running[side]));
            }
        }
        Losses::of(errors.unit, |side, lane| {
            let [weight, sum, low, high] =
                [&weights, &sums, &lowest, &highest].map(|of| of[side].0[lane].into());
            let lead = sum.abs().max(2 * high - sum).max(sum - 2 * low);
            ((weight - sum.abs()) / 2, (weight - lead) / 2)
        })
    }

    /// A stump that ends in class c gets right the leading count at its cut, less c's count there,
    /// plus c's total. The leading count never falls, so the difference peaks at the last cut
    /// before some point of class c: only that point's class needs an update.
    #[inline(always)]
    fn many_classes<T: Count>(&self, errors: &Errors) -> Losses {
        // A pass reads one record for a point, and one for its class.
        let empty =
            ClassCounts { count: [Lanes::<T>::ZERO; 2], gain: [Lanes::ZERO; 2], total: [Lanes::ZERO; 2] };
        let (mut classes, bits) = (vec![empty; errors.n_classes], lane_bits(0));
        let mut points = vec![(0, 0, T::ZERO); self.masks.len()];
        for point in self.lists.points() {
            let (mask, class, weight) =
                (self.masks[point], errors.classes[point], T::narrow(errors.weight(point)));
            points[point] = (mask, class, weight);
            let (weight, total) = (Lanes::shared(weight, mask, bits), &mut classes[class as usize].total);
            *total = [total[0].plus(weight[0]), total[1].plus(weight[1])];
        }
        for entries in self.passes() {
            let (mut leading, mut at_cut) = ([Lanes::ZERO; 2], [Lanes::ZERO; 2]);
            for entry in entries {
                let (mask, class, weight) = points[entry.point()];
                let weight = Lanes::shared(weight, mask, bits);
                let ClassCounts { count, gain, .. } = &mut classes[class as usize];
                for side in 0..2 {
                    at_cut[side] = at_cut[side].max(leading[side].only_if(entry.steps_up()));
                    gain[side] = gain[side].max(at_cut[side].minus(count[side]));
                    count[side] = count[side].plus(weight[side]);
                    leading[side] = leading[side].max(count[side]);
                }
            }
            for ClassCounts { count, gain, .. } in &mut classes {
                *gain = [gain[0].max(leading[0].minus(count[0])), gain[1].max(leading[1].minus(count[1]))];
                *count = [Lanes::ZERO; 2];
            }
        }
        let [mut weight, mut as_leaf, mut as_stump] = [[Lanes::<T>::ZERO; 2]; 3];
        for ClassCounts { total, gain, .. } in &classes {
            for side in 0..2 {
                weight[side] = weight[side].plus(total[side]);
                as_leaf[side] = as_leaf[side].max(total[side]);
                as_stump[side] = as_stump[side].max(total[side].plus(gain[side]));
            }
        }
        Losses::of(errors.unit, |side, lane| {
            let [weight, as_leaf, as_stump] =
                [&weight, &as_leaf, &as_stump].map(|of| of[side].0[lane].into());
            (weight - as_leaf, weight - as_stump)
        })
    }
}

/// Of one class, on the left and the right of each lane's cut.
#[derive(Clone, Copy)]
struct ClassCounts<T> {
    count: [Lanes<T>; 2],
    gain: [Lanes<T>; 2],
    total: [Lanes<T>; 2],
}

/// The bit of each lane, from `first` on. A compiler that knew them would test each in its own
/// way, and not all in one vector.
#[inline(always)]
fn lane_bits<const N: usize>(first: usize) -> [u32; N] {
    std::hint::black_box(std::array::from_fn(|lane| 1 << (first + lane)))
}

impl Losses {
    #[inline(always)]
    fn of(unit: Cost, errors: impl Fn(usize, usize) -> (i64, i64)) -> Self {
        let mut losses = Self { leaf: [[0; LANES]; 2], split: [[0; LANES]; 2] };
        for side in 0..2 {
            for lane in 0..LANES {
                let (leaf, split) = errors(side, lane);
                (losses.leaf[side][lane], losses.split[side][lane]) = (leaf * unit, split * unit);
            }
        }
        losses
    }
}

/// Some points in each lane.
#[repr(align(64))]
struct Group<M: Measure> {
    sums: M::Sums<BLOCK>,
    sizes: [f64; BLOCK],
}

impl<M: Measure> Group<M> {
    #[inline(always)]
    fn new(measure: &M) -> Self {
        Self { sums: measure.zeros(), sizes: [0.0; BLOCK] }
    }

    /// Adds a point on the left in the lanes of `mask`, and on the right in the others.
    #[inline(always)]
    fn add_to_side(
        sides: &mut [Self; 2],
        measure: &M,
        limit: SizeLimit,
        point: usize,
        mask: u32,
        bits: [u32; BLOCK],
    ) {
        let (mut left, mut right) = ([0.0; BLOCK], [0.0; BLOCK]);
        for lane in 0..BLOCK {
            left[lane] = if mask & bits[lane] != 0 { 1.0 } else { 0.0 };
            right[lane] = 1.0 - left[lane];
        }
        sides[0].add(measure, limit, point, &left);
        sides[1].add(measure, limit, point, &right);
    }

    #[inline(always)]
    fn add(&mut self, measure: &M, limit: SizeLimit, point: usize, share: &[f64; BLOCK]) {
        measure.add(&mut self.sums, point, share);
        if let Some((sizes, _)) = limit {
            add_scaled(&mut self.sizes, sizes[point], share);
        }
    }

    /// Lowers `best` to the loss of splitting these points from the rest of the `whole`.
    #[inline(always)]
    fn price(&self, whole: &Self, measure: &M, limit: SizeLimit, best: &mut [f64; BLOCK]) {
        let (sums, totals) = (self.sums.as_ref(), whole.sums.as_ref());
        let below: [f64; BLOCK] = measure.loss(
            #[inline(always)]
            |at, lane| sums[at][lane],
        );
        let above: [f64; BLOCK] = measure.loss(
            #[inline(always)]
            |at, lane| totals[at][lane] - sums[at][lane],
        );
        for lane in 0..BLOCK {
            let (loss, size) = (below[lane] + above[lane], self.sizes[lane]);
            let is_allowed =
                limit.is_none_or(|(_, least)| (size >= least) & (whole.sizes[lane] - size >= least));
            best[lane] = if is_allowed & (loss < best[lane]) { loss } else { best[lane] };
        }
    }
}

/// A whole number of some width.
trait Count:
    Copy
    + Ord
    + From<bool>
    + Into<i64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Neg<Output = Self>
    + BitAnd<Output = Self>
{
    const ZERO: Self;

    fn narrow(value: i64) -> Self;
}

macro_rules! count {
    ($($width:ty),+) => {$(
        impl Count for $width {
            const ZERO: Self = 0;

            #[inline(always)]
            fn narrow(value: i64) -> Self {
                value as Self
            }
        }
    )+};
}

count!(i16, i32, i64);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes<T>([T; LANES]);

impl<T: Count> Lanes<T> {
    const ZERO: Self = Self([T::ZERO; LANES]);

    /// `value` on the left in the lanes of `mask`, and on the right in the others.
    #[inline(always)]
    fn shared(value: T, mask: u32, bits: [u32; LANES]) -> [Self; 2] {
        let mut left = Self::ZERO;
        for (lane, left) in left.0.iter_mut().enumerate() {
            *left = if mask & bits[lane] != 0 { value } else { T::ZERO };
        }
        [left, Self([value; LANES]).minus(left)]
    }

    #[inline(always)]
    fn with(mut self, other: Self, combine: impl Fn(T, T) -> T) -> Self {
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.with(other, T::add)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.with(other, T::sub)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.with(other, T::min)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.with(other, T::max)
    }

    #[inline(always)]
    fn only_if(self, condition: bool) -> Self {
        self.with(Self([-T::from(condition); LANES]), T::bitand)
    }
}
