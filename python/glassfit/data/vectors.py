"""The target, the weights, and anything else that has one value for each row."""

from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, VectorLike
from glassfit.data.cells import content_type
from glassfit.data.codings import NUMBERS
from glassfit.data.containers import describe_row, from_narwhals, is_sparse, native_order, to_array
from glassfit.data.labels import LabelIndex, factorize_values, labels_of
from glassfit.deferred import nw, sklearn
from glassfit.messages import ParameterError, counted, quoted, setting, suggestion, warn

#: Sums of squares of larger magnitudes overflow, and those of smaller spreads vanish.
LARGEST, SMALLEST_SPREAD = 1e140, 1e-140


def read_vector(
    values: VectorLike, name: str, n_rows: int | None = None, index: pd.Index | None = None
) -> pd.Series:
    """A series, checked against the length and the pandas index of the table that it goes with."""
    series = _as_series(values, name)
    if n_rows is not None and len(series) != n_rows:
        raise ValueError(
            f"{name} has {counted(len(series), 'value')}, but there are {counted(n_rows, 'row')}."
        )
    if (
        index is not None
        and isinstance(values, pd.Series | pd.DataFrame)
        and _misaligned(index, values.index)
    ):
        raise ValueError(
            f"The indexes of X and {name} share labels, but in different orders or places, so their rows may "
            f"not belong together. Align them with {name}.loc[X.index], or pass {name}.to_numpy() to match "
            "by position."
        )
    return series


def _misaligned(first: pd.Index, second: pd.Index) -> bool:
    """Indexes with no label in common say nothing of each other, and rows are matched by position."""
    return not first.equals(second) and first.nlevels == second.nlevels and bool(first.isin(second).any())


def _as_series(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if is_sparse(values):
        raise TypeError(f"{name} must be dense, but it is a sparse matrix.")
    if isinstance(values, pd.api.extensions.ExtensionArray | pd.Index | np.ma.MaskedArray):
        return pd.Series(values)
    if not isinstance(values, np.ndarray | list | tuple):
        wrapped = nw.from_native(values, pass_through=True, allow_series=True)
        if isinstance(wrapped, nw.DataFrame) and len(wrapped.columns) == 1:
            wrapped = wrapped[:, 0]
        if isinstance(wrapped, nw.Series):
            is_pandas = wrapped.implementation.is_pandas()
            return wrapped.to_native() if is_pandas else pd.Series(from_narwhals(wrapped), name=wrapped.name)
    array = native_order(to_array(values))
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        message = "A column-vector y was passed when a 1d array was expected. It was read as y.ravel()."
        warn(message, sklearn.exceptions.DataConversionWarning)
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with one value for each row, but its shape is {array.shape}."
        )
    return pd.Series(array, copy=False)


def refuse_rows(bad: AnyArray, index: pd.Index | None, problem: str, remedy: str) -> None:
    if bad.any():
        where = describe_row(int(bad.argmax()), index)
        raise ValueError(f"{problem} in {counted(bad.sum(), 'row')}, first in {where}. {remedy}")


def refuse_missing(missing: AnyArray, series: pd.Series, name: str) -> None:
    refuse_rows(
        missing,
        series.index,
        f"{name} is missing (NaN)",
        "Fill those in or drop the rows; glassfit drops none.",
    )


def finite_numbers(series: pd.Series, name: str) -> FloatArray:
    if series.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    numbers = np.ascontiguousarray(NUMBERS.encode(series, name), dtype=np.float64)
    if len(numbers) and not -LARGEST <= numbers.min() <= numbers.max() <= LARGEST:
        refuse_missing(np.isnan(numbers), series, name)
        refuse_rows(np.isinf(numbers), series.index, f"{name} holds infinity", "Replace it with a number.")
        refuse_rows(np.abs(numbers) > LARGEST, series.index, f"{name} is beyond ±{LARGEST:g}", "Rescale it.")
    return numbers if numbers.flags.aligned else numbers.copy()


def non_negative_numbers(series: pd.Series, name: str) -> FloatArray:
    numbers = finite_numbers(series, name)
    refuse_rows(numbers < 0, series.index, f"{name} is negative", "It must be 0 or more.")
    return numbers


def read_weights(sample_weight: VectorLike, n_rows: int, index: pd.Index | None) -> FloatArray | None:
    """The checked weights, or None if every weight is 1."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = non_negative_numbers(
        read_vector(sample_weight, "sample_weight", n_rows, index), "sample_weight"
    )
    if not weights.any():
        raise ValueError(f"Every {setting('sample_weight')} is zero, so there are no rows to use.")
    return None if (weights == 1).all() else weights


def dot(first: FloatArray, second: AnyArray) -> float:
    """A dot product without BLAS, whose idle threads would compete with the core's."""
    return float(np.einsum("i,i", first, second))


