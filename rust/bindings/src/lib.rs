//! The extension module `glassfit._core`: one call an operation, and no mathematics.

mod additive;
mod asking;
mod boosting;
mod convert;
mod discriminant;
mod distinct;
mod ensemble;
mod family;
mod forecast;
mod forest;
mod generalised;
mod large;
mod least_squares;
mod lifetimes;
mod linear;
mod members;
mod mixed;
mod neural;
mod optimal;
mod ordinal;
mod penalised;
mod planning;
mod proof;
mod quantile;
mod ranking;
mod row_order;
mod rules;
mod runner;
mod scorecard;
mod selection;
mod table;
mod tree;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        additive::{Additive, fit_additive},
        boosting::{BoostingWorkers, fit_boosting, fit_boosting_distributed},
        discriminant::fit_discriminant,
        distinct::{count_positions, distinct_integers, distinct_objects, distinct_texts},
        ensemble::TreeEnsemble,
        family::{Family, Link, describe_families, describe_links},
        forecast::{Forecaster, season_length},
        forest::{fit_forest, grow_forest_part, merge_forest_parts},
        generalised::{
            answer_generalised, fit_generalised, invert_generalised, marginal_effects, profile_generalised,
        },
        large::{
            Statistics, bin_rows, cut_values, ensure_memory, fit_groups, memory_limit, merge_scatters,
            scatter,
        },
        least_squares::{
            absorbed_aliases, fit_least_squares, independent_terms, measure_collinearity, row_squares,
            sandwich,
        },
        lifetimes::{
            concordance, cox_derivatives, cox_residuals, fit_cox, fit_lifetimes, lifetime_limits,
            lifetime_rows,
        },
        linear::{linear_contributions, linear_scores, probabilities},
        members::ensemble_members,
        mixed::fit_mixed,
        neural::{Network, Optimiser, fit_network, fit_network_further},
        optimal::{fit_optimal_tree, tree_alternatives},
        ordinal::{fit_ordinal, ordinal_derivatives},
        penalised::{penalised_in_passes, penalised_path, penalised_validation},
        planning::{next_shots, optimal_runs, simulate_tests},
        proof::{Grid, additive_trees, rule_trees, thresholds},
        quantile::fit_quantiles,
        ranking::rank_cases,
        row_order::joint_ranks,
        rules::{RuleSet, fit_rules},
        runner::{Runner, instruction_set},
        scorecard::fit_scorecard,
        selection::{Stepper, best_subsets, principal_component_regression},
        table::{Readings, Sample, Table},
        tree::{fit_cart, tree_gains, tree_leaves, tree_nodes},
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
