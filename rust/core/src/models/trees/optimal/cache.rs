//! Outcomes by set of points and depth, shared by all threads, in bounded memory.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::solution::Outcome;

const SHARDS: usize = 64;
/// A slot in a table that has just doubled, and the splits that the outcome may keep alive.
const BYTES_PER_OUTCOME: f64 = 320.0;

type Shard = HashMap<(u128, usize), Outcome>;

pub struct Cache {
    shards: [Mutex<Shard>; SHARDS],
    shard_capacity: usize,
}

impl Cache {
    pub fn new(bytes: f64) -> Self {
        let shard_capacity = (bytes / BYTES_PER_OUTCOME) as usize / SHARDS;
        Self { shards: std::array::from_fn(|_| Mutex::default()), shard_capacity }
    }

    fn shard(&self, key: u128) -> MutexGuard<'_, Shard> {
        self.shards[key as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: u128, depth: usize) -> Option<Outcome> {
        self.shard(key).get(&(key, depth)).cloned()
    }

    /// A full shard forgets its shallowest outcomes, which are the quickest to work out again.
    pub fn put(&self, key: u128, depth: usize, outcome: &Outcome) {
        let mut shard = self.shard(key);
        if shard.len() >= self.shard_capacity {
            for forgotten in 2.. {
                shard.retain(|&(_, depth), _| depth > forgotten);
                if shard.len() <= self.shard_capacity / 2 {
                    break;
                }
            }
        }
        shard.insert((key, depth), outcome.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::super::solution::Solution;
    use super::*;

    #[test]
    fn a_full_cache_stays_within_its_limit_and_keeps_deep_outcomes() {
        let cache = Cache::new(10.0 * SHARDS as f64 * BYTES_PER_OUTCOME);
        cache.put(0, 5, &Outcome::settled(Solution::leaf(7, 0)));
        (1..100_000).for_each(|key| cache.put(key, 2, &Outcome::settled(Solution::leaf(0, 0))));
        assert!((0..SHARDS).all(|key| cache.shard(key as u128).len() <= 10));
        assert_eq!(cache.get(0, 5).map(|outcome| outcome.lower), Some(7));
    }
}
