"""Which terms of a model matter: the analysis of variance, or of deviance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.analysis.factors.hypotheses import Hypotheses, Hypothesis
from glassfit.analysis.factors.joint import UNTESTED, JointTests, Statistic
from glassfit.analysis.factors.models import fit_notes, inference_of
from glassfit.arrays import Axes, TableLike, VectorLike
from glassfit.base.covariance import Covariance
from glassfit.base.estimator import Estimator
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.rows import GivenRows
from glassfit.deferred import special
from glassfit.messages import ParameterError, quoted, setting
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import one_of, whole

_TYPES = {
    1: "Each term is tested after those above it, and so the order of the terms matters.",
    2: "Each term is tested after all others but the interactions that contain it.",
    3: "Each term is tested after all others, as under contrasts that sum to zero, and with the numbers that "
    "it interacts with at 0.",
}
#: Below so many degrees of freedom, a cluster-robust test of several coefficients misses its level.
_FEWEST_DF = 2.5


@dataclass(frozen=True, eq=False, repr=False)
class Anova(PrintsAsSummary):
    """What `anova` gives.

    Attributes
    ----------
    table : DataFrame
        By term: its `df`, `statistic` and `p_value`; for F tests the `df_denominator`; and for least squares
        the `sum_squares`. A term that cannot be tested has no statistic, and a note says why.
    test : str
        What the statistic is.
    """

    table: pd.DataFrame
    type: int
    test: str
    subject: str
    stats: dict[str, Any]
    notes: list[str]

    def summary(self) -> Summary:
        title = f"Tests of type {self.type} for {self.subject}, by {self.test}"
        return Summary(title, self.table, self.stats, self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The terms in the order of their p-values."""
        from glassfit.analysis.factors.plots import plot_p_values

        return plot_p_values(self, ax)


def anova(
    model: Any,
    X: TableLike,
    y: VectorLike = None,
    type: int = 2,
    *,
    test: str = "auto",
    cov: str = "auto",
    **roles: Any,
) -> Anova:
    """One test for each term of a fitted model, with all its coefficients: as car's `Anova`, or lmerTest's.

    Parameters
    ----------
    model : fitted estimator
        Any with standard errors.
    X, y, **roles
        The training rows, as for `summary`. y may be left out if it is a column of X.
    type : {1, 2, 3}, default 2
        Each term is tested after those before it; after all that do not contain it; or after all others,
        as under contrasts that sum to zero.
    test : {"auto", "LR", "F", "Wald"}, default "auto"
        For a fit by maximum likelihood: the likelihood ratio as chi-square, which is the default, or as F;
        or Wald's test, which robust errors need. Least squares and mixed models have F tests.
    cov : str, default "auto"
        The kind of errors, as in `summary`.

    Returns
    -------
    Anova
    """
    whole(1, 3).check("type", type)
    one_of("auto", "LR", "F", "Wald").check("test", test)
    if X is None:
        raise ValueError("anova needs the training rows again. Pass X and y.")
    if isinstance(X, Estimator):
        raise TypeError(
            "anova tests the terms of one model. Pass the larger model, and then its training rows as X."
        )
    model, inference = inference_of(model, "anova", GivenRows(X, y, roles), cov)
    covariance, runner = inference.covariance, model._runner()
    has_likelihood = inference.deviance is not None and not covariance.is_robust
    if test == "LR" and not has_likelihood:
        raise ParameterError(
            "test", "is 'LR', which needs a fit by maximum likelihood without robust errors."
        )
    model_based = inference.model_based or covariance
    metric = model_based if inference.contrast_df is None else _unweighted(inference, runner)
    hypotheses = Hypotheses(model.terms_, model.schema_, inference, metric).of_type(type)
    tests, is_ratio = JointTests(inference, model_based, runner), has_likelihood and test != "Wald"
    asked = {
        k: each.contrasts
        for k, each in enumerate(hypotheses)
        if each.contrasts is not None and len(each.contrasts)
    }
    if is_ratio:
        df = covariance.origin_df if test == "F" else np.inf
        found = {k: Statistic(tests.likelihood_ratio(hypotheses[k]), df) for k in asked}
    else:
        joint = (
            inference.joint_df(list(asked.values())) if inference.joint_df and asked else [None] * len(asked)
        )
        found = {k: tests.wald(asked[k], each) for k, each in zip(asked, joint, strict=True)}
    is_f = test == "F" or (not is_ratio and bool(np.isfinite(covariance.origin_df) or inference.contrast_df))
    table, stats = _table(hypotheses, [found.get(k, UNTESTED) for k in range(len(hypotheses))], is_f=is_f), {}
    if inference.is_least_squares and not covariance.is_robust:
        squares = [tests.squares(asked[k]) if k in asked else np.nan for k in range(len(hypotheses))]
        table.insert(0, "sum_squares", np.array(squares))
        df = covariance.dispersion_df
        stats = {
            "df_residual": int(df) if df % 1 == 0 else df,
            "residual_sum_squares": inference.dispersion * df,
        }
    elif is_ratio and inference.dispersion != 1:
        stats = {"dispersion": inference.dispersion}
    name = "F" if is_f else "chi-square"
    is_plain = inference.contrast_df or (inference.is_least_squares and not covariance.is_robust)
    name = name if is_plain and is_f else f"likelihood-ratio {name}" if is_ratio else f"Wald's {name}"
    notes = [_TYPES[type], *_notes(hypotheses, table, inference), *fit_notes(model, inference)]
    return Anova(table, type, name, model._subject, stats, notes)


