use super::*;
use crate::data::{Layout, Reading, UNKNOWN_LEVEL, Weights};
use crate::linalg::moments::Moments;

const N_ROWS: usize = 1500;

/// A number, labels of 9 levels with missing and unknown ones, a number, and labels of 14 levels.
fn cells() -> Vec<f64> {
    let cell = |i: usize, j: usize| match (j, (i * i + 3 * i * j) % 11) {
        (1, 9) => f64::NAN,
        (1, _) if i.is_multiple_of(97) => UNKNOWN_LEVEL,
        (1, _) => (i * 5 % 9) as f64,
        (3, _) => (i / 3 % 14) as f64,
        (_, k) => (k as f64).sqrt(),
    };
    (0..4 * N_ROWS).map(|k| cell(k % N_ROWS, k / N_ROWS)).collect()
}

fn terms<'a>(table: &Table<'a>) -> Table<'a> {
    let level = |j, code: u32| (j, Reading::Level { code, share: 0.1, fill: f64::from(code) / 50.0 });
    let mut terms = vec![(0, Reading::Plain)];
    terms.extend((1..=9).map(|code| level(1, code)));
    terms.push((2, Reading::Plain));
    terms.extend([0, 1, 2, 4, 5, 7, 8, 11].map(|code| level(3, code)));
    table.terms(&terms).unwrap()
}

#[test]
fn codes_give_what_their_indicators_do() {
    let cells = cells();
    let coded = terms(&Table::dense(&cells, N_ROWS, Layout::ColumnMajor).unwrap());
    let copy: Vec<f64> = coded.columns().iter().flat_map(|column| column.values().into_owned()).collect();
    let dense = Table::dense(&copy, N_ROWS, Layout::ColumnMajor).unwrap();
    let vector = |length: usize| Vec::from_iter((0..length).map(|k| (k as f64).sin()));
    let (target, factors, width) = (vector(N_ROWS), vector(BLOCK_ROWS), coded.n_columns() + 2);
    let matrix = Mat::from_fn(3, width, |i, j| ((i + 2 * j) as f64).cos());
    let listed: Vec<u32> = (0..N_ROWS as u32).rev().step_by(2).collect();
    for rows in [Rows::Span(3..N_ROWS), Rows::Listed(&listed)] {
        let [found, expected] = [&coded, &dense].map(|table| {
            let design = Design::new(table, Some(&target), vector(width - 1)).unwrap();
            assert_eq!(matches!(design.storage, Storage::Coded(_)), std::ptr::eq(table, &coded));
            let root = Mat::from_fn(width, 2 * width, |i, j| ((3 * i + j * j) as f64).sin() / 30.0);
            let forms = QuadraticForms::new(&design, root.as_ref(), &Context::serial()).unwrap();
            let add = |(results, products): &mut (Vec<f64>, Products), block: &mut Block| {
                let (mut scores, mut sums) = (vec![0.0; block.rows().len()], vec![0.0; width]);
                block.scores(&vector(width), &mut scores);
                block.add_sums(&factors, &mut sums);
                block.add_products(Some(&factors), products);
                results.extend([scores, sums].concat());
                results.extend(forms.of(block).concat());
                for matrix in [block.to_matrix(), block.mapped(matrix.as_ref())] {
                    results.extend(matrix.col_iter().flat_map(|column| column.iter()));
                }
            };
            let start = || (Vec::new(), design.products());
            let (mut results, products) = design
                .pass(&rows, &Context::serial(), start, add, |own, other| {
                    own.0.extend(other.0);
                    own.1.merge(other.1);
                })
                .unwrap();
            let lower = design.lower_triangle(products);
            (0..width).for_each(|j| results.extend(&lower.col_as_slice(j)[j..]));
            results
        });
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-10));
    }
}

#[test]
fn levels_that_are_constant_in_the_rows_have_exactly_no_scatter() {
    let cells = cells();
    let table = terms(&Table::dense(&cells, N_ROWS, Layout::ColumnMajor).unwrap());
    let weights: Vec<f64> = (0..N_ROWS).map(|i| 1.0 / (i + 1) as f64).collect();
    let rows: Vec<u32> = (0..N_ROWS as u32).filter(|i| i / 3 % 14 == 4).collect();
    let sample = Sample::new(&table, &weights, Weights(Some(&weights))).unwrap();
    let scatter = Moments::of(sample, &rows[..], &Context::serial()).unwrap().scatter;
    assert!(scatter.get(.., 11..19).norm_max() == 0.0 && scatter.get(.., ..11).norm_max() > 0.0);
}
