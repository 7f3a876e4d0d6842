"""A test in progress."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glassfit.analysis.planning.basis import Basis, labelled_columns, on_their_scales, read_formula
from glassfit.analysis.planning.constraints import Constraint, read_constraints
from glassfit.analysis.planning.factors import Factor, as_table
from glassfit.arrays import FloatArray, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.families import Family
from glassfit.base.protocol import target_of
from glassfit.data.containers import read_table
from glassfit.data.formula import Formula
from glassfit.data.formula.target import target_columns
from glassfit.data.labels import LabelIndex
from glassfit.data.response import Response
from glassfit.data.schema import find_column
from glassfit.data.vectors import positive_class, read_vector, refuse_missing
from glassfit.messages import ParameterError, held_warnings, quoted, setting, suggestion


@dataclass(eq=False)
class Experiment:
    """A model, the runs made so far, and where the next may lie."""

    model: Estimator
    #: None before the first run.
    X: pd.DataFrame | None
    y: VectorLike
    roles: dict[str, Any]
    region: dict[str, Factor]
    allowed: Any

    @cached_property
    def family(self) -> Family | None:
        """That of least squares or a generalised linear model, whose information the runs are chosen by."""
        if getattr(self.model, "_is_least_squares", False):
            return Family.of("gaussian")
        return getattr(self.model, "_chosen_family", None)

    @cached_property
    def formula(self) -> Formula:
        taken = {*(c for c in self.roles.values() if isinstance(c, str)), *target_columns(self.model.formula)}
        columns = list(self.region if self.X is None else self.X.columns)
        formula = read_formula(
            self.model.formula or ".", [name for name in columns if name not in taken], list(taken)
        )
        for name in (name for name in self.region if name not in formula.columns):
            hint = suggestion(name, formula.columns)
            raise ParameterError("region", f"names {name!r}, which the model does not read.{hint}")
        return formula

    @cached_property
    def covered(self) -> dict[str, Factor]:
        """What the runs so far have had of each column."""
        if self.X is None:
            return {}
        names, marked = list(self.X.columns), self.model.categorical_features
        marked = [] if marked is None else [marked] if isinstance(marked, str) else list(marked)
        if len(marked) == len(names) and all(isinstance(flag, bool | np.bool_) for flag in marked):
            marked = np.flatnonzero(marked).tolist()
        labels = labelled_columns(self.formula) | {
            names[find_column(c, names, "categorical_features")] for c in marked
        }
        used = (name for name in names if name in self.formula.columns)
        return {name: Factor.of_column(name, self.X[name], has_labels=name in labels) for name in used}

    @cached_property
    def factors(self) -> dict[str, Factor]:
        """What the next runs may have."""
        factors = self.covered | self.region
        for name, covered in self.covered.items():
            if covered.has_labels:
                factors[name] = Factor(name, factors[name].values.astype(object))
            elif factors[name].has_labels:
                raise ParameterError("region", f"gives labels for {name!r}, which holds numbers.")
        return on_their_scales(factors, self.formula)

    @cached_property
    def spanned(self) -> dict[str, Factor]:
        """What the runs so far and the next may have between them."""
        return {n: self.covered[n].covering(f) if n in self.covered else f for n, f in self.factors.items()}

    @cached_property
    def basis(self) -> Basis:
        """Without the terms of columns that never vary."""
        fixed = [name for name, factor in self.spanned.items() if len(factor.values) < 2]
        terms = [t for t in self.formula.terms if not any(set(each.columns) & set(fixed) for each in t)]
        if not terms:
            problem = f"must give {fixed[0]!r} a range or labels: so far it is only {self.spanned[fixed[0]]}."
            raise ParameterError("region", problem)
        return Basis(replace(self.formula, terms=tuple(terms)), self.spanned)

    @cached_property
    def constraints(self) -> list[Constraint]:
        return read_constraints(self.allowed, self.factors)

    @cached_property
    def made(self) -> pd.DataFrame:
        if self.X is None:
            return pd.DataFrame({name: f.column(f.values[:0]) for name, f in self.spanned.items()})
        return as_table(self.spanned.values(), self.X, "X")

    @cached_property
    def response(self) -> Response:
        """With classes as 1 for the positive one and 0 for the other, and successes as shares."""
        y, family = target_of(self.model, self.X, self.y), self.family
        if family is not None and is_classifier(self.model):
            y = _read_hits(y, self.X, getattr(self.model, "pos_label", None))
        has_classes = family is None and is_classifier(self.model)
        response = Response.read(read_table(self.X), y, has_classes=has_classes, **self.roles)
        return response if family is None else family.read(response)

    @property
    def can_be_fitted(self) -> bool:
        """Whether the runs so far estimate every term, and their outcomes vary."""
        if self.X is None or not np.ptp(self.response.target):
            return False
        return (
            self.family is None or np.linalg.matrix_rank(self.basis.matrix(self.made)) == self.basis.n_columns
        )

    @cached_property
    def fitted(self) -> Any:
        with held_warnings():
            return clone(self.model).fit(self.X, self.y, **self.roles)

    def scores(self, runs: pd.DataFrame) -> FloatArray:
        """With the average offset of the runs so far."""
        with held_warnings():
            scores: FloatArray = self.fitted._scores(self.fitted._encode(runs))[:, 0]
        return scores + np.mean(self._offsets)

    @cached_property
    def _offsets(self) -> FloatArray:
        parts = (self.response.score_offsets, self.fitted._formula_offset(self.X))
        return sum((part for part in parts if part is not None), np.zeros(len(self.made)))

    @cached_property
    def made_scores(self) -> FloatArray:
        return np.asarray(self.scores(self.made) + self._offsets - np.mean(self._offsets))

    @cached_property
    def information(self) -> FloatArray:
        """The information of each run so far, at a dispersion of 1."""
        return np.asarray(self.fitted._family.information(self.made_scores) * self.response.row_weights)


def _read_hits(y: VectorLike, X: Any, pos_label: Any) -> pd.Series:
    """1 for the positive class and 0 for the other, even if only one has been seen."""
    if y is None:
        raise ParameterError("y", "is needed: the outcome of each run so far.")
    series = read_vector(y, "y", len(X), X.index)
    refuse_missing(series.isna().to_numpy(), series, "y")
    labels = pd.Categorical(series).categories
    if len(labels) > 2:
        raise ValueError(f"next_runs is for outcomes of two kinds, but y has {quoted(labels.tolist())}.")
    if len(labels) == 2:
        hits = series == labels[positive_class(labels.to_numpy(), pos_label) or 0]
        return pd.Series(hits, dtype=np.float64)
    if pos_label is None and LabelIndex([0, 1]).find(labels.tolist())[0] < 0:
        raise ValueError(
            f"Every outcome so far is {labels.tolist()[0]!r}. Give the model {setting('pos_label')}, to say "
            "which outcome the probability is of."
        )
    is_positive = LabelIndex([1 if pos_label is None else pos_label]).find(labels.tolist())[0] == 0
    return pd.Series(float(is_positive), series.index)
