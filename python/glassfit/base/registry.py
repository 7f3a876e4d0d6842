"""The kinds of model, by name. Services find models here, and import no class of theirs."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias

from glassfit.base.parameters import has_fit_parameter
from glassfit.sections import parameter_fields

#: `gf.compare`, and ``glassfit fit --model``.
Service: TypeAlias = Literal["compare", "fit"]
NULL = "null"


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """A kind of model. Its package registers it when it is imported."""

    name: str
    #: A description for readers who do not program.
    description: str
    #: 0 for the null model, and higher for kinds that are harder to read at the same size.
    readability_rank: float
    #: Whether nobody could read a model of this kind, whatever its size.
    is_opaque: bool = False
    regressor: type | None = None
    classifier: type | None = None
    #: What distinguishes it from its classes' defaults. Each class gets those that it has.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: The services that offer it under `name`.
    services: tuple[Service, ...] = ("compare", "fit")
    #: Its place in the order of fits under a time limit. Fast and usually accurate models go first.
    fit_order: float = 1
    #: The regressor's parameter that takes the name of a family, if it has one.
    family_parameter: str | None = None
    #: The entry that replaces it when there is an exposure, an offset or trials.
    with_roles: "Entry | None" = None
    #: Whether it is only for lifetimes.
    needs_lifetimes: bool = False
    #: Whether `compare` tries it unasked, given the response and the name of the score; by default always.
    suits: Callable[[Any, Any], bool] | None = None
    #: Whether a user's estimator is of this kind; by default, whether it is of its classes.
    recognises: Callable[[Any], bool] | None = None

    @property
    def tasks(self) -> tuple[str, ...]:
        classes = {"regression": self.regressor, "classification": self.classifier}
        return tuple(task for task, cls in classes.items() if cls)

    def estimator_class(self, *, classify: bool) -> type:
        if (cls := self.classifier if classify else self.regressor) is None:
            raise ValueError(f"The model {self.name!r} is only for {self.tasks[0]}.")
        return cls

    def takes(self, role: str, *, classify: bool) -> bool:
        return bool(has_fit_parameter(self.estimator_class(classify=classify), role))

    def build(self, *, classify: bool, **shared: Any) -> Any:
        """An unfitted estimator, with those of the `shared` settings that it has."""
        cls = self.estimator_class(classify=classify)
        return cls(
            **{key: v for key, v in (shared | dict(self.settings)).items() if key in parameter_fields(cls)}
        )


_ENTRIES: list[Entry] = []


def register(*added: Entry) -> None:
    _ENTRIES.extend(added)
    # Ties must not follow the order in which a program happens to import the families.
    _ENTRIES.sort(key=lambda entry: (entry.readability_rank, _family(entry)))


def _family(entry: Entry) -> list[str]:
    return (entry.regressor or entry.classifier).__module__.split(".")[:3]


@cache
def _import_families() -> None:
    for family in pkgutil.iter_modules(import_module("glassfit.models").__path__):
        import_module(f"glassfit.models.{family.name}")


def entries(service: Service) -> dict[str, Entry]:
    """By name, from the easiest to read to the hardest."""
    _import_families()
    return {entry.name: entry for entry in _ENTRIES if service in entry.services}


def entry_of(estimator: Any) -> Entry | None:
    """The most readable kind that an estimator belongs to; None for another library's."""
    _import_families()
    for entry in _ENTRIES:
        classes = tuple(filter(None, (entry.regressor, entry.classifier)))
        if entry.recognises(estimator) if entry.recognises else isinstance(estimator, classes):
            return entry
    return None
