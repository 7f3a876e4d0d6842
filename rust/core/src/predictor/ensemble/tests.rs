//! Prediction and attribution of random models, against their definitions.

use rand::RngExt;

use super::{Member, TreeEnsemble};
use crate::data::{Cells, Layout, Table};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::{Context, Generator, generator};

const N_COLUMNS: usize = 6;
/// Holds the codes of 70 levels, and now and then a code beyond them.
const LEVELS: usize = 5;

/// Even, skewed, few-valued and extreme columns. All are exact in 32 bits, and often tie.
fn number(column: usize, random: &mut Generator) -> f64 {
    let even = f64::from(random.random_range(-1000..1000));
    match column {
        0 | 1 => even / 8.0,
        2 => f64::from((even / 30.0).exp() as f32),
        3 => (even / 400.0).round(),
        4 => {
            [f64::NEG_INFINITY, f64::from(f32::MIN), -0.0, 0.0, 1.0, f64::INFINITY][random.random_range(0..6)]
        }
        _ => f64::from(random.random_range(0..140)),
    }
}

fn random_tree(n_leaves: usize, n_outputs: usize, n_columns: usize, random: &mut Generator) -> Tree {
    let (mut tree, mut leaves) = (Tree::new(n_outputs), vec![0]);
    while leaves.len() < n_leaves {
        let node = leaves.swap_remove(random.random_range(0..leaves.len()));
        let (column, words) =
            (random.random_range(0..n_columns), [random.random(), random.random_range(0..64)]);
        let test = match column {
            LEVELS => Test::InLevels(&words[..random.random_range(1..=2)]),
            _ => Test::Below(number(column, random)),
        };
        let left = tree.split(node, column, test, random.random());
        leaves.extend([left, left + 1]);
    }
    for leaf in leaves {
        let values: Vec<f64> = (0..n_outputs).map(|_| random.random_range(-1.0..1.0)).collect();
        tree.set_leaf(leaf, random.random_range(-8.0..8.0f64).exp(), &values);
    }
    tree
}

/// Three outputs, from trees that give all of them and trees that give one, on the first `n_columns`.
fn random_model(sizes: &[usize], n_columns: usize, random: &mut Generator) -> TreeEnsemble {
    let member = |(index, &size): (usize, &usize)| match index % 4 {
        3 => random_tree(size, 3, n_columns, random).into(),
        first_output => Member { tree: random_tree(size, 1, n_columns, random), first_output },
    };
    TreeEnsemble::new(N_COLUMNS, vec![0.5, -2.0, 0.0], 0.3, sizes.iter().enumerate().map(member).collect())
        .unwrap()
}

fn random_cells(n_rows: usize, random: &mut Generator) -> Vec<f64> {
    let cell = |at| if random.random_bool(0.1) { f64::NAN } else { number(at % N_COLUMNS, random) };
    (0..n_rows * N_COLUMNS).map(cell).collect()
}

fn table(cells: &[f64]) -> Table<'_> {
    Table::dense(cells, cells.len() / N_COLUMNS, Layout::RowMajor).unwrap()
}

/// The outputs when only the columns in `known` are, and other splits share the row by cover.
fn expected(model: &TreeEnsemble, row: &[f64], known: usize) -> Vec<f64> {
    let mut sums = vec![0.0; model.n_outputs()];
    for Member { tree, first_output } in model.members() {
        let covers = if known + 1 < 1 << N_COLUMNS { tree.node_covers() } else { Vec::new() };
        let mut waiting = vec![(0, 1.0)];
        while let Some((at, share)) = waiting.pop() {
            let node = &tree.nodes()[at];
            if node.is_leaf() {
                let values = tree.leaf_values(node.leaf());
                sums[*first_output..].iter_mut().zip(values).for_each(|(sum, value)| *sum += share * value);
            } else if known >> node.column() & 1 == 1 {
                waiting.push((node.left() + usize::from(!tree.goes_left(node, row[node.column()])), share));
            } else {
                waiting.extend(
                    [node.left(), node.left() + 1].map(|child| (child, share * covers[child] / covers[at])),
                );
            }
        }
    }
    sums.iter().zip(model.base()).map(|(sum, base)| model.scale() * sum + base).collect()
}