def _unweighted(inference: Inference, runner: _core.Runner) -> Covariance:
    """The inverse of X'X, by which lmerTest adjusts terms for each other."""
    assert inference.design is not None
    sample = _core.Sample(inference.design, np.zeros(inference.design.n_rows), None)
    found = _core.fit_least_squares(sample, bool(inference.is_estimated[0, -1]), runner)[0]
    factor, origin, diagonal = (found[name] for name in ("covariance_factor", "origin", "diagonal"))
    return Covariance("classical", factor, origin, inference.covariance.df, np.inf, np.inf, diagonal=diagonal)


def _table(hypotheses: list[Hypothesis], statistics: list[Statistic], *, is_f: bool) -> pd.DataFrame:
    df = np.array(
        [len(each.term.positions if each.contrasts is None else each.contrasts) for each in hypotheses], int
    )
    values, denominators = np.reshape(statistics, (-1, 2)).T
    ratios = values / np.maximum(df, 1)
    p_values = np.where(
        np.isinf(denominators), special.chdtrc(df, values), special.fdtrc(df, denominators, ratios)
    )
    columns = {"df_denominator": denominators, "statistic": ratios} if is_f else {"statistic": values}
    index = pd.Index([each.term.name for each in hypotheses], name="term")
    return pd.DataFrame({"df": df, **columns, "p_value": p_values}, index)


def _notes(hypotheses: list[Hypothesis], table: pd.DataFrame, inference: Inference) -> list[str]:
    notes, terms, covariance = [], table.index, inference.covariance
    is_undefined, is_aliased = (
        np.array([each.contrasts is None for each in hypotheses], bool),
        table["df"] == 0,
    )
    if is_undefined.any():
        notes.append(
            f"There is no test of type 3 for {quoted(terms[is_undefined])}, since it would average over "
            f"cells that the rows cannot estimate. {setting('type', 2)} needs no such cells."
        )
    if is_aliased.any():
        notes.append(
            f"Other terms leave nothing of {quoted(terms[is_aliased])} to test: it is confounded with them."
        )
    if len(untested := terms[table["p_value"].isna() & ~is_undefined & ~is_aliased]):
        cause = (
            "too few independent groups or rows inform it"
            if covariance.is_robust
            else "it has no finite estimate or error"
        )
        notes.append(f"There is no test of {quoted(untested)}: {cause}.")
    if covariance.kind == "CR2":
        if len(rough := terms[(table["df"] > 1) & (table["df_denominator"] < _FEWEST_DF)]):
            notes.append(f"So few groups inform {quoted(rough)} that the p-value is rough.")
        if inference.joint_df is None and (table["df"] > 1).any():
            notes.append(
                "The degrees of freedom of terms with several coefficients are approximate. If the fit had "
                f"{setting('groups')} or {setting('time')}, pass the same here."
            )
    return notes
