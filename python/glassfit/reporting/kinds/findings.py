"""What a kind of model adds to the page."""

from dataclasses import dataclass, field

from glassfit.reporting.page import Figure, Fold, Section


@dataclass
class Findings:
    #: In place of the usual question, which is about predicting a case.
    question: str = ""
    #: Sentences and headline figures that answer it.
    answers: list[str] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    #: Sentences on what the answer rests on.
    grounds: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)

    def __add__(self, other: "Findings") -> "Findings":
        """The first question and the first figures lead."""
        return Findings(
            self.question or other.question,
            self.answers + other.answers,
            self.figures or other.figures,
            self.grounds + other.grounds,
            self.sections + other.sections,
            self.cautions + other.cautions,
            self.folds + other.folds,
        )
