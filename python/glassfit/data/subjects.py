"""Detects columns that identify subjects, such as patients, specimens or shops."""

import re
from collections.abc import Iterable

import numpy as np

from glassfit.arrays import IntArray
from glassfit.data.repeats import joint_ranks

#: A column with fewer values is taken for categories, unless its name suggests subjects.
_FEWEST_SUBJECTS, _FEWEST_NAMED_SUBJECTS = 15, 5
_WORDS = frozenset(
    ["id", "subject", "subj", "patient", "participant", "person", "customer", "user", "specimen", "serial"]
)


def words_of(name: str) -> set[str]:
    """The lower-case words of a name such as ``PatientID`` or ``plot_no``."""
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}


def is_named_as_subject(name: str) -> bool:
    return not _WORDS.isdisjoint(words_of(name))


def could_be_subjects(name: str, n_values: int, n_rows: int) -> bool:
    """Whether the column has many values, which recur."""
    fewest = _FEWEST_NAMED_SUBJECTS if is_named_as_subject(name) else _FEWEST_SUBJECTS
    return fewest <= n_values <= n_rows / 1.5


def has_attributes(own: IntArray, others: Iterable[IntArray]) -> bool:
    """Whether another column is constant within each subject, and is not just a binning of this one."""
    for other in others:
        if other is not own and other.any() and joint_ranks(own, [other]).max() == own.max():
            sizes, steps = np.bincount(own), np.diff(other[np.unique(own, return_index=True)[1]])
            # Subjects may be numbered by their attribute, but then have about equally many rows.
            if (steps > 0).any() == (steps < 0).any() or np.mean(sizes == np.median(sizes)) >= 0.5:
                return True
    return False
