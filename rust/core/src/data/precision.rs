//! How many digits of a column mean something.

use super::{Cells, Column};

impl Column<'_> {
    pub fn precision(&self) -> f64 {
        self.precision
    }
}

impl Cells<'_> {
    /// The relative error that storage may have put in a cell. For 64 bits it allows for a trip
    /// through text with 15 digits.
    pub(super) fn precision(&self) -> f64 {
        match self {
            Cells::F32 { .. } => f64::from(f32::EPSILON) / 2.0,
            Cells::F64 { .. } | Cells::Sparse(_) | Cells::Coded(_) => 1e-14,
        }
    }
}
