//! One forest from single trees, or from parts that were grown separately, each on all rows or on some.

use std::collections::BTreeMap;

use super::grow::GrownTree;
use super::out_of_bag::{Errors, OutOfBag};
use super::permutation::RunningMoments;
use super::{Fit, ForestSettings, ensure_room};
use crate::data::Sample;
use crate::persist::Saved;
use crate::predictor::ensemble::TreeEnsemble;
use crate::predictor::tree::Tree;
use crate::solve::splits::task::Units;
use crate::{Result, ensure};

impl Saved for Fit {
    fn check(&self) -> Result<()> {
        let (n_columns, n_outputs) = (self.model.n_columns(), self.model.n_outputs());
        ensure!(
            self.oob_prediction.len() == self.oob_counts.len() * n_outputs
                && [self.impurity_shares.len(), self.permutation_rises.len()] == [n_columns; 2],
            "a part's measures do not match its trees"
        );
        self.model.check()
    }
}

pub struct Merger<'a> {
    n_rows: usize,
    pub(super) units: Units,
    /// Trees that have finished before an earlier one, with their permutation importances.
    early: BTreeMap<usize, (GrownTree, Option<Vec<f64>>)>,
    trees: Vec<Tree>,
    out_of_bag: OutOfBag<'a>,
    errors: Vec<Errors>,
    /// The impurity that each column removes, and the logarithm of its unit: for parts, the first one's total.
    gains: (Vec<f64>, Option<f64>),
    rises: RunningMoments,
}

impl<'a> Merger<'a> {
    /// `settings` are the whole forest's. The cells of `sample` are not read.
    pub fn new(sample: Sample<'a>, settings: &ForestSettings) -> Result<Self> {
        settings.task.check(sample)?;
        ensure_room(settings, sample.n_rows())?;
        let (n_columns, units) = (sample.table.n_columns(), Units::of(sample, settings.task));
        Ok(Self {
            n_rows: sample.n_rows(),
            units,
            early: BTreeMap::new(),
            trees: Vec::new(),
            out_of_bag: OutOfBag::new(sample, settings.task, units),
            errors: Vec::new(),
            gains: (vec![0.0; n_columns], None),
            rises: RunningMoments::new(n_columns),
        })
    }

    /// Takes trees as they finish and adds them up in the order of `index`, whichever threads grew them.
    pub(super) fn add_tree(&mut self, index: usize, grown: GrownTree, rises: Option<Vec<f64>>) {
        self.gains.1 = Some(2.0 * self.units.target.ln() + self.units.weight.ln());
        self.early.insert(index, (grown, rises));
        while let Some((mut grown, rises)) = self.early.remove(&self.trees.len()) {
            self.errors.push(self.out_of_bag.add(&grown));
            self.gains.0.iter_mut().zip(&grown.gains).for_each(|(total, gain)| *total += gain);
            rises.inspect(|rises| self.rises.add(rises));
            grown.tree.scale_values(self.units.target);
            self.trees.push(grown.tree);
        }
    }

    /// Adds the next trees, which grew on `rows`. Beyond the first part, the out-of-bag errors
    /// are known only at a part's end, and are NaN before it.
    pub fn add(&mut self, mut part: Fit, rows: &[u32]) -> Result<()> {
        ensure!(
            rows.len() == part.oob_counts.len() && rows.iter().all(|&row| (row as usize) < self.n_rows),
            "a part of trees grew on other rows"
        );
        part.oob_prediction.iter_mut().for_each(|value| *value /= self.units.target);
        let predictions = part.oob_prediction.chunks(part.model.n_outputs());
        let entries = rows.iter().zip(predictions).zip(&part.oob_counts).filter(|(_, count)| **count > 0);
        let errors = self.out_of_bag.add_means(entries.map(|((&row, values), &count)| (row, values, count)));
        if !self.trees.is_empty() {
            part.oob_errors.fill(Errors { squared: f64::NAN, wrong: f64::NAN });
        }
        part.oob_errors.pop();
        self.errors.extend(part.oob_errors.into_iter().chain([errors]));

        let weight = (part.log_impurity - *self.gains.1.get_or_insert(part.log_impurity)).min(700.0).exp();
        self.gains.0.iter_mut().zip(&part.impurity_shares).for_each(|(gain, share)| *gain += weight * share);
        self.rises.absorb(part.n_permuted, &part.permutation_rises, self.units.target.powi(2));
        self.trees.extend(part.model.members().iter().map(|member| member.tree.clone()));
        Ok(())
    }

    pub fn finish(self) -> Result<Fit> {
        let ((gains, log_unit), (oob_prediction, oob_counts)) = (self.gains, self.out_of_bag.finish());
        let gained = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Ok(Fit {
            model: TreeEnsemble::mean_of(gains.len(), self.trees)?,
            oob_prediction,
            oob_counts,
            oob_errors: self.errors,
            impurity_shares: gains.iter().map(|gain| gain / gained).collect(),
            log_impurity: gained.ln() + log_unit.unwrap_or(0.0),
            n_permuted: self.rises.n_trees,
            permutation_rises: self.rises.finish(self.units.target.powi(2)),
        })
    }
}
