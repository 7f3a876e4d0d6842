"""Finding a column that says whose each row is: a patient, a specimen or a shop."""

from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import IntArray
from glassfit.data.codings import Levels, Numbers
from glassfit.data.repeats import ranks
from glassfit.data.subjects import could_be_subjects, has_attributes, is_named_as_subject

_MOST_COLUMNS = 100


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
        is_named = is_named_as_subject(schema.name(j))
        if not could_be_subjects(schema.name(j), count, len(own)):
            continue
        is_whole = isinstance(coding, Numbers) and schema.profile.is_whole[j]
        if isinstance(coding, Levels) or (is_whole and (is_named or has_attributes(own, codes))):
            found.append((is_named, count, j))
    return (max(found)[2], codes[max(found)[2]]) if found else None
