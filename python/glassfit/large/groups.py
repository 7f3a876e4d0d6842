"""One model for each group of rows."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.linear_model import LinearModel
from glassfit.base.parameters import check_parameters, estimator, fitted, parameter
from glassfit.base.protocol import formula_of
from glassfit.data.containers import RawTable, indexable, read_table, take_rows
from glassfit.data.design import with_intercept
from glassfit.data.roles import all_roles, given_roles, refuse_roles
from glassfit.deferred import sklearn
from glassfit.large.cluster import by_whole_groups
from glassfit.large.group_fits import (
    GroupFits,
    as_index,
    names_in,
    roles_at,
    rows_of,
    take_columns,
    take_labels,
    take_roles,
)
from glassfit.large.source import is_dask_frame
from glassfit.messages import counted, joined, quoted, warn
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.saving.pickles import PickledInFormat

#: The entries of a model's `stats` that the table of all groups shows.
_MEASURES = ("r2", "sigma", "deviance", "held_out_loss", "oob_r2", "oob_accuracy", "converged")
_MOST_SHOWN = 20


def fit_groups(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    by: Any = None,
    sample_weight: VectorLike = None,
    **roles: Any,
) -> "GroupModels":
    """Fit a copy of `estimator` to each group's rows. A group that fails does not stop the rest.

    Parameters
    ----------
    estimator : regressor or classifier
        `LinearRegression` on columns of numbers, without further roles, fits all groups at once in the core.
    X : table or Dask data frame
    y, sample_weight, **roles : a value for each row, or a column's name
        Each group's `fit` gets its own rows' values. Roles are its further arguments, such as `exposure`.
        A formula may name y instead.
    by : name of a column, list of names, or a label for each row
        Named columns are not predictors.
    """
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise TypeError(f"estimator must be an instance such as LinearRegression(), but it is {estimator!r}.")
    if isinstance(estimator, Estimator):
        check_parameters(estimator)
    if by is None:
        raise TypeError("fit_groups needs by: the column, or the labels, that identify the groups.")
    names, roles = names_in(by), given_roles(all_roles(roles) | {"sample_weight": sample_weight})
    refuse_roles(estimator, roles)
    if not is_dask_frame(X):
        parts = [GroupFits.of(estimator, y, by, roles, X)]
    elif names is None or not all(
        isinstance(name, str) for name in [formula_of(estimator) if y is None else y, *roles.values()]
    ):
        raise TypeError(f"With a Dask data frame, {joined(['y', 'by', *roles])} must name its columns.")
    else:
        take_columns(X._meta, names, "by")
        parts = by_whole_groups(X, names, partial(GroupFits.of, estimator, y, by, roles))
    models = GroupModels(estimator=sklearn.clone(estimator), by=names)
    models.fits_ = fits = GroupFits.joined(parts)
    if fits.failures:
        (group, reason), total = next(iter(models.failures.items())), counted(len(fits.index), "group")
        warn(f"Of {total}, {len(fits.failures):,} could not be fitted (see .failures). {group!r}: {reason}")
    if fits.warnings:
        position, text = min(fits.warnings.items())
        warn(
            f"The fits of {counted(len(fits.warnings), 'group')} warned. Group {fits.key(position)!r}: {text}"
        )
    return models


class ModelsByGroup(Mapping[Hashable, Any]):
    def __init__(self, positions: dict[Hashable, int], model_at: Callable[[int], Any]) -> None:
        self._positions, self._model_at = positions, model_at

    def __getitem__(self, group: Hashable) -> Any:
        return self._model_at(self._positions[group])

    def __contains__(self, group: object) -> bool:
        return group in self._positions

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return f"<models of {counted(len(self), 'group')}: {quoted(self)}>"


@estimator("model.group_models")
class GroupModels(PrintsAsSummary, PickledInFormat):
    """What `fit_groups` gives. `gf.save` writes it as one file.

    Attributes
    ----------
    models : mapping
        The fitted model of each group. With several `by` columns, a group is a tuple.
    table : DataFrame
        A row for each fitted group: `n`, its measures of fit, and a linear model's coefficients.
    failures : dict
        Why each other group could not be fitted. A file keeps only their number.
    """

    estimator: Any = parameter()
    #: None where the groups came as a label for each row.
    by: list[str] | None = parameter()

    fits_: GroupFits = fitted("groups")

    @cached_property
    def models(self) -> Mapping[Hashable, Any]:
        failed = self.fits_.failures
        positions = {key: at for at, key in enumerate(self.fits_.index.tolist()) if at not in failed}
        return ModelsByGroup(positions, self._model_at)

    @property
    def failures(self) -> dict[Hashable, str]:
        return {self.fits_.key(position): reason for position, reason in sorted(self.fits_.failures.items())}

    @cached_property
    def table(self) -> pd.DataFrame:
        fits = self.fits_
        sides = [
            pd.DataFrame(
                [{"n": fits.sizes[at]} | _measures(m) for at, m in fits.models.items()], list(fits.models)
            ),
            pd.DataFrame(list(map(_coefficients, fits.models.values())), list(fits.models)),
        ]
        if fits.statistics is not None:
            pairs = zip(fits.statistics.table(self.estimator), sides, strict=True)
            sides = [
                pd.concat([statistics, others]) if len(others) else statistics for statistics, others in pairs
            ]
        measures, coefficients = sides
        coefficients = coefficients.rename(columns={name: f"{name} (term)" for name in measures})
        table = measures.join(coefficients).sort_index()
        return table.set_axis(fits.index[table.index.to_numpy(np.intp)])

    @property
    def classes_(self) -> AnyArray:
        """The union of the groups' classes."""
        if not sklearn.base.is_classifier(self.estimator):
            raise AttributeError(f"{type(self.estimator).__name__} has no classes.")
        return np.unique(np.concatenate([model.classes_ for model in self.fits_.models.values()] or [[]]))

    def predict(self, X: TableLike, by: VectorLike = None, **roles: VectorLike) -> AnyArray:
        """Each row's prediction from its group's model; missing, with a warning, where there is none.

        `by` is needed only if the fit was given a label for each row.
        `exposure` and `offset` go to the models.
        """
        X, groups = self._groups(X, by)
        refuse_roles(self.estimator, roles := given_roles(roles), "predict")
        X, roles = take_roles(self.estimator, X, roles)
        fits, has_classes = self.fits_, sklearn.base.is_classifier(self.estimator)
        predicted = np.full(len(groups), None if has_classes else np.nan)
        is_done = np.zeros(len(groups), bool)
        if fits.statistics is not None and len(rows := np.flatnonzero(fits.places[groups] >= 0)):
            raw: RawTable = read_table(take_rows(X, rows))
            predicted[rows] = fits.statistics.predict(raw, fits.places[groups[rows]])
            is_done = np.isfinite(predicted)
        # A row with a missing or infinite cell goes to its group's own model, to be filled or refused.
        for model, rows in self._by_model(np.where(is_done, -1, groups)):
            predicted[rows] = model.predict(_own_columns(model, X, rows), **roles_at(roles, rows))
        return predicted.astype(self.classes_.dtype) if has_classes and (groups >= 0).all() else predicted

    def predict_proba(self, X: TableLike, by: VectorLike = None) -> FloatArray:
        """Rows × `classes_`. A class that a group never had gets 0."""
        classes, (X, groups) = self.classes_, self._groups(X, by)
        probabilities = np.zeros((len(groups), len(classes)))
        probabilities[groups < 0] = np.nan
        for model, rows in self._by_model(groups):
            own = np.searchsorted(classes, model.classes_)
            probabilities[np.ix_(rows, own)] = model.predict_proba(_own_columns(model, X, rows))
        return probabilities

    def summary(self) -> Summary:
        """The first groups' rows of `table`, and the first failures."""
        fits, table = self.fits_, self.table
        failed = sorted(fits.failures.items())[:_MOST_SHOWN]
        notes = [f"Group {fits.key(position)!r} could not be fitted: {reason}" for position, reason in failed]
        if fits.warnings:
            warned = quoted(map(fits.key, sorted(fits.warnings)))
            notes.append(f"These groups' own summaries have notes to heed: {warned}.")
        if any(
            isinstance(m, LinearModel) and m.schema_.codings for m in fits.models.values()
        ) and table.isna().any(axis=None):
            notes.append(
                "Each group's levels are compared with the first level that it has, which may differ."
            )
        if len(table) > _MOST_SHOWN:
            notes.append(f"These are the first {_MOST_SHOWN} groups; .table has all.")
        title = f"{type(self.estimator).__name__} for each {joined(self.by or ['group'])}"
        return Summary(
            title,
            table[:_MOST_SHOWN],
            {"fitted": len(table), "failed": len(fits.failures) + fits.n_withheld},
            notes,
        )

    def _groups(self, X: TableLike, by: VectorLike) -> tuple[Any, IntArray]:
        """The predictors, and the position of each row's group; -1 if it has no model."""
        if by is None and self.by is None:
            raise ValueError("The fit was given a label for each row as by, so pass those of these rows too.")
        (X, labels), fits = take_labels(indexable(X), self.by if by is None else by), self.fits_
        groups = fits.find(labels)
        groups[np.isin(groups, list(fits.failures))] = -1
        if (lost := groups < 0).any():
            which = quoted(as_index(labels)[lost].unique().tolist())
            warn(f"No model was fitted for {which}, so {counted(lost.sum(), 'row')} got no prediction.")
        return X, groups

    def _by_model(self, groups: IntArray) -> Iterator[tuple[Any, IntArray]]:
        return ((self._model_at(position), rows) for position, rows in rows_of(groups))

    def _model_at(self, position: int) -> Any:
        fits = self.fits_
        if fits.statistics is None or position in fits.models:
            return fits.models[position]
        return fits.statistics.model(self.estimator, fits.places[position])


def _own_columns(model: Any, X: Any, rows: IntArray) -> Any:
    """Another library's model takes no further columns, such as those of the roles."""
    is_narrowed = isinstance(X, pd.DataFrame) and not isinstance(model, PickledInFormat)
    return take_rows(X[list(getattr(model, "feature_names_in_", X))] if is_narrowed else X, rows)


def _measures(model: Any) -> dict[str, Any]:
    stats = model.summary().stats if isinstance(model, Estimator) else {}
    return {
        name: stats[name] for name in _MEASURES if name in stats and (name != "deviance" or "r2" not in stats)
    }


def _coefficients(model: Any) -> dict[str, float]:
    """The coefficients for `pos_label`, as in the summary; empty with more than two classes."""
    if not isinstance(model, LinearModel) or np.size(model.intercept_) > 1:
        return {}
    values = np.append(model.intercept_, model.coef_) * model._orientation
    named = list(zip(with_intercept(model.term_names_), values.tolist(), strict=True))
    return dict(named if model._reports_intercept else named[1:])
