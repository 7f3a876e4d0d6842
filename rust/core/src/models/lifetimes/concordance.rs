//! Harrell's concordance: how often the unit that was predicted to last longer did.

use super::risk_sets::{Histories, RiskSets};
use crate::runtime::Context;
use crate::{Result, ensure};

/// Over the pairs in which one unit is known to have failed first. Equal predictions count half.
/// NaN if there are no such pairs.
pub fn concordance(histories: Histories, predicted_lives: &[f64], context: &Context) -> Result<f64> {
    ensure!(predicted_lives.len() == histories.times.len(), "every row needs a prediction");
    let sets = RiskSets::new(histories)?;
    let (mut agreeing, mut all, mut ranks) = (0.0, 0.0, vec![0; sets.order.len()]);
    let weight = |position: usize| histories.weights.get(sets.order[position] as usize);
    for stratum in sets.times.chunk_by(|a, b| a.stratum == b.stratum) {
        let positions = stratum[0].censored.start..stratum[stratum.len() - 1].failed.end;
        let mut lives = Vec::from_iter(positions.map(|at| (predicted_lives[sets.order[at] as usize], at)));
        lives.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (rank, equal) in lives.chunk_by(|a, b| a.0 == b.0).enumerate() {
            equal.iter().for_each(|&(_, at)| ranks[at] = rank);
        }
        let mut survivors = WeightsByRank(vec![0.0; lives.len()]);
        for time in stratum {
            context.check()?;
            time.censored.clone().for_each(|at| survivors.add(ranks[at], weight(at)));
            let total = survivors.below(lives.len());
            for at in time.failed.clone() {
                agreeing += weight(at)
                    * (total - survivors.below(ranks[at]).midpoint(survivors.below(ranks[at] + 1)));
                all += weight(at) * total;
            }
            time.failed.clone().for_each(|at| survivors.add(ranks[at], weight(at)));
        }
    }
    Ok(agreeing / all)
}

/// Fenwick's tree.
struct WeightsByRank(Vec<f64>);

impl WeightsByRank {
    fn add(&mut self, mut rank: usize, weight: f64) {
        while let Some(sum) = self.0.get_mut(rank) {
            *sum += weight;
            rank |= rank + 1;
        }
    }

    fn below(&self, mut rank: usize) -> f64 {
        let mut sum = 0.0;
        while rank > 0 {
            sum += self.0[rank - 1];
            rank &= rank - 1;
        }
        sum
    }
}
