//! The one error type of the core.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The data or a parameter cannot be used. The text says what would work.
    #[error("{0}")]
    Invalid(String),
    /// The request needs more memory than the machine or the caller allows.
    #[error("{0}")]
    TooLarge(String),
    #[error("the work was cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Invalid(format!($($message)+))),
        }
    };
}
