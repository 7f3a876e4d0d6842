"""Finding a column that says whose each row is: a patient, a specimen or a shop."""

import re

import numpy as np

from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import IntArray
from glassfit.data.codings import Levels, Numbers
from glassfit.data.repeats import joint_ranks, ranks

#: Fewer values are kinds rather than individuals, unless the column's name says otherwise.
_FEWEST_SUBJECTS, _FEWEST_NAMED_SUBJECTS = 15, 5
_MOST_COLUMNS = 100
_WORDS = {
    "id",
    "subject",
    "subj",
    "patient",
    "participant",
    "person",
    "customer",
    "user",
    "specimen",
    "serial",
}


def find_subjects(data: Dataset) -> tuple[int, IntArray] | None:
    """The position of the likeliest column, and a code for each row. It has many values, which recur.

    Whole numbers also need a name such as ``id``, or another column that is constant within each.
    """
    if (
        data.encoded is None
        or data.encoded[1].is_sparse
        or not 1 < data.encoded[1].n_columns <= _MOST_COLUMNS
    ):
        return None
    schema, table = data.encoded
    codes, found = [ranks(table.column(j)) for j in range(table.n_columns)], []
    for j, own in enumerate(codes):
        coding, count = schema.coding(j), int(own.max()) + 1
        is_named = not _WORDS.isdisjoint(w.lower() for w in re.findall("[A-Z]?[a-z]+|[A-Z]+", schema.name(j)))
        if not (_FEWEST_NAMED_SUBJECTS if is_named else _FEWEST_SUBJECTS) <= count <= len(own) / 1.5:
            continue
        is_whole = isinstance(coding, Numbers) and schema.profile.is_whole[j]
        if isinstance(coding, Levels) or (is_whole and (is_named or _has_attributes(j, codes))):
            found.append((is_named, count, j))
    return (max(found)[2], codes[max(found)[2]]) if found else None


def _has_attributes(position: int, codes: list[IntArray]) -> bool:
    """Whether another column is constant within each value, without being a band of it as of an age."""
    own = codes[position]
    for other in codes:
        if other is not own and other.any() and joint_ranks(own, [other]).max() == own.max():
            sizes, steps = np.bincount(own), np.diff(other[np.unique(own, return_index=True)[1]])
            # Subjects may be numbered by their attribute, but then have about equally many rows.
            if (steps > 0).any() == (steps < 0).any() or np.mean(sizes == np.median(sizes)) >= 0.5:
                return True
    return False
