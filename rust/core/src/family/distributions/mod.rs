//! The families, one in each file.

use super::distribution::Distribution;

macro_rules! register {
    ($($file:ident::$distribution:ident,)+) => {
        $(pub mod $file;)+
        pub const REGISTERED: &[&dyn Distribution] = &[$(&$file::$distribution),+];
    };
}

register! {
    gaussian::Gaussian,
    binomial::Binomial,
    poisson::Poisson,
    negative_binomial::NegativeBinomial,
    gamma::Gamma,
    tweedie::Tweedie,
}
