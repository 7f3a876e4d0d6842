//! A counting sort, and its result: a list of items for each key, all in one vector.

use std::ops::Range;

pub struct Buckets<T = u32> {
    /// Where each bucket starts in `items`, and then where the last one ends.
    starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Buckets<T> {
    /// From each item with its key. It reads `pairs` twice, and a bucket keeps their order.
    pub fn new(n_keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; n_keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items = vec![T::default(); starts[n_keys + 1]];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Makes a further bucket of the items that were added after the last one.
    pub fn close_bucket(&mut self) {
        self.starts.push(self.items.len());
    }

    #[inline(always)]
    pub fn of(&self, key: usize) -> &[T] {
        &self.items[self.starts[key]..self.starts[key + 1]]
    }

    /// The positions in `items` of each bucket.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.starts.windows(2).map(|ends| ends[0]..ends[1])
    }
}
