//! Random sums of trees against enumeration of their grids.

use rand::RngExt;

use super::*;
use crate::predictor::ensemble::{Member, TreeEnsemble};
use crate::predictor::tree::{Test, Tree};
use crate::runtime::{Context, Generator, generator};

/// Two ordered columns, one of levels, one that may be missing, and one that is pinned.
fn grid() -> Grid {
    let steps = |n: u32| (0..n).map(f64::from).collect::<Vec<_>>();
    let columns = [
        (steps(6), true),
        (steps(5), true),
        (steps(4), false),
        (vec![f64::NAN, 1.0, 4.0], false),
        (vec![2.0], true),
    ];
    Grid::new(columns.map(|(values, ordered)| Candidates { values, ordered }).into()).unwrap()
}

fn random_model(random: &mut Generator) -> TreeEnsemble {
    let members = (0..random.random_range(1..8)).map(|_| {
        let (mut tree, mut leaves) = (Tree::new(1), vec![0]);
        for _ in 0..random.random_range(0..7) {
            let (node, column) =
                (leaves.swap_remove(random.random_range(0..leaves.len())), random.random_range(0..5));
            let set = [random.random_range(1..15)];
            let test = if column == 2 {
                Test::InLevels(&set)
            } else {
                Test::Below(f64::from(random.random_range(1..6)))
            };
            let left = tree.split(node, column, test, random.random());
            leaves.extend([left, left + 1]);
        }
        // Whole numbers, so that ties are common and every sum is exact.
        leaves.iter().for_each(|&leaf| tree.set_leaf(leaf, 1.0, &[f64::from(random.random_range(-4..5))]));
        Member::from(tree)
    });
    TreeEnsemble::new(5, vec![3.0], 1.0, members.collect()).unwrap()
}

fn every_point(grid: &Grid) -> Vec<Point> {
    (0..grid.n_columns()).fold(vec![Vec::new()], |points, column| {
        let extended =
            |point: Point| (0..grid.values(column).len() as u32).map(move |at| [&point[..], &[at]].concat());
        points.into_iter().flat_map(extended).collect()
    })
}

fn value(model: &TreeEnsemble, grid: &Grid, point: &[u32]) -> f64 {
    let of_tree = |Member { tree, .. }: &Member| {
        tree.leaf_values(
            tree.nodes()[tree.descend(|column| grid.values(column)[point[column] as usize])].leaf(),
        )[0]
    };
    model.base()[0] + model.members().iter().map(of_tree).sum::<f64>()
}

fn for_random_models(check: impl Fn(Score, &Grid, &[Point], &mut Generator, Budget)) {
    let (grid, context) = (grid(), Context::serial());
    let points = every_point(&grid);
    for seed in 0..1000 {
        let random = &mut generator(seed, 0);
        let model = random_model(random);
        check(Score { model: &model, weights: &[1.0] }, &grid, &points, random, Budget::new(None, &context));
    }
}

#[test]
fn the_maximum_is_attained_and_a_hurried_bound_still_holds() {
    for_random_models(|score, grid, points, _, budget| {
        let highest = points.iter().map(|point| value(score.model, grid, point)).fold(f64::MIN, f64::max);
        let found = maximum(score, grid, budget).unwrap();
        assert_eq!(
            (found.bound, value(score.model, grid, &found.point), found.is_exact),
            (highest, highest, true)
        );
        let hurried = maximum(score, grid, Budget::new(Some(0.0), budget.context)).unwrap();
        assert!(hurried.bound >= highest);
        assert!(!hurried.is_exact || value(score.model, grid, &hurried.point) == hurried.bound);
    });
}

#[test]
fn a_fall_is_found_exactly_when_there_is_one() {
    for_random_models(|score, grid, points, _, budget| {
        let falls = |point: &Point| {
            let next = [&[point[0] + 1], &point[1..]].concat();
            point[0] < 5 && value(score.model, grid, &next) < value(score.model, grid, point)
        };
        match find_fall(score, grid, 0, budget).unwrap() {
            Fall::Found(point) => assert!(falls(&point)),
            other => assert_eq!((other, points.iter().any(falls)), (Fall::Never, false)),
        }
    });
}

#[test]
fn the_nearest_point_is_the_cheapest_in_the_range() {
    for_random_models(|score, grid, points, random, budget| {
        let start = &points[random.random_range(0..points.len())];
        let price = |column: usize, at: usize| match column {
            0 | 1 => (at as f64 - f64::from(start[column])).abs() * [0.25, 0.75][column],
            _ => f64::from(at as u32 != start[column]),
        };
        let costs: Vec<Vec<f64>> = (0..5)
            .map(|column| (0..grid.values(column).len()).map(|at| price(column, at)).collect())
            .collect();
        let cost = |point: &Point| (0..5).map(|column| price(column, point[column] as usize)).sum::<f64>();
        let low = f64::from(random.random_range(-5..14));
        let high = low + f64::from(random.random_range(0..6));
        let reaches = |point: &&Point| (low..=high).contains(&value(score.model, grid, point));
        let goals =
            [Goal { score, floor: low }, Goal { score: Score { weights: &[-1.0], ..score }, floor: -high }];
        let found = nearest(&goals, grid, &costs, budget).unwrap();
        assert!(found.is_proved);
        assert_eq!(found.point.iter().filter(reaches).count(), found.point.iter().count());
        assert_eq!(
            found.point.as_ref().map(cost),
            points.iter().filter(reaches).map(cost).min_by(f64::total_cmp)
        );
    });
}
