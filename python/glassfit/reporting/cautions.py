"""Where not to trust the model."""

from collections.abc import Iterator

import numpy as np

from glassfit.arrays import AnyArray
from glassfit.data.codings import LeftOut, Levels
from glassfit.messages import counted, joined
from glassfit.reporting.accuracy import weakest_class
from glassfit.reporting.disclosure import rounded_outwards
from glassfit.reporting.effects import Effects
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import shown
from glassfit.reporting.page import Points, Section
from glassfit.reporting.wording import quantile_of, share, short

_FEW_ROWS, _MOST_RANGES, _MOST_SEARCHED = 100, 4, 40
#: A group of rows is a weak spot if its error is this many times the average, and that is not chance.
_WEAK_RATIO, _WEAK_STANDARD_ERRORS, _FEWEST_IN_A_GROUP = 1.5, 3.5, 20
#: A class is worth a warning if no more than this share of it is caught.
_WEAK_CLASS = 2 / 3


def alarms(evidence: Evidence) -> list[str]:
    """What would change the reader's decision."""
    said = [*evidence.doubts]
    if evidence.validation and evidence.has_columns:
        said += evidence.validation.shortfalls
    if (board := evidence.comparison) and board.leaks:
        said.append(
            f"{joined(board.leaks)} alone predicts the outcome almost perfectly. If it is "
            "derived from the outcome, or is not known in advance, none of these figures holds."
        )
    if board and "new_subjects" in board.table:
        said.append(
            "A column looks like the identifier of a subject, so these figures are for further rows of the "
            "same subjects. The scores on new subjects are under “Technical details”."
        )
    if board and (unscored := board.table.index[board.table["score"].isna()].tolist()):
        said.append(f"Some models failed or ran out of time, and might do better: {joined(unscored)}.")
    if evidence.summary and evidence.summary.stats.get("converged") is False:
        said.append("The fit did not converge, so its numbers are not final.")
    return [*map(evidence.disclosed, said)]


def weaknesses(evidence: Evidence, effects: Effects) -> list[str]:
    """Those that testing has shown, the most serious first."""
    if evidence.X is None and effects.curves:
        return ["This page was made without the data, so the sizes of the effects are rough."]
    if (evaluation := evidence.evaluation) is None or evaluation.lives:
        return []
    said = []
    if evaluation.rule is not None:
        k, caught = weakest_class(evaluation)
        verb = "misses" if evaluation.rule.positive in (None, k) else "wrongly flags"
        if caught.value <= _WEAK_CLASS:
            said.append(f"It {verb} {share(1 - caught.value)} of the “{evidence.classes[k]}” cases.")
    if quantile_of(evidence.model) in (None, 0.5):
        said += _weak_spots(evidence, evaluation, effects)
    if evaluation.counts.sum() < _FEW_ROWS:
        said.append(
            f"It was tested on only {counted(evaluation.counts.sum(), 'row')}, so the figures are rough."
        )
    return said


def ranges(evidence: Evidence, effects: Effects) -> str:
    """Of the columns that matter most."""
    schema, spans = evidence.shown_schema, []
    for j in map(schema.position, effects.importances.index):
        low, high = schema.profile.min[j], schema.profile.max[j]
        if not isinstance(schema.coding(j), Levels | LeftOut) and low < high:
            spans.append(f"{schema.name(j)} from {shown(schema, j, low)} to {shown(schema, j, high)}")
    if not spans:
        return "It knows nothing of kinds of case that the data does not have."
    return f"It knows nothing of cases outside the data, which has {joined(spans[:_MOST_RANGES])}."


def section(evidence: Evidence, effects: Effects, found: list[str]) -> Section:
    """`found` are those of the kind of model, and its weaknesses."""
    cautions = [
        *found,
        ranges(evidence, effects),
        "It assumes that conditions are still as they were when the data was gathered.",
    ]
    if effects.curves:
        cautions.append(
            "It shows what goes together. Unless a column was set on purpose, as in an "
            "experiment, changing it "
            "need not change the outcome."
        )
    if (
        evidence.summary
        and evidence.shown
        and (n := len(evidence.summary.notes) - evidence.shown.n_data_notes_) > 0
    ):
        cautions.append(f"The fit left {counted(n, 'note')} for an analyst, under “Technical details”.")
    return Section("Where not to trust it", [Points(cautions)])


def _weak_spots(evidence: Evidence, evaluation: Evaluation, effects: Effects, most: int = 3) -> list[str]:
    """The labels, and the lowest and highest fifths of columns, where errors are clearly largest."""
    errors, weights = evaluation.errors, evaluation.weights
    overall, deviation = np.average(errors, weights=weights), errors.std()
    found: dict[str, tuple[float, str]] = {}
    for column, condition, rows in _groups(evidence, evaluation, effects):
        if (n_rows := np.count_nonzero(rows)) < _FEWEST_IN_A_GROUP:
            continue
        shares = weights[rows] / weights[rows].sum()
        mean, chance = shares @ errors[rows], _WEAK_STANDARD_ERRORS * deviation * np.linalg.norm(shares)
        if mean > max(_WEAK_RATIO * overall, overall + chance, found.get(column, (0, ""))[0]):
            result = (
                f"it is wrong in {share(mean)} of cases, against {share(overall)}"
                if evaluation.rule
                else f"the average error is {short(mean)}, against {short(overall)}"
            )
            found[column] = (mean, f"Where {column} is {condition} ({n_rows:,} rows), {result} overall.")
    return [text for _, text in sorted(found.values(), reverse=True)[:most]]


def _groups(
    evidence: Evidence, evaluation: Evaluation, effects: Effects
) -> Iterator[tuple[str, str, AnyArray]]:
    table, schema = evidence.schema.encode(evaluation.data.X), evidence.shown_schema
    is_wide = schema.n_columns > _MOST_SEARCHED
    for j in (
        map(schema.position, effects.importances.index[:_MOST_SEARCHED])
        if is_wide
        else range(schema.n_columns)
    ):
        name, cells, coding = schema.name(j), table.column(j), schema.coding(j)
        present = cells[~np.isnan(cells)]
        yield name, "missing", np.isnan(cells)
        if isinstance(coding, Levels):
            sizes = np.bincount(present.astype(np.intp))
            for code in np.argsort(-sizes, kind="stable")[:_MOST_SEARCHED].tolist():
                if code not in coding.withheld:
                    yield name, schema.show(j, code), cells == code
        elif len(present) and not isinstance(coding, LeftOut):
            low, high = np.quantile(present, [0.2, 0.8], method="nearest")
            low, high = (low, high) if evidence.shows_rows else rounded_outwards(schema, j, low, high)
            yield name, f"at most {shown(schema, j, low)}", cells <= low
            yield name, f"at least {shown(schema, j, high)}", cells >= high
