"""The order in which a reader expects labels: ``2`` before ``10``, and ``<25`` before ``25-29``."""

import re
from collections.abc import Sequence

_SEQUENCES = (
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "monday tuesday wednesday thursday friday saturday sunday",
    "mon tue wed thu fri sat sun",
    "none very_low low mid middle medium moderate high very_high",
    "small medium large",
    "none slight mild moderate severe",
    "very_poor very_bad poor bad fair average good very_good excellent",
    "strongly_disagree disagree neutral agree strongly_agree",
    "very_dissatisfied dissatisfied neutral satisfied very_satisfied",
    "never rarely sometimes often usually always",
    "no maybe yes",
)
_BELOW = re.compile(r"^\s*(<=?|≤|under|below|less than|up to)\s*(?=\W?\d)")
_ABOVE = re.compile(r"^\s*(>=?|≥|over|above|more than)\s*(?=\W?\d)")
#: A hyphen after a digit or a letter joins two values, and is no sign.
_NUMBER = re.compile(r"((?:(?<!\w)-)?(?:\d+(?:\.\d+)?|(?<![a-z])inf\b))")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def natural_order(labels: Sequence[object]) -> list[int]:
    """The labels' positions in reading order. Only sorted text is reordered: any other order was chosen."""
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) < len(labels) or texts != sorted(texts):
        return list(range(len(labels)))
    if words := known_sequence(texts):
        return sorted(range(len(texts)), key=lambda at: words.index(_word(texts[at])))
    return sorted(range(len(texts)), key=lambda at: _key(texts[at].casefold()))


def known_sequence(texts: Sequence[str]) -> list[str] | None:
    """A run of words, such as the months or the answers of a survey, that has all these."""
    found = set(map(_word, texts))
    return next((words for words in map(str.split, _SEQUENCES) if found <= set(words)), None)


def _word(text: str) -> str:
    return "_".join(text.casefold().split())


def _key(text: str) -> list[tuple[float, int, str]]:
    """Its first words, then each number with the side of it that is meant and the words after it."""
    side = bool(_ABOVE.match(text)) - bool(_BELOW.match(text))
    text = _ABOVE.sub("", _BELOW.sub("", text))
    # In an interval such as (10,100], a comma separates the ends.
    text = text[1:] if text.startswith(("(", "[")) else _THOUSANDS.sub("", text)
    first, *rest = _NUMBER.split(text)
    numbers = [(float(number), side, words) for number, words in zip(rest[::2], rest[1::2], strict=True)]
    return [(0, 0, first.strip()), *numbers]
