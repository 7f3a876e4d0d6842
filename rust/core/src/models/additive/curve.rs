//! A step on one column's curve.

use super::averaging::{CandidateShapes, ResidualScale, Sums};
use super::axis::{Axis, Ramp, bumps, ramps};
use crate::runtime::simd::add_scaled;

/// In an ordered column, the prior weights of all single bins, and of each way to move all at once.
const SPIKE_PRIOR: f64 = 0.3;
const ROUGHNESS_PRIOR: f64 = 0.1;
/// Ridges, in rows, under which all bins can move at once.
const RIDGES: [f64; 4] = [1.0, 5.0, 25.0, 125.0];

/// The shapes of a curve: ramps, bumps, single bins, and all bins at once.
#[derive(Debug, Clone)]
pub struct Curve {
    positions: Vec<f64>,
    ramps: Vec<Ramp>,
    /// 1 to rise, -1 to fall, 0 if free. Missing values are always free.
    direction: i8,
}

impl Curve {
    pub fn new(axis: &Axis, direction: i8) -> Self {
        let mut ramps = ramps(axis.positions.len());
        if direction == 0 {
            ramps.extend(bumps(axis.positions.len()));
        }
        Self { positions: axis.positions.clone(), ramps, direction }
    }

    pub fn is_constrained(&self) -> bool {
        self.direction != 0
    }

    /// Writes a full step from `current`, of mean 0. It keeps the curve's direction, as does any
    /// part of it.
    pub fn step(
        &self,
        sums: &[Sums],
        current: &[f64],
        noise: ResidualScale,
        candidate_shapes: &mut CandidateShapes,
        step: &mut [f64],
    ) {
        let (missing, sign) = (sums.len() - 1, if self.direction < 0 { -1.0 } else { 1.0 });
        let all = Sums::total(sums);
        let level = all.residual / all.hessian;
        let sums: Vec<Sums> =
            sums.iter().map(|&bin| Sums { residual: bin.residual - level * bin.hessian, ..bin }).collect();
        candidate_shapes.clear();

        let cumulative = CumulativeSums::new(&sums[..self.positions.len()], &self.positions);
        let ramps = self.ramps.iter().map(|ramp| {
            let sums = cumulative.of(ramp);
            let floor = if self.direction == 0 { f64::MIN } else { -self.room(ramp, current) };
            (ramp.prior, Sums { residual: sign * sums.residual, ..sums }, floor)
        });
        candidate_shapes.add(noise, ramps.collect::<Vec<_>>().into_iter());
        let singles = if self.direction == 0 { 0 } else { missing }..sums.len();
        let single_prior = if self.ramps.is_empty() { 1.0 } else { SPIKE_PRIOR } / missing as f64;
        let alone = |prior: f64| {
            move |bin: &Sums| {
                let share = bin.hessian / all.hessian;
                let variance = bin.variance * (1.0 - 2.0 * share) + all.variance * share * share;
                (
                    prior,
                    Sums {
                        residual: bin.residual,
                        hessian: bin.hessian * (1.0 - share),
                        variance,
                        padding: 0.0,
                    },
                    f64::MIN,
                )
            }
        };
        candidate_shapes.add(noise, sums[singles.start..missing].iter().map(alone(single_prior)));
        candidate_shapes.add(noise, sums[missing..].iter().map(alone(1.0)));
        let ridges = RIDGES.map(|rows| rows * noise.row_hessian);
        let (prior, own) = match self.ramps.is_empty() {
            true => (1.0, sums.clone()),
            false => (ROUGHNESS_PRIOR, against_neighbours(&sums[..missing])),
        };
        if self.direction == 0 && missing > 2 {
            log_evidences_of_all_bins(&own, ridges, noise)
                .into_iter()
                .for_each(|log_evidence| candidate_shapes.add_with_evidence(prior, log_evidence));
        }
        candidate_shapes.average();

        let (of_ramps, rest) = candidate_shapes.sizes.split_at(self.ramps.len());
        let (of_singles, of_ridges) = rest.split_at(singles.len());
        step.fill(0.0);
        self.add_ramps(of_ramps, sign, &sums, step);
        add_scaled(&mut step[singles], 1.0, of_singles);
        for (ridge, share) in ridges.iter().zip(of_ridges) {
            step.iter_mut()
                .zip(&own)
                .for_each(|(step, bin)| *step += share * bin.residual / (bin.hessian + ridge));
        }
        centre(step, &sums);
    }