def variance(values: FloatArray, weights: FloatArray | None) -> float:
    """The weighted variance with divisor n. It is exactly 0 for a constant."""
    gaps = values - values[0]
    gaps -= np.average(gaps, weights=weights)
    return float(np.average(gaps * gaps, weights=weights))


def is_whole(numbers: FloatArray) -> bool:
    return bool((numbers == np.floor(numbers)).all())


def are_counts(weights: FloatArray) -> bool:
    """Whether weights can be numbers of copies. From 2**53 on every float is whole, which says nothing."""
    return is_whole(weights) and bool((weights < 2**53).all())


def count_observations(weights: FloatArray, *, are_frequencies: bool) -> int:
    return round(weights.sum()) if are_frequencies else int(np.count_nonzero(weights))


def name_of(target: pd.Series) -> str:
    return target.name if isinstance(target.name, str) and target.name else "y"


def subject_of(name: str, classes: AnyArray | None, position: int | None) -> str:
    """What a result is about: ``chd = 1``, or only the target's name."""
    return name if classes is None or position is None else f"{name} = {classes[position]}"


def read_target(series: pd.Series, *, has_classes: bool) -> tuple[FloatArray, AnyArray | None]:
    """Numbers and None; or each row's class as a position, and two or more sorted classes."""
    if not has_classes:
        return numeric_target(series), None
    target, classes = class_target(series)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. A classifier needs rows of two or more."
        )
    return target, classes


def positions_in(series: pd.Series, classes: AnyArray, name: str = "y") -> FloatArray:
    """Each row's position among known classes."""
    codes, found = class_target(series)
    positions = np.array(LabelIndex(classes).find(found), dtype=np.float64)
    if unknown := found[positions < 0].tolist():
        raise ValueError(f"{name} holds {quoted(unknown)}, but the classes are {quoted(classes.tolist())}.")
    return positions[codes.astype(np.intp)]


def positive_class(classes: AnyArray, pos_label: Any) -> int | None:
    """The position of `pos_label`, by default the last; None with more than two classes."""
    labels = classes.tolist()
    if len(labels) > 2:
        if pos_label is not None:
            raise ValueError(f"{setting('pos_label')} is for two classes, but y has {len(labels)}.")
        return None
    return 1 if pos_label is None else find_class(classes, pos_label, "pos_label")


def find_class(classes: AnyArray, label: Any, parameter: str) -> int:
    labels = classes.tolist()
    if np.ndim(label) or (position := LabelIndex(labels).find([label])[0]) < 0:
        raise ParameterError(
            parameter, f"is {label!r}, but the classes are {quoted(labels)}.{suggestion(label, labels)}"
        )
    return position


def numeric_target(series: pd.Series) -> FloatArray:
    try:
        target = finite_numbers(series, "y")
    except ValueError as error:
        if content_type(series) in ("string", "categorical") and series.notna().all():
            raise ValueError(f"{error} To predict labels, use a classifier.") from None
        raise
    if 0 < np.ptp(target) < SMALLEST_SPREAD:
        raise ValueError(f"y varies by less than {SMALLEST_SPREAD:g}. Rescale it.")
    return target


def class_target(series: pd.Series) -> tuple[FloatArray, AnyArray]:
    """Each row's class as a position, and the sorted classes."""
    positions, found = factorize_values(series, "y")
    refuse_missing(positions < 0, series, "y")
    labels: list[Any] = found.tolist()
    content = content_type(pd.Series(labels, dtype=object))
    if content in ("bytes", "decimal"):
        labels = labels_of(found)
        content = content_type(pd.Series(labels, dtype=object))
    if content in ("floating", "mixed-integer-float"):
        if not all(float(label).is_integer() for label in labels):
            finite_numbers(series, "y")  # Infinity has its own message.
            raise ValueError(
                "Unknown label type: y is continuous, not classes. To predict a number, use a regressor."
            )
    elif content not in ("string", "integer", "boolean", "empty"):
        raise ValueError(
            f"Unknown label type: the classes in y must be all text or all numbers, not {content}."
        )
    classes = np.array(labels, dtype=object if content == "string" else None)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        classes = classes.astype(series.dtype)
    order = np.argsort(classes)
    return np.argsort(order).astype(np.float64)[positions], classes[order]
