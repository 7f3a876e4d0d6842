"""Model files that are changed and then given a right checksum, and everything a user does with a model.

`python tests/saving/forgery.py FIRST_SEED COUNT`, with `tests` on the path, fuzzes for longer than the suite.
"""

import copy
import faulthandler
import json
import math
import operator
import random
import struct
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from itertools import accumulate, pairwise
from pathlib import Path

import msgpack
import numpy as np
import pandas as pd

import glassfit as gf
from glassfit.saving.container import seal, unseal
from saving import answers
from saving.fixtures import FITS, content_of

ROWS = answers.ROWS[:3]
#: The uses that only some models have.
_METHODS = ("explain", "rules", "tables", "predict_interval", "models", "partial_fit")
_WHOLE = [-(2**63), -2, -1, 0, 1, 2, 3, 64, 10**6, 2**30, 2**31, 2**32 - 1, 10**12, 2**63 - 1, 2**64 - 1]
_REAL = [0.0, -1.0, 0.5, 5e-324, 1e300, -1.7e308, 1.7e308, math.inf, -math.inf, math.nan]
_OTHER = [None, True, "", "predict", "__class__", [], [[]], {"tuple": []}, {"dict": []}, {"float": "nan"}]


class Forgery:
    """A file taken apart: its header as JSON values, and its blocks."""

    def __init__(self, name, version=None):
        self.version, header, rest = unseal(content_of(name, version), name)
        self.header = json.loads(header)
        ends = accumulate(self.header["blocks"], initial=0)
        self.blocks = [bytes(rest[start:end]) for start, end in pairwise(ends)]

    def sealed(self):
        header = self.header | {"blocks": [len(block) for block in self.blocks]}
        return seal(json.dumps(header).encode(), self.blocks, self.version)

    def _place(self, key):
        """Where the first value of this key is, in a section or a dict."""
        for holder, found in _places(self.header["root"]):
            if found == key or (found == 0 and len(holder) == 2 and holder[0] == key):
                return holder, found or 1
        raise KeyError(key)

    def set(self, key, value):
        operator.setitem(*self._place(key), value)

    def change_array(self, key, change):
        self._change_array(operator.getitem(*self._place(key))["array"], change)

    def change_core(self, key, change):
        self._change_core(operator.getitem(*self._place(key))["block"], change)

    def _change_array(self, parts, change):
        cells = change(np.frombuffer(self.blocks[parts[2]], parts[0]).reshape(parts[1]).copy())
        parts[:2], self.blocks[parts[2]] = (cells.dtype.str, list(cells.shape)), cells.tobytes()

    def _change_core(self, block, change):
        change(model := msgpack.unpackb(self.blocks[block]))
        self.blocks[block] = msgpack.packb(model)

    def mutate(self, chance):
        tagged = {
            kind: [h[key] for h, key in _places(self.header) if key == kind]
            for kind in ("array", "block", "core")
        }
        cores = tagged["block"] + [block for _, block in tagged["core"]]
        for _ in range(chance.choice([1, 1, 2, 3])):
            if cores and chance.random() < 0.4:
                self._change_core(chance.choice(cores), lambda model: _change_tree(model, chance))
            elif chance.random() < 0.4:
                self._change_array(
                    chance.choice(tagged["array"]), lambda cells: _changed_array(cells, chance)
                )
            elif chance.random() < 0.1:
                content = bytearray(self.blocks[block := chance.randrange(len(self.blocks))] or b" ")
                content[chance.randrange(len(content))] = chance.randrange(256)
                self.blocks[block] = bytes(content)
                return
            else:
                _change_tree(self.header["root"], chance)
                return


