"""One formula for families of models that differ in whether they take offsets and random effects."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glassfit.data.containers import RawTable
from glassfit.data.formula import Formula, parse
from glassfit.data.formula.factors import written_name
from glassfit.data.response import Response


@dataclass(frozen=True, eq=False)
class SharedFormula:
    text: str | None
    #: None unless it has an offset or a bar, since any other formula suits every family as it is.
    special: Formula | None = None
    #: The columns that roles name.
    reserved: frozenset[object] = frozenset()

    @classmethod
    def read(cls, text: str | None, raw: RawTable, response: Response) -> Self:
        reserved = frozenset(response.columns.values())
        parsed = parse(text, raw.names, reserved) if text else None
        return cls(text, parsed if parsed and (parsed.offsets or parsed.bars) else None, reserved)

    @property
    def has_offsets(self) -> bool:
        return bool(self.special and self.special.offsets)

    @property
    def has_bars(self) -> bool:
        return bool(self.special and self.special.bars)

    @property
    def without_bars(self) -> str | None:
        """Each grouping becomes a column of labels, unless a role names it, and each random slope a term."""
        if self.special is None or not self.has_bars:
            return self.text
        bars = self.special.bars
        slopes = (":".join(map(str, term)) for bar in bars for term in bar.effects.terms)
        groups = (
            f"C({written_name(name)})" for bar in bars for name in bar.group if name not in self.reserved
        )
        return " + ".join([str(self.special), *dict.fromkeys([*slopes, *groups])])

    @property
    def plain(self) -> str | None:
        """With neither offsets nor bars."""
        if self.special is None:
            return self.text
        bare = replace(self.special, offsets=())
        return replace(self, text=str(bare), special=bare).without_bars

    @property
    def of_null(self) -> str | None:
        """With the offsets, if there are any, and no terms."""
        if self.special is None or not self.has_offsets:
            return self.plain
        return str(replace(self.special, terms=(), has_intercept=True))

    def with_offset_as_role(self, response: Response) -> Response:
        """For choosing the families, which ignores the offset's values. A logarithm is an exposure."""
        if self.special is None or not self.has_offsets or response.classes is not None:
            return response
        are_logs = all(each.expression.steps[-1] == "log" for each in self.special.offsets)
        if are_logs and response.trials is None and response.target.min() >= 0:
            return replace(response, exposure=np.ones(len(response)))
        return replace(response, offset=np.zeros(len(response)))
