//! Fitted core models as bytes: MessagePack with named fields, checked on the way in.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// A model that can be saved. Its field names are part of the file format.
pub trait Saved: Serialize + DeserializeOwned {
    /// Verifies every index and size, so that no use of the model can panic or fail to end.
    fn check(&self) -> Result<()>;

    fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("writing plain data to memory cannot fail")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let model: Self = rmp_serde::from_slice(bytes).map_err(damaged)?;
        model.check().map_err(damaged)?;
        Ok(model)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(cause.to_string())
}
