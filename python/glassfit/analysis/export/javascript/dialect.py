"""The exporter's expressions in JavaScript, where NULL is NaN."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from glassfit.analysis.export.expressions import Dialect, Fork

#: A parser recurses once for each operator in a chain of conditional ones.
_MOST_CHAINED = 100
#: The functions that expressions may call: those of SQL, and a few on arrays and functions.
FUNCTIONS = """\
const NULL = NaN, {abs: ABS, exp: EXP, floor: FLOOR, log: LN, sqrt: SQRT, tanh: TANH} = Math;
const COALESCE = (a, b) => isNaN(a) ? b : a, NULLIF = (a, b) => a === b ? NULL : a;
const POWER = (a, b) => isNaN(a + b) ? NULL : a ** b;
const CLIP = (a, low, high) => Math.min(Math.max(a, low), high);
const SUM = a => a.reduce((sum, x) => sum + x, 0), ARGMAX = a => a.indexOf(Math.max(...a));
const DOT = (a, b) => SUM(a.map((x, i) => x * b[i])), TIMES = (rows, b) => rows.map(a => DOT(a, b));
// Where a rising function reaches the target.
const SOLVE = (f, target) => {
  let near = 0, far = f(0) < target ? 2 : -2;
  const isShort = x => (f(x) < target) === (far > 0);
  for (; isShort(far); near = far, far *= 2) if (ABS(far) > 1e12) return far * Infinity;
  for (let middle, k = 0; k < 55; k++) isShort(middle = (near + far) / 2) ? near = middle : far = middle;
  return far;
};
// By column, the Shapley values of a sum of products: each a value, then factors [column, unknown, known].
const SHAPLEY = (products, rule) => {
  const shares = [];
  for (const [value, ...factors] of products) for (const [t, weight] of rule) {
    const product = factors.reduce((p, [, a, b]) => p * (a + t * (b - a)), value * weight);
    for (const [j, a, b] of factors) shares[j] = (shares[j] ?? 0) + product * (b - a) / (a + t * (b - a));
  }
  return shares;
};
"""


class JavaScript(Dialect):
    conjunction, disjunction, never = "&&", "||", "false"

    def literal(self, number: float) -> str:
        if math.isfinite(number):
            return repr(float(number)).removesuffix(".0")
        return "NULL" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"

    def numbers(self, values: Any) -> str:
        """An array of any dimensions."""
        return array(map(self.numbers if np.ndim(values) > 1 else self.literal, values))

    def data(self, value: Any) -> str:
        """Text, or anything else that JSON holds. Nothing in it can end the script or start a comment."""
        from jinja2.utils import htmlsafe_json_dumps

        return str(htmlsafe_json_dumps(value))

    def fails(self, condition: str) -> str:
        return f"!({condition})"

    def is_null(self, value: str) -> str:
        return f"isNaN({value})"

    def equal(self, first: str, second: str) -> str:
        return f"{first} === {second}"

    def comparison(self, first: str, operator: str, second: str) -> str:
        return self.let(f"isNaN(a + b) ? NULL : +(a {operator} b)", {"a": first, "b": second})

    def decision(self, root: Fork | str) -> str:
        branches = []
        while not isinstance(root, str):
            condition, branch, root, _ = root
            branches.append((condition, self.decision(branch)))
        return self.case(branches, root)

    def let(self, body: str, *layers: Mapping[str, str]) -> str:
        for layer in reversed(layers):
            body = f"(({', '.join(layer)}) => {body})({', '.join(layer.values())})"
        return body

    def _case(self, branches: Sequence[tuple[str, str]], otherwise: str) -> str:
        if len(branches) <= _MOST_CHAINED:
            return f"({''.join(f'{condition} ? {value} : ' for condition, value in branches)}{otherwise})"
        returns = "".join(f"if ({condition}) return {value};\n" for condition, value in branches)
        return f"(() => {{{returns}return {otherwise}}})()"


def array(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


JAVASCRIPT = JavaScript()
literal, numbers = JAVASCRIPT.literal, JAVASCRIPT.numbers
