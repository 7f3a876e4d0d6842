"""The order of a report, its conclusion and its cautions."""

from typing import Any

import pandas as pd

from glassfit.analysis.comparison.result import Comparison
from glassfit.base.registry import NULL
from glassfit.messages import joined
from glassfit.reporting import accuracy, cases, contents
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Figures, Points, Section
from glassfit.results.text import percent

_FEW_ROWS = 100


def sections(evidence: Evidence, asked_about: Any) -> list[Section]:
    ranked, measured = contents.influence(evidence)
    every = [
        _conclusion(evidence, ranked),
        contents.data_section(evidence),
        accuracy.section(evidence),
        contents.model_section(evidence),
        contents.influence_section(evidence, ranked, measured),
        cases.section(evidence, asked_about),
        _cautions(evidence),
    ]
    return [section for section in every if section.blocks]


def _conclusion(evidence: Evidence, ranked: pd.Series) -> Section:
    section, board, evaluation = Section("Conclusion"), evidence.comparison, evidence.evaluation
    if board is None:
        name = evidence.own.summary().title if evidence.own else type(evidence.model).__name__
        section.blocks.append(f"This report describes one model: {name}.")
    elif (chosen := board.recommended_name) is None:
        section.blocks.append(
            f"No model is good enough. The rest of this report describes the best, “{board.best_name}”."
        )
    else:
        section.blocks.append(
            f"Of {len(board.validations)} models that were tried, use “{chosen}”: "
            f"{board.descriptions[chosen]}."
        )
    if evaluation is not None:
        section.blocks += [
            Figures(accuracy.headline(evaluation)),
            accuracy.verdict(evaluation),
        ]
    else:
        section.blocks.append("It has not been tested here on rows that it has not seen.")
    if len(ranked):
        leading = ranked[ranked >= 0.2 * ranked.iloc[0]].index[:3]
        section.blocks.append(f"Its answers depend most on {joined(map(str, leading))}.")
    if board is not None:
        section.blocks.append(_price_of_choice(board))
    section.blocks.append(Points([*map(evidence.disclosed, _alarms(evidence))], is_warning=True))
    return section


def _price_of_choice(board: Comparison) -> str:
    if board.recommended_name in (None, NULL):
        return board.reason
    if board.recommended_name == board.best_name:
        return "It was also the most accurate, and no model that is easier to read was good enough."
    null, chosen, best = board.table["score"][[NULL, board.recommended_name, board.best_name]]
    return (
        f"The most accurate was “{board.best_name}”, which is harder to read. The recommended model keeps "
        f"{percent(max((chosen - null) / (best - null), 0))} of that one's advantage over guessing."
    )


def _alarms(evidence: Evidence) -> list[str]:
    """What would change the reader's decision."""
    alarms = [*evidence.doubts, *(evidence.validation.shortfalls if evidence.validation else [])]
    if (board := evidence.comparison) and board.leaks:
        alarms.append(
            f"{joined(board.leaks)} alone predicts the outcome almost perfectly. If it is "
            "derived from the outcome, or is not known in advance, none of these figures holds."
        )
    if board and "new_subjects" in board.table:
        alarms.append(
            "A column looks like the identifier of a subject, so these figures are for further rows of the "
            "same subjects. The table of models also has the scores on new subjects."
        )
    if board and (unscored := board.table.index[board.table["score"].isna()].tolist()):
        alarms.append(f"Some models failed or ran out of time, and might do better: {joined(unscored)}.")
    if evidence.own and evidence.own.summary().stats.get("converged") is False:
        alarms.append("The fit did not converge, so its numbers are not final.")
    return alarms


def _cautions(evidence: Evidence) -> Section:
    own, evaluation = evidence.shown, evidence.evaluation
    of_model = [note for note in own.summary().notes if note not in own._data_notes] if own else []
    cautions = [
        *accuracy.weak_spots(evidence),
        "It knows nothing of values outside the ranges under “The data”, of new labels, or of a "
        "change in conditions since the data was gathered.",
        "It shows what goes together, not what causes what. Changing a column need not change the outcome.",
    ]
    if evaluation is not None and len(evaluation) < _FEW_ROWS:
        cautions.insert(
            0, f"It was tested on only {len(evaluation)} rows, so the figures of accuracy are rough."
        )
    section = Section("Where not to trust it", [Points(cautions)])
    if of_model:
        section.blocks += ["Notes from the fit:", Points(of_model)]
    return section
