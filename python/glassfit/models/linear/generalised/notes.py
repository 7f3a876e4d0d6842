"""Notes on a maximum-likelihood fit: weights, separation, convergence and overdispersion."""

import numpy as np

from glassfit.base.inference.notes import RELATIVE_WEIGHTS, aliasing_notes, saturated_note, weight_notes
from glassfit.base.linear_model import LinearModel
from glassfit.data.training import TrainingData
from glassfit.messages import joined, quoted, setting
from glassfit.models.linear.generalised.fit import LikelihoodFit

_FIRTH = "The estimates use Firth's correction, which keeps them finite and reduces their bias."
#: A shape of this many times the mean count adds nothing that could be measured to the variance.
_UNLIMITED_SHAPE = 1e4


def add_fit_notes(model: LinearModel, data: TrainingData, fit: LikelihoodFit) -> None:
    notes, estimates, names = data.notes, fit.estimates, model.term_names_
    notes.sentences += _weight_notes(data, fit) + aliasing_notes(estimates, names)
    if fit.family.is_discrete and fit.nominal_dispersion is None:
        notes.add(
            f"{data.target_name} is not all whole numbers, so its variance is estimated from the residuals "
            "alone, and the likelihood, AIC and BIC mean little."
        )
    if not estimates.df_residual and fit.nominal_dispersion is None:
        notes.warn(saturated_note(estimates))
    elif not estimates.df_residual and fit.dispersion is not None:
        notes.add("There are no residual degrees of freedom, so the errors cannot allow for overdispersion.")
    if fit.has_estimated_shape and fit.converged and _has_unbounded_shape(fit):
        notes.add(
            f"The likelihood rises with {fit.family.shape_name} without limit: there is no overdispersion, "
            "and the fit is Poisson's."
        )
    if fit.separating is not None:
        problem = (
            f"Separation: {_separating_columns(model, fit, names)} can predict {data.target_name} "
            "perfectly in some rows, so no finite maximum-likelihood estimate exists."
        )
        if not fit.uses_firth:
            notes.not_converged(
                f"{problem} These estimates are only where the fit stopped; use {setting('firth', 'auto')}."
            )
            return
        crowded = 2 * estimates.rank > estimates.sample_size.n * len(estimates.coefficients)
        advice = (
            " With so few rows for each term, a penalty (alpha above 0) serves better." if crowded else ""
        )
        notes.warn(f"{problem} {_FIRTH}{advice}")
    elif fit.uses_firth:
        notes.add(_FIRTH)
    if not fit.converged:
        ran_out = fit.n_steps >= fit.settings["max_iter"]
        advice = (
            f"Raise {setting('max_iter')} from {fit.n_steps}" if ran_out else "Look for extreme values in X"
        )
        if fit.family.reaches_invalid_means:
            advice = f"A mean may be at the end of its range. Use the {fit.family.links[0]} link"
        notes.not_converged(f"The fit did not converge. {advice}, or use a penalty (alpha above 0).")


def _has_unbounded_shape(fit: LikelihoodFit) -> bool:
    return (fit.family.shape or 0) > _UNLIMITED_SHAPE * max(fit.estimates.sample_size.target_mean, 1)


def _weight_notes(data: TrainingData, fit: LikelihoodFit) -> list[str]:
    size = fit.estimates.sample_size
    if not data.is_weighted or size.has_frequencies or fit.nominal_dispersion is None:
        return weight_notes(data, size)
    if fit.weights_are_counts:
        return ["The rows form a table of counts, so the weights were read as numbers of trials."]
    return [RELATIVE_WEIGHTS.format(setting("weight_type", "frequency"))]


def _separating_columns(model: LinearModel, fit: LikelihoodFit, names: list[str]) -> str:
    assert fit.separating is not None
    owners, phrases = model.terms_.owners[fit.separating], []
    for column in np.unique(owners).tolist():
        name, terms = model.schema_.name(column), [names[term] for term in fit.separating[owners == column]]
        phrases.append(repr(name) + ("" if terms == [name] else f" (through {quoted(terms)})"))
    return joined(phrases)


def dispersion_notes(fit: LikelihoodFit, cov: str) -> list[str]:
    """Notes on overdispersion, for the families whose default errors allow for it."""
    family, nominal = fit.family, fit.nominal_dispersion
    if (
        family.dispersion != "at_least_one"
        or not nominal
        or not (ratio := (fit.dispersion or 0) / nominal) > 0
    ):
        return []
    own = f"{family.adjective}'s" if family.adjective.istitle() else f"the {family.adjective}'s"
    usual = "their mean" if family.variance_power == 1 else own
    found = f"The variance of the counts is {ratio:.3g} times {usual}"
    if (p_value := fit.lack_of_fit) is not None:
        verdict = "there is lack of fit" if p_value < 0.05 else "no lack of fit is evident"
        notes = [f"By Pearson's test on the groups of trials, {verdict} (p = {p_value:.2g})."]
    else:
        notes = []
    if ratio <= 1:
        return [*notes, f"{found}, so there is no overdispersion to allow for, and the errors are {own}."]
    if cov == "quasi":
        return [
            *notes,
            f"{found}. To allow for overdispersion, the errors are {np.sqrt(ratio):.3g} times {own} "
            f"(quasi-{family.adjective}); AIC and BIC do not allow for it.",
        ]
    return [
        *notes,
        f"{found}, and these errors do not allow for overdispersion; the default, cov='quasi', does.",
    ]


def profile_notes(n_profiled: int, n_estimated: int, has_rows: bool) -> list[str]:
    if n_profiled == n_estimated:
        return ["Intervals and tests come from the profile of the likelihood, not from the standard errors."]
    which = f"of all but {n_profiled:,} of the {n_estimated:,} coefficients " if n_profiled else ""
    remedy = "Their profiles could not be traced." if has_rows else "summary(X, y) gives profile intervals."
    return [f"The intervals and tests {which}are Wald's, which are rough for a separating term. {remedy}"]
