//! A node's points, sorted along each axis.

use std::ops::Range;

use super::measure::Cost;
use super::problem::{Problem, SizeLimit, sorted_by};
use crate::Result;
use crate::runtime::Context;

/// A point in a sorted list, with a mark if its rank is above that of the one before.
#[derive(Debug, Clone, Copy, Default)]
pub struct Entry(u32);

impl Entry {
    #[inline(always)]
    fn new(point: usize, steps_up: bool) -> Self {
        Self((point as u32) << 1 | u32::from(steps_up))
    }

    #[inline(always)]
    pub fn point(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline(always)]
    pub fn steps_up(self) -> bool {
        self.0 & 1 == 1
    }
}

/// An axis along which the points differ. Those of the highest rank are left out, since no cut
/// sends them left: a sparse column costs only its few cells.
pub struct List {
    pub axis: usize,
    pub cuts: Range<usize>,
    entries: Range<usize>,
}

/// Cuts are numbered through all lists, which is the order in which ties are broken. A cut's number
/// depends only on the set of points.
pub struct Lists {
    points: Vec<u32>,
    lists: Vec<List>,
    entries: Vec<Entry>,
    /// For each cut, the number of points on its left, and their slack.
    positions: Vec<u32>,
    slacks: Vec<Cost>,
}

impl Lists {
    pub const BYTES_PER_ENTRY: usize = size_of::<Entry>();
    pub const BYTES_PER_CUT: usize = size_of::<u32>() + size_of::<Cost>();

    pub fn of_all<M>(problem: &Problem<M>, context: &Context) -> Result<Self> {
        let (n_points, n_axes) = (problem.examples.len(), problem.axes.len());
        let most_cuts =
            problem.axes.iter().map(|axis| axis.ranks.iter().max().map_or(0, |&top| top as usize));
        let mut lists =
            Self::empty((0..n_points as u32).collect(), n_axes, n_points * n_axes, most_cuts.sum());
        for (axis, ranks) in problem.axes.iter().map(|axis| &axis.ranks).enumerate() {
            context.check()?;
            lists.push(axis, &problem.slacks, |entries| {
                let mut previous = 0;
                for (entry, point) in entries.iter_mut().zip(sorted_by(ranks)) {
                    let rank = ranks[point as usize];
                    *entry = Entry::new(point as usize, rank > std::mem::replace(&mut previous, rank));
                }
                n_points
            });
        }
        Ok(lists)
    }

    /// The lists of the points that `keeps` accepts.
    pub fn filtered(&self, slacks: &[Cost], keeps: impl Fn(usize) -> bool) -> Self {
        let (mut points, mut n_points) = (vec![0; self.points.len()], 0);
        for &point in &self.points {
            points[n_points] = point;
            n_points += usize::from(keeps(point as usize));
        }
        points.truncate(n_points);
        let at_most = |of: fn(&List) -> usize| self.lists.iter().map(|list| of(list).min(n_points)).sum();
        let (n_entries, n_cuts) = (at_most(|list| list.entries.len()), at_most(|list| list.cuts.len()));
        let mut lists = Self::empty(points, self.lists.len(), n_entries, n_cuts);
        for list in &self.lists {
            lists.push(list.axis, slacks, |entries| {
                let (mut count, mut step) = (0, 0);
                // The entries of a column of two values have no steps to carry.
                if list.cuts.len() == 1 {
                    for &entry in self.entries(list) {
                        entries[count] = entry;
                        count += usize::from(keeps(entry.point()));
                    }
                    return count;
                }
                for entry in self.entries(list) {
                    let kept = u32::from(keeps(entry.point()));
                    entries[count] = Entry(entry.0 | step);
                    count += kept as usize;
                    step = (step | entry.0) & (kept ^ 1);
                }
                count
            });
        }
        lists
    }

