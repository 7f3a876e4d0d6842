"""How much worse a model gets when a column is shuffled."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import as_seed
from glassfit.base.parameters import whole
from glassfit.base.progress import steps
from glassfit.data import vectors
from glassfit.data.containers import pandas_index
from glassfit.interpretation.probe import Probe, probe
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.validation.scoring import Scoring

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance(PrintsAsSummary):
    """`repeats` holds the fall in score of each column (rows) in each shuffle (columns)."""

    repeats: pd.DataFrame
    score: float
    scoring: str
    subject: str

    @property
    def importances(self) -> pd.Series:
        """The mean fall in score, in the order of the columns."""
        return self.repeats.mean(axis=1).rename("importance")

    @property
    def table(self) -> pd.DataFrame:
        """The most important first, with the standard deviation between shuffles."""
        table = pd.DataFrame({"importance": self.importances, "std": self.repeats.std(axis=1)})
        return table.sort_values("importance", ascending=False, kind="stable")

    def summary(self) -> Summary:
        notes = [
            "Importance shows what the model relies on, not what causes the outcome.",
            "Columns that stand in for each other can each look unimportant; shuffle them `together`.",
        ]
        title = f"Fall in {self.scoring} for {self.subject} when a column is shuffled"
        return Summary(title, self.table, {"score": self.score}, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glassfit.plots.bars import bars

        table = self.table
        return bars(table["importance"], f"Fall in {self.scoring} when shuffled", ax, spread=table["std"])


def permutation_importance(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    scoring: Any = None,
    n_repeats: int = 10,
    together: Iterable[Iterable[Any]] = (),
    sample_weight: VectorLike = None,
    random_state: Any = 0,
) -> PermutationImportance:
    """The fall in score when a column is shuffled, best measured on rows that the model has not seen.

    Parameters
    ----------
    scoring : str or callable
        A scikit-learn scorer; by default R², or negative log loss.
    together : lists of columns
        Each list is shuffled as one, such as ``[["height", "weight"]]`` for correlated columns.
    """
    whole(1).check("n_repeats", n_repeats)
    asked = probe(model, X)
    if getattr(asked.model, "had_exposure_", False):
        raise ValueError(
            "The model was fitted with an exposure, so its predictions are rates and not counts."
        )
    if asked.n_rows < 2:
        raise ValueError("Shuffling needs at least two rows in X.")
    series = vectors.read_vector(y, "y", asked.n_rows, pandas_index(X))
    target = (
        vectors.finite_numbers(series, "y")
        if asked.classes is None
        else vectors.positions_in(series, asked.classes)
    )
    weights = vectors.read_weights(sample_weight, asked.n_rows, pandas_index(X))
    scorer = Scoring.choose(scoring, model, asked.classes)
    intact = scorer.score(asked.outputs(asked.columns), target, weights)
    blocks, generator = _blocks(asked, together), np.random.default_rng(as_seed(random_state))
    falls = np.empty((len(blocks), n_repeats))
    with steps("Shuffling", falls.size) as done:
        for repeat in range(n_repeats):
            order = generator.permutation(asked.n_rows)
            for k, block in enumerate(blocks):
                columns = [
                    column.take(order) if j in block else column for j, column in enumerate(asked.columns)
                ]
                falls[k, repeat] = intact - scorer.score(asked.outputs(columns), target, weights)
                done()
    names = pd.Index([" + ".join(asked.names[j] for j in block) for block in blocks], name="column")
    return PermutationImportance(pd.DataFrame(falls, names), intact, scorer.title, vectors.name_of(series))


def _blocks(asked: Probe, together: Iterable[Iterable[Any]]) -> list[list[int]]:
    lists = list(together)
    if lists and all(np.isscalar(entry) for entry in lists):
        lists = [lists]
    joint = [sorted({asked.position(column, "together") for column in entry}) for entry in lists]
    listed = {position for block in joint for position in block}
    return sorted([*filter(None, joint), *([j] for j in range(len(asked.names)) if j not in listed)])