#[test]
fn every_way_of_predicting_has_the_bits_of_a_plain_descent() {
    let (random, context) = (&mut generator(0, 0), Context::serial());
    let shapes = [
        vec![],
        vec![1, 1],
        vec![31; 300],
        [3, 63, 64, 65, 200].repeat(40),
        [1, 2, 255, 256, 257, 900].repeat(12),
    ];
    for (sizes, n_columns) in shapes.iter().flat_map(|sizes| [(sizes, LEVELS), (sizes, N_COLUMNS)]) {
        let (model, cells) = (random_model(sizes, n_columns, random), random_cells(4700, random));
        let rows = cells.chunks(N_COLUMNS);
        let truth: Vec<f64> = rows.flat_map(|row| expected(&model, row, (1 << N_COLUMNS) - 1)).collect();
        let narrow: Vec<f32> = cells.iter().map(|&cell| cell as f32).collect();
        for n_rows in [1, 3, 31, 100, 513, 4700] {
            let columns = (0..N_COLUMNS).map(|j| Cells::F32 { values: &narrow[j..], stride: N_COLUMNS });
            for table in [table(&cells[..n_rows * N_COLUMNS]), Table::new(n_rows, columns).unwrap()] {
                assert!(model.predict(&table, &context).unwrap() == truth[..3 * n_rows], "{n_rows} rows");
            }
        }
    }
}

#[test]
fn ranges_of_trees_add_up_to_the_prediction() {
    let (random, context) = (&mut generator(1, 0), Context::serial());
    let (model, cells) = (random_model(&[20; 60], N_COLUMNS, random), random_cells(600, random));
    let mut rest = model.predict(&table(&cells), &context).unwrap();
    for trees in [0..1, 1..1, 1..4, 4..60] {
        let part = model.predict_trees(&table(&cells), trees, &context).unwrap();
        rest.iter_mut().zip(part).for_each(|(rest, part)| *rest -= part);
    }
    assert!(rest.iter().all(|rest| rest.abs() < 1e-13));
}

#[test]
fn shapley_values_match_enumeration_alone_and_in_a_batch() {
    let (random, context) = (&mut generator(2, 0), Context::serial());
    let (model, cells) =
        (random_model(&[1, 2, 300, 40, 5, 1, 90, 150], N_COLUMNS, random), random_cells(70, random));
    let (values, base) = model.shapley(&table(&cells), &context).unwrap();
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    for (row, values) in cells.chunks(N_COLUMNS).zip(values.chunks(3 * N_COLUMNS)) {
        assert_eq!(model.shapley(&table(row), &context).unwrap().0, values);
        let worth: Vec<_> = (0..1 << N_COLUMNS).map(|known| expected(&model, row, known)).collect();
        for (at, value) in values.iter().enumerate() {
            let (bit, output) = (1 << (at / 3), at % 3);
            let gain = |others: usize| {
                let size = others.count_ones() as usize;
                let weight = factorial(size) * factorial(N_COLUMNS - 1 - size) / factorial(N_COLUMNS);
                weight * (worth[others | bit][output] - worth[others][output])
            };
            let truth: f64 = (0..1 << N_COLUMNS).filter(|others| others & bit == 0).map(gain).sum();
            assert!((value - truth).abs() < 1e-13, "{value} is not {truth}");
            assert!((base[output] - worth[0][output]).abs() < 1e-13);
        }
    }
}

/// One leaf of 1 lies under 400 splits on as many columns, each of which halves the cover. By
/// symmetry, a row that reaches it owes each column the same share.
#[test]
fn shapley_values_stay_exact_under_hundreds_of_columns() {
    let (depth, mut tree, mut node) = (400, Tree::new(1), 0);
    for column in 0..depth {
        let left = tree.split(node, column, Test::Below(0.5), true);
        tree.set_leaf(left, 0.5f64.powi(column as i32 + 1), &[0.0]);
        node = left + 1;
    }
    tree.set_leaf(node, 0.5f64.powi(depth as i32), &[1.0]);
    let (model, row) = (TreeEnsemble::mean_of(depth, vec![tree]).unwrap(), vec![1.0; depth]);
    let table = Table::dense(&row, 1, Layout::RowMajor).unwrap();
    let (values, _) = model.shapley(&table, &Context::serial()).unwrap();
    assert!(values.iter().all(|value| (value * depth as f64 - 1.0).abs() < 1e-11));
}
