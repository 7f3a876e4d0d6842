"""How a model's decisions and errors fall on groups of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.decisions import measures as measuring
from glassfit.analysis.decisions.groups import group_rows, read_by
from glassfit.analysis.decisions.measures import Measure
from glassfit.analysis.effects.queries import query, read_response, remembered
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost, refuse_other_models
from glassfit.base.parameters import require_fitted
from glassfit.base.protocol import (
    class_position,
    classes_of,
    decisions_of,
    final_model,
    outputs_of,
    refuse_lifetimes,
)
from glassfit.data.containers import read_table
from glassfit.data.folds import runs
from glassfit.data.response import Response
from glassfit.data.roles import SCORE_ROLES, all_roles
from glassfit.data.vectors import positions_in, subject_of
from glassfit.messages import ParameterError, joined, setting, written
from glassfit.metrics.group_means import GroupedRows
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import WEIGHT_TYPE, one_of, real

#: Rows that are near in time are alike, so runs of them count as the independent units.
_N_RUNS = 20
_SMALL_GROUP = 30
_ALL = "all rows"


@dataclass(frozen=True, eq=False, repr=False)
class Audit(PrintsAsSummary):
    """What `audit` gives.

    Attributes
    ----------
    table : DataFrame
        By group: its size `n`, and each measure with the limits of its interval, such as `error`,
        `error_lower` and `error_upper`. The measures are the `observed` and the `predicted` mean, and
        `calibration`, which is predicted − observed. Numbers also have `mae`, and `rmse` without an interval.
        Classes have the share `flagged`, the `error` rate, and the false negative and false positive
        rates `fnr` and `fpr`.
        More than two classes without a `label` have `error`, and columns such as ``fnr[class]``.
    overall : Series
        The same for all rows together.
    findings : list of str
        Which differences are larger than chance explains, allowing for the number of comparisons.
    notes : list of str
        What to distrust.
    """

    table: pd.DataFrame
    overall: pd.Series
    findings: list[str]
    notes: list[str]
    subject: str
    level: float
    #: For their titles and formats; the intervals are in the table.
    _measures: dict[str, Measure]

    def summary(self) -> Summary:
        """The findings, beneath a table of the main measures with their intervals."""
        rows = pd.concat([self.table.set_axis(_labels(self.table.index)), self.overall.to_frame().T])
        table = pd.DataFrame({"n": rows["n"].round().astype(np.int64)})
        for name, measure in self._measures.items():
            if name in ("observed", "predicted", "rmse", "error") and "[" not in "".join(self._measures):
                table[name] = [measure.show(value) for value in rows[name]]
            elif "[" not in name or name.startswith("fnr"):
                shown = rows[[name, f"{name}_lower", f"{name}_upper"]].map(measure.show).to_numpy()
                table[name] = [f"{value} ({low} to {high})" if low else value for value, low, high in shown]
        by = joined(map(str, self.table.index.names))
        title = f"Predictions of {self.subject} by {by}, with {100 * self.level:g}% intervals"
        return Summary(title, table, {}, [*self.findings, *self.notes])

    def plot(self, ax: Axes | None = None, measure: str | None = None) -> Axes:
        """Each group's value of one `measure` with its interval, beside that of all rows.

        By default it shows the share flagged with both kinds of error, or else the calibration or the error.
        """
        from glassfit.analysis.decisions.plots import groups

        default = ["flagged", "fnr", "fpr"] if "flagged" in self._measures else None
        names = default or ["calibration" if "mae" in self._measures else "error"]
        if measure is not None:
            one_of(*self._measures).check("measure", measure)
        table = self.table.set_axis(_labels(self.table.index))
        chosen = {name: self._measures[name] for name in (names if measure is None else [measure])}
        return groups(table, self.overall, chosen, self.level, ax)


def audit(
    model: Any,
    X: TableLike,
    y: VectorLike = None,
    by: Any = None,
    *,
    predictions: Any = None,
    label: Any = None,
    level: float = 0.95,
    **roles: Any,
) -> Audit:
    """Compare groups by their error rates, calibration and share flagged, with intervals.

    Use rows that the model was not fitted to, or give held-out `predictions`.

    Parameters
    ----------
    model : fitted estimator
        Of any library.
    X : table
    y : a value for each row, unless a formula names it
    by : column name, list of names, values or table
        The groups. A column of X need not be a predictor. Missing values are a group, and a column with
        more than 20 different numbers or dates is cut into five ranges, unless it is categorical.
    predictions : values, or rows × classes, optional
        To use in place of the model's own, such as ``cross_validate(...).predictions``. Rows where they are
        missing are left out.
    label : class, optional
        The class that counts as flagged; by default `pos_label`.
    level : float, default 0.95
        Of the intervals.
    **roles
        `sample_weight`, `weight_type`, `exposure`, `offset` and `trials`, as in `fit`, and by default the
        columns that it named. With `groups` or `time`, the intervals allow for rows that are alike.

    Returns
    -------
    Audit
    """
    real(0, 1, ends="()").check("level", level)
    refuse_other_models(inner := innermost(model))
    if isinstance(inner, Estimator):
        require_fitted(inner)
    refuse_lifetimes(model, "audit", "Compare groups with gf.kaplan_meier, or validate within each.")
    if by is None and isinstance(y, str):
        y, by = None, y
    if not read_table(X).n_rows:
        raise ValueError("X has no rows, so there is nothing to audit.")
    roles = all_roles(roles, "weight_type")
    weight_type = roles.pop("weight_type", None)
    roles, columns = remembered(model, X, **roles), read_by(read_table(X), by)
    response, position = read_response(model, X, y, roles), class_position(model, label)
    if weight_type is not None:
        WEIGHT_TYPE.check("weight_type", weight_type)
        response = replace(response, has_frequency_weights=weight_type == "frequency")
    if predictions is None:
        outputs, decided = _answers(model, X, {role: roles.get(role) for role in SCORE_ROLES})
    else:
        outputs = _read_predictions(predictions, model, len(response))
        decided = None if response.classes is None else decisions_of(model, outputs)
    result = audit_outputs(
        response,
        outputs,
        columns,
        decided,
        position,
        level,
        quantile=getattr(final_model(model), "_target_quantile", None),
        has_probabilities=predictions is not None or hasattr(model, "predict_proba"),
    )
    if predictions is None and getattr(inner, "n_training_rows_", None) == len(response):
        result.notes.append(
            "If these are the training rows, the errors are too small and differences may be hidden. Use "
            f"other rows, or pass those of cross_validate as {setting('predictions')}."
        )
    return result


def _answers(model: Any, X: TableLike, roles: dict[str, Any]) -> tuple[FloatArray, IntArray | None]:
    """The outputs, and for classes the decisions, which another library's model makes in its own way."""
    classes = classes_of(model)
    if isinstance(model, Estimator):
        outputs = outputs_of(model, X, classes, **roles)
        return outputs, None if classes is None else decisions_of(model, outputs)
    asked = query(model, X, **roles)
    outputs = asked.outputs(asked.columns)
    if classes is None:
        return outputs, None
    labels = pd.Series(asked.model.predict(asked.table(asked.columns)))
    return outputs, positions_in(labels.fillna(classes[0]), classes, "predict").astype(np.intp)