    /// Every buffer has one spare place, so that loops can write first and then decide to keep.
    fn empty(points: Vec<u32>, n_axes: usize, n_entries: usize, n_cuts: usize) -> Self {
        Self {
            points,
            lists: Vec::with_capacity(n_axes),
            entries: vec![Entry::default(); n_entries + 1],
            positions: vec![0; n_cuts + 1],
            slacks: vec![0; n_cuts + 1],
        }
    }

    /// `fill` writes sorted points and returns their number. All others rank above them.
    #[inline(always)]
    fn push(&mut self, axis: usize, slacks: &[Cost], fill: impl FnOnce(&mut [Entry]) -> usize) {
        let (first_entry, first_cut) =
            self.lists.last().map_or((0, 0), |list| (list.entries.end, list.cuts.end));
        let entries = &mut self.entries[first_entry..];
        let count = fill(entries);
        entries[0] = Entry::new(entries[0].point(), false);
        let (positions, cut_slacks) = (&mut self.positions[..], &mut self.slacks[..]);
        let (mut cut, mut slack) = (first_cut, 0);
        for (entry, position) in entries[..count].iter().zip(0..) {
            (positions[cut], cut_slacks[cut]) = (position, slack);
            cut += usize::from(entry.steps_up());
            slack += slacks[entry.point()];
        }
        (positions[cut], cut_slacks[cut]) = (count as u32, slack);
        cut += usize::from(0 < count && count < self.points.len());
        if cut > first_cut {
            let entries = first_entry..first_entry + positions[cut - 1] as usize;
            self.lists.push(List { axis, cuts: first_cut..cut, entries });
        }
    }

    #[inline(always)]
    pub fn points(&self) -> impl ExactSizeIterator<Item = usize> {
        self.points.iter().map(|&point| point as usize)
    }

    pub fn n_cuts(&self) -> usize {
        self.lists.last().map_or(0, |list| list.cuts.end)
    }

    pub fn lists(&self) -> &[List] {
        &self.lists
    }

    pub fn list_of(&self, cut: usize) -> &List {
        &self.lists[self.lists.partition_point(|list| list.cuts.end <= cut)]
    }

    #[inline(always)]
    pub fn entries(&self, list: &List) -> &[Entry] {
        &self.entries[list.entries.clone()]
    }

    #[inline(always)]
    pub fn position(&self, cut: usize) -> usize {
        self.positions[cut] as usize
    }

    /// The points on the left of a cut.
    pub fn left_of(&self, cut: usize) -> &[Entry] {
        &self.entries(self.list_of(cut))[..self.position(cut)]
    }

    pub fn slacks(&self) -> &[Cost] {
        &self.slacks
    }

    /// The cut of a list that has `position` points on its left.
    pub fn cut_at(&self, list: &List, position: usize) -> Option<usize> {
        let place = self.positions[list.cuts.clone()].binary_search(&(position as u32));
        place.ok().map(|place| list.cuts.start + place)
    }

    /// The cuts of a list that leave room for a leaf on each side.
    pub fn allowed_cuts(&self, list: &List, limit: SizeLimit) -> Range<usize> {
        let Some((sizes, least)) = limit else { return list.cuts.clone() };
        let total: f64 = self.points().map(|point| sizes[point]).sum();
        // Sizes are whole numbers.
        let [start, end] = [least - 1.0, total - least].map(|most| {
            let mut size = 0.0;
            let within = self.entries(list).iter().take_while(|entry| {
                size += sizes[entry.point()];
                size <= most
            });
            let count = within.count() as u32;
            list.cuts.start + self.positions[list.cuts.clone()].partition_point(|&position| position <= count)
        });
        start..end.max(start)
    }

    /// Whether a point goes left at a cut.
    pub fn rule<'a, M>(&self, problem: &'a Problem<M>, cut: usize) -> impl Fn(usize) -> bool + use<'a, M> {
        let ranks = &problem.axes[self.list_of(cut).axis].ranks[..];
        let last_left = ranks[self.left_of(cut)[self.position(cut) - 1].point()];
        move |point| ranks[point] <= last_left
    }
}
