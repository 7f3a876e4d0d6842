//! What a linear model's scores are for: one family's mean, or the probabilities of several classes.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Result, ensure};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// Of this many classes.
    Multinomial(usize),
    #[serde(untagged)]
    Single(Family),
}

impl Likelihood {
    pub fn family(self) -> Option<Family> {
        match self {
            Self::Multinomial(_) => None,
            Self::Single(family) => Some(family),
        }
    }

    /// With a score for every class.
    pub fn n_outputs(self) -> usize {
        match self {
            Self::Multinomial(n_classes) => n_classes,
            Self::Single(_) => 1,
        }
    }

    /// With the log-odds of each later class against the first.
    pub fn n_scores(self) -> usize {
        self.n_outputs().max(2) - 1
    }

    pub fn check(self, targets: &[f64]) -> Result<()> {
        match self {
            Self::Single(family) => family.check(targets),
            Self::Multinomial(n_classes) => {
                let is_class = |y: &f64| (0.0..n_classes as f64).contains(y);
                ensure!(
                    n_classes > 1 && targets.iter().all(is_class),
                    "y holds a class that the model lacks"
                );
                Ok(())
            }
        }
    }
}
