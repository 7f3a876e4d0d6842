//! Seeded random numbers that do not depend on which thread draws them.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Generator = Xoshiro256PlusPlus;

/// The generator of one task (a tree, a bag) under the user's seed.
///
/// The seed is scrambled first, so that forests with neighbouring seeds share no tree.
pub fn generator(seed: u64, task: u64) -> Generator {
    Generator::seed_from_u64(SplitMix64::seed_from_u64(seed).next_u64() ^ task)
}
