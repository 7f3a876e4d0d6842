"""What drives the predictions: a ranking of the columns, and each effect as a sentence and a picture."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glassfit.data.codings import Dates
from glassfit.messages import counted
from glassfit.reporting.effects import Curve, Effects
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Bars, Note, Pictures, Section
from glassfit.reporting.plots import plot_curve
from glassfit.reporting.wording import short
from glassfit.results.plots.canvas import sentence_case
from glassfit.results.plots.svg import picture

_MOST_BARS = 12
#: A label is named in a sentence only if it has this share of the rows of the commonest.
_RAREST_NAMED = 0.05
#: A curve turns if it goes beyond both its ends by this share of its range.
_TURN = 0.3


class Description(NamedTuple):
    """Of an effect."""

    sentence: str
    remarks: list[str]
    #: The outputs that the sentences name.
    outputs: list[int]


def section(evidence: Evidence, effects: Effects) -> Section:
    result, scale, ranked = Section("What drives it"), effects.scale, effects.importances
    if ranked.empty:
        return result
    top, factor = ranked.iloc[0], 100 if scale.is_probability else 1
    bars = {
        str(name): (size / top, short(float(f"{factor * size:.2g}")))
        for name, size in ranked.iloc[:_MOST_BARS].items()
    }
    moved = "the predicted chance" if evidence.rule else scale.subjects[0]
    unit = ", in percentage points" * scale.is_probability
    rest = evidence.schema.n_columns - len(bars)
    others = f" {counted(rest, 'other column moves', 'other columns move')} it less, or not at all." * (
        rest > 0
    )
    if evidence.schema.n_columns > 1:
        result.blocks += [
            f"Each bar is how far {moved} typically moves{unit}, when that column alone is given another "
            f"case's value.{others}",
            Bars(bars),
        ]
    if not effects.curves:
        return result
    pictures = []
    for curve in effects.curves:
        said = describe(curve)
        draw = partial(
            plot_curve, curve, said.outputs, evidence.classes, shows_density=evidence.X is not None
        )
        pictures.append(picture(draw, " ".join([said.sentence, *said.remarks])))
    result.blocks += [
        Pictures(pictures, [curve.grid.name for curve in effects.curves]),
        Note(_key(evidence, effects)),
    ]
    return result


def _key(evidence: Evidence, effects: Effects) -> str:
    said = [
        "Each picture shows the average prediction when one column changes and the others stay as they are."
    ]
    if any(curve.spread for curve in effects.curves):
        said.append("Bands and whiskers are 95% intervals.")
        if not all(curve.spread for curve in effects.curves):
            said.append("An effect without one cannot be told apart from those of other columns.")
        if any(curve.grid.scale == "labels" and len(curve.grid.values) > 2 for curve in effects.curves):
            said.append(
                "The interval between the highest and the lowest label is widened for picking them out."
            )
    elif evidence.fitted_to is None:
        said.append("There are no intervals, because the page was made without the training data.")
    else:
        said.append("The data is too small or too uneven for intervals, so these sizes are rough.")
    if evidence.X is None:
        said.append("The averages are over made-up cases with each training column's mean and spread.")
    else:
        said.append("Grey bars show where the data lies.")
    return " ".join(said)


def describe(curve: Curve) -> Description:
    """With more than two classes it follows the class whose probability moves most."""
    grid, values = curve.grid, curve.values[: len(curve.grid.values)]
    if grid.scale == "labels":
        places = np.flatnonzero(grid.shares >= _RAREST_NAMED * grid.shares.max())
        places = places if len(places) > 1 else np.arange(len(values))
    else:
        places = np.arange(grid.usual[0], grid.usual[1] + 1)
        if np.ptp(values[places], axis=0).max() < np.ptp(values, axis=0).max() / 3:
            places = np.arange(len(values))
    output = int(np.ptp(values[places], axis=0).argmax())
    heights, subject = values[places, output], curve.scale.subjects[curve.outputs[output]]
    lowest, highest = places[heights.argmin()], places[heights.argmax()]
    if np.ptp(heights) <= 1e-12 * np.abs(heights).max():
        start = end = places[0]
        sentence = f"Over its usual values, {grid.name} does not move {subject} on average."
    elif grid.scale == "labels":
        start, end = lowest, highest
        sentence = _of_labels(curve, subject, (start, end, output, len(places)))
    else:
        stops = _stops(curve, output, places)
        start, end = stops[:2]
        sentence = _of_numbers(curve, subject, stops, output)
    remarks, named = [], [output]
    if grid.scale == "labels" and np.ptp(values[:, output]) > 1.1 * np.ptp(heights):
        remarks.append("Some rarer labels lie further out.")
    if values.shape[1] > 1 and start != end:
        changes = (values[end] - values[start]) * np.sign(values[end, output] - values[start, output])
        named.append(other := int(changes.argmin()))
        ends = map(curve.scale.value, values[[start, end], other])
        remarks.append(
            "{} goes the other way, from {} to {}.".format(sentence_case(curve.scale.subjects[other]), *ends)
        )
    if grid.has_missing:
        value = curve.scale.value(curve.values[-1, output], np.ptp(heights))
        remarks.append(f"Where {grid.name} is missing, {subject} is {value}.")
    return Description(sentence, remarks, named)


def _stops(curve: Curve, output: int, places: np.ndarray) -> list[int]:
    """The first and the last place, and between them any at which the curve clearly turns."""
    heights, first, last = curve.values[places, output], int(places[0]), int(places[-1])
    ends = heights[[0, -1]]
    beyond = {heights.argmax(): heights.max() - ends.max(), heights.argmin(): ends.min() - heights.min()}
    inner = max(beyond, key=beyond.__getitem__)
    stops = [first, int(places[inner]), last]
    legs = (curve.difference(stops[k], stops[k + 1], output, 3) for k in range(2))
    is_clear = not any(leg.may_be_zero for leg in legs)
    # With level ends there is nothing else to tell.
    turns = beyond[inner] > (_TURN if is_clear else 0.95) * np.ptp(heights)
    return stops if turns else [first, last]


def _of_numbers(curve: Curve, subject: str, stops: list[int], output: int) -> str:
    grid, scale, texts = curve.grid, curve.scale, curve.grid.texts
    goes = "goes" if isinstance(grid.schema.coding(grid.position), Dates) else "rises"
    said: list[str] = []
    for start, end in pairwise(stops):
        before, after = curve.values[[start, end], output]
        change = f"from {scale.value(before, after - before)} to {scale.value(after, after - before)}"
        size = _size(curve, (start, end, output, len(stops)))
        verb = "rises" if after > before else "falls"
        if said:
            said.append(f"From there to {texts[end]} it {verb} {change}: {size}.")
        else:
            said.append(
                f"As {grid.name} {goes} from {texts[start]} to {texts[end]}, {subject} {verb} "
                f"{change}: {size}."
            )
    return " ".join(said)


def _of_labels(curve: Curve, subject: str, compared: tuple[int, int, int, int]) -> str:
    (start, end, output, _), grid = compared, curve.grid
    low, high = curve.values[[start, end], output]
    return (
        f"Where {grid.name} is {grid.texts[end]}, {subject} is "
        f"{curve.scale.value(high, high - low)}, against "
        f"{curve.scale.value(low, high - low)} where it is {grid.texts[start]}: {_size(curve, compared)}."
    )


def _size(curve: Curve, compared: tuple[int, int, int, int]) -> str:
    """``19 percentage points more (95% interval 15 to 23)``."""
    scale, change = curve.scale, curve.difference(*compared)
    # Refits also differ where the effect is real and the model is unstable, as a tree is.
    is_refitted = curve.spread is not None and curve.spread.is_refitted
    doubt = ", so this figure is unsure" if is_refitted else ", which could be chance"
    if scale.is_ratio and curve.values[list(compared[:2]), compared[2]].min() > 0:
        ratio = curve.ratio(*compared)
        size = f"{short(ratio.value)} times as much{ratio.interval(short)}"
        return size + doubt * bool(ratio.lower <= 1 <= ratio.upper)
    write, is_rise = partial(scale.size, change=change.value), change.value > 0
    change = change.times(1 if is_rise else -1)
    size = f"{write(change.value)}{scale.unit} {'more' if is_rise else 'less'}{change.interval(write)}"
    return size + doubt * change.may_be_zero
