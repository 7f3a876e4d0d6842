"""HTML from templates, with every value escaped."""

from functools import cache
from typing import TYPE_CHECKING

from glassfit.results.text import number, readable

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("glassfit"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, readable=readable)
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)
