//! Fitted core models as bytes: MessagePack with named fields, checked on the way in.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// Of arrays and maps within each other. An unknown field is skipped, and that recurses.
const MOST_DEPTH: usize = 16;
/// No fitted number comes near this, and no sum of numbers below it overflows.
const LARGEST: f64 = 1e290;

/// A model that can be saved. Each field states its key in the file, with `#[serde(rename)]`.
pub trait Saved: Serialize + DeserializeOwned {
    /// Verifies every index and size, so that no use of the model can panic or fail to end.
    fn check(&self) -> Result<()>;

    fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("writing plain data to memory cannot fail")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(MOST_DEPTH);
        let model = Self::deserialize(&mut reader).map_err(|cause| Error::Invalid(cause.to_string()))?;
        model.check()?;
        Ok(model)
    }
}

pub(crate) fn are_moderate(values: &[f64]) -> bool {
    values.iter().all(|value| value.abs() <= LARGEST)
}
