//! A module for each family of models. No family uses another.

pub mod additive;
pub mod boosting;
pub mod discriminant;
pub mod forecast;
pub mod lifetimes;
pub mod linear;
pub mod mixed;
pub mod neural;
pub mod rules;
pub mod scorecard;
pub mod trees;