    /// How much of a ramp can be taken from the curve before it turns.
    fn room(&self, ramp: &Ramp, current: &[f64]) -> f64 {
        let x = &self.positions;
        let slope = |bin: usize| {
            f64::from(self.direction) * (current[bin + 1] - current[bin]) / (x[bin + 1] - x[bin])
        };
        (ramp.low..ramp.high).map(slope).fold(f64::MAX, f64::min).max(0.0) * (x[ramp.high] - x[ramp.low])
    }

    /// Writes the sum of the ramps, with a mean of 0 over the rows that have a value.
    fn add_ramps(&self, sizes: &[f64], sign: f64, sums: &[Sums], step: &mut [f64]) {
        let x = &self.positions;
        let step = &mut step[..x.len()];
        // `step` first holds the changes of slope.
        for (ramp, size) in self.ramps.iter().zip(sizes) {
            let mut rise = |low: usize, high: usize, size: f64| {
                let slope = size / (x[high] - x[low]);
                step[low] += slope;
                step[high] -= slope;
            };
            rise(ramp.low, ramp.high, sign * size);
            if let Some(end) = ramp.end {
                rise(ramp.high, end, -size);
            }
        }
        let (mut slope, mut value) = (0.0, 0.0);
        for (bin, step) in step.iter_mut().enumerate() {
            value += slope * (x[bin] - x[bin.saturating_sub(1)]);
            slope += std::mem::replace(step, value);
        }
        centre(step, sums);
    }
}

fn centre(values: &mut [f64], sums: &[Sums]) {
    let hessian = Sums::total(&sums[..values.len()]).hessian;
    let sum: f64 = values.iter().zip(sums).map(|(value, bin)| value * bin.hessian).sum();
    let mean = if hessian > 0.0 { sum / hessian } else { 0.0 };
    values.iter_mut().for_each(|value| *value -= mean);
}

/// Each bin's residual less that of the bins around it, so that a smooth trend is no evidence of
/// roughness.
fn against_neighbours(sums: &[Sums]) -> Vec<Sums> {
    const REACH: usize = 3;
    let contrast = |(index, bin): (usize, &Sums)| {
        let window = Sums::total(&sums[index.saturating_sub(REACH)..sums.len().min(index + REACH + 1)]);
        let share = bin.hessian / window.hessian.max(f64::MIN_POSITIVE);
        Sums {
            residual: bin.residual - share * window.residual,
            hessian: bin.hessian * (1.0 - share),
            variance: bin.variance * (1.0 - share),
            padding: 0.0,
        }
    };
    sums.iter().enumerate().map(contrast).collect()
}

/// For each ridge, the log of the evidence that every bin has a normal effect of its own.
fn log_evidences_of_all_bins<const N: usize>(
    sums: &[Sums],
    ridges: [f64; N],
    noise: ResidualScale,
) -> [f64; N] {
    let mut log_evidences = [0.0; N];
    // One logarithm serves as many bins as cannot underflow their product.
    for bins in sums.chunks(16) {
        let mut kept = [1.0; N];
        for bin in bins {
            if bin.hessian < 1e-9 * noise.row_hessian {
                continue;
            }
            let variance = bin.variance.max(noise.dispersion * bin.hessian);
            let z_squared = bin.residual * bin.residual / variance;
            for r in 0..N {
                let unmoved = ridges[r] / (bin.hessian + ridges[r]);
                log_evidences[r] += 0.5 * z_squared * (1.0 - unmoved);
                kept[r] *= unmoved;
            }
        }
        (0..N).for_each(|r| log_evidences[r] += 0.5 * kept[r].ln());
    }
    log_evidences
}

/// CumulativeSums sums over the bins, from which any ramp's sums follow at once.
struct CumulativeSums<'a> {
    positions: &'a [f64],
    /// Before each bin, the sums times 1, x and x². Each has a lane for residual, hessian and variance.
    before: Vec<[[f64; 3]; 3]>,
}

