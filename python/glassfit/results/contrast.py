"""The shares of a change in a prediction, and the sentences that tell them."""

from dataclasses import dataclass

import pandas as pd

from glassfit.arrays import Axes
from glassfit.messages import counted
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import amount, number, sentences_text

_MOST_SENTENCES = 6


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(PrintsAsSummary):
    """What `contrast` gives. ``contributions.sum() + model_change`` equals ``after − before``.

    Attributes
    ----------
    before, after, change : float
        The two predictions, or probabilities, and their difference.
    contributions : Series
        For every column, in the target's units or in probability. An unchanged column has exactly 0.
    model_change : float
        The share of refitting; 0 without `after_model`.
    table : DataFrame
        The changed columns, largest share first, with their two values and any sampling error.
    exact : bool
        False where so many columns changed that the shares were estimated by sampling.
    sentences : list of str
        What it prints.
    """

    before: float
    after: float
    contributions: pd.Series
    model_change: float
    table: pd.DataFrame
    exact: bool
    subject: str
    is_probability: bool
    typical_error: float | None
    #: The ways in which the rows differ from the training data.
    doubts: list[str]

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def sentences(self) -> list[str]:
        what = f"The {self.subject}" if self.is_probability else f"The estimate of {self.subject}"
        if self.change:
            verb = "rose" if self.change > 0 else "fell"
            said = [f"{what} {verb} from {self._amount(self.before)} to {self._amount(self.after)}."]
        else:
            said = [f"{what} stayed at {self._amount(self.before)}."]
        moved = self.table[self.table["contribution"] != 0]
        named, rest = moved.iloc[:_MOST_SENTENCES], moved.iloc[_MOST_SENTENCES:]
        for name, (old, new, share) in zip(
            named.index, named[["before", "after", "contribution"]].to_numpy(), strict=True
        ):
            said.append(f"{name} changing from {old} to {new} accounts for {self._share(share)}.")
        if len(rest):
            total = self._share(rest["contribution"].sum())
            said.append(f"The other changes, in {counted(len(rest), 'column')}, account for {total}.")
        if idle := len(self.table) - len(moved):
            said.append(
                f"The change in {counted(idle, 'other column' if len(moved) else 'column')} had no effect."
            )
        if self.model_change:
            said.append(f"Refitting the model accounts for {self._share(self.model_change)}.")
        if not self.exact:
            said.append("So many columns changed that these shares are estimated by sampling.")
        if self.typical_error is not None:
            said.append(f"The model's typical error is {number(self.typical_error, 3)}.")
        return said + [f"Distrust this: {doubt}." for doubt in self.doubts]

    def _amount(self, value: float, sign: str = "") -> str:
        scale = 100 if self.is_probability else 1
        largest = max(abs(self.change), abs(self.model_change), *self.contributions.abs()) or abs(value)
        return amount(scale * value, scale * largest, sign) + (
            "%" if self.is_probability and not sign else ""
        )

    def _share(self, value: float) -> str:
        return self._amount(value, "+") + (" percentage points" if self.is_probability else "")

    def summary(self) -> Summary:
        stats = {"before": self.before, "after": self.after}
        return Summary(f"Why the predicted {self.subject} changed", self.table, stats, self.sentences)

    def __repr__(self) -> str:
        return sentences_text(self.sentences)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The steps from one prediction to the other."""
        from glassfit.results.plots.explanations import waterfall

        steps = {
            f"{name}: {row['before']} → {row['after']}": row["contribution"]
            for name, row in self.table.iterrows()
        }
        shares = pd.Series({**steps, "Refitting the model": self.model_change})
        return waterfall(shares, self.before, ("Before", "After"), f"predicted {self.subject}", ax)
