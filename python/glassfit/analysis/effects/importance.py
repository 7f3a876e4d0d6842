"""How much worse a model gets when a column is shuffled."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.effects.queries import Query, query, read_response, remembered
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import Axes, TableLike, VectorLike
from glassfit.base.estimator import as_seed
from glassfit.data import vectors
from glassfit.data.sizes import ensure_cells
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import whole


@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance(PrintsAsSummary):
    """What `permutation_importance` gives.

    Attributes
    ----------
    importances : Series
        The mean fall in score, in the order of the columns.
    table : DataFrame
        Each `importance`, the largest first, with its standard deviation between shuffles, `std`.
        That says whether there were enough shuffles, and not how other rows would differ.
    repeats : DataFrame
        Columns × shuffles: each fall in score.
    score : float
        With no column shuffled.
    """

    repeats: pd.DataFrame
    score: float
    scoring: str
    subject: str

    @property
    def importances(self) -> pd.Series:
        return self.repeats.mean(axis=1).rename("importance")

    @property
    def table(self) -> pd.DataFrame:
        table = pd.DataFrame({"importance": self.importances, "std": self.repeats.std(axis=1)})
        return table.sort_values("importance", ascending=False, kind="stable")

    def summary(self) -> Summary:
        notes = [
            "Importance shows what the model relies on, not what causes the outcome.",
            "Columns that stand in for each other can each look unimportant; shuffle them `together`.",
        ]
        title = f"Fall in {self.scoring} for {self.subject} when a column is shuffled"
        return Summary(title, self.table, {"score": self.score}, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for each of the most important columns."""
        from glassfit.results.plots.bars import bars

        return bars(self.table["importance"], f"Fall in {self.scoring} when shuffled", ax)


def permutation_importance(
    model: Any,
    X: TableLike,
    y: VectorLike = None,
    *,
    scoring: Any = None,
    n_repeats: int = 10,
    together: Iterable[Iterable[Any]] = (),
    sample_weight: VectorLike = None,
    exposure: Any = None,
    offset: Any = None,
    trials: Any = None,
    event: Any = None,
    upper: Any = None,
    random_state: Any = 0,
) -> PermutationImportance:
    """The fall in score when a column is shuffled, best measured on rows that the model has not seen.

    Parameters
    ----------
    model : fitted estimator
        Of any library.
    X : table
    y : a value for each row
    scoring : str or callable, optional
        A scikit-learn scorer; by default R², or negative log loss.
    n_repeats : int, default 10
        Shuffles of each column.
    together : lists of columns, optional
        Each list is shuffled as one, such as ``[["height", "weight"]]`` for correlated columns.
    sample_weight, exposure, offset, trials, event, upper : column name or values, optional
        As in `fit`, and by default the columns that it named. They are never shuffled.
    random_state : int, default 0

    Returns
    -------
    PermutationImportance
    """
    whole(1).check("n_repeats", n_repeats)
    asked = query(model, X, exposure, offset)
    if asked.n_rows < 2:
        raise ValueError("Shuffling needs at least two rows in X.")
    roles = remembered(
        model,
        X,
        sample_weight=sample_weight,
        exposure=exposure,
        offset=offset,
        trials=trials,
        event=event,
        upper=upper,
    )
    response = read_response(model, X, y, roles).per_trial()
    scorer = Scoring.choose(scoring, model, asked.classes)

    def score(model: Any, table: Any) -> float:
        # A scorer that asked the model itself would not pass the roles on.
        itself = () if asked.roles else (model, table, response)
        outputs = asked.outputs_for(model, table, asked.columns)
        return scorer.score(outputs, response.target, response.weights, *itself)

    intact = score(asked.model, asked.table(asked.columns))
    blocks, generator = _blocks(asked, together), np.random.default_rng(as_seed(random_state))
    ensure_cells((len(blocks) + asked.n_rows, n_repeats), "Keeping every shuffle")
    orders = [generator.permutation(asked.n_rows) for _ in range(n_repeats)]
    falls = np.empty((len(blocks), n_repeats))
    with steps("Shuffling", falls.size) as done:
        for k, block in enumerate(blocks):
            for repeat, shuffled in enumerate(asked.varied({j: asked.columns[j] for j in block}, orders)):
                falls[k, repeat] = intact - score(*shuffled)
                done()
    names = pd.Index([" + ".join(asked.names[j] for j in block) for block in blocks], name="column")
    subject = vectors.subject_of(response.name, asked.classes, scorer.positive)
    return PermutationImportance(pd.DataFrame(falls, names), intact, scorer.title, subject)


def _blocks(asked: Query, together: Iterable[Iterable[Any]]) -> list[list[int]]:
    lists = list(together)
    if lists and all(np.isscalar(entry) for entry in lists):
        lists = [lists]
    joint = [sorted({asked.position(column, "together") for column in entry}) for entry in lists]
    listed = {position for block in joint for position in block}
    return sorted([*filter(None, joint), *([j] for j in range(asked.n_predictors) if j not in listed)])