impl<'a> CumulativeSums<'a> {
    fn new(sums: &[Sums], positions: &'a [f64]) -> Self {
        let mut cumulative = [[0.0; 3]; 3];
        let after = sums.iter().zip(positions).map(|(bin, &x)| {
            for (sums, power) in cumulative.iter_mut().zip([1.0, x, x * x]) {
                *sums = [
                    sums[0] + bin.residual * power,
                    sums[1] + bin.hessian * power,
                    sums[2] + bin.variance * power,
                ];
            }
            cumulative
        });
        Self { positions, before: [[[0.0; 3]; 3]].into_iter().chain(after).collect() }
    }

    /// The sums times a rise from `low` to `high`, and times its square.
    #[inline(always)]
    fn of_rise(&self, low: usize, high: usize) -> ([f64; 3], [f64; 3]) {
        let (all, top, start) =
            (&self.before[self.positions.len()][0], &self.before[high], &self.before[low + 1]);
        let mut first: [f64; 3] = std::array::from_fn(|lane| all[lane] - top[0][lane]);
        let mut second = first;
        if high > low + 1 {
            let origin = self.positions[low];
            let slope = 1.0 / (self.positions[high] - origin);
            for lane in 0..3 {
                let inside = |power: usize| top[power][lane] - start[power][lane];
                first[lane] += (inside(1) - origin * inside(0)) * slope;
                second[lane] += (inside(2) - origin * (2.0 * inside(1) - origin * inside(0))) * slope * slope;
            }
        }
        (first, second)
    }

    /// The sums of the ramp less its mean.
    #[inline(always)]
    fn of(&self, ramp: &Ramp) -> Sums {
        let (mut first, mut second) = self.of_rise(ramp.low, ramp.high);
        if let Some(end) = ramp.end {
            let (fall, fall_squared) = self.of_rise(ramp.high, end);
            for lane in 0..3 {
                first[lane] -= fall[lane];
                second[lane] += fall_squared[lane] - 2.0 * fall[lane];
            }
        }
        let all = &self.before[self.positions.len()][0];
        let mean = first[1] / all[1].max(f64::MIN_POSITIVE);
        let centred = |lane: usize| second[lane] - mean * (2.0 * first[lane] - mean * all[lane]);
        Sums { residual: first[0] - mean * all[0], hessian: centred(1), variance: centred(2), padding: 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::runtime::generator;

    #[test]
    fn running_sums_and_slopes_match_the_ramps_written_out() {
        let mut random = generator(0, 0);
        for n_bins in [2, 3, 7, 40, 255] {
            let positions = Vec::from_iter(
                (0..n_bins).map(|bin| (bin as f64 + 0.9 * random.random::<f64>()) / n_bins as f64),
            );
            let sums = Vec::from_iter(
                (0..n_bins).map(|_| Sums::of_row(random.random_range(-1.0..1.0), random.random(), 2.0)),
            );
            let curve = Curve {
                positions: positions.clone(),
                ramps: [ramps(n_bins), bumps(n_bins)].concat(),
                direction: 0,
            };
            let cumulative = CumulativeSums::new(&sums, &positions);
            for (index, ramp) in curve.ramps.iter().enumerate() {
                let mut shape = Vec::from_iter((0..n_bins).map(|bin| ramp.at(&positions, bin)));
                centre(&mut shape, &sums);
                let fast = cumulative.of(ramp);
                let plain = shape.iter().zip(&sums).fold(Sums::default(), |all, (x, bin)| {
                    all.plus(Sums {
                        residual: x * bin.residual,
                        hessian: x * x * bin.hessian,
                        variance: x * x * bin.variance,
                        padding: 0.0,
                    })
                });
                let gaps = [
                    fast.residual - plain.residual,
                    fast.hessian - plain.hessian,
                    fast.variance - plain.variance,
                ];
                assert!(gaps.iter().all(|gap| gap.abs() < 1e-8), "{ramp:?}: {gaps:?}");

                let (sizes, mut built) =
                    (Vec::from_iter((0..=index).map(|k| f64::from(k == index))), vec![0.0; n_bins]);
                curve.add_ramps(&sizes, 1.0, &sums, &mut built);
                assert!(built.iter().zip(&shape).all(|(a, b)| (a - b).abs() < 1e-10), "{ramp:?}");
            }
        }
    }
}
