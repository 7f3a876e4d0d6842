"""Notes on a mixed model's fit: singular fits, few groups, overdispersion and separation."""

from collections.abc import Iterator, Sequence

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.predictors.mixed import Grouping
from glassfit.deferred import special
from glassfit.messages import counted, quoted, setting
from glassfit.models.mixed.fit import GroupVariances, MixedFit
from glassfit.results.text import number

_FEW_GROUPS = 5
#: Pearson's statistic beyond this multiple of its degrees of freedom is worth a note, if it is no chance.
_OVERDISPERSED = 1.2
#: A standard error above this, over a term's range and on the link scale, indicates separation.
_ENDLESS_ERROR = 200.0

NO_GROUPS = (
    "There are no random effects, so the rows count as independent. Give a formula such as "
    f"'y ~ x + (1 | unit)', or {setting('groups')}."
)
POPULATION_ONLY = (
    "Each group has its own intercept, but predictions are the population's. To predict for a known group, "
    "name its column in a formula such as 'y ~ x + (1 | unit)'."
)
NO_AUTOCORRELATION = "Given their groups, the rows count as independent, whatever their time."
NOT_CONVERGED = (
    "The search for the greatest likelihood did not converge, so do not trust the errors. The groups may "
    "explain y exactly, or the random effects may be more than the data can tell apart."
)


def grouping_notes(grouping: Grouping, variances: GroupVariances) -> Iterator[str]:
    name, effects = repr(grouping.name), grouping.effect_names
    at_zero = [effect for effect, sd in zip(effects, variances.deviations, strict=True) if sd == 0]
    if at_zero:
        subject = "" if effects == ["intercept"] else f" in {quoted(at_zero)}"
        yield (
            f"The variance between the groups of {name}{subject} is estimated at zero (a singular fit): they "
            "differ no more than chance would make them. The estimates are those of a model without it."
        )
    if variances.rank < len(effects) - len(at_zero):
        cause = "have a correlation of ±1" if len(effects) - len(at_zero) == 2 else "follow from each other"
        yield (
            f"The effects that vary by {name} {cause}, so some combination of them has a variance of zero "
            "(a singular fit). The data cannot tell them all apart: try fewer, or || for no correlations."
        )
    if not len(grouping.codes):
        yield (
            f"Each row has its own label in {name}, so that variance stands for overdispersion. Its effects "
            "are residuals, which the model does not keep: every row is predicted as a new one."
        )
    elif variances.n_levels < _FEW_GROUPS:
        yield f"With only {counted(variances.n_levels, 'group')}, the variance of {name} is poorly known."


def confounding_notes(groupings: Sequence[Grouping], fit: MixedFit) -> Iterator[str]:
    for grouping, variances in zip(groupings, fit.variances, strict=True):
        for k in (nesting.grouping for nesting in variances.nestings[1:]):
            shared = set(grouping.effect_names) & set(groupings[k].effect_names)
            if shared and fit.variances[k].n_levels == variances.n_levels:
                yield (
                    f"{grouping.name!r} and {groupings[k].name!r} divide the rows alike, so only the sum of "
                    "their variances means anything. Leave one out."
                )


def method_note(fit: MixedFit) -> str:
    if not fit.is_gaussian:
        return (
            "The likelihood is Laplace's approximation. Coefficients are effects within a group, and their "
            "tests use Student's t, with degrees of freedom that allow for the estimated variances."
        )
    tests = "Tests use Satterthwaite's degrees of freedom."
    if not fit.is_restricted:
        return f"{tests} Maximum likelihood makes the variances too small with few groups; REML does not."
    return (
        f"{tests} To compare different fixed terms by likelihood or AIC, fit with {setting('reml', False)}."
    )


def overdispersion_notes(fit: MixedFit, pearson: float) -> Iterator[str]:
    df = fit.df_residual
    if df > 0 and pearson > _OVERDISPERSED * df and special.chdtrc(df, pearson) < 0.01:
        yield (
            f"Within their groups, the rows vary {number(pearson / df, 3)} times as much as the "
            f"{fit.family.adjective} family allows, so the errors are too small. Add a column that numbers "
            "the rows, and a term (1 | row) for it."
        )


def separation_notes(fit: MixedFit, names: list[str], ranges: FloatArray) -> Iterator[str]:
    errors = np.linalg.norm(fit.factor[:, :-1], axis=0) * ranges
    if endless := [names[j] for j in np.flatnonzero(errors > _ENDLESS_ERROR)]:
        yield (
            f"There is no finite estimate for {quoted(endless)}: some rows are predicted perfectly "
            "(separation), or terms nearly repeat each other. Those estimates and their tests mean nothing."
        )
