"""Why a forecast is what it is, differs from another period, or was revised."""

from dataclasses import dataclass

import pandas as pd

from glassfit.arrays import Axes
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import amount, sentences_text

LEVEL, TREND, SEASON, ONE_OFF, NOISE, FLOOR = "level", "trend", "season", "one-off", "noise", "floor at 0"
_WORDS = {
    LEVEL: "The level, which is where the series stands without its season,",
    TREND: "The trend",
    SEASON: "The season",
    ONE_OFF: "A one-off value, which is not expected to last,",
    NOISE: "Ordinary noise, which is not expected to repeat,",
    FLOOR: "Keeping the forecast from falling below 0",
}


@dataclass(frozen=True, eq=False, repr=False)
class ForecastReasons(PrintsAsSummary):
    """What `Forecaster.why` gives. It prints as sentences.

    Attributes
    ----------
    before, after, change : float
        What is compared, and the difference. With nothing to compare with, `before` is 0.
    contributions : Series
        By part; they add up to `change`.
    table : DataFrame
        Each part `before` and `after`, and its `contribution`.
    sentences : list of str
    """

    table: pd.DataFrame
    subject: str
    #: Such as "the forecast for 2025-03". The first is None with nothing to compare with.
    names: tuple[str | None, str]
    #: The values of the drivers, and what else the reader should know.
    driver_words: dict[str, str]
    remarks: list[str]

    @property
    def before(self) -> float:
        return float(self.table["before"].sum())

    @property
    def after(self) -> float:
        return float(self.table["after"].sum())

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def contributions(self) -> pd.Series:
        return self.table["contribution"]

    @property
    def sentences(self) -> list[str]:
        shares = self.contributions.sort_values(key=abs, ascending=False, kind="stable")
        scale = max(abs(self.change), shares.abs().max()) or abs(self.after)
        first = f"For {self.subject}, {self.names[1]} is {amount(self.after, scale)}"
        if self.names[0] is not None:
            side = "above" if self.change >= 0 else "below"
            first += f", which is {amount(abs(self.change), scale)} {side} {self.names[0]}"
            first += f" ({amount(self.before, scale)})"
        said = [f"{first}.", *self.remarks]
        for name, share in shares[shares.abs() >= 0.005 * scale].items() if scale else ():
            said.append(
                f"{(_WORDS | self.driver_words)[str(name)]} accounts for {amount(share, scale, '+')}."
            )
        return said

    def summary(self) -> Summary:
        stats = {"before": self.before, "after": self.after}
        return Summary(f"The parts of {self.subject}", self.table, stats, self.sentences)

    def __repr__(self) -> str:
        return sentences_text(self.sentences)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The steps from the one figure to the other."""
        from glassfit.results.plots.explanations import waterfall

        return waterfall(
            self.contributions, self.before, (self.names[0] or "", self.names[1]), self.subject, ax
        )
