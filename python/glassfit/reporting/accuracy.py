"""How good the model is, and where it is worst."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from glassfit.data.codings import LeftOut, Levels
from glassfit.metrics import ClassificationMetrics, RegressionMetrics
from glassfit.reporting.disclosure import FEWEST_SHOWN, rounded_outwards
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.lifetimes import LifetimeMeasures
from glassfit.reporting.page import Heading, Pictures, Section
from glassfit.reporting.plots import binned_curves, binned_regression
from glassfit.results.plots.svg import Picture, picture
from glassfit.results.text import number, percent

_MOST_CLASSES_DRAWN = 30
_HEADINGS = {
    "about": "What it is",
    "score": "Score",
    "std_error": "Standard error",
    "concordance": "Concordance",
    "log_likelihood": "Log-likelihood",
    "new_subjects": "On new subjects",
    "size": "Parts to read",
    "remark": "",
}
#: A group of rows is a weak spot if its error is this many times the average, and that is not chance.
_WEAK_RATIO, _WEAK_STANDARD_ERRORS, _FEWEST_IN_A_GROUP = 1.5, 3.5, 20


def headline(evaluation: Evaluation) -> dict[str, str]:
    measures = evaluation.measures
    if isinstance(measures, LifetimeMeasures):
        return measures.headline()
    if isinstance(measures, RegressionMetrics):
        return {
            "average error": number(measures.mae, 3),
            "or less, for 9 errors in 10": number(evaluation.error_of_nine_in_ten, 3),
        } | ({} if np.isnan(measures.r2) else {"of the variation explained": percent(max(measures.r2, 0))})
    figures = {"classified rightly": percent(measures.accuracy)}
    if measures.pos_label is None:
        return figures | {"right by always naming the commonest class": percent(_commonest_share(measures))}
    rates = {f"of {measures.subject} caught": measures.tpr, "of the others falsely flagged": measures.fpr}
    return figures | {text: percent(rate) for text, rate in rates.items() if not np.isnan(rate)}


def _commonest_share(measures: ClassificationMetrics) -> float:
    counts = measures.confusion.to_numpy().sum(axis=1)
    return float(counts.max() / counts.sum())


def verdict(evaluation: Evaluation) -> str:
    measures, rows = evaluation.measures, evaluation.rows
    if isinstance(measures, LifetimeMeasures):
        return measures.verdict(rows)
    if isinstance(measures, RegressionMetrics):
        guess = "their mean" if evaluation.response.exposure is None else "the overall rate"
        return (
            f"On {rows}, its estimates of {measures.target_name} were off by {number(measures.mae, 3)} on "
            f"average. Always guessing {guess} would be off by {number(evaluation.error_of_guessing, 3)}."
        )
    share = _commonest_share(measures)
    beside = (
        "They are all of one class, so this says nothing of how it classifies any other."
        if share == 1
        else f"Always naming the commonest class would get {percent(share)}."
    )
    return f"On {rows}, it classified {percent(measures.accuracy)} rightly. {beside}"


def section(evidence: Evidence) -> Section:
    result, evaluation = Section("How good it is"), evidence.evaluation
    columns = (
        {"Unseen rows" if evidence.validation else "Test rows": evaluation.measures} if evaluation else {}
    )
    seen = (
        "Training rows (flattering)"
        if evidence.own
        else "The given rows (flattering if it was fitted to them)"
    )
    columns |= {seen: evidence.training.measures} if evidence.training else {}
    if not columns:
        result.blocks.append("It was not tested against known outcomes, so this report cannot say.")
        return result
    measures = next(iter(columns.values()))
    described = measures.summary().table
    is_forward = evidence.validation is not None and evidence.validation.is_forward
    is_independent = evaluation is not None and evaluation.response.time is None and not is_forward
    if "auc" in described.index and (evidence.validation or not is_independent):
        # Its interval is for one model on independent rows. Across the models of folds it covers about 85%.
        described.loc["auc", "meaning"] = "chance of ranking a case above a non-case"
    table = pd.DataFrame({name: each.summary().table["value"] for name, each in columns.items()})
    # A bias that is only rounding shows as 0.
    table = table.mask((table.index == "bias")[:, None] & (table.abs() < 1e-9 * table.iloc[1]), 0.0)
    table.index = pd.Index(
        described["meaning"].str[0].str.upper() + described["meaning"].str[1:], name="Measure"
    )
    rows = "unseen rows" if evidence.validation else "test rows" if evaluation else "training rows"
    result.blocks += [
        evaluation.method if evaluation else "These are training figures, and new rows will do worse.",
        table,
    ]
    result.blocks.append(Pictures(_pictures(evidence, rows, has_intervals=is_independent)))
    if board := evidence.comparison:
        scoring = board.validations[board.best_name].scoring
        remarks = board.table["remark"].map(evidence.disclosed, na_action="ignore")
        tried = board.table.assign(about=pd.Series(board.descriptions), remark=remarks)
        tried = tried.filter(list(_HEADINGS)).rename(columns=_HEADINGS).rename_axis("Model")
        caption = f"Each model's {scoring} on unseen rows. The higher in the list, the easier it is to read."
        result.blocks += [
            Heading("Against the other models"),
            board.reason,
            Pictures([picture(board.plot, caption)]),
            tried,
        ]
    return result


def _pictures(evidence: Evidence, rows: str, *, has_intervals: bool) -> list[Picture]:
    evaluation = evidence.evaluation or evidence.training
    if evaluation is None or (len(evaluation) < FEWEST_SHOWN and not evidence.shows_rows):
        return []
    if isinstance(measures := evaluation.measures, LifetimeMeasures):
        caption = (
            f"The share of units that lasted, by predicted life, on {rows}. A good model parts the curves."
        )
        return [picture(measures.plot, caption)]
    captions = _captions(measures, rows)
    if isinstance(measures, ClassificationMetrics):
        measures = measures if evidence.shows_rows else binned_curves(measures, evaluation)
        if not has_intervals:
            table = measures.calibration
            measures = replace(
                measures, calibration=table.assign(lower=table["observed"], upper=table["observed"])
            )
    elif not evidence.shows_rows:
        key = "A dot is the mean of rows with like predictions, and its bar their standard deviation."
        return [
            picture(partial(binned_regression, evaluation, kind), f"{text} {key}")
            for kind, text in captions.items()
        ]
    return [picture(partial(measures.plot, kind=kind), text) for kind, text in captions.items()]


def _captions(measures: RegressionMetrics | ClassificationMetrics, rows: str) -> dict[str, str]:
    if isinstance(measures, RegressionMetrics):
        return {
            "actual": f"Actual against predicted values, on {rows}. Perfect predictions lie on the line.",
            "residuals": f"Errors on {rows}. A bend or a funnel shows where the model is less reliable.",
        }
    captions = {
        "confusion": f"How many {rows} of each class were given each answer. The diagonal is right.",
        "calibration": f"Stated probabilities against what happened, on {rows}. Honest ones lie on the line.",
        "roc": f"Cases caught against false alarms at every threshold, on {rows}. The line is guessing.",
    }
    hidden = {"roc": measures.roc is None, "confusion": len(measures.confusion) > _MOST_CLASSES_DRAWN}
    return {kind: text for kind, text in captions.items() if not hidden.get(kind)}


def weak_spots(evidence: Evidence, most: int = 3) -> list[str]:
    """The labels, and the lowest and highest fifths of columns, where errors are clearly largest."""
    if evidence.evaluation is None or evidence.evaluation.lives:
        return []
    errors, weights = evidence.evaluation.errors, evidence.evaluation.weights
    overall = np.average(errors, weights=weights)
    found: dict[str, tuple[float, str]] = {}
    show = (
        partial(number, digits=3) if isinstance(evidence.evaluation.measures, RegressionMetrics) else percent
    )
    what = "the error rate" if show is percent else "the average error"
    for column, condition, rows in _groups(evidence):
        if rows.sum() >= _FEWEST_IN_A_GROUP:
            mean = np.average(errors[rows], weights=weights[rows])
            shares = weights[rows] / weights[rows].sum()
            chance = _WEAK_STANDARD_ERRORS * errors.std() * np.linalg.norm(shares)
            if mean > max(_WEAK_RATIO * overall, overall + chance, found.get(column, (0, ""))[0]):
                text = (
                    f"Where {column} is {condition} ({rows.sum():,} rows), {what} is {show(mean)}, "
                    f"against {show(overall)} overall."
                )
                found[column] = (mean, text)
    return [text for _, text in sorted(found.values(), reverse=True)[:most]]


def _groups(evidence: Evidence) -> Iterator[tuple[str, str, np.ndarray]]:
    assert evidence.evaluation is not None
    table, schema = evidence.schema.encode(evidence.evaluation.data.X), evidence.shown_schema
    for j in range(0 if table.is_sparse else schema.n_columns):
        name, cells, coding = schema.name(j), table.column(j), schema.coding(j)
        present = cells[~np.isnan(cells)]
        yield name, "missing", np.isnan(cells)
        if isinstance(coding, Levels):
            for code in np.flatnonzero(np.bincount(present.astype(np.intp)) >= _FEWEST_IN_A_GROUP).tolist():
                yield name, schema.show(j, code), cells == code
        elif len(present) and not isinstance(coding, LeftOut):
            low, high = np.quantile(present, [0.2, 0.8], method="nearest")
            low, high = (low, high) if evidence.shows_rows else rounded_outwards(schema, j, low, high)
            yield name, f"at most {schema.show(j, low)}", cells <= low
            yield name, f"at least {schema.show(j, high)}", cells >= high
