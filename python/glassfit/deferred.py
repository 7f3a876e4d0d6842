"""Libraries that are slow to import, as modules that import them at first use.

scipy and scikit-learn take twice as long to import as all else together, and many programs need neither.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["is_instance", "linalg", "nw", "optimize", "sklearn", "sparse", "special", "stats"]


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(import_module(self.__name__), name))
        return value


def is_instance(value: object, module: str, name: str) -> bool:
    """Nothing is an instance of a class whose module has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


if TYPE_CHECKING:
    import narwhals.stable.v2 as nw
    import sklearn
    from scipy import linalg, optimize, sparse, special, stats
else:
    nw, sklearn = _Deferred("narwhals.stable.v2"), _Deferred("sklearn")
    linalg, optimize, sparse, special, stats = (
        _Deferred(f"scipy.{name}") for name in ("linalg", "optimize", "sparse", "special", "stats")
    )