def _read_predictions(predictions: Any, model: Any, n_rows: int) -> FloatArray:
    outputs, classes = np.asarray(predictions, dtype=np.float64), classes_of(model)
    if classes is not None and len(classes) == 2 and outputs.ndim == 1:
        outputs = np.column_stack(
            [1 - outputs, outputs] if class_position(model, None) else [outputs, 1 - outputs]
        )
    if outputs.shape != (shape := (n_rows,) if classes is None else (n_rows, len(classes))):
        raise ParameterError(
            "predictions", f"must have the shape {shape}, but it has {np.shape(predictions)}."
        )
    if np.isinf(outputs).any() or (classes is not None and (np.abs(outputs - 0.5) > 0.5 + 1e-9).any()):
        raise ParameterError("predictions", f"must be {'finite' if classes is None else 'probabilities'}.")
    return outputs


def audit_outputs(
    response: Response,
    outputs: FloatArray,
    by: pd.DataFrame,
    decided: IntArray | None = None,
    positive: int | None = None,
    level: float = 0.95,
    *,
    quantile: float | None = None,
    has_probabilities: bool = True,
) -> Audit:
    """From predictions, or from probabilities by class and the positions of the `decided` classes."""
    is_unscored = np.isnan(outputs).reshape(len(outputs), -1).any(axis=1) & (response.row_weights > 0)
    kept = np.flatnonzero(~is_unscored & (response.row_weights > 0))
    if not len(kept):
        raise ValueError("No row has a prediction, so there is nothing to audit.")
    if len(kept) < len(response):
        response, outputs, by = response.take(kept), outputs[kept], by.iloc[kept]
        decided = None if decided is None else decided[kept]
    counts = response.row_weights if response.has_frequency_weights else np.ones(len(response))
    are_frequencies = response.has_frequency_weights and response.trials is None
    response, (groups, index) = response.per_trial(), group_rows(by)
    target, classes = response.target, response.classes

    def measured(groups: IntArray, n_groups: int) -> tuple[dict[str, Measure], pd.DataFrame]:
        rows = GroupedRows(groups, n_groups, response.row_weights, are_frequencies)
        rows = rows.clustered(_clusters(response, groups))

        def of_class(k: int) -> dict[str, Measure]:
            happened, flagged = ((each == k).astype(np.float64) for each in (target, np.asarray(decided)))
            predicted = outputs[:, k] if has_probabilities else None
            return measuring.of_one_class(
                rows, happened, flagged, predicted, subject_of(response.name, classes, k)
            )

        if classes is None or decided is None:
            found = measuring.of_numbers(rows, target, outputs, response.name, quantile)
        elif positive is not None:
            found = of_class(positive)
        else:
            by_class = {str(label): of_class(k) for k, label in enumerate(classes)}
            found = measuring.of_all_classes(rows, target.astype(np.intp), decided, by_class)
        columns: dict[str, Any] = {"n": rows.total(counts).round().astype(np.int64)}
        for name, measure in found.items():
            columns[name] = measure.estimates
            columns |= zip((f"{name}_lower", f"{name}_upper"), measure.interval(level), strict=False)
        return found, pd.DataFrame(columns)

    measures, table = measured(groups, len(index))
    names = [
        " and ".join(f"{name} = {written(label)}" for name, label in zip(index.names, labels, strict=True))
        for labels in index.to_frame(index=False).itertuples(index=False)
    ]
    notes = []
    if measures.get("calibration") and measures["calibration"].is_share:
        notes.append("Calibration is the predicted share less the observed one, in percentage points.")
    if is_unscored.any():
        notes.append(f"Rows without a prediction were left out: {is_unscored.sum():,} of them.")
    if small := [name for name, n in zip(names, table["n"], strict=True) if n < _SMALL_GROUP]:
        notes.append(
            f"Even a large difference can go unseen in a group of fewer than {_SMALL_GROUP} rows: "
            f"{joined(small)}."
        )
    return Audit(
        table=table.set_axis(index),
        overall=measured(np.zeros(len(groups), np.intp), 1)[1].iloc[0].rename(_ALL),
        findings=measuring.findings(measures, names, level),
        notes=notes,
        subject=subject_of(response.name, classes, positive),
        level=level,
        _measures={name: replace(own, _interval=None) for name, own in measures.items()},
    )


def _clusters(response: Response, groups: IntArray) -> IntArray | None:
    """Where each audited group is a single cluster, the question is about that cluster's own rows."""
    clusters = response.groups
    if clusters is None or (pd.Series(clusters).groupby(groups).nunique() == 1).all():
        return None if response.time is None else runs(response.time, _N_RUNS)
    return clusters


def _labels(index: pd.Index) -> list[str]:
    return [", ".join(map(written, labels)) for labels in index.to_frame(index=False).itertuples(index=False)]
