"""Each level's mean with the other columns held alike, and the differences between those means."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.factors.grid import ReferenceGrid, read_values
from glassfit.analysis.factors.models import fit_notes, inference_of, is_estimable
from glassfit.analysis.factors.multiplicity import ADJUSTMENTS, adjusted
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, critical_value
from glassfit.base.families import LINKS
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.rows import GivenRows
from glassfit.base.protocol import roles_of
from glassfit.data.sizes import ensure_cells
from glassfit.messages import ParameterError, counted, joined, quoted, setting
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import SEVERAL, one_of

#: Hundreds of levels have so many pairs that their contrasts would fill the memory.
_PAIRS_AT_ONCE = 2048
_RATIOS = {"log": "ratio", "logit": "odds ratio"}
_UNITS = {"exposure": "for one unit of exposure", "offset": "at an offset of 0"}
#: A row of a table of pairs takes about the memory of so many terms.
_PAIR_CELLS = 10
_MEASURES = ("estimate", "std_error", "df", "lower", "upper", "contrast", "statistic", "p_value")
#: A workbook compares every two of at most so many means.
_MOST_PAIRED = 30


@dataclass(frozen=True, eq=False)
class _Scores:
    """The means on the scale of the link."""

    inference: Inference
    contrasts: FloatArray
    offsets: FloatArray

    @property
    def values(self) -> FloatArray:
        return np.asarray(self.contrasts @ self.inference.coefficients[0] + self.offsets)

    def means(self, scores: FloatArray) -> FloatArray:
        link = LINKS[self.inference.link]
        return link.mean(scores) if self.inference.sign > 0 else link.complement(scores)

    def errors(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Their standard errors and degrees of freedom."""
        covariance = self.inference.covariance
        factor = covariance.contrast_factor(contrasts)
        errors, df = np.linalg.norm(factor, axis=0), covariance.contrast_df(contrasts)
        if self.inference.contrast_df is not None and (errors > 0).any():
            df[errors > 0] = self.inference.contrast_df(np.ascontiguousarray(contrasts[errors > 0]))
        is_known = is_estimable(contrasts, self.inference) & ~np.isnan(df)
        return np.where(is_known, errors, np.nan), np.where(is_known, df, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans(PrintsAsSummary):
    """What `marginal_means` gives.

    Attributes
    ----------
    table : DataFrame
        A row for each mean: its `columns` and `by`, then `estimate std_error df lower upper` on the scale of
        the response. A mean that the design cannot estimate has none of those.
    columns, by : list of str
        The names in `table` of the columns whose levels are compared, and of those within which they are.
    """

    table: pd.DataFrame
    columns: list[str]
    by: list[str]
    level: float
    subject: str
    notes: list[str]
    _grid: ReferenceGrid
    _scores: _Scores

    def summary(self) -> Summary:
        shown = self.table.drop(columns="df") if not np.isfinite(self.table["df"]).any() else self.table
        names = [*self.by, *self.columns[::-1]]
        index = pd.MultiIndex.from_arrays(list(map(self._shown, names)), names=names)
        title = f"Marginal means of {self.subject} by {joined(names)}, with {100 * self.level:g}% intervals"
        return Summary(title, shown.drop(columns=names).set_axis(index), {}, self.notes)

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        """With the pairs of a column of labels."""
        compared = self.table[self.columns[0]]
        if (
            compared.dtype != "category"
            or not 1 < len(self.table.drop_duplicates(self.columns)) <= _MOST_PAIRED
        ):
            return {"": self.table}
        pairs = self.pairs()
        return {"": self.table, f"Each {pairs.columns.name} (Tukey)": pairs}

    def pairs(self, adjust: str = "tukey", *, reference: Any = None, kind: str = "auto") -> pd.DataFrame:
        """Every two means compared, within each value of `by`.

        Parameters
        ----------
        adjust : str, default "tukey"
            How p-values and intervals allow for the number of comparisons within each value of `by`. Also
            ``"sidak"``, ``"bonferroni"``, ``"holm"``, ``"fdr"``, ``"scheffe"``, ``"dunnett"`` and ``"none"``.
        reference : label, optional
            Compare each other level with this one alone. Tukey's adjustment then becomes Dunnett's.
        kind : {"auto", "difference"}, default "auto"
            By default, as in emmeans: ratios under the log link, odds ratios under the logit, and otherwise
            differences of the scores. ``"difference"`` is on the scale of the response under any link.

        Returns
        -------
        DataFrame
            `by`, then `contrast estimate std_error df statistic p_value lower upper`.
        """
        one_of(*ADJUSTMENTS).check("adjust", adjust)
        one_of("auto", "difference").check("kind", kind)
        if adjust == "dunnett" and reference is None:
            raise ParameterError(
                "adjust", f"is 'dunnett', which needs the control as {setting('reference')}."
            )
        adjust = "dunnett" if adjust == "tukey" and reference is not None else adjust
        scores, (first, second) = self._scores, self._pairs(reference)
        link = LINKS[scores.inference.link]
        ratio = _RATIOS.get(link.name) if kind == "auto" else None
        values, contrasts = scores.inference.sign * scores.values, scores.inference.sign * scores.contrasts
        if kind == "difference":
            values, contrasts = (
                scores.means(scores.values),
                link.mean_slope(scores.values)[:, None] * contrasts,
            )
        left, right = first.ravel(), second.ravel()

        def differences(rows: IntArray) -> FloatArray:
            return np.asarray(contrasts[left[rows]] - contrasts[right[rows]])

        def factor(rows: IntArray) -> FloatArray:
            return scores.inference.covariance.contrast_factor(differences(rows))

        estimates, (errors, df) = values[left] - values[right], np.empty((2, len(left)))
        for rows in np.array_split(np.arange(len(left)), 1 + len(left) // _PAIRS_AT_ONCE):
            errors[rows], df[rows] = scores.errors(part := differences(rows))
            estimates[rows[~is_estimable(part, scores.inference)]] = np.nan
        statistics = estimates / np.where(errors > 0, errors, np.nan)
        p_values, margins = np.full((2, len(estimates)), np.nan)
        for family in np.arange(len(estimates)).reshape(first.shape):
            if len(rows := family[~np.isnan(statistics[family])]):
                p_values[rows], critical = adjusted(
                    statistics[rows], df[rows], partial(factor, rows), adjust, self.level, len(family)
                )
                margins[rows] = critical * errors[rows]
        limits = estimates - margins, estimates + margins
        if ratio:
            with np.errstate(over="ignore"):
                estimates, errors, limits = (
                    np.exp(estimates),
                    np.exp(estimates) * errors,
                    tuple(np.exp(limits)),
                )
        texts = map(" ".join, zip(*map(self._named, self.columns), strict=True))
        names = np.array([text if set(text).isdisjoint("+-*/") else f"({text})" for text in texts], object)
        frame = self.table[self.by].iloc[first.ravel()].reset_index(drop=True)
        frame = frame.assign(
            contrast=(names[first] + (" / " if ratio else " - ") + names[second]).ravel(),
            estimate=estimates,
            std_error=errors,
            df=df,
            statistic=statistics,
            p_value=p_values,
            lower=limits[0],
            upper=limits[1],
        )
        is_plain = kind == "difference" or link.name == "identity"
        return frame.rename_axis(
            columns=ratio or ("difference" if is_plain else f"difference in {link.scale()}")
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The means with intervals: an interaction plot with `by`, and curves with bands for a number."""
        from glassfit.analysis.factors.plots import plot_means

        return plot_means(self, ax)

    def plot_pairs(
        self, ax: Axes | None = None, adjust: str = "tukey", *, reference: Any = None, kind: str = "auto"
    ) -> Axes:
        """The comparisons of `pairs`, with their simultaneous intervals."""
        from glassfit.analysis.factors.plots import plot_pairs

        return plot_pairs(self, self.pairs(adjust, reference=reference, kind=kind), adjust, ax)

    def _pairs(self, reference: Any) -> tuple[IntArray, IntArray]:
        """Values of `by` × comparisons: the rows of the first mean, and of the second."""
        grid, n_columns = self._grid, len(self.columns)
        n_means = int(np.prod([len(grid.values[j]) for j in grid.focal[:n_columns]]))
        if n_means < 2:
            raise ValueError(f"pairs needs two or more values of {quoted(self.columns)}.")
        n_pairs = len(self.table) * (n_means // 2 if reference is None else 1)
        ensure_cells(
            (n_pairs, self._scores.contrasts.shape[1] + _PAIR_CELLS), "All pairs of means", bytes_each=48
        )
        if reference is None:
            first, second = np.triu_indices(n_means, 1)
        else:
            found = np.flatnonzero(
                grid.values[grid.focal[0]]
                == read_values(grid.schema, grid.focal[0], [reference], "reference")
            )
            if n_columns > 1 or not len(found):
                raise ParameterError("reference", "must be one of the values of a single column of means.")
            first, second = np.delete(np.arange(n_means), found), np.repeat(found, n_means - 1)
        starts = np.arange(0, len(self.table), n_means)[:, None]
        return starts + first, starts + second

    def _shown(self, name: str) -> list[str]:
        """A column of the table as a person would write it."""
        position = self._grid.focal[[*self.columns, *self.by].index(name)]
        values = self._grid.values[position][self._grid.cells(self._grid.focal)[position]]
        return self._grid.schema.show_all(position, values)

    def _named(self, name: str) -> list[str]:
        """As in emmeans, values that look like numbers follow their column's name: ``Diet1 - Diet2``."""
        texts = self._shown(name)
        is_numeric = pd.to_numeric(pd.Series(texts), errors="coerce").notna().all()
        return [name + text for text in texts] if is_numeric else texts


def marginal_means(
    model: Any,
    column: Any,
    by: Any = None,
    at: Mapping[Any, Any] | None = None,
    level: float = 0.95,
    *,
    weights: str = "equal",
    cov: str = "auto",
    X: TableLike = None,
    y: VectorLike = None,
    **roles: Any,
) -> MarginalMeans:
    """The mean at each level of a column, with the other columns held alike, as in emmeans.

    Other labels are averaged over, on the scale of the link, and other numbers are held at their means.

    Parameters
    ----------
    model : fitted estimator
        Any with standard errors.
    column : column name or position, or a list of them
        Whose means are compared. A number goes through its training range.
    by : column name or position, or a list of them, optional
        Gives the means within each of its values. A number takes its mean, and one deviation either side.
    at : dict, optional
        By column, the value or values that take the place of the defaults.
    level : float, default 0.95
        Of the intervals.
    weights : {"equal", "proportional"}, default "equal"
        Whether the labels that are averaged over count equally, or by their shares of the training rows.
    cov, X, y, **roles : optional
        Another kind of errors, with the training rows that it needs, as in `summary`.

    Returns
    -------
    MarginalMeans
    """
    LEVEL.check("level", level)
    one_of("equal", "proportional").check("weights", weights)
    if not isinstance(at := {} if at is None else at, Mapping):
        raise ParameterError("at", f"must be a dict by column, but it is {at!r}.")
    model, inference = inference_of(model, "marginal_means", GivenRows(X, y, roles), cov)
    if len(inference.coefficients) > 1:
        raise ValueError(
            f"marginal_means is for two classes, but y has {len(model.classes_)}. Use gf.partial_dependence."
        )
    schema = model.schema_.source
    columns, within = (
        [
            schema.position(each, name)
            for each in (given if SEVERAL.allows(given) else [given] * (given is not None))
        ]
        for name, given in (("column", column), ("by", by))
    )
    if not columns or len(set(columns + within)) < len(columns + within):
        raise ValueError(
            f"{setting('column')} needs one or more columns, none repeated there or in {setting('by')}."
        )
    grid = ReferenceGrid.of(schema, columns, within, at, weights)
    scores = _Scores(inference, *grid.contrasts(model))
    names = [name + "_" * (name in _MEASURES) for name in map(schema.name, grid.focal)]
    cells = zip(names, grid.cells(grid.focal).items(), strict=True)
    factors = {name: schema.coding(j).decode(grid.values[j][places]) for name, (j, places) in cells}
    table = pd.DataFrame(factors | _measures(scores, level))
    notes = [*_notes(model, grid, table, weights, inference.link), *fit_notes(model, inference)]
    return MarginalMeans(
        table, names[: len(columns)], names[len(columns) :], level, inference.subject, notes, grid, scores
    )


def _measures(scores: _Scores, level: float) -> dict[str, Any]:
    """Intervals are those of the scores, through the inverse link."""
    errors, df = scores.errors(scores.contrasts)
    values = np.where(is_estimable(scores.contrasts, scores.inference), scores.values, np.nan)
    margins, slopes = critical_value(level, df) * errors, LINKS[scores.inference.link].mean_slope(values)
    side = scores.inference.sign * np.sign(slopes)
    lower, means, upper = (scores.means(values + step) for step in (-side * margins, 0, side * margins))
    # Scores on both sides of a pole of the link leave the mean without a limit.
    lower, upper = np.where(lower > means, -np.inf, lower), np.where(upper < means, np.inf, upper)
    return {"estimate": means, "std_error": np.abs(slopes) * errors, "df": df, "lower": lower, "upper": upper}


def _notes(model: Any, grid: ReferenceGrid, table: pd.DataFrame, weights: str, link: str) -> list[str]:
    schema, notes = grid.schema, []
    terms = model.terms_.formula_terms(model.schema_)
    others = sorted(
        {schema.position(name) for term in terms for name in term.columns}.union(grid.chosen)
        - set(grid.focal)
    )
    if averaged := [schema.name(j) for j in others if len(grid.values[j]) > 1]:
        scale = "" if link == "identity" else f", on the scale of the {LINKS[link].scale()}"
        notes.append(f"The means are averaged over {quoted(averaged)} with {weights} weights{scale}.")
    if held := [
        f"{schema.name(j)} = {schema.show(j, grid.values[j][0])}" for j in others if len(grid.values[j]) == 1
    ]:
        notes.append(f"They hold {joined(held)}.")
    if units := [unit for role, unit in _UNITS.items() if role in roles_of(model)]:
        notes.append(f"They are {joined(units)}.")
    if grid.averages_offset(model):
        notes.append(f"The offset is at its training mean, unless {setting('at')} gives its column a value.")
    focal = set(map(schema.name, grid.focal))
    if mixed := [
        term.name for term in terms if focal & set(term.columns) and set(averaged) & set(term.columns)
    ]:
        notes.append(f"The averages hide the interaction {quoted(mixed)}, which {setting('by')} would show.")
    if n_unknown := int(table["estimate"].isna().sum()):
        notes.append(
            f"Not estimable: {counted(n_unknown, 'mean')}, which would rest on a cell without rows or on "
            f"terms that are confounded. Restrict the grid with {setting('at')}, or drop the interaction."
        )
    return notes
