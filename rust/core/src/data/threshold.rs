//! A threshold that can be printed in full.

/// The midpoint t of two cells, with `below` < t ≤ `above`, less the noise of binary arithmetic:
/// 0.15 for 0.1 and 0.2.
pub fn between(below: f64, above: f64) -> f64 {
    let middle = below.midpoint(above);
    let size = below.abs().max(above.abs());
    let narrow = |value: f64| f64::from(value as f32);
    let tidy = if narrow(below) == below && narrow(above) == above {
        // A 32-bit column is compared with a printed rule in 32 bits.
        Some(narrow(middle)).filter(|&tidy| tidy < above)
    } else {
        // Powers of ten up to 1e22 are exact, so the quotient is the decimal's nearest number.
        let decimals = 13 - size.log10().floor() as i32;
        let power = (0..=22).contains(&decimals).then(|| 10f64.powi(decimals));
        let rounded = power.map(|power| (middle * power).round() / power + 0.0);
        rounded.filter(|tidy| (tidy - middle).abs() <= 2.0 * f64::EPSILON * size)
    };
    // A later cell that lies midway, such as a count, then goes right however its units round it.
    let lowered = middle - 4.0 * f64::EPSILON * size;
    [tidy.unwrap_or(lowered), middle].into_iter().find(|&t| below < t && t <= above).unwrap_or(above)
}

/// The roundest number t with `below` < t ≤ `above`: zero, or else a multiple of the largest step
/// among ..., 100, 50, 10, 5, 1, 0.5, ... Of several, it is the nearest to the middle.
pub fn roundest(below: f64, above: f64) -> f64 {
    if below < 0.0 && 0.0 <= above {
        return 0.0;
    }
    let narrow = |value: f64| f64::from(value as f32);
    // A 32-bit column is compared with a printed rule in 32 bits.
    let is_narrow = narrow(below) == below && narrow(above) == above;
    let fits = |t: f64| below < t && t <= above && !(is_narrow && narrow(t) <= below);
    let middle = below.midpoint(above);
    let first_digit = below.abs().max(above.abs()).log10().floor() as i32;
    for exponent in (first_digit.saturating_sub(14)..=first_digit.min(308)).rev() {
        for step in [5.0, 1.0] {
            let steps = middle / (step * 10f64.powi(exponent));
            let other = if steps.round() < steps { 1.0 } else { -1.0 };
            // Reading the decimal gives the number that prints as it.
            let decimal = |count: f64| format!("{}e{exponent}", count * step).parse().ok();
            let mut nearest = [steps.round(), steps.round() + other].into_iter().filter_map(decimal);
            if let Some(t) = nearest.find(|&t| fits(t)) {
                return t;
            }
        }
    }
    above
}

/// An integer that orders as [`f64::total_cmp`] does, and sorts faster.
#[inline(always)]
pub fn sort_key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ (bits >> 63 & i64::MAX)
}

/// An integer that orders as the number does. Both zeros have one key, and NaN has `u64::MAX`.
#[inline(always)]
pub fn key_with_nan_last(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u64::MAX } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_are_short_and_always_part_their_cells() {
        assert_eq!(between(0.1, 0.2), 0.15);
        assert_eq!(between(20240104.0, 20240106.0), 20240105.0);
        for below in [-1e140, -0.3, 0.0, 5e-324, 1e-9, 1.0, 20240103.0] {
            assert_eq!(between(below, below.next_up()), below.next_up());
        }
    }

    #[test]
    fn the_roundest_number_parts_its_cells() {
        let cases = [
            (3.0, 4.0, 4.0),
            (-2.0, 7.0, 0.0),
            (36.2, 41.0, 40.0),
            (0.121, 0.17, 0.15),
            (-1320.0, -980.0, -1000.0),
        ];
        assert!(cases.into_iter().all(|(below, above, round)| roundest(below, above) == round));
        assert_eq!(roundest(0.7f32.into(), 0.8f32.into()), 0.8);
        for below in [-1e140, -0.3, 0.0, 5e-324, 1e-9, 1.0, 20240103.0] {
            assert_eq!(roundest(below, below.next_up()), below.next_up());
        }
    }

    #[test]
    fn a_cell_that_lies_midway_goes_right_in_odd_units() {
        let odd = |count: i32| (f64::from(count) + 1234.567) * 1e-17;
        assert!((0..500).all(|count| odd(count + 1) >= between(odd(count), odd(count + 2))));
    }
}
