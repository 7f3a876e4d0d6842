"""What a model file leaves out, so that it discloses no training row."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.codings import Levels
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.schema import Schema
from glassfit.deferred import is_instance
from glassfit.sections import section, stored

#: The means and standard deviations of fewer rows than this would disclose the rows.
FEWEST_ROWS = 3
#: With fewer cells than this, a column's two extremes are more than a tenth of it.
_FEWEST_FOR_EXTREMES = 20
#: Labels that a summary prints stay, if they are this few and each has this many rows.
_MOST_PRINTED, _FEWEST_OF_A_PRINTED_LABEL = 8, 5


@section("splits.withheld")
class WithheldSplits:
    """Takes the place of splits that listed rows."""

    n_splits: int = stored("n_splits")

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Any]:
        raise ValueError(
            f"cv was {self.n_splits} splits of the training rows, which a model file does not keep. "
            "Set cv again before fitting."
        )


def without_splits(model: Any) -> dict[str, Any]:
    cv: Any = getattr(model, "cv", None)
    if is_instance(cv, "sklearn.model_selection", "PredefinedSplit"):
        return {"cv": WithheldSplits(cv.get_n_splits())}
    is_listed = isinstance(cv, Sequence | np.ndarray) and not isinstance(cv, str)
    return {"cv": WithheldSplits(len(cv))} if is_listed and cv is not None else {}


def without_labels(
    schema: Schema, unused: Mapping[int, Sequence[int]], printed: Iterable[int], n_rows: int
) -> Schema:
    """`unused` has the codes that score as a new label does, and `printed` the columns of a summary."""
    if isinstance(schema, DerivedSchema):
        printed = schema.source_codes(dict.fromkeys(printed, ()))
        return schema.with_source(without_labels(schema.source, schema.source_codes(unused), printed, n_rows))
    codings, printed = dict(schema.codings), set(printed)
    for j, levels in schema.levels.items():
        if codes := list(unused.get(j, ())):
            are_common = n_rows * levels.shares[codes].min() >= _FEWEST_OF_A_PRINTED_LABEL
            if not (j in printed and len(codes) <= _MOST_PRINTED and are_common):
                codings[j] = levels.withholding(codes)
    return replace(schema, codings=codings)


def without_mentions(notes: Iterable[str], before: Schema, after: Schema) -> list[str]:
    """The notes with every withheld label replaced, in each of the three forms that notes use."""
    text, before, after = "\0".join(notes), before.source, after.source
    for j, levels in after.levels.items():
        if isinstance(own := before.coding(j), Levels):
            for code in levels.withheld:
                label, name = own.labels[code], after.name(j)
                if str(label) not in text and repr(label) not in text:
                    continue
                for start, end in ((f"{name} = ", ""), (f"{name}[", "]")):
                    mention = rf"(?<={re.escape(start)}){re.escape(f'{label}{end}')}(?!\w)"
                    text = re.sub(mention, f"{levels.labels[code]}{end}", text)
                if isinstance(label, str) and label not in after.names:
                    text = text.replace(repr(label), str(levels.labels[code]))
    return text.split("\0") if text else []


def without_extremes(schema: Schema, n_rows: int) -> Schema:
    if schema.source is not schema:
        schema = schema.with_source(without_extremes(schema.source, n_rows))
    profile = schema.profile
    has_labels = np.array([isinstance(schema.coding(j), Levels) for j in range(schema.n_columns)])
    low, high = rounded_outwards(
        profile.min, profile.max, np.where(has_labels, np.inf, n_rows - profile.n_missing)
    )
    return replace(schema, profile=replace(profile, min=low, max=high))


def rounded_outwards(low: FloatArray, high: FloatArray, n_cells: AnyArray) -> tuple[FloatArray, FloatArray]:
    """Rounds the ranges of small samples outwards, to the first significant digit of their width."""
    is_widened = (n_cells < _FEWEST_FOR_EXTREMES) & (low < high)
    steps = 10 ** np.floor(np.log10(np.where(is_widened, high - low, 1)))
    return (
        np.where(is_widened, np.fmin(np.floor(low / steps) * steps, low), low),
        np.where(is_widened, np.fmax(np.ceil(high / steps) * steps, high), high),
    )
