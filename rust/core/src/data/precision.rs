//! How many digits of a column mean something.

use super::{Cells, Column};

impl Column<'_> {
    /// The relative error that storage may have put in a cell. For 64 bits it allows for a trip
    /// through text with 15 digits.
    pub fn precision(&self) -> f64 {
        match self.cells {
            Cells::F32 { .. } => f64::from(f32::EPSILON) / 2.0,
            Cells::F64 { .. } | Cells::Sparse(_) => 1e-14,
        }
    }
}
