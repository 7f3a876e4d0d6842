"""What to distrust in a fit by maximum likelihood."""

import numpy as np

from glassfit.data.training import TrainingData
from glassfit.messages import joined, quoted, setting
from glassfit.models.linear.base import LinearModel
from glassfit.models.linear.generalised.fit import LikelihoodFit, has_no_counts
from glassfit.models.linear.inference.notes import aliasing_notes, no_freedom_note, weight_notes

_FIRTH = "The estimates use Firth's correction, which keeps them finite and reduces their bias."


def add_fit_notes(model: LinearModel, data: TrainingData, fit: LikelihoodFit) -> None:
    notes, estimates, names = data.notes, fit.estimates, model.term_names_
    notes.sentences += weight_notes(data, estimates.sample_size)
    if data.classes is not None and data.is_weighted and not estimates.sample_size.has_frequencies:
        notes.add(
            f"The weights have a mean of {data.total_weight / data.n_rows:.3g}. Unlike those of least "
            "squares, the errors depend on that; a mean of 1 gives the rows their usual worth."
        )
    if has_no_counts(data, estimates.has_intercept):
        notes.warn(f"Every {data.target_name} is 0, so the model predicts 0 and can estimate no effect.")
        return
    notes.sentences += aliasing_notes(estimates, names)
    if data.classes is None and not data.has_whole_target:
        notes.add(f"{data.target_name} is not all whole numbers, so the likelihood, AIC and BIC mean little.")
    if not estimates.df_residual and data.classes is None:
        notes.warn(no_freedom_note(estimates))
    if fit.separating is not None:
        problem = (
            f"Separation: {_blamed(model, fit, names)} can predict {data.target_name} perfectly in some "
            "rows, so no finite maximum-likelihood estimate exists."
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
        notes.not_converged(f"The fit did not converge. {advice}, or use a penalty (alpha above 0).")


def _blamed(model: LinearModel, fit: LikelihoodFit, names: list[str]) -> str:
    assert fit.separating is not None
    owners, phrases = model.terms_.owners[fit.separating], []
    for column in np.unique(owners).tolist():
        name, terms = model.schema_.name(column), [names[term] for term in fit.separating[owners == column]]
        phrases.append(repr(name) + ("" if terms == [name] else f" (through {quoted(terms)})"))
    return joined(phrases)


def dispersion_note(dispersion: float, cov: str) -> str:
    found = f"The variance of the counts is {dispersion:.3g} times their mean"
    if dispersion <= 1:
        return f"{found}, so there is no overdispersion to allow for, and the errors are Poisson's."
    if cov == "quasi":
        return (
            f"{found}. To allow for overdispersion, the errors are {np.sqrt(dispersion):.3g} times Poisson's "
            "(quasi-Poisson); AIC and BIC do not allow for it."
        )
    return f"{found}, and these errors do not allow for overdispersion; the default, cov='quasi', does."
