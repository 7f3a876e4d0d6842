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

/// An integer that orders as [`f64::total_cmp`] does, and sorts faster.
#[inline(always)]
pub fn sort_key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ (bits >> 63 & i64::MAX)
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
    fn a_cell_that_lies_midway_goes_right_in_odd_units() {
        let odd = |count: i32| (f64::from(count) + 1234.567) * 1e-17;
        assert!((0..500).all(|count| odd(count + 1) >= between(odd(count), odd(count + 2))));
    }
}
