"""The subsets of a linear model's columns that fit nearly as well as it does.

Leaving out a column never lowers the deviance. So the search starts from all the columns, and goes no
further from a subset that is already too poor.
"""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glassfit.base.alternatives import Alternative, Found, Request
from glassfit.base.inference.rows import TrainingRows
from glassfit.base.linear_model import LinearModel
from glassfit.data.codings import LeftOut
from glassfit.data.formula import parse
from glassfit.data.notes import Notes
from glassfit.data.training import TrainingData
from glassfit.deferred import sklearn
from glassfit.messages import held_warnings, setting
from glassfit.progress import steps

#: Deviances that differ by less than this share of the null deviance differ by rounding.
_ROUNDING = 1e-12
#: About what a model takes beside its matrices.
_BYTES_PER_MODEL = 20e3


def subsets_within(model: LinearModel, request: Request, selected: LinearModel | None = None) -> Found:
    """`model` gets all the columns. The loss to come near is its own, or else that of `selected`."""
    if getattr(model, "alpha", 0) > 0:
        raise ValueError(
            f"alternatives needs a {type(model).__name__} with {setting('alpha', 0)}, because with a penalty "
            "a subset of the columns can fit better than all of them."
        )
    # A subset is fitted in full only when it is asked for, by when the user's table may have changed.
    request = deepcopy(request)
    with model._fitting(request.X, request.y, **{"sample_weight": None} | request.roles) as data:
        model._fit(data)
    search = _Search(model, data, request)
    whole, _ = search.fit(frozenset())
    own = whole.loss if selected is None else _deviance(selected) / data.total_weight
    limit = own * (1 + request.tolerance) + _ROUNDING * search.fit(frozenset(search.columns))[0].loss
    room = request.memory_limit * 1e6 / (_BYTES_PER_MODEL + 8 * model.predictor_.coefficients.size**2)
    found, most, is_complete = [whole], min(request.max_models, room), True
    with steps("Alternatives", request.max_models) as done:
        for alternative in search.within(limit):
            if search.is_late or (alternative and len(found) >= most):
                is_complete = False
                break
            if alternative:
                found.append(alternative)
                done()
    scope = "The search is among all subsets of the columns, each fitted without a penalty."
    if not search.has_converged:
        scope += " Some fits did not converge, so subsets may have been missed."
    return Found(
        found,
        own,
        "mean squared error" if getattr(model, "_is_least_squares", False) else "mean deviance",
        "linear model",
        scope,
        is_complete and search.has_converged,
        is_complete or not search.is_late,
    )


def _deviance(model: Any) -> float:
    solution = model.solution_
    return float(solution.deviance if hasattr(solution, "deviance") else solution.residual_squares)


class _Search:
    def __init__(self, model: Any, data: TrainingData, request: Request) -> None:
        source = data.schema.source
        names = [name for j, name in enumerate(source.names) if not isinstance(source.coding(j), LeftOut)]
        self._formula = data.formula or replace(parse(".", names), has_intercept=model._has_intercept)
        self.columns = list(
            dict.fromkeys(name for factor in self._formula.factors for name in factor.columns)
        )
        self._request, self._model = request, copy(model)
        # These change only the errors, which the search does not need.
        self._data = replace(data, response=replace(data.response, groups=None, time=None))
        # Otherwise the coding of a label can depend on the other columns, and each subset is read afresh.
        self.shares_terms = data.formula is None and model._has_intercept
        #: Whether every fit so far has converged.
        self.has_converged = True
        if getattr(model, "theta_", None) is not None:
            # Deviances with different shapes cannot be compared.
            self._model.theta = model.theta_

    @property
    def is_late(self) -> bool:
        return (left := self._request.seconds_left) is not None and left <= 0

    def within(self, limit: float) -> Iterator[Alternative | None]:
        """After each fit, the subset if its loss is within `limit`. Those that lack one column come first."""
        pending = [(frozenset[str](), self.columns)]
        while pending:
            dropped, candidates = pending.pop()
            losses = {}
            for name in candidates:
                alternative, least_loss = self.fit(dropped | {name})
                if least_loss <= limit:
                    losses[name] = least_loss
                yield alternative if alternative.loss <= limit else None
            # The least useful column goes first, which leads soonest to the smallest models.
            spare = sorted(losses, key=losses.__getitem__)
            pending += reversed([(dropped | {name}, spare[k + 1 :]) for k, name in enumerate(spare)])

    def fit(self, dropped: frozenset[str]) -> tuple[Alternative, float]:
        """With a loss that no smaller subset goes below."""
        kept, data = [name for name in self.columns if name not in dropped], self._data
        refit = self._refitter(dropped)
        with held_warnings():
            model = self._on_shared_terms(dropped) if self.shares_terms else refit()
        deviance = least = _deviance(model)
        if not getattr(model.solution_, "converged", True):
            self.has_converged = False
        elif getattr(model.solution_, "uses_firth", False):
            # Firth's estimates do not minimise the deviance, so the bound is the deviance's limit.
            rows = self._rows_of(model)
            least = min(deviance, model._refitted_deviance(rows)(rows.design, model._has_intercept))
        complete = refit if self.shares_terms else None
        loss, description = deviance / data.total_weight, ", ".join(kept) or "no column"
        return Alternative(description, loss, len(kept), model, complete), least / data.total_weight

    def _rows_of(self, model: Any) -> TrainingRows:
        data, table = self._data, self._data.table
        if not self.shares_terms:
            table = model._encode(data.given.take_rows(data.kept))
        return TrainingRows(table, model._design(table), data.response)

    def _on_shared_terms(self, dropped: frozenset[str]) -> Any:
        """The fit without reading the table again. It predicts and explains, but has no formula."""
        model, design = copy(self._model), self._model.terms_
        owners = [self._data.schema.position(name) for name in dropped]
        del model.solution_
        model.terms_ = design.take(np.flatnonzero(~np.isin(design.owners, owners)))
        model.predictor_ = replace(model.predictor_, design=model.terms_)
        model._fit(replace(self._data, notes=Notes()))
        return model

    def _refitter(self, dropped: frozenset[str]) -> Callable[[], Any]:
        terms = (term for term in self._formula.terms if all(dropped.isdisjoint(own.columns) for own in term))
        return partial(_refit, self._model, str(replace(self._formula, terms=tuple(terms))), self._request)


def _refit(model: LinearModel, formula: str, request: Request) -> Any:
    """Its formula names its columns, so it takes the whole table, and so does any copy that is fitted."""
    return sklearn.base.clone(model).set_params(formula=formula).fit(request.X, request.y, **request.roles)
