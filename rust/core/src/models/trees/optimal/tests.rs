//! The search against exhaustive search, on small random tables of every kind of column.

use std::collections::HashMap;

use rand::RngExt;

use super::stumps::{Batch, LANES};
use super::*;
use crate::data::{Kind, Layout, Table, Weights};
use crate::runtime::{generator, supervise};
use crate::solve::splits::criterion::Impurity;

struct Case {
    cells: Vec<f64>,
    kinds: Vec<Kind>,
    target: Vec<f64>,
    weights: Vec<f64>,
    params: Params,
}

impl Case {
    fn random(seed: u64, n_rows: usize, max_depth: usize) -> Self {
        let random = &mut generator(seed, 0);
        let (mut cells, mut kinds) = (Vec::new(), Vec::new());
        for _ in 0..random.random_range(1..=4) {
            let has_levels = random.random_bool(0.3);
            let n_values =
                if has_levels { random.random_range(2..=5) } else { [2, 5, 1000][random.random_range(0..3)] };
            let missing = if random.random_bool(0.3) { 0.2 } else { 0.0 };
            kinds.push(if has_levels { Kind::Levels(n_values) } else { Kind::Ordered });
            cells.extend((0..n_rows).map(|_| match random.random_bool(missing) {
                true => f64::NAN,
                false => f64::from(random.random_range(0..n_values)),
            }));
        }
        let n_classes = [0, 0, 2, 2, 4][random.random_range(0..5)];
        let (n_steps, noise) = ([2, 1000][random.random_range(0..2)], random.random::<f64>());
        let target = cells[..n_rows].iter().map(|&cell| {
            let n_values = if n_classes == 0 { n_steps } else { n_classes };
            let value = if random.random_bool(noise) { random.random_range(0..1000) } else { cell as usize };
            (value % n_values) as f64
        });
        let target = target.collect();
        let weighting = random.random_range(0..5);
        let weights = (0..n_rows).map(|_| match weighting {
            0 => f64::from(random.random_range(1..4)),
            1 => f64::from(random.random_range(1..100_000)),
            2 => 0.01 + random.random::<f64>(),
            _ => 1.0,
        });
        let weights = weights.collect();
        let criterion = if n_classes == 0 { Impurity::SquaredError } else { Impurity::Gini };
        let params = Params {
            task: Task { criterion, n_classes },
            max_depth,
            leaf_penalty: [0.0, 0.0, 0.003, 0.04][random.random_range(0..4)],
            min_samples_leaf: [1, 1, 2, 5][random.random_range(0..4)],
            thresholds: Thresholds::All,
            time_limit: None,
            time_spent: 0.0,
            memory_limit: 100.0,
        };
        Self { cells, kinds, target, weights, params }
    }

    fn with_sample<T>(&self, work: impl FnOnce(Sample) -> T) -> T {
        let table = Table::dense(&self.cells, self.target.len(), Layout::ColumnMajor).unwrap();
        let table = table.with_kinds(self.kinds.clone());
        work(Sample::new(&table, &self.target, Weights(Some(&self.weights))).unwrap())
    }

    fn fit(&self, context: &Context) -> Fit {
        self.with_sample(|sample| {
            fit(sample, &self.params, &|| unreachable!("every threshold is searched"), context).unwrap()
        })
    }

    /// Every split, as the set of rows that go left.
    fn splits(&self) -> Vec<u64> {
        let mut splits = Vec::new();
        for (cells, kind) in self.cells.chunks(self.target.len()).zip(&self.kinds) {
            let rows = |test: &dyn Fn(f64) -> bool| {
                cells.iter().rfold(0, |set, &cell| set << 1 | u64::from(test(cell)))
            };
            let present: Vec<u64> = match kind {
                Kind::Levels(n) => {
                    (0..1 << n).map(|set| rows(&|x| !x.is_nan() && set >> x as u32 & 1 == 1)).collect()
                }
                Kind::Ordered => cells.iter().map(|&threshold| rows(&|x| x < threshold)).collect(),
            };
            splits.extend(present.into_iter().flat_map(|left| [left, left | rows(&f64::is_nan)]));
        }
        splits.sort_unstable();
        splits.dedup();
        splits
    }

    fn rows(&self, set: u64) -> impl Iterator<Item = (f64, f64)> {
        (0..self.target.len())
            .filter(move |row| set >> row & 1 == 1)
            .map(|row| (self.target[row], self.weights[row]))
    }

    fn size(&self, set: u64) -> f64 {
        self.rows(set).map(|(_, weight)| if weight.fract() == 0.0 { weight } else { 1.0 }).sum()
    }

    fn loss(&self, set: u64) -> f64 {
        let total =
            |term: &dyn Fn(f64) -> f64| self.rows(set).map(|(y, weight)| weight * term(y)).sum::<f64>();
        let mean = total(&|y| y) / total(&|_| 1.0);
        let errors = (0..self.params.task.n_classes).map(|class| total(&|y| f64::from(y != class as f64)));
        errors.reduce(f64::min).unwrap_or_else(|| total(&|y| (y - mean).powi(2)))
    }

    fn all_rows(&self) -> u64 {
        (1 << self.target.len()) - 1
    }

    fn leaf_objective(&self, set: u64) -> f64 {
        let scale = match self.params.task.n_classes {
            0 => self.loss(self.all_rows()).max(1e-6),
            _ => self.weights.iter().sum(),
        };
        self.loss(set) / scale + self.params.leaf_penalty
    }

