//! Every registered family is held to these, with each of its links.

use super::*;
use crate::data::Weights;

const STEP: f64 = 1e-6;
const MEANS: [f64; 3] = [0.05, 0.4, 0.9];

fn families() -> impl Iterator<Item = Family> {
    Family::all().flat_map(|d| d.links.iter().map(|&link| Family::new(d.name, Some(link), None).unwrap()))
}

fn targets(family: Family) -> impl Iterator<Item = f64> {
    [-2.0, 0.0, 0.25, 1.0, 7.0].into_iter().filter(move |&y| family.check(&[y]).is_ok())
}

fn point(family: Family, score: f64, target: f64) -> [f64; 3] {
    let mut point = [[0.0]; 3];
    family.derivatives(&[score], &[target], point.each_mut().map(|cell| &mut cell[..]));
    point.map(|[cell]| cell)
}

fn slope(function: impl Fn(f64) -> f64, x: f64) -> f64 {
    (function(x + STEP) - function(x - STEP)) / (2.0 * STEP)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, family: Family) {
    assert!((found - expected).abs() < 1e-6 * (1.0 + expected.abs()), "{family:?}: {found} and {expected}");
}

#[test]
fn the_loss_is_half_the_deviance_and_has_these_derivatives() {
    for family in families() {
        for (y, mean) in targets(family).flat_map(|y| MEANS.map(|mean| (y, mean))) {
            let (score, mut least) = (family.link().score(mean), [0.0]);
            let [value, gradient, hessian] = point(family, score, y);
            family.least_losses(&[y], &mut least);
            assert_close(2.0 * (value - least[0]), family.deviance(y, mean.into()), family);
            assert_close(gradient, slope(|score| point(family, score, y)[0], score), family);
            let expected_at = if family.has_default_link() { y } else { mean };
            assert_close(hessian, slope(|score| point(family, score, expected_at)[1], score), family);
        }
    }
}

#[test]
fn the_information_is_the_curvature_at_a_target_equal_to_the_mean() {
    for (family, mean) in families().flat_map(|family| MEANS.map(|mean| (family, mean))) {
        let score = family.link().score(mean);
        let (information, its_slope) = family.information(score);
        assert_close(family.link().mean(score), mean, family);
        assert_close(information, slope(|score| point(family, score, mean)[1], score), family);
        assert_close(its_slope, slope(|score| family.information(score).0, score), family);
        if let Some(power) = family.variance_power() {
            assert_close(family.variance(mean.into()), mean.powf(power), family);
        }
    }
}

#[test]
fn the_likelihood_has_mass_1_and_the_stated_mean_and_variance() {
    const WIDTH: f64 = 1e-3;
    let (mean, precision) = (0.4, 6.0);
    for family in families().filter(|family| family.has_default_link()) {
        let step = if family.description().is_discrete { 1.0 / precision } else { WIDTH };
        let mut moments = [0.0; 3];
        for y in (-5000..20_000).map(|k| f64::from(k) * step).filter(|&y| family.check(&[y]).is_ok()) {
            let deviance = family.deviance(y, mean.into());
            let density = (family.saturated_log_likelihood(y, precision) - 0.5 * precision * deviance).exp();
            let is_atom = family.description().is_discrete || y == family.description().targets.low;
            let mass = if is_atom { density } else { density * WIDTH };
            moments.iter_mut().zip([1.0, y, (y - mean).powi(2)]).for_each(|(sum, term)| *sum += mass * term);
        }
        let expected = [1.0, mean, family.variance(mean.into()) / precision];
        // The grid misses half a cell beside an atom.
        assert!(moments.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{family:?}: {moments:?}");
    }
}

#[test]
fn the_cdf_has_the_stated_mean_and_variance() {
    const WIDTH: f64 = 1e-3;
    for (family, dispersion) in families().filter(|f| f.has_default_link()).flat_map(|f| [(f, 1.0), (f, 1.5)])
    {
        let description = family.description();
        let (mean, trials) = (0.4, if description.targets.high == 1.0 { 9.0 } else { 1.0 });
        let (step, middle) = if description.is_discrete { (1.0, 0.0) } else { (WIDTH, 0.5 * WIDTH) };
        let cdf = |y: f64| family.cdf(y + middle, mean, dispersion, trials);
        let mut moments = [0.0; 2];
        for y in (-10_000..20_000).map(|k| f64::from(k) * step) {
            let mass = cdf(y) - cdf(y - step);
            moments = [moments[0] + mass * y, moments[1] + mass * (y - trials * mean).powi(2)];
        }
        let expected = [trials * mean, trials * dispersion * family.variance(mean.into())];
        assert!(moments.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{family:?}: {moments:?}");
    }
}

#[test]
fn the_start_is_the_best_constant_and_always_finite() {
    for family in families() {
        let values: Vec<f64> = targets(family).collect();
        let start = family.start(&TargetTotals::of(&values, Weights(None), None));
        assert_close(values.iter().map(|&y| point(family, start, y)[1]).sum(), 0.0, family);
        assert!(
            values.iter().all(|&y| family.start(&TargetTotals::of(&[y], Weights(None), None)).is_finite())
        );
    }
}

#[test]
fn logistic_loss_keeps_its_digits_in_the_tails() {
    let sure = Logistic.at(60.0, 1.0);
    assert!((sure.value / (-60.0f64).exp() - 1.0).abs() < 1e-14);
    assert!((sure.gradient / -(-60.0f64).exp() - 1.0).abs() < 1e-14);
    assert_eq!(Logistic.at(-2000.0, 1.0).value, 2000.0);
}

#[test]
fn the_pinball_loss_has_its_gradient() {
    for score in [-7.3, 2.9] {
        let expected = slope(|score| Quantile(0.8).at(score, 1.0).value, score);
        assert!((Quantile(0.8).at(score, 1.0).gradient - expected).abs() < 1e-7);
    }
}

#[test]
fn softmax_of_two_scores_is_the_logistic_function() {
    let mut scores = [1000.0, 1001.5];
    let log_total = softmax(&mut scores);
    assert!((scores[1] - Link::Logit.mean(1.5)).abs() < 1e-15);
    assert!((log_total - 1001.5 - Logistic.at(1.5, 1.0).value).abs() < 1e-12);
}
