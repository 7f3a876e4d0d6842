"""What a fit has to tell its user."""

from collections.abc import Iterable

from glassfit.deferred import sklearn
from glassfit.messages import warn


class Notes:
    """Sentences on what was done to the data and what to distrust. Every summary repeats them."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self.sentences = list(sentences)

    def add(self, sentence: str) -> None:
        self.sentences.append(sentence)

    def warn(self, sentence: str, *, column: str | None = None) -> None:
        self.add(sentence)
        warn(sentence, column=column)

    def not_converged(self, sentence: str) -> None:
        self.add(sentence)
        warn(sentence, sklearn.exceptions.ConvergenceWarning)
