"""The parts that a report's sections are made of."""

from dataclasses import dataclass, field

import pandas as pd

from glassfit.results.plots.svg import Picture
from glassfit.results.summary import Summary


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Points:
    sentences: list[str]
    is_warning: bool = False


@dataclass(frozen=True)
class Figures:
    """Headline numbers, by what they mean."""

    values: dict[str, str]


@dataclass(frozen=True)
class Pictures:
    pictures: list[Picture]


Block = str | Heading | Points | Figures | Pictures | pd.DataFrame | Summary


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
