"""scikit-learn's base classes, without the second that it takes to import them.

Each class here inherits from its namesake from the moment that anything imports `sklearn.base`. No program
can tell the difference: it needs that module to ask, and using an inherited method imports it.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

_MODULE = "sklearn.base"
_INHERITED = re.compile(
    r"set_\w+_request|set_output|fit_transform|get_metadata_routing|_repr_(html|mimebundle)_|__sklearn_clone__"
)


class _Placeholder:
    """Its methods import `sklearn.base`, and are removed once that has been imported."""

    def __repr__(self) -> str:
        import_module(_MODULE)
        return repr(self)

    def __dir__(self) -> Iterable[str]:
        import_module(_MODULE)
        return dir(self)

    def __sklearn_tags__(self) -> Any:
        import_module(_MODULE)
        return self.__sklearn_tags__()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if _INHERITED.fullmatch(name):
                import_module(_MODULE)
            return object.__getattribute__(self, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        import_module(_MODULE)
        return self.get_params(deep)

    def set_params(self, **params: Any) -> Any:
        import_module(_MODULE)
        return self.set_params(**params)


class BaseEstimator(_Placeholder):
    pass


class RegressorMixin(_Placeholder):
    pass


class ClassifierMixin(_Placeholder):
    pass


class TransformerMixin(_Placeholder):
    pass


_STAND_INS = (BaseEstimator, RegressorMixin, ClassifierMixin, TransformerMixin)


def _descendants(cls: type) -> Iterator[type]:
    children: list[type] = cls.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)


def _inherit(module: ModuleType) -> None:
    for name in [name for name, value in vars(_Placeholder).items() if callable(value)]:
        delattr(_Placeholder, name)
    for stand_in in _STAND_INS:
        stand_in.__bases__ = (getattr(module, stand_in.__name__), _Placeholder)
    # scikit-learn adds `set_fit_request` and wraps `transform` as each class is made, parents first.
    for cls in sorted(set(_descendants(BaseEstimator)), key=lambda cls: len(cls.__mro__)):
        first: Any = next(base for base in cls.__mro__ if base in _STAND_INS)
        super(first, cls).__init_subclass__()


class _ImportWatcher:
    """Finds the module as the other finders do, and has `_inherit` run after it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name != _MODULE:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, others))
        execute = spec.loader.exec_module

        def execute_and_inherit(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _MODULE:
                _inherit(module)

        spec.loader.exec_module = execute_and_inherit
        return spec  # type: ignore[no-any-return]


if _MODULE in sys.modules:
    _inherit(import_module(_MODULE))
else:
    sys.meta_path.insert(0, _ImportWatcher())