def _places(node):
    """Every list or dict in `node`, once with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _change_tree(root, chance):
    places = list(_places(root))
    # A long list of numbers would otherwise take most of the changes.
    [(holder, key)] = chance.choices(places, [1 / max(len(holder), 30) for holder, _ in places])
    value = holder[key]
    if chance.random() < 0.15:
        other, other_key = chance.choice(places)
        holder[key] = copy.deepcopy(chance.choice([*_OTHER, *[other[other_key]] * len(_OTHER)]))
    elif isinstance(value, bool):
        holder[key] = not value
    elif isinstance(value, int):
        bits = struct.unpack("<Q", struct.pack("<d", chance.choice(_REAL)))[0]
        near = [abs(value - 1), value + 1, abs(value) ^ 1 << chance.randrange(34)]
        holder[key] = min(
            chance.choice([*near, chance.choice(_WHOLE), chance.choice(_WHOLE), bits]), 2**64 - 1
        )
    elif isinstance(value, float):
        holder[key] = chance.choice(_REAL)
    elif isinstance(value, str):
        holder[key] = chance.choice([h[k] for h, k in places if isinstance(h[k], str)])
    elif isinstance(value, list) and value:
        repeated = [*value, copy.deepcopy(chance.choice(value))]
        holder[key] = chance.choice([value[1:], value[:-1], value[::-1], repeated])
    else:
        del holder[key]


def _changed_array(cells, chance):
    if cells.size and chance.random() < 0.7:
        choices = _REAL if cells.dtype.kind == "f" else _WHOLE[:-1]
        where = chance.choice([slice(None), chance.randrange(cells.size), chance.randrange(cells.size)])
        cells.flat[where] = np.array(chance.choice(choices)).astype(cells.dtype)
        return cells
    retyped = np.zeros(cells.shape, chance.choice(["?", "i1", "u8", "i8", "f4", "f8", "M8[s]"]))
    doubled = np.concatenate([cells, cells], axis=chance.randrange(cells.ndim))
    return chance.choice([cells[1:], cells[..., :1], cells[:0], cells[None], cells.T, doubled, retyped])


def _uses(model):
    if isinstance(model, gf.Forecaster):
        return answers.forecast_questions(model)
    many, row, quick = pd.concat([ROWS] * 14, ignore_index=True), ROWS.iloc[[0]], {"time_limit": 0.05}
    target = "yes" if hasattr(model, "classes_") else (12, 13)
    return {
        "predict": lambda: model.predict(ROWS),
        "predict many": lambda: model.predict(many),
        "explain": lambda: model.explain(ROWS),
        "summary": lambda: str(model.summary()),
        "rules": lambda: model.rules(),
        "tables": lambda: model.tables(),
        "predict_interval": lambda: model.predict_interval(ROWS),
        "models": lambda: [each.summary() for each in model.models.values()],
        "partial_fit": lambda: copy.copy(model).partial_fit(ROWS, model.predict(ROWS)),
        "to_sql": lambda: gf.to_sql(model),
        "support": lambda: gf.support(model, ROWS),
        "bounds": lambda: gf.prediction_bounds(model, **quick),
        "monotone": lambda: gf.check_monotone(model, "size", **quick),
        "counterfactual": lambda: gf.counterfactual(model, row, target, **quick),
    }


def trial(seed, path):
    """None for a refused file, and else the errors of its uses. A panic is no `Exception`, and escapes."""
    chance = random.Random(seed)
    forgery = Forgery(chance.choice(sorted(FITS)), chance.choice([1, None, None]))
    forgery.mutate(chance)
    path.write_bytes(forgery.sealed())
    try:
        model, errors = gf.load(path), {}
    except ValueError:
        return None
    with warnings.catch_warnings(action="ignore"):
        for name, use in _uses(model).items():
            if hasattr(model, name) or name not in _METHODS:
                try:
                    use()
                except Exception as error:
                    errors[name] = error
    return errors


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            faulthandler.dump_traceback_later(20, exit=True)
            print(seed, end="\r", file=sys.stderr)
            errors = trial(seed, Path(folder, "forged.glassfit"))
            outcomes["refused" if errors is None else "opened"] += 1
            for error in (errors or {}).values():
                if not isinstance(error, ValueError | TypeError):
                    place = [
                        f for f in traceback.extract_tb(error.__traceback__) if "glassfit" in f.filename
                    ][-1]
                    outcomes[kind := f"{type(error).__name__} at {place.filename}:{place.lineno}"] += 1
                    if outcomes[kind] == 1:
                        print(f"seed {seed}: {kind}: {error}")
    print(*(f"{n:6} {outcome}" for outcome, n in outcomes.most_common()), sep="\n")
