"""Models of how long things last, where some are still running."""

from dataclasses import replace

from glassfit.base.registry import Entry, register
from glassfit.models.lifetimes.cox import CoxRegression
from glassfit.models.lifetimes.kaplan_meier import KaplanMeier, kaplan_meier
from glassfit.models.lifetimes.parametric import LifetimeRegression

__all__ = ["CoxRegression", "KaplanMeier", "LifetimeRegression", "kaplan_meier"]

_LIFETIME = Entry(
    name="lifetime",
    description="a life that each column multiplies by a factor",
    readability_rank=4,
    regressor=LifetimeRegression,
    services=("fit",),
    family_parameter="distribution",
    needs_lifetimes=True,
)
register(
    _LIFETIME,
    *(
        replace(
            _LIFETIME,
            name=name,
            description=f"a {title} life that each column multiplies by a factor",
            settings={"distribution": name},
            services=("compare", "fit"),
            family_parameter=None,
            fit_order=3,
        )
        for name, title in (
            ("weibull", "Weibull"),
            ("lognormal", "lognormal"),
            ("loglogistic", "log-logistic"),
        )
    ),
    Entry(
        name="cox",
        description="a risk of failure that each column multiplies by a factor",
        readability_rank=4.5,
        regressor=CoxRegression,
        fit_order=3,
        needs_lifetimes=True,
    ),
)
