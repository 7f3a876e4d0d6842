"""Notes on weights, aliasing, saturation and collinearity, for a table of coefficients."""

from collections import Counter

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.covariance import Covariance, Estimates, SampleSize, critical_value
from glassfit.base.linear_model import LinearModel
from glassfit.data.training import TrainingData
from glassfit.messages import counted, joined, quoted, setting
from glassfit.results.text import number

#: From this variance inflation on, collinearity may be why a sign is in doubt.
_NOTABLE_INFLATION, _HIGH_INFLATION = 2.0, 10.0
_MOST_NAMED = 5

AFTER_SELECTION = (
    "The same rows chose the columns, which makes their estimates too large and the measures of fit "
    "optimistic, so there are no tests or intervals of them. To test the chosen columns, fit them to other "
    "rows. To judge the whole procedure, use gf.cross_validate."
)
#: Its placeholder takes the setting that selects frequency weights.
RELATIVE_WEIGHTS = (
    "Weights were read as relative: tests count the rows, whatever the weights' scale. If each row stands "
    "for that many cases, pass {}."
)


def weight_notes(data: TrainingData, sample_size: SampleSize) -> list[str]:
    if not data.is_weighted:
        return []
    if sample_size.has_frequencies:
        reading = f"frequencies: each row counts as that many copies, so n is {sample_size.n:,.10g}"
        return [f"Weights were read as {reading}."]
    reading = "precisions (inverse variances), so n is the number of rows"
    return [
        f"Weights were read as {reading}. {setting('weight_type', 'frequency')} reads them as copies of rows."
    ]


def aliasing_notes(estimates: Estimates, names: list[str]) -> list[str]:
    aliased = [names[j] for j in np.flatnonzero(estimates.aliased)]
    if not aliased:
        return []
    return [
        f"Aliased, being constant or a combination of earlier terms: {quoted(aliased)}. Such a term has "
        "coefficient 0 and no test, and the earlier terms carry its effect."
    ]


def saturated_note(estimates: Estimates) -> str:
    return (
        f"There are no residual degrees of freedom: {counted(estimates.rank, 'coefficient')} from "
        f"{counted(estimates.sample_size.n, 'row')} fit any y exactly, so there are no errors, tests or "
        "intervals. Use more rows, fewer columns, or a penalty (as in Ridge, or alpha above 0)."
    )


def collinearity_notes(model: LinearModel, estimates: Estimates, covariance: Covariance) -> list[str]:
    """Names each term that is not significant and whose variance inflation may be the reason."""
    inflation, errors = _inflation_by_other_columns(model, estimates), covariance.errors()
    strength = np.abs(estimates.coefficients / np.where(errors > 0, errors, np.nan))[:, :-1]
    clear = critical_value(0.95, covariance.df[:, :-1])
    would_be_clear = (strength * np.sqrt(inflation) > clear) & (inflation >= _NOTABLE_INFLATION)
    in_doubt = (strength < clear) & (would_be_clear | (inflation >= _HIGH_INFLATION))
    doubted = np.flatnonzero(in_doubt.any(axis=0))
    if not len(doubted):
        return []
    names, owners, factor = model.term_names_, model.terms_.owners, estimates.covariance_factor[:, 0, :-1]
    lengths = np.sqrt(estimates.variances[0, :-1])
    phrases = []
    for term in doubted[np.argsort(-inflation[doubted], kind="stable")][:_MOST_NAMED]:
        closeness = np.abs((factor[:, term] / lengths[term]) @ factor) / np.where(lengths > 0, lengths, 1)
        partner = np.where(owners == owners[term], -1, closeness).argmax()
        phrases.append(f"{names[term]!r} (VIF {number(inflation[term], 3)}, chiefly with {names[partner]!r})")
    if len(doubted) > _MOST_NAMED:
        phrases.append(f"{len(doubted) - _MOST_NAMED:,} more")
    return [
        f"Collinearity makes the sign unreliable for {joined(phrases)}. Read such terms together, and see "
        "gf.collinearity(X)."
    ]


def _inflation_by_other_columns(model: LinearModel, estimates: Estimates) -> FloatArray:
    """The variance inflation factors, without the part that is due to the levels of the same column."""
    terms = model.terms_
    if len(np.unique(terms.owners)) < 2:
        return np.ones(len(terms))
    shares = np.where(terms.levels >= 0, terms.means, 0.0)
    baseline = np.maximum(1 - np.bincount(terms.owners, shares)[terms.owners], np.finfo(float).eps)
    own = np.maximum((1 - shares) * (shares + baseline) / baseline, 1)
    inflation = np.asarray(estimates.inflation / own)
    if model._derivation is not None:
        # An interaction or a power is collinear with its own columns by construction, so it is ignored.
        stated = terms.formula_terms(model.schema_)
        uses = Counter(name for term in stated for name in term.columns)
        for term in stated:
            if max(map(uses.__getitem__, term.columns)) > 1 or np.ptp(terms.owners[term.positions]):
                inflation[term.positions] = 1
    return inflation