    fn exhaustive(
        &self,
        set: u64,
        depth: usize,
        splits: &[u64],
        known: &mut HashMap<(u64, usize), f64>,
    ) -> f64 {
        if let Some(&best) = known.get(&(set, depth)) {
            return best;
        }
        let mut best = self.leaf_objective(set);
        for sides in splits.iter().map(|left| [set & left, set & !left]).take_while(|_| depth > 0) {
            if sides.iter().all(|&side| self.size(side) >= self.params.min_samples_leaf as f64) {
                best =
                    best.min(sides.iter().map(|&side| self.exhaustive(side, depth - 1, splits, known)).sum());
            }
        }
        known.insert((set, depth), best);
        best
    }

    /// The objective of a tree, from where it sends each row.
    fn objective_of(&self, tree: &Tree) -> f64 {
        let (n_rows, mut leaves) = (self.target.len(), HashMap::<usize, u64>::new());
        for row in 0..n_rows {
            *leaves.entry(tree.descend(|column| self.cells[column * n_rows + row])).or_default() |= 1 << row;
        }
        assert_eq!(leaves.len(), tree.n_leaves());
        assert!(leaves.values().all(|&set| self.size(set) >= self.params.min_samples_leaf as f64));
        assert!(tree.node_depths().iter().all(|&depth| depth as usize <= self.params.max_depth));
        leaves.values().map(|&set| self.leaf_objective(set)).sum()
    }
}

#[test]
fn the_objective_is_that_of_exhaustive_search() {
    for seed in 0..600 {
        let (n_rows, depth) = [(60, 1), (60, 2), (36, 3), (18, 4), (12, 6)][seed as usize % 5];
        let case = Case::random(seed, n_rows, depth);
        let fit = case.fit(&Context::serial());
        let best = case.exhaustive(case.all_rows(), depth, &case.splits(), &mut HashMap::new());
        for objective in [fit.objective, fit.lower_bound, case.objective_of(&fit.tree)] {
            assert!((objective - best).abs() < 1e-9, "seed {seed}: {objective} against {best}");
        }
        assert!(fit.is_optimal && fit.start_objective >= fit.objective);
    }
}

#[test]
fn the_tree_does_not_depend_on_threads_or_on_the_cache() {
    for seed in 0..60 {
        let (n_rows, depth) = [(400, 2), (90, 3), (30, 4)][seed as usize % 3];
        let mut case = Case::random(seed, n_rows, depth);
        let tree = case.fit(&Context::serial()).tree;
        for (threads, memory_limit) in [(2, 100.0), (5, 100.0), (3, 0.2)] {
            case.params.memory_limit = memory_limit;
            let shared = supervise(threads, |_, _| true, |context| Ok(case.fit(context))).unwrap();
            assert_eq!(shared.tree, tree, "seed {seed}");
        }
    }
}

#[test]
fn a_search_that_is_cut_short_brackets_the_optimum() {
    let mut n_cut_short = 0;
    for seed in 0..40 {
        let mut case = Case::random(seed, 63, 3 + seed as usize % 2);
        let best = case.fit(&Context::serial()).objective;
        for time_limit in [0.0, 1e-4, 3e-4, 1e-3, 3e-3] {
            case.params.time_limit = Some(time_limit);
            let fit = case.fit(&Context::serial());
            assert!(fit.lower_bound <= best + 1e-9 && best <= fit.objective + 1e-9, "seed {seed}");
            assert!((case.objective_of(&fit.tree) - fit.objective).abs() < 1e-9, "seed {seed}");
            assert!(fit.objective <= fit.start_objective && (!fit.is_optimal || fit.objective < best + 1e-9));
            n_cut_short += usize::from(!fit.is_optimal);
        }
    }
    assert!(n_cut_short > 20);
}

fn assert_lanes_match_plain_scans<M: Measure>(sample: Sample, params: &Params) {
    let context = &Context::serial();
    let columns =
        candidates::choose(sample, params, &|| unreachable!("every threshold is searched"), context)
            .unwrap()
            .columns;
    let merged = Merged::new::<M>(sample, &columns, context).unwrap();
    let problem = Problem::<M>::new(sample, columns, merged, params, context).unwrap();
    let (lists, clock) = (Lists::of_all(&problem, context).unwrap(), Clock::start(None, context));
    let cuts: Vec<usize> = (0..lists.n_cuts()).step_by(lists.n_cuts() / LANES + 1).collect();
    let mut masks = vec![0; lists.points().len()];
    let batch = Batch::new(&lists, &cuts, &mut masks, &clock);
    let limit = problem.size_limit();
    for (losses, limit) in
        [(problem.measure.stumps(&batch), None), (batch.by_sums(&problem.measure, limit), limit)]
    {
        for (lane, &cut) in cuts.iter().enumerate() {
            for (side, part) in Part::whole(&problem, &lists).sides(cut).iter().enumerate() {
                let plain = part.best_stump(limit).map_or(part.loss(), |(loss, _)| loss);
                assert_eq!(losses.leaf[side][lane], part.loss());
                assert_eq!(losses.split[side][lane].min(part.loss()), plain.min(part.loss()));
            }
        }
    }
}

#[test]
fn lanes_match_plain_scans() {
    for case in (0..100).map(|seed| Case::random(seed, 150, 2)) {
        case.with_sample(|sample| match case.params.task.n_classes {
            0 => assert_lanes_match_plain_scans::<Squares>(sample, &case.params),
            _ => assert_lanes_match_plain_scans::<Errors>(sample, &case.params),
        });
    }
}
